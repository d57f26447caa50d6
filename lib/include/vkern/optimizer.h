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
    uint64_t steps;      /* taken or skipped so far; default 0 */
    double max_norm;     /* a step clips to it, as vkern_clip_by_norm does; default 0, for none */
} vkern_optimizer_options;

/* clang-format off */
#define VKERN_OPTIMIZER_OPTIONS_INIT \
    {sizeof(vkern_optimizer_options), 0.001, 0.0, 0.9, 0.999, 0.99, 1e-8, 0.0, 0, 0.0}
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

/* A setting that a group takes from its optimizer, whatever that is at each step. */
#define VKERN_INHERITED (-1.0)

typedef struct vkern_group_options {
    size_t size;
    /* Each defaults to VKERN_INHERITED. */
    double learning_rate, momentum, beta1, beta2, alpha, epsilon, weight_decay;
} vkern_group_options;

/* clang-format off */
#define VKERN_GROUP_OPTIONS_INIT {sizeof(vkern_group_options), VKERN_INHERITED, VKERN_INHERITED, \
    VKERN_INHERITED, VKERN_INHERITED, VKERN_INHERITED, VKERN_INHERITED, VKERN_INHERITED}
/* clang-format on */

/* Gives some of the optimizer's weights settings of their own. It knows them by their memory, and
 * each is in one group at most. Groups are numbered from 0 as they are added. */
VKERN_API vkern_status vkern_optimizer_add_group(vkern_optimizer *optimizer,
                                                 const vkern_weights *weights,
                                                 const vkern_group_options *options);
VKERN_API size_t vkern_optimizer_group_count(vkern_optimizer *optimizer);
VKERN_API vkern_status vkern_optimizer_get_group(vkern_optimizer *optimizer, size_t group,
                                                 vkern_group_options *options);
VKERN_API vkern_status vkern_optimizer_set_group(vkern_optimizer *optimizer, size_t group,
                                                 const vkern_group_options *options);

typedef struct vkern_loss_scaling_options {
    size_t size;
    double scale;            /* to start from; default 65536 */
    double growth;           /* default 2 */
    double backoff;          /* default 0.5 */
    int64_t growth_interval; /* default 2000 */
} vkern_loss_scaling_options;

/* clang-format off */
#define VKERN_LOSS_SCALING_OPTIONS_INIT {sizeof(vkern_loss_scaling_options), 65536.0, 2.0, 0.5, 2000}
/* clang-format on */

/* From now on, vkern_optimizer_minimize differentiates the loss times a scale, which keeps small
 * gradients from vanishing in f16. Every step divides its gradients by the scale, so give
 * vkern_optimizer_step those with VKERN_LOSS_SCALE as their seed.
 *
 * If a gradient is not finite, the step changes no weight, moment or weight's count, and the scale
 * is multiplied by `backoff`. After `growth_interval` steps in a row that were not skipped, it is
 * multiplied by `growth`. It stays within 2^-64 and 2^64. The device decides all that. */
VKERN_API vkern_status vkern_optimizer_scale_loss(vkern_optimizer *optimizer,
                                                  const vkern_loss_scaling_options *options);

typedef enum vkern_optimizer_figure {
    /* f32: of the last step that clipped or scaled, without the scale and before clipping */
    VKERN_GRADIENT_NORM = 0,
    VKERN_LOSS_SCALE = 1,   /* f32: for the next step; 1 without loss scaling */
    VKERN_SKIPPED_STEPS = 2 /* u32 */
} vkern_optimizer_figure;

/* Copies a figure to an array without axes. It does not wait. */
VKERN_API vkern_status vkern_optimizer_report(vkern_optimizer *optimizer,
                                              vkern_optimizer_figure figure, vkern_array **out);

/* The norm is the root of the sum of all gradients' squares, in f64 if one of them is, and else in
 * f32. Sets clipped[i] to a new array, gradients[i] * min(max_norm / (norm + 1e-6), 1), and *norm
 * to a new one without axes, unless `norm` is NULL. It does not wait.
 *
 * A tied weight counts once: the norm leaves out an array that is listed again, and the further
 * gradients that one call of vkern_tape_gradients gave for the same source. */
VKERN_API vkern_status vkern_clip_by_norm(const vkern_array *const *gradients, size_t count,
                                          double max_norm, vkern_array **clipped,
                                          vkern_array **norm);

/* The moments, named as in "0.bias.first" and "0.bias.second". The set lives as long as the
 * optimizer; do not add to it. It grows when a step or a file brings new moments, and
 * vkern_optimizer_set_weights replaces its arrays, so look into it between such calls.
 *
 * vkern_weights_save of this set also writes the counts of steps, the optimizer's kind, its groups
 * and the state of its loss scaling. vkern_weights_restore takes them back, and refuses the file of
 * another kind. */
VKERN_API vkern_weights *vkern_optimizer_state(const vkern_optimizer *optimizer);

#endif
