/* Running sums and products. */
#ifndef VKERN_SCAN_H
#define VKERN_SCAN_H

#include <vkern/array.h>

/* Along one axis, where negative ones count from the last. The type is that of VKERN_SUM: integers
 * and bool give i64 or u64, which wrap, and 16-bit floats accumulate in f32. docs/sorting.md says
 * how the order of operations differs from a serial loop's. */
VKERN_API vkern_status vkern_cumsum(const vkern_array *array, int axis, vkern_array **out);
VKERN_API vkern_status vkern_cumprod(const vkern_array *array, int axis, vkern_array **out);

#endif
