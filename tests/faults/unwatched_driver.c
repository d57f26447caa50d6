/* What ThreadSanitizer must know of the driver, which is not instrumented. */
#include "gpu/internal.h"

#include "fault.h"

static os_mutex drivers_allocator = OS_MUTEX_INIT;

static void pass_through_the_allocator(void) {
    os_lock(&drivers_allocator);
    os_unlock(&drivers_allocator);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
SHARED const char *__tsan_default_suppressions(void);
__typeof__(block_create) __real_block_create, __wrap_block_create;
__typeof__(block_destroy_all) __real_block_destroy_all, __wrap_block_destroy_all;

/* It would see the driver's memory, and only some of its locks. */
const char *__tsan_default_suppressions(void) {
    return "called_from_lib:libvulkan_lvp.so\ncalled_from_lib:libLLVM";
}

/* The driver may map what one device has freed into another, under one of those locks. */
vkern_status __wrap_block_create(gpu *gpu, int64_t bytes, block_kind kind, gpu_block **created) {
    const vkern_status status = __real_block_create(gpu, bytes, kind, created);
    if (status == VKERN_OK && (*created)->mapped)
        pass_through_the_allocator();
    return status;
}

void __wrap_block_destroy_all(gpu *gpu, gpu_block *first) {
    if (first && first->mapped)
        pass_through_the_allocator();
    __real_block_destroy_all(gpu, first);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
