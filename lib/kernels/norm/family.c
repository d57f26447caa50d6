#include "kernels/norm/norm.h"

#include "kernels/nest/hook.h"
#include <inttypes.h>
#include <math.h>

extern const gpu_shader shader_norm_16, shader_norm_32, shader_norm_64;

enum { WORKGROUP, VECTOR, LANES, HELD, SUBGROUP };

static const parameter parameters[] = {
    [WORKGROUP] = PARAMETER("workgroup", 64, 128, 256, 512, 1024),
    [VECTOR] = PARAMETER("vector", 1, 4),
    [LANES] = PARAMETER("lanes", 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024),
    [HELD] = PARAMETER("held", 1, 2, 3, 4, 6, 8, 13, 16, 26, 32),
    [SUBGROUP] = SUBGROUP_PARAMETER,
    {0},
};

const char *const norm_op_names[] = {"softmax", "log_softmax", "layer", "rms", "log_sum", NULL};

#define KEY(field, of_kind) KEY_OF(norm_problem, field, of_kind)

static const problem_key keys[] = {
    {KEY(op, key_choice), .choices = norm_op_names, .always_printed = true},
    {KEY(add, key_number)},
    {KEY(repeat, key_number), .initial = 1},
    {KEY(weight, key_choice), CHOICES("no", "yes")},
    {KEY(bias, key_choice), CHOICES("no", "yes")},
    ALIGN_KEY(norm_problem),
    {0},
};

static vkern_status normalize(problem *problem) {
    const norm_problem *norm = (const norm_problem *)problem;
    if (!dtype_is_floating(problem->dtype))
        return FAIL(VKERN_ERROR_DTYPE, "norm takes the real floating types");
    if (problem->ndim != 2)
        return FAIL(VKERN_ERROR_SHAPE, "the shape of norm is ROWSxLENGTH");
    if (!norm_divides_by_spread(norm->op) && (norm->weight || norm->bias))
        return FAIL(VKERN_ERROR_ARGUMENT, "only op=layer and op=rms have a weight or a bias");
    if (norm->add ? problem->shape[0] % (norm->add * norm->repeat) != 0 : norm->repeat != 1)
        return FAIL(VKERN_ERROR_SHAPE, "add times repeat must divide the rows");
    TRY(problem_check_align(problem->dtype, norm->align));
    return shape_check_size(problem->dtype, 2, problem->shape);
}

static int32_t widest_vector(const problem *problem) {
    const int64_t needed = MIN(4 * dtype_bytes(problem->dtype), 16);
    /* The last quad of f64 could reach past its buffer. */
    const bool has_quads = problem->shape[1] % 4 == 0 || problem->dtype != VKERN_F64;
    return has_quads && ((const norm_problem *)problem)->align >= needed ? 4 : 1;
}

/* The most that a row can take. It may start on the last element of its first quad. */
static int64_t loads_of(const problem *problem, int32_t vector) {
    const int64_t length = problem->shape[1];
    return length % vector == 0 ? length / vector : ceil_div(length + 3, vector);
}

static bool is_one_chunk(const problem *problem, const config *config) {
    return loads_of(problem, config->of[VECTOR]) <= (int64_t)config->of[LANES] * config->of[HELD];
}

/* Even if the driver unrolls nothing, an element costs fewer than this many turns of loops. */
static int64_t most_for_a_lane(const gpu_info *gpu) {
    return gpu->loop_limit ? gpu->loop_limit / 32 : INT32_MAX;
}

vkern_status norm_check_length(const gpu_info *gpu, int64_t length) {
    const int64_t most = MIN(most_for_a_lane(gpu) * workgroup_up_to(gpu, 1024), INT32_MAX - 3);
    if (length > most)
        return FAIL(VKERN_ERROR_LIMIT, "on this device a line holds at most %" PRId64 " elements",
                    most);
    return VKERN_OK;
}

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    const int32_t *of = config->of;
    return of[WORKGROUP] <= gpu->max_invocations && of[LANES] <= of[WORKGROUP] &&
           gpu_allows_subgroups(gpu, of[SUBGROUP], of[WORKGROUP]) &&
           of[VECTOR] <= widest_vector(problem) &&
           (int64_t)of[HELD] * of[VECTOR] * dtype_bytes(dtype_widened(problem->dtype)) <= 512 &&
           ceil_div(problem->shape[1], of[LANES]) <= most_for_a_lane(gpu);
}

/* The fewest loads for each lane that cover the row, or else the most there may be. */
static int32_t held_to_cover(int64_t loads, int32_t most) {
    const int32_t *values = parameters[HELD].values;
    while (*values < MIN(loads, most))
        values++;
    return *values;
}

/* Each takes its elements, and as much again while they are loaded or stored. */
static int32_t most_loads(const gpu_info *gpu, const problem *problem, int32_t vector,
                          int32_t workgroup) {
    const int64_t words = vector * dtype_bytes(dtype_widened(problem->dtype)) / 2;
    const int64_t affordable = held_within_registers(gpu, workgroup, words);
    return (int32_t)(affordable > 4 && affordable < 8 ? affordable / 2 * 2 : MIN(affordable, 8));
}

/* The loads that a lane holds of a row that goes in chunks. */
static int32_t least_in_a_chunk(const gpu_info *gpu) {
    return gpu->stalls_on_unrolled_loops ? 1 : 2;
}

static config fallback(const gpu_info *gpu, const problem *problem) {
    /* Most quads of a short row that is no whole quads would be stored in parts. */
    const int32_t vector =
        problem->shape[1] % 4 && problem->shape[1] < 2048 ? 1 : widest_vector(problem);
    const int64_t loads = loads_of(problem, vector);
    /* A CPU is quick to compile one short body, whatever the length. */
    const bool is_cpu = gpu_is_software(gpu);
    const bool is_layer = norm_divides_by_spread(((const norm_problem *)problem)->op);
    const int32_t preferred =
        is_cpu ? 16 : MIN(vector == 4 ? 4 : 8, most_loads(gpu, problem, vector, 128));
    const int64_t side_by_side = is_cpu        ? 1
                                 : vector == 4 ? MIN(loads, 8)
                                               : MIN(ceil_div(loads, is_layer ? 3 : 6), 32);
    const int64_t most_lanes = floor_pow2(CLAMP(gpu->processor_registers / 64, 128, 1024));
    const int32_t lanes = workgroup_up_to(
        gpu, (int32_t)MIN(ceil_pow2(MAX(ceil_div(loads, preferred), side_by_side)), most_lanes));
    const int32_t workgroup = MAX(lanes, 128);
    const int32_t most = MIN(vector == 4 && problem->dtype == VKERN_F64 ? 4 : 8,
                             most_loads(gpu, problem, vector, workgroup));
    const int64_t own = ceil_div(loads, lanes);
    /* A row as long as a vocabulary just fits the registers of a large processor. */
    if (gpu_has_many_registers(gpu) && !is_cpu && lanes == 1024 && vector == 4 && most == 8 &&
        own > most && own <= 13)
        return is_layer ? (config){{1024, 4, 1024, 13}} : (config){{512, 4, 512, 26}};
    return (config){
        {[WORKGROUP] = workgroup,
         [VECTOR] = vector,
         [LANES] = lanes,
         [SUBGROUP] = lanes >= 8 ? gpu_shuffling_subgroup(gpu, workgroup) : 0,
         [HELD] = is_cpu ? least_in_a_chunk(gpu)
                         : held_to_cover(own, own <= most ? most : MIN(MIN(preferred, 6), most))}};
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    const int32_t *of = config->of;
    const int64_t length = problem->shape[1], loads = loads_of(problem, of[VECTOR]);
    const int64_t words = of[VECTOR] * dtype_bytes(dtype_widened(problem->dtype)) / 4;
    return subgroup_promising(gpu, of[SUBGROUP], of[LANES]) &&
           of[HELD] <= held_within_registers(gpu, of[WORKGROUP], words) &&
           (of[VECTOR] == widest_vector(problem) || length % 4 != 0) &&
           of[LANES] <= ceil_pow2(loads) && of[WORKGROUP] <= MAX(of[LANES], 256) &&
           (is_one_chunk(problem, config)
                ? of[HELD] == held_to_cover(ceil_div(loads, of[LANES]), of[HELD])
                : length > 8192 && of[LANES] >= 256 && of[HELD] >= least_in_a_chunk(gpu) &&
                      of[HELD] <= 8) &&
           (gpu_is_software(gpu) ? of[HELD] <= (gpu->stalls_on_unrolled_loops ? 1 : 4)
                                 : INT64_C(32) * of[LANES] * of[VECTOR] >= MIN(length, 512));
}

static void record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands) {
    (void)gpu;
    const norm_problem *norm = (const norm_problem *)problem;
    const int32_t *of = config->of;
    const int64_t rows = problem->shape[0], length = problem->shape[1];
    const int32_t constants[] = {of[WORKGROUP],
                                 of[VECTOR],
                                 of[LANES],
                                 of[HELD],
                                 is_one_chunk(problem, config),
                                 length % ((int64_t)of[VECTOR] * of[LANES] * of[HELD]) == 0,
                                 (int32_t)norm->op,
                                 (int32_t)problem->dtype,
                                 norm->add > 0,
                                 (int32_t)norm->weight,
                                 (int32_t)norm->bias,
                                 length % of[VECTOR] != 0,
                                 (norm->weight || norm->bias) && is_one_chunk(problem, config) &&
                                     of[HELD] <= 4 && rows <= 8};
    uint32_t arguments[9] = {(uint32_t)rows, (uint32_t)length, (uint32_t)norm->add,
                             (uint32_t)norm->repeat};
    const double reals[] = {operands->scalars[NORM_SCALE].real,
                            operands->scalars[NORM_EPSILON].real};
    const vkern_dtype dtype = dtype_widened(problem->dtype);
    /* Five addresses and the count of groups come first, so a double starts one word on. */
    dtype_encode_reals(dtype, reals, COUNT_OF(reals), arguments + (dtype == VKERN_F64 ? 5 : 4));
    const int32_t slots = length % of[VECTOR] == 0 ? of[HELD] : 0;
    const hook_site sites[GPU_MAX_HOOKS] = {
        [OUTPUT_HOOK] = {NORM_Y, problem->dtype, .vector = of[VECTOR], slots},
        [FIRST_HOOK] = {NORM_X, problem->dtype, .vector = of[VECTOR], slots}};
    hooks_dispatch(job, sites,
                   &(gpu_dispatch){.shader = dtype == VKERN_F64        ? &shader_norm_64
                                             : dtype == problem->dtype ? &shader_norm_32
                                                                       : &shader_norm_16,
                                   .groups = ceil_div(rows, of[WORKGROUP] / of[LANES]),
                                   .subgroup_size = of[SUBGROUP],
                                   .constants = constants,
                                   .constant_bytes = sizeof constants,
                                   .spans = operands->spans,
                                   .input_count = NORM_Y,
                                   .output_count = 1,
                                   .arguments = arguments,
                                   .argument_bytes = sizeof arguments});
}

static double distance(const problem *first, const problem *second) {
    const norm_problem *p = (const norm_problem *)first, *q = (const norm_problem *)second;
    /* A winner that just covers its own rows would read longer ones twice. */
    if (dtype_bytes(first->dtype) != dtype_bytes(second->dtype) ||
        widest_vector(first) != widest_vector(second) ||
        (first->shape[1] % 4 == 0) != (second->shape[1] % 4 == 0) ||
        (first->shape[1] > second->shape[1] && second->shape[1] <= 64 * KIB))
        return INFINITY;
    return 3 * size_distance(first->shape[1], second->shape[1], 256 * KIB) +
           0.5 * size_distance(first->shape[0], second->shape[0], 16 * KIB) +
           0.5 * (p->op != q->op) + 0.25 * ((p->add > 0) != (q->add > 0));
}

static _Atomic uint64_t shader_hash;

const family norm_family = {
    .name = "norm",
    .problem_bytes = sizeof(norm_problem),
    .keys = keys,
    .parameters = parameters,
    .shaders = (const gpu_shader *const[]){&shader_norm_16, &shader_norm_32, &shader_norm_64, NULL},
    .shader_hash = &shader_hash,
    .normalize = normalize,
    .valid = valid,
    .fallback = fallback,
    .record = record,
    .distance = distance,
    .max_distance = 2,
    .promising = promising,
    .wide_spread = norm_spread,
    .ragged = norm_ragged,
    .cost = norm_cost,
    .describe = norm_describe,
    .reference = norm_reference,
};
