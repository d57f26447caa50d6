/* Values, their parts, and their ids in the result. */
#include "spirv/fold/folder.h"

void folder_refuse(folder *folder, const char *what) {
    if (folder->status == VKERN_OK)
        folder->status = FAIL(VKERN_ERROR_DEVICE, "the shader cannot be folded: it has %s", what);
}

void folder_note(folder *folder, vkern_status status) {
    if (folder->status == VKERN_OK)
        folder->status = status;
}

void folder_write(folder *folder, word_list *to, uint32_t opcode, const uint32_t *words,
                  int count) {
    if (folder->status == VKERN_OK)
        folder->status = spirv_append(to, opcode, words, count);
}

value folder_compute(folder *folder, uint32_t opcode, uint32_t type, const uint32_t *words,
                     int count) {
    uint32_t all[2 + FOLD_MAX_OPERANDS] = {type, folder->next_id++};
    memcpy(all + 2, words, 4 * (size_t)count);
    folder_write(folder, &folder->code, opcode, all, 2 + count);
    return value_computed(type, all[1]);
}

value folder_compute_once(folder *folder, uint32_t opcode, uint32_t type, const uint32_t *words,
                          int count, bool is_precise) {
    typedef struct result {
        uint32_t id, scope;
    } result;
    uint32_t key[2 + FOLD_MAX_OPERANDS] = {opcode << 1 | is_precise, type};
    memcpy(key + 2, words, 4 * (size_t)count);
    result *known = table_find_or_insert(&folder->results, key, 8 + 4 * (size_t)count, &(result){0},
                                         sizeof(result));
    if (!known)
        folder_note(folder, FAIL_HOST_MEMORY());
    else if (known->id && (known->scope == 0 || folder->scopes_open.items[known->scope - 1]))
        return value_computed(type, known->id);
    const value made = folder_compute(folder, opcode, type, words, count);
    if (is_precise)
        folder_note(folder, LIST_APPEND(&folder->precise_ids, made.id));
    if (known)
        *known = (result){made.id, folder->scope};
    return made;
}

uint32_t folder_open_scope(folder *folder) {
    const uint32_t outer = folder->scope;
    folder_note(folder, LIST_APPEND(&folder->scopes_open, true));
    folder->scope = (uint32_t)folder->scopes_open.count;
    return outer;
}

void folder_close_scope(folder *folder, uint32_t outer) {
    if (folder->scope > 0)
        folder->scopes_open.items[folder->scope - 1] = false;
    folder->scope = outer;
}

bool folder_may_know(const folder *folder, uint32_t type) {
    const uint32_t *of = folder_type(folder, type), opcode = opcode_of(of);
    return opcode == OP_TYPE_BOOL ||
           ((opcode == OP_TYPE_INT || opcode == OP_TYPE_FLOAT) && of[2] == 32);
}

uint32_t folder_part_count(const folder *folder, uint32_t type) {
    const uint32_t *of = folder_type(folder, type), opcode = opcode_of(of);
    return opcode == OP_TYPE_VECTOR   ? of[3]
           : opcode == OP_TYPE_ARRAY  ? folder->ids[of[3]].value.bits
           : opcode == OP_TYPE_STRUCT ? length_of(of) - 2
                                      : 0;
}

uint32_t folder_part_type(const folder *folder, uint32_t type, uint32_t index) {
    const uint32_t *of = folder_type(folder, type);
    return of[opcode_of(of) == OP_TYPE_STRUCT ? 2 + index : 2];
}

value folder_part(folder *folder, value whole, uint32_t index) {
    if (whole.form == FORM_PARTS)
        return folder->parts.items[whole.bits + index];
    const uint32_t type = folder_part_type(folder, whole.type, index);
    if (whole.form == FORM_UNSET)
        return (value){.type = type};
    return folder_compute_once(folder, OP_COMPOSITE_EXTRACT, type, (uint32_t[]){whole.id, index}, 2,
                               false);
}

value folder_composite(folder *folder, uint32_t type) {
    const uint32_t count = folder_part_count(folder, type), first = (uint32_t)folder->parts.count;
    folder_note(folder, LIST_RESERVE(&folder->parts, first + count));
    if (folder->status != VKERN_OK)
        return (value){.type = type};
    for (uint32_t i = 0; i < count; i++)
        folder->parts.items[folder->parts.count++] =
            (value){.type = folder_part_type(folder, type, i)};
    return (value){type, FORM_PARTS, 0, first};
}

void folder_set_part(folder *folder, value whole, uint32_t index, value part) {
    if (whole.form == FORM_PARTS)
        folder->parts.items[whole.bits + index] = part;
}

value folder_with_part(folder *folder, value whole, uint32_t index, value part) {
    const value made = folder_composite(folder, whole.type);
    for (uint32_t i = 0; i < folder_part_count(folder, whole.type); i++)
        folder_set_part(folder, made, i, i == index ? part : folder_part(folder, whole, i));
    return made;
}

bool folder_are_same(const folder *folder, value a, value b) {
    if (a.form != FORM_PARTS || b.form != FORM_PARTS || a.bits == b.bits)
        return a.form == b.form && a.id == b.id && a.bits == b.bits;
    bool same = true;
    for (uint32_t i = 0; same && i < folder_part_count(folder, a.type); i++)
        same = folder_are_same(folder, folder->parts.items[a.bits + i],
                               folder->parts.items[b.bits + i]);
    return same;
}

static uint32_t id_of_constant(folder *folder, value of) {
    const uint32_t key[] = {of.type, of.form, of.bits};
    const uint32_t *made = table_find(&folder->constant_ids, key, sizeof key);
    if (made)
        return *made;
    const uint32_t words[] = {of.type, folder->next_id++, of.bits};
    const bool is_bool = opcode_of(folder_type(folder, of.type)) == OP_TYPE_BOOL;
    const uint32_t opcode = of.form == FORM_UNSET ? OP_UNDEF
                            : !is_bool            ? OP_CONSTANT
                            : of.bits             ? OP_CONSTANT_TRUE
                                                  : OP_CONSTANT_FALSE;
    folder_write(folder, &folder->constants, opcode, words, opcode == OP_CONSTANT ? 3 : 2);
    /* Without memory to remember it, it is declared again. */
    table_insert(&folder->constant_ids, key, sizeof key, &words[1], sizeof words[1]);
    return words[1];
}

uint32_t folder_id_of(folder *folder, value of) {
    if (of.form == FORM_POINTER || !of.type) {
        folder_refuse(folder, "a variable that is used as a whole");
        return 0;
    }
    if (of.form == FORM_COMPUTED && of.bits != of.type)
        return folder_compute_once(folder, OP_BITCAST, of.type, &of.id, 1, false).id;
    if (of.id)
        return of.id;
    if (of.form != FORM_PARTS)
        return id_of_constant(folder, of);
    uint32_t parts[FOLD_MAX_OPERANDS];
    const uint32_t count = folder_part_count(folder, of.type);
    if (count > FOLD_MAX_OPERANDS) {
        folder_refuse(folder, "a long array that is used as a whole");
        return 0;
    }
    for (uint32_t i = 0; i < count; i++)
        parts[i] = folder_id_of(folder, folder_part(folder, of, i));
    return folder_compute_once(folder, OP_COMPOSITE_CONSTRUCT, of.type, parts, (int)count, false)
        .id;
}
