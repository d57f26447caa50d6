/* The functions of neural networks that conv.h and norm.h do not have. They take the real floating
 * types, and each has a derivative. An embedding is vkern_gather. */
#ifndef VKERN_NN_H
#define VKERN_NN_H

#include <vkern/map.h>
#include <vkern/matmul.h>
#include <vkern/random.h>

/* activation(x @ transpose(weight) + bias), as one product. x is (..., inputs), weight is
 * (outputs, inputs), and bias is (outputs) or NULL. */
VKERN_API vkern_status vkern_dense(const vkern_array *x, const vkern_array *weight,
                                   const vkern_array *bias, vkern_activation activation,
                                   vkern_array **out);

/* Mixed precision. Given VKERN_F16 or VKERN_BF16, this thread's matmul, dense, convolution and
 * attention calls cast their f32 operands to that type, and give results in it. One whose `out`
 * exists in another type casts nothing. The weights themselves, and so their gradients, stay f32.
 * Norms and softmax then take operands of different types. 0 ends it. */
VKERN_API vkern_status vkern_autocast(vkern_dtype dtype);
VKERN_API vkern_dtype vkern_autocast_dtype(void);

VKERN_API vkern_status vkern_relu(const vkern_array *x, vkern_array **out);
VKERN_API vkern_status vkern_sigmoid(const vkern_array *x, vkern_array **out);
VKERN_API vkern_status vkern_gelu(const vkern_array *x, vkern_array **out);

/* x * sigmoid(x). */
VKERN_API vkern_status vkern_silu(const vkern_array *x, vkern_array **out);

typedef struct vkern_rotary_options {
    size_t size;
    /* Integers that broadcast to the shape of x without its last axis, and give each row's
     * position. With NULL, the default, the rows count from 0, and with an array of no axes from
     * its value. */
    const vkern_array *positions;
    int64_t offset;            /* added to every position; default 0 */
    double base;               /* pair i has the frequency base^(-2 i / rotated); default 10000 */
    const double *frequencies; /* or these, in radians: rotated / 2 on the host; default NULL */
    int64_t rotated;           /* so many first elements of each row turn; default 0, for all */
    int64_t interleaved; /* nonzero pairs 2 i with 2 i + 1; default 0: i with i + rotated / 2 */
} vkern_rotary_options;

/* Rotary position embedding of x, which is (..., length, width). Each pair (a, b) of a row becomes
 * (a cos t - b sin t, b cos t + a sin t), where t is the row's position times the pair's frequency.
 * The error of t does not grow with the position in f32, and is 2e-19 times the position in f64. */
VKERN_API vkern_status vkern_rotary(const vkern_array *x, const vkern_rotary_options *options,
                                    vkern_array **out);

typedef enum vkern_resize_mode {
    VKERN_RESIZE_NEAREST = 0,
    VKERN_RESIZE_LINEAR = 1
} vkern_resize_mode;

/* Each axis takes either a length or a scale, and the other stays 0. */
typedef struct vkern_resize_options {
    size_t size;
    int64_t lengths[3];
    double scale[3];        /* the length becomes floor(length * scale) */
    vkern_resize_mode mode; /* default NEAREST */
    int32_t align_corners;  /* of LINEAR: nonzero keeps the first and last elements; default 0 */
} vkern_resize_options;

/* PyTorch's interpolate, over the 1 to 3 axes after N and C. An axis that keeps its length stays as
 * it is. VKERN_RESIZE_NEAREST takes any type. */
VKERN_API vkern_status vkern_resize(const vkern_array *x, const vkern_resize_options *options,
                                    vkern_array **out);

/* Joins the axes after the first. A new result is a view, if the strides allow one. */
VKERN_API vkern_status vkern_flatten(const vkern_array *x, vkern_array **out);

typedef enum vkern_pad_mode {
    VKERN_PAD_CONSTANT = 0,  /* v v | a b c | v v */
    VKERN_PAD_EDGE = 1,      /* a a | a b c | c c */
    VKERN_PAD_REFLECT = 2,   /* c b | a b c | b a */
    VKERN_PAD_SYMMETRIC = 3, /* b a | a b c | c b */
    VKERN_PAD_WRAP = 4       /* b c | a b c | a b */
} vkern_pad_mode;

/* numpy.pad, in any type. `before` and `after` have a count for each axis of x, which may exceed
 * its length. `value` is a scalar, for VKERN_PAD_CONSTANT. */
VKERN_API vkern_status vkern_pad(const vkern_array *x, const size_t *before, const size_t *after,
                                 vkern_pad_mode mode, vkern_operand value, vkern_array **out);

/* Zeroes the elements whose f32 uniform number is below `rate`, and divides the rest by 1 - rate.
 */
VKERN_API vkern_status vkern_dropout(const vkern_array *x, double rate, vkern_generator *generator,
                                     vkern_array **out);

typedef struct vkern_batch_norm_options {
    size_t size;
    double epsilon;                   /* default 1e-5 */
    double momentum;                  /* the share of a batch in the running values; default 0.1 */
    const vkern_array *weight, *bias; /* default NULL */
    int64_t training;                 /* default 0 */
} vkern_batch_norm_options;

/* (x - mean) / sqrt(variance + epsilon) * weight + bias, where those four have one element for each
 * channel, which is axis 1 of x. Training uses the batch's own mean and variance, and moves the
 * given ones toward its mean and its unbiased variance. */
VKERN_API vkern_status vkern_batch_norm(const vkern_array *x, vkern_array *mean,
                                        vkern_array *variance,
                                        const vkern_batch_norm_options *options, vkern_array **out);

typedef struct vkern_group_norm_options {
    size_t size;
    double epsilon;                   /* default 1e-5 */
    const vkern_array *weight, *bias; /* with one element for each channel; default NULL */
} vkern_group_norm_options;

/* x is (N, C, ...), and its channels form so many groups. Each group of each sample is brought to
 * the mean 0 and the variance 1, and then each channel takes its weight and bias. */
VKERN_API vkern_status vkern_group_norm(const vkern_array *x, size_t groups,
                                        const vkern_group_norm_options *options, vkern_array **out);

typedef enum vkern_loss_kind {
    /* These two sum over the last axis, which holds the classes. Targets are probabilities, or
     * integer labels without that axis. A row whose label is `ignore_index` has no loss and no
     * gradient, whatever it holds, and a mean is over the other rows. Any other label that is
     * negative or too large is reported as an index out of range is; see index.h. */
    VKERN_LOSS_CROSS_ENTROPY = 0,         /* -target * log(prediction + epsilon) */
    VKERN_LOSS_SOFTMAX_CROSS_ENTROPY = 1, /* -target * log_softmax(prediction) */
    VKERN_LOSS_MSE = 2,                   /* d^2, where d = prediction - target */
    VKERN_LOSS_HUBER = 3 /* d^2 / 2 up to |d| = delta, and then delta * (|d| - delta / 2) */
} vkern_loss_kind;

typedef enum vkern_loss_reduction {
    VKERN_LOSS_MEAN = 0,
    VKERN_LOSS_SUM = 1,
    VKERN_LOSS_EACH = 2
} vkern_loss_reduction;

typedef struct vkern_loss_options {
    size_t size;
    vkern_loss_reduction reduction; /* default MEAN */
    double epsilon;                 /* default 1e-8 */
    double delta;                   /* default 1 */
    int64_t ignore_index;           /* default -100 */
} vkern_loss_options;

/* Targets that are no labels have the shape of the predictions. For the 16-bit types, this and the
 * penalty compute and give f32. */
VKERN_API vkern_status vkern_loss(vkern_loss_kind kind, const vkern_array *predictions,
                                  const vkern_array *targets, const vkern_loss_options *options,
                                  vkern_array **out);

/* l1 * sum(|w|) + l2 * sum(w^2), to add to a loss: the lasso, the ridge, or the elastic net. */
VKERN_API vkern_status vkern_penalty(const vkern_array *w, double l1, double l2, vkern_array **out);

/* Fills the array with normal numbers of variance 2 / fan_in. vkern_fill gives a constant. */
VKERN_API vkern_status vkern_he_normal(vkern_generator *generator, size_t fan_in,
                                       vkern_array *array);

/* clang-format off */
#define VKERN_BATCH_NORM_OPTIONS_INIT {sizeof(vkern_batch_norm_options), 1e-5, 0.1, NULL, NULL, 0}
#define VKERN_GROUP_NORM_OPTIONS_INIT {sizeof(vkern_group_norm_options), 1e-5, NULL, NULL}
#define VKERN_ROTARY_OPTIONS_INIT {sizeof(vkern_rotary_options), NULL, 0, 10000.0, NULL, 0, 0}
#define VKERN_RESIZE_OPTIONS_INIT {sizeof(vkern_resize_options), {0}, {0}, VKERN_RESIZE_NEAREST, 0}
#define VKERN_LOSS_OPTIONS_INIT {sizeof(vkern_loss_options), VKERN_LOSS_MEAN, 1e-8, 1.0, -100}
/* clang-format on */

#endif
