/* The dispatches of a plan: copies of the operands, the products, and the sum of their parts. */
#include "kernels/matmul/plan.h"

#include "base/numbers.h"
#include "kernels/product/counters.h"

extern const gpu_shader shader_matmul_finish_16, shader_matmul_finish_32, shader_matmul_finish_64;

void record_finish(gpu_job *job, const product *of, const matrix *partials, int64_t count) {
    const int32_t workgroup = 128, lanes = (int32_t)MIN(floor_pow2(count / 4), 16);
    const kernel finish = {.shader = MATMUL_BUILD_FOR(of->of[MATRIX_C].dtype, shader_matmul_finish),
                           .workgroup = workgroup,
                           .tile_m = 1,
                           .tile_n = 4,
                           .tile_k = 1,
                           .band = 1,
                           .tiles_in_group = workgroup / lanes,
                           .load_run = 4,
                           .own = {lanes},
                           .store_slots = {4, 1}};
    product sum = *of;
    sum.k = count;
    sum.of[MATRIX_A] = *partials;
    sum.of[MATRIX_A].along_k = true;
    sum.of[MATRIX_B] = (matrix){0};
    product_dispatch(job, &sum, &finish);
}

/* Where a device caps loops, k goes in pieces that add to the same partial products. */
static void record_in_parts(gpu_job *job, const plan *plan, const product *of) {
    const vkern_dtype sum_type = matmul_sum_type(of->of[MATRIX_C].dtype);
    const int64_t size = of->m * of->n, count = plan->splits * of->batch[0] * of->batch[1];
    const matrix partials = dense_matrices(job_scratch(job, count * size * dtype_bytes(sum_type)),
                                           sum_type, of->batch, size, of->n);
    product part = {.m = of->m,
                    .n = of->n,
                    .batch = {of->batch[0], of->batch[1]},
                    .split_depth = plan->split_depth,
                    .of = {of->of[MATRIX_A], of->of[MATRIX_B], partials},
                    .alpha = 1,
                    .beta = 1,
                    .gate = of->gate,
                    .gate_kind = of->gate_kind};
    for (int64_t left = of->k; left > 0; left -= part.k) {
        part.k = MIN(left, plan->splits * plan->split_depth);
        product_dispatch(job, &part, &plan->kernel);
        for (matrix *input = part.of; input <= &part.of[MATRIX_B]; input++)
            input->span = span_advanced(
                input->span, part.k * (input->along_k ? 1 : input->leading) *
                                 (input->bits ? input->bits : 8 * dtype_bytes(input->dtype)) / 8);
        if (of->of[MATRIX_B].bits)
            part.gate = span_advanced(part.gate, part.k / of->of[MATRIX_B].block * 2);
        part.c_in = partials.span;
        part.accumulates = true;
    }
    record_finish(job, of, &partials, plan->splits);
}

static void record_products(gpu_job *job, const plan *plan, const product *of) {
    product whole = *of;
    if (plan->finishing_bytes) {
        whole.split_depth = plan->split_depth;
        whole.finishes_splits = true;
        whole.whole_tiles = plan->whole_tiles;
        whole.c_in = job_scratch(job, plan->finishing_bytes);
        whole.gate = job_counters(job);
    }
    if (plan->split_depth < of->k && !plan->finishing_bytes)
        record_in_parts(job, plan, of);
    else
        product_dispatch(job, &whole, &plan->kernel);
}

static void record_plainly(gpu_job *job, const gpu_info *gpu, const matmul_problem *matmul,
                           const product *of) {
    const config plain = matmul_plain_config(gpu, matmul);
    plan plan;
    plan_make(gpu, matmul, &plain, job->scratch_used, &plan);
    record_products(job, &plan, of);
}

/* Splitting would turn Inf into NaN. So with any input that is not finite, a second dispatch does
 * the work in true f32, and the host need not wait to learn which. */
static void record_split(gpu_job *job, const gpu_info *gpu, const matmul_problem *matmul,
                         const plan *plan, product *whole) {
    const gpu_span largest = record_largest(job, whole);
    const int64_t scratch_mark = job->scratch_used;
    product packed = *whole;
    packed.gate_kind = GATE_IF_FINITE;
    record_packing(job, plan, largest, &packed);
    record_products(job, plan, &packed);
    job->scratch_used = scratch_mark;
    whole->gate_kind = GATE_UNLESS_FINITE;
    record_plainly(job, gpu, matmul, whole);
}

void matmul_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands) {
    const matmul_problem *matmul = (const matmul_problem *)problem;
    product whole = product_of(matmul, operands);
    plan plan;
    if (whole.alpha == 0) {
        record_finish(job, &whole, &(matrix){.dtype = matmul_sum_type(problem->dtype)}, 0);
    } else if (operands->scalars[MATMUL_SPARES_MEMORY].bits ||
               !plan_make(gpu, matmul, config, job->scratch_used, &plan)) {
        record_plainly(job, gpu, matmul, &whole); /* There is no room for the plan. */
    } else if (config->of[ALGORITHM] == PACKED && problem->dtype == VKERN_F32) {
        record_split(job, gpu, matmul, &plan, &whole);
    } else {
        if (config->of[ALGORITHM] == PACKED)
            record_packing(job, &plan, (gpu_span){0}, &whole);
        if (plan.splits_b)
            record_split_b(job, &whole);
        for (int matrix = MATRIX_A; matrix <= MATRIX_B; matrix++)
            if (plan.pads[matrix])
                record_padding(job, &whole, matrix);
        record_products(job, &plan, &whole);
    }
}
