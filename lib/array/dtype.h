/* Element types, beyond what vkern/array.h says of them. */
#ifndef ARRAY_DTYPE_H
#define ARRAY_DTYPE_H

#include <vkern/array.h>

vkern_status dtype_from_name(const char *name, vkern_dtype *dtype);

static inline int64_t dtype_bytes(vkern_dtype dtype) {
    return (int64_t)vkern_dtype_size(dtype);
}

/* Shaders that only move elements count in cells: 32 bits, or 16 for the types that narrow. */
static inline int64_t dtype_cell_bytes(vkern_dtype dtype) {
    return dtype_bytes(dtype) == 2 ? 2 : 4;
}

static inline int64_t dtype_cells(vkern_dtype dtype) {
    return dtype_bytes(dtype) / dtype_cell_bytes(dtype);
}

/* An array holds less than this, since shaders count its cells in a signed 32-bit integer. */
static inline int dtype_limit_gib(vkern_dtype dtype) {
    return 2 * (int)dtype_cell_bytes(dtype);
}

bool dtype_is_floating(vkern_dtype dtype);

/* The gap between 1 and the next value of a floating type. */
double dtype_epsilon(vkern_dtype dtype);

/* False for a type that is not an integer. */
bool dtype_holds_integer(vkern_dtype dtype, int64_t value);

/* Two cells that hold this value, rounded to the nearest: an element of one cell stands in both
 * 32-bit halves. */
vkern_status dtype_encode(vkern_dtype dtype, double value, uint64_t *bits);

/* The value of an element that starts with these cells. */
double dtype_decode(vkern_dtype dtype, const uint32_t *cells);

#endif
