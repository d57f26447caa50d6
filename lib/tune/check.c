#include "tune/check.h"

#include "base/error.h"
#include "core/dtype.h"
#include "os/thread.h"
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

extern const gpu_shader shader_trial_compare_8, shader_trial_compare_16, shader_trial_compare_32,
    shader_trial_compare_64;
extern const gpu_shader shader_trial_gather_8, shader_trial_gather_16, shader_trial_gather_32;

enum { MIN_SAMPLES = 8, MAX_SAMPLES = 1 << 17, REFERENCE_STEPS = 1 << 26, REFERENCE_TASKS = 64 };
enum { UNWRITTEN_COUNT, DIFFERENT_COUNT, LAST_DIFFERENT, COUNT_WORDS };

enum { OUTPUT_MARK = 5, WITNESS_MARK = 6 };

static const example_operand *output_of(const output_check *check) {
    return &check->trial->example.operands[check->operand];
}

static const guarded *output_memory(const output_check *check) {
    return &check->trial->sets[0][check->operand];
}

/* The two parts of a complex element are checked as two values. */
static vkern_dtype value_dtype(const output_check *check) {
    return dtype_real(output_of(check)->dtype);
}

static int64_t value_count(const output_check *check) {
    return layout_count(&output_of(check)->layout) * dtype_parts(output_of(check)->dtype);
}

static int64_t sampled_cells(const output_check *check) {
    return check->sample_count * dtype_cells(value_dtype(check));
}

/* One element from each of equal stretches, and always the first and the last. */
static int64_t sample_index(const output_check *check, int64_t sample) {
    const int64_t count = value_count(check);
    const int64_t begin = sample * count / check->sample_count;
    const int64_t end = (sample + 1) * count / check->sample_count;
    uint64_t seed = (uint64_t)sample;
    if (sample == 0 || end == count)
        return sample == 0 ? 0 : count - 1;
    return begin + (int64_t)(splitmix64(&seed) % (uint64_t)(end - begin));
}

static void compute_samples(void *context, size_t task) {
    output_check *check = context;
    const trial *trial = check->trial;
    const example_operand *output = output_of(check);
    const int64_t element_cells = dtype_cells(value_dtype(check)),
                  parts = dtype_parts(output->dtype);
    for (int64_t sample = (int64_t)task; sample < check->sample_count; sample += REFERENCE_TASKS) {
        const int64_t index = sample_index(check, sample);
        check->expected[sample] = trial->problem->family->reference(trial->problem, &trial->example,
                                                                    check->first_index + index);
        const int64_t cell =
            output_memory(check)->first_cell +
            (layout_offset_of(&output->layout, index / parts) * parts + index % parts) *
                element_cells;
        for (int64_t i = 0; i < element_cells; i++)
            check->words[sample * element_cells + i] = (uint32_t)(cell + i);
    }
}

static vkern_status prepare_output(output_check *check) {
    const trial *trial = check->trial;
    const int64_t affordable = (int64_t)(REFERENCE_STEPS / trial->example.reference_cost);
    check->sample_count = MIN(value_count(check), CLAMP(affordable, MIN_SAMPLES, MAX_SAMPLES));
    const int64_t words = sampled_cells(check);
    check->expected = calloc((size_t)check->sample_count, sizeof(double));
    check->words = calloc((size_t)(COUNT_WORDS + words), sizeof(uint32_t));
    if (!check->expected || !check->words)
        return FAIL_HOST_MEMORY();
    TRY(gpu_allocate(trial->gpu, 4 * words, &check->indices));
    TRY(gpu_allocate(trial->gpu, 4 * (COUNT_WORDS + words), &check->findings));
    os_parallel_for(REFERENCE_TASKS, compute_samples, NULL, check);
    for (int64_t sample = 0; sample < check->sample_count; sample++)
        if (!isfinite(check->expected[sample]) && !trial->example.may_abstain)
            return FAIL(VKERN_ERROR_ARGUMENT,
                        "the reference gives no finite number for element %" PRId64
                        ": it reads outside a buffer, or the data do not suit it",
                        sample_index(check, sample));
    return gpu_upload(trial->gpu, &check->indices, 0, check->words, 4 * words);
}

vkern_status checker_create(trial *trial, checker *created) {
    *created = (checker){.trial = trial, .output_count = 1 + trial->example.further_outputs};
    int64_t first_index = 0;
    for (int i = 0; i < created->output_count; i++) {
        output_check *check = &created->outputs[i];
        *check = (output_check){.trial = trial,
                                .operand = example_first_output(&trial->example) + i,
                                .first_index = first_index};
        first_index += value_count(check);
        TRY(trial_allocate(trial, check->operand, &created->witnesses[i]));
        TRY(prepare_output(check));
    }
    return VKERN_OK;
}

void checker_release(checker *checker) {
    for (int i = 0; i < checker->output_count; i++) {
        output_check *check = &checker->outputs[i];
        gpu_free(checker->trial->gpu, &checker->witnesses[i].buffer);
        gpu_free(checker->trial->gpu, &check->indices);
        gpu_free(checker->trial->gpu, &check->findings);
        free(check->expected);
        free(check->words);
    }
    *checker = (struct checker){0};
}

typedef struct leeway {
    double absolute, relative;
} leeway;

static leeway leeway_of(const output_check *check) {
    const example *example = &check->trial->example;
    return dtype_is_floating(value_dtype(check))
               ? (leeway){example->tolerance * example->scale, example->rounding}
               : (leeway){0};
}

static bool is_within(leeway leeway, double value, double expected) {
    return fabs(value - expected) <= leeway.absolute + leeway.relative * fabs(expected);
}

static gpu_span whole(const gpu_buffer *buffer) {
    return span_of(buffer->address, buffer->bytes);
}

static void record_inspection(const output_check *check, const guarded *witness, gpu_job *job) {
    const leeway leeway = leeway_of(check);
    const bool is_exact = leeway.absolute == 0 && leeway.relative == 0;
    const guarded *output = output_memory(check);
    const bool needs_f64 = dtype_is_double(output->dtype) && !is_exact;
    const int32_t constants[] = {128, 32, (int32_t)value_dtype(check)};
    /* Each of two right results may be off by the tolerance. */
    const uint32_t comparison[] = {
        (uint32_t)output->cells, trial_poison_cell(output->dtype, OUTPUT_MARK),
        trial_poison_cell(output->dtype, WITNESS_MARK),
        float_bits(is_exact ? 0 : MAX((float)(2 * leeway.absolute), FLT_MIN)),
        float_bits((float)(2 * leeway.relative))};
    job_dispatch(job, &(gpu_dispatch){
                          .shader = needs_f64 ? &shader_trial_compare_64
                                              : TRIAL_SHADER(compare, output->dtype),
                          .groups = ceil_div(output->cells, (int64_t)constants[0] * constants[1]),
                          .constants = constants,
                          .constant_bytes = sizeof constants,
                          .spans = (gpu_span[]){whole(&output->buffer), whole(&witness->buffer),
                                                whole(&check->findings)},
                          .input_count = 2,
                          .output_count = 1,
                          .arguments = comparison,
                          .argument_bytes = sizeof comparison,
                      });
    const uint32_t count = (uint32_t)sampled_cells(check);
    job_dispatch(job, &(gpu_dispatch){
                          .shader = TRIAL_SHADER(gather, output->dtype),
                          .groups = ceil_div(count, constants[0]),
                          .constants = constants,
                          .constant_bytes = sizeof constants,
                          .spans = (gpu_span[]){whole(&output->buffer), whole(&check->indices),
                                                span_advanced(whole(&check->findings),
                                                              sizeof(uint32_t[COUNT_WORDS]))},
                          .input_count = 2,
                          .output_count = 1,
                          .arguments = &count,
                          .argument_bytes = sizeof count,
                      });
}

static verdict read_findings(const output_check *check) {
    const example *example = &check->trial->example;
    const example_operand *output = output_of(check);
    const int64_t element_cells = dtype_cells(value_dtype(check));
    const leeway leeway = leeway_of(check);
    verdict result = {0};
    bool within_bounds = true;
    for (int64_t sample = 0; sample < check->sample_count; sample++) {
        const double value =
            dtype_decode(output->dtype, check->words + COUNT_WORDS + sample * element_cells);
        const double expected = check->expected[sample];
        if (!isfinite(expected))
            continue;
        const double error = fabs(value - expected) / example->scale;
        if (within_bounds && !is_within(leeway, value, expected)) {
            within_bounds = false;
            text_append(result.detail.text, sizeof result.detail.text,
                        ": element %" PRId64
                        " of operand %d is %.9g, and should be %.9g within %.2g",
                        sample_index(check, sample), check->operand, value, expected,
                        leeway.absolute + leeway.relative * fabs(expected));
        }
        result.error = isnan(error) ? INFINITY : MAX(result.error, error);
    }
    const int64_t not_elements = output_memory(check)->cells - value_count(check) * element_cells;
    if (!within_bounds)
        result.fault = "it differs from the float64 reference";
    else if (check->words[UNWRITTEN_COUNT] < not_elements)
        result.fault = "it writes outside its output";
    else if (check->words[UNWRITTEN_COUNT] > not_elements)
        result.fault = "it leaves elements unwritten";
    return result;
}

/* Whether this output is the right one, at a cell where it differs from the witness. */
static vkern_status is_right_where_they_differ(const output_check *check, bool *is_right) {
    const trial *trial = check->trial;
    const example_operand *output = output_of(check);
    const int64_t cells = dtype_cells(value_dtype(check)), parts = dtype_parts(output->dtype);
    const int64_t cell = check->words[LAST_DIFFERENT] / cells * cells, part = cell / cells % parts;
    const int64_t offset = ((cell - output_memory(check)->first_cell) / cells - part) / parts;
    const int64_t index = layout_index_at(&output->layout, offset) * parts + part;
    uint32_t element[2] = {0};
    TRY(gpu_download(trial->gpu, &output_memory(check)->buffer,
                     cell * dtype_cell_bytes(output->dtype), element,
                     dtype_bytes(value_dtype(check))));
    *is_right =
        index >= 0 && is_within(leeway_of(check), dtype_decode(output->dtype, element),
                                trial->problem->family->reference(trial->problem, &trial->example,
                                                                  check->first_index + index));
    return VKERN_OK;
}

vkern_status checker_judge(checker *checker, const config *config, verdict *result) {
    const trial *trial = checker->trial;
    const output_check *outputs = checker->outputs;
    const int count = checker->output_count;
    const uint32_t zeros[COUNT_WORDS] = {0};
    for (int i = 0; i < count; i++)
        TRY(gpu_upload(trial->gpu, &outputs[i].findings, 0, zeros, sizeof zeros));
    gpu_job job = {0};
    if (!checker->has_witness) {
        for (int i = 0; i < count; i++)
            trial_reset(trial, &job, outputs[i].operand, &checker->witnesses[i], WITNESS_MARK);
        trial_record(trial, &job, config, 0, checker->witnesses);
        job_fence(&job);
    }
    for (int i = 0; i < count; i++)
        trial_reset(trial, &job, outputs[i].operand, output_memory(&outputs[i]), OUTPUT_MARK);
    trial_record(trial, &job, config, 0, NULL);
    for (int i = 0; i < count; i++)
        record_inspection(&outputs[i], &checker->witnesses[i], &job);
    TRY(trial_run(trial, &job));
    *result = (verdict){0};
    for (int i = 0; i < count && !result->fault; i++) {
        TRY(gpu_download(trial->gpu, &outputs[i].findings, 0, outputs[i].words,
                         4 * (COUNT_WORDS + sampled_cells(&outputs[i]))));
        const verdict own = read_findings(&outputs[i]);
        *result = (verdict){
            .fault = own.fault, .detail = own.detail, .error = MAX(own.error, result->error)};
        if (own.fault || outputs[i].words[DIFFERENT_COUNT] == 0)
            continue;
        if (checker->has_witness)
            TRY(is_right_where_they_differ(&outputs[i], &result->blames_witness));
        result->fault = result->blames_witness
                            ? "another variant shows that an element of it is wrong"
                            : "it differs from an output that passed";
    }
    checker->has_witness |= !result->fault;
    return VKERN_OK;
}
