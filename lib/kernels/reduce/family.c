#include "kernels/reduce/reduce.h"

#include "kernels/lines.h"
#include "select/example.h"
#include <math.h>

enum { SUBGROUP = STEPS + 1 };

static const parameter parameters[] = {
    [WORKGROUP] = PARAMETER("workgroup", 64, 128, 256, 512, 1024),
    [VECTOR] = PARAMETER("vector", 1, 2, 4),
    [LANES] = PARAMETER("lanes", 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024),
    [UNROLL] = PARAMETER("unroll", 1, 2, 4, 8, 16),
    [STEPS] = PARAMETER("steps", 1, 2, 4, 8, NEST_ROUNDS_OF_A_TOTAL),
    [SUBGROUP] = SUBGROUP_PARAMETER,
    {0},
};

static const problem_key keys[] = {
    {.name = "op",
     .kind = &key_choice,
     .offset = offsetof(reduce_problem, op),
     .choices = reduction_names,
     .always_printed = true},
    {.name = "axis", .kind = &key_axes, .offset = offsetof(reduce_problem, axes)},
    {.name = "of", .kind = &key_expression, .offset = offsetof(reduce_problem, of.op)},
    FUSED_LAYOUT_KEYS,
    {0},
};

static bool divides(const reduce_problem *reduce) {
    return reduce->op == VKERN_MEAN || reduction_squares(reduce->op);
}

static bool adds_in_f64(const reduce_problem *reduce) {
    return dtype_is_double(reduction_accumulator(reduce->op, expression_gives(&reduce->of.op)));
}

/* The count is the scalar after the expression's. */
static void make_nest(const problem *problem, nest *made) {
    const reduce_problem *reduce = (const reduce_problem *)problem;
    const unsigned axes = reduce->axes ? (unsigned)reduce->axes : (1U << problem->ndim) - 1;
    const vkern_dtype gives = reduction_result_dtype(reduce->op, expression_gives(&reduce->of.op));
    const nest_value element = fused_begin_nest(&reduce->of, axes, gives, made);
    const nest_value count =
        divides(reduce)
            ? nest_scalar(made, nest_add_scalar(made), adds_in_f64(reduce) ? VKERN_F64 : VKERN_F32)
            : 0;
    const affine row = affine_dense(made, ~axes);
    nest_store(made, reduce->of.op.input_count, &row,
               nest_reduce(made, (int)reduce->op, element, count));
    nest_finish(made);
}

static config as_nest_config(const nest *made, const config *of) {
    return (config){{[NEST_WORKGROUP] = of->of[WORKGROUP],
                     [NEST_VECTOR] = of->of[VECTOR],
                     [NEST_UNROLL] = of->of[UNROLL],
                     [NEST_LANES] = of->of[LANES],
                     [NEST_ROUNDS] = of->of[STEPS],
                     [NEST_ACROSS] = nest_goes_across(made),
                     [NEST_SUBGROUP] = of->of[SUBGROUP]}};
}

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    nest made;
    make_nest(problem, &made);
    const struct config own = as_nest_config(&made, config);
    return nest_is_valid(gpu, &made.base, &own);
}

static config fallback(const gpu_info *gpu, const problem *problem) {
    nest made;
    make_nest(problem, &made);
    const config own = nest_fallback(gpu, &made.base);
    return (config){{[WORKGROUP] = own.of[NEST_WORKGROUP],
                     [VECTOR] = own.of[NEST_VECTOR],
                     [LANES] = own.of[NEST_LANES],
                     [UNROLL] = own.of[NEST_UNROLL],
                     [STEPS] = MIN(own.of[NEST_ROUNDS], NEST_ROUNDS_OF_A_TOTAL),
                     [SUBGROUP] = own.of[NEST_SUBGROUP]}};
}

/* The problem as lines of which each gives a result, and the widest vector that they allow. */
static line_shape lines_of(const problem *problem, int32_t *vector, int32_t *words) {
    nest made;
    make_nest(problem, &made);
    const bool is_across = nest_goes_across(&made);
    const unsigned positions = nest_position_axes(&made);
    const int64_t inner = is_across ? made.base.shape[made.row_axes - 1] : 1;
    for (*vector = 4; !nest_allows_vector(&made, is_across, *vector);)
        *vector /= 2;
    *words = nest_partial_words(&made);
    return (line_shape){nest_count(&made, ~positions) / inner, nest_count(&made, positions), inner};
}

line_shape reduce_lines(const problem *problem) {
    return lines_of(problem, &(int32_t){0}, &(int32_t){0});
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    const fused_problem *of = (const fused_problem *)problem;
    int32_t widest = 0, words = 0;
    const line_shape lines = lines_of(problem, &widest, &words);
    const int64_t vector = config->of[VECTOR], loads = loads_of(&lines, vector);
    const int64_t slots = config->of[WORKGROUP] / config->of[LANES];
    const int64_t in_flight = vector * config->of[UNROLL];
    /* Bytes that neighbouring invocations read together, against the most that they could. */
    const int64_t together = 4 * vector * (runs_along_rows(&lines) ? config->of[LANES] : slots);
    const int64_t row_bytes = 4 * (runs_along_rows(&lines) ? lines.extent : lines.inner);
    return subgroup_promising(gpu, config->of[SUBGROUP], config->of[LANES]) &&
           in_flight <= MAX(4, held_within_registers(gpu, config->of[WORKGROUP], words)) &&
           vector == widest && in_flight * of->op.step_count <= 128 &&
           loads_in_split(config) <= ceil_pow2(loads) &&
           slots <= ceil_pow2(columns_of(&lines, vector)) && in_flight <= 32 &&
           in_flight >= MIN(4, lines.extent) &&
           (gpu_is_software(gpu) ? config->of[WORKGROUP] <= 256
                                 : together >= MIN(128, row_bytes / 8));
}

static void record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands) {
    const reduce_problem *reduce = (const reduce_problem *)problem;
    nest made;
    make_nest(problem, &made);
    nest_operands spans = fused_nest_operands(&reduce->of, operands);
    const double correction =
        reduction_squares(reduce->op) ? operands->scalars[REDUCE_CORRECTION].real : 0;
    const double count = fmax((double)nest_count(&made, nest_position_axes(&made)) - correction, 0);
    spans.scalars[reduce->of.op.scalar_count].bits =
        adds_in_f64(reduce) ? double_bits(count) : float_bits((float)count);
    const struct config own = as_nest_config(&made, config);
    nest_record(job, gpu, &made, &own, &spans);
}

static double distance(const problem *first, const problem *second) {
    const reduce_problem *p = (const reduce_problem *)first, *q = (const reduce_problem *)second;
    int32_t vectors[2], words = 0;
    const line_shape a = lines_of(first, &vectors[0], &words),
                     b = lines_of(second, &vectors[1], &words);
    if (runs_along_rows(&a) != runs_along_rows(&b) || vectors[0] != vectors[1])
        return INFINITY;
    /* A winner that just covers its own axis would need a second pass on a longer one. */
    if (ceil_pow2(a.extent) > ceil_pow2(b.extent) && b.extent <= 64 * KIB)
        return INFINITY;
    /* A winner can leave most of a workgroup idle on a shorter axis, or on fewer outputs. */
    return size_distance(a.outer * a.extent * a.inner, b.outer * b.extent * b.inner, 16 * MIB) / 2 +
           size_distance(a.extent, b.extent, 64 * KIB) + size_distance(a.inner, b.inner, 512) +
           size_distance(a.outer * a.inner, b.outer * b.inner, 32) / 2 + 0.25 * (p->op != q->op) +
           fused_distance(&p->of, &q->of) +
           0.5 * (reduction_gives_indices(p->op) != reduction_gives_indices(q->op));
}

static _Atomic uint64_t shader_hash;

const family reduce_family = {
    .name = "reduce",
    .problem_bytes = sizeof(reduce_problem),
    .keys = keys,
    .parameters = parameters,
    .shaders = (const gpu_shader *const[]){&shader_nest_32, &shader_nest_64, NULL},
    .shader_hash = &shader_hash,
    .normalize = reduce_normalize,
    .valid = valid,
    .fallback = fallback,
    .record = record,
    .distance = distance,
    .max_distance = 2.5,
    .promising = promising,
    .spread = reduce_spread,
    .ragged = reduce_ragged,
    .cost = reduce_cost,
    .describe = reduce_describe,
    .reference = reduce_reference,
};
