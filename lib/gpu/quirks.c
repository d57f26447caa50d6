/* The one place for what particular drivers get wrong, or do better than they promise. */
#include "gpu/vk.h"

#include "base/numbers.h"
#include "os/process.h"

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
    {.driver = VK_DRIVER_ID_MESA_LLVMPIPE, .loop_limit = 65535, .heap_is_placeholder = true},
    {.driver = VK_DRIVER_ID_NVIDIA_PROPRIETARY,
     .packs_halves_to_nearest = true,
     .trusts_matrix_units = true},
};

void gpu_apply_quirks(gpu_info *info) {
    for (size_t i = 0; i < COUNT_OF(quirks); i++) {
        if (info->driver_id != (uint32_t)quirks[i].driver)
            continue;
        info->loop_limit = quirks[i].loop_limit;
        info->packs_halves_to_nearest = quirks[i].packs_halves_to_nearest;
        info->trusts_matrix_units = quirks[i].trusts_matrix_units;
        if (quirks[i].heap_is_placeholder) {
            const uint64_t share_of_host = (uint64_t)MIN(os_memory_bytes() / 2, 6 * GIB);
            info->facts.memory_bytes = MAX(info->facts.memory_bytes, share_of_host);
        }
    }
}
