/* Convolution and pooling, in the real floating types. Images have the shape (N, C, H, W), and any
 * view will do. Sums of the 16-bit types are taken in f32. A convolution may keep a
 * packed copy of its weight for as long as that lives, as docs/graph.md describes. */
#ifndef VKERN_CONV_H
#define VKERN_CONV_H

#include <vkern/matmul.h>

/* Each pair is for H and W. */
typedef struct vkern_conv_options {
    size_t size;
    int32_t stride[2], dilation[2];              /* default 1 */
    int32_t padding_before[2], padding_after[2]; /* of zeros; default 0 */
    int32_t groups;                              /* default 1; it divides C and the filters */
    vkern_activation activation;                 /* default NONE */
    const vkern_array *bias;                     /* one for each filter; default NULL */
    const vkern_array *add;                      /* of the result's shape; default NULL */
    int64_t precision;                           /* a vkern_precision; as in vkern_matmul_options */
} vkern_conv_options;

/* out = activation(x correlated with weight + bias + add). The weight has the shape
 * (filters, C / groups, height, width), and all arrays have one type. */
VKERN_API vkern_status vkern_conv2d(const vkern_array *x, const vkern_array *weight,
                                    const vkern_conv_options *options, vkern_array **out);

#define VKERN_MAX_CONV_AXES 6

/* Each array starts with the first axis after C. */
typedef struct vkern_conv_nd_options {
    size_t size;
    int32_t stride[VKERN_MAX_CONV_AXES], dilation[VKERN_MAX_CONV_AXES];              /* default 1 */
    int32_t padding_before[VKERN_MAX_CONV_AXES], padding_after[VKERN_MAX_CONV_AXES]; /* default 0 */
    int32_t output_padding[VKERN_MAX_CONV_AXES]; /* only of a transposed one; default 0 */
    int32_t groups;                              /* default 1 */
    vkern_activation activation;                 /* default NONE */
    const vkern_array *bias;                     /* one for each filter; default NULL */
} vkern_conv_nd_options;

/* The same for any number of axes after N and C. With more than two, it works on a copy of x that
 * holds each slice once for each tap that meets it along the axes before the last two. */
VKERN_API vkern_status vkern_conv_nd(const vkern_array *x, const vkern_array *weight,
                                     const vkern_conv_nd_options *options, vkern_array **out);

/* The transposed convolution, for any number of axes after N and C: element i of an axis of x adds
 * its product with tap t at i * stride + t * dilation - padding_before. The weight has the shape
 * (C, filters / groups, window...). So the padding shortens the result, whose axes have the length
 * (length - 1) * stride + (window - 1) * dilation + 1 - both paddings + output_padding. That last
 * must be less than the stride or the dilation. */
VKERN_API vkern_status vkern_conv_transpose(const vkern_array *x, const vkern_array *weight,
                                            const vkern_conv_nd_options *options,
                                            vkern_array **out);

/* The least padding of an axis, before and after together, that leaves a window for every
 * `stride` of its elements. It is 0 unless all four are positive. */
VKERN_API int64_t vkern_same_padding(int32_t length, int32_t window, int32_t stride,
                                     int32_t dilation);

typedef enum vkern_pooling {
    VKERN_POOL_MAX = 0,
    VKERN_POOL_AVERAGE = 1,
    /* i64: where the first maximum or NaN lies, in row-major order over the axes after C. */
    VKERN_POOL_ARGMAX = 2
} vkern_pooling;

#define VKERN_MAX_POOL_AXES 3

/* Each array starts with the first axis after C. */
typedef struct vkern_pool_options {
    size_t size;
    int32_t window[VKERN_MAX_POOL_AXES], stride[VKERN_MAX_POOL_AXES];                /* default 2 */
    int32_t dilation[VKERN_MAX_POOL_AXES];                                           /* default 1 */
    int32_t padding_before[VKERN_MAX_POOL_AXES], padding_after[VKERN_MAX_POOL_AXES]; /* default 0 */
    /* Nonzero adds a last window that overhangs, unless it would start in the padding. Default 0.
     */
    int32_t ceil_mode;
    int64_t count_padding; /* nonzero averages over the padding too, as zeros; default 0 */
} vkern_pool_options;

/* x has 1 to 3 axes after N and C. Padding is never a maximum: a window that holds nothing else
 * gives -inf, and the position -1. */
VKERN_API vkern_status vkern_pool(const vkern_array *x, vkern_pooling pooling,
                                  const vkern_pool_options *options, vkern_array **out);

/* clang-format off */
#define VKERN_CONV_OPTIONS_INIT \
    {sizeof(vkern_conv_options), {1, 1}, {1, 1}, {0, 0}, {0, 0}, 1, VKERN_ACTIVATION_NONE, NULL, NULL, \
     VKERN_PRECISION_FULL}
#define VKERN_CONV_ND_OPTIONS_INIT \
    {sizeof(vkern_conv_nd_options), {1, 1, 1, 1, 1, 1}, {1, 1, 1, 1, 1, 1}, {0}, {0}, {0}, 1, \
     VKERN_ACTIVATION_NONE, NULL}
#define VKERN_POOL_OPTIONS_INIT \
    {sizeof(vkern_pool_options), {2, 2, 2}, {2, 2, 2}, {1, 1, 1}, {0, 0, 0}, {0, 0, 0}, 0, 0}
/* clang-format on */

#endif
