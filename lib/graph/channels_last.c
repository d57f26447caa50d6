/* Values with their channels last, which no program sees.
 *
 * A call whose kernel is faster so becomes two nodes. The first computes a value of its own, with
 * axis 1 at the end. The second turns that back into the call's row-major result. It is
 * elementwise, and no cut computes it, so it runs only if something needs that very result. Later
 * calls look through it, and elementwise ones, joins and padding are turned in the same way. */
#include "graph/batch.h"

#include "graph/expansion.h"

/* The same elements in the value that a result is turned back from. False unless each axis of the
 * view stays within the result's first axis, its channels or its pixels. */
static bool look_through(const node *turn, vkern_array *view) {
    const vkern_array *last = node_input(turn, 0);
    const int64_t *shape = last->layout.shape, bytes = dtype_bytes(last->dtype);
    const int64_t pixels = layout_count(&last->layout) / shape[0] / shape[1];
    const int64_t lengths[] = {shape[0], shape[1], pixels};
    const int64_t old_steps[] = {shape[1] * pixels, pixels, 1},
                  new_steps[] = {shape[1] * pixels, 1, shape[1]};
    int64_t lowest[3], highest[3], offset = 0;
    for (int part = 0; part < 3; part++) {
        lowest[part] = highest[part] = view->offset / bytes / old_steps[part] % lengths[part];
        offset += lowest[part] * new_steps[part];
    }
    layout moved = view->layout;
    for (int axis = 0; axis < moved.ndim; axis++) {
        const int64_t stride = moved.strides[axis];
        const int part = stride % old_steps[0] == 0 ? 0 : stride % old_steps[1] == 0 ? 1 : 2;
        const int64_t steps = stride / old_steps[part];
        *(steps < 0 ? &lowest[part] : &highest[part]) += steps * (moved.shape[axis] - 1);
        if (lowest[part] < 0 || highest[part] >= lengths[part])
            return false;
        moved.strides[axis] = moved.shape[axis] > 1 ? steps * new_steps[part] : 0;
    }
    *view = (vkern_array){last->storage, view->dtype, .offset = offset * bytes};
    array_set_layout(view, &moved);
    return true;
}

static bool has_channels_and_pixels(const layout *of) {
    return of->ndim >= 3 && of->shape[1] > 1 && layout_count(of) > of->shape[0] * of->shape[1];
}

static bool runs_along_channels(const layout *of) {
    return has_channels_and_pixels(of) && of->strides[1] == 1;
}

static bool is_plainly_elementwise(const node *of) {
    return node_is_elementwise(of) && of->attribute_bytes == sizeof(elementwise);
}

static bool takes_any_strides(const definition *kind) {
    return kind->turns || kind->turn_axes || kind->fusion != FUSES_NOT;
}

static bool may_look(const node *of) {
    const definition *kind = of->definition;
    return (takes_any_strides(kind) || kind->hosts) && !kind->release && of->output_count == 1;
}

/* Other kernels gain if what they get is row-major, as the pixels are that a layer norm takes. */
static bool look_at(const node *of, size_t input, vkern_array *seen) {
    const node *producer = producer_of(&of->inputs[input]);
    *seen = of->inputs[input].array;
    return producer && node_turns_back(producer) && !producer->has_failed &&
           array_bytes(seen) > 0 && seen->dtype == producer->outputs[0].array.dtype &&
           look_through(producer, seen) &&
           (takes_any_strides(of->definition) || layout_is_dense(&seen->layout));
}

static vkern_array as_seen(const node *of, size_t input) {
    vkern_array seen;
    return look_at(of, input, &seen) ? seen : of->inputs[input].array;
}

/* A turned input decides, or else the views that a program has permuted, if they all agree. */
static bool follows_its_inputs(const node *of) {
    const vkern_array *result = &of->outputs[0].array;
    int last = 0, first = 0;
    for (size_t i = 0; i < of->input_count; i++) {
        vkern_array seen;
        const bool is_turned = look_at(of, i, &seen);
        if (!of->definition->turn_axes && !layout_same_shape(&seen.layout, &result->layout))
            continue;
        if (is_turned && runs_along_channels(&seen.layout))
            return true;
        *(runs_along_channels(&seen.layout) ? &last : &first) += 1;
    }
    return last > 0 && first == 0 && result->layout.ndim == 4 && dtype_bytes(result->dtype) == 2;
}

static bool should_turn(const node *of) {
    if (of->writes || !has_channels_and_pixels(&of->outputs[0].array.layout))
        return false;
    if (!of->definition->turns)
        return (is_plainly_elementwise(of) || of->definition->turn_axes) && follows_its_inputs(of);
    const vkern_array x = as_seen(of, 0);
    return of->definition->turns(of, runs_along_channels(&x.layout));
}

static void turn_operand(vkern_array *of, int ndim) {
    layout whole = of->layout;
    while (whole.ndim < ndim)
        whole = layout_with_unit_axis(whole, whole.ndim);
    whole = layout_with_channels_at_end(&whole);
    array_set_layout(of, &whole);
}

static node *create_turn_back(const node *called, const node *turned) {
    vkern_array last = turned->outputs[0].array;
    const layout as_called = layout_with_channels_at_1(&last.layout);
    array_set_layout(&last, &as_called);
    const elementwise copy = {expression_copy(last.dtype), {{0}}};
    return graph_create_stand_in(
        called, (call){.definition = &turn_back_definition, ATTRIBUTES(copy), INPUTS(&last)});
}

static bool looks_through_any(const node *of) {
    bool found = false;
    for (size_t i = 0; !found && i < of->input_count; i++)
        found = look_at(of, i, &(vkern_array){0});
    return found;
}

void channels_last_split(const node *called, node *stand_ins[2]) {
    if (!may_look(called))
        return;
    const definition *kind = called->definition;
    const bool turns = should_turn(called);
    node *first = stand_ins[0] = turns || looks_through_any(called) ? node_copy(called) : NULL;
    for (size_t i = 0; first && i < called->input_count; i++) {
        first->inputs[i].array = as_seen(called, i);
        if (turns && !kind->turns)
            turn_operand(&first->inputs[i].array, called->outputs[0].array.layout.ndim);
    }
    if (!first || !turns)
        return;
    if (kind->turn_axes)
        kind->turn_axes(first);
    vkern_array *last = &first->outputs[0].array;
    const layout at_end = layout_with_channels_at_end(&last->layout),
                 dense = layout_dense(at_end.ndim, at_end.shape);
    array_set_layout(last, &dense);
    first->is_turned = kind->turns;
    last->storage = storage_create(called->device, array_bytes(last));
    stand_ins[1] = last->storage ? create_turn_back(called, first) : NULL;
    if (stand_ins[1])
        return;
    if (last->storage)
        storage_release(last->storage);
    node_release(first);
    stand_ins[0] = NULL;
}

static vkern_status infer_turn_back(node *of) {
    return node_gives(of, 0, node_input(of, 0)->dtype, &node_input(of, 0)->layout);
}

static vkern_status lower_turn_back(const lowering *to) {
    return chain_store(to->encoder, to->chain, to->elements, to->outputs);
}

static nest_value expand_turn_back(expansion *into, const node *of, const affine *index) {
    return expand_input(into, of, 0, &of->outputs[0].array.layout, index);
}

/* If only the row-major result is wanted after all, the kernel stores that itself. */
static bool rewrite_turn_back(node *of) {
    const node *turned = producer_of(of->inputs);
    if (!turned || !turned->is_turned || !graph_private_producer(&turned->outputs[0].array, 1))
        return false;
    const vkern_array *inputs[MAP_MAX_INPUTS];
    for (size_t i = 0; i < turned->input_count; i++)
        inputs[i] = node_input(turned, i);
    return graph_replace(of, (call){.definition = turned->definition,
                                    .attributes = turned->attributes,
                                    .attribute_bytes = turned->attribute_bytes,
                                    .inputs = inputs,
                                    .input_count = turned->input_count});
}

const definition turn_back_definition = {.name = "channels_first",
                                         .fusion = FUSES_ELEMENTWISE,
                                         .infer = infer_turn_back,
                                         .lower = lower_turn_back,
                                         .expand = expand_turn_back,
                                         .rewrite = rewrite_turn_back};
