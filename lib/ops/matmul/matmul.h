/* The matmul family: c = alpha * a @ b + beta * c_in. The shape is MxNxK. */
#ifndef OPS_MATMUL_MATMUL_H
#define OPS_MATMUL_MATMUL_H

#include "ops/call.h"

typedef struct matmul_problem {
    problem base;
    int64_t trans; /* MATMUL_TRANS_A and MATMUL_TRANS_B */
    int64_t batch;
    int64_t accumulate;      /* beta is not 0 */
    problem_strides strides; /* of a, b and c: from matrix to matrix, and from stored row to row */
    int64_t align;
} matmul_problem;

enum { MATMUL_TRANS_B = 1, MATMUL_TRANS_A = 2 };
enum { MATMUL_M, MATMUL_N, MATMUL_K };
enum { MATRIX_A, MATRIX_B, MATRIX_C, MATRIX_COUNT };

/* c_in has the layout of c, and in a user's call it is c. */
enum { MATMUL_SPAN_A, MATMUL_SPAN_B, MATMUL_SPAN_C_IN, MATMUL_SPAN_C };
enum { MATMUL_ALPHA, MATMUL_BETA };

extern const family matmul_family;
extern const char *const matmul_trans_names[];

/* A matrix as it lies in memory: (batch, rows, columns), with neighbouring columns adjacent. */
layout matmul_stored_layout(const matmul_problem *matmul, int matrix);

/* Takes the strides of the three stored layouts. Shape, batch and trans must be set. */
void matmul_set_strides(matmul_problem *matmul, const layout *stored);

/* tiled.c: the one algorithm, and so the family's parameters. */
extern const parameter matmul_parameters[];
extern const gpu_shader shader_matmul_tiled;
bool matmul_valid(const gpu_info *gpu, const problem *problem, const config *config);
bool matmul_promising(const gpu_info *gpu, const problem *problem, const config *config);
config matmul_fallback(const gpu_info *gpu, const problem *problem);
void matmul_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands);

/* trials.c */
void matmul_spread(const gpu_info *gpu, problem_list *list);
void matmul_ragged(const problem *problem, problem_list *list);
problem_cost matmul_cost(const problem *problem);
void matmul_describe(const problem *problem, example *example);
double matmul_reference(const problem *problem, const example *example, int64_t index);

#endif
