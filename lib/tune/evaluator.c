#include "tune/evaluator.h"

#include "os/process.h"
#include "tune/suspects.h"
#include <math.h>
#include <stdio.h>

enum { ATTEMPTS_TO_BEGIN = 3 };

/* Past its problem's share of the budget, a new candidate gets this in place of PATIENCE_SECONDS.
 */
#define LAST_PATIENCE_SECONDS 1.0

#define LONGEST_BUSY_SECONDS 0.05

void evaluator_init(evaluator *evaluator, tuning *tuning, double deadline, outcome *outcome) {
    const problem *problem = outcome->problem;
    *evaluator =
        (struct evaluator){.tuning = tuning,
                           .outcome = outcome,
                           .problem = problem,
                           .text = problem_print(problem),
                           .shader_hash = db_hash_text(family_shader_hash(problem->family)),
                           .deadline = deadline};
    outcome->before_seconds = outcome->seconds = NAN;
}

void evaluator_release(evaluator *evaluator) {
    candidates_release(&evaluator->candidates);
}

void evaluator_tally(evaluator *evaluator) {
    outcome *outcome = evaluator->outcome;
    candidate *fastest = NULL;
    outcome->seconds =
        candidates_fastest(&evaluator->candidates, &fastest, 1) ? fastest->seconds : NAN;
    const candidates *all = &evaluator->candidates;
    outcome->variant_count = all->list.count - all->spilling_count;
    outcome->tried_count = all->tried_count - all->spilling_count;
    outcome->rejected_count = all->rejected_count - all->spilling_count;
    outcome->planned_count = MIN(outcome->planned_count, outcome->variant_count);
}

bool evaluator_has_time(evaluator *evaluator) {
    tuning *tuning = evaluator->tuning;
    const tuning_observer *observer = &tuning->observer;
    if (!tuning->is_cancelled && observer->on_progress &&
        !observer->on_progress(observer->context, evaluator->outcome)) {
        tuning->is_cancelled = true;
        tuning->give_up_at =
            MIN(tuning->give_up_at, os_now() + (tuning->settings.wraps_up ? GRACE_SECONDS : 0));
    }
    return os_now() < tuning->give_up_at;
}

static double patience_of(const evaluator *evaluator) {
    const tuning *tuning = evaluator->tuning;
    if (evaluator->task != RUNNER_BEGIN && tuning->settings.timeout_seconds > 0)
        return tuning->settings.timeout_seconds;
    if (evaluator->task == RUNNER_BEGIN || evaluator->longest_step == 0) {
        /* Nothing says yet how long this problem takes, so allow for a very slow device. */
        const problem_cost cost = evaluator->problem->family->cost(evaluator->problem);
        return PATIENCE_SECONDS +
               (cost.flops + cost.bytes) / (gpu_is_software(tuning->gpu) ? 3e7 : 3e9);
    }
    return PATIENCE_SECONDS + 10 * evaluator->longest_step;
}

static bool must_put_off(const evaluator *evaluator, double waited) {
    return evaluator->may_be_put_off && evaluator->witness && os_now() > evaluator->deadline &&
           waited > LAST_PATIENCE_SECONDS + 10 * evaluator->longest_step;
}

static bool is_patient(void *context, double waited) {
    evaluator *evaluator = context;
    evaluator->has_hung = waited >= patience_of(evaluator);
    return evaluator_has_time(evaluator) && !evaluator->has_hung &&
           !must_put_off(evaluator, waited);
}

/* The row points into `json`. */
static db_row row_for(const evaluator *evaluator, const config_json *json, db_row row) {
    row.device = evaluator->tuning->identity.device;
    row.problem = evaluator->text.text;
    row.shader_hash = evaluator->shader_hash.text;
    row.config = json->text;
    return row;
}

static os_marker *mark(const evaluator *evaluator, const runner_request *request) {
    if (!evaluator->tuning->settings.has_no_worker || request->task == RUNNER_BEGIN)
        return NULL;
    config_json texts[RUNNER_MAX_BATCH];
    db_row rows[RUNNER_MAX_BATCH];
    for (int i = 0; i < request->count; i++) {
        texts[i] = config_print_json(evaluator->problem->family, &request->configs[i]);
        rows[i] = row_for(evaluator, &texts[i], (db_row){0});
    }
    return suspects_mark(evaluator->tuning, rows, request->count, patience_of(evaluator));
}

/* A step that the budget ends gets VERDICT_STOPPED. */
static vkern_status ask(evaluator *evaluator, const runner_request *request, runner_reply *reply) {
    tuning *tuning = evaluator->tuning;
    if (!evaluator_has_time(evaluator))
        return VKERN_ERROR_CANCELLED;
    const bool was_cancelled = tuning->is_cancelled;
    const double start = os_now();
    evaluator->task = request->task;
    os_marker *marker = mark(evaluator, request);
    tuning->runner->ask(tuning->runner, request, reply, is_patient, evaluator);
    os_marker_remove(marker);
    const db_verdict verdict = reply->verdict;
    if (verdict == VERDICT_RIGHT && request->task != RUNNER_BEGIN)
        evaluator->longest_step = MAX(evaluator->longest_step, os_now() - start);
    /* A wrong variant may have written anywhere, the inputs included. */
    evaluator->runner_is_ready &= verdict == VERDICT_RIGHT || verdict == VERDICT_SPILLS ||
                                  (verdict == VERDICT_FAILED && !runner_lacked_memory(reply));
    if (verdict != VERDICT_HUNG && verdict != VERDICT_CRASHED)
        return VKERN_OK;
    evaluator_has_time(evaluator);
    /* A scheduler ends a job by signalling all its processes. */
    if (verdict == VERDICT_CRASHED)
        return tuning->is_cancelled && !was_cancelled ? VKERN_ERROR_CANCELLED : VKERN_OK;
    if (evaluator->has_hung)
        return VKERN_OK;
    reply->verdict = VERDICT_STOPPED;
    reply->seconds = os_now() - start;
    snprintf(reply->cause, sizeof reply->cause, "the budget has no room for it");
    return tuning->is_cancelled ? VKERN_ERROR_CANCELLED : VKERN_OK;
}

static vkern_status store(evaluator *evaluator, const config *config, db_row row) {
    tuning *tuning = evaluator->tuning;
    if (!tuning->database)
        return VKERN_OK;
    const double start = os_now();
    const config_json json = config_print_json(evaluator->problem->family, config);
    row = row_for(evaluator, &json, row);
    /* Whole picoseconds come through an export unchanged. */
    row.seconds = round(row.seconds * 1e12) / 1e12;
    TRY(db_store(tuning->database, &row));
    TRY(faults_add(&tuning->profile.faults, &row));
    tuning->commit_seconds = os_now() - start;
    return VKERN_OK;
}

vkern_status evaluator_store_winner(evaluator *evaluator, const config *winner, double seconds) {
    return store(evaluator, winner,
                 (db_row){.is_winner = true,
                          .verdict = db_verdict_names[VERDICT_RIGHT],
                          .seconds = seconds});
}

void evaluator_reject(evaluator *evaluator, candidate *subject, const char *cause) {
    const tuning_observer *observer = &evaluator->tuning->observer;
    candidates_settle(&evaluator->candidates, subject, NAN);
    evaluator_tally(evaluator);
    if (observer->on_rejection)
        observer->on_rejection(observer->context, evaluator->problem, &subject->config, cause);
}

static vkern_status settle(evaluator *evaluator, candidate *subject, const runner_reply *reply) {
    if (reply->verdict == VERDICT_STOPPED && subject->state != UNTRIED)
        return VKERN_ERROR_CANCELLED;
    subject->is_put_off = reply->verdict == VERDICT_STOPPED;
    const bool spills = reply->verdict == VERDICT_SPILLS;
    evaluator->candidates.spilling_count += spills;
    evaluator->outcome->new_count += subject->state == UNTRIED && !subject->is_put_off && !spills;
    if (reply->verdict == VERDICT_RIGHT || spills) {
        candidates_settle(&evaluator->candidates, subject, reply->seconds);
        evaluator_tally(evaluator);
    } else {
        evaluator_reject(evaluator, subject, reply->cause);
    }
    return store(evaluator, &subject->config,
                 (db_row){.verdict = db_verdict_names[reply->verdict],
                          .seconds = subject->is_put_off ? reply->seconds : subject->seconds,
                          .error = isfinite(reply->error) ? reply->error : NAN});
}

/* A candidate's first result is stored, and any later one that rejects it. */
static vkern_status evaluate(evaluator *evaluator, runner_task task, candidate *subject,
                             runner_reply *reply) {
    const bool is_new = subject->state == UNTRIED;
    /* A commit waits for the disk, and the GPU must not cool meanwhile. */
    const double busy_seconds = MIN(evaluator->tuning->commit_seconds, LONGEST_BUSY_SECONDS);
    evaluator->may_be_put_off = is_new;
    const vkern_status status =
        ask(evaluator,
            &(runner_request){.task = task,
                              .count = 1,
                              .configs = {subject->config},
                              .seconds = subject->seconds,
                              .may_pass_over = is_new && !subject->is_incumbent,
                              .busy_seconds = busy_seconds},
            reply);
    evaluator->may_be_put_off = false;
    TRY(status);
    if (runner_lacked_memory(reply)) {
        evaluator->starved = subject;
        return FAIL(reply->status, "%s", reply->cause);
    }
    /* What failed while it was timed has passed its check, and is the runner's witness. */
    if (reply->verdict == VERDICT_FAILED && task == RUNNER_MEASURE && !evaluator->witness)
        evaluator->runner_is_ready = false;
    if (reply->blames_witness && evaluator->witness)
        return settle(evaluator, evaluator->witness, reply);
    if (reply->verdict == VERDICT_RIGHT && task == RUNNER_MEASURE) {
        subject->passed_in = evaluator->setting_up;
        evaluator->witness = evaluator->witness ? evaluator->witness : subject;
    }
    return reply->verdict == VERDICT_RIGHT && !is_new ? VKERN_OK
                                                      : settle(evaluator, subject, reply);
}

static vkern_status begin(evaluator *evaluator) {
    tuning *tuning = evaluator->tuning;
    for (int attempt = 1;; attempt++) {
        runner_reply reply;
        TRY(ask(evaluator, &(runner_request){.task = RUNNER_BEGIN, .problem = evaluator->text},
                &reply));
        /* The first candidate stands for the problem, so that later runs take others before it. */
        if (reply.verdict == VERDICT_STOPPED) {
            TRY(settle(evaluator, evaluator->candidates.list.items, &reply));
            return VKERN_ERROR_CANCELLED;
        }
        if (reply.verdict == VERDICT_RIGHT) {
            tuning->failures_to_begin = 0;
            return VKERN_OK;
        }
        if (reply.verdict == VERDICT_FAILED)
            return FAIL(reply.status, "%s", reply.cause);
        if (attempt == ATTEMPTS_TO_BEGIN) {
            tuning->failures_to_begin++;
            return FAIL(VKERN_ERROR_DEVICE, "it could not be set up in %d attempts: %s", attempt,
                        reply.cause);
        }
    }
}

static candidate *most_trusted(candidates *all) {
    for (int i = 0; i < all->starter_count; i++)
        if (all->list.items[all->starters[i]].state == FOUND_RIGHT)
            return &all->list.items[all->starters[i]];
    candidate *fastest = NULL;
    candidates_fastest(all, &fastest, 1);
    return fastest;
}

/* The first variant that a new runner runs is its witness, so that must not be left to chance. */
static vkern_status get_ready(evaluator *evaluator) {
    while (!evaluator->runner_is_ready) {
        TRY(begin(evaluator));
        evaluator->setting_up++;
        evaluator->witness = NULL;
        evaluator->runner_is_ready = true;
        candidate *witness = most_trusted(&evaluator->candidates);
        runner_reply reply = {.verdict = VERDICT_RIGHT};
        if (witness)
            TRY(evaluate(evaluator, RUNNER_MEASURE, witness, &reply));
        evaluator->runner_is_ready = reply.verdict == VERDICT_RIGHT;
    }
    return VKERN_OK;
}

/* Without a worker, a crash makes suspects of a whole batch. That must cost neither the fallback
 * nor the few variants that a user's kernel has. */
static bool may_join_a_batch(const evaluator *evaluator, const candidate *variant) {
    return !evaluator->tuning->settings.has_no_worker ||
           (variant != evaluator->candidates.list.items &&
            !family_is_users(evaluator->problem->family));
}

vkern_status evaluator_compile(evaluator *evaluator, candidate *const *batch, int count) {
    runner_request request = {.task = RUNNER_COMPILE};
    for (int i = 0; i < count; i++)
        if (may_join_a_batch(evaluator, batch[i]))
            request.configs[request.count++] = batch[i]->config;
    if (request.count == 0)
        return VKERN_OK;
    runner_reply reply;
    TRY(get_ready(evaluator));
    /* If the runner dies of one of them, it will do so again when that one is measured alone. */
    return ask(evaluator, &request, &reply);
}

vkern_status evaluator_measure(evaluator *evaluator, candidate *next) {
    runner_reply reply;
    do {
        TRY(get_ready(evaluator));
        if (next->state == REJECTED || next->passed_in == evaluator->setting_up)
            return VKERN_OK;
        TRY(evaluate(evaluator, RUNNER_MEASURE, next, &reply));
    } while (reply.blames_witness);
    return VKERN_OK;
}

/* What was only read from the database, or by a runner that is gone, is checked again first. */
static vkern_status evaluate_again(evaluator *evaluator, runner_task task, candidate *finalist,
                                   runner_reply *reply) {
    TRY(evaluator_measure(evaluator, finalist));
    return finalist->state == REJECTED ? VKERN_OK : evaluate(evaluator, task, finalist, reply);
}

vkern_status evaluator_sample(evaluator *evaluator, candidate *finalist, double *seconds) {
    runner_reply reply = {.seconds = NAN};
    TRY(evaluate_again(evaluator, RUNNER_SAMPLE, finalist, &reply));
    *seconds = reply.seconds;
    return VKERN_OK;
}

vkern_status evaluator_check_ragged(evaluator *evaluator, candidate *finalist) {
    runner_reply reply;
    return evaluate_again(evaluator, RUNNER_RAGGED, finalist, &reply);
}

vkern_status evaluator_acquit(evaluator *evaluator, candidate *accused) {
    TRY(evaluator_check_ragged(evaluator, accused));
    if (accused->state != FOUND_RIGHT)
        return VKERN_OK;
    const config_json json = config_print_json(evaluator->problem->family, &accused->config);
    const db_row row = row_for(evaluator, &json,
                               (db_row){.verdict = db_verdict_names[VERDICT_RIGHT],
                                        .seconds = accused->seconds,
                                        .error = NAN});
    TRY(db_delete(evaluator->tuning->database, &row));
    return store(evaluator, &accused->config, row);
}
