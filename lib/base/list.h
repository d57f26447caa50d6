/* Arrays that grow. */
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include "base/error.h"
#include <stdlib.h>
#include <string.h>

/* All zeros is an empty list. The owner frees `items`. */
#define LIST_OF(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `wanted` items, or fails and leaves the list as it was. */
#define LIST_RESERVE(list, wanted)                                                                 \
    list_reserve(&(list)->items, &(list)->capacity, (wanted), sizeof(__typeof__(*(list)->items)))

#define LIST_APPEND(list, item)                                                                    \
    (LIST_RESERVE(list, (list)->count + 1) == VKERN_OK                                             \
         ? ((list)->items[(list)->count++] = (item), VKERN_OK)                                     \
         : VKERN_ERROR_OUT_OF_MEMORY)

vkern_status list_reserve(void *items_pointer, size_t *capacity, size_t wanted, size_t item_bytes);

#endif
