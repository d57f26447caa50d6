/* Products of 64-bit integers, by one plain kernel that is not tuned. */
#include "kernels/matmul/views.h"

#include "base/numbers.h"
#include "kernels/map/map.h"

extern const gpu_shader shader_matmul_exact;

/* The longest slice stays under any driver's cap on loops. */
enum { WORKGROUP = 128, SHORTEST_SLICE = 16, LONGEST_SLICE = 4096, AMPLE_INVOCATIONS = 1 << 18 };

/* A multiplication and an addition of 64-bit integers, made of 32-bit ones, with their loads. */
enum { INTEGER_STEP_FLOPS = 32 };

/* With fewer columns than this, as many neighbours run along k instead. */
enum { NEIGHBOURS = 32 };

/* Gives the step from each of the result's batches to the next, copying if there is no such step.
 */
static vkern_status flatten_batches(encoder *encoder, view *input, const layout *c,
                                    int32_t strides[3]) {
    layout *of = &input->layout, spread = *c;
    spread.shape[c->ndim - 2] = rows_of(of);
    spread.shape[c->ndim - 1] = columns_of(of);
    layout_broadcast(of, &spread, of);
    layout batches = batches_of(of);
    layouts_merge_axes(&batches, 1);
    if (batches.ndim > 1)
        TRY(encoder_pack(encoder, input));
    strides[0] = (int32_t)(batches.ndim > 1 ? rows_of(of) * columns_of(of) : batches.strides[0]);
    strides[1] = (int32_t)of->strides[of->ndim - 2];
    strides[2] = (int32_t)of->strides[of->ndim - 1];
    return VKERN_OK;
}

vkern_status matmul_launch_exact(encoder *encoder, matmul_views *views) {
    view *a = &views->of[MATRIX_A], *b = &views->of[MATRIX_B], *c = &views->of[MATRIX_C];
    const int64_t n = columns_of(&c->layout), k = columns_of(&a->layout);
    const int64_t outputs = layout_count(&c->layout);
    if (k == 0)
        return map_fill(encoder, c, 0);
    const int64_t wanted = MAX(AMPLE_INVOCATIONS / outputs, n < NEIGHBOURS ? NEIGHBOURS : 1);
    const int64_t slices = CLAMP(wanted, ceil_div(k, LONGEST_SLICE), ceil_div(k, SHORTEST_SLICE));
    const int64_t affordable = MIN(slices, INT32_MAX / outputs);
    if (affordable * LONGEST_SLICE < k)
        return FAIL(VKERN_ERROR_LIMIT, "a product in %s is limited to 2^42 multiplications",
                    vkern_dtype_name(a->dtype));
    struct {
        int32_t m, n, k, outputs, slices, slices_are_neighbours, strides[2][3];
    } arguments = {(int32_t)rows_of(&c->layout), (int32_t)n,     (int32_t)k, (int32_t)outputs,
                   (int32_t)affordable,          n < NEIGHBOURS, {{0}}};
    TRY(flatten_batches(encoder, a, &c->layout, arguments.strides[0]));
    TRY(flatten_batches(encoder, b, &c->layout, arguments.strides[1]));
    if (!layout_is_dense(&c->layout) || views_may_overlap(a, c) || views_may_overlap(b, c))
        TRY(encoder_redirect(encoder, c, false));
    TRY(map_fill(encoder, c, 0));
    const int32_t constants[] = {WORKGROUP};
    job_dispatch(&encoder->job,
                 &(gpu_dispatch){.shader = &shader_matmul_exact,
                                 .groups = ceil_div(outputs * affordable, WORKGROUP),
                                 .flops = INTEGER_STEP_FLOPS * (double)outputs * (double)k,
                                 .constants = constants,
                                 .constant_bytes = sizeof constants,
                                 .spans = (gpu_span[]){a->span, b->span, c->span},
                                 .input_count = 2,
                                 .output_count = 1,
                                 .arguments = &arguments,
                                 .argument_bytes = sizeof arguments});
    return VKERN_OK;
}
