/* Element types, beyond what vkern/array.h says of them. */
#ifndef CORE_DTYPE_H
#define CORE_DTYPE_H

#include <vkern/array.h>

/* In the order in which they promote. */
typedef enum dtype_kind { KIND_BOOL = 1, KIND_INTEGER, KIND_REAL, KIND_COMPLEX } dtype_kind;

vkern_status dtype_from_name(const char *name, vkern_dtype *dtype);

/* Refuses a value that is no type. */
vkern_status dtype_check(vkern_dtype dtype);

static inline int64_t dtype_bytes(vkern_dtype dtype) {
    return (int64_t)vkern_dtype_size(dtype);
}

/* Shaders that only move elements count in cells: 32 bits, or a whole narrower element. */
static inline int64_t dtype_cell_bytes(vkern_dtype dtype) {
    return dtype_bytes(dtype) < 4 ? dtype_bytes(dtype) : 4;
}

static inline int64_t dtype_cells(vkern_dtype dtype) {
    return dtype_bytes(dtype) / dtype_cell_bytes(dtype);
}

/* An array holds less than this, since shaders count its cells in a signed 32-bit integer. */
static inline int dtype_limit_gib(vkern_dtype dtype) {
    return 2 * (int)dtype_cell_bytes(dtype);
}

dtype_kind dtype_kind_of(vkern_dtype dtype);

/* Real ones only. */
static inline bool dtype_is_floating(vkern_dtype dtype) {
    return dtype_kind_of(dtype) == KIND_REAL;
}

static inline bool dtype_is_integer(vkern_dtype dtype) {
    return dtype_kind_of(dtype) == KIND_INTEGER;
}

/* Integers and bool. */
static inline bool dtype_is_whole(vkern_dtype dtype) {
    return dtype_kind_of(dtype) == KIND_BOOL || dtype_is_integer(dtype);
}

/* Shaders hold such an integer in two words. */
static inline bool dtype_is_long(vkern_dtype dtype) {
    return dtype_is_integer(dtype) && dtype_bytes(dtype) == 8;
}

bool dtype_is_signed(vkern_dtype dtype);

static inline bool dtype_is_complex(vkern_dtype dtype) {
    return dtype_kind_of(dtype) == KIND_COMPLEX;
}

/* Whether arithmetic in it needs a device with f64. */
static inline bool dtype_is_double(vkern_dtype dtype) {
    return dtype == VKERN_F64 || dtype == VKERN_C128;
}

/* The type of a complex number's parts. Any other type is its own. */
static inline vkern_dtype dtype_real(vkern_dtype dtype) {
    return dtype == VKERN_C64 ? VKERN_F32 : dtype == VKERN_C128 ? VKERN_F64 : dtype;
}

/* The smallest complex type that holds a floating one. */
static inline vkern_dtype dtype_complex(vkern_dtype dtype) {
    return dtype_is_double(dtype) ? VKERN_C128 : VKERN_C64;
}

static inline int64_t dtype_parts(vkern_dtype dtype) {
    return dtype_is_complex(dtype) ? 2 : 1;
}

/* What shaders compute in: a type of less than 32 bits widens to that many. */
vkern_dtype dtype_computed(vkern_dtype dtype);

/* The same for a floating type. Any other stays as it is. */
static inline vkern_dtype dtype_widened(vkern_dtype dtype) {
    return dtype_is_floating(dtype) ? dtype_computed(dtype) : dtype;
}

/* The type of sums and products of many elements. */
vkern_dtype dtype_sum(vkern_dtype dtype);

/* The gap between 1 and the next value of a floating type. */
double dtype_epsilon(vkern_dtype dtype);

/* These two are false for a type that is not whole, and the five after them need a whole one. */
bool dtype_holds_integer(vkern_dtype dtype, int64_t value);
bool dtype_holds_real(vkern_dtype dtype, double value);

int64_t dtype_least(vkern_dtype dtype);
uint64_t dtype_most(vkern_dtype dtype);

/* Casts from an integer's bits and from a real, as vkern_cast. The sign extends to 64 bits. */
uint64_t dtype_wrap(vkern_dtype dtype, uint64_t bits);
uint64_t dtype_saturate(vkern_dtype dtype, double value);

/* The value of the element in the lowest of these bits. */
double dtype_integer_value(vkern_dtype dtype, uint64_t bits);

/* The first 64 bits, at most, of an element that starts with these cells. */
static inline uint64_t dtype_bits(vkern_dtype dtype, const uint32_t *cells) {
    return dtype_bytes(dtype) > 4 ? (uint64_t)cells[1] << 32 | cells[0] : cells[0];
}

/* Two cells that hold this value, rounded to the nearest: an element of one cell stands in both
 * 32-bit halves. For a complex type, this and the next deal with one part. */
vkern_status dtype_encode(vkern_dtype dtype, double value, uint64_t *bits);

/* Numbers as a shader's `real`: doubles for f64, and else floats. Returns the count of words. */
int dtype_encode_reals(vkern_dtype dtype, const double *values, size_t count, uint32_t *words);

/* The value of an element that starts with these cells. */
double dtype_decode(vkern_dtype dtype, const uint32_t *cells);

/* The nearest value of a floating type, or of one part of a complex type. */
double dtype_round(vkern_dtype dtype, double value);

#endif
