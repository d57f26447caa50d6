/* The reduce family. Its operands are a row-major input and a row-major output; the output starts
 * on 16 bytes unless it is a single element. */
#ifndef OPS_REDUCE_REDUCE_H
#define OPS_REDUCE_REDUCE_H

#include "ops/call.h"
#include <vkern/reduce.h>

typedef struct reduce_problem {
    problem base;
    int64_t op;    /* a vkern_reduction */
    int64_t axes;  /* a bit for each reduced axis; 0 for all */
    int64_t align; /* of the input */
} reduce_problem;

extern const family reduce_family;
extern const char *const reduction_names[];

static inline bool reduction_gives_indices(int64_t op) {
    return op == VKERN_ARGMAX || op == VKERN_ARGMIN;
}

static inline bool reduces_axis(const reduce_problem *reduce, int axis) {
    return reduce->axes == 0 || (reduce->axes >> axis & 1);
}

/* Sets shape and axes, with neighbouring axes of one kind merged. Here `axes` is literal. */
void reduce_set_shape(reduce_problem *reduce, const layout *of, unsigned axes);

/* Reduced axes go one at a time. Each is the middle one of a three-axis array. */
typedef struct reduce_stage {
    int axis;
    int64_t outer, extent, inner;
} reduce_stage;

/* The longest reduced axis of `shape`, since it leaves least to do. The problem's configuration
 * is for the first stage. */
reduce_stage reduce_next_stage(const reduce_problem *reduce, const int64_t *shape);

/* trials.c */
void reduce_spread(const gpu_info *gpu, problem_list *list);
void reduce_ragged(const problem *problem, problem_list *list);
problem_cost reduce_cost(const problem *problem);
void reduce_describe(const problem *problem, example *example);
double reduce_reference(const problem *problem, const example *example, int64_t index);

#endif
