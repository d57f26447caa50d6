/* The user's kernels that have run on a device. Its pipelines and choices point into them. */
#ifndef KERNELS_USER_KEPT_H
#define KERNELS_USER_KEPT_H

#include "kernels/user/user.h"
#include "os/thread.h"
#include "select/selector.h"

typedef struct kept_kernels {
    os_mutex lock;
    user_kernel *newest;
} kept_kernels;

/* The device's copy, which is made if there is none. It stays at least until the caller lets go. */
vkern_status user_kernel_on(kept_kernels *kept, gpu *gpu, selector *selector,
                            const vkern_kernel *given, const user_kernel **found);
void user_kernel_let_go(const user_kernel *kernel);

#endif
