/* The host's side of shaders/include/product/split_loop.glsl, and of split_lines.comp, which
 * prepares its weights. */
#ifndef KERNELS_PRODUCT_SPLIT_H
#define KERNELS_PRODUCT_SPLIT_H

#include "gpu/job.h"
#include "kernels/product/fragments.h"

extern const gpu_shader shader_split_lines;

/* Weights in f32. A line has so many channels at each of its taps. Steps count elements. */
typedef struct weight_lines {
    gpu_span span;
    int64_t count, channels, taps;
    int64_t line_step, channel_step, tap_step;
} weight_lines;

/* The length of a line with its padding, and the words that all take once they are split. */
int64_t split_depth_of(const weight_lines *of);
int64_t split_words_of(const weight_lines *of);

void record_splitting(gpu_job *job, const weight_lines *of, gpu_span to);

/* `ready` if that is in use, and else scratch memory into which they are split. */
gpu_span split_weights_for(gpu_job *job, const weight_lines *of, gpu_span ready);

/* False unless the tiling is valid for f32 that is split. */
bool split_plan_make(const gpu_info *gpu, const fragment_tiling *of, bool live_is_a,
                     fragment_plan *plan);

/* As usual_stagings and staging_speed. The rows of those tiles are the weights'. */
const fragment_tiling *usual_splits(const gpu_info *gpu, size_t *count);
double split_speed(const fragment_plan *plan, bool live_is_a);

#endif
