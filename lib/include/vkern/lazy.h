/* Elementwise results that are computed when they are needed, as docs/graph.md describes.
 *
 * A lazy stands for the values that its operands had when it was made: any call that writes to one
 * of those arrays computes it first, and so do vkern_device_flush and the calls that wait for the
 * device. The result of vkern_map is deferred in the same way, unless it reads memory that is
 * wrapped, located or mapped.
 *
 * One that cannot be computed, as for lack of memory, stays as it is. It fails the calls that need
 * it computed, and the flushes and waits of the thread that made it.
 */
#ifndef VKERN_LAZY_H
#define VKERN_LAZY_H

#include <vkern/reduce.h>

/* As vkern_map and vkern_cast, with the same refusals at once. Some operand must be an array or a
 * lazy. They set *lazy, which keeps the operands alive, and which the caller releases. */
VKERN_API vkern_status vkern_lazy_map(vkern_op op, const vkern_operand *operands, size_t count,
                                      vkern_lazy **lazy);
VKERN_API vkern_status vkern_lazy_cast(vkern_operand source, vkern_dtype dtype, vkern_lazy **lazy);

VKERN_API void vkern_lazy_release(vkern_lazy *lazy);

/* These compute nothing, and are as their namesakes for arrays. */
VKERN_API vkern_device *vkern_lazy_device(const vkern_lazy *lazy);
VKERN_API vkern_dtype vkern_lazy_dtype(const vkern_lazy *lazy);
VKERN_API int vkern_lazy_ndim(const vkern_lazy *lazy);
VKERN_API const size_t *vkern_lazy_shape(const vkern_lazy *lazy);

/* Computes it, unless that has happened, and sets *array to a new handle on its row-major elements,
 * which the caller releases. From then on the lazy stands for that array, and sees writes to it. */
VKERN_API vkern_status vkern_lazy_compute(vkern_lazy *lazy, vkern_array **array);

/* As vkern_reduce, in the kernel that computes the elements. */
VKERN_API vkern_status vkern_lazy_reduce(vkern_lazy *lazy, vkern_reduction reduction,
                                         const vkern_reduce_options *options, vkern_array **out);

#endif
