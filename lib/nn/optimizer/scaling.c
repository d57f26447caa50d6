/* Loss scaling, and the figures that it and clipping keep on the device. */
#include "nn/optimizer/optimizer.h"

#include "base/sized.h"

vkern_status optimizer_equip(vkern_optimizer *optimizer) {
    for (int i = 0; i < FIGURES; i++) {
        const vkern_dtype dtype = i <= FIGURE_SCALE ? VKERN_F32 : VKERN_U32;
        vkern_array **figure = &optimizer->figures[i];
        if (*figure && (*figure)->storage->device != optimizer->device)
            return FAIL(VKERN_ERROR_ARGUMENT,
                        "the optimizer has clipped or scaled on another device");
        TRY(make_lasting(optimizer->device, dtype, &(layout){0}, i == FIGURE_SCALE, figure));
    }
    return VKERN_OK;
}

vkern_status check_loss_scale(double scale) {
    return check_real("the scale of the loss", scale, LEAST_LOSS_SCALE, MOST_LOSS_SCALE);
}

static vkern_status read_scaling(const vkern_loss_scaling_options *given,
                                 vkern_loss_scaling_options *options) {
    *options = (vkern_loss_scaling_options)VKERN_LOSS_SCALING_OPTIONS_INIT;
    TRY(sized_read("options", given, SIZE_THROUGH(vkern_loss_scaling_options, growth_interval),
                   options));
    TRY(check_loss_scale(options->scale));
    TRY(check_real("growth", options->growth, 1, 0x1p32));
    TRY(check_real("backoff", options->backoff, 0x1p-32, 1));
    return check_real("growth_interval", (double)options->growth_interval, 1, UINT32_MAX);
}

static vkern_status begin_scaling(vkern_optimizer *optimizer,
                                  const vkern_loss_scaling_options *options) {
    TRY(optimizer_equip(optimizer));
    TRY(vkern_fill(optimizer->figures[FIGURE_CLEAN_STEPS], 0));
    TRY(vkern_fill(optimizer->figures[FIGURE_SCALE], options->scale));
    optimizer->scaling = *options;
    optimizer->scales_loss = true;
    return VKERN_OK;
}

vkern_status vkern_optimizer_scale_loss(vkern_optimizer *optimizer,
                                        const vkern_loss_scaling_options *options) {
    REQUIRE_ARGUMENT(optimizer);
    vkern_loss_scaling_options wanted;
    TRY(error_in(__func__, read_scaling(options, &wanted)));
    TRY(error_in(__func__, optimizer_refuse_change(optimizer)));
    os_lock(&optimizer->lock);
    const vkern_status status = begin_scaling(optimizer, &wanted);
    os_unlock(&optimizer->lock);
    return error_in(__func__, status);
}

vkern_status vkern_optimizer_report(vkern_optimizer *optimizer, vkern_optimizer_figure figure,
                                    vkern_array **out) {
    REQUIRE_ARGUMENT(optimizer);
    REQUIRE_ARGUMENT(out);
    static const int places[] = {[VKERN_GRADIENT_NORM] = FIGURE_NORM,
                                 [VKERN_LOSS_SCALE] = FIGURE_SCALE,
                                 [VKERN_SKIPPED_STEPS] = FIGURE_SKIPPED_STEPS};
    if ((unsigned)figure >= COUNT_OF(places))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: figure %d is not a vkern_optimizer_figure", __func__,
                    (int)figure);
    os_lock(&optimizer->lock);
    vkern_status status = optimizer_equip(optimizer);
    os_unlock(&optimizer->lock);
    if (status == VKERN_OK)
        status = vkern_copy(optimizer->figures[places[figure]], out);
    return error_in(__func__, status);
}
