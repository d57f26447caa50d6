/* From a configuration to dispatches: the tiles, and the merging of their parts. */
#include "kernels/attention/plan.h"

#include "base/numbers.h"
#include "kernels/nest/hook.h"
#include "kernels/product/counters.h"

enum { PLAIN_WORKGROUP = 128 };

/* With fewer scores, summarizing their mask takes longer than it saves. */
enum { LEAST_SCORES_TO_SUMMARIZE = 1 << 19 };

/* Those of shaders/include/attention/attention.glsl. */
typedef struct constants {
    int32_t workgroup, tile_m, tile_n, tile_k, mode, type, depth, width, group;
    int32_t is_causal, mask_type, mask_step, length_words, length_step, steps[3];
    int32_t splits_keys, writes_statistics, lost_rows;
    int32_t own[COUNT_OF(((attention_plan *)0)->own)];
} constants;

typedef struct arguments {
    uint32_t heads, queries, keys, splits;
    int32_t strides[3][2], mask_strides[3];
    uint32_t scale[2];
} arguments;

static attention_call call_of(const attention_problem *attention, const operands *operands) {
    attention_call call;
    memcpy(&call, operands->scalars, sizeof call);
    for (int operand = 0; !call.has_strides && operand <= ATTENTION_MASK; operand++) {
        const layout dense = attention_layout(attention, operand);
        for (int axis = 0; axis < 3; axis++)
            call.strides[operand][axis] = (int32_t)dense.strides[axis];
    }
    return call;
}

static void dispatch(gpu_job *job, vkern_dtype dtype, int32_t slots, gpu_dispatch of) {
    of.output_count = ATTENTION_OPERANDS - of.input_count;
    of.constant_bytes = sizeof(constants);
    of.argument_bytes = sizeof(arguments);
    const hook_site sites[GPU_MAX_HOOKS] = {
        [OUTPUT_HOOK] = {ATTENTION_RESULT, dtype, 4, .slots = slots}};
    hooks_dispatch(job, sites, &of);
}

static void record_merging(gpu_job *job, vkern_dtype dtype, const attention_plan *plan,
                           const constants *of, const gpu_span *spans) {
    const int64_t rows = plan->sizes.matrices * plan->sizes.rows;
    const gpu_span own[] = {[ATTENTION_STATISTICS] = spans[ATTENTION_STATISTICS],
                            [ATTENTION_RESULT] = spans[ATTENTION_RESULT]};
    dispatch(
        job, dtype, 1,
        (gpu_dispatch){.shader = BUILD_FOR(dtype, shader_attention_merge),
                       .groups = ceil_div(rows * plan->sizes.width / 4, PLAIN_WORKGROUP),
                       .constants = &(constants){PLAIN_WORKGROUP, .type = of->type,
                                                 .width = of->width, .lost_rows = of->lost_rows},
                       .spans = own,
                       .input_count = ATTENTION_RESULT,
                       .arguments = &(arguments){.queries = (uint32_t)rows,
                                                 .splits = (uint32_t)plan->splits}});
}

/* Its shape is that of the shaders' summary_shape. */
static gpu_span record_summary(gpu_job *job, const problem *problem, const attention_plan *plan,
                               constants of, const arguments *given, gpu_span mask) {
    const int32_t *strides = given->mask_strides;
    const bool rows_differ = strides[2] || (of.group > 1 && strides[1]);
    const int64_t words = (strides[0] ? problem->shape[ATTENTION_BATCH] : 1) *
                          (strides[1] ? given->heads : 1) *
                          (rows_differ ? ceil_div(plan->sizes.rows, of.tile_m) : 1) *
                          ceil_div(plan->sizes.keys, of.tile_k);
    const gpu_span summary = job_scratch(job, 4 * words);
    of.workgroup = PLAIN_WORKGROUP;
    dispatch(job, problem->dtype, 0,
             (gpu_dispatch){.shader = BUILD_FOR(problem->dtype, shader_attention_summary),
                            .groups = words,
                            .constants = &of,
                            .spans =
                                (gpu_span[ATTENTION_OPERANDS]){
                                    [ATTENTION_MASK] = mask, [ATTENTION_DY] = summary},
                            .input_count = ATTENTION_DY,
                            .arguments = given});
    return summary;
}

void attention_record(gpu_job *job, const gpu_info *gpu, const problem *problem,
                      const config *config, const operands *operands) {
    const attention_problem *attention = (const attention_problem *)problem;
    const attention_call call = call_of(attention, operands);
    const int64_t *shape = problem->shape;
    attention_plan plan;
    attention_plan_make(gpu, attention, config, &plan);
    constants constants = {.workgroup = plan.footprint.workgroup,
                           .tile_m = plan.tile_m,
                           .tile_n = plan.tile_n,
                           .tile_k = plan.tile_k,
                           .mode = (int32_t)attention->gradient,
                           .type = (int32_t)problem->dtype,
                           .depth = (int32_t)plan.sizes.depth,
                           .width = (int32_t)plan.sizes.width,
                           .group = (int32_t)attention->group,
                           .is_causal = (int32_t)attention->causal,
                           .mask_type = (int32_t)attention->mask,
                           .mask_step = !call.mask_repeats,
                           .length_words =
                               attention->lengths ? 1 + (attention->lengths == VKERN_I64) : 0,
                           .length_step = !call.lengths_repeat,
                           .splits_keys = plan.has_parts,
                           .writes_statistics = call.writes_statistics,
                           .lost_rows = call.lost_rows};
    memcpy(constants.own, plan.own, sizeof plan.own);
    arguments arguments = {.heads = (uint32_t)(shape[ATTENTION_HEADS] / attention->group),
                           .queries = (uint32_t)shape[ATTENTION_QUERIES],
                           .keys = (uint32_t)shape[ATTENTION_KEYS],
                           .splits = (uint32_t)plan.splits};
    for (int operand = ATTENTION_Q; operand <= ATTENTION_V; operand++) {
        memcpy(arguments.strides[operand], call.strides[operand], sizeof arguments.strides[0]);
        constants.steps[operand] = call.strides[operand][2];
    }
    memcpy(arguments.mask_strides, call.strides[ATTENTION_MASK], sizeof arguments.mask_strides);
    dtype_encode_reals(dtype_widened(problem->dtype), &call.scale, 1, arguments.scale);

    gpu_span spans[ATTENTION_OPERANDS];
    memcpy(spans, operands->spans, sizeof spans);
    const bool is_merged_later = plan.has_parts && !plan.merges_parts;
    if (plan.has_parts)
        spans[ATTENTION_STATISTICS] =
            job_scratch(job, plan.splits * attention_part_bytes(attention));
    if (plan.merges_parts)
        spans[ATTENTION_DY] = job_counters(job);
    const int64_t scores =
        saturating_product(plan.sizes.matrices * plan.sizes.rows, plan.sizes.keys);
    if (attention->mask && !attention->gradient && config->of[ALGORITHM] != DIRECT &&
        scores >= LEAST_SCORES_TO_SUMMARIZE && scores / plan.tile_m / plan.tile_k < 16 * MIB)
        spans[ATTENTION_DY] =
            record_summary(job, problem, &plan, constants, &arguments, spans[ATTENTION_MASK]);
    if (is_merged_later)
        spans[ATTENTION_RESULT] = (gpu_span){0};
    dispatch(
        job, problem->dtype, plan.store_slots,
        (gpu_dispatch){.shader = plan.shader,
                       .groups = plan.tiles * plan.splits,
                       .flops = attention_cost(problem).flops * (1 + (double)attention->causal),
                       .subgroup_size = plan.subgroup,
                       .constants = &constants,
                       .spans = spans,
                       .input_count = plan.has_parts           ? ATTENTION_DY
                                      : call.writes_statistics ? ATTENTION_STATISTICS
                                                               : ATTENTION_RESULT,
                       .arguments = &arguments});
    spans[ATTENTION_RESULT] = operands->spans[ATTENTION_RESULT];
    if (is_merged_later)
        record_merging(job, problem->dtype, &plan, &constants, spans);
}
