/* The parameters of conv, and the plan that a configuration becomes for one problem. */
#ifndef KERNELS_CONV_PLAN_H
#define KERNELS_CONV_PLAN_H

#include "kernels/conv/conv.h"
#include "kernels/product/split.h"

/* Profiles store these values. */
enum { TILED, DIRECT, STAGED, DEPTHWISE, WINOGRAD };

enum {
    ALGORITHM,
    WORKGROUP,
    FRAGMENT,
    SUBGROUPS_M,
    SUBGROUPS_N,
    SUBGROUPS_K,
    BLOCKS_M,
    BLOCKS_N,
    TILE_M,
    TILE_N,
    TILE_K,
    THREAD_M,
    THREAD_N,
    LANES_N,
    STAGES,
    PREFETCH,
    ROLLED,
    SUBGROUP,
    SPLIT_K
};

/* k is split as far as scratch memory allows, so any split is valid. */
typedef struct conv_plan {
    conv_sizes sizes;
    tiling_plan tiled;
    fragment_plan staged;
    footprint footprint; /* for the first two algorithms, only the workgroup */
    int32_t sums, subgroup;
    int64_t padded_channels;
    int64_t depth, split_depth, splits; /* with the padding of k */
    bool is_pointwise;                  /* Each pixel of y has just its own of x. */
    int64_t copied_bytes[2];            /* of x and w, if they are first laid out anew */
    int64_t finishing_bytes;            /* of the parts, if their own dispatch adds them up */
    int64_t groups;
} conv_plan;

extern const gpu_shader shader_conv_tiled_16, shader_conv_tiled_32, shader_conv_tiled_64,
    shader_conv_direct_16, shader_conv_direct_32, shader_conv_direct_64, shader_conv_pack_16,
    shader_conv_pack_32, shader_conv_pack_64, shader_conv_finish_16, shader_conv_finish_32,
    shader_conv_finish_64, shader_conv_depthwise_16, shader_conv_depthwise_32,
    shader_conv_depthwise_64, shader_conv_staged_f16, shader_conv_staged_bf16, shader_conv_turn_16,
    shader_conv_split_f16, shader_conv_winograd, shader_conv_winograd_pack;

extern const parameter conv_parameters[];

/* Of each kind of scratch memory. Shaders count its elements in 31 bits. */
int64_t conv_most_scratch_bytes(const gpu_info *gpu);

/* Whether y and what is added lie in whole quads. */
bool conv_has_wide_y(const conv_problem *conv);

weight_lines conv_weight_lines(const conv_problem *conv, gpu_span span);

/* Of the shader for Winograd's algorithm: its points, and the patches of a tile. */
enum { POINTS = 16, PATCHES = 32 };

/* Packed weights are padded so that most variants can share them. */
enum { PACKED_FILTERS = 32, PACKED_DEPTH = 32, PACKED_CHANNELS = 8 };

static inline int32_t winograd_tile_filters(const int32_t *of) {
    return of[WORKGROUP] / (4 * POINTS) * of[THREAD_M];
}

/* With fewer channels or filters, its transforms cost what it saves. */
enum { LEAST_FOR_WINOGRAD = 16 };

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

/* fallback.c */
config conv_fallback(const gpu_info *gpu, const problem *problem);
double conv_estimate(const gpu_info *gpu, const problem *problem, const config *config);

/* A corner and an origin for each load of x, and what gathering them takes. */
int32_t conv_loader_registers(const tiling *of);

#endif
