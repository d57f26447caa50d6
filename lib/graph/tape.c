/* Opening a tape, and noting calls on it. */
#include "graph/tape.h"

#include "graph/device.h"

static _Thread_local vkern_tape *open_tape;

static void choose_observer(void) {
    thread_observer = open_tape && open_tape->pauses == 0 ? &open_tape->observer : NULL;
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
    if (!array || dtype_kind_of(array->view.dtype) < KIND_REAL)
        return NO_SLOT;
    return array->storage->is_trainable ? add_slot(tape, array->storage)
                                        : tape_find_slot(tape, array->storage);
}

static bool follows(observer *self, const vkern_array *array) {
    return followed_slot((vkern_tape *)self, array) != NO_SLOT;
}

place place_of(long slot, const vkern_array *array) {
    const view *of = &array->view;
    const int64_t bytes = (int64_t)(of->span.address - array->storage->buffer.address);
    return (place){.slot = slot,
                   .dtype = of->dtype,
                   .layout = of->layout,
                   .offset = bytes / dtype_bytes(of->dtype)};
}

static void entry_release(const entry *of) {
    vkern_array_release(of->result.kept);
    for (size_t i = 0; i < of->input_count; i++)
        vkern_array_release(of->inputs[i].kept);
    free(of->inputs);
    if (of->kind == OPERATION_CUSTOM && of->details.custom.release)
        of->details.custom.release(of->details.custom.context);
}

static bool reads_between(gpu_job *job, uint64_t begin, uint64_t end) {
    for (const gpu_step *step = job_steps(job); step < job_steps(job) + job->step_count; step++)
        for (int i = 0; step->kind == GPU_STEP_DISPATCH && i < step->input_count; i++) {
            const gpu_span *span = &step->spans[i];
            if (!span->in_scratch && !span->lookup && span->begin < end && begin < span->end)
                return true;
        }
    return false;
}

static bool touches(gpu_job *job, const storage *memory) {
    const uint64_t begin = memory->buffer.address;
    /* Without holders, another array may have its address by now. */
    return memory->holders > 0 && reads_between(job, begin, begin + (uint64_t)memory->bytes);
}

/* An unknown call may be the first to read a weight. */
static void follow_trainables(vkern_tape *tape, device_trainables *of, gpu_job *job) {
    os_lock(&of->lock);
    for (size_t i = 0; i < of->all.count; i++)
        if (of->all.items[i]->is_trainable && touches(job, of->all.items[i]))
            add_slot(tape, of->all.items[i]);
    os_unlock(&of->lock);
}

/* Only the memory is known, and that only so as to refuse a gradient that would pass through. */
static vkern_status find_unknown_inputs(vkern_tape *tape, gpu_job *job,
                                        const written_array *written, entry *made) {
    /* A draw reads nothing, and a long tape with many must not be searched for each. */
    if (!job || (written->kind != WRITE_CHANGES && !reads_between(job, 0, UINT64_MAX)))
        return VKERN_OK;
    const storage *result = written->array->storage;
    follow_trainables(tape, &result->device->trainables, job);
    LIST_OF(place) found = {0};
    vkern_status status = VKERN_OK;
    for (size_t slot = 0; slot < tape->slots.count && status == VKERN_OK; slot++) {
        const storage *memory = tape->slots.items[slot].memory;
        if ((memory == result && written->kind == WRITE_CHANGES) || touches(job, memory))
            status = LIST_APPEND(&found, ((place){.slot = (long)slot, .dtype = VKERN_F32}));
    }
    made->inputs = found.items;
    made->input_count = found.count;
    return status;
}

static vkern_status keep(place *at, const vkern_array *array, bool is_overwritten) {
    at->must_stay = true;
    at->writes = array->storage->writes - is_overwritten;
    return array_share(array->storage, &array->view, &at->kept);
}

/* A write that the tape did not hear of becomes an entry that no gradient can pass. */
static vkern_status catch_up(vkern_tape *tape, const vkern_array *array, uint64_t known_writes) {
    const long at = array ? tape_find_slot(tape, array->storage) : NO_SLOT;
    if (at == NO_SLOT || !slot_is_stale(&tape->slots.items[at], known_writes))
        return VKERN_OK;
    tape->slots.items[at].writes = array->storage->writes - known_writes;
    TRY(LIST_RESERVE(&tape->entries, tape->entries.count + 1));
    place *input = malloc(sizeof *input);
    if (!input)
        return FAIL_HOST_MEMORY();
    *input = place_of(at, array);
    tape->entries.items[tape->entries.count++] =
        (entry){.function = "a write that the tape was paused for",
                .result = *input,
                .inputs = input,
                .input_count = 1};
    return VKERN_OK;
}

static vkern_status take_inputs(vkern_tape *tape, const operation *what, const vkern_array *result,
                                entry *made) {
    const vkern_array *const *inputs = what->many ? what->many : what->inputs;
    const size_t count = what->many ? what->many_count : MAP_MAX_INPUTS;
    bool follows_any = false;
    for (size_t i = 0; i < count; i++) {
        TRY(catch_up(tape, inputs[i], inputs[i] && inputs[i]->storage == result->storage));
        follows_any |= followed_slot(tape, inputs[i]) != NO_SLOT;
    }
    if (!follows_any)
        return VKERN_OK;
    made->inputs = calloc(count, sizeof(place));
    if (!made->inputs)
        return FAIL_HOST_MEMORY();
    made->input_count = count;
    for (size_t i = 0; i < count; i++)
        if (inputs[i])
            made->inputs[i] = place_of(followed_slot(tape, inputs[i]), inputs[i]);
    for (size_t i = 0; i < count && made->kind == OPERATION_CUSTOM; i++) {
        made->inputs[i].must_stay = place_is_followed(&made->inputs[i]);
        made->inputs[i].writes = inputs[i]->storage->writes;
    }
    const unsigned keeps = rule_keeps(made);
    for (size_t i = 0; i < MIN(count, MAP_MAX_INPUTS); i++)
        if (inputs[i] && keeps >> i & 1)
            TRY(keep(&made->inputs[i], inputs[i],
                     views_may_overlap(&inputs[i]->view, &result->view)));
    return keeps & KEEPS_RESULT ? keep(&made->result, result, false) : VKERN_OK;
}

static vkern_status describe(vkern_tape *tape, const written_array *written, const operation *what,
                             gpu_job *job, entry *made) {
    TRY(catch_up(tape, written->array, 1));
    if (dtype_kind_of(written->array->view.dtype) < KIND_REAL)
        return VKERN_OK;
    return what->kind == OPERATION_UNKNOWN ? find_unknown_inputs(tape, job, written, made)
                                           : take_inputs(tape, what, written->array, made);
}

static void note(observer *self, const written_array *written, const operation *what,
                 gpu_job *job) {
    vkern_tape *tape = (vkern_tape *)self;
    const vkern_array *result = written->array;
    entry made = {.kind = what->kind,
                  .function = what->function,
                  .result = place_of(followed_slot(tape, result), result),
                  .details = what->details};
    made.is_birth = made.result.slot == NO_SLOT;
    vkern_status status = describe(tape, written, what, job, &made);
    if (made.input_count > 0)
        made.result.slot = add_slot(tape, result->storage);
    slot *own = made.result.slot == NO_SLOT ? NULL : &tape->slots.items[made.result.slot];
    /* New constants in a weight, such as its first ones, leave it the same weight. */
    const bool matters = status == VKERN_OK && own && (own->is_computed || made.input_count > 0);
    if (matters) {
        *own = (slot){own->memory, own->memory->writes, .is_computed = true,
                      .is_rewritten = !made.is_birth};
        status = LIST_APPEND(&tape->entries, made);
    }
    tape->lacked_memory |= status != VKERN_OK;
    if (!matters || status != VKERN_OK)
        entry_release(&made);
}

static vkern_status list_trainable(storage *memory) {
    device_trainables *of = &memory->device->trainables;
    of->unwatch = storage_unwatch;
    for (size_t i = of->all.count == of->all.capacity ? of->all.count : 0; i-- > 0;)
        if (of->all.items[i]->holders == 0) {
            storage_unwatch(of->all.items[i]);
            of->all.items[i] = of->all.items[--of->all.count];
        }
    TRY(LIST_APPEND(&of->all, memory));
    atomic_fetch_add(&memory->watchers, 1);
    memory->is_listed = true;
    return VKERN_OK;
}

vkern_status vkern_array_set_trainable(vkern_array *array, bool is_trainable) {
    REQUIRE_ARGUMENT(array);
    TRY(error_in(__func__, array_check_floating("array", array)));
    storage *memory = array->storage;
    os_lock(&memory->device->trainables.lock);
    const vkern_status status = memory->is_listed ? VKERN_OK : list_trainable(memory);
    os_unlock(&memory->device->trainables.lock);
    TRY(status);
    memory->is_trainable = is_trainable;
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
    made->observer = (observer){follows, note};
    atomic_init(&made->holders, 2);
    *tape = open_tape = made;
    choose_observer();
    return VKERN_OK;
}

static void let_go(vkern_tape *tape, int holders) {
    if (atomic_fetch_sub(&tape->holders, holders) > holders)
        return;
    for (size_t i = 0; i < tape->entries.count; i++)
        entry_release(&tape->entries.items[i]);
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
    choose_observer();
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
    TRY(error_in(__func__, array_check_floating("array", array)));
    return add_slot(tape, array->storage) == NO_SLOT ? FAIL_HOST_MEMORY() : VKERN_OK;
}

bool vkern_tape_follows(const vkern_array *array) {
    return thread_observer && follows(thread_observer, array);
}

void vkern_tape_pause(void) {
    if (open_tape)
        open_tape->pauses++;
    choose_observer();
}

void vkern_tape_resume(void) {
    if (open_tape && open_tape->pauses > 0)
        open_tape->pauses--;
    choose_observer();
}

static vkern_status check_custom(const vkern_array *const *inputs, size_t count,
                                 const vkern_array *result, vkern_backward *backward) {
    if (!inputs || !result || !backward)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s is NULL",
                    !inputs   ? "inputs"
                    : !result ? "result"
                              : "backward");
    for (size_t i = 0; i < count; i++)
        if (!inputs[i] || inputs[i]->storage == result->storage)
            return FAIL(VKERN_ERROR_ARGUMENT, "inputs[%zu] is NULL, or has the result's memory", i);
    if (layout_may_repeat(&result->view.layout))
        return FAIL(VKERN_ERROR_ARGUMENT, "the result's strides let its elements overlap");
    return array_check_floating("result", result);
}

vkern_status vkern_tape_custom(const vkern_array *const *inputs, size_t count,
                               const vkern_array *result, vkern_backward *backward, void *context,
                               void (*release)(void *context)) {
    const vkern_status status = check_custom(inputs, count, result, backward);
    if (status == VKERN_OK && thread_observer)
        observe_whole(result, &(operation){.kind = OPERATION_CUSTOM,
                                           .function = __func__,
                                           .many = inputs,
                                           .many_count = count,
                                           .details.custom = {backward, context, release}});
    else if (release)
        release(context);
    return error_in(__func__, status);
}
