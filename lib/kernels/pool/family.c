/* Which variants of pool there are, and how one runs. */
#include "kernels/pool/pool.h"

#include "base/numbers.h"
#include "kernels/product/tiling.h"
#include <inttypes.h>

extern const gpu_shader shader_pool_16, shader_pool_32, shader_pool_64;

enum { WORKGROUP, STEPS, SPECIALIZED };

static const parameter parameters[] = {
    [WORKGROUP] = PARAMETER("workgroup", 32, 64, 128, 256, 512),
    [STEPS] = PARAMETER("steps", 1, 2, 4, 8),
    [SPECIALIZED] = PARAMETER("specialized", 0, 1),
    {0},
};

/* Of one invocation. Each may end three nested loops, and take a turn of a fourth. */
static int64_t most_taps(const gpu_info *gpu) {
    return gpu->loop_limit ? gpu->loop_limit / 6 : INT32_MAX;
}

vkern_status pool_check_window(const gpu_info *gpu, const pool_problem *pool) {
    if (pool_taps(pool) > most_taps(gpu))
        return FAIL(VKERN_ERROR_LIMIT, "on this device a window holds at most %" PRId64 " elements",
                    most_taps(gpu));
    return VKERN_OK;
}

static int64_t count_results(const problem *problem) {
    const layout y = pool_shape((const pool_problem *)problem, POOL_Y);
    return layout_count(&y);
}

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    return config->of[WORKGROUP] <= gpu->max_invocations &&
           config->of[STEPS] * pool_taps((const pool_problem *)problem) <= most_taps(gpu);
}

/* Specializing costs a pipeline for each shape, so only a large one gets that unmeasured. */
static config fallback(const gpu_info *gpu, const problem *problem) {
    (void)gpu;
    return (config){
        {[WORKGROUP] = 128, [STEPS] = 1, [SPECIALIZED] = count_results(problem) >= 4 * MIB}};
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    const int32_t *of = config->of;
    const bool fills_the_device =
        count_results(problem) >= (int64_t)of[WORKGROUP] * of[STEPS] * gpu->processors;
    return of[STEPS] == 1 ||
           (fills_the_device && of[STEPS] * pool_taps((const pool_problem *)problem) <= 128);
}

/* Roughly, for watchdogs. Most of a tap's work is finding its element. */
#define TAP_FLOPS 32.0

static void record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands) {
    (void)gpu;
    const pool_problem *pool = (const pool_problem *)problem;
    const int32_t *of = config->of;
    struct {
        int32_t workgroup, pooling, is_gradient, steps;
        int32_t window[POOL_AXES], lengths[POOL_AXES], stride[POOL_AXES], type, skips_taps;
    } constants = {
        of[WORKGROUP], (int32_t)pool->op,       (int32_t)pool->gradient, of[STEPS], {0}, {0},
        {0},           (int32_t)problem->dtype, (int32_t)pool->gradient};
    struct {
        int32_t count, size[POOL_AXES], pooled[POOL_AXES];
        int32_t stride[POOL_AXES], dilation[POOL_AXES], padding[POOL_AXES];
        int32_t counted_from[POOL_AXES], counted_to[POOL_AXES];
    } arguments = {.count = (int32_t)count_results(problem)};
    for (int i = 0; i < POOL_AXES; i++) {
        const pool_axis axis = pool_axis_of(pool, i);
        constants.window[i] = (int32_t)axis.window;
        if (of[SPECIALIZED])
            constants.lengths[i] = (int32_t)(pool->gradient ? axis.length : axis.pooled);
        if (of[SPECIALIZED] || pool->gradient)
            constants.stride[i] = (int32_t)axis.stride;
        constants.skips_taps &= axis.dilation == 1;
        arguments.size[i] = (int32_t)axis.length;
        arguments.pooled[i] = (int32_t)axis.pooled;
        arguments.stride[i] = (int32_t)axis.stride;
        arguments.dilation[i] = (int32_t)axis.dilation;
        arguments.padding[i] = (int32_t)axis.before;
        arguments.counted_from[i] = (int32_t)(pool->count_padding ? -axis.before : 0);
        arguments.counted_to[i] = (int32_t)(axis.length + (pool->count_padding ? axis.after : 0));
    }
    job_dispatch(job, &(gpu_dispatch){
                          .shader = BUILD_FOR(problem->dtype, shader_pool),
                          .groups = ceil_div(arguments.count, (int64_t)of[WORKGROUP] * of[STEPS]),
                          .flops = TAP_FLOPS * arguments.count * (double)pool_taps(pool),
                          .constants = &constants,
                          .constant_bytes = sizeof constants,
                          .spans = operands->spans,
                          .input_count = POOL_Y,
                          .output_count = 1,
                          .arguments = &arguments,
                          .argument_bytes = sizeof arguments});
}

static _Atomic uint64_t shader_hash;

const family pool_family = {
    .name = "pool",
    .problem_bytes = sizeof(pool_problem),
    .keys = pool_keys,
    .parameters = parameters,
    .shaders = (const gpu_shader *const[]){&shader_pool_16, &shader_pool_32, &shader_pool_64, NULL},
    .shader_hash = &shader_hash,
    .normalize = pool_normalize,
    .valid = valid,
    .fallback = fallback,
    .record = record,
    .distance = pool_distance,
    .max_distance = 1.5,
    .promising = promising,
    .wide_spread = pool_spread,
    .ragged = pool_ragged,
    .cost = pool_cost,
    .describe = pool_describe,
    .reference = pool_reference,
};
