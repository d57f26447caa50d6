#include "kernel/family.h"

#include "base/numbers.h"
#include "base/table.h"
#include <stdarg.h>
#include <stdio.h>

void problem_list_add(problem_list *list, const char *format, ...) {
    if (list->count == FAMILY_MAX_LISTED)
        return;
    problem_text *item = &list->items[list->count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(item->text, sizeof item->text, format, arguments);
    va_end(arguments);
}

uint64_t family_shader_hash(const family *family) {
    uint64_t hash = 0;
    for (const gpu_shader *const *shader = family->shaders; *shader; shader++)
        hash = hash_bytes(hash, (*shader)->words, (*shader)->bytes);
    return hash;
}

int64_t large_array_elements(const gpu_info *gpu) {
    if (gpu_is_software(gpu))
        return INT64_C(1) << 20;
    const int64_t bytes =
        (int64_t)MIN(gpu->facts.memory_bytes / 16, gpu->facts.max_array_bytes / 2);
    return floor_pow2(MIN(bytes, GIB) / 4);
}

int32_t workgroup_up_to(const gpu_info *gpu, int32_t wish) {
    return (int32_t)floor_pow2(MIN(wish, gpu->max_invocations));
}
