/* From a nest to dispatches. */
#include "kernels/nest/code.h"

#include "select/defaults.h"

/* As in nest.comp and the files that it includes. */
typedef struct nest_constants {
    uint32_t workgroup, vector, unroll, instructions, spans, pushed_words, in_table, lanes,
        is_along, reductions, shared_words, phases, levels, has_rows, is_split, tile, column_words,
        has_packed;
} nest_constants;

/* Any device moves any type. */
static bool needs_f64(const nest *of) {
    bool found = false;
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count; step++)
        if (step->kind == STEP_REDUCE || (step->kind == STEP_APPLY && step->op != VKERN_OP_WHERE))
            found |=
                dtype_is_double(step->dtype) || dtype_is_double(nest_dtype(of, step->operands[0]));
    return found;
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

/* Every pass lists all inputs, so that an output takes on the faults of its own, and no others. */
static void list_spans(coder *coder, const gpu_span *partials, span_list *list) {
    const nest *of = coder->nest;
    for (int i = 0; i < of->operand_count; i++)
        coder->span_of[i] =
            of->operands[i].is_output ? UINT32_MAX : add_span(list, &coder->operands->spans[i]);
    if (!coder->pass->is_first)
        coder->partials_read = add_span(list, &partials[0]);
    list->input_count = list->count;
    uint32_t sources[1 + NEST_MAX_STEPS] = {0};
    for (int at = 1; at <= of->step_count; at++) {
        const nest_step *step = &of->steps[at];
        sources[at] = step->kind == STEP_LOAD ? 1U << coder->span_of[step->at] : 0;
        for (int i = 0; i < NEST_MAX_ARITY; i++)
            sources[at] |= sources[step->operands[i]];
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
                            .has_packed = staged.packed_bytes > 0};
}

static void add_first_arguments(coder *coder, const nest_constants *constants) {
    const nest_pass *pass = coder->pass;
    coder_constant(coder, 0);
    coder_argument(coder, (uint64_t)pass->positions.units, 1);
    if (constants->levels > 0)
        coder_argument(coder, (uint64_t)pass->config.of[NEST_ROUNDS], 1);
    for (int i = 2; constants->tile && i > 0; i--)
        coder_argument(coder, (uint64_t)coder->nest->base.shape[coder->nest->base.ndim - i], 1);
    if (constants->is_split)
        coder_argument(coder, (uint64_t)(constants->is_along ? pass->splits : pass->row_groups), 1);
}

/* The spans say little of the work, since inputs may be broadcast. */
static double flops_of(const nest *of, const nest_pass *pass) {
    enum { MOST_STEP_FLOPS = 32 };
    const int64_t points = pass->rows.units * pass->positions.units * pass->config.of[NEST_VECTOR];
    return (double)points * (pass->is_first ? of->step_count : of->reduction_count) *
           MOST_STEP_FLOPS;
}

/* `partials` has those that it reads, and those that it writes. */
static void record_pass(gpu_job *job, const gpu_info *gpu, const nest *of, const nest_pass *pass,
                        const nest_operands *operands, const gpu_span *partials) {
    coder coder = {job->status, of, pass, .operands = operands};
    span_list list = {0};
    nest_constants constants = constants_of(of, pass);
    list_spans(&coder, partials, &list);
    add_first_arguments(&coder, &constants);
    coder_add_phases(&coder);

    const uint32_t count = (uint32_t)coder.arguments.count;
    const uint32_t in_table = 2 * list.count + 1 + count > (uint32_t)gpu_push_words(gpu);
    gpu_code *code = coder_finish(&coder, in_table);
    job->status = coder.status;
    if (code && in_table)
        list.spans[0] = job_table(job, coder.arguments.items, (int)count);
    for (size_t i = 0; i < COUNT_OF(list.sources); i++)
        list.sources[i] <<= in_table;
    constants.instructions = (uint32_t)coder.instructions.count;
    constants.spans = list.count + in_table;
    constants.pushed_words = 2 * constants.spans + 1 + (in_table ? 0 : count);
    constants.in_table = in_table;
    if (code)
        job_dispatch(job, &(gpu_dispatch){
                              .shader = needs_f64(of) ? &shader_nest_64 : &shader_nest_32,
                              .groups = pass->row_groups * pass->splits,
                              .flops = flops_of(of, pass),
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
    free(coder.instructions.items);
    free(coder.arguments.items);
    free(coder.numbers.items);
}

void nest_record(gpu_job *job, const gpu_info *gpu, const nest *of, const config *config,
                 const nest_operands *operands) {
    gpu_span partials[2] = {{0}};
    for (nest_pass pass = nest_pass_of(of, config);; partials[0] = partials[1]) {
        const bool is_last = pass.splits == 1 || of->reduction_count == 0;
        if (!is_last)
            partials[1] = job_scratch(job, nest_partial_bytes(of, pass.splits));
        record_pass(job, gpu, of, &pass, operands, partials);
        if (is_last)
            return;
        const struct config next = nest_config_for_partials(gpu, of, &pass);
        pass = nest_pass_over(of, &next, pass.splits);
    }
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
    /* A driver's opinion must not change the order of a reproducible sum. */
    const bool asks = gpu->features & GPU_STATISTICS && !gpu->is_common && !encoder->only_guesses;
    if (asks && encoder->job.status == VKERN_OK)
        encoder->job.status = default_that_fits(gpu, &of->base, &compiler, &chosen);
    selector_log_default(encoder->selector, &of->base, &chosen, &compiler);
    nest_record(&encoder->job, gpu, of, &chosen, operands);
}
