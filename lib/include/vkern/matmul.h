/* Matrix products. */
#ifndef VKERN_MATMUL_H
#define VKERN_MATMUL_H

#include <vkern/array.h>

typedef enum vkern_activation {
    VKERN_ACTIVATION_NONE = 0,
    VKERN_ACTIVATION_RELU = 1,
    VKERN_ACTIVATION_GELU = 2 /* x * (1 + erf(x / sqrt(2))) / 2 */
} vkern_activation;

typedef enum vkern_precision {
    VKERN_PRECISION_FULL = 0,
    /* For f32 and c64: lets matrix units compute it as three f16 products, where that is faster.
     * Each factor keeps 22 of its 24 bits, unless it is under 2^-17 of the largest in its row of a
     * or column of b; docs/matmul.md has the bound. Inf and NaN propagate as in FULL. */
    VKERN_PRECISION_SPLIT = 1
} vkern_precision;

/* The precision of the later products, convolutions and attentions in f32 on this device, and of
 * later gradients. It starts as FULL, or as SPLIT with $VKERN_PRECISION=split. Under SPLIT a call
 * may keep a split copy of a constant weight for as long as that lives: see docs/graph.md. */
VKERN_API vkern_status vkern_device_set_precision(vkern_device *device, vkern_precision precision);
VKERN_API vkern_status vkern_device_get_precision(const vkern_device *device,
                                                  vkern_precision *precision);

typedef struct vkern_matmul_options {
    size_t size;
    double alpha;        /* default 1; with 0, a and b are not read */
    double beta;         /* default 0, with which the output is not read and may hold anything */
    int32_t transpose_a; /* nonzero swaps the last two axes of a, if it has two; default 0 */
    int32_t transpose_b;
    /* Default NULL. It broadcasts to the result, and may vary along one axis of the matrices only:
     * shape (N) adds a value to each column, and (M, 1) to each row. Its type is that of a, or f32
     * for 16-bit operands. */
    const vkern_array *bias;
    vkern_activation activation; /* default NONE */
    vkern_precision precision;   /* default FULL, which a device that is set to SPLIT overrides */
    /* The result's vkern_dtype: that of a, or else f32 for f16 and bf16, i32 for i8 and u8, or u32
     * for u8. The default of 0 names none: an existing output then may have any of those, and a new
     * one gets that of a. */
    int64_t out_dtype;
} vkern_matmul_options;

/* clang-format off */
#define VKERN_MATMUL_OPTIONS_INIT {sizeof(vkern_matmul_options), 1.0, 0.0, 0, 0, NULL, \
    VKERN_ACTIVATION_NONE, VKERN_PRECISION_FULL, 0}
/* clang-format on */

/* out = activation(alpha * a @ b + beta * out + bias).
 *
 * a and b have one type. Floating arithmetic is in f32, to which alpha and beta are rounded, or in
 * f64 for f64 and c128. A 16-bit result is rounded once, to the nearest. The complex types take no
 * activation. Integers are exact and wrap in the result's type, and bool gives the OR of ANDs; of
 * the options they take the transposes and out_dtype.
 *
 * a is (..., M, K) and b is (..., K, N), after the transposes. The leading axes are batches, and
 * broadcast by NumPy's rules. As in NumPy, an a with one axis is a row and such a b is a column,
 * and the result lacks that axis. Any view will do, and a leading dimension is a view's stride.
 * A beta other than 0 needs an existing output. */
VKERN_API vkern_status vkern_matmul(const vkern_array *a, const vkern_array *b,
                                    const vkern_matmul_options *options, vkern_array **out);

/* numpy.tensordot: sums the products over `count` axes of a and as many of b, pair by pair. The
 * result has the other axes of a, and then those of b. The two have one type, as for vkern_matmul.
 */
VKERN_API vkern_status vkern_tensordot(const vkern_array *a, const vkern_array *b, int count,
                                       const int *a_axes, const int *b_axes, vkern_array **out);

#endif
