/* What tuning and benchmarks need of the conv family. */
#include "kernels/conv/conv.h"

#include "kernels/matmul/matmul.h"
#include "kernels/product/fragments.h"
#include "select/example.h"
#include <math.h>

void conv_spread(const gpu_info *gpu, problem_list *list) {
    const int images = gpu_is_software(gpu) ? 1 : 32, widest = gpu_is_software(gpu) ? 64 : 512;
    for (int channels = 64, side = 56; channels <= widest; channels *= 2, side /= 2)
        problem_list_add(list, "conv f32 %dx%dx%dx%d filters=%d window=3 pad=1 bias=yes", images,
                         channels, side, side, channels);
}

void conv_ragged(const problem *problem, problem_list *list) {
    const conv_problem *conv = (const conv_problem *)problem;
    const char *dtype = vkern_dtype_name(problem->dtype),
               *last = conv_layout_names[conv->channels_last],
               *precision = conv->precision ? " precision=split" : "";
    if (conv_is_depthwise(conv)) { /* Its shader is made for its window. */
        conv_problem small = *conv;
        for (int is_whole = 0; is_whole < 2; is_whole++) {
            small.base.shape[0] = 2;
            small.base.shape[1] = small.filters = small.groups = is_whole ? 36 : 23;
            for (int axis = 0; axis < 2; axis++) {
                small.pad[axis] = small.pad[2 + axis] =
                    (conv->window[axis] - 1) * conv->dilation[axis] / 2;
                small.base.shape[2 + axis] = (is_whole ? 20 : 21) * conv->stride[axis];
            }
            problem_list_add(list, "%s", problem_print(&small.base).text);
        }
        return;
    }
    /* Parts of tiles and of quads, and then whole slices of channels with wide stores. */
    problem_list_add(
        list,
        "conv %s 3x22x23x19 filters=266 window=3,4 stride=2,1 pad=1,2,0,1 dilation=1,2 "
        "groups=2 bias=yes channels_last=%s%s",
        dtype, last, precision);
    problem_list_add(
        list,
        "conv %s 3x32x10x10 filters=136 window=3 pad=1 add=yes activation=relu channels_last=%s%s",
        dtype, last, precision);
    if (conv_takes_winograd(conv))
        problem_list_add(list,
                         "conv f32 3x22x11x13 filters=70 window=3 pad=1,0,1,2 groups=2 bias=yes%s",
                         precision);
    if (dtype_bytes(problem->dtype) == 2 && conv->window[0] * conv->window[1] == 1)
        problem_list_add(list, "conv %s 3x72x10x12 filters=140 channels_last=%s", dtype, last);
}

static bool is_used(const conv_problem *conv, int operand) {
    return operand == CONV_BIAS  ? conv->bias
           : operand == CONV_ADD ? conv->add
                                 : operand != CONV_PACKED_W;
}

problem_cost conv_cost(const problem *problem) {
    const conv_problem *conv = (const conv_problem *)problem;
    const conv_sizes sizes = conv_sizes_of(conv);
    problem_cost cost = {.flops = 2 * (double)sizes.outputs * (double)(sizes.channels * sizes.taps),
                         .matrix_feature =
                             conv->precision ? GPU_MATRIX_F16 : matrix_feature_of(problem->dtype),
                         .matrix_passes = conv->precision ? 3 : 1};
    for (int i = 0; i < CONV_OPERANDS; i++) {
        const layout shape = conv_layout(conv, i);
        cost.bytes +=
            is_used(conv, i) * (double)(layout_count(&shape) * dtype_bytes(problem->dtype));
    }
    return cost;
}

void conv_describe(const problem *problem, example *example) {
    const conv_problem *conv = (const conv_problem *)problem;
    const conv_sizes sizes = conv_sizes_of(conv);
    example->operand_count = CONV_OPERANDS;
    for (int i = 0; i < CONV_OPERANDS; i++)
        if (is_used(conv, i))
            example->operands[i] = (i == CONV_Y ? example_output : example_input)(
                problem->dtype, conv_layout(conv, i), i >= CONV_ADD ? conv->align : 16);
    const double k = (double)(sizes.channels * sizes.taps);
    example->scale = sqrt(k) / 3;
    /* Matrix units cut their sums short, and so err to one side. */
    const bool is_narrow = dtype_bytes(problem->dtype) == 2;
    example->tolerance =
        (16 + 4 * sqrt(k) + is_narrow * k / 8) * dtype_epsilon(dtype_widened(problem->dtype));
    example->rounding = is_narrow * dtype_epsilon(problem->dtype) / 2;
    example->reference_cost = 2 * k;
}

double conv_reference(const problem *problem, const example *example, int64_t index) {
    const conv_problem *conv = (const conv_problem *)problem;
    const conv_sizes sizes = conv_sizes_of(conv);
    const int64_t *shape = problem->shape, filter = index / sizes.plane % conv->filters;
    const int64_t *x = example->operands[CONV_X].layout.strides,
                  *w = example->operands[CONV_W].layout.strides;
    const int64_t origin =
        index / sizes.plane / conv->filters * x[0] + filter / sizes.filters * sizes.channels * x[1];
    const int64_t top = index % sizes.plane / sizes.out[1] * conv->stride[0] - conv->pad[0];
    const int64_t left = index % sizes.out[1] * conv->stride[1] - conv->pad[1];
    long double sum =
        (conv->bias ? example_value(example, CONV_BIAS, filter) : 0) +
        (conv->add ? example_value(example, CONV_ADD,
                                   layout_offset_of(&example->operands[CONV_ADD].layout, index))
                   : 0);
    for (int64_t k = 0; k < sizes.channels * sizes.taps; k++) {
        const int64_t channel = k / sizes.taps, tap = k % sizes.taps;
        const int64_t row = top + tap / conv->window[1] * conv->dilation[0];
        const int64_t column = left + tap % conv->window[1] * conv->dilation[1];
        if (row >= 0 && row < shape[2] && column >= 0 && column < shape[3])
            sum += (long double)example_value(
                       example, CONV_X, origin + channel * x[1] + row * x[2] + column * x[3]) *
                   example_value(example, CONV_W, filter * w[0] + channel * w[1] + tap * w[3]);
    }
    return activation_reference(conv->activation, (double)sum);
}
