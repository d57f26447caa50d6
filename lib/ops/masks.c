/* The public calls that choose elements by a mask. */
#include "kernels/index/census.h"
#include "kernels/index/index.h"
#include "kernels/map/chain.h"

/* The census must outlive the job. */
static vkern_status finish(encoder *encoder, const char *function, vkern_status status,
                           census *taken) {
    status = call_end(encoder, function, status);
    census_release(taken);
    return status;
}

static vkern_status nonzero(encoder *encoder, const vkern_array *array, census *taken,
                            vkern_array **out) {
    const int ndim = array->view.layout.ndim;
    if (ndim == 0)
        return FAIL(VKERN_ERROR_SHAPE, "array has shape (), and needs at least 1 axis");
    TRY(census_take(array, taken));
    view result;
    TRY(call_output(encoder, VKERN_I64, &(layout){.ndim = 2, .shape = {ndim, taken->chosen}}, out,
                    &result));
    if (!layout_is_dense(&result.layout))
        TRY(encoder_redirect(encoder, &result, false));
    census_list(encoder, taken, &result);
    return VKERN_OK;
}

vkern_status vkern_nonzero(const vkern_array *array, vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    encoder call;
    census taken = {0};
    call_begin(&call, array->storage->device);
    return finish(&call, __func__, nonzero(&call, array, &taken, out), &taken);
}

static vkern_status check_mask(const encoder *encoder, const vkern_array *mask, const char *name,
                               const layout *masked) {
    TRY(call_check_input(encoder, "mask", mask, VKERN_BOOL));
    const layout *own = &mask->view.layout;
    layout first_axes = *masked;
    first_axes.ndim = own->ndim;
    if (own->ndim > masked->ndim || !layout_same_shape(own, &first_axes))
        return FAIL(VKERN_ERROR_SHAPE,
                    "mask has shape %s, which is not that of the first axes of %s, %s",
                    text_of_shape(own).text, name, text_of_shape(masked).text);
    return VKERN_OK;
}

static vkern_status shape_of_chosen(const layout *masked, const vkern_array *mask, int64_t count,
                                    layout *shape) {
    return shape_with_axes_replaced(masked, 0, mask->view.layout.ndim,
                                    &(layout){.ndim = 1, .shape = {count}}, shape);
}

static vkern_status list_as_indices(encoder *encoder, const census *taken, const layout *shape,
                                    view *indices) {
    TRY(encoder_scratch(encoder, VKERN_U32, &(layout){.ndim = 1, .shape = {taken->chosen}},
                        indices));
    census_list(encoder, taken, indices);
    *indices = indices_along(indices, shape, 0);
    return VKERN_OK;
}

static vkern_status mask_read(encoder *encoder, const vkern_array *array, const vkern_array *mask,
                              census *taken, vkern_array **out) {
    view views[INDEX_OPERANDS] = {[INDEX_TABLE] = array->view};
    view *table = &views[INDEX_TABLE], *result = &views[INDEX_ELEMENTS];
    layout shape;
    encoder->what = (operation){.kind = OPERATION_MASK_READ, .inputs = {array, mask}};
    TRY(check_mask(encoder, mask, "array", &table->layout));
    TRY(census_take(mask, taken));
    TRY(shape_of_chosen(&table->layout, mask, taken->chosen, &shape));
    TRY(call_output(encoder, table->dtype, &shape, out, result));
    if (layout_count(&shape) == 0)
        return VKERN_OK;
    if (!layout_join_axes(&table->layout, 0, taken->shape.ndim)) {
        TRY(encoder_pack(encoder, table));
        layout_join_axes(&table->layout, 0, taken->shape.ndim);
    }
    if (views_may_overlap(table, result))
        TRY(encoder_redirect(encoder, result, false));
    TRY(list_as_indices(encoder, taken, &shape, &views[INDEX_INDICES]));
    index_gather(encoder, views, 0);
    return VKERN_OK;
}

vkern_status vkern_mask_read(const vkern_array *array, const vkern_array *mask, vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(mask);
    REQUIRE_ARGUMENT(out);
    encoder call;
    census taken = {0};
    call_begin(&call, array->storage->device);
    return finish(&call, __func__, mask_read(&call, array, mask, &taken, out), &taken);
}

/* `row` has a first axis of length 1, and then the target's axes past those of the mask. */
static vkern_status write_everywhere_alike(encoder *encoder, view row, view mask,
                                           const view *target) {
    TRY(shape_with_axes_replaced(&row.layout, 0, 1, &(layout){0}, &row.layout));
    for (; mask.layout.ndim < target->layout.ndim; mask.layout.ndim++) {
        mask.layout.shape[mask.layout.ndim] = 1;
        mask.layout.strides[mask.layout.ndim] = 0;
    }
    chain chain;
    chain_begin(&chain);
    const term condition = chain_input(&chain, &mask), fresh = chain_input(&chain, &row);
    const term old = chain_input(&chain, target);
    return chain_store(encoder, &chain,
                       chain_ternary(&chain, VKERN_OP_WHERE, condition, fresh, old), target);
}

static vkern_status mask_write(encoder *encoder, const vkern_array *values, const vkern_array *mask,
                               census *taken, vkern_array *target) {
    view views[INDEX_OPERANDS], *table = &views[INDEX_TABLE], *elements = &views[INDEX_ELEMENTS];
    layout shape;
    encoder->what = (operation){.kind = OPERATION_MASK_WRITE, .inputs = {values, mask, target}};
    TRY(call_target(encoder, target, table));
    TRY(check_mask(encoder, mask, "target", &table->layout));
    TRY(shape_of_chosen(&table->layout, mask, 1, &shape));
    const layout *given = &values->view.layout;
    const bool is_alike = given->ndim != shape.ndim || given->shape[0] == 1;
    if (!is_alike) {
        TRY(census_take(mask, taken));
        shape.shape[0] = taken->chosen;
    }
    TRY(index_take_values(encoder, values, table, &shape, elements));
    if (is_alike)
        return write_everywhere_alike(encoder, *elements, mask->view, table);
    if (layout_count(&shape) == 0)
        return VKERN_OK;
    if (!layout_join_axes(&table->layout, 0, taken->shape.ndim)) {
        TRY(encoder_redirect(encoder, table, true));
        layout_join_axes(&table->layout, 0, taken->shape.ndim);
    }
    TRY(list_as_indices(encoder, taken, &shape, &views[INDEX_INDICES]));
    index_scatter(encoder, views, 0, (gpu_span){0});
    return VKERN_OK;
}

vkern_status vkern_mask_write(const vkern_array *values, const vkern_array *mask,
                              vkern_array *target) {
    REQUIRE_ARGUMENT(values);
    REQUIRE_ARGUMENT(mask);
    REQUIRE_ARGUMENT(target);
    encoder call;
    census taken = {0};
    call_begin(&call, target->storage->device);
    return finish(&call, __func__, mask_write(&call, values, mask, &taken, target), &taken);
}
