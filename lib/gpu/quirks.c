/* The one place for what particular drivers get wrong, or do better than they promise. */
#include "gpu/vk.h"

#include "base/numbers.h"
#include "os/process.h"
#include <stdlib.h>

enum { MESA_22_LOOP_LIMIT = 65535 };

typedef struct quirk {
    VkDriverId driver;
    int before_mesa; /* the first release to which it does not apply; 0 for none */
    int32_t loop_limit;
    bool heap_is_placeholder;
    bool packs_halves_to_nearest;
    bool has_accurate_functions;
    bool rounds_to_nearest_unasked;
    bool trusts_matrix_units;
    bool translates_to_metal;
} quirk;

static const quirk quirks[] = {
    /* Mesa 22 ends all loops of an invocation, silently, once they have run 65,535 times between
     * them. Mesa 25 does not. */
    {.driver = VK_DRIVER_ID_MESA_LLVMPIPE, .before_mesa = 25, .loop_limit = MESA_22_LOOP_LIMIT},
    /* Some releases report a heap of 2 GiB whatever the host has. */
    {.driver = VK_DRIVER_ID_MESA_LLVMPIPE, .heap_is_placeholder = true},
    {.driver = VK_DRIVER_ID_MOLTENVK, .translates_to_metal = true},
    /* Asked to round to the nearest, it no longer contracts a product and a sum. */
    {.driver = VK_DRIVER_ID_NVIDIA_PROPRIETARY,
     .rounds_to_nearest_unasked = true,
     .packs_halves_to_nearest = true,
     .has_accurate_functions = true,
     .trusts_matrix_units = true},
};

/* NVIDIA's GH100, in the H100 and the H200, has the 128 model numbers from this one. */
enum { FIRST_GH100 = 0x2300 };

enum { VENDOR_APPLE = 0x106b };

/* Lavapipe long gave every release the version 1, so only its text tells. 0 if that does not. */
static long mesa_release(const gpu_info *info) {
    const char *name = strstr(info->facts.driver, "Mesa ");
    return name ? strtol(name + strlen("Mesa "), NULL, 10) : 0;
}

void gpu_apply_quirks(gpu_info *info) {
    /* Apple's GPUs count as integrated, and the least of them is as fast as a small card. */
    info->may_be_small &= info->facts.vendor_id != VENDOR_APPLE;
    info->fits_the_estimates =
        info->facts.vendor_id == GPU_VENDOR_NVIDIA && info->facts.model_id - FIRST_GH100 < 128;
    for (size_t i = 0; i < COUNT_OF(quirks); i++) {
        if (info->driver_id != (uint32_t)quirks[i].driver ||
            (quirks[i].before_mesa && mesa_release(info) >= quirks[i].before_mesa))
            continue;
        info->loop_limit = MAX(info->loop_limit, quirks[i].loop_limit);
        info->packs_halves_to_nearest |= quirks[i].packs_halves_to_nearest;
        info->has_accurate_functions |= quirks[i].has_accurate_functions;
        info->trusts_matrix_units |= quirks[i].trusts_matrix_units;
        info->translates_to_metal |= quirks[i].translates_to_metal;
        if (quirks[i].rounds_to_nearest_unasked)
            info->float_controls.rounds_to_nearest = 0;
        if (quirks[i].heap_is_placeholder && info->facts.memory_bytes == 2 * GIB) {
            const uint64_t share_of_host = (uint64_t)MIN(os_memory_bytes() / 2, 6 * GIB);
            info->facts.memory_bytes = MAX(info->facts.memory_bytes, share_of_host);
        }
    }
}

int32_t gpu_loop_limit_for_sums(const gpu_info *info) {
    return info->is_common ? MESA_22_LOOP_LIMIT : info->loop_limit;
}

gpu_info gpu_made_common(const gpu_info *info) {
    gpu_info common = *info;
    common.facts.vendor_id = 0;
    common.facts.kind = VKERN_DEVICE_DISCRETE;
    common.facts.memory_bytes = common.facts.max_array_bytes = GIB;
    common.max_invocations = 128;
    common.max_shared_bytes = 16384;
    common.processors = 64;
    common.is_common = true;
    /* Each make of matrix unit adds in an order of its own. */
    common.features &= ~(uint32_t)(GPU_MATRIX_F16 | GPU_MATRIX_BF16);
    common.matrix_shape_count = 0;
    common.trusts_matrix_units = false;
    return common;
}
