/* A tape keeps the nodes that a gradient may pass through. It follows memory, and not arrays: a
 * gradient has the layout of its value, so a view of one is the same view of the other, and views
 * need no derivative. */
#ifndef GRAPH_TAPE_H
#define GRAPH_TAPE_H

#include "base/table.h"
#include "graph/definition.h"
#include <vkern/tape.h>

enum { NO_SLOT = -1 };

/* One output of a node. */
typedef struct entry {
    node *node;
    const edge *result;
    long slot;
    bool is_birth; /* the result's memory was not followed before */
} entry;

typedef struct slot {
    storage *memory;   /* watched, and not held */
    uint64_t writes;   /* as far as the tape has heard of them */
    bool is_computed;  /* some entry writes to it */
    bool is_rewritten; /* one did so when it was followed already */
} slot;

struct vkern_tape {
    atomic_int holders; /* the caller, and the thread that has it open */
    bool lacked_memory;
    long pauses;
    LIST_OF(slot) slots;
    table slot_by_storage;
    LIST_OF(entry) entries;
};

/* Whether this thread has a tape open that is not paused. */
bool tape_is_listening(void);

/* Before a call, and after it has succeeded. */
void tape_look_ahead(const node *next);
void tape_note(node *done);

/* After a write by the host. */
void tape_note_constants(const vkern_array *target);

/* NO_SLOT if the tape does not follow it. */
long tape_find_slot(const vkern_tape *tape, const storage *memory);

/* Whether it holds something else than what the entries computed. */
static inline bool slot_is_stale(const slot *of) {
    return of->is_computed && of->memory->writes > of->writes;
}

/* backward.c. vkern_tape_gradients, which may leave NULL for a source that the target does not
 * depend on. */
vkern_status tape_gradients(vkern_tape *tape, const vkern_array *target, const vkern_array *seed,
                            const vkern_array *const *sources, size_t count, bool makes_zeros,
                            vkern_array **gradients);

#endif
