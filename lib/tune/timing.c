#include "tune/timing.h"

#include "base/error.h"
#include "os/process.h"
#include <math.h>
#include <stdlib.h>

enum { MAX_TIME_SAMPLES = 15 };

#define WARM_UP_SECONDS 0.5
#define SHORTEST_CALL_SECONDS 1e-7

/* Idle clocks are several times lower. A GPU at its power limit wavers by less than this. */
#define SLOWEST_SOUND_PACE 1.25

static bool has_a_clock_to_raise(const trial *trial) {
    return !gpu_is_software(gpu_get_info(trial->gpu));
}

int calls_within(double duration, double seconds_per_call) {
    const double wanted = seconds_per_call > 0 ? ceil(duration / seconds_per_call) : 1;
    return (int)CLAMP(wanted, 1, MAX_TIMED_CALLS);
}

vkern_status time_job(gpu_timer *timer, gpu_job *job, int calls, double *seconds_per_call) {
    const vkern_status status = gpu_timer_run(timer, job);
    job_release(job);
    TRY(status);
    double seconds = 0;
    TRY(gpu_timer_read(timer, &seconds));
    *seconds_per_call = MAX(seconds / calls, SHORTEST_CALL_SECONDS);
    return VKERN_OK;
}

static int record_calls(trial *trial, gpu_job *job, const timed *variant, double duration) {
    const int calls = calls_within(duration, variant->seconds);
    for (int i = 0; i < calls; i++) {
        if (i > 0)
            job_fence(job);
        trial_record(trial, job, &variant->config, trial->next_set, NULL);
        trial->next_set = (trial->next_set + 1) % trial->set_count;
    }
    return calls;
}

vkern_status time_sample(trial *trial, timed *variant, double duration) {
    gpu_job job = {0};
    const int calls = record_calls(trial, &job, variant, duration);
    return time_job(trial->timer, &job, calls, &variant->seconds);
}

double median_of(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

vkern_status time_median(trial *trial, timed *variant, int samples, double duration) {
    double times[MAX_TIME_SAMPLES];
    samples = CLAMP(samples, 1, MAX_TIME_SAMPLES);
    for (int i = 0; i < samples; i++) {
        TRY(time_sample(trial, variant, duration));
        times[i] = variant->seconds;
    }
    variant->seconds = median_of(times, samples);
    return VKERN_OK;
}

vkern_status keep_busy(trial *trial, const timed *variant, double duration) {
    if (!has_a_clock_to_raise(trial))
        return VKERN_OK;
    gpu_job job = {0};
    record_calls(trial, &job, variant, duration);
    TRY(trial_run(trial, &job));
    return gpu_flush(trial->gpu);
}

vkern_status warm_up(trial *trial, timed *variant) {
    const double end = os_now() + (has_a_clock_to_raise(trial) ? WARM_UP_SECONDS : 0);
    do
        TRY(time_sample(trial, variant, 0.025));
    while (os_now() < end);
    return VKERN_OK;
}

vkern_status clock_holds(trial *trial, const timed *yardstick, bool *holds) {
    *holds = !has_a_clock_to_raise(trial);
    /* One slow sample may be another program's doing, and a warm-up is dear. */
    for (int attempt = 0; attempt < 2 && !*holds; attempt++) {
        timed again = *yardstick;
        TRY(time_sample(trial, &again, 0.001));
        *holds = again.seconds <= SLOWEST_SOUND_PACE * yardstick->seconds;
    }
    return VKERN_OK;
}
