/* Reading the template's head, and putting the result together. */
#include "gpu/fold/fold.h"

#include "gpu/fold/folder.h"

typedef struct module {
    const uint32_t *begin, *first_type, *first_function, *end;
    uint32_t entry;
} module;

static void read_constant(folder *folder, const uint32_t *at, const uint32_t *constants) {
    id_facts *facts = &folder->ids[at[2]];
    const uint32_t opcode = opcode_of(at);
    value computed;
    if (opcode == OP_SPEC_CONSTANT_OP) {
        if (folder_evaluate(folder, at[3], at[1], at + 4, (int)length_of(at) - 4, &computed))
            facts->value = computed;
    } else if (facts->constant_number && folder_may_know(folder, at[1])) {
        const uint32_t given = constants[facts->constant_number - 1];
        facts->value = value_known(at[1], opcode == OP_SPEC_CONSTANT ? given : given != 0);
    } else if (opcode <= OP_CONSTANT && folder_may_know(folder, at[1])) {
        facts->value =
            value_known(at[1], opcode == OP_CONSTANT ? at[3] : opcode == OP_CONSTANT_TRUE);
    }
}

static void read_global(folder *folder, module *code, const uint32_t *at,
                        const uint32_t *constants) {
    const uint32_t opcode = opcode_of(at);
    const bool is_constant = opcode >= OP_CONSTANT_TRUE && opcode <= OP_SPEC_CONSTANT_OP;
    if (opcode == OP_ENTRY_POINT) {
        code->entry = at[2];
    } else if (opcode == OP_DECORATE) {
        folder->ids[at[1]].is_precise |= at[2] == NO_CONTRACTION;
        if (at[2] == SPEC_ID && at[3] < GPU_MAX_CONSTANTS)
            folder->ids[at[1]].constant_number = at[3] + 1;
    } else if (opcode >= OP_TYPE_VOID && opcode <= OP_TYPE_FORWARD_POINTER) {
        code->first_type = code->first_type ? code->first_type : at;
        folder->ids[at[1]] = (id_facts){.definition = at, .is_global = true};
    } else if (is_constant || opcode == OP_VARIABLE || opcode == OP_UNDEF) {
        folder->ids[at[2]].is_global = true;
        folder->ids[at[2]].value = (value){.type = at[1], .id = at[2]};
        if (is_constant)
            read_constant(folder, at, constants);
        else if (opcode == OP_VARIABLE && at[3] == STORAGE_PRIVATE)
            folder_declare(folder, at);
    }
}

static void read_template(folder *folder, module *code, const uint32_t *constants) {
    const uint32_t *at = code->begin;
    for (; opcode_of(at) != OP_FUNCTION; at += length_of(at))
        read_global(folder, code, at, constants);
    for (code->first_function = at; at < code->end; at += length_of(at))
        if (opcode_of(at) == OP_FUNCTION || opcode_of(at) == OP_LABEL)
            folder->ids[at[opcode_of(at) == OP_FUNCTION ? 2 : 1]].definition = at;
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

static uint32_t *copied(uint32_t *to, const uint32_t *from, size_t count) {
    if (count > 0)
        memcpy(to, from, 4 * count);
    return to + count;
}

static uint32_t *assemble(const folder *folder, const module *code, uint32_t *result) {
    uint32_t *to = copied(result, code->begin - HEADER_WORDS, HEADER_WORDS);
    result[ID_BOUND_AT] = folder->next_id;
    for (const uint32_t *at = code->begin; at < code->first_function; at += length_of(at)) {
        const uint32_t opcode = opcode_of(at);
        if (at == code->first_type)
            to = copied(to, folder->decorations.items, folder->decorations.count);
        if (opcode == OP_DECORATE ? folder->ids[at[1]].is_global
                                  : opcode != OP_NAME && opcode != OP_MEMBER_NAME)
            to = copied(to, at, length_of(at));
    }
    to = copied(to, folder->constants.items, folder->constants.count);
    return copied(to, folder->code.items, folder->code.count);
}

static vkern_status fold(folder *folder, const gpu_variant *variant, uint32_t **words,
                         size_t *bytes) {
    const gpu_shader *shader = variant->shader;
    module code = {.begin = shader->words + HEADER_WORDS, .end = shader->words + shader->bytes / 4};
    folder->next_id = shader->words[ID_BOUND_AT];
    folder->cell_count = 1;
    folder->ids = calloc(folder->next_id, sizeof *folder->ids);
    if (!folder->ids)
        return FAIL_HOST_MEMORY();
    read_template(folder, &code, variant->constants);
    if (!folder->ids[code.entry].definition)
        return FAIL(VKERN_ERROR_DEVICE, "the shader has no entry point");
    write_entry(folder, code.entry);
    TRY(folder->status);
    const size_t added = folder->decorations.count + folder->constants.count + folder->code.count;
    uint32_t *result = malloc(shader->bytes + 4 * added);
    if (!result)
        return FAIL_HOST_MEMORY();
    *bytes = 4 * (size_t)(assemble(folder, &code, result) - result);
    *words = result;
    return VKERN_OK;
}

vkern_status fold_shader(const gpu_variant *variant, uint32_t **words, size_t *bytes) {
    folder folder = {0};
    const vkern_status status = fold(&folder, variant, words, bytes);
    free(folder.ids);
    free(folder.decorations.items);
    free(folder.constants.items);
    free(folder.code.items);
    table_clear(&folder.constant_ids, NULL, NULL);
    return status;
}
