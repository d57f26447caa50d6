/* Sorting, and what is built on it. docs/sorting.md has the details. */
#ifndef VKERN_SORT_H
#define VKERN_SORT_H

#include <vkern/random.h>
#include <vkern/reduce.h>

typedef struct vkern_sort_options {
    size_t size;
    int32_t axis;       /* default -1, the last */
    int32_t descending; /* default 0 */
} vkern_sort_options;

/* clang-format off */
#define VKERN_SORT_OPTIONS_INIT {sizeof(vkern_sort_options), -1, 0}
/* clang-format on */

/* Of any type that is not complex. Equal elements keep their order, in either direction. NaN counts
 * as the largest value, and the two zeros as equal. vkern_argsort gives i64. */
VKERN_API vkern_status vkern_sort(const vkern_array *array, const vkern_sort_options *options,
                                  vkern_array **out);
VKERN_API vkern_status vkern_argsort(const vkern_array *array, const vkern_sort_options *options,
                                     vkern_array **out);

/* NumPy's linear quantiles over the options' axes, for `count` levels from 0 to 1. The result's
 * first axis is that of the levels. A NaN gives NaN, and infinities count as values. Integers and
 * bool give f64. An empty axis is refused. */
VKERN_API vkern_status vkern_quantile(const vkern_array *array, const double *levels, size_t count,
                                      const vkern_reduce_options *options, vkern_array **out);

/* i64 of the values' shape: where each would go in the sorted vector, before the elements that it
 * equals or after them. */
VKERN_API vkern_status vkern_searchsorted(const vkern_array *sorted, const vkern_array *values,
                                          bool goes_after, vkern_array **out);

/* Sets *values to the distinct elements in order, among which each NaN is one unless `joins_nans`.
 * The other three may be NULL, and are set to i64: where each value first occurs in row-major
 * order, which value each element is, and how often each occurs. It waits for the device. */
VKERN_API vkern_status vkern_unique(const vkern_array *array, bool joins_nans, vkern_array **values,
                                    vkern_array **indices, vkern_array **inverse,
                                    vkern_array **counts);

/* 0 to count - 1 in an integer type that holds them, with every order equally likely. It draws four
 * words, unless count is 0 or the call is refused. */
VKERN_API vkern_status vkern_random_permutation(vkern_generator *generator, vkern_dtype dtype,
                                                size_t count, vkern_array **out);

/* The array with one axis in the order that vkern_random_permutation would give. An empty array
 * draws nothing. */
VKERN_API vkern_status vkern_random_shuffle(vkern_generator *generator, const vkern_array *array,
                                            int axis, vkern_array **out);

#endif
