/* What every family must keep to, on the poorest device that Vulkan allows too. */
#include "mock_devices.h"
#include "tune/workload.h"
#include "unit.h"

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
    problem_list_add(&list, "map c128 %ldx%ld op=mul strides=1,%ld/0,1/%ld,1", a, b, a, b);
    problem_list_add(&list, "reduce c64 %ldx%ld op=sum axis=0 of=mul(abs(a),b:bool)", a * b, c);
    problem_list_add(&list, "map i64 %ldx%ld op=fill strides=%ld,%ld", a, b, b * c, c);
    problem_list_add(&list, "random f32 %ld gen=xoshiro128pp dist=normal lanes=%ld", a * b, c);
    problem_list_add(&list, "random f32 %ld gen=pcg32 dist=uniform align=%d", a * b * c, align);
    problem_list_add(&list, "norm f32 %ldx%ld op=softmax align=%d", a * b, c, align);
    problem_list_add(&list, "norm f64 %ldx%ld op=layer", c, a * b);
    problem_list_add(&list, "pool f32 1x%ldx%ldx%ld op=max window=3 stride=2 pad=1 gradient=%s", a,
                     b, c, align == 16 ? "no" : "yes");
    problem_list_add(&list, "scan %s %ldx%ldx%ld op=prod axis=1", align == 16 ? "f64" : "f32", a, b,
                     c);
    problem_list_add(&list, "sort %s %ldx%ld", align == 16 ? "i64" : "f32", a, b * c);
    problem_list_add(&list, "index f32 %ldx%ldx%ld axis=1", a, b, c);
    if (with_products)
        problem_list_add(&list, "conv f%d 1x%ldx%ldx1 filters=%ld window=3,1 pad=1,0,1,0",
                         align == 16 ? 32 : 64, MIN(a, 4096), b, MIN(c, 4096));
    if (with_products && a * b * c < 1L << 22) {
        const char *half = align == 16 ? "f16" : "bf16";
        problem_list_add(&list, "conv %s 1x%ldx%ldx1 filters=%ld window=3,1 pad=1,0,1,0", half,
                         MIN(a, 4096), b, MIN(c, 4096));
        problem_list_add(&list, "conv %s 1x%ldx%ldx%ld filters=%ld window=3 pad=1 groups=%ld", half,
                         a, b, c, a, a);
        problem_list_add(&list, "matmul %s %ldx%ldx%ld", align == 16 ? "i8" : "i32", a, b, c);
        problem_list_add(&list, "matmul %s %ldx%ldx%ld trans=nt weights=q4", half, a, b,
                         32 * MIN(c, 257));
        problem_list_add(&list, "attention %s 1x2x%ldx%ldx%ld gradient=%s",
                         align == 16 ? "f16" : "f64", a, b, 8 * MIN(c, 32), c % 2 ? "no" : "k");
    }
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
    workload work = {.families = family_set_built_in()};
    for (size_t i = 0; i < count * count * count; i++) {
        const long a = sizes[i % count], b = sizes[i / count % count], c = sizes[i / count / count];
        if (a * b * c < 1L << 28)
            add_problems(&work, a, b, c, i % 5 ? 16 : 4 << i % 2, true);
    }
    EXPECT_OK(workload_add_spread(&work, &poorest));
    EXPECT_OK(workload_add_spread(&work, &rich));
    /* One limit may be the least while the other is not, and neither need be a power of two. */
    gpu_info many_invocations = poorest, much_shared_memory = poorest;
    many_invocations.max_invocations = 896;
    much_shared_memory.max_shared_bytes = 49152;
    for (size_t i = 0; i < work.list.count; i++) {
        expect_sound_fallback(&poorest, work.list.items[i].problem);
        expect_sound_fallback(&many_invocations, work.list.items[i].problem);
        expect_sound_fallback(&much_shared_memory, work.list.items[i].problem);
        expect_sound_fallback(&rich, work.list.items[i].problem);
        /* A default that spills gives way to that for fewer registers. */
        gpu_info spilling = i % 3 ? rich : poorest;
        spilling.registers = (int32_t)(14 + i * 37 % 200);
        expect_sound_fallback(&spilling, work.list.items[i].problem);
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
    workload work = {.families = family_set_built_in()};
    for (size_t i = 0; i < 4 * COUNT_OF(sizes); i++)
        add_problems(&work, i & 1 ? 1000 : 1, sizes[i / 4], i & 2 ? 100 : 1, 16, false);
    add_problems(&work, 1000, 9, 1001, 16, true);
    add_problems(&work, 1000, 1001, 1000, 16, true);
    for (size_t i = 0; i < work.list.count; i++) {
        const problem *each = work.list.items[i].problem;
        problem_list texts = {0};
        workload ragged = {.families = family_set_built_in()};
        each->family->ragged(each, &texts);
        for (int text = 0; text < texts.count; text++)
            EXPECT_OK(workload_add_problem(&ragged, texts.items[text].text));
        EXPECT_OK(config_for_each(&rich, each, CONFIGS_PROMISING, expect_valid_on_one, &ragged));
        workload_release(&ragged);
    }
    workload_release(&work);
}

static void expect_problems_to_fit(const gpu_info *gpu, uint64_t bytes) {
    workload work = {.families = family_set_built_in()};
    EXPECT_OK(workload_add_spread(&work, gpu));
    EXPECT(work.list.count > 10);
    for (size_t i = 0; i < work.list.count; i++) {
        const problem *each = work.list.items[i].problem;
        EXPECT(each->family->cost(each).bytes <= (double)bytes / 4);
    }
    workload_release(&work);
}

static void the_built_in_problems_fit_the_device(void) {
    expect_problems_to_fit(&poorest, poorest.facts.memory_bytes);
    gpu_info crowded = poorest;
    crowded.facts.kind = VKERN_DEVICE_DISCRETE;
    crowded.facts.memory_bytes = 80 * GIB;
    crowded.facts.max_array_bytes = 4 * GIB;
    crowded.budget_bytes = GIB / 2;
    expect_problems_to_fit(&crowded, crowded.budget_bytes);
}

UNIT_MAIN(CASE(fallbacks_are_valid), CASE(no_candidate_escapes_the_ragged_problems),
          CASE(the_built_in_problems_fit_the_device))
