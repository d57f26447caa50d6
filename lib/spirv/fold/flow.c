/* Calls, and the way from block to block. */
#include "spirv/fold/folder.h"

/* Far more than any variant takes. It ends a loop that would not. */
enum { MAX_STEPS = 1 << 24 };

void folder_begin_block(folder *folder, uint32_t label) {
    folder_write(folder, &folder->code, OP_LABEL, &label, 1);
    folder->block = label;
}

value folder_incoming(const folder *folder, const uint32_t *phi, uint32_t from) {
    uint32_t i = 3;
    while (i + 2 < length_of(phi) && phi[i + 1] != from)
        i += 2;
    return folder->ids[phi[i]].value;
}

static uint32_t target_of(folder *folder, const uint32_t *branch) {
    if (opcode_of(branch) == OP_BRANCH)
        return branch[1];
    const value selector = folder->ids[branch[1]].value;
    if (selector.form != FORM_KNOWN)
        folder_refuse(folder, "a loop or a switch that constants do not decide");
    if (opcode_of(branch) == OP_BRANCH_CONDITIONAL)
        return branch[selector.bits ? 2 : 3];
    for (uint32_t i = 3; i < length_of(branch); i += 2)
        if (branch[i] == selector.bits)
            return branch[i + 1];
    return branch[2];
}

/* `merge` is the block's merge instruction, or NULL. */
static void leave_block(folder *folder, cursor *at, const uint32_t *end, const uint32_t *merge) {
    const uint32_t opcode = opcode_of(end);
    const bool is_loop = merge && opcode_of(merge) == OP_LOOP_MERGE;
    if (opcode == OP_RETURN)
        *at = (cursor){0};
    else if (opcode == OP_RETURN_VALUE)
        *at = (cursor){.returned = folder->ids[end[1]].value};
    else if (opcode > OP_SWITCH)
        folder_refuse(folder, "a block that leads nowhere");
    else if (is_loop && merge[3] & DONT_UNROLL)
        folder_keep_loop(folder, at, merge);
    else if (opcode == OP_BRANCH_CONDITIONAL && !merge && at->loop)
        folder_test_loop(folder, at, end);
    else if (opcode == OP_BRANCH_CONDITIONAL && merge && !is_loop &&
             folder->ids[end[1]].value.form != FORM_KNOWN)
        folder_run_both_arms(folder, at, end, merge);
    else
        *at = (cursor){.next = target_of(folder, end), .last = at->next, .loop = at->loop};
}

static value call_for_program(folder *folder, const uint32_t *call) {
    const value at = folder->ids[call[4]].value;
    if (at.form != FORM_KNOWN || at.bits >= folder->program_words) {
        folder_refuse(folder, "a place in its program that is not constant, or out of range");
        return (value){.type = call[1]};
    }
    if (call[3] == folder->program_word)
        return value_known(call[1], folder->program[at.bits]);
    const char *name = (const char *)(folder->program + at.bits);
    const uint32_t *function = table_find(&folder->functions, name, strlen(name));
    if (function)
        return folder_call(folder, *function, call + 5);
    folder_note(folder, FAIL(VKERN_ERROR_DEVICE, "the shader has no function %s", name));
    return (value){.type = call[1]};
}

static value follow_call(folder *folder, const uint32_t *at) {
    return at[3] == folder->program_word || at[3] == folder->call_named
               ? call_for_program(folder, at)
               : folder_call(folder, at[3], at + 4);
}

static void run_block(folder *folder, cursor *cursor) {
    const uint32_t *at = folder->ids[cursor->next].definition + 2, *merge = NULL;
    for (; (opcode_of(at) < OP_BRANCH || opcode_of(at) > OP_UNREACHABLE) &&
           folder->status == VKERN_OK;
         at += length_of(at)) {
        const uint32_t opcode = opcode_of(at);
        if (opcode == OP_PHI && cursor->last)
            folder->ids[at[2]].value = folder_incoming(folder, at, cursor->last);
        else if (opcode == OP_SELECTION_MERGE || opcode == OP_LOOP_MERGE)
            merge = at;
        else if (opcode == OP_VARIABLE)
            folder_declare(folder, at);
        else if (opcode == OP_FUNCTION_CALL)
            folder->ids[at[2]].value = follow_call(folder, at);
        else if (opcode != OP_PHI)
            folder_execute(folder, at);
    }
    if (++folder->steps > MAX_STEPS)
        folder_refuse(folder, "a loop that does not end");
    if (folder->status == VKERN_OK)
        leave_block(folder, cursor, at, merge);
}

void folder_run_until(folder *folder, cursor *at, uint32_t stop) {
    while (at->next && at->next != stop && folder->status == VKERN_OK)
        run_block(folder, at);
}

/* Shaders have no recursion, so each id of a function needs but one value at a time. */
value folder_call(folder *folder, uint32_t function, const uint32_t *arguments) {
    const uint32_t *at = folder->ids[function].definition;
    for (at += length_of(at); opcode_of(at) == OP_FUNCTION_PARAMETER; at += length_of(at))
        folder->ids[at[2]].value = folder->ids[*arguments++].value;
    const size_t callers_cells = folder->cells.count;
    cursor cursor = {.next = at[1]};
    folder_run_until(folder, &cursor, 0);
    folder->cells.count = callers_cells;
    return cursor.returned;
}
