#include "tune/runner.h"

#include "os/thread.h"
#include "tune/ragged.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES = 3, CLOCK_RETRIES = 2 };

/* A device keeps its pipelines, so after this many it is opened anew. */
enum { MOST_VARIANTS_KEPT = 2000 };

/* A few spills outside its main loop need not slow a variant down. Past this many, on top of twice
 * those that the problem cannot do without, it has no chance. */
enum { BEARABLE_SPILLS = 16 };

#define SAMPLE_SECONDS 0.001
#define FINAL_SAMPLE_SECONDS 0.005

/* Past these many times the best's time, a variant gets only one call, or only one sample. */
#define HOPELESS 2.0
#define CLEAR_LOSS 1.2

static void end_problem(runner *runner) {
    checker_release(&runner->checker);
    trial_release(&runner->trial);
    free(runner->problem);
    runner->problem = NULL;
    runner->best.seconds = 0;
}

void runner_release(runner *runner) {
    end_problem(runner);
    gpu_close(runner->gpu);
    runner->gpu = NULL;
    runner->variants_compiled = 0;
}

static vkern_status begin(runner *runner, const char *text) {
    end_problem(runner);
    if (runner->variants_compiled > MOST_VARIANTS_KEPT)
        runner_release(runner);
    char index[16];
    snprintf(index, sizeof index, "%d", runner->device_index);
    if (!runner->gpu)
        TRY(gpu_open(&(gpu_options){.wanted = index,
                                    .twin = runner->twin,
                                    .memory_limit = runner->memory_limit},
                     &runner->gpu));
    TRY(problem_parse(runner->families, text, &runner->problem));
    TRY(trial_create(runner->gpu, runner->problem, true, &runner->trial));
    TRY(checker_create(&runner->trial, &runner->checker));
    return gpu_wait(runner->gpu);
}

typedef struct batch {
    runner *runner;
    const config *configs;
} batch;

static void compile_one(void *context, size_t index) {
    const batch *batch = context;
    const compiler compiler = trial_compiler(&batch->runner->trial);
    compiler_run(&compiler, &batch->configs[index], &(int32_t){0});
}

static void spin(void *context) {
    runner *runner = ((batch *)context)->runner;
    timed busy = runner->best;
    time_sample(&runner->trial, &busy, 0.005);
}

static vkern_status time_at_full_clock(runner *runner, timed *variant) {
    trial *trial = &runner->trial;
    if (runner->best.seconds == 0) {
        TRY(warm_up(trial, variant));
        return time_median(trial, variant, SAMPLES, SAMPLE_SECONDS);
    }
    for (int attempt = 0;; attempt++) {
        variant->seconds = 0;
        TRY(time_sample(trial, variant, 0));
        /* A single call also pays for its submission. */
        if (variant->seconds < HOPELESS * runner->best.seconds + SAMPLE_SECONDS / 10)
            TRY(time_sample(trial, variant, SAMPLE_SECONDS));
        if (variant->seconds < CLEAR_LOSS * runner->best.seconds)
            TRY(time_median(trial, variant, SAMPLES, SAMPLE_SECONDS));
        bool holds = true;
        TRY(clock_holds(trial, &runner->best, &holds));
        if (holds || attempt == CLOCK_RETRIES)
            return VKERN_OK;
        TRY(warm_up(trial, &runner->best));
    }
}

static void report_verdict(const verdict *verdict, const char *where, runner_reply *reply) {
    reply->error = verdict->error;
    if (!verdict->fault)
        return;
    reply->verdict = VERDICT_WRONG;
    reply->blames_witness = verdict->blames_witness;
    snprintf(reply->cause, sizeof reply->cause, "%s%.600s%s%s%s",
             where[0] ? "on the ragged problem " : "", where, where[0] ? ", " : "", verdict->fault,
             verdict->detail.text);
}

static vkern_status measure(runner *runner, const runner_request *request, runner_reply *reply) {
    timed variant = {.config = request->configs[0]};
    verdict verdict;
    runner->variants_compiled++;
    const compiler compiler = trial_compiler(&runner->trial);
    int32_t spills = 0;
    TRY(compiler_run(&compiler, &variant.config, &spills));
    const bool is_first = runner->best.seconds == 0;
    if (request->may_pass_over && !is_first &&
        spills > INT64_C(2) * runner->least_spills + BEARABLE_SPILLS) {
        reply->verdict = VERDICT_SPILLS;
        return VKERN_OK;
    }
    TRY(checker_judge(&runner->checker, &variant.config, &verdict));
    report_verdict(&verdict, "", reply);
    if (verdict.fault)
        return VKERN_OK;
    TRY(time_at_full_clock(runner, &variant));
    reply->seconds = variant.seconds;
    runner->least_spills = is_first ? spills : MIN(runner->least_spills, spills);
    if (is_first || variant.seconds < runner->best.seconds)
        runner->best = variant;
    return keep_busy(&runner->trial, &runner->best, request->busy_seconds);
}

static vkern_status do_task(runner *runner, const runner_request *request, runner_reply *reply) {
    const config *first = &request->configs[0];
    if (request->task == RUNNER_BEGIN)
        return begin(runner, request->problem.text);
    if (request->task == RUNNER_MEASURE)
        return measure(runner, request, reply);
    if (request->task == RUNNER_COMPILE) {
        runner->variants_compiled += (size_t)request->count;
        os_parallel_for((size_t)request->count, compile_one, runner->best.seconds > 0 ? spin : NULL,
                        &(batch){runner, request->configs});
        return gpu_wait(runner->gpu);
    }
    if (request->task == RUNNER_SAMPLE) {
        timed variant = {*first, request->seconds};
        TRY(time_sample(&runner->trial, &variant, FINAL_SAMPLE_SECONDS));
        reply->seconds = variant.seconds;
        return VKERN_OK;
    }
    verdict verdict;
    problem_text where;
    TRY(judge_on_ragged(runner->gpu, runner->problem, first, &verdict, &where));
    report_verdict(&verdict, where.text, reply);
    return VKERN_OK;
}

void runner_serve(runner *runner, const runner_request *request, runner_reply *reply) {
    *reply = (runner_reply){.verdict = VERDICT_RIGHT, .seconds = NAN, .error = NAN};
    reply->status = do_task(runner, request, reply);
    if (reply->status == VKERN_OK)
        return;
    snprintf(reply->cause, sizeof reply->cause, "%s", vkern_last_error());
    /* If the device still answers, only this variant failed: to compile, or to get scratch. */
    const vkern_status waited = runner->gpu ? gpu_wait(runner->gpu) : VKERN_OK;
    reply->verdict = VERDICT_FAILED;
    if (waited == VKERN_OK)
        return;
    if (waited == VKERN_ERROR_OUT_OF_MEMORY || gpu_has_starved(runner->gpu)) {
        reply->status = VKERN_ERROR_OUT_OF_MEMORY;
        runner_release(runner);
    } else {
        reply->verdict = VERDICT_LOST;
    }
}

static void ask_here(runner_link *link, const runner_request *request, runner_reply *reply,
                     bool (*is_patient)(void *context, double waited), void *context) {
    (void)is_patient;
    (void)context;
    runner_serve((runner *)link, request, reply);
    if (reply->verdict == VERDICT_LOST)
        runner_release((runner *)link);
}

void runner_init(runner *runner, int device_index, uint64_t memory_limit,
                 const family *const *families) {
    *runner = (struct runner){.link = {ask_here},
                              .device_index = device_index,
                              .memory_limit = memory_limit,
                              .families = families};
}
