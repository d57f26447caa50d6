/* The conv family: y = activation(x correlated with w + bias + add). The shape is
 * that of x, NxCxHxW. Each operand is row-major, or has its channels last. Gradients are problems
 * of this family too. */
#ifndef KERNELS_CONV_CONV_H
#define KERNELS_CONV_CONV_H

#include "select/encoder.h"
#include <vkern/conv.h>

/* A copy of w may be given too. With split precision it is that of kernels/product/split.h, and
 * else that of conv_record_packing. */
enum { CONV_X, CONV_W, CONV_BIAS, CONV_ADD, CONV_PACKED_W, CONV_Y, CONV_OPERANDS };

/* The bits of `channels_last`. What is added lies as y does. */
enum { X_IS_LAST = 1, W_IS_LAST = 2, Y_IS_LAST = 4 };

/* Pairs are for the height and the width. */
typedef struct conv_problem {
    problem base;
    int64_t filters, window[2], stride[2];
    int64_t pad[4]; /* before each axis, and then after each; negative ones crop */
    int64_t dilation[2], groups;
    int64_t bias, add, activation;
    int64_t align; /* of y and add */
    int64_t channels_last, precision;
} conv_problem;

extern const family conv_family;

/* The problem as a product for each group. */
typedef struct conv_sizes {
    int64_t out[2], plane;
    int64_t channels, filters; /* of one group */
    int64_t taps, columns, outputs;
} conv_sizes;

/* problem.c */
extern const problem_key conv_keys[];
extern const char *const conv_layout_names[];
vkern_status conv_normalize(problem *problem);
double conv_distance(const problem *first, const problem *second);
conv_sizes conv_sizes_of(const conv_problem *conv);
layout conv_layout(const conv_problem *conv, int operand);

/* Whether it lies so, as one with one channel or one pixel always does. */
bool conv_lies_last(const conv_problem *conv, int operand);

/* Clears the bits of `channels_last` that make no difference. */
void conv_simplify_layouts(conv_problem *conv);

static inline bool conv_is_depthwise(const conv_problem *conv) {
    return conv->groups > 1 && conv->groups == conv->base.shape[1] && conv->groups == conv->filters;
}

static inline bool conv_takes_winograd(const conv_problem *conv) {
    return conv->base.dtype == VKERN_F32 && !conv->channels_last && conv->window[0] == 3 &&
           conv->window[1] == 3 && (conv->stride[0] | conv->stride[1]) == 1 &&
           (conv->dilation[0] | conv->dilation[1]) == 1;
}

/* views.c. Any views will do; those that are not used are all zeros. The problem gives the
 * geometry, and the views the rest. */
vkern_status conv_launch(encoder *encoder, conv_problem conv, const view given[CONV_OPERANDS]);
conv_problem conv_geometry(const vkern_conv_options *options);
void conv_take_shapes(const gpu_info *gpu, conv_problem *conv, const view *x, const view *w);

/* Whether its kernels are fastest with the channels of x, w and y last, if those of x are. */
bool conv_prefers_channels_last(const conv_problem *conv, bool x_is_last);

/* Leaves a dense copy in scratch memory, unless the view is dense in this type and order already.
 */
vkern_status conv_pack_as(encoder *encoder, vkern_dtype dtype, bool has_channels_last, view *of);

/* record.c. A copy of a dense w of one group in f32, for the algorithm that the problem is likely
 * to take. Of the problem, they read only that choice and the shape of w. */
bool conv_packs_for_winograd(const gpu_info *gpu, const conv_problem *conv);
int64_t conv_packed_bytes(const conv_problem *conv, bool for_winograd);
void conv_record_packing(gpu_job *job, const conv_problem *conv, bool for_winograd, gpu_span w,
                         gpu_span to);

/* gradients.c. Each takes the gradient of y, which has elements, and the other factor. The bias
 * is a transposed convolution's, or all zeros. */
vkern_status conv_input_gradient(encoder *encoder, view of_y, const view *weight, const view *bias,
                                 const conv_problem *forward, const view *result);
vkern_status conv_weight_gradient(encoder *encoder, view of_y, const view *x,
                                  const conv_problem *forward, const view *result);

/* trials.c */
void conv_spread(const gpu_info *gpu, problem_list *list);
void conv_ragged(const problem *problem, problem_list *list);
problem_cost conv_cost(const problem *problem);
void conv_describe(const problem *problem, example *example);
double conv_reference(const problem *problem, const example *example, int64_t index);

#endif
