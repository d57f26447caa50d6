/* The index family, and what the calls of vkern/index.h share.
 *
 * A problem has three operands with as many axes: a table, indices, and elements, whose shape is
 * the problem's. Each element belongs to the place in the table that has the element's coordinates,
 * but its index along one axis. The family gathers. Scattering runs the same kernel in reverse. */
#ifndef KERNELS_INDEX_INDEX_H
#define KERNELS_INDEX_INDEX_H

#include "kernels/map/map.h"
#include <vkern/index.h>

enum { INDEX_TABLE, INDEX_INDICES, INDEX_ELEMENTS, INDEX_OPERANDS };

typedef struct index_problem {
    problem base;
    int64_t op;         /* 0, to gather */
    int64_t axes;       /* the bit of the indexed axis */
    int64_t length;     /* of the table along it */
    int64_t index_type; /* or 0 for i64 */
    /* Without them, the indices are a vector along the axis, and the other two are row-major. */
    problem_strides strides;
    int64_t align; /* of the table and the elements */
} index_problem;

extern const family index_family;

static inline int index_axis(const index_problem *of) {
    return __builtin_ctzll((uint64_t)of->axes);
}

static inline vkern_dtype index_type(const index_problem *of) {
    return of->index_type ? (vkern_dtype)of->index_type : VKERN_I64;
}

/* problem.c */
extern const problem_key index_keys[];
vkern_status index_normalize(problem *problem);

/* The table's has its own length along the axis. */
layout index_layout_of(const index_problem *of, int operand);

/* From views that are not empty, and have the elements' shape but for the table's length. */
index_problem index_problem_of(const view views[INDEX_OPERANDS], int axis);

/* The most bytes of neighbouring elements that a kernel can move as one unit. */
int32_t index_widest_unit(const index_problem *of);

/* grid.c: as in shaders/include/index_grid.glsl. */

typedef struct index_grid {
    int32_t unit_bytes;
    int axis;
    int64_t table_length;
    layout of[INDEX_OPERANDS]; /* in units; the shape is that of the elements */
} index_grid;

enum { GRID_INDICES = 1, GRID_ORDER, GRID_FROM, GRID_TO, GRID_SIDE_OUTPUTS, GRID_SPANS = 7 };

typedef struct grid_kernel {
    const gpu_shader *shader;
    int32_t workgroup, own_constants[4];
    int cut_axis; /* along which an invocation takes `cut` units */
    int64_t cut;
    gpu_span spans[GRID_SPANS];
} grid_kernel;

index_grid index_grid_of(const index_problem *problem, int32_t unit_bytes);
void index_grid_dispatch(gpu_job *job, const index_grid *grid, grid_kernel *kernel);

/* family.c */

/* Adds a scatter to the job. Where indices repeat, `last_positions` says which one is stored. It
 * may be all zeros if that does not matter. */
void index_scatter(encoder *encoder, const view views[INDEX_OPERANDS], int axis,
                   gpu_span last_positions);

/* The elements overlap neither of the others. */
void index_gather(encoder *encoder, const view views[INDEX_OPERANDS], int axis);

/* sums.c. Adds the elements to the table, by indices that are a dense vector along the axis. */
vkern_status index_add(encoder *encoder, const view views[INDEX_OPERANDS], int axis);

/* resolve.c */

/* As in shaders/index/index_resolve.comp. All report bad indices. */
typedef enum resolve_task {
    RESOLVE_CHECK,
    RESOLVE_KEYS,        /* gives them as u32 from 0, with the length for a bad one */
    RESOLVE_CLEAR,       /* zeroes the word of each index */
    RESOLVE_CLAIM,       /* raises that word to the index's position */
    RESOLVE_RAVEL_FIRST, /* gives them as i64 */
    RESOLVE_RAVEL_NEXT   /* adds them to the length times what is there */
} resolve_task;

/* The indices are dense. */
void index_resolve(encoder *encoder, resolve_task task, const view *indices, int64_t length,
                   gpu_span results);

/* The same where they are one of several, which ravel to a place below `whole_length`. */
void index_resolve_within(encoder *encoder, resolve_task task, const view *indices, int64_t length,
                          int64_t whole_length, gpu_span results);

/* A dense vector of indices that repeats along all axes of the shape but one. */
view indices_along(const view *dense, const layout *shape, int axis);

/* trials.c */
void index_spread(const gpu_info *gpu, problem_list *list);
void index_ragged(const problem *problem, problem_list *list);
problem_cost index_cost(const problem *problem);
void index_describe(const problem *problem, example *example);
double index_reference(const problem *problem, const example *example, int64_t index);

#endif
