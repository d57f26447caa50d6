/* Every problem has a valid fallback, on the poorest device that Vulkan allows too. */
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

UNIT_MAIN(CASE(fallbacks_are_valid), CASE(the_built_in_problems_fit_the_device))
