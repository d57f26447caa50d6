/* A derivative of the program's own. */
#include "ops/definitions.h"

typedef struct custom {
    vkern_backward *backward;
    void *context, (*release)(void *context);
} custom;

static vkern_status give_custom(pass *pass, size_t input, const vkern_array *part) {
    const edge *at = &pass->inputs[input];
    if (!layout_same_shape(&part->layout, &at->array.layout))
        return FAIL(VKERN_ERROR_SHAPE,
                    "a custom gradient has shape %s, and its input, number %zu, has shape %s",
                    text_of_shape(&part->layout).text, input,
                    text_of_shape(&at->array.layout).text);
    if (part->storage->device != pass->gradient->storage->device)
        return FAIL(VKERN_ERROR_ARGUMENT, "a custom gradient is on another device");
    TRY(array_check_floating("a custom gradient", part));
    return pass_give(pass, at, part);
}

static vkern_status derive_custom(pass *pass) {
    const custom *own = pass->attributes;
    vkern_array **parts = calloc(pass->node->input_count, sizeof(vkern_array *));
    if (!parts)
        return FAIL_HOST_MEMORY();
    error_set("a custom derivative failed");
    vkern_status status = own->backward(own->context, pass->gradient, parts);
    for (size_t i = 0; i < pass->node->input_count; i++) {
        if (status == VKERN_OK && parts[i])
            status = give_custom(pass, i, parts[i]);
        vkern_array_release(parts[i]);
    }
    free(parts);
    return status;
}

static void release_custom(void *attributes) {
    const custom *own = attributes;
    if (own->release)
        own->release(own->context);
}

const definition custom_definition = {.name = "custom",
                                      .input_names = {"inputs"},
                                      .gradient = derive_custom,
                                      .keeps = KEEPS_UNCHANGED,
                                      .release = release_custom};

static vkern_status check_custom(const vkern_array *const *inputs, size_t count,
                                 const vkern_array *result, vkern_backward *backward) {
    if (!inputs || !result || !backward)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s is NULL",
                    !inputs   ? "inputs"
                    : !result ? "result"
                              : "backward");
    for (size_t i = 0; i < count; i++)
        if (!inputs[i] || inputs[i]->storage == result->storage)
            return FAIL(VKERN_ERROR_ARGUMENT, "inputs[%zu] is NULL, or has the result's memory", i);
    if (layout_may_repeat(&result->layout))
        return FAIL(VKERN_ERROR_ARGUMENT, "the result's strides let its elements overlap");
    return array_check_floating("result", result);
}

vkern_status vkern_tape_custom(const vkern_array *const *inputs, size_t count,
                               const vkern_array *result, vkern_backward *backward, void *context,
                               void (*release)(void *context)) {
    custom own = {backward, context, release};
    const vkern_status status = check_custom(inputs, count, result, backward);
    if (status == VKERN_OK)
        return graph_note(&(call){__func__, &custom_definition, ATTRIBUTES(own), .inputs = inputs,
                                  .input_count = count, .outputs = (vkern_array **)&result});
    release_custom(&own);
    return error_in(__func__, status);
}
