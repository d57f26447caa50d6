/* Ranges of device addresses. */
#ifndef GPU_RANGE_H
#define GPU_RANGE_H

#include <stddef.h>
#include <stdint.h>

typedef struct gpu_range {
    uint64_t begin, end;
} gpu_range;

#define ALL_ADDRESSES ((gpu_range){0, UINT64_MAX})

static inline gpu_range range_of(uint64_t address, int64_t bytes) {
    return (gpu_range){address, address + (uint64_t)bytes};
}

/* The first item that ends after the address. Each starts with its range, and those are in order
 * and apart. */
static inline size_t range_after(const void *items, size_t count, size_t item_bytes,
                                 uint64_t address) {
    size_t low = 0, high = count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (((const gpu_range *)((const char *)items + middle * item_bytes))->end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

#endif
