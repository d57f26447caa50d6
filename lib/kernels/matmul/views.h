/* From views of any layout to matmul problems. The last two axes of a layout are its matrices'. */
#ifndef KERNELS_MATMUL_VIEWS_H
#define KERNELS_MATMUL_VIEWS_H

#include "kernels/map/map.h"
#include "kernels/matmul/matmul.h"

typedef struct matmul_views {
    view of[MATRIX_COUNT]; /* the batches of a and b broadcast to those of c, which is not empty */
    view bias;             /* of c's shape, varying along one axis at most; or all zeros */
    /* Of a quantized b, or all zeros. Its layout then counts its codes, of which u8 holds two and
     * i8 one. */
    view scales;
    gpu_span split_b; /* the columns of b as kernels/product/split.h makes them; or all zeros */
} matmul_views;

/* The first takes every type, and passes it to one of the others: for the family's own types, for
 * complex numbers, or for 64-bit integers. */
vkern_status matmul_launch_any(encoder *encoder, matmul_views *views,
                               const vkern_matmul_options *options);
vkern_status matmul_launch(encoder *encoder, matmul_views *views,
                           const vkern_matmul_options *options);
vkern_status matmul_launch_complex(encoder *encoder, matmul_views *views,
                                   const vkern_matmul_options *options);
vkern_status matmul_launch_exact(encoder *encoder, matmul_views *views);

static inline int64_t rows_of(const layout *of) {
    return of->shape[of->ndim - 2];
}

static inline int64_t columns_of(const layout *of) {
    return of->shape[of->ndim - 1];
}

static inline layout batches_of(const layout *of) {
    layout batches = *of;
    batches.ndim -= 2;
    return batches;
}

static inline bool has_adjacent_columns(const layout *of) {
    return columns_of(of) == 1 || of->strides[of->ndim - 1] == 1;
}

layout matrices_transposed(const layout *of);

/* The product that gives the transpose of c. */
void transpose_product(matmul_views *views);

#endif
