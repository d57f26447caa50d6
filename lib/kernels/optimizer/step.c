#include "kernels/optimizer/step.h"

#include "base/numbers.h"
#include "kernels/map/map.h"

extern const gpu_shader shader_optimizer_step_32, shader_optimizer_step_64;

enum { WORKGROUP = 128 };

vkern_status optimizer_step(encoder *encoder, const step_rule *rule, view gradient,
                            const view *weight, const view *first, const view *second) {
    view w = *weight;
    TRY(views_may_overlap(&gradient, &w) ? encoder_pack(encoder, &gradient)
                                         : encoder_pack_as(encoder, w.dtype, &gradient));
    TRY(encoder_pack_as(encoder, w.dtype, &w));
    gpu_job *job = &encoder->job;
    const int64_t count = layout_count(&w.layout);
    const bool is_wide =
        count % 4 == 0 && alignment_of(gradient.span.address | w.span.address) == 16;
    const int32_t constants[] = {WORKGROUP,          is_wide,       first != NULL, second != NULL,
                                 rule->divides_last, job->has_state};
    const double reals[] = {rule->shrink,     rule->rate,         rule->first_decay,
                            rule->first_gain, rule->second_decay, rule->second_gain,
                            rule->root_scale, rule->epsilon};
    uint32_t arguments[1 + 2 * COUNT_OF(reals)] = {(uint32_t)count};
    const int words = dtype_encode_reals(w.dtype, reals, COUNT_OF(reals), arguments + 1);
    const gpu_span none = {0};
    const gpu_span spans[] = {job->has_state ? job_table(job, arguments + 1, words) : none,
                              gradient.span, w.span, first ? first->span : none,
                              second ? second->span : none};
    job_dispatch(job, &(gpu_dispatch){.shader = w.dtype == VKERN_F64 ? &shader_optimizer_step_64
                                                                     : &shader_optimizer_step_32,
                                      .groups = ceil_div(count / (is_wide ? 4 : 1), WORKGROUP),
                                      .constants = constants,
                                      .constant_bytes = sizeof constants,
                                      .spans = spans,
                                      .input_count = 2,
                                      .output_count = 3,
                                      .arguments = arguments,
                                      .argument_bytes =
                                          job->has_state ? sizeof *arguments : sizeof arguments});
    if (w.span.in_scratch)
        map_copy(encoder, &w, weight);
    return VKERN_OK;
}
