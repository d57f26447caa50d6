#include "kernels/random/random.h"

#include "base/numbers.h"
#include <math.h>

static const parameter parameters[] = {
    [RANDOM_WORKGROUP] = PARAMETER("workgroup", 64, 128, 256, 512, 1024),
    [RANDOM_VECTOR] = PARAMETER("vector", 1, 2, 4),
    [RANDOM_STEPS] = PARAMETER("steps", 1, 2, 4, 8, 16, 32, 64, 128, 256),
    [RANDOM_STAGED] = PARAMETER("staged", 0, 1),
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
        wanted = dtype_is_integer(dtype) ? NULL : "an integer type";
    else
        wanted = dtype_is_floating(dtype) ? NULL : "f16, bf16, f32 or f64";
    if (wanted)
        return FAIL(VKERN_ERROR_DTYPE, "the type is %s, and for %s it must be %s",
                    vkern_dtype_name(dtype), distribution_names[dist], wanted);
    return VKERN_OK;
}

static vkern_status normalize(problem *problem) {
    random_problem *random = (random_problem *)problem;
    TRY(random_check_dtype(random->dist, problem->dtype));
    TRY(problem_check_align(dtype_is_long(problem->dtype) ? VKERN_U32 : problem->dtype,
                            random->align));
    if (random->gen != VKERN_XOSHIRO128PP && random->lanes != VKERN_DEFAULT_LANES)
        return FAIL(VKERN_ERROR_ARGUMENT, "only xoshiro128pp has lanes");
    if (random->lanes > VKERN_MAX_LANES)
        return FAIL(VKERN_ERROR_LIMIT, "the limit is %d lanes", VKERN_MAX_LANES);
    TRY(shape_check_size(problem->dtype, problem->ndim, problem->shape));
    const layout dense = layout_dense(problem->ndim, problem->shape);
    problem_set_shape(problem, 1, (int64_t[]){layout_count(&dense)});
    if (dtype_is_long(problem->dtype))
        random->align = 16; /* They are stored one by one. */
    return VKERN_OK;
}

bool random_straddles_lanes(const random_problem *random) {
    return random->gen == VKERN_XOSHIRO128PP &&
           random->lanes % joint_words(random->dist, random->base.dtype) != 0;
}

static bool allows_vector(const random_problem *random, int64_t vector) {
    if (random->gen == VKERN_PHILOX)
        return vector == 4;
    if (random->gen == VKERN_XOSHIRO128PP && random->lanes % vector != 0)
        return false;
    if (random_straddles_lanes(random))
        return vector == 1;
    return vector >= joint_words(random->dist, random->base.dtype);
}

bool random_stores_vectors(const random_problem *random, int64_t vector) {
    return !dtype_is_long(random->base.dtype) &&
           bytes_of_word(random->base.dtype) * vector <= random->align;
}

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    const int32_t *of = config->of;
    return of[RANDOM_WORKGROUP] <= gpu->max_invocations &&
           4 * of[RANDOM_WORKGROUP] * of[RANDOM_VECTOR] <= gpu->max_shared_bytes &&
           allows_vector((const random_problem *)problem, of[RANDOM_VECTOR]);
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
        [RANDOM_WORKGROUP] = workgroup_up_to(gpu, random->gen == VKERN_XOSHIRO128PP ? 128 : 256),
        [RANDOM_VECTOR] = vector,
        [RANDOM_STEPS] =
            (int32_t)MIN(ample_steps[random->gen], floor_pow2(problem->shape[0] / MIB)),
        [RANDOM_STAGED] = !random_stores_vectors(random, vector) && !gpu_is_software(gpu),
    }};
}

static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    (void)gpu;
    static const int32_t most_steps[] = {
        [VKERN_PHILOX] = 32, [VKERN_XOSHIRO128PP] = 1, [VKERN_PCG32] = 256};
    const random_problem *random = (const random_problem *)problem;
    const int32_t *of = config->of;
    const int64_t group_words =
        (int64_t)of[RANDOM_WORKGROUP] * of[RANDOM_VECTOR] * of[RANDOM_STEPS];
    return of[RANDOM_STEPS] <= most_steps[random->gen] &&
           (of[RANDOM_STEPS] == 1 || group_words <= problem->shape[0] / 16) &&
           (!of[RANDOM_STAGED] ||
            (of[RANDOM_VECTOR] > 1 && !random_stores_vectors(random, of[RANDOM_VECTOR])));
}

static double distance(const problem *first, const problem *second) {
    const random_problem *a = (const random_problem *)first, *b = (const random_problem *)second;
    if (a->gen != b->gen || random_stores_vectors(a, 4) != random_stores_vectors(b, 4))
        return INFINITY;
    return size_distance(first->shape[0], second->shape[0], 64 * MIB) +
           size_distance(a->lanes, b->lanes, VKERN_MAX_LANES) + 0.5 * (a->dist != b->dist) +
           0.5 * (dtype_bytes(first->dtype) != dtype_bytes(second->dtype));
}

static _Atomic uint64_t shader_hash;

const family random_family = {
    .name = "random",
    .problem_bytes = sizeof(random_problem),
    .keys = keys,
    .parameters = parameters,
    .shaders =
        (const gpu_shader *const[]){&shader_random_philox_32, &shader_random_philox_64,
                                    &shader_random_pcg32_32, &shader_random_pcg32_64,
                                    &shader_random_xoshiro_32, &shader_random_xoshiro_64,
                                    &shader_random_stored_32, &shader_random_stored_64, NULL},
    .shader_hash = &shader_hash,
    .normalize = normalize,
    .valid = valid,
    .fallback = fallback,
    .record = random_record,
    .distance = distance,
    .max_distance = 3,
    .promising = promising,
    .spread = random_spread,
    .ragged = random_ragged,
    .cost = random_cost,
    .describe = random_describe,
    .reference = random_reference,
};
