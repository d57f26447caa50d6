/* Fusion groups. An elementwise node is computed inside the kernel that reads it, if only one does
 * and the two fit one expression. */
#include "graph/batch.h"

/* Some nodes add no step, such as a cast to the same type. */
enum { MOST_MEMBERS = 2 * MAP_MAX_STEPS };

/* Up to this many elements, a dispatch costs more than computing a broadcast value again and again.
 */
enum { FEW_ELEMENTS = 1 << 16 };

/* What the batch's groups have found out of a node. Groups are known by their root's position. */
typedef struct candidate {
    bool has_reader, must_be_stored;
    uint32_t reader;

    /* Of the group whose root it is. */
    int members, steps, scalars, input_count;
    int64_t elements;
    view inputs[2 * MAP_MAX_INPUTS];
} candidate;

static const expression *steps_of(const node *of) {
    return &((const elementwise *)of->attributes)->steps;
}

/* Adds the node to the group, where its inputs take the place of its value. */
static bool try_to_join(const graph *graph, const node *member, bool is_root, candidate *group) {
    candidate joined = *group;
    const view value = batch_view(graph, member, member->input_count);
    joined.input_count = 0;
    for (int i = 0; !is_root && i < group->input_count; i++)
        if (!views_are_same(&group->inputs[i], &value))
            joined.inputs[joined.input_count++] = group->inputs[i];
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
        *group = joined;
    return fits;
}

static bool is_worth_fusing(const node *member, const node *root, const candidate *group) {
    /* What is wanted a second time gets stored. Otherwise a loop that looks at its state each round
     * would redo all earlier rounds, in ever new pipelines. */
    if (member->was_fused && (member->is_held || !root->was_fused))
        return false;
    /* A reduction takes its shape from its inputs. */
    if (member->input_count == 0 && !node_is_elementwise(root))
        return false;
    return group->elements <= FEW_ELEMENTS || steps_of(member)->step_count <= 1 ||
           group->elements <= 4 * layout_count(&member->outputs[0].array.layout);
}

static void begin_group(const graph *graph, const node *root, candidate *group) {
    layout shape;
    node_broadcast_inputs(root, &shape);
    group->elements = MAX(layout_count(&shape), layout_count(&root->outputs[0].array.layout));
    try_to_join(graph, root, true, group);
}

static void tell_producers(const node *reader, scheduled *plan, candidate *candidates) {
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
        plan[producer->position].last_use = MAX(plan[producer->position].last_use, own->root);
        /* One that is fused and can still be asked for stays pending, and needs its inputs then. */
        plan[producer->position].escapes |= own->escapes && own->root != reader->position;
    }
}

vkern_status fusion_group(const graph *graph, scheduled *plan) {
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
        plan[i].last_use = MAX(plan[i].last_use, i);
        plan[i].escapes |= each->is_read_later;
        if (!joins && each->definition->fusion != FUSES_NOT)
            begin_group(graph, each, &candidates[i]);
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

static term splice(splicer *group, const node *member) {
    for (int i = 0; i < group->count; i++)
        if (group->members[i] == member)
            return group->values[i];
    term inputs[MAP_MAX_INPUTS];
    for (size_t i = 0; i < member->input_count; i++) {
        const node *producer = producer_of(&member->inputs[i]);
        if (producer && group->plan[producer->position].root != producer->position) {
            inputs[i] = splice(group, producer);
        } else {
            const view stored = batch_view(group->graph, member, i);
            inputs[i] = chain_input(group->chain, &stored);
        }
    }
    const elementwise *own = member->attributes;
    group->members[group->count] = member;
    return group->values[group->count++] =
               builder_splice(&group->chain->builder, &own->steps, own->scalars, inputs);
}

term fusion_build(const graph *graph, const scheduled *plan, const node *root, chain *chain) {
    splicer group;
    group.graph = graph;
    group.plan = plan;
    group.chain = chain;
    group.count = 0;
    chain_begin(chain);
    return splice(&group, root);
}
