#include "core/dtype.h"

#include "base/error.h"
#include "base/numbers.h"
#include <math.h>

/* The sum of u32 is i64 and not NumPy's u64, as the first release promised. */
static const struct {
    const char *name;
    size_t bytes;
    dtype_kind kind;
    bool is_signed;
    int digits; /* binary ones, without the sign; for a complex type, those of a part */
    vkern_dtype computed, sum;
} dtypes[] = {
    [0] = {"unknown", 0, 0, false, 0, 0, 0},
    [VKERN_BOOL] = {"bool", 1, KIND_BOOL, false, 1, VKERN_U32, VKERN_I64},
    [VKERN_I8] = {"i8", 1, KIND_INTEGER, true, 7, VKERN_I32, VKERN_I64},
    [VKERN_U8] = {"u8", 1, KIND_INTEGER, false, 8, VKERN_U32, VKERN_U64},
    [VKERN_I16] = {"i16", 2, KIND_INTEGER, true, 15, VKERN_I32, VKERN_I64},
    [VKERN_U16] = {"u16", 2, KIND_INTEGER, false, 16, VKERN_U32, VKERN_U64},
    [VKERN_I32] = {"i32", 4, KIND_INTEGER, true, 31, VKERN_I32, VKERN_I64},
    [VKERN_U32] = {"u32", 4, KIND_INTEGER, false, 32, VKERN_U32, VKERN_I64},
    [VKERN_I64] = {"i64", 8, KIND_INTEGER, true, 63, VKERN_I64, VKERN_I64},
    [VKERN_U64] = {"u64", 8, KIND_INTEGER, false, 64, VKERN_U64, VKERN_U64},
    [VKERN_F16] = {"f16", 2, KIND_REAL, true, 11, VKERN_F32, VKERN_F16},
    [VKERN_BF16] = {"bf16", 2, KIND_REAL, true, 8, VKERN_F32, VKERN_BF16},
    [VKERN_F32] = {"f32", 4, KIND_REAL, true, 24, VKERN_F32, VKERN_F32},
    [VKERN_F64] = {"f64", 8, KIND_REAL, true, 53, VKERN_F64, VKERN_F64},
    [VKERN_C64] = {"c64", 8, KIND_COMPLEX, true, 24, VKERN_C64, VKERN_C64},
    [VKERN_C128] = {"c128", 16, KIND_COMPLEX, true, 53, VKERN_C128, VKERN_C128},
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

bool dtype_is_signed(vkern_dtype dtype) {
    return dtypes[row_of(dtype)].is_signed;
}

vkern_dtype dtype_computed(vkern_dtype dtype) {
    return dtypes[row_of(dtype)].computed;
}

vkern_dtype dtype_sum(vkern_dtype dtype) {
    return dtypes[row_of(dtype)].sum;
}

/* NumPy's safe casts, by which f64 holds every integer. f16 has the digits for bf16, but not the
 * range. */
static bool holds(vkern_dtype wide, vkern_dtype narrow) {
    if (dtypes[narrow].kind == KIND_REAL && dtypes[wide].bytes == dtypes[narrow].bytes)
        return wide == narrow;
    return dtypes[wide].kind >= dtypes[narrow].kind &&
           dtypes[wide].is_signed >= dtypes[narrow].is_signed &&
           (dtypes[wide].digits >= dtypes[narrow].digits || dtype_is_double(wide));
}

/* Of the types that hold both, it is the smallest of the lowest kind. */
vkern_dtype vkern_dtype_promote(vkern_dtype a, vkern_dtype b) {
    if (row_of(a) == 0 || row_of(b) == 0)
        return (vkern_dtype)0;
    if (a == b)
        return a;
    vkern_dtype best = VKERN_C128;
    for (size_t i = 1; i < COUNT_OF(dtypes); i++) {
        const bool is_less = dtypes[i].kind == dtypes[best].kind
                                 ? dtypes[i].bytes < dtypes[best].bytes
                                 : dtypes[i].kind < dtypes[best].kind;
        if (is_less && holds((vkern_dtype)i, a) && holds((vkern_dtype)i, b))
            best = (vkern_dtype)i;
    }
    return best;
}

double dtype_epsilon(vkern_dtype dtype) {
    return ldexp(1, 1 - dtypes[row_of(dtype)].digits);
}

uint64_t dtype_most(vkern_dtype dtype) {
    const int digits = dtypes[row_of(dtype)].digits;
    return digits < 64 ? (UINT64_C(1) << digits) - 1 : UINT64_MAX;
}

int64_t dtype_least(vkern_dtype dtype) {
    return dtype_is_signed(dtype) ? (int64_t)~dtype_most(dtype) : 0;
}

bool dtype_holds_integer(vkern_dtype dtype, int64_t value) {
    return dtype_is_whole(dtype) &&
           (value < 0 ? value >= dtype_least(dtype) : (uint64_t)value <= dtype_most(dtype));
}

uint64_t dtype_wrap(vkern_dtype dtype, uint64_t bits) {
    const uint64_t most = dtype_most(dtype);
    return dtype_is_signed(dtype) && (bits & (most + 1)) ? bits | ~most : bits & most;
}

uint64_t dtype_saturate(vkern_dtype dtype, double value) {
    if (isnan(value))
        return 0;
    if (value < 0)
        return (uint64_t)(int64_t)fmax(value, (double)dtype_least(dtype));
    return value < (double)dtype_most(dtype) ? (uint64_t)value : dtype_most(dtype);
}

double dtype_integer_value(vkern_dtype dtype, uint64_t bits) {
    bits = dtype_wrap(dtype, bits);
    return dtype_is_signed(dtype) ? (double)(int64_t)bits : (double)bits;
}

bool dtype_holds_real(vkern_dtype dtype, double value) {
    return dtype_is_whole(dtype) && trunc(value) == value && value >= (double)dtype_least(dtype) &&
           value < ldexp(1, dtypes[row_of(dtype)].digits);
}

/* A 16-bit float has a sign, an exponent, and then its fraction. */
typedef struct narrow_format {
    int fraction_bits, least_exponent;
    uint32_t infinity;
} narrow_format;

static narrow_format format_of(vkern_dtype dtype) {
    const int bits = dtypes[row_of(dtype)].digits - 1;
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
    else if (dtype_holds_real(dtype, value))
        *bits = dtype_saturate(dtype, value);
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
        return double_from_bits(dtype_bits(dtype, cells));
    default:
        return dtype_integer_value(dtype, dtype_bits(dtype, cells));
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
