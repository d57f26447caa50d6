#include "tune/lab.h"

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

static void end_problem(lab *lab) {
    checker_release(&lab->checker);
    trial_release(&lab->trial);
    free(lab->problem);
    lab->problem = NULL;
    lab->best.seconds = 0;
}

void lab_release(lab *lab) {
    end_problem(lab);
    gpu_close(lab->gpu);
    lab->gpu = NULL;
    lab->variants_compiled = 0;
}

static vkern_status begin(lab *lab, const char *text) {
    end_problem(lab);
    if (lab->variants_compiled > MOST_VARIANTS_KEPT)
        lab_release(lab);
    char index[16];
    snprintf(index, sizeof index, "%d", lab->device_index);
    if (!lab->gpu)
        TRY(gpu_open(
            &(gpu_options){.wanted = index, .twin = lab->twin, .memory_limit = lab->memory_limit},
            &lab->gpu));
    TRY(problem_parse(lab->families, text, &lab->problem));
    TRY(trial_create(lab->gpu, lab->problem, true, &lab->trial));
    TRY(checker_create(&lab->trial, &lab->checker));
    return gpu_wait(lab->gpu);
}

typedef struct batch {
    lab *lab;
    const config *configs;
} batch;

static void compile_one(void *context, size_t index) {
    const batch *batch = context;
    const compiler compiler = trial_compiler(&batch->lab->trial);
    compiler_run(&compiler, &batch->configs[index], &(int32_t){0});
}

static void spin(void *context) {
    lab *lab = ((batch *)context)->lab;
    timed busy = lab->best;
    time_sample(&lab->trial, &busy, 0.005);
}

static vkern_status time_at_full_clock(lab *lab, timed *variant) {
    trial *trial = &lab->trial;
    if (lab->best.seconds == 0) {
        TRY(warm_up(trial, variant));
        return time_median(trial, variant, SAMPLES, SAMPLE_SECONDS);
    }
    for (int attempt = 0;; attempt++) {
        variant->seconds = 0;
        TRY(time_sample(trial, variant, 0));
        /* A single call also pays for its submission. */
        if (variant->seconds < HOPELESS * lab->best.seconds + SAMPLE_SECONDS / 10)
            TRY(time_sample(trial, variant, SAMPLE_SECONDS));
        if (variant->seconds < CLEAR_LOSS * lab->best.seconds)
            TRY(time_median(trial, variant, SAMPLES, SAMPLE_SECONDS));
        bool holds = true;
        TRY(clock_holds(trial, &lab->best, &holds));
        if (holds || attempt == CLOCK_RETRIES)
            return VKERN_OK;
        TRY(warm_up(trial, &lab->best));
    }
}

static void report_verdict(const verdict *verdict, const char *where, lab_reply *reply) {
    reply->error = verdict->error;
    if (!verdict->fault)
        return;
    reply->verdict = VERDICT_WRONG;
    reply->blames_witness = verdict->blames_witness;
    snprintf(reply->cause, sizeof reply->cause, "%s%.600s%s%s%s",
             where[0] ? "on the ragged problem " : "", where, where[0] ? ", " : "", verdict->fault,
             verdict->detail.text);
}

static vkern_status measure(lab *lab, const lab_request *request, lab_reply *reply) {
    timed variant = {.config = request->configs[0]};
    verdict verdict;
    lab->variants_compiled++;
    const compiler compiler = trial_compiler(&lab->trial);
    int32_t spills = 0;
    TRY(compiler_run(&compiler, &variant.config, &spills));
    const bool is_first = lab->best.seconds == 0;
    if (request->may_pass_over && !is_first &&
        spills > INT64_C(2) * lab->least_spills + BEARABLE_SPILLS) {
        reply->verdict = VERDICT_SPILLS;
        return VKERN_OK;
    }
    TRY(checker_judge(&lab->checker, &variant.config, &verdict));
    report_verdict(&verdict, "", reply);
    if (verdict.fault)
        return VKERN_OK;
    TRY(time_at_full_clock(lab, &variant));
    reply->seconds = variant.seconds;
    lab->least_spills = is_first ? spills : MIN(lab->least_spills, spills);
    if (is_first || variant.seconds < lab->best.seconds)
        lab->best = variant;
    return keep_busy(&lab->trial, &lab->best, request->busy_seconds);
}

static vkern_status do_task(lab *lab, const lab_request *request, lab_reply *reply) {
    const config *first = &request->configs[0];
    if (request->task == LAB_BEGIN)
        return begin(lab, request->problem.text);
    if (request->task == LAB_MEASURE)
        return measure(lab, request, reply);
    if (request->task == LAB_COMPILE) {
        lab->variants_compiled += (size_t)request->count;
        os_parallel_for((size_t)request->count, compile_one, lab->best.seconds > 0 ? spin : NULL,
                        &(batch){lab, request->configs});
        return gpu_wait(lab->gpu);
    }
    if (request->task == LAB_SAMPLE) {
        timed variant = {*first, request->seconds};
        TRY(time_sample(&lab->trial, &variant, FINAL_SAMPLE_SECONDS));
        reply->seconds = variant.seconds;
        return VKERN_OK;
    }
    verdict verdict;
    problem_text where;
    TRY(judge_on_ragged(lab->gpu, lab->problem, first, &verdict, &where));
    report_verdict(&verdict, where.text, reply);
    return VKERN_OK;
}

void lab_serve(lab *lab, const lab_request *request, lab_reply *reply) {
    *reply = (lab_reply){.verdict = VERDICT_RIGHT, .seconds = NAN, .error = NAN};
    reply->status = do_task(lab, request, reply);
    if (reply->status == VKERN_OK)
        return;
    snprintf(reply->cause, sizeof reply->cause, "%s", vkern_last_error());
    /* If the device still answers, only this variant failed: to compile, or to get scratch. */
    const vkern_status waited = lab->gpu ? gpu_wait(lab->gpu) : VKERN_OK;
    reply->verdict = VERDICT_FAILED;
    if (waited == VKERN_OK)
        return;
    if (waited == VKERN_ERROR_OUT_OF_MEMORY || gpu_has_starved(lab->gpu)) {
        reply->status = VKERN_ERROR_OUT_OF_MEMORY;
        lab_release(lab);
    } else {
        reply->verdict = VERDICT_LOST;
    }
}

static void ask_here(lab_link *link, const lab_request *request, lab_reply *reply,
                     bool (*is_patient)(void *context, double waited), void *context) {
    (void)is_patient;
    (void)context;
    lab_serve((lab *)link, request, reply);
    if (reply->verdict == VERDICT_LOST)
        lab_release((lab *)link);
}

void lab_init(lab *lab, int device_index, uint64_t memory_limit, const family *const *families) {
    *lab = (struct lab){.link = {ask_here},
                        .device_index = device_index,
                        .memory_limit = memory_limit,
                        .families = families};
}
