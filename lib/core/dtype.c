#include "core/dtype.h"

#include "base/error.h"
#include "base/numbers.h"
#include <math.h>

static const struct {
    const char *name;
    size_t bytes;
    dtype_kind kind;
    int fraction_bits; /* 0 for an integer */
    int64_t least, most;
} dtypes[] = {
    [0] = {"unknown", 0, 0, 0, 0, 0},
    [VKERN_F32] = {"f32", 4, KIND_REAL, 23, 0, 0},
    [VKERN_I32] = {"i32", 4, KIND_INTEGER, 0, INT32_MIN, INT32_MAX},
    [VKERN_U32] = {"u32", 4, KIND_INTEGER, 0, 0, UINT32_MAX},
    [VKERN_I64] = {"i64", 8, KIND_INTEGER, 0, INT64_MIN, INT64_MAX},
    [VKERN_F16] = {"f16", 2, KIND_REAL, 10, 0, 0},
    [VKERN_BF16] = {"bf16", 2, KIND_REAL, 7, 0, 0},
    [VKERN_F64] = {"f64", 8, KIND_REAL, 52, 0, 0},
    [VKERN_BOOL] = {"bool", 1, KIND_BOOL, 0, 0, 1},
    [VKERN_C64] = {"c64", 8, KIND_COMPLEX, 23, 0, 0},
    [VKERN_C128] = {"c128", 16, KIND_COMPLEX, 52, 0, 0},
};

static size_t row_of(vkern_dtype dtype) {
    return (unsigned)dtype < COUNT_OF(dtypes) ? (size_t)dtype : 0;
}

size_t vkern_dtype_size(vkern_dtype dtype) {
    return dtypes[row_of(dtype)].bytes;
}

const char *vkern_dtype_name(vkern_dtype dtype) {
    return dtypes[row_of(dtype)].name;
}

vkern_status dtype_from_name(const char *name, vkern_dtype *dtype) {
    char known[128] = "";
    for (size_t i = 1; i < COUNT_OF(dtypes); i++) {
        if (strcmp(name, dtypes[i].name) == 0) {
            *dtype = (vkern_dtype)i;
            return VKERN_OK;
        }
        text_append(known, sizeof known, "%s%s", i > 1 ? ", " : "", dtypes[i].name);
    }
    return FAIL(VKERN_ERROR_DTYPE, "unknown type \"%s\"; the types are %s", name, known);
}

vkern_status dtype_check(vkern_dtype dtype) {
    if (row_of(dtype) == 0)
        return FAIL(VKERN_ERROR_DTYPE, "dtype %d is not a vkern_dtype", (int)dtype);
    return VKERN_OK;
}

dtype_kind dtype_kind_of(vkern_dtype dtype) {
    return dtypes[row_of(dtype)].kind;
}

vkern_dtype vkern_dtype_promote(vkern_dtype a, vkern_dtype b) {
    if (row_of(a) == 0 || row_of(b) == 0)
        return (vkern_dtype)0;
    if (a == b || a == VKERN_BOOL || b == VKERN_BOOL)
        return a == VKERN_BOOL ? b : a;
    const dtype_kind kind = MAX(dtype_kind_of(a), dtype_kind_of(b));
    if (kind == KIND_INTEGER)
        return VKERN_I64;
    const bool is_double =
        dtype_is_integer(a) || dtype_is_integer(b) || dtype_is_double(a) || dtype_is_double(b);
    const vkern_dtype real = is_double ? VKERN_F64 : VKERN_F32;
    return kind == KIND_COMPLEX ? dtype_complex(real) : real;
}

double dtype_epsilon(vkern_dtype dtype) {
    return ldexp(1, -dtypes[row_of(dtype)].fraction_bits);
}

bool dtype_holds_integer(vkern_dtype dtype, int64_t value) {
    const size_t row = row_of(dtype);
    return dtypes[row].most > 0 && value >= dtypes[row].least && value <= dtypes[row].most;
}

/* A 16-bit float has a sign, an exponent, and then its fraction. */
typedef struct narrow_format {
    int fraction_bits, least_exponent;
    uint32_t infinity;
} narrow_format;

static narrow_format format_of(vkern_dtype dtype) {
    const int bits = dtypes[row_of(dtype)].fraction_bits;
    return (narrow_format){bits, 2 - (1 << (14 - bits)), 0x7fffU >> bits << bits};
}

static uint32_t encode_narrow(narrow_format format, double value) {
    const uint32_t sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value))
        return sign | format.infinity | (isnan(value) ? 1U << (format.fraction_bits - 1) : 0);
    const int exponent =
        value == 0 ? format.least_exponent : MAX(ilogb(value), format.least_exponent);
    /* The leading 1 of a normal value adds to the exponent, and so does a carry from rounding. */
    const uint32_t steps = (uint32_t)rint(ldexp(fabs(value), format.fraction_bits - exponent));
    const uint32_t bits = ((uint32_t)(exponent - format.least_exponent) << format.fraction_bits);
    return sign | MIN(bits + steps, format.infinity);
}

static double decode_narrow(narrow_format format, uint32_t bits) {
    const uint32_t magnitude = bits & 0x7fff;
    const int above_least = MAX((int)(magnitude >> format.fraction_bits) - 1, 0);
    const double finite = ldexp(magnitude - ((uint32_t)above_least << format.fraction_bits),
                                format.least_exponent + above_least - format.fraction_bits);
    const double value = magnitude < format.infinity    ? finite
                         : magnitude == format.infinity ? INFINITY
                                                        : NAN;
    return bits & 0x8000 ? -value : value;
}

vkern_status dtype_encode(vkern_dtype dtype, double value, uint64_t *bits) {
    dtype = dtype_real(dtype);
    if (dtype == VKERN_F32)
        *bits = float_bits((float)value);
    else if (dtype == VKERN_F64)
        *bits = double_bits(value);
    else if (dtype_is_floating(dtype))
        *bits = encode_narrow(format_of(dtype), value);
    else if (value >= -0x1p63 && value < 0x1p63 && (double)(int64_t)value == value &&
             dtype_holds_integer(dtype, (int64_t)value))
        *bits = (uint64_t)(int64_t)value;
    else
        return FAIL(VKERN_ERROR_ARGUMENT, "%s cannot hold the value %.17g", vkern_dtype_name(dtype),
                    value);
    if (dtype_cells(dtype) == 1)
        *bits = *bits << 32 | (uint32_t)*bits;
    return VKERN_OK;
}

double dtype_decode(vkern_dtype dtype, const uint32_t *cells) {
    switch (dtype_real(dtype)) {
    case VKERN_F32:
        return float_from_bits(cells[0]);
    case VKERN_F16:
    case VKERN_BF16:
        return decode_narrow(format_of(dtype), cells[0]);
    case VKERN_F64:
        return double_from_bits((uint64_t)cells[1] << 32 | cells[0]);
    case VKERN_I32:
        return (int32_t)cells[0];
    case VKERN_I64:
        return (double)(int64_t)((uint64_t)cells[1] << 32 | cells[0]);
    default:
        return cells[0];
    }
}

double dtype_round(vkern_dtype dtype, double value) {
    if (dtype_widened(dtype) == dtype)
        return dtype_is_double(dtype) ? value : (float)value;
    const narrow_format format = format_of(dtype);
    return decode_narrow(format, encode_narrow(format, value));
}

int dtype_encode_reals(vkern_dtype dtype, const double *values, size_t count, uint32_t *words) {
    if (dtype == VKERN_F64) {
        memcpy(words, values, count * sizeof *values);
        return 2 * (int)count;
    }
    for (size_t i = 0; i < count; i++)
        words[i] = float_bits((float)values[i]);
    return (int)count;
}
