/* Running a user's kernel. The node's inputs are the buffers that it reads, at their own places. */
#include "ops/definitions.h"

typedef struct kernel_attributes {
    const user_kernel *kernel; /* The caller holds it until the node has run. */
    int64_t sizes[VKERN_MAX_DIMS];
    scalar scalars[FAMILY_MAX_SCALARS];
} kernel_attributes;

static vkern_status check_count(const char *name, const void *list, size_t given, int declared) {
    if (given != (size_t)declared)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s_count is %zu, and the description has %d", name,
                    given, declared);
    return given > 0 && !list ? FAIL(VKERN_ERROR_ARGUMENT, "%ss is NULL", name) : VKERN_OK;
}

/* NULL for an output that is to be allocated. */
static const vkern_array *array_for(const node *of, int buffer) {
    const int inputs = ((const kernel_attributes *)of->attributes)->kernel->input_count;
    return buffer < inputs ? node_input(of, buffer) : node_existing_output(of, buffer - inputs);
}

/* Each size is the length of the first axis for which it stands alone. */
static vkern_status find_sizes(const node *of, const user_kernel *kernel, int64_t *sizes) {
    unsigned found = 0;
    for (int i = 0; i < kernel->buffer_count; i++) {
        const user_buffer *buffer = &kernel->buffers[i];
        const vkern_array *array = array_for(of, i);
        if (!array && buffer->is_read)
            return FAIL(VKERN_ERROR_ARGUMENT, "%s is NULL, and the kernel reads it", buffer->name);
        if (!array)
            continue;
        TRY(array_check_dtype(buffer->name, array, buffer->dtype));
        if (array->layout.ndim != buffer->ndim)
            return FAIL(VKERN_ERROR_SHAPE, "%s has shape %s, and must have %d ax%cs", buffer->name,
                        text_of_shape(&array->layout).text, buffer->ndim,
                        buffer->ndim == 1 ? 'i' : 'e');
        for (int axis = 0; axis < buffer->ndim; axis++) {
            const int size = user_size_along(kernel, i, axis);
            if (size >= 0 && !(found >> size & 1)) {
                sizes[size] = array->layout.shape[axis];
                found |= 1U << size;
            }
        }
    }
    for (int size = 0; size < kernel->size_count; size++)
        if (!(found >> size & 1))
            return FAIL(VKERN_ERROR_SHAPE, "only an output tells the size %s, so that must exist",
                        kernel->scope.names[FIRST_SIZE + size].text);
    return VKERN_OK;
}

static vkern_status infer_kernel(node *of) {
    kernel_attributes *own = of->attributes;
    const user_kernel *kernel = own->kernel;
    TRY(find_sizes(of, kernel, own->sizes));
    for (int i = 0; i < kernel->buffer_count; i++) {
        const user_buffer *buffer = &kernel->buffers[i];
        const vkern_array *array = array_for(of, i);
        layout shape;
        TRY(user_layout(kernel, i, own->sizes, &shape));
        if (array && !layout_same_shape(&array->layout, &shape))
            return FAIL(VKERN_ERROR_SHAPE, "%s has shape %s, and must have shape %s", buffer->name,
                        text_of_shape(&array->layout).text, text_of_shape(&shape).text);
        if (i >= kernel->input_count)
            TRY(node_gives(of, i - kernel->input_count, buffer->dtype, &shape));
    }
    return VKERN_OK;
}

static bool is_plain(const view *of) {
    return layout_is_dense(&of->layout) && alignment_of(of->span.address) == 16;
}

static vkern_status make_plain(encoder *encoder, const user_kernel *kernel, view *views) {
    for (int i = 0; i < kernel->buffer_count; i++) {
        bool is_overwritten = false;
        for (int output = MAX(kernel->input_count, i + 1); output < kernel->buffer_count;
             output++) {
            is_overwritten |= views_may_overlap(&views[i], &views[output]);
            if (is_overwritten && i >= kernel->input_count)
                return FAIL(VKERN_ERROR_ARGUMENT, "the outputs %s and %s overlap",
                            kernel->buffers[i].name, kernel->buffers[output].name);
        }
        if (layout_count(&views[i].layout) > 0 && (is_overwritten || !is_plain(&views[i])))
            TRY(i < kernel->input_count
                    ? encoder_pack(encoder, &views[i])
                    : encoder_redirect(encoder, &views[i], kernel->buffers[i].is_read));
    }
    return VKERN_OK;
}

static vkern_status launch(encoder *encoder, const user_kernel *kernel, const int64_t *sizes,
                           bool has_empty_buffer, const operands *operands) {
    problem problem;
    problem_init(&problem, &kernel->family, kernel->buffers[kernel->buffer_count - 1].dtype);
    problem_set_shape(&problem, kernel->size_count, sizes);
    /* Such a problem cannot be tuned, so it is neither looked up nor recorded. */
    const config chosen = has_empty_buffer ? user_family.fallback(encoder->info, &problem)
                                           : encoder_choose(encoder, &problem, operands);
    /* Unlike a built-in fallback, a declared default does not suit every problem. */
    const vkern_status status = user_judge(gpu_get_info(encoder->gpu), &problem, &chosen);
    if (status != VKERN_OK)
        return FAIL(status, "%s cannot run as %s: %s", problem_print(&problem).text,
                    config_print(&kernel->family, &chosen).text, vkern_last_error());
    user_family.record(&encoder->job, encoder->info, &problem, &chosen, operands);
    return VKERN_OK;
}

static vkern_status lower_kernel(const lowering *to) {
    const kernel_attributes *own = to->attributes;
    const user_kernel *kernel = own->kernel;
    view *views = to->inputs;
    memcpy(views + kernel->input_count, to->outputs, to->node->output_count * sizeof *views);
    TRY(make_plain(to->encoder, kernel, views));
    operands operands = {0};
    memcpy(operands.scalars, own->scalars, sizeof own->scalars);
    bool has_empty_buffer = false;
    for (int i = 0; i < kernel->buffer_count; i++) {
        has_empty_buffer |= layout_count(&views[i].layout) == 0;
        operands.spans[i] = views[i].span;
    }
    return launch(to->encoder, kernel, own->sizes, has_empty_buffer, &operands);
}

const definition kernel_definition = {.name = "kernel",
                                      .traits = TRAIT_LOWERED_ANEW | TRAIT_AT_ONCE,
                                      .infer = infer_kernel,
                                      .lower = lower_kernel};

static vkern_status read_arguments(const user_kernel *kernel, const call *given,
                                   const double *scalars, size_t scalar_count,
                                   kernel_attributes *own, const vkern_array **read) {
    TRY(check_count("input", given->inputs, given->input_count, kernel->input_count));
    TRY(check_count("scalar", scalars, scalar_count, kernel->scalar_count));
    TRY(check_count("output", given->outputs, given->output_count,
                    kernel->buffer_count - kernel->input_count));
    for (int i = 0; i < kernel->scalar_count; i++)
        TRY(error_in(kernel->scalars[i].name,
                     dtype_encode(kernel->scalars[i].dtype, scalars[i], &own->scalars[i].bits)));
    for (int i = 0; i < kernel->buffer_count; i++) {
        read[i] = i < kernel->input_count      ? given->inputs[i]
                  : kernel->buffers[i].is_read ? given->outputs[i - kernel->input_count]
                                               : NULL;
        if (read[i] && read[i]->storage->device != given->device)
            return FAIL(VKERN_ERROR_ARGUMENT, "%s is on another device", kernel->buffers[i].name);
    }
    return VKERN_OK;
}

vkern_status vkern_kernel_run(vkern_device *device, const vkern_kernel *kernel,
                              const vkern_array *const *inputs, size_t input_count,
                              const double *scalars, size_t scalar_count, vkern_array **outputs,
                              size_t output_count) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(kernel);
    kernel_attributes own = {0};
    TRY(error_in(__func__, user_kernel_on(&device->kernels, device->gpu, device->selector, kernel,
                                          &own.kernel)));
    call run = {__func__, &kernel_definition, device,  ATTRIBUTES(own),
                inputs,   input_count,        outputs, output_count};
    const vkern_array *read[FAMILY_MAX_OPERANDS];
    vkern_status status =
        error_in(__func__, read_arguments(own.kernel, &run, scalars, scalar_count, &own, read));
    run.inputs = read;
    run.input_count = (size_t)own.kernel->buffer_count;
    if (status == VKERN_OK)
        status = graph_call(&run);
    user_kernel_let_go(own.kernel);
    return status;
}
