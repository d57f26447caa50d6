/* Matrix products. */
#ifndef VKERN_MATMUL_H
#define VKERN_MATMUL_H

#include <vkern/array.h>

typedef struct vkern_matmul_options {
    size_t size;
    double alpha;        /* default 1; with 0, a and b are not read */
    double beta;         /* default 0, with which the output is not read and may hold anything */
    int32_t transpose_a; /* nonzero swaps the last two axes of a; default 0 */
    int32_t transpose_b;
} vkern_matmul_options;

/* clang-format off */
#define VKERN_MATMUL_OPTIONS_INIT {sizeof(vkern_matmul_options), 1.0, 0.0, 0, 0}
/* clang-format on */

/* out = alpha * a @ b + beta * out, in true f32.
 *
 * a is (..., M, K) and b is (..., K, N), after the transposes. The leading axes are batches, and
 * broadcast by NumPy's rules. A beta other than 0 needs an existing output. */
VKERN_API vkern_status vkern_matmul(const vkern_array *a, const vkern_array *b,
                                    const vkern_matmul_options *options, vkern_array **out);

#endif
