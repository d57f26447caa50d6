/* One dispatch of a shader that is built on shaders/include/matmul.glsl. */
#ifndef KERNELS_MATMUL_PRODUCT_H
#define KERNELS_MATMUL_PRODUCT_H

#include "kernels/matmul/matmul.h"
#include "kernels/product/epilogue.h"

typedef struct matrix {
    gpu_span span;
    vkern_dtype dtype;
    int64_t batch_strides[2]; /* 0 where the axis has one batch */
    int64_t leading;
    bool along_k; /* of a or b: k is the axis whose elements are adjacent */
    /* The largest power of two, up to the longest run, in runs of which every row may be accessed.
     */
    int64_t run;
    int32_t bits, block; /* of a quantized b, whose scales are the product's gate */
} matrix;

/* The most elements that any kernel loads at once. */
static inline int64_t matrix_longest_run(vkern_dtype dtype) {
    return dtype_bytes(dtype) == 1 ? 16 : 8;
}

typedef enum gate_kind { GATE_NONE, GATE_IF_FINITE, GATE_UNLESS_FINITE } gate_kind;

typedef struct product {
    int64_t m, n, k, batch[2];
    int64_t split_depth; /* each stretch of k this long has a dense c of its own; 0 for none */
    matrix of[MATRIX_COUNT];
    double alpha, beta;
    gpu_span c_in, gate;
    bool accumulates;
    bool finishes_splits; /* with its parts in c_in, and its counters in the gate */
    int64_t whole_tiles;  /* which it then does not split */
    product_epilogue epilogue;
    gate_kind gate_kind;
} product;

enum { KERNEL_OWN_CONSTANTS = 14 };

/* A shader, and what shapes it. */
typedef struct kernel {
    const gpu_shader *shader;
    int32_t workgroup, tile_m, tile_n, tile_k, band;
    int32_t subgroup; /* the size that it requires, or 0 */
    int32_t tiles_in_group;
    int32_t load_run; /* the elements in one of its wide loads */
    bool goes_past_k; /* by whole slices too */
    bool multiplies;  /* and does not just prepare or finish */
    int32_t own[KERNEL_OWN_CONSTANTS];

    /* The slots of its hooks, or 0 where it has none: for a wide a or b, and for a c that is not
     * wide and one that is. */
    int32_t load_slots[2], store_slots[2];
    hooked_rows rows;
} kernel;

/* The whole problem. Without operands, it serves for planning. */
product product_of(const matmul_problem *matmul, const operands *operands);

/* The length of a or b along its axis that is not k. */
static inline int64_t product_extent(const product *of, int matrix) {
    return matrix == MATRIX_A ? of->m : of->n;
}

static inline int64_t product_narrowest(const product *of) {
    return of->m < of->n ? of->m : of->n;
}

/* Which of a and b has more elements. */
static inline int product_larger_operand(const product *of) {
    return of->m > of->n ? MATRIX_A : MATRIX_B;
}

static inline int64_t product_outputs(const product *of) {
    return of->batch[0] * of->batch[1] * of->m * of->n;
}

/* The logarithm, to base 2, of the count of multiplications. */
double product_magnitude(const product *of);

/* The lengths of the batch axes along which the matrix differs, and 1 for the others. */
void product_own_batches(const product *of, int matrix, int64_t batch[2]);

/* Matrices of `size` elements that follow each other, one for each of those batches. */
matrix dense_matrices(gpu_span span, vkern_dtype dtype, const int64_t batch[2], int64_t size,
                      int64_t leading);

int64_t product_tiles(const product *of, const kernel *kernel);

void product_dispatch(gpu_job *job, const product *of, const kernel *kernel);

#endif
