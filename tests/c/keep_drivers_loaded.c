/* Linked into sanitized programs. Once a Vulkan driver is unloaded, what it still holds looks like
 * a leak, and has no name left for a suppression to match. Real leaks still show. */
#include <dlfcn.h>

__attribute__((visibility("default"))) int dlclose(void *handle) {
    (void)handle;
    return 0;
}
