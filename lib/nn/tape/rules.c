/* Which rule serves which operation, and the values that it needs. */
#include "graph/tape.h"

#include "kernels/pool/pool.h"

static vkern_status derive_pool(pass *pass) {
    const place *x = &pass->entry->inputs[0];
    vkern_array **part = temporary(&pass->held);
    TRY(pool_gradient(pass->gradient, x->kept, &x->layout, &pass->entry->details.pool, part));
    return pass_give(pass, x, OF(*part));
}

static vkern_status give_custom(pass *pass, size_t input, const vkern_array *part) {
    const place *at = &pass->entry->inputs[input];
    if (!layout_same_shape(&part->view.layout, &at->layout))
        return FAIL(VKERN_ERROR_SHAPE,
                    "a custom gradient has shape %s, and its input, number %zu, has shape %s",
                    text_of_shape(&part->view.layout).text, input, text_of_shape(&at->layout).text);
    if (part->storage->device != pass->gradient->storage->device)
        return FAIL(VKERN_ERROR_ARGUMENT, "a custom gradient is on another device");
    TRY(array_check_floating("a custom gradient", part));
    return pass_give(pass, at, OF(part));
}

static vkern_status derive_custom(pass *pass) {
    const entry *entry = pass->entry;
    vkern_array **parts = calloc(entry->input_count, sizeof(vkern_array *));
    if (!parts)
        return FAIL_HOST_MEMORY();
    error_set("a custom derivative failed");
    vkern_status status =
        entry->details.custom.backward(entry->details.custom.context, pass->gradient, parts);
    for (size_t i = 0; i < entry->input_count; i++) {
        if (status == VKERN_OK && parts[i])
            status = give_custom(pass, i, parts[i]);
        vkern_array_release(parts[i]);
    }
    free(parts);
    return status;
}

enum { FIRST = 1, SECOND = 2, THIRD = 4, FOURTH = 8 };

/* A product needs each factor for the other's part. */
static const struct {
    rule *derive;
    unsigned keeps;
    bool is_product;
} rules[OPERATION_KIND_COUNT] = {
    [OPERATION_CHAIN] = {.derive = derive_chain},
    [OPERATION_REDUCE] = {.derive = derive_chain},
    [OPERATION_MATMUL] = {.derive = derive_matmul, .is_product = true},
    [OPERATION_TENSORDOT] = {.derive = derive_tensordot, .is_product = true},
    [OPERATION_CONCATENATE] = {.derive = derive_concatenate},
    [OPERATION_CUMSUM] = {.derive = derive_cumsum},
    [OPERATION_SORT] = {.derive = derive_selection, .keeps = FIRST},
    [OPERATION_GATHER] = {.derive = derive_gather, .keeps = SECOND},
    [OPERATION_GATHER_ALONG] = {.derive = derive_selection, .keeps = SECOND},
    [OPERATION_MASK_READ] = {.derive = derive_selection, .keeps = SECOND},
    [OPERATION_SCATTER] = {.derive = derive_overwrite, .keeps = SECOND},
    [OPERATION_SCATTER_ADD] = {.derive = derive_scatter_add, .keeps = SECOND},
    [OPERATION_MASK_WRITE] = {.derive = derive_overwrite, .keeps = SECOND},
    [OPERATION_CONV] = {.derive = derive_conv, .is_product = true},
    [OPERATION_MAX_POOL] = {.derive = derive_pool, .keeps = FIRST},
    [OPERATION_AVERAGE_POOL] = {.derive = derive_pool},
    [OPERATION_SOFTMAX] = {.derive = derive_softmax, .keeps = KEEPS_RESULT},
    [OPERATION_LOG_SOFTMAX] = {.derive = derive_softmax, .keeps = KEEPS_RESULT},
    [OPERATION_LAYER_NORM] = {.derive = derive_layer_norm, .keeps = FIRST | SECOND | THIRD},
    [OPERATION_RELU] = {.derive = derive_relu, .keeps = KEEPS_RESULT},
    [OPERATION_SIGMOID] = {.derive = derive_sigmoid, .keeps = FIRST},
    [OPERATION_LABEL_LOSS] = {.derive = derive_label_loss, .keeps = SECOND | THIRD | FOURTH},
    [OPERATION_BATCH_NORM] = {.derive = derive_batch_norm,
                              .keeps = FIRST | SECOND | THIRD | FOURTH},
    [OPERATION_CUSTOM] = {.derive = derive_custom},
};

unsigned rule_keeps(const entry *entry) {
    if (rules[entry->kind].derive == derive_chain)
        return chain_keeps(entry);
    if (!rules[entry->kind].is_product)
        return rules[entry->kind].keeps;
    const vkern_activation activation =
        entry->kind == OPERATION_CONV     ? entry->details.conv.activation
        : entry->kind == OPERATION_MATMUL ? entry->details.matmul.activation
                                          : VKERN_ACTIVATION_NONE;
    if (activation == VKERN_ACTIVATION_GELU) /* Its argument is computed again. */
        return KEEPS_RESULT - 1;
    return (place_is_followed(&entry->inputs[0]) ? SECOND : 0) |
           (place_is_followed(&entry->inputs[1]) ? FIRST : 0) | (activation ? KEEPS_RESULT : 0);
}

vkern_status rule_apply(pass *pass) {
    return rules[pass->entry->kind].derive(pass);
}
