/* The list of pending nodes: finding those that a demand needs, rewriting them, and what becomes of
 * those that fail. */
#include "graph/batch.h"

static void link_after(graph *graph, node *older, node *added) {
    added->older = older;
    added->newer = older ? older->newer : graph->oldest;
    *(older ? &older->newer : &graph->oldest) = added;
    *(added->newer ? &added->newer->older : &graph->newest) = added;
    graph->count++;
    for (size_t i = 0; i < added->input_count + added->output_count; i++) {
        const edge *each = &added->inputs[i];
        if (!each->array.storage)
            continue;
        atomic_fetch_add_explicit(&each->array.storage->holders, 1, memory_order_relaxed);
        if (each->is_new)
            atomic_store_explicit(&each->array.storage->producer, added, memory_order_release);
        added->bytes += node_is_elementwise(added) ? 0 : array_bytes(&each->array);
    }
    graph->work_bytes += added->bytes;
    graph->work_count += !node_is_elementwise(added);
}

void pending_add(graph *graph, node *added) {
    link_after(graph, graph->newest, added);
}

static bool is_unread(const graph *graph, const node *of) {
    bool unread = !of->writes && !node_is_held(graph, of);
    for (size_t i = 0; unread && i < of->output_count; i++)
        unread = of->outputs[i].array.storage->holders == 1;
    return unread;
}

/* The inputs go first, so that each producer that only this node read is found unread. */
static void remove_node(graph *graph, node *removed, int depth, bool takes_any) {
    *(removed->older ? &removed->older->newer : &graph->oldest) = removed->newer;
    *(removed->newer ? &removed->newer->older : &graph->newest) = removed->older;
    graph->count--;
    graph->work_bytes -= removed->bytes;
    graph->work_count -= !node_is_elementwise(removed);
    if (removed->batch == graph->batch_number)
        graph->batch.items[removed->position] = NULL;
    for (size_t i = 0; i < removed->input_count + removed->output_count; i++) {
        const edge *each = &removed->inputs[i];
        node *producer = producer_of(each);
        if (producer == removed)
            atomic_store_explicit(&each->array.storage->producer, NULL, memory_order_release);
        if (each->array.storage)
            storage_release(each->array.storage);
        if (producer && i < removed->input_count && depth > 0 &&
            (takes_any || node_may_be_dropped(producer)) && is_unread(graph, producer))
            remove_node(graph, producer, depth - 1, takes_any);
    }
    node_release(removed);
}

/* Deeper than a group can be. A sweep gets the rest. */
enum { MOST_DEPTH = 4 * MAP_MAX_STEPS };

void pending_remove(graph *graph, node *removed) {
    remove_node(graph, removed, MOST_DEPTH, false);
}

void pending_sweep(graph *graph) {
    for (node *each = graph->newest, *older = NULL; each; each = older) {
        older = each->older;
        if ((node_may_be_dropped(each) || each->has_failed) && is_unread(graph, each))
            remove_node(graph, each, 0, false);
    }
}

node *graph_private_producer(const vkern_array *input, long uses) {
    const storage *value = input ? input->storage : NULL;
    node *producer = value ? value->producer : NULL;
    const bool is_private = producer && !node_is_held(&value->device->graph, producer) &&
                            value->holders == 1 + uses && producer->output_count == 1 &&
                            !producer->was_fused && !producer->has_failed;
    return is_private && input->dtype == producer->outputs[0].array.dtype &&
                   layout_is_dense(&input->layout) && array_bytes(input) == value->bytes
               ? producer
               : NULL;
}

node *graph_recent_producer(const vkern_array *input) {
    node *found = input ? input->storage->producer : NULL;
    return found && !found->has_failed && found->cut == found->device->graph.cuts_made &&
                   arrays_are_same(input, &found->outputs[0].array)
               ? found
               : NULL;
}

void graph_bypass(node *of) {
    of->device->graph.work_bytes -= of->bytes;
    of->bytes = 0;
    of->is_bypassed = true;
}

node *graph_create_stand_in(const node *of, call call) {
    const vkern_array *value = &of->outputs[0].array;
    call.function = of->function;
    call.outputs = &(vkern_array *){(vkern_array *)node_existing_output(of, 0)};
    const saved_error before = error_save();
    node *made = NULL;
    if (node_create(&call, &made) != VKERN_OK || made->outputs[0].array.dtype != value->dtype ||
        array_bytes(&made->outputs[0].array) != array_bytes(value)) {
        node_release(made);
        error_restore(&before);
        return NULL;
    }
    made->outputs[0].array.storage = value->storage;
    return made;
}

bool graph_replace(node *old, call call) {
    graph *graph = &old->device->graph;
    node *made = graph_create_stand_in(old, call);
    if (!made)
        return false;
    made->thread = old->thread;
    made->recording = old->recording;
    made->cut = old->cut;
    made->held_until = old->held_until;
    made->batch = old->batch;
    made->position = old->position;
    made->is_target = old->is_target;
    link_after(graph, old, made);
    remove_node(graph, old, MOST_DEPTH, true);
    graph->batch.items[made->position] = made;
    return true;
}

/* Returns how many nodes it adds to the batch. */
static size_t take(graph *graph, node *needed, bool is_target) {
    if (!needed)
        return 0;
    const bool is_new = needed->batch != graph->batch_number;
    needed->is_target = is_target || (!is_new && needed->is_target);
    needed->batch = graph->batch_number;
    return is_new;
}

/* An elementwise node that nobody holds leaves with those that read it. One that turns a value
 * back, or has been bypassed, leaves only if the test names it. */
static size_t take_reached(graph *graph, const demand *wanted) {
    size_t count = 0;
    for (node *each = graph->oldest; each; each = each->newer) {
        if (wanted->before_cut && each->cut >= wanted->before_cut)
            break;
        const bool passes = each != wanted->call && wanted->test(each, wanted->context);
        bool is_reached = passes;
        for (size_t i = 0; !is_reached && i < each->input_count; i++)
            is_reached = producer_of(&each->inputs[i]) &&
                         producer_of(&each->inputs[i])->reached_in == graph->batch_number;
        each->reached_in = is_reached ? graph->batch_number : 0;
        if (!is_reached || (!wanted->is_required && each->has_failed) ||
            (node_is_elementwise(each) && !node_is_held(graph, each)))
            continue;
        if (passes || !(node_turns_back(each) || each->is_bypassed))
            count += take(graph, each, true);
        else if (node_turns_back(each))
            count += take(graph, producer_of(each->inputs), true);
    }
    return count;
}

static void collect(graph *graph, const demand *wanted) {
    graph->batch_number++;
    if (wanted->test || graph->has_stand_ins)
        pending_sweep(graph);
    size_t open = wanted->test ? take_reached(graph, wanted) : 0;
    open += take(graph, wanted->array ? wanted->array->storage->producer : NULL, true);
    open += take(graph, wanted->call, true);
    for (size_t i = 0; wanted->call && i < wanted->call->output_count; i++)
        open += take(graph, producer_of(&wanted->call->outputs[i]), true);
    /* From the back of the list's room, since they are found from the newest on. */
    node **const end = graph->batch.items + graph->count, **first = end;
    for (node *each = graph->newest; open > 0; each = each->older)
        if (each->batch == graph->batch_number) {
            *--first = each;
            for (size_t i = 0; i < each->input_count; i++)
                open += take(graph, producer_of(&each->inputs[i]), false);
            open--;
        }
    for (graph->batch.count = 0; first < end; first++) {
        (*first)->position = (uint32_t)graph->batch.count;
        graph->batch.items[graph->batch.count++] = *first;
    }
}

/* A rewrite may round less often, so reproducible results have none. */
static void rewrite(graph *graph) {
    node **nodes = graph->batch.items;
    if (graph->batch.count < 2 || nodes[0]->device->is_reproducible)
        return;
    for (size_t i = 0; i < graph->batch.count; i++)
        while (nodes[i]->definition->rewrite && !nodes[i]->writes &&
               nodes[i]->definition->rewrite(nodes[i]))
            continue;
    size_t kept = 0;
    for (size_t i = 0; i < graph->batch.count; i++)
        if (nodes[i])
            nodes[kept++] = nodes[i];
    graph->batch.count = kept;
}

static void mark_failed(node *failed) {
    failed->has_failed = true;
    for (node *each = failed->newer; each; each = each->newer)
        for (size_t i = 0; i < each->input_count; i++)
            each->has_failed |=
                producer_of(&each->inputs[i]) && producer_of(&each->inputs[i])->has_failed;
}

/* Once more, without what only buys speed, if memory runs out. */
static vkern_status run_once(graph *graph, const demand *wanted, node **failed) {
    vkern_status status = VKERN_ERROR_OUT_OF_MEMORY;
    for (int attempt = 0; attempt < 2 && status == VKERN_ERROR_OUT_OF_MEMORY; attempt++) {
        if (attempt > 0)
            pending_sweep(graph);
        *failed = NULL;
        collect(graph, wanted);
        rewrite(graph);
        status = graph->batch.count > 0 ? batch_run(graph, attempt > 0, failed) : VKERN_OK;
        graph->batch_number++;
    }
    return *failed && *failed != wanted->call ? error_in("computing an earlier result", status)
                                              : status;
}

static vkern_status run_what_can_be(graph *graph, const demand *wanted) {
    saved_error message = error_save();
    vkern_status reported = VKERN_OK;
    for (node *failed = NULL;;) {
        const vkern_status status = run_once(graph, wanted, &failed);
        if (status != VKERN_OK && reported == VKERN_OK && wanted->reports_own &&
            (!failed || failed->thread == gpu_thread_number())) {
            reported = status;
            message = error_save();
        }
        if (!failed)
            break;
        mark_failed(failed);
    }
    error_restore(&message);
    return reported;
}

bool node_is_work(const node *each, const void *unused) {
    (void)unused;
    return !node_is_elementwise(each) && !each->is_bypassed;
}

void pending_compile(graph *graph, const demand *wanted) {
    const saved_error before = error_save();
    collect(graph, wanted);
    rewrite(graph);
    if (graph->batch.count > 0)
        batch_compile(graph);
    graph->batch_number++;
    error_restore(&before);
}

vkern_status pending_run(graph *graph, const demand *wanted) {
    cuts_catch_up(graph);
    return pending_run_now(graph, wanted);
}

vkern_status pending_run_now(graph *graph, const demand *wanted) {
    if (graph->count == 0)
        return VKERN_OK;
    return wanted->is_required ? run_once(graph, wanted, &(node *){NULL})
                               : run_what_can_be(graph, wanted);
}
