/* Reading the template's head, and putting the result together. */
#include "spirv/fold/fold.h"

#include "spirv/fold/folder.h"

static value constant_of(folder *folder, const uint32_t *at) {
    const uint32_t opcode = opcode_of(at);
    if (opcode <= OP_CONSTANT && folder_may_know(folder, at[1]))
        return value_known(at[1], opcode == OP_CONSTANT ? at[3] : opcode == OP_CONSTANT_TRUE);
    if (opcode != OP_CONSTANT_COMPOSITE)
        return value_computed(at[1], at[2]);
    value whole = folder_composite(folder, at[1]);
    for (uint32_t i = 3; i < length_of(at); i++)
        folder_set_part(folder, whole, i - 3, folder->ids[at[i]].value);
    whole.id = at[2];
    return whole;
}

static void read_global(folder *folder, const uint32_t *at) {
    const uint32_t opcode = opcode_of(at);
    if (opcode == OP_DECORATE) {
        folder->ids[at[1]].is_precise |= at[2] == NO_CONTRACTION;
    } else if (opcode >= OP_TYPE_VOID && opcode <= OP_TYPE_FORWARD_POINTER) {
        folder->ids[at[1]] = (id_facts){.definition = at, .is_global = true};
    } else if (opcode == OP_VARIABLE && at[3] == STORAGE_PRIVATE) {
        folder_declare(folder, at);
    } else if (opcode == OP_VARIABLE || opcode == OP_UNDEF) {
        folder->ids[at[2]] = (id_facts){.value = value_computed(at[1], at[2]), .is_global = true};
    } else if (opcode >= OP_CONSTANT_TRUE && opcode <= OP_SPEC_CONSTANT_OP) {
        folder->ids[at[2]] = (id_facts){.value = constant_of(folder, at), .is_global = true};
    }
}

/* A function's name is followed by its parameters' types, as in "add_f32(vu4;vu4;vu4;". */
static void read_name(folder *folder, const uint32_t *at) {
    const char *name = (const char *)(at + 2), *end = strchr(name, '(');
    if (!end)
        return;
    if (strncmp(name, "program_word(", (size_t)(end + 1 - name)) == 0)
        folder->program_word = at[1];
    if (strncmp(name, "call_named(", (size_t)(end + 1 - name)) == 0)
        folder->call_named = at[1];
    if (!table_find_or_insert(&folder->functions, name, (size_t)(end - name), &at[1], sizeof at[1]))
        folder_note(folder, FAIL_HOST_MEMORY());
}

static void read_template(folder *folder, const editor *editor) {
    FOR_INSTRUCTIONS(at, &editor->head, HEADER_WORDS) {
        if (opcode_of(at) == OP_NAME && folder->program)
            read_name(folder, at);
        read_global(folder, at);
    }
    FOR_INSTRUCTIONS(at, &editor->code, 0) {
        if (opcode_of(at) == OP_FUNCTION || opcode_of(at) == OP_LABEL)
            folder->ids[at[opcode_of(at) == OP_FUNCTION ? 2 : 1]].definition = at;
    }
}

static void write_entry(folder *folder, uint32_t entry) {
    const uint32_t *head = folder->ids[entry].definition;
    folder_write(folder, &folder->code, OP_FUNCTION, head + 1, (int)length_of(head) - 1);
    folder_begin_block(folder, folder->next_id++);
    folder_call(folder, entry, head);
    folder_write(folder, &folder->code, OP_RETURN, NULL, 0);
    folder_write(folder, &folder->code, OP_FUNCTION_END, NULL, 0);
}

static bool has_become_cells(const folder *folder, uint32_t id) {
    return folder->ids[id].value.form == FORM_POINTER;
}

/* The variables that an entry point lists follow its name. */
static void copy_entry_point(const folder *folder, editor *editor, const uint32_t *at) {
    const size_t first = editor->head.count;
    editor_copy(editor, &editor->head, at);
    if (editor->status != VKERN_OK)
        return;
    uint32_t *copy = editor->head.items + first;
    uint32_t length = 4 + (uint32_t)strlen((const char *)(at + 3)) / 4;
    for (uint32_t i = length; i < length_of(at); i++)
        if (!has_become_cells(folder, at[i]))
            copy[length++] = at[i];
    *copy = length << 16 | OP_ENTRY_POINT;
    editor->head.count = first + length;
}

static bool stays(const folder *folder, const uint32_t *at) {
    const uint32_t opcode = opcode_of(at);
    if (opcode == OP_DECORATE)
        return folder->ids[at[1]].is_global;
    return opcode == OP_VARIABLE ? !has_become_cells(folder, at[2])
                                 : opcode != OP_NAME && opcode != OP_MEMBER_NAME;
}

static void assemble(folder *folder, editor *editor) {
    const word_list old = editor_begin_head(editor);
    bool has_decorations = false;
    FOR_INSTRUCTIONS(at, &old, HEADER_WORDS) {
        const uint32_t opcode = opcode_of(at);
        if (opcode >= OP_TYPE_VOID && opcode <= OP_TYPE_FORWARD_POINTER && !has_decorations) {
            for (size_t i = 0; i < folder->precise_ids.count; i++)
                editor_append(editor, &editor->head, OP_DECORATE,
                              WORDS(folder->precise_ids.items[i], NO_CONTRACTION));
            has_decorations = true;
        }
        if (opcode == OP_ENTRY_POINT)
            copy_entry_point(folder, editor, at);
        else if (stays(folder, at))
            editor_copy(editor, &editor->head, at);
    }
    FOR_INSTRUCTIONS(at, &folder->constants, 0) {
        editor_copy(editor, &editor->head, at);
    }
    free(old.items);
    const word_list template = editor->code;
    editor->code = folder->code;
    folder->code = template;
}

static vkern_status fold(folder *folder, editor *editor) {
    folder->first_new_id = folder->next_id = editor->head.items[ID_BOUND_AT];
    folder->ids = calloc(folder->next_id, sizeof *folder->ids);
    if (!folder->ids)
        return FAIL_HOST_MEMORY();
    read_template(folder, editor);
    const uint32_t *entry = spirv_find(&editor->head, OP_ENTRY_POINT, 1, MODEL_COMPUTE);
    if (!entry || !folder->ids[entry[2]].definition)
        return FAIL(VKERN_ERROR_DEVICE, "the shader has no entry point");
    write_entry(folder, entry[2]);
    folder_drop_unused(folder);
    TRY(folder->status);
    editor->head.items[ID_BOUND_AT] = folder->next_id;
    assemble(folder, editor);
    return editor->status;
}

void fold_shader(editor *editor, const uint32_t *program, size_t program_words) {
    folder folder = {.program = program, .program_words = program_words};
    if (editor->status == VKERN_OK)
        editor->status = fold(&folder, editor);
    free(folder.ids);
    free(folder.precise_ids.items);
    free(folder.constants.items);
    free(folder.code.items);
    free(folder.parts.items);
    free(folder.cells.items);
    free(folder.journal.items);
    table_clear(&folder.constant_ids, NULL, NULL);
    free(folder.scopes_open.items);
    table_clear(&folder.results, NULL, NULL);
    table_clear(&folder.functions, NULL, NULL);
}
