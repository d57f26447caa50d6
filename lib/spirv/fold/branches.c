/* A branch that is decided at run time. Both arms run from the same variables, and phis join what
 * they leave in them. */
#include "spirv/fold/folder.h"

/* What the two arms give to a cell, to a phi of the template, or as the function's result. */
typedef struct outcome {
    uint32_t cell; /* from 1 */
    uint32_t phi;
    value of[2];
} outcome;

typedef LIST_OF(outcome) outcomes;

/* Adds the cells that an arm has changed, and takes its stores back. */
static void collect(folder *folder, outcomes *all, size_t kept, int arm) {
    const uint32_t stamp = ++folder->stamp;
    for (size_t i = 0; i < all->count; i++) {
        cell *changed = &folder->cells.items[all->items[i].cell - 1];
        changed->stamp = stamp;
        all->items[i].of[arm] = changed->content;
    }
    for (size_t i = kept; i < folder->journal.count; i++) {
        const cell_change *change = &folder->journal.items[i];
        cell *changed = &folder->cells.items[change->cell];
        if (changed->stamp == stamp)
            continue;
        changed->stamp = stamp;
        outcome added = {change->cell + 1, 0, {change->before, change->before}};
        added.of[arm] = changed->content;
        folder_note(folder, LIST_APPEND(all, added));
    }
    folder_undo(folder, kept);
}

/* Gives ids to the parts of `own` that differ from the other arm's, at the end of its own. */
static value settled(folder *folder, value own, value other) {
    if (folder_are_same(folder, own, other))
        return own;
    if (own.form != FORM_PARTS && other.form != FORM_PARTS) {
        const uint32_t id = folder_id_of(folder, own);
        return own.form == FORM_COMPUTED ? value_computed(own.type, id) : own;
    }
    const value whole = folder_composite(folder, own.type);
    for (uint32_t i = 0; i < folder_part_count(folder, own.type); i++) {
        const value part = folder_part(folder, own, i);
        const value beside =
            other.form == FORM_PARTS ? folder_part(folder, other, i) : value_computed(part.type, 0);
        folder_set_part(folder, whole, i, settled(folder, part, beside));
    }
    return whole;
}

/* How two arms meet: by phis from their last blocks, or without branches by a choice. */
typedef struct meeting_point {
    uint32_t condition, ends[2];
    bool is_flat;
} meeting_point;

static value chosen(folder *folder, uint32_t condition, value a, value b) {
    const uint32_t words[] = {condition, folder_id_of(folder, a), folder_id_of(folder, b)};
    return folder_compute_once(folder, OP_SELECT, a.type, words, 3, false);
}

static value joined(folder *folder, value a, value b, const meeting_point *point) {
    if (folder_are_same(folder, a, b))
        return a;
    if (a.form != FORM_PARTS) {
        if (point->is_flat)
            return chosen(folder, point->condition, a, b);
        const uint32_t first = folder_id_of(folder, a), second = folder_id_of(folder, b);
        return folder_compute(folder, OP_PHI, a.type,
                              (uint32_t[]){first, point->ends[0], second, point->ends[1]}, 4);
    }
    const value whole = folder_composite(folder, a.type);
    for (uint32_t i = 0; i < folder_part_count(folder, a.type); i++)
        folder_set_part(
            folder, whole, i,
            joined(folder, folder_part(folder, a, i), folder_part(folder, b, i), point));
    return whole;
}

static void reverse(uint32_t *first, uint32_t *end) {
    for (; first < --end; first++) {
        const uint32_t word = *first;
        *first = *end;
        *end = word;
    }
}

/* Moves the code from `late` on to stand at `early`. */
static void move_back(word_list *code, size_t early, size_t late) {
    if (late == code->count)
        return;
    reverse(code->items + early, code->items + late);
    reverse(code->items + late, code->items + code->count);
    reverse(code->items + early, code->items + code->count);
}

/* Takes the branch at `start` out if its arms only compute a little, as those of || and && do. */
static bool flatten(word_list *code, size_t start) {
    enum { MOST_FLATTENED = 16, STRUCTURE = 6 };
    int computing = 0, others = 0;
    FOR_INSTRUCTIONS(at, code, start) {
        ++*(only_computes(opcode_of(at)) ? &computing : &others);
    }
    if (computing > MOST_FLATTENED || others > STRUCTURE)
        return false;
    uint32_t *to = code->items + start;
    for (uint32_t *at = to, *next; at < code->items + code->count; at = next) {
        next = at + length_of(at);
        if (only_computes(opcode_of(at))) {
            memmove(to, at, 4 * (size_t)(next - at));
            to += next - at;
        }
    }
    code->count = (size_t)(to - code->items);
    return true;
}

/* The arms' blocks lie between the branch and the block where they meet. */
static bool may_return(const uint32_t *branch, const uint32_t *meeting) {
    bool found = false;
    for (const uint32_t *at = branch; !found && at < meeting; at += length_of(at))
        found = opcode_of(at) == OP_RETURN || opcode_of(at) == OP_RETURN_VALUE;
    return found;
}

static void add_results(folder *folder, outcomes *all, const uint32_t *meeting,
                        const cursor arms[2]) {
    if (!arms[0].next) {
        if (arms[0].returned.type)
            folder_note(folder,
                        LIST_APPEND(all, ((outcome){.of = {arms[0].returned, arms[1].returned}})));
        return;
    }
    for (const uint32_t *phi = meeting + 2; opcode_of(phi) == OP_PHI; phi += length_of(phi)) {
        const outcome added = {0,
                               phi[2],
                               {folder_incoming(folder, phi, arms[0].last),
                                folder_incoming(folder, phi, arms[1].last)}};
        folder_note(folder, LIST_APPEND(all, added));
    }
}

/* Only now is it known what the first arm must give, so that goes back to `first_end`. */
static void end_arms(folder *folder, outcomes *all, size_t first_end, uint32_t join) {
    for (int arm = 1; arm >= 0; arm--) {
        const size_t late = folder->code.count;
        const uint32_t outer = folder_open_scope(folder);
        for (outcome *each = all->items; each && each < all->items + all->count; each++)
            each->of[arm] = settled(folder, each->of[arm], each->of[!arm]);
        folder_close_scope(folder, outer);
        if (arm == 1)
            folder_write(folder, &folder->code, OP_BRANCH, &join, 1);
        else
            move_back(&folder->code, first_end, late);
    }
}

/* Where an arm may return, each runs to the end of the function. */
void folder_run_both_arms(folder *folder, cursor *at, const uint32_t *branch,
                          const uint32_t *merge) {
    const uint32_t *meeting = folder->ids[merge[1]].definition;
    const uint32_t stop = may_return(branch, meeting) ? 0 : merge[1];
    meeting_point point = {.condition = folder_id_of(folder, folder->ids[branch[1]].value)};
    const uint32_t first = folder->next_id, join = first + 2, block = folder->block;
    const size_t start = folder->code.count;
    folder->next_id += 3;
    folder_write(folder, &folder->code, OP_SELECTION_MERGE, (uint32_t[]){join, merge[2]}, 2);
    folder_write(folder, &folder->code, OP_BRANCH_CONDITIONAL,
                 (uint32_t[]){point.condition, first, first + 1}, 3);

    const size_t outer_cells = folder->journaled_cells, kept = folder->journal.count;
    folder->journaled_cells = folder->cells.count;
    outcomes all = {0};
    cursor arms[2];
    size_t first_end = 0;
    for (int arm = 0; arm < 2; arm++) {
        arms[arm] = (cursor){.next = branch[2 + arm], .last = at->next};
        folder_begin_block(folder, first + (uint32_t)arm);
        const uint32_t outer = folder_open_scope(folder);
        folder_run_until(folder, &arms[arm], stop);
        folder_close_scope(folder, outer);
        if (arms[arm].next != stop)
            folder_refuse(folder, "a break or a continue under a condition that is not constant");
        collect(folder, &all, kept, arm);
        point.ends[arm] = folder->block;
        if (arm == 0) {
            first_end = folder->code.count;
            folder_write(folder, &folder->code, OP_BRANCH, &join, 1);
        }
    }
    folder->journaled_cells = outer_cells;
    *at = (cursor){.next = stop, .loop = at->loop};
    if (folder->status == VKERN_OK) {
        add_results(folder, &all, meeting, arms);
        end_arms(folder, &all, first_end, join);
    }
    point.is_flat =
        folder->status == VKERN_OK && !(merge[2] & DONT_FLATTEN) && flatten(&folder->code, start);
    if (point.is_flat)
        folder->block = block;
    else
        folder_begin_block(folder, join);
    for (size_t i = 0; i < all.count && folder->status == VKERN_OK; i++) {
        const outcome *each = &all.items[i];
        const value both = joined(folder, each->of[0], each->of[1], &point);
        if (each->cell)
            folder_set_cell(folder, each->cell - 1, both);
        else
            *(each->phi ? &folder->ids[each->phi].value : &at->returned) = both;
    }
    free(all.items);
}
