/* The pool family: the maximum, its position or the average of each window over 1 to 3 axes.
 * The shape is that of the array that is pooled, and all operands are row-major. */
#ifndef KERNELS_POOL_POOL_H
#define KERNELS_POOL_POOL_H

#include "core/dtype.h"
#include "select/family.h"
#include <vkern/conv.h>

/* In a gradient, x is that of the pooled array, and y has the problem's shape. Only the gradient of
 * a maximum has the positions, which ARGMAX gave. */
enum { POOL_X, POOL_POSITIONS, POOL_Y, POOL_OPERANDS };

enum { POOL_AXES = VKERN_MAX_POOL_AXES };

/* Each array starts with the first axis after C, and keeps its default past the last. */
typedef struct pool_problem {
    problem base;
    int64_t op; /* a vkern_pooling */
    int64_t window[POOL_AXES], stride[POOL_AXES];
    int64_t pad[2 * POOL_AXES]; /* before each axis that there is, and then after each */
    int64_t dilation[POOL_AXES];
    int64_t ceil_mode, count_padding, gradient;
} pool_problem;

extern const family pool_family;

typedef struct pool_axis {
    int64_t length, window, stride, dilation, before, after;
    int64_t pooled; /* 0 if no window fits */
} pool_axis;

/* problem.c */
extern const problem_key pool_keys[];
extern const char *const pool_op_names[];
vkern_status pool_check_axes(const pool_problem *pool);
vkern_status pool_normalize(problem *problem);
double pool_distance(const problem *first, const problem *second);
/* One of always three axes. Those that the problem lacks come first, and have length 1. */
pool_axis pool_axis_of(const pool_problem *pool, int of_three);
int64_t pool_taps(const pool_problem *pool);
layout pool_shape(const pool_problem *pool, int operand);      /* without strides */
vkern_dtype pool_dtype(const pool_problem *pool, int operand); /* 0 if it is not used */

/* family.c. Refuses a window that is too large for a driver that caps loops. */
vkern_status pool_check_window(const gpu_info *gpu, const pool_problem *pool);

/* trials.c */
void pool_spread(const gpu_info *gpu, problem_list *list);
void pool_ragged(const problem *problem, problem_list *list);
problem_cost pool_cost(const problem *problem);
void pool_describe(const problem *problem, example *example);
double pool_reference(const problem *problem, const example *example, int64_t index);

#endif
