/* What the files of this folder share. They run the template with what is known of each value, and
 * write down the instructions that must wait for the GPU. */
#ifndef SPIRV_FOLD_FOLDER_H
#define SPIRV_FOLD_FOLDER_H

#include "base/table.h"
#include "spirv/spirv.h"

typedef enum value_form {
    FORM_UNSET,    /* as a variable starts */
    FORM_KNOWN,    /* a bool or a number of 32 bits, in `bits` */
    FORM_COMPUTED, /* `id` has its bits, in the type `bits`: a cast is written only where needed */
    FORM_PARTS,    /* a composite, whose parts start at `bits`; `id` is set if it is a constant */
    FORM_POINTER   /* to the cell `bits`, and unless `id` is 0, to its component `id` - 1 */
} value_form;

typedef struct value {
    uint32_t type; /* of a pointer, that of what starts in its cell */
    value_form form;
    uint32_t id, bits;
} value;

typedef struct id_facts {
    const uint32_t *definition; /* of a type, a function or a label */
    value value;
    bool is_global, is_precise;
} id_facts;

/* A scalar or a vector in a variable. */
typedef struct cell {
    value content;
    uint32_t stamp; /* of the last search that has met it */
} cell;

typedef struct cell_change {
    uint32_t cell;
    value before;
} cell_change;

enum { FOLD_MAX_OPERANDS = 16 };

typedef struct folder {
    vkern_status status; /* After a failure, all steps do nothing of use, and no harm. */
    id_facts *ids;
    uint32_t first_new_id, next_id;
    word_list precise_ids, constants, code; /* what the result has beyond the template's head */
    table constant_ids;
    LIST_OF(value) parts;
    LIST_OF(cell) cells;

    /* The stores to the first so many cells, which a branch or a loop will have to take back. */
    LIST_OF(cell_change) journal;
    size_t journaled_cells;
    uint32_t stamp;

    /* The results that need not be computed again. One serves while its scope is open: an arm or a
     * loop, whose code comes before all that follows within it. */
    table results;
    LIST_OF(bool) scopes_open;
    uint32_t scope;

    uint32_t block; /* the result's label that is being written */
    long steps;

    const uint32_t *program;
    size_t program_words;
    table functions; /* their ids by name, if there is a program */
    uint32_t program_word, call_named;
} folder;

/* values.c */

void folder_refuse(folder *folder, const char *what);
void folder_note(folder *folder, vkern_status status);
void folder_write(folder *folder, word_list *to, uint32_t opcode, const uint32_t *words, int count);

/* Writes an instruction that has a result. */
value folder_compute(folder *folder, uint32_t opcode, uint32_t type, const uint32_t *words,
                     int count);

/* The same for one that gives equal results wherever it stands, which is written only once. */
value folder_compute_once(folder *folder, uint32_t opcode, uint32_t type, const uint32_t *words,
                          int count, bool is_precise);

/* The first returns the outer scope, for the second. */
uint32_t folder_open_scope(folder *folder);
void folder_close_scope(folder *folder, uint32_t outer);

/* The id that stands for a value in the result. It may take instructions to make. */
uint32_t folder_id_of(folder *folder, value of);

static inline value value_known(uint32_t type, uint32_t bits) {
    return (value){type, FORM_KNOWN, 0, bits};
}

static inline value value_computed(uint32_t type, uint32_t id) {
    return (value){type, FORM_COMPUTED, id, type};
}

static inline const uint32_t *folder_type(const folder *folder, uint32_t type) {
    return folder->ids[type].definition;
}

bool folder_may_know(const folder *folder, uint32_t type);
bool folder_are_same(const folder *folder, value a, value b);

/* 0 for a type that is no composite. */
uint32_t folder_part_count(const folder *folder, uint32_t type);
uint32_t folder_part_type(const folder *folder, uint32_t type, uint32_t index);
value folder_part(folder *folder, value whole, uint32_t index);

/* A composite whose parts are unset, until the next one sets them. */
value folder_composite(folder *folder, uint32_t type);
void folder_set_part(folder *folder, value whole, uint32_t index, value part);
value folder_with_part(folder *folder, value whole, uint32_t index, value part);

/* variables.c */

void folder_declare(folder *folder, const uint32_t *variable);
value folder_follow(folder *folder, const uint32_t *access_chain);
value folder_load(folder *folder, value pointer);
void folder_store(folder *folder, value pointer, value stored);
void folder_set_cell(folder *folder, uint32_t cell, value content);

/* Takes back the stores after so many of the journal. */
void folder_undo(folder *folder, size_t kept);

/* instructions.c */

/* A bit for each word after the result, or else after the opcode, that is an id and no literal. It
 * is 0 for an instruction that is not known. */
uint32_t ids_among_operands(uint32_t opcode);
bool gives_result(uint32_t opcode);

static inline bool is_atomic(uint32_t opcode) {
    return opcode >= OP_ATOMIC_EXCHANGE && opcode <= OP_ATOMIC_OR;
}

/* It touches no memory, and no other invocation. */
static inline bool only_computes(uint32_t opcode) {
    return opcode == OP_EXT_INST || (opcode >= OP_VECTOR_EXTRACT && opcode <= OP_BIT_COUNT);
}

/* Any instruction but those that call and branch. */
void folder_execute(folder *folder, const uint32_t *instruction);

/* flow.c */

/* Where a function's run has got to, in labels of the template. */
typedef struct cursor {
    uint32_t next; /* 0 once it has returned */
    uint32_t last; /* 0 after two arms, which have set the next block's phis */
    value returned;
    struct kept_loop *loop; /* whose test is yet to come */
} cursor;

/* Returns what the function does. */
value folder_call(folder *folder, uint32_t function, const uint32_t *arguments);
void folder_run_until(folder *folder, cursor *at, uint32_t stop);
void folder_begin_block(folder *folder, uint32_t label);
value folder_incoming(const folder *folder, const uint32_t *phi, uint32_t from);

/* branches.c */
void folder_run_both_arms(folder *folder, cursor *at, const uint32_t *branch,
                          const uint32_t *merge);

/* loops.c */
void folder_keep_loop(folder *folder, cursor *at, const uint32_t *merge);
void folder_test_loop(folder *folder, cursor *at, const uint32_t *branch);

/* unused.c. Drops the instructions that nothing needs, and their places among the precise ids. */
void folder_drop_unused(folder *folder);

#endif
