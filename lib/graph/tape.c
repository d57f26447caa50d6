/* Opening a tape, and noting calls on it. */
#include "graph/tape.h"

#include "graph/recording.h"

static _Thread_local vkern_tape *open_tape, *listener;

static void choose_listener(void) {
    listener = open_tape && open_tape->pauses == 0 ? open_tape : NULL;
}

bool tape_is_listening(void) {
    return listener;
}

long tape_find_slot(const vkern_tape *tape, const storage *memory) {
    const long *slot = table_find(&tape->slot_by_storage, &memory, sizeof(storage *));
    return slot ? *slot : NO_SLOT;
}

static long add_slot(vkern_tape *tape, storage *memory) {
    long slot = tape_find_slot(tape, memory);
    if (slot != NO_SLOT)
        return slot;
    slot = (long)tape->slots.count;
    if (LIST_RESERVE(&tape->slots, tape->slots.count + 1) != VKERN_OK ||
        !table_insert(&tape->slot_by_storage, &memory, sizeof(storage *), &slot, sizeof slot)) {
        tape->lacked_memory = true;
        return NO_SLOT;
    }
    atomic_fetch_add(&memory->watchers, 1);
    tape->slots.items[tape->slots.count++] = (struct slot){.memory = memory};
    return slot;
}

static long followed_slot(vkern_tape *tape, const vkern_array *array) {
    if (!array || !array->storage || dtype_kind_of(array->dtype) < KIND_REAL)
        return NO_SLOT;
    return array->storage->is_trainable ? add_slot(tape, array->storage)
                                        : tape_find_slot(tape, array->storage);
}

/* Its entries follow one another, and the first has the node. */
static bool owns_node(const vkern_tape *tape, size_t at) {
    return at == 0 || tape->entries.items[at - 1].node != tape->entries.items[at].node;
}

static void release_node(node *of) {
    for (size_t i = 0; i < of->input_count + of->output_count; i++)
        if (of->inputs[i].is_kept)
            storage_release_handle(of->inputs[i].array.storage);
    node_release(of);
}

static void add_entry(vkern_tape *tape, entry made) {
    if (LIST_APPEND(&tape->entries, made) != VKERN_OK)
        tape->lacked_memory = true;
    else if (owns_node(tape, tape->entries.count - 1))
        made.node->holders++;
}

static const definition unheard_definition = {.name = "a write that the tape was paused for"},
                        constants_definition = {.name = "a write by the host"};

/* NULL without memory. */
static node *node_of_write(vkern_tape *tape, const definition *kind, const vkern_array *array) {
    node *made = NULL;
    const call write = {kind->name, kind, .inputs = &array,
                        .input_count = kind == &unheard_definition,
                        .outputs = (vkern_array **)&array};
    tape->lacked_memory |= node_create(&write, &made) != VKERN_OK;
    return made;
}

/* A write that the tape did not hear of becomes an entry that no gradient can pass. */
static void catch_up(vkern_tape *tape, const vkern_array *array) {
    const long at = array->storage ? tape_find_slot(tape, array->storage) : NO_SLOT;
    if (at == NO_SLOT || !slot_is_stale(&tape->slots.items[at]))
        return;
    tape->slots.items[at].writes = array->storage->writes;
    node *made = node_of_write(tape, &unheard_definition, array);
    if (made) {
        made->inputs[0].is_followed = true;
        add_entry(tape, (entry){made, made->outputs, at, false});
    }
    node_release(made);
}

void tape_look_ahead(const node *next) {
    for (size_t i = 0; listener && i < next->input_count + next->output_count; i++)
        catch_up(listener, &next->inputs[i].array);
}

static void keep_values(node *of) {
    const definition *kind = of->definition;
    const unsigned keeps = kind->keeps | (kind->also_keeps ? kind->also_keeps(of) : 0);
    const edge *result = of->outputs;
    for (size_t i = 0; i <= of->input_count; i++) {
        edge *each = &of->inputs[i];
        if (!each->array.storage)
            continue;
        each->is_kept =
            each == result ? keeps & KEEPS_RESULT : i < MAP_MAX_INPUTS && keeps >> i & 1;
        each->must_stay = each->is_kept || (each->is_followed && keeps & KEEPS_UNCHANGED);
        each->writes = each->array.storage->writes -
                       (each != result && arrays_may_overlap(&each->array, &result->array));
        if (each->is_kept)
            storage_take_handle(each->array.storage);
    }
}

void tape_note(node *done) {
    vkern_tape *tape = listener;
    if (!tape)
        return;
    bool follows_any = false;
    for (size_t i = 0; i < done->input_count; i++)
        follows_any |= done->inputs[i].is_followed =
            followed_slot(tape, &done->inputs[i].array) != NO_SLOT;
    const size_t first_entry = tape->entries.count;
    bool has_derivative = false;
    for (const edge *result = done->outputs; result < done->outputs + done->output_count;
         result++) {
        storage *memory = result->array.storage;
        const bool depends =
            follows_any && !result->is_constant && dtype_kind_of(result->array.dtype) >= KIND_REAL;
        const long known = followed_slot(tape, &result->array),
                   at = depends ? add_slot(tape, memory) : known;
        /* New constants in a weight, such as its first ones, leave it the same weight. */
        if (at == NO_SLOT || !(depends || tape->slots.items[at].is_computed))
            continue;
        tape->slots.items[at] =
            (slot){memory, memory->writes, .is_computed = true, .is_rewritten = known != NO_SLOT};
        add_entry(tape, (entry){done, result, at, known == NO_SLOT});
        has_derivative |= depends;
    }
    if (has_derivative && tape->entries.count > first_entry)
        keep_values(done);
}

void tape_note_constants(const vkern_array *target) {
    node *made = listener ? node_of_write(listener, &constants_definition, target) : NULL;
    if (made)
        tape_look_ahead(made);
    target->storage->writes++;
    if (made)
        tape_note(made);
    node_release(made);
}

vkern_status vkern_array_set_trainable(vkern_array *array, bool is_trainable) {
    REQUIRE_ARGUMENT(array);
    TRY(error_in(__func__, array_check_floating("array", array)));
    array->storage->is_trainable = is_trainable;
    recording_note_trainable(array);
    return VKERN_OK;
}

bool vkern_array_is_trainable(const vkern_array *array) {
    return array && array->storage->is_trainable;
}

vkern_status vkern_tape_begin(vkern_tape **tape) {
    REQUIRE_ARGUMENT(tape);
    if (open_tape)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: this thread has a tape open already", __func__);
    vkern_tape *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    atomic_init(&made->holders, 2);
    *tape = open_tape = made;
    choose_listener();
    return VKERN_OK;
}

static void let_go(vkern_tape *tape, int holders) {
    if (atomic_fetch_sub(&tape->holders, holders) > holders)
        return;
    for (size_t i = tape->entries.count; i-- > 0;)
        if (owns_node(tape, i))
            release_node(tape->entries.items[i].node);
    for (size_t i = 0; i < tape->slots.count; i++)
        storage_unwatch(tape->slots.items[i].memory);
    free(tape->entries.items);
    free(tape->slots.items);
    table_clear(&tape->slot_by_storage, NULL, NULL);
    free(tape);
}

static bool close_if_open(const vkern_tape *tape) {
    if (!tape || tape != open_tape)
        return false;
    open_tape = NULL;
    choose_listener();
    return true;
}

void vkern_tape_end(vkern_tape *tape) {
    if (close_if_open(tape))
        let_go(tape, 1);
}

void vkern_tape_release(vkern_tape *tape) {
    if (tape)
        let_go(tape, 1 + close_if_open(tape));
}

vkern_status vkern_tape_watch(vkern_tape *tape, const vkern_array *array) {
    REQUIRE_ARGUMENT(tape);
    REQUIRE_ARGUMENT(array);
    if (tape != open_tape)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: the tape is not open on this thread", __func__);
    TRY(error_in(__func__, array_check_inexact("array", array)));
    return add_slot(tape, array->storage) == NO_SLOT ? FAIL_HOST_MEMORY() : VKERN_OK;
}

bool vkern_tape_follows(const vkern_array *array) {
    return listener && followed_slot(listener, array) != NO_SLOT;
}

void vkern_tape_pause(void) {
    if (open_tape)
        open_tape->pauses++;
    choose_listener();
}

void vkern_tape_resume(void) {
    if (open_tape && open_tape->pauses > 0)
        open_tape->pauses--;
    choose_listener();
}
