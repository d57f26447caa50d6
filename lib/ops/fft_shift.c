/* Moving frequency 0 to the middle: one copy for each corner. */
#include "ops/fft_request.h"

#include "kernels/map/map.h"

static void roll(encoder *encoder, const fft_axes *axes, int done, bool undoes, const view *from,
                 const view *to) {
    if (layout_count(&from->layout) == 0)
        return;
    if (done == axes->count) {
        map_copy(encoder, from, to);
        return;
    }
    const int axis = axes->of[done];
    const int64_t length = from->layout.shape[axis], by = (length + undoes) / 2;
    const view heads[] = {view_stretch(*from, axis, 0, length - by),
                          view_stretch(*to, axis, by, length - by)};
    const view tails[] = {view_stretch(*from, axis, length - by, by),
                          view_stretch(*to, axis, 0, by)};
    roll(encoder, axes, done + 1, undoes, &heads[0], &heads[1]);
    roll(encoder, axes, done + 1, undoes, &tails[0], &tails[1]);
}

typedef struct shift_attributes {
    fft_axes axes;
    int undoes;
} shift_attributes;

static vkern_status infer_shift(node *of) {
    return node_gives(of, 0, node_input(of, 0)->dtype, &node_input(of, 0)->layout);
}

static vkern_status lower_shift(const lowering *to) {
    const shift_attributes *own = to->attributes;
    if (views_may_overlap(to->inputs, to->outputs))
        TRY(encoder_pack(to->encoder, to->inputs));
    roll(to->encoder, &own->axes, 0, own->undoes, to->inputs, to->outputs);
    return VKERN_OK;
}

const definition fftshift_definition = {
    .name = "fftshift", .infer = infer_shift, .lower = lower_shift};

static vkern_status shift(const char *function, const vkern_array *array, int axis_count,
                          const int *axes, bool undoes, vkern_array **out) {
    shift_attributes own = {.undoes = undoes};
    TRY(error_in(function, fft_read_axes(&array->layout, axis_count, axes, &own.axes)));
    return graph_call(
        &(call){function, &fftshift_definition, ATTRIBUTES(own), INPUTS(array), .outputs = out});
}

vkern_status vkern_fftshift(const vkern_array *array, int axis_count, const int *axes,
                            vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    return shift(__func__, array, axis_count, axes, false, out);
}

vkern_status vkern_ifftshift(const vkern_array *array, int axis_count, const int *axes,
                             vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    return shift(__func__, array, axis_count, axes, true, out);
}
