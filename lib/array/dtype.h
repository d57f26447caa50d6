/* Element types, beyond what vkern/array.h says of them. */
#ifndef ARRAY_DTYPE_H
#define ARRAY_DTYPE_H

#include <vkern/array.h>

vkern_status dtype_from_name(const char *name, vkern_dtype *dtype);

static inline int64_t dtype_bytes(vkern_dtype dtype) {
    return (int64_t)vkern_dtype_size(dtype);
}

static inline int64_t dtype_words(vkern_dtype dtype) {
    return dtype_bytes(dtype) / 4;
}

/* False for a type that is not an integer. */
bool dtype_holds_integer(vkern_dtype dtype, int64_t value);

/* The bits of an element with this value. Those of a 4-byte type stand in both halves. */
vkern_status dtype_encode(vkern_dtype dtype, double value, uint64_t *bits);

/* The value of an element that starts with these words. */
double dtype_decode(vkern_dtype dtype, const uint32_t *words);

#endif
