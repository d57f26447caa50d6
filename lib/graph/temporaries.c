#include "graph/temporaries.h"

vkern_status temporary_view(temporaries *held, const vkern_array **array, int64_t offset,
                            const layout *as) {
    vkern_array **made = temporary(held);
    TRY(array_share_as(*array, offset, as, made));
    *array = *made;
    return VKERN_OK;
}

vkern_status temporary_reshape(temporaries *held, const vkern_array **array, const layout *shape) {
    layout wanted = layout_dense(shape->ndim, shape->shape);
    if (!layout_reshape(&(*array)->layout, &wanted)) {
        vkern_array **copy = temporary(held);
        TRY(vkern_copy(*array, copy));
        *array = *copy;
        wanted = layout_dense(shape->ndim, shape->shape);
    }
    return temporary_view(held, array, 0, &wanted);
}

vkern_status temporary_cast(temporaries *held, const vkern_array **array, vkern_dtype dtype) {
    if ((*array)->dtype == dtype)
        return VKERN_OK;
    vkern_array **cast = temporary(held);
    TRY(vkern_cast(*array, dtype, cast));
    *array = *cast;
    return VKERN_OK;
}

vkern_status temporary_conjugate(temporaries *held, const vkern_array **array) {
    if (!dtype_is_complex((*array)->dtype))
        return VKERN_OK;
    vkern_array **made = temporary(held);
    TRY(vkern_map(VKERN_OP_CONJ, OPERANDS(OF(*array)), made));
    *array = *made;
    return VKERN_OK;
}

vkern_status pass_on(const vkern_array *x, vkern_array **out) {
    return *out ? vkern_copy(x, out) : array_share(x, out);
}

vkern_status make_filled(vkern_device *device, vkern_dtype dtype, const layout *shape, double value,
                         vkern_array **made) {
    vkern_array like;
    array_set_layout(&like, shape);
    return vkern_full(device, dtype, shape->ndim, like.shape, REAL(value), made);
}

vkern_reduce_options reducing(unsigned axes, bool keepdims) {
    vkern_reduce_options options = VKERN_REDUCE_OPTIONS_INIT;
    options.axis_count = 0;
    options.keepdims = keepdims;
    for (int axis = 0; axis < VKERN_MAX_DIMS; axis++)
        if (axes >> axis & 1)
            options.axes[options.axis_count++] = axis;
    return options;
}

short_text widening(const char *expression, vkern_dtype dtype) {
    short_text made = {""};
    while (*expression) {
        const int plain = (int)strcspn(expression, "WO");
        const char *cast = expression + plain;
        text_append(made.text, sizeof made.text, "%.*s%s", plain, expression,
                    *cast ? vkern_dtype_name(*cast == 'W' ? dtype_widened(dtype) : dtype) : "");
        expression = cast + strcspn(cast, "(");
    }
    return made;
}
