#include "measure/peaks.h"

#include "base/numbers.h"
#include "tune/timing.h"
#include <math.h>

extern const gpu_shader shader_peak_fma_32, shader_peak_fma_64, shader_peak_matrix_f16,
    shader_peak_matrix_bf16;

/* As in the shaders. Chain i starts from i. */
enum { FMA_CHAINS = 16, FMA_STEPS = 16, MATRIX_CHAINS = 8 };

/* The most turns keep the sums exact in f32, and stay under old lavapipe's cap on loops. */
enum { MOST_TURNS = 4096, PROBE_TURNS = 128, GROUPS_PER_PROCESSOR = 16 };

/* Long enough to hide the launch, and far below any watchdog. */
#define CALL_SECONDS 0.005

static peak multiply_adds(gpu *gpu, const gpu_shader *shader, int32_t workgroup, int64_t groups) {
    return (peak){.gpu = gpu,
                  .shader = shader,
                  .constants = {workgroup},
                  .groups = groups,
                  .flops_per_turn = 2.0 * FMA_CHAINS * FMA_STEPS * workgroup * (double)groups,
                  .sum_at_first = FMA_CHAINS * (FMA_CHAINS - 1) / 2,
                  .sum_per_turn = FMA_CHAINS * FMA_STEPS};
}

static peak matrix_products(gpu *gpu, const gpu_shader *shader, int64_t groups) {
    const gpu_info *info = gpu_get_info(gpu);
    gpu_matrix_shape largest = {0};
    for (int i = 0; i < info->matrix_shape_count; i++) {
        const gpu_matrix_shape each = info->matrix_shapes[i];
        if (each.feature == shader->needs &&
            each.m * each.n * each.k > largest.m * largest.n * largest.k)
            largest = each;
    }
    const int32_t subgroups = CLAMP(info->max_invocations / info->subgroup_size, 1, 4);
    const double products = (double)(MATRIX_CHAINS * subgroups) * (double)groups;
    return (peak){.gpu = gpu,
                  .shader = shader,
                  .constants = {subgroups * info->subgroup_size, largest.m, largest.n, largest.k},
                  .subgroup_size = info->subgroup_size,
                  .groups = groups,
                  .flops_per_turn = 2 * products * largest.m * largest.n * largest.k,
                  .sum_at_first = MATRIX_CHAINS * (MATRIX_CHAINS - 1) / 2,
                  .sum_per_turn = MATRIX_CHAINS * (uint32_t)largest.k};
}

static peak peak_for(gpu *gpu, vkern_ceiling ceiling) {
    const gpu_info *info = gpu_get_info(gpu);
    const int64_t groups = (int64_t)GROUPS_PER_PROCESSOR * info->processors;
    switch (ceiling) {
    case VKERN_CEILING_F32:
        return multiply_adds(gpu, &shader_peak_fma_32, workgroup_up_to(info, 256), groups);
    case VKERN_CEILING_F64:
        return multiply_adds(gpu, &shader_peak_fma_64, workgroup_up_to(info, 256), groups);
    case VKERN_CEILING_MATRIX_F16:
        return matrix_products(gpu, &shader_peak_matrix_f16, groups);
    case VKERN_CEILING_MATRIX_BF16:
        return matrix_products(gpu, &shader_peak_matrix_bf16, groups);
    default:
        return multiply_adds(gpu, &shader_peak_fma_32, 32, 1);
    }
}

static int64_t sum_count(const peak *peak) {
    return peak->groups * peak->constants[0];
}

vkern_status peak_time(peak *peak, int calls, double *seconds) {
    const gpu_span sums = span_of(peak->sums.address, 4 * sum_count(peak));
    const uint32_t arguments[] = {peak->turns, float_bits(1), float_bits(1)};
    gpu_job job = {0};
    for (int i = 0; i < calls; i++) {
        if (i > 0)
            job_fence(&job);
        job_dispatch(&job, &(gpu_dispatch){.shader = peak->shader,
                                           .groups = peak->groups,
                                           .subgroup_size = peak->subgroup_size,
                                           .constants = peak->constants,
                                           .constant_bytes = sizeof peak->constants,
                                           .spans = &sums,
                                           .output_count = 1,
                                           .arguments = arguments,
                                           .argument_bytes = sizeof arguments});
    }
    TRY(time_job(peak->timer, &job, calls, &peak->seconds));
    *seconds = peak->seconds;
    return VKERN_OK;
}

/* The first run may compile. */
static vkern_status prepare(peak *peak) {
    TRY(gpu_allocate(peak->gpu, 4 * sum_count(peak), &peak->sums));
    TRY(gpu_timer_create(peak->gpu, &peak->timer));
    return peak_time(peak, 1, &peak->seconds);
}

vkern_status peak_create_clock_probe(gpu *gpu, peak *created) {
    *created = peak_for(gpu, VKERN_CEILING_DISPATCH);
    created->turns = PROBE_TURNS;
    return prepare(created);
}

void peak_release(peak *peak) {
    gpu_timer_destroy(peak->timer);
    gpu_free(peak->gpu, &peak->sums);
}

static vkern_status lengthen(peak *peak) {
    for (peak->turns = 1;; peak->turns *= 2) {
        TRY(peak_time(peak, 1, &peak->seconds));
        if (peak->seconds >= CALL_SECONDS || peak->turns == MOST_TURNS)
            return VKERN_OK;
    }
}

/* Every step adds to the sums, so a compiler or a driver that skipped any is found out. */
static vkern_status run_and_check(peak *peak, float *sums) {
    const int64_t count = sum_count(peak);
    TRY(gpu_upload(peak->gpu, &peak->sums, 0, sums, 4 * count));
    TRY(peak_time(peak, 1, &peak->seconds));
    TRY(gpu_download(peak->gpu, &peak->sums, 0, sums, 4 * count));
    const float expected = (float)(peak->sum_at_first + peak->turns * peak->sum_per_turn);
    for (int64_t i = 0; i < count; i++)
        if (sums[i] != expected)
            return FAIL(VKERN_ERROR_DEVICE, "the kernel is wrong: it summed to %.0f, and not %.0f",
                        sums[i], expected);
    return VKERN_OK;
}

static vkern_status sample(void *context, double duration, double *seconds) {
    peak *of = context;
    return peak_time(of, calls_within(duration, of->seconds), seconds);
}

static vkern_status check_and_sample(peak *peak, const method *method, figure *result) {
    float *zeros = calloc((size_t)sum_count(peak), sizeof *zeros);
    const vkern_status status = zeros ? run_and_check(peak, zeros) : FAIL_HOST_MEMORY();
    free(zeros);
    TRY(status);
    TRY(sample_until_steady(peak->gpu, method, (subject){sample, peak, false}, result));
    result->flops = peak->flops_per_turn * peak->turns;
    return VKERN_OK;
}

vkern_status measure_peak(gpu *gpu, const method *method, vkern_ceiling ceiling, figure *result) {
    peak peak = peak_for(gpu, ceiling);
    vkern_status status = prepare(&peak);
    if (status == VKERN_OK && ceiling != VKERN_CEILING_DISPATCH)
        status = lengthen(&peak);
    if (status == VKERN_OK)
        status = check_and_sample(&peak, method, result);
    peak_release(&peak);
    return status;
}
