#include "gpu/code.h"

#include "base/table.h"
#include <stdlib.h>
#include <string.h>

gpu_code *code_create(const uint32_t *words, size_t count) {
    gpu_code *made = malloc(sizeof *made + 4 * count);
    if (!made)
        return NULL;
    *made = (gpu_code){.holders = 1, .hash = hash_bytes(0, words, 4 * count), .count = count};
    memcpy(made->words, words, 4 * count);
    return made;
}

gpu_code *code_retain(gpu_code *code) {
    if (code)
        code->holders++;
    return code;
}

void code_release(gpu_code *code) {
    if (code && atomic_fetch_sub(&code->holders, 1) == 1)
        free(code);
}

bool codes_are_equal(const gpu_code *a, const gpu_code *b) {
    return a == b ||
           (a && b && a->count == b->count && memcmp(a->words, b->words, 4 * a->count) == 0);
}
