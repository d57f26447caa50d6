/* The way that a transfer takes, and what it waits for. tests/test_transfers.py runs these on each
 * kind of memory. */
#include "gpu/internal.h"
#include "graph/array.h"
#include "graph/device.h"
#include "unit.h"

enum { LENGTH = 100000 };

static vkern_device *device;
static vkern_array *first, *second;
static float values[LENGTH];
static gpu_counters before;

static void set_up(void) {
    EXPECT_OK(vkern_device_open(NULL, &device));
    EXPECT_OK(vkern_array_create(device, VKERN_F32, 1, (size_t[]){LENGTH}, &first));
    EXPECT_OK(vkern_fill(first, 1));
    EXPECT_OK(vkern_add(first, first, &second));
    EXPECT_OK(vkern_device_wait(device));
    before = gpu_get_counters(device->gpu);
}

static void tear_down(void) {
    vkern_array_release(first);
    vkern_array_release(second);
    vkern_device_close(device);
}

static uint64_t copies(void) {
    const gpu_counters now = gpu_get_counters(device->gpu);
    return now.copies + now.copies_aside - before.copies - before.copies_aside;
}

/* A batch that has not been submitted cannot end, however fast the device. */
static void pretend_a_kernel_writes(const vkern_array *array) {
    const gpu_span span = array_view(array).span;
    EXPECT_OK(stream_enter(device->gpu));
    commands_order(device->gpu, &device->gpu->stream.commands, STAGE_TRANSFER, &span, 0, 1);
    os_unlock(&device->gpu->stream.lock);
}

static void shared_memory_needs_no_copy(void) {
    set_up();
    const bool is_shared = device->gpu->shares_memory;
    const bool is_cached = is_shared && first->storage->buffer.block->is_cached;
    values[LENGTH - 1] = 7;
    EXPECT_OK(vkern_array_write(first, values, sizeof values));
    EXPECT(copies() == !is_shared);
    EXPECT_OK(vkern_add(first, second, &second));
    EXPECT_OK(vkern_array_read(second, values, sizeof values));
    EXPECT(values[0] == 2 && values[LENGTH - 1] == 9);
    EXPECT(copies() == (uint64_t)!is_shared + !is_cached);
    for (vkern_access access = VKERN_ACCESS_READ; access <= VKERN_ACCESS_READ_WRITE; access++) {
        vkern_mapping *mapping = NULL;
        EXPECT_OK(vkern_array_map(first, access, &mapping));
        EXPECT(vkern_mapping_is_a_copy(mapping) ==
               !(access == VKERN_ACCESS_OVERWRITE ? is_shared : is_cached));
        EXPECT_OK(vkern_array_unmap(mapping));
    }
    fprintf(stderr, "%s\n", is_cached ? "cached" : is_shared ? "uncached" : "separate");
    tear_down();
}

static void an_upload_overtakes_work_on_other_memory(void) {
    set_up();
    pretend_a_kernel_writes(second);
    EXPECT_OK(vkern_array_write(first, values, sizeof values));
    const gpu_counters after = gpu_get_counters(device->gpu);
    EXPECT(after.copies == before.copies);
    EXPECT(device->gpu->shares_memory ? after.submissions == before.submissions
                                      : after.copies_aside == before.copies_aside + 1);
    tear_down();
}

static void a_new_upload_avoids_memory_that_is_still_in_use(void) {
    set_up();
    const uint64_t busy = array_view(second).span.begin;
    for (int is_busy = 0; is_busy < 2; is_busy++) {
        EXPECT_OK(vkern_device_wait(device));
        if (is_busy)
            pretend_a_kernel_writes(second);
        vkern_array_release(second);
        second = NULL;
        EXPECT_OK(vkern_array_from_host(device, VKERN_F32, 1, (size_t[]){LENGTH}, values, &second));
        EXPECT((array_view(second).span.begin != busy) == is_busy);
    }
    tear_down();
}

static void a_full_list_of_uses_still_covers_them_all(void) {
    static usage used;
    for (uint64_t i = 0; i < 3 * (uint64_t)USAGE_RANGES; i++)
        usage_add(&used, &(gpu_span){.begin = 1024 * i, .end = 1024 * i + 8}, (int)(i % 2), 1);
    for (uint64_t i = 0; i < 3 * (uint64_t)USAGE_RANGES; i++) {
        EXPECT(usage_conflicts(&used, (hazard_range){1024 * i, 1024 * i + 4, true}));
        EXPECT(i % 2 || usage_conflicts(&used, (hazard_range){1024 * i, 1024 * i + 4, false}));
    }
    EXPECT(!usage_conflicts(&used, (hazard_range){1024, 1028, false}));
    EXPECT(!usage_conflicts(&used, (hazard_range){8, 1024, true}));
}

UNIT_MAIN(CASE(shared_memory_needs_no_copy), CASE(an_upload_overtakes_work_on_other_memory),
          CASE(a_new_upload_avoids_memory_that_is_still_in_use),
          CASE(a_full_list_of_uses_still_covers_them_all))
