/* Indices along several axes, as indices into the whole. The attributes are the axes' lengths. */
#include "ops/indices.h"

static int64_t whole_length_of(const node *of) {
    int64_t whole = 1;
    for (size_t i = 0; i < of->input_count; i++)
        whole = saturating_product(
            whole, (int64_t)MIN(((const size_t *)of->attributes)[i], (size_t)INT64_MAX));
    return whole;
}

static vkern_status infer_ravel(node *of) {
    layout shape = {0};
    for (size_t i = 0; i < of->input_count; i++) {
        const layout before = shape, *own = &node_input(of, i)->layout;
        if (!layouts_common_shape(&before, own, &shape))
            return FAIL(VKERN_ERROR_SHAPE,
                        "indices[%zu] has shape %s, which does not broadcast with %s", i,
                        text_of_shape(own).text, text_of_shape(&before).text);
    }
    TRY(shape_check_size(VKERN_I64, shape.ndim, shape.shape));
    for (size_t i = 0; i < of->input_count; i++)
        TRY(index_check(node_input(of, i), ((const size_t *)of->attributes)[i] > 0,
                        layout_count(&shape) > 0));
    if (whole_length_of(of) > INT32_MAX)
        return FAIL(VKERN_ERROR_LIMIT, "the product of lengths must be below 2^31");
    return node_gives(of, 0, VKERN_I64, &shape);
}

static vkern_status lower_ravel(const lowering *to) {
    const size_t *lengths = to->attributes, count = to->node->input_count;
    view *result = to->outputs;
    bool can_take_it = layout_is_dense(&result->layout);
    for (size_t i = 0; i < count; i++)
        can_take_it &= !views_may_overlap(&to->inputs[i], result);
    if (!can_take_it)
        TRY(encoder_redirect(to->encoder, result, false));
    const int64_t scratch_mark = to->encoder->job.scratch_used, whole = whole_length_of(to->node);
    for (size_t i = 0; i < count; i++) {
        view *own = &to->inputs[i];
        layout_broadcast(&own->layout, &result->layout, &own->layout);
        if (!layout_is_dense(&own->layout))
            TRY(encoder_pack(to->encoder, own));
        index_resolve_within(to->encoder, i == 0 ? RESOLVE_RAVEL_FIRST : RESOLVE_RAVEL_NEXT, own,
                             (int64_t)lengths[i], whole, result->span);
        to->encoder->job.scratch_used = scratch_mark;
    }
    return VKERN_OK;
}

const definition ravel_indices_definition = {.name = "ravel_indices",
                                             .input_names = {"indices"},
                                             .lists_inputs = true,
                                             .traits = TRAIT_MAY_FAULT,
                                             .infer = infer_ravel,
                                             .lower = lower_ravel};

vkern_status vkern_ravel_indices(const vkern_array *const *indices, const size_t *lengths,
                                 size_t count, vkern_array **out) {
    REQUIRE_ARGUMENT(out);
    if (count == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: count is 0, and must be at least 1", __func__);
    REQUIRE_ARGUMENT(indices);
    REQUIRE_ARGUMENT(indices[0]);
    REQUIRE_ARGUMENT(lengths);
    return graph_call(&(call){__func__, &ravel_indices_definition, NULL, lengths,
                              count * sizeof *lengths, indices, count, .outputs = out});
}
