/* Passes over indices alone, and the public call that ravels them. */
#include "kernels/index/index.h"

#include "base/numbers.h"

extern const gpu_shader shader_index_resolve;

static void dispatch(encoder *encoder, resolve_task task, const view *indices, int64_t length,
                     int64_t whole_length, gpu_span results) {
    const int64_t count = layout_count(&indices->layout);
    const int32_t constants[] = {workgroup_up_to(&encoder->device->for_kernels, 256),
                                 (int32_t)indices->dtype, (int32_t)task};
    const uint32_t arguments[] = {(uint32_t)count, (uint32_t)length, (uint32_t)whole_length};
    job_dispatch(&encoder->job, &(gpu_dispatch){.shader = &shader_index_resolve,
                                                .groups = ceil_div(count, constants[0]),
                                                .constants = constants,
                                                .constant_bytes = sizeof constants,
                                                .spans = (gpu_span[]){indices->span, results,
                                                                      SPAN_OF_FAULT_RECORD},
                                                .input_count = 1,
                                                .output_count = 2,
                                                .arguments = arguments,
                                                .argument_bytes = sizeof arguments});
}

void index_resolve(encoder *encoder, resolve_task task, const view *indices, int64_t length,
                   gpu_span results) {
    dispatch(encoder, task, indices, length, length, results);
}

vkern_status index_check(const encoder *encoder, const vkern_array *indices, int64_t length,
                         bool is_used) {
    TRY(call_check_input(encoder, "indices", indices, indices->view.dtype));
    if (!dtype_is_integer(indices->view.dtype))
        return FAIL(VKERN_ERROR_DTYPE, "indices has type %s, and must have an integer type",
                    vkern_dtype_name(indices->view.dtype));
    if (length == 0 && is_used)
        return FAIL(VKERN_ERROR_INDEX, "every index is out of range for an axis of length 0");
    return VKERN_OK;
}

vkern_status index_only_check(encoder *encoder, view indices, int64_t length) {
    if (!layout_is_dense(&indices.layout))
        TRY(encoder_pack(encoder, &indices));
    /* Faults follow memory, so a new result takes some although it has no elements. */
    gpu_span result = {0};
    if (encoder->allocated_count > 0 && layout_count(&indices.layout) > 0) {
        vkern_array *made = encoder->allocated[0].array;
        TRY(gpu_allocate(encoder->device->gpu, 1, &made->storage->buffer));
        made->view.span = span_of(made->storage->buffer.address, 0);
        result = span_of(made->view.span.address, 1);
        job_overwrites(&encoder->job, &result);
    }
    index_resolve(encoder, RESOLVE_CHECK, &indices, length, result);
    return VKERN_OK;
}

static vkern_status find_raveled_shape(const vkern_array *const *indices, size_t count,
                                       layout *shape) {
    *shape = (layout){0};
    for (size_t i = 0; i < count; i++) {
        if (!indices[i])
            return FAIL(VKERN_ERROR_ARGUMENT, "indices[%zu] is NULL", i);
        const layout before = *shape, *own = &indices[i]->view.layout;
        if (!layouts_common_shape(&before, own, shape))
            return FAIL(VKERN_ERROR_SHAPE,
                        "indices[%zu] has shape %s, which does not broadcast with %s", i,
                        text_of_shape(own).text, text_of_shape(&before).text);
    }
    return VKERN_OK;
}

static vkern_status ravel(encoder *encoder, const vkern_array *const *indices,
                          const size_t *lengths, size_t count, vkern_array **out) {
    layout shape;
    TRY(find_raveled_shape(indices, count, &shape));
    TRY(shape_check_size(VKERN_I64, shape.ndim, shape.shape));
    int64_t whole_length = 1;
    for (size_t i = 0; i < count; i++) {
        const int64_t length = (int64_t)MIN(lengths[i], (size_t)INT64_MAX);
        TRY(index_check(encoder, indices[i], length, layout_count(&shape) > 0));
        whole_length = saturating_product(whole_length, length);
    }
    if (whole_length > INT32_MAX)
        return FAIL(VKERN_ERROR_LIMIT, "the product of lengths must be below 2^31");
    view result;
    TRY(call_output(encoder, VKERN_I64, &shape, out, &result));
    bool can_take_it = layout_is_dense(&result.layout);
    for (size_t i = 0; i < count; i++)
        can_take_it &= !views_may_overlap(&indices[i]->view, &result);
    if (!can_take_it)
        TRY(encoder_redirect(encoder, &result, false));

    const int64_t scratch_mark = encoder->job.scratch_used;
    for (size_t i = 0; i < count; i++) {
        view own = indices[i]->view;
        layout_broadcast(&own.layout, &shape, &own.layout);
        if (!layout_is_dense(&own.layout))
            TRY(encoder_pack(encoder, &own));
        dispatch(encoder, i == 0 ? RESOLVE_RAVEL_FIRST : RESOLVE_RAVEL_NEXT, &own,
                 (int64_t)lengths[i], whole_length, result.span);
        encoder->job.scratch_used = scratch_mark;
    }
    return VKERN_OK;
}

vkern_status vkern_ravel_indices(const vkern_array *const *indices, const size_t *lengths,
                                 size_t count, vkern_array **out) {
    REQUIRE_ARGUMENT(out);
    if (count == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: count is 0, and must be at least 1", __func__);
    REQUIRE_ARGUMENT(indices);
    REQUIRE_ARGUMENT(indices[0]);
    REQUIRE_ARGUMENT(lengths);
    encoder call;
    call_begin(&call, indices[0]->storage->device);
    return call_end(&call, __func__, ravel(&call, indices, lengths, count, out));
}
