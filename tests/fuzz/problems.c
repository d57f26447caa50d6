/* Problems, their configurations, expressions and workload files. */
#include "fuzz.h"
#include "kernels/expression/expression.h"
#include "select/example.h"
#include "tune/workload.h"
#include <math.h>

/* A reference that takes longer is not computed, which keeps the fuzzer quick. */
#define MOST_REFERENCE_STEPS 4096

static void expect_same_when_read_back(const problem *first) {
    problem *second = NULL;
    EXPECT_OK(
        problem_parse((const family *[]){first->family, NULL}, problem_print(first).text, &second));
    EXPECT(memcmp(first, second, first->family->problem_bytes) == 0);
    free(second);
}

void try_variant(const gpu_info *gpu, const problem *problem, const config *config) {
    gpu_job job = {0};
    problem->family->record(&job, gpu, problem, config, &(operands){.scalars = {{.real = 1}}});
    EXPECT(job.status == VKERN_OK || job.status == VKERN_ERROR_LIMIT);
    EXPECT(job.scratch_bytes >= 0);
    job_release(&job);
}

static void try_example(const problem *problem) {
    example example = {0};
    problem->family->describe(problem, &example);
    for (int i = 0; i < example.operand_count; i++)
        if (example.operands[i].dtype)
            EXPECT_OK(problem_check_operand(example.operands[i].dtype, &example.operands[i].layout,
                                            false));
    const int64_t count = layout_count(&example.operands[example_first_output(&example)].layout);
    EXPECT(count > 0);
    if (example.reference_cost <= MOST_REFERENCE_STEPS &&
        problem->family->cost(problem).bytes <= MIB)
        problem->family->reference(problem, &example, count / 2);
}

static void try_ragged(const problem *of) {
    static problem_list texts;
    texts.count = 0;
    of->family->ragged(of, &texts);
    for (int i = 0; i < texts.count; i++) {
        problem *ragged = NULL;
        EXPECT_OK(
            problem_parse((const family *[]){of->family, NULL}, texts.items[i].text, &ragged));
        EXPECT(of->family->distance(of, ragged) >= 0);
        free(ragged);
    }
}

/* All that the tuner asks of a family before it touches a device. */
void try_problem(const problem *problem) {
    const family *family = problem->family;
    expect_same_when_read_back(problem);
    EXPECT(family->distance(problem, problem) == 0);
    const problem_cost cost = family->cost(problem);
    EXPECT(cost.bytes > 0 && isfinite(cost.bytes) && cost.flops >= 0 && isfinite(cost.flops));
    for (int i = 0; i < MOCK_COUNT; i++) {
        const gpu_info *gpu = mock_device(i);
        const config fallback = family->fallback(gpu, problem);
        const bool is_valid = config_is_valid(gpu, problem, &fallback);
        EXPECT(is_valid || family_is_users(family) || gpu->loop_limit);
        if (is_valid)
            try_variant(gpu, problem, &fallback);
    }
    try_example(problem);
    try_ragged(problem);
}

bool fuzz_problem(input from) {
    problem *parsed = NULL;
    if (problem_parse(all_families, from.text, &parsed) != VKERN_OK)
        return false;
    try_problem(parsed);
    free(parsed);
    return true;
}

static bool try_config(const problem *problem, const char *text) {
    const family *family = problem->family;
    config first, second;
    if (config_read_json(family, text, &first) != VKERN_OK)
        return FAIL(false, "it is no configuration");
    for (int i = 0; i < MOCK_COUNT; i++) {
        if (!config_is_valid(mock_device(i), problem, &first))
            continue;
        const config_json json = config_print_json(family, &first);
        EXPECT_OK(config_read_json(family, json.text, &second));
        EXPECT(config_distance(&first, &second) == 0);
        family->promising(mock_device(i), problem, &first);
        EXPECT(!family->estimate || !isnan(family->estimate(mock_device(i), problem, &first)));
        try_variant(mock_device(i), problem, &first);
    }
    return true;
}

/* PROBLEM|JSON */
bool fuzz_config(input from) {
    problem *parsed = NULL;
    const bool is_taken = problem_parse(all_families, input_cut(&from, '|'), &parsed) == VKERN_OK &&
                          try_config(parsed, from.text);
    free(parsed);
    return is_taken;
}

/* OPERANDS|TEXT, as vkern_fuse takes it. A digit is an array of some type; i, r and any other
 * letter are an integer, a real and a complex scalar. */
bool fuzz_expression(input from) {
    builder builder;
    builder_begin(&builder);
    leaves given = {0};
    for (const char *at = input_cut(&from, '|'); *at; at++) {
        const term complex = {.kind = KIND_COMPLEX, .real = 1, .imag = -1};
        if (text_is_digit(*at) && given.input_count < MAP_MAX_INPUTS) {
            given.inputs[given.input_count] =
                builder_input(&builder, given.input_count, (vkern_dtype)(1 + *at - '0'));
            given.input_count++;
        } else if (given.scalar_count < MAP_MAX_SCALARS) {
            given.scalars[given.scalar_count++] = *at == 'i'   ? term_of_integer(-3)
                                                  : *at == 'r' ? term_of_real(1e10)
                                                               : complex;
        }
    }
    expression made;
    scalar scalars[MAP_MAX_SCALARS];
    if (builder_finish(&builder, expression_parse(&builder, from.text, &given), &made, scalars) !=
        VKERN_OK)
        return false;

    /* A recording of the call must name the very same expression. */
    struct fused {
        problem head;
        expression op;
    } printed = {.op = made}, read = {.head.dtype = expression_dtype(&made)};
    const problem_key key = {KEY_OF(struct fused, op, key_expression), .always_printed = true};
    problem_text text = {""};
    key_expression.print(&key, &printed.op, &text);
    EXPECT_OK(key_expression.parse(&key, text.text, &read.op));
    EXPECT(memcmp(&made, &read.op, sizeof made) == 0);
    return true;
}

bool fuzz_workload(input from) {
    workload work = {.families = family_set_built_in()};
    const bool is_taken = workload_add_file(&work, input_as_file(from)) == VKERN_OK;
    const size_t count = work.list.count;
    for (size_t i = 0; is_taken && i < MIN(count, 8); i++)
        EXPECT_OK(workload_add_problem(&work, problem_print(work.list.items[i].problem).text));
    EXPECT(work.list.count == count);
    workload_release(&work);
    return is_taken;
}
