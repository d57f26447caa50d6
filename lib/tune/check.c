#include "tune/check.h"

#include "array/dtype.h"
#include "base/error.h"
#include "os/thread.h"
#include <math.h>
#include <stdlib.h>

extern const gpu_shader shader_trial_compare_16, shader_trial_compare_32, shader_trial_compare_64;
extern const gpu_shader shader_trial_gather_16, shader_trial_gather_32;

enum { MIN_SAMPLES = 8, MAX_SAMPLES = 1 << 17, REFERENCE_STEPS = 1 << 26, REFERENCE_TASKS = 64 };
enum { UNWRITTEN_COUNT, DIFFERENT_COUNT, COUNT_WORDS };

enum { OUTPUT_MARK = 5, WITNESS_MARK = 6 };

static const example_operand *output_of(const checker *checker) {
    return &checker->trial->example.operands[trial_output_index(checker->trial)];
}

static const guarded *output_memory(const checker *checker) {
    return &checker->trial->sets[0][trial_output_index(checker->trial)];
}

static int64_t sampled_cells(const checker *checker) {
    return checker->sample_count * dtype_cells(output_of(checker)->dtype);
}

/* One element from each of equal stretches, and always the first and the last. */
static int64_t sample_index(const checker *checker, int64_t sample) {
    const int64_t count = layout_count(&output_of(checker)->layout);
    const int64_t begin = sample * count / checker->sample_count;
    const int64_t end = (sample + 1) * count / checker->sample_count;
    uint64_t seed = (uint64_t)sample;
    if (sample == 0 || end == count)
        return sample == 0 ? 0 : count - 1;
    return begin + (int64_t)(splitmix64(&seed) % (uint64_t)(end - begin));
}

static void compute_samples(void *context, size_t task) {
    checker *checker = context;
    const trial *trial = checker->trial;
    const example_operand *output = output_of(checker);
    const int64_t element_cells = dtype_cells(output->dtype);
    for (int64_t sample = (int64_t)task; sample < checker->sample_count;
         sample += REFERENCE_TASKS) {
        const int64_t index = sample_index(checker, sample);
        checker->expected[sample] =
            trial->problem->family->reference(trial->problem, &trial->example, index);
        const int64_t cell = output_memory(checker)->first_cell +
                             layout_offset_of(&output->layout, index) * element_cells;
        for (int64_t i = 0; i < element_cells; i++)
            checker->words[sample * element_cells + i] = (uint32_t)(cell + i);
    }
}

vkern_status checker_create(trial *trial, checker *created) {
    *created = (checker){.trial = trial};
    const int64_t affordable = (int64_t)(REFERENCE_STEPS / trial->example.reference_cost);
    const int64_t count = layout_count(&output_of(created)->layout);
    created->sample_count = MIN(count, CLAMP(affordable, MIN_SAMPLES, MAX_SAMPLES));
    const int64_t words = sampled_cells(created);
    created->expected = calloc((size_t)created->sample_count, sizeof(double));
    created->words = calloc((size_t)(COUNT_WORDS + words), sizeof(uint32_t));
    if (!created->expected || !created->words)
        return FAIL_HOST_MEMORY();
    TRY(trial_allocate(trial, trial_output_index(trial), &created->witness));
    TRY(gpu_allocate(trial->gpu, 4 * words, &created->indices));
    TRY(gpu_allocate(trial->gpu, 4 * (COUNT_WORDS + words), &created->findings));
    os_parallel_for(REFERENCE_TASKS, compute_samples, NULL, created);
    return gpu_upload(trial->gpu, &created->indices, 0, created->words, 4 * words);
}

void checker_release(checker *checker) {
    if (!checker->trial)
        return;
    gpu_free(checker->trial->gpu, &checker->witness.buffer);
    gpu_free(checker->trial->gpu, &checker->indices);
    gpu_free(checker->trial->gpu, &checker->findings);
    free(checker->expected);
    free(checker->words);
    *checker = (struct checker){0};
}

static gpu_span whole(const gpu_buffer *buffer) {
    return span_of(buffer->address, buffer->bytes);
}

static void record_inspection(const checker *checker, gpu_job *job) {
    const example *example = &checker->trial->example;
    const guarded *output = output_memory(checker);
    const bool is_narrow = dtype_cell_bytes(output->dtype) == 2;
    const bool needs_f64 = output->dtype == VKERN_F64 && example->tolerance > 0;
    const int32_t constants[] = {128, 32, (int32_t)output->dtype};
    /* Each of two right results may be off by the tolerance. */
    const uint32_t comparison[] = {(uint32_t)output->cells,
                                   trial_poison_cell(output->dtype, OUTPUT_MARK),
                                   trial_poison_cell(output->dtype, WITNESS_MARK),
                                   float_bits((float)(2 * example->tolerance * example->scale)),
                                   float_bits((float)(2 * example->rounding))};
    job_dispatch(job,
                 &(gpu_dispatch){
                     .shader = is_narrow   ? &shader_trial_compare_16
                               : needs_f64 ? &shader_trial_compare_64
                                           : &shader_trial_compare_32,
                     .groups = ceil_div(output->cells, (int64_t)constants[0] * constants[1]),
                     .constants = constants,
                     .constant_bytes = sizeof constants,
                     .spans = (gpu_span[]){whole(&output->buffer), whole(&checker->witness.buffer),
                                           whole(&checker->findings)},
                     .input_count = 2,
                     .output_count = 1,
                     .arguments = comparison,
                     .argument_bytes = sizeof comparison,
                 });
    const uint32_t count = (uint32_t)sampled_cells(checker);
    job_dispatch(job, &(gpu_dispatch){
                          .shader = is_narrow ? &shader_trial_gather_16 : &shader_trial_gather_32,
                          .groups = ceil_div(count, constants[0]),
                          .constants = constants,
                          .constant_bytes = sizeof constants[0],
                          .spans = (gpu_span[]){whole(&output->buffer), whole(&checker->indices),
                                                span_advanced(whole(&checker->findings),
                                                              sizeof(uint32_t[COUNT_WORDS]))},
                          .input_count = 2,
                          .output_count = 1,
                          .arguments = &count,
                          .argument_bytes = sizeof count,
                      });
}

static verdict read_findings(const checker *checker) {
    const example *example = &checker->trial->example;
    const example_operand *output = output_of(checker);
    const int64_t element_cells = dtype_cells(output->dtype);
    verdict result = {0};
    bool within_bounds = true;
    for (int64_t sample = 0; sample < checker->sample_count; sample++) {
        const double value =
            dtype_decode(output->dtype, checker->words + COUNT_WORDS + sample * element_cells);
        const double expected = checker->expected[sample];
        const double error = fabs(value - expected) / example->scale;
        within_bounds &=
            error <= example->tolerance + example->rounding * fabs(expected) / example->scale;
        result.error = isnan(error) ? INFINITY : MAX(result.error, error);
    }
    const int64_t not_elements =
        output_memory(checker)->cells - layout_count(&output->layout) * element_cells;
    if (!within_bounds)
        result.fault = "it differs from the float64 reference";
    else if (checker->words[UNWRITTEN_COUNT] < not_elements)
        result.fault = "it writes outside its output";
    else if (checker->words[UNWRITTEN_COUNT] > not_elements)
        result.fault = "it leaves elements unwritten";
    else if (checker->words[DIFFERENT_COUNT] > 0)
        result.fault = "it differs from an output that passed";
    return result;
}

vkern_status checker_judge(checker *checker, const config *config, verdict *result) {
    const trial *trial = checker->trial;
    const uint32_t zeros[COUNT_WORDS] = {0};
    TRY(gpu_upload(trial->gpu, &checker->findings, 0, zeros, sizeof zeros));
    gpu_job job = {0};
    if (!checker->has_witness) {
        trial_poison(&job, &checker->witness, WITNESS_MARK);
        trial_record(trial, &job, config, 0, &checker->witness);
        job_fence(&job);
    }
    trial_poison(&job, output_memory(checker), OUTPUT_MARK);
    trial_record(trial, &job, config, 0, NULL);
    record_inspection(checker, &job);
    TRY(trial_run(trial, &job));
    TRY(gpu_download(trial->gpu, &checker->findings, 0, checker->words,
                     4 * (COUNT_WORDS + sampled_cells(checker))));
    *result = read_findings(checker);
    checker->has_witness |= !result->fault;
    return VKERN_OK;
}

static vkern_status judge_once(gpu *gpu, const problem *problem, const config *config,
                               verdict *result) {
    trial trial;
    checker checker = {0};
    vkern_status status = trial_create(gpu, problem, false, &trial);
    if (status == VKERN_OK)
        status = checker_create(&trial, &checker);
    if (status == VKERN_OK)
        status = checker_judge(&checker, config, result);
    checker_release(&checker);
    trial_release(&trial);
    return status;
}

vkern_status judge_on_ragged(gpu *gpu, const problem *problem, const config *config,
                             verdict *result) {
    problem_list list = {0};
    problem->family->ragged(problem, &list);
    *result = (verdict){0};
    for (int i = 0; i < list.count && !result->fault; i++) {
        struct problem *ragged = NULL;
        TRY(problem_parse((const family *[]){problem->family, NULL}, list.items[i].text, &ragged));
        const vkern_status status = config_is_valid(gpu_get_info(gpu), ragged, config)
                                        ? judge_once(gpu, ragged, config, result)
                                        : VKERN_OK;
        free(ragged);
        TRY(status);
    }
    return VKERN_OK;
}
