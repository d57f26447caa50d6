#include "kernels/optimizer/step.h"

#include "base/numbers.h"
#include "kernels/map/map.h"
#include "ops/lazy/lazy.h"

extern const gpu_shader shader_optimizer_step_32, shader_optimizer_step_64;

enum { WORKGROUP = 128 };

static vkern_status move_weight(encoder *encoder, const descent *of) {
    const vkern_array *gradient = of->gradient;
    const descent_rule *rule = &of->rule;
    const view *weight = &of->weight->view;
    TRY(call_check_input(encoder, "it", gradient, weight->dtype));
    if (!layout_same_shape(&gradient->view.layout, &weight->layout))
        return FAIL(VKERN_ERROR_SHAPE, "it has shape %s, and its weight has shape %s",
                    text_of_shape(&gradient->view.layout).text,
                    text_of_shape(&weight->layout).text);
    view g = gradient->view, w = *weight;
    TRY(views_may_overlap(&g, &w) ? encoder_pack(encoder, &g)
                                  : encoder_pack_as(encoder, g.dtype, &g));
    TRY(encoder_pack_as(encoder, w.dtype, &w));
    const gpu_span none = {0};
    const gpu_span spans[] = {g.span, w.span, of->first ? of->first->view.span : none,
                              of->second ? of->second->view.span : none};
    for (size_t i = 1; i < COUNT_OF(spans); i++)
        TRY(lazies_settle(encoder->device, i == 1 ? &weight->span : &spans[i]));

    const int64_t count = layout_count(&w.layout);
    const bool is_wide = count % 4 == 0 && alignment_of(g.span.address | w.span.address) == 16;
    const int32_t constants[] = {WORKGROUP, is_wide, of->first != NULL, of->second != NULL,
                                 rule->divides_last};
    const double reals[] = {rule->shrink,     rule->rate,         rule->first_decay,
                            rule->first_gain, rule->second_decay, rule->second_gain,
                            rule->root_scale, rule->epsilon};
    uint32_t arguments[1 + 2 * COUNT_OF(reals)] = {(uint32_t)count};
    dtype_encode_reals(w.dtype, reals, COUNT_OF(reals), arguments + 1);
    job_dispatch(&encoder->job,
                 &(gpu_dispatch){.shader = w.dtype == VKERN_F64 ? &shader_optimizer_step_64
                                                                : &shader_optimizer_step_32,
                                 .groups = ceil_div(count / (is_wide ? 4 : 1), WORKGROUP),
                                 .constants = constants,
                                 .constant_bytes = sizeof constants,
                                 .spans = spans,
                                 .input_count = 1,
                                 .output_count = 3,
                                 .arguments = arguments,
                                 .argument_bytes = sizeof arguments});
    if (w.span.in_scratch)
        map_copy(encoder, &w, weight);
    return VKERN_OK;
}

vkern_status descend(const char *function, vkern_device *device, const descent *moves,
                     size_t count) {
    encoder call;
    call_begin(&call, device);
    vkern_status status = VKERN_OK;
    for (size_t i = 0; i < count && status == VKERN_OK; i++) {
        if (moves[i].gradient)
            status = move_weight(&call, &moves[i]);
        if (status != VKERN_OK)
            error_set("gradient %zu: %s", i, vkern_last_error());
    }
    TRY(call_end(&call, function, status));
    for (size_t i = 0; i < count; i++)
        if (moves[i].gradient)
            observe_write(&(written_array){moves[i].weight, WRITE_REPLACES}, NULL, NULL);
    return VKERN_OK;
}
