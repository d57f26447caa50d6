#include "spirv/rewrite/rewrite.h"

#include "spirv/inspect.h"

/* Returns the new member's number, and its type, which is that of the first. */
static uint32_t add_pushed_address(editor *editor, uint32_t block, uint32_t offset,
                                   uint32_t *type) {
    uint32_t member = 0;
    const word_list old = editor_begin_head(editor);
    FOR_INSTRUCTIONS(at, &old, HEADER_WORDS) {
        if (opcode_of(at) != OP_TYPE_STRUCT || at[1] != block) {
            editor_copy(editor, &editor->head, at);
            continue;
        }
        uint32_t members[2 + SHADER_PUSH_WORDS];
        member = length_of(at) - 2;
        memcpy(members, at + 1, 4 * (size_t)(1 + member));
        members[1 + member] = *type = at[2];
        editor_append(editor, &editor->head, OP_TYPE_STRUCT, members, 2 + (int)member);
    }
    free(old.items);
    editor_insert(editor, OP_MEMBER_DECORATE, OP_MEMBER_DECORATE,
                  WORDS(block, member, OFFSET, offset));
    return member;
}

/* More than a compiler would take out of the loop. */
enum { TURNS = 8 };

/* Goes round so often, unless the cap has been reached, after which every loop ends at its first
 * turn. Returns whether it was cut short, and leaves the block after the loop open. The address is
 * even, which the compiler cannot know. */
static uint32_t try_a_loop(editor *editor, uint32_t block, uint32_t address) {
    word_list *code = &editor->code;
    const uint32_t word = editor_type(editor, OP_TYPE_INT, WORDS(32, 0));
    const uint32_t truth = editor_type(editor, OP_TYPE_BOOL, NULL, 0);
    const uint32_t pair = editor_type(editor, OP_TYPE_VECTOR, WORDS(word, 2));
    const uint32_t zero = editor_constant(editor, OP_CONSTANT, word, WORDS(0));
    const uint32_t one = editor_constant(editor, OP_CONSTANT, word, WORDS(1));
    const uint32_t words = editor_compute(editor, code, OP_BITCAST, pair, WORDS(address));
    const uint32_t low = editor_compute(editor, code, OP_COMPOSITE_EXTRACT, word, WORDS(words, 0));
    const uint32_t odd = editor_compute(editor, code, OP_BITWISE_AND, word, WORDS(low, one));
    const uint32_t last =
        editor_compute(editor, code, OP_I_ADD, word,
                       WORDS(odd, editor_constant(editor, OP_CONSTANT, word, WORDS(TURNS - 1))));
    const uint32_t loop = editor_new_id(editor), after = editor_new_id(editor);
    const uint32_t turns = editor_new_id(editor);
    editor_append(editor, code, OP_BRANCH, WORDS(loop));
    editor_append(editor, code, OP_LABEL, WORDS(loop));
    const uint32_t before =
        editor_compute(editor, code, OP_PHI, word, WORDS(zero, block, turns, loop));
    editor_append(editor, code, OP_I_ADD, WORDS(word, turns, before, one));
    const uint32_t goes_on =
        editor_compute(editor, code, OP_U_LESS_THAN, truth, WORDS(before, last));
    editor_append(editor, code, OP_LOOP_MERGE, WORDS(after, loop, DONT_UNROLL));
    editor_append(editor, code, OP_BRANCH_CONDITIONAL, WORDS(goes_on, loop, after));
    editor_append(editor, code, OP_LABEL, WORDS(after));
    return editor_compute(editor, code, OP_I_NOT_EQUAL, truth,
                          WORDS(turns, editor_constant(editor, OP_CONSTANT, word, WORDS(TURNS))));
}

static void report_if(editor *editor, uint32_t condition, uint32_t record, uint32_t kind,
                      uint32_t limit) {
    word_list *code = &editor->code;
    const uint32_t word = editor_type(editor, OP_TYPE_INT, WORDS(32, 0));
    const uint32_t then = editor_new_id(editor), after = editor_new_id(editor);
    const uint32_t head = editor_constant(
        editor, OP_CONSTANT_COMPOSITE, editor_type(editor, OP_TYPE_VECTOR, WORDS(word, 2)),
        WORDS(editor_constant(editor, OP_CONSTANT, word, WORDS(kind)),
              editor_constant(editor, OP_CONSTANT, word, WORDS(limit))));
    editor_append(editor, code, OP_SELECTION_MERGE, WORDS(after, 0));
    editor_append(editor, code, OP_BRANCH_CONDITIONAL, WORDS(condition, then, after));
    editor_append(editor, code, OP_LABEL, WORDS(then));
    editor_append(editor, code, OP_STORE, WORDS(record, head, ALIGNED, 8));
    editor_append(editor, code, OP_BRANCH, WORDS(after));
    editor_append(editor, code, OP_LABEL, WORDS(after));
}

/* A new entry point calls the old one, and then tries a loop. */
void guard_loops(editor *editor, uint32_t record_offset, uint32_t kind, uint32_t limit) {
    const uint32_t *variable = spirv_find(&editor->head, OP_VARIABLE, 3, STORAGE_PUSH_CONSTANT);
    const uint32_t *pointer =
        variable ? spirv_find(&editor->head, OP_TYPE_POINTER, 1, variable[1]) : NULL;
    const uint32_t *entry = spirv_find(&editor->head, OP_ENTRY_POINT, 1, MODEL_COMPUTE);
    if (!pointer || !entry)
        return;
    const uint32_t pushed = variable[2], old_main = entry[2], main = editor_new_id(editor);
    uint32_t address_type = 0;
    const uint32_t member = add_pushed_address(editor, pointer[3], record_offset, &address_type);
    FOR_INSTRUCTIONS(at, &editor->head, HEADER_WORDS) {
        const int place = opcode_of(at) == OP_ENTRY_POINT ? 2 : opcode_of(at) == OP_EXECUTION_MODE;
        if (place && at[place] == old_main)
            ((uint32_t *)at)[place] = main;
    }

    word_list *code = &editor->code;
    const uint32_t nothing = editor_type(editor, OP_TYPE_VOID, NULL, 0);
    const uint32_t word = editor_type(editor, OP_TYPE_INT, WORDS(32, 0));
    const uint32_t pair = editor_type(editor, OP_TYPE_VECTOR, WORDS(word, 2));
    const uint32_t block = editor_new_id(editor);
    editor_append(editor, code, OP_FUNCTION,
                  WORDS(nothing, main, 0, editor_type(editor, OP_TYPE_FUNCTION, WORDS(nothing))));
    editor_append(editor, code, OP_LABEL, WORDS(block));
    editor_compute(editor, code, OP_FUNCTION_CALL, nothing, WORDS(old_main));
    const uint32_t place = editor_compute(
        editor, code, OP_ACCESS_CHAIN,
        editor_type(editor, OP_TYPE_POINTER, WORDS(STORAGE_PUSH_CONSTANT, address_type)),
        WORDS(pushed, editor_constant(editor, OP_CONSTANT, word, WORDS(member))));
    const uint32_t record =
        editor_compute(editor, code, OP_BITCAST,
                       editor_type(editor, OP_TYPE_POINTER, WORDS(STORAGE_PHYSICAL_BUFFER, pair)),
                       WORDS(editor_compute(editor, code, OP_LOAD, address_type, WORDS(place))));
    report_if(editor, try_a_loop(editor, block, record), record, kind, limit);
    editor_append(editor, code, OP_RETURN, NULL, 0);
    editor_append(editor, code, OP_FUNCTION_END, NULL, 0);
}
