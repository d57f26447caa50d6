/* Which variants the tuner tries and crowns, against a runner whose times are made up. */
#include "kernels/registry.h"
#include "mock_devices.h"
#include "os/process.h"
#include "tune/final.h"
#include "unit.h"
#include <math.h>

enum { MOST_TRIALS = 2000 };

typedef struct fake_runner {
    runner_link link;
    config fastest;
    double slope; /* what each differing parameter adds */
    double noise;
    uint64_t seed;
    config measured[MOST_TRIALS];
    int measured_count, compile_count;
    double first_deadline;
} fake_runner;

static void answer(runner_link *link, const runner_request *request, runner_reply *reply,
                   bool (*is_patient)(void *context, double waited), void *context) {
    fake_runner *runner = (fake_runner *)link;
    EXPECT(is_patient(context, 0));
    if (runner->first_deadline == 0)
        runner->first_deadline = ((const evaluator *)context)->deadline;
    const double jitter = runner->noise * ((double)(splitmix64(&runner->seed) >> 40) / 0x1p23 - 1);
    const int distance = config_distance(&request->configs[0], &runner->fastest);
    *reply = (runner_reply){.seconds = 1e-4 * (1 + runner->slope * distance + jitter)};
    runner->compile_count += request->task == RUNNER_COMPILE;
    if (request->task == RUNNER_MEASURE) {
        EXPECT(runner->measured_count < MOST_TRIALS);
        runner->measured[runner->measured_count++] = request->configs[0];
    }
}

static bool was_among_the_first(const fake_runner *runner, int count, const config *wanted) {
    for (int i = 0; i < MIN(count, runner->measured_count); i++)
        if (config_distance(&runner->measured[i], wanted) == 0)
            return true;
    return false;
}

static outcome tune(fake_runner *runner, const gpu_info *gpu, const char *text) {
    problem *parsed = NULL;
    EXPECT_OK(problem_parse(all_families, text, &parsed));
    runner->link.ask = answer;
    runner->measured_count = runner->compile_count = 0;
    tuning tuning = {.gpu = gpu,
                     .runner = &runner->link,
                     .settings = {.trials = VKERN_DEFAULT_TRIALS,
                                  .start = os_now(),
                                  .budget_seconds = INFINITY}};
    outcome outcome = {.problem = parsed};
    EXPECT_OK(tuning_open(&tuning, true, "profiles.db"));
    EXPECT_OK(tuning_run(&tuning, &outcome, 1));
    tuning_close(&tuning);
    free(parsed);
    return outcome;
}

#define COLUMNS "reduce f32 16384x16384 op=sum axis=0"

static const config odd_one = {{512, 4, 8, 2, 2}};
static const config fallback_for_columns = {{256, 4, 8, 4, 16}};

static void a_tenth_of_the_trials_finds_the_fastest(void) {
    static fake_runner runner = {.slope = 0.1, .noise = 0.002};
    runner.fastest = odd_one;
    const outcome first = tune(&runner, &rich, COLUMNS);
    EXPECT(first.kind == TUNED && first.variant_count > 500);
    EXPECT(first.tried_count == first.variant_count / 10);
    EXPECT(runner.measured_count == (int)first.tried_count);
    EXPECT(config_distance(&first.winner, &odd_one) == 0);
    EXPECT(runner.compile_count > 0 && runner.compile_count <= runner.measured_count);

    const outcome again = tune(&runner, &rich, COLUMNS);
    EXPECT(again.kind == TUNED_BEFORE && runner.measured_count == 0);
    EXPECT(config_distance(&again.winner, &odd_one) == 0);
}

static void the_winners_of_similar_problems_and_devices_are_tried_first(void) {
    static fake_runner runner = {.slope = 0.1};
    runner.fastest = odd_one;
    tune(&runner, &rich, COLUMNS);
    EXPECT(!was_among_the_first(&runner, 3, &odd_one));

    gpu_info other_driver = rich, other_model = rich;
    other_driver.facts.driver[0] = 'x';
    other_model.facts.vendor_id++;
    EXPECT(tune(&runner, &other_driver, COLUMNS).new_count > 20);
    EXPECT(was_among_the_first(&runner, 2, &odd_one));
    tune(&runner, &other_model, COLUMNS);
    EXPECT(was_among_the_first(&runner, 2, &odd_one));
    /* Too far off for its winner to serve. */
    tune(&runner, &rich, "reduce f32 300x4096 op=max axis=0");
    EXPECT(was_among_the_first(&runner, 2, &odd_one));
}

static void an_incumbent_holds_against_noise_and_is_stored(void) {
    static fake_runner runner = {.noise = 0.004};
    const outcome result = tune(&runner, &rich, COLUMNS);
    EXPECT(config_distance(&runner.measured[0], &fallback_for_columns) == 0);
    EXPECT(config_distance(&result.winner, &fallback_for_columns) == 0);
    EXPECT(result.seconds == result.before_seconds);
    EXPECT(tune(&runner, &rich, COLUMNS).kind == TUNED_BEFORE);
}

static void many_problems_do_not_thin_a_share_to_nothing(void) {
    enum { COUNT = 30 };
    static fake_runner runner = {.link.ask = answer};
    outcome *outcomes = calloc(COUNT, sizeof *outcomes);
    EXPECT(outcomes);
    problem *parsed = NULL;
    EXPECT_OK(problem_parse(all_families, COLUMNS, &parsed));
    for (int i = 0; i < COUNT; i++)
        outcomes[i].problem = parsed;
    tuning tuning = {.gpu = &rich,
                     .runner = &runner.link,
                     .settings = {.trials = 1, .start = os_now(), .budget_seconds = COUNT}};
    EXPECT_OK(tuning_open(&tuning, true, "profiles.db"));
    EXPECT_OK(tuning_run(&tuning, outcomes, COUNT));
    EXPECT(runner.first_deadline >= tuning.settings.start + 3);
    tuning_close(&tuning);
    free(outcomes);
    free(parsed);
}

static void a_gain_must_stand_out_from_the_noise(void) {
    const double incumbent[] = {100, 100, 100, 100, 100, 100, 100};
    EXPECT(gains_beyond_noise(incumbent, (double[]){98, 98.1, 97.9, 98, 98.2, 130, 98}, 7));
    EXPECT(!gains_beyond_noise(incumbent, (double[]){98, 104, 92, 95, 103, 101, 94}, 7));
    EXPECT(!gains_beyond_noise(incumbent, (double[]){99.8, 99.8, 99.8, 99.8, 99.8}, 5));
    EXPECT(!gains_beyond_noise(incumbent, (double[]){95}, 1));
    EXPECT(gains_beyond_noise(incumbent, (double[]){80}, 1));
    /* A drifting clock slows both. */
    EXPECT(gains_beyond_noise((double[]){100, 120, 140}, (double[]){98, 117.6, 137.2}, 3));
}

UNIT_MAIN(CASE(a_tenth_of_the_trials_finds_the_fastest),
          CASE(the_winners_of_similar_problems_and_devices_are_tried_first),
          CASE(an_incumbent_holds_against_noise_and_is_stored),
          CASE(many_problems_do_not_thin_a_share_to_nothing),
          CASE(a_gain_must_stand_out_from_the_noise))
