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

static vkern_status infer_pad(node *of) {
    const pad_attributes *own = of->attributes;
    const vkern_array *x = node_input(of, 0);
    if ((uint64_t)own->mode > VKERN_PAD_WRAP)
        return FAIL(VKERN_ERROR_ARGUMENT, "mode %d is not a vkern_pad_mode", (int)own->mode);
    if (!operand_is_scalar(&own->value))
        return FAIL(VKERN_ERROR_ARGUMENT, "value must be a scalar");
    TRY(recipe_build(&(recipe){.cast = x->dtype, .operands = &own->value, .count = 1},
                     &(elementwise){0}, (const vkern_array *[MAP_MAX_INPUTS]){0}));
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

const definition pad_definition = {
    .name = "pad", .infer = infer_pad, .lower = lower_pad, .gradient = derive_pad};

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
