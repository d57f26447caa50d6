/* Layers: the functions of nn.h, conv.h and norm.h, with the weights that they own.
 *
 * Each call that makes one sets *layer, which the caller releases. Weights are named and shaped as
 * in PyTorch. Those of dense and convolution start He-normal, an embedding's standard normal, and
 * biases as zeros; write to them for another start. */
#ifndef VKERN_LAYER_H
#define VKERN_LAYER_H

#include <vkern/conv.h>
#include <vkern/nn.h>
#include <vkern/weights.h>

typedef struct vkern_layer vkern_layer;

/* A layer reads the fields that mean something to it. */
typedef struct vkern_layer_options {
    size_t size;
    vkern_dtype dtype;           /* of the weights; default f32 */
    vkern_activation activation; /* of dense and convolution; default NONE */
    int64_t has_bias;            /* default 1 */
    double epsilon;              /* of the norms; default 1e-5 */
    double momentum;             /* of batch norm; default 0.1 */
} vkern_layer_options;

/* clang-format off */
#define VKERN_LAYER_OPTIONS_INIT \
    {sizeof(vkern_layer_options), VKERN_F32, VKERN_ACTIVATION_NONE, 1, 1e-5, 0.1}
/* clang-format on */

/* These five draw their weights from the generator, on its device. */
VKERN_API vkern_status vkern_layer_create_dense(vkern_generator *generator, size_t inputs,
                                                size_t outputs, const vkern_layer_options *options,
                                                vkern_layer **layer);

/* `geometry` gives the stride, dilation, padding and groups, and must leave the rest alone. */
VKERN_API vkern_status vkern_layer_create_conv2d(vkern_generator *generator, size_t inputs,
                                                 size_t outputs, const size_t window[2],
                                                 const vkern_conv_options *geometry,
                                                 const vkern_layer_options *options,
                                                 vkern_layer **layer);

/* The same for vkern_conv_nd and vkern_conv_transpose, with a window of so many axes. */
VKERN_API vkern_status vkern_layer_create_conv_nd(vkern_generator *generator, size_t inputs,
                                                  size_t outputs, int axes, const size_t *window,
                                                  const vkern_conv_nd_options *geometry,
                                                  const vkern_layer_options *options,
                                                  vkern_layer **layer);
VKERN_API vkern_status vkern_layer_create_conv_transpose(
    vkern_generator *generator, size_t inputs, size_t outputs, int axes, const size_t *window,
    const vkern_conv_nd_options *geometry, const vkern_layer_options *options, vkern_layer **layer);

/* Turns each index below `count` into a vector of this length. */
VKERN_API vkern_status vkern_layer_create_embedding(vkern_generator *generator, size_t count,
                                                    size_t length,
                                                    const vkern_layer_options *options,
                                                    vkern_layer **layer);

VKERN_API vkern_status vkern_layer_create_batch_norm(vkern_device *device, size_t channels,
                                                     const vkern_layer_options *options,
                                                     vkern_layer **layer);

/* Over the last axis. */
VKERN_API vkern_status vkern_layer_create_layer_norm(vkern_device *device, size_t length,
                                                     const vkern_layer_options *options,
                                                     vkern_layer **layer);

/* Over the last axis. It has no bias. */
VKERN_API vkern_status vkern_layer_create_rms_norm(vkern_device *device, size_t length,
                                                   const vkern_layer_options *options,
                                                   vkern_layer **layer);

VKERN_API vkern_status vkern_layer_create_group_norm(vkern_device *device, size_t groups,
                                                     size_t channels,
                                                     const vkern_layer_options *options,
                                                     vkern_layer **layer);

VKERN_API vkern_status vkern_layer_create_pool(vkern_pooling pooling,
                                               const vkern_pool_options *options,
                                               vkern_layer **layer);

/* It keeps the generator alive, and drops only while training. */
VKERN_API vkern_status vkern_layer_create_dropout(vkern_generator *generator, double rate,
                                                  vkern_layer **layer);

typedef enum vkern_layer_function {
    VKERN_LAYER_RELU = 0,
    VKERN_LAYER_SIGMOID = 1,
    VKERN_LAYER_GELU = 2,
    VKERN_LAYER_SOFTMAX = 3, /* over the last axis */
    VKERN_LAYER_FLATTEN = 4, /* joins the axes after the first */
    VKERN_LAYER_SILU = 5
} vkern_layer_function;

VKERN_API vkern_status vkern_layer_create_function(vkern_layer_function function,
                                                   vkern_layer **layer);

/* One layer after another. It keeps them alive, and names their weights as in "0.bias". */
VKERN_API vkern_status vkern_layer_create_sequence(vkern_layer *const *layers, size_t count,
                                                   vkern_layer **layer);

/* A layer of your own. A tape differentiates the calls that it makes. */
typedef vkern_status vkern_forward(void *context, const vkern_array *x, bool training,
                                   vkern_array **out);

/* It copies the set of weights, which may be NULL. `release` may be NULL, and gets the context when
 * the layer ends, or cannot be made. */
VKERN_API vkern_status vkern_layer_create_custom(vkern_forward *forward, void *context,
                                                 void (*release)(void *context),
                                                 const vkern_weights *weights, vkern_layer **layer);

VKERN_API void vkern_layer_release(vkern_layer *layer);

VKERN_API vkern_status vkern_layer_forward(vkern_layer *layer, const vkern_array *x, bool training,
                                           vkern_array **out);

/* Gives the layer this array in place of its weight of that name, as when a head takes the weight
 * of an embedding. The shape, the type and the device must stay. Do so before the layer joins a
 * sequence, and before an optimizer takes its weights. The handle on the old weight ends. */
VKERN_API vkern_status vkern_layer_tie(vkern_layer *layer, const char *name,
                                       const vkern_array *array);

/* All of them, to train, save or restore. The set lives as long as the layer; do not add to it. */
VKERN_API vkern_weights *vkern_layer_weights(const vkern_layer *layer);

#endif
