/* What the environment chooses. */
#include "os/process.h"
#include "os/system.h"

const char *os_setting(const char *name) {
    const char *value = os_environment(name);
    return value && *value ? value : NULL;
}

bool os_switch(const char *name, bool if_unset) {
    static const char *const refusals[] = {"0", "off", "no", "false"};
    const char *value = os_setting(name);
    for (size_t i = 0; value && i < sizeof refusals / sizeof *refusals; i++)
        if (strlen(value) == strlen(refusals[i]) && text_starts_with_folded(value, refusals[i]))
            return false;
    return value || if_unset;
}

os_function os_load_vulkan_function(const char *name) {
    const char *chosen = os_setting("VKERN_VULKAN_LIBRARY");
    os_function function = system_load_function(chosen ? chosen : system_vulkan_libraries[0], name);
    if (function)
        return function;
    char cause[ERROR_MESSAGE_BYTES];
    snprintf(cause, sizeof cause, "%s", vkern_last_error());
    for (const char *const *other = system_vulkan_libraries + 1; !chosen && *other; other++)
        if ((function = system_load_function(*other, name)))
            return function;
    error_set("cannot open the Vulkan loader (%s); %s", cause, system_vulkan_advice);
    return NULL;
}
