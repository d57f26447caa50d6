/* Measuring what a call costs when it has next to nothing to compute. */
#include "bench/measure.h"

#include "os/process.h"
#include "tune/timing.h"
#include <vkern/map.h>

enum { ELEMENTS = 256, CHAIN_CALLS = 5000, WAITED_CALLS = 500, ROUNDS = 9 };

/* A driver that takes this long for a round gets fewer calls in it. */
#define ROUND_SECONDS 0.05

typedef struct counter {
    vkern_device *device;
    vkern_array *total, *one;
    int64_t additions;
} counter;

/* Each call needs the one before. */
static vkern_status time_round(counter *counter, bool waits, double *seconds_per_call) {
    const double start = os_now();
    int calls = 0;
    for (; calls < (waits ? WAITED_CALLS : CHAIN_CALLS); calls++) {
        if (calls % 100 == 99 && os_now() - start > ROUND_SECONDS)
            break;
        TRY(vkern_add(counter->total, counter->one, &counter->total));
        if (waits)
            TRY(vkern_device_wait(counter->device));
    }
    TRY(vkern_device_wait(counter->device));
    *seconds_per_call = (os_now() - start) / calls;
    counter->additions += calls;
    return VKERN_OK;
}

static vkern_status time_rounds(counter *counter, bool waits, double *seconds_per_call) {
    double times[ROUNDS];
    for (int i = 0; i < ROUNDS; i++)
        TRY(time_round(counter, waits, &times[i]));
    *seconds_per_call = median_of(times, ROUNDS);
    return VKERN_OK;
}

static vkern_status count_and_check(counter *counter, latency *result) {
    const size_t shape[] = {ELEMENTS};
    TRY(vkern_array_create(counter->device, VKERN_F32, 1, shape, &counter->total));
    TRY(vkern_array_create(counter->device, VKERN_F32, 1, shape, &counter->one));
    TRY(vkern_fill(counter->total, 0));
    TRY(vkern_fill(counter->one, 1));
    TRY(time_rounds(counter, false, &result->chained_call_seconds));
    TRY(time_rounds(counter, true, &result->call_and_wait_seconds));
    float totals[ELEMENTS];
    TRY(vkern_array_read(counter->total, totals, sizeof totals));
    for (int i = 0; i < ELEMENTS; i++)
        if (totals[i] != (float)counter->additions)
            return FAIL(VKERN_ERROR_DEVICE, "a chain of %.0f additions of 1 gave %.0f",
                        (double)counter->additions, totals[i]);
    return VKERN_OK;
}

vkern_status measure_latency(vkern_device *device, latency *result) {
    counter counter = {.device = device};
    const vkern_status status = count_and_check(&counter, result);
    vkern_array_release(counter.total);
    vkern_array_release(counter.one);
    return status;
}
