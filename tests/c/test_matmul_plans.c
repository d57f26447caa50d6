/* What matmul chooses and takes on devices that are not here. */
#include "kernels/matmul/plan.h"
#include "mock_devices.h"
#include "tune/workload.h"
#include "unit.h"

static void untuned_vectors_get_no_tiles_of_rows(void) {
    static const char *const problems[] = {"matmul f32 1x11008x4096",
                                           "matmul f16 1x11008x4096 trans=nt",
                                           "matmul f64 11008x1x4096", "matmul f32 1x1x100000000"};
    workload work = {.families = family_set_built_in()};
    for (size_t i = 0; i < COUNT_OF(problems); i++) {
        EXPECT_OK(workload_add_problem(&work, problems[i]));
        const problem *each = work.list.items[i].problem;
        EXPECT(each->family->fallback(&rich, each).of[ALGORITHM] == DIRECT);
        EXPECT(each->family->fallback(&poorest, each).of[ALGORITHM] == DIRECT);
    }
    workload_release(&work);
}

static void untuned_tiles_follow_the_registers(void) {
    gpu_info other = rich;
    other.registers = 128;
    workload work = {.families = family_set_built_in()};
    EXPECT_OK(workload_add_problem(&work, "matmul f32 96x96x512 batch=5280"));
    const matmul_problem *matmul = (const matmul_problem *)work.list.items[0].problem;
    for (int is_other = 0; is_other < 2; is_other++) {
        const gpu_info *gpu = is_other ? &other : &rich;
        const config fallback = matmul_family.fallback(gpu, &matmul->base);
        plan plan;
        EXPECT(plan_make(gpu, matmul, &fallback, 0, &plan));
        EXPECT((plan.sums <= 64) == is_other);
    }
    workload_release(&work);
}

static void a_borrowed_winner_is_fitted_or_passed_over(void) {
    static const char *const problems[] = {
        "matmul f32 2112x1024x4096", "matmul f32 2112x1024x4096 accumulate=yes",
        "matmul f32 2176x1024x4096", "matmul f32 1024x2x4096", "matmul f32 2112x1024x2048"};
    workload work = {.families = family_set_built_in()};
    for (size_t i = 0; i < COUNT_OF(problems); i++)
        EXPECT_OK(workload_add_problem(&work, problems[i]));
    /* On the first problem, its 264 tiles are two for each processor. */
    const config winner = {{[WORKGROUP] = 128,
                            [TILE_M] = 64,
                            [TILE_N] = 128,
                            [TILE_K] = 8,
                            [THREAD_M] = 8,
                            [LANES_N] = 8,
                            [STAGES] = 1,
                            [BAND] = 1,
                            [SPLIT_K] = 1}};
    const lender users = {&rich, work.list.items[0].problem, false};
    const lender shipped = {&rich, users.problem, true};
    config fitted = winner;
    EXPECT(matmul_family.borrow(&rich, work.list.items[1].problem, &users, &fitted));
    EXPECT(config_distance(&fitted, &winner) == 0);
    EXPECT(matmul_family.borrow(&rich, work.list.items[2].problem, &users, &fitted));
    EXPECT(fitted.of[SPLIT_K] > 1 && fitted.of[TILE_K] == 8);
    fitted = winner;
    EXPECT(!matmul_family.borrow(&rich, work.list.items[3].problem, &users, &fitted));

    gpu_info h200 = rich;
    h200.facts.model_id = 0x2335;
    gpu_apply_quirks(&h200);
    fitted = winner;
    EXPECT(matmul_family.borrow(&rich, work.list.items[4].problem, &shipped, &fitted));
    EXPECT(matmul_family.borrow(&h200, work.list.items[4].problem, &users, &fitted));
    EXPECT(!matmul_family.borrow(&h200, work.list.items[4].problem, &shipped, &fitted));
    EXPECT(matmul_family.borrow(&h200, work.list.items[2].problem, &shipped, &fitted));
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
    workload work = {.families = family_set_built_in()};
    for (size_t i = 0; i < COUNT_OF(problems); i++) {
        long count = 0;
        EXPECT_OK(workload_add_problem(&work, problems[i]));
        EXPECT_OK(config_for_each(&rich, work.list.items[i].problem, CONFIGS_PROMISING, count_one,
                                  &count));
        EXPECT(count > 2 && count < 3000);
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
    workload work = {.families = family_set_built_in()};
    for (size_t i = 0; i < COUNT_OF(problems); i++) {
        EXPECT_OK(workload_add_problem(&work, problems[i]));
        scratch_check check = {.problem = work.list.items[i].problem};
        EXPECT_OK(
            config_for_each(&rich, check.problem, CONFIGS_VALID, expect_little_scratch, &check));
        EXPECT(check.seen > 1000);
    }
    workload_release(&work);
}

UNIT_MAIN(CASE(untuned_vectors_get_no_tiles_of_rows), CASE(untuned_tiles_follow_the_registers),
          CASE(a_borrowed_winner_is_fitted_or_passed_over),
          CASE(awkward_products_have_variants_to_try),
          CASE(matmul_scratch_is_within_twice_the_operands))
