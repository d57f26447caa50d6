/* The parameters of attention, and the plan that a configuration becomes for one problem. */
#ifndef KERNELS_ATTENTION_PLAN_H
#define KERNELS_ATTENTION_PLAN_H

#include "kernels/attention/attention.h"
#include "kernels/product/fragments.h"

/* Profiles store these values. */
enum { TILED, DIRECT, STAGED };

enum {
    ALGORITHM,
    WORKGROUP,
    FRAGMENT,
    SUBGROUPS_M,
    BLOCKS_M,
    THREAD_M,
    THREAD_N,
    LANES,
    TILE_K,
    SLICE,
    STAGES,
    PREFETCH,
    ROLLED,
    SUBGROUP,
    SPLIT_K
};

/* The keys are split as far as they and scratch memory go, so any split is valid. */
typedef struct attention_plan {
    attention_sizes sizes;
    const gpu_shader *shader;
    int32_t tile_m, tile_n, tile_k, subgroup, store_slots;
    int32_t own[sizeof(fragment_constants) / sizeof(int32_t) + 1]; /* the shader's constants */
    footprint footprint;
    int64_t turns; /* of loops, in a block */
    int64_t tiles, splits;
    bool has_parts,
        merges_parts; /* They go to scratch memory, and the same dispatch merges them. */
} attention_plan;

extern const gpu_shader shader_attention_tiled_16, shader_attention_tiled_32,
    shader_attention_tiled_64, shader_attention_direct_16, shader_attention_direct_32,
    shader_attention_staged_f16, shader_attention_staged_bf16, shader_attention_merge_16,
    shader_attention_merge_32, shader_attention_merge_64, shader_attention_summary_16,
    shader_attention_summary_32, shader_attention_summary_64;

/* False if the configuration is not valid. */
bool attention_plan_make(const gpu_info *gpu, const attention_problem *attention,
                         const config *config, attention_plan *plan);

/* Of one split, for all rows. */
int64_t attention_part_bytes(const attention_problem *attention);

void attention_record(gpu_job *job, const gpu_info *gpu, const problem *problem,
                      const config *config, const operands *operands);

/* fallback.c */
config attention_fallback(const gpu_info *gpu, const problem *problem);
double attention_estimate(const gpu_info *gpu, const problem *problem, const config *config);
extern const parameter attention_parameters[];

#endif
