/* How a configuration of the scan family turns into dispatches. */
#ifndef OPS_SCAN_PASSES_H
#define OPS_SCAN_PASSES_H

#include "base/numbers.h"
#include "ops/scan/scan.h"

enum { WORKGROUP, VECTOR, LANES, UNROLL, STEPS };

/* The bound on steps is what keeps the error of a long scan small. */
enum { MAX_STEPS = 64 };

static inline bool runs_along_rows(const scan_shape *shape) {
    return shape->inner == 1;
}

/* How many loads each line takes, and how many vectors of lines there are. */
static inline int64_t loads_of(const scan_shape *shape, int64_t vector) {
    return ceil_div(shape->extent, runs_along_rows(shape) ? vector : 1);
}

static inline int64_t columns_of(const scan_shape *shape, int64_t vector) {
    return shape->outer * ceil_div(shape->inner, vector);
}

static inline int64_t splits_of(const scan_shape *shape, const config *config) {
    return ceil_div(loads_of(shape, config->of[VECTOR]),
                    (int64_t)config->of[LANES] * config->of[UNROLL] * config->of[STEPS]);
}

static inline int64_t groups_of(const scan_shape *shape, const config *config) {
    const int64_t slots = config->of[WORKGROUP] / config->of[LANES];
    return ceil_div(columns_of(shape, config->of[VECTOR]), slots) * splits_of(shape, config);
}

static inline vkern_dtype sums_dtype(const scan_problem *scan) {
    return dtype_widened(scan_out_dtype(scan));
}

/* Whether partial results carry an exponent of their own. */
static inline bool is_scaled(const scan_problem *scan) {
    return scan->op == SCAN_PROD && !dtype_is_integer(sums_dtype(scan));
}

extern const gpu_shader shader_scan_32, shader_scan_64;

void scan_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                 const operands *operands);

#endif
