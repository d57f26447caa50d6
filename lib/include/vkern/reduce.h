/* Reductions over any axes. */
#ifndef VKERN_REDUCE_H
#define VKERN_REDUCE_H

#include <vkern/map.h>

typedef enum vkern_reduction {
    VKERN_SUM = 0,
    VKERN_PROD = 1,
    VKERN_MAX = 2,
    VKERN_MIN = 3,
    VKERN_MEAN = 4,
    VKERN_ARGMAX = 5,
    VKERN_ARGMIN = 6,
    VKERN_VAR = 7,
    VKERN_STD = 8,
    VKERN_ANY = 9,
    VKERN_ALL = 10
} vkern_reduction;

#define VKERN_ALL_AXES (-1)

typedef struct vkern_reduce_options {
    size_t size;
    int32_t axis_count;           /* default VKERN_ALL_AXES; 0 reduces nothing */
    int32_t axes[VKERN_MAX_DIMS]; /* in any order; negative ones count from the last */
    int32_t keepdims;             /* nonzero keeps reduced axes, with length 1; default 0 */
    int32_t rebroadcast;          /* nonzero repeats the result to the input's shape; default 0 */
    double correction;            /* var and std divide by the count less this; default 0 */
} vkern_reduce_options;

/* clang-format off */
#define VKERN_REDUCE_OPTIONS_INIT {sizeof(vkern_reduce_options), VKERN_ALL_AXES, {0}, 0, 0, 0.0}
/* clang-format on */

/* Reduces an array, with NumPy's results for NaN and for empty axes.
 *
 *                    floating     complex        integers and bool
 *   SUM, PROD        the same     the same       i64, which wraps; u64 for u8, u16 and u64
 *   MEAN             the same     the same       f64
 *   VAR, STD         the same     its real type  f64
 *   MAX, MIN         the same     refused        the same
 *   ARGMAX, ARGMIN   i64          refused        i64
 *   ANY, ALL         bool         bool           bool
 *
 * VKERN_ARGMAX and VKERN_ARGMIN give the position of the first extreme, or of the first NaN,
 * counted in row-major order over the reduced axes. The 16-bit types accumulate in f32.
 *
 * Sums are pairwise, so their error grows with the logarithm of the length. Subnormal elements
 * count, and no partial result overflows. The last bits may depend on the calls that share the
 * kernel. The same program gives the same bits for as long as the device, its driver and its
 * profile stay the same; see vkern_device_options.reproducible. */
VKERN_API vkern_status vkern_reduce(const vkern_array *array, vkern_reduction reduction,
                                    const vkern_reduce_options *options, vkern_array **out);

/* Reduces an expression, as for vkern_fuse, without storing it. */
VKERN_API vkern_status vkern_fuse_reduce(const char *expression, const vkern_operand *operands,
                                         size_t count, vkern_reduction reduction,
                                         const vkern_reduce_options *options, vkern_array **out);

#endif
