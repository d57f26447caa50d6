/* The same addition on the device and on all the host's processors, both by the host's clock. */
#include "bench/timing/timing.h"

#include "os/process.h"
#include "os/thread.h"
#include "tune/timing.h"
#include <vkern/map.h>

enum { PIECES = 250, PIECE_ELEMENTS = HOST_ADD_ELEMENTS / PIECES, LATEST_ROUNDS = 7 };

/* Long enough to raise a GPU's clock. Only the latest rounds count. */
#define REPEAT_SECONDS 0.5
#define ARRAY_BYTES (sizeof(float) * HOST_ADD_ELEMENTS)

typedef struct addition {
    float *a, *b, *sum;
    vkern_array *device_a, *device_b, *device_sum;
} addition;

static void fill_piece(void *context, size_t piece) {
    const addition *arrays = context;
    uint64_t seed = piece;
    for (size_t i = piece * PIECE_ELEMENTS; i < (piece + 1) * PIECE_ELEMENTS; i++) {
        const uint64_t bits = splitmix64(&seed);
        arrays->a[i] = (float)(int32_t)(bits >> 32) * 0x1p-31F;
        arrays->b[i] = (float)(int32_t)bits * 0x1p-31F;
    }
}

static void add_floats(const float *restrict a, const float *restrict b, float *restrict sum) {
    for (size_t i = 0; i < PIECE_ELEMENTS; i++)
        sum[i] = a[i] + b[i];
}

static void add_piece(void *context, size_t piece) {
    const addition *arrays = context;
    const size_t first = piece * PIECE_ELEMENTS;
    add_floats(arrays->a + first, arrays->b + first, arrays->sum + first);
}

static vkern_status add_on_host(addition *arrays) {
    os_parallel_for(PIECES, add_piece, NULL, arrays);
    return VKERN_OK;
}

static vkern_status add_on_device(addition *arrays) {
    TRY(vkern_add(arrays->device_a, arrays->device_b, &arrays->device_sum));
    return vkern_device_wait(vkern_array_device(arrays->device_sum));
}

/* The first round compiles, allocates and maps pages, and is not timed. */
static vkern_status time_rounds(vkern_status (*add)(addition *), addition *arrays,
                                double *seconds) {
    TRY(add(arrays));
    double times[LATEST_ROUNDS];
    int rounds = 0;
    const double end = os_now() + REPEAT_SECONDS;
    do {
        const double start = os_now();
        TRY(add(arrays));
        times[rounds++ % LATEST_ROUNDS] = os_now() - start;
    } while (os_now() < end);
    *seconds = median_of(times, MIN(rounds, LATEST_ROUNDS));
    return VKERN_OK;
}

static vkern_status compare(vkern_device *device, addition *arrays, host_comparison *result) {
    const size_t shape[] = {HOST_ADD_ELEMENTS};
    os_parallel_for(PIECES, fill_piece, NULL, arrays);
    TRY(vkern_array_from_host(device, VKERN_F32, 1, shape, arrays->a, &arrays->device_a));
    TRY(vkern_array_from_host(device, VKERN_F32, 1, shape, arrays->b, &arrays->device_b));
    TRY(time_rounds(add_on_device, arrays, &result->device_seconds));
    TRY(time_rounds(add_on_host, arrays, &result->host_seconds));
    result->host_threads = os_cpu_count();

    float *from_device = arrays->a;
    TRY(vkern_array_read(arrays->device_sum, from_device, ARRAY_BYTES));
    for (size_t i = 0; i < HOST_ADD_ELEMENTS; i++)
        if (from_device[i] != arrays->sum[i])
            return FAIL(VKERN_ERROR_DEVICE, "a + b differs from the host's at element %zu", i);
    return VKERN_OK;
}

vkern_status measure_host_add(vkern_device *device, host_comparison *result) {
    addition arrays = {
        .a = malloc(ARRAY_BYTES), .b = malloc(ARRAY_BYTES), .sum = malloc(ARRAY_BYTES)};
    const vkern_status status =
        arrays.a && arrays.b && arrays.sum ? compare(device, &arrays, result) : FAIL_HOST_MEMORY();
    vkern_array_release(arrays.device_a);
    vkern_array_release(arrays.device_b);
    vkern_array_release(arrays.device_sum);
    free(arrays.a);
    free(arrays.b);
    free(arrays.sum);
    return status;
}
