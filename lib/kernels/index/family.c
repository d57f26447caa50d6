#include "kernels/index/index.h"

#include "base/numbers.h"

extern const gpu_shader shader_index_move;

enum { WORKGROUP, BYTES, UNROLL };

static const parameter parameters[] = {
    [WORKGROUP] = PARAMETER("workgroup", 64, 128, 256, 512, 1024),
    [BYTES] = PARAMETER("bytes", 1, 2, 4, 8, 16),
    [UNROLL] = PARAMETER("unroll", 1, 2, 4, 8),
    {0},
};

/* As in shaders/index/index_move.comp. */
typedef enum move { MOVE_GATHER, MOVE_SCATTER_ALL, MOVE_SCATTER_LAST } move;

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    return config->of[WORKGROUP] <= gpu->max_invocations &&
           config->of[BYTES] >= dtype_bytes(problem->dtype) &&
           config->of[BYTES] <= index_widest_unit((const index_problem *)problem);
}

static int64_t row_bytes(const problem *problem) {
    return problem->shape[problem->ndim - 1] * dtype_bytes(problem->dtype);
}

static config fallback(const gpu_info *gpu, const problem *problem) {
    const int32_t bytes = index_widest_unit((const index_problem *)problem);
    /* Neighbouring invocations should still share a cache line. */
    const int64_t unroll =
        MIN(floor_pow2(row_bytes(problem) / 128),
            MIN(bytes == 16 ? 2 : 4, floor_pow2(held_within_registers(gpu, 256, 8))));
    return (config){{[WORKGROUP] = workgroup_up_to(gpu, 256),
                     [BYTES] = bytes,
                     [UNROLL] = gpu_is_software(gpu) ? 1 : (int32_t)unroll}};
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    (void)gpu;
    const int32_t *of = config->of;
    return 2 * of[BYTES] >= index_widest_unit((const index_problem *)problem) &&
           (int64_t)of[BYTES] * of[UNROLL] <= MIN(row_bytes(problem), 64);
}

/* The kernel has its spans. */
static void dispatch_move(gpu_job *job, const index_problem *problem, const config *config,
                          move move, grid_kernel kernel) {
    const index_grid grid = index_grid_of(problem, config->of[BYTES]);
    kernel.shader = &shader_index_move;
    kernel.workgroup = config->of[WORKGROUP];
    kernel.cut_axis = problem->base.ndim - 1;
    kernel.cut = config->of[UNROLL];
    const bool row_has_one_index = grid.of[INDEX_INDICES].strides[kernel.cut_axis] == 0;
    const int32_t constants[] = {config->of[UNROLL], (int32_t)index_type(problem),
                                 kernel.cut > 1 && row_has_one_index, (int32_t)move};
    memcpy(kernel.own_constants, constants, sizeof constants);
    kernel.spans[GRID_SIDE_OUTPUTS] = SPAN_OF_FAULT_RECORD;
    index_grid_dispatch(job, &grid, &kernel);
}

static void record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands) {
    (void)gpu;
    dispatch_move(job, (const index_problem *)problem, config, MOVE_GATHER,
                  (grid_kernel){.spans = {[GRID_INDICES] = operands->spans[INDEX_INDICES],
                                          [GRID_FROM] = operands->spans[INDEX_TABLE],
                                          [GRID_TO] = operands->spans[INDEX_ELEMENTS]}});
}

void index_gather(encoder *encoder, const view views[INDEX_OPERANDS], int axis) {
    const index_problem problem = index_problem_of(views, axis);
    encoder_launch(encoder, &problem.base,
                   &(operands){.spans = {views[0].span, views[1].span, views[2].span}});
}

void index_scatter(encoder *encoder, const view views[INDEX_OPERANDS], int axis,
                   gpu_span last_positions) {
    const index_problem problem = index_problem_of(views, axis);
    const config chosen = fallback(encoder->info, &problem.base);
    dispatch_move(&encoder->job, &problem, &chosen,
                  last_positions.end ? MOVE_SCATTER_LAST : MOVE_SCATTER_ALL,
                  (grid_kernel){.spans = {[GRID_INDICES] = views[INDEX_INDICES].span,
                                          [GRID_ORDER] = last_positions,
                                          [GRID_FROM] = views[INDEX_ELEMENTS].span,
                                          [GRID_TO] = views[INDEX_TABLE].span}});
}

static int64_t result_bytes(const problem *problem) {
    const layout dense = layout_dense(problem->ndim, problem->shape);
    return layout_count(&dense) * dtype_bytes(problem->dtype);
}

static double distance(const problem *first, const problem *second) {
    const index_problem *a = (const index_problem *)first, *b = (const index_problem *)second;
    const bool a_picks_rows = index_axis(a) < first->ndim - 1;
    const bool b_picks_rows = index_axis(b) < second->ndim - 1;
    const bool same_kind =
        a_picks_rows == b_picks_rows && index_widest_unit(a) == index_widest_unit(b);
    return size_distance(result_bytes(first), result_bytes(second), 64 * MIB) +
           2 * size_distance(row_bytes(first), row_bytes(second), 1024) +
           0.1 * (first->dtype != second->dtype) + 0.1 * (a->index_type != b->index_type) +
           1.0 * (memcmp(&a->strides, &b->strides, sizeof a->strides) != 0) + 10.0 * !same_kind;
}

static _Atomic uint64_t shader_hash;

const family index_family = {
    .name = "index",
    .problem_bytes = sizeof(index_problem),
    .keys = index_keys,
    .parameters = parameters,
    .shaders = (const gpu_shader *const[]){&shader_index_move, NULL},
    .shader_hash = &shader_hash,
    .normalize = index_normalize,
    .valid = valid,
    .fallback = fallback,
    .record = record,
    .distance = distance,
    .max_distance = 4,
    .promising = promising,
    .spread = index_spread,
    .ragged = index_ragged,
    .cost = index_cost,
    .describe = index_describe,
    .reference = index_reference,
};
