#include "tune/examiner.h"

#include "os/process.h"
#include "tune/suspects.h"
#include <math.h>
#include <stdio.h>

enum { ATTEMPTS_TO_BEGIN = 3 };

/* Past its problem's share of the budget, a new candidate gets this in place of PATIENCE_SECONDS.
 */
#define LAST_PATIENCE_SECONDS 1.0

#define LONGEST_BUSY_SECONDS 0.05

void examiner_init(examiner *examiner, tuning *tuning, double deadline, outcome *outcome) {
    const problem *problem = outcome->problem;
    *examiner = (struct examiner){.tuning = tuning,
                                  .outcome = outcome,
                                  .problem = problem,
                                  .text = problem_print(problem),
                                  .shader_hash = db_hash_text(family_shader_hash(problem->family)),
                                  .deadline = deadline};
    outcome->before_seconds = outcome->seconds = NAN;
}

void examiner_release(examiner *examiner) {
    candidates_release(&examiner->candidates);
}

void examiner_tally(examiner *examiner) {
    outcome *outcome = examiner->outcome;
    candidate *fastest = NULL;
    outcome->seconds =
        candidates_fastest(&examiner->candidates, &fastest, 1) ? fastest->seconds : NAN;
    const candidates *all = &examiner->candidates;
    outcome->variant_count = all->list.count - all->spilling_count;
    outcome->tried_count = all->tried_count - all->spilling_count;
    outcome->rejected_count = all->rejected_count - all->spilling_count;
    outcome->planned_count = MIN(outcome->planned_count, outcome->variant_count);
}

bool examiner_has_time(examiner *examiner) {
    tuning *tuning = examiner->tuning;
    const tuning_observer *observer = &tuning->observer;
    if (!tuning->is_cancelled && observer->on_progress &&
        !observer->on_progress(observer->context, examiner->outcome)) {
        tuning->is_cancelled = true;
        tuning->give_up_at =
            MIN(tuning->give_up_at, os_now() + (tuning->settings.wraps_up ? GRACE_SECONDS : 0));
    }
    return os_now() < tuning->give_up_at;
}

static double patience_of(const examiner *examiner) {
    const tuning *tuning = examiner->tuning;
    if (examiner->task != LAB_BEGIN && tuning->settings.timeout_seconds > 0)
        return tuning->settings.timeout_seconds;
    if (examiner->task == LAB_BEGIN || examiner->longest_step == 0) {
        /* Nothing says yet how long this problem takes, so allow for a very slow device. */
        const problem_cost cost = examiner->problem->family->cost(examiner->problem);
        return PATIENCE_SECONDS +
               (cost.flops + cost.bytes) / (gpu_is_software(tuning->gpu) ? 3e7 : 3e9);
    }
    return PATIENCE_SECONDS + 10 * examiner->longest_step;
}

static bool must_put_off(const examiner *examiner, double waited) {
    return examiner->may_be_put_off && examiner->witness && os_now() > examiner->deadline &&
           waited > LAST_PATIENCE_SECONDS + 10 * examiner->longest_step;
}

static bool is_patient(void *context, double waited) {
    examiner *examiner = context;
    examiner->has_hung = waited >= patience_of(examiner);
    return examiner_has_time(examiner) && !examiner->has_hung && !must_put_off(examiner, waited);
}

/* The row points into `json`. */
static db_row row_for(const examiner *examiner, const config_json *json, db_row row) {
    row.device = examiner->tuning->identity.device;
    row.problem = examiner->text.text;
    row.shader_hash = examiner->shader_hash.text;
    row.config = json->text;
    return row;
}

static os_marker *mark(const examiner *examiner, const lab_request *request) {
    if (!examiner->tuning->settings.has_no_worker || request->task == LAB_BEGIN)
        return NULL;
    config_json texts[LAB_MAX_BATCH];
    db_row rows[LAB_MAX_BATCH];
    for (int i = 0; i < request->count; i++) {
        texts[i] = config_print_json(examiner->problem->family, &request->configs[i]);
        rows[i] = row_for(examiner, &texts[i], (db_row){0});
    }
    return suspects_mark(examiner->tuning, rows, request->count, patience_of(examiner));
}

/* A step that the budget ends gets VERDICT_STOPPED. */
static vkern_status ask(examiner *examiner, const lab_request *request, lab_reply *reply) {
    tuning *tuning = examiner->tuning;
    if (!examiner_has_time(examiner))
        return VKERN_ERROR_CANCELLED;
    const bool was_cancelled = tuning->is_cancelled;
    const double start = os_now();
    examiner->task = request->task;
    os_marker *marker = mark(examiner, request);
    tuning->lab->ask(tuning->lab, request, reply, is_patient, examiner);
    os_marker_remove(marker);
    const db_verdict verdict = reply->verdict;
    if (verdict == VERDICT_RIGHT && request->task != LAB_BEGIN)
        examiner->longest_step = MAX(examiner->longest_step, os_now() - start);
    /* A wrong variant may have written anywhere, the inputs included. */
    examiner->lab_is_ready &= verdict == VERDICT_RIGHT || verdict == VERDICT_SPILLS ||
                              (verdict == VERDICT_FAILED && !lab_lacked_memory(reply));
    if (verdict != VERDICT_HUNG && verdict != VERDICT_CRASHED)
        return VKERN_OK;
    examiner_has_time(examiner);
    /* A scheduler ends a job by signalling all its processes. */
    if (verdict == VERDICT_CRASHED)
        return tuning->is_cancelled && !was_cancelled ? VKERN_ERROR_CANCELLED : VKERN_OK;
    if (examiner->has_hung)
        return VKERN_OK;
    reply->verdict = VERDICT_STOPPED;
    reply->seconds = os_now() - start;
    snprintf(reply->cause, sizeof reply->cause, "the budget has no room for it");
    return tuning->is_cancelled ? VKERN_ERROR_CANCELLED : VKERN_OK;
}

static vkern_status store(examiner *examiner, const config *config, db_row row) {
    tuning *tuning = examiner->tuning;
    if (!tuning->database)
        return VKERN_OK;
    const double start = os_now();
    const config_json json = config_print_json(examiner->problem->family, config);
    row = row_for(examiner, &json, row);
    /* Whole picoseconds come through an export unchanged. */
    row.seconds = round(row.seconds * 1e12) / 1e12;
    TRY(db_store(tuning->database, &row));
    TRY(faults_add(&tuning->profile.faults, &row));
    tuning->commit_seconds = os_now() - start;
    return VKERN_OK;
}

vkern_status examiner_store_winner(examiner *examiner, const config *winner, double seconds) {
    return store(examiner, winner,
                 (db_row){.is_winner = true,
                          .verdict = db_verdict_names[VERDICT_RIGHT],
                          .seconds = seconds});
}

void examiner_reject(examiner *examiner, candidate *subject, const char *cause) {
    const tuning_observer *observer = &examiner->tuning->observer;
    candidates_settle(&examiner->candidates, subject, NAN);
    examiner_tally(examiner);
    if (observer->on_rejection)
        observer->on_rejection(observer->context, examiner->problem, &subject->config, cause);
}

static vkern_status settle(examiner *examiner, candidate *subject, const lab_reply *reply) {
    if (reply->verdict == VERDICT_STOPPED && subject->state != UNTRIED)
        return VKERN_ERROR_CANCELLED;
    subject->is_put_off = reply->verdict == VERDICT_STOPPED;
    const bool spills = reply->verdict == VERDICT_SPILLS;
    examiner->candidates.spilling_count += spills;
    examiner->outcome->new_count += subject->state == UNTRIED && !subject->is_put_off && !spills;
    if (reply->verdict == VERDICT_RIGHT || spills) {
        candidates_settle(&examiner->candidates, subject, reply->seconds);
        examiner_tally(examiner);
    } else {
        examiner_reject(examiner, subject, reply->cause);
    }
    return store(examiner, &subject->config,
                 (db_row){.verdict = db_verdict_names[reply->verdict],
                          .seconds = subject->is_put_off ? reply->seconds : subject->seconds,
                          .error = isfinite(reply->error) ? reply->error : NAN});
}

/* A candidate's first result is stored, and any later one that rejects it. */
static vkern_status examine(examiner *examiner, lab_task task, candidate *subject,
                            lab_reply *reply) {
    const bool is_new = subject->state == UNTRIED;
    /* A commit waits for the disk, and the GPU must not cool meanwhile. */
    const double busy_seconds = MIN(examiner->tuning->commit_seconds, LONGEST_BUSY_SECONDS);
    examiner->may_be_put_off = is_new;
    const vkern_status status =
        ask(examiner,
            &(lab_request){.task = task,
                           .count = 1,
                           .configs = {subject->config},
                           .seconds = subject->seconds,
                           .may_pass_over = is_new && !subject->is_incumbent,
                           .busy_seconds = busy_seconds},
            reply);
    examiner->may_be_put_off = false;
    TRY(status);
    if (lab_lacked_memory(reply)) {
        examiner->starved = subject;
        return FAIL(reply->status, "%s", reply->cause);
    }
    /* What failed while it was timed has passed its check, and is the lab's witness. */
    if (reply->verdict == VERDICT_FAILED && task == LAB_MEASURE && !examiner->witness)
        examiner->lab_is_ready = false;
    if (reply->blames_witness && examiner->witness)
        return settle(examiner, examiner->witness, reply);
    if (reply->verdict == VERDICT_RIGHT && task == LAB_MEASURE) {
        subject->passed_in = examiner->setting_up;
        examiner->witness = examiner->witness ? examiner->witness : subject;
    }
    return reply->verdict == VERDICT_RIGHT && !is_new ? VKERN_OK : settle(examiner, subject, reply);
}

static vkern_status begin(examiner *examiner) {
    tuning *tuning = examiner->tuning;
    for (int attempt = 1;; attempt++) {
        lab_reply reply;
        TRY(ask(examiner, &(lab_request){.task = LAB_BEGIN, .problem = examiner->text}, &reply));
        /* The first candidate stands for the problem, so that later runs take others before it. */
        if (reply.verdict == VERDICT_STOPPED) {
            TRY(settle(examiner, examiner->candidates.list.items, &reply));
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

/* The first variant that a new lab runs is its witness, so that must not be left to chance. */
static vkern_status get_ready(examiner *examiner) {
    while (!examiner->lab_is_ready) {
        TRY(begin(examiner));
        examiner->setting_up++;
        examiner->witness = NULL;
        examiner->lab_is_ready = true;
        candidate *witness = most_trusted(&examiner->candidates);
        lab_reply reply = {.verdict = VERDICT_RIGHT};
        if (witness)
            TRY(examine(examiner, LAB_MEASURE, witness, &reply));
        examiner->lab_is_ready = reply.verdict == VERDICT_RIGHT;
    }
    return VKERN_OK;
}

/* Without a worker, a crash makes suspects of a whole batch. That must cost neither the fallback
 * nor the few variants that a user's kernel has. */
static bool may_join_a_batch(const examiner *examiner, const candidate *variant) {
    return !examiner->tuning->settings.has_no_worker ||
           (variant != examiner->candidates.list.items &&
            !family_is_users(examiner->problem->family));
}

vkern_status examiner_compile(examiner *examiner, candidate *const *batch, int count) {
    lab_request request = {.task = LAB_COMPILE};
    for (int i = 0; i < count; i++)
        if (may_join_a_batch(examiner, batch[i]))
            request.configs[request.count++] = batch[i]->config;
    if (request.count == 0)
        return VKERN_OK;
    lab_reply reply;
    TRY(get_ready(examiner));
    /* If the lab dies of one of them, it will do so again when that one is measured alone. */
    return ask(examiner, &request, &reply);
}

vkern_status examiner_measure(examiner *examiner, candidate *next) {
    lab_reply reply;
    do {
        TRY(get_ready(examiner));
        if (next->state == REJECTED || next->passed_in == examiner->setting_up)
            return VKERN_OK;
        TRY(examine(examiner, LAB_MEASURE, next, &reply));
    } while (reply.blames_witness);
    return VKERN_OK;
}

/* What was only read from the database, or by a lab that is gone, is checked again first. */
static vkern_status examine_again(examiner *examiner, lab_task task, candidate *finalist,
                                  lab_reply *reply) {
    TRY(examiner_measure(examiner, finalist));
    return finalist->state == REJECTED ? VKERN_OK : examine(examiner, task, finalist, reply);
}

vkern_status examiner_sample(examiner *examiner, candidate *finalist, double *seconds) {
    lab_reply reply = {.seconds = NAN};
    TRY(examine_again(examiner, LAB_SAMPLE, finalist, &reply));
    *seconds = reply.seconds;
    return VKERN_OK;
}

vkern_status examiner_check_ragged(examiner *examiner, candidate *finalist) {
    lab_reply reply;
    return examine_again(examiner, LAB_RAGGED, finalist, &reply);
}

vkern_status examiner_acquit(examiner *examiner, candidate *accused) {
    TRY(examiner_check_ragged(examiner, accused));
    if (accused->state != FOUND_RIGHT)
        return VKERN_OK;
    const config_json json = config_print_json(examiner->problem->family, &accused->config);
    const db_row row = row_for(examiner, &json,
                               (db_row){.verdict = db_verdict_names[VERDICT_RIGHT],
                                        .seconds = accused->seconds,
                                        .error = NAN});
    TRY(db_delete(examiner->tuning->database, &row));
    return store(examiner, &accused->config, row);
}
