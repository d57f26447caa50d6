/* The norm family: softmax and layer norm of each row of a matrix. All operands are row-major, and
 * x may be y. */
#ifndef KERNELS_NORM_NORM_H
#define KERNELS_NORM_NORM_H

#include "select/encoder.h"

/* As in shaders/norm/norm.comp. */
typedef enum norm_op { NORM_SOFTMAX, NORM_LOG_SOFTMAX, NORM_LAYER } norm_op;

enum { NORM_X, NORM_ADD, NORM_WEIGHT, NORM_BIAS, NORM_Y, NORM_OPERANDS };
enum { NORM_SCALE, NORM_EPSILON };

typedef struct norm_problem {
    problem base;
    int64_t op; /* a norm_op */
    /* Row r is added row r / repeat % add of a matrix with `add` rows, if that is not 0. */
    int64_t add, repeat;
    int64_t weight, bias;
    int64_t align; /* of all operands */
} norm_problem;

extern const family norm_family;
extern const char *const norm_op_names[];

/* Refuses rows that are too long for the shader's counts, or for a driver that caps loops. */
vkern_status norm_check_length(const gpu_info *gpu, int64_t length);

/* trials.c */
void norm_spread(const gpu_info *gpu, problem_list *list);
void norm_ragged(const problem *problem, problem_list *list);
problem_cost norm_cost(const problem *problem);
void norm_describe(const problem *problem, example *example);
double norm_reference(const problem *problem, const example *example, int64_t index);

#endif
