/* Calls, loops and branches. */
#include "spirv/fold/folder.h"

#include "base/numbers.h"

/* Far more than any variant takes. It ends a loop that would not. */
enum { MAX_STEPS = 1 << 22 };

/* Where a function's run has got to, in labels of the template. */
typedef struct cursor {
    uint32_t next; /* 0 once it has returned */
    uint32_t last; /* 0 after two arms, which have set the next block's phis */
    value returned;
} cursor;

static void run_until(folder *folder, cursor *at, uint32_t stop);

static void begin_block(folder *folder, uint32_t label) {
    folder_write(folder, &folder->code, OP_LABEL, &label, 1);
    folder->block = label;
}

static value incoming(const folder *folder, const uint32_t *phi, uint32_t from) {
    uint32_t i = 3;
    while (i + 2 < length_of(phi) && phi[i + 1] != from)
        i += 2;
    return folder->ids[phi[i]].value;
}

static value joined(folder *folder, value a, value b, const uint32_t ends[2]) {
    if (a.id == b.id && a.is_known == b.is_known && a.bits == b.bits)
        return a;
    a.type = b.type = MAX(a.type, b.type);
    const value both = {.type = a.type, .id = folder->next_id++};
    uint32_t words[] = {both.type, both.id, folder_id_of(folder, a), ends[0], 0, ends[1]};
    words[4] = folder_id_of(folder, b);
    folder_write(folder, &folder->code, OP_PHI, words, COUNT_OF(words));
    return both;
}

/* Runs both arms from the same variables, and joins what they leave in them. */
static void run_both_arms(folder *folder, cursor *at, const uint32_t *branch, uint32_t merge) {
    const int count = folder->cell_count;
    value *others = malloc((size_t)count * sizeof *others);
    if (!others) {
        folder->status = FAIL_HOST_MEMORY();
        return;
    }
    memcpy(others, folder->cells, (size_t)count * sizeof *others);
    const uint32_t first = folder->next_id, join = first + 2;
    folder->next_id += 3;
    const uint32_t words[] = {folder_id_of(folder, folder->ids[branch[1]].value), first, first + 1};
    folder_write(folder, &folder->code, OP_SELECTION_MERGE, (uint32_t[]){join, 0}, 2);
    folder_write(folder, &folder->code, OP_BRANCH_CONDITIONAL, words, COUNT_OF(words));
    uint32_t lasts[2], ends[2];
    for (uint32_t arm = 0; arm < 2; arm++) {
        for (int i = 0; i < count; i++) {
            const value own = folder->cells[i];
            folder->cells[i] = others[i];
            others[i] = own;
        }
        cursor inside = {.next = branch[2 + arm], .last = at->next};
        begin_block(folder, first + arm);
        run_until(folder, &inside, merge);
        if (inside.next != merge)
            folder_refuse(folder, "a return under a condition that is not constant");
        lasts[arm] = inside.last;
        ends[arm] = folder->block;
        folder_write(folder, &folder->code, OP_BRANCH, &join, 1);
    }
    begin_block(folder, join);
    for (int i = 0; i < count; i++)
        folder->cells[i] = joined(folder, others[i], folder->cells[i], ends);
    const uint32_t *label = folder->ids[merge].definition;
    for (const uint32_t *phi = label + 2; opcode_of(phi) == OP_PHI; phi += length_of(phi))
        folder->ids[phi[2]].value =
            joined(folder, incoming(folder, phi, lasts[0]), incoming(folder, phi, lasts[1]), ends);
    *at = (cursor){.next = merge};
    free(others);
}

static uint32_t target_of(folder *folder, const uint32_t *branch) {
    if (opcode_of(branch) == OP_BRANCH)
        return branch[1];
    const value selector = folder->ids[branch[1]].value;
    if (!selector.is_known)
        folder_refuse(folder, "a loop or a switch that constants do not decide");
    if (opcode_of(branch) == OP_BRANCH_CONDITIONAL)
        return branch[selector.bits ? 2 : 3];
    for (uint32_t i = 3; i < length_of(branch); i += 2)
        if (branch[i] == selector.bits)
            return branch[i + 1];
    return branch[2];
}

static void leave_block(folder *folder, cursor *at, const uint32_t *end, uint32_t merge) {
    const uint32_t opcode = opcode_of(end);
    if (opcode == OP_RETURN)
        *at = (cursor){0};
    else if (opcode == OP_RETURN_VALUE)
        *at = (cursor){.returned = folder->ids[end[1]].value};
    else if (opcode > OP_SWITCH)
        folder_refuse(folder, "a block that leads nowhere");
    else if (opcode == OP_BRANCH_CONDITIONAL && merge && !folder->ids[end[1]].value.is_known)
        run_both_arms(folder, at, end, merge);
    else
        *at = (cursor){.next = target_of(folder, end), .last = at->next};
}

static void run_block(folder *folder, cursor *cursor) {
    uint32_t merge = 0;
    const uint32_t *at = folder->ids[cursor->next].definition + 2;
    for (; opcode_of(at) < OP_BRANCH && folder->status == VKERN_OK; at += length_of(at)) {
        const uint32_t opcode = opcode_of(at);
        if (opcode == OP_PHI && cursor->last)
            folder->ids[at[2]].value = incoming(folder, at, cursor->last);
        else if (opcode == OP_SELECTION_MERGE)
            merge = at[1];
        else if (opcode == OP_VARIABLE)
            folder_declare(folder, at);
        else if (opcode == OP_FUNCTION_CALL)
            folder->ids[at[2]].value = folder_call(folder, at[3], at + 4);
        else if (opcode != OP_PHI && opcode != OP_LOOP_MERGE)
            folder_execute(folder, at);
    }
    if (++folder->steps > MAX_STEPS)
        folder_refuse(folder, "a loop that does not end");
    if (folder->status == VKERN_OK)
        leave_block(folder, cursor, at, merge);
}

static void run_until(folder *folder, cursor *at, uint32_t stop) {
    while (at->next && at->next != stop && folder->status == VKERN_OK)
        run_block(folder, at);
}

/* Shaders have no recursion, so each id of a function needs but one value at a time. */
value folder_call(folder *folder, uint32_t function, const uint32_t *arguments) {
    const uint32_t *at = folder->ids[function].definition;
    for (at += length_of(at); opcode_of(at) == OP_FUNCTION_PARAMETER; at += length_of(at))
        folder->ids[at[2]].value = folder->ids[*arguments++].value;
    const int callers_cells = folder->cell_count;
    cursor cursor = {.next = at[1]};
    run_until(folder, &cursor, 0);
    folder->cell_count = callers_cells;
    return cursor.returned;
}
