/* What tuning and benchmarks need of the attention family. */
#include "kernels/attention/attention.h"

#include "kernels/product/fragments.h"
#include "select/example.h"
#include <math.h>

void attention_spread(const gpu_info *gpu, problem_list *list) {
    if (gpu_is_software(gpu)) {
        problem_list_add(list, "attention f32 1x2x128x128x32 causal=yes");
        return;
    }
    problem_list_add(list, "attention f32 8x12x512x512x64");
    if (!(gpu->features & GPU_STORAGE_16))
        return;
    problem_list_add(list, "attention f16 8x12x512x512x64");
    problem_list_add(list, "attention f16 1x32x2048x2048x128 causal=yes");
    problem_list_add(list, "attention f16 1x32x1x4096x128");
    problem_list_add(list, "attention f16 1x32x1x4096x128 group=4");
}

/* A variant is made for its depth and its width, so they stay. */
void attention_ragged(const problem *problem, problem_list *list) {
    attention_problem small = *(const attention_problem *)problem;
    const bool has_few_rows = attention_sizes_of(&small).rows <= 16;
    const int64_t shapes[2][4] = {{2, 3, has_few_rows ? 3 : 91, 203},
                                  {1, 2, has_few_rows ? 1 : 261, 139}};
    for (int i = 0; i < 2; i++) {
        memcpy(small.base.shape, shapes[i], sizeof shapes[i]);
        small.group = i == 0 ? 3 : 1;
        small.causal = i;
        small.mask = i == 0 ? VKERN_BOOL : problem->dtype;
        small.lengths = i == 0 ? VKERN_I32 : 0;
        problem_list_add(list, "%s", problem_print(&small.base).text);
    }
}

/* 0 if the problem does not use it. */
static vkern_dtype type_of(const attention_problem *attention, int operand) {
    const vkern_dtype dtype = attention->base.dtype;
    switch (operand) {
    case ATTENTION_MASK:
        return (vkern_dtype)attention->mask;
    case ATTENTION_LENGTHS:
        return (vkern_dtype)attention->lengths;
    case ATTENTION_DY:
        return attention->gradient ? dtype : 0;
    case ATTENTION_STATISTICS:
        return attention->gradient ? dtype_widened(dtype) : 0;
    default:
        return dtype;
    }
}

problem_cost attention_cost(const problem *problem) {
    const attention_problem *attention = (const attention_problem *)problem;
    const attention_sizes sizes = attention_sizes_of(attention);
    const double queries = (double)problem->shape[ATTENTION_QUERIES], keys = (double)sizes.keys;
    const double side = MIN(queries, keys);
    const double pairs = attention->causal ? side * keys - side * (side - 1) / 2 : queries * keys;
    const int64_t depths = sizes.depth + sizes.has_slopes * sizes.width + sizes.columns;
    problem_cost cost = {.flops = 2 * pairs * (double)(sizes.matrices * attention->group * depths),
                         .matrix_feature = attention->precision ? GPU_MATRIX_F16
                                                                : matrix_feature_of(problem->dtype),
                         .matrix_passes = attention->precision ? 3 : 1};
    for (int i = 0; i < ATTENTION_OPERANDS; i++) {
        const layout shape = attention_layout(attention, i);
        if (type_of(attention, i))
            cost.bytes += (double)(layout_count(&shape) * dtype_bytes(type_of(attention, i)));
    }
    return cost;
}

void attention_describe(const problem *problem, example *example) {
    const attention_problem *attention = (const attention_problem *)problem;
    const attention_sizes sizes = attention_sizes_of(attention);
    example->operand_count = ATTENTION_OPERANDS;
    for (int i = 0; i < ATTENTION_OPERANDS; i++)
        if (type_of(attention, i))
            example->operands[i] = (i == ATTENTION_RESULT ? example_output : example_input)(
                type_of(attention, i), attention_layout(attention, i), 16);
    example->operands[ATTENTION_LENGTHS].content = EXAMPLE_SMALL_INTEGERS;
    example->operands[ATTENTION_LENGTHS].bound = (uint32_t)sizes.keys + 1;
    example->operands[ATTENTION_STATISTICS].content = EXAMPLE_LARGER_REALS;
    /* The scores then differ by a few units, so that the largest changes as the keys go by. */
    const attention_call call = {.scale = 6 / sqrt((double)sizes.depth)};
    memcpy(example->scalars, &call, sizeof call);

    const double summed = sizes.owns_keys ? sqrt((double)sizes.rows) : 1;
    example->scale =
        summed * (sizes.has_slopes ? call.scale * (2 + sqrt((double)sizes.width) / 3) : 1);
    /* Matrix units take the weights in the operands' type. */
    example->tolerance = (32 + sqrt((double)sizes.streamed) + 4 * sqrt((double)sizes.depth)) *
                             dtype_epsilon(dtype_widened(problem->dtype)) +
                         (dtype_bytes(problem->dtype) == 2 ? dtype_epsilon(problem->dtype) : 0);
    example->rounding = dtype_epsilon(problem->dtype) / 2;
    example->reference_cost =
        8 * (double)(sizes.streamed * (sizes.depth + sizes.has_slopes * sizes.width));
}

/* One query of one head, and one key, by their places among all. */
typedef struct pair {
    int64_t batch, query, key;
    int64_t query_index, key_index;
} pair;

static long double product_of(const example *example, int of_query, int of_key, int64_t length,
                              pair at) {
    long double sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += (long double)example_value(example, of_query, at.query_index * length + i) *
               example_value(example, of_key, at.key_index * length + i);
    return sum;
}

/* The scores are small, so the plain formula does. */
static long double power_of(const attention_problem *attention, const example *example, pair at) {
    const int64_t *shape = attention->base.shape;
    const int64_t length = attention->lengths
                               ? (int64_t)example_value(example, ATTENTION_LENGTHS, at.batch)
                               : shape[ATTENTION_KEYS];
    const double mask = attention->mask ? example_value(example, ATTENTION_MASK,
                                                        at.batch * shape[ATTENTION_KEYS] + at.key)
                                        : 0;
    if (at.key >= length || (attention->mask == VKERN_BOOL && mask == 0) ||
        (attention->causal && at.key > length - shape[ATTENTION_QUERIES] + at.query))
        return 0;
    const long double product =
        product_of(example, ATTENTION_Q, ATTENTION_K, shape[ATTENTION_DEPTH], at);
    return expl(example->scalars[0].real * product + (attention->mask == VKERN_BOOL ? 0 : mask));
}

double attention_reference(const problem *problem, const example *example, int64_t index) {
    const attention_problem *attention = (const attention_problem *)problem;
    const attention_sizes sizes = attention_sizes_of(attention);
    const int64_t column = index % sizes.columns, own = index / sizes.columns % sizes.own;
    const int64_t matrix = index / sizes.columns / sizes.own;
    const int summands[] = {ATTENTION_V, ATTENTION_K, ATTENTION_Q, ATTENTION_DY};
    long double sum = 0, total = 0;
    for (int64_t line = 0; line < sizes.streamed; line++) {
        const int64_t row = sizes.owns_keys ? line : own, key = sizes.owns_keys ? own : line;
        const pair at = {matrix / (problem->shape[ATTENTION_HEADS] / attention->group),
                         row % problem->shape[ATTENTION_QUERIES], key, matrix * sizes.rows + row,
                         matrix * sizes.keys + key};
        long double weight = power_of(attention, example, at);
        total += weight;
        if (sizes.owns_keys)
            weight = fminl(
                1, weight / expl(example_value(example, ATTENTION_STATISTICS, 4 * at.query_index)) *
                       example_value(example, ATTENTION_STATISTICS, 4 * at.query_index + 1));
        if (sizes.has_slopes)
            weight *= example->scalars[0].real *
                      (product_of(example, ATTENTION_DY, ATTENTION_V, sizes.width, at) -
                       example_value(example, ATTENTION_STATISTICS, 4 * at.query_index + 2));
        sum += weight *
               example_value(example, summands[attention->gradient],
                             (sizes.owns_keys ? at.query_index : at.key_index) * sizes.columns +
                                 column);
    }
    return (double)(sizes.owns_keys || total == 0 ? sum : sum / total);
}
