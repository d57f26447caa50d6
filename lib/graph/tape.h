/* The tape follows memory, and not arrays. A gradient lies in its own memory as the value does in
 * that, so a view of one is the same view of the other, and views need no derivative. */
#ifndef GRAPH_TAPE_H
#define GRAPH_TAPE_H

#include "base/table.h"
#include "graph/temporaries.h"
#include "ops/observer.h"

enum { NO_SLOT = -1 };

/* An input or a result of a call. All zeros is one that was not given. */
typedef struct place {
    long slot; /* of its memory among those that the tape follows */
    vkern_dtype dtype;
    layout layout;
    int64_t offset;    /* in elements, from the start of the memory */
    vkern_array *kept; /* if a derivative reads the value */
    bool must_stay;    /* as that does, or a custom derivative may */
    uint64_t writes;   /* that the memory had seen by then */
} place;

typedef struct entry {
    operation_kind kind;
    const char *function;
    bool is_birth; /* the result's memory was not followed before */
    place result, *inputs;
    size_t input_count;
    operation_details details;
} entry;

typedef struct slot {
    storage *memory;   /* watched, and not held */
    uint64_t writes;   /* as far as the tape has heard of them */
    bool is_computed;  /* some entry writes to it */
    bool is_rewritten; /* one did so when it was followed already */
} slot;

struct vkern_tape {
    observer observer;
    atomic_int holders; /* the caller, and the thread that has it open */
    bool lacked_memory;
    long pauses;
    LIST_OF(slot) slots;
    table slot_by_storage;
    LIST_OF(entry) entries;
};

/* NO_SLOT if the tape does not follow it. */
long tape_find_slot(const vkern_tape *tape, const storage *memory);

/* Whether it holds something else than what the entries computed, beyond so many writes. */
static inline bool slot_is_stale(const slot *of, uint64_t known_writes) {
    return of->is_computed && of->memory->writes > of->writes + known_writes;
}

place place_of(long slot, const vkern_array *array);

static inline bool place_is_followed(const place *of) {
    return of->dtype && of->slot != NO_SLOT;
}

/* backward.c */

/* vkern_tape_gradients, which may leave NULL for a source that the target does not depend on. */
vkern_status tape_gradients(vkern_tape *tape, const vkern_array *target, const vkern_array *seed,
                            const vkern_array *const *sources, size_t count, bool makes_zeros,
                            vkern_array **gradients);

/* The way back through one entry. */
typedef struct pass {
    const vkern_tape *tape;
    struct slot_state *slots;
    const entry *entry;
    bool makes_zeros;
    const vkern_array *gradient; /* of its result */
    temporaries held;            /* until the next entry */
} pass;

/* Whether a source lies behind the input. */
bool pass_wants(const pass *pass, const place *input);

/* Adds to the gradient of an input, if that is wanted. The input broadcasts to the part's shape.
 * The part may become the gradient itself, so nobody writes to it afterwards. */
vkern_status pass_give(pass *pass, const place *input, vkern_operand part);

/* The rules. Each gives its inputs their parts. */

typedef vkern_status rule(pass *pass);

enum { KEEPS_RESULT = 1U << MAP_MAX_INPUTS };

/* rules.c. The values that an entry's rule reads: a bit for each input, and KEEPS_RESULT. */
unsigned rule_keeps(const entry *entry);
vkern_status rule_apply(pass *pass);

/* chains.c */
unsigned chain_keeps(const entry *entry);
rule derive_chain;

/* reductions.c. For one that is not linear. Its result's gradient has the reduced axes, with length
 * 1, and at least 32 bits. */
vkern_status spread_gradient(const chain_details *chain, const vkern_array *elements,
                             const vkern_array *of_result, vkern_array **of_elements);

/* products.c */
rule derive_matmul, derive_tensordot, derive_conv, derive_relu, derive_sigmoid;

/* moves.c */
rule derive_concatenate, derive_cumsum, derive_gather, derive_selection, derive_scatter_add,
    derive_overwrite;

/* norms.c */
rule derive_softmax, derive_layer_norm, derive_batch_norm, derive_label_loss;

#endif
