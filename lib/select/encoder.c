#include "select/encoder.h"

#include "kernels/map/map.h"
#include "ops/lazy/lazy.h"

void call_begin(encoder *encoder, vkern_device *device) {
    encoder->device = device;
    encoder->has_settled_lazies = false;
    encoder->allocated_count = encoder->redirected_count = encoder->written_count = 0;
    encoder->what.kind = OPERATION_UNKNOWN;
    job_begin(&encoder->job);
}

/* A product with a beta adds to its output, and a view with gaps leaves those as they are. */
static bool is_overwritten(const written_array *written, const operation *what) {
    const view *result = &written->array->view;
    if (written->kind != WRITE_REPLACES)
        return written->kind == WRITE_CREATES;
    return !(what->kind == OPERATION_MATMUL && what->details.matmul.beta != 0) &&
           (uint64_t)view_bytes(result) == result->span.end - result->span.begin;
}

vkern_status call_end(encoder *encoder, const char *function, vkern_status status) {
    /* The last goes first, since its destination may be an earlier one's stand-in. */
    for (int i = encoder->redirected_count - 1; i >= 0 && status == VKERN_OK; i--)
        map_copy(encoder, &encoder->redirected[i].stand_in, &encoder->redirected[i].destination);
    _Static_assert((int)FAMILY_MAX_OUTPUTS <= (int)GPU_MAX_RESULTS, "a job lists every result");
    for (int i = 0; i < encoder->written_count; i++)
        if (is_overwritten(&encoder->written[i], &encoder->what))
            job_overwrites(&encoder->job, &encoder->written[i].array->view.span);
    if (status == VKERN_OK)
        status = gpu_run(encoder->device->gpu, &encoder->job);
    encoder->what.function = function;
    /* A lazy is made only of what no observer follows. */
    for (int i = 0; i < encoder->written_count && status == VKERN_OK; i++)
        observe_write(&encoder->written[i], &encoder->what,
                      encoder->has_settled_lazies ? NULL : &encoder->job);
    job_release(&encoder->job);
    for (int i = 0; i < encoder->allocated_count; i++)
        if (status == VKERN_OK)
            *encoder->allocated[i].out = encoder->allocated[i].array;
        else
            vkern_array_release(encoder->allocated[i].array);
    return error_in(function, status);
}

vkern_status call_check_input(const encoder *encoder, const char *name, const vkern_array *input,
                              vkern_dtype dtype) {
    if (input->storage->device != encoder->device)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s is on another device", name);
    if (input->view.dtype != dtype)
        return FAIL(VKERN_ERROR_DTYPE, "%s has type %s, and must have type %s", name,
                    vkern_dtype_name(input->view.dtype), vkern_dtype_name(dtype));
    return VKERN_OK;
}

static vkern_status take_existing(encoder *encoder, vkern_dtype dtype, const layout *shape,
                                  const vkern_array *out, write_kind kind, view *result) {
    TRY(array_check_output(out, encoder->device, dtype, shape));
    *result = out->view;
    encoder->written[encoder->written_count++] = (written_array){out, kind};
    return encoder->has_settled_lazies ? VKERN_OK : lazies_settle(encoder->device, &result->span);
}

vkern_status call_output(encoder *encoder, vkern_dtype dtype, const layout *shape,
                         vkern_array **out, view *result) {
    if (*out)
        return take_existing(encoder, dtype, shape, *out, WRITE_REPLACES, result);
    TRY(shape_check_size(dtype, shape->ndim, shape->shape));
    vkern_array *made = NULL;
    TRY(array_allocate(encoder->device, dtype, shape, &made));
    encoder->allocated[encoder->allocated_count].array = made;
    encoder->allocated[encoder->allocated_count++].out = out;
    encoder->written[encoder->written_count++] = (written_array){made, WRITE_CREATES};
    *result = made->view;
    return VKERN_OK;
}

vkern_status call_target(encoder *encoder, vkern_array *target, view *result) {
    return take_existing(encoder, target->view.dtype, &target->view.layout, target, WRITE_CHANGES,
                         result);
}

vkern_status encoder_scratch(encoder *encoder, vkern_dtype dtype, const layout *shape, view *made) {
    TRY(shape_check_size(dtype, shape->ndim, shape->shape));
    *made = (view){.dtype = dtype,
                   .layout = layout_dense(shape->ndim, shape->shape),
                   .span = job_scratch(&encoder->job, layout_count(shape) * dtype_bytes(dtype))};
    return VKERN_OK;
}

static vkern_status move_to_scratch(encoder *encoder, vkern_dtype dtype, view *elements,
                                    bool keep_content) {
    view moved;
    TRY(encoder_scratch(encoder, dtype, &elements->layout, &moved));
    if (keep_content)
        map_copy(encoder, elements, &moved);
    *elements = moved;
    return VKERN_OK;
}

vkern_status encoder_pack(encoder *encoder, view *input) {
    return move_to_scratch(encoder, input->dtype, input, true);
}

vkern_status encoder_pack_as(encoder *encoder, vkern_dtype dtype, view *input) {
    const bool is_fit = !input->dtype || (input->dtype == dtype && layout_is_dense(&input->layout));
    return is_fit ? VKERN_OK : move_to_scratch(encoder, dtype, input, true);
}

vkern_status encoder_redirect(encoder *encoder, view *result, bool keep_content) {
    encoder->redirected[encoder->redirected_count].destination = *result;
    TRY(move_to_scratch(encoder, result->dtype, result, keep_content));
    encoder->redirected[encoder->redirected_count++].stand_in = *result;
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

config encoder_choose(encoder *encoder, const problem *problem, const operands *operands) {
    const compiler compiler = {encoder->device->gpu, record_launch,
                               &(launch){encoder->device, problem, operands}, 0};
    const selection chosen = selector_choose(encoder->device->selector, problem, &compiler);
    if (encoder->job.status == VKERN_OK)
        encoder->job.status = selection_check(problem, &chosen);
    return chosen.config;
}

void encoder_launch(encoder *encoder, const problem *problem, const operands *operands) {
    const config chosen = encoder_choose(encoder, problem, operands);
    problem->family->record(&encoder->job, &encoder->device->for_kernels, problem, &chosen,
                            operands);
}
