#include "tune/final.h"

#include "os/process.h"
#include <math.h>

enum { CHALLENGERS = 6, FEWEST_SOUND_ROUNDS = 3, USUAL_ROUNDS = 7 };

/* A finalist's first timing is within this factor of the fastest. */
#define WITHIN_REACH 1.1

/* Less is not worth a change however steady the clock, and too few rounds prove only much more. */
#define LEAST_GAIN 0.005
#define LEAST_UNSOUND_GAIN 0.1

/* Rounds shorter than this are made up to the sound number even when time is up. */
#define QUICK_ROUND_SECONDS 0.1

typedef struct heat {
    int count, rounds;
    candidate *finalists[CHALLENGERS + 1];
    double times[CHALLENGERS + 1][FINAL_MOST_ROUNDS];
    int incumbent; /* its place, or -1 */
} heat;

bool gains_beyond_noise(const double *incumbent, const double *challenger, int rounds) {
    double gains[FINAL_MOST_ROUNDS];
    for (int i = 0; i < rounds; i++)
        gains[i] = log(incumbent[i] / challenger[i]);
    const double gain = median_of(gains, rounds);
    for (int i = 0; i < rounds; i++)
        gains[i] = fabs(gains[i] - gain);
    /* Of normal noise: the standard error of a median, from the median deviation. */
    const double standard_error = 1.86 * median_of(gains, rounds) / sqrt(rounds);
    return gain >
           MAX(2 * standard_error, rounds < FEWEST_SOUND_ROUNDS ? LEAST_UNSOUND_GAIN : LEAST_GAIN);
}

double final_seconds(const evaluator *evaluator) {
    const double call = isnan(evaluator->outcome->seconds) ? 0 : evaluator->outcome->seconds;
    /* The ragged problems have pipelines of their own. */
    return evaluator->longest_step + CHALLENGERS * FEWEST_SOUND_ROUNDS * MAX(call, 0.01);
}

static heat line_up(candidates *all, candidate *incumbent) {
    heat heat = {.incumbent = -1};
    heat.count = candidates_fastest(all, heat.finalists, CHALLENGERS);
    while (heat.count > 1 &&
           heat.finalists[heat.count - 1]->seconds > WITHIN_REACH * heat.finalists[0]->seconds)
        heat.count--;
    for (int i = 0; i < heat.count; i++)
        heat.incumbent = heat.finalists[i] == incumbent ? i : heat.incumbent;
    if (heat.incumbent < 0 && incumbent->state == FOUND_RIGHT) {
        heat.incumbent = heat.count++;
        heat.finalists[heat.incumbent] = incumbent;
    }
    return heat;
}

static double median_time(const heat *heat, int place) {
    double times[FINAL_MOST_ROUNDS];
    memcpy(times, heat->times[place], sizeof times);
    return median_of(times, heat->rounds);
}

static int place_of_winner(const heat *heat) {
    int winner = MAX(heat->incumbent, 0);
    for (int i = 0; i < heat->count; i++)
        if (median_time(heat, i) < median_time(heat, winner) &&
            (heat->incumbent < 0 ||
             gains_beyond_noise(heat->times[heat->incumbent], heat->times[i], heat->rounds)))
            winner = i;
    return winner;
}

/* One is ahead of the winner, though not yet beyond the noise. */
static bool is_undecided(const heat *heat) {
    const double to_beat = median_time(heat, place_of_winner(heat)) / (1 + LEAST_GAIN);
    for (int i = 0; i < heat->count; i++)
        if (median_time(heat, i) < to_beat)
            return true;
    return false;
}

static bool needs_another_round(const evaluator *evaluator, const heat *heat,
                                double round_seconds) {
    if (heat->rounds < FEWEST_SOUND_ROUNDS && round_seconds < QUICK_ROUND_SECONDS)
        return true;
    const bool has_time =
        os_now() + round_seconds + evaluator->longest_step < evaluator->deadline &&
        !evaluator->tuning->is_cancelled;
    return has_time && heat->rounds < FINAL_MOST_ROUNDS &&
           (heat->rounds < USUAL_ROUNDS || is_undecided(heat));
}

/* In turns, so that a drifting clock treats all alike. Leaves no rounds if one is rejected. */
static vkern_status time_in_turns(evaluator *evaluator, heat *heat) {
    for (int i = 0; i < heat->count; i++)
        TRY(evaluator_measure(evaluator, heat->finalists[i]));
    for (double round_seconds = 0; needs_another_round(evaluator, heat, round_seconds);
         heat->rounds++) {
        const double start = os_now();
        for (int turn = 0; turn < heat->count; turn++) {
            /* At its power limit, a GPU's pace depends on what ran just before. */
            const int i = heat->rounds % 2 ? heat->count - 1 - turn : turn;
            TRY(evaluator_sample(evaluator, heat->finalists[i], &heat->times[i][heat->rounds]));
            if (heat->finalists[i]->state == REJECTED) {
                heat->rounds = 0;
                return VKERN_OK;
            }
        }
        round_seconds = os_now() - start;
    }
    return VKERN_OK;
}

static vkern_status fail_without_finalists(const evaluator *evaluator) {
    if (evaluator->starved)
        return FAIL(VKERN_ERROR_OUT_OF_MEMORY,
                    "none of the %zu variants tried could be used; some or all ran out of memory",
                    evaluator->candidates.tried_count);
    const char *elsewhere = evaluator->wrong_elsewhere.text;
    error_set("none of the %zu variants tried gives the right result",
              evaluator->candidates.tried_count);
    if (elsewhere[0])
        error_set("%s; some or all were wrong on %s, and so may serve no problem",
                  vkern_last_error(), elsewhere);
    else if (evaluator->has_shunned)
        error_set("%s; some or all may crash or hang, and only vktune tries those again",
                  vkern_last_error());
    else if (evaluator->outcome->new_count == 0)
        error_set("%s; a fresh run tries them again", vkern_last_error());
    /* With a kernel of the user's own, the kernel is the likelier culprit. */
    return family_is_users(evaluator->problem->family) ? VKERN_ERROR_ARGUMENT : VKERN_ERROR_DEVICE;
}

vkern_status hold_final(evaluator *evaluator, candidate *incumbent) {
    outcome *outcome = evaluator->outcome;
    for (;;) {
        heat heat = line_up(&evaluator->candidates, incumbent);
        if (heat.count == 0)
            return fail_without_finalists(evaluator);
        TRY(time_in_turns(evaluator, &heat));
        if (heat.rounds == 0)
            continue;
        const int place = place_of_winner(&heat);
        candidate *winner = heat.finalists[place];
        TRY(evaluator_check_ragged(evaluator, winner));
        if (winner->state == REJECTED)
            continue;
        outcome->before_seconds = heat.incumbent < 0 ? NAN : median_time(&heat, heat.incumbent);
        outcome->seconds = median_time(&heat, place);
        outcome->winner = winner->config;
        outcome->has_winner = true;
        return evaluator_store_winner(evaluator, &winner->config, outcome->seconds);
    }
}
