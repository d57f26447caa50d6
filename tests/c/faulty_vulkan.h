#ifndef TESTS_FAULTY_VULKAN_H
#define TESTS_FAULTY_VULKAN_H

#define VK_NO_PROTOTYPES
#include <string.h>
#include <vulkan/vulkan_core.h>

/* In a function that has looked `name` up as `found`, and in a file that has a struct `real`. */
#define INTERCEPT(function)                                                                        \
    if (found && strcmp(name, "vk" #function) == 0) {                                              \
        real.function = (PFN_vk##function)found;                                                   \
        return (PFN_vkVoidFunction)(function);                                                     \
    }

/* With commas between them. It lasts until the thread's next call. */
const char *text_of(const VkSpecializationInfo *constants);

/* faulty_statistics.c: what stands for the function that was found. */
PFN_vkVoidFunction with_statistics(const char *name, PFN_vkVoidFunction found);

#endif
