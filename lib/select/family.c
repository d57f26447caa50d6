#include "select/family.h"

#include "base/numbers.h"
#include "base/table.h"
#include <stdarg.h>
#include <stdio.h>

enum { OTHER_REGISTERS = 24 };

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
    uint64_t hash = atomic_load(family->shader_hash);
    if (hash != 0)
        return hash;
    for (const gpu_shader *const *shader = family->shaders; *shader; shader++)
        hash = hash_bytes(hash, (*shader)->words, (*shader)->bytes);
    atomic_store(family->shader_hash, hash);
    return hash;
}

int family_parameter_count(const family *family) {
    int count = 0;
    while (family->parameters[count].name)
        count++;
    return count;
}

bool family_owns_text(const family *family, const char *problem) {
    const size_t length = strlen(family->name);
    return strncmp(problem, family->name, length) == 0 && problem[length] == ' ';
}

int64_t large_array_elements(const gpu_info *gpu) {
    if (gpu_is_software(gpu))
        return INT64_C(1) << 20;
    const int64_t bytes =
        (int64_t)MIN(gpu_memory_for_problems(gpu) / 16, gpu->facts.max_array_bytes / 2);
    return floor_pow2(MIN(bytes, GIB) / 4);
}

int32_t workgroup_up_to(const gpu_info *gpu, int32_t wanted) {
    return (int32_t)floor_pow2(MIN(wanted, gpu->max_invocations));
}

int64_t held_within_registers(const gpu_info *gpu, int64_t workgroup, int64_t words) {
    if (gpu_has_many_registers(gpu))
        return INT32_MAX;
    return MAX((gpu_registers_for(gpu, workgroup) - OTHER_REGISTERS) / MAX(words, 1), 1);
}

bool subgroup_promising(const gpu_info *gpu, int32_t size, int64_t lanes) {
    return size == 0 || (lanes > 1 && gpu_can_shuffle(gpu) && !gpu_is_software(gpu));
}
