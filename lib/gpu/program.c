/* Programs. Their commands lie in secondary command buffers, which a batch executes. All that
 * changes from run to run is in device memory: the tables of the jobs that have state, which are
 * written beforehand, and fault records, which are moved to the stream's own afterwards. */
#include "gpu/internal.h"

#include "base/numbers.h"

extern const gpu_shader shader_replay_state;

enum { MOST_PUSHED_WORDS = 26 }; /* as in the shader */

/* As much work as one submission may have. */
typedef struct piece {
    VkCommandBuffer buffer;
    double work;
} piece;

/* Whole jobs that enter the stream together. It has fault records for only so many. */
typedef struct section {
    size_t job_end, piece_end;
} section;

struct gpu_program {
    gpu_commands commands; /* first, so that a cut finds the rest */
    gpu *gpu;
    gpu_job *jobs;
    size_t job_count, held_count;
    job_places *places;
    VkCommandPool pool;
    LIST_OF(piece) pieces;
    LIST_OF(section) sections;
    usage usage;
    gpu_buffer scratch, tables;
    LIST_OF(uint32_t) words; /* as `tables` holds them */
    size_t first_changing;
    gpu_job writer;      /* one dispatch of that shader, whose operands are set for each use */
    vkern_status status; /* of the last cut */
    uint64_t last_use;
};

static vkern_status open_piece(gpu_program *program) {
    gpu *gpu = program->gpu;
    const VkCommandBufferAllocateInfo info = {.sType =
                                                  VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                              .commandPool = program->pool,
                                              .level = VK_COMMAND_BUFFER_LEVEL_SECONDARY,
                                              .commandBufferCount = 1};
    const VkCommandBufferInheritanceInfo nothing = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                            .flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
                                            .pInheritanceInfo = &nothing};
    VkCommandBuffer made = VK_NULL_HANDLE;
    TRY(VK_CALL(gpu->vk, AllocateCommandBuffers, gpu->device, &info, &made));
    TRY(VK_CALL(gpu->vk, BeginCommandBuffer, made, &begin));
    program->commands.open = made;
    program->commands.bound = VK_NULL_HANDLE;
    program->commands.work = 0;
    return VKERN_OK;
}

static vkern_status close_piece(gpu_program *program) {
    const piece done = {program->commands.open, program->commands.work};
    program->commands.open = VK_NULL_HANDLE;
    TRY(VK_CALL(program->gpu->vk, EndCommandBuffer, done.buffer));
    return LIST_APPEND(&program->pieces, done);
}

static vkern_status cut(gpu *gpu, gpu_commands *commands) {
    (void)gpu;
    gpu_program *program = (gpu_program *)commands;
    program->status = close_piece(program);
    if (program->status == VKERN_OK)
        program->status = open_piece(program);
    return program->status;
}

static uint64_t take_words(gpu_program *program, const uint32_t *words, size_t count) {
    const size_t first = program->words.count;
    for (size_t i = 0; i < count; i++)
        program->words.items[program->words.count++] = words[i];
    return program->tables.address + 4 * first;
}

/* Jobs that share scratch memory wait for each other, so they take turns in a ring. A larger one
 * would push the step's data out of the cache. */
static vkern_status place_scratch(gpu_program *program) {
    int64_t largest = 0, total = 0;
    for (size_t i = 0; i < program->job_count; i++) {
        largest = MAX(largest, program->jobs[i].scratch_bytes);
        total += round_up(program->jobs[i].scratch_bytes, GPU_BUFFER_ALIGNMENT);
    }
    const int64_t spare = MIN(8 * MIB, gpu_memory_limit(program->gpu) / 64);
    const int64_t ring = MAX(largest, MIN(total, spare));
    TRY(gpu_allocate(program->gpu, ring, &program->scratch));
    int64_t next = 0;
    for (size_t i = 0; i < program->job_count; i++) {
        next = next + program->jobs[i].scratch_bytes > ring ? 0 : next;
        program->places[i].scratch = program->scratch.address + (uint64_t)next;
        next += round_up(program->jobs[i].scratch_bytes, GPU_BUFFER_ALIGNMENT);
    }
    return VKERN_OK;
}

static vkern_status place_tables(gpu_program *program) {
    static const uint32_t no_fault[sizeof(fault_record) / 4];
    const gpu_job *jobs = program->jobs;
    size_t words = 0;
    for (size_t i = 0; i < program->job_count; i++)
        words += jobs[i].table.count + jobs[i].may_fault * COUNT_OF(no_fault);
    TRY(LIST_RESERVE(&program->words, words));
    TRY(gpu_allocate(program->gpu, 4 * (int64_t)words, &program->tables));
    for (size_t i = 0; i < program->job_count; i++) {
        program->places[i].fault_record =
            take_words(program, no_fault, jobs[i].may_fault * COUNT_OF(no_fault));
        job_fill_table(&jobs[i], &program->places[i]);
    }
    for (int has_state = 0; has_state < 2; has_state++) {
        program->first_changing = program->words.count;
        for (size_t i = 0; i < program->job_count; i++)
            if (jobs[i].has_state == has_state)
                program->places[i].table =
                    take_words(program, jobs[i].table.items, jobs[i].table.count);
    }
    if (words == 0)
        return VKERN_OK;
    job_dispatch(&program->writer,
                 &(gpu_dispatch){.shader = &shader_replay_state,
                                 .groups = 1,
                                 .constants = &(uint32_t){SECTION_MOST_RECORDS},
                                 .constant_bytes = 4,
                                 .spans = (gpu_span[2]){{0}},
                                 .output_count = 2,
                                 .arguments = (uint32_t[1 + MOST_PUSHED_WORDS]){0},
                                 .argument_bytes = sizeof(uint32_t[1 + MOST_PUSHED_WORDS])});
    TRY(gpu_compile(program->gpu, &program->writer));
    return gpu_upload(program->gpu, &program->tables, 0, program->words.items, 4 * (int64_t)words);
}

static vkern_status record(gpu_program *program) {
    gpu *gpu = program->gpu;
    const VkCommandPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .queueFamilyIndex = gpu->queue_family};
    VkCommandPool pool = VK_NULL_HANDLE;
    TRY(VK_CALL(gpu->vk, CreateCommandPool, gpu->device, &info, NULL, &pool));
    program->pool = pool;
    for (size_t i = 0; i < program->job_count;) {
        TRY(open_piece(program));
        const size_t first = i;
        for (int records = 0; i < program->job_count && records < SECTION_MOST_RECORDS; i++)
            records += program->jobs[i].may_fault;
        TRY(commands_add_in_waves(gpu, &program->commands, program->jobs + first,
                                  program->places + first, i - first));
        TRY(program->status);
        TRY(close_piece(program));
        TRY(LIST_APPEND(&program->sections, ((section){i, program->pieces.count})));
    }
    return VKERN_OK;
}

static vkern_status build(gpu_program *program) {
    program->places = calloc(program->job_count + 1, sizeof *program->places);
    if (!program->places)
        return FAIL_HOST_MEMORY();
    for (; program->held_count < program->job_count; program->held_count++) {
        TRY(gpu_compile(program->gpu, &program->jobs[program->held_count]));
        TRY(gpu_hold_lookups(program->gpu, &program->jobs[program->held_count]));
    }
    TRY(place_scratch(program));
    TRY(place_tables(program));
    return record(program);
}

vkern_status gpu_program_create(gpu *gpu, gpu_job *jobs, size_t count, gpu_program **program) {
    gpu_program *made = malloc(sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    *made = (gpu_program){.commands = {.usage = &made->usage, .cut = cut},
                          .gpu = gpu,
                          .jobs = jobs,
                          .job_count = count};
    const vkern_status status = build(made);
    if (status == VKERN_OK)
        *program = made;
    else
        gpu_program_destroy(made);
    return status;
}

void gpu_program_destroy(gpu_program *program) {
    if (!program)
        return;
    gpu *gpu = program->gpu;
    stream_outlast(gpu, program->last_use);
    gpu->vk.DestroyCommandPool(gpu->device, program->pool, NULL);
    for (size_t i = 0; i < program->held_count; i++)
        gpu_let_go_of_lookups(gpu, &program->jobs[i]);
    job_release(&program->writer);
    gpu_free(gpu, &program->scratch);
    gpu_free(gpu, &program->tables);
    free(program->pieces.items);
    free(program->sections.items);
    free(program->words.items);
    free(program->places);
    free(program);
}

/* Fills the target with the words, or else with those of the source, which it clears. */
static void write_words(gpu_program *program, gpu_span source, gpu_span target,
                        const uint32_t *words) {
    gpu_step *step = program->writer.steps;
    step->spans[0] = source;
    step->spans[1] = target;
    step->words[0] = (uint32_t)(target.end - target.begin) / 4;
    if (words)
        memcpy(step->words + 1, words, target.end - target.begin);
    commands_add_job(program->gpu, &program->gpu->stream.commands, &program->writer,
                     &(job_places){0});
}

static void write_stretch(gpu_program *program, size_t first, size_t end) {
    if (first < end)
        write_words(program, (gpu_span){0},
                    span_of(program->tables.address + 4 * first, 4 * (int64_t)(end - first)),
                    program->words.items + first);
}

/* The first section takes the state of all. Only the words that have changed are written. */
static void update_state(gpu_program *program) {
    size_t first = 0, end = 0;
    for (size_t i = 0; i < program->job_count; i++) {
        const gpu_job *job = &program->jobs[i];
        if (!job->has_state)
            continue;
        job_fill_table(job, &program->places[i]);
        size_t at = (program->places[i].table - program->tables.address) / 4;
        for (size_t j = 0; j < job->table.count; j++, at++) {
            if (program->words.items[at] == job->table.items[j])
                continue;
            if (first == end || at >= first + MOST_PUSHED_WORDS) {
                write_stretch(program, first, end);
                first = at;
            }
            program->words.items[at] = job->table.items[j];
            end = at + 1;
        }
    }
    write_stretch(program, first, end);
}

/* Nothing is known of the hazards inside, so a barrier stands on each side. */
static void execute(gpu_program *program, size_t first, size_t end) {
    gpu *gpu = program->gpu;
    gpu_commands *batch = &gpu->stream.commands;
    hazards_fence(&batch->hazards);
    commands_order(gpu, batch, STAGE_COMPUTE, NULL, 0, 0);
    for (size_t i = first; i < end && commands_make_room(gpu, batch, program->pieces.items[i].work);
         i++)
        gpu->vk.CmdExecuteCommands(batch->open, 1, &program->pieces.items[i].buffer);
    hazards_fence(&batch->hazards);
    usage_add_all(batch->usage, &program->usage);
    batch->bound = VK_NULL_HANDLE;
    batch->count += program->commands.count;
    batch->bytes += program->commands.bytes;
    program->last_use = batch->serial;
}

static void add_record(gpu_span *to, uint64_t address) {
    *to = to->end ? *to : span_of(address, 0);
    to->end += sizeof(fault_record);
}

static vkern_status run_section(gpu_program *program, section from, section to) {
    gpu *gpu = program->gpu;
    gpu_commands *batch = &gpu->stream.commands;
    TRY(stream_enter(gpu));
    for (size_t i = from.job_end; gpu->stream.mappings && i < program->job_count; i++)
        TRY(stream_leave_if_failed(gpu, mappings_check_job(gpu, &program->jobs[i])));
    TRY(stream_leave_if_failed(gpu, faults_reserve_for_jobs(gpu, program->jobs + from.job_end,
                                                            to.job_end - from.job_end)));

    /* Records follow each other on both sides, except where the stream's ring ends. */
    struct {
        gpu_span own, streams;
    } runs[2] = {0}, *run = runs;
    for (size_t i = from.job_end; i < to.job_end; i++) {
        job_places places = program->places[i];
        faults_log_job(gpu, &program->jobs[i], &places);
        if (!program->jobs[i].may_fault)
            continue;
        run += run->streams.end && run->streams.end != places.fault_record;
        add_record(&run->own, program->places[i].fault_record);
        add_record(&run->streams, places.fault_record);
    }
    if (from.job_end == 0 && program->first_changing < program->words.count)
        update_state(program);
    execute(program, from.piece_end, to.piece_end);
    for (run = runs; run < runs + COUNT_OF(runs) && run->own.end; run++)
        write_words(program, run->own, run->streams, NULL);
    if (from.job_end == 0) {
        batch->dispatches += program->commands.dispatches;
        batch->barriers += program->commands.barriers;
    }
    return stream_leave(gpu, false);
}

vkern_status gpu_program_run(gpu_program *program) {
    const section *sections = program->sections.items;
    for (size_t i = 0; i < program->sections.count; i++)
        TRY(run_section(program, i > 0 ? sections[i - 1] : (section){0}, sections[i]));
    return VKERN_OK;
}
