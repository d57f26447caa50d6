/* Groups with a host: a node whose own kernel takes the others as hooks. Those that feed it are
 * prologues, and those that follow from it are its epilogue. Two hosts that join have an inner hook
 * between them.
 *
 * Only lowering shows whether a variant can link a hook. One that is refused runs apart, as does
 * one with which the kernel spills or does not compile. */
#include "graph/batch.h"

#include "kernels/nest/hook.h"
#include <math.h>

/* A host's own addresses and arguments take about so many pushed words. */
enum { HOST_WORDS = 24, MOST_EDGES = MAP_MAX_INPUTS + 1 };

typedef struct hosted {
    const graph *graph;
    const scheduled *plan;
    const group *group;
    const node *first, *last; /* the same, unless two join */
    hosting how_first, how_last;
    unsigned present; /* a bit for each hook */
    bound_nest hooks[GPU_MAX_HOOKS];
} hosted;

bool group_has_host(const graph *graph, const group *of) {
    bool found = false;
    for (int i = 0; !found && i < of->chain_count; i++)
        found = node_hosts(graph->batch.items[of->chains[i]], &(hosting){0});
    return found;
}

static bool find_hosts(hosted *of) {
    int count = 0;
    for (int i = 0; i < of->group->chain_count; i++) {
        const node *each = of->graph->batch.items[of->group->chains[i]];
        if (!node_hosts(each, &(hosting){0}))
            continue;
        of->first = count && of->first->position < each->position ? of->first : each;
        of->last = count && of->last->position > each->position ? of->last : each;
        count++;
    }
    if (count == 0 || count > 2)
        return false;
    node_hosts(of->first, &of->how_first);
    node_hosts(of->last, &of->how_last);
    const definition *kind = of->first->definition;
    return count == 1 ||
           (kind == of->last->definition && kind->joins && kind->joins(of->first, of->last));
}

/* NULL for an input that is stored. */
static const node *member_behind(const hosted *of, const node *host, size_t input) {
    const node *producer = producer_of(&host->inputs[input]);
    return producer && group_has_chain(of->group, of->plan[producer->position].root) ? producer
                                                                                     : NULL;
}

static bool make_prologue(hosted *of, struct expansion *by, const node *host, size_t input) {
    const node *producer = member_behind(of, host, input);
    const vkern_array *read = &host->inputs[input].array, *value = &producer->outputs[0].array;
    const bool is_inner = host != of->first;
    const int slot = is_inner ? INNER_HOOK : FIRST_HOOK + (int)input;
    if (!((is_inner ? of->how_last : of->how_first).inputs >> input & 1) ||
        read->dtype != value->dtype || layout_count(&read->layout) > layout_count(&value->layout) ||
        (is_inner && !arrays_are_same(read, value)))
        return false;
    of->present |= 1U << slot;
    return expand_prologue(by, is_inner ? of->first : NULL, producer, &of->hooks[slot]);
}

static bool make_prologues(hosted *of, struct expansion *by, const node *host, bool are_allowed) {
    const view written = group_written(of->graph, of->group);
    bool fits = true;
    for (size_t i = 0; fits && i < host->input_count; i++) {
        const view stored = batch_view(of->graph, host, i);
        fits = member_behind(of, host, i) ? are_allowed && make_prologue(of, by, host, i)
                                          : host->writes || !views_may_overlap(&stored, &written);
    }
    return fits;
}

static bool make_epilogue(hosted *of, struct expansion *by) {
    const group *group = of->group;
    if (__builtin_popcount(group->stored) == 1 && group_stores(group, of->last->position))
        return true;
    of->present |= 1U << OUTPUT_HOOK;
    const nest *made = &of->hooks[OUTPUT_HOOK].nest;
    return !of->last->writes && expand_epilogue(by, of->last, &of->hooks[OUTPUT_HOOK]) &&
           (made->reduction_count == 0 ||
            nest_count(made, nest_position_axes(made)) == of->how_last.row_length);
}

static bool make_hooks(hosted *of, struct expansion *by, bool takes_prologues) {
    return find_hosts(of) && make_prologues(of, by, of->first, takes_prologues) &&
           (of->first == of->last ||
            (make_prologues(of, by, of->last, takes_prologues) && of->present >> INNER_HOOK & 1)) &&
           make_epilogue(of, by);
}

/* The caller frees *made, which is NULL if the group cannot be one kernel. */
static vkern_status hosted_create(const graph *graph, const scheduled *plan, const group *of,
                                  bool takes_prologues, hosted **made) {
    struct expansion *by = expansion_create(graph, plan, of);
    hosted *own = by ? malloc(sizeof *own) : NULL;
    if (own) {
        own->graph = graph;
        own->plan = plan;
        own->group = of;
        own->present = 0;
    }
    *made = own && make_hooks(own, by, takes_prologues) ? own : NULL;
    const vkern_status status = own ? VKERN_OK : FAIL_HOST_MEMORY();
    if (!*made)
        free(own);
    free(by);
    return status;
}

/* What the hosts compute is the same either way, so only what they move counts. */
static double cost_of(const hosted *of) {
    const gpu_info *gpu = &of->first->device->for_kernels;
    double cost = nest_dispatch_cost(gpu);
    for (size_t i = 0; i < of->first->input_count; i++)
        if (node_input(of->first, i) && !member_behind(of, of->first, i))
            cost += (double)array_bytes(node_input(of->first, i));
    if (!(of->present >> OUTPUT_HOOK & 1) || hook_gives_back(&of->hooks[OUTPUT_HOOK].nest))
        cost += (double)array_bytes(&of->last->outputs[0].array);
    int words = HOST_WORDS;
    for (int i = 0; i < GPU_MAX_HOOKS; i++) {
        const nest *each = &of->hooks[i].nest;
        if (!(of->present >> i & 1))
            continue;
        cost += nest_cost_as_hook(gpu, each, of->how_last.vector, of->how_last.held);
        words += 1 + each->scalar_count;
        for (int j = 0; j < each->operand_count; j++)
            words += each->operands[j].is_port ? 0 : 2;
    }
    return words <= gpu_push_words(gpu) ? cost : INFINITY;
}

vkern_status hosted_cost(const graph *graph, const scheduled *plan, const group *of,
                         bool takes_prologues, double *cost) {
    hosted *made = NULL;
    TRY(hosted_create(graph, plan, of, takes_prologues, &made));
    *cost = made ? cost_of(made) : INFINITY;
    free(made);
    return VKERN_OK;
}

/* One try at the job. A refused inner hook is first tried as the first host's epilogue. */
typedef struct attempt {
    hosted *of;
    encoder encoder;
    unsigned apart;
    bool are_hosts_apart;
    gpu_span values[GPU_MAX_HOOKS]; /* of the hooks that run apart */
} attempt;

static view view_of_value(const attempt *by, int slot, const vkern_array *of) {
    view made = hook_view(slot, of->offset, of->dtype, &of->layout);
    if (by->apart >> slot & 1)
        made.span = span_advanced(by->values[slot], of->offset);
    return made;
}

/* Its output's view follows those of its inputs. */
static lowering lowering_of(attempt *by, const node *host, view views[MOST_EDGES]) {
    const hosted *of = by->of;
    for (size_t i = 0; i <= host->input_count; i++)
        views[i] = batch_view(of->graph, host, i);
    for (size_t i = 0; host == of->first && i < host->input_count; i++)
        if (member_behind(of, host, i))
            views[i] = view_of_value(by, FIRST_HOOK + (int)i, &host->inputs[i].array);
    const int slot = host == of->last ? OUTPUT_HOOK : INNER_HOOK;
    if (of->present >> slot & 1)
        views[host->input_count] = view_of_value(by, slot, &host->outputs[0].array);
    return (lowering){&by->encoder, host, host->attributes, views,
                      .outputs = views + host->input_count};
}

/* An epilogue that gives something back runs in place there. */
static void place_values(attempt *by) {
    hosted *of = by->of;
    gpu_job *job = &by->encoder.job;
    for (int slot = 0; slot < GPU_MAX_HOOKS; slot++) {
        bound_nest *each = &of->hooks[slot];
        const bool is_stored = slot == INNER_HOOK ? by->are_hosts_apart : by->apart >> slot & 1;
        if (!is_stored)
            continue;
        const int64_t bytes =
            nest_count(&each->nest, ~0U) * dtype_bytes(nest_port(&each->nest)->dtype);
        const view whole = hook_view(slot, 0, VKERN_U8, &(layout){1, {bytes}, {1}});
        gpu_span *value = &by->values[slot];
        *value = slot == OUTPUT_HOOK ? hook_destination(job, &whole.span) : (gpu_span){0};
        *value = value->end ? *value : job_scratch(job, bytes);
        if (slot == INNER_HOOK)
            each->operands.spans[each->nest.steps[each->nest.step_count].at] = *value;
    }
}

static void run_if_apart(attempt *by, int slot) {
    if (by->apart >> slot & 1)
        hook_launch_apart(&by->encoder, &by->of->hooks[slot], by->values[slot]);
}

static vkern_status lower_hosts(attempt *by) {
    const hosted *of = by->of;
    const definition *kind = of->first->definition;
    view views[2][MOST_EDGES];
    const lowering first = lowering_of(by, of->first, views[0]);
    if (of->first == of->last)
        return kind->lower(&first);
    const lowering last = lowering_of(by, of->last, views[1]);
    if (!by->are_hosts_apart)
        return kind->lower_joined(&first, first.outputs, &last);
    TRY(kind->lower(&first));
    run_if_apart(by, INNER_HOOK);
    last.inputs[0].span = by->values[INNER_HOOK];
    return kind->lower(&last);
}

static vkern_status try_to_lower(attempt *by) {
    place_values(by);
    run_if_apart(by, FIRST_HOOK);
    run_if_apart(by, SECOND_HOOK);
    TRY(lower_hosts(by));
    TRY(encoder_finish(&by->encoder));
    run_if_apart(by, OUTPUT_HOOK);
    return by->encoder.job.status;
}

/* Registers that spill would cost more than a hook saves. Other failures show when the job runs. */
static bool is_too_much_for_driver(const hosted *of, gpu_job *job) {
    const saved_error before = error_save();
    int32_t spills = 0;
    const vkern_status status = gpu_count_spills(of->first->device->gpu, job, &spills);
    error_restore(&before);
    return status == VKERN_ERROR_DEVICE || spills > 0;
}

static vkern_status lower_until_none_is_refused(hosted *of, lowering_mode mode, gpu_job *job) {
    attempt by = {.of = of};
    hook_set set = {.gpu = &of->first->device->for_kernels};
    for (int i = 0; i < GPU_MAX_HOOKS; i++)
        set.of[i] = of->present >> i & 1 ? &of->hooks[i] : NULL;
    for (;;) {
        group_begin_job(of->graph, of->group, mode, &by.encoder);
        by.encoder.job.hooks = &set;
        const vkern_status status = try_to_lower(&by);
        unsigned refused = hooks_refused(&by.encoder.job, 0);
        *job = by.encoder.job;
        job->hooks = NULL;
        const bool is_too_much = status == VKERN_OK && !refused && mode != LOWERS_BY_GUESS &&
                                 is_too_much_for_driver(of, job);
        refused = is_too_much ? of->present & ~by.apart : refused;
        if (status != VKERN_OK || !refused)
            return status;
        job_release(job);
        if (of->graph->logs && mode != LOWERS_BY_GUESS)
            log_refusal(of->first, refused, is_too_much);
        /* What the joined kernel had no room for may fit one of the two. */
        if (refused >> INNER_HOOK & 1 && !by.are_hosts_apart)
            by.are_hosts_apart = true;
        else
            by.apart |= refused;
    }
}

vkern_status hosted_lower(const graph *graph, const scheduled *plan, const group *of,
                          lowering_mode mode, gpu_job *job) {
    hosted *made = NULL;
    TRY(hosted_create(graph, plan, of, true, &made));
    if (!made)
        return FAIL(VKERN_ERROR_LIMIT, "a fused kernel is past its limits");
    const vkern_status status = lower_until_none_is_refused(made, mode, job);
    free(made);
    return status;
}
