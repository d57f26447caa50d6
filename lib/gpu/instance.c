#include "gpu/vk.h"

#include "base/numbers.h"
#include "os/process.h"
#include "os/thread.h"

static os_mutex instance_lock = OS_MUTEX_INIT;
static vk_instance shared_instance;
static int holders;

const char *vk_result_name(VkResult result) {
#define NAME_CASE(name)                                                                            \
    case name:                                                                                     \
        return #name
    switch (result) {
        NAME_CASE(VK_ERROR_OUT_OF_HOST_MEMORY);
        NAME_CASE(VK_ERROR_OUT_OF_DEVICE_MEMORY);
        NAME_CASE(VK_ERROR_INITIALIZATION_FAILED);
        NAME_CASE(VK_ERROR_DEVICE_LOST);
        NAME_CASE(VK_ERROR_MEMORY_MAP_FAILED);
        NAME_CASE(VK_ERROR_LAYER_NOT_PRESENT);
        NAME_CASE(VK_ERROR_EXTENSION_NOT_PRESENT);
        NAME_CASE(VK_ERROR_FEATURE_NOT_PRESENT);
        NAME_CASE(VK_ERROR_INCOMPATIBLE_DRIVER);
        NAME_CASE(VK_ERROR_TOO_MANY_OBJECTS);
    default:
        return "an unknown error";
    }
}

static vkern_status fail_without_driver(const char *symptom) {
    return FAIL(VKERN_ERROR_NO_VULKAN,
                "no Vulkan driver works here (%s); install the GPU's driver, or Mesa's lavapipe to "
                "run on the CPU",
                symptom);
}

static vkern_status create_handle(PFN_vkGetInstanceProcAddr find, VkInstance *handle) {
    const PFN_vkCreateInstance create = (PFN_vkCreateInstance)find(NULL, "vkCreateInstance");
    if (!create)
        return FAIL(VKERN_ERROR_NO_VULKAN, "the Vulkan loader has no vkCreateInstance");
    const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .pEngineName = "vkern",
                                           .apiVersion = VK_API_VERSION_1_2};
    const VkInstanceCreateInfo plain = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                        .pApplicationInfo = &application};
    VkResult result = VK_ERROR_EXTENSION_NOT_PRESENT;
#ifdef VK_KHR_portability_enumeration /* Without it, MoltenVK is not listed. */
    const char *const extension = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
    VkInstanceCreateInfo portable = plain;
    portable.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    portable.enabledExtensionCount = 1;
    portable.ppEnabledExtensionNames = &extension;
    result = create(&portable, NULL, handle);
#endif
    if (result == VK_ERROR_EXTENSION_NOT_PRESENT)
        result = create(&plain, NULL, handle);
    if (result == VK_SUCCESS || result == VK_ERROR_OUT_OF_HOST_MEMORY ||
        result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
        return vk_check(result, "vkCreateInstance");
    return fail_without_driver(vk_result_name(result));
}

static vkern_status find_functions_and_devices(PFN_vkGetInstanceProcAddr find,
                                               vk_instance *instance) {
    instance->GetInstanceProcAddr = find;
    bool complete = true;
#define FIND_FUNCTION(name)                                                                        \
    instance->name = (PFN_vk##name)find(instance->handle, "vk" #name);                             \
    complete &= instance->name != NULL;
    INSTANCE_FUNCTIONS(FIND_FUNCTION)
    if (!complete)
        return FAIL(VKERN_ERROR_NO_VULKAN,
                    "the Vulkan loader or instance is older than Vulkan 1.2");
    instance->device_count = GPU_MAX_DEVICES;
    const VkResult result = instance->EnumeratePhysicalDevices(
        instance->handle, &instance->device_count, instance->devices);
    if (result != VK_ERROR_INITIALIZATION_FAILED) /* the loader's answer if no driver has one */
        TRY(vk_check(result, "vkEnumeratePhysicalDevices"));
    if (result < VK_SUCCESS || instance->device_count == 0)
        return fail_without_driver("none has a device");
    return VKERN_OK;
}

static vkern_status open_loader(PFN_vkGetInstanceProcAddr *find) {
    *find = (PFN_vkGetInstanceProcAddr)os_load_vulkan_function("vkGetInstanceProcAddr");
    return *find ? VKERN_OK : VKERN_ERROR_NO_VULKAN;
}

vkern_status vk_instance_borrow(VkInstance handle, PFN_vkGetInstanceProcAddr find,
                                vk_instance *instance) {
    if (!find)
        TRY(open_loader(&find));
    instance->handle = handle;
    return find_functions_and_devices(find, instance);
}

static vkern_status create_instance(vk_instance *instance) {
    PFN_vkGetInstanceProcAddr find = NULL;
    TRY(open_loader(&find));
    TRY(create_handle(find, &instance->handle));
    os_keep_drivers_loaded();
    const vkern_status status = find_functions_and_devices(find, instance);
    if (status != VKERN_OK && instance->DestroyInstance)
        instance->DestroyInstance(instance->handle, NULL);
    return status;
}

vkern_status vk_instance_acquire(const vk_instance **instance) {
    os_lock(&instance_lock);
    const vkern_status status = holders > 0 ? VKERN_OK : create_instance(&shared_instance);
    if (status == VKERN_OK) {
        holders++;
        *instance = &shared_instance;
    }
    os_unlock(&instance_lock);
    return status;
}

void vk_instance_release(void) {
    os_lock(&instance_lock);
    if (--holders == 0) {
        os_hold_thread_exits(); /* The loader unloads the driver, whose code they may be in. */
        shared_instance.DestroyInstance(shared_instance.handle, NULL);
        os_allow_thread_exits();
    }
    os_unlock(&instance_lock);
}

vkern_status gpu_hold_drivers(void) {
    return vk_instance_acquire(&(const vk_instance *){NULL});
}

void gpu_let_go_of_drivers(void) {
    vk_instance_release();
}
