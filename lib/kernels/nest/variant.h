/* How a nest is dealt out to workgroups. shaders/nest/nest.comp explains the parameters. */
#ifndef KERNELS_NEST_VARIANT_H
#define KERNELS_NEST_VARIANT_H

#include "base/numbers.h"
#include "kernels/nest/nest.h"

enum {
    NEST_WORKGROUP,
    NEST_VECTOR,
    NEST_UNROLL,
    NEST_LANES,
    NEST_ROUNDS,
    NEST_ACROSS,
    NEST_SUBGROUP,
    NEST_TILE
};

/* Two levels of totals, with 16 additions in each. */
enum { NEST_ROUNDS_OF_A_TOTAL = 16, NEST_MAX_ROUNDS = 256 };

/* It has what selecting a default takes. */
extern const family nest_family;
extern const gpu_shader shader_nest_32, shader_nest_64;

/* The rows or the positions, counted in units. */
typedef struct nest_side {
    int first_axis, axis_count;
    int64_t lengths[VKERN_MAX_DIMS];
    int64_t vector, elements, units;
} nest_side;

/* One dispatch. After the first, the positions are the splits of the one before. */
typedef struct nest_pass {
    config config;
    nest_side rows, positions;
    int64_t row_groups, splits;
    bool is_first;

    /* Of a hook. Without a reduction, its kernel's units count from `origin`. */
    bool is_hook;
    bool has_all_units; /* None that the kernel names lies past the end. */
    int64_t origin;
} nest_pass;

/* passes.c */

nest_side nest_side_of(const nest *of, bool is_rows, int64_t vector);
nest_pass nest_pass_of(const nest *of, const config *config);

/* Of a pass after the first. */
nest_pass nest_pass_over(const nest *of, const config *config, int64_t partials);

/* Whether a load or a store has a whole unit side by side and aligned, if units lie along this
 * axis. */
bool nest_is_run(const nest *of, const nest_step *step, int axis, int64_t vector);

/* The same, but for where it starts. */
bool nest_is_shifted_run(const nest *of, const nest_step *step, int axis, int64_t vector);

/* A kernel that has its results reduced stores none of them. */
static inline bool pass_has_port(const nest *of, const nest_pass *pass, int operand) {
    return pass->is_hook && of->operands[operand].is_port &&
           !(of->operands[operand].is_output && of->reduction_count);
}

static inline bool step_is_in_loop(const nest *of, const nest_step *step) {
    return step->axes & nest_position_axes(of);
}

/* That a reduction keeps for each row; the most of any. */
int32_t nest_partial_words(const nest *of);
int32_t nest_shared_words(const nest *of, const config *config);

/* tiles.c */

/* Along shorter lines, the cache joins the loads well enough. */
enum { NEST_SHORTEST_TILED = 16 };

/* Whether it loads elements that are adjacent along this axis, and not along the last. */
bool nest_lies_along(const nest *of, const nest_step *step, int axis);

typedef enum staged_as { NOT_STAGED, STAGED_IN_WORDS, STAGED_PACKED } staged_as;

typedef struct staging {
    int32_t words, packed_bytes; /* in an element of the loads of either kind */
    int32_t column_words;
} staging;

/* Without a configuration, these tell what the best tile would do. The second stops before `end`.
 */
staged_as nest_staged_as(const nest *of, const nest_step *step, const config *config);
staging nest_staging(const nest *of, const config *config, const nest_step *end);

int64_t nest_tile_columns(const config *config);
bool nest_wants_tiles(const nest *of);
bool nest_allows_tiles(const nest *of, const config *config);

/* defaults.c */

/* Whether units lie across rows, and not along them. */
bool nest_goes_across(const nest *of);

/* Inputs may be gathered into a unit, but scattering one would write parts of cache lines. */
bool nest_allows_vector(const nest *of, bool is_across, int64_t vector);

/* That an invocation of a nest without reductions has registers for. */
int64_t nest_most_elements(const gpu_info *gpu, const nest *of, int64_t workgroup);

bool nest_is_valid(const gpu_info *gpu, const problem *problem, const config *config);
config nest_fallback(const gpu_info *gpu, const problem *problem);
config nest_config_for_partials(const gpu_info *gpu, const nest *of, const nest_pass *before);

/* cost.c */

/* At most, the turns of the loops within its routine. */
int step_turns(const nest_step *step);

/* Roughly, the machine instructions for one value. */
int step_weight(const nest *of, const nest_step *step);

/* The bytes that memory moves for each element of the loop's loads and stores, if neighbouring
 * invocations go along this axis. */
double nest_bytes_along(const nest *of, int axis);

/* record.c */
void nest_record(gpu_job *job, const gpu_info *gpu, const nest *of, const config *config,
                 const nest_operands *operands);

/* The passes that follow one whose reductions are split, and have left these partial results. */
void nest_record_rest(gpu_job *job, const gpu_info *gpu, const nest *of, const nest_pass *first,
                      const nest_operands *operands, gpu_span left);

#endif
