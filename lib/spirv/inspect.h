/* What a user's compiled shader asks of vkern and of the device. */
#ifndef SPIRV_INSPECT_H
#define SPIRV_INSPECT_H

#include <vkern/base.h>

enum { SHADER_PUSH_WORDS = 32 }; /* the 128 bytes that every device has */

/* The optional features. */
enum {
    SHADER_NEEDS_STORAGE_16 = 1,
    SHADER_NEEDS_F64 = 2,
    SHADER_NEEDS_MATRIX_F16 = 4,
    SHADER_NEEDS_MATRIX_BF16 = 8
};

typedef struct workgroup_side {
    int64_t constant; /* the id of the specialization constant that sets it, or -1 */
    int64_t length;   /* where none does */
} workgroup_side;

typedef struct shader_interface {
    uint32_t features, subgroup_operations;
    workgroup_side workgroup[3];
    int member_count; /* of the push constants */
    uint32_t offsets[SHADER_PUSH_WORDS];
    bool is_float[SHADER_PUSH_WORDS];
    int64_t last_constant; /* the highest constant_id, or -1 */
    bool has_loops;
} shader_interface;

/* Refuses what vkern cannot run, such as descriptors. It is no validator. */
vkern_status spirv_inspect(const uint32_t *words, size_t bytes, shader_interface *interface);

#endif
