/* Running kernels of your own. docs/kernels.md says how to write, describe and tune one. */
#ifndef VKERN_KERNEL_H
#define VKERN_KERNEL_H

#include <vkern/array.h>

/* CMake's vkern_add_kernel defines one of these. A device copies a kernel when it first sees it,
 * and keeps that copy until it is closed. */
typedef struct vkern_kernel {
    size_t size;
    const char *description; /* the text of its JSON file */
    const uint32_t *spirv;
    size_t spirv_bytes;
} vkern_kernel;

#define VKERN_KERNEL_INIT                                                                          \
    { sizeof(vkern_kernel), NULL, NULL, 0 }

/* Runs the kernel in order with the device's other calls: with the winner of the nearest tuned
 * problem, or else with the declared default.
 *
 * Each list is in the description's order. `inputs` are the buffers that it only reads, and
 * `outputs` the others. Each output follows the rule for outputs, but one that is also read must
 * exist, and no two may overlap. The sizes follow from the arrays' shapes. Any view will do: the
 * shader sees row-major memory that starts on 16 bytes, and no output overlaps an input. */
VKERN_API vkern_status vkern_kernel_run(vkern_device *device, const vkern_kernel *kernel,
                                        const vkern_array *const *inputs, size_t input_count,
                                        const double *scalars, size_t scalar_count,
                                        vkern_array **outputs, size_t output_count);

#endif
