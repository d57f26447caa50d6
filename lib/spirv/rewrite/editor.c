#include "spirv/rewrite/editor.h"

static void append_words(editor *editor, word_list *to, const uint32_t *words, size_t count) {
    if (editor->status == VKERN_OK)
        editor->status = LIST_RESERVE(to, to->count + count);
    if (editor->status != VKERN_OK || count == 0)
        return;
    memcpy(to->items + to->count, words, 4 * count);
    to->count += count;
}

editor editor_open(const uint32_t *words, size_t bytes) {
    const uint32_t *code = words + HEADER_WORDS, *end = words + bytes / 4;
    while (code < end && opcode_of(code) != OP_FUNCTION)
        code += length_of(code);
    editor opened = {0};
    append_words(&opened, &opened.head, words, (size_t)(code - words));
    append_words(&opened, &opened.code, code, (size_t)(end - code));
    return opened;
}

vkern_status editor_close(editor *editor, uint32_t **words, size_t *bytes) {
    append_words(editor, &editor->head, editor->code.items, editor->code.count);
    free(editor->code.items);
    if (editor->status != VKERN_OK) {
        free(editor->head.items);
        return editor->status;
    }
    *words = editor->head.items;
    *bytes = 4 * editor->head.count;
    return VKERN_OK;
}

void editor_discard(editor *editor) {
    free(editor->head.items);
    free(editor->code.items);
}

word_list editor_begin_head(editor *editor) {
    const word_list old = editor->head;
    editor->head = (word_list){0};
    append_words(editor, &editor->head, old.items, HEADER_WORDS);
    return old;
}

uint32_t editor_new_id(editor *editor) {
    return editor->status == VKERN_OK ? editor->head.items[ID_BOUND_AT]++ : 0;
}

void editor_append(editor *editor, word_list *to, uint32_t opcode, const uint32_t *operands,
                   int count) {
    if (editor->status == VKERN_OK)
        editor->status = spirv_append(to, opcode, operands, count);
}

void editor_copy(editor *editor, word_list *to, const uint32_t *instruction) {
    append_words(editor, to, instruction, length_of(instruction));
}

/* `skipped` is the place of a word that may differ. */
static const uint32_t *find_equal(const editor *editor, uint32_t opcode, const uint32_t *operands,
                                  int count, int skipped) {
    FOR_INSTRUCTIONS(at, &editor->head, HEADER_WORDS) {
        bool is_equal = opcode_of(at) == opcode && length_of(at) == (uint32_t)count + 1;
        for (int i = 0; i < count && is_equal; i++)
            is_equal = i == skipped || at[1 + i] == operands[i];
        if (is_equal)
            return at;
    }
    return NULL;
}

void editor_insert(editor *editor, uint32_t after, uint32_t opcode, const uint32_t *operands,
                   int count) {
    word_list *head = &editor->head;
    const size_t end = head->count;
    size_t place = end;
    FOR_INSTRUCTIONS(at, head, HEADER_WORDS) {
        if (opcode_of(at) == after)
            place = (size_t)(at - head->items) + length_of(at);
    }
    editor_append(editor, head, opcode, operands, count);
    if (editor->status != VKERN_OK)
        return;
    const uint32_t first = head->items[end];
    memmove(head->items + place + 1 + count, head->items + place, 4 * (end - place));
    head->items[place] = first;
    memcpy(head->items + place + 1, operands, 4 * (size_t)count);
}

void editor_add_extension(editor *editor, const char *name) {
    uint32_t words[16] = {0};
    const size_t bytes = strlen(name) + 1;
    memcpy(words, name, bytes);
    editor_insert(editor, OP_CAPABILITY, OP_EXTENSION, words, (int)(bytes + 3) / 4);
}

enum { MOST_OPERANDS = 8 };

/* A type of 0 is left out. */
static uint32_t write_result(editor *editor, word_list *to, uint32_t opcode, uint32_t type,
                             const uint32_t *operands, int count, bool is_shared) {
    const int id_at = type != 0;
    uint32_t words[2 + MOST_OPERANDS] = {type};
    for (int i = 0; i < count; i++)
        words[id_at + 1 + i] = operands[i];
    const uint32_t *found =
        is_shared ? find_equal(editor, opcode, words, id_at + 1 + count, id_at) : NULL;
    if (found)
        return found[1 + id_at];
    words[id_at] = editor_new_id(editor);
    editor_append(editor, to, opcode, words, id_at + 1 + count);
    return words[id_at];
}

uint32_t editor_type(editor *editor, uint32_t opcode, const uint32_t *operands, int count) {
    return write_result(editor, &editor->head, opcode, 0, operands, count, true);
}

uint32_t editor_constant(editor *editor, uint32_t opcode, uint32_t type, const uint32_t *operands,
                         int count) {
    return write_result(editor, &editor->head, opcode, type, operands, count, true);
}

uint32_t editor_compute(editor *editor, word_list *to, uint32_t opcode, uint32_t type,
                        const uint32_t *operands, int count) {
    return write_result(editor, to, opcode, type, operands, count, false);
}

void editor_rewrite_code(editor *editor, editor_rewriter *rewrite, void *context) {
    word_list rewritten = {0};
    FOR_INSTRUCTIONS(at, &editor->code, 0) {
        if (editor->status == VKERN_OK)
            rewrite(editor, &rewritten, at, context);
    }
    free(editor->code.items);
    editor->code = rewritten;
}

bool editor_code_has(const editor *editor, uint32_t opcode) {
    FOR_INSTRUCTIONS(at, &editor->code, 0) {
        if (opcode_of(at) == opcode)
            return true;
    }
    return false;
}
