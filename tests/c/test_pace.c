/* Cutting long work into submissions. */
#include "gpu/internal.h"
#include "graph/device.h"
#include "unit.h"
#include <math.h>

static void pieces_keep_to_every_limit(void) {
    const gpu_info info = {.max_groups_per_axis = 65535};
    const gpu_pace pace = {.submission_work = 1, .concurrent_groups = 4};
    const uint32_t counts[] = {1, 3, 5, 1000, 65535, 65536, 1000003, INT32_MAX};
    const double works[] = {0, 1, 1.01, 7.5, 1e3, 1e12};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        for (size_t j = 0; j < COUNT_OF(works); j++) {
            const uint32_t groups = counts[i];
            const double piece =
                pace_piece_of(&pace, &info, &(gpu_step){.groups = groups, .work = works[j]});
            EXPECT(piece >= 1 && piece <= MIN(groups, 65535));
            EXPECT(piece <= 4 || piece / groups * works[j] <= 1);
            /* No more than twice as many as are needed. */
            EXPECT(groups / piece <= 2 * MAX(ceil(groups / 65535.0), MIN(works[j], groups / 4.0)));
        }
}

static void a_users_grid_stays_whole(void) {
    const gpu_step step = {.groups = 1000, .grid_y = 2, .grid_z = 1, .work = 1e6};
    EXPECT(pace_piece_of(&(gpu_pace){1, 1}, &(gpu_info){.max_groups_per_axis = 65535}, &step) ==
           1000);
}

static void a_large_card_gets_more_than_a_phone(void) {
    const double product = 2.0 * 4096 * 4096 * 4096;
    const gpu_info card = {.facts.kind = VKERN_DEVICE_DISCRETE, .processors = 132};
    const gpu_info phone = {
        .facts.kind = VKERN_DEVICE_INTEGRATED, .processors = 8, .may_be_small = true};
    EXPECT(pace_of(&card, 2).submission_work > 8 * product);
    EXPECT(pace_of(&phone, 2).submission_work < product / 10);
}

enum { M = 200, N = 190, K = 70 };

static uint64_t submissions_of_a_checked_product(double submission_work, int repeats) {
    static float a[M * K], b[K * N], c[M * N];
    for (int i = 0; i < M * K; i++)
        a[i] = (float)(i * 7919 % 13 - 6);
    for (int i = 0; i < K * N; i++)
        b[i] = (float)(i * 1009 % 11 - 5);
    vkern_device *device = NULL;
    vkern_array *left = NULL, *right = NULL, *product = NULL;
    EXPECT_OK(vkern_device_open(NULL, &device));
    device->gpu->pace = (gpu_pace){submission_work, 1};
    EXPECT_OK(vkern_array_from_host(device, VKERN_F32, 2, (size_t[]){M, K}, a, &left));
    EXPECT_OK(vkern_array_from_host(device, VKERN_F32, 2, (size_t[]){K, N}, b, &right));
    EXPECT_OK(vkern_array_create(device, VKERN_F32, 2, (size_t[]){M, N}, &product));
    EXPECT_OK(vkern_fill(product, NAN));
    EXPECT_OK(vkern_device_wait(device));
    const uint64_t before = gpu_get_counters(device->gpu).submissions;
    for (int i = 0; i < repeats; i++)
        EXPECT_OK(vkern_matmul(left, right, NULL, &product));
    EXPECT_OK(vkern_device_wait(device));
    const uint64_t submissions = gpu_get_counters(device->gpu).submissions - before;

    EXPECT_OK(vkern_array_read(product, c, sizeof c));
    for (int i = 0; i < M * N; i++) {
        double sum = 0;
        for (int k = 0; k < K; k++)
            sum += (double)a[i / N * K + k] * b[k * N + i % N];
        EXPECT(c[i] == sum);
    }
    vkern_array_release(left);
    vkern_array_release(right);
    vkern_array_release(product);
    vkern_device_close(device);
    return submissions;
}

static void a_long_product_goes_in_pieces(void) {
    EXPECT(submissions_of_a_checked_product(INFINITY, 1) == 1);
    EXPECT(submissions_of_a_checked_product(2.0 * M * N * K / 4, 1) >= 4);
    /* More pieces than there are batches, and batches that come round again. */
    EXPECT(submissions_of_a_checked_product(1, 10) >= 40);
}

static void short_calls_add_up(void) {
    EXPECT(submissions_of_a_checked_product(INFINITY, 12) == 1);
    EXPECT(submissions_of_a_checked_product(3 * 2.0 * M * N * K, 12) >= 4);
}

static void the_watchdog_is_set_by_the_environment(void) {
    double seconds = 0;
    unsetenv("VKERN_WATCHDOG_MS");
    EXPECT(pace_read_watchdog(&seconds) == VKERN_OK && seconds == 2);
    setenv("VKERN_WATCHDOG_MS", "500", 1);
    EXPECT(pace_read_watchdog(&seconds) == VKERN_OK && seconds == 0.5);
    setenv("VKERN_WATCHDOG_MS", "0", 1);
    EXPECT(pace_read_watchdog(&seconds) == VKERN_OK && isinf(seconds));
    setenv("VKERN_WATCHDOG_MS", "2s", 1);
    vkern_device *device = NULL;
    EXPECT(vkern_device_open(NULL, &device) == VKERN_ERROR_ARGUMENT &&
           strstr(vkern_last_error(), "VKERN_WATCHDOG_MS"));
    unsetenv("VKERN_WATCHDOG_MS");
}

UNIT_MAIN(CASE(pieces_keep_to_every_limit), CASE(a_users_grid_stays_whole),
          CASE(a_large_card_gets_more_than_a_phone), CASE(a_long_product_goes_in_pieces),
          CASE(short_calls_add_up), CASE(the_watchdog_is_set_by_the_environment))
