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

enum { GPU_MAX_HOOKS = 4, GPU_HOOK_CONSTANTS = 20 };

/* A folded shader that is linked into a kernel: see spirv/link.h. All zeros is none. */
typedef struct gpu_hook {
    const struct gpu_shader *shader;
    uint32_t constants[GPU_HOOK_CONSTANTS];
    uint32_t first_word, word_count; /* of its program, in the code */
    /* The kernel gets these three as one constant: see shaders/include/hooks.glsl. */
    uint8_t vector, slots;
    uint16_t flags;
    uint32_t unused; /* Codes are compared as bytes. */
} gpu_hook;

enum { HOOK_KEEPS_RESULT = 1, HOOK_REDUCES = 2, HOOK_IS_SHORT = 4 };

/* How the code of a kernel with hooks begins. */
typedef struct gpu_hooks {
    gpu_hook of[GPU_MAX_HOOKS];
    uint32_t first_pushed, pushed_count; /* the words that are theirs */
} gpu_hooks;

/* NULL without memory. */
gpu_code *code_create(const uint32_t *words, size_t count);
gpu_code *code_retain(gpu_code *code);
void code_release(gpu_code *code);
bool codes_are_equal(const gpu_code *a, const gpu_code *b);

#endif
