/* Choosing elements by a mask. The host needs their count before it can know a result's shape, so
 * such a call is two nodes. The second sees the mask as the first did, whatever another thread
 * writes between them. */
#include "kernels/index/compaction.h"
#include "ops/indices.h"

static vkern_status infer_compaction(node *of) {
    const layout words = {
        1, {ceil_div(layout_count(&node_input(of, 0)->layout), COMPACTION_WORD_BITS)}, {0}};
    TRY(node_gives(of, 0, VKERN_U32, &words));
    return node_gives(of, 1, VKERN_U32, &words);
}

static vkern_status lower_compaction(const lowering *to) {
    return compaction_count(to->encoder, to->inputs, &to->outputs[0], &to->outputs[1]);
}

const definition compaction_definition = {
    .name = "compaction", .infer = infer_compaction, .lower = lower_compaction};

/* The second node's inputs end with the first one's outputs, and its attribute is the count. */
enum { BITS = TARGET + 1, TOTALS };

static vkern_status count_chosen(const vkern_array *mask, vkern_array *counts[2], int64_t *chosen) {
    uint32_t total = 0;
    vkern_array *last = NULL;
    if (layout_count(&mask->layout) > 0) {
        TRY(graph_call(&(call){"counting", &compaction_definition, INPUTS(mask), .outputs = counts,
                               .output_count = 2}));
        TRY(array_share_as(counts[1], counts[1]->layout.shape[0] - 1, &(layout){0}, &last));
    }
    const vkern_status status = last ? vkern_array_read(last, &total, sizeof total) : VKERN_OK;
    vkern_array_release(last);
    *chosen = total;
    return status;
}

/* Without `counts`, one element stands for all that are chosen. */
static vkern_status call_by_mask(const char *function, const definition *kind,
                                 const vkern_array *values, const vkern_array *mask,
                                 const vkern_array *target, bool counts, vkern_array **out) {
    vkern_array *found[2] = {0};
    int64_t chosen = 1;
    vkern_status status =
        counts ? error_in(function, count_chosen(mask, found, &chosen)) : VKERN_OK;
    if (status == VKERN_OK)
        status =
            graph_call(&(call){function, kind, ATTRIBUTES(chosen),
                               INPUTS(values, mask, target, found[0], found[1]), .outputs = out});
    vkern_array_release(found[0]);
    vkern_array_release(found[1]);
    return status;
}

static int64_t chosen_by(const node *of) {
    return *(const int64_t *)of->attributes;
}

static void list_chosen(const lowering *to, const view *list) {
    compaction_list(to->encoder, &to->inputs[CHOICE].layout, chosen_by(to->node), &to->inputs[BITS],
                    &to->inputs[TOTALS], list);
}

static vkern_status infer_nonzero(node *of) {
    return node_gives(of, 0, VKERN_I64,
                      &(layout){2, {node_input(of, CHOICE)->layout.ndim, chosen_by(of)}, {0}});
}

static vkern_status lower_nonzero(const lowering *to) {
    if (!layout_is_dense(&to->outputs[0].layout))
        TRY(encoder_redirect(to->encoder, to->outputs, false));
    list_chosen(to, to->outputs);
    return VKERN_OK;
}

const definition nonzero_definition = {
    .name = "nonzero", .infer = infer_nonzero, .lower = lower_nonzero};

vkern_status vkern_nonzero(const vkern_array *array, vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    if (array->layout.ndim == 0)
        return FAIL(VKERN_ERROR_SHAPE, "%s: array has shape (), and needs at least 1 axis",
                    __func__);
    return call_by_mask(__func__, &nonzero_definition, NULL, array, NULL, true, out);
}

static vkern_status check_mask(const vkern_array *mask, const char *name, const layout *masked) {
    TRY(array_check_dtype("mask", mask, VKERN_BOOL));
    const layout *own = &mask->layout;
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
    return shape_with_axes_replaced(masked, 0, mask->layout.ndim,
                                    &(layout){.ndim = 1, .shape = {count}}, shape);
}

static vkern_status list_as_indices(const lowering *to, const layout *shape, view *indices) {
    TRY(encoder_scratch(to->encoder, VKERN_U32,
                        &(layout){.ndim = 1, .shape = {chosen_by(to->node)}}, indices));
    list_chosen(to, indices);
    *indices = indices_along(indices, shape, 0);
    return VKERN_OK;
}

static vkern_status infer_mask_read(node *of) {
    layout shape;
    TRY(shape_of_chosen(&node_input(of, VALUES)->layout, node_input(of, CHOICE), chosen_by(of),
                        &shape));
    return node_gives(of, 0, node_input(of, VALUES)->dtype, &shape);
}

static vkern_status lower_mask_read(const lowering *to) {
    view views[INDEX_OPERANDS] = {
        [INDEX_TABLE] = to->inputs[VALUES], [INDEX_ELEMENTS] = to->outputs[0]};
    view *table = &views[INDEX_TABLE], *result = &views[INDEX_ELEMENTS];
    const int masked_axes = to->inputs[CHOICE].layout.ndim;
    if (!layout_join_axes(&table->layout, 0, masked_axes)) {
        TRY(encoder_pack(to->encoder, table));
        layout_join_axes(&table->layout, 0, masked_axes);
    }
    if (views_may_overlap(table, result))
        TRY(encoder_redirect(to->encoder, result, false));
    TRY(list_as_indices(to, &result->layout, &views[INDEX_INDICES]));
    index_gather(to->encoder, views, 0);
    return VKERN_OK;
}

static vkern_status derive_mask_read(pass *pass) {
    const vkern_array *positions = NULL;
    vkern_array **origins = temporary(&pass->held);
    TRY(number_values(pass, &positions));
    TRY(vkern_mask_read(positions, kept(&pass->inputs[CHOICE]), origins));
    return give_by_origin(pass, *origins);
}

const definition mask_read_definition = {.name = "mask_read",
                                         .input_names = {"array", "mask"},
                                         .infer = infer_mask_read,
                                         .lower = lower_mask_read,
                                         .gradient = derive_mask_read,
                                         .keeps = KEEPS_SECOND};

vkern_status vkern_mask_read(const vkern_array *array, const vkern_array *mask, vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(mask);
    REQUIRE_ARGUMENT(out);
    TRY(error_in(__func__, check_mask(mask, "array", &array->layout)));
    return call_by_mask(__func__, &mask_read_definition, array, mask, NULL, true, out);
}

/* `row` has a first axis of length 1, and then the target's axes past those of the mask. */
static vkern_status write_everywhere_alike(encoder *encoder, view row, view mask,
                                           const view *target) {
    row.layout = layout_without_axis(row.layout, 0);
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

static vkern_status infer_mask_write(node *of) {
    const vkern_array *target = node_input(of, TARGET);
    layout shape;
    TRY(node_gives(of, 0, target->dtype, &target->layout));
    TRY(shape_of_chosen(&target->layout, node_input(of, CHOICE), chosen_by(of), &shape));
    return index_check_values(node_input(of, VALUES), target, &shape);
}

static vkern_status lower_mask_write(const lowering *to) {
    view views[INDEX_OPERANDS] = {
        [INDEX_TABLE] = to->outputs[0], [INDEX_ELEMENTS] = to->inputs[VALUES]};
    view *table = &views[INDEX_TABLE], *elements = &views[INDEX_ELEMENTS];
    const int masked_axes = to->inputs[CHOICE].layout.ndim;
    layout shape;
    TRY(shape_of_chosen(&table->layout, node_input(to->node, CHOICE), chosen_by(to->node), &shape));
    TRY(index_take_values(to->encoder, table, &shape, elements));
    if (layout_count(&shape) == 0)
        return VKERN_OK;
    if (!to->inputs[BITS].dtype)
        return write_everywhere_alike(to->encoder, *elements, to->inputs[CHOICE], table);

    if (!layout_join_axes(&table->layout, 0, masked_axes)) {
        TRY(encoder_redirect(to->encoder, table, true));
        layout_join_axes(&table->layout, 0, masked_axes);
    }
    TRY(list_as_indices(to, &shape, &views[INDEX_INDICES]));
    index_scatter(to->encoder, views, 0, (gpu_span){0});
    return VKERN_OK;
}

static vkern_status write_positions(const pass *pass, const vkern_array *positions,
                                    vkern_array *origins) {
    return vkern_mask_write(positions, kept(&pass->inputs[CHOICE]), origins);
}

static vkern_status derive_mask_write(pass *pass) {
    return derive_overwrite(pass, write_positions);
}

const definition mask_write_definition = {.name = "mask_write",
                                          .input_names = {"values", "mask", "target"},
                                          .traits = TRAIT_CHANGES_OUTPUTS,
                                          .infer = infer_mask_write,
                                          .lower = lower_mask_write,
                                          .gradient = derive_mask_write,
                                          .keeps = KEEPS_SECOND};

vkern_status vkern_mask_write(const vkern_array *values, const vkern_array *mask,
                              vkern_array *target) {
    REQUIRE_ARGUMENT(values);
    REQUIRE_ARGUMENT(mask);
    REQUIRE_ARGUMENT(target);
    TRY(error_in(__func__, check_mask(mask, "target", &target->layout)));
    const bool is_alike = values->layout.ndim != target->layout.ndim - mask->layout.ndim + 1 ||
                          values->layout.shape[0] == 1;
    return call_by_mask(__func__, &mask_write_definition, values, mask, target, !is_alike, &target);
}
