#include "ops/indices.h"

vkern_status index_check(const vkern_array *indices, int64_t length, bool is_used) {
    if (!dtype_is_integer(indices->dtype))
        return FAIL(VKERN_ERROR_DTYPE, "indices has type %s, and must have an integer type",
                    vkern_dtype_name(indices->dtype));
    if (length == 0 && is_used)
        return FAIL(VKERN_ERROR_INDEX, "every index is out of range for an axis of length 0");
    return VKERN_OK;
}

vkern_status index_only_check(const lowering *to, view indices, int64_t length) {
    if (!layout_is_dense(&indices.layout))
        TRY(encoder_pack(to->encoder, &indices));
    /* Faults follow memory, and a new result has a byte for them. */
    gpu_span result = {0};
    if (to->node->outputs[0].is_new) {
        result = span_of(to->outputs[0].span.address, 1);
        job_overwrites(&to->encoder->job, &result);
    }
    index_resolve(to->encoder, RESOLVE_CHECK, &indices, length, result);
    return VKERN_OK;
}

vkern_status index_check_values(const vkern_array *values, const vkern_array *target,
                                const layout *shape) {
    TRY(array_check_dtype("values", values, target->dtype));
    if (!layout_broadcast(&values->layout, shape, &(layout){0}))
        return FAIL(VKERN_ERROR_SHAPE,
                    "values has shape %s, which does not broadcast to %s, the shape of what is "
                    "chosen",
                    text_of_shape(&values->layout).text, text_of_shape(shape).text);
    return VKERN_OK;
}

vkern_status index_take_values(encoder *encoder, const view *target, const layout *shape,
                               view *values) {
    if (views_may_overlap(values, target))
        TRY(encoder_pack(encoder, values));
    layout_broadcast(&values->layout, shape, &values->layout);
    return VKERN_OK;
}

vkern_status number_values(pass *pass, const vkern_array **positions) {
    const layout *shape = &pass->inputs[VALUES].array.layout;
    vkern_array **flat = temporary(&pass->held);
    TRY(vkern_arange(pass->gradient->storage->device, VKERN_I32, (size_t)layout_count(shape),
                     vkern_of_integer(0), vkern_of_integer(1), flat));
    *positions = *flat;
    return temporary_reshape(&pass->held, positions, shape);
}

/* Those that are none fall into a last bin, which is dropped. */
vkern_status give_by_origin(pass *pass, const vkern_array *origins) {
    const edge *values = &pass->inputs[VALUES];
    if (!pass_wants(pass, values))
        return VKERN_OK;
    const layout bins = {1, {layout_count(&values->array.layout) + 1}, {1}};
    const layout shape = layout_dense(values->array.layout.ndim, values->array.layout.shape);
    vkern_array **sums = temporary(&pass->held);
    TRY(make_filled(pass->gradient->storage->device, values->array.dtype, &bins, 0, sums));
    TRY(vkern_scatter_add(pass->gradient, origins, 0, *sums));
    const vkern_array *part = *sums;
    TRY(temporary_view(&pass->held, &part, 0, &shape));
    return pass_give(pass, values, part);
}

vkern_status derive_overwrite(pass *pass, position_writer *write) {
    const vkern_array *positions = NULL;
    vkern_array **origins = temporary(&pass->held), **spared = temporary(&pass->held);
    TRY(number_values(pass, &positions));
    TRY(make_filled(pass->node->device, VKERN_I32, &pass->result->array.layout, -1, origins));
    TRY(write(pass, positions, *origins));
    TRY(give_by_origin(pass, *origins));
    if (!pass_wants(pass, &pass->inputs[TARGET]))
        return VKERN_OK;
    TRY(vkern_fuse("where(lt(b,s0),a,s1)",
                   OPERANDS(OF(pass->gradient), OF(*origins), vkern_of_integer(0), REAL(0)),
                   spared));
    return pass_give(pass, &pass->inputs[TARGET], *spared);
}
