/* Replaying a recording. */
#include "graph/recorded.h"

#include "graph/packed.h"
#include "graph/tape.h"

/* With the addresses that the recording's values have. The caller releases the job. */
static vkern_status lower_with_state(const node *of, gpu_job *job) {
    graph *graph = &of->device->graph;
    const size_t edges = of->input_count + of->output_count;
    *job = (gpu_job){.has_state = true};
    TRY(LIST_RESERVE(&graph->views, edges));
    for (size_t i = 0; i < edges; i++)
        graph->views.items[i] =
            of->inputs[i].array.storage ? array_view(&of->inputs[i].array) : (view){0};
    return node_lower(of, graph->views.items, NULL, (term){0}, LOWERS_AS_USUAL, job);
}

static vkern_status create_program(vkern_recording *recording) {
    return gpu_program_create(recording->device->gpu, recording->jobs.items, recording->jobs.count,
                              &recording->program);
}

vkern_status replay_prepare(vkern_recording *recording) {
    for (size_t i = 0; i < recording->stateful.count; i++) {
        const stateful_call *each = &recording->stateful.items[i];
        job_release(&recording->jobs.items[each->job]);
        TRY(lower_with_state(each->recorded, &recording->jobs.items[each->job]));
    }
    return create_program(recording);
}

/* A job that has become another, as when an optimizer has gained momentum, takes a new program. */
static vkern_status take_job(vkern_recording *recording, stateful_call *call, gpu_job *renewed) {
    gpu_job *kept = &recording->jobs.items[call->job], other = *kept;
    if (jobs_have_same_commands(kept, renewed)) {
        kept->table = renewed->table;
        renewed->table = other.table;
        return VKERN_OK;
    }
    const node *of = call->renewed;
    for (size_t i = 0; i < of->output_count; i++)
        if (!of->outputs[i].is_new &&
            !recording_use(recording, of->outputs[i].array.storage, VKERN_RECORDING_WRITES))
            return FAIL_HOST_MEMORY();
    gpu_program_destroy(recording->program);
    recording->program = NULL;
    other = *kept;
    *kept = *renewed;
    *renewed = other;
    return VKERN_OK;
}

static bool reads_changed(const node *each, const void *context) {
    const vkern_recording *recording = context;
    bool found = false;
    for (size_t i = 0; !found && i < each->input_count; i++) {
        const storage *read = each->inputs[i].array.storage;
        const size_t *place = table_find(&recording->value_by_storage, &read, sizeof(storage *));
        found = (read && read->exposures > 0) ||
                (place && recording->values.items[*place].uses & USE_CHANGES);
    }
    return found;
}

/* To the open recordings, all that it has is memory that existed before. */
static void tell_open_recordings(graph *graph, const vkern_recording *recording) {
    for (size_t i = 0; i < recording->values.count; i++) {
        const recorded_value *each = &recording->values.items[i];
        if (each->is_held)
            recordings_note(graph, each->storage,
                            each->uses & USE_CHANGES ? VKERN_RECORDING_WRITES
                                                     : VKERN_RECORDING_READS);
    }
    vkern_recording *outer = recording_of_thread(graph);
    for (size_t i = 0; outer && i < recording->values.count; i++) {
        const recorded_value *each = &recording->values.items[i];
        if (each->is_held)
            recording_use(outer, each->storage,
                          (each->storage->handles == 0 ? USE_CONSTANT : 0) |
                              (each->uses & USE_PACKED));
    }
    for (size_t i = 0, next = 0; outer && i < recording->jobs.count; i++) {
        const bool is_stateful =
            next < recording->stateful.count && recording->stateful.items[next].job == i;
        recording_add_job(outer, &recording->jobs.items[i], NULL,
                          is_stateful ? recording->stateful.items[next++].renewed : NULL);
    }
}

static vkern_status submit(graph *graph, vkern_recording *recording) {
    TRY(pending_run(graph, &(demand){reads_changed, recording, .is_required = true}));
    for (size_t i = 0; i < recording->stateful.count; i++) {
        gpu_job renewed;
        vkern_status status = lower_with_state(recording->stateful.items[i].renewed, &renewed);
        if (status == VKERN_OK)
            status = take_job(recording, &recording->stateful.items[i], &renewed);
        job_release(&renewed);
        TRY(status);
    }
    if (!recording->program)
        TRY(create_program(recording));
    TRY(gpu_program_run(recording->program));
    for (size_t i = 0; i < recording->values.count; i++)
        if (recording->values.items[i].uses & USE_CHANGES &&
            recording->values.items[i].storage->handles > 0)
            recording->values.items[i].storage->writes++;
    if (graph->recordings)
        tell_open_recordings(graph, recording);
    return VKERN_OK;
}

static vkern_status replay(graph *graph, vkern_recording *recording) {
    stateful_call *calls = recording->stateful.items;
    vkern_status status = VKERN_OK;
    for (size_t i = 0; i < recording->values.count && status == VKERN_OK; i++)
        if (recording->values.items[i].uses & USE_PACKED)
            status = packed_copies_renew(recording->values.items[i].storage);
    size_t renewed = 0;
    while (renewed < recording->stateful.count && status == VKERN_OK) {
        const node *recorded = calls[renewed].recorded;
        status = recorded->definition->renew(recorded, &calls[renewed].renewed);
        renewed += status == VKERN_OK;
    }
    if (status == VKERN_OK) {
        os_lock(&graph->lock);
        status = submit(graph, recording);
        os_unlock(&graph->lock);
    }
    while (renewed-- > 0) {
        stateful_call *each = &calls[renewed];
        if (status != VKERN_OK)
            each->renewed->definition->retract(each->renewed);
        node_release(status == VKERN_OK ? each->recorded : each->renewed);
        each->recorded = status == VKERN_OK ? each->renewed : each->recorded;
    }
    return status;
}

vkern_status vkern_recording_replay(vkern_recording *recording) {
    REQUIRE_ARGUMENT(recording);
    if (recording->state != RECORDING_WHOLE)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: the recording %s", __func__,
                    recording->state == RECORDING_OPEN ? "has not ended" : "failed");
    if (tape_is_listening())
        return FAIL(
            VKERN_ERROR_ARGUMENT,
            "%s: a replay has no derivative; pause the tape, if its results are to be constants",
            __func__);
    graph *graph = &recording->device->graph;
    os_lock(&graph->state_lock);
    const vkern_status status = replay(graph, recording);
    os_unlock(&graph->state_lock);
    return error_in(__func__, status);
}
