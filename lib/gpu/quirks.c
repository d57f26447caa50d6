/* The one place that knows makers and drivers by name: what their hardware is like where Vulkan
 * does not say, and what their drivers get wrong, or do better than they promise. */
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
    bool fuses_products;
    bool scales_divisors;
    bool may_keep_subnormals;
    bool rounds_to_nearest_unasked;
    bool keeps_fragment_layouts;
    bool translates_to_metal;
    bool stalls_on_unrolled_loops;
    bool widens_subgroup_barriers;
    gpu_accelerators accelerators;
} quirk;

static const quirk quirks[] = {
    /* Mesa 22 ends all loops of an invocation, silently, once they have run 65,535 times between
     * them. Mesa 25 does not. */
    {.driver = VK_DRIVER_ID_MESA_LLVMPIPE, .before_mesa = 25, .loop_limit = MESA_22_LOOP_LIMIT},
    /* Some releases report a heap of 2 GiB whatever the host has. It emulates matrix units. Its
     * subgroups take turns, and change over at any barrier, even at one of a single subgroup. */
    {.driver = VK_DRIVER_ID_MESA_LLVMPIPE,
     .heap_is_placeholder = true,
     .widens_subgroup_barriers = true,
     .accelerators.are_known = true},
    /* A softmax that holds two quads of a ragged row compiles in two minutes, and one in 0.2 s. */
    {.driver = VK_DRIVER_ID_GOOGLE_SWIFTSHADER, .stalls_on_unrolled_loops = true},
    {.driver = VK_DRIVER_ID_MOLTENVK, .translates_to_metal = true},
    /* Asked to round to the nearest, it no longer contracts a product and a sum. */
    {.driver = VK_DRIVER_ID_NVIDIA_PROPRIETARY,
     .rounds_to_nearest_unasked = true,
     .packs_halves_to_nearest = true,
     .has_accurate_functions = true,
     .fuses_products = true,
     .scales_divisors = true,
     .may_keep_subnormals = true,
     .keeps_fragment_layouts = true,
     .accelerators = {.are_known = true,
                      .matrix_f16 = GPU_FASTEST_MATRIX_UNITS,
                      .matrix_bf16 = GPU_FASTEST_MATRIX_UNITS}},
};

/* A field of 0 leaves what model.c has found. */
typedef struct architecture {
    uint32_t vendor;
    VkDriverId driver;            /* another way to tell, where Mesa gives its own as the vendor */
    uint32_t first_model, models; /* 0 for all */
    int32_t registers, busy_invocations, processor_registers, processor_shared_bytes;
    int32_t multiplications_per_byte;
    bool shared_memory_is_cache, is_never_small, fits_the_estimates;
} architecture;

enum {
    VENDOR_APPLE = 0x106b,
    VENDOR_ARM = 0x13b5,
    VENDOR_INTEL = 0x8086,
    VENDOR_QUALCOMM = 0x5143
};
enum { DRIVER_HONEYKRISP = 26 };

static const architecture architectures[] = {
    /* GH100, in the H100 and the H200. */
    {.vendor = GPU_VENDOR_NVIDIA,
     .first_model = 0x2300,
     .models = 128,
     .multiplications_per_byte = 7,
     .fits_the_estimates = true},
    /* A thread has 128 registers, each as wide as the narrowest subgroup. */
    {.vendor = VENDOR_INTEL,
     .registers = 128,
     .busy_invocations = 512,
     .processor_registers = 128 * KIB},
    /* They count as integrated, and the least of them is as fast as a small card. */
    {.vendor = VENDOR_APPLE,
     .driver = (VkDriverId)DRIVER_HONEYKRISP,
     .registers = 128,
     .busy_invocations = 384,
     .processor_registers = 52 * KIB,
     .is_never_small = true},
    /* An invocation may have 192, but then only two waves run. */
    {.vendor = VENDOR_QUALCOMM,
     .registers = 96,
     .processor_registers = 32 * KIB,
     .processor_shared_bytes = 32 * KIB},
    {.vendor = VENDOR_ARM,
     .registers = 64,
     .processor_registers = 32 * KIB,
     .shared_memory_is_cache = true},
};

static void apply_architecture(const architecture *of, gpu_info *info) {
    const bool is_of_driver = of->driver && info->driver_id == (uint32_t)of->driver;
    if ((info->facts.vendor_id != of->vendor && !is_of_driver) ||
        (of->models && info->facts.model_id - of->first_model >= of->models))
        return;
#define TAKE(field) info->field = of->field ? of->field : info->field
    TAKE(registers);
    TAKE(busy_invocations);
    TAKE(processor_registers);
    TAKE(processor_shared_bytes);
    TAKE(multiplications_per_byte);
    TAKE(shared_memory_is_cache);
    TAKE(fits_the_estimates);
    info->may_be_small &= !of->is_never_small;
}

/* Lavapipe long gave every release the version 1, so only its text tells. 0 if that does not. */
static long mesa_release(const gpu_info *info) {
    const char *name = strstr(info->facts.driver, "Mesa ");
    return name ? strtol(name + strlen("Mesa "), NULL, 10) : 0;
}

void gpu_apply_quirks(gpu_info *info) {
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        apply_architecture(&architectures[i], info);
    for (size_t i = 0; i < COUNT_OF(quirks); i++) {
        if (info->driver_id != (uint32_t)quirks[i].driver ||
            (quirks[i].before_mesa && mesa_release(info) >= quirks[i].before_mesa))
            continue;
        info->loop_limit = MAX(info->loop_limit, quirks[i].loop_limit);
        info->packs_halves_to_nearest |= quirks[i].packs_halves_to_nearest;
        info->has_accurate_functions |= quirks[i].has_accurate_functions;
        info->fuses_products |= quirks[i].fuses_products;
        info->scales_divisors |= quirks[i].scales_divisors;
        info->may_keep_subnormals |= quirks[i].may_keep_subnormals;
        info->keeps_fragment_layouts |= quirks[i].keeps_fragment_layouts;
        info->fragments_lie_alike = info->keeps_fragment_layouts;
        if (quirks[i].accelerators.are_known)
            info->accelerators = quirks[i].accelerators;
        info->translates_to_metal |= quirks[i].translates_to_metal;
        info->stalls_on_unrolled_loops |= quirks[i].stalls_on_unrolled_loops;
        info->widens_subgroup_barriers |= quirks[i].widens_subgroup_barriers;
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
    common.extra_push_words = 0;
    common.processors = 64;
    common.registers = 128;
    common.busy_invocations = 256;
    common.processor_registers = common.processor_shared_bytes = 64 * KIB;
    common.multiplications_per_byte = 7;
    common.shared_memory_is_cache = false;
    common.keeps_subnormals = false;
    common.is_common = true;
    /* Each make of matrix unit adds in an order of its own. */
    common.features &= ~(uint32_t)(GPU_MATRICES | GPU_DOT_F16);
    common.matrix_shape_count = 0;
    common.accelerators = (gpu_accelerators){.are_known = true};
    return common;
}
