#include "kernels/matmul/accelerators.h"
#include "kernels/matmul/plan.h"

enum { T = 1 << TILED, D = 1 << DIRECT, S = 1 << STAGED, P = 1 << PACKED, Q = 1 << QUANTIZED };

const parameter matmul_parameters[] = {
    [ALGORITHM] = PARAMETER("algorithm", TILED, DIRECT, STAGED, PACKED, QUANTIZED),
    [WORKGROUP] = PARAMETER_OF(T | D | Q, "workgroup", 32, 64, 128, 256, 512),
    [FRAGMENT] = PARAMETER_OF(S | P, "fragment", FRAGMENT_CODES),
    [SUBGROUPS_M] = PARAMETER_OF(S | P, "subgroups_m", 1, 2, 4, 8),
    [SUBGROUPS_N] = PARAMETER_OF(S | P, "subgroups_n", 1, 2, 4, 8),
    [SUBGROUPS_K] = PARAMETER_OF(S, "subgroups_k", 1, 2, 4, 8),
    [BLOCKS_M] = PARAMETER_OF(S | P, "blocks_m", 1, 2, 3, 4, 6, 8),
    [BLOCKS_N] = PARAMETER_OF(S | P, "blocks_n", 1, 2, 3, 4, 6, 8),
    [TILE_M] = PARAMETER_OF(T, "tile_m", 16, 32, 48, 64, 96, 128, 192, 256),
    [TILE_N] = PARAMETER_OF(T, "tile_n", 16, 32, 48, 64, 96, 128, 192, 256),
    [TILE_K] = PARAMETER_OF(T | S | P | Q, "tile_k", 4, 8, 16, 32, 64, 128, 256),
    [THREAD_M] = PARAMETER_OF(T | D | Q, "thread_m", 1, 2, 4, 8, 12, 16),
    [THREAD_N] = PARAMETER_OF(D | Q, "thread_n", 1, 2, 4, 8, 16),
    [LANES_N] = PARAMETER_OF(T, "lanes_n", 4, 8),
    [LANES_K] = PARAMETER_OF(D | Q, "lanes_k", 1, 2, 4, 8, 16, 32, 64, 128, 256),
    [STAGES] = PARAMETER_OF(T | S, "stages", 1, 2),
    [PREFETCH] = PARAMETER_OF(D | S | P | Q, "prefetch", 1, 2, 3, 4, 8),
    [BY_LANE] = PARAMETER_OF(P, "by_lane", 0, 1),
    [ROLLED] = SWITCH_OF(T | S | P, "rolled"),
    [PAIRS] = SWITCH_OF(T, "pairs"),
    [SUBGROUP] = SUBGROUP_PARAMETER,
    [BAND] = PARAMETER("band", 1, 8, 16),
    [SPLIT_K] =
        PARAMETER("split_k", 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1024),
    [PAD] = PARAMETER_OF(T | D | S, "pad", 0, 1),
    [BALANCED] = SWITCH_OF(S, "balanced"),
    {0},
};

extern const gpu_shader shader_matmul_tiled_32, shader_matmul_direct_32, shader_matmul_finish_32,
    shader_matmul_tiled_16, shader_matmul_direct_16, shader_matmul_finish_16,
    shader_matmul_tiled_64, shader_matmul_direct_64, shader_matmul_finish_64,
    shader_matmul_staged_f16, shader_matmul_packed_f16, shader_matmul_pack_f16,
    shader_matmul_staged_bf16, shader_matmul_packed_bf16, shader_matmul_pack_bf16,
    shader_matmul_pad, shader_matmul_largest, shader_matmul_quantized_16,
    shader_matmul_quantized_32, shader_matmul_split_f16, shader_split_lines;

static const gpu_shader *const shaders[] = {&shader_matmul_tiled_32,
                                            &shader_matmul_direct_32,
                                            &shader_matmul_finish_32,
                                            &shader_matmul_tiled_16,
                                            &shader_matmul_direct_16,
                                            &shader_matmul_finish_16,
                                            &shader_matmul_tiled_64,
                                            &shader_matmul_direct_64,
                                            &shader_matmul_finish_64,
                                            &shader_matmul_staged_f16,
                                            &shader_matmul_packed_f16,
                                            &shader_matmul_pack_f16,
                                            &shader_matmul_staged_bf16,
                                            &shader_matmul_packed_bf16,
                                            &shader_matmul_pack_bf16,
                                            &shader_matmul_pad,
                                            &shader_matmul_largest,
                                            &shader_matmul_quantized_16,
                                            &shader_matmul_quantized_32,
                                            &shader_matmul_tiled_i32,
                                            &shader_matmul_direct_i32,
                                            &shader_matmul_finish_i32,
                                            &shader_matmul_split_f16,
                                            &shader_split_lines,
                                            NULL};

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    plan plan;
    return plan_make(gpu, (const matmul_problem *)problem, config, 0, &plan);
}

static bool may_use_accelerators(const problem *problem) {
    return accelerators_take_type(problem) || ((const matmul_problem *)problem)->precision;
}

static _Atomic uint64_t shader_hash;

const family matmul_family = {
    .name = "matmul",
    .problem_bytes = sizeof(matmul_problem),
    .keys = matmul_keys,
    .parameters = matmul_parameters,
    .shaders = shaders,
    .shader_hash = &shader_hash,
    .normalize = matmul_normalize,
    .valid = valid,
    .fallback = matmul_fallback,
    .may_use_accelerators = may_use_accelerators,
    .find_accelerators = accelerators_find,
    .record = matmul_record,
    .distance = matmul_distance,
    .max_distance = 2.5,
    .borrow = matmul_borrow,
    .promising = matmul_promising,
    .free_parameters = BALANCED + 1 - BAND,
    .free_values_promising = matmul_schedule_promising,
    .estimate = matmul_estimate,
    .spread = matmul_spread,
    .wide_spread = matmul_wide_spread,
    .ragged = matmul_ragged,
    .cost = matmul_cost,
    .describe = matmul_describe,
    .reference = matmul_reference,
};
