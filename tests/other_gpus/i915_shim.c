/* Preloaded, it stands for the kernel's driver of an Intel GPU, so that Mesa's Vulkan driver starts
 * and compiles without the hardware. Debian has such shims for the other makers. Nothing executes.
 *
 *   I915_SHIM_MODEL=56a0   the PCI id of one of the models below
 */
#include <dlfcn.h>
#include <errno.h>
#include <i915_drm.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xf86drm.h>

#define EXPORT __attribute__((visibility("default")))

enum { VENDOR_INTEL = 0x8086, PAGE_BYTES = 4096, MOST_BUFFERS = 1 << 16 };
#define REGION_BYTES (UINT64_C(16) << 30)
#define FILE_BYTES (INT64_C(1) << 40)

static const struct model {
    uint16_t pci_id, subslices, units_in_a_subslice;
    bool is_discrete;
} models[] = {{0x56a0, 32, 16, true}, {0xe20b, 20, 8, true}, {0x9a49, 6, 16, false}};

static const struct model *model;

/* The device's node is a sparse file in memory, and each buffer is a part of that file. */
static struct stat node;
static char node_path[32];
static uint64_t buffer_offsets[MOST_BUFFERS];
static _Atomic uint64_t file_end = PAGE_BYTES;
static _Atomic uint32_t last_handle;

__attribute__((constructor)) static void start(void) {
    const char *named = getenv("I915_SHIM_MODEL");
    for (size_t i = 0; named && i < sizeof models / sizeof *models; i++)
        model = models[i].pci_id == strtol(named, NULL, 16) ? &models[i] : model;
    const int file = memfd_create("i915", MFD_CLOEXEC);
    if (!model || file < 0 || ftruncate(file, FILE_BYTES) != 0 || fstat(file, &node) != 0) {
        fputs("The i915 shim does not know that model, or has no memory\n", stderr);
        _exit(1);
    }
    snprintf(node_path, sizeof node_path, "/proc/self/fd/%d", file);
}

/* libdrm would look in /dev and /sys for these. */

static drmDevicePtr describe_device(void) {
    static char *nodes[DRM_NODE_MAX] = {[DRM_NODE_RENDER] = node_path};
    static drmPciBusInfo bus = {.dev = 2};
    static drmPciDeviceInfo pci = {.vendor_id = VENDOR_INTEL, .revision_id = 8};
    static drmDevice device = {nodes, 1 << DRM_NODE_RENDER, DRM_BUS_PCI, {&bus}, {&pci}};
    pci.device_id = model->pci_id;
    return &device;
}

EXPORT int drmGetDevices2(uint32_t flags, drmDevicePtr devices[], int max_devices) {
    (void)flags;
    if (devices && max_devices > 0)
        devices[0] = describe_device();
    return 1;
}

EXPORT int drmGetDevice2(int fd, uint32_t flags, drmDevicePtr *device) {
    (void)fd, (void)flags;
    *device = describe_device();
    return 0;
}

EXPORT void drmFreeDevice(drmDevicePtr *device) {
    (void)device;
}

EXPORT void drmFreeDevices(drmDevicePtr devices[], int count) {
    (void)devices, (void)count;
}

EXPORT drmVersionPtr drmGetVersion(int fd) {
    (void)fd;
    static char name[] = "i915", none[] = "";
    static drmVersion version = {1, 6, 0, sizeof name - 1, name, 0, none, 0, none};
    return &version;
}

EXPORT void drmFreeVersion(drmVersionPtr version) {
    (void)version;
}

static void *pointer_in(uint64_t field) {
    return (void *)(uintptr_t)field; /* NOLINT(performance-no-int-to-ptr) */
}

/* Each of these fills in the answer unless it is NULL, and returns its length. */

static size_t tell_engines(struct drm_i915_query_engine_info *answer) {
    if (answer)
        answer->num_engines = 1; /* one of class 0, which renders */
    return sizeof *answer + sizeof *answer->engines;
}

static size_t tell_regions(struct drm_i915_query_memory_regions *answer) {
    const uint16_t count = 1 + model->is_discrete;
    for (uint16_t i = 0; answer && i < count; i++) {
        answer->num_regions = count;
        answer->regions[i] = (struct drm_i915_memory_region_info){
            .region.memory_class = i ? I915_MEMORY_CLASS_DEVICE : I915_MEMORY_CLASS_SYSTEM,
            .probed_size = REGION_BYTES,
            .unallocated_size = REGION_BYTES,
            .rsvd1 = {REGION_BYTES, REGION_BYTES}}; /* of each, the part that the host sees */
    }
    return sizeof *answer + count * sizeof *answer->regions;
}

/* Masks of bits: for the one slice, for its subslices, and for the units of each. */
static size_t tell_topology(struct drm_i915_query_topology_info *answer) {
    const uint16_t subslice_bytes = (uint16_t)((model->subslices + 7) / 8);
    const uint16_t unit_bytes = model->units_in_a_subslice / 8;
    const size_t all_unit_bytes = (size_t)model->subslices * unit_bytes;
    if (answer) {
        *answer = (struct drm_i915_query_topology_info){.max_slices = 1,
                                                        .max_subslices = model->subslices,
                                                        .max_eus_per_subslice =
                                                            model->units_in_a_subslice,
                                                        .subslice_offset = 1,
                                                        .subslice_stride = subslice_bytes,
                                                        .eu_offset = 1 + subslice_bytes,
                                                        .eu_stride = unit_bytes};
        answer->data[0] = 1;
        for (int i = 0; i < model->subslices; i++)
            answer->data[1 + i / 8] |= (uint8_t)(1 << i % 8);
        memset(answer->data + answer->eu_offset, 0xff, all_unit_bytes);
    }
    return sizeof *answer + 1 + subslice_bytes + all_unit_bytes;
}

static int32_t answer_query(const struct drm_i915_query_item *item) {
    void *answer = item->length > 0 ? pointer_in(item->data_ptr) : NULL;
    switch (item->query_id) {
    case DRM_I915_QUERY_ENGINE_INFO:
        return (int32_t)tell_engines(answer);
    case DRM_I915_QUERY_MEMORY_REGIONS:
        return (int32_t)tell_regions(answer);
    case DRM_I915_QUERY_TOPOLOGY_INFO:
    case DRM_I915_QUERY_GEOMETRY_SUBSLICES:
        return (int32_t)tell_topology(answer);
    default:
        return -EINVAL;
    }
}

static void answer_queries(const struct drm_i915_query *all) {
    struct drm_i915_query_item *items = pointer_in(all->items_ptr);
    for (uint32_t i = 0; i < all->num_items; i++)
        items[i].length = answer_query(&items[i]);
}

static void tell_parameter(const drm_i915_getparam_t *asked) {
    *asked->value = asked->param == I915_PARAM_CHIPSET_ID         ? model->pci_id
                    : asked->param == I915_PARAM_MMAP_GTT_VERSION ? 4
                    : asked->param == I915_PARAM_CS_TIMESTAMP_FREQUENCY
                        ? 19200000
                        : asked->param != I915_PARAM_PERF_REVISION;
}

static void tell_of_context(struct drm_i915_gem_context_param *asked) {
    asked->value = asked->param == I915_CONTEXT_PARAM_GTT_SIZE ? UINT64_C(1) << 48 : 0;
}

static void create_buffer(struct drm_i915_gem_create *buffer) {
    buffer->handle = ++last_handle;
    buffer_offsets[buffer->handle % MOST_BUFFERS] =
        atomic_fetch_add(&file_end, (buffer->size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES);
}

static void locate_buffer(struct drm_i915_gem_mmap_offset *buffer) {
    buffer->offset = buffer_offsets[buffer->handle % MOST_BUFFERS];
}

/* Whatever has no answer here succeeds, and does nothing. */
static int serve(uint32_t request, void *argument) {
    switch (request) {
    case DRM_IOCTL_GET_CAP:
        ((struct drm_get_cap *)argument)->value = 1;
        return 0;
    case DRM_IOCTL_I915_GETPARAM:
        tell_parameter(argument);
        return 0;
    case DRM_IOCTL_I915_QUERY:
        answer_queries(argument);
        return 0;
    case DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM:
        tell_of_context(argument);
        return 0;
    case DRM_IOCTL_I915_GEM_CREATE:
    case DRM_IOCTL_I915_GEM_CREATE_EXT: /* Both structs begin alike. */
        create_buffer(argument);
        return 0;
    case DRM_IOCTL_I915_GEM_MMAP_OFFSET:
        locate_buffer(argument);
        return 0;
    case DRM_IOCTL_I915_GEM_USERPTR:
        ((struct drm_i915_gem_userptr *)argument)->handle = ++last_handle;
        return 0;
    case DRM_IOCTL_I915_GEM_VM_CREATE:
        ((struct drm_i915_gem_vm_control *)argument)->vm_id = 1;
        return 0;
    case DRM_IOCTL_I915_GEM_CONTEXT_CREATE:
    case DRM_IOCTL_I915_GEM_CONTEXT_CREATE_EXT:
    case DRM_IOCTL_SYNCOBJ_CREATE: /* Each struct begins with the handle. */
        *(uint32_t *)argument = ++last_handle;
        return 0;
    default:
        break;
    }
    /* Mesa tells a real shim by the last request. An exported buffer would be given descriptor 0.
     */
    if (request != DRM_IOCTL_PRIME_HANDLE_TO_FD && _IOC_NR(request) != DRM_COMMAND_END - 1)
        return 0;
    errno = EINVAL;
    return -1;
}

EXPORT int ioctl(int fd, unsigned long request, ...) {
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    struct stat file;
    if (fstat(fd, &file) == 0 && file.st_dev == node.st_dev && file.st_ino == node.st_ino)
        return serve((uint32_t)request, argument);
    int (*next)(int, unsigned long, ...) = NULL;
    const void *symbol = dlsym(RTLD_NEXT, "ioctl");
    memcpy(&next, &symbol, sizeof next);
    return next(fd, request, argument);
}
