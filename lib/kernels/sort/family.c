#include "kernels/sort/algorithms.h"

#include <math.h>

static const parameter parameters[] = {
    [ALGORITHM] = PARAMETER("algorithm", MERGE, RADIX),
    [WORKGROUP] = PARAMETER("workgroup", 64, 128, 256, 512, 1024),
    [ITEMS] = PARAMETER("items", 3, 5, 7, 9, 11, 13, 15, 17, 19, 23, 27, 33),
    {0},
};

const char *const sort_gives_names[] = {
    [GIVES_KEYS] = "keys", [GIVES_ORDER] = "order", [GIVES_BOTH] = "both", NULL};

static const problem_key keys[] = {
    {.name = "gives",
     .kind = &key_choice,
     .offset = offsetof(sort_problem, gives),
     .choices = sort_gives_names},
    {.name = "indices", .kind = &key_dtype, .offset = offsetof(sort_problem, index)},
    {0},
};

vkern_status sort_check_dtype(vkern_dtype dtype) {
    if (dtype_is_complex(dtype))
        return FAIL(VKERN_ERROR_DTYPE, "array has type %s, and complex numbers have no order",
                    vkern_dtype_name(dtype));
    return VKERN_OK;
}

void sort_set_shape(sort_problem *sort, const layout *of) {
    const int64_t length = of->shape[of->ndim - 1], shape[] = {layout_count(of) / length, length};
    problem_set_shape(&sort->base, shape[0] > 1 ? 2 : 1, shape[0] > 1 ? shape : &length);
}

static vkern_status normalize(problem *problem) {
    sort_problem *sort = (sort_problem *)problem;
    TRY(sort_check_dtype(problem->dtype));
    const vkern_dtype order = sort_order_dtype(sort);
    if (order != VKERN_U32 && order != VKERN_I64)
        return FAIL(VKERN_ERROR_DTYPE, "indices must be i64 or u32");
    if (order == VKERN_I64 || sort->gives == GIVES_KEYS)
        sort->index = 0;
    TRY(shape_check_size(problem->dtype, problem->ndim, problem->shape));
    if (sort->gives != GIVES_KEYS)
        TRY(shape_check_size(order, problem->ndim, problem->shape));
    const layout dense = layout_dense(problem->ndim, problem->shape);
    sort_set_shape(sort, &dense);
    return VKERN_OK;
}

static bool is_wide(const problem *problem) {
    return dtype_bytes(problem->dtype) == 8;
}

static int64_t shared_words(const problem *problem, const config *config) {
    const int64_t workgroup = config->of[WORKGROUP];
    if (config->of[ALGORITHM] == MERGE)
        return (tile_of(config) + 1) * (is_wide(problem) ? 2 : 1);
    return MAX(tile_of(config), 8 * (workgroup + workgroup / 32)) + workgroup * 4 / 3 + DIGITS;
}

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    const int64_t length = sort_length(problem);
    /* The counts of a short row, or of a small tile, would outweigh its keys. */
    const bool suits_rows = config->of[ALGORITHM] == MERGE
                                ? length <= tile_of(config)
                                : MIN(length, tile_of(config)) >= INT64_C(2) * DIGITS;
    return suits_rows && config->of[WORKGROUP] <= gpu->max_invocations &&
           4 * shared_words(problem, config) <= gpu->max_shared_bytes;
}

static int64_t padded_length(const problem *problem, const config *config) {
    return config->of[ALGORITHM] == MERGE ? lanes_of(problem, config) * config->of[ITEMS]
                                          : round_up(sort_length(problem), tile_of(config));
}

/* Its key, where it came from, and where it goes. */
static int64_t words_of_an_item(const problem *problem) {
    return is_wide(problem) ? 6 : 5;
}

/* A merge sort if rows fit in a workgroup, with more items only where that saves much padding. */
static config fallback(const gpu_info *gpu, const problem *problem) {
    /* A software device takes long to compile, and gains nothing by more items. */
    const int64_t affordable = held_within_registers(gpu, 256, words_of_an_item(problem));
    const int64_t filling_a_tile = gpu->max_invocations < 256 ? 5 : 3;
    const int32_t most_items =
        gpu_is_software(gpu) ? 9 : (int32_t)CLAMP((affordable - 1) | 1, filling_a_tile, 17);
    config best = {
        {[ALGORITHM] = RADIX, [WORKGROUP] = workgroup_up_to(gpu, 256), [ITEMS] = most_items}};
    if (!valid(gpu, problem, &best))
        best.of[WORKGROUP] = 128;
    const int32_t fewest_items = (int32_t)CLAMP(sort_length(problem) | 1, 3, MIN(most_items, 9));
    for (int32_t items = fewest_items; items <= most_items; items += 4) {
        config merge = {{[ALGORITHM] = MERGE, [ITEMS] = items}};
        merge.of[WORKGROUP] = (int32_t)CLAMP(lanes_of(problem, &merge), 128, 512);
        if (valid(gpu, problem, &merge) &&
            (best.of[ALGORITHM] == RADIX ||
             8 * padded_length(problem, &merge) < 7 * padded_length(problem, &best)))
            best = merge;
    }
    return best;
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    const int64_t length = sort_length(problem), items = config->of[ITEMS];
    const bool merges = config->of[ALGORITHM] == MERGE;
    if (gpu_is_software(gpu) && (items > 11 || config->of[WORKGROUP] > 512))
        return false;
    if (items >
        2 * held_within_registers(gpu, config->of[WORKGROUP], words_of_an_item(problem)) + 1)
        return false;
    if (2 * padded_length(problem, config) > 3 * MAX(length, 2))
        return false;
    return merges ? items <= 19 && config->of[WORKGROUP] <= MAX(256, lanes_of(problem, config))
                  : items >= 7 && length > 2 * KIB;
}

static double distance(const problem *first, const problem *second) {
    const sort_problem *p = (const sort_problem *)first, *q = (const sort_problem *)second;
    const int64_t a = sort_length(first), b = sort_length(second);
    /* A winner for rows of a few tiles is chosen for how well they fill them. */
    const bool fills_alike = MIN(a, b) >= 64 * KIB || (a <= b && 4 * a > 3 * b);
    if (is_wide(first) != is_wide(second) || !fills_alike)
        return INFINITY;
    return size_distance(a * sort_rows(first), b * sort_rows(second), 16 * MIB) +
           0.5 * (p->gives != q->gives) + 0.5 * (first->dtype != second->dtype) +
           0.25 * (p->index != q->index) + size_distance(a, b, 64 * KIB);
}

static _Atomic uint64_t shader_hash;

const family sort_family = {
    .name = "sort",
    .problem_bytes = sizeof(sort_problem),
    .keys = keys,
    .parameters = parameters,
    .shaders = (const gpu_shader *const[]){&shader_sort_merge, &shader_sort_count,
                                           &shader_sort_scatter, NULL},
    .shader_hash = &shader_hash,
    .normalize = normalize,
    .valid = valid,
    .fallback = fallback,
    .record = sort_record,
    .distance = distance,
    .max_distance = 2.5,
    .promising = promising,
    .spread = sort_spread,
    .ragged = sort_ragged,
    .cost = sort_cost,
    .describe = sort_describe,
    .reference = sort_reference,
};
