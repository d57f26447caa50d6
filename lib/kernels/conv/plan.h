/* The parameters of conv, and the plan that a configuration becomes for one problem. */
#ifndef KERNELS_CONV_PLAN_H
#define KERNELS_CONV_PLAN_H

#include "kernels/conv/conv.h"
#include "kernels/product/tiling.h"

/* Profiles store these values. */
enum { TILED, DIRECT };

enum {
    ALGORITHM,
    WORKGROUP,
    TILE_M,
    TILE_N,
    TILE_K,
    THREAD_M,
    LANES_N,
    STAGES,
    ROLLED,
    SUBGROUP,
    SPLIT_K
};

/* k is split as far as scratch memory allows, so any split is valid. */
typedef struct conv_plan {
    conv_sizes sizes;
    tiling_plan tiled; /* of the direct algorithm, only the sums */
    int32_t subgroup;
    int64_t depth, split_depth, splits; /* with the padding of k */
    int64_t packed_weights;             /* elements */
    int64_t groups;
} conv_plan;

extern const gpu_shader shader_conv_tiled_32, shader_conv_tiled_64, shader_conv_direct_32,
    shader_conv_direct_64, shader_conv_pack_32, shader_conv_pack_64, shader_conv_finish_32,
    shader_conv_finish_64;

static inline tiling conv_tiling(const config *config) {
    const int32_t *of = config->of;
    return (tiling){of[WORKGROUP], of[TILE_M], of[TILE_N], of[TILE_K], of[THREAD_M],
                    of[LANES_N],   of[STAGES], of[ROLLED], false,      of[SUBGROUP]};
}

/* False if the configuration is not valid. */
bool conv_plan_make(const gpu_info *gpu, const conv_problem *conv, const config *config,
                    conv_plan *plan);

void conv_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                 const operands *operands);

#endif
