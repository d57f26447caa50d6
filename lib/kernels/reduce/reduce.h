/* The reduce family. Its operands are an expression's inputs and then a row-major output, which
 * starts on 16 bytes unless it is a single element. */
#ifndef KERNELS_REDUCE_REDUCE_H
#define KERNELS_REDUCE_REDUCE_H

#include "kernels/line_shape.h"
#include "kernels/map/chain.h"
#include <vkern/reduce.h>

/* The second pass of var and std, over the deviations from the mean: the mean of their squared
 * sizes, and its root. They divide by the count less the scalar REDUCE_CORRECTION. */
enum { REDUCE_MEAN_SQUARE = VKERN_ALL + 1, REDUCE_RMS };
enum { REDUCE_CORRECTION = FAMILY_MAX_SCALARS - 1 };

typedef struct reduce_problem {
    fused_problem of;
    int64_t op;   /* one of those two, or a vkern_reduction but var and std */
    int64_t axes; /* a bit for each reduced axis; 0 for all */
} reduce_problem;

extern const family reduce_family;
extern const char *const reduction_names[];

static inline bool reduction_gives_indices(int64_t op) {
    return op == VKERN_ARGMAX || op == VKERN_ARGMIN;
}

static inline bool reduction_seeks_extreme(int64_t op) {
    return op == VKERN_MAX || op == VKERN_MIN || reduction_gives_indices(op);
}

static inline bool reduction_squares(int64_t op) {
    return op == REDUCE_MEAN_SQUARE || op == REDUCE_RMS;
}

static inline bool reduces_axis(const reduce_problem *reduce, int axis) {
    return reduce->axes == 0 || (reduce->axes >> axis & 1);
}

/* problem.c */

vkern_status reduction_check_dtype(int64_t op, vkern_dtype elements);
vkern_dtype reduction_result_dtype(int64_t op, vkern_dtype elements);
vkern_dtype reduction_accumulator(int64_t op, vkern_dtype elements);

/* Sets shape, strides and axes from the inputs' layouts, with the neighbouring axes of one kind
 * merged that are contiguous in all. Here `axes` is literal. */
void reduce_set_layouts(reduce_problem *reduce, layout *inputs, unsigned axes);

vkern_status reduce_normalize(problem *problem);

/* The elements as the passes see them: row-major, with all neighbouring axes of one kind merged. */
typedef struct reduce_shape {
    int ndim;
    unsigned axes;
    int64_t lengths[VKERN_MAX_DIMS];
} reduce_shape;

reduce_shape reduce_shape_of(const reduce_problem *reduce);

/* Reduced axes go one at a time. */
typedef struct reduce_stage {
    int axis;
    line_shape lines;
} reduce_stage;

/* The longest reduced axis, since it leaves least to do. The problem's configuration is for the
 * first stage. */
reduce_stage reduce_next_stage(const reduce_shape *shape);

/* trials.c */
void reduce_spread(const gpu_info *gpu, problem_list *list);
void reduce_ragged(const problem *problem, problem_list *list);
problem_cost reduce_cost(const problem *problem);
void reduce_describe(const problem *problem, example *example);
double reduce_reference(const problem *problem, const example *example, int64_t index);

#endif
