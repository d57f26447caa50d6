/* The table of all operations, and what their files share. */
#ifndef OPS_DEFINITIONS_H
#define OPS_DEFINITIONS_H

#include "base/sized.h"
#include "graph/expansion.h"
#include "graph/gradient.h"

/* clang-format off */
#define FOR_EACH_DEFINITION(X) \
    X(map) X(assign) X(arange) X(relu) X(sigmoid) X(silu) X(reduce) X(cumsum) X(cumprod) \
    X(matmul) X(tensordot) X(conv) X(conv_gradient) X(conv_weights) X(pool) X(pool_gradient) \
    X(narrow_dense) X(split_weight) X(attention) X(attention_gradient) \
    X(conv_nd) X(conv_transpose) \
    X(softmax) X(log_softmax) X(layer_norm) X(rms_norm) X(batch_norm) \
    X(log_sum) X(labels) X(label_loss) X(rotary) X(resize) X(global_norm) \
    X(concatenate) X(roll) X(pad) X(gather) X(gather_along) X(scatter) X(scatter_add) X(one_hot) X(ravel_indices) \
    X(compaction) X(nonzero) X(mask_read) X(mask_write) \
    X(sort) X(argsort) X(quantile) X(permutation) X(draw) X(generator_state) \
    X(fft) X(kernel) X(optimizer_step) X(custom)
/* clang-format on */

#define DECLARE_DEFINITION(name) extern const definition name##_definition;
FOR_EACH_DEFINITION(DECLARE_DEFINITION)

/* For `keeps`. */
enum { KEEPS_FIRST = 1, KEEPS_SECOND = 2, KEEPS_THIRD = 4, KEEPS_FOURTH = 8 };

/* activations.c, for the products. Their inputs are two factors, a bias, something that is
 * added, and the second factor's split copy. */
enum { PRODUCT_FIRST, PRODUCT_SECOND, PRODUCT_BIAS, PRODUCT_ADDED, PRODUCT_SPLIT, PRODUCT_INPUTS };
vkern_status activation_check(vkern_activation activation);
unsigned product_keeps(const node *product, vkern_activation activation);

/* Takes the pass's gradient back through the activation. `argument` is needed for GELU alone. */
vkern_status activation_undo(pass *pass, vkern_activation activation, const vkern_array *argument);

/* The activation as a call of its own. */
vkern_status activation_apply(vkern_activation activation, const vkern_array *x, vkern_array **out);

/* conv_weights.c. Puts the lasting copies of a constant weight among a convolution's inputs. */
vkern_status conv_take_packed(temporaries *held, const vkern_array **inputs,
                              const vkern_conv_options *options);

/* tensordot.c. As vkern_tensordot, with sound arguments. */
vkern_status tensordot_in(vkern_precision precision, const vkern_array *a, const vkern_array *b,
                          int count, const int *a_axes, const int *b_axes, vkern_array **out);

/* rewrites.c */
bool rewrite_elementwise(node *of);
bool rewrite_norm(node *of);

/* attention_finder.c */
node *find_attention(const node *product);

#endif
