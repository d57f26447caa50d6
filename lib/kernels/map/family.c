#include "kernels/map/map.h"

#include "base/numbers.h"
#include <inttypes.h>

enum { WORKGROUP, VECTOR, UNROLL, TILE };

static const parameter parameters[] = {
    [WORKGROUP] = PARAMETER("workgroup", 64, 128, 256, 512, 1024),
    [VECTOR] = PARAMETER("vector", 1, 2, 4),
    [UNROLL] = PARAMETER("unroll", 1, 2, 4, 8, 16),
    [TILE] = PARAMETER("tile", 0, 2, 4, 8, 16, 32, 64, 128),
    {0},
};

static const problem_key keys[] = {
    {.name = "op",
     .kind = &key_expression,
     .offset = offsetof(map_problem, op),
     .always_printed = true},
    FUSED_LAYOUT_KEYS,
    {0},
};

/* Whether the input's elements are adjacent along this axis, and not along the last. */
static bool lies_along(const layout *input, int axis) {
    const int last = input->ndim - 1;
    return imaxabs(input->strides[axis]) == 1 && imaxabs(input->strides[last]) > 1 &&
           input->shape[last] >= NEST_SHORTEST_TILED;
}

/* A problem's axes stand as its tiles will take them. */
static void prepare_for_tiles(layout *layouts, int count) {
    const int second_last = layouts[0].ndim - 2;
    for (int input = 0; input < count - 1; input++)
        for (int axis = 0; axis <= second_last; axis++) {
            if (!lies_along(&layouts[input], axis))
                continue;
            int order[VKERN_MAX_DIMS];
            for (int i = 0; i < VKERN_MAX_DIMS; i++)
                order[i] = i == second_last ? axis : i + (i >= axis && i < second_last);
            for (int i = 0; i < count; i++)
                layouts[i] = layout_permuted(&layouts[i], order);
            return;
        }
}

void map_set_layouts(map_problem *map, layout *layouts) {
    const int count = fused_operand_count(map);
    int order[VKERN_MAX_DIMS];
    layout_memory_order(&layouts[count - 1], order);
    for (int i = 0; i < count; i++)
        layouts[i] = layout_permuted(&layouts[i], order);
    layouts_merge_axes(layouts, count);
    prepare_for_tiles(layouts, count);
    fused_set_layouts(map, layouts);
}

static vkern_status normalize(problem *problem) {
    map_problem *map = (map_problem *)problem;
    if (!expression_gives(&map->op))
        return FAIL(VKERN_ERROR_ARGUMENT, "map needs op=copy, op=fill or an expression, such as "
                                          "op=sin or op=add(mul(a,b),s0)");
    if (expression_uses_index(&map->op) && map->op.input_count > 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "index() goes with no arrays");
    layout layouts[PROBLEM_MAX_OPERANDS] = {0};
    map->has_output = true;
    TRY(fused_check(map, layouts));
    map_set_layouts(map, layouts);
    return VKERN_OK;
}

static void make_nest(const problem *problem, nest *made) {
    const map_problem *map = (const map_problem *)problem;
    const nest_value result = fused_begin_nest(map, 0, expression_gives(&map->op), made);
    const affine place = fused_place_of(map, map->op.input_count);
    nest_store(made, map->op.input_count, &place, result);
    nest_finish(made);
}

static config as_nest_config(const config *of) {
    return (config){{[NEST_WORKGROUP] = of->of[WORKGROUP],
                     [NEST_VECTOR] = of->of[VECTOR],
                     [NEST_UNROLL] = of->of[UNROLL],
                     [NEST_LANES] = of->of[WORKGROUP],
                     [NEST_ROUNDS] = 1,
                     [NEST_TILE] = of->of[TILE]}};
}

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    nest made;
    make_nest(problem, &made);
    const struct config own = as_nest_config(config);
    return nest_is_valid(gpu, &made.base, &own);
}

static config fallback(const gpu_info *gpu, const problem *problem) {
    nest made;
    make_nest(problem, &made);
    const config own = nest_fallback(gpu, &made.base);
    return (config){
        {own.of[NEST_WORKGROUP], own.of[NEST_VECTOR], own.of[NEST_UNROLL], own.of[NEST_TILE]}};
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    nest made;
    make_nest(problem, &made);
    const int64_t copies = (int64_t)config->of[VECTOR] * config->of[UNROLL];
    const int64_t rows = config->of[TILE], columns = config->of[WORKGROUP] * copies / MAX(rows, 1);
    return copies <= MIN(16, 2 * nest_most_elements(gpu, &made, config->of[WORKGROUP])) &&
           copies * ((const map_problem *)problem)->op.step_count <= 128 &&
           (rows == 0 || (nest_wants_tiles(&made) && columns >= NEST_SHORTEST_TILED &&
                          rows <= ceil_pow2(problem->shape[problem->ndim - 2]) &&
                          (columns <= 256 || rows >= problem->shape[problem->ndim - 2])));
}

static void record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands) {
    nest made;
    make_nest(problem, &made);
    const struct config own = as_nest_config(config);
    const nest_operands spans = fused_nest_operands((const map_problem *)problem, operands);
    nest_record(job, gpu, &made, &own, &spans);
}

/* What a winner's loads and tiles must suit. */
typedef struct widths {
    int64_t vector, words, packed_bytes, rows_to_tile;
} widths;

static widths widths_of(const problem *problem) {
    nest made;
    make_nest(problem, &made);
    const staging staged = nest_staging(&made, NULL, NULL);
    return (widths){
        nest_allows_vector(&made, false, 2) + nest_allows_vector(&made, false, 4), staged.words,
        staged.packed_bytes,
        nest_wants_tiles(&made) ? MIN(64, ceil_pow2(made.base.shape[made.base.ndim - 2])) : 0};
}

static double distance(const problem *first, const problem *second) {
    const map_problem *a = (const map_problem *)first, *b = (const map_problem *)second;
    const double rough = size_distance(fused_element_count(a), fused_element_count(b), 16 * MIB) +
                         fused_distance(a, b);
    if (rough > map_family.max_distance)
        return rough;
    /* Narrow loads stay valid on aligned data, but a winner among them would waste it. */
    const widths own = widths_of(first), other = widths_of(second);
    /* A tile's winner fills the registers. With a second input, one took an H200 four times as
     * long. */
    const bool same_registers = !own.rows_to_tile || a->op.input_count == b->op.input_count;
    return rough + 10.0 * !(memcmp(&own, &other, sizeof own) == 0 && same_registers);
}

static _Atomic uint64_t shader_hash;

const family map_family = {
    .name = "map",
    .problem_bytes = sizeof(map_problem),
    .keys = keys,
    .parameters = parameters,
    .shaders = (const gpu_shader *const[]){&shader_nest_32, &shader_nest_64, NULL},
    .shader_hash = &shader_hash,
    .normalize = normalize,
    .valid = valid,
    .fallback = fallback,
    .record = record,
    .distance = distance,
    .max_distance = 4,
    .promising = promising,
    .spread = map_spread,
    .ragged = map_ragged,
    .cost = map_cost,
    .describe = map_describe,
    .reference = map_reference,
};
