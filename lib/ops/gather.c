/* Reading by indices. The attribute is the axis, and the views are those of an index problem. */
#include "ops/indices.h"

static vkern_status check_inputs(node *of) {
    const layout *table = &node_input(of, VALUES)->layout;
    const vkern_array *indices = node_input(of, CHOICE);
    int *axis = of->attributes;
    TRY(layout_find_axis(table, *axis, axis));
    return index_check(indices, table->shape[*axis], layout_count(&indices->layout) > 0);
}

static bool result_overlaps(const view *views) {
    return views_may_overlap(&views[INDEX_ELEMENTS], &views[INDEX_TABLE]) ||
           views_may_overlap(&views[INDEX_ELEMENTS], &views[INDEX_INDICES]);
}

static vkern_status infer_gather(node *of) {
    const vkern_array *array = node_input(of, VALUES);
    layout shape;
    TRY(check_inputs(of));
    TRY(shape_with_axes_replaced(&array->layout, *(int *)of->attributes, 1,
                                 &node_input(of, CHOICE)->layout, &shape));
    return node_gives(of, 0, array->dtype, &shape);
}

static vkern_status lower_gather(const lowering *to) {
    encoder *encoder = to->encoder;
    view *views = to->inputs, *chosen = &views[INDEX_INDICES], *result = &views[INDEX_ELEMENTS];
    const int axis = *(const int *)to->attributes, index_axes = chosen->layout.ndim;
    if (layout_count(&result->layout) == 0)
        return index_only_check(to, *chosen, views[INDEX_TABLE].layout.shape[axis]);
    if (result_overlaps(views) || !layout_join_axes(&result->layout, axis, index_axes)) {
        TRY(encoder_redirect(encoder, result, false));
        layout_join_axes(&result->layout, axis, index_axes);
    }
    if (!layout_is_dense(&chosen->layout))
        TRY(encoder_pack(encoder, chosen));
    *chosen = indices_along(chosen, &result->layout, axis);
    index_gather(encoder, views, axis);
    return VKERN_OK;
}

static layout dense_like(const vkern_array *of) {
    return layout_dense(of->layout.ndim, of->layout.shape);
}

/* The layouts have the result's shape, and take its index to the row-major ones of the inputs. That
 * of the table leaves out the axis. */
static nest_value expand_chosen(expansion *into, const node *of, const affine *index,
                                const layout *in_table, const layout *in_indices) {
    const vkern_array *table = node_input(of, VALUES);
    const layout dense = dense_like(table);
    const int axis = *(const int *)of->attributes;
    nest *to = expansion_nest(into);
    nest_value is_inside = 0;
    const affine along =
        expand_gathered(into, of, CHOICE, in_indices, index, dense.shape[axis], &is_inside);
    const affine at = affine_sum(affine_through(to, *index, in_table), &along, dense.strides[axis]);
    const nest_value value = expand_input(into, of, VALUES, &dense, &at);
    return nest_apply(to, VKERN_OP_WHERE, table->dtype, is_inside, value,
                      nest_index(to, &(affine){0}, table->dtype));
}

static nest_value expand_gather(expansion *into, const node *of, const affine *index) {
    const layout table = dense_like(node_input(of, VALUES)),
                 chosen = dense_like(node_input(of, CHOICE));
    const int first = *(const int *)of->attributes, end = first + chosen.ndim;
    layout in_table = of->outputs[0].array.layout, in_indices = in_table;
    for (int axis = 0; axis < in_table.ndim; axis++) {
        const bool is_chosen = axis >= first && axis < end;
        in_table.strides[axis] =
            is_chosen ? 0 : table.strides[axis < first ? axis : axis - chosen.ndim + 1];
        in_indices.strides[axis] = is_chosen ? chosen.strides[axis - first] : 0;
    }
    return expand_chosen(into, of, index, &in_table, &in_indices);
}

static vkern_status derive_gather(pass *pass) {
    const edge *inputs = pass->inputs;
    vkern_array **part = temporary(&pass->held);
    TRY(make_filled(pass->gradient->storage->device, inputs[VALUES].array.dtype,
                    &inputs[VALUES].array.layout, 0, part));
    TRY(vkern_scatter_add(pass->gradient, kept(&inputs[CHOICE]), *(const int *)pass->attributes,
                          *part));
    return pass_give(pass, &inputs[VALUES], *part);
}

const definition gather_definition = {.name = "gather",
                                      .input_names = {"array", "indices"},
                                      .traits = TRAIT_MAY_FAULT,
                                      .infer = infer_gather,
                                      .lower = lower_gather,
                                      .expand = expand_gather,
                                      .gradient = derive_gather,
                                      .keeps = KEEPS_SECOND};

static vkern_status infer_gather_along(node *of) {
    TRY(check_inputs(of));
    const layout *table = &node_input(of, VALUES)->layout,
                 *chosen = &node_input(of, CHOICE)->layout;
    const int axis = *(int *)of->attributes;
    layout shape, across = *table;
    across.shape[axis] = 1;
    if (table->ndim != chosen->ndim || !layouts_common_shape(&across, chosen, &shape))
        return FAIL(VKERN_ERROR_SHAPE,
                    "array has shape %s and indices has shape %s; they must have as many axes, and "
                    "broadcast in all but axis %d",
                    text_of_shape(table).text, text_of_shape(chosen).text, axis);
    return node_gives(of, 0, node_input(of, VALUES)->dtype, &shape);
}

static vkern_status lower_gather_along(const lowering *to) {
    view *views = to->inputs;
    layout *table = &views[INDEX_TABLE].layout, *chosen = &views[INDEX_INDICES].layout;
    layout shape = views[INDEX_ELEMENTS].layout;
    const int axis = *(const int *)to->attributes;
    if (layout_count(&shape) == 0)
        return index_only_check(to, views[INDEX_INDICES], table->shape[axis]);
    if (result_overlaps(views))
        TRY(encoder_redirect(to->encoder, &views[INDEX_ELEMENTS], false));
    layout_broadcast(chosen, &shape, chosen);
    shape.shape[axis] = table->shape[axis];
    layout_broadcast(table, &shape, table);
    index_gather(to->encoder, views, axis);
    return VKERN_OK;
}

static nest_value expand_gather_along(expansion *into, const node *of, const affine *index) {
    const layout *shape = &of->outputs[0].array.layout;
    layout table = dense_like(node_input(of, VALUES)), chosen = dense_like(node_input(of, CHOICE));
    table.shape[*(const int *)of->attributes] = 1;
    layout_broadcast(&table, shape, &table);
    layout_broadcast(&chosen, shape, &chosen);
    return expand_chosen(into, of, index, &table, &chosen);
}

static vkern_status derive_gather_along(pass *pass) {
    const vkern_array *positions = NULL;
    vkern_array **origins = temporary(&pass->held);
    TRY(number_values(pass, &positions));
    TRY(vkern_gather_along(positions, kept(&pass->inputs[CHOICE]), *(const int *)pass->attributes,
                           origins));
    return give_by_origin(pass, *origins);
}

const definition gather_along_definition = {.name = "gather_along",
                                            .input_names = {"array", "indices"},
                                            .traits = TRAIT_MAY_FAULT,
                                            .infer = infer_gather_along,
                                            .lower = lower_gather_along,
                                            .expand = expand_gather_along,
                                            .gradient = derive_gather_along,
                                            .keeps = KEEPS_SECOND};

vkern_status vkern_gather(const vkern_array *array, const vkern_array *indices, int axis,
                          vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(indices);
    REQUIRE_ARGUMENT(out);
    return graph_call(&(call){__func__, &gather_definition, ATTRIBUTES(axis),
                              INPUTS(array, indices), .outputs = out});
}

vkern_status vkern_gather_along(const vkern_array *array, const vkern_array *indices, int axis,
                                vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(indices);
    REQUIRE_ARGUMENT(out);
    return graph_call(&(call){__func__, &gather_along_definition, ATTRIBUTES(axis),
                              INPUTS(array, indices), .outputs = out});
}
