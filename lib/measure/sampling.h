/* Taking samples until their median is steady. */
#ifndef MEASURE_SAMPLING_H
#define MEASURE_SAMPLING_H

#include "gpu/gpu.h"
#include <vkern/measure.h>

/* A user's options, with the defaults of one device filled in. */
typedef struct method {
    bool is_cold, is_quick;
    double warm_up_seconds, sample_seconds, max_seconds, max_noise;
    int min_samples; /* unless max_seconds comes first */
} method;

/* Lays the caller's options, which may be NULL, over *options, and refuses bad ones. */
vkern_status measure_options_read(const vkern_measure_options *callers,
                                  vkern_measure_options *options);

method method_for(const gpu_info *gpu, const vkern_measure_options *options);

typedef struct figure {
    double seconds, spread;
    int samples;
    bool is_steady, has_steady_clock;
    double bytes, flops; /* of one call */
} figure;

vkern_measurement measurement_of(const figure *found);

enum { MAX_SAMPLES = 1000 };

/* Of from 1 to MAX_SAMPLES times, in the order in which they were taken. `probes` are those of the
 * clock's probe beside them, or NULL. */
figure figure_of(const method *method, const double *times, const double *probes, int count);

/* Whether sampling may end before its time. At its limit of power, a GPU slows down for a fifth of
 * each second, and samples within such a dip agree well with each other. So they must also agree
 * with the pace during the warm-up, unless that is NaN. */
bool figure_is_settled(const method *method, const figure *so_far, double earlier_pace);

typedef struct subject {
    /* Runs calls for about `duration`, at least one, and gives the time of one. */
    vkern_status (*sample)(void *context, double duration, double *seconds);
    void *context;
    bool is_bound_by_host; /* so the GPU idles, and its clock is neither raised nor watched */
} subject;

vkern_status sample_until_steady(gpu *gpu, const method *method, subject subject, figure *result);

#endif
