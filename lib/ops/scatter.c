/* Writing by indices. */
#include "ops/indices.h"

static void store_last(encoder *encoder, const view *views, const view *dense_indices, int axis) {
    const layout *values = &views[INDEX_ELEMENTS].layout;
    const int64_t length = views[INDEX_TABLE].layout.shape[axis];
    gpu_span last_positions = {0};
    if (values->shape[axis] > 1 && values->strides[axis] != 0) {
        last_positions = job_scratch(&encoder->job, 4 * length);
        index_resolve(encoder, RESOLVE_CLEAR, dense_indices, length, last_positions);
        index_resolve(encoder, RESOLVE_CLAIM, dense_indices, length, last_positions);
    }
    index_scatter(encoder, views, axis, last_positions);
}

/* The attribute is the axis. */
static vkern_status shape_of_chosen(const node *of, layout *shape) {
    return shape_with_axes_replaced(&node_input(of, TARGET)->layout, *(const int *)of->attributes,
                                    1, &node_input(of, CHOICE)->layout, shape);
}

static vkern_status infer_scatter(node *of) {
    const vkern_array *target = node_input(of, TARGET), *indices = node_input(of, CHOICE);
    int *axis = of->attributes;
    layout shape;
    TRY(node_gives(of, 0, target->dtype, &target->layout));
    TRY(layout_find_axis(&target->layout, *axis, axis));
    TRY(index_check(indices, target->layout.shape[*axis], layout_count(&indices->layout) > 0));
    TRY(shape_of_chosen(of, &shape));
    TRY(shape_check_size(target->dtype, shape.ndim, shape.shape));
    return index_check_values(node_input(of, VALUES), target, &shape);
}

static vkern_status lower_scatter(const lowering *to) {
    encoder *encoder = to->encoder;
    view views[INDEX_OPERANDS] = {
        [INDEX_TABLE] = to->outputs[0], [INDEX_ELEMENTS] = to->inputs[VALUES]};
    view *table = &views[INDEX_TABLE], *elements = &views[INDEX_ELEMENTS],
         chosen = to->inputs[CHOICE];
    const int axis = *(const int *)to->attributes;
    layout shape;
    TRY(shape_of_chosen(to->node, &shape));
    TRY(index_take_values(encoder, table, &shape, elements));
    if (layout_count(&shape) == 0)
        return index_only_check(to, chosen, table->layout.shape[axis]);

    if (!layout_join_axes(&elements->layout, axis, chosen.layout.ndim)) {
        TRY(encoder_pack(encoder, elements));
        layout_join_axes(&elements->layout, axis, chosen.layout.ndim);
    }
    if (!layout_is_dense(&chosen.layout) || views_may_overlap(&chosen, table))
        TRY(encoder_pack(encoder, &chosen));
    views[INDEX_INDICES] = indices_along(&chosen, &elements->layout, axis);
    if (to->node->definition == &scatter_add_definition)
        return index_add(encoder, views, axis);
    store_last(encoder, views, &chosen, axis);
    return VKERN_OK;
}

/* A nest takes only a single index, as of a new row in a cache. Among several, one may repeat. */
static bool scatter_nests(const node *of, nesting *how) {
    return layout_count(&node_input(of, CHOICE)->layout) == 1 &&
           shape_of_chosen(of, &how->shape) == VKERN_OK;
}

static affine place_in_target(expansion *into, const node *of, const affine *index,
                              nest_value *is_inside) {
    const layout *target = &node_input(of, TARGET)->layout;
    const int axis = *(const int *)of->attributes;
    const layout dense = layout_dense(target->ndim, target->shape);
    const affine along = expand_gathered(into, of, CHOICE, &(layout){1, {1}, {0}}, &(affine){0},
                                         dense.shape[axis], is_inside);
    layout row = dense;
    row.shape[axis] = 1;
    return affine_sum(affine_through(expansion_nest(into), *index, &row), &along,
                      dense.strides[axis]);
}

static affine place_scatter(expansion *into, const node *of, const affine *index) {
    return place_in_target(into, of, index, &(nest_value){0});
}

/* A bad index stands for some row, which so keeps its elements. */
static nest_value expand_scatter(expansion *into, const node *of, const affine *index) {
    const vkern_array *target = node_input(of, TARGET);
    nesting how;
    scatter_nests(of, &how);
    nest_value is_inside = 0;
    const affine place = place_in_target(into, of, index, &is_inside);
    const nest_value value = expand_input(into, of, VALUES, &how.shape, index);
    return nest_apply(expansion_nest(into), VKERN_OP_WHERE, target->dtype, is_inside, value,
                      expand_input(into, of, TARGET, &target->layout, &place));
}

static vkern_status scatter_positions(const pass *pass, const vkern_array *positions,
                                      vkern_array *origins) {
    return vkern_scatter(positions, kept(&pass->inputs[CHOICE]), *(const int *)pass->attributes,
                         origins);
}

static vkern_status derive_scatter(pass *pass) {
    return derive_overwrite(pass, scatter_positions);
}

static vkern_status derive_scatter_add(pass *pass) {
    const edge *inputs = pass->inputs;
    if (pass_wants(pass, &inputs[VALUES])) {
        vkern_array **part = temporary(&pass->held);
        TRY(vkern_gather(pass->gradient, kept(&inputs[CHOICE]), *(const int *)pass->attributes,
                         part));
        TRY(pass_give(pass, &inputs[VALUES], *part));
    }
    return pass_give(pass, &inputs[TARGET], pass->gradient);
}

#define SCATTER_DEFINITION                                                                         \
    .input_names = {"values", "indices"}, .traits = TRAIT_MAY_FAULT | TRAIT_CHANGES_OUTPUTS,       \
    .infer = infer_scatter, .lower = lower_scatter, .keeps = KEEPS_SECOND

const definition scatter_definition = {.name = "scatter",
                                       SCATTER_DEFINITION,
                                       .expand = expand_scatter,
                                       .nests = scatter_nests,
                                       .place = place_scatter,
                                       .gradient = derive_scatter};
const definition scatter_add_definition = {
    .name = "scatter_add", SCATTER_DEFINITION, .gradient = derive_scatter_add};

static vkern_status run_scatter(const char *function, const vkern_array *values,
                                const vkern_array *indices, int axis, const definition *kind,
                                vkern_array *target) {
    const char *missing = !values ? "values" : !indices ? "indices" : "target";
    if (!values || !indices || !target)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: %s is NULL", function, missing);
    return graph_call(&(call){function, kind, target->storage->device, ATTRIBUTES(axis),
                              INPUTS(values, indices, target), .outputs = &target});
}

vkern_status vkern_scatter(const vkern_array *values, const vkern_array *indices, int axis,
                           vkern_array *target) {
    return run_scatter(__func__, values, indices, axis, &scatter_definition, target);
}

vkern_status vkern_scatter_add(const vkern_array *values, const vkern_array *indices, int axis,
                               vkern_array *target) {
    return run_scatter(__func__, values, indices, axis, &scatter_add_definition, target);
}

typedef struct one_hot_attributes {
    int64_t classes, dtype;
} one_hot_attributes;

static vkern_status infer_one_hot(node *of) {
    const one_hot_attributes *own = of->attributes;
    const layout *chosen = &node_input(of, 0)->layout;
    layout shape;
    TRY(index_check(node_input(of, 0), own->classes, layout_count(chosen) > 0));
    TRY(shape_with_axes_replaced(chosen, chosen->ndim, 0, &(layout){1, {own->classes}, {1}},
                                 &shape));
    return node_gives(of, 0, (vkern_dtype)own->dtype, &shape);
}

static vkern_status lower_one_hot(const lowering *to) {
    encoder *encoder = to->encoder;
    view views[INDEX_OPERANDS] = {to->outputs[0], to->inputs[0]};
    view *result = &views[INDEX_TABLE], *chosen = &views[INDEX_INDICES],
         *ones = &views[INDEX_ELEMENTS];
    const int axis = chosen->layout.ndim;
    if (layout_count(&result->layout) == 0)
        return VKERN_OK;
    if (views_may_overlap(chosen, result))
        TRY(encoder_pack(encoder, chosen));
    TRY(map_fill(encoder, result, 0));
    TRY(encoder_scratch(encoder, result->dtype, &(layout){0}, ones));
    TRY(map_fill(encoder, ones, 1));
    layout_join_axes(&chosen->layout, axis, 0);
    layout_broadcast(&ones->layout, &chosen->layout, &ones->layout);
    index_scatter(encoder, views, axis, (gpu_span){0});
    return VKERN_OK;
}

const definition one_hot_definition = {
    .name = "one_hot", .traits = TRAIT_MAY_FAULT, .infer = infer_one_hot, .lower = lower_one_hot};

vkern_status vkern_one_hot(const vkern_array *indices, size_t classes, vkern_dtype dtype,
                           vkern_array **out) {
    REQUIRE_ARGUMENT(indices);
    REQUIRE_ARGUMENT(out);
    layout row;
    TRY(error_in(__func__, layout_from_caller(dtype, 1, &classes, &row)));
    const one_hot_attributes own = {row.shape[0], dtype};
    return graph_call(
        &(call){__func__, &one_hot_definition, ATTRIBUTES(own), INPUTS(indices), .outputs = out});
}
