#include "ops/random/random.h"

#include "base/numbers.h"
#include "ops/random/algorithms.h"
#include <math.h>

extern const gpu_shader shader_random_philox, shader_random_pcg32, shader_random_xoshiro,
    shader_random_stored;

enum { WORKGROUP, VECTOR, STEPS, STAGED };

static const parameter parameters[] = {
    [WORKGROUP] = PARAMETER("workgroup", 64, 128, 256, 512, 1024),
    [VECTOR] = PARAMETER("vector", 1, 2, 4),
    [STEPS] = PARAMETER("steps", 1, 2, 4, 8, 16, 32, 64, 128, 256),
    [STAGED] = PARAMETER("staged", 0, 1),
    {0},
};

const char *const algorithm_names[] = {"philox", "xoshiro128pp", "pcg32", NULL};
const char *const distribution_names[] = {"bits", "uniform", "normal", "integers", NULL};

static const problem_key keys[] = {
    {.name = "gen",
     .kind = &key_choice,
     .offset = offsetof(random_problem, gen),
     .choices = algorithm_names,
     .always_printed = true},
    {.name = "dist",
     .kind = &key_choice,
     .offset = offsetof(random_problem, dist),
     .initial = DIST_UNIFORM,
     .choices = distribution_names,
     .always_printed = true},
    {.name = "lanes",
     .kind = &key_number,
     .offset = offsetof(random_problem, lanes),
     .initial = VKERN_DEFAULT_LANES},
    ALIGN_KEY(random_problem),
    {0},
};

vkern_status random_check_dtype(int64_t dist, vkern_dtype dtype) {
    const bool is_word = dtype == VKERN_U32 || dtype == VKERN_I32;
    const char *wanted = NULL;
    if (dist == DIST_BITS)
        wanted = is_word ? NULL : "u32 or i32";
    else if (dist == DIST_INTEGERS)
        wanted = is_word || dtype == VKERN_I64 ? NULL : "i32, u32 or i64";
    else
        wanted = dtype == VKERN_F32 ? NULL : "f32";
    if (wanted)
        return FAIL(VKERN_ERROR_DTYPE, "the type is %s, and for %s it must be %s",
                    vkern_dtype_name(dtype), distribution_names[dist], wanted);
    return VKERN_OK;
}

static vkern_status normalize(problem *problem) {
    random_problem *random = (random_problem *)problem;
    TRY(random_check_dtype(random->dist, problem->dtype));
    TRY(problem_check_align(VKERN_U32, random->align));
    if (random->gen != VKERN_XOSHIRO128PP && random->lanes != VKERN_DEFAULT_LANES)
        return FAIL(VKERN_ERROR_ARGUMENT, "only xoshiro128pp has lanes");
    if (random->lanes > VKERN_MAX_LANES)
        return FAIL(VKERN_ERROR_LIMIT, "the limit is %d lanes", VKERN_MAX_LANES);
    TRY(shape_check_size(problem->dtype, problem->ndim, problem->shape));
    const layout dense = layout_dense(problem->ndim, problem->shape);
    problem_set_shape(problem, 1, (int64_t[]){layout_count(&dense)});
    if (problem->dtype == VKERN_I64)
        random->align = 16; /* They are stored one by one. */
    return VKERN_OK;
}

static bool pairs_straddle_lanes(const random_problem *random) {
    return random->gen == VKERN_XOSHIRO128PP && random->dist == DIST_NORMAL && random->lanes % 2;
}

static bool allows_vector(const random_problem *random, int64_t vector) {
    if (random->gen == VKERN_PHILOX)
        return vector == 4;
    if (random->gen == VKERN_XOSHIRO128PP && random->lanes % vector != 0)
        return false;
    return random->dist != DIST_NORMAL || vector > 1 || pairs_straddle_lanes(random);
}

static bool stores_vectors(const random_problem *random, int64_t vector) {
    return random->base.dtype != VKERN_I64 && 4 * vector <= random->align;
}

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    const int32_t *of = config->of;
    return of[WORKGROUP] <= gpu->max_invocations &&
           4 * of[WORKGROUP] * of[VECTOR] <= gpu->max_shared_bytes &&
           allows_vector((const random_problem *)problem, of[VECTOR]);
}

static config fallback(const gpu_info *gpu, const problem *problem) {
    const random_problem *random = (const random_problem *)problem;
    int32_t vector = 4;
    while (!allows_vector(random, vector))
        vector /= 2;
    /* Enough to repay what an invocation spends on its round keys or on its jump. */
    static const int64_t ample_steps[] = {
        [VKERN_PHILOX] = 8, [VKERN_XOSHIRO128PP] = 1, [VKERN_PCG32] = 32};
    return (config){{
        [WORKGROUP] = workgroup_up_to(gpu, random->gen == VKERN_XOSHIRO128PP ? 128 : 256),
        [VECTOR] = vector,
        [STEPS] = (int32_t)MIN(ample_steps[random->gen], floor_pow2(problem->shape[0] / MIB)),
        [STAGED] = !stores_vectors(random, vector) && !gpu_is_software(gpu),
    }};
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    (void)gpu;
    static const int32_t most_steps[] = {
        [VKERN_PHILOX] = 32, [VKERN_XOSHIRO128PP] = 1, [VKERN_PCG32] = 256};
    const random_problem *random = (const random_problem *)problem;
    const int32_t *of = config->of;
    const int64_t group_words = (int64_t)of[WORKGROUP] * of[VECTOR] * of[STEPS];
    return of[STEPS] <= most_steps[random->gen] &&
           (of[STEPS] == 1 || group_words <= problem->shape[0] / 16) &&
           (!of[STAGED] || (of[VECTOR] > 1 && !stores_vectors(random, of[VECTOR])));
}

/* One dispatch's worth of elements. */
typedef struct draw {
    const random_problem *random;
    const config *config;
    operands operands;
    int64_t count;
} draw;

static uint64_t start_of(const draw *draw) {
    return draw->operands.scalars[RANDOM_START].bits;
}

static void dispatch_draw(gpu_job *job, const gpu_shader *shader, const draw *draw, int64_t groups,
                          uint64_t origin, const uint64_t own[4]) {
    const scalar *scalars = draw->operands.scalars;
    const int32_t *of = draw->config->of;
    const int32_t constants[] = {of[WORKGROUP],
                                 of[VECTOR],
                                 of[STEPS],
                                 of[STAGED],
                                 (int32_t)draw->random->dist,
                                 stores_vectors(draw->random, of[VECTOR]),
                                 draw->random->base.dtype == VKERN_I64};
    uint64_t shift = scalars[RANDOM_LOW].bits, largest = UINT32_MAX;
    if (draw->random->dist == DIST_NORMAL)
        shift = (uint64_t)float_bits((float)scalars[RANDOM_STDDEV].real) << 32 |
                float_bits((float)scalars[RANDOM_MEAN].real);
    else if (draw->random->dist == DIST_INTEGERS)
        largest = scalars[RANDOM_LARGEST].bits;
    const uint64_t pairs[] = {
        origin, shift,  retry_key(scalars[RANDOM_SEED].bits, scalars[RANDOM_STREAM].bits),
        own[0], own[1], own[2],
        own[3]};

    uint32_t arguments[3 + 2 * COUNT_OF(pairs) + 1] = {(uint32_t)(start_of(draw) - origin),
                                                       (uint32_t)draw->count, (uint32_t)largest};
    for (size_t i = 0; i < 2 * COUNT_OF(pairs); i++)
        arguments[3 + i] = (uint32_t)(pairs[i / 2] >> (i % 2 * 32));
    arguments[COUNT_OF(arguments) - 1] = (uint32_t)((UINT64_C(1) << 32) % (largest + 1));
    job_dispatch(job, &(gpu_dispatch){
                          .shader = shader,
                          .groups = groups,
                          .constants = constants,
                          .constant_bytes = sizeof constants,
                          .spans = draw->operands.spans,
                          .input_count = 1,
                          .output_count = 2,
                          .arguments = arguments,
                          .argument_bytes = sizeof arguments,
                      });
}

static int64_t group_words(const config *config) {
    return (int64_t)config->of[WORKGROUP] * config->of[VECTOR];
}

/* For the generators that can start anywhere: they start at the block of the first word. */
static void dispatch_blocks(gpu_job *job, const gpu_shader *shader, const draw *draw,
                            const uint64_t own[4]) {
    const int64_t lead = (int64_t)(start_of(draw) % 4);
    const int64_t groups =
        ceil_div(lead + draw->count, group_words(draw->config) * draw->config->of[STEPS]);
    dispatch_draw(job, shader, draw, groups, start_of(draw) - (uint64_t)lead, own);
}

static void dispatch_lanes(gpu_job *job, const draw *draw, uint64_t saved_at) {
    const int64_t lanes = draw->random->lanes;
    const uint64_t phase = draw->operands.scalars[RANDOM_LANES_AT].bits % (uint64_t)lanes;
    const uint64_t origin = draw->operands.scalars[RANDOM_LANES_AT].bits - phase;
    const uint64_t rows =
        (uint64_t)ceil_div((int64_t)(start_of(draw) - origin) + draw->count, lanes);
    const uint64_t own[4] = {phase << 32 | (uint64_t)lanes, rows << 32 | (saved_at - origin)};
    dispatch_draw(job, &shader_random_xoshiro, draw, ceil_div(lanes, group_words(draw->config)),
                  origin, own);
}

/* Few lanes make a long loop, so the draw goes in pieces that stay under any driver's cap. */
static void record_lanes(gpu_job *job, draw rest, uint64_t saved_at) {
    const int64_t piece_words = 2048 * rest.random->lanes;
    while (rest.count > piece_words + 4) {
        const uint64_t cut = (start_of(&rest) + (uint64_t)piece_words) & ~UINT64_C(1);
        draw piece = rest;
        piece.count = (int64_t)(cut - start_of(&rest));
        dispatch_lanes(job, &piece, cut);

        gpu_span *spans = rest.operands.spans;
        spans[RANDOM_SPAN_LANES_IN] = spans[RANDOM_SPAN_LANES_OUT];
        spans[RANDOM_SPAN_ELEMENTS] = span_advanced(
            spans[RANDOM_SPAN_ELEMENTS], piece.count * dtype_bytes(rest.random->base.dtype));
        rest.operands.scalars[RANDOM_START].bits = rest.operands.scalars[RANDOM_LANES_AT].bits =
            cut;
        rest.count -= piece.count;
    }
    dispatch_lanes(job, &rest, saved_at);
}

static void record_normals_through_scratch(gpu_job *job, const draw *normals, uint64_t saved_at) {
    const uint64_t first_word = start_of(normals) & ~UINT64_C(1);
    random_problem raw = *normals->random;
    raw.dist = DIST_BITS;
    draw words = *normals;
    words.random = &raw;
    words.count = round_up((int64_t)(start_of(normals) - first_word) + normals->count, 2);
    words.operands.scalars[RANDOM_START].bits = first_word;
    const gpu_span stored = job_scratch(job, 4 * (words.count + 2));
    words.operands.spans[RANDOM_SPAN_ELEMENTS] =
        span_advanced(stored, 4 * (int64_t)(first_word % 4));
    record_lanes(job, words, saved_at);

    const config plain = {
        {[WORKGROUP] = normals->config->of[WORKGROUP], [VECTOR] = 4, [STEPS] = 1}};
    draw values = *normals;
    values.config = &plain;
    values.operands.spans[RANDOM_SPAN_LANES_IN] = stored;
    values.operands.spans[RANDOM_SPAN_LANES_OUT] = (gpu_span){0};
    dispatch_blocks(job, &shader_random_stored, &values, (uint64_t[4]){0});
}

static void record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands) {
    (void)gpu;
    const random_problem *random = (const random_problem *)problem;
    const draw whole = {random, config, *operands, problem->shape[0]};
    const uint64_t seed = operands->scalars[RANDOM_SEED].bits;
    const uint64_t stream = operands->scalars[RANDOM_STREAM].bits;
    const uint64_t saved_at =
        lanes_position_after(random->dist, start_of(&whole) + (uint64_t)whole.count);
    if (random->gen == VKERN_PHILOX) {
        dispatch_blocks(job, &shader_random_philox, &whole, (uint64_t[4]){seed, stream});
    } else if (random->gen == VKERN_PCG32) {
        const pcg_step over_group = pcg_jump(stream, (uint64_t)group_words(config));
        const uint64_t own[4] = {pcg_state_at(seed, stream, start_of(&whole) / 4 * 4),
                                 2 * stream + 1, over_group.multiplier, over_group.increment};
        dispatch_blocks(job, &shader_random_pcg32, &whole, own);
    } else if (pairs_straddle_lanes(random)) {
        record_normals_through_scratch(job, &whole, saved_at);
    } else {
        record_lanes(job, whole, saved_at);
    }
}

static double distance(const problem *first, const problem *second) {
    const random_problem *a = (const random_problem *)first, *b = (const random_problem *)second;
    if (a->gen != b->gen || stores_vectors(a, 4) != stores_vectors(b, 4))
        return INFINITY;
    return size_distance(first->shape[0], second->shape[0], 64 * MIB) +
           size_distance(a->lanes, b->lanes, VKERN_MAX_LANES) + 0.5 * (a->dist != b->dist);
}

static _Atomic uint64_t shader_hash;

const family random_family = {
    .name = "random",
    .problem_bytes = sizeof(random_problem),
    .keys = keys,
    .parameters = parameters,
    .shaders = (const gpu_shader *const[]){&shader_random_philox, &shader_random_pcg32,
                                           &shader_random_xoshiro, &shader_random_stored, NULL},
    .shader_hash = &shader_hash,
    .normalize = normalize,
    .valid = valid,
    .fallback = fallback,
    .record = record,
    .distance = distance,
    .max_distance = 3,
    .promising = promising,
    .spread = random_spread,
    .ragged = random_ragged,
    .cost = random_cost,
    .describe = random_describe,
    .reference = random_reference,
};
