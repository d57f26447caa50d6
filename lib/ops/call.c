#include "ops/call.h"

#include "ops/map/map.h"

void call_begin(call *call, vkern_device *device) {
    call->device = device;
    call->out = NULL;
    call->allocated = NULL;
    call->is_redirected = false;
    job_begin(&call->job);
}

vkern_status call_end(call *call, const char *function, vkern_status status) {
    if (status == VKERN_OK && call->is_redirected)
        map_copy(call, &call->stand_in, &call->destination);
    if (status == VKERN_OK)
        status = gpu_run(call->device->gpu, &call->job);
    job_release(&call->job);
    if (status == VKERN_OK && call->allocated)
        *call->out = call->allocated;
    else
        vkern_array_release(call->allocated);
    return error_in(function, status);
}

vkern_status call_check_input(const call *call, const char *name, const vkern_array *input,
                              vkern_dtype dtype) {
    if (input->storage->device != call->device)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s is on another device", name);
    if (input->view.dtype != dtype)
        return FAIL(VKERN_ERROR_DTYPE, "%s has type %s, and must have type %s", name,
                    vkern_dtype_name(input->view.dtype), vkern_dtype_name(dtype));
    return VKERN_OK;
}

vkern_status call_output(call *call, vkern_dtype dtype, const layout *shape, vkern_array **out,
                         view *result) {
    if (*out) {
        TRY(array_check_output(*out, call->device, dtype, shape));
        *result = (*out)->view;
        return VKERN_OK;
    }
    TRY(shape_check_size(dtype, shape->ndim, shape->shape));
    TRY(array_allocate(call->device, dtype, shape, &call->allocated));
    call->out = out;
    *result = call->allocated->view;
    return VKERN_OK;
}

static vkern_status move_to_scratch(call *call, view *elements, bool keep_content) {
    const layout *of = &elements->layout;
    TRY(shape_check_size(elements->dtype, of->ndim, of->shape));
    const view moved = {.dtype = elements->dtype,
                        .layout = layout_dense(of->ndim, of->shape),
                        .span = job_scratch(&call->job, view_bytes(elements))};
    if (keep_content)
        map_copy(call, elements, &moved);
    *elements = moved;
    return VKERN_OK;
}

vkern_status call_pack(call *call, view *input) {
    return move_to_scratch(call, input, true);
}

vkern_status call_redirect(call *call, view *result, bool keep_content) {
    call->destination = *result;
    TRY(move_to_scratch(call, result, keep_content));
    call->stand_in = *result;
    call->is_redirected = true;
    return VKERN_OK;
}

void call_launch(call *call, const problem *problem, const operands *operands) {
    const selection chosen = selector_choose(call->device->selector, problem);
    problem->family->record(&call->job, gpu_get_info(call->device->gpu), problem, &chosen.config,
                            operands);
}
