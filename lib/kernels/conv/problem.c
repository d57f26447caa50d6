/* The keys, shapes and distances of convolutions. */
#include "kernels/conv/conv.h"

#include "base/numbers.h"
#include <inttypes.h>
#include <math.h>

#define KEY(field, of_kind) KEY_OF(conv_problem, field, of_kind)

const char *const conv_layout_names[] = {"no", "x", "w", "xw", "y", "xy", "wy", "xwy", NULL};

const problem_key conv_keys[] = {
    {KEY(filters, key_number), .initial = 1},
    {KEY(window, key_numbers), .initial = 1, .extra_values = 1},
    {KEY(stride, key_numbers), .initial = 1, .extra_values = 1},
    {KEY(pad, key_numbers), .extra_values = 3},
    {KEY(dilation, key_numbers), .initial = 1, .extra_values = 1},
    {KEY(groups, key_number), .initial = 1},
    {KEY(bias, key_choice), CHOICES("no", "yes")},
    {KEY(add, key_choice), CHOICES("no", "yes")},
    {KEY(activation, key_choice), CHOICES("none", "relu", "gelu")},
    ALIGN_KEY(conv_problem),
    {KEY(channels_last, key_choice), .choices = conv_layout_names},
    {KEY(precision, key_choice), CHOICES("full", "split")},
    {0},
};

/* How far the window can move along an axis. */
static int64_t room_of(const conv_problem *conv, int axis) {
    return conv->base.shape[2 + axis] + conv->pad[axis] + conv->pad[2 + axis] -
           ((conv->window[axis] - 1) * conv->dilation[axis] + 1);
}

conv_sizes conv_sizes_of(const conv_problem *conv) {
    conv_sizes sizes = {.channels = conv->base.shape[1] / conv->groups,
                        .filters = conv->filters / conv->groups,
                        .taps = conv->window[0] * conv->window[1]};
    for (int axis = 0; axis < 2; axis++)
        sizes.out[axis] = room_of(conv, axis) / conv->stride[axis] + 1;
    sizes.plane = sizes.out[0] * sizes.out[1];
    sizes.columns = saturating_product(conv->base.shape[0], sizes.plane);
    sizes.outputs = saturating_product(sizes.columns, conv->filters);
    return sizes;
}

static void find_shape(const conv_problem *conv, int operand, int64_t shape[4]) {
    const conv_sizes sizes = conv_sizes_of(conv);
    const int64_t w[] = {conv->filters, sizes.channels, conv->window[0], conv->window[1]};
    const int64_t y[] = {conv->base.shape[0], conv->filters, sizes.out[0], sizes.out[1]};
    memcpy(shape, operand == CONV_X ? conv->base.shape : operand == CONV_W ? w : y, sizeof w);
}

static int64_t bit_of(int operand) {
    return operand == CONV_X ? X_IS_LAST : operand == CONV_W ? W_IS_LAST : Y_IS_LAST;
}

layout conv_layout(const conv_problem *conv, int operand) {
    if (operand == CONV_BIAS)
        return layout_dense(1, &conv->filters);
    int64_t shape[4];
    find_shape(conv, operand, shape);
    const layout dense = layout_dense(4, shape);
    return conv->channels_last & bit_of(operand) ? layout_channels_last(&dense) : dense;
}

static bool lies_both_ways(const conv_problem *conv, int operand) {
    int64_t shape[4];
    find_shape(conv, operand, shape);
    return shape[1] == 1 || shape[2] * shape[3] == 1;
}

bool conv_lies_last(const conv_problem *conv, int operand) {
    return conv->channels_last & bit_of(operand) || lies_both_ways(conv, operand);
}

void conv_simplify_layouts(conv_problem *conv) {
    for (int operand = 0; operand < CONV_OPERANDS; operand++)
        if (lies_both_ways(conv, operand))
            conv->channels_last &= ~bit_of(operand);
}

static vkern_status check_axis(const conv_problem *conv, int axis) {
    const int64_t length = conv->base.shape[2 + axis];
    if (MIN(conv->window[axis], MIN(conv->stride[axis], conv->dilation[axis])) < 1)
        return FAIL(VKERN_ERROR_ARGUMENT, "the window, stride and dilation must be at least 1");
    if (length + imaxabs(conv->pad[axis]) + imaxabs(conv->pad[2 + axis]) > INT32_MAX)
        return FAIL(VKERN_ERROR_LIMIT, "an axis with its padding is past the limit of 2^31 - 1");
    if (room_of(conv, axis) < 0)
        return FAIL(VKERN_ERROR_SHAPE,
                    "a window of %" PRId64 " with dilation %" PRId64
                    " does not fit a %s of %" PRId64 " with its padding",
                    conv->window[axis], conv->dilation[axis], axis ? "width" : "height", length);
    return VKERN_OK;
}

vkern_status conv_normalize(problem *problem) {
    conv_problem *conv = (conv_problem *)problem;
    if (!dtype_is_floating(problem->dtype))
        return FAIL(VKERN_ERROR_DTYPE, "conv takes the real floating types");
    if (conv->precision && problem->dtype != VKERN_F32)
        return FAIL(VKERN_ERROR_DTYPE, "split precision is for f32, and the operands are %s",
                    vkern_dtype_name(problem->dtype));
    if (problem->ndim != 4)
        return FAIL(VKERN_ERROR_SHAPE, "the shape of conv is NxCxHxW");
    TRY(problem_check_align(problem->dtype, conv->align));
    TRY(shape_check_size(problem->dtype, 4, problem->shape));
    if (conv->groups < 1 || problem->shape[1] % conv->groups || conv->filters % conv->groups)
        return FAIL(VKERN_ERROR_SHAPE,
                    "%" PRId64 " groups do not divide %" PRId64 " channels and %" PRId64 " filters",
                    conv->groups, problem->shape[1], conv->filters);
    TRY(check_axis(conv, 0));
    TRY(check_axis(conv, 1));
    int64_t w[4], y[4];
    find_shape(conv, CONV_W, w);
    find_shape(conv, CONV_Y, y);
    TRY(shape_check_size(problem->dtype, 4, w));
    TRY(shape_check_size(problem->dtype, 4, y));
    conv_simplify_layouts(conv);
    return VKERN_OK;
}

double conv_distance(const problem *first, const problem *second) {
    const conv_problem *p = (const conv_problem *)first, *q = (const conv_problem *)second;
    const conv_sizes a = conv_sizes_of(p), b = conv_sizes_of(q);
    if (dtype_bytes(first->dtype) != dtype_bytes(second->dtype) ||
        conv_is_depthwise(p) != conv_is_depthwise(q) || p->precision != q->precision ||
        conv_takes_winograd(p) != conv_takes_winograd(q) ||
        (p->channels_last ^ q->channels_last) & Y_IS_LAST)
        return INFINITY;
    const bool is_alike = memcmp(p->stride, q->stride, sizeof p->stride) == 0 && a.taps == b.taps &&
                          p->add == q->add && p->channels_last == q->channels_last &&
                          p->activation == q->activation;
    /* A split of k suits only the count of tiles that it was tuned for. */
    return 2 * size_distance(a.filters, b.filters, 512) +
           2 * size_distance(a.outputs, b.outputs, 8 * MIB) +
           size_distance(a.channels * a.taps, b.channels * b.taps, 4096) + 0.25 * !is_alike;
}
