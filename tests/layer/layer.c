/* The layer's place in the loader's chains, and its settings. */
#include "layer.h"

#include <stdarg.h>
#include <stdio.h>
#include <vulkan/vk_layer.h>

static pthread_mutex_t known_lock = PTHREAD_MUTEX_INITIALIZER;
static keyed *known;

static void remember(keyed *link, const void *handle) {
    pthread_mutex_lock(&known_lock);
    *link = (keyed){known, *(const void *const *)handle};
    known = link;
    pthread_mutex_unlock(&known_lock);
}

static void *look_up(const void *handle, bool forgets) {
    pthread_mutex_lock(&known_lock);
    keyed **at = &known;
    while ((*at)->key != *(const void *const *)handle)
        at = &(*at)->next;
    keyed *found = *at;
    if (forgets)
        *at = found->next;
    pthread_mutex_unlock(&known_lock);
    return found;
}

poor_instance *instance_of(const void *handle) {
    return look_up(handle, false);
}

poor_device *device_of(const void *handle) {
    return look_up(handle, false);
}

void complain(const char *format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "The poor device refuses %s\n", text);
}

static unsigned traits_named(const char *name, size_t length) {
    static const struct {
        const char *name;
        unsigned traits;
    } names[] = {
        {"limits", TRAIT_LIMITS},
        {"subgroups", TRAIT_SUBGROUPS},
        {"narrow-types", TRAIT_NARROW_TYPES},
        {"wide-types", TRAIT_WIDE_TYPES},
        {"coherence", TRAIT_COHERENCE},
        {"bus", TRAIT_BUS},
        {"timestamps", TRAIT_TIMESTAMPS},
        {"heap", TRAIT_HEAP},
        {"watchdog", TRAIT_WATCHDOG},
        {"budget", TRAIT_BUDGET},
        {"arithmetic", TRAIT_ARITHMETIC},
        {"moltenvk", TRAIT_MOLTENVK},
        {"stranger", TRAIT_STRANGER},
        {"card", TRAIT_CARD},
        /* Under another name, the driver would lose its own quirks. */
        {"all", ~(unsigned)(TRAIT_MOLTENVK | TRAIT_STRANGER | TRAIT_CARD)},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i].name) == length && strncmp(name, names[i].name, length) == 0)
            return names[i].traits;
    return 0;
}

double number_in(const char *variable, double otherwise) {
    const char *text = getenv(variable);
    return text && strtod(text, NULL) > 0 ? strtod(text, NULL) : otherwise;
}

static bool read_settings(poor_instance *instance) {
    instance->heap_bytes = (VkDeviceSize)(number_in("POOR_HEAP_MIB", 256) * MIB);
    instance->watchdog_seconds = number_in("POOR_WATCHDOG_SECONDS", 2);
    for (const char *at = getenv("POOR_TRAITS"); at && *at; at += *at == ',') {
        const size_t length = strcspn(at, ",");
        const unsigned traits = traits_named(at, length);
        if (!traits) {
            complain("the unknown trait '%.*s'", (int)length, at);
            return false;
        }
        instance->traits |= traits;
        at += length;
    }
    return true;
}

/* The loader's struct that leads to the next layer. It begins alike for instances and devices. */
static void *find_link(const void *chain, VkStructureType type) {
    const VkLayerDeviceCreateInfo *each = chain;
    while (each->sType != type || each->function != VK_LAYER_LINK_INFO)
        each = each->pNext;
    return (void *)each;
}

static VkResult CreateInstance(const VkInstanceCreateInfo *info,
                               const VkAllocationCallbacks *allocator, VkInstance *handle) {
    VkLayerInstanceCreateInfo *chain =
        find_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    const PFN_vkGetInstanceProcAddr find = chain->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    chain->u.pLayerInfo = chain->u.pLayerInfo->pNext;
    const PFN_vkCreateInstance create = (PFN_vkCreateInstance)find(NULL, "vkCreateInstance");
    poor_instance *instance = calloc(1, sizeof *instance);
    const VkResult result = !instance                  ? VK_ERROR_OUT_OF_HOST_MEMORY
                            : !read_settings(instance) ? VK_ERROR_INITIALIZATION_FAILED
                                                       : create(info, allocator, handle);
    if (result != VK_SUCCESS) {
        free(instance);
        return result;
    }
    instance->handle = *handle;
    instance->GetInstanceProcAddr = find;
#define FIND_IN_INSTANCE(name) instance->name = (PFN_vk##name)find(*handle, "vk" #name);
    INSTANCE_FUNCTIONS(FIND_IN_INSTANCE)
    remember(&instance->link, *handle);
    return VK_SUCCESS;
}

static void DestroyInstance(VkInstance handle, const VkAllocationCallbacks *allocator) {
    poor_instance *instance = look_up(handle, true);
    instance->DestroyInstance(handle, allocator);
    free(instance);
}

static void DestroyDevice(VkDevice handle, const VkAllocationCallbacks *allocator) {
    poor_device *device = look_up(handle, true);
    watchdog_stop(device);
    memory_stop(device);
    device->DestroyDevice(handle, allocator);
    free(device);
}

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDevice *handle) {
    poor_instance *instance = instance_of(physical);
    VkLayerDeviceCreateInfo *chain =
        find_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    const PFN_vkGetDeviceProcAddr find = chain->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    chain->u.pLayerInfo = chain->u.pLayerInfo->pNext;
    const PFN_vkCreateDevice create =
        (PFN_vkCreateDevice)instance->GetInstanceProcAddr(instance->handle, "vkCreateDevice");
    poor_device *device = calloc(1, sizeof *device);
    VkResult result = device ? features_check(instance, info) : VK_ERROR_OUT_OF_HOST_MEMORY;
    if (result == VK_SUCCESS)
        result = create(physical, info, allocator, handle);
    if (result != VK_SUCCESS) {
        free(device);
        return result;
    }
    device->handle = *handle;
    device->instance = instance;
    device->GetDeviceProcAddr = find;
#define FIND_IN_DEVICE(name) device->name = (PFN_vk##name)find(*handle, "vk" #name);
    DEVICE_FUNCTIONS(FIND_IN_DEVICE)
    remember(&device->link, *handle);
    memory_start(device, physical);
    result = watchdog_start(device, physical);
    if (result != VK_SUCCESS)
        DestroyDevice(*handle, allocator);
    return result;
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice handle, const char *name);
static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance handle, const char *name);

static PFN_vkVoidFunction hooked(const char *name, unsigned traits, PFN_vkVoidFunction next) {
    static const hook always[] = {HOOK(CreateInstance, 0),
                                  HOOK(DestroyInstance, 0),
                                  HOOK(GetInstanceProcAddr, 0),
                                  HOOK(CreateDevice, 0),
                                  HOOK(DestroyDevice, 0),
                                  HOOK(GetDeviceProcAddr, 0),
                                  {0}};
    static const hook *const lists[] = {always,       property_hooks, feature_hooks,
                                        memory_hooks, watchdog_hooks, shader_hooks};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const hook *each = lists[i]; each->name; each++) {
            /* What was an extension before it was core is also asked for under that name. */
            const size_t length = strlen(each->name);
            const bool is_named = strncmp(name, each->name, length) == 0 &&
                                  (!name[length] || strcmp(name + length, "KHR") == 0);
            if (is_named && (lists[i] == always || (next && (each->traits & traits))))
                return each->function;
        }
    return next;
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice handle, const char *name) {
    const poor_device *device = device_of(handle);
    const PFN_vkVoidFunction next = device->GetDeviceProcAddr(handle, name);
    return next ? hooked(name, device->instance->traits, next) : NULL;
}

static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance handle, const char *name) {
    const PFN_vkVoidFunction own = hooked(name, 0, NULL);
    if (own || !handle)
        return own;
    const poor_instance *instance = instance_of(handle);
    return hooked(name, instance->traits, instance->GetInstanceProcAddr(handle, name));
}

__attribute__((visibility("default"))) VkResult
vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *pVersionStruct) {
    pVersionStruct->loaderLayerInterfaceVersion = 2;
    pVersionStruct->pfnGetInstanceProcAddr = GetInstanceProcAddr;
    pVersionStruct->pfnGetDeviceProcAddr = GetDeviceProcAddr;
    pVersionStruct->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
