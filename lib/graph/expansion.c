#include "graph/expansion.h"

#include "graph/batch.h"
#include "kernels/nest/hook.h"
#include <math.h>

enum { MOST_REMEMBERED = 256, MOST_DEPTH = 96, LONGEST_UNROLLED = 4 };

typedef struct expanded {
    const node *of;
    affine index;
    nest_value value;
} expanded;

struct expansion {
    const graph *graph;
    const scheduled *plan;
    const group *group;
    int64_t unrolled; /* the length of a last axis that is none of the nest's, or 1 */
    view written;     /* of a node that writes; its loads of that memory must be in place */
    int depth, remembered_count, risky_count;
    nest_value risky[NEST_MAX_STEPS];
    uint32_t source_slots[NEST_MAX_OPERANDS];
    uint64_t scalar_names[NEST_MAX_SCALARS];
    bool is_hook;
    const node *host; /* whose result a hook takes; may be NULL */
    bound_nest made;
    expanded remembered[MOST_REMEMBERED];
};

nest *expansion_nest(expansion *of) {
    return &of->made.nest;
}

static nest_value expand_node(expansion *into, const node *of, const affine *index) {
    for (int i = into->remembered_count; i-- > 0;)
        if (into->remembered[i].of == of &&
            memcmp(&into->remembered[i].index, index, sizeof *index) == 0)
            return into->remembered[i].value;
    if (into->made.nest.is_past_limits || into->depth == MOST_DEPTH)
        return nest_fail(&into->made.nest);
    if (of == into->host)
        return hook_take(&into->made, of->outputs[0].array.dtype, index);
    if (into->is_hook && node_hosts(of, &(hosting){0}))
        return nest_fail(&into->made.nest);
    into->depth++;
    const nest_value value = of->definition->expand(into, of, index);
    into->depth--;
    if (into->remembered_count == MOST_REMEMBERED)
        return nest_fail(&into->made.nest);
    into->remembered[into->remembered_count++] = (expanded){of, *index, value};
    return value;
}

/* Of a view of the real parts or of the imaginary ones, whose offset counts both. */
static nest_value expand_part(expansion *into, const node *of, vkern_dtype dtype, affine offset) {
    const int op = offset.offset % 2 ? VKERN_OP_IMAG : VKERN_OP_REAL;
    bool is_part = dtype_real(of->outputs[0].array.dtype) == dtype;
    offset.offset /= 2;
    for (int axis = 0; axis < NEST_AXES; axis++) {
        is_part &= offset.strides[axis] % 2 == 0;
        offset.strides[axis] /= 2;
    }
    return is_part ? nest_apply(&into->made.nest, op, dtype, expand_node(into, of, &offset), 0, 0)
                   : nest_fail(&into->made.nest);
}

/* Inputs in one slot lie at known distances, and so share an operand. Moves *offset to count from
 * the operand's address. */
static int operand_for(expansion *into, const view *elements, bool is_output, affine *offset) {
    nest *to = &into->made.nest;
    const size_t slot = span_slot(&elements->span);
    int at = 0;
    while (at < to->operand_count &&
           (is_output || to->operands[at].is_output || to->operands[at].dtype != elements->dtype ||
            span_slot(&into->made.operands.spans[at]) != slot))
        at++;
    if (at == to->operand_count) {
        const uint32_t first = is_output ? 0 : into->graph->slots.items[slot].first;
        int source = is_output ? at : 0;
        while (source < at && into->source_slots[source] != first)
            source++;
        at = nest_add_operand(to, (nest_operand){(uint8_t)elements->dtype, is_output,
                                                 (uint8_t)source, .align = GPU_VECTOR_BYTES});
        into->source_slots[at] = first;
        into->made.operands.spans[at] = elements->span;
        into->made.operands.spans[at].address -= elements->span.address % GPU_VECTOR_BYTES;
    }
    gpu_span *span = &into->made.operands.spans[at];
    span->begin = MIN(span->begin, elements->span.begin);
    span->end = MAX(span->end, elements->span.end);
    offset->offset +=
        (int64_t)(elements->span.address - span->address) / dtype_bytes(elements->dtype);
    return at;
}

nest_value expand_input(expansion *into, const node *of, size_t input, const layout *shape,
                        const affine *index) {
    const vkern_array *array = &of->inputs[input].array;
    layout spread;
    layout_broadcast(&array->layout, shape, &spread);
    affine offset = affine_through(&into->made.nest, *index, &spread);
    const node *producer = producer_of(&of->inputs[input]);
    if (producer && group_has_chain(into->group, into->plan[producer->position].root)) {
        offset.offset += array->offset / dtype_bytes(array->dtype);
        return array->dtype == producer->outputs[0].array.dtype
                   ? expand_node(into, producer, &offset)
                   : expand_part(into, producer, array->dtype, offset);
    }
    const view stored = batch_view(into->graph, of, input);
    const int operand = operand_for(into, &stored, false, &offset);
    const int known_steps = into->made.nest.step_count;
    const nest_value loaded = nest_load(&into->made.nest, operand, &offset);
    if (loaded > known_steps && views_may_overlap(&stored, &into->written))
        into->risky[into->risky_count++] = loaded;
    return loaded;
}

affine expand_gathered(expansion *into, const node *of, size_t input, const layout *spread,
                       const affine *index, int64_t length, nest_value *is_inside) {
    const layout *indices = &of->inputs[input].array.layout;
    const affine place = affine_through(&into->made.nest, *index, spread);
    if (!affine_covers(&into->made.nest, &place, layout_count(indices)))
        nest_fail(&into->made.nest);
    return nest_gathered(&into->made, expand_input(into, of, input, indices, &place), length,
                         is_inside);
}

nest_value expand_scalar(expansion *into, const node *of, int number, vkern_dtype dtype,
                         uint64_t bits) {
    const uint64_t name = (uint64_t)of->position << 8 | (uint64_t)number;
    int at = 0;
    while (at < into->made.nest.scalar_count && into->scalar_names[at] != name)
        at++;
    if (at == into->made.nest.scalar_count)
        at = nest_add_scalar(&into->made.nest);
    into->scalar_names[at] = name;
    into->made.operands.scalars[at].bits = bits;
    return nest_scalar(&into->made.nest, at, dtype);
}

nest_value expand_expression(expansion *into, const node *of, const elementwise *steps,
                             const layout *shape, const affine *index) {
    nest_value leaves[FIRST_STEP_REGISTER];
    for (int i = 0; i < steps->steps.input_count; i++)
        leaves[i] = expand_input(into, of, (size_t)i, shape, index);
    for (int i = 0; i < steps->steps.scalar_count; i++)
        leaves[FIRST_SCALAR_REGISTER + i] = expand_scalar(
            into, of, i, steps->steps.types[FIRST_SCALAR_REGISTER + i], steps->scalars[i].bits);
    return nest_expression(&into->made.nest, &steps->steps, leaves, index);
}

/* The axes of a row-major shape whose bits are set, with their strides in it. */
static layout some_axes(const layout *shape, unsigned axes) {
    layout part = layout_dense(shape->ndim, shape->shape);
    for (int axis = 0; axis < part.ndim; axis++)
        part.shape[axis] = axes >> axis & 1 ? part.shape[axis] : 1;
    return part;
}

affine expansion_row_of(nest *of, const nesting *how, const affine *index) {
    const layout kept = some_axes(&how->shape, ~how->reduced),
                 rows = layout_dense(kept.ndim, kept.shape);
    layout spread;
    layout_broadcast(&rows, &how->shape, &spread);
    return affine_through(of, *index, &spread);
}

affine expansion_index_in_row(nest *of, const layout *shape, unsigned reduced, const affine *row,
                              const affine *position) {
    const layout rows = some_axes(shape, ~reduced), positions = some_axes(shape, reduced);
    const affine within = affine_through(of, *position, &positions);
    return affine_sum(affine_through(of, *row, &rows), &within, 1);
}

affine expansion_loop_index(expansion *into, const nesting *how, const affine *row) {
    nest *of = &into->made.nest;
    const layout positions = some_axes(&how->shape, how->reduced);
    bool fits = layout_count(&positions) == nest_count(of, of->reduced);
    for (int axis = 0; axis < NEST_AXES; axis++)
        fits &= row->strides[axis] == 0 || (axis < VKERN_MAX_DIMS && !(of->reduced >> axis & 1));
    const affine position = affine_dense(of, fits ? of->reduced : nest_fail(of));
    return expansion_index_in_row(of, &how->shape, how->reduced, row, &position);
}

static nesting without_unit_axes(nesting of) {
    for (int axis = of.shape.ndim; axis-- > 0;)
        if (of.shape.shape[axis] == 1) {
            const unsigned below = (1U << axis) - 1;
            of.shape = layout_without_axis(of.shape, axis);
            of.reduced = (of.reduced & below) | (of.reduced >> 1 & ~below);
        }
    return of;
}

/* The axes of the largest reduction, or else of the largest result. */
static nesting choose_axes(expansion *into) {
    nesting chosen = {0};
    bool unrolls = false;
    for (int i = 0; i < into->group->chain_count; i++) {
        const node *root = into->graph->batch.items[into->group->chains[i]];
        nesting own;
        if (!node_nests(root, &own))
            own = (nesting){.shape = root->outputs[0].array.layout};
        unrolls |= own.unrolls && !into->is_hook;
        if (!own.reduced && !(into->group->stored >> i & 1))
            continue;
        if (!own.reduced != !chosen.reduced
                ? own.reduced != 0
                : layout_count(&own.shape) > layout_count(&chosen.shape))
            chosen = own;
    }
    chosen = without_unit_axes(chosen);
    const int last = chosen.shape.ndim - 1;
    const bool is_unrolled = unrolls && last > 0 && last < VKERN_MAX_DIMS &&
                             !(chosen.reduced >> last & 1) &&
                             chosen.shape.shape[last] <= LONGEST_UNROLLED;
    into->unrolled = is_unrolled ? chosen.shape.shape[--chosen.shape.ndim] : 1;
    return chosen;
}

/* A result has an element for each point or for each row, with or without the unrolled axis. */
static void store_result(expansion *into, const node *of, const view *target) {
    nest *to = &into->made.nest;
    nesting part;
    const bool is_part = of->definition->place && node_nests(of, &part);
    const int64_t count = layout_count(is_part ? &part.shape : &target->layout);
    for (int way = 0; way < 4; way++) {
        const unsigned axes = way < 2 ? ~0U : ~to->reduced;
        const int64_t copies = way % 2 ? 1 : into->unrolled;
        if (nest_count(to, axes) * copies != count)
            continue;
        const affine dense = affine_dense(to, axes);
        affine start = {0};
        const int operand = operand_for(into, target, true, &start);
        for (int64_t i = 0; i < copies; i++) {
            const affine index = affine_sum((affine){.offset = i}, &dense, copies);
            const affine place = is_part ? of->definition->place(into, of, &index) : index;
            const affine offset = affine_sum(affine_through(to, place, &target->layout), &start, 1);
            nest_store(to, operand, &offset, expand_node(into, of, &index));
        }
        return;
    }
    nest_fail(to);
}

static void begin_nest(expansion *into, const nesting *axes) {
    into->depth = into->remembered_count = into->risky_count = 0;
    memset(into->source_slots, 0xff, sizeof into->source_slots);
    nest_begin(&into->made.nest, axes->shape.ndim, axes->shape.shape, axes->reduced);
}

/* `stand_in` takes the place of what a node writes. */
static void expand_with_axes(expansion *into, const nesting *axes, const view *stand_in) {
    const group *of = into->group;
    begin_nest(into, axes);
    for (int i = 0; i < of->chain_count; i++) {
        const node *root = into->graph->batch.items[of->chains[i]];
        const view own = batch_view(into->graph, root, root->input_count);
        if (!(of->stored >> i & 1))
            continue;
        /* A stand-in would lack the parts that stay. */
        if (root->writes ? stand_in && root->definition->place
                         : views_may_overlap(&own, &into->written))
            nest_fail(&into->made.nest);
        store_result(into, root, root->writes && stand_in ? stand_in : &own);
    }
}

static bool split_axis(nesting *axes, int axis, int64_t inner) {
    if (inner == 0 || axes->shape.ndim == VKERN_MAX_DIMS)
        return false;
    axes->shape = layout_with_unit_axis(axes->shape, axes->shape.ndim - 1 - axis);
    axes->shape.shape[axis] /= inner;
    axes->shape.shape[axis + 1] = inner;
    axes->reduced = (axes->reduced & ((2U << axis) - 1)) | axes->reduced >> axis << (axis + 1);
    return true;
}

static bool expand_group(expansion *into, const view *stand_in) {
    nesting axes = choose_axes(into);
    do
        expand_with_axes(into, &axes, stand_in);
    while (split_axis(&axes, into->made.nest.axis_to_split, into->made.nest.inner_length));
    return (into->is_hook ? hook_finish : nest_finish)(&into->made.nest);
}

/* Whether a point stores the very element that it has loaded there. The last loop does, after all
 * its loads. */
static bool is_stored_in_place(const expansion *of, const nest_step *load) {
    const nest *built = &of->made.nest;
    const affine *from = &built->places[load->place];
    const int64_t bytes = dtype_bytes(load->dtype);
    const uint64_t address =
        of->made.operands.spans[load->at].address + (uint64_t)(from->offset * bytes);
    bool found = false;
    for (const nest_step *step = built->steps + 1; step <= built->steps + built->step_count;
         step++) {
        const affine *to = &built->places[step->place];
        found |=
            step->kind == STEP_STORE && step->axes & nest_position_axes(built) &&
            dtype_bytes(step->dtype) == bytes &&
            of->made.operands.spans[step->at].address + (uint64_t)(to->offset * bytes) == address &&
            memcmp(to->strides, from->strides, sizeof to->strides) == 0;
    }
    return found;
}

static bool overwrites_its_inputs(const expansion *of) {
    bool found = false;
    for (int i = 0; !found && i < of->risky_count; i++)
        found = !is_stored_in_place(of, &of->made.nest.steps[of->risky[i]]);
    return found;
}

view group_written(const graph *graph, const group *of) {
    view found = {0};
    for (int i = 0; i < of->chain_count; i++) {
        const node *root = graph->batch.items[of->chains[i]];
        if (root->writes)
            found = batch_view(graph, root, root->input_count);
    }
    return found;
}

expansion *expansion_create(const graph *graph, const scheduled *plan, const group *of) {
    expansion *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    made->graph = graph;
    made->plan = plan;
    made->group = of;
    made->written = group_written(graph, of);
    made->is_hook = false;
    made->host = NULL;
    return made;
}

bool expand_prologue(expansion *by, const node *host, const node *of, bound_nest *made) {
    nest *to = &by->made.nest;
    nesting axes = without_unit_axes((nesting){.shape = of->outputs[0].array.layout});
    by->is_hook = true;
    by->host = host;
    do {
        begin_nest(by, &axes);
        const affine index = affine_dense(to, ~0U);
        hook_give(&by->made, &index, expand_node(by, of, &index));
    } while (split_axis(&axes, to->axis_to_split, to->inner_length));
    const bool is_built = by->risky_count == 0 && to->reduction_count == 0 && hook_finish(to) &&
                          nest_port(to)->place == to->steps[to->step_count].place &&
                          (nest_port(to)->kind == STEP_LOAD) == (host != NULL);
    *made = by->made;
    return is_built;
}

/* Other work gains nothing from a place in a heavy kernel. */
static bool all_follows_from_port(const nest *of) {
    bool follows[1 + NEST_MAX_STEPS] = {false}, found = true;
    for (int at = 1; at <= of->step_count; at++) {
        const nest_step *step = &of->steps[at];
        follows[at] = step->kind == STEP_LOAD && of->operands[step->at].is_port;
        for (int i = 0; i < NEST_MAX_ARITY; i++)
            follows[at] |= follows[step->operands[i]];
        found &= follows[at] || step->kind != STEP_STORE;
    }
    return found;
}

/* The host stores a new value that is like its own result, as only it may be able to do well. */
static void give_back_a_result(expansion *of) {
    nest *built = &of->made.nest;
    const nest_step *taken = nest_port(built);
    for (const nest_step *step = taken; step <= built->steps + built->step_count; step++)
        if (step->kind == STEP_STORE && step->place == taken->place &&
            step->dtype == taken->dtype &&
            !views_may_overlap(&(view){.span = of->made.operands.spans[step->at]}, &of->written)) {
            built->operands[step->at].is_port = true;
            return;
        }
}

bool expand_epilogue(expansion *by, const node *host, bound_nest *made) {
    by->is_hook = true;
    by->host = host;
    const nest *built = &by->made.nest;
    if (!expand_group(by, NULL) || overwrites_its_inputs(by) || !all_follows_from_port(built) ||
        nest_count(built, ~0U) != layout_count(&host->outputs[0].array.layout))
        return false;
    give_back_a_result(by);
    *made = by->made;
    return true;
}

vkern_status group_cost(const graph *graph, const scheduled *plan, const group *of, double *cost) {
    expansion *made = expansion_create(graph, plan, of);
    if (!made)
        return FAIL_HOST_MEMORY();
    const gpu_info *gpu = &graph->batch.items[of->chains[0]]->device->for_kernels;
    *cost = expand_group(made, NULL) ? nest_cost(gpu, &made->made.nest) : INFINITY;
    if (isfinite(*cost) && overwrites_its_inputs(made))
        *cost += expand_group(made, &made->written)
                     ? 2.0 * (double)view_bytes(&made->written) + nest_dispatch_cost(gpu)
                     : INFINITY;
    free(made);
    return VKERN_OK;
}

static vkern_status launch(expansion *of, encoder *encoder) {
    bool is_built = expand_group(of, NULL);
    if (is_built && overwrites_its_inputs(of)) {
        view stand_in = of->written;
        TRY(encoder_redirect(encoder, &stand_in, false));
        is_built = expand_group(of, &stand_in);
    }
    if (!is_built)
        return FAIL(VKERN_ERROR_LIMIT, "a fused kernel is past its limits");
    nest_launch(encoder, &of->made.nest, &of->made.operands);
    return encoder_finish(encoder);
}

void group_begin_job(const graph *graph, const group *of, lowering_mode mode, encoder *encoder) {
    node_begin_job(graph->batch.items[of->chains[0]], mode, encoder);
    for (int i = 0; i < of->chain_count; i++) {
        const node *root = graph->batch.items[of->chains[i]];
        const view result = batch_view(graph, root, root->input_count);
        if (of->stored >> i & 1 && node_overwrites(root, 0, &result))
            job_overwrites(&encoder->job, &result.span);
    }
}

vkern_status group_lower(const graph *graph, const scheduled *plan, const group *of,
                         lowering_mode mode, gpu_job *job) {
    expansion *made = expansion_create(graph, plan, of);
    if (!made)
        return FAIL_HOST_MEMORY();
    encoder encoder;
    group_begin_job(graph, of, mode, &encoder);
    const vkern_status status = launch(made, &encoder);
    *job = encoder.job;
    free(made);
    return status;
}
