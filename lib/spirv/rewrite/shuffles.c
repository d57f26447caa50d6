#include "spirv/rewrite/rewrite.h"

static void copy_unshuffled(editor *editor, word_list *to, const uint32_t *at, void *unused) {
    (void)unused;
    if (opcode_of(at) == OP_SHUFFLE_XOR)
        editor_append(editor, to, OP_COPY_OBJECT, WORDS(at[1], at[2], at[4]));
    else
        editor_copy(editor, to, at);
}

void remove_shuffles(editor *editor) {
    const uint32_t *capability = spirv_find(&editor->head, OP_CAPABILITY, 1, CAN_SHUFFLE);
    if (!capability)
        return;
    editor->head.items[capability - editor->head.items + 1] = CAN_USE_SUBGROUPS;
    editor_rewrite_code(editor, copy_unshuffled, NULL);
}
