/* Arithmetic and variables. */
#include "spirv/fold/folder.h"

#include "base/numbers.h"

enum { MAX_OPERANDS = 16 };

void folder_refuse(folder *folder, const char *what) {
    if (folder->status == VKERN_OK)
        folder->status = FAIL(VKERN_ERROR_DEVICE, "the shader cannot be folded: it has %s", what);
}

void folder_write(folder *folder, word_list *to, uint32_t opcode, const uint32_t *words,
                  int count) {
    if (folder->status == VKERN_OK)
        folder->status = spirv_append(to, opcode, words, count);
}

static const uint32_t *type_of(const folder *folder, uint32_t type) {
    return folder->ids[type].definition;
}

bool folder_may_know(const folder *folder, uint32_t type) {
    const uint32_t *of = type_of(folder, type);
    return opcode_of(of) == OP_TYPE_BOOL || (opcode_of(of) == OP_TYPE_INT && of[2] == 32);
}

uint32_t folder_id_of(folder *folder, value of) {
    if (of.id)
        return of.id;
    if (of.cell || !of.type) {
        folder_refuse(folder, "a variable that is used as a whole");
        return 0;
    }
    const uint32_t key[] = {of.type, of.is_known, of.bits};
    const uint32_t *made = table_find(&folder->constant_ids, key, sizeof key);
    if (made)
        return *made;
    const uint32_t words[] = {of.type, folder->next_id++, of.bits};
    const uint32_t opcode = !of.is_known                                          ? OP_UNDEF
                            : opcode_of(type_of(folder, of.type)) != OP_TYPE_BOOL ? OP_CONSTANT
                            : of.bits                                             ? OP_CONSTANT_TRUE
                                      : OP_CONSTANT_FALSE;
    folder_write(folder, &folder->constants, opcode, words, opcode == OP_CONSTANT ? 3 : 2);
    /* Without memory to remember it, it is declared again. */
    table_insert(&folder->constant_ids, key, sizeof key, &words[1], sizeof words[1]);
    return words[1];
}

/* Where one known operand decides the result, or leaves the other as it is. */
static bool simplify(uint32_t opcode, uint32_t type, value a, value b, value *result) {
    const bool is_first = a.is_known;
    const value known = is_first ? a : b, other = is_first ? b : a;
    const bool is_product = opcode == OP_I_MUL || opcode == OP_LOGICAL_AND;
    const bool is_sum = opcode == OP_I_ADD || opcode == OP_LOGICAL_OR;
    if (!known.is_known)
        return false;
    if ((is_product && known.bits == 0) || (opcode == OP_U_MOD && !is_first && known.bits == 1))
        *result = value_known(type, 0);
    else if (opcode == OP_LOGICAL_OR && known.bits == 1)
        *result = known;
    else if (is_sum ? known.bits == 0
                    : known.bits == 1 && (is_product || (opcode == OP_U_DIV && !is_first)))
        *result = other;
    else
        return false;
    return result->type == type;
}

bool folder_evaluate(const folder *folder, uint32_t opcode, uint32_t type, const uint32_t *operands,
                     int count, value *result) {
    const id_facts *ids = folder->ids;
    if (opcode == OP_SELECT) {
        const value condition = ids[operands[0]].value;
        *result = ids[operands[condition.bits ? 1 : 2]].value;
        return condition.is_known;
    }
    if (!folder_may_know(folder, type) || opcode == OP_COMPOSITE_EXTRACT || opcode == OP_LOAD)
        return false;
    const int first = opcode == OP_EXT_INST ? 2 : 0;
    const value a = ids[operands[first]].value, b = ids[operands[MIN(first + 1, count - 1)]].value;
    if (!a.is_known || !b.is_known)
        return simplify(opcode, type, a, b, result);
    *result = value_known(type, 0);
    if (opcode != OP_EXT_INST)
        return spirv_compute(opcode, a.bits, b.bits, &result->bits);
    result->bits = operands[1] == GLSL_U_MIN ? MIN(a.bits, b.bits) : MAX(a.bits, b.bits);
    return operands[1] == GLSL_U_MIN || operands[1] == GLSL_U_MAX;
}

void folder_declare(folder *folder, const uint32_t *variable) {
    const uint32_t held = type_of(folder, variable[1])[3];
    const uint32_t *array = type_of(folder, held);
    const bool is_array = opcode_of(array) == OP_TYPE_ARRAY;
    const int count = is_array ? (int)folder->ids[array[3]].value.bits : 1;
    if (count > FOLD_MAX_CELLS - folder->cell_count) {
        folder_refuse(folder, "too many variables");
        return;
    }
    folder->ids[variable[2]].value =
        (value){.type = held, .cell = (uint16_t)folder->cell_count, .part = -1};
    const value first = length_of(variable) > 4 ? folder->ids[variable[4]].value : (value){0};
    for (int i = 0; i < count; i++)
        folder->cells[folder->cell_count++] = first;
}

/* A pointer to a cell has the type of what the cell holds, or of the array that starts there. */
static void follow(folder *folder, const uint32_t *chain) {
    value pointer = folder->ids[chain[3]].value;
    for (uint32_t i = 4; i < length_of(chain); i++) {
        const value index = folder->ids[chain[i]].value;
        const uint32_t *type = type_of(folder, pointer.type);
        const bool is_array = opcode_of(type) == OP_TYPE_ARRAY;
        if (!index.is_known || (is_array && index.bits >= folder->ids[type[3]].value.bits)) {
            folder_refuse(folder, "an index that is not constant, or out of range");
        } else if (is_array) {
            pointer.cell = (uint16_t)(pointer.cell + index.bits);
            pointer.type = type[2];
        } else {
            pointer.part = (int16_t)index.bits;
        }
    }
    folder->ids[chain[2]].value = pointer;
}

static value content_of(const folder *folder, value pointer) {
    value content = folder->cells[pointer.cell];
    content.type = pointer.type;
    return content;
}

static value load(folder *folder, value pointer, uint32_t type) {
    const value content = content_of(folder, pointer);
    if (pointer.part < 0)
        return content;
    const uint32_t id = folder->next_id++;
    const uint32_t words[] = {type, id, folder_id_of(folder, content), (uint32_t)pointer.part};
    folder_write(folder, &folder->code, OP_COMPOSITE_EXTRACT, words, COUNT_OF(words));
    return (value){.type = type, .id = id};
}

static void store(folder *folder, value pointer, value stored) {
    if (pointer.part >= 0) {
        const uint32_t part = folder_id_of(folder, stored);
        const uint32_t whole = folder_id_of(folder, content_of(folder, pointer));
        stored = (value){.type = pointer.type, .id = folder->next_id++};
        const uint32_t words[] = {stored.type, stored.id, part, whole, (uint32_t)pointer.part};
        folder_write(folder, &folder->code, OP_COMPOSITE_INSERT, words, COUNT_OF(words));
    }
    folder->cells[pointer.cell] = stored;
}

/* A bit for each operand that is an id, and not a literal; or 0 for an unknown instruction. */
static uint32_t ids_among_operands(uint32_t opcode) {
    switch (opcode) {
    case OP_LOAD:
    case OP_COMPOSITE_EXTRACT:
        return 1;
    case OP_STORE:
    case OP_VECTOR_SHUFFLE:
    case OP_COMPOSITE_INSERT:
        return 3;
    case OP_EXT_INST:
        return ~UINT32_C(3);
    case OP_ACCESS_CHAIN:
    case OP_COMPOSITE_CONSTRUCT:
    case OP_CONTROL_BARRIER:
        return UINT32_MAX;
    default:
        return opcode >= OP_CONVERT_F_TO_U && opcode <= OP_NOT ? UINT32_MAX : 0;
    }
}

static void pass_on(folder *folder, const uint32_t *at, int first) {
    const uint32_t ids = ids_among_operands(opcode_of(at));
    const int count = (int)length_of(at) - 1;
    if (!ids || count > MAX_OPERANDS) {
        folder_refuse(folder, "an instruction that is not known");
        return;
    }
    uint32_t words[MAX_OPERANDS] = {at[1], first ? folder->next_id++ : 0};
    for (int i = first; i < count; i++)
        words[i] =
            ids >> (i - first) & 1 ? folder_id_of(folder, folder->ids[at[1 + i]].value) : at[1 + i];
    folder_write(folder, &folder->code, opcode_of(at), words, count);
    if (first == 0)
        return;
    folder->ids[at[2]].value = (value){.type = at[1], .id = words[1]};
    if (folder->ids[at[2]].is_precise)
        folder_write(folder, &folder->decorations, OP_DECORATE,
                     (uint32_t[]){words[1], NO_CONTRACTION}, 2);
}

void folder_execute(folder *folder, const uint32_t *instruction) {
    const uint32_t *at = instruction, opcode = opcode_of(at);
    id_facts *ids = folder->ids;
    value result;
    if (opcode == OP_STORE && ids[at[1]].value.cell)
        store(folder, ids[at[1]].value, ids[at[2]].value);
    else if (opcode == OP_STORE || opcode == OP_CONTROL_BARRIER || !ids_among_operands(opcode))
        pass_on(folder, at, 0);
    else if (opcode == OP_LOAD && ids[at[3]].value.cell)
        ids[at[2]].value = load(folder, ids[at[3]].value, at[1]);
    else if (opcode == OP_ACCESS_CHAIN && ids[at[3]].value.cell)
        follow(folder, at);
    else if (folder_evaluate(folder, opcode, at[1], at + 3, (int)length_of(at) - 3, &result))
        ids[at[2]].value = result;
    else
        pass_on(folder, at, 2);
}
