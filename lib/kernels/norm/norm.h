/* The norm family: softmax, layer norm and RMS norm of each row of a matrix. All operands are
 * row-major, and x may be y. */
#ifndef KERNELS_NORM_NORM_H
#define KERNELS_NORM_NORM_H

#include "select/encoder.h"

/* As in shaders/norm/norm.comp. NORM_LOG_SUM gives two numbers for each row, in the type of the
 * arithmetic: its largest element, and log(sum(exp(x - largest))). */
typedef enum norm_op { NORM_SOFTMAX, NORM_LOG_SOFTMAX, NORM_LAYER, NORM_RMS, NORM_LOG_SUM } norm_op;

static inline bool norm_divides_by_spread(int64_t op) {
    return op == NORM_LAYER || op == NORM_RMS;
}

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
