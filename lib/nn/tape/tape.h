/* The tape follows memory, and not arrays. A gradient lies in its own memory as the value does in
 * that, so a view of one is the same view of the other, and views need no derivative. */
#ifndef NN_TAPE_TAPE_H
#define NN_TAPE_TAPE_H

#include "base/table.h"
#include "nn/temporaries.h"
#include "ops/observer.h"

enum { NO_SLOT = -1 };

/* An input or a result of a call. All zeros is one that was not given. */
typedef struct place {
    long slot; /* of its memory among those that the tape follows */
    vkern_dtype dtype;
    layout layout;
    int64_t offset;    /* in elements, from the start of the memory */
    vkern_array *kept; /* if a derivative needs the value */
    uint64_t writes;   /* that the memory had seen by then */
} place;

typedef struct entry {
    operation_kind kind;
    const char *function;
    write_kind write;
    place result, *inputs;
    size_t input_count;
    operation_details details;
} entry;

struct vkern_tape {
    observer observer;
    atomic_int holders; /* the caller, and the thread that has it open */
    bool lacked_memory;
    LIST_OF(storage *) slots; /* watched, and not held */
    table slot_by_storage;
    LIST_OF(entry) entries;
};

/* NO_SLOT if the tape does not follow it. */
long tape_find_slot(const vkern_tape *tape, const storage *memory);

place place_of(long slot, const vkern_array *array);

static inline bool place_is_followed(const place *of) {
    return of->dtype && of->slot != NO_SLOT;
}

/* backward.c */

/* The way back through one entry. */
typedef struct pass {
    const vkern_tape *tape;
    struct slot_state *slots;
    const entry *entry;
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

/* products.c */
rule derive_matmul, derive_tensordot, derive_conv, derive_relu;

/* moves.c */
rule derive_concatenate, derive_cumsum, derive_gather, derive_selection, derive_scatter_add,
    derive_overwrite;

/* norms.c */
rule derive_softmax, derive_layer_norm, derive_batch_norm;

#endif
