/* Sets of named arrays. */
#include "nn/weights.h"

#include "base/encoding.h"
#include "base/list.h"
#include "base/table.h"
#include "graph/array.h"

typedef struct weight {
    char *name;
    vkern_array *array;
} weight;

struct vkern_weights {
    LIST_OF(weight) all;
    table positions; /* by name */
    vkern_optimizer *owner;
};

static void weight_release(const weight *held) {
    free(held->name);
    vkern_array_release(held->array);
}

vkern_status vkern_weights_create(vkern_weights **weights) {
    REQUIRE_ARGUMENT(weights);
    vkern_weights *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    *weights = made;
    return VKERN_OK;
}

void vkern_weights_release(vkern_weights *weights) {
    if (!weights)
        return;
    for (size_t i = 0; i < weights->all.count; i++)
        weight_release(&weights->all.items[i]);
    free(weights->all.items);
    table_clear(&weights->positions, NULL, NULL);
    free(weights);
}

static vkern_status add(vkern_weights *weights, const char *name, const vkern_array *array) {
    if (!text_is_utf8(name))
        return FAIL(VKERN_ERROR_ARGUMENT, "the name is not UTF-8");
    if (vkern_weights_find(weights, name))
        return FAIL(VKERN_ERROR_ARGUMENT, "the set already has an array named \"%s\"", name);
    const size_t position = weights->all.count;
    weight made = {0};
    TRY(LIST_RESERVE(&weights->all, position + 1));
    TRY(array_share(array, &made.array));
    made.name = strdup(name);
    if (!made.name ||
        !table_insert(&weights->positions, name, strlen(name), &position, sizeof position)) {
        weight_release(&made);
        return FAIL_HOST_MEMORY();
    }
    weights->all.items[weights->all.count++] = made;
    return VKERN_OK;
}

vkern_status vkern_weights_add(vkern_weights *weights, const char *name, const vkern_array *array) {
    REQUIRE_ARGUMENT(weights);
    REQUIRE_ARGUMENT(name);
    REQUIRE_ARGUMENT(array);
    return error_in(__func__, add(weights, name, array));
}

size_t vkern_weights_count(const vkern_weights *weights) {
    return weights ? weights->all.count : 0;
}

const char *vkern_weights_name(const vkern_weights *weights, size_t index) {
    return index < vkern_weights_count(weights) ? weights->all.items[index].name : NULL;
}

vkern_array *vkern_weights_array(const vkern_weights *weights, size_t index) {
    return index < vkern_weights_count(weights) ? weights->all.items[index].array : NULL;
}

vkern_array *vkern_weights_find(const vkern_weights *weights, const char *name) {
    const size_t *position =
        weights && name ? table_find(&weights->positions, name, strlen(name)) : NULL;
    return position ? vkern_weights_array(weights, *position) : NULL;
}

vkern_optimizer **weights_owner_of(const vkern_weights *weights) {
    return (vkern_optimizer **)&weights->owner;
}

vkern_status weights_add_all(vkern_weights *weights, const char *prefix,
                             const vkern_weights *more) {
    for (size_t i = 0; i < vkern_weights_count(more); i++) {
        char *name = text_format("%s%s", prefix, vkern_weights_name(more, i));
        const vkern_status status =
            name ? add(weights, name, vkern_weights_array(more, i)) : FAIL_HOST_MEMORY();
        free(name);
        TRY(status);
    }
    return VKERN_OK;
}

vkern_status weights_replace(vkern_weights *weights, const char *name, const vkern_array *array) {
    const size_t *position = table_find(&weights->positions, name, strlen(name));
    vkern_array **place = &weights->all.items[*position].array, *shared = NULL;
    TRY(array_share(array, &shared));
    vkern_array_release(*place);
    *place = shared;
    return VKERN_OK;
}

void weights_swap(vkern_weights *a, vkern_weights *b) {
    const vkern_weights was = *a;
    *a = (vkern_weights){b->all, b->positions, a->owner};
    *b = (vkern_weights){was.all, was.positions, b->owner};
}
