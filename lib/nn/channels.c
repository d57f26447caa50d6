#include "nn/channels.h"

vkern_status take_per_channel(temporaries *held, const vkern_array *x, const char *name,
                              const vkern_array **given) {
    const layout *of = &x->layout;
    if (of->ndim < 2)
        return FAIL(VKERN_ERROR_SHAPE, "x has shape %s, and must be (N, C, ...)",
                    text_of_shape(of).text);
    if (!*given)
        return VKERN_OK;
    layout along = (*given)->layout;
    TRY(array_check_floating(name, *given));
    if (along.ndim != 1 || along.shape[0] != of->shape[1] ||
        (*given)->storage->device != x->storage->device)
        return FAIL(VKERN_ERROR_SHAPE,
                    "%s has shape %s, and must be on the device of x with an element for each "
                    "channel of its shape %s",
                    name, text_of_shape(&along).text, text_of_shape(of).text);
    while (along.ndim < of->ndim)
        along = layout_with_unit_axis(along, along.ndim == 1 ? 1 : 0);
    return temporary_view(held, given, 0, &along);
}

vkern_status check_groups(size_t groups, size_t channels) {
    if (groups == 0 || groups > INT64_MAX || channels % groups)
        return FAIL(VKERN_ERROR_SHAPE, "%zu groups do not divide %zu channels", groups, channels);
    return VKERN_OK;
}
