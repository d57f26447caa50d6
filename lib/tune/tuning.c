#include "tune/tuning.h"

#include "kernels/matmul/accelerators.h"
#include "os/process.h"
#include "tune/history.h"
#include "tune/search.h"
#include "tune/suspects.h"
#include <math.h>

/* With less, a problem's time would all go on its fallback. It is better to tune fewer. A GPU must
 * also warm up, and on an H200 shares that averaged 1.6 s were too short for nearly any trial. */
static double least_share_seconds(const gpu_info *gpu) {
    return gpu_is_software(gpu) ? 1 : 3;
}

/* To return to a problem costs a new setting-up and a new final. */
#define LEAST_RETURN_SECONDS 4.0

enum { MOST_FAILURES_TO_BEGIN = 3 };

vkern_status tuning_open(tuning *tuning, bool has_database, const char *database) {
    const tuning_settings *settings = &tuning->settings;
    tuning->give_up_at = settings->start + settings->budget_seconds +
                         MAX(GRACE_SECONDS, GRACE_SHARE * settings->budget_seconds);
    tuning->model = *tuning->gpu;
    accelerators_recall(&tuning->model);
    tuning->profile.gpu = tuning->gpu = &tuning->model;
    TRY(db_identity_of(tuning->gpu, &tuning->identity));
    if (!has_database)
        return VKERN_OK;
    TRY(db_writer_open(database, tuning->give_up_at, &tuning->database));
    TRY(suspects_collect(tuning, database));
    TRY(profile_add_shipped(&tuning->profile));
    return profile_add_all_models(&tuning->profile, tuning->database);
}

void tuning_close(tuning *tuning) {
    db_writer_close(tuning->database);
    profile_release(&tuning->profile);
    free(tuning->marker_stem);
    tuning->database = NULL;
    tuning->marker_stem = NULL;
}

/* A family whose algorithms have more parameters has more variants to try, and more to gain. */
static double weight_of(const problem *problem) {
    double parameters = 0;
    for (const parameter *each = problem->family->parameters; each->name; each++)
        parameters += each->algorithms == 0 || (each->algorithms & 1);
    return parameters;
}

typedef struct rounds {
    tuning *tuning;
    outcome *outcomes;
    size_t count;
    vkern_status first_failure;
    char first_cause[ERROR_MESSAGE_BYTES];
    bool has_gained; /* the last pass tried something new */
} rounds;

/* False if the run cannot go on. */
static bool tune_one(rounds *rounds, size_t turn, double deadline) {
    tuning *tuning = rounds->tuning;
    const tuning_observer *observer = &tuning->observer;
    outcome *outcome = &rounds->outcomes[turn];
    if (observer->on_begin)
        observer->on_begin(observer->context, outcome, turn);
    const size_t tried_before = outcome->new_count;
    const vkern_status status = search_problem(tuning, deadline, outcome);
    rounds->has_gained |= outcome->new_count > tried_before;
    if (status == VKERN_OK)
        return true;
    outcome->kind = TUNING_FAILED;
    if (rounds->first_failure == VKERN_OK) {
        rounds->first_failure = status;
        text_append(rounds->first_cause, sizeof rounds->first_cause, "%s: %s",
                    problem_print(outcome->problem).text, vkern_last_error());
    }
    if (observer->on_failure)
        observer->on_failure(observer->context, outcome->problem, vkern_last_error());
    return status != VKERN_ERROR_DATABASE && status != VKERN_ERROR_NO_DEVICE &&
           tuning->failures_to_begin < MOST_FAILURES_TO_BEGIN;
}

/* Shares the time that is left among the problems of one kind. False if the run cannot go on. */
static bool make_pass(rounds *rounds, outcome_kind kind, double least_seconds) {
    const tuning *tuning = rounds->tuning;
    const double deadline = tuning->settings.start + tuning->settings.budget_seconds;
    double weight_left = 0;
    for (size_t i = 0; i < rounds->count; i++)
        weight_left +=
            rounds->outcomes[i].kind == kind ? weight_of(rounds->outcomes[i].problem) : 0;
    for (size_t i = 0; i < rounds->count; i++) {
        if (rounds->outcomes[i].kind != kind)
            continue;
        const double now = os_now(), left = deadline - now;
        /* However short the budget, the first problem gets what the grace allows. */
        const bool is_first =
            kind == NOT_REACHED && !rounds->has_gained && now < tuning->give_up_at;
        if (tuning->is_cancelled || (left <= (kind == UNFINISHED ? least_seconds : 0) && !is_first))
            return false;
        const double weight = weight_of(rounds->outcomes[i].problem);
        const double share = MAX(left * weight / weight_left, least_seconds);
        weight_left -= weight;
        if (!tune_one(rounds, i, now + MIN(share, left)))
            return false;
    }
    return true;
}

/* A winner of this run that a later problem has shown to be wrong is gone from the database. */
static void reopen_the_deposed(const tuning *tuning, outcome *outcomes, size_t count) {
    for (outcome *each = outcomes; each < outcomes + count; each++) {
        const fault *fault = each->has_winner ? faults_find(&tuning->profile.faults,
                                                            each->problem->family, &each->winner)
                                              : NULL;
        if (fault_is_wrong_elsewhere(fault, problem_print(each->problem).text) &&
            each->kind != TUNING_FAILED) {
            each->has_winner = false;
            each->kind = UNFINISHED;
        }
    }
}

vkern_status tuning_run(tuning *tuning, outcome *outcomes, size_t count) {
    rounds rounds = {.tuning = tuning, .outcomes = outcomes, .count = count};
    /* Problems without a winner go first, and slow ones last, so that short runs one after
     * another get through. */
    if (!tuning->settings.fresh)
        TRY(history_mark_outcomes(tuning, outcomes, count));
    const double least_share = least_share_seconds(tuning->gpu);
    bool goes_on = make_pass(&rounds, NOT_REACHED, least_share) &&
                   make_pass(&rounds, NOT_REACHED_AGAIN, least_share) &&
                   make_pass(&rounds, NOT_REACHED_SLOW, least_share);
    /* What quick problems left of the budget goes to those that were cut short. */
    do {
        reopen_the_deposed(tuning, outcomes, count);
        rounds.has_gained = false;
        goes_on = goes_on && make_pass(&rounds, UNFINISHED, LEAST_RETURN_SECONDS);
    } while (goes_on && rounds.has_gained);
    if (rounds.first_failure != VKERN_OK)
        error_set("%s", rounds.first_cause);
    return rounds.first_failure;
}
