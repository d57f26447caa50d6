/* A schedule is a batch's fusion groups, their jobs, and the places of the values that do not
 * outlive it. It is kept under the batch's key, so a loop plans once, and then only supplies
 * addresses. */
#include "graph/batch.h"

#include "graph/memory_plan.h"
#include "graph/recording.h"

/* A program that runs ever new shapes must not grow without end. */
enum { MOST_SCHEDULED_NODES = 16384 };

typedef struct schedule {
    size_t count;
    scheduled *plan;
    arena_plans arenas;
    bool has_compiled;
} schedule;

static void release_schedule(void *value, void *unused) {
    (void)unused;
    schedule *of = value;
    for (size_t i = 0; of->plan && i < of->count; i++)
        job_release(&of->plan[i].job);
    free(of->plan);
    free(of->arenas.items);
}

void schedules_clear(graph *graph) {
    table_clear(&graph->schedules, release_schedule, NULL);
    graph->scheduled_nodes = 0;
}

/* The position of the group that stores a node's value, or UINT32_MAX. */
static uint32_t stored_at(const scheduled *plan, uint32_t position) {
    const group_set *groups = &plan[position].groups;
    return groups->count > 0 && group_stores(&plan[groups->of[0]].group, position) ? groups->of[0]
                                                                                   : UINT32_MAX;
}

static void note_reads(const node *reader, const scheduled *plan, size_t *last_uses,
                       dependences *steps) {
    const group_set *groups = &plan[plan[reader->position].root].groups;
    for (size_t i = 0; i < reader->input_count; i++) {
        const node *producer = producer_of(&reader->inputs[i]);
        const uint32_t made = producer ? stored_at(plan, producer->position) : UINT32_MAX;
        for (int j = 0; j < groups->count; j++)
            if (made < groups->of[j]) {
                last_uses[producer->position] = MAX(last_uses[producer->position], groups->of[j]);
                steps->items[groups->of[j]] = MAX(steps->items[groups->of[j]], made + 1);
            }
    }
}

static vkern_status place_values(const graph *graph, schedule *of) {
    lifetimes values = {0};
    dependences steps = {calloc(2 * of->count, sizeof(size_t)), of->count, of->count};
    if (!steps.items)
        return FAIL_HOST_MEMORY();
    size_t *last_uses = steps.items + of->count;
    vkern_status status = VKERN_OK;
    for (uint32_t i = (uint32_t)of->count; i-- > 0 && status == VKERN_OK;) {
        const node *each = graph->batch.items[i];
        const uint32_t made = stored_at(of->plan, i);
        note_reads(each, of->plan, last_uses, &steps);
        if (made != UINT32_MAX && !of->plan[i].escapes && !each->writes &&
            node_output_bytes(each, 0) > 0)
            status = LIST_APPEND(&values, ((lifetime){node_output_bytes(each, 0), made,
                                                      MAX(made, last_uses[i]), .owner = i}));
    }
    if (status == VKERN_OK)
        status = plan_memory(graph->batch.items[0]->device->gpu, &values, &steps, 0, &of->arenas);
    for (size_t i = 0; i < values.count; i++) {
        of->plan[values.items[i].owner].arena = values.items[i].arena + 1;
        of->plan[values.items[i].owner].offset = values.items[i].offset;
    }
    free(values.items);
    free(steps.items);
    return status;
}

static vkern_status find_schedule(graph *graph, bool spares_memory, schedule **found) {
    const uint64_t generation = selector_generation(graph->batch.items[0]->device->selector);
    if (generation != graph->selector_generation)
        schedules_clear(graph);
    graph->selector_generation = generation;
    *found = table_find(&graph->schedules, graph->key.items, 8 * graph->key.count);
    if (*found)
        return VKERN_OK;
    if (graph->scheduled_nodes + graph->batch.count > MOST_SCHEDULED_NODES)
        schedules_clear(graph);
    schedule made = {graph->batch.count, calloc(graph->batch.count, sizeof(scheduled)),
                     .arenas = {0}};
    vkern_status status =
        made.plan
            ? fusion_group(graph, spares_memory ? FUSION_SPARINGLY : FUSION_AS_USUAL, made.plan)
            : FAIL_HOST_MEMORY();
    /* An arena lasts as long as its last value, and values with memory of their own go one by one.
     */
    if (status == VKERN_OK && !spares_memory)
        status = place_values(graph, &made);
    if (status == VKERN_OK)
        *found = table_insert(&graph->schedules, graph->key.items, 8 * graph->key.count, &made,
                              sizeof made);
    if (!*found) {
        release_schedule(&made, NULL);
        return FAIL_HOST_MEMORY();
    }
    if (graph->logs)
        log_groups(graph, made.plan);
    graph->scheduled_nodes += made.count + graph->edge_slots.count / 8;
    return VKERN_OK;
}

/* The caller releases the job, on failure too. */
static vkern_status lower(graph *graph, const scheduled *plan, const node *root, lowering_mode mode,
                          gpu_job *job) {
    const group *own = &plan[root->position].group;
    if (own->is_fused)
        return (group_has_host(graph, own) ? hosted_lower : group_lower)(graph, plan, own, mode,
                                                                         job);
    TRY(LIST_RESERVE(&graph->views, root->input_count + root->output_count));
    view *views = graph->views.items;
    for (size_t i = 0; i < root->input_count + root->output_count; i++)
        views[i] = batch_view(graph, root, i);
    chain chain;
    const bool fuses = root->definition->fusion != FUSES_NOT;
    const term elements = fuses ? chains_build(graph, plan, root, &chain) : (term){0};
    return node_lower(root, views, fuses ? &chain : NULL, elements, mode, job);
}

static bool is_lowered_anew(const scheduled *own, const node *root) {
    return !own->group.is_fused && root->definition->traits & TRAIT_LOWERED_ANEW;
}

/* Lowers the groups from `first` on without asking the driver, and has it compile all that they are
 * likely to run, on all processors. A failure will come again when its group runs. */
static void compile_ahead(graph *graph, const schedule *of, size_t first) {
    gpu_job *jobs = calloc(of->count - first, sizeof *jobs);
    const saved_error before = error_save();
    size_t count = 0;
    for (size_t i = first; jobs && i < of->count; i++) {
        const node *root = graph->batch.items[i];
        if (of->plan[i].group.chain_count > 0 && !is_lowered_anew(&of->plan[i], root))
            lower(graph, of->plan, root, LOWERS_BY_GUESS, &jobs[count++]);
    }
    gpu_compile_ahead(graph->batch.items[first]->device->gpu, jobs, count);
    while (count > 0)
        job_release(&jobs[--count]);
    free(jobs);
    error_restore(&before);
}

void batch_compile(graph *graph) {
    const schedule guess = {graph->batch.count, calloc(graph->batch.count, sizeof(scheduled)),
                            .arenas = {0}};
    if (guess.plan && batch_describe(graph, false) == VKERN_OK &&
        fusion_group(graph, FUSION_CUT_BY_CUT, guess.plan) == VKERN_OK)
        compile_ahead(graph, &guess, 0);
    free(guess.plan);
}

static vkern_status give_memory(graph *graph, const schedule *of, const node *root, size_t output) {
    const scheduled *own = &of->plan[root->position];
    storage *value = root->outputs[output].array.storage;
    if (own->arena) {
        storage **arena = &graph->arenas.items[own->arena - 1];
        if (!*arena)
            TRY(storage_create_arena(root->device, of->arenas.items[own->arena - 1].bytes, arena));
        storage_place(value, *arena, own->offset, node_output_bytes(root, output));
    } else {
        TRY(gpu_allocate(root->device->gpu, node_output_bytes(root, output), &value->buffer));
    }
    graph->shifts.items[value->slot] = value->buffer.address - slot_origin(value->slot);
    return VKERN_OK;
}

static vkern_status run_group(graph *graph, const schedule *of, node *root, bool spares_memory) {
    scheduled *own = &of->plan[root->position];
    if (!own->is_lowered) {
        job_release(&own->job);
        TRY(lower(graph, of->plan, root, spares_memory ? LOWERS_SPARINGLY : LOWERS_AS_USUAL,
                  &own->job));
    }
    own->is_lowered = !is_lowered_anew(own, root);
    for (int i = 0; i < own->group.chain_count; i++) {
        const node *each = graph->batch.items[own->group.chains[i]];
        for (size_t j = 0; own->group.stored >> i & 1 && j < each->output_count; j++)
            TRY(each->outputs[j].is_new ? give_memory(graph, of, each, j) : VKERN_OK);
    }
    own->job.shifts = graph->shifts.items;
    own->job.caller = root->thread;
    if (own->job.step_count > 0)
        TRY(gpu_run(root->device->gpu, &own->job));
    if (graph->inspected_path)
        log_pipelines(graph, of->plan, root);
    if (root->recording)
        recording_keep(root, &own->job, graph->slots.items);
    return VKERN_OK;
}

/* A group is lowered again when a scalar of one of its nodes has changed. */
static void take_scalars(scheduled *plan, const node *of) {
    const elementwise *own = of->attributes;
    const size_t bytes = own->steps.scalar_count * sizeof(scalar);
    if (bytes > 0 && memcmp(plan[of->position].scalars, own->scalars, bytes) != 0) {
        memcpy(plan[of->position].scalars, own->scalars, bytes);
        const group_set *groups = &plan[plan[of->position].root].groups;
        for (int i = 0; i < groups->count; i++)
            plan[groups->of[i]].is_lowered = false;
    }
}

static vkern_status run_node(graph *graph, const schedule *of, node *each, bool spares_memory) {
    scheduled *own = &of->plan[each->position];
    if (each->definition->fusion != FUSES_NOT)
        take_scalars(of->plan, each);
    if (own->group.chain_count == 0) {
        each->was_fused |= stored_at(of->plan, each->position) == UINT32_MAX;
        return VKERN_OK;
    }
    const vkern_status status = run_group(graph, of, each, spares_memory);
    (own->is_lowered ? job_let_go_of_pipelines : job_release)(&own->job);
    /* One that leaves may take along another, which only it read. */
    for (int i = 0; i < own->group.chain_count; i++) {
        node *stored = own->group.stored >> i & 1 ? graph->batch.items[own->group.chains[i]] : NULL;
        for (size_t j = 0; stored && status != VKERN_OK && j < stored->output_count; j++)
            if (stored->outputs[j].is_new)
                storage_drop_memory(stored->outputs[j].array.storage);
        if (stored && status == VKERN_OK)
            pending_remove(graph, stored);
    }
    return status;
}

static void release_arenas(graph *graph, const schedule *of, size_t through) {
    for (size_t i = 0; i < of->arenas.count; i++)
        if (graph->arenas.items[i] && of->arenas.items[i].last <= through) {
            storage_release(graph->arenas.items[i]);
            graph->arenas.items[i] = NULL;
        }
}

vkern_status batch_run(graph *graph, bool spares_memory, node **failed) {
    schedule *found = NULL;
    TRY(batch_describe(graph, spares_memory));
    TRY(find_schedule(graph, spares_memory, &found));
    TRY(LIST_RESERVE(&graph->arenas, found->arenas.count));
    for (size_t i = 0; i < found->arenas.count; i++)
        graph->arenas.items[i] = NULL;
    const gpu *gpu = graph->batch.items[0]->device->gpu;
    vkern_status status = VKERN_OK;
    for (size_t i = 0; i < found->count && status == VKERN_OK; i++) {
        /* A program that has just needed a new pipeline is likely to need more. */
        if (!found->has_compiled && found->count > i + 1 &&
            gpu_pipelines_made(gpu) + 1 != graph->pipelines_seen) {
            found->has_compiled = true;
            graph->pipelines_seen = gpu_pipelines_made(gpu) + 1;
            compile_ahead(graph, found, i);
        }
        status = run_node(graph, found, graph->batch.items[i], spares_memory);
        *failed = status == VKERN_OK ? NULL : graph->batch.items[i];
        release_arenas(graph, found, status == VKERN_OK ? i : SIZE_MAX);
    }
    found->has_compiled = true;
    return status;
}
