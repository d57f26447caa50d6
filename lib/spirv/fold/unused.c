/* Dead code. Most phis are, since every variable that an arm or a loop changes gets one. */
#include "spirv/fold/folder.h"

typedef struct usage {
    uint32_t first_id;
    const uint32_t **unused; /* by id: its instruction, until something is found to need it */
    const uint32_t **open;
    size_t open_count;
} usage;

static bool may_be_dropped(uint32_t opcode) {
    return gives_result(opcode) && opcode != OP_FUNCTION && !is_atomic(opcode);
}

static void need_operands(usage *of, const uint32_t *at) {
    const uint32_t ids = ids_among_operands(opcode_of(at));
    const uint32_t first = gives_result(opcode_of(at)) ? 3 : 1;
    for (uint32_t i = first; i < length_of(at); i++)
        if (ids >> (i - first) & 1 && at[i] >= of->first_id && of->unused[at[i] - of->first_id]) {
            of->open[of->open_count++] = of->unused[at[i] - of->first_id];
            of->unused[at[i] - of->first_id] = NULL;
        }
}

static void drop_unused(folder *folder, usage *of) {
    FOR_INSTRUCTIONS(at, &folder->code, 0) {
        if (may_be_dropped(opcode_of(at)))
            of->unused[at[2] - of->first_id] = at;
    }
    FOR_INSTRUCTIONS(at, &folder->code, 0) {
        if (!may_be_dropped(opcode_of(at)))
            need_operands(of, at);
    }
    while (of->open_count > 0)
        need_operands(of, of->open[--of->open_count]);

    size_t kept = 0;
    for (size_t i = 0; i < folder->precise_ids.count; i++)
        if (!of->unused[folder->precise_ids.items[i] - of->first_id])
            folder->precise_ids.items[kept++] = folder->precise_ids.items[i];
    folder->precise_ids.count = kept;
    uint32_t *to = folder->code.items;
    for (uint32_t *at = to, *next; at < folder->code.items + folder->code.count; at = next) {
        next = at + length_of(at);
        if (may_be_dropped(opcode_of(at)) && of->unused[at[2] - of->first_id])
            continue;
        memmove(to, at, 4 * (size_t)(next - at));
        to += next - at;
    }
    folder->code.count = (size_t)(to - folder->code.items);
}

void folder_drop_unused(folder *folder) {
    const size_t count = folder->next_id - folder->first_new_id;
    const uint32_t **lists = calloc(2 * count, sizeof *lists);
    if (!lists)
        folder_note(folder, FAIL_HOST_MEMORY());
    if (lists && folder->status == VKERN_OK)
        drop_unused(folder, &(usage){folder->first_new_id, lists, lists + count, 0});
    free((void *)lists);
}
