/* The one place for what particular drivers get wrong, or do better than they promise. */
#include "gpu/vk.h"

#include "base/numbers.h"
#include "os/process.h"

enum { MESA_22_LOOP_LIMIT = 65535 };

typedef struct quirk {
    VkDriverId driver;
    int32_t loop_limit;
    bool heap_is_placeholder;
    bool packs_halves_to_nearest;
    bool trusts_matrix_units;
} quirk;

static const quirk quirks[] = {
    /* Mesa 22 ends all loops of an invocation, silently, once they have run 65,535 times between
     * them. It also reports a 2 GiB heap whatever the host has. */
    {.driver = VK_DRIVER_ID_MESA_LLVMPIPE,
     .loop_limit = MESA_22_LOOP_LIMIT,
     .heap_is_placeholder = true},
    {.driver = VK_DRIVER_ID_NVIDIA_PROPRIETARY,
     .packs_halves_to_nearest = true,
     .trusts_matrix_units = true},
};

/* NVIDIA's GH100, in the H100 and the H200, has the 128 model numbers from this one. */
enum { FIRST_GH100 = 0x2300 };

enum { VENDOR_APPLE = 0x106b };

void gpu_apply_quirks(gpu_info *info) {
    /* Apple's GPUs count as integrated, and the least of them is as fast as a small card. */
    info->may_be_small &= info->facts.vendor_id != VENDOR_APPLE;
    info->fits_the_estimates =
        info->facts.vendor_id == GPU_VENDOR_NVIDIA && info->facts.model_id - FIRST_GH100 < 128;
    for (size_t i = 0; i < COUNT_OF(quirks); i++) {
        if (info->driver_id != (uint32_t)quirks[i].driver)
            continue;
        info->loop_limit = quirks[i].loop_limit;
        info->packs_halves_to_nearest = quirks[i].packs_halves_to_nearest;
        info->trusts_matrix_units = quirks[i].trusts_matrix_units;
        if (quirks[i].heap_is_placeholder && info->facts.memory_bytes == 2 * GIB) {
            const uint64_t share_of_host = (uint64_t)MIN(os_memory_bytes() / 2, 6 * GIB);
            info->facts.memory_bytes = MAX(info->facts.memory_bytes, share_of_host);
        }
    }
}

gpu_info gpu_made_common(const gpu_info *info) {
    gpu_info common = *info;
    common.facts.vendor_id = 0;
    common.facts.kind = VKERN_DEVICE_DISCRETE;
    common.facts.memory_bytes = common.facts.max_array_bytes = GIB;
    common.max_invocations = 128;
    common.max_shared_bytes = 16384;
    common.processors = 64;
    common.loop_limit = MESA_22_LOOP_LIMIT;
    /* Each make of matrix unit adds in an order of its own. */
    common.features &= ~(uint32_t)(GPU_MATRIX_F16 | GPU_MATRIX_BF16);
    common.matrix_shape_count = 0;
    common.trusts_matrix_units = false;
    return common;
}
