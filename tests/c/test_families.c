/* What every family must keep to, on the poorest device that Vulkan allows too. */
#include "tune/workload.h"
#include "unit.h"

static const gpu_info poorest = {
    .facts = {.kind = VKERN_DEVICE_INTEGRATED, .memory_bytes = GIB / 4, .max_array_bytes = GIB / 4},
    .max_invocations = 128,
    .max_shared_bytes = 16384};

static const gpu_info rich = {
    .facts = {.kind = VKERN_DEVICE_DISCRETE, .memory_bytes = 80 * GIB, .max_array_bytes = 4 * GIB},
    .max_invocations = 1024,
    .max_shared_bytes = 49152};

static void add_problems(workload *work, long a, long b, long c, int align) {
    problem_list list = {0};
    problem_list_add(&list, "matmul f32 %ldx%ldx%ld align=%d", a, b, c, align);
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
            add_problems(&work, a, b, c, i % 5 ? 16 : 4 << i % 2);
    }
    EXPECT_OK(workload_add_spread(&work, &poorest));
    EXPECT_OK(workload_add_spread(&work, &rich));
    for (size_t i = 0; i < work.list.count; i++) {
        expect_sound_fallback(&poorest, work.list.items[i].problem);
        expect_sound_fallback(&rich, work.list.items[i].problem);
    }
    workload_release(&work);
}

static bool is_valid_on_a_ragged_problem(const workload *ragged, const config *config) {
    bool found = false;
    for (size_t i = 0; i < ragged->list.count; i++)
        found |= config_is_valid(&rich, ragged->list.items[i].problem, config);
    return found;
}

static void no_candidate_escapes_the_ragged_problems(void) {
    static const long sizes[] = {1, 2, 3, 4, 8, 9, 20, 63, 64, 1001};
    workload work = {0};
    for (size_t i = 0; i < 4 * COUNT_OF(sizes); i++)
        add_problems(&work, i & 1 ? 1000 : 1, sizes[i / 4], i & 2 ? 100 : 1, 16);
    for (size_t i = 0; i < work.list.count; i++) {
        const problem *each = work.list.items[i].problem;
        problem_list texts = {0};
        workload ragged = {0};
        each->family->ragged(each, &texts);
        for (int text = 0; text < texts.count; text++)
            EXPECT_OK(workload_add_problem(&ragged, texts.items[text].text));
        config variant = config_first(each->family);
        do
            EXPECT(!config_is_valid(&rich, each, &variant) ||
                   !each->family->promising(&rich, each, &variant) ||
                   is_valid_on_a_ragged_problem(&ragged, &variant));
        while (config_next(each->family, &variant));
        workload_release(&ragged);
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

UNIT_MAIN(CASE(fallbacks_are_valid), CASE(no_candidate_escapes_the_ragged_problems),
          CASE(the_built_in_problems_fit_the_device))
