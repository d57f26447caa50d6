/* The safetensors format: 8 bytes that give the header's length, the header in JSON, and then the
 * tensors' elements, row-major and without gaps. */
#ifndef FORMATS_SAFETENSORS_FORMAT_H
#define FORMATS_SAFETENSORS_FORMAT_H

#include "base/error.h"
#include <stdlib.h>
#include <vkern/array.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

#define METADATA "__metadata__"

enum {
    LENGTH_BYTES = sizeof(uint64_t),
    MAX_HEADER_BYTES = 100000000, /* the format's own limit */
    WIDEST_ELEMENT = 8
};

static const char *const type_names[] = {
    [VKERN_BOOL] = "BOOL", [VKERN_I32] = "I32",   [VKERN_U32] = "U32", [VKERN_I64] = "I64",
    [VKERN_F16] = "F16",   [VKERN_BF16] = "BF16", [VKERN_F32] = "F32", [VKERN_F64] = "F64",
    [VKERN_C64] = "C64",   [VKERN_I8] = "I8",     [VKERN_U8] = "U8",   [VKERN_I16] = "I16",
    [VKERN_U16] = "U16",   [VKERN_U64] = "U64",
};

static inline vkern_status error_in_tensor(const char *name, vkern_status status) {
    if (status != VKERN_OK)
        error_set("tensor \"%.200s\": %s", name, vkern_last_error());
    return status;
}

/* Never empty, so that NULL means only failure. */
static inline vkern_status allocate_bytes(int64_t bytes, char **data) {
    *data = calloc((size_t)bytes + 1, 1);
    return *data ? VKERN_OK : FAIL_HOST_MEMORY();
}

#endif
