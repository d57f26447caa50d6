/* Adding calls to the graph, and deciding when work leaves it. That depends on the sequence of
 * calls alone. */
#include "graph/batch.h"

#include "graph/recording.h"
#include "graph/tape.h"

/* So many calls after the last cut, or up to twice as many, all that is held is computed. */
enum { WINDOW = 256 };

/* The GPU must not idle while the host goes on. So before a call with a kernel of its own, this
 * much work leaves. */
enum { MOST_WORK_NODES = 32 };
#define MOST_WORK_BYTES (32 * MIB)

static bool any_node(const node *each, const void *unused) {
    (void)each, (void)unused;
    return true;
}

static bool is_needed_soon(const node *each, const void *unused) {
    (void)unused;
    return !node_turns_back(each) && !each->is_bypassed;
}

/* An input that has its elements, and that the program has released. Else NULL. Turning one back
 * would free nothing. */
static const storage *orphan_at(const node *of, size_t input) {
    const storage *own = of->inputs[input].array.storage;
    return own && !node_turns_back(of) && !producer_of(&of->inputs[input]) && own->handles == 0
               ? own
               : NULL;
}

static bool reads_orphan(const node *each, const void *unused) {
    (void)unused;
    bool found = false;
    for (size_t i = 0; !found && i < each->input_count; i++)
        found = orphan_at(each, i);
    return found;
}

/* Each reader has its share. Eight large arrays count as much as an eighth of all memory, so that
 * a large GPU too gets them back soon. */
static int64_t orphaned_bytes(const graph *graph, int64_t limit) {
    int64_t bytes = 0;
    for (const node *each = graph->oldest; each; each = each->newer)
        for (size_t i = 0; i < each->input_count; i++) {
            const storage *own = orphan_at(each, i);
            if (own)
                bytes += MAX(own->bytes, own->bytes < MIB ? 0 : limit / 64) / own->holders;
        }
    return bytes;
}

/* Two storages may wrap the same memory. */
static bool may_share_memory(const vkern_array *a, const vkern_array *b) {
    if (a->storage == b->storage || !a->storage->exposures || !b->storage->exposures)
        return arrays_may_overlap(a, b);
    const view first = array_view(a), second = array_view(b);
    return views_may_overlap(&first, &second);
}

static bool reads_array(const node *each, const void *array) {
    bool found = false;
    for (size_t i = 0; !found && i < each->input_count; i++)
        found = node_input(each, i) && may_share_memory(node_input(each, i), array);
    return found;
}

static bool may_have_readers(const vkern_array *target) {
    return target->storage->holders > 1 || target->storage->exposures > 0;
}

static bool reads_outputs(const node *each, const void *context) {
    const node *writer = context;
    bool found = false;
    for (size_t i = 0; !found && i < writer->output_count; i++)
        found = !writer->outputs[i].is_new && reads_array(each, &writer->outputs[i].array);
    return found;
}

/* Pending nodes keep inputs that the program has released. Before memory is taken out of turn,
 * those nodes leave, if that would give much back. */
static void make_room(vkern_device *device) {
    graph *graph = &device->graph;
    cuts_catch_up(graph);
    if (graph->count == 0)
        return;
    const int64_t limit = gpu_memory_limit(device->gpu);
    if (orphaned_bytes(graph, limit) <= limit / 8)
        return;
    pending_sweep(graph);
    pending_run(graph, &(demand){.test = reads_orphan});
}

static vkern_status flush(graph *graph, graph_flush_kind kind) {
    if (kind == FLUSH_REPORT) {
        pending_sweep(graph);
        for (node *each = graph->oldest; each; each = each->newer)
            each->has_failed &= each->thread != gpu_thread_number();
    }
    const vkern_status status =
        pending_run(graph, &(demand){.test = kind == FLUSH_WORK ? node_is_work : any_node,
                                     .is_required = kind == FLUSH_ALL,
                                     .reports_own = kind == FLUSH_REPORT});
    if (kind != FLUSH_WORK)
        graph->left_behind = graph->count;
    return status;
}

vkern_status graph_flush(vkern_device *device, graph_flush_kind kind) {
    os_lock(&device->graph.lock);
    const vkern_status status = flush(&device->graph, kind);
    os_unlock(&device->graph.lock);
    return status;
}

/* One that may join an earlier node waits, until the program has let go of what lies between. */
static bool sends_work_ahead(const graph *graph, const node *next) {
    const definition *kind = next->definition;
    return (graph->work_count - graph->cut_count >= MOST_WORK_NODES ||
            (graph->work_bytes - graph->cut_bytes >= MOST_WORK_BYTES && !kind->joins)) &&
           kind->fusion == FUSES_NOT && !kind->rewrite && !node_nests(next, &(nesting){0});
}

/* Each call moves the hash by one bit, so it stands for the last 64. */
static void note_call(graph *graph, const node *next) {
    const elementwise *own = node_is_elementwise(next) ? next->attributes : NULL;
    const uint64_t op = own && own->steps.step_count > 0 ? own->steps.steps[0].op : 0;
    const uint64_t kind[] = {(uintptr_t)next->definition, op << 8 ^ next->input_count};
    graph->recent_calls = 2 * graph->recent_calls + hash_bytes(0, kind, sizeof kind);
    if (graph->count == 0)
        graph->calls_before_cut = 0;
}

/* A loop that is always cut at one place of its body gives equal batches, which share their
 * schedule and their pipelines. */
static bool is_window_full(const graph *graph) {
    const bool is_in_step =
        !graph->calls_before_cut || graph->calls_before_cut == graph->recent_calls;
    return graph->count >= graph->left_behind + (is_in_step ? WINDOW : 2 * WINDOW);
}

static void cut_if_large(graph *graph, const node *next) {
    note_call(graph, next);
    if (graph->count >= graph->left_behind + WINDOW)
        cuts_catch_up(graph);
    if (is_window_full(graph)) {
        pending_sweep(graph);
        graph->calls_before_cut = graph->recent_calls;
        if (graph->count >= graph->left_behind + WINDOW / 2) {
            pending_run(graph, &(demand){.test = is_needed_soon});
            graph->left_behind = graph->count;
        }
    } else if (sends_work_ahead(graph, next)) {
        work_cut(graph);
    }
}

/* Such a call may yet be refused, as for a type that the device lacks, and its caller is to know.
 */
static bool is_doubtful(const node *added, const edge *each) {
    const gpu_info *info = &added->device->for_kernels;
    const vkern_dtype dtype = each->array.dtype;
    const int64_t most_bytes = MIN((int64_t)gpu_get_info(added->device->gpu)->facts.max_array_bytes,
                                   gpu_memory_limit(added->device->gpu));
    return (dtype_is_double(dtype) && !(info->features & GPU_FLOAT_64)) ||
           (dtype_bytes(dtype) == 2 && !(info->features & GPU_STORAGE_16)) ||
           (each->is_new && each->array.storage->bytes > most_bytes) ||
           (producer_of(each) && producer_of(each)->has_failed);
}

static bool must_run_at_once(const graph *graph, const node *added, bool is_lazy) {
    bool found = added->writes || graph->is_off || added->definition->traits & TRAIT_AT_ONCE;
    for (size_t i = 0; !found && i < added->input_count + added->output_count; i++) {
        const edge *each = &added->inputs[i];
        found = each->array.storage && ((each->array.storage->exposures > 0 && !is_lazy) ||
                                        (!node_is_elementwise(added) && is_doubtful(added, each)));
    }
    return found;
}

/* The graph takes over one of the node's holders, unless this fails. */
static vkern_status add(graph *graph, node *added, bool is_lazy) {
    TRY(gpu_check_health(added->device->gpu));
    TRY(LIST_RESERVE(&graph->batch, graph->count + 2));
    added->thread = gpu_thread_number();
    if (graph->recordings)
        added->recording = recordings_note_node(graph, added);
    if (!must_run_at_once(graph, added, is_lazy)) {
        cut_if_large(graph, added);
        added->cut = graph->cuts_made;
        pending_add(graph, added);
        return VKERN_OK;
    }
    make_room(added->device);
    bool has_readers = false;
    for (size_t i = 0; graph->count > 0 && i < added->output_count; i++)
        has_readers |= may_have_readers(&added->outputs[i].array);
    pending_add(graph, added);
    const vkern_status status =
        pending_run(graph, &(demand){has_readers ? reads_outputs : NULL, added, .call = added,
                                     .is_required = true});
    if (status != VKERN_OK) {
        added->holders++;
        pending_remove(graph, added);
    }
    return status;
}

static vkern_status create_output(node *of, edge *output, vkern_array **handle) {
    output->array.storage = storage_create(of->device, array_bytes(&output->array));
    if (!output->array.storage)
        return FAIL_HOST_MEMORY();
    const vkern_status status = array_share(&output->array, handle);
    storage_release(output->array.storage);
    return status;
}

/* A cut may compute the nodes that kept the first one's inputs alive, so those are held here. If a
 * second follows, the first comes with a hold on its new value, which is its next edge. */
static vkern_status add_stand_ins(graph *graph, node *const stand_ins[2], bool is_lazy) {
    node *first = stand_ins[0];
    const size_t held = first->input_count + (stand_ins[1] != NULL);
    first->holders++;
    for (size_t i = 0; i < first->input_count; i++)
        if (node_input(first, i))
            first->inputs[i].array.storage->holders++;
    graph->has_stand_ins = true;
    vkern_status status = VKERN_OK;
    for (int i = 0; i < 2 && stand_ins[i]; i++)
        if (status != VKERN_OK || (status = add(graph, stand_ins[i], is_lazy)) != VKERN_OK)
            node_release(stand_ins[i]);
    for (size_t i = 0; i < held; i++)
        if (node_input(first, i))
            storage_release(first->inputs[i].array.storage);
    node_release(first);
    return status;
}

/* Reproducible results come from the calls as they were made. A tape hears of those in any case. */
static vkern_status add_call(graph *graph, node *made, bool is_lazy) {
    node *stand_ins[2] = {0};
    graph->has_stand_ins &= graph->count > 0;
    if (!graph->is_off && !made->device->is_reproducible) {
        if (made->definition->find_stand_in && !made->writes && !tape_is_listening())
            stand_ins[0] = made->definition->find_stand_in(made);
        if (!stand_ins[0] && (graph->has_stand_ins || made->definition->turns))
            channels_last_split(made, stand_ins);
    }
    if (stand_ins[0])
        return add_stand_ins(graph, stand_ins, is_lazy);
    atomic_store_explicit(&made->holders, 2, memory_order_relaxed);
    const vkern_status status = add(graph, made, is_lazy);
    if (status != VKERN_OK)
        made->holders--;
    return status;
}

static vkern_status enter(node *made, bool is_lazy) {
    graph *graph = &made->device->graph;
    tape_look_ahead(made);
    os_lock(&graph->lock);
    const vkern_status status = add_call(graph, made, is_lazy);
    os_unlock(&graph->lock);
    TRY(status);
    for (size_t i = 0; made->writes && i < made->output_count; i++)
        made->outputs[i].array.storage->writes += !made->outputs[i].is_new;
    tape_note(made);
    return VKERN_OK;
}

vkern_status graph_call(const call *call) {
    node *made = NULL;
    TRY(error_in(call->function, node_create(call, &made)));
    vkern_array *handles[FAMILY_MAX_OUTPUTS] = {0};
    const size_t count = MIN(made->output_count, FAMILY_MAX_OUTPUTS); /* Any further ones exist. */
    vkern_status status = VKERN_OK;
    for (size_t i = 0; i < count && status == VKERN_OK; i++)
        if (made->outputs[i].is_new)
            status = create_output(made, &made->outputs[i], &handles[i]);
    if (status == VKERN_OK)
        status = enter(made, call->is_lazy);
    node_release(made);
    for (size_t i = 0; i < count; i++)
        if (status != VKERN_OK)
            vkern_array_release(handles[i]);
        else if (handles[i])
            call->outputs[i] = handles[i];
    return error_in(call->function, status);
}

vkern_status graph_note(const call *call) {
    node *made = NULL;
    TRY(error_in(call->function, node_create(call, &made)));
    tape_look_ahead(made);
    tape_note(made);
    node_release(made);
    return VKERN_OK;
}

vkern_status graph_materialize(const vkern_array *array) {
    if (!array->storage->producer)
        return VKERN_OK;
    graph *graph = &array->storage->device->graph;
    os_lock(&graph->lock);
    make_room(array->storage->device);
    const vkern_status status = pending_run(graph, &(demand){.array = array, .is_required = true});
    os_unlock(&graph->lock);
    return status;
}

vkern_status graph_prepare_write(const vkern_array *target) {
    graph *graph = &target->storage->device->graph;
    if (!may_have_readers(target) && !graph->recordings)
        return VKERN_OK;
    os_lock(&graph->lock);
    recordings_note(graph, target->storage, VKERN_RECORDING_WRITES);
    const vkern_status status =
        pending_run(graph, &(demand){reads_array, target, target, .is_required = true});
    os_unlock(&graph->lock);
    return status;
}

vkern_status array_adopt(vkern_device *device, gpu_buffer buffer, vkern_dtype dtype,
                         const layout *shape, vkern_array **array) {
    vkern_array whole = {.dtype = dtype, .layout = layout_dense(shape->ndim, shape->shape)};
    whole.storage = storage_create(device, array_bytes(&whole));
    if (!whole.storage) {
        gpu_free(device->gpu, &buffer);
        return FAIL_HOST_MEMORY();
    }
    whole.storage->buffer = buffer;
    const vkern_status status = array_share(&whole, array);
    storage_release(whole.storage);
    return status;
}

/* Whether there is anything left to try after a lack of memory. */
static bool release_orphans(graph *graph) {
    os_lock(&graph->lock);
    const bool has_any = graph->count > 0;
    pending_run(graph, &(demand){.test = reads_orphan});
    os_unlock(&graph->lock);
    return has_any;
}

vkern_status array_allocate(vkern_device *device, vkern_dtype dtype, const layout *shape,
                            bool is_for_upload, vkern_array **array) {
    graph *graph = &device->graph;
    const int64_t bytes = layout_count(shape) * dtype_bytes(dtype);
    if (bytes >= MIB) {
        os_lock(&graph->lock);
        make_room(device);
        /* The GPU can work while the host fills it. */
        if (is_for_upload)
            flush(graph, FLUSH_WORK);
        os_unlock(&graph->lock);
    }
    gpu_buffer buffer;
    vkern_status status =
        (is_for_upload ? gpu_allocate_for_upload : gpu_allocate)(device->gpu, bytes, &buffer);
    if (status == VKERN_ERROR_OUT_OF_MEMORY && release_orphans(graph))
        status = gpu_allocate(device->gpu, bytes, &buffer);
    TRY(status);
    TRY(array_adopt(device, buffer, dtype, shape, array));
    if (graph->recordings) {
        os_lock(&graph->lock);
        recordings_note(graph, (*array)->storage, VKERN_RECORDING_MAKES);
        os_unlock(&graph->lock);
    }
    return VKERN_OK;
}

vkern_status vkern_array_create(vkern_device *device, vkern_dtype dtype, int ndim,
                                const size_t *shape, vkern_array **array) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(array);
    layout dense;
    TRY(error_in(__func__, layout_from_caller(dtype, ndim, shape, &dense)));
    return error_in(__func__, array_allocate(device, dtype, &dense, false, array));
}
