/* What tuning and benchmarks need of the conv family. */
#include "kernels/conv/conv.h"

#include "kernels/matmul/matmul.h"
#include "select/example.h"
#include <math.h>

void conv_spread(const gpu_info *gpu, problem_list *list) {
    const int images = gpu_is_software(gpu) ? 1 : 32, widest = gpu_is_software(gpu) ? 64 : 512;
    for (int channels = 64, side = 56; channels <= widest; channels *= 2, side /= 2)
        problem_list_add(list, "conv f32 %dx%dx%dx%d filters=%d window=3 pad=1 bias=yes", images,
                         channels, side, side, channels);
}

void conv_ragged(const problem *problem, problem_list *list) {
    const char *dtype = vkern_dtype_name(problem->dtype);
    /* Parts of tiles and of quads, and then whole slices of channels with wide stores. */
    problem_list_add(
        list,
        "conv %s 3x22x23x19 filters=266 window=3,4 stride=2,1 pad=1,2,0,1 dilation=1,2 "
        "groups=2 bias=yes",
        dtype);
    problem_list_add(list, "conv %s 3x32x10x10 filters=136 window=3 pad=1 add=yes activation=relu",
                     dtype);
}

static bool is_used(const conv_problem *conv, int operand) {
    return operand == CONV_BIAS ? conv->bias : operand != CONV_ADD || conv->add;
}

problem_cost conv_cost(const problem *problem) {
    const conv_problem *conv = (const conv_problem *)problem;
    const conv_sizes sizes = conv_sizes_of(conv);
    problem_cost cost = {.flops =
                             2 * (double)sizes.outputs * (double)(sizes.channels * sizes.taps)};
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
    example->tolerance = (16 + 4 * sqrt(k)) * dtype_epsilon(problem->dtype);
    example->reference_cost = 2 * k;
}

double conv_reference(const problem *problem, const example *example, int64_t index) {
    const conv_problem *conv = (const conv_problem *)problem;
    const conv_sizes sizes = conv_sizes_of(conv);
    const int64_t *shape = problem->shape, filter = index / sizes.plane % conv->filters;
    const int64_t first_channel =
        index / sizes.plane / conv->filters * shape[1] + filter / sizes.filters * sizes.channels;
    const int64_t top = index % sizes.plane / sizes.out[1] * conv->stride[0] - conv->pad[0];
    const int64_t left = index % sizes.out[1] * conv->stride[1] - conv->pad[1];
    const int64_t depth = sizes.channels * sizes.taps;
    long double sum = (conv->bias ? example_value(example, CONV_BIAS, filter) : 0) +
                      (conv->add ? example_value(example, CONV_ADD, index) : 0);
    for (int64_t k = 0; k < depth; k++) {
        const int64_t row = top + k % sizes.taps / conv->window[1] * conv->dilation[0];
        const int64_t column = left + k % conv->window[1] * conv->dilation[1];
        const int64_t at = ((first_channel + k / sizes.taps) * shape[2] + row) * shape[3] + column;
        if (row >= 0 && row < shape[2] && column >= 0 && column < shape[3])
            sum += (long double)example_value(example, CONV_X, at) *
                   example_value(example, CONV_W, filter * depth + k);
    }
    return activation_reference(conv->activation, (double)sum);
}
