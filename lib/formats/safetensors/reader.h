/* Reading a file's header, which is untrusted, and its elements. It knows no device. */
#ifndef FORMATS_SAFETENSORS_READER_H
#define FORMATS_SAFETENSORS_READER_H

#include "base/list.h"
#include "base/table.h"
#include "core/layout.h"
#include "formats/safetensors/format.h"
#include "os/file.h"
#include <cJSON.h>

typedef struct tensor {
    const char *name;
    const cJSON *entry;
    int64_t begin, end; /* from the start of the data */
    /* These two are set by tensor_describe. */
    vkern_dtype dtype;
    layout shape;
} tensor;

/* All zeros is a closed one. */
typedef struct tensor_file {
    os_file file;
    int64_t data_offset, data_bytes;
    cJSON *header;
    LIST_OF(tensor) tensors;
    table positions; /* by name */
} tensor_file;

static inline int64_t tensor_bytes(const tensor *of) {
    return of->end - of->begin;
}

/* Checks where the tensors lie. The caller closes the file, even after a failure. */
vkern_status tensor_file_open(tensor_file *from, const char *path);
void tensor_file_close(tensor_file *from);

/* NULL if it has none of that name. */
tensor *tensor_file_find(const tensor_file *from, const char *name);

/* Reads and checks its type and shape. Only a tensor that is needed must be one that vkern takes.
 */
vkern_status tensor_describe(tensor *needed);

vkern_status tensor_read(const tensor_file *from, const tensor *stored, char *data);

#endif
