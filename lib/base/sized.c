#include "base/sized.h"

#include "base/error.h"
#include "base/numbers.h"

static size_t size_of(const void *sized) {
    return *(const size_t *)sized;
}

vkern_status sized_check(const char *name, const void *callers, size_t first_size) {
    const size_t size = size_of(callers);
    if (size < first_size)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s->size is %zu; start the struct from its _INIT macro",
                    name, size);
    return VKERN_OK;
}

static void copy_fields(void *to, const void *from, size_t size) {
    memcpy((size_t *)to + 1, (const size_t *)from + 1, size - sizeof(size_t));
}

vkern_status sized_read(const char *name, const void *callers, size_t first_size, void *ours) {
    if (!callers)
        return VKERN_OK;
    TRY(sized_check(name, callers, first_size));
    /* Ignoring an option that a newer header added would compute something else than was asked. */
    if (size_of(callers) > size_of(ours))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "%s->size is %zu, and vkern %s knows %zu bytes: the struct did not start from "
                    "its _INIT macro, or the program needs a newer vkern",
                    name, size_of(callers), vkern_version(), size_of(ours));
    copy_fields(ours, callers, size_of(callers));
    return VKERN_OK;
}

vkern_status sized_write(const char *name, const void *ours, size_t first_size, void *callers) {
    TRY(sized_check(name, callers, first_size));
    copy_fields(callers, ours, MIN(size_of(callers), size_of(ours)));
    return VKERN_OK;
}
