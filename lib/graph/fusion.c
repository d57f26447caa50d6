/* Joining chains into groups, each of which is one loop nest, or a heavy kernel with its hooks.
 *
 * From the last group back, each gets the cheapest of three: it is computed again in every group
 * that reads it, the first of those stores it for the others, or it stays apart. Values with a
 * single reader have their turn first, so that a shared one is judged with all that it is made of.
 * One that stays apart may merge with a later one that reads the same memory. What is possible, and
 * what it costs, is found by building the nests. */
#include "graph/batch.h"

#include <math.h>

/* A group looks no further for one to merge with, since its inputs must live until then. */
enum { FARTHEST_SIBLING = 8 };

/* What is known of a chain, under the position of its root; and of the group that runs there. */
typedef struct chain_facts {
    group_set readers;
    uint32_t first_reader;
    bool has_many_readers, fuses, must_be_stored;
    bool runs_once;   /* of a group with a loop, a host or a gather */
    uint32_t context; /* It changes with the thread and the recording. */
    uint64_t sources; /* of a group: a bit for a hash of each storage that it reads or makes */
    double cost;      /* of a group; 0 until it is asked for */
} chain_facts;

typedef struct fuser {
    vkern_status status;
    const graph *graph;
    scheduled *plan;
    chain_facts *facts;
    bool stores_several; /* Otherwise a failure belongs to one value, and each takes memory late. */
    bool takes_prologues;
} fuser;

static bool set_has(const group_set *set, uint32_t position) {
    bool found = false;
    for (int i = 0; i < set->count; i++)
        found |= set->of[i] == position;
    return found;
}

static bool set_add(group_set *set, uint32_t position) {
    const bool is_new = !set_has(set, position);
    if (is_new && set->count == (int)COUNT_OF(set->of))
        return false;
    if (is_new)
        set->of[set->count++] = position;
    return true;
}

static double cost_of(fuser *fuser, const group *of) {
    double cost = INFINITY;
    if (fuser->status == VKERN_OK)
        fuser->status =
            group_has_host(fuser->graph, of)
                ? hosted_cost(fuser->graph, fuser->plan, of, fuser->takes_prologues, &cost)
                : group_cost(fuser->graph, fuser->plan, of, &cost);
    return cost;
}

static double present_cost(fuser *fuser, uint32_t position) {
    chain_facts *own = &fuser->facts[position];
    const group *of = &fuser->plan[position].group;
    if (own->cost == 0)
        own->cost = own->fuses ? cost_of(fuser, of) : INFINITY;
    return own->cost;
}

static bool add_chain(group *to, uint32_t root, bool is_stored) {
    int at = 0;
    while (at < to->chain_count && to->chains[at] != root)
        at++;
    if (at == GROUP_MAX_CHAINS)
        return false;
    to->chain_count = MAX(to->chain_count, at + 1);
    to->chains[at] = root;
    to->stored |= (uint32_t)is_stored << at;
    to->is_fused = true;
    return true;
}

/* Of the group at `at`, which stores its last chain alone. */
static bool add_chains(const fuser *fuser, group *to, uint32_t at, bool is_stored) {
    const group *from = &fuser->plan[at].group;
    bool fits = true;
    for (int i = 0; i < from->chain_count; i++)
        fits &= add_chain(to, from->chains[i], from->stored >> i & 1 && is_stored);
    return fits;
}

/* What the reader would then cost. */
static double cost_with(fuser *fuser, uint32_t reader, uint32_t at, bool is_stored) {
    group larger = fuser->plan[reader].group;
    return isfinite(present_cost(fuser, reader)) && add_chains(fuser, &larger, at, is_stored)
               ? cost_of(fuser, &larger)
               : INFINITY;
}

static void dissolve(fuser *fuser, uint32_t at, const group_set *readers, const double *costs,
                     bool is_stored) {
    group *old = &fuser->plan[at].group;
    for (int i = 0; i < readers->count; i++) {
        add_chains(fuser, &fuser->plan[readers->of[i]].group, at, is_stored);
        fuser->facts[readers->of[i]].cost = costs[i];
        fuser->facts[readers->of[i]].sources |= fuser->facts[at].sources;
        fuser->facts[readers->of[i]].runs_once |= fuser->facts[at].runs_once;
    }
    for (int i = 0; i < old->chain_count; i++)
        fuser->plan[old->chains[i]].groups = *readers;
    *old = (group){0};
}

static bool has_new_reader(const fuser *fuser, const chain_facts *own) {
    bool found = false;
    for (int i = 0; i < own->readers.count; i++)
        found |= !fuser->graph->batch.items[own->readers.of[i]]->was_fused;
    return found;
}

/* NULL if it need not be. */
static const char *why_stored(const fuser *fuser, const node *root) {
    const chain_facts *own = &fuser->facts[root->position];
    if (root->writes || own->readers.count == 0 ||
        (root->is_target && (root->is_read_later || node_is_elementwise(root))))
        return "it is a result";
    if (!own->fuses)
        return "its kernel is its own";
    /* As in a chain: see is_worth_fusing. */
    if (root->was_fused && (root->is_held || has_new_reader(fuser, own)))
        return "it is wanted again";
    /* Taken again, a sum might come in another order, a heavy kernel would cost too much, and a
     * fault would be told twice. It is told to the thread that the job runs for. */
    if (own->runs_once && (fuser->plan[root->position].escapes || own->readers.count > 1 ||
                           fuser->facts[own->first_reader].context != own->context))
        return "it is computed only once";
    return own->has_many_readers ? "many kernels read it" : NULL;
}

static const char *why_not_fused(const fuser *fuser, const chain_facts *own, double cost) {
    for (int i = 0; i < own->readers.count; i++)
        if (!fuser->facts[own->readers.of[i]].fuses)
            return "a kernel that fuses nothing reads it";
    return isfinite(cost) ? "that costs less than computing it again"
                          : "it does not fit the kernel that reads it";
}

static void begin_group(fuser *fuser, const node *root) {
    const uint32_t at = root->position;
    scheduled *plan = &fuser->plan[at];
    nesting how;
    const bool nests = node_nests(root, &how), hosts = node_hosts(root, &(hosting){0});
    fuser->facts[at].fuses = nests || hosts;
    fuser->facts[at].runs_once =
        hosts || how.reduced != 0 || root->definition->traits & TRAIT_MAY_FAULT;
    plan->groups = (group_set){1, {at}};
    plan->group = (group){1, {at}, 1, false};
    plan->group.is_fused = nests && how.is_preferred && isfinite(present_cost(fuser, at));
}

static void place_group(fuser *fuser, const node *root, bool may_be_shared) {
    const uint32_t at = root->position;
    scheduled *plan = &fuser->plan[at];
    chain_facts *own = &fuser->facts[at];
    plan->why_stored = why_stored(fuser, root);
    own->must_be_stored = plan->why_stored != NULL;
    if (!own->fuses || (!may_be_shared && (root->uses > 1 || own->must_be_stored)))
        return;
    const group_set *readers = &own->readers;
    double costs[COUNT_OF(readers->of)], again = own->must_be_stored ? INFINITY : 0;
    for (int i = 0; i < readers->count && isfinite(again); i++) {
        costs[i] = cost_with(fuser, readers->of[i], at, false);
        again =
            isfinite(costs[i]) ? again + costs[i] - present_cost(fuser, readers->of[i]) : INFINITY;
    }
    const uint32_t first = own->first_reader;
    const bool may_be_beside = readers->count > !own->must_be_stored && fuser->stores_several &&
                               fuser->facts[first].context == own->context;
    const double with_store = may_be_beside ? cost_with(fuser, first, at, true) : INFINITY;
    const double beside = isfinite(with_store) ? with_store - present_cost(fuser, first) : INFINITY;
    if (!own->must_be_stored)
        plan->why_stored = why_not_fused(fuser, own, again);
    if (isinf(fmin(again, beside)) || present_cost(fuser, at) < fmin(again, beside))
        return;
    if (beside <= again)
        dissolve(fuser, at, &(group_set){1, {first}}, &with_store, true);
    else
        dissolve(fuser, at, readers, costs, false);
}

static bool is_stored(const fuser *fuser, uint32_t root) {
    return group_stores(&fuser->plan[fuser->plan[root].groups.of[0]].group, root);
}

static void tell_producers(fuser *fuser, const node *reader) {
    const scheduled *own = &fuser->plan[reader->position];
    const group_set *groups = &fuser->plan[own->root].groups;
    /* One that is not stored and can still be asked for stays pending, and needs its inputs then.
     */
    const bool stays =
        own->escapes && (own->root != reader->position || !is_stored(fuser, own->root));
    for (size_t i = 0; i < reader->input_count; i++) {
        const node *producer = producer_of(&reader->inputs[i]);
        if (!producer)
            continue;
        chain_facts *of = &fuser->facts[producer->position];
        fuser->plan[producer->position].escapes |= stays;
        for (int j = 0; j < groups->count; j++) {
            of->first_reader =
                of->readers.count ? MIN(of->first_reader, groups->of[j]) : groups->of[j];
            of->has_many_readers |= !set_add(&of->readers, groups->of[j]);
        }
    }
}

static void note_sources(fuser *fuser, const node *of) {
    const group_set *groups = &fuser->plan[fuser->plan[of->position].root].groups;
    for (size_t edge = 0; edge <= of->input_count; edge++)
        for (int i = 0; i < groups->count; i++)
            fuser->facts[groups->of[i]].sources |= UINT64_C(1)
                                                   << batch_first_slot(fuser->graph, of, edge) % 64;
}

/* The last position at which the group can run. */
static uint32_t latest_place(const fuser *fuser, uint32_t position) {
    const group *of = &fuser->plan[position].group;
    uint32_t latest = UINT32_MAX;
    for (int i = 0; i < of->chain_count; i++) {
        const chain_facts *own = &fuser->facts[of->chains[i]];
        for (int j = 0; of->stored >> i & 1 && j < own->readers.count; j++)
            if (own->readers.of[j] != position)
                latest = MIN(latest, own->has_many_readers ? position : own->readers.of[j]);
    }
    return latest;
}

/* What only these two read need not be stored any more. */
static bool merged(const fuser *fuser, uint32_t early, uint32_t late, group *both) {
    const group *from = &fuser->plan[early].group;
    *both = fuser->plan[late].group;
    bool fits = true;
    for (int i = 0; i < from->chain_count; i++) {
        const chain_facts *own = &fuser->facts[from->chains[i]];
        const int others =
            own->readers.count - set_has(&own->readers, early) - set_has(&own->readers, late);
        const bool is_needed =
            own->must_be_stored || others > 0 || fuser->plan[from->chains[i]].escapes;
        fits &= add_chain(both, from->chains[i], from->stored >> i & 1 && is_needed);
    }
    return fits;
}

static void rename_in(group_set *set, uint32_t from, uint32_t to) {
    const group_set old = *set;
    set->count = 0;
    for (int i = 0; i < old.count; i++)
        set_add(set, old.of[i] == from ? to : old.of[i]);
}

static bool try_to_merge(fuser *fuser, uint32_t early, uint32_t late) {
    chain_facts *a = &fuser->facts[early], *b = &fuser->facts[late];
    group both;
    if (!b->fuses || !(a->sources & b->sources) || a->context != b->context ||
        !merged(fuser, early, late, &both))
        return false;
    const double cost = cost_of(fuser, &both);
    if (isinf(cost) || cost >= present_cost(fuser, early) + present_cost(fuser, late))
        return false;
    fuser->plan[late].group = both;
    fuser->plan[early].group = (group){0};
    b->cost = cost;
    b->sources |= a->sources;
    for (uint32_t i = 0; i <= early; i++) {
        rename_in(&fuser->plan[i].groups, early, late);
        rename_in(&fuser->facts[i].readers, early, late);
    }
    return true;
}

static void merge_with_sibling(fuser *fuser, uint32_t early) {
    if (!fuser->plan[early].group.chain_count || !fuser->facts[early].fuses ||
        !fuser->stores_several)
        return;
    const uint32_t latest =
        MIN(latest_place(fuser, early), (uint32_t)fuser->graph->batch.count - 1);
    for (uint32_t late = early + 1, seen = 0; late <= latest && seen < FARTHEST_SIBLING; late++) {
        seen += fuser->plan[late].group.chain_count > 0;
        if (fuser->plan[late].group.chain_count && try_to_merge(fuser, early, late))
            return;
    }
}

static void walk_back(fuser *fuser, bool is_second) {
    const size_t count = fuser->graph->batch.count;
    for (size_t i = 0; i < count; i++) {
        fuser->facts[i].readers.count = 0;
        fuser->facts[i].has_many_readers = false;
    }
    for (size_t i = count; i-- > 0;) {
        const node *each = fuser->graph->batch.items[i];
        fuser->plan[i].escapes |= each->is_read_later;
        if (fuser->plan[i].root == i && !is_second)
            begin_group(fuser, each);
        if (fuser->plan[i].group.chain_count > 0)
            place_group(fuser, each, is_second);
        if (is_second)
            merge_with_sibling(fuser, (uint32_t)i);
        else
            note_sources(fuser, each);
        tell_producers(fuser, each);
    }
}

vkern_status fusion_group(const graph *graph, fusion_mode mode, scheduled *plan) {
    node *const *nodes = graph->batch.items;
    TRY(chains_find(graph, plan));
    fuser fuser = {VKERN_OK, graph, plan, calloc(graph->batch.count, sizeof(chain_facts)),
                   .stores_several = mode != FUSION_SPARINGLY};
    if (!fuser.facts)
        return FAIL_HOST_MEMORY();
    for (size_t i = 1; i < graph->batch.count; i++)
        fuser.facts[i].context =
            fuser.facts[i - 1].context +
            (!nodes_share_context(nodes[i - 1], nodes[i]) ||
             (mode == FUSION_CUT_BY_CUT && nodes[i - 1]->cut != nodes[i]->cut));
    walk_back(&fuser, false);
    walk_back(&fuser, true);
    /* Groups have grown since their turn. What is no epilogue by now may become a prologue. */
    fuser.takes_prologues = true;
    for (size_t i = graph->batch.count; i-- > 0;)
        merge_with_sibling(&fuser, (uint32_t)i);
    free(fuser.facts);
    return fuser.status;
}
