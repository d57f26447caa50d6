/* Public structs that begin with their own size, so that fields can be appended. */
#ifndef BASE_SIZED_H
#define BASE_SIZED_H

#include <vkern/base.h>

/* Where a struct ended when it was first released. No caller's struct is smaller. */
#define SIZE_THROUGH(type, field)                                                                  \
    (offsetof(type, field) + sizeof(__typeof__(((type *)NULL)->field)))

/* Both of the calls below do this. It serves to refuse a struct before any long work. */
vkern_status sized_check(const char *name, const void *callers, size_t first_size);

/* Lays the caller's struct, if there is one, over `ours`, which holds the defaults. */
vkern_status sized_read(const char *name, const void *callers, size_t first_size, void *ours);

/* Fills as much of the caller's struct as both sides know. */
vkern_status sized_write(const char *name, const void *ours, size_t first_size, void *callers);

#endif
