/* Chains. An elementwise node belongs to the chain that reads it, if only one does and the two fit
 * one expression. A chain that stays alone is a problem of the map or the reduce family. */
#include "graph/batch.h"

/* Some nodes add no step, such as a cast to the same type. */
enum { MOST_MEMBERS = 2 * MAP_MAX_STEPS };

/* Up to this many elements, a dispatch costs more than computing a broadcast value again and again.
 */
enum { FEW_ELEMENTS = 1 << 16 };

/* What the batch's chains have found out of a node. Chains are known by their root's position. */
typedef struct candidate {
    bool has_reader, must_be_stored;
    uint32_t reader;

    /* Of the chain whose root it is. */
    int members, steps, scalars, input_count;
    int64_t elements;
    view inputs[2 * MAP_MAX_INPUTS];
} candidate;

static const expression *steps_of(const node *of) {
    return &((const elementwise *)of->attributes)->steps;
}

/* Adds the node to the chain, where its inputs take the place of its value. */
static bool try_to_join(const graph *graph, const node *member, bool is_root, candidate *found) {
    candidate joined = *found;
    const view value = batch_view(graph, member, member->input_count);
    joined.input_count = 0;
    for (int i = 0; !is_root && i < found->input_count; i++)
        if (!views_are_same(&found->inputs[i], &value))
            joined.inputs[joined.input_count++] = found->inputs[i];
    for (size_t i = 0; i < member->input_count; i++) {
        const view input = joined.inputs[joined.input_count] = batch_view(graph, member, i);
        int at = 0;
        while (!views_are_same(&joined.inputs[at], &input))
            at++;
        joined.input_count += at == joined.input_count;
    }
    joined.members++;
    joined.steps += steps_of(member)->step_count;
    joined.scalars += steps_of(member)->scalar_count;
    const bool fits = joined.members <= MOST_MEMBERS && joined.steps <= MAP_MAX_STEPS &&
                      joined.scalars <= MAP_MAX_SCALARS && joined.input_count <= MAP_MAX_INPUTS;
    if (fits)
        *found = joined;
    return fits;
}

static bool is_worth_fusing(const node *member, const node *root, const candidate *found) {
    /* What is wanted a second time gets stored. Otherwise a loop that looks at its state each round
     * would redo all earlier rounds, in ever new pipelines. */
    if (member->was_fused && (member->is_held || !root->was_fused))
        return false;
    /* A reduction takes its shape from its inputs. */
    if (member->input_count == 0 && !node_is_elementwise(root))
        return false;
    return found->elements <= FEW_ELEMENTS ||
           found->elements <= layout_count(&member->outputs[0].array.layout);
}

static void begin_chain(const graph *graph, const node *root, candidate *found) {
    layout shape;
    node_broadcast_inputs(root, &shape);
    found->elements = MAX(layout_count(&shape), layout_count(&root->outputs[0].array.layout));
    try_to_join(graph, root, true, found);
}

static void tell_producers(const node *reader, const scheduled *plan, candidate *candidates) {
    const scheduled *own = &plan[reader->position];
    for (size_t i = 0; i < reader->input_count; i++) {
        const node *producer = producer_of(&reader->inputs[i]);
        if (!producer)
            continue;
        candidate *of = &candidates[producer->position];
        of->must_be_stored |=
            reader->definition->fusion == FUSES_NOT ||
            (of->has_reader && of->reader != own->root) ||
            !arrays_are_same(&reader->inputs[i].array, &producer->outputs[0].array);
        of->has_reader = true;
        of->reader = own->root;
    }
}

vkern_status chains_find(const graph *graph, scheduled *plan) {
    candidate *candidates = calloc(graph->batch.count, sizeof *candidates);
    if (!candidates)
        return FAIL_HOST_MEMORY();
    for (uint32_t i = (uint32_t)graph->batch.count; i-- > 0;) {
        const node *each = graph->batch.items[i];
        const candidate *own = &candidates[i];
        const bool joins =
            node_is_elementwise(each) && !each->is_target && own->has_reader &&
            !own->must_be_stored &&
            is_worth_fusing(each, graph->batch.items[own->reader], &candidates[own->reader]) &&
            try_to_join(graph, each, false, &candidates[own->reader]);
        plan[i].root = joins ? own->reader : i;
        if (!joins && each->definition->fusion != FUSES_NOT)
            begin_chain(graph, each, &candidates[i]);
        tell_producers(each, plan, candidates);
    }
    free(candidates);
    return VKERN_OK;
}

typedef struct splicer {
    const graph *graph;
    const scheduled *plan;
    chain *chain;
    int count;
    const node *members[MOST_MEMBERS];
    term values[MOST_MEMBERS];
} splicer;

static term splice(splicer *state, const node *member) {
    for (int i = 0; i < state->count; i++)
        if (state->members[i] == member)
            return state->values[i];
    term inputs[MAP_MAX_INPUTS];
    for (size_t i = 0; i < member->input_count; i++) {
        const node *producer = producer_of(&member->inputs[i]);
        if (producer && state->plan[producer->position].root != producer->position) {
            inputs[i] = splice(state, producer);
        } else {
            const view stored = batch_view(state->graph, member, i);
            inputs[i] = chain_input(state->chain, &stored);
        }
    }
    const elementwise *own = member->attributes;
    state->members[state->count] = member;
    return state->values[state->count++] =
               builder_splice(&state->chain->builder, &own->steps, own->scalars, inputs);
}

term chains_build(const graph *graph, const scheduled *plan, const node *root, chain *chain) {
    splicer state;
    state.graph = graph;
    state.plan = plan;
    state.chain = chain;
    state.count = 0;
    chain_begin(chain);
    return splice(&state, root);
}
