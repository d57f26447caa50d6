/* The public call that runs a user's kernel. */
#include "kernels/user/user.h"
#include "select/encoder.h"

typedef struct arguments {
    size_t input_count, scalar_count, output_count;
    const vkern_array *const *inputs;
    const double *scalars;
    vkern_array **outputs;
} arguments;

static vkern_status check_count(const char *name, const void *list, size_t given, int declared) {
    if (given != (size_t)declared)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s_count is %zu, and the description has %d", name,
                    given, declared);
    return given > 0 && !list ? FAIL(VKERN_ERROR_ARGUMENT, "%ss is NULL", name) : VKERN_OK;
}

static const vkern_array *array_for(const user_kernel *kernel, const arguments *given, int buffer) {
    return buffer < kernel->input_count ? given->inputs[buffer]
                                        : given->outputs[buffer - kernel->input_count];
}

/* Each size is the length of the first axis for which it stands alone. */
static vkern_status find_sizes(const encoder *encoder, const user_kernel *kernel,
                               const arguments *given, int64_t *sizes) {
    unsigned found = 0;
    for (int i = 0; i < kernel->buffer_count; i++) {
        const user_buffer *buffer = &kernel->buffers[i];
        const vkern_array *array = array_for(kernel, given, i);
        if (!array && buffer->is_read)
            return FAIL(VKERN_ERROR_ARGUMENT, "%s is NULL, and the kernel reads it", buffer->name);
        if (!array)
            continue;
        TRY(call_check_input(encoder, buffer->name, array, buffer->dtype));
        if (array->view.layout.ndim != buffer->ndim)
            return FAIL(VKERN_ERROR_SHAPE, "%s has shape %s, and must have %d ax%cs", buffer->name,
                        text_of_shape(&array->view.layout).text, buffer->ndim,
                        buffer->ndim == 1 ? 'i' : 'e');
        for (int axis = 0; axis < buffer->ndim; axis++) {
            const int size = user_size_along(kernel, i, axis);
            if (size >= 0 && !(found >> size & 1)) {
                sizes[size] = array->view.layout.shape[axis];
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

static bool is_plain(const view *of) {
    return layout_is_dense(&of->layout) && alignment_of(of->span.address) == 16;
}

static vkern_status find_views(encoder *encoder, const user_kernel *kernel, const arguments *given,
                               const int64_t *sizes, view *views) {
    for (int i = 0; i < kernel->buffer_count; i++) {
        const user_buffer *buffer = &kernel->buffers[i];
        const vkern_array *array = array_for(kernel, given, i);
        layout shape;
        TRY(user_layout(kernel, i, sizes, &shape));
        if (array && !layout_same_shape(&array->view.layout, &shape))
            return FAIL(VKERN_ERROR_SHAPE, "%s has shape %s, and must have shape %s", buffer->name,
                        text_of_shape(&array->view.layout).text, text_of_shape(&shape).text);
        if (array && i < kernel->input_count)
            views[i] = array->view;
        else if (buffer->is_read)
            TRY(call_target(encoder, given->outputs[i - kernel->input_count], &views[i]));
        else
            TRY(call_output(encoder, buffer->dtype, &shape,
                            &given->outputs[i - kernel->input_count], &views[i]));
        for (int earlier = kernel->input_count; earlier < i; earlier++)
            if (views_may_overlap(&views[earlier], &views[i]))
                return FAIL(VKERN_ERROR_ARGUMENT, "the outputs %s and %s overlap",
                            kernel->buffers[earlier].name, buffer->name);
    }
    return VKERN_OK;
}

/* An observer learns what a call has read from its dispatches' inputs, and a buffer that is also
 * written is none. A copy of it is, so a gradient through the kernel gets refused. */
static bool must_show_reading(const user_kernel *kernel, const arguments *given, int buffer) {
    return kernel->buffers[buffer].is_read && thread_observer &&
           thread_observer->follows(thread_observer, array_for(kernel, given, buffer));
}

static vkern_status make_plain(encoder *encoder, const user_kernel *kernel, const arguments *given,
                               view *views) {
    for (int i = 0; i < kernel->input_count; i++) {
        bool is_overwritten = false;
        for (int output = kernel->input_count; output < kernel->buffer_count; output++)
            is_overwritten |= views_may_overlap(&views[i], &views[output]);
        if (layout_count(&views[i].layout) > 0 && (is_overwritten || !is_plain(&views[i])))
            TRY(encoder_pack(encoder, &views[i]));
    }
    for (int i = kernel->input_count; i < kernel->buffer_count; i++)
        if (layout_count(&views[i].layout) > 0 &&
            (!is_plain(&views[i]) || must_show_reading(kernel, given, i)))
            TRY(encoder_redirect(encoder, &views[i], kernel->buffers[i].is_read));
    return VKERN_OK;
}

static vkern_status launch(encoder *encoder, const user_kernel *kernel, const int64_t *sizes,
                           bool has_empty_buffer, const operands *operands) {
    vkern_device *device = encoder->device;
    problem problem;
    problem_init(&problem, &kernel->family, kernel->buffers[kernel->buffer_count - 1].dtype);
    problem_set_shape(&problem, kernel->size_count, sizes);
    /* Such a problem cannot be tuned, so it is neither looked up nor recorded. */
    const config chosen = has_empty_buffer ? user_family.fallback(&device->for_kernels, &problem)
                                           : encoder_choose(encoder, &problem, operands);
    /* Unlike a built-in fallback, a declared default does not suit every problem. */
    const vkern_status status = user_judge(gpu_get_info(device->gpu), &problem, &chosen);
    if (status != VKERN_OK)
        return FAIL(status, "%s cannot run as %s: %s", problem_print(&problem).text,
                    config_print(&kernel->family, &chosen).text, vkern_last_error());
    user_family.record(&encoder->job, &device->for_kernels, &problem, &chosen, operands);
    return VKERN_OK;
}

static vkern_status run(encoder *encoder, const user_kernel *kernel, const arguments *given) {
    TRY(check_count("input", given->inputs, given->input_count, kernel->input_count));
    TRY(check_count("scalar", given->scalars, given->scalar_count, kernel->scalar_count));
    TRY(check_count("output", given->outputs, given->output_count,
                    kernel->buffer_count - kernel->input_count));
    operands operands = {0};
    for (int i = 0; i < kernel->scalar_count; i++)
        TRY(error_in(
            kernel->scalars[i].name,
            dtype_encode(kernel->scalars[i].dtype, given->scalars[i], &operands.scalars[i].bits)));
    int64_t sizes[VKERN_MAX_DIMS] = {0};
    view views[FAMILY_MAX_OPERANDS] = {0};
    TRY(find_sizes(encoder, kernel, given, sizes));
    TRY(find_views(encoder, kernel, given, sizes, views));
    TRY(make_plain(encoder, kernel, given, views));
    bool has_work = false, has_empty_buffer = false;
    for (int i = 0; i < kernel->buffer_count; i++) {
        const bool is_empty = layout_count(&views[i].layout) == 0;
        has_work |= i >= kernel->input_count && !is_empty;
        has_empty_buffer |= is_empty;
        operands.spans[i] = views[i].span;
    }
    return has_work ? launch(encoder, kernel, sizes, has_empty_buffer, &operands) : VKERN_OK;
}

vkern_status vkern_kernel_run(vkern_device *device, const vkern_kernel *kernel,
                              const vkern_array *const *inputs, size_t input_count,
                              const double *scalars, size_t scalar_count, vkern_array **outputs,
                              size_t output_count) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(kernel);
    const arguments given = {input_count, scalar_count, output_count, inputs, scalars, outputs};
    encoder call;
    call_begin(&call, device);
    const user_kernel *held = NULL;
    vkern_status status = user_kernel_on(device, kernel, &held);
    status = call_end(&call, __func__, status == VKERN_OK ? run(&call, held, &given) : status);
    user_kernel_let_go(held);
    return status;
}
