/* Recording a step: its jobs as they run, and what it does to each value. That tells whether a
 * replay would give what the step gives. At the end, the values that died within it get places in
 * arenas. */
#include "graph/recorded.h"

static _Thread_local int pauses;

void recording_pause(void) {
    pauses++;
}

void recording_resume(void) {
    pauses--;
}

vkern_recording *recording_of_thread(const graph *graph) {
    vkern_recording *each = graph->recordings;
    while (each && each->thread != gpu_thread_number())
        each = each->next_open;
    return pauses ? NULL : each;
}

bool recording_is_open(vkern_device *device) {
    if (!device->graph.recordings)
        return false;
    os_lock(&device->graph.lock);
    const bool is_open = recording_of_thread(&device->graph);
    os_unlock(&device->graph.lock);
    return is_open;
}

vkern_status recording_refuse(vkern_device *device, const char *why) {
    return recording_is_open(device) ? FAIL(VKERN_ERROR_ARGUMENT, "%s", why) : VKERN_OK;
}

static void fail(vkern_recording *recording, vkern_status status, const char *cause) {
    if (recording->status == VKERN_OK) {
        recording->status = status;
        recording->cause = cause;
    }
}

static bool has_memory(vkern_recording *recording, vkern_status status) {
    if (status != VKERN_OK)
        fail(recording, status, "the host is out of memory");
    return status == VKERN_OK;
}

static recorded_value *find_value(const vkern_recording *recording, const storage *value) {
    const size_t *place = table_find(&recording->value_by_storage, &value, sizeof(storage *));
    return place ? &recording->values.items[*place] : NULL;
}

recorded_value *recording_use(vkern_recording *recording, storage *value, unsigned uses) {
    recorded_value *found = find_value(recording, value);
    if (!found) {
        const size_t place = recording->values.count;
        const bool has_room = LIST_RESERVE(&recording->values, place + 1) == VKERN_OK &&
                              table_insert(&recording->value_by_storage, &value, sizeof(storage *),
                                           &place, sizeof place);
        if (!has_memory(recording, has_room ? VKERN_OK : VKERN_ERROR_OUT_OF_MEMORY))
            return NULL;
        found = &recording->values.items[recording->values.count++];
        *found = (recorded_value){
            value, .is_held = !(uses & (VKERN_RECORDING_MAKES | VKERN_RECORDING_MISSES))};
        value->watchers++;
        value->holders += found->is_held;
    }
    found->uses |= uses;
    return found;
}

/* Only data that flow show that another thread's work is a part of the step. */
void recordings_note(graph *graph, storage *value, vkern_recording_use use) {
    for (vkern_recording *each = graph->recordings; each; each = each->next_open) {
        const bool is_own = each->thread == gpu_thread_number();
        if ((is_own && pauses) || each->status != VKERN_OK)
            continue;
        const recorded_value *known = find_value(each, value);
        const unsigned conflicts = is_own ? VKERN_RECORDING_MISSES
                                   : use == VKERN_RECORDING_READS
                                       ? USE_CHANGES
                                       : USE_CHANGES | VKERN_RECORDING_READS;
        if (known && known->uses & conflicts)
            fail(each, VKERN_ERROR_ARGUMENT,
                 "another thread has worked on the step's arrays, and a replay would leave its "
                 "work out; make all of the step's calls on one thread");
        else if (is_own && !known && value->producer && use != VKERN_RECORDING_MAKES)
            fail(each, VKERN_ERROR_OUT_OF_MEMORY,
                 "the step uses an earlier result that could not be computed");
        else if (is_own || use != VKERN_RECORDING_READS)
            recording_use(each, value, is_own ? use : VKERN_RECORDING_MISSES);
    }
}

vkern_recording *recordings_note_node(graph *graph, const node *added) {
    for (size_t i = 0; i < added->input_count + added->output_count; i++)
        if (added->inputs[i].array.storage)
            recordings_note(graph, added->inputs[i].array.storage,
                            i < added->input_count    ? VKERN_RECORDING_READS
                            : added->inputs[i].is_new ? VKERN_RECORDING_MAKES
                                                      : VKERN_RECORDING_WRITES);
    return recording_of_thread(graph);
}

/* Gives all the uses that this thread's recording has for the value, with these among them. */
static unsigned use_in_own(storage *value, unsigned uses) {
    graph *graph = &value->device->graph;
    if (!graph->recordings)
        return 0;
    os_lock(&graph->lock);
    vkern_recording *own = recording_of_thread(graph);
    const recorded_value *found = !own   ? NULL
                                  : uses ? recording_use(own, value, uses)
                                         : find_value(own, value);
    uses = found ? found->uses : 0;
    os_unlock(&graph->lock);
    return uses;
}

void recording_keep_constant(const vkern_array *constant) {
    use_in_own(constant->storage, USE_CONSTANT);
}

void recording_note_trainable(const vkern_array *weight) {
    use_in_own(weight->storage, USE_SETS_TRAINABLE);
}

bool recording_has_set_trainable(const vkern_array *weight) {
    return use_in_own(weight->storage, 0) & USE_SETS_TRAINABLE;
}

bool recording_changes(const vkern_array *array) {
    return use_in_own(array->storage, 0) & USE_CHANGES;
}

void recording_note_packed(const vkern_array *weight) {
    use_in_own(weight->storage, VKERN_RECORDING_READS | USE_PACKED);
}

/* Slot 0 stands for addresses that need no change. */
static void move_spans(gpu_job *job,
                       uint64_t (*shift_of)(vkern_recording *, const memory_slot *, size_t slot),
                       vkern_recording *recording, const memory_slot *slots) {
    for (size_t i = 0; i <= job->step_count; i++) {
        gpu_span *spans = i < job->step_count ? job->steps[i].spans : job->overwritten;
        for (int j = 0;
             j < (i < job->step_count ? job->steps[i].span_count : job->overwritten_count); j++)
            if (span_slot(&spans[j]))
                spans[j] = span_moved(&spans[j], shift_of(recording, slots, span_slot(&spans[j])));
    }
}

static uint64_t from_batch_to_value(vkern_recording *recording, const memory_slot *slots,
                                    size_t slot) {
    recorded_value *used = recording_use(recording, slots[slot].storage, 0);
    if (!used)
        return 0;
    used->last = recording->jobs.count - 1;
    used->first = used->bytes ? used->first : used->last;
    size_t *latest = &recording->dependences.items[used->last];
    if (used->uses & VKERN_RECORDING_MAKES && used->first < used->last)
        *latest = MAX(*latest, used->first + 1);
    used->bytes = used->storage->buffer.bytes;
    return slot_origin((size_t)(used - recording->values.items) + 1) +
           (uint64_t)slots[slot].offset - slot_origin(slot);
}

static uint64_t from_value_to_memory(vkern_recording *recording, const memory_slot *unused,
                                     size_t slot) {
    (void)unused;
    return recording->values.items[slot - 1].storage->buffer.address - slot_origin(slot);
}

void recording_add_job(vkern_recording *recording, const gpu_job *job, const memory_slot *slots,
                       node *stateful) {
    const size_t place = recording->jobs.count;
    if (recording->status != VKERN_OK ||
        !has_memory(recording, LIST_APPEND(&recording->dependences, 0)) ||
        !has_memory(recording, LIST_APPEND(&recording->jobs, (gpu_job){0})) ||
        !has_memory(recording, job_copy(job, &recording->jobs.items[place])))
        return;
    gpu_job *kept = &recording->jobs.items[place];
    kept->shifts = job->shifts; /* until the end, as the sign that it has slots */
    if (slots)
        move_spans(kept, from_batch_to_value, recording, slots);
    if (stateful && has_memory(recording, LIST_APPEND(&recording->stateful,
                                                      ((stateful_call){place, stateful, NULL}))))
        stateful->holders++;
}

void recording_keep(node *root, const gpu_job *job, const memory_slot *slots) {
    if (job->step_count > 0 || root->definition->renew)
        recording_add_job(root->recording, job, slots, root->definition->renew ? root : NULL);
}

vkern_status vkern_recording_begin(vkern_device *device, vkern_recording **recording) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(recording);
    TRY(error_in(__func__, recording_refuse(device, "another recording is open on this thread")));
    TRY(error_in(__func__, graph_flush(device, FLUSH_QUIET)));
    vkern_recording *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    made->device = device_retain(device);
    made->thread = gpu_thread_number();
    os_lock(&device->graph.lock);
    made->next_open = device->graph.recordings;
    device->graph.recordings = *recording = made;
    os_unlock(&device->graph.lock);
    return VKERN_OK;
}

static void stop_recording(graph *graph, vkern_recording *recording) {
    if (graph->recordings == recording)
        graph->recordings = recording->next_open;
    for (vkern_recording *each = graph->recordings; each; each = each->next_open)
        if (each->next_open == recording)
            each->next_open = recording->next_open;
    for (node *each = graph->oldest; each; each = each->newer)
        each->recording = each->recording == recording ? NULL : each->recording;
}

/* As in total = total + x: the next step would read the new array, and a replay reads the old one.
 */
static vkern_status check_state(const vkern_recording *recording) {
    bool drops_input = false, leaves_result = false;
    for (size_t i = 0; i < recording->values.count; i++) {
        const recorded_value *each = &recording->values.items[i];
        drops_input |= each->is_held && (each->uses & ~USE_PACKED) == VKERN_RECORDING_READS &&
                       each->storage->handles == 0;
        leaves_result |= each->uses & VKERN_RECORDING_MAKES && each->storage->handles > 0;
    }
    if (drops_input && leaves_result)
        return FAIL(
            VKERN_ERROR_ARGUMENT,
            "the step has read an earlier array and then released it, and a replay would read that "
            "old one again; change state in place, as in total += x, and not by total = total + x");
    return VKERN_OK;
}

static vkern_status give_places(vkern_recording *recording, const lifetimes *dead,
                                const arena_plans *plans) {
    for (size_t i = 0; i < plans->count; i++) {
        storage *arena = NULL;
        TRY(storage_create_arena(recording->device, plans->items[i].bytes, &arena));
        for (const lifetime *each = dead->items; each < dead->items + dead->count; each++) {
            if (each->arena != i)
                continue;
            recorded_value *value = &recording->values.items[each->owner];
            storage_revive(value->storage);
            storage_place(value->storage, arena, each->offset, each->bytes);
            value->is_held = true;
        }
        storage_release(arena);
    }
    return VKERN_OK;
}

/* A replay moves dispatches up to join earlier ones, but none passes a reader of the memory that it
 * takes over. So some places rest: enough for values so small that barriers count. */
static vkern_status place_values(vkern_recording *recording) {
    const gpu *gpu = recording->device->gpu;
    const int64_t resting_bytes = MIN(2 * MIB, gpu_memory_limit(gpu) / 256);
    lifetimes dead = {0};
    arena_plans arenas = {0};
    vkern_status status = VKERN_OK;
    for (size_t i = 0; i < recording->values.count && status == VKERN_OK; i++) {
        recorded_value *each = &recording->values.items[i];
        if (each->uses & VKERN_RECORDING_MAKES)
            each->is_held = storage_try_to_hold(each->storage);
        if (!each->is_held && each->bytes > 0)
            status =
                LIST_APPEND(&dead, ((lifetime){each->bytes, each->first, each->last, .owner = i}));
    }
    if (status == VKERN_OK)
        status = plan_memory(gpu, &dead, &recording->dependences, resting_bytes, &arenas);
    if (status == VKERN_OK)
        status = give_places(recording, &dead, &arenas);
    free(dead.items);
    free(arenas.items);
    return status;
}

static bool is_recorded(const node *each, const void *recording) {
    return each->recording == recording;
}

static vkern_status finish(graph *graph, vkern_recording *recording) {
    const vkern_status computed =
        pending_run(graph, &(demand){is_recorded, recording, .is_required = true});
    stop_recording(graph, recording);
    if (recording->status != VKERN_OK)
        return FAIL(recording->status, "%s", recording->cause);
    TRY(computed);
    TRY(check_state(recording));
    TRY(place_values(recording));
    for (size_t i = 0; i < recording->jobs.count; i++) {
        if (recording->jobs.items[i].shifts)
            move_spans(&recording->jobs.items[i], from_value_to_memory, recording, NULL);
        recording->jobs.items[i].shifts = NULL;
    }
    return replay_prepare(recording);
}

vkern_status vkern_recording_end(vkern_recording *recording) {
    REQUIRE_ARGUMENT(recording);
    if (recording->thread != gpu_thread_number() || recording->state != RECORDING_OPEN)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: the recording is not open on this thread", __func__);
    graph *graph = &recording->device->graph;
    os_lock(&graph->lock);
    const vkern_status status = finish(graph, recording);
    recording->state = status == VKERN_OK ? RECORDING_WHOLE : RECORDING_FAILED;
    os_unlock(&graph->lock);
    return error_in(__func__, status);
}

unsigned vkern_recording_uses(const vkern_recording *recording, const vkern_array *array) {
    if (!recording || !array)
        return 0;
    os_lock(&recording->device->graph.lock);
    const recorded_value *found = find_value(recording, array->storage);
    const unsigned uses = found ? found->uses % USE_CONSTANT : 0;
    os_unlock(&recording->device->graph.lock);
    return uses;
}

void vkern_recording_release(vkern_recording *recording) {
    if (!recording)
        return;
    os_lock(&recording->device->graph.lock);
    stop_recording(&recording->device->graph, recording);
    os_unlock(&recording->device->graph.lock);
    gpu_program_destroy(recording->program);
    for (size_t i = 0; i < recording->jobs.count; i++)
        job_release(&recording->jobs.items[i]);
    for (size_t i = 0; i < recording->stateful.count; i++)
        node_release(recording->stateful.items[i].recorded);
    for (size_t i = 0; i < recording->values.count; i++) {
        if (recording->values.items[i].is_held)
            storage_release(recording->values.items[i].storage);
        storage_unwatch(recording->values.items[i].storage);
    }
    table_clear(&recording->value_by_storage, NULL, NULL);
    free(recording->values.items);
    free(recording->jobs.items);
    free(recording->dependences.items);
    free(recording->stateful.items);
    device_release(recording->device);
    free(recording);
}
