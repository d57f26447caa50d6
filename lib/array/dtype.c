#include "array/dtype.h"

#include "base/error.h"
#include "base/numbers.h"

static const struct {
    const char *name;
    size_t bytes;
    bool is_integer;
    int64_t least, most;
} dtypes[] = {
    [0] = {"unknown", 0, false, 0, 0},
    [VKERN_F32] = {"f32", 4, false, 0, 0},
    [VKERN_I32] = {"i32", 4, true, INT32_MIN, INT32_MAX},
    [VKERN_U32] = {"u32", 4, true, 0, UINT32_MAX},
    [VKERN_I64] = {"i64", 8, true, INT64_MIN, INT64_MAX},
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

bool dtype_holds_integer(vkern_dtype dtype, int64_t value) {
    const size_t row = row_of(dtype);
    return dtypes[row].is_integer && value >= dtypes[row].least && value <= dtypes[row].most;
}

vkern_status dtype_encode(vkern_dtype dtype, double value, uint64_t *bits) {
    if (dtype == VKERN_F32)
        *bits = float_bits((float)value);
    else if (value >= -0x1p63 && value < 0x1p63 && (double)(int64_t)value == value &&
             dtype_holds_integer(dtype, (int64_t)value))
        *bits = (uint64_t)(int64_t)value;
    else
        return FAIL(VKERN_ERROR_ARGUMENT, "%s cannot hold the value %.17g", vkern_dtype_name(dtype),
                    value);
    if (dtype_words(dtype) == 1)
        *bits = *bits << 32 | (uint32_t)*bits;
    return VKERN_OK;
}

double dtype_decode(vkern_dtype dtype, const uint32_t *words) {
    switch (dtype) {
    case VKERN_F32:
        return float_from_bits(words[0]);
    case VKERN_I32:
        return (int32_t)words[0];
    case VKERN_I64:
        return (double)(int64_t)((uint64_t)words[1] << 32 | words[0]);
    default:
        return words[0];
    }
}
