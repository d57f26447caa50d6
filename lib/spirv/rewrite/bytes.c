/* Dot products of four 8-bit integers, for shaders that spell them out so as to load on any device.
 */
#include "spirv/rewrite/rewrite.h"

#include "base/numbers.h"

typedef struct signedness {
    uint32_t to_integer, to_float, shift_right, dot;
} signedness;

static const signedness kinds[] = {
    {OP_CONVERT_F_TO_S, OP_CONVERT_S_TO_F, OP_SHIFT_RIGHT_ARITHMETIC, OP_SIGNED_DOT},
    {OP_CONVERT_F_TO_U, OP_CONVERT_U_TO_F, OP_SHIFT_RIGHT_LOGICAL, OP_UNSIGNED_DOT}};

/* The instruction that gives this id, if it has that opcode. */
static const uint32_t *made_by(const editor *editor, uint32_t id, uint32_t opcode) {
    return id ? spirv_find(&editor->code, opcode, 2, id) : NULL;
}

/* The word whose bytes are spread over these four floats, or 0. */
static uint32_t word_behind(const editor *editor, uint32_t id, const signedness *kind) {
    const uint32_t steps[] = {kind->to_float, kind->shift_right, OP_SHIFT_LEFT_LOGICAL,
                              OP_COMPOSITE_CONSTRUCT};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        id = word_of(made_by(editor, id, steps[i]), 3);
    return id;
}

/* What the new instruction no longer needs stays, for the driver to drop. */
static void fuse(editor *editor, word_list *to, const uint32_t *at, void *has_fused) {
    for (const signedness *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (opcode_of(at) != kind->to_integer)
            continue;
        const uint32_t *dot = made_by(editor, at[3], OP_DOT);
        const uint32_t a = word_behind(editor, word_of(dot, 3), kind),
                       b = word_behind(editor, word_of(dot, 4), kind);
        if (a && b) {
            editor_append(editor, to, kind->dot, WORDS(at[1], at[2], a, b, PACKED_AS_4_BYTES));
            *(bool *)has_fused = true;
            return;
        }
    }
    editor_copy(editor, to, at);
}

void fuse_dots_of_bytes(editor *editor) {
    bool has_fused = false;
    editor_rewrite_code(editor, fuse, &has_fused);
    if (!has_fused)
        return;
    editor_insert(editor, OP_CAPABILITY, OP_CAPABILITY, WORDS(CAN_DOT_INTEGERS));
    editor_insert(editor, OP_CAPABILITY, OP_CAPABILITY, WORDS(CAN_DOT_PACKED_BYTES));
    editor_add_extension(editor, "SPV_KHR_integer_dot_product");
}
