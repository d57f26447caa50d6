/* What the files that run a graph share. A batch is the nodes that leave together, in the order of
 * their calls. All here needs the graph's lock. */
#ifndef GRAPH_BATCH_H
#define GRAPH_BATCH_H

#include "graph/graph.h"

static inline bool node_is_elementwise(const node *of) {
    return of->definition->fusion == FUSES_ELEMENTWISE;
}

/* Other calls run even if nothing reads them, unless a kernel has computed them already. */
static inline bool node_may_be_dropped(const node *of) {
    return node_is_elementwise(of) || of->was_fused || of->is_bypassed;
}

/* To a cut that was postponed, it is held if it was then. */
static inline bool node_is_held(const graph *graph, const node *of) {
    return of->outputs[0].array.storage->handles > 0 || of->held_until > graph->cuts_run;
}

static inline node *producer_of(const edge *input) {
    return input->array.storage
               ? atomic_load_explicit(&input->array.storage->producer, memory_order_relaxed)
               : NULL;
}

/* Faults follow memory, so a new result that may have one takes some even without elements. */
static inline int64_t node_output_bytes(const node *of, size_t output) {
    return MAX(of->outputs[output].array.storage->bytes,
               (of->definition->traits & TRAIT_MAY_FAULT) != 0);
}

/* pending.c */

void pending_add(graph *graph, node *added);

/* For a node that has run, or never will. The elementwise nodes that only it read go with it. */
void pending_remove(graph *graph, node *removed);

/* Removes the elementwise nodes, and those that have failed, which nothing can read any more. */
void pending_sweep(graph *graph);

/* Says which nodes a batch is for. */
typedef bool node_test(const node *each, const void *context);

typedef struct demand {
    /* May be NULL. The nodes that pass, and all that follow from them, leave the graph. */
    node_test *test;
    const void *context;
    const vkern_array *array; /* may be NULL; it gets memory */
    node *call;               /* may be NULL; it runs last */
    bool is_required;         /* Otherwise what fails stays behind. */
    bool reports_own;
    uint64_t before_cut; /* If set, the test sees only the nodes before this postponed cut. */
} demand;

bool node_is_work(const node *each, const void *unused);

/* The second leaves the postponed cuts alone. */
vkern_status pending_run(graph *graph, const demand *wanted);
vkern_status pending_run_now(graph *graph, const demand *wanted);

/* Only compiles what it would be likely to run. */
void pending_compile(graph *graph, const demand *wanted);

/* channels_last.c */

extern const definition turn_back_definition;

static inline bool node_turns_back(const node *of) {
    return of->definition == &turn_back_definition;
}

/* The nodes that stand in for a call which meets values with their channels last, or should make
 * one. The second is NULL unless the first gives such a value. Both are NULL if the call is to stay
 * as it is. */
void channels_last_split(const node *called, node *stand_ins[2]);

/* postponed.c */

/* Sends the work to the GPU, now or as if now. */
void work_cut(graph *graph);
void cuts_catch_up(graph *graph);

/* schedule.c */

enum { GROUP_MAX_CHAINS = 32 };

/* The chains of one job, by the positions of their roots. It runs at the last of those. */
typedef struct group {
    int chain_count;
    uint32_t chains[GROUP_MAX_CHAINS];
    uint32_t stored; /* a bit for each whose value gets memory here */
    bool is_fused;   /* Otherwise it is one chain, which its root lowers. */
} group;

static inline bool group_has_chain(const group *of, uint32_t root) {
    bool found = false;
    for (int i = 0; i < of->chain_count; i++)
        found |= of->chains[i] == root;
    return found;
}

static inline bool group_stores(const group *of, uint32_t root) {
    bool found = false;
    for (int i = 0; i < of->chain_count; i++)
        found |= of->chains[i] == root && of->stored >> i & 1;
    return found;
}

/* By their positions. */
typedef struct group_set {
    int count;
    uint32_t of[4];
} group_set;

/* What a schedule says of one node. */
typedef struct scheduled {
    uint32_t root;    /* the position of its chain's last node */
    bool escapes;     /* Something may read it after the batch. */
    group_set groups; /* of a root: those that compute its chain; only one, if that stores it */
    const char *why_stored;
    group group; /* that runs here, if it has chains */
    bool is_lowered;
    size_t arena; /* from 1, or 0 for memory of its own */
    int64_t offset;
    scalar scalars[MAP_MAX_SCALARS]; /* that its group was lowered with */
    gpu_job job;
} scheduled;

/* Runs the graph's batch. On failure, *failed is the node that could not run, or stays NULL. */
vkern_status batch_run(graph *graph, bool spares_memory, node **failed);
void batch_compile(graph *graph);
void schedules_clear(graph *graph);

/* key.c. Gives each edge a slot, and writes down all that the schedule and the jobs depend on. */
vkern_status batch_describe(graph *graph, bool spares_memory);

/* An edge of a node in the batch, with the address that stands in for its slot's. */
view batch_view(const graph *graph, const node *of, size_t edge);

/* The same for all views of a storage; 0 for an edge that has none. */
uint32_t batch_first_slot(const graph *graph, const node *of, size_t edge);

/* One job serves one thread, and goes into one recording. */
static inline bool nodes_share_context(const node *a, const node *b) {
    return a->thread == b->thread && a->recording == b->recording;
}

/* chains.c. The first sets each node's root. The second gives the expression of a root's chain. */
vkern_status chains_find(const graph *graph, scheduled *plan);
term chains_build(const graph *graph, const scheduled *plan, const node *root, chain *chain);

/* fusion.c. Sets all of a plan that comes before `is_lowered`. */
typedef enum fusion_mode { FUSION_AS_USUAL, FUSION_SPARINGLY, FUSION_CUT_BY_CUT } fusion_mode;
vkern_status fusion_group(const graph *graph, fusion_mode mode, scheduled *plan);

/* expansion.c. For the cost, see nest_cost. The caller releases the job, on failure too. */
vkern_status group_cost(const graph *graph, const scheduled *plan, const group *of, double *cost);
vkern_status group_lower(const graph *graph, const scheduled *plan, const group *of,
                         lowering_mode mode, gpu_job *job);

/* Begins the job that stores a group's values. */
void group_begin_job(const graph *graph, const group *of, lowering_mode mode, encoder *encoder);

/* The view that one of its nodes writes, or all zeros. */
view group_written(const graph *graph, const group *of);

/* NULL without memory. The caller frees it. */
struct expansion *expansion_create(const graph *graph, const scheduled *plan, const group *of);

/* These make a hook that takes the result of `host`, which may be NULL for the first. That gives
 * the value of a node, and the second stores the group's. False if there is no such hook. */
bool expand_prologue(struct expansion *by, const node *host, const node *of, bound_nest *made);
bool expand_epilogue(struct expansion *by, const node *host, bound_nest *made);

/* hosting.c. The same for a group with a node that takes the rest as hooks. */
bool group_has_host(const graph *graph, const group *of);
vkern_status hosted_cost(const graph *graph, const scheduled *plan, const group *of,
                         bool takes_prologues, double *cost);
vkern_status hosted_lower(const graph *graph, const scheduled *plan, const group *of,
                          lowering_mode mode, gpu_job *job);

/* log.c */
void log_groups(const graph *graph, const scheduled *plan);
void log_refusal(const node *host, unsigned hooks, bool spills);

/* For VKERN_INSPECT, once the group at this node has run. */
void log_pipelines(graph *graph, const scheduled *plan, const node *root);

#endif
