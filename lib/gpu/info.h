/* What is known about a device without opening it, and which device to take. */
#ifndef GPU_INFO_H
#define GPU_INFO_H

#include "gpu/features.h"
#include <vkern/device.h>

enum { GPU_MAX_DEVICES = 64, GPU_MAX_MATRIX_SHAPES = 16, GPU_VENDOR_NVIDIA = 0x10de };

/* What modules declare of their arithmetic. Each field is a sum of the widths 16, 32 and 64. */
typedef struct gpu_float_controls {
    uint32_t keeps_special_values, rounds_to_nearest, keeps_subnormals;
} gpu_float_controls;

typedef struct gpu_info {
    vkern_device_info facts;
    uint32_t features;          /* the optional ones that get enabled; part of the identity */
    uint32_t features_left_out; /* those that the driver lists, and this build cannot use */
    uint32_t driver_id;         /* a VkDriverId */
    uint64_t pci_address;       /* domain, bus, device and function, to sort by; 0 if unknown */
    uint64_t budget_bytes;      /* of facts.memory_bytes, when it was described; 0 if unknown */
    int32_t max_invocations;
    int32_t max_shared_bytes;
    int32_t max_groups_per_axis;
    int32_t max_allocations;
    int32_t loop_limit; /* iterations per invocation after which loops stop; 0 for no limit */
    bool is_common;     /* see gpu_made_common */
    gpu_float_controls float_controls;
    bool translates_to_metal;     /* by SPIRV-Cross, for Apple's compiler */
    bool packs_halves_to_nearest; /* Vulkan leaves the rounding of packHalf2x16 open */
    bool has_accurate_functions;  /* Vulkan lets sin and cos be off by 2^-11 */
    bool trusts_matrix_units; /* Some drivers list them on GPUs that lack them, or gain nothing. */
    bool fits_the_estimates;  /* The fallbacks were fitted to timings of this chip. */
    int32_t processors; /* multiprocessors or compute units; a guess if the driver does not say */
    bool may_be_small;  /* It did not say, and the device is no graphics card. */
    int32_t subgroup_size;
    uint32_t subgroup_operations; /* VkSubgroupFeatureFlags */
    int matrix_shape_count;
    gpu_matrix_shape matrix_shapes[GPU_MAX_MATRIX_SHAPES];
} gpu_info;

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

/* The caller frees *list. */
vkern_status gpu_enumerate(gpu_list **list);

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
