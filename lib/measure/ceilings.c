#include "measure/ceilings.h"

#include "core/dtype.h"
#include "measure/peaks.h"

const char *const ceiling_names[CEILING_COUNT] = {
    [VKERN_CEILING_COPY] = "copy",
    [VKERN_CEILING_UPLOAD] = "upload",
    [VKERN_CEILING_DOWNLOAD] = "download",
    [VKERN_CEILING_F32] = "f32",
    [VKERN_CEILING_F64] = "f64",
    [VKERN_CEILING_MATRIX_F16] = "matrix_f16",
    [VKERN_CEILING_MATRIX_BF16] = "matrix_bf16",
    [VKERN_CEILING_DISPATCH] = "dispatch",
    [VKERN_CEILING_CHAINED_CALL] = "chained_call",
    [VKERN_CEILING_CALL_AND_WAIT] = "call_and_wait",
};

static const uint32_t features_needed[CEILING_COUNT] = {
    [VKERN_CEILING_F64] = GPU_FLOAT_64,
    [VKERN_CEILING_MATRIX_F16] = GPU_MATRIX_F16,
    [VKERN_CEILING_MATRIX_BF16] = GPU_MATRIX_BF16,
};

bool ceiling_exists(const gpu_info *gpu, vkern_ceiling ceiling) {
    return !(features_needed[ceiling] & ~gpu->features);
}

static vkern_status measure_copy(vkern_device *device, method method, figure *result) {
    const gpu_info *gpu = gpu_get_info(device->gpu);
    method.is_cold = !gpu_is_software(gpu);
    return measure_text(device, &method, copy_problem(gpu).text, result);
}

vkern_status measure_ceiling(vkern_device *device, const method *method, vkern_ceiling ceiling,
                             figure *result) {
    TRY(gpu_check_features(gpu_get_info(device->gpu), features_needed[ceiling]));
    switch (ceiling) {
    case VKERN_CEILING_COPY:
        return measure_copy(device, *method, result);
    case VKERN_CEILING_UPLOAD:
    case VKERN_CEILING_DOWNLOAD:
        return measure_transfer(device->gpu, method, ceiling == VKERN_CEILING_DOWNLOAD, result);
    case VKERN_CEILING_CHAINED_CALL:
    case VKERN_CEILING_CALL_AND_WAIT:
        return measure_tiny_calls(device, method, ceiling == VKERN_CEILING_CALL_AND_WAIT, result);
    default:
        return measure_peak(device->gpu, method, ceiling, result);
    }
}

static vkern_ceiling arithmetic_of(const gpu_info *gpu, const problem *problem) {
    const uint32_t units = problem->family->cost(problem).matrix_feature & gpu->features;
    if (units)
        return units == GPU_MATRIX_BF16 ? VKERN_CEILING_MATRIX_BF16 : VKERN_CEILING_MATRIX_F16;
    const bool is_double = dtype_real(problem->dtype) == VKERN_F64;
    return is_double && gpu->features & GPU_FLOAT_64 ? VKERN_CEILING_F64 : VKERN_CEILING_F32;
}

unsigned ceilings_over(const gpu_info *gpu, const problem *problem) {
    const unsigned computes = problem->family->cost(problem).flops > 0;
    return 1U << VKERN_CEILING_COPY | 1U << VKERN_CEILING_DISPATCH |
           computes << arithmetic_of(gpu, problem);
}

static double seconds_at(vkern_ceiling ceiling, const figure *peak, problem_cost cost) {
    switch (ceiling) {
    case VKERN_CEILING_COPY:
        return peak->seconds * cost.bytes / peak->bytes;
    case VKERN_CEILING_DISPATCH:
        return peak->seconds;
    case VKERN_CEILING_MATRIX_F16:
    case VKERN_CEILING_MATRIX_BF16:
        return peak->seconds * cost.flops * cost.matrix_passes / peak->flops;
    default:
        return peak->seconds * cost.flops / peak->flops;
    }
}

bound bound_of(const gpu_info *gpu, const problem *problem, const figure ceilings[CEILING_COUNT]) {
    const unsigned candidates = ceilings_over(gpu, problem);
    bound tightest = {0};
    for (int i = 0; i < CEILING_COUNT; i++) {
        if (!(candidates >> i & 1) || ceilings[i].samples == 0)
            continue;
        const double seconds =
            seconds_at((vkern_ceiling)i, &ceilings[i], problem->family->cost(problem));
        if (seconds > tightest.seconds)
            tightest = (bound){(vkern_ceiling)i, seconds};
    }
    return tightest;
}
