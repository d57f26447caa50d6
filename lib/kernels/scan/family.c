#include "kernels/scan/passes.h"

#include <math.h>

static const parameter parameters[] = {
    [WORKGROUP] = PARAMETER("workgroup", 64, 128, 256, 512, 1024),
    [VECTOR] = PARAMETER("vector", 1, 2, 4),
    [LANES] = PARAMETER("lanes", 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024),
    [UNROLL] = PARAMETER("unroll", 1, 2, 4, 8),
    [STEPS] = PARAMETER("steps", 1, 2, 4, 8, 16, 32, MAX_STEPS),
    {0},
};

const char *const scan_op_names[] = {[SCAN_SUM] = "sum", [SCAN_PROD] = "prod", NULL};

static const problem_key keys[] = {
    {.name = "op",
     .kind = &key_choice,
     .offset = offsetof(scan_problem, op),
     .choices = scan_op_names,
     .always_printed = true},
    {.name = "axis", .kind = &key_axes, .offset = offsetof(scan_problem, axes)},
    {.name = "out", .kind = &key_dtype, .offset = offsetof(scan_problem, out)},
    ALIGN_KEY(scan_problem),
    {0},
};

line_shape scan_shape_of(const scan_problem *scan) {
    const int axis = scan->axes ? __builtin_ctz((unsigned)scan->axes) : 0;
    return line_shape_around(scan->base.ndim, scan->base.shape, axis);
}

scan_problem scan_problem_of(scan_op op, vkern_dtype input, vkern_dtype result, line_shape shape) {
    scan_problem scan;
    problem_init(&scan.base, &scan_family, input);
    const int64_t lengths[] = {shape.outer, shape.extent, shape.inner};
    const int axis = shape.outer > 1, ndim = axis + 1 + (shape.inner > 1);
    problem_set_shape(&scan.base, ndim, lengths + 1 - axis);
    scan.op = op;
    scan.axes = ndim == 1 ? 0 : 1 << axis;
    scan.out = result == dtype_sum(input) ? 0 : result;
    return scan;
}

static vkern_status normalize(problem *problem) {
    scan_problem *scan = (scan_problem *)problem;
    const vkern_dtype in = problem->dtype, out = scan_out_dtype(scan);
    if (out != dtype_sum(in) && !(out == VKERN_U32 && (in == out || in == VKERN_BOOL)))
        return FAIL(VKERN_ERROR_DTYPE, "a scan of %s cannot give %s", vkern_dtype_name(in),
                    vkern_dtype_name(out));
    TRY(problem_check_align(in, scan->align));
    if (scan->axes >> problem->ndim)
        return FAIL(VKERN_ERROR_SHAPE, "the axis is out of range: the last is %d",
                    problem->ndim - 1);
    if (scan->axes == 0 ? problem->ndim != 1 : scan->axes != floor_pow2(scan->axes))
        return FAIL(VKERN_ERROR_SHAPE, "scan needs exactly one axis, such as axis=0");
    TRY(shape_check_size(out, problem->ndim, problem->shape));
    const int64_t align = scan->align;
    *scan = scan_problem_of((scan_op)scan->op, in, out, scan_shape_of(scan));
    scan->align = align;
    return VKERN_OK;
}

static int32_t widest_vector(const scan_problem *scan) {
    const line_shape shape = scan_shape_of(scan);
    const int64_t aligned = MAX(1, scan->align / dtype_bytes(scan_out_dtype(scan)));
    return (int32_t)MIN(aligned, vector_for_rows(&shape));
}

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    const scan_problem *scan = (const scan_problem *)problem;
    const line_shape shape = scan_shape_of(scan);
    return config->of[WORKGROUP] <= gpu->max_invocations &&
           config->of[LANES] <= config->of[WORKGROUP] &&
           config->of[VECTOR] <= widest_vector(scan) &&
           shared_bytes(scan, config, false) <= gpu->max_shared_bytes &&
           makes_headway(&shape, config);
}

static int64_t load_bytes(const scan_problem *scan, const config *config) {
    return config->of[VECTOR] * dtype_bytes(scan_out_dtype(scan));
}

/* Beside its items, an invocation holds five partial results for each line of a vector. */
static int64_t most_loads(const gpu_info *gpu, const scan_problem *scan, const config *config) {
    const line_shape shape = scan_shape_of(scan);
    const int64_t words = (dtype_bytes(sums_dtype(scan)) + second_part_bytes(scan)) / 4;
    return held_within_registers(gpu, config->of[WORKGROUP], words * config->of[VECTOR]) -
           (runs_along_rows(&shape) ? 1 : 5);
}

/* Staged results are stored together however many an invocation has, if four lanes share a row. */
static config staged_if_possible(const gpu_info *gpu, const scan_problem *scan, config plain) {
    const line_shape shape = scan_shape_of(scan);
    const int64_t loads = ceil_pow2(loads_of(&shape, plain.of[VECTOR]));
    config staged = plain;
    staged.of[WORKGROUP] = MIN(plain.of[WORKGROUP], 128);
    const int64_t unroll = MIN(MIN(loads / 4, 4), most_loads(gpu, scan, &staged));
    staged.of[UNROLL] = (int32_t)floor_pow2(MAX(unroll, 1));
    staged.of[LANES] = (int32_t)MIN(staged.of[WORKGROUP], loads / staged.of[UNROLL]);
    return scan_stages(gpu, scan, &staged) ? staged : plain;
}

/* What moves memory fastest, whatever the length of a line. It takes one step. */
static config streaming_config(const gpu_info *gpu, const scan_problem *scan) {
    const line_shape shape = scan_shape_of(scan);
    config plain = {
        {[WORKGROUP] = workgroup_up_to(gpu, 256), [VECTOR] = widest_vector(scan), [STEPS] = 1}};
    while (plain.of[VECTOR] > 1 && most_loads(gpu, scan, &plain) < 1)
        plain.of[VECTOR] /= 2;
    const int32_t vector = plain.of[VECTOR];
    while (shared_bytes(scan, &plain, false) > gpu->max_shared_bytes)
        plain.of[WORKGROUP] /= 2;
    const int64_t loads = loads_of(&shape, vector), bytes = load_bytes(scan, &plain);
    const int64_t side_by_side =
        MIN(MIN(256 / bytes, 64), ceil_pow2(ceil_div(shape.inner, vector)));
    /* An invocation's neighbouring loads part those of its neighbours, unless whole rows do. */
    const int64_t preferred = side_by_side * bytes >= 128        ? 4
                              : side_by_side == 1 && bytes == 16 ? 1
                                                                 : 2;
    /* Products spend more on joining their lanes. */
    const int64_t least =
        scan->op == SCAN_PROD && second_part_bytes(scan) > 0 && loads > 64 ? 2 : 1;
    plain.of[UNROLL] = (int32_t)MIN(MIN(MAX(preferred, least), ceil_pow2(loads)),
                                    floor_pow2(MAX(most_loads(gpu, scan, &plain), 1)));
    plain.of[LANES] = (int32_t)MIN(plain.of[WORKGROUP] / side_by_side,
                                   ceil_pow2(ceil_div(loads, plain.of[UNROLL])));
    return staged_if_possible(gpu, scan, plain);
}

/* Doubles what a step takes of a line, if that costs less than reading the line twice. */
static bool lengthen_step(const gpu_info *gpu, const scan_problem *scan, config *config) {
    const int64_t slots = config->of[WORKGROUP] / config->of[LANES];
    const int64_t together = slots * load_bytes(scan, config);
    if (config->of[UNROLL] < (together >= 128 ? 8 : 2) &&
        config->of[UNROLL] <= most_loads(gpu, scan, config) / 2)
        config->of[UNROLL] *= 2;
    else if (together >= 256)
        config->of[LANES] *= 2;
    else
        return false;
    return true;
}

static config fallback(const gpu_info *gpu, const problem *problem) {
    const scan_problem *scan = (const scan_problem *)problem;
    const line_shape shape = scan_shape_of(scan);
    config split = streaming_config(gpu, scan), whole = split;
    /* Splitting is for lines that are too long, or too few to keep the memory busy. */
    do {
        const int64_t rounds = splits_of(&shape, &whole);
        const int64_t in_flight = groups_of(&shape, &whole) / rounds * whole.of[WORKGROUP] *
                                  whole.of[UNROLL] * load_bytes(scan, &whole);
        if (rounds <= 8 || (rounds <= MAX_STEPS && in_flight >= 16 * KIB * gpu->processors)) {
            whole.of[STEPS] = (int32_t)ceil_pow2(rounds);
            return whole;
        }
    } while (lengthen_step(gpu, scan, &whole));
    if (runs_along_rows(&shape))
        split.of[WORKGROUP] = split.of[LANES] = 64;
    const int64_t most_steps = runs_along_rows(&shape) ? 8 : 16;
    split.of[STEPS] = (int32_t)MIN(most_steps, floor_pow2(groups_of(&shape, &split) / 8192));
    while (!makes_headway(&shape, &split))
        split.of[STEPS] *= 2;
    return split;
}

config scan_inner_config(const gpu_info *gpu, const scan_problem *scan) {
    gpu_info modest = *gpu;
    modest.registers = gpu_has_many_registers(gpu) ? gpu->registers : MIN(gpu->registers, 48);
    return fallback(&modest, &scan->base);
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    const scan_problem *scan = (const scan_problem *)problem;
    const line_shape shape = scan_shape_of(scan);
    const int64_t vector = config->of[VECTOR], slots = config->of[WORKGROUP] / config->of[LANES];
    /* Elements that neighbouring invocations read together, against the most that they could. */
    const int64_t together = vector * (runs_along_rows(&shape) ? config->of[LANES] : slots);
    const int64_t row = runs_along_rows(&shape) ? shape.extent : shape.inner;
    return (vector == widest_vector(scan) || !gpu_has_many_registers(gpu)) &&
           config->of[UNROLL] <= MAX(2 * most_loads(gpu, scan, config), 1) &&
           loads_in_split(config) <= ceil_pow2(loads_of(&shape, vector)) &&
           slots <= ceil_pow2(columns_of(&shape, vector)) &&
           (splits_of(&shape, config) == 1 || config->of[STEPS] <= 16) &&
           (gpu_is_software(gpu) ? config->of[WORKGROUP] <= 256 && config->of[UNROLL] <= 4
                                 : together >= MIN(runs_along_rows(&shape) ? 128 : 16, row / 4));
}

static double distance(const problem *first, const problem *second) {
    const scan_problem *p = (const scan_problem *)first, *q = (const scan_problem *)second;
    const line_shape a = scan_shape_of(p), b = scan_shape_of(q);
    if (runs_along_rows(&a) != runs_along_rows(&b) || widest_vector(p) != widest_vector(q) ||
        dtype_bytes(sums_dtype(p)) != dtype_bytes(sums_dtype(q)) ||
        dtype_is_long(sums_dtype(p)) != dtype_is_long(sums_dtype(q)) || p->op != q->op)
        return INFINITY;
    /* A winner that just covers its own lines would read longer ones twice. */
    if (ceil_pow2(a.extent) > ceil_pow2(b.extent) && b.extent <= MIB)
        return INFINITY;
    return size_distance(a.extent, b.extent, 16 * MIB) + size_distance(a.inner, b.inner, 512) +
           size_distance(a.outer * a.inner, b.outer * b.inner, 64 * KIB) +
           0.5 * (first->dtype != second->dtype);
}

static _Atomic uint64_t shader_hash;

const family scan_family = {
    .name = "scan",
    .problem_bytes = sizeof(scan_problem),
    .keys = keys,
    .parameters = parameters,
    .shaders = (const gpu_shader *const[]){&shader_scan_32, &shader_scan_64, NULL},
    .shader_hash = &shader_hash,
    .normalize = normalize,
    .valid = valid,
    .fallback = fallback,
    .record = scan_record,
    .distance = distance,
    .max_distance = 2.5,
    .promising = promising,
    .spread = scan_spread,
    .ragged = scan_ragged,
    .cost = scan_cost,
    .describe = scan_describe,
    .reference = scan_reference,
};
