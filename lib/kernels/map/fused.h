/* What the map and reduce families share: an expression with the layouts of its operands, and
 * dispatching a shader that is built on shaders/include/fused.glsl. */
#ifndef KERNELS_MAP_FUSED_H
#define KERNELS_MAP_FUSED_H

#include "kernels/map/expression.h"
#include "select/view.h"
#include "spirv/link.h"

/* The start of both families' problems. Its operands are the inputs, and in a map the output. */
typedef struct fused_problem {
    problem base;
    problem_strides strides;
    uint8_t aligns[PROBLEM_MAX_OPERANDS + 1]; /* in bytes; 0 for as much as could be of use */
    expression op;
    uint8_t has_output;
} fused_problem;

/* Written as one number for all operands, or as one for each, such as 4/16/16. */
extern const key_kind key_alignments;

#define FUSED_LAYOUT_KEYS                                                                          \
    {.name = "strides", .kind = &key_strides, .offset = offsetof(fused_problem, strides)}, {       \
        .name = "align", .kind = &key_alignments, .offset = offsetof(fused_problem, aligns)        \
    }

static inline int fused_operand_count(const fused_problem *fused) {
    return fused->op.input_count + fused->has_output;
}

static inline vkern_dtype fused_dtype_of(const fused_problem *fused, int operand) {
    return operand < fused->op.input_count ? (vkern_dtype)fused->op.types[operand]
                                           : expression_gives(&fused->op);
}

static inline int64_t fused_align_of(const fused_problem *fused, int operand) {
    return fused->aligns[operand] ? fused->aligns[operand] : 16;
}

layout fused_layout_of(const fused_problem *fused, int operand);
int64_t fused_element_count(const fused_problem *fused);
int64_t fused_widest_bytes(const fused_problem *fused);
bool expression_needs_f64(const expression *of);

/* Whether an invocation can evaluate so many elements before a driver's cap ends its loops. A limit
 * of 0 is none. */
bool expression_fits_loop_limit(const expression *of, int64_t elements, int32_t limit);

/* Checks a parsed problem's operands, and gives their layouts. */
vkern_status fused_check(fused_problem *fused, layout *layouts);

/* Takes layouts of one shape, in their final order and merged, and drops the alignments that are
 * of no use with them. */
void fused_set_layouts(fused_problem *fused, const layout *layouts);

/* How an operand's units lie. As in fused.glsl. */
typedef enum fused_access {
    ACCESS_FLAT,     /* at their own index, aligned */
    ACCESS_RUN,      /* adjacent and aligned */
    ACCESS_REPEATED, /* all in one place */
    ACCESS_EACH,     /* anywhere */
    ACCESS_STAGED,   /* anywhere, and loaded through shared memory */
    ACCESS_PACKED    /* likewise, and four rows of a column are one aligned load */
} fused_access;

fused_access fused_access_of(const fused_problem *fused, int operand, int64_t vector);

/* Whether a map's operand has 8 or 16 bits, and is aligned for loads of four rows of a column. */
bool fused_has_packed_columns(const fused_problem *fused, int operand);

/* How far apart two problems are in their expressions and layouts, sizes aside. */
double fused_distance(const fused_problem *a, const fused_problem *b);

enum { FUSED_OWN_CONSTANTS = 9, FUSED_FIRST_OWN_CONSTANT = 11, FUSED_OWN_ARGUMENTS = 8 };

typedef struct fused_pass {
    const gpu_shader *shader;
    gpu_linker *linker; /* which calls fused_link */
    int64_t groups;
    int32_t workgroup, subgroup, vector, unroll;
    unsigned staged, packed; /* a bit for each such input; the pass then works in tiles */
    vkern_dtype stores;
    int32_t constants[FUSED_OWN_CONSTANTS];
    uint32_t arguments[FUSED_OWN_ARGUMENTS];
    int argument_count;
} fused_pass;

/* `operands` has the inputs and then the output. */
void fused_dispatch(gpu_job *job, const fused_problem *fused, const fused_pass *pass,
                    const operands *operands);

/* links.c */

enum { FUSED_VECTOR_AT = 1, FUSED_UNROLL_AT = 2, FUSED_FIRST_STEP_AT = 20 };
enum { FUSED_IN_TABLE = 1, FUSED_WHOLE_ROWS = 2, FUSED_WIDE_SCALARS = 4 };

uint32_t step_constant(const expression *of, int step);

void fused_link(const uint32_t *constants, gpu_links *links);

/* False if a step is floordiv or mod, which hold a long division. Inside a loop over a unit's
 * elements, floordiv ran at a quarter of its speed on NVIDIA's driver. */
bool has_short_routines(const uint32_t *constants);

/* These link one of a shader's hooks to the routine for a type, if the type needs one. */
void link_widening(gpu_links *links, const char *hook, vkern_dtype from);
void link_narrowing(gpu_links *links, const char *hook, vkern_dtype to);
void link_cast(gpu_links *links, const char *hook, vkern_dtype from, vkern_dtype to);
void link_routine(gpu_links *links, const char *hook, const char *operation, vkern_dtype dtype);

#endif
