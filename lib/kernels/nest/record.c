/* From a nest to dispatches. */
#include "kernels/nest/code.h"

/* Any device moves any type. */
const gpu_shader *nest_shader(const nest *of) {
    bool found = false;
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count; step++)
        if (step->kind == STEP_REDUCE || (step->kind == STEP_APPLY && step->op != VKERN_OP_WHERE))
            found |=
                dtype_is_double(step->dtype) || dtype_is_double(nest_dtype(of, step->operands[0]));
    return found ? &shader_nest_64 : &shader_nest_32;
}

/* A dispatch's spans. The first is spare, for a table. */
typedef struct span_list {
    gpu_span spans[1 + GPU_MAX_SPANS];
    uint32_t sources[GPU_MAX_RESULTS + 1];
    uint32_t count, input_count;
} span_list;

static uint32_t add_span(span_list *to, const gpu_span *span) {
    to->spans[1 + to->count] = *span;
    return to->count++;
}

static bool is_stored_in(const nest *of, const nest_pass *pass, const nest_step *store) {
    return step_is_in_loop(of, store) ? pass->is_first : pass->splits == 1;
}

void coder_find_sources(const coder *coder, uint32_t of_port,
                        uint32_t sources[1 + NEST_MAX_STEPS]) {
    const nest *of = coder->nest;
    sources[0] = 0;
    for (int at = 1; at <= of->step_count; at++) {
        const nest_step *step = &of->steps[at];
        const bool is_load = step->kind == STEP_LOAD || step->kind == STEP_FAULT_RECORD;
        sources[at] = is_load && of->operands[step->at].is_port ? of_port : 0;
        if (is_load && !pass_has_port(of, coder->pass, step->at))
            sources[at] |= 1U << coder->span_of[step->at];
        for (int i = 0; i < NEST_MAX_ARITY; i++)
            sources[at] |= sources[step->operands[i]];
    }
}

/* Every pass lists all inputs, so that an output takes on the faults of its own, and no others. */
static void list_spans(coder *coder, const gpu_span *partials, span_list *list) {
    const nest *of = coder->nest;
    for (int i = 0; i < of->operand_count; i++)
        coder->span_of[i] =
            of->operands[i].is_output ? UINT32_MAX : add_span(list, &coder->operands->spans[i]);
    if (!coder->pass->is_first)
        coder->partials_read = add_span(list, &partials[0]);
    list->input_count = list->count;
    uint32_t sources[1 + NEST_MAX_STEPS];
    coder_find_sources(coder, coder->pass->is_first ? 0 : 1U << coder->partials_read, sources);
    for (int at = 1; at <= of->step_count; at++) {
        const nest_step *step = &of->steps[at];
        if (step->kind != STEP_STORE || !is_stored_in(of, coder->pass, step))
            continue;
        if (coder->span_of[step->at] == UINT32_MAX)
            coder->span_of[step->at] = add_span(list, &coder->operands->spans[step->at]);
        list->sources[coder->span_of[step->at] - list->input_count] |= sources[at];
    }
    if (of->reduction_count && coder->pass->splits > 1)
        coder->partials_written = add_span(list, &partials[1]);
}

static nest_constants constants_of(const nest *of, const nest_pass *pass) {
    const int32_t *own = pass->config.of;
    const staging staged = nest_staging(of, &pass->config, NULL);
    return (nest_constants){.workgroup = (uint32_t)own[NEST_WORKGROUP],
                            .vector = (uint32_t)own[NEST_VECTOR],
                            .unroll = (uint32_t)own[NEST_UNROLL],
                            .lanes = (uint32_t)own[NEST_LANES],
                            .is_along = !own[NEST_ACROSS],
                            .reductions = (uint32_t)MAX(of->reduction_count, 1),
                            .shared_words = (uint32_t)MAX(nest_shared_words(of, &pass->config), 1),
                            .phases = (uint32_t)of->loop_count + 1,
                            .levels = (uint32_t)(own[NEST_ROUNDS] > 1) +
                                      (own[NEST_ROUNDS] > NEST_ROUNDS_OF_A_TOTAL),
                            .has_rows = of->row_axes > 0,
                            .is_split = of->row_axes > 0 && pass->splits > 1,
                            .tile = (uint32_t)own[NEST_TILE],
                            .column_words = (uint32_t)staged.column_words,
                            .has_packed = staged.packed_bytes > 0,
                            .hook = pass->is_hook ? 1 + (of->reduction_count > 0) : 0};
}

static void add_first_arguments(coder *coder, const nest_constants *constants) {
    const nest_pass *pass = coder->pass;
    coder_constant(coder, 0);
    if (!pass->has_all_units)
        coder_argument(coder, (uint64_t)pass->positions.units, 1);
    if (constants->levels > 0)
        coder_argument(coder, (uint64_t)pass->config.of[NEST_ROUNDS], 1);
    for (int i = 2; constants->tile && i > 0; i--)
        coder_argument(coder, (uint64_t)coder->nest->base.shape[coder->nest->base.ndim - i], 1);
    if (constants->is_split && !pass->is_hook)
        coder_argument(coder, (uint64_t)(constants->is_along ? pass->splits : pass->row_groups), 1);
}

nest_constants coder_add_pass(coder *coder) {
    nest_constants constants = constants_of(coder->nest, coder->pass);
    add_first_arguments(coder, &constants);
    coder_add_phases(coder);
    constants.instructions = (uint32_t)coder->instructions.count;
    return constants;
}

/* The spans say little of the work, since inputs may be broadcast. */
double nest_pass_flops(const nest *of, const nest_pass *pass) {
    enum { MOST_STEP_FLOPS = 32 };
    const int64_t points = pass->rows.units * pass->positions.units * pass->config.of[NEST_VECTOR];
    return (double)points * (pass->is_first ? of->step_count : of->reduction_count) *
           MOST_STEP_FLOPS;
}

/* `partials` has those that it reads, and those that it writes. */
static void record_pass(gpu_job *job, const gpu_info *gpu, const nest *of, const nest_pass *pass,
                        const nest_operands *operands, const gpu_span *partials) {
    coder coder = {job->status, of, pass, .operands = operands,
                   .keeps_subnormals = gpu->keeps_subnormals};
    span_list list = {0};
    list_spans(&coder, partials, &list);
    nest_constants constants = coder_add_pass(&coder);

    const uint32_t count = (uint32_t)coder.arguments.count;
    const uint32_t in_table = 2 * list.count + 1 + count > (uint32_t)gpu_push_words(gpu);
    gpu_code *code = coder_finish(&coder, in_table);
    job->status = coder.status;
    if (code && in_table)
        list.spans[0] = job_table(job, coder.arguments.items, (int)count);
    for (size_t i = 0; i < COUNT_OF(list.sources); i++)
        list.sources[i] <<= in_table;
    constants.spans = list.count + in_table;
    constants.first_argument = 2 * constants.spans + 1;
    constants.pushed_words = constants.first_argument + (in_table ? 0 : count);
    constants.in_table = in_table;
    if (code)
        job_dispatch(job, &(gpu_dispatch){
                              .shader = nest_shader(of),
                              .groups = pass->row_groups * pass->splits,
                              .flops = nest_pass_flops(of, pass),
                              .constants = &constants,
                              .constant_bytes = sizeof constants,
                              .subgroup_size = pass->config.of[NEST_SUBGROUP],
                              .code = code,
                              .spans = list.spans + !in_table,
                              .input_count = (int)(list.input_count + in_table),
                              .output_count = (int)(list.count - list.input_count),
                              .sources = list.sources,
                              .arguments = coder.arguments.items,
                              .argument_bytes = in_table ? 0 : 4 * (size_t)count,
                          });
    code_release(code);
    coder_release(&coder);
}

static void record_passes(gpu_job *job, const gpu_info *gpu, const nest *of, const nest_pass *pass,
                          const nest_operands *operands, gpu_span read) {
    const bool is_last = pass->splits == 1 || of->reduction_count == 0;
    const gpu_span left =
        is_last ? (gpu_span){0} : job_scratch(job, nest_partial_bytes(of, pass->splits));
    record_pass(job, gpu, of, pass, operands, (gpu_span[]){read, left});
    if (!is_last)
        nest_record_rest(job, gpu, of, pass, operands, left);
}

void nest_record_rest(gpu_job *job, const gpu_info *gpu, const nest *of, const nest_pass *first,
                      const nest_operands *operands, gpu_span left) {
    const config chosen = nest_config_for_partials(gpu, of, first);
    const nest_pass next = nest_pass_over(of, &chosen, first->splits);
    record_passes(job, gpu, of, &next, operands, left);
}

void nest_record(gpu_job *job, const gpu_info *gpu, const nest *of, const config *config,
                 const nest_operands *operands) {
    const nest_pass pass = nest_pass_of(of, config);
    record_passes(job, gpu, of, &pass, operands, (gpu_span){0});
}

typedef struct launch {
    const gpu_info *gpu;
    const nest *nest;
    const nest_operands *operands;
} launch;

static void record_launch(const void *context, const config *config, gpu_job *job) {
    const launch *of = context;
    nest_record(job, of->gpu, of->nest, config, of->operands);
}

void nest_launch(encoder *encoder, const nest *of, const nest_operands *operands) {
    const gpu_info *gpu = encoder->info;
    const compiler compiler = {encoder->gpu, record_launch, &(launch){gpu, of, operands},
                               .only_guesses = encoder->only_guesses};
    config chosen = nest_fallback(gpu, &of->base);
    if (encoder->job.status == VKERN_OK)
        encoder->job.status =
            selector_fit_default(encoder->selector, &of->base, &compiler, &chosen);
    nest_record(&encoder->job, gpu, of, &chosen, operands);
}
