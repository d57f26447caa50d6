/* Optimizers. A step is one kernel for each weight, by PyTorch's formulas. */
#ifndef VKERN_OPTIMIZER_H
#define VKERN_OPTIMIZER_H

#include <vkern/tape.h>
#include <vkern/weights.h>

typedef struct vkern_optimizer vkern_optimizer;

typedef enum vkern_optimizer_kind {
    VKERN_SGD = 0,
    VKERN_ADAM = 1,
    VKERN_ADAGRAD = 2,
    VKERN_RMSPROP = 3
} vkern_optimizer_kind;

typedef struct vkern_optimizer_options {
    size_t size;
    double learning_rate; /* default 0.001 */
    double momentum;      /* of all but Adam; default 0 */
    double beta1, beta2;  /* of Adam; default 0.9 and 0.999 */
    double alpha;         /* how much of its mean square RMSprop keeps; default 0.99 */
    double epsilon;       /* added to the root; default 1e-8 */
    double weight_decay; /* each step shrinks by learning_rate times this, as in AdamW; default 0 */
    uint64_t steps;      /* taken so far; default 0 */
} vkern_optimizer_options;

/* clang-format off */
#define VKERN_OPTIMIZER_OPTIONS_INIT \
    {sizeof(vkern_optimizer_options), 0.001, 0.0, 0.9, 0.999, 0.99, 1e-8, 0.0, 0}
/* clang-format on */

/* Each step moves those of the weights that are trainable by then, and one that has several names
 * once. Those are f32 or f64, and on one device. It keeps all alive. */
VKERN_API vkern_status vkern_optimizer_create(vkern_optimizer_kind kind,
                                              const vkern_weights *weights,
                                              const vkern_optimizer_options *options,
                                              vkern_optimizer **optimizer);
VKERN_API void vkern_optimizer_release(vkern_optimizer *optimizer);

/* Replaces the set, for a model that has changed. A weight that stays keeps its moments and its
 * count, under whatever name. */
VKERN_API vkern_status vkern_optimizer_set_weights(vkern_optimizer *optimizer,
                                                   const vkern_weights *weights);

/* Each weight counts the steps that have moved it, and Adam corrects its bias by that. A new value
 * of `steps` becomes the count of all that have been trained. */
VKERN_API vkern_status vkern_optimizer_get_options(vkern_optimizer *optimizer,
                                                   vkern_optimizer_options *options);
VKERN_API vkern_status vkern_optimizer_set_options(vkern_optimizer *optimizer,
                                                   const vkern_optimizer_options *options);

/* Takes a gradient for each weight of the set, in its order. NULL leaves that weight alone, and
 * so does freezing it. */
VKERN_API vkern_status vkern_optimizer_step(vkern_optimizer *optimizer,
                                            const vkern_array *const *gradients, size_t count);

/* A step along the tape's gradients of the loss. It closes the tape, and leaves alone the weights
 * that the loss does not depend on. */
VKERN_API vkern_status vkern_optimizer_minimize(vkern_optimizer *optimizer, vkern_tape *tape,
                                                const vkern_array *loss);

/* The moments, named as in "0.bias.first" and "0.bias.second". The set lives as long as the
 * optimizer; do not add to it. It grows when a step or a file brings new moments, and
 * vkern_optimizer_set_weights replaces its arrays, so look into it between such calls.
 *
 * vkern_weights_save of this set also writes the counts of steps and the optimizer's kind.
 * vkern_weights_restore takes them back, and refuses the file of another kind. */
VKERN_API vkern_weights *vkern_optimizer_state(const vkern_optimizer *optimizer);

#endif
