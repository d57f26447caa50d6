#include "spirv/rewrite/rewrite.h"

#include "base/numbers.h"
#include "base/table.h"

void declare_float_controls(editor *editor, uint32_t keeps_special_values,
                            uint32_t rounds_to_nearest, uint32_t keeps_subnormals) {
    /* Matrix units round f32 in their own way, and asking them not to has crashed a compiler. */
    const uint32_t unasked = spirv_find(&editor->head, OP_CAPABILITY, 1, CAN_USE_MATRICES) ? 32 : 0;
    const struct {
        uint32_t widths, capability, mode;
    } all[] = {
        {keeps_special_values, CAN_PRESERVE_SPECIAL_VALUES, PRESERVES_SPECIAL_VALUES},
        {rounds_to_nearest & ~unasked, CAN_ROUND_TO_NEAREST, ROUNDS_TO_NEAREST},
        {keeps_subnormals, CAN_PRESERVE_DENORMALS, PRESERVES_DENORMALS},
    };
    const uint32_t *entry = spirv_find(&editor->head, OP_ENTRY_POINT, 1, MODEL_COMPUTE);
    const uint32_t main = entry ? entry[2] : 0;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (all[i].widths)
            editor_insert(editor, OP_CAPABILITY, OP_CAPABILITY, WORDS(all[i].capability));
        for (uint32_t width = 16; width <= 64; width *= 2)
            if (all[i].widths & width)
                editor_insert(editor, OP_ENTRY_POINT, OP_EXECUTION_MODE,
                              WORDS(main, all[i].mode, width));
    }
}

/* The components of a type of f32, or 0 for any other. */
static uint32_t floats_in(const editor *editor, uint32_t type) {
    const uint32_t *vector = spirv_find(&editor->head, OP_TYPE_VECTOR, 1, type);
    const uint32_t *scalar = spirv_find(&editor->head, OP_TYPE_FLOAT, 1, vector ? vector[2] : type);
    return !scalar || scalar[2] != 32 ? 0 : vector ? MIN(vector[3], 4) : 1;
}

static void restore_sign(editor *editor, word_list *to, const uint32_t *at, void *precise) {
    const bool is_precise = opcode_of(at) == OP_F_MUL && table_find(precise, &at[2], sizeof at[2]);
    const uint32_t count = is_precise ? floats_in(editor, at[1]) : 0;
    if (count == 0) {
        editor_copy(editor, to, at);
        return;
    }
    uint32_t words = editor_type(editor, OP_TYPE_INT, WORDS(32, 0));
    uint32_t sign = editor_constant(editor, OP_CONSTANT, words, WORDS(0x80000000U));
    if (count > 1) {
        words = editor_type(editor, OP_TYPE_VECTOR, WORDS(words, count));
        sign = editor_constant(editor, OP_CONSTANT_COMPOSITE, words,
                               (uint32_t[]){sign, sign, sign, sign}, (int)count);
    }
    const uint32_t product = editor_compute(editor, to, OP_F_MUL, at[1], WORDS(at[3], at[4]));
    editor_insert(editor, OP_DECORATE, OP_DECORATE, WORDS(product, NO_CONTRACTION));
    const uint32_t a = editor_compute(editor, to, OP_BITCAST, words, WORDS(at[3]));
    const uint32_t b = editor_compute(editor, to, OP_BITCAST, words, WORDS(at[4]));
    const uint32_t bits = editor_compute(editor, to, OP_BITCAST, words, WORDS(product));
    const uint32_t both = editor_compute(editor, to, OP_BITWISE_XOR, words, WORDS(a, b));
    const uint32_t own = editor_compute(editor, to, OP_BITWISE_AND, words, WORDS(both, sign));
    const uint32_t whole = editor_compute(editor, to, OP_BITWISE_OR, words, WORDS(bits, own));
    editor_append(editor, to, OP_BITCAST, WORDS(at[1], at[2], whole));
}

void restore_signs_of_products(editor *editor) {
    table precise = {0};
    FOR_INSTRUCTIONS(at, &editor->head, HEADER_WORDS) {
        if (opcode_of(at) == OP_DECORATE && at[2] == NO_CONTRACTION &&
            !table_find_or_insert(&precise, &at[1], sizeof at[1], at, sizeof *at))
            editor->status = FAIL_HOST_MEMORY();
    }
    editor_rewrite_code(editor, restore_sign, &precise);
    table_clear(&precise, NULL, NULL);
}
