/* The matmul family: c = activation(alpha * a @ b + beta * c_in + bias). The shape is MxNxK. */
#ifndef KERNELS_MATMUL_MATMUL_H
#define KERNELS_MATMUL_MATMUL_H

#include "select/encoder.h"
#include <vkern/matmul.h>

enum { MATMUL_TRANS_B = 1, MATMUL_TRANS_A = 2 };
enum { MATMUL_M, MATMUL_N, MATMUL_K };
enum { MATRIX_A, MATRIX_B, MATRIX_C, MATRIX_COUNT };
enum { BIAS_NONE, BIAS_N, BIAS_M };

enum { WEIGHTS_SAME, WEIGHTS_F16, WEIGHTS_BF16, WEIGHTS_Q4, WEIGHTS_Q8 };
enum { LEAST_BLOCK = 16, LARGEST_BLOCK = 256 };

/* The axes of a matrix as it lies in memory. Neighbouring columns are adjacent. */
enum { STORED_OUTER, STORED_INNER, STORED_ROWS, STORED_COLUMNS, STORED_AXES };

typedef struct matmul_problem {
    problem base;
    int64_t trans;    /* MATMUL_TRANS_A and MATMUL_TRANS_B */
    int64_t batch[2]; /* outer and inner; the outer is 1 unless the strides keep them apart */
    int64_t precision;
    int64_t out;        /* the result's type, or 0 for the operands' */
    int64_t accumulate; /* beta is not 0 */
    int64_t bias;
    int64_t bias_type; /* or 0 for the operands' */
    int64_t activation;
    problem_strides strides; /* of a, b and c: along the batch axes, and from stored row to row */
    int64_t align[MATRIX_COUNT];
    int64_t weights; /* how b is stored, if not in the type of a */
    int64_t block;   /* of quantized ones */
} matmul_problem;

/* c_in has the layout of c, and in a user's call it is c. The bias and the scales are dense.
 * With split precision, a split copy of b may take the place of the scales. */
enum {
    MATMUL_SPAN_A,
    MATMUL_SPAN_B,
    MATMUL_SPAN_C_IN,
    MATMUL_SPAN_BIAS,
    MATMUL_SPAN_SCALES,
    MATMUL_SPAN_C
};
enum { MATMUL_ALPHA, MATMUL_BETA, MATMUL_SPARES_MEMORY };

extern const family matmul_family;

/* The type in which products of this one are summed. */
static inline vkern_dtype matmul_sum_type(vkern_dtype dtype) {
    if (dtype_is_whole(dtype))
        return dtype_is_signed(dtype) ? VKERN_I32 : VKERN_U32;
    return dtype == VKERN_F64 ? VKERN_F64 : VKERN_F32;
}

/* Of a code, or 0 for a matrix that is not quantized. */
static inline int matmul_bits_of(const matmul_problem *matmul, int matrix) {
    return matrix != MATRIX_B || matmul->weights < WEIGHTS_Q4 ? 0
           : matmul->weights == WEIGHTS_Q4                    ? 4
                                                              : 8;
}

/* A quantized matrix has a type of one byte, and its layout counts its codes. */
static inline vkern_dtype matmul_type_of(const matmul_problem *matmul, int matrix) {
    static const vkern_dtype of_weights[] = {0, VKERN_F16, VKERN_BF16, VKERN_U8, VKERN_I8};
    if (matrix == MATRIX_B && matmul->weights)
        return of_weights[matmul->weights];
    return matrix == MATRIX_C && matmul->out ? (vkern_dtype)matmul->out : matmul->base.dtype;
}

static inline vkern_dtype matmul_bias_type(const matmul_problem *matmul) {
    return matmul->bias_type ? (vkern_dtype)matmul->bias_type : matmul->base.dtype;
}

static inline int64_t matmul_batches(const matmul_problem *matmul) {
    return matmul->batch[0] * matmul->batch[1];
}

/* problem.c */
extern const problem_key matmul_keys[];
extern const char *const matmul_trans_names[], *const matmul_weights_names[];
vkern_status matmul_normalize(problem *problem);
double matmul_distance(const problem *first, const problem *second);

/* Each refuses what matmul does not take. `name` is that of an output or a bias. */
vkern_status matmul_check_type(vkern_dtype dtype, int64_t precision);
vkern_status matmul_check_wider_type(const char *name, vkern_dtype operands, int64_t wider);

vkern_status matmul_check_block(int64_t block);

layout matmul_stored_layout(const matmul_problem *matmul, int matrix);

/* The bytes of a matrix, where one that serves several batches counts once. */
int64_t matmul_bytes_of(const matmul_problem *matmul, int matrix);

/* Takes the shape, the batches and the strides from the stored layouts, in their simplest form.
 * `trans` and `bias` must be set. */
void matmul_set_layouts(matmul_problem *matmul, layout stored[MATRIX_COUNT]);

/* trials.c */
double activation_reference(int64_t activation, double x);
void matmul_spread(const gpu_info *gpu, problem_list *list);
void matmul_wide_spread(const gpu_info *gpu, problem_list *list);
void matmul_ragged(const problem *problem, problem_list *list);
problem_cost matmul_cost(const problem *problem);
void matmul_describe(const problem *problem, example *example);
double matmul_reference(const problem *problem, const example *example, int64_t index);

#endif
