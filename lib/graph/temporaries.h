/* Arrays that a function makes on its way, to be released together whichever way it ends. */
#ifndef GRAPH_TEMPORARIES_H
#define GRAPH_TEMPORARIES_H

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "graph/array.h"
#include <vkern/vkern.h>

/* All zeros is none. No function takes more than fit, since loops have sets of their own. */
typedef struct temporaries {
    int count;
    vkern_array *of[24];
} temporaries;

/* An output that is NULL. */
static inline vkern_array **temporary(temporaries *held) {
    held->of[held->count] = NULL;
    return &held->of[held->count++];
}

static inline vkern_status temporaries_release(temporaries *held, vkern_status status) {
    while (held->count > 0)
        vkern_array_release(held->of[--held->count]);
    return status;
}

/* These replace *array by a temporary. The first takes the same elements in another layout, moved
 * by `offset`, and the second copies them if no view has the shape. */
vkern_status temporary_view(temporaries *held, const vkern_array **array, int64_t offset,
                            const layout *as);
vkern_status temporary_reshape(temporaries *held, const vkern_array **array, const layout *shape);

/* Leaves an array that has the type already. */
vkern_status temporary_cast(temporaries *held, const vkern_array **array, vkern_dtype dtype);

/* Leaves one that is not complex. */
vkern_status temporary_conjugate(temporaries *held, const vkern_array **array);

/* Gives x as a result, by the rule for outputs. A new one is a handle on the same elements. */
vkern_status pass_on(const vkern_array *x, vkern_array **out);

/* Sets *made to a new row-major array of one value, which is deferred like any elementwise result.
 */
vkern_status make_filled(vkern_device *device, vkern_dtype dtype, const layout *shape, double value,
                         vkern_array **made);

vkern_reduce_options reducing(unsigned axes, bool keepdims);

/* Over all axes but 1, which holds the channels. */
static inline vkern_reduce_options reducing_to_channels(int ndim) {
    return reducing(((1U << ndim) - 1) & ~2U, true);
}

/* The expression with two casts filled in: WIDE to the type that arithmetic on `dtype` runs in, and
 * OWN back to `dtype`. */
short_text widening(const char *expression, vkern_dtype dtype);

#define OF(array) vkern_of_array(array)
#define REAL(value) vkern_of_real(value)
#define OPERANDS(...) (vkern_operand[]){__VA_ARGS__}, COUNT_OF(((vkern_operand[]){__VA_ARGS__}))

#endif
