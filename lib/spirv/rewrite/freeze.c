#include "spirv/rewrite/rewrite.h"

#include "base/numbers.h"
#include "base/table.h"

enum { MOST_COMPONENTS = 4 };

/* A scalar or a vector, each of whose components is a bool or a number of up to 64 bits. */
typedef struct known {
    uint32_t count; /* 0 if it is not known */
    uint32_t bits[MOST_COMPONENTS][2];
} known;

typedef struct frozen_type {
    uint32_t component; /* the type itself, for a scalar */
    uint32_t count, width;
} frozen_type;

typedef struct freezer {
    editor *editor;               /* whose head is being written anew */
    table types, values, numbers; /* by id */
} freezer;

#define RECALL(table, id) table_find(&freezer->table, &(uint32_t){id}, sizeof(uint32_t))

static void remember(freezer *freezer, table *in, uint32_t id, const void *what, size_t bytes) {
    if (!table_find_or_insert(in, &id, sizeof id, what, bytes))
        freezer->editor->status = FAIL_HOST_MEMORY();
}

static frozen_type type_of(freezer *freezer, uint32_t id) {
    const frozen_type *found = RECALL(types, id);
    return found ? *found : (frozen_type){0};
}

/* Of the id at this place of an instruction, or else of its last. */
static known operand_of(freezer *freezer, const uint32_t *at, uint32_t place) {
    const known *found = RECALL(values, at[MIN(place, length_of(at) - 1)]);
    return found ? *found : (known){0};
}

/* A bool has the width 1. */
static void note_type(freezer *freezer, const uint32_t *at) {
    frozen_type type = {at[1], 1, opcode_of(at) == OP_TYPE_BOOL ? 1 : at[2]};
    if (opcode_of(at) == OP_TYPE_VECTOR)
        type = (frozen_type){at[2], at[3], type_of(freezer, at[2]).width};
    if (type.count <= MOST_COMPONENTS)
        remember(freezer, &freezer->types, at[1], &type, sizeof type);
}

static void write_scalar(editor *editor, const frozen_type *type, uint32_t id,
                         const uint32_t bits[2]) {
    const uint32_t words[] = {type->component, id, bits[0], bits[1]};
    if (type->width == 1)
        editor_append(editor, &editor->head, bits[0] ? OP_CONSTANT_TRUE : OP_CONSTANT_FALSE, words,
                      2);
    else
        editor_append(editor, &editor->head, OP_CONSTANT, words, type->width == 64 ? 4 : 3);
}

static void write_value(editor *editor, const uint32_t *at, const frozen_type *type,
                        const known *value) {
    uint32_t words[2 + MOST_COMPONENTS] = {at[1], at[2]};
    for (uint32_t i = 0; i < type->count; i++) {
        words[2 + i] = type->count == 1 ? at[2] : editor_new_id(editor);
        write_scalar(editor, type, words[2 + i], value->bits[i]);
    }
    if (type->count > 1)
        editor_append(editor, &editor->head, OP_CONSTANT_COMPOSITE, words, 2 + (int)type->count);
}

static bool take_component(const known *from, uint32_t index, uint32_t bits[2]) {
    if (index >= from->count)
        return false;
    memcpy(bits, from->bits[index], sizeof from->bits[index]);
    return true;
}

/* The operands of an OpSpecConstantOp start at its fourth word. */
static bool compute_component(freezer *freezer, const uint32_t *at, uint32_t i, uint32_t bits[2]) {
    const known a = operand_of(freezer, at, 4), b = operand_of(freezer, at, 5);
    if (a.count == 0)
        return false;
    if (at[3] == OP_COMPOSITE_EXTRACT)
        return length_of(at) == 6 && take_component(&a, at[5], bits);
    if (at[3] == OP_VECTOR_SHUFFLE)
        return 6 + i < length_of(at) && (take_component(&a, at[6 + i], bits) ||
                                         take_component(&b, at[6 + i] - a.count, bits));
    if (at[3] == OP_SELECT) {
        const known c = operand_of(freezer, at, 6);
        return take_component(a.bits[MIN(i, a.count - 1)][0] ? &b : &c, i, bits);
    }
    const uint32_t width = type_of(freezer, at[1]).width;
    return b.count > 0 && (width == 1 || width == 32) &&
           spirv_compute(at[3], a.bits[i][0], b.bits[i][0], bits);
}

static bool find_component(freezer *freezer, const uint32_t *at, uint32_t i, uint32_t bits[2]) {
    const uint32_t opcode = opcode_of(at);
    if (opcode == OP_SPEC_CONSTANT_OP)
        return length_of(at) > 4 && compute_component(freezer, at, i, bits);
    if (opcode == OP_CONSTANT_COMPOSITE || opcode == OP_SPEC_CONSTANT_COMPOSITE) {
        const known part = operand_of(freezer, at, 3 + i);
        return take_component(&part, 0, bits);
    }
    bits[0] =
        length_of(at) > 3 ? at[3] : opcode == OP_CONSTANT_TRUE || opcode == OP_SPEC_CONSTANT_TRUE;
    bits[1] = length_of(at) > 4 ? at[4] : 0;
    return true;
}

/* What cannot be computed here stays as it is, with constants for its operands. */
static void freeze_constant(freezer *freezer, const uint32_t *at, constant_source *value_of,
                            const void *context) {
    const frozen_type type = type_of(freezer, at[1]);
    known value = {.count = type.count};
    for (uint32_t i = 0; i < value.count; i++)
        if (!find_component(freezer, at, i, value.bits[i]))
            value.count = 0;
    const uint32_t *number = RECALL(numbers, at[2]);
    if (number && value_of(context, *number, value.bits[0]) && type.width == 1)
        value.bits[0][0] = value.bits[0][0] != 0;
    if (value.count > 0)
        remember(freezer, &freezer->values, at[2], &value, sizeof value);
    if (value.count > 0 && opcode_of(at) >= OP_SPEC_CONSTANT_TRUE)
        write_value(freezer->editor, at, &type, &value);
    else
        editor_copy(freezer->editor, &freezer->editor->head, at);
}

/* The built-in constant overrides the execution mode, but not every translator looks at it. */
static void restate_workgroup(freezer *freezer) {
    uint32_t *mode =
        (uint32_t *)spirv_find(&freezer->editor->head, OP_EXECUTION_MODE, 2, LOCAL_SIZE);
    FOR_INSTRUCTIONS(at, &freezer->editor->head, HEADER_WORDS) {
        if (!mode || length_of(mode) < 6 || opcode_of(at) != OP_DECORATE || length_of(at) < 4 ||
            at[2] != BUILT_IN || at[3] != WORKGROUP_SIZE)
            continue;
        const known sides = operand_of(freezer, at, 1);
        for (uint32_t axis = 0; axis < 3 && sides.count == 3; axis++)
            mode[3 + axis] = sides.bits[axis][0];
    }
}

void freeze_constants(editor *editor, constant_source *value_of, const void *context) {
    const word_list old = editor_begin_head(editor);
    freezer freezer = {.editor = editor};
    FOR_INSTRUCTIONS(at, &old, HEADER_WORDS) {
        const uint32_t opcode = opcode_of(at), length = length_of(at);
        if (opcode >= OP_TYPE_BOOL && opcode <= OP_TYPE_VECTOR &&
            length > (opcode == OP_TYPE_BOOL     ? 1U
                      : opcode == OP_TYPE_VECTOR ? 3U
                                                 : 2U))
            note_type(&freezer, at);
        if (opcode == OP_DECORATE && length > 3 && at[2] == SPEC_ID)
            remember(&freezer, &freezer.numbers, at[1], &at[3], sizeof at[3]);
        else if (opcode >= OP_CONSTANT_TRUE && opcode <= OP_SPEC_CONSTANT_OP && length > 2)
            freeze_constant(&freezer, at, value_of, context);
        else
            editor_copy(editor, &editor->head, at);
    }
    restate_workgroup(&freezer);
    table_clear(&freezer.types, NULL, NULL);
    table_clear(&freezer.values, NULL, NULL);
    table_clear(&freezer.numbers, NULL, NULL);
    free(old.items);
}
