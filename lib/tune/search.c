#include "tune/search.h"

#include "os/process.h"
#include "tune/final.h"
#include "tune/history.h"
#include "tune/picker.h"
#include <math.h>

enum {
    FEWEST_TRIALS = 20,
    MOST_TRIALS = 200,
    SUGGESTIONS = 5,
    LIGHTER_DEFAULTS = 2,
    MOST_VARIANTS = 200000
};

static size_t trials_among(const tuning_settings *settings, size_t variant_count) {
    if (settings->trials != VKERN_DEFAULT_TRIALS)
        return MIN(settings->trials, variant_count);
    if (settings->strategy == VKERN_STRATEGY_EXHAUSTIVE)
        return variant_count;
    return MIN(CLAMP(variant_count / 10, FEWEST_TRIALS, MOST_TRIALS), variant_count);
}

static vkern_status include(void *context, const config *config) {
    evaluator *evaluator = context;
    size_t place = 0;
    TRY(candidates_include(&evaluator->candidates, config, &place));
    if (place == MOST_VARIANTS)
        return FAIL(VKERN_ERROR_LIMIT, "it has more than %d valid variants; add constraints",
                    MOST_VARIANTS);
    return place % 4096 != 4095 || evaluator_has_time(evaluator) ? VKERN_OK : VKERN_ERROR_CANCELLED;
}

/* A winner serves other problems, so a variant that was wrong on any of them may not win here. And
 * without a worker, one that has ended a process anywhere is not worth the risk. */
static void reject_the_known_faulty(evaluator *evaluator) {
    candidates *all = &evaluator->candidates;
    for (candidate *each = all->list.items; each < all->list.items + all->list.count; each++) {
        const fault *fault = faults_find(&evaluator->tuning->profile.faults,
                                         evaluator->problem->family, &each->config);
        if (fault_is_wrong_elsewhere(fault, evaluator->text.text)) {
            candidates_settle(all, each, NAN);
            evaluator->wrong_elsewhere = fault->wrong_on;
        } else if (fault && fault->ends_process && evaluator->tuning->settings.has_no_worker &&
                   each->state != FOUND_RIGHT) {
            candidates_settle(all, each, NAN);
            evaluator->has_shunned = true;
        }
    }
}

static vkern_status start_with_suggestions(evaluator *evaluator, const history *history) {
    config suggestions[STALE_LEADERS + SUGGESTIONS];
    int count =
        profile_suggest(&evaluator->tuning->profile, evaluator->problem, suggestions, SUGGESTIONS);
    for (int i = 0; i < history->stale_count; i++)
        suggestions[count++] = history->stale[i].config;
    size_t place = 0;
    for (int i = 0; i < count; i++)
        TRY(candidates_start_with(&evaluator->candidates, &suggestions[i], &place));
    return VKERN_OK;
}

/* Programs get these where the fallback spills, or once the accelerators have passed their check.
 */
static vkern_status start_with_other_defaults(evaluator *evaluator, config each) {
    const problem *problem = evaluator->problem;
    gpu_info model = *evaluator->tuning->gpu;
    size_t place = 0;
    if (family_is_users(problem->family))
        return VKERN_OK;
    if (!model.accelerators.are_known) {
        model.accelerators = gpu_hoped_accelerators(&model);
        each = problem->family->fallback(&model, problem);
        TRY(candidates_start_with(&evaluator->candidates, &each, &place));
    }
    for (int i = 0; i < LIGHTER_DEFAULTS && (model.features & GPU_STATISTICS) &&
                    default_after(&model, problem, &each);
         i++)
        TRY(candidates_start_with(&evaluator->candidates, &each, &place));
    return VKERN_OK;
}

/* The fallback is the first candidate. */
static vkern_status gather(evaluator *evaluator, history *history, size_t *incumbent) {
    tuning *tuning = evaluator->tuning;
    const problem *problem = evaluator->problem;
    candidates *all = &evaluator->candidates;
    const config fallback = problem->family->fallback(tuning->gpu, problem);
    TRY(candidates_start_with(all, &fallback, incumbent));
    TRY(config_for_each(tuning->gpu, problem, CONFIGS_PROMISING, include, evaluator));
    /* Only a user's default can fail here, and it leaves the reason. */
    if (!config_is_valid(tuning->gpu, problem, &fallback)) {
        if (all->list.count == 1)
            return FAIL(VKERN_ERROR_ARGUMENT, "no variant can run it; as for the default, %s",
                        vkern_last_error());
        candidates_settle(all, all->list.items, NAN);
    }
    /* Suggestions differ from run to run, so they must not move the goal. */
    const size_t space = all->list.count, goal = trials_among(&tuning->settings, space);

    TRY(history_read(evaluator, tuning->settings.fresh && evaluator->outcome->kind == NOT_REACHED,
                     history));
    const selection selected = profile_select(&tuning->profile, problem, NULL);
    if (tuning->profile.lacked_memory)
        return FAIL_HOST_MEMORY();
    TRY(candidates_start_with(all, &selected.config, incumbent));
    if (all->tried_count - all->spilling_count < goal) {
        TRY(start_with_other_defaults(evaluator, fallback));
        TRY(start_with_suggestions(evaluator, history));
    }
    reject_the_known_faulty(evaluator);
    evaluator->outcome->planned_count = goal == space ? all->list.count : goal;
    evaluator_tally(evaluator);
    return VKERN_OK;
}

static bool has_tried_enough(const evaluator *evaluator, const candidate *incumbent) {
    const candidates *all = &evaluator->candidates;
    const bool has_one_right = all->rejected_count < all->tried_count;
    return all->tried_count == all->list.count ||
           (all->tried_count - all->spilling_count >= evaluator->outcome->planned_count &&
            incumbent->state != UNTRIED && (has_one_right || all->tried_count >= FEWEST_TRIALS));
}

static bool must_stop(const evaluator *evaluator, const candidate *incumbent) {
    const candidates *all = &evaluator->candidates;
    if (evaluator->tuning->is_cancelled)
        return true;
    return incumbent->state != UNTRIED && all->rejected_count < all->tried_count &&
           os_now() + evaluator->longest_step + final_seconds(evaluator) > evaluator->deadline;
}

/* Others may need less memory. But the stored winner must not lose its place for lack of it. */
static vkern_status measure_if_it_fits(evaluator *evaluator, const history *history,
                                       candidate *next) {
    vkern_status status = evaluator_measure(evaluator, next);
    if (status == VKERN_OK && next->was_wrong)
        status = evaluator_acquit(evaluator, next);
    const bool is_winner =
        history->winner.seconds > 0 && config_distance(&history->winner.config, &next->config) == 0;
    if (status != VKERN_ERROR_OUT_OF_MEMORY || evaluator->starved != next || is_winner)
        return status;
    evaluator_reject(evaluator, next, vkern_last_error());
    return VKERN_OK;
}

static vkern_status try_candidates(evaluator *evaluator, const history *history,
                                   const candidate *incumbent) {
    picker picker;
    vkern_status status = picker_create(evaluator, &picker);
    /* At least one, so that short runs one after another get through. */
    do {
        candidate *next = NULL;
        if (status == VKERN_OK)
            status = picker_pick(&picker, &next);
        if (status == VKERN_OK)
            status = measure_if_it_fits(evaluator, history, next);
        if (status == VKERN_OK)
            status = picker_learn(&picker, next);
    } while (status == VKERN_OK && !has_tried_enough(evaluator, incumbent) &&
             !must_stop(evaluator, incumbent));
    picker_release(&picker);
    return status;
}

static vkern_status run_search(evaluator *evaluator) {
    outcome *outcome = evaluator->outcome;
    history history;
    size_t place = 0;
    TRY(gather(evaluator, &history, &place));
    candidate *incumbent = &evaluator->candidates.list.items[place];
    incumbent->is_incumbent = true;
    outcome->kind = UNFINISHED;
    /* A stored winner that is not the incumbent has since shown a fault. */
    if (history.is_settled && has_tried_enough(evaluator, incumbent) &&
        config_distance(&history.winner.config, &incumbent->config) == 0) {
        outcome->kind = TUNED_BEFORE;
        outcome->has_winner = true;
        outcome->winner = history.winner.config;
        outcome->seconds = history.winner.seconds;
        return VKERN_OK;
    }
    if (!has_tried_enough(evaluator, incumbent))
        TRY(try_candidates(evaluator, &history, incumbent));
    const bool is_complete = has_tried_enough(evaluator, incumbent);
    if (!is_complete && evaluator->candidates.rejected_count == evaluator->candidates.tried_count)
        return VKERN_ERROR_CANCELLED;
    /* A winner that there was no time to try may well be better than all that were. */
    if (incumbent->is_put_off && place != 0)
        return VKERN_ERROR_CANCELLED;
    TRY(hold_final(evaluator, incumbent));
    outcome->kind = is_complete ? TUNED : UNFINISHED;
    return profile_add_suggestion(&evaluator->tuning->profile, evaluator->problem,
                                  &outcome->winner);
}

vkern_status search_problem(tuning *tuning, double deadline, outcome *outcome) {
    evaluator evaluator;
    evaluator_init(&evaluator, tuning, deadline, outcome);
    const vkern_status status = run_search(&evaluator);
    evaluator_release(&evaluator);
    return status == VKERN_ERROR_CANCELLED ? VKERN_OK : status;
}
