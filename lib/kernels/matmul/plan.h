/* The algorithms, and the plan that a configuration becomes for one problem. */
#ifndef KERNELS_MATMUL_PLAN_H
#define KERNELS_MATMUL_PLAN_H

#include "kernels/matmul/product.h"
#include "kernels/product/fragments.h"

/* Profiles store these values. */
enum { TILED, DIRECT, STAGED, PACKED, QUANTIZED, ALGORITHM_COUNT };

static inline bool takes_matrix_units(int32_t algorithm) {
    return algorithm == STAGED || algorithm == PACKED;
}

/* The parameters. docs/matmul.md and the shaders explain them. */
enum {
    ALGORITHM,
    WORKGROUP,
    FRAGMENT,
    SUBGROUPS_M,
    SUBGROUPS_N,
    SUBGROUPS_K,
    BLOCKS_M,
    BLOCKS_N,
    TILE_M,
    TILE_N,
    TILE_K,
    THREAD_M,
    THREAD_N,
    LANES_N,
    LANES_K,
    STAGES,
    PREFETCH,
    BY_LANE,
    ROLLED,
    PAIRS,
    SUBGROUP,
    BAND,
    SPLIT_K,
    PAD,
    BALANCED
};

extern const parameter matmul_parameters[];

/* Splitting k and padding go as far as scratch memory allows, so they are always valid. */
typedef struct plan {
    kernel kernel;
    int32_t sums; /* that each invocation holds */
    footprint footprint;
    fragment_plan fragments; /* of the algorithms for matrix units */
    int64_t max_depth;       /* of k for one invocation's loops; 0 for no limit */
    int64_t scratch_bytes;
    bool pads[2];  /* whether a and b are first copied to aligned rows */
    bool splits_b; /* into high and low parts, beforehand */
    int64_t splits, split_depth;
    int64_t finishing_bytes; /* of the parts, if their own dispatch adds them up; else 0 */
    int64_t whole_tiles;     /* of a balanced plan: those that are not split */
} plan;

typedef struct algorithm {
    /* Fills in the kernel, the sums, the footprint and any scratch of its own; false if the
     * configuration cannot compute the product on this device. */
    bool (*shape)(const gpu_info *gpu, const matmul_problem *matmul, const config *config,
                  plan *plan);

    /* Whether a valid configuration has a chance to win, whatever its split of k. */
    bool (*promising)(const gpu_info *gpu, const product *whole, const config *config,
                      const plan *plan);
} algorithm;

extern const algorithm tiled_algorithm, direct_algorithm, staged_algorithm, packed_algorithm,
    quantized_algorithm;
extern const algorithm *const matmul_algorithms[ALGORITHM_COUNT];

/* `spent` is the scratch memory that the call has taken already. False if it is not valid. */
bool plan_make(const gpu_info *gpu, const matmul_problem *matmul, const config *config,
               int64_t spent, plan *plan);

int64_t plan_groups(const product *whole, const plan *plan);

/* The share of the processors' time that goes to real outputs, and not to tiles' overhang or to
 * waiting for the last workgroups. */
double plan_fill(const gpu_info *gpu, const product *whole, const plan *plan);

/* Unlike other families' templates, matmul's have a build for integers and bool too. */
extern const gpu_shader shader_matmul_tiled_i32, shader_matmul_direct_i32, shader_matmul_finish_i32;
#define MATMUL_BUILD_FOR(dtype, shader)                                                            \
    (dtype_is_whole(dtype) ? &shader##_i32 : BUILD_FOR(dtype, shader))

/* Of a template's builds, the one that reaches both factors. */
#define BUILD_FOR_FACTORS(matmul, shader)                                                          \
    MATMUL_BUILD_FOR((matmul)->weights == WEIGHTS_F16 || (matmul)->weights == WEIGHTS_BF16         \
                         ? VKERN_F16                                                               \
                         : (matmul)->base.dtype,                                                   \
                     shader)

/* tiled.c. The first gives the elements in one of its wide loads. */
int32_t tiled_load_run(vkern_dtype dtype, const config *config);
tiling matmul_tiling(const config *config);
config matmul_config_of(const tiling *of);

/* pad.c */
int64_t padded_bytes(const product *of, int matrix);
void record_padding(gpu_job *job, product *of, int which);

/* staged.c. Puts the split columns of b in its place. */
void record_split_b(gpu_job *job, product *of);

/* packed.c. The first gives the product its gate, and returns each line's largest magnitude. */
gpu_span record_largest(gpu_job *job, product *of);
void record_packing(gpu_job *job, const plan *plan, gpu_span largest, product *of);

/* record.c */
void matmul_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands);

/* Adds up the `count` partial products in `partials`, and stores the result. */
void record_finish(gpu_job *job, const product *of, const matrix *partials, int64_t count);

/* fallback.c. The second takes no scratch memory and no matrix units. */
config matmul_fallback(const gpu_info *gpu, const problem *problem);
config matmul_plain_config(const gpu_info *gpu, const matmul_problem *matmul);

/* cost_model.c */
double matmul_estimate(const gpu_info *gpu, const problem *problem, const config *config);

/* borrow.c */
bool matmul_borrow(const gpu_info *gpu, const problem *wanted, const lender *from, config *winner);

/* promising.c. The second judges the tile swizzle, the split of k and the padding. */
bool matmul_schedule_promising(const gpu_info *gpu, const problem *problem, const config *config);
bool matmul_promising(const gpu_info *gpu, const problem *problem, const config *config);

/* Shapes near a square read the least, and the more work there is, the larger they should be.
 * The two least values are those for a small product. */
bool is_near_square(int32_t rows, int32_t columns, int32_t within_factor);
bool tile_suits_the_work(const gpu_info *gpu, const product *whole, const plan *plan,
                         int32_t least_sums, int32_t least_area);

#endif
