/* What the files of this folder share. They run the template with what is known of each value, and
 * write down the instructions that must wait for the GPU. */
#ifndef SPIRV_FOLD_FOLDER_H
#define SPIRV_FOLD_FOLDER_H

#include "base/table.h"
#include "spirv/spirv.h"

/* All zeros is the content of a variable that was never set. */
typedef struct value {
    uint32_t type;
    uint32_t id;   /* in the result; 0 for a value that is known, or points to a cell */
    uint32_t bits; /* if it is known: a bool, or an integer of 32 bits */
    bool is_known;
    uint16_t cell; /* if not 0, it points to that cell of the variables */
    int16_t part;  /* and unless this is negative, to that component of it */
} value;

typedef struct id_facts {
    const uint32_t *definition; /* of a type, a function or a label */
    value value;
    bool is_global, is_precise;
} id_facts;

enum { FOLD_MAX_CELLS = 512 };

typedef struct folder {
    vkern_status status; /* After a failure, all steps do nothing of use, and no harm. */
    id_facts *ids;
    uint32_t next_id;
    word_list decorations, constants, code; /* what the result has beyond the template's head */
    table constant_ids;
    value cells[FOLD_MAX_CELLS]; /* one for each scalar or vector in a variable; 0 is spare */
    int cell_count;
    uint32_t block; /* the result's label that is being written */
    long steps;
} folder;

/* values.c */

void folder_refuse(folder *folder, const char *what);
void folder_write(folder *folder, word_list *to, uint32_t opcode, const uint32_t *words, int count);

/* The id that stands for a value in the result. */
uint32_t folder_id_of(folder *folder, value of);

static inline value value_known(uint32_t type, uint32_t bits) {
    return (value){.type = type, .bits = bits, .is_known = true};
}

bool folder_may_know(const folder *folder, uint32_t type);

/* False if the result must wait for the GPU. `operands` are ids of the template. */
bool folder_evaluate(const folder *folder, uint32_t opcode, uint32_t type, const uint32_t *operands,
                     int count, value *result);

void folder_declare(folder *folder, const uint32_t *variable);

/* Any instruction but those that call and branch. */
void folder_execute(folder *folder, const uint32_t *instruction);

/* flow.c. It returns what the function does. */
value folder_call(folder *folder, uint32_t function, const uint32_t *arguments);

#endif
