/* What the host takes part in: transfers, and calls that have next to nothing to compute. */
#include "measure/ceilings.h"

#include "base/numbers.h"
#include "os/process.h"
#include <vkern/map.h>

typedef struct round_trip {
    gpu *gpu;
    gpu_buffer buffer;
    uint64_t *words;
    int64_t bytes;
    bool to_host;
} round_trip;

static vkern_status time_transfer(void *context, double duration, double *seconds) {
    const round_trip *trip = context;
    const double start = os_now();
    int calls = 0;
    do {
        TRY(trip->to_host ? gpu_download(trip->gpu, &trip->buffer, 0, trip->words, trip->bytes)
                          : gpu_upload(trip->gpu, &trip->buffer, 0, trip->words, trip->bytes));
        TRY(gpu_settle(trip->gpu));
        calls++;
    } while (os_now() - start < duration);
    *seconds = (os_now() - start) / calls;
    return VKERN_OK;
}

static vkern_status check_round_trip(round_trip *trip) {
    TRY(gpu_allocate(trip->gpu, trip->bytes, &trip->buffer));
    uint64_t sent = 0, expected = 0;
    for (int64_t i = 0; i < trip->bytes / 8; i++)
        trip->words[i] = splitmix64(&sent);
    TRY(gpu_upload(trip->gpu, &trip->buffer, 0, trip->words, trip->bytes));
    memset(trip->words, 0, (size_t)trip->bytes);
    TRY(gpu_download(trip->gpu, &trip->buffer, 0, trip->words, trip->bytes));
    for (int64_t i = 0; i < trip->bytes / 8; i++)
        if (trip->words[i] != splitmix64(&expected))
            return FAIL(VKERN_ERROR_DEVICE, "what was uploaded came back changed");
    return VKERN_OK;
}

vkern_status measure_transfer(gpu *gpu, const method *method, bool to_host, figure *result) {
    /* A quarter of a large array: 256 MiB on a large GPU. */
    round_trip trip = {
        .gpu = gpu, .bytes = large_array_elements(gpu_get_info(gpu)), .to_host = to_host};
    trip.words = malloc((size_t)trip.bytes);
    vkern_status status = trip.words ? check_round_trip(&trip) : FAIL_HOST_MEMORY();
    if (status == VKERN_OK)
        status = sample_until_steady(gpu, method, (subject){time_transfer, &trip, true}, result);
    result->bytes = (double)trip.bytes;
    gpu_free(gpu, &trip.buffer);
    free(trip.words);
    return status;
}

enum { ELEMENTS = 256, CALLS_BETWEEN_LOOKS = 50, MOST_CALLS = 1 << 20 };

typedef struct counter {
    vkern_device *device;
    vkern_array *total, *one;
    bool waits;
} counter;

static vkern_status check_total(const counter *counter, int calls) {
    float totals[ELEMENTS];
    TRY(vkern_array_read(counter->total, totals, sizeof totals));
    for (int i = 0; i < ELEMENTS; i++)
        if (totals[i] != (float)calls)
            return FAIL(VKERN_ERROR_DEVICE, "a chain of %d additions of 1 gave %.0f", calls,
                        totals[i]);
    return VKERN_OK;
}

/* Each call needs the one before. */
static vkern_status time_calls(void *context, double duration, double *seconds) {
    counter *of = context;
    TRY(vkern_fill(of->total, 0));
    TRY(vkern_device_wait(of->device));
    const double start = os_now();
    int calls = 0;
    do {
        TRY(vkern_add(of->total, of->one, &of->total));
        if (of->waits)
            TRY(vkern_device_wait(of->device));
    } while (++calls % CALLS_BETWEEN_LOOKS || (os_now() - start < duration && calls < MOST_CALLS));
    TRY(vkern_device_wait(of->device));
    *seconds = (os_now() - start) / calls;
    return check_total(of, calls);
}

static vkern_status count(counter *counter, const method *method, figure *result) {
    const size_t shape[] = {ELEMENTS};
    TRY(vkern_array_create(counter->device, VKERN_F32, 1, shape, &counter->total));
    TRY(vkern_array_create(counter->device, VKERN_F32, 1, shape, &counter->one));
    TRY(vkern_fill(counter->one, 1));
    return sample_until_steady(counter->device->gpu, method, (subject){time_calls, counter, true},
                               result);
}

vkern_status measure_tiny_calls(vkern_device *device, const method *method, bool waits,
                                figure *result) {
    counter counter = {.device = device, .waits = waits};
    const vkern_status status = count(&counter, method, result);
    vkern_array_release(counter.total);
    vkern_array_release(counter.one);
    return status;
}
