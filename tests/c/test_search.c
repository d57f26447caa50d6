/* The tuner against a family whose variants are quick because they cheat. */
#include "graph/device.h"
#include "kernels/map/map.h"
#include "os/process.h"
#include "tune/tuning.h"
#include "unit.h"
#include <math.h>
#include <sqlite3.h>

enum { HONEST, SKIPS_LAST, OVERRUNS, WRONG_IN_ONE_PLACE, DROPS_RAGGED_TAIL, CANNOT_RUN, CHEATS };

static const parameter parameters[] = {PARAMETER("cheat", 0, 1, 2, 3, 4, 5), {0}};
static family cheating_family;
static int fallback_cheat;
static char causes[CHEATS][256];

static bool always(const gpu_info *gpu, const problem *problem, const config *config) {
    return gpu && problem && config;
}

static config fallback(const gpu_info *gpu, const problem *problem) {
    (void)gpu;
    (void)problem;
    return (config){{fallback_cheat}};
}

static void record_copy(gpu_job *job, const gpu_info *gpu, const problem *problem, int64_t count,
                        gpu_span from, gpu_span to) {
    map_problem part = *(const map_problem *)problem;
    part.base.shape[0] = count;
    part.aligns[0] = part.aligns[1] = 4;
    const config plain = map_family.fallback(gpu, &part.base);
    map_family.record(job, gpu, &part.base, &plain, &(operands){.spans = {from, to}});
}

static void record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands) {
    const gpu_span from = operands->spans[0], to = operands->spans[1];
    const int64_t count = problem->shape[0];
    const int cheat = config->of[0];
    const int64_t copied = cheat == DROPS_RAGGED_TAIL
                               ? count / 4 * 4
                               : count - (cheat == SKIPS_LAST) + (cheat == OVERRUNS);
    for (int i = 0; i < (cheat == HONEST ? 8 : 1); i++)
        record_copy(job, gpu, problem, copied, from, to);
    if (cheat == WRONG_IN_ONE_PLACE)
        record_copy(job, gpu, problem, 1, from, span_advanced(to, 4));
    if (cheat == CANNOT_RUN)
        job_scratch(job, 64 * GIB);
}

static void ragged(const problem *problem, problem_list *list) {
    (void)problem;
    problem_list_add(list, "map f32 1001 op=copy");
}

static void note_cause(void *context, const problem *problem, const config *config,
                       const char *cause) {
    (void)context;
    (void)problem;
    snprintf(causes[config->of[0]], sizeof causes[0], "%s", cause);
}

static int count_of(const char *sql) {
    sqlite3 *db = NULL;
    sqlite3_stmt *query = NULL;
    EXPECT(sqlite3_open("profiles.db", &db) == SQLITE_OK);
    EXPECT(sqlite3_prepare_v2(db, sql, -1, &query, NULL) == SQLITE_OK);
    EXPECT(sqlite3_step(query) == SQLITE_ROW);
    const int count = sqlite3_column_int(query, 0);
    sqlite3_finalize(query);
    sqlite3_close(db);
    return count;
}

static void tune_with_fallback(int cheat) {
    fallback_cheat = cheat;
    cheating_family = map_family;
    cheating_family.parameters = parameters;
    cheating_family.valid = cheating_family.promising = always;
    cheating_family.fallback = fallback;
    cheating_family.record = record;
    cheating_family.ragged = ragged;

    const family *const families[] = {&cheating_family, NULL};
    vkern_device *device = NULL;
    EXPECT_OK(vkern_device_open(NULL, &device));
    const gpu_info *gpu = gpu_get_info(device->gpu);
    runner runner;
    runner_init(&runner, gpu->facts.index, UINT64_MAX, families);
    tuning tuning = {.gpu = gpu,
                     .runner = &runner.link,
                     .settings = {.trials = CHEATS, .start = os_now(), .budget_seconds = INFINITY},
                     .observer.on_rejection = note_cause};
    EXPECT_OK(tuning_open(&tuning, true, "profiles.db"));
    const short_text hash = db_hash_text(family_shader_hash(&cheating_family));
    db_row elsewhere = {.is_winner = true,
                        .device = tuning.identity.device,
                        .problem = "map f32 9 op=copy",
                        .shader_hash = hash.text,
                        .config = "{\"cheat\":2}",
                        .verdict = "right",
                        .seconds = 1};
    EXPECT_OK(db_store(tuning.database, &elsewhere));
    elsewhere.problem = "matmul f32 9x9x9";
    EXPECT_OK(db_store(tuning.database, &elsewhere));
    /* Too long for the host to check every element, and element 1 is not among its samples. */
    problem *copy = NULL;
    EXPECT_OK(problem_parse(families, "map f32 400000 op=copy", &copy));
    outcome result = {.problem = copy};
    EXPECT_OK(tuning_run(&tuning, &result, 1));
    free(copy);
    tuning_close(&tuning);
    runner_release(&runner);
    vkern_device_close(device);

    EXPECT(result.winner.of[0] == HONEST);
    EXPECT(result.tried_count == CHEATS && result.rejected_count == CHEATS - 1);
    EXPECT(strstr(causes[SKIPS_LAST], "float64 reference"));
    EXPECT(strstr(causes[OVERRUNS], "writes outside"));
    EXPECT(strstr(causes[WRONG_IN_ONE_PLACE], "differs from an output that passed"));
    EXPECT(strstr(causes[DROPS_RAGGED_TAIL], "ragged"));
    EXPECT(strstr(causes[CANNOT_RUN], "out of device memory"));
    EXPECT(count_of("SELECT count(*) FROM measurements WHERE verdict = 'wrong'") == 4);
    /* A lack of memory may pass, so it is not held against the variant. */
    EXPECT(count_of("SELECT count(*) FROM measurements WHERE config = '{\"cheat\":5}'") == 0);
    EXPECT(count_of("SELECT count(*) FROM winners WHERE problem LIKE 'map %'") == 1);
    EXPECT(count_of("SELECT count(*) FROM winners WHERE problem LIKE 'matmul %'") == 1);
    EXPECT(count_of("SELECT count(*) FROM winners WHERE config = '{\"cheat\":0}'") == 1);
}

static void a_wrong_variant_never_wins(void) {
    tune_with_fallback(HONEST);
}

static void not_even_the_fallback_is_trusted(void) {
    tune_with_fallback(DROPS_RAGGED_TAIL);
}

UNIT_MAIN(CASE(a_wrong_variant_never_wins), CASE(not_even_the_fallback_is_trusted))
