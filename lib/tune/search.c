#include "tune/search.h"

#include "os/process.h"
#include "os/thread.h"
#include "tune/candidates.h"
#include "tune/check.h"
#include <math.h>

enum { FINALISTS = 6, FINAL_ROUNDS = 7, SAMPLES = 3, CLOCK_RETRIES = 2 };

#define SAMPLE_SECONDS 0.001
#define FINAL_SAMPLE_SECONDS 0.005

/* A variant this many times slower than the best is timed only once. */
#define CLEAR_LOSS 2.0

/* The share of a budget that is kept for the final. */
#define FINAL_SHARE 0.15

typedef struct search {
    const search_options *options;
    search_result *result;
    gpu *gpu;
    const problem *problem;
    uint64_t shader_hash;
    trial trial;
    checker checker;
    candidates list;
    size_t incumbent;     /* its place in the list */
    size_t starter_count; /* the first candidates, which are tried whatever the deadline */
    timed best; /* also the yardstick for the clock; 0 seconds until a variant is found right */
    double commit_seconds;
    double stop_trying_at;
    bool cancelled;
} search;

static vkern_status store(search *search, const candidate *measured, db_verdict verdict,
                          vkern_status (*write)(db_writer *, const db_measurement *)) {
    /* A commit waits for the disk, and the GPU must not cool meanwhile. */
    if (search->best.seconds > 0)
        TRY(keep_busy(&search->trial, &search->best, MIN(search->commit_seconds, 0.05)));
    const double start = os_now();
    cJSON *object = config_to_json(search->problem->family, &measured->variant.config);
    char *json = object ? cJSON_PrintUnformatted(object) : NULL;
    const problem_text text = problem_print(search->problem);
    const db_measurement row = {.device = gpu_get_info(search->gpu),
                                .shader_hash = search->shader_hash,
                                .problem = text.text,
                                .config = json,
                                .verdict = verdict,
                                .seconds =
                                    verdict == VERDICT_RIGHT ? measured->variant.seconds : NAN,
                                .error = isfinite(measured->error) ? measured->error : NAN};
    const vkern_status status = json ? write(search->options->database, &row) : FAIL_HOST_MEMORY();
    cJSON_free(json);
    cJSON_Delete(object);
    search->commit_seconds = os_now() - start;
    return status;
}

static vkern_status reject(search *search, candidate *loser, db_verdict verdict,
                           const char *cause) {
    loser->state = REJECTED;
    search->result->rejected_count++;
    search->options->on_rejection(search->options->context, search->problem, &loser->variant.config,
                                  cause);
    return store(search, loser, verdict, db_store_measurement);
}

static vkern_status time_at_full_clock(search *search, timed *variant) {
    trial *trial = &search->trial;
    if (search->best.seconds == 0) {
        TRY(warm_up(trial, variant));
        return time_median(trial, variant, SAMPLES, SAMPLE_SECONDS);
    }
    for (int attempt = 0;; attempt++) {
        variant->seconds = 0;
        TRY(time_sample(trial, variant, 0));
        if (variant->seconds < CLEAR_LOSS * search->best.seconds + SAMPLE_SECONDS / 10)
            TRY(time_median(trial, variant, SAMPLES, SAMPLE_SECONDS));
        bool holds = true;
        TRY(clock_holds(trial, &search->best, &holds));
        if (holds || attempt == CLOCK_RETRIES)
            return VKERN_OK;
        TRY(warm_up(trial, &search->best));
    }
}

static vkern_status try_candidate(search *search, candidate *next) {
    search->result->tried_count++;
    verdict verdict = {.error = NAN};
    const vkern_status status = checker_judge(&search->checker, &next->variant.config, &verdict);
    next->error = verdict.error;
    if (status != VKERN_OK) {
        /* If the device still answers, only this variant failed: to compile, or to get scratch. */
        char cause[ERROR_MESSAGE_BYTES] = "";
        text_append(cause, sizeof cause, "%s", vkern_last_error());
        TRY(gpu_wait(search->gpu));
        return reject(search, next, VERDICT_FAILED, cause);
    }
    if (verdict.fault)
        return reject(search, next, VERDICT_WRONG, verdict.fault);
    TRY(time_at_full_clock(search, &next->variant));
    next->state = FOUND_RIGHT;
    if (search->best.seconds == 0 || next->variant.seconds < search->best.seconds)
        search->best = next->variant;
    search->result->seconds = search->best.seconds;
    return store(search, next, VERDICT_RIGHT, db_store_measurement);
}

static bool must_stop(const search *search) {
    return search->result->tried_count >= search->starter_count &&
           (search->cancelled || os_now() > search->stop_trying_at);
}

/* A failure here shows again, with its message, when the variant is tried. */
static void compile_one(void *context, size_t index) {
    const search *search = context;
    if (!must_stop(search))
        trial_compile(&search->trial,
                      &search->list.items[search->result->tried_count + index].variant.config);
}

static void spin(void *context) {
    search *search = context;
    timed busy = search->best;
    time_sample(&search->trial, &busy, 0.01);
}

static vkern_status try_batch(search *search, size_t count) {
    const bool can_spin = search->best.seconds > 0 && !gpu_is_software(gpu_get_info(search->gpu));
    os_parallel_for(count, compile_one, can_spin ? spin : NULL, search);
    for (size_t i = 0; i < count && !must_stop(search); i++) {
        TRY(try_candidate(search, &search->list.items[search->result->tried_count]));
        search->cancelled |=
            !search->options->on_progress(search->options->context, search->result);
    }
    return VKERN_OK;
}

static vkern_status try_candidates(search *search) {
    TRY(try_batch(search, search->starter_count));
    const size_t batch = 2 * (size_t)os_cpu_count();
    while (search->result->tried_count < search->list.count && !must_stop(search)) {
        const size_t first = search->result->tried_count;
        const size_t count = MIN(batch, search->list.count - first);
        candidates_choose_next(&search->list, first, count, &search->best.config);
        TRY(try_batch(search, count));
    }
    return VKERN_OK;
}

/* In turns, so that a drifting clock treats all alike. */
static vkern_status time_in_turns(search *search, candidate **finalists, int count) {
    double times[FINALISTS + 1][FINAL_ROUNDS];
    int rounds = 0;
    for (; rounds < FINAL_ROUNDS && (rounds == 0 || os_now() < search->options->deadline); rounds++)
        for (int i = 0; i < count; i++) {
            TRY(time_sample(&search->trial, &finalists[i]->variant, FINAL_SAMPLE_SECONDS));
            times[i][rounds] = finalists[i]->variant.seconds;
        }
    for (int i = 0; i < count; i++)
        finalists[i]->variant.seconds = median_of(times[i], rounds);
    return VKERN_OK;
}

/* The fastest of many short timings owes something to luck, so the best few are timed again. */
static vkern_status hold_final(search *search, candidate **winner) {
    candidate *finalists[FINALISTS + 1];
    int count = candidates_fastest(&search->list, finalists, FINALISTS);
    if (count == 0)
        return FAIL(VKERN_ERROR_DEVICE, "none of the %zu variants tried gives the right result",
                    search->result->tried_count);
    candidate *incumbent = &search->list.items[search->incumbent];
    bool is_missing = incumbent->state == FOUND_RIGHT;
    for (int i = 0; i < count; i++)
        is_missing &= finalists[i] != incumbent;
    if (is_missing)
        finalists[count++] = incumbent;

    bool holds = true;
    TRY(clock_holds(&search->trial, &search->best, &holds));
    if (!holds)
        TRY(warm_up(&search->trial, &search->best));
    TRY(time_in_turns(search, finalists, count));
    *winner = finalists[0];
    for (int i = 1; i < count; i++)
        if (finalists[i]->variant.seconds < (*winner)->variant.seconds)
            *winner = finalists[i];
    return VKERN_OK;
}

static vkern_status crown_winner(search *search) {
    candidate *winner = NULL;
    for (;;) {
        TRY(hold_final(search, &winner));
        verdict verdict;
        TRY(judge_on_ragged(search->gpu, search->problem, &winner->variant.config, &verdict));
        if (!verdict.fault)
            break;
        short_text cause = {""};
        text_append(cause.text, sizeof cause.text, "on a ragged problem %s", verdict.fault);
        winner->error = verdict.error;
        TRY(reject(search, winner, VERDICT_WRONG, cause.text));
    }
    const candidate *incumbent = &search->list.items[search->incumbent];
    search->result->before_seconds =
        incumbent->state == FOUND_RIGHT ? incumbent->variant.seconds : NAN;
    search->result->seconds = winner->variant.seconds;
    search->result->winner = winner->variant.config;
    return store(search, winner, VERDICT_RIGHT, db_store_winner);
}

static vkern_status run_search(search *search, const config *nearest_winner) {
    const gpu_info *gpu = gpu_get_info(search->gpu);
    const config fallback = search->problem->family->fallback(gpu, search->problem);
    size_t place = 0;
    TRY(candidates_include(&search->list, &fallback, &place));
    TRY(candidates_include(&search->list, &search->options->incumbent, &search->incumbent));
    TRY(candidates_include(&search->list, nearest_winner, &place));
    search->starter_count = search->list.count;
    TRY(candidates_add_rest(&search->list, gpu, search->problem));
    search->result->variant_count = search->list.count;
    TRY(trial_create(search->gpu, search->problem, true, &search->trial));
    TRY(checker_create(&search->trial, &search->checker));
    TRY(try_candidates(search));
    return crown_winner(search);
}

vkern_status search_problem(vkern_device *device, const problem *problem,
                            const search_options *options, search_result *result) {
    const double start = os_now();
    *result = (search_result){.before_seconds = NAN, .seconds = NAN};
    search search = {.options = options,
                     .result = result,
                     .gpu = device->gpu,
                     .problem = problem,
                     .shader_hash = family_shader_hash(problem->family),
                     .stop_trying_at = start + (1 - FINAL_SHARE) * (options->deadline - start)};
    const selection nearest = selector_choose(device->selector, problem);
    const vkern_status status = run_search(&search, &nearest.config);
    checker_release(&search.checker);
    trial_release(&search.trial);
    free(search.list.items);
    return status;
}
