/* What the files that run a graph share. A batch is the nodes that leave together, in the order of
 * their calls. All here needs the graph's lock. */
#ifndef GRAPH_BATCH_H
#define GRAPH_BATCH_H

#include "graph/graph.h"

static inline bool node_is_elementwise(const node *of) {
    return of->definition->fusion == FUSES_ELEMENTWISE;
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
} demand;

vkern_status pending_run(graph *graph, const demand *wanted);

/* schedule.c */

/* What a schedule says of one node. */
typedef struct scheduled {
    uint32_t root;     /* the position of the node in whose job it is computed */
    uint32_t last_use; /* the last such position that reads it */
    bool escapes;      /* Something may read it after the batch. */
    bool is_lowered;
    size_t arena; /* from 1, or 0 for memory of its own */
    int64_t offset;
    scalar scalars[MAP_MAX_SCALARS]; /* that its group was lowered with */
    gpu_job job;
} scheduled;

/* Runs the graph's batch. On failure, *failed is the node that could not run, or stays NULL. */
vkern_status batch_run(graph *graph, bool spares_memory, node **failed);
void schedules_clear(graph *graph);

/* key.c. Gives each edge a slot, and writes down all that the schedule and the jobs depend on. */
vkern_status batch_describe(graph *graph, bool spares_memory);

/* An edge of a node in the batch, with the address that stands in for its slot's. */
view batch_view(const graph *graph, const node *of, size_t edge);

/* fusion.c. The first sets each node's root, last use and whether it escapes. The second gives the
 * expression of a root's whole group. */
vkern_status fusion_group(const graph *graph, scheduled *plan);
term fusion_build(const graph *graph, const scheduled *plan, const node *root, chain *chain);

#endif
