/* Moving elements by indices and by masks, in any type.
 *
 * Indices have any integer type, and negative ones count from the end, as do negative axes. One
 * that is out of range is found on the GPU. It touches no memory. VKERN_ERROR_INDEX then comes,
 * once to each thread, from a read of the result or of anything computed from it, or from a wait by
 * the thread that made the call. */
#ifndef VKERN_INDEX_H
#define VKERN_INDEX_H

#include <vkern/array.h>

/* Joins arrays that agree in all other axes. Their types promote. */
VKERN_API vkern_status vkern_concatenate(const vkern_array *const *arrays, size_t count, int axis,
                                         vkern_array **out);

/* numpy.roll, with a shift for each axis: elements move on by so many places, and wrap around. */
VKERN_API vkern_status vkern_roll(const vkern_array *array, const ptrdiff_t *shifts,
                                  vkern_array **out);

/* numpy.take: the indices' axes stand in place of `axis`. */
VKERN_API vkern_status vkern_gather(const vkern_array *array, const vkern_array *indices, int axis,
                                    vkern_array **out);

/* numpy.take_along_axis: the two have as many axes, and broadcast in all but `axis`. */
VKERN_API vkern_status vkern_gather_along(const vkern_array *array, const vkern_array *indices,
                                          int axis, vkern_array **out);

/* The reverse of vkern_gather. `values` has the target's type, and broadcasts to the shape that
 * gathering would give. Where an index repeats, vkern_scatter keeps the last value, and
 * vkern_scatter_add adds them all, in an order that is the same every time. */
VKERN_API vkern_status vkern_scatter(const vkern_array *values, const vkern_array *indices,
                                     int axis, vkern_array *target);
VKERN_API vkern_status vkern_scatter_add(const vkern_array *values, const vkern_array *indices,
                                         int axis, vkern_array *target);

/* numpy.ravel_multi_index, with negative indices too: turns `count` arrays of indices, which
 * broadcast, into i64 indices of the row-major array whose axes have these lengths. */
VKERN_API vkern_status vkern_ravel_indices(const vkern_array *const *indices, const size_t *lengths,
                                           size_t count, vkern_array **out);

/* Adds a last axis of length `classes`, which is 1 at the index and 0 elsewhere. */
VKERN_API vkern_status vkern_one_hot(const vkern_array *indices, size_t classes, vkern_dtype dtype,
                                     vkern_array **out);

/* The calls below wait for the device, to learn how many elements are chosen. */

/* i64 of shape (ndim, count): the coordinates of what is not zero, in row-major order. */
VKERN_API vkern_status vkern_nonzero(const vkern_array *array, vkern_array **out);

/* array[mask], where the bool mask has the shape of the array's first axes. They become one. */
VKERN_API vkern_status vkern_mask_read(const vkern_array *array, const vkern_array *mask,
                                       vkern_array **out);

/* target[mask] = values, which has the target's type and broadcasts to what reading would give.
 * It does not wait if the values are the same for all that is chosen. */
VKERN_API vkern_status vkern_mask_write(const vkern_array *values, const vkern_array *mask,
                                        vkern_array *target);

#endif
