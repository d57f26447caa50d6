/* What the reduce and scan families share: how a configuration divides the lines along one axis
 * among workgroups. */
#ifndef KERNELS_LINES_H
#define KERNELS_LINES_H

#include "base/numbers.h"
#include "kernels/line_shape.h"
#include "select/family.h"

/* The parameters of both families. */
enum { WORKGROUP, VECTOR, LANES, UNROLL, STEPS };

static inline bool runs_along_rows(const line_shape *shape) {
    return shape->inner == 1;
}

/* The widest vector that divides the rows. A single row may end in part of one. */
static inline int32_t vector_for_rows(const line_shape *shape) {
    const int64_t row = !runs_along_rows(shape) ? shape->inner
                        : shape->outer > 1      ? shape->extent
                                                : 4;
    return row % 4 == 0 ? 4 : row % 2 == 0 ? 2 : 1;
}

/* How many loads each line takes, and how many vectors of lines there are. */
static inline int64_t loads_of(const line_shape *shape, int64_t vector) {
    return ceil_div(shape->extent, runs_along_rows(shape) ? vector : 1);
}

static inline int64_t columns_of(const line_shape *shape, int64_t vector) {
    return shape->outer * ceil_div(shape->inner, vector);
}

/* The loads of one line that a workgroup takes. */
static inline int64_t loads_in_split(const config *config) {
    return (int64_t)config->of[LANES] * config->of[UNROLL] * config->of[STEPS];
}

static inline int64_t splits_of(const line_shape *shape, const config *config) {
    return ceil_div(loads_of(shape, config->of[VECTOR]), loads_in_split(config));
}

static inline int64_t groups_of(const line_shape *shape, const config *config) {
    const int64_t slots = config->of[WORKGROUP] / config->of[LANES];
    return ceil_div(columns_of(shape, config->of[VECTOR]), slots) * splits_of(shape, config);
}

/* The partial results of very short splits would need about as much scratch memory as the input. */
static inline bool makes_headway(const line_shape *shape, const config *config) {
    return splits_of(shape, config) <= ceil_div(shape->extent, 8);
}

#endif
