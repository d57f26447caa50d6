#include "kernels/optimizer/control.h"

#include "base/numbers.h"

extern const gpu_shader shader_step_control_32, shader_step_control_64;

vkern_status control_step(encoder *encoder, const step_control *control, view *gradients,
                          size_t count, gpu_span *decision) {
    vkern_dtype dtype = VKERN_F32;
    for (size_t i = 0; i < count; i++)
        dtype = gradients[i].dtype == VKERN_F64 ? VKERN_F64 : dtype;
    view norm;
    TRY(encoder_scratch(encoder, dtype, &(layout){0}, &norm));
    TRY(global_norm(encoder, gradients, count, &norm));

    uint32_t rule[8] = {control->growth_interval, control->max_norm > 0};
    dtype_encode_reals(VKERN_F32, (double[]){control->growth, control->backoff}, 2, rule + 2);
    dtype_encode_reals(dtype, (double[]){control->max_norm, CLIPPING_EPSILON}, 2, rule + 4);
    const float bounds[] = {LEAST_LOSS_SCALE, MOST_LOSS_SCALE};
    gpu_job *job = &encoder->job;
    *decision = job_scratch(job, 16);
    gpu_span spans[3 + FIGURES] = {job_table(job, rule, COUNT_OF(rule)), norm.span, *decision};
    memcpy(spans + 3, control->figures, sizeof control->figures);
    const int32_t constants[] = {1, control->scales_loss};
    job_dispatch(job, &(gpu_dispatch){.shader = dtype == VKERN_F64 ? &shader_step_control_64
                                                                   : &shader_step_control_32,
                                      .groups = 1,
                                      .constants = constants,
                                      .constant_bytes = sizeof constants,
                                      .spans = spans,
                                      .input_count = 2,
                                      .output_count = 1 + FIGURES,
                                      .arguments = bounds,
                                      .argument_bytes = sizeof bounds});
    return VKERN_OK;
}
