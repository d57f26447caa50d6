/* An operation is one definition, and a call of it is one node. */
#ifndef GRAPH_DEFINITION_H
#define GRAPH_DEFINITION_H

#include "base/numbers.h"
#include "graph/array.h"
#include "kernels/map/map.h"
#include "kernels/nest/nest.h"

typedef struct node node;

/* A node's input or output. It holds nothing, and has no storage where it is not given. */
typedef struct edge {
    vkern_array array;
    bool is_new;      /* an output that the call allocates */
    bool is_constant; /* an output that is state, and that no gradient passes */

    /* A tape's. */
    bool is_followed;
    bool is_kept;    /* so `array` serves as a handle */
    bool must_stay;  /* as that must, or as a custom derivative needs */
    uint64_t writes; /* that the memory had seen by then */
} edge;

/* A node, or a group of them that is fused, on its way to a job. */
typedef struct lowering {
    encoder *encoder;
    const node *node;
    const void *attributes;
    view *inputs, *outputs; /* which it may change */
    chain *chain;           /* in place of the inputs, for a definition that fuses */
    term elements;
} lowering;

typedef enum fusion {
    FUSES_NOT,
    /* The attributes of these two begin with an `elementwise`. Deferred elementwise inputs join
     * that expression. The second is itself one, and is not computed unless something needs it. */
    FUSES_INPUTS,
    FUSES_ELEMENTWISE
} fusion;

/* An expression of all a node's inputs. The scalars are no part of a schedule's key. */
typedef struct elementwise {
    expression steps;
    scalar scalars[MAP_MAX_SCALARS];
} elementwise;

typedef enum trait {
    TRAIT_MAY_FAULT = 1,       /* It checks indices, even for a result without elements. */
    TRAIT_CHANGES_OUTPUTS = 2, /* They keep a part of what they held. */
    TRAIT_LOWERED_ANEW = 4,    /* Its attributes point to things, so its job is not kept. */
    TRAIT_AT_ONCE = 8          /* It is never deferred. */
} trait;

/* Beside a bit for each of the first six inputs. With the second, followed inputs must not change.
 */
enum { KEEPS_RESULT = 1U << MAP_MAX_INPUTS, KEEPS_UNCHANGED = 2 * KEEPS_RESULT };

/* How a node's elements come about in a loop nest. */
typedef struct nesting {
    layout shape;      /* the result's, or with a loop that of what it reduces */
    unsigned reduced;  /* a bit for each axis of that which takes a loop */
    bool unrolls;      /* It gains if a short last axis is written out. */
    bool is_preferred; /* to its own lowering, even where it is alone */
} nesting;

/* How a node's own kernel takes hooks: see kernels/nest/hook.h. Its result always may have one. */
typedef struct hosting {
    unsigned inputs;      /* a bit for each of the first two that it reads about once */
    int64_t vector, held; /* as a rule, the elements of a unit and of an invocation */
    int64_t row_length;   /* of the rows that an epilogue may reduce; 0 for none */
} hosting;

struct pass;      /* see gradient.h */
struct expansion; /* see expansion.h */

typedef struct definition {
    const char *name;
    /* For messages. With `lists_inputs`, the one name of them all. */
    const char *input_names[MAP_MAX_INPUTS];
    bool lists_inputs;
    fusion fusion;
    unsigned traits;
    size_t plain_bytes; /* With TRAIT_LOWERED_ANEW, so many of the attributes hold no pointer. */

    /* Refuses what cannot run, and calls node_gives for each output. It brings the attributes to
     * one form, since they are compared as bytes. NULL takes existing outputs as they are. */
    vkern_status (*infer)(node *node);

    /* Adds problems to the job. That may depend only on the attributes, and on the views' layouts,
     * alignments and overlaps. Without TRAIT_MAY_FAULT, some output has elements. NULL for an
     * operation that runs as others, and that only a tape takes as one. */
    vkern_status (*lower)(const lowering *to);

    /* NULL if it cannot be part of a loop nest. It adds the steps for the result's element with
     * this row-major index. Without a loop, those give the same bits wherever they stand. */
    nest_value (*expand)(struct expansion *into, const node *of, const affine *index);
    /* May be NULL. Whether this node can, and how, if it is not plainly elementwise. */
    bool (*nests)(const node *of, nesting *how);
    /* For one that so writes only a part of its output. An index is then one in `how->shape`, and
     * this gives the row-major one of its place in the output. */
    affine (*place)(struct expansion *into, const node *of, const affine *index);

    /* May be NULL. Whether a node that does not nest takes hooks, and how. */
    bool (*hosts)(const node *of, hosting *how);
    /* May be NULL. Whether one job can compute a node and the next, which reads all that a hook
     * makes of the first's result, without storing that. The second does so; `inner` is the hook's
     * view. */
    bool (*joins)(const node *first, const node *second);
    vkern_status (*lower_joined)(const lowering *first, const view *inner, const lowering *second);

    /* May be NULL. Just before the node runs, it may put another in its place: see graph_replace.
     */
    bool (*rewrite)(node *node);

    /* May be NULL. When it is called, it may give a node that is to compute its value in its place:
     * see graph_create_stand_in. */
    node *(*find_stand_in)(const node *of);

    /* May be NULL. Whether its result should have its channels last: see channels_last.c. Its
     * `lower` then takes that from lowered_result. */
    bool (*turns)(const node *of, bool first_input_is_last);
    /* May be NULL. For one that is the same operation on arrays whose axis 1 has moved to the end,
     * once this has moved the axes in its attributes. */
    void (*turn_axes)(node *of);

    /* NULL if it has none. It gives each input its part, by calls of other operations. Those may
     * read the values that the next two name. */
    vkern_status (*gradient)(struct pass *pass);
    unsigned keeps;
    unsigned (*also_keeps)(const node *node);

    /* For an operation on the host's state, in a replay. The first makes the node that a call would
     * make now, and moves that state on. The second takes that back. */
    vkern_status (*renew)(const node *recorded, node **renewed);
    void (*retract)(const node *renewed);

    void (*release)(void *attributes); /* may be NULL */
} definition;

struct node {
    const definition *definition;
    const char *function; /* the public one */
    vkern_device *device;
    void *attributes;
    size_t attribute_bytes, input_count, output_count;
    edge *outputs;
    bool is_turned;     /* Its result is described with axis 1 at the end. */
    atomic_int holders; /* the graph while it is pending, a tape, a recording */

    /* The rest is under the graph's lock. */
    node *older, *newer;
    uint64_t thread;
    struct vkern_recording *recording;
    int64_t bytes;    /* that it reads and writes, unless it is elementwise */
    bool writes;      /* to an array that exists */
    bool was_fused;   /* A kernel has computed it on the way to something else. */
    bool is_bypassed; /* What it was called for goes without it, so only a demand computes it. */
    bool has_failed;  /* to be computed, which is then left to those who need it */
    uint64_t cut, held_until;   /* the cuts that were postponed before it, and while it was held */
    uint64_t reached_in, batch; /* the last search and the last batch that took it */
    bool is_target, is_held, is_read_later; /* as that batch found it */
    uint32_t position, first_edge, uses;

    edge inputs[];
};

/* A call, before it is a node. */
typedef struct call {
    const char *function;
    const definition *definition;
    vkern_device *device; /* may be NULL if there is an input or an existing output */
    const void *attributes;
    size_t attribute_bytes;
    const vkern_array *const *inputs; /* some may be NULL */
    size_t input_count;
    vkern_array **outputs; /* by the rule for outputs */
    size_t output_count;   /* 0 counts as 1 */
    bool is_lazy;          /* It is deferred even if it reads memory that others can see. */
    bool is_turned;
} call;

#define ATTRIBUTES(value) .attributes = &(value), .attribute_bytes = sizeof(value)
#define INPUTS(...)                                                                                \
    .inputs = (const vkern_array *[]){__VA_ARGS__},                                                \
    .input_count = COUNT_OF(((const vkern_array *[]){__VA_ARGS__}))

/* Checks the call. The node takes over what the attributes hold, on failure too. */
vkern_status node_create(const call *call, node **created);
void node_release(node *of);

/* Of one that is not in the graph, and whose attributes hold nothing. NULL without memory. */
node *node_copy(const node *of);

/* NULL for one that is not given. */
static inline const vkern_array *node_input(const node *of, size_t input) {
    return of->inputs[input].array.storage ? &of->inputs[input].array : NULL;
}

static inline const vkern_array *node_existing_output(const node *of, size_t output) {
    return of->outputs[output].is_new ? NULL : &of->outputs[output].array;
}

/* The first result, with its axes as `infer` gave them. */
static inline view lowered_result(const lowering *to) {
    view result = to->outputs[0];
    result.layout = to->node->is_turned ? layout_with_channels_at_1(&result.layout) : result.layout;
    return result;
}

/* Says what an output is to be, and checks one that exists. */
vkern_status node_gives(node *of, size_t output, vkern_dtype dtype, const layout *shape);

/* The shape that all inputs broadcast to. */
vkern_status node_broadcast_inputs(const node *of, layout *shape);

bool node_nests(const node *of, nesting *how);
bool node_hosts(const node *of, hosting *how);

/* Whether an output, in that view, loses the faults of its old value. */
bool node_overwrites(const node *of, size_t output, const view *elements);

typedef enum lowering_mode {
    LOWERS_AS_USUAL,
    LOWERS_SPARINGLY, /* with the least memory */
    LOWERS_BY_GUESS   /* only to learn its pipelines */
} lowering_mode;

void node_begin_job(const node *of, lowering_mode mode, encoder *encoder);

/* Builds its job from the views of its edges, or from the chain. The caller releases the job, on
 * failure too. */
vkern_status node_lower(const node *of, view *views, chain *chain, term elements,
                        lowering_mode mode, gpu_job *job);

#endif
