/* What a user's compiled shader asks of vkern and of the device. */
#ifndef KERNELS_USER_SPIRV_H
#define KERNELS_USER_SPIRV_H

#include "gpu/job.h"

typedef struct workgroup_side {
    int64_t constant; /* the id of the specialization constant that sets it, or -1 */
    int64_t length;   /* where none does */
} workgroup_side;

typedef struct shader_interface {
    uint32_t features, subgroup_operations;
    workgroup_side workgroup[3];
    int member_count; /* of the push constants */
    uint32_t offsets[GPU_PUSH_WORDS];
    bool is_float[GPU_PUSH_WORDS];
    int64_t last_constant; /* the highest constant_id, or -1 */
    bool has_loops;
} shader_interface;

/* Refuses what vkern cannot run, such as descriptors. It is no validator. */
vkern_status spirv_inspect(const uint32_t *words, size_t bytes, shader_interface *interface);

#endif
