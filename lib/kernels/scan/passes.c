#include "kernels/scan/passes.h"

/* As in shaders/scan/scan.comp. */
typedef enum pass_kind { PASS_WHOLE, PASS_TOTALS, PASS_CARRIED } pass_kind;

/* Only floating totals have second parts. */
typedef struct partials {
    gpu_span values, seconds;
} partials;

/* The problem's own scan, or that of the totals which the level below it leaves. */
typedef struct level {
    scan_problem scan;
    config config;
    bool of_totals;
    partials from, to, totals;
} level;

/* Each is at most an eighth as long as the last. */
enum { MAX_LEVELS = 12 };

bool scan_stages(const gpu_info *gpu, const scan_problem *scan, const config *config) {
    const line_shape shape = scan_shape_of(scan);
    return dtype_is_long(scan_out_dtype(scan)) && runs_along_rows(&shape) &&
           config->of[VECTOR] == 2 && config->of[UNROLL] > 1 && config->of[LANES] > 1 &&
           shared_bytes(scan, config, true) <= gpu->max_shared_bytes;
}

static void record_pass(gpu_job *job, const gpu_info *gpu, const level *level, pass_kind kind) {
    const scan_problem *scan = &level->scan;
    const config *config = &level->config;
    const line_shape shape = scan_shape_of(scan);
    const vkern_dtype in = scan->base.dtype, out = scan_out_dtype(scan);
    const int32_t constants[] = {config->of[WORKGROUP],
                                 config->of[VECTOR],
                                 config->of[LANES],
                                 config->of[UNROLL],
                                 scan->op == SCAN_PROD,
                                 runs_along_rows(&shape),
                                 (int32_t)sums_dtype(scan),
                                 (int32_t)in,
                                 __builtin_ctz((unsigned)dtype_bytes(in)),
                                 (int32_t)out,
                                 __builtin_ctz((unsigned)dtype_bytes(out)),
                                 level->of_totals,
                                 (int32_t)kind,
                                 kind != PASS_TOTALS && scan_stages(gpu, scan, config)};
    const uint32_t arguments[] = {(uint32_t)shape.extent, (uint32_t)shape.inner,
                                  (uint32_t)splits_of(&shape, config), (uint32_t)config->of[STEPS],
                                  (uint32_t)columns_of(&shape, config->of[VECTOR])};
    const partials carries = kind == PASS_CARRIED ? level->totals : (partials){0};
    const partials to = kind == PASS_TOTALS ? level->totals : level->to;
    job_dispatch(job,
                 &(gpu_dispatch){
                     .shader = dtype_is_double(out) ? &shader_scan_64 : &shader_scan_32,
                     .groups = groups_of(&shape, config),
                     .constants = constants,
                     .constant_bytes = sizeof constants,
                     .spans = (gpu_span[]){level->from.values, level->from.seconds, carries.values,
                                           carries.seconds, to.values, to.seconds},
                     .input_count = 4,
                     .output_count = 2,
                     .arguments = arguments,
                     .argument_bytes = sizeof arguments,
                 });
}

/* Gives a level whose lines are split its totals, and returns the level that scans them. */
static level level_above(gpu_job *job, const gpu_info *gpu, level *below, line_shape totals) {
    const vkern_dtype sums = sums_dtype(&below->scan);
    const int64_t count = totals.outer * totals.extent * totals.inner;
    below->totals.values = job_scratch(job, count * dtype_bytes(sums));
    if (second_part_bytes(&below->scan) > 0)
        below->totals.seconds = job_scratch(job, count * second_part_bytes(&below->scan));
    const scan_problem scan = scan_problem_of((scan_op)below->scan.op, sums, sums, totals);
    return (level){.scan = scan,
                   .config = scan_inner_config(gpu, &scan),
                   .of_totals = second_part_bytes(&scan) > 0,
                   .from = below->totals,
                   .to = below->totals};
}

void scan_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                 const operands *operands) {
    level levels[MAX_LEVELS];
    levels[0] = (level){.scan = *(const scan_problem *)problem,
                        .config = *config,
                        .from.values = operands->spans[0],
                        .to.values = operands->spans[1]};
    level *top = levels;
    for (;; top++) {
        line_shape totals = scan_shape_of(&top->scan);
        totals.extent = splits_of(&totals, &top->config);
        if (totals.extent == 1)
            break;
        top[1] = level_above(job, gpu, top, totals);
        record_pass(job, gpu, top, PASS_TOTALS);
    }
    record_pass(job, gpu, top, PASS_WHOLE);
    while (top > levels)
        record_pass(job, gpu, --top, PASS_CARRIED);
}
