/* Variables, as cells that hold values. */
#include "spirv/fold/folder.h"

static bool takes_one_cell(const folder *folder, uint32_t type) {
    const uint32_t opcode = opcode_of(folder_type(folder, type));
    return opcode != OP_TYPE_ARRAY && opcode != OP_TYPE_STRUCT;
}

/* The cells that the first so many parts of an array or a struct take. */
static uint32_t cells_before(const folder *folder, uint32_t type, uint32_t count) {
    const bool is_array = opcode_of(folder_type(folder, type)) == OP_TYPE_ARRAY;
    uint32_t cells = 0;
    for (uint32_t i = 0; i < (is_array ? 1 : count); i++) {
        const uint32_t part = folder_part_type(folder, type, i);
        cells += takes_one_cell(folder, part)
                     ? 1
                     : cells_before(folder, part, folder_part_count(folder, part));
    }
    return is_array ? count * cells : cells;
}

static value pointer_to_part(const folder *folder, value pointer, uint32_t index) {
    if (takes_one_cell(folder, pointer.type))
        return (value){pointer.type, FORM_POINTER, index + 1, pointer.bits};
    return (value){folder_part_type(folder, pointer.type, index), FORM_POINTER, 0,
                   pointer.bits + cells_before(folder, pointer.type, index)};
}

static void add_cells(folder *folder, uint32_t type) {
    if (takes_one_cell(folder, type))
        folder_note(folder, LIST_APPEND(&folder->cells, ((cell){.content.type = type})));
    else
        for (uint32_t i = 0; i < folder_part_count(folder, type); i++)
            add_cells(folder, folder_part_type(folder, type, i));
}

void folder_declare(folder *folder, const uint32_t *variable) {
    const value pointer = {folder_type(folder, variable[1])[3], FORM_POINTER, 0,
                           (uint32_t)folder->cells.count};
    folder->ids[variable[2]].value = pointer;
    add_cells(folder, pointer.type);
    if (length_of(variable) > 4 && folder->status == VKERN_OK)
        folder_store(folder, pointer, folder->ids[variable[4]].value);
}

value folder_follow(folder *folder, const uint32_t *access_chain) {
    value pointer = folder->ids[access_chain[3]].value;
    for (uint32_t i = 4; i < length_of(access_chain); i++) {
        const value index = folder->ids[access_chain[i]].value;
        if (index.form == FORM_KNOWN && index.bits < folder_part_count(folder, pointer.type))
            pointer = pointer_to_part(folder, pointer, index.bits);
        else
            folder_refuse(folder, "an index that is not constant, or out of range");
    }
    return pointer;
}

value folder_load(folder *folder, value pointer) {
    if (takes_one_cell(folder, pointer.type)) {
        const value content = folder->cells.items[pointer.bits].content;
        return pointer.id ? folder_part(folder, content, pointer.id - 1) : content;
    }
    const value whole = folder_composite(folder, pointer.type);
    for (uint32_t i = 0; i < folder_part_count(folder, pointer.type); i++)
        folder_set_part(folder, whole, i, folder_load(folder, pointer_to_part(folder, pointer, i)));
    return whole;
}

void folder_set_cell(folder *folder, uint32_t cell, value content) {
    value *held = &folder->cells.items[cell].content;
    if (cell < folder->journaled_cells)
        folder_note(folder, LIST_APPEND(&folder->journal, ((cell_change){cell, *held})));
    *held = content;
}

void folder_store(folder *folder, value pointer, value stored) {
    if (!takes_one_cell(folder, pointer.type)) {
        for (uint32_t i = 0; i < folder_part_count(folder, pointer.type); i++)
            folder_store(folder, pointer_to_part(folder, pointer, i),
                         folder_part(folder, stored, i));
        return;
    }
    if (pointer.id)
        stored = folder_with_part(folder, folder->cells.items[pointer.bits].content, pointer.id - 1,
                                  stored);
    folder_set_cell(folder, pointer.bits, stored);
}

void folder_undo(folder *folder, size_t kept) {
    while (folder->journal.count > kept) {
        const cell_change *change = &folder->journal.items[--folder->journal.count];
        folder->cells.items[change->cell].content = change->before;
    }
}
