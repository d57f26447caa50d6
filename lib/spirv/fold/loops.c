/* A loop that stays. Its body is written again until it changes nothing but what the loop's phis
 * carry, which at first is nothing. */
#include "spirv/fold/folder.h"

#include "base/numbers.h"

/* A cell's scalar, or one component of its vector. */
typedef struct carried {
    uint32_t cell, component;
    uint32_t first; /* the id that it enters with */
    size_t phi_at;
} carried;

typedef struct kept_loop {
    LIST_OF(carried) carried;
    uint32_t header, exit; /* labels of the result */
    size_t at_test;        /* the journal's length */
} kept_loop;

static value component_of(folder *folder, value content, uint32_t component) {
    return folder_part_count(folder, content.type) ? folder_part(folder, content, component)
                                                   : content;
}

static value held_by(folder *folder, const carried *of) {
    return component_of(folder, folder->cells.items[of->cell].content, of->component);
}

static void begin_header(folder *folder, kept_loop *loop, uint32_t again) {
    for (size_t i = 0; i < loop->carried.count; i++)
        loop->carried.items[i].first =
            folder_id_of(folder, held_by(folder, &loop->carried.items[i]));
    const uint32_t before = folder->block;
    folder_write(folder, &folder->code, OP_BRANCH, &loop->header, 1);
    folder_begin_block(folder, loop->header);
    for (size_t i = 0; i < loop->carried.count; i++) {
        carried *each = &loop->carried.items[i];
        const value content = folder->cells.items[each->cell].content;
        const bool is_vector = folder_part_count(folder, content.type) > 0;
        const uint32_t type = is_vector ? folder_part_type(folder, content.type, 0) : content.type;
        each->phi_at = folder->code.count;
        const value phi =
            folder_compute(folder, OP_PHI, type, (uint32_t[]){each->first, before, 0, again}, 4);
        folder_set_cell(folder, each->cell,
                        is_vector ? folder_with_part(folder, content, each->component, phi) : phi);
    }
}

/* No instruction may stand among the phis, so vectors are taken apart before them. */
static void take_apart(folder *folder, const kept_loop *loop) {
    for (size_t i = 0; i < loop->carried.count; i++) {
        const uint32_t cell = loop->carried.items[i].cell;
        const value content = folder->cells.items[cell].content;
        if (content.form == FORM_COMPUTED && folder_part_count(folder, content.type))
            folder_set_cell(folder, cell, folder_with_part(folder, content, UINT32_MAX, content));
    }
}

static bool is_carried(const kept_loop *loop, size_t known, uint32_t cell, uint32_t component) {
    bool found = false;
    for (size_t i = 0; !found && i < known; i++)
        found =
            loop->carried.items[i].cell == cell && loop->carried.items[i].component == component;
    return found;
}

/* Whether the body has changed anything else since the journal had this length. */
static bool carry_more(folder *folder, kept_loop *loop, size_t start) {
    const size_t known = loop->carried.count;
    const uint32_t stamp = ++folder->stamp;
    for (size_t i = start; i < folder->journal.count; i++) {
        const cell_change change = folder->journal.items[i];
        cell *changed = &folder->cells.items[change.cell];
        const bool is_new = changed->stamp != stamp;
        changed->stamp = stamp;
        if (!is_new || folder_are_same(folder, change.before, changed->content))
            continue;
        for (uint32_t j = 0; j < MAX(folder_part_count(folder, change.before.type), 1); j++)
            if (!folder_are_same(folder, component_of(folder, change.before, j),
                                 component_of(folder, changed->content, j)) &&
                !is_carried(loop, known, change.cell, j))
                folder_note(folder,
                            LIST_APPEND(&loop->carried, ((carried){change.cell, .component = j})));
    }
    return loop->carried.count > known;
}

void folder_test_loop(folder *folder, cursor *at, const uint32_t *branch) {
    const uint32_t condition = folder_id_of(folder, folder->ids[branch[1]].value);
    const uint32_t body = folder->next_id++;
    folder_write(folder, &folder->code, OP_BRANCH_CONDITIONAL,
                 (uint32_t[]){condition, body, at->loop->exit}, 3);
    folder_begin_block(folder, body);
    at->loop->at_test = folder->journal.count;
    *at = (cursor){.next = branch[2], .last = at->next};
}

/* False if it must be written again. */
static bool write_loop(folder *folder, kept_loop *loop, uint32_t header, const uint32_t *merge) {
    const uint32_t test = folder->next_id, again = test + 1;
    loop->header = test + 2;
    loop->exit = test + 3;
    folder->next_id += 4;
    take_apart(folder, loop);
    begin_header(folder, loop, again);
    folder_write(folder, &folder->code, OP_LOOP_MERGE, (uint32_t[]){loop->exit, again, DONT_UNROLL},
                 3);
    folder_write(folder, &folder->code, OP_BRANCH, &test, 1);
    folder_begin_block(folder, test);
    const size_t start = folder->journal.count;
    cursor inside = {.next = merge[length_of(merge) + 1], .last = header, .loop = loop};
    folder_run_until(folder, &inside, header);
    if (inside.next != header || inside.loop)
        folder_refuse(folder, "a loop that returns, or does not test its condition first");
    if (folder->status != VKERN_OK || carry_more(folder, loop, start))
        return false;
    for (size_t i = 0; i < loop->carried.count; i++) {
        const uint32_t next = folder_id_of(folder, held_by(folder, &loop->carried.items[i]));
        if (folder->status == VKERN_OK)
            folder->code.items[loop->carried.items[i].phi_at + 5] = next;
    }
    folder_write(folder, &folder->code, OP_BRANCH, &again, 1);
    folder_begin_block(folder, again);
    folder_write(folder, &folder->code, OP_BRANCH, &loop->header, 1);
    folder_begin_block(folder, loop->exit);
    folder_undo(folder, loop->at_test);
    return true;
}

/* An outer branch or loop has no use for the cells that began after it. */
static void keep_outer_changes(folder *folder, size_t first) {
    size_t kept = first;
    for (size_t i = first; i < folder->journal.count; i++)
        if (folder->journal.items[i].cell < folder->journaled_cells)
            folder->journal.items[kept++] = folder->journal.items[i];
    folder->journal.count = kept;
}

void folder_keep_loop(folder *folder, cursor *at, const uint32_t *merge) {
    const size_t outer_cells = folder->journaled_cells, changes = folder->journal.count;
    const size_t words = folder->code.count, precise = folder->precise_ids.count;
    const uint32_t block = folder->block;
    folder->journaled_cells = folder->cells.count;
    kept_loop loop = {0};
    for (;;) {
        const uint32_t outer = folder_open_scope(folder);
        const bool is_written = write_loop(folder, &loop, at->next, merge);
        folder_close_scope(folder, outer);
        if (is_written || folder->status != VKERN_OK)
            break;
        folder_undo(folder, changes);
        folder->code.count = words;
        folder->precise_ids.count = precise;
        folder->block = block;
    }
    free(loop.carried.items);
    folder->journaled_cells = outer_cells;
    keep_outer_changes(folder, changes);
    *at = (cursor){.next = merge[1], .loop = at->loop};
}
