#include "ops/reduce/reduce.h"

#include "kernel/example.h"
#include <math.h>

extern const gpu_shader shader_reduce;

enum { WORKGROUP, VECTOR, LANES, UNROLL, STEPS };

/* The bound on steps is what keeps the error of a sum pairwise. */
enum { MAX_STEPS = 16 };

static const parameter parameters[] = {
    [WORKGROUP] = PARAMETER("workgroup", 64, 128, 256, 512, 1024),
    [VECTOR] = PARAMETER("vector", 1, 2, 4),
    [LANES] = PARAMETER("lanes", 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024),
    [UNROLL] = PARAMETER("unroll", 1, 2, 4, 8, 16),
    [STEPS] = PARAMETER("steps", 1, 2, 4, 8, MAX_STEPS),
    {0},
};

const char *const reduction_names[] = {
    [VKERN_SUM] = "sum",       [VKERN_PROD] = "prod",
    [VKERN_MAX] = "max",       [VKERN_MIN] = "min",
    [VKERN_MEAN] = "mean",     [VKERN_ARGMAX] = "argmax",
    [VKERN_ARGMIN] = "argmin", NULL,
};

static const problem_key keys[] = {
    {.name = "op",
     .kind = &key_choice,
     .offset = offsetof(reduce_problem, op),
     .choices = reduction_names,
     .always_printed = true},
    {.name = "axis", .kind = &key_axes, .offset = offsetof(reduce_problem, axes)},
    ALIGN_KEY(reduce_problem),
    {0},
};

void reduce_set_shape(reduce_problem *reduce, const layout *of, unsigned axes) {
    int64_t shape[VKERN_MAX_DIMS] = {0};
    int ndim = 0;
    unsigned merged = 0;
    for (int axis = 0; axis < of->ndim; axis++) {
        const unsigned is_reduced = axes >> axis & 1;
        if (of->shape[axis] == 1)
            continue;
        if (ndim > 0 && (merged >> (ndim - 1) & 1) == is_reduced) {
            shape[ndim - 1] *= of->shape[axis];
        } else {
            merged |= is_reduced << ndim;
            shape[ndim++] = of->shape[axis];
        }
    }
    if (merged == 0) {
        merged = 1U << ndim;
        shape[ndim++] = 1;
    }
    problem_set_shape(&reduce->base, ndim, shape);
    reduce->axes = ndim == 1 ? 0 : merged;
}

static vkern_status normalize(problem *problem) {
    reduce_problem *reduce = (reduce_problem *)problem;
    if (problem->dtype != VKERN_F32)
        return FAIL(VKERN_ERROR_DTYPE, "reduce takes f32 only");
    TRY(problem_check_align(problem->dtype, reduce->align));
    if (reduce->axes >> problem->ndim)
        return FAIL(VKERN_ERROR_SHAPE, "an axis is out of range: the last is %d",
                    problem->ndim - 1);
    TRY(shape_check_size(problem->dtype, problem->ndim, problem->shape));
    const layout dense = layout_dense(problem->ndim, problem->shape);
    reduce_set_shape(reduce, &dense, reduce->axes ? (unsigned)reduce->axes : ~0U);
    example result = {0};
    reduce_describe(problem, &result);
    return problem_check_operand(result.operands[1].dtype, &result.operands[1].layout, true);
}

reduce_stage reduce_next_stage(const reduce_problem *reduce, const int64_t *shape) {
    reduce_stage stage = {.outer = 1, .inner = 1};
    for (int axis = 0; axis < reduce->base.ndim; axis++)
        if (reduces_axis(reduce, axis) && shape[axis] >= stage.extent) {
            stage.axis = axis;
            stage.extent = shape[axis];
        }
    for (int axis = 0; axis < reduce->base.ndim; axis++)
        if (axis != stage.axis)
            *(axis < stage.axis ? &stage.outer : &stage.inner) *= shape[axis];
    return stage;
}

static reduce_stage first_stage(const problem *problem) {
    return reduce_next_stage((const reduce_problem *)problem, problem->shape);
}

static bool runs_along_rows(const reduce_stage *stage) {
    return stage->inner == 1;
}

static int32_t widest_vector(const reduce_stage *stage, int64_t align) {
    /* A single row may end in part of a vector. */
    const int64_t row = !runs_along_rows(stage) ? stage->inner
                        : stage->outer > 1      ? stage->extent
                                                : 4;
    return (int32_t)MIN(align / 4, row % 4 == 0 ? 4 : row % 2 == 0 ? 2 : 1);
}

/* How many loads each output takes, and how many vectors of outputs there are. */
static int64_t loads_of(const reduce_stage *stage, int64_t vector) {
    return runs_along_rows(stage) ? ceil_div(stage->extent, vector) : stage->extent;
}

static int64_t columns_of(const reduce_stage *stage, int64_t vector) {
    return runs_along_rows(stage) ? stage->outer : stage->outer * stage->inner / vector;
}

static int64_t loads_per_round(const config *config) {
    return (int64_t)config->of[LANES] * config->of[UNROLL];
}

static int64_t splits_of(const reduce_stage *stage, const config *config) {
    return ceil_div(loads_of(stage, config->of[VECTOR]),
                    loads_per_round(config) * config->of[STEPS]);
}

static int64_t groups_of(const reduce_stage *stage, const config *config) {
    const int64_t slots = config->of[WORKGROUP] / config->of[LANES];
    return ceil_div(columns_of(stage, config->of[VECTOR]), slots) * splits_of(stage, config);
}

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    const reduce_problem *reduce = (const reduce_problem *)problem;
    const reduce_stage stage = first_stage(problem);
    const int64_t shared_words = (int64_t)config->of[WORKGROUP] *
                                 (runs_along_rows(&stage) ? 1 : config->of[VECTOR]) *
                                 (reduction_gives_indices(reduce->op) ? 2 : 1);
    /* A pass that hardly shortens the axis would need about as much scratch as input. */
    const bool makes_headway =
        splits_of(&stage, config) == 1 || splits_of(&stage, config) <= ceil_div(stage.extent, 8);
    return config->of[WORKGROUP] <= gpu->max_invocations &&
           config->of[LANES] <= config->of[WORKGROUP] &&
           config->of[VECTOR] <= widest_vector(&stage, reduce->align) &&
           4 * (shared_words + 1) <= gpu->max_shared_bytes && makes_headway;
}

static config plain_config(const gpu_info *gpu, const reduce_stage *stage, int64_t align) {
    const int32_t workgroup = workgroup_up_to(gpu, 256), vector = widest_vector(stage, align);
    const int64_t loads = loads_of(stage, vector);
    const int64_t unroll = MIN(vector == 4 ? 4 : 8, ceil_pow2(loads));
    const int64_t side_by_side = MIN(32, ceil_pow2(ceil_div(stage->inner, vector)));
    const int64_t lanes = MIN(workgroup / side_by_side, ceil_pow2(ceil_div(loads, unroll)));
    config plain = {{[WORKGROUP] = workgroup,
                     [VECTOR] = vector,
                     [LANES] = (int32_t)lanes,
                     [UNROLL] = (int32_t)unroll,
                     [STEPS] = 1}};
    /* Longer loops where they save a pass, or where there are workgroups to spare. */
    const int64_t rounds = splits_of(stage, &plain);
    const int64_t steps =
        rounds <= 4 ? ceil_pow2(rounds) : floor_pow2(groups_of(stage, &plain) / 4096);
    plain.of[STEPS] = (int32_t)MIN(steps, MAX_STEPS);
    return plain;
}

static config fallback(const gpu_info *gpu, const problem *problem) {
    const reduce_stage stage = first_stage(problem);
    return plain_config(gpu, &stage, ((const reduce_problem *)problem)->align);
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    const reduce_stage stage = first_stage(problem);
    const int64_t vector = config->of[VECTOR], loads = loads_of(&stage, vector);
    const int64_t slots = config->of[WORKGROUP] / config->of[LANES];
    const int64_t in_flight = vector * config->of[UNROLL];
    /* Bytes that neighbouring invocations read together, against the most that they could. */
    const int64_t together = 4 * vector * (runs_along_rows(&stage) ? config->of[LANES] : slots);
    const int64_t row_bytes = 4 * (runs_along_rows(&stage) ? stage.extent : stage.inner);
    return vector == widest_vector(&stage, ((const reduce_problem *)problem)->align) &&
           loads_per_round(config) * config->of[STEPS] <= ceil_pow2(loads) &&
           slots <= ceil_pow2(columns_of(&stage, vector)) && in_flight <= 32 &&
           in_flight >= MIN(4, stage.extent) &&
           (gpu_is_software(gpu) ? config->of[WORKGROUP] <= 256
                                 : together >= MIN(128, row_bytes / 8));
}

/* Values, and for argmax and argmin the indices that go with them. */
typedef struct partials {
    gpu_span values, indices;
} partials;

static void record_pass(gpu_job *job, const reduce_problem *reduce, const reduce_stage *stage,
                        const config *config, const partials *from, const partials *to,
                        int64_t index_weight, bool is_last) {
    const int32_t constants[] = {
        config->of[WORKGROUP], config->of[VECTOR],     config->of[LANES],        config->of[UNROLL],
        (int32_t)reduce->op,   runs_along_rows(stage), from->indices.in_scratch, is_last};
    int64_t reduced_count = 1;
    for (int axis = 0; axis < reduce->base.ndim; axis++)
        reduced_count *= reduces_axis(reduce, axis) ? reduce->base.shape[axis] : 1;
    const uint32_t arguments[] = {(uint32_t)stage->extent,
                                  (uint32_t)stage->inner,
                                  (uint32_t)splits_of(stage, config),
                                  (uint32_t)config->of[STEPS],
                                  (uint32_t)columns_of(stage, config->of[VECTOR]),
                                  (uint32_t)index_weight,
                                  float_bits((float)reduced_count)};
    job_dispatch(job,
                 &(gpu_dispatch){
                     .shader = &shader_reduce,
                     .groups = groups_of(stage, config),
                     .constants = constants,
                     .constant_bytes = sizeof constants,
                     .spans = (gpu_span[]){from->values, from->indices, to->values, to->indices},
                     .input_count = 2,
                     .output_count = 2,
                     .arguments = arguments,
                     .argument_bytes = sizeof arguments,
                 });
}

/* What a step along the axis adds to an index, or 0 once the indices include it. */
static int64_t index_weight_of(const reduce_problem *reduce, const reduce_stage *stage) {
    int64_t weight = stage->extent == reduce->base.shape[stage->axis];
    for (int axis = stage->axis + 1; axis < reduce->base.ndim; axis++)
        weight *= reduces_axis(reduce, axis) ? reduce->base.shape[axis] : 1;
    return weight;
}

static void record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands) {
    const reduce_problem *reduce = (const reduce_problem *)problem;
    const bool indexed = reduction_gives_indices(reduce->op);
    int64_t shape[VKERN_MAX_DIMS];
    memcpy(shape, problem->shape, sizeof shape);
    reduce_stage stage = reduce_next_stage(reduce, shape);
    struct config current = *config;
    partials from = {.values = operands->spans[0]};
    for (;;) {
        shape[stage.axis] = splits_of(&stage, &current);
        const reduce_stage next = reduce_next_stage(reduce, shape);
        const bool is_last = next.extent == 1;
        const int64_t bytes = 4 * stage.outer * shape[stage.axis] * stage.inner;
        partials to = {0};
        if (is_last)
            *(indexed ? &to.indices : &to.values) = operands->spans[1];
        else
            to.values = job_scratch(job, bytes);
        if (!is_last && indexed)
            to.indices = job_scratch(job, bytes);
        record_pass(job, reduce, &stage, &current, &from, &to, index_weight_of(reduce, &stage),
                    is_last);
        if (is_last)
            return;
        from = to;
        stage = next;
        current = plain_config(gpu, &stage, 16);
    }
}

static double distance(const problem *first, const problem *second) {
    const reduce_problem *p = (const reduce_problem *)first, *q = (const reduce_problem *)second;
    const reduce_stage a = first_stage(first), b = first_stage(second);
    if (runs_along_rows(&a) != runs_along_rows(&b) ||
        widest_vector(&a, p->align) != widest_vector(&b, q->align))
        return INFINITY;
    /* A winner that just covers its own axis would need a second pass on a longer one. */
    if (ceil_pow2(a.extent) > ceil_pow2(b.extent) && b.extent <= 64 * KIB)
        return INFINITY;
    /* A winner can leave most of a workgroup idle on a shorter axis, or on fewer outputs. */
    return size_distance(a.outer * a.extent * a.inner, b.outer * b.extent * b.inner, 16 * MIB) / 2 +
           size_distance(a.extent, b.extent, 64 * KIB) + size_distance(a.inner, b.inner, 512) +
           size_distance(a.outer * a.inner, b.outer * b.inner, 32) / 2 + 0.25 * (p->op != q->op) +
           0.5 * (reduction_gives_indices(p->op) != reduction_gives_indices(q->op));
}

static _Atomic uint64_t shader_hash;

const family reduce_family = {
    .name = "reduce",
    .problem_bytes = sizeof(reduce_problem),
    .keys = keys,
    .parameters = parameters,
    .shaders = (const gpu_shader *const[]){&shader_reduce, NULL},
    .shader_hash = &shader_hash,
    .normalize = normalize,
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
