#ifndef KERNELS_LINE_SHAPE_H
#define KERNELS_LINE_SHAPE_H

#include <stdint.h>

/* A row-major array as three axes, of which the lines run along the middle one. */
typedef struct line_shape {
    int64_t outer, extent, inner;
} line_shape;

static inline line_shape line_shape_around(int ndim, const int64_t *shape, int axis) {
    line_shape around = {.outer = 1, .extent = shape[axis], .inner = 1};
    for (int other = 0; other < ndim; other++)
        if (other != axis)
            *(other < axis ? &around.outer : &around.inner) *= shape[other];
    return around;
}

#endif
