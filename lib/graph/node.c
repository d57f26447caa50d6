#include "graph/definition.h"

#include "graph/device.h"

static vkern_status check_devices(node *made) {
    for (size_t i = 0; !made->device && i < made->input_count + made->output_count; i++)
        made->device = made->inputs[i].array.storage ? made->inputs[i].array.storage->device : NULL;
    if (!made->device)
        return FAIL(VKERN_ERROR_ARGUMENT, "some operand must be an array");
    const char *const *names = made->definition->input_names;
    for (size_t i = 0; i < made->input_count; i++) {
        const vkern_array *input = node_input(made, i);
        if (made->definition->lists_inputs && (!input || input->storage->device != made->device))
            return FAIL(VKERN_ERROR_ARGUMENT, "%s[%zu] is %s", names[0], i,
                        input ? "on another device" : "NULL");
        if (input && input->storage->device != made->device)
            return FAIL(VKERN_ERROR_ARGUMENT, "%s is on another device",
                        i < MAP_MAX_INPUTS && names[i] ? names[i] : "an input");
    }
    return VKERN_OK;
}

static void take_edge(edge *to, const vkern_array *array) {
    if (array)
        *to = (edge){.array = *array};
    else
        *to = (edge){.is_new = true};
}

vkern_status node_create(const call *call, node **created) {
    const size_t outputs = MAX(call->output_count, 1), edges = call->input_count + outputs;
    node *made = edges < INT32_MAX / sizeof(edge)
                     ? malloc(sizeof *made + edges * sizeof(edge) + call->attribute_bytes)
                     : NULL;
    if (!made) {
        if (call->definition->release)
            call->definition->release((void *)call->attributes);
        return FAIL_HOST_MEMORY();
    }
    *made = (node){.definition = call->definition,
                   .function = call->function,
                   .device = call->device,
                   .attributes = made->inputs + edges,
                   .attribute_bytes = call->attribute_bytes,
                   .input_count = call->input_count,
                   .output_count = outputs,
                   .outputs = made->inputs + call->input_count,
                   .is_turned = call->is_turned,
                   .holders = 1};
    if (call->attribute_bytes > 0)
        memcpy(made->attributes, call->attributes, call->attribute_bytes);
    for (size_t i = 0; i < call->input_count; i++)
        take_edge(&made->inputs[i], call->inputs[i]);
    for (size_t i = 0; i < outputs; i++) {
        take_edge(&made->outputs[i], call->outputs[i]);
        made->writes |= call->outputs[i] != NULL;
    }
    vkern_status status = check_devices(made);
    if (status == VKERN_OK && call->definition->infer)
        status = call->definition->infer(made);
    if (status == VKERN_OK)
        *created = made;
    else
        node_release(made);
    return status;
}

node *node_copy(const node *of) {
    const size_t edges = of->input_count + of->output_count;
    const size_t bytes = sizeof *of + edges * sizeof(edge) + of->attribute_bytes;
    node *made = malloc(bytes);
    if (!made)
        return NULL;
    memcpy(made, of, bytes);
    made->attributes = made->inputs + edges;
    made->outputs = made->inputs + of->input_count;
    return made;
}

void node_release(node *of) {
    if (!of || (of->holders > 1 && atomic_fetch_sub(&of->holders, 1) > 1))
        return;
    if (of->definition->release)
        of->definition->release(of->attributes);
    free(of);
}

vkern_status node_gives(node *of, size_t output, vkern_dtype dtype, const layout *shape) {
    vkern_array *result = &of->outputs[output].array;
    if (!of->outputs[output].is_new)
        return array_check_output(result, of->device, dtype, shape);
    TRY(shape_check_size(dtype, shape->ndim, shape->shape));
    const layout turned = of->is_turned ? layout_with_channels_at_end(shape) : *shape;
    const layout dense = layout_dense(turned.ndim, turned.shape);
    result->dtype = dtype;
    array_set_layout(result, &dense);
    return VKERN_OK;
}

vkern_status node_broadcast_inputs(const node *of, layout *shape) {
    shape->ndim = 0;
    if (of->input_count > 0)
        *shape = of->inputs[0].array.layout;
    for (size_t i = 1; i < of->input_count; i++)
        TRY(layout_broadcast_into(shape, &of->inputs[i].array.layout));
    return VKERN_OK;
}

bool node_nests(const node *of, nesting *how) {
    *how = (nesting){.shape = of->outputs[0].array.layout};
    return of->definition->expand && layout_count(&how->shape) > 0 &&
           (!of->definition->nests || of->definition->nests(of, how));
}

bool node_hosts(const node *of, hosting *how) {
    *how = (hosting){.vector = 1, .held = 16};
    /* A compiler may contract a kernel's arithmetic otherwise once it has a hook. */
    return of->definition->hosts && !of->device->is_reproducible && of->output_count == 1 &&
           layout_count(&of->outputs[0].array.layout) > 0 && !node_nests(of, &(nesting){0}) &&
           of->definition->hosts(of, how);
}

/* A view with gaps leaves them as they are. */
bool node_overwrites(const node *of, size_t output, const view *elements) {
    bool is_read = of->definition->traits & TRAIT_CHANGES_OUTPUTS;
    for (size_t i = 0; !is_read && i < of->input_count; i++)
        is_read =
            node_input(of, i) && arrays_are_same(node_input(of, i), &of->outputs[output].array);
    return !is_read && (uint64_t)view_bytes(elements) == elements->span.end - elements->span.begin;
}

void node_begin_job(const node *of, lowering_mode mode, encoder *encoder) {
    device_begin_job(of->device, encoder);
    /* Doing without scratch memory changes the order of sums. */
    encoder->spares_memory = mode == LOWERS_SPARINGLY && !of->device->is_reproducible;
    encoder->only_guesses = mode == LOWERS_BY_GUESS;
}

vkern_status node_lower(const node *of, view *views, chain *chain, term elements,
                        lowering_mode mode, gpu_job *job) {
    encoder encoder;
    node_begin_job(of, mode, &encoder);
    encoder.job.has_state = job->has_state;
    view *outputs = views + of->input_count;
    bool has_work = of->definition->traits & TRAIT_MAY_FAULT;
    for (size_t i = 0; i < of->output_count; i++) {
        has_work |= layout_count(&outputs[i].layout) > 0;
        if (i < GPU_MAX_RESULTS && node_overwrites(of, i, &outputs[i]))
            job_overwrites(&encoder.job, &outputs[i].span);
    }
    const lowering to = {&encoder, of, of->attributes, views, outputs, chain, elements};
    vkern_status status = has_work ? of->definition->lower(&to) : VKERN_OK;
    if (status == VKERN_OK)
        status = encoder_finish(&encoder);
    *job = encoder.job;
    return status;
}
