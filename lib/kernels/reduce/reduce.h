/* The reduce family. Its operands are an expression's inputs and then a row-major output, which
 * starts on 16 bytes unless it is a single element. */
#ifndef KERNELS_REDUCE_REDUCE_H
#define KERNELS_REDUCE_REDUCE_H

#include "kernels/line_shape.h"
#include "kernels/map/chain.h"
#include "kernels/nest/reduction.h"

/* The reductions of squares divide by the count less this scalar. */
enum { REDUCE_CORRECTION = FAMILY_MAX_SCALARS - 1 };

typedef struct reduce_problem {
    fused_problem of;
    int64_t op;   /* any but var and std */
    int64_t axes; /* a bit for each reduced axis; 0 for all */
} reduce_problem;

extern const family reduce_family;

static inline bool reduces_axis(const reduce_problem *reduce, int axis) {
    return reduce->axes == 0 || (reduce->axes >> axis & 1);
}

/* problem.c */

/* Sets shape, strides and axes from the inputs' layouts, with the neighbouring axes of one kind
 * merged that are contiguous in all. Here `axes` is literal. */
void reduce_set_layouts(reduce_problem *reduce, layout *inputs, unsigned axes);

vkern_status reduce_normalize(problem *problem);

/* family.c. The problem as lines, of which each gives a result. */
line_shape reduce_lines(const problem *problem);

/* trials.c */
void reduce_spread(const gpu_info *gpu, problem_list *list);
void reduce_ragged(const problem *problem, problem_list *list);
problem_cost reduce_cost(const problem *problem);
void reduce_describe(const problem *problem, example *example);
double reduce_reference(const problem *problem, const example *example, int64_t index);

#endif
