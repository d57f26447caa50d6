/* Joining arrays. The attribute is the axis. */
#include "ops/definitions.h"

static vkern_status infer_concatenate(node *of) {
    int *axis = of->attributes;
    vkern_dtype dtype = node_input(of, 0)->dtype;
    layout shape = node_input(of, 0)->layout;
    TRY(layout_find_axis(&shape, *axis, axis));
    for (size_t i = 1; i < of->input_count; i++) {
        const layout *own = &node_input(of, i)->layout;
        layout across = *own;
        across.shape[*axis] = shape.shape[*axis];
        if (!layout_same_shape(&across, &shape))
            return FAIL(VKERN_ERROR_SHAPE,
                        "arrays[0] has shape %s and arrays[%zu] has shape %s, which must agree in "
                        "all but axis %d",
                        text_of_shape(&node_input(of, 0)->layout).text, i, text_of_shape(own).text,
                        *axis);
        shape.shape[*axis] += own->shape[*axis];
        dtype = vkern_dtype_promote(dtype, node_input(of, i)->dtype);
    }
    return node_gives(of, 0, dtype, &shape);
}

static vkern_status lower_concatenate(const lowering *to) {
    const int axis = *(const int *)to->attributes;
    for (size_t i = 0; i < to->node->input_count; i++)
        if (views_may_overlap(&to->inputs[i], to->outputs))
            TRY(encoder_redirect(to->encoder, to->outputs, false));
    int64_t start = 0;
    for (size_t i = 0; i < to->node->input_count; i++) {
        const view part = view_part(to->outputs, axis, start, to->inputs[i].layout.shape[axis]);
        map_copy(to->encoder, &to->inputs[i], &part);
        start += part.layout.shape[axis];
    }
    return VKERN_OK;
}

/* Unless the index tells which part it lies in, every part gives an element. */
static bool concatenate_nests(const node *of, nesting *how) {
    how->unrolls = *(const int *)of->attributes == how->shape.ndim - 1;
    return of->input_count <= 8;
}

/* Along the last axis, so many neighbours always come from one part, and can be loaded together. */
static int64_t run_of(const nest *in, const node *of, const affine *index) {
    enum { SHORTEST = 4, LONGEST = 32 };
    const int axis = *(const int *)of->attributes;
    int64_t multiples = LONGEST | index->offset;
    for (size_t i = 0; i < of->input_count; i++)
        multiples |= node_input(of, i)->layout.shape[axis];
    int along = 0;
    for (int i = 0; i < NEST_AXES; i++)
        multiples |= index->strides[i] == 1 && i < in->base.ndim && !along++ ? in->base.shape[i]
                                                                             : index->strides[i];
    const int64_t run = multiples & -multiples;
    return axis == of->outputs[0].array.layout.ndim - 1 && run >= SHORTEST ? run : 1;
}

static nest_value expand_concatenate(expansion *into, const node *of, const affine *index) {
    nest *to = expansion_nest(into);
    const int axis = *(const int *)of->attributes;
    const vkern_array *result = &of->outputs[0].array;
    const int64_t run = run_of(to, of, index);
    const int64_t inner =
        run * layout_dense(result->layout.ndim, result->layout.shape).strides[axis];
    affine outer = *index;
    const affine within = affine_divide(to, &outer, inner);
    affine along = affine_divide(to, &outer, result->layout.shape[axis] / run);
    nest_value value = 0;
    for (size_t i = 0; i < of->input_count;
         along.offset -= node_input(of, i++)->layout.shape[axis] / run) {
        const layout *shape = &node_input(of, i)->layout;
        const int64_t length = shape->shape[axis] / run;
        int64_t least = 0, most = 0;
        affine_range(to, &along, &least, &most);
        if (length == 0 || most < 0 || least >= length)
            continue;
        nest_value is_inside = 0;
        const affine own =
            least < 0 || most >= length ? nest_bounded(to, &along, length, &is_inside) : along;
        const affine at = affine_sum(affine_sum(within, &own, inner), &outer, length * inner);
        const nest_value part = nest_cast(to, expand_input(into, of, i, shape, &at), result->dtype);
        value =
            value ? nest_apply(to, VKERN_OP_WHERE, result->dtype, is_inside, part, value) : part;
    }
    return value;
}

static void turn_concatenate(node *of) {
    int *axis = of->attributes;
    *axis = *axis == 1 ? node_input(of, 0)->layout.ndim - 1 : MAX(*axis - 1, 0);
}

static vkern_status derive_concatenate(pass *pass) {
    const int axis = *(const int *)pass->attributes;
    size_t start = 0;
    for (size_t i = 0; i < pass->node->input_count; i++) {
        const edge *input = &pass->inputs[i];
        const size_t length = (size_t)input->array.layout.shape[axis];
        vkern_array *part = NULL;
        TRY(vkern_array_slice(pass->gradient, axis, start, length, 1, &part));
        const vkern_status status = pass_give(pass, input, part);
        vkern_array_release(part);
        TRY(status);
        start += length;
    }
    return VKERN_OK;
}

const definition concatenate_definition = {.name = "concatenate",
                                           .input_names = {"arrays"},
                                           .lists_inputs = true,
                                           .infer = infer_concatenate,
                                           .lower = lower_concatenate,
                                           .expand = expand_concatenate,
                                           .nests = concatenate_nests,
                                           .turn_axes = turn_concatenate,
                                           .gradient = derive_concatenate};

vkern_status vkern_concatenate(const vkern_array *const *arrays, size_t count, int axis,
                               vkern_array **out) {
    REQUIRE_ARGUMENT(out);
    if (count == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: count is 0, and must be at least 1", __func__);
    REQUIRE_ARGUMENT(arrays);
    REQUIRE_ARGUMENT(arrays[0]);
    return graph_call(
        &(call){__func__, &concatenate_definition, NULL, ATTRIBUTES(axis), arrays, count, out});
}
