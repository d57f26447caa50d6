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

static vkern_status launch(encoder *encoder, view input, int axis_count, const int *named,
                           bool undoes, vkern_array **out) {
    fft_axes axes;
    view output;
    TRY(fft_read_axes(&input.layout, axis_count, named, &axes));
    TRY(call_output(encoder, input.dtype, &input.layout, out, &output));
    if (views_may_overlap(&input, &output))
        TRY(encoder_pack(encoder, &input));
    roll(encoder, &axes, 0, undoes, &input, &output);
    return VKERN_OK;
}

static vkern_status shift(const char *function, const vkern_array *array, int axis_count,
                          const int *axes, bool undoes, vkern_array **out) {
    encoder call;
    call_begin(&call, array->storage->device);
    return call_end(&call, function, launch(&call, array->view, axis_count, axes, undoes, out));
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
