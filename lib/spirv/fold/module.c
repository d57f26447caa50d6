/* Reading the template's head, and putting the result together. */
#include "spirv/fold/fold.h"

#include "spirv/fold/folder.h"

static void read_global(folder *folder, const uint32_t *at) {
    const uint32_t opcode = opcode_of(at);
    const bool is_constant = opcode >= OP_CONSTANT_TRUE && opcode <= OP_SPEC_CONSTANT_OP;
    if (opcode == OP_DECORATE) {
        folder->ids[at[1]].is_precise |= at[2] == NO_CONTRACTION;
    } else if (opcode >= OP_TYPE_VOID && opcode <= OP_TYPE_FORWARD_POINTER) {
        folder->ids[at[1]] = (id_facts){.definition = at, .is_global = true};
    } else if (is_constant || opcode == OP_VARIABLE || opcode == OP_UNDEF) {
        id_facts *facts = &folder->ids[at[2]];
        facts->is_global = true;
        facts->value = (value){.type = at[1], .id = at[2]};
        if (is_constant && opcode <= OP_CONSTANT && folder_may_know(folder, at[1]))
            facts->value =
                value_known(at[1], opcode == OP_CONSTANT ? at[3] : opcode == OP_CONSTANT_TRUE);
        else if (opcode == OP_VARIABLE && at[3] == STORAGE_PRIVATE)
            folder_declare(folder, at);
    }
}

static void read_template(folder *folder, const editor *editor) {
    FOR_INSTRUCTIONS(at, &editor->head, HEADER_WORDS) {
        read_global(folder, at);
    }
    FOR_INSTRUCTIONS(at, &editor->code, 0) {
        if (opcode_of(at) == OP_FUNCTION || opcode_of(at) == OP_LABEL)
            folder->ids[at[opcode_of(at) == OP_FUNCTION ? 2 : 1]].definition = at;
    }
}

static void write_entry(folder *folder, uint32_t entry) {
    const uint32_t *head = folder->ids[entry].definition;
    folder->block = folder->next_id++;
    folder_write(folder, &folder->code, OP_FUNCTION, head + 1, (int)length_of(head) - 1);
    folder_write(folder, &folder->code, OP_LABEL, &folder->block, 1);
    folder_call(folder, entry, head);
    folder_write(folder, &folder->code, OP_RETURN, NULL, 0);
    folder_write(folder, &folder->code, OP_FUNCTION_END, NULL, 0);
}

static void copy_all(editor *editor, const word_list *from) {
    FOR_INSTRUCTIONS(at, from, 0) {
        editor_copy(editor, &editor->head, at);
    }
}

static void assemble(folder *folder, editor *editor) {
    const word_list old = editor_begin_head(editor);
    bool has_decorations = false;
    FOR_INSTRUCTIONS(at, &old, HEADER_WORDS) {
        const uint32_t opcode = opcode_of(at);
        if (opcode >= OP_TYPE_VOID && opcode <= OP_TYPE_FORWARD_POINTER && !has_decorations) {
            copy_all(editor, &folder->decorations);
            has_decorations = true;
        }
        if (opcode == OP_DECORATE ? folder->ids[at[1]].is_global
                                  : opcode != OP_NAME && opcode != OP_MEMBER_NAME)
            editor_copy(editor, &editor->head, at);
    }
    copy_all(editor, &folder->constants);
    free(old.items);
    const word_list template = editor->code;
    editor->code = folder->code;
    folder->code = template;
}

static vkern_status fold(folder *folder, editor *editor) {
    folder->next_id = editor->head.items[ID_BOUND_AT];
    folder->cell_count = 1;
    folder->ids = calloc(folder->next_id, sizeof *folder->ids);
    if (!folder->ids)
        return FAIL_HOST_MEMORY();
    read_template(folder, editor);
    const uint32_t *entry = spirv_find(&editor->head, OP_ENTRY_POINT, 1, MODEL_COMPUTE);
    if (!entry || !folder->ids[entry[2]].definition)
        return FAIL(VKERN_ERROR_DEVICE, "the shader has no entry point");
    write_entry(folder, entry[2]);
    TRY(folder->status);
    editor->head.items[ID_BOUND_AT] = folder->next_id;
    assemble(folder, editor);
    return editor->status;
}

void fold_shader(editor *editor) {
    folder folder = {0};
    if (editor->status == VKERN_OK)
        editor->status = fold(&folder, editor);
    free(folder.ids);
    free(folder.decorations.items);
    free(folder.constants.items);
    free(folder.code.items);
    table_clear(&folder.constant_ids, NULL, NULL);
}
