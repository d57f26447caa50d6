#include "kernels/user/kept.h"

#include "base/sized.h"

/* By content, since the caller's memory may since have come to hold another. */
static bool is_copy_of(const user_kernel *kernel, const vkern_kernel *given) {
    return kernel->shader.bytes == given->spirv_bytes &&
           strcmp(kernel->description, given->description) == 0 &&
           memcmp(kernel->shader.words, given->spirv, given->spirv_bytes) == 0;
}

/* A program may make ever new kernels. Many go at once, since selection then starts afresh. */
static void drop_least_recent(kept_kernels *kept, gpu *gpu, selector *selector, size_t count) {
    enum { MOST_KEPT = 1024 };
    size_t place = 0;
    for (user_kernel **link = &kept->newest; count > MOST_KEPT && *link; place++) {
        user_kernel *each = *link;
        if (place < MOST_KEPT * 3 / 4 || each->holders > 0) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        each->next = NULL;
        selector_forget(selector, &each->family);
        gpu_forget_shader(gpu, &each->shader);
        user_kernels_destroy(each);
    }
}

void user_kernel_let_go(const user_kernel *kernel) {
    if (kernel)
        ((user_kernel *)kernel)->holders--;
}

vkern_status user_kernel_on(kept_kernels *kept, gpu *gpu, selector *selector,
                            const vkern_kernel *given, const user_kernel **found) {
    vkern_kernel known = VKERN_KERNEL_INIT;
    TRY(sized_read("kernel", given, SIZE_THROUGH(vkern_kernel, spirv_bytes), &known));
    if (!known.description || !known.spirv)
        return FAIL(VKERN_ERROR_ARGUMENT, "the kernel, its description or its spirv is NULL");
    os_lock(&kept->lock);
    user_kernel **link = &kept->newest;
    size_t count = 1;
    for (; *link && !is_copy_of(*link, &known); count++)
        link = &(*link)->next;
    const vkern_status status =
        *link ? VKERN_OK
              : user_kernel_create(known.description, known.spirv, known.spirv_bytes, link);
    user_kernel *kernel = *link;
    *found = kernel;
    if (kernel) {
        *link = kernel->next;
        kernel->next = kept->newest;
        kept->newest = kernel;
        kernel->holders++;
        drop_least_recent(kept, gpu, selector, count);
    }
    os_unlock(&kept->lock);
    return status;
}
