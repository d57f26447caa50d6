/* What every family must keep to, on the poorest device that Vulkan allows too. */
#include "ops/matmul/plan.h"
#include "tune/workload.h"
#include "unit.h"

static const gpu_info poorest = {
    .facts = {.kind = VKERN_DEVICE_INTEGRATED, .memory_bytes = GIB / 4, .max_array_bytes = GIB / 4},
    .max_invocations = 128,
    .max_shared_bytes = 16384,
    .processors = 1};

static const gpu_info rich = {
    .facts = {.kind = VKERN_DEVICE_DISCRETE, .memory_bytes = 80 * GIB, .max_array_bytes = 4 * GIB},
    .max_invocations = 1024,
    .max_shared_bytes = 49152,
    .features = GPU_STORAGE_16 | GPU_FLOAT_64 | GPU_MATRIX_F16,
    .trusts_matrix_units = true,
    .processors = 132,
    .subgroup_size = 32,
    .matrix_shape_count = 1,
    .matrix_shapes = {{GPU_MATRIX_F16, 16, 16, 16}}};

static void add_problems(workload *work, long a, long b, long c, int align, bool with_products) {
    problem_list list = {0};
    if (with_products) {
        problem_list_add(&list, "matmul f32 %ldx%ldx%ld precision=split align=%d", a, b, c, align);
        problem_list_add(&list, "matmul f16 %ldx%ldx%ld trans=nt align=%d", a, b, c, align / 2);
        problem_list_add(&list, "matmul f64 %ldx%ldx%ld trans=tn", a, b, c);
    }
    problem_list_add(&list, "reduce f32 %ldx%ldx%ld op=argmax axis=1 align=%d", a, b, c, align);
    problem_list_add(&list, "reduce f32 %ldx%ldx%ld op=sum axis=0,2 align=%d", a, b, c, align);
    problem_list_add(&list, "map f32 %ldx%ld op=copy strides=1,%ld/%ld,1 align=%d", a, b, c, b,
                     align);
    problem_list_add(&list, "map i64 %ldx%ld op=fill strides=%ld,%ld", a, b, b * c, c);
    problem_list_add(&list, "random f32 %ld gen=xoshiro128pp dist=normal lanes=%ld", a * b, c);
    problem_list_add(&list, "random f32 %ld gen=pcg32 dist=uniform align=%d", a * b * c, align);
    for (int i = 0; i < list.count; i++)
        EXPECT_OK(workload_add_problem(work, list.items[i].text));
}

static void expect_sound_fallback(const gpu_info *gpu, const problem *problem) {
    const config fallback = problem->family->fallback(gpu, problem);
    if (!config_is_valid(gpu, problem, &fallback))
        fprintf(stderr, "%s\n", problem_print(problem).text);
    EXPECT(config_is_valid(gpu, problem, &fallback));
    EXPECT(problem->family->distance(problem, problem) == 0);
    gpu_job job = {0};
    problem->family->record(&job, gpu, problem, &fallback, &(operands){.scalars = {{.real = 1}}});
    EXPECT(job.status == VKERN_OK && job.step_count > 0);
    job_release(&job);
}

static void fallbacks_are_valid(void) {
    static const long sizes[] = {1, 2, 3, 4, 6, 9, 17, 32, 100, 257, 4096, 70001};
    const size_t count = COUNT_OF(sizes);
    workload work = {0};
    for (size_t i = 0; i < count * count * count; i++) {
        const long a = sizes[i % count], b = sizes[i / count % count], c = sizes[i / count / count];
        if (a * b * c < 1L << 29)
            add_problems(&work, a, b, c, i % 5 ? 16 : 4 << i % 2, true);
    }
    EXPECT_OK(workload_add_spread(&work, &poorest));
    EXPECT_OK(workload_add_spread(&work, &rich));
    for (size_t i = 0; i < work.list.count; i++) {
        expect_sound_fallback(&poorest, work.list.items[i].problem);
        expect_sound_fallback(&rich, work.list.items[i].problem);
    }
    workload_release(&work);
}

static void untuned_vectors_get_no_tiles_of_rows(void) {
    static const char *const problems[] = {"matmul f32 1x11008x4096",
                                           "matmul f16 1x11008x4096 trans=nt",
                                           "matmul f64 11008x1x4096", "matmul f32 1x1x100000000"};
    workload work = {0};
    for (size_t i = 0; i < COUNT_OF(problems); i++) {
        EXPECT_OK(workload_add_problem(&work, problems[i]));
        const problem *each = work.list.items[i].problem;
        EXPECT(each->family->fallback(&rich, each).of[ALGORITHM] == DIRECT);
        EXPECT(each->family->fallback(&poorest, each).of[ALGORITHM] == DIRECT);
    }
    workload_release(&work);
}

static vkern_status count_one(void *count, const config *config) {
    *(long *)count += config != NULL;
    return VKERN_OK;
}

static void awkward_products_have_variants_to_try(void) {
    static const char *const problems[] = {"matmul f32 100x100x100 batch=500",
                                           "matmul f32 33x33x33 batch=9000",
                                           "matmul f32 8192x10x784",
                                           "matmul f32 4096x4096x1",
                                           "matmul f32 20x20x1000000",
                                           "matmul f16 40x50000x3",
                                           "matmul f16 65x65x99999"};
    workload work = {0};
    for (size_t i = 0; i < COUNT_OF(problems); i++) {
        long count = 0;
        EXPECT_OK(workload_add_problem(&work, problems[i]));
        EXPECT_OK(config_for_each(&rich, work.list.items[i].problem, CONFIGS_PROMISING, count_one,
                                  &count));
        EXPECT(count > 2 && count < 3000);
    }
    workload_release(&work);
}

static vkern_status expect_valid_on_one(void *context, const config *config) {
    const workload *ragged = context;
    bool found = false;
    for (size_t i = 0; i < ragged->list.count; i++)
        found |= config_is_valid(&rich, ragged->list.items[i].problem, config);
    EXPECT(found);
    return VKERN_OK;
}

static void no_candidate_escapes_the_ragged_problems(void) {
    static const long sizes[] = {1, 2, 3, 4, 8, 9, 20, 63, 64, 1001};
    workload work = {0};
    for (size_t i = 0; i < 4 * COUNT_OF(sizes); i++)
        add_problems(&work, i & 1 ? 1000 : 1, sizes[i / 4], i & 2 ? 100 : 1, 16, false);
    add_problems(&work, 1000, 9, 1001, 16, true);
    add_problems(&work, 1000, 1001, 1000, 16, true);
    for (size_t i = 0; i < work.list.count; i++) {
        const problem *each = work.list.items[i].problem;
        problem_list texts = {0};
        workload ragged = {0};
        each->family->ragged(each, &texts);
        for (int text = 0; text < texts.count; text++)
            EXPECT_OK(workload_add_problem(&ragged, texts.items[text].text));
        EXPECT_OK(config_for_each(&rich, each, CONFIGS_PROMISING, expect_valid_on_one, &ragged));
        workload_release(&ragged);
    }
    workload_release(&work);
}

typedef struct scratch_check {
    const problem *problem;
    long seen;
} scratch_check;

static vkern_status expect_little_scratch(void *context, const config *config) {
    scratch_check *check = context;
    if (check->seen++ % 97 != 0)
        return VKERN_OK;
    const problem *problem = check->problem;
    const int64_t bytes = (int64_t)problem->family->cost(problem).bytes;
    /* A call has itself copied at most each operand once. */
    for (int64_t copied = 0; copied <= bytes; copied += bytes) {
        gpu_job job = {0};
        job_scratch(&job, copied);
        problem->family->record(&job, &rich, problem, config,
                                &(operands){.scalars = {{.real = 1}}});
        EXPECT(job.status == VKERN_OK && job.scratch_bytes <= 2 * bytes + 2 * KIB);
        job_release(&job);
    }
    return VKERN_OK;
}

static void matmul_scratch_is_within_twice_the_operands(void) {
    static const char *const problems[] = {
        "matmul f16 1001x999x1003", "matmul f16 17x9x5001 batch=3",
        "matmul f32 300x300x70 precision=split", "matmul f64 64x64x4096"};
    workload work = {0};
    for (size_t i = 0; i < COUNT_OF(problems); i++) {
        EXPECT_OK(workload_add_problem(&work, problems[i]));
        scratch_check check = {.problem = work.list.items[i].problem};
        EXPECT_OK(
            config_for_each(&rich, check.problem, CONFIGS_VALID, expect_little_scratch, &check));
        EXPECT(check.seen > 1000);
    }
    workload_release(&work);
}

static void the_built_in_problems_fit_the_device(void) {
    workload work = {0};
    EXPECT_OK(workload_add_spread(&work, &poorest));
    EXPECT(work.list.count > 10);
    for (size_t i = 0; i < work.list.count; i++) {
        const problem *each = work.list.items[i].problem;
        EXPECT(each->family->cost(each).bytes <= (double)poorest.facts.memory_bytes / 4);
    }
    workload_release(&work);
}

UNIT_MAIN(CASE(fallbacks_are_valid), CASE(awkward_products_have_variants_to_try),
          CASE(untuned_vectors_get_no_tiles_of_rows),
          CASE(no_candidate_escapes_the_ragged_problems),
          CASE(matmul_scratch_is_within_twice_the_operands),
          CASE(the_built_in_problems_fit_the_device))
