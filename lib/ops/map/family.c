#include "ops/map/map.h"

#include "base/numbers.h"

extern const gpu_shader shader_map_16, shader_map_32;

enum { WORKGROUP, VECTOR, UNROLL };

static const parameter parameters[] = {
    [WORKGROUP] = PARAMETER("workgroup", 64, 128, 256, 512, 1024),
    [VECTOR] = PARAMETER("vector", 1, 2, 4),
    [UNROLL] = PARAMETER("unroll", 1, 2, 4, 8),
    {0},
};

static const problem_key keys[] = {
    {.name = "op", .kind = &key_expression, .offset = offsetof(map_problem, op)},
    {.name = "strides", .kind = &key_strides, .offset = offsetof(map_problem, strides)},
    ALIGN_KEY(map_problem),
    {0},
};

layout map_layout_of(const map_problem *map, int operand) {
    layout result = layout_dense(map->base.ndim, map->base.shape);
    for (int axis = 0; axis < map->strides.axis_count; axis++)
        result.strides[axis] = map->strides.of[operand][axis];
    return result;
}

void map_set_layouts(map_problem *map, layout *layouts) {
    const int count = map->op.input_count + 1;
    int order[VKERN_MAX_DIMS];
    layout_memory_order(&layouts[count - 1], order);
    for (int i = 0; i < count; i++)
        layouts[i] = layout_permuted(&layouts[i], order);
    layouts_merge_axes(layouts, count);
    problem_set_shape(&map->base, layouts[0].ndim, layouts[0].shape);

    bool all_dense = true;
    for (int i = 0; i < count; i++)
        all_dense &= layout_is_dense(&layouts[i]);
    map->strides = (problem_strides){0};
    if (all_dense)
        return;
    map->strides.operand_count = count;
    map->strides.axis_count = map->base.ndim;
    for (int i = 0; i < count; i++)
        for (int axis = 0; axis < map->base.ndim; axis++)
            map->strides.of[i][axis] = (int32_t)layouts[i].strides[axis];
}

static vkern_status normalize(problem *problem) {
    map_problem *map = (map_problem *)problem;
    const int count = map->op.input_count + 1;
    if (map->op.input_count + map->op.scalar_count == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "map needs op=copy, op=fill or op=add");
    if (map->op.step_count > 0 && problem->dtype != VKERN_F32)
        return FAIL(VKERN_ERROR_DTYPE, "arithmetic is in f32 only");
    TRY(problem_check_align(problem->dtype, map->align));
    if (map->strides.operand_count > 0 &&
        (map->strides.operand_count != count || map->strides.axis_count != problem->ndim))
        return FAIL(VKERN_ERROR_SHAPE, "strides needs %d lists of %d", count, problem->ndim);
    TRY(shape_check_size(problem->dtype, problem->ndim, problem->shape));
    layout layouts[PROBLEM_MAX_OPERANDS] = {0};
    for (int i = 0; i < count; i++) {
        layouts[i] = map_layout_of(map, i);
        TRY(problem_check_operand(problem->dtype, &layouts[i], i == count - 1));
    }
    map_set_layouts(map, layouts);
    return VKERN_OK;
}

/* The problem in cells, where the two cells of a wider element may add an axis. */
typedef struct cell_grid {
    int ndim, operand_count;
    int64_t shape[VKERN_MAX_DIMS + 1];
    int64_t strides[PROBLEM_MAX_OPERANDS][VKERN_MAX_DIMS + 1];
} cell_grid;

static void find_grid(const map_problem *map, cell_grid *grid) {
    const int64_t cells = dtype_cells(map->base.dtype);
    grid->ndim = map->base.ndim;
    grid->operand_count = map->op.input_count + 1;
    memcpy(grid->shape, map->base.shape, sizeof map->base.shape);
    bool rows_are_dense = true;
    for (int i = 0; i < grid->operand_count; i++)
        for (int axis = 0; axis < grid->ndim; axis++) {
            /* A problem without strides has merged into one axis. */
            const int64_t stride = map->strides.operand_count ? map->strides.of[i][axis] : 1;
            grid->strides[i][axis] = stride * cells;
            rows_are_dense &= axis < grid->ndim - 1 || stride == 1;
        }
    if (cells == 1)
        return;
    if (!rows_are_dense)
        grid->shape[grid->ndim++] = 1;
    grid->shape[grid->ndim - 1] *= cells;
    for (int i = 0; i < grid->operand_count; i++)
        grid->strides[i][grid->ndim - 1] = 1;
}

static bool allows_vector(const map_problem *map, int64_t vector) {
    if (vector < dtype_cells(map->base.dtype) ||
        dtype_cell_bytes(map->base.dtype) * vector > map->align)
        return false;
    cell_grid grid = {0};
    find_grid(map, &grid);
    for (int i = 0; i < grid.operand_count && vector > 1; i++) {
        const int64_t in_row = grid.strides[i][grid.ndim - 1];
        if (in_row == 0)
            continue; /* The one cell is loaded alone, and repeated. */
        if (in_row != 1)
            return false;
        for (int axis = 0; axis < grid.ndim - 1; axis++)
            if (grid.strides[i][axis] % vector != 0)
                return false;
    }
    return true;
}

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    return config->of[WORKGROUP] <= gpu->max_invocations &&
           allows_vector((const map_problem *)problem, config->of[VECTOR]);
}

static config fallback(const gpu_info *gpu, const problem *problem) {
    int32_t vector = 4;
    while (vector > 1 && !allows_vector((const map_problem *)problem, vector))
        vector /= 2;
    return (config){
        {[WORKGROUP] = workgroup_up_to(gpu, 256), [VECTOR] = vector, [UNROLL] = 4 / vector}};
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    (void)gpu;
    (void)problem;
    return config->of[VECTOR] * config->of[UNROLL] <= 16;
}

enum {
    MAX_ARGUMENTS = 1 + 2 * MAP_MAX_SCALARS + (1 + PROBLEM_MAX_OPERANDS) * (VKERN_MAX_DIMS + 1)
};

static int list_arguments(const map_problem *map, const cell_grid *grid, int64_t units,
                          const operands *operands, uint32_t *words) {
    int count = 0;
    words[count++] = (uint32_t)units;
    for (int i = 0; i < map->op.scalar_count; i++) {
        words[count++] = (uint32_t)operands->scalars[i].bits;
        words[count++] = (uint32_t)(operands->scalars[i].bits >> 32);
    }
    for (int axis = 0; axis < grid->ndim; axis++)
        words[count++] = (uint32_t)grid->shape[axis];
    for (int i = 0; i < grid->operand_count; i++)
        for (int axis = 0; axis < grid->ndim; axis++)
            words[count++] = (uint32_t)grid->strides[i][axis];
    return count;
}

static void record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands) {
    (void)gpu;
    const map_problem *map = (const map_problem *)problem;
    cell_grid grid;
    find_grid(map, &grid);
    int64_t units = ceil_div(grid.shape[grid.ndim - 1], config->of[VECTOR]);
    for (int axis = 0; axis < grid.ndim - 1; axis++)
        units *= grid.shape[axis];
    uint32_t arguments[MAX_ARGUMENTS];
    const int argument_count = list_arguments(map, &grid, units, operands, arguments);
    const bool in_table = 2 * grid.operand_count + 1 + argument_count > GPU_PUSH_WORDS;

    struct {
        int32_t workgroup, vector, unroll, ndim, inputs, scalars, repeated, in_table, result;
        int32_t steps[MAP_MAX_STEPS];
    } constants = {.workgroup = config->of[WORKGROUP],
                   .vector = config->of[VECTOR],
                   .unroll = config->of[UNROLL],
                   .ndim = grid.ndim,
                   .inputs = map->op.input_count,
                   .scalars = map->op.scalar_count,
                   .in_table = in_table,
                   .result = map->op.result};
    for (int i = 0; i < map->op.input_count; i++)
        constants.repeated |= (grid.strides[i][grid.ndim - 1] == 0) << i;
    for (int i = 0; i < map->op.step_count; i++) {
        const map_step *step = &map->op.steps[i];
        constants.steps[i] = step->opcode | step->x << 8 | step->y << 16;
    }

    gpu_span spans[1 + PROBLEM_MAX_OPERANDS];
    if (in_table)
        spans[0] = job_table(job, arguments, argument_count);
    memcpy(spans + in_table, operands->spans, sizeof(gpu_span[PROBLEM_MAX_OPERANDS]));
    job_dispatch(job,
                 &(gpu_dispatch){
                     .shader = dtype_bytes(problem->dtype) == 2 ? &shader_map_16 : &shader_map_32,
                     .groups = ceil_div(ceil_div(units, constants.workgroup), constants.unroll),
                     .constants = &constants,
                     .constant_bytes = sizeof constants,
                     .spans = spans,
                     .input_count = in_table + map->op.input_count,
                     .output_count = 1,
                     .arguments = arguments,
                     .argument_bytes = in_table ? 0 : 4 * (size_t)argument_count,
                 });
}

static int64_t element_count(const problem *problem) {
    const layout dense = layout_dense(problem->ndim, problem->shape);
    return layout_count(&dense);
}

static double distance(const problem *first, const problem *second) {
    const map_problem *a = (const map_problem *)first, *b = (const map_problem *)second;
    const bool same_strides = memcmp(&a->strides, &b->strides, sizeof a->strides) == 0;
    /* Narrow loads stay valid on aligned data, but a winner among them would waste it. */
    const bool same_widths =
        allows_vector(a, 2) == allows_vector(b, 2) && allows_vector(a, 4) == allows_vector(b, 4);
    return size_distance(element_count(first), element_count(second), 16 * MIB) +
           0.5 * (memcmp(&a->op, &b->op, sizeof a->op) != 0) +
           0.1 * (first->dtype != second->dtype) + 1.0 * !same_strides + 10.0 * !same_widths;
}

static _Atomic uint64_t shader_hash;

const family map_family = {
    .name = "map",
    .problem_bytes = sizeof(map_problem),
    .keys = keys,
    .parameters = parameters,
    .shaders = (const gpu_shader *const[]){&shader_map_16, &shader_map_32, NULL},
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
