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

extern const gpu_shader shader_scan_32, shader_scan_64;

void scan_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                 const operands *operands);

#endif
