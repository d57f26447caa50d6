#include "base/list.h"

#include "base/numbers.h"

vkern_status list_reserve(void *items_pointer, size_t *capacity, size_t wanted, size_t item_bytes) {
    if (wanted <= *capacity)
        return VKERN_OK;
    const size_t larger = MAX(wanted, *capacity * 2);
    void *items = NULL;
    memcpy(&items, items_pointer, sizeof items);
    items = larger <= SIZE_MAX / item_bytes ? realloc(items, larger * item_bytes) : NULL;
    if (!items)
        return FAIL_HOST_MEMORY();
    memcpy(items_pointer, &items, sizeof items);
    *capacity = larger;
    return VKERN_OK;
}
