/* Timing configurations, on a GPU that is kept at its working clock.
 *
 * A GPU that has idled for a few seconds can run five times slower, and needs about 0.4 s of
 * unbroken load to recover. Times taken meanwhile are wrong, and rank variants wrongly too. */
#ifndef TUNE_TIMING_H
#define TUNE_TIMING_H

#include "tune/trial.h"

enum { MAX_TIMED_CALLS = 1024 };

/* How many calls make a sample of about that length: 1 if their time is still 0. */
int calls_within(double duration, double seconds_per_call);

/* Runs and releases a job of so many calls. */
vkern_status time_job(gpu_timer *timer, gpu_job *job, int calls, double *seconds_per_call);

/* A configuration and its latest time for one call, from which samples get their length. */
typedef struct timed {
    config config;
    double seconds; /* 0 before the first sample */
} timed;

/* Times calls in a row for about `duration`, at least one, and updates variant->seconds. Each call
 * waits for the one before, as in a chain of dependent calls. The configuration must have run
 * before: some drivers compile during the first dispatch. */
vkern_status time_sample(trial *trial, timed *variant, double duration);

/* Sets variant->seconds to the median of up to 15 samples. */
vkern_status time_median(trial *trial, timed *variant, int samples, double duration);

/* Sorts the values. */
double median_of(double *values, int count);

/* Queues about `duration` of work and returns, so that the GPU stays busy while the host is. */
vkern_status keep_busy(trial *trial, const timed *variant, double duration);

/* Runs the variant until the clock has had time to rise, and then times it. */
vkern_status warm_up(trial *trial, timed *variant);

/* Whether a variant that was timed on a warm GPU is still about as fast. */
vkern_status clock_holds(trial *trial, const timed *yardstick, bool *holds);

#endif
