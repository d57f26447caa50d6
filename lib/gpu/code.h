/* The program that a shader interprets, and that folding compiles: see spirv/fold/fold.h. It never
 * changes, and steps and pipelines share it. All functions take NULL. */
#ifndef GPU_CODE_H
#define GPU_CODE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct gpu_code {
    atomic_long holders;
    uint64_t hash;
    size_t count;
    uint32_t words[];
} gpu_code;

/* NULL without memory. */
gpu_code *code_create(const uint32_t *words, size_t count);
gpu_code *code_retain(gpu_code *code);
void code_release(gpu_code *code);
bool codes_are_equal(const gpu_code *a, const gpu_code *b);

#endif
