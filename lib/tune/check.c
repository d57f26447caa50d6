#include "tune/check.h"

#include "array/dtype.h"
#include "base/error.h"
#include "os/thread.h"
#include <math.h>
#include <stdlib.h>

extern const gpu_shader shader_trial_compare, shader_trial_gather;

enum { MIN_SAMPLES = 8, MAX_SAMPLES = 1 << 17, REFERENCE_STEPS = 1 << 26, REFERENCE_TASKS = 64 };
enum { UNWRITTEN_COUNT, DIFFERENT_COUNT, COUNT_WORDS };

#define OUTPUT_POISON 0x7fc0deadU
#define WITNESS_POISON 0x7fc0beefU

static const example_operand *output_of(const checker *checker) {
    return &checker->trial->example.operands[trial_output_index(checker->trial)];
}

static const guarded *output_memory(const checker *checker) {
    return &checker->trial->sets[0][trial_output_index(checker->trial)];
}

static int64_t sampled_words(const checker *checker) {
    return checker->sample_count * dtype_words(output_of(checker)->dtype);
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
    const int64_t element_words = dtype_words(output->dtype);
    for (int64_t sample = (int64_t)task; sample < checker->sample_count;
         sample += REFERENCE_TASKS) {
        const int64_t index = sample_index(checker, sample);
        checker->expected[sample] =
            trial->problem->family->reference(trial->problem, &trial->example, index);
        const int64_t word = output_memory(checker)->first_word +
                             layout_offset_of(&output->layout, index) * element_words;
        for (int64_t i = 0; i < element_words; i++)
            checker->words[sample * element_words + i] = (uint32_t)(word + i);
    }
}

vkern_status checker_create(trial *trial, checker *created) {
    *created = (checker){.trial = trial};
    const int64_t affordable = (int64_t)(REFERENCE_STEPS / trial->example.reference_cost);
    const int64_t count = layout_count(&output_of(created)->layout);
    created->sample_count = MIN(count, CLAMP(affordable, MIN_SAMPLES, MAX_SAMPLES));
    const int64_t words = sampled_words(created);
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
    const int32_t constants[] = {128, 32};
    /* Each of two right results may be off by the tolerance. */
    const uint32_t comparison[] = {(uint32_t)output->words, OUTPUT_POISON, WITNESS_POISON,
                                   float_bits((float)(2 * example->tolerance * example->scale))};
    job_dispatch(job,
                 &(gpu_dispatch){
                     .shader = &shader_trial_compare,
                     .groups = ceil_div(output->words, (int64_t)constants[0] * constants[1]),
                     .constants = constants,
                     .constant_bytes = sizeof constants,
                     .spans = (gpu_span[]){whole(&output->buffer), whole(&checker->witness.buffer),
                                           whole(&checker->findings)},
                     .input_count = 2,
                     .output_count = 1,
                     .arguments = comparison,
                     .argument_bytes = sizeof comparison,
                 });
    const uint32_t count = (uint32_t)sampled_words(checker);
    job_dispatch(job, &(gpu_dispatch){
                          .shader = &shader_trial_gather,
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
    const int64_t element_words = dtype_words(output->dtype);
    verdict result = {0};
    for (int64_t sample = 0; sample < checker->sample_count; sample++) {
        const double value =
            dtype_decode(output->dtype, checker->words + COUNT_WORDS + sample * element_words);
        const double error = fabs(value - checker->expected[sample]) / example->scale;
        result.error = isnan(error) ? INFINITY : MAX(result.error, error);
    }
    const int64_t not_elements =
        output_memory(checker)->words - layout_count(&output->layout) * element_words;
    if (result.error > example->tolerance)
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
        trial_poison(&job, &checker->witness, WITNESS_POISON);
        trial_record(trial, &job, config, 0, &checker->witness);
        job_fence(&job);
    }
    trial_poison(&job, output_memory(checker), OUTPUT_POISON);
    trial_record(trial, &job, config, 0, NULL);
    record_inspection(checker, &job);
    TRY(trial_run(trial, &job));
    TRY(gpu_download(trial->gpu, &checker->findings, 0, checker->words,
                     4 * (COUNT_WORDS + sampled_words(checker))));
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
