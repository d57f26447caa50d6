/* Padding. x is copied to the middle of the result, and then the borders are filled axis by axis
 * from what the result has so far. The gradient takes the same steps backward. */
#include "ops/recipe.h"

typedef struct pad_attributes {
    int64_t mode, before[VKERN_MAX_DIMS], after[VKERN_MAX_DIMS];
    vkern_operand value;
} pad_attributes;

/* Some of the result's elements. */
typedef struct region {
    int64_t offset;
    layout layout;
} region;

typedef struct border {
    int axis;
    region from, to;
} border;

typedef LIST_OF(border) borders;

static region stretch(region of, int axis, int64_t first, int64_t count, int64_t step) {
    of.offset += first * of.layout.strides[axis];
    of.layout.shape[axis] = count;
    of.layout.strides[axis] *= step;
    return of;
}

/* `line` starts with x's `length` elements along the axis, and goes on with one border. Each copy
 * takes as many whole periods as there are, so their number is logarithmic. */
static vkern_status add_borders(int64_t mode, region line, int axis, int64_t length,
                                borders *list) {
    const int64_t pivot = mode == VKERN_PAD_REFLECT, end = line.layout.shape[axis];
    const bool repeats_one = mode <= VKERN_PAD_EDGE || length == 1;
    for (int64_t filled = length, count = 0; filled < end; filled += count) {
        const int64_t periods = repeats_one ? end : filled - pivot;
        count = MIN(periods, end - filled);
        const region from = repeats_one              ? stretch(line, axis, filled - 1, count, 0)
                            : mode == VKERN_PAD_WRAP ? stretch(line, axis, 0, count, 1)
                                                     : stretch(line, axis, periods - 1, count, -1);
        TRY(LIST_APPEND(list, ((border){axis, from, stretch(line, axis, filled, count, 1)})));
    }
    return VKERN_OK;
}

/* The caller frees the list, on failure too. */
static vkern_status find_borders(const pad_attributes *own, const layout *result, region *middle,
                                 borders *list) {
    region done = {0, *result};
    for (int axis = 0; axis < result->ndim; axis++)
        done = stretch(done, axis, own->before[axis],
                       result->shape[axis] - own->before[axis] - own->after[axis], 1);
    *middle = done;
    for (int axis = result->ndim; axis-- > 0;) {
        const int64_t length = done.layout.shape[axis];
        const region onward = stretch(done, axis, 0, length + own->after[axis], 1);
        const region back = stretch(done, axis, length - 1, length + own->before[axis], -1);
        TRY(add_borders(own->mode, onward, axis, length, list));
        TRY(add_borders(own->mode, back, axis, length, list));
        done = stretch(done, axis, -own->before[axis], result->shape[axis], 1);
    }
    return VKERN_OK;
}

static vkern_status build_value(const pad_attributes *own, vkern_dtype dtype, elementwise *value) {
    return recipe_build(&(recipe){.cast = dtype, .operands = &own->value, .count = 1}, value,
                        (const vkern_array *[MAP_MAX_INPUTS]){0});
}

static vkern_status infer_pad(node *of) {
    const pad_attributes *own = of->attributes;
    const vkern_array *x = node_input(of, 0);
    if ((uint64_t)own->mode > VKERN_PAD_WRAP)
        return FAIL(VKERN_ERROR_ARGUMENT, "mode %d is not a vkern_pad_mode", (int)own->mode);
    if (!operand_is_scalar(&own->value))
        return FAIL(VKERN_ERROR_ARGUMENT, "value must be a scalar");
    TRY(build_value(own, x->dtype, &(elementwise){0}));
    layout shape = x->layout;
    for (int axis = 0; axis < shape.ndim; axis++) {
        const int64_t added = own->before[axis] + own->after[axis];
        if (added > 0 && shape.shape[axis] == 0 && own->mode != VKERN_PAD_CONSTANT)
            return FAIL(VKERN_ERROR_SHAPE, "axis %d is empty, so only a constant can pad it", axis);
        shape.shape[axis] += added;
    }
    return node_gives(of, 0, x->dtype, &shape);
}

static view view_of_region(const view *whole, const region *part) {
    return view_advanced((view){whole->dtype, part->layout, whole->span}, part->offset);
}

static vkern_status lower_pad(const lowering *to) {
    const pad_attributes *own = to->attributes;
    region middle;
    borders list = {0};
    vkern_status status = find_borders(own, &to->outputs->layout, &middle, &list);
    const view inside = view_of_region(to->outputs, &middle);
    map_copy(to->encoder, to->inputs, &inside);
    for (size_t i = 0; i < list.count && status == VKERN_OK; i++) {
        const view from = view_of_region(to->outputs, &list.items[i].from);
        const view part = view_of_region(to->outputs, &list.items[i].to);
        chain chain;
        chain_begin(&chain);
        const term elements = own->mode == VKERN_PAD_CONSTANT ? term_of_scalar(&own->value)
                                                              : chain_input(&chain, &from);
        status = chain_store(to->encoder, &chain, elements, &part);
    }
    free(list.items);
    return status;
}

/* A border reaches at most once across x. */
static bool pad_nests(const node *of, nesting *how) {
    const pad_attributes *own = of->attributes;
    const layout *x = &node_input(of, 0)->layout;
    bool nests = layout_count(x) > 0;
    for (int axis = 0; axis < how->shape.ndim && own->mode > VKERN_PAD_EDGE; axis++)
        nests &= MAX(own->before[axis], own->after[axis]) < x->shape[axis];
    return nests;
}

static nest_value index_step(nest *to, int op, vkern_dtype dtype, nest_value x, const affine *y) {
    return nest_apply(to, op, dtype, x, nest_index(to, y, dtype), 0);
}

/* The coordinate in x that one in the border stands for. `own` counts from x's first. */
static nest_value folded_back(nest *to, int64_t mode, const affine *own, int64_t length) {
    if (mode == VKERN_PAD_WRAP) {
        const affine later = affine_sum((affine){.offset = length}, own, 1);
        const affine earlier = affine_sum((affine){.offset = -length}, own, 1);
        const nest_value least =
            index_step(to, VKERN_OP_MINIMUM, VKERN_U32, nest_index(to, own, VKERN_U32), &later);
        return index_step(to, VKERN_OP_MINIMUM, VKERN_U32, least, &earlier);
    }
    const int64_t mirrors = mode != VKERN_PAD_EDGE, repeats = mirrors && mode != VKERN_PAD_REFLECT;
    const affine low = affine_sum((affine){.offset = -repeats}, own, -mirrors);
    const affine high =
        affine_sum((affine){.offset = (1 + mirrors) * (length - 1) + repeats}, own, -mirrors);
    const nest_value above =
        index_step(to, VKERN_OP_MAXIMUM, VKERN_I32, nest_index(to, own, VKERN_I32), &low);
    return index_step(to, VKERN_OP_MINIMUM, VKERN_I32, above, &high);
}

static nest_value expand_pad(expansion *into, const node *of, const affine *index) {
    const pad_attributes *own = of->attributes;
    const vkern_array *x = node_input(of, 0);
    const layout dense = layout_dense(x->layout.ndim, x->layout.shape);
    nest *to = expansion_nest(into);
    affine rest = *index, at = {0};
    nest_value is_inside = 0;
    for (int axis = dense.ndim; axis-- > 0;) {
        affine along = affine_divide(to, &rest, of->outputs[0].array.layout.shape[axis]);
        along.offset -= own->before[axis];
        int64_t least = 0, most = 0;
        affine_range(to, &along, &least, &most);
        const int64_t length = dense.shape[axis];
        const bool leaves = least < 0 || most >= length;
        nest_value here = 0;
        if (leaves && own->mode == VKERN_PAD_CONSTANT)
            along = nest_bounded(to, &along, length, &here);
        else if (leaves)
            along = nest_computed_axis(to, folded_back(to, own->mode, &along, length), length);
        is_inside = here && is_inside ? nest_apply(to, VKERN_OP_AND, VKERN_BOOL, here, is_inside, 0)
                                      : MAX(here, is_inside);
        at = affine_sum(at, &along, dense.strides[axis]);
    }
    const nest_value element = expand_input(into, of, 0, &dense, &at);
    elementwise value;
    if (!is_inside || build_value(own, x->dtype, &value) != VKERN_OK)
        return is_inside ? nest_fail(to) : element;
    return nest_apply(to, VKERN_OP_WHERE, x->dtype, is_inside, element,
                      expand_expression(into, of, &value, &dense, &at));
}

static void turn_pad(node *of) {
    pad_attributes *own = of->attributes;
    int64_t *const sides[] = {own->before, own->after};
    const size_t last = (size_t)node_input(of, 0)->layout.ndim - 1;
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        const int64_t of_channels = sides[i][1];
        memmove(sides[i] + 1, sides[i] + 2, (last - 1) * sizeof of_channels);
        sides[i][last] = of_channels;
    }
}

/* Adds a border's gradient to that of the elements which it was copied from. */
static vkern_status fold_back(temporaries *held, const vkern_array *gradient, border of) {
    const vkern_array *part = gradient, *origin = gradient;
    TRY(temporary_view(held, &part, of.to.offset, &of.to.layout));
    if (of.from.layout.strides[of.axis] == 0) {
        const vkern_reduce_options options = reducing(1U << of.axis, true);
        vkern_array **sum = temporary(held);
        TRY(vkern_reduce(part, VKERN_SUM, &options, sum));
        part = *sum;
        of.from.layout.shape[of.axis] = 1;
    }
    TRY(temporary_view(held, &origin, of.from.offset, &of.from.layout));
    return vkern_add(origin, part, &(vkern_array *){(vkern_array *)origin});
}

static vkern_status derive_pad(pass *pass) {
    const pad_attributes *own = pass->attributes;
    const vkern_array *gradient = pass->gradient;
    if (own->mode != VKERN_PAD_CONSTANT) {
        vkern_array **copy = temporary(&pass->held);
        TRY(vkern_copy(gradient, copy));
        gradient = *copy;
    }
    region middle;
    borders list = {0};
    vkern_status status = find_borders(own, &gradient->layout, &middle, &list);
    for (size_t i = list.count; own->mode != VKERN_PAD_CONSTANT && status == VKERN_OK && i-- > 0;) {
        temporaries held = {0};
        status = temporaries_release(&held, fold_back(&held, gradient, list.items[i]));
    }
    free(list.items);
    TRY(status);
    TRY(temporary_view(&pass->held, &gradient, middle.offset, &middle.layout));
    return pass_give(pass, pass->inputs, gradient);
}

const definition pad_definition = {.name = "pad",
                                   .infer = infer_pad,
                                   .lower = lower_pad,
                                   .expand = expand_pad,
                                   .nests = pad_nests,
                                   .turn_axes = turn_pad,
                                   .gradient = derive_pad};

vkern_status vkern_pad(const vkern_array *x, const size_t *before, const size_t *after,
                       vkern_pad_mode mode, vkern_operand value, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(before);
    REQUIRE_ARGUMENT(after);
    REQUIRE_ARGUMENT(out);
    pad_attributes own = {.mode = mode, .value = value};
    /* More is past the limit of any array, and this much cannot overflow. */
    const size_t most = (size_t)1 << 60;
    for (int axis = 0; axis < x->layout.ndim; axis++) {
        own.before[axis] = (int64_t)MIN(before[axis], most);
        own.after[axis] = (int64_t)MIN(after[axis], most);
    }
    return graph_call(
        &(call){__func__, &pad_definition, ATTRIBUTES(own), INPUTS(x), .outputs = out});
}
