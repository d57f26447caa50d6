/* Rolling an array along its axes, as moving frequency 0 to the middle does too. Alone, it is one
 * copy for each corner. */
#include "ops/fft_request.h"

#include "ops/definitions.h"

typedef struct roll_attributes {
    int64_t shifts[VKERN_MAX_DIMS]; /* Inference brings each into [0, length). */
} roll_attributes;

static vkern_status infer_roll(node *of) {
    const vkern_array *x = node_input(of, 0);
    int64_t *shifts = ((roll_attributes *)of->attributes)->shifts;
    for (int axis = 0; axis < x->layout.ndim; axis++) {
        const int64_t length = MAX(x->layout.shape[axis], 1);
        shifts[axis] = (shifts[axis] % length + length) % length;
    }
    return node_gives(of, 0, x->dtype, &x->layout);
}

static void copy_corners(encoder *encoder, const int64_t *shifts, int axis, const view *from,
                         const view *to) {
    if (axis == from->layout.ndim) {
        map_copy(encoder, from, to);
        return;
    }
    const int64_t length = from->layout.shape[axis], by = shifts[axis];
    const view heads[] = {view_stretch(*from, axis, 0, length - by),
                          view_part(to, axis, by, length - by)};
    copy_corners(encoder, shifts, axis + 1, &heads[0], &heads[1]);
    if (by == 0)
        return;
    const view tails[] = {view_stretch(*from, axis, length - by, by), view_part(to, axis, 0, by)};
    copy_corners(encoder, shifts, axis + 1, &tails[0], &tails[1]);
}

static vkern_status lower_roll(const lowering *to) {
    if (views_may_overlap(to->inputs, to->outputs))
        TRY(encoder_pack(to->encoder, to->inputs));
    copy_corners(to->encoder, ((const roll_attributes *)to->attributes)->shifts, 0, to->inputs,
                 to->outputs);
    return VKERN_OK;
}

/* Of two u32 that lie a length apart, the one in range is the lesser. */
static affine wrapped(nest *to, affine along, int64_t length) {
    const affine later = affine_sum((affine){.offset = length}, &along, 1);
    int64_t least = 0, most = 0;
    affine_range(to, &along, &least, &most);
    if (least >= 0 || most < 0)
        return least >= 0 ? along : later;
    const nest_value one = nest_index(to, &along, VKERN_U32),
                     other = nest_index(to, &later, VKERN_U32);
    return nest_computed_axis(to, nest_apply(to, VKERN_OP_MINIMUM, VKERN_U32, one, other, 0),
                              length);
}

static nest_value expand_roll(expansion *into, const node *of, const affine *index) {
    const int64_t *shifts = ((const roll_attributes *)of->attributes)->shifts;
    const layout *shape = &node_input(of, 0)->layout;
    const layout dense = layout_dense(shape->ndim, shape->shape);
    nest *to = expansion_nest(into);
    affine at = *index;
    for (int axis = 0; axis < dense.ndim; axis++) {
        if (shifts[axis] == 0)
            continue;
        affine outer = *index;
        affine_divide(to, &outer, dense.strides[axis]);
        const affine along = affine_divide(to, &outer, dense.shape[axis]);
        const affine from = wrapped(to, affine_sum((affine){.offset = -shifts[axis]}, &along, 1),
                                    dense.shape[axis]);
        at = affine_sum(affine_sum(at, &along, -dense.strides[axis]), &from, dense.strides[axis]);
    }
    return expand_input(into, of, 0, shape, &at);
}

static vkern_status roll(const char *function, const vkern_array *array, const roll_attributes *own,
                         vkern_array **out) {
    return graph_call(
        &(call){function, &roll_definition, ATTRIBUTES(*own), INPUTS(array), .outputs = out});
}

static vkern_status derive_roll(pass *pass) {
    roll_attributes back = *(const roll_attributes *)pass->attributes;
    for (int axis = 0; axis < VKERN_MAX_DIMS; axis++)
        back.shifts[axis] = -back.shifts[axis];
    vkern_array **part = temporary(&pass->held);
    TRY(roll(__func__, pass->gradient, &back, part));
    return pass_give(pass, pass->inputs, *part);
}

const definition roll_definition = {.name = "roll",
                                    .infer = infer_roll,
                                    .lower = lower_roll,
                                    .expand = expand_roll,
                                    .gradient = derive_roll};

vkern_status vkern_roll(const vkern_array *array, const ptrdiff_t *shifts, vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(shifts);
    REQUIRE_ARGUMENT(out);
    roll_attributes own = {{0}};
    for (int axis = 0; axis < array->layout.ndim; axis++)
        own.shifts[axis] = shifts[axis];
    return roll(__func__, array, &own, out);
}

static vkern_status shift(const char *function, const vkern_array *array, int axis_count,
                          const int *axes, bool undoes, vkern_array **out) {
    fft_axes read;
    TRY(error_in(function, fft_read_axes(&array->layout, axis_count, axes, &read)));
    roll_attributes own = {{0}};
    for (int i = 0; i < read.count; i++)
        own.shifts[read.of[i]] += (array->layout.shape[read.of[i]] + undoes) / 2;
    return roll(function, array, &own, out);
}

vkern_status vkern_fftshift(const vkern_array *array, int axis_count, const int *axes,
                            vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    return shift(__func__, array, axis_count, axes, false, out);
}

vkern_status vkern_ifftshift(const vkern_array *array, int axis_count, const int *axes,
                             vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    return shift(__func__, array, axis_count, axes, true, out);
}
