/* How a configuration of the scan family turns into dispatches. */
#ifndef KERNELS_SCAN_PASSES_H
#define KERNELS_SCAN_PASSES_H

#include "kernels/lines.h"
#include "kernels/scan/scan.h"

/* The bound on steps is what keeps the error of a long scan small. */
enum { MAX_STEPS = 64 };

static inline vkern_dtype sums_dtype(const scan_problem *scan) {
    return dtype_widened(scan_out_dtype(scan));
}

/* Of a partial result's second part: see scan_partials.glsl. */
static inline int64_t second_part_bytes(const scan_problem *scan) {
    const vkern_dtype sums = sums_dtype(scan);
    return dtype_is_integer(sums) ? 0 : dtype_bytes(scan->op == SCAN_PROD ? VKERN_I64 : sums);
}

/* Of the tree, and of the vectors that are staged beside it: one stands in for none. */
static inline int64_t shared_bytes(const scan_problem *scan, const config *config, bool staged) {
    const line_shape shape = scan_shape_of(scan);
    const int64_t node = round_up(dtype_bytes(sums_dtype(scan)) + second_part_bytes(scan), 8) *
                         (runs_along_rows(&shape) ? 1 : config->of[VECTOR]);
    const int64_t vectors = staged ? config->of[WORKGROUP] * config->of[UNROLL] * 9 / 8 : 1;
    return round_up(config->of[WORKGROUP] * 4 / 3 * node, 16) + 16 * vectors;
}

/* Whether neighbouring lanes exchange their results before they store them: see scan.comp. */
bool scan_stages(const gpu_info *gpu, const scan_problem *scan, const config *config);

extern const gpu_shader shader_scan_32, shader_scan_64;

void scan_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                 const operands *operands);

#endif
