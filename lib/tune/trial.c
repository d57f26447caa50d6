#include "tune/trial.h"

#include "base/error.h"
#include "graph/array.h"

extern const gpu_shader shader_trial_fill_8, shader_trial_fill_16, shader_trial_fill_32;

/* Shaders check no bounds, and neither does the driver. A stray write lands in a guard and is
 * seen, and a stray read of one spoils the result. */
enum { GUARD_CELLS = 1024, INPUT_MARK = 3 };

/* Enough to rank variants, and quick to fill. */
enum { SETS_FOR_TUNING = 16 };

static void record_fill(gpu_job *job, uint64_t address, int64_t cells, const example_operand *with,
                        uint32_t seed) {
    const int32_t constants[] = {128, (int32_t)with->content, (int32_t)dtype_real(with->dtype)};
    const uint32_t arguments[] = {(uint32_t)cells, seed, example_bound(with)};
    const int64_t cell_bytes = dtype_cell_bytes(with->dtype);
    const gpu_span span = span_of(address, cell_bytes * cells);
    job_dispatch(job, &(gpu_dispatch){.shader = TRIAL_SHADER(fill, with->dtype),
                                      .groups = ceil_div(cells, constants[0]),
                                      .constants = constants,
                                      .constant_bytes = sizeof constants,
                                      .spans = &span,
                                      .output_count = 1,
                                      .arguments = arguments,
                                      .argument_bytes = sizeof arguments});
}

static gpu_span span_in(const guarded *memory, const example_operand *operand) {
    if (!operand->dtype)
        return (gpu_span){0};
    const int64_t offset = dtype_cell_bytes(operand->dtype) * memory->first_cell;
    return view_at(memory->buffer.address + (uint64_t)offset, operand->dtype, &operand->layout)
        .span;
}

vkern_status trial_allocate(const trial *trial, int operand, guarded *memory) {
    const example_operand *of = &trial->example.operands[operand];
    int64_t lowest = 0, highest = 0;
    layout_reach(&of->layout, &lowest, &highest);
    const int64_t cells = dtype_cells(of->dtype), cell_bytes = dtype_cell_bytes(of->dtype);
    memory->dtype = of->dtype;
    memory->first_cell =
        GUARD_CELLS + round_up(-lowest * cells, 128) + of->misalignment / cell_bytes;
    memory->cells = memory->first_cell + (highest + 1) * cells + GUARD_CELLS;
    return gpu_allocate(trial->gpu, cell_bytes * memory->cells, &memory->buffer);
}

void trial_reset(const trial *trial, gpu_job *job, int operand, const guarded *memory,
                 uint32_t mark) {
    const example_operand *of = &trial->example.operands[operand];
    record_fill(job, memory->buffer.address, memory->cells,
                &(example_operand){.dtype = of->dtype, .content = EXAMPLE_POISON},
                trial_poison_cell(of->dtype, mark));
    const gpu_span span = span_in(memory, of);
    const int64_t cell_bytes = dtype_cell_bytes(of->dtype);
    const int64_t cells_before_first = (int64_t)(span.address - span.begin) / cell_bytes;
    if (of->content != EXAMPLE_POISON)
        record_fill(job, span.begin, (int64_t)(span.end - span.begin) / cell_bytes, of,
                    example_seed(operand) - (uint32_t)cells_before_first);
}

static vkern_status add_set(trial *trial) {
    guarded *set = memset(trial->sets[trial->set_count++], 0, sizeof *trial->sets);
    for (int i = 0; i < trial->example.operand_count; i++) {
        if (!trial->example.operands[i].dtype)
            continue;
        TRY(trial_allocate(trial, i, &set[i]));
        gpu_job job = {0};
        trial_reset(trial, &job, i, &set[i], INPUT_MARK);
        TRY(trial_run(trial, &job));
    }
    return VKERN_OK;
}

vkern_status trial_add_sets(trial *trial, int most) {
    const int64_t bytes = MAX(1, (int64_t)trial->problem->family->cost(trial->problem).bytes);
    const int64_t affordable = (int64_t)gpu_get_memory(trial->gpu).limit_bytes / 4 / bytes;
    const int64_t wanted = CLAMP(MIN(ceil_div(TRIAL_UNCACHED_BYTES, bytes), affordable), 1, most);
    if (wanted <= trial->set_count)
        return VKERN_OK;
    void *room = realloc(trial->sets, (size_t)wanted * sizeof *trial->sets);
    if (!room)
        return FAIL_HOST_MEMORY();
    trial->sets = room;
    while (trial->set_count < wanted)
        TRY(add_set(trial));
    return VKERN_OK;
}

vkern_status trial_create(gpu *gpu, const problem *problem, bool for_timing, trial *created) {
    *created = (trial){.gpu = gpu, .for_kernels = gpu_get_info(gpu), .problem = problem};
    problem->family->describe(problem, &created->example);
    const bool rotates = for_timing && !gpu_is_software(gpu_get_info(gpu));
    TRY(trial_add_sets(created, rotates ? SETS_FOR_TUNING : 1));
    return for_timing ? gpu_timer_create(gpu, &created->timer) : VKERN_OK;
}

void trial_release(trial *trial) {
    gpu_timer_destroy(trial->timer);
    for (int set = 0; set < trial->set_count; set++)
        for (int i = 0; i < trial->example.operand_count; i++)
            gpu_free(trial->gpu, &trial->sets[set][i].buffer);
    free(trial->sets);
    *trial = (struct trial){0};
}

void trial_record(const trial *trial, gpu_job *job, const config *config, int set,
                  const guarded *outputs) {
    const example *example = &trial->example;
    operands operands = {0};
    for (int i = 0; i < example->operand_count; i++) {
        const int output = i - example_first_output(example);
        operands.spans[i] =
            span_in(outputs && output >= 0 ? &outputs[output] : &trial->sets[set][i],
                    &example->operands[i]);
    }
    memcpy(operands.scalars, example->scalars, sizeof operands.scalars);
    trial->problem->family->record(job, trial->for_kernels, trial->problem, config, &operands);
}

static void record_call(const void *trial, const config *config, gpu_job *job) {
    trial_record(trial, job, config, 0, NULL);
}

compiler trial_compiler(const trial *trial) {
    return (compiler){trial->gpu, record_call, trial, .way = 0};
}

vkern_status trial_run(const trial *trial, gpu_job *job) {
    const vkern_status status = gpu_run(trial->gpu, job);
    job_release(job);
    return status;
}
