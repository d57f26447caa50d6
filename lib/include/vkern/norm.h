/* Softmax, layer norm and RMS norm, each as one kernel, in the real floating types. The 16-bit
 * types are computed in f32. All arrays of a call have one type. */
#ifndef VKERN_NORM_H
#define VKERN_NORM_H

#include <vkern/array.h>

typedef struct vkern_softmax_options {
    size_t size;
    int64_t axis;           /* default -1, the last, which is the fastest */
    double scale;           /* default 1 */
    const vkern_array *add; /* a mask that broadcasts to x; default NULL */
} vkern_softmax_options;

/* Of scale * x + add. Nothing overflows, and -inf has the weight 0. A line gives NaN if it holds
 * NaN or +inf, or only -inf. */
VKERN_API vkern_status vkern_softmax(const vkern_array *x, const vkern_softmax_options *options,
                                     vkern_array **out);
VKERN_API vkern_status vkern_log_softmax(const vkern_array *x, const vkern_softmax_options *options,
                                         vkern_array **out);

typedef struct vkern_layer_norm_options {
    size_t size;
    int64_t axis;                     /* it and all later axes are normalized; default -1 */
    double epsilon;                   /* default 1e-5 */
    const vkern_array *weight, *bias; /* they broadcast to those axes; default NULL */
    const vkern_array *add;           /* a residual that broadcasts to x; default NULL */
} vkern_layer_norm_options;

/* (z - mean(z)) / sqrt(var(z) + epsilon) * weight + bias, where z = x + add. */
VKERN_API vkern_status vkern_layer_norm(const vkern_array *x,
                                        const vkern_layer_norm_options *options, vkern_array **out);

/* z / sqrt(mean(z^2) + epsilon) * weight + bias, where z = x + add. */
VKERN_API vkern_status vkern_rms_norm(const vkern_array *x, const vkern_layer_norm_options *options,
                                      vkern_array **out);

/* clang-format off */
#define VKERN_SOFTMAX_OPTIONS_INIT {sizeof(vkern_softmax_options), -1, 1.0, NULL}
#define VKERN_LAYER_NORM_OPTIONS_INIT {sizeof(vkern_layer_norm_options), -1, 1e-5, NULL, NULL, NULL}
/* clang-format on */

#endif
