/* From views of any layout to matmul problems. The last two axes of a layout are its matrices'. */
#ifndef OPS_MATMUL_VIEWS_H
#define OPS_MATMUL_VIEWS_H

#include "ops/matmul/matmul.h"

typedef struct matmul_views {
    view of[MATRIX_COUNT]; /* the batches of a and b broadcast to those of c, which is not empty */
    view bias;             /* of c's shape, varying along one axis at most; or all zeros */
    bool spares_memory;    /* whatever that costs in speed */
} matmul_views;

vkern_status matmul_launch(call *call, matmul_views *views, const vkern_matmul_options *options);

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

layout matrices_transposed(const layout *of);

#endif
