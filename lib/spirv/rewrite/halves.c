/* Instructions on f16 numbers, for shaders that hold those as words so as to load on any device. */
#include "spirv/rewrite/rewrite.h"

#include "base/table.h"

static uint32_t pair_type(editor *editor) {
    if (!spirv_find(&editor->head, OP_CAPABILITY, 1, CAN_COMPUTE_IN_F16))
        editor_insert(editor, OP_CAPABILITY, OP_CAPABILITY, WORDS(CAN_COMPUTE_IN_F16));
    const uint32_t half = editor_type(editor, OP_TYPE_FLOAT, WORDS(16));
    return editor_type(editor, OP_TYPE_VECTOR, WORDS(half, 2));
}

static bool packs_halves(const uint32_t *at) {
    return opcode_of(at) == OP_EXT_INST && at[4] == GLSL_PACK_HALVES;
}

static void convert(editor *editor, word_list *to, const uint32_t *at, void *pair) {
    if (!packs_halves(at)) {
        editor_copy(editor, to, at);
        return;
    }
    const uint32_t halves =
        editor_compute(editor, to, OP_F_CONVERT, *(uint32_t *)pair, WORDS(at[5]));
    editor_append(editor, to, OP_BITCAST, WORDS(at[1], at[2], halves));
}

void pack_halves_by_conversion(editor *editor) {
    bool packs = false;
    FOR_INSTRUCTIONS(at, &editor->code, 0) {
        packs |= packs_halves(at);
    }
    if (packs)
        editor_rewrite_code(editor, convert, &(uint32_t){pair_type(editor)});
}

/* What an id was made of: a word that is unpacked, or the two whose dot product it is. */
typedef struct origin {
    bool is_product;
    uint32_t words[2];
} origin;

typedef struct fusing {
    table origins;
    bool has_fused;
} fusing;

static const origin *origin_of(const fusing *state, const uint32_t *id, bool is_product) {
    const origin *found = table_find(&state->origins, id, sizeof *id);
    return found && found->is_product == is_product ? found : NULL;
}

static void note(editor *editor, fusing *state, const uint32_t *at, origin found) {
    if (!table_insert(&state->origins, &at[2], sizeof at[2], &found, sizeof found))
        editor->status = FAIL_HOST_MEMORY();
}

static void append_dot(editor *editor, word_list *to, const uint32_t *at, origin product,
                       uint32_t sum) {
    const uint32_t pair = pair_type(editor);
    const uint32_t a = editor_compute(editor, to, OP_BITCAST, pair, WORDS(product.words[0]));
    const uint32_t b = editor_compute(editor, to, OP_BITCAST, pair, WORDS(product.words[1]));
    editor_append(editor, to, OP_DOT_OF_PAIRS, WORDS(at[1], at[2], a, b, sum));
}

/* What the new instruction no longer needs stays, for the driver to drop. */
static void fuse(editor *editor, word_list *to, const uint32_t *at, void *context) {
    fusing *state = context;
    if (opcode_of(at) == OP_EXT_INST && at[4] == GLSL_UNPACK_HALVES)
        note(editor, state, at, (origin){false, {at[5]}});
    if (opcode_of(at) == OP_DOT) {
        const origin *a = origin_of(state, &at[3], false), *b = origin_of(state, &at[4], false);
        if (a && b)
            note(editor, state, at, (origin){true, {a->words[0], b->words[0]}});
    }
    const origin *product = opcode_of(at) == OP_F_ADD ? origin_of(state, &at[3], true) : NULL;
    if (product)
        append_dot(editor, to, at, *product, at[4]);
    else
        editor_copy(editor, to, at);
    state->has_fused |= product != NULL;
}

void fuse_dot_products(editor *editor) {
    fusing state = {0};
    editor_rewrite_code(editor, fuse, &state);
    table_clear(&state.origins, NULL, NULL);
    if (!state.has_fused)
        return;
    editor_insert(editor, OP_CAPABILITY, OP_CAPABILITY, WORDS(CAN_DOT_PAIRS));
    editor_add_extension(editor, "SPV_VALVE_mixed_float_dot_product");
}
