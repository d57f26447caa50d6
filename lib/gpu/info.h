/* What is known about a device without opening it, and which device to take. */
#ifndef GPU_INFO_H
#define GPU_INFO_H

#include "gpu/features.h"
#include <vkern/device.h>

/* The 128 bytes of push constants that every device has, and the 256 that most have. */
enum { GPU_PUSH_WORDS = 32, GPU_MOST_PUSH_WORDS = 64 };

enum { GPU_MAX_DEVICES = 64, GPU_MAX_MATRIX_SHAPES = 16, GPU_VENDOR_NVIDIA = 0x10de };

/* What modules declare of their arithmetic. Each field is a sum of the widths 16, 32 and 64. */
typedef struct gpu_float_controls {
    uint32_t keeps_special_values, rounds_to_nearest, keeps_subnormals;
} gpu_float_controls;

/* What speeds up products of 16-bit numbers. Some drivers list these on GPUs that lack them, or
 * that gain nothing. Each speed is a multiple of the plain kernels', or 0 if they stay unused. */
typedef struct gpu_accelerators {
    bool are_known; /* If not, see ops/matmul/accelerators.h. */
    double matrix_f16, matrix_bf16, dot_f16;
} gpu_accelerators;

/* An H100's. */
#define GPU_FASTEST_MATRIX_UNITS 6.6

typedef struct gpu_info {
    vkern_device_info facts;
    uint32_t features;          /* the optional ones that get enabled */
    uint32_t features_left_out; /* those that the driver lists, and this build cannot use */
    uint32_t driver_id;         /* a VkDriverId */
    uint64_t pci_address;       /* domain, bus, device and function, to sort by; 0 if unknown */
    uint64_t budget_bytes;      /* of facts.memory_bytes, when it was described; 0 if unknown */
    int32_t max_invocations;
    int32_t max_shared_bytes;
    int32_t max_groups_per_axis;
    int32_t extra_push_words; /* see gpu_push_words */
    int32_t max_allocations;
    int32_t loop_limit; /* iterations per invocation after which loops stop; 0 for no limit */
    gpu_float_controls float_controls;
    bool is_common;                /* see gpu_made_common */
    bool translates_to_metal;      /* by SPIRV-Cross, for Apple's compiler */
    bool packs_halves_to_nearest;  /* Vulkan leaves the rounding of packHalf2x16 open */
    bool has_accurate_functions;   /* Vulkan lets sin and cos be off by 2^-11 */
    bool fuses_products;           /* Vulkan lets fma round twice */
    bool scales_divisors;          /* in case they are subnormal, which is slow */
    bool may_keep_subnormals;      /* but for fma, though it does not promise to */
    bool keeps_subnormals;         /* An open device has shown that it does: see probes.c. */
    bool stalls_on_unrolled_loops; /* Its compiler can take minutes for one. */
    bool widens_subgroup_barriers; /* to the workgroup. Its subgroups run in lockstep. */

    /* The model of the hardware, from which families choose. See model.c and quirks.c. */
    int32_t processors; /* multiprocessors or compute units; a guess if the driver does not say */
    /* The most words that an invocation of the narrowest subgroup should take. More would spill, or
     * leave a processor fewer invocations than keep it busy. */
    int32_t registers, busy_invocations;
    int32_t processor_registers, processor_shared_bytes;
    int32_t multiplications_per_byte; /* in f32, while a byte moves to or from memory */
    bool shared_memory_is_cache;      /* and so no faster than other memory */
    bool fits_the_estimates;          /* The fallbacks were fitted to timings of this chip. */
    bool may_be_small; /* The driver did not count processors, and it is no graphics card. */
    bool keeps_fragment_layouts; /* Two shaders give an invocation the same part of a fragment. */
    bool fragments_lie_alike;    /* of 16 x 16: see probes.c. Until it is open, that is a hope. */
    gpu_accelerators accelerators;
    int32_t subgroup_size;                        /* the usual one */
    int32_t min_subgroup_size, max_subgroup_size; /* that a pipeline may require */
    int32_t max_subgroups;                        /* in a workgroup, if it requires a size */
    uint32_t subgroup_operations;                 /* VkSubgroupFeatureFlags */
    int matrix_shape_count;
    gpu_matrix_shape matrix_shapes[GPU_MAX_MATRIX_SHAPES];
} gpu_info;

static inline int32_t gpu_push_words(const gpu_info *info) {
    return GPU_PUSH_WORDS + info->extra_push_words;
}

static inline bool gpu_is_software(const gpu_info *info) {
    return info->facts.kind == VKERN_DEVICE_SOFTWARE;
}

/* Apple's compiler breaks barriers in workgroups of up to this many: MoltenVK's issue 2711. */
enum { GPU_SMALL_WORKGROUP = 32 };

static inline bool gpu_barriers_work(const gpu_info *info, int64_t invocations) {
    return !info->translates_to_metal || invocations > GPU_SMALL_WORKGROUP || invocations == 1;
}

/* For a shader with barriers. */
static inline bool gpu_allows_workgroup(const gpu_info *info, int64_t invocations) {
    return invocations <= info->max_invocations && gpu_barriers_work(info, invocations);
}

/* Whether a pipeline can have full subgroups of just this size. */
static inline bool gpu_offers_subgroups(const gpu_info *info, int32_t size) {
    return (info->features & GPU_FULL_SUBGROUPS) &&
           (size == info->subgroup_size ||
            ((info->features & GPU_SUBGROUP_CONTROL) && size >= info->min_subgroup_size &&
             size <= info->max_subgroup_size));
}

/* The same in such a workgroup. A size of 0 leaves the choice to the compiler. */
static inline bool gpu_allows_subgroups(const gpu_info *info, int32_t size, int64_t invocations) {
    return size == 0 ||
           (gpu_offers_subgroups(info, size) && invocations % size == 0 &&
            (size == info->subgroup_size || invocations / size <= info->max_subgroups));
}

/* The one that leaves each invocation the most registers; 0 if there is no choice. */
static inline int32_t gpu_narrowest_subgroup(const gpu_info *info) {
    const int32_t size = info->min_subgroup_size;
    return size < info->subgroup_size && gpu_offers_subgroups(info, size) ? size : 0;
}

/* Enough for kernels that load far ahead, and unroll their loops to do so. */
static inline bool gpu_has_many_registers(const gpu_info *info) {
    return info->registers >= 240;
}

bool gpu_can_shuffle(const gpu_info *info);

/* The size of subgroup for a kernel that adds up its lanes by shuffles; 0 if that does not pay. */
int32_t gpu_shuffling_subgroup(const gpu_info *info, int64_t invocations);

/* What each invocation should take at most, if a processor is to hold this many. */
static inline int32_t gpu_registers_for(const gpu_info *info, int64_t invocations) {
    const int64_t share = info->processor_registers / invocations;
    return share < info->registers ? (int32_t)share : info->registers;
}

/* The limit on loops by which to divide a long sum. That decides its order, so a common device has
 * the lowest of any driver. */
int32_t gpu_loop_limit_for_sums(const gpu_info *info);

/* The memory to size built-in problems by. Every budget is a little below its heap, and that must
 * not change the problems by which runs are compared. */
static inline uint64_t gpu_memory_for_problems(const gpu_info *info) {
    const uint64_t heap = info->facts.memory_bytes;
    return info->budget_bytes && info->budget_bytes < heap / 2 ? info->budget_bytes : heap;
}

typedef struct gpu_list {
    int count;
    gpu_info devices[GPU_MAX_DEVICES];
} gpu_list;

/* Between these two, listing and opening devices does not load the drivers anew each time. */
vkern_status gpu_hold_drivers(void);
void gpu_let_go_of_drivers(void);

/* The caller frees *list. */
vkern_status gpu_enumerate(gpu_list **list);

/* Of what tells one model, driver and set of features from another. */
uint64_t gpu_hash_of_identity(const gpu_info *info, uint64_t seed);

/* Those that the driver lists, at speeds that are typical where they work. */
gpu_accelerators gpu_hoped_accelerators(const gpu_info *info);

short_text gpu_accelerators_text(const gpu_accelerators *known);

/* Corrects what a driver is known to misreport. */
void gpu_apply_quirks(gpu_info *info);

/* The device as reproducible calls see it: with the limits that all devices share in place of its
 * own, so that the kernels chosen for it add in the same order everywhere. */
gpu_info gpu_made_common(const gpu_info *info);

/* `visible` is $CUDA_VISIBLE_DEVICES, or NULL if that is unset. It bars no software device. */
bool gpu_is_allowed(const gpu_list *list, int index, const char *visible);

/* All devices' indices, with the likely fastest first. */
void gpu_sort(const gpu_list *list, const char *visible, int order[GPU_MAX_DEVICES]);

/* Whether `wanted` is its index, its UUID or part of its name. */
bool gpu_answers_to(const gpu_info *device, const char *wanted);

/* The devices that may be taken unasked, best first: the usable real GPUs that `visible` allows,
 * or else the best software device. Fails if there are none. */
vkern_status gpu_rank(const gpu_list *list, const char *visible, int order[GPU_MAX_DEVICES],
                      int *count);

/* `wanted` is an index, a UUID or part of a name; NULL takes the best. */
vkern_status gpu_choose(const gpu_list *list, const char *wanted, const char *visible, int *index);

#endif
