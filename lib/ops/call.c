#include "ops/call.h"

#include "ops/lazy/lazy.h"
#include "ops/map/map.h"

void call_begin(call *call, vkern_device *device) {
    call->device = device;
    call->has_settled_lazies = false;
    call->allocated_count = call->redirected_count = call->written_count = 0;
    call->what.kind = OPERATION_UNKNOWN;
    job_begin(&call->job);
}

/* A product with a beta adds to its output, and a view with gaps leaves those as they are. */
static bool is_overwritten(const written_array *written, const operation *what) {
    const view *result = &written->array->view;
    if (written->kind != WRITE_REPLACES)
        return written->kind == WRITE_CREATES;
    return !(what->kind == OPERATION_MATMUL && what->details.matmul.beta != 0) &&
           (uint64_t)view_bytes(result) == result->span.end - result->span.begin;
}

vkern_status call_end(call *call, const char *function, vkern_status status) {
    /* The last goes first, since its destination may be an earlier one's stand-in. */
    for (int i = call->redirected_count - 1; i >= 0 && status == VKERN_OK; i--)
        map_copy(call, &call->redirected[i].stand_in, &call->redirected[i].destination);
    _Static_assert((int)FAMILY_MAX_OUTPUTS <= (int)GPU_MAX_RESULTS, "a job lists every result");
    for (int i = 0; i < call->written_count; i++)
        if (is_overwritten(&call->written[i], &call->what))
            job_overwrites(&call->job, &call->written[i].array->view.span);
    if (status == VKERN_OK)
        status = gpu_run(call->device->gpu, &call->job);
    call->what.function = function;
    /* A lazy is made only of what no observer follows. */
    for (int i = 0; i < call->written_count && status == VKERN_OK; i++)
        observe_write(&call->written[i], &call->what, call->has_settled_lazies ? NULL : &call->job);
    job_release(&call->job);
    for (int i = 0; i < call->allocated_count; i++)
        if (status == VKERN_OK)
            *call->allocated[i].out = call->allocated[i].array;
        else
            vkern_array_release(call->allocated[i].array);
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

static vkern_status take_existing(call *call, vkern_dtype dtype, const layout *shape,
                                  const vkern_array *out, write_kind kind, view *result) {
    TRY(array_check_output(out, call->device, dtype, shape));
    *result = out->view;
    call->written[call->written_count++] = (written_array){out, kind};
    return call->has_settled_lazies ? VKERN_OK : lazies_settle(call->device, &result->span);
}

vkern_status call_output(call *call, vkern_dtype dtype, const layout *shape, vkern_array **out,
                         view *result) {
    if (*out)
        return take_existing(call, dtype, shape, *out, WRITE_REPLACES, result);
    TRY(shape_check_size(dtype, shape->ndim, shape->shape));
    vkern_array *made = NULL;
    TRY(array_allocate(call->device, dtype, shape, &made));
    call->allocated[call->allocated_count].array = made;
    call->allocated[call->allocated_count++].out = out;
    call->written[call->written_count++] = (written_array){made, WRITE_CREATES};
    *result = made->view;
    return VKERN_OK;
}

vkern_status call_target(call *call, vkern_array *target, view *result) {
    return take_existing(call, target->view.dtype, &target->view.layout, target, WRITE_CHANGES,
                         result);
}

vkern_status call_scratch(call *call, vkern_dtype dtype, const layout *shape, view *made) {
    TRY(shape_check_size(dtype, shape->ndim, shape->shape));
    *made = (view){.dtype = dtype,
                   .layout = layout_dense(shape->ndim, shape->shape),
                   .span = job_scratch(&call->job, layout_count(shape) * dtype_bytes(dtype))};
    return VKERN_OK;
}

static vkern_status move_to_scratch(call *call, vkern_dtype dtype, view *elements,
                                    bool keep_content) {
    view moved;
    TRY(call_scratch(call, dtype, &elements->layout, &moved));
    if (keep_content)
        map_copy(call, elements, &moved);
    *elements = moved;
    return VKERN_OK;
}

vkern_status call_pack(call *call, view *input) {
    return move_to_scratch(call, input->dtype, input, true);
}

vkern_status call_pack_as(call *call, vkern_dtype dtype, view *input) {
    const bool is_fit = !input->dtype || (input->dtype == dtype && layout_is_dense(&input->layout));
    return is_fit ? VKERN_OK : move_to_scratch(call, dtype, input, true);
}

vkern_status call_redirect(call *call, view *result, bool keep_content) {
    call->redirected[call->redirected_count].destination = *result;
    TRY(move_to_scratch(call, result->dtype, result, keep_content));
    call->redirected[call->redirected_count++].stand_in = *result;
    return VKERN_OK;
}

typedef struct launch {
    vkern_device *device;
    const problem *problem;
    const operands *operands;
} launch;

static void record_launch(const void *context, const config *config, gpu_job *job) {
    const launch *of = context;
    of->problem->family->record(job, &of->device->for_kernels, of->problem, config, of->operands);
}

config call_choose(call *call, const problem *problem, const operands *operands) {
    const compiler compiler = {call->device->gpu, record_launch,
                               &(launch){call->device, problem, operands}, 0};
    const selection chosen = selector_choose(call->device->selector, problem, &compiler);
    if (call->job.status == VKERN_OK)
        call->job.status = selection_check(problem, &chosen);
    return chosen.config;
}

void call_launch(call *call, const problem *problem, const operands *operands) {
    const config chosen = call_choose(call, problem, operands);
    problem->family->record(&call->job, &call->device->for_kernels, problem, &chosen, operands);
}
