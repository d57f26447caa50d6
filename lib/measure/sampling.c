#include "measure/sampling.h"

#include "base/numbers.h"
#include "base/sized.h"
#include "measure/peaks.h"
#include "os/process.h"
#include "tune/timing.h"
#include <math.h>

enum { FEWEST_SAMPLES = 3, LONGEST_SAMPLING_SECONDS = 600 };

/* For normal samples, a median's standard error is this times the distance between the quartiles,
 * over the root of their count. */
#define MEDIAN_ERROR_PER_SPREAD 0.93

#define STEADY_CLOCK_RANGE 0.05

vkern_status measure_options_read(const vkern_measure_options *callers,
                                  vkern_measure_options *options) {
    TRY(sized_read("options", callers, SIZE_THROUGH(vkern_measure_options, max_seconds), options));
    if ((unsigned)options->cache > VKERN_CACHE_WARM)
        return FAIL(VKERN_ERROR_ARGUMENT, "cache is %d, which is no vkern_cache_state",
                    (int)options->cache);
    if (!(options->max_noise >= 0 && options->max_noise <= 1))
        return FAIL(VKERN_ERROR_ARGUMENT, "max_noise is %g, and must be from 0 to 1",
                    options->max_noise);
    if (options->max_seconds != VKERN_DEFAULT_SECONDS &&
        !(options->max_seconds >= 0 && options->max_seconds <= LONGEST_SAMPLING_SECONDS))
        return FAIL(VKERN_ERROR_ARGUMENT, "max_seconds is %g, and must be from 0 to %d",
                    options->max_seconds, LONGEST_SAMPLING_SECONDS);
    return VKERN_OK;
}

method method_for(const gpu_info *gpu, const vkern_measure_options *options) {
    const bool is_real = !gpu_is_software(gpu), is_quick = options->quick;
    const double usual_seconds = (is_real ? 1 : 0.1) / (is_quick ? 2 : 1);
    return (method){.is_cold = options->cache == VKERN_CACHE_DEFAULT
                                   ? is_real
                                   : options->cache == VKERN_CACHE_COLD,
                    .is_quick = is_quick,
                    .warm_up_seconds = !is_real   ? 0
                                       : is_quick ? 0.3
                                                  : 0.5,
                    .sample_seconds = (is_real ? 0.02 : 0.005) / (is_quick ? 2 : 1),
                    .max_seconds = options->max_seconds < 0 ? usual_seconds : options->max_seconds,
                    .max_noise = options->max_noise,
                    .min_samples = is_quick ? 5 : 11};
}

vkern_measurement measurement_of(const figure *found) {
    return (vkern_measurement){.size = sizeof(vkern_measurement),
                               .seconds = found->seconds,
                               .spread = found->spread,
                               .samples = (uint64_t)found->samples,
                               .gbytes_per_s = found->bytes / found->seconds / 1e9,
                               .gflops = found->flops / found->seconds / 1e9,
                               .is_steady = found->is_steady,
                               .has_steady_clock = found->has_steady_clock};
}

typedef struct sorted {
    double values[MAX_SAMPLES];
    int count;
} sorted;

static void sort_copy(const double *values, int count, sorted *copy) {
    copy->count = count;
    memcpy(copy->values, values, (size_t)count * sizeof *values);
    qsort(copy->values, (size_t)count, sizeof *values, compare_doubles);
}

static double quantile(const sorted *of, double share) {
    const double place = share * (of->count - 1);
    const double below = of->values[(int)floor(place)], above = of->values[(int)ceil(place)];
    return below + (above - below) * (place - floor(place));
}

/* How far the median of the later half lies from that of the earlier. */
static double drift_of(const double *times, int count) {
    sorted half;
    sort_copy(times, (count + 1) / 2, &half);
    const double earlier = quantile(&half, 0.5);
    sort_copy(times + count / 2, (count + 1) / 2, &half);
    return fabs(quantile(&half, 0.5) - earlier);
}

figure figure_of(const method *method, const double *times, const double *probes, int count) {
    sorted all;
    sort_copy(times, count, &all);
    figure result = {.seconds = quantile(&all, 0.5), .samples = count, .has_steady_clock = true};
    result.spread = (quantile(&all, 0.75) - quantile(&all, 0.25)) / result.seconds;
    result.is_steady = count >= FEWEST_SAMPLES &&
                       MEDIAN_ERROR_PER_SPREAD * result.spread / sqrt(count) <= method->max_noise &&
                       drift_of(times, count) / result.seconds <= 2 * method->max_noise;
    if (probes) {
        sort_copy(probes, count, &all);
        result.has_steady_clock =
            quantile(&all, 0.9) - quantile(&all, 0.1) <= STEADY_CLOCK_RANGE * quantile(&all, 0.5);
    }
    return result;
}

/* Sets *pace to the median over its later half, or to NaN if that holds no sample. The first sample
 * is a single call, which sets the length of the rest. */
static vkern_status warm(const method *method, subject subject, double *pace) {
    const double start = os_now(), seconds = subject.is_bound_by_host ? 0 : method->warm_up_seconds;
    double times[MAX_SAMPLES];
    int count = 0;
    TRY(subject.sample(subject.context, method->sample_seconds, times));
    while (os_now() - start < seconds && count < MAX_SAMPLES) {
        TRY(subject.sample(subject.context, method->sample_seconds, &times[count]));
        count += os_now() - start > seconds / 2;
    }
    *pace = count ? median_of(times, count) : NAN;
    return VKERN_OK;
}

bool figure_is_settled(const method *method, const figure *so_far, double earlier_pace) {
    const bool has_moved = fabs(so_far->seconds / earlier_pace - 1) > 4 * method->max_noise;
    return so_far->samples >= method->min_samples && so_far->is_steady &&
           so_far->has_steady_clock && !has_moved;
}

static vkern_status take_samples(const method *method, subject subject, peak *probe,
                                 figure *result) {
    double times[MAX_SAMPLES], probes[MAX_SAMPLES], earlier_pace = NAN;
    TRY(warm(method, subject, &earlier_pace));
    const double start = os_now();
    const double duration = MAX(method->sample_seconds, method->max_seconds / MAX_SAMPLES);
    for (int count = 1; count <= MAX_SAMPLES; count++) {
        TRY(subject.sample(subject.context, duration, &times[count - 1]));
        if (probe)
            TRY(peak_time(probe, 1, &probes[count - 1]));
        *result = figure_of(method, times, probe ? probes : NULL, count);
        if (figure_is_settled(method, result, earlier_pace) ||
            (count >= FEWEST_SAMPLES &&
             (os_now() - start >= method->max_seconds || os_interrupted())))
            break;
    }
    return VKERN_OK;
}

vkern_status sample_until_steady(gpu *gpu, const method *method, subject subject, figure *result) {
    if (subject.is_bound_by_host || gpu_is_software(gpu_get_info(gpu)))
        return take_samples(method, subject, NULL, result);
    peak probe;
    vkern_status status = peak_create_clock_probe(gpu, &probe);
    if (status == VKERN_OK)
        status = take_samples(method, subject, &probe, result);
    peak_release(&probe);
    return status;
}
