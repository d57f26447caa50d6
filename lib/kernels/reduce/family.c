#include "kernels/reduce/reduce.h"

#include "kernels/lines.h"
#include "select/example.h"
#include <math.h>

extern const gpu_shader shader_reduce_32, shader_reduce_64;

/* The bound on steps is what keeps the error of a sum pairwise. */
enum { MAX_STEPS = 16 };

enum { SUBGROUP = STEPS + 1 };

static const parameter parameters[] = {
    [WORKGROUP] = PARAMETER("workgroup", 64, 128, 256, 512, 1024),
    [VECTOR] = PARAMETER("vector", 1, 2, 4),
    [LANES] = PARAMETER("lanes", 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024),
    [UNROLL] = PARAMETER("unroll", 1, 2, 4, 8, 16),
    [STEPS] = PARAMETER("steps", 1, 2, 4, 8, MAX_STEPS),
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

static line_shape first_stage(const problem *problem) {
    const reduce_shape shape = reduce_shape_of((const reduce_problem *)problem);
    return reduce_next_stage(&shape).lines;
}

static vkern_dtype accumulator_of(const reduce_problem *reduce) {
    return reduction_accumulator(reduce->op, expression_gives(&reduce->of.op));
}

/* The words of a partial result's two parts: see partials.glsl. */
static int32_t first_words(const reduce_problem *reduce) {
    const vkern_dtype total = accumulator_of(reduce);
    return (int32_t)dtype_cells(reduction_squares(reduce->op) ? dtype_complex(dtype_real(total))
                                                              : total) +
           reduction_gives_indices(reduce->op);
}

static int32_t second_words(const reduce_problem *reduce) {
    const vkern_dtype total = accumulator_of(reduce);
    if (dtype_kind_of(total) < KIND_REAL || reduction_seeks_extreme(reduce->op))
        return 0;
    return (int32_t)dtype_cells(reduce->op == VKERN_PROD        ? VKERN_I64
                                : reduction_squares(reduce->op) ? dtype_real(total)
                                                                : total);
}

static int32_t partial_words(const reduce_problem *reduce) {
    return first_words(reduce) + second_words(reduce);
}

static bool fits_loop_limit(const gpu_info *gpu, const fused_problem *of, const config *config) {
    const int64_t elements = (int64_t)config->of[VECTOR] * config->of[UNROLL] * config->of[STEPS];
    return expression_fits_loop_limit(&of->op, elements, gpu_loop_limit_for_sums(gpu));
}

static int32_t widest_vector(const line_shape *stage, const fused_problem *of) {
    int32_t vector = fused_widest_bytes(of) == 16 ? 1 : vector_for_rows(stage);
    /* Vectors are for the sake of inputs that lie in runs. Others are gathered into them. */
    for (; vector > 1; vector /= 2)
        for (int i = 0; i < of->op.input_count; i++)
            if (fused_access_of(of, i, vector) <= ACCESS_RUN)
                return vector;
    return 1;
}

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    const reduce_problem *reduce = (const reduce_problem *)problem;
    const line_shape stage = first_stage(problem);
    const int64_t shared_words = (int64_t)config->of[WORKGROUP] *
                                 (runs_along_rows(&stage) ? 1 : config->of[VECTOR]) *
                                 partial_words(reduce);
    return config->of[WORKGROUP] <= gpu->max_invocations &&
           gpu_allows_subgroups(gpu, config->of[SUBGROUP], config->of[WORKGROUP]) &&
           config->of[LANES] <= config->of[WORKGROUP] &&
           config->of[VECTOR] <= widest_vector(&stage, &reduce->of) &&
           4 * (shared_words + 1) <= gpu->max_shared_bytes && makes_headway(&stage, config) &&
           fits_loop_limit(gpu, &reduce->of, config);
}

/* About 64 bytes in flight, as far as the code stays short. */
static int64_t ample_unroll(const gpu_info *gpu, const fused_problem *of, int64_t vector,
                            int64_t words) {
    int64_t bytes = 0;
    for (int i = 0; i < of->op.input_count; i++)
        bytes += vector * dtype_bytes(fused_dtype_of(of, i));
    if (gpu_is_software(gpu))
        return of->op.step_count > 0 ? 1 : 2;
    const int64_t affordable = held_within_registers(gpu, 256, bytes / 4 + vector * words);
    return MIN(MIN(floor_pow2(MIN(affordable, 8)), ceil_pow2(ceil_div(64, MAX(bytes, 1)))),
               floor_pow2(128 / vector / (of->op.step_count + 1)));
}

static config plain_config(const gpu_info *gpu, const line_shape *stage, const fused_problem *of,
                           int64_t words) {
    const int32_t vector = (int32_t)MIN(widest_vector(stage, of),
                                        floor_pow2(held_within_registers(gpu, 256, 3 * words)));
    int32_t workgroup = workgroup_up_to(gpu, 256);
    while (4 * (words * workgroup * (runs_along_rows(stage) ? 1 : vector) + 1) >
           gpu->max_shared_bytes)
        workgroup /= 2;
    const int64_t loads = loads_of(stage, vector);
    const int64_t unroll = MIN(ample_unroll(gpu, of, vector, words), ceil_pow2(loads));
    const int64_t side_by_side = MIN(32, ceil_pow2(ceil_div(stage->inner, vector)));
    const int64_t lanes = MIN(workgroup / side_by_side, ceil_pow2(ceil_div(loads, unroll)));
    config plain = {{[WORKGROUP] = workgroup,
                     [VECTOR] = vector,
                     [LANES] = (int32_t)lanes,
                     [UNROLL] = (int32_t)unroll,
                     [STEPS] = 1}};
    /* With shuffles, NVIDIA's compiler keeps longer partial results in memory. */
    if (lanes > 1 && words <= 2)
        plain.of[SUBGROUP] = gpu_shuffling_subgroup(gpu, workgroup);
    /* Longer loops where they save a pass, or where there are workgroups to spare. */
    const int64_t rounds = splits_of(stage, &plain);
    const int64_t steps =
        rounds <= 4 ? ceil_pow2(rounds) : floor_pow2(groups_of(stage, &plain) / 4096);
    plain.of[STEPS] = (int32_t)MIN(steps, MAX_STEPS);
    while (!fits_loop_limit(gpu, of, &plain))
        plain.of[plain.of[STEPS] > 1 ? STEPS : UNROLL] /= 2;
    while (!makes_headway(stage, &plain) && plain.of[STEPS] < MAX_STEPS)
        plain.of[STEPS] *= 2;
    return plain;
}

static config fallback(const gpu_info *gpu, const problem *problem) {
    const reduce_problem *reduce = (const reduce_problem *)problem;
    const line_shape stage = first_stage(problem);
    return plain_config(gpu, &stage, &reduce->of, partial_words(reduce));
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    const fused_problem *of = (const fused_problem *)problem;
    const line_shape stage = first_stage(problem);
    const int64_t vector = config->of[VECTOR], loads = loads_of(&stage, vector);
    const int64_t slots = config->of[WORKGROUP] / config->of[LANES];
    const int64_t in_flight = vector * config->of[UNROLL];
    /* Bytes that neighbouring invocations read together, against the most that they could. */
    const int64_t together = 4 * vector * (runs_along_rows(&stage) ? config->of[LANES] : slots);
    const int64_t row_bytes = 4 * (runs_along_rows(&stage) ? stage.extent : stage.inner);
    const int64_t words = partial_words((const reduce_problem *)problem);
    return subgroup_promising(gpu, config->of[SUBGROUP], config->of[LANES]) &&
           in_flight <= MAX(4, held_within_registers(gpu, config->of[WORKGROUP], words)) &&
           vector == widest_vector(&stage, of) && in_flight * of->op.step_count <= 128 &&
           loads_in_split(config) <= ceil_pow2(loads) &&
           slots <= ceil_pow2(columns_of(&stage, vector)) && in_flight <= 32 &&
           in_flight >= MIN(4, stage.extent) &&
           (gpu_is_software(gpu) ? config->of[WORKGROUP] <= 256
                                 : together >= MIN(128, row_bytes / 8));
}

/* The shader's own constants. */
enum {
    LANES_AT,
    OPERATION_AT,
    TYPE_AT,
    FIRST_WORDS_AT,
    ROWS_AT,
    FIRST_AT,
    LAST_AT,
    ELEMENTS_AT,
    SECOND_WORDS_AT
};

/* How floating partial results are made, joined and finished. */
static void link_extended(gpu_links *links, int64_t op, vkern_dtype total) {
    const bool multiplies = op == VKERN_PROD, squares = reduction_squares(op);
    const vkern_dtype real = dtype_real(total), first = squares ? dtype_complex(real) : total;
    link_routine(links, "make_first",
                 multiplies ? "digits"
                 : squares  ? "fine_square"
                            : "fine",
                 total);
    link_routine(links, "make_second",
                 multiplies ? "exponent"
                 : squares  ? "coarse_square"
                            : "coarse",
                 total);
    link_routine(links, "join_firsts", multiplies ? "prod" : "sum", first);
    link_routine(links, "join_seconds", "sum", multiplies ? VKERN_I64 : squares ? real : total);
    if (multiplies) {
        link_routine(links, "new_digits", "new_digits", total);
        link_routine(links, "new_exponent", "new_exponent", total);
    }
    link_routine(links, "finish_total",
                 multiplies        ? "scaled"
                 : op == VKERN_SUM ? "total"
                                   : reduction_names[op],
                 first);
}

static void link(const uint32_t *constants, gpu_links *links) {
    const uint32_t *own = constants + FUSED_FIRST_OWN_CONSTANT;
    const int64_t op = own[OPERATION_AT];
    const vkern_dtype elements = (vkern_dtype)own[ELEMENTS_AT], total = (vkern_dtype)own[TYPE_AT];
    const vkern_dtype result = reduction_result_dtype(op, elements);
    fused_link(constants, links);
    link_widening(links, "widen_element", elements);
    if (op == VKERN_ANY || op == VKERN_ALL)
        link_cast(links, "cast_element", elements, VKERN_BOOL);
    else if (total != dtype_computed(elements))
        link_cast(links, "cast_element", elements, total);
    if (own[SECOND_WORDS_AT] > 0)
        link_extended(links, op, total);
    else if (op == VKERN_SUM || op == VKERN_PROD)
        link_routine(links, "join_firsts", reduction_names[op], total);
    link_narrowing(links, "narrow_total", result);
}

/* The product of the reduced axes' lengths, from this axis on. */
static int64_t reduced_from(const reduce_shape *shape, int first) {
    int64_t product = 1;
    for (int axis = first; axis < shape->ndim; axis++)
        product *= shape->axes >> axis & 1 ? shape->lengths[axis] : 1;
    return product;
}

static fused_pass describe_pass(const reduce_problem *reduce, const reduce_stage *stage,
                                const config *config, const scalar *scalars, bool is_first,
                                bool is_last) {
    const line_shape *lines = &stage->lines;
    const vkern_dtype elements = expression_gives(&reduce->of.op);
    const vkern_dtype total = reduction_accumulator(reduce->op, elements);
    /* These types stand for any partial result of their size. */
    static const vkern_dtype of_words[] = {0, VKERN_U32, VKERN_I64, VKERN_C128, VKERN_C128};
    const bool needs_f64 =
        expression_needs_f64(&reduce->of.op) || dtype_is_double(total) || dtype_is_double(elements);
    const reduce_shape whole = reduce_shape_of(reduce);
    /* Once a pass has shortened the axis, the indices include it. */
    const int64_t index_weight =
        lines->extent == whole.lengths[stage->axis] ? reduced_from(&whole, stage->axis + 1) : 0;
    const double correction = reduction_squares(reduce->op) ? scalars[REDUCE_CORRECTION].real : 0;
    const double count = fmax((double)reduced_from(&whole, 0) - correction, 0);
    const uint64_t divisor = dtype_is_double(total) ? double_bits(count) : float_bits((float)count);
    return (fused_pass){
        .shader = needs_f64 ? &shader_reduce_64 : &shader_reduce_32,
        .linker = link,
        .groups = groups_of(lines, config),
        .workgroup = config->of[WORKGROUP],
        .subgroup = config->of[SUBGROUP],
        .vector = config->of[VECTOR],
        .unroll = config->of[UNROLL],
        .stores =
            is_last ? reduction_result_dtype(reduce->op, elements) : of_words[first_words(reduce)],
        .constants = {[LANES_AT] = config->of[LANES],
                      [OPERATION_AT] = (int32_t)reduce->op,
                      [TYPE_AT] = (int32_t)total,
                      [FIRST_WORDS_AT] = first_words(reduce),
                      [ROWS_AT] = runs_along_rows(lines),
                      [FIRST_AT] = is_first,
                      [LAST_AT] = is_last,
                      [ELEMENTS_AT] = (int32_t)elements,
                      [SECOND_WORDS_AT] = second_words(reduce)},
        .arguments = {(uint32_t)lines->extent, (uint32_t)lines->inner,
                      (uint32_t)splits_of(lines, config), (uint32_t)config->of[STEPS],
                      (uint32_t)columns_of(lines, config->of[VECTOR]), (uint32_t)index_weight,
                      (uint32_t)divisor, (uint32_t)(divisor >> 32)},
        .argument_count = FUSED_OWN_ARGUMENTS};
}

static void record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands) {
    const reduce_problem *reduce = (const reduce_problem *)problem;
    reduce_shape shape = reduce_shape_of(reduce);
    reduce_stage stage = reduce_next_stage(&shape);
    struct config current = *config;
    struct operands own = *operands;
    fused_problem partials = {.base.ndim = 1};
    for (const fused_problem *from = &reduce->of;; from = &partials) {
        shape.lengths[stage.axis] = splits_of(&stage.lines, &current);
        const reduce_stage next = reduce_next_stage(&shape);
        const bool is_last = next.lines.extent == 1;
        const fused_pass pass =
            describe_pass(reduce, &stage, &current, operands->scalars, from != &partials, is_last);
        const int64_t count = next.lines.outer * next.lines.extent * next.lines.inner;
        const int64_t bytes =
            round_up(count, 4) * (dtype_bytes(pass.stores) + INT64_C(4) * second_words(reduce));
        const gpu_span to =
            is_last ? operands->spans[reduce->of.op.input_count] : job_scratch(job, bytes);
        own.spans[from->op.input_count] = to;
        fused_dispatch(job, from, &pass, &own);
        if (is_last)
            return;
        own.spans[0] = to;
        partials.op = expression_copy(pass.stores);
        partials.base.shape[0] = count;
        stage = next;
        current = plain_config(gpu, &stage.lines, &partials, partial_words(reduce));
    }
}

static double distance(const problem *first, const problem *second) {
    const reduce_problem *p = (const reduce_problem *)first, *q = (const reduce_problem *)second;
    const line_shape a = first_stage(first), b = first_stage(second);
    if (runs_along_rows(&a) != runs_along_rows(&b) ||
        widest_vector(&a, &p->of) != widest_vector(&b, &q->of))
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
    .shaders = (const gpu_shader *const[]){&shader_reduce_32, &shader_reduce_64, NULL},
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
