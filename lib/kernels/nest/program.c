/* Writing a program's words. */
#include "kernels/nest/code.h"

#include "kernels/nest/routines.h"
#include "spirv/spirv.h"

enum { ENTRY_WORDS = 6 + REDUCTION_HOOKS, NAME_WORDS = sizeof(routine_name) / 4 };

typedef struct writer {
    coder *coder;
    word_list words;
    size_t entries_at, names_at;
    uint32_t first_span;
    reg *moved_to;
} writer;

static uint32_t place_of_name(writer *to, const routine_name *name) {
    if (!name->text[0])
        return 0;
    size_t at = to->names_at;
    while (at < to->words.count && memcmp(to->words.items + at, name, sizeof *name) != 0)
        at += NAME_WORDS;
    if (at == to->words.count && to->coder->status == VKERN_OK)
        to->coder->status = LIST_RESERVE(&to->words, at + NAME_WORDS);
    if (at == to->words.count && to->coder->status == VKERN_OK) {
        memcpy(to->words.items + at, name, sizeof *name);
        to->words.count += NAME_WORDS;
    }
    return (uint32_t)at;
}

static void name_routines(writer *to, instruction *of) {
    const step_routines names = routines_of_step((int)of->details[0], (vkern_dtype)of->details[1],
                                                 (vkern_dtype)of->details[2], (int)of->details[3]);
    of->details[0] = place_of_name(to, &names.routine);
    of->details[1] = place_of_name(to, &names.widen_and_hide);
    of->details[2] = place_of_name(to, &names.narrow);
    of->details[3] = place_of_name(to, &names.widen);
}

static void write_instruction(writer *to, instruction of, size_t at) {
    if (of.kind == CODE_APPLY)
        name_routines(to, &of);
    else if (of.kind == CODE_REDUCE || of.kind == CODE_RESULT)
        of.details[1] = (uint32_t)(to->entries_at + (size_t)of.details[0] * ENTRY_WORDS);
    else if ((of.kind >= CODE_LOAD && of.kind <= CODE_STORE_RUN) || of.kind == CODE_ADDRESS)
        of.details[0] += to->first_span;
    for (int i = 0; i < NEST_MAX_ARITY; i++)
        of.sources[i] = to->moved_to[of.sources[i]];
    memcpy(to->words.items + at * INSTRUCTION_WORDS, &of, sizeof(uint32_t[INSTRUCTION_WORDS]));
}

static void write_entry(writer *to, int number) {
    const coded_reduction *of = &to->coder->reductions[number];
    const bool is_first = to->coder->pass->is_first;
    routine_name hooks[REDUCTION_HOOKS];
    routines_of_reduction(of->op, of->elements, hooks);
    uint32_t entry[ENTRY_WORDS] = {(uint32_t)of->op,
                                   reduction_accumulator(of->op, of->elements),
                                   (uint32_t)reduction_first_words(of->op, of->elements),
                                   (uint32_t)reduction_second_words(of->op, of->elements),
                                   !is_first,
                                   is_first && of->op == VKERN_SUM &&
                                       dtype_is_whole(of->elements) &&
                                       dtype_bytes(of->elements) < 4};
    for (int i = 0; i < REDUCTION_HOOKS; i++)
        entry[6 + i] = place_of_name(to, &hooks[i]);
    memcpy(to->words.items + to->entries_at + (size_t)number * ENTRY_WORDS, entry, sizeof entry);
}

static void mark_read_later(coder *coder) {
    instruction *all = coder->instructions.items;
    for (const instruction *each = all; each < all + coder->instructions.count; each++)
        for (int i = 0; i < NEST_MAX_ARITY; i++) {
            instruction *source = &all[each->sources[i]];
            if (source->section == STEPS &&
                (each->section != STEPS || each->phase != source->phase))
                source->flags |= IS_READ_LATER;
        }
}

static void write_program(writer *to) {
    const coder *coder = to->coder;
    const size_t count = coder->instructions.count,
                 sections = SECTIONS * (size_t)(coder->phase + 1);
    reg next = 0;
    for (size_t section = 0; section <= sections; section++) {
        to->words.items[count * INSTRUCTION_WORDS + section] = next;
        for (size_t at = 0; at < count; at++) {
            const instruction *each = &coder->instructions.items[at];
            if (SECTIONS * (size_t)each->phase + each->section == section)
                to->moved_to[at] = next++;
        }
    }
    for (size_t at = 0; at < count; at++)
        write_instruction(to, coder->instructions.items[at], to->moved_to[at]);
    for (int i = 0; i < coder->nest->reduction_count; i++)
        write_entry(to, i);
}

gpu_code *coder_finish(coder *coder, uint32_t first_span) {
    const size_t count = coder->instructions.count;
    writer to = {coder, .first_span = first_span, .moved_to = calloc(count + 1, sizeof(reg))};
    to.entries_at = count * INSTRUCTION_WORDS + SECTIONS * (size_t)(coder->phase + 1) + 1;
    to.names_at = to.entries_at + (size_t)coder->nest->reduction_count * ENTRY_WORDS;
    if (coder->status == VKERN_OK)
        coder->status = to.moved_to ? LIST_RESERVE(&to.words, to.names_at) : FAIL_HOST_MEMORY();
    if (coder->status == VKERN_OK && to.moved_to) {
        to.words.count = to.names_at;
        mark_read_later(coder);
        write_program(&to);
    }
    gpu_code *made = coder->status == VKERN_OK ? code_create(to.words.items, to.words.count) : NULL;
    if (!made && coder->status == VKERN_OK)
        coder->status = FAIL_HOST_MEMORY();
    free(to.words.items);
    free(to.moved_to);
    return made;
}

void coder_release(coder *coder) {
    free(coder->instructions.items);
    free(coder->arguments.items);
    free(coder->numbers.items);
}
