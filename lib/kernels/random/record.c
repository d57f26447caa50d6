/* Turning a draw into dispatches. */
#include "kernels/random/random.h"

#include "base/numbers.h"
#include "kernels/random/algorithms.h"

#define BUILD_OF(shader, draw)                                                                     \
    ((draw)->random->base.dtype == VKERN_F64 ? &shader##_64 : &shader##_32)

/* One dispatch's worth of elements. */
typedef struct draw {
    const random_problem *random;
    const config *config;
    operands operands;
    int64_t count; /* of words */
} draw;

static uint64_t start_of(const draw *draw) {
    return draw->operands.scalars[RANDOM_START].bits;
}

static void dispatch_draw(gpu_job *job, const gpu_shader *shader, const draw *draw, int64_t groups,
                          uint64_t origin, const uint64_t own[4]) {
    const scalar *scalars = draw->operands.scalars;
    const int32_t *of = draw->config->of;
    const int32_t constants[] = {of[RANDOM_WORKGROUP],
                                 of[RANDOM_VECTOR],
                                 of[RANDOM_STEPS],
                                 of[RANDOM_STAGED],
                                 (int32_t)draw->random->dist,
                                 random_stores_vectors(draw->random, of[RANDOM_VECTOR]),
                                 (int32_t)draw->random->base.dtype,
                                 job->has_state};
    uint64_t shift = scalars[RANDOM_LOW].bits, largest = UINT32_MAX;
    uint64_t key = retry_key(scalars[RANDOM_SEED].bits, scalars[RANDOM_STREAM].bits);
    if (draw->random->base.dtype == VKERN_F64)
        key = scalars[RANDOM_STDDEV].bits;
    else if (draw->random->dist == DIST_NORMAL)
        shift = (uint64_t)float_bits((float)scalars[RANDOM_STDDEV].real) << 32 |
                float_bits((float)scalars[RANDOM_MEAN].real);
    else if (draw->random->dist == DIST_INTEGERS)
        largest = scalars[RANDOM_LARGEST].bits;
    const uint64_t pairs[] = {origin, shift, key, own[0], own[1], own[2], own[3]};

    /* The first word only aligns the rest. */
    uint32_t arguments[5 + 2 * COUNT_OF(pairs)] = {0, (uint32_t)(start_of(draw) - origin),
                                                   (uint32_t)draw->count, (uint32_t)largest,
                                                   (uint32_t)((UINT64_C(1) << 32) % (largest + 1))};
    for (size_t i = 0; i < 2 * COUNT_OF(pairs); i++)
        arguments[5 + i] = (uint32_t)(pairs[i / 2] >> (i % 2 * 32));
    const gpu_span *given = draw->operands.spans;
    const gpu_span spans[] = {
        job->has_state ? job_table(job, arguments + 1, COUNT_OF(arguments) - 1) : (gpu_span){0},
        given[0], given[1], given[2]};
    job_dispatch(job, &(gpu_dispatch){.shader = shader,
                                      .groups = groups,
                                      .constants = constants,
                                      .constant_bytes = sizeof constants,
                                      .spans = spans,
                                      .input_count = 2,
                                      .output_count = 2,
                                      .arguments = arguments,
                                      .argument_bytes = job->has_state ? 0 : sizeof arguments});
}

static int64_t group_words(const config *config) {
    return (int64_t)config->of[RANDOM_WORKGROUP] * config->of[RANDOM_VECTOR];
}

/* For the generators that can start anywhere: they start at the block of the first word. A replay
 * has the same workgroups wherever in the block that is. */
static void dispatch_blocks(gpu_job *job, const gpu_shader *shader, const draw *draw,
                            const uint64_t own[4]) {
    const int64_t lead = (int64_t)(start_of(draw) % 4);
    const int64_t groups = ceil_div((job->has_state ? 3 : lead) + draw->count,
                                    group_words(draw->config) * draw->config->of[RANDOM_STEPS]);
    dispatch_draw(job, shader, draw, groups, start_of(draw) - (uint64_t)lead, own);
}

static void dispatch_lanes(gpu_job *job, const draw *draw, uint64_t saved_at) {
    const int64_t lanes = draw->random->lanes;
    const uint64_t phase = draw->operands.scalars[RANDOM_LANES_AT].bits % (uint64_t)lanes;
    const uint64_t origin = draw->operands.scalars[RANDOM_LANES_AT].bits - phase;
    const uint64_t rows =
        (uint64_t)ceil_div((int64_t)(start_of(draw) - origin) + draw->count, lanes);
    const uint64_t own[4] = {phase << 32 | (uint64_t)lanes, rows << 32 | (saved_at - origin)};
    dispatch_draw(job, BUILD_OF(shader_random_xoshiro, draw), draw,
                  ceil_div(lanes, group_words(draw->config)), origin, own);
}

/* Few lanes make a long loop, so the draw goes in pieces that stay under any driver's cap. */
static void record_lanes(gpu_job *job, draw rest, uint64_t saved_at) {
    const int64_t piece_words = 2048 * rest.random->lanes;
    while (rest.count > piece_words + 4) {
        const uint64_t cut = (start_of(&rest) + (uint64_t)piece_words) & ~UINT64_C(3);
        draw piece = rest;
        piece.count = (int64_t)(cut - start_of(&rest));
        dispatch_lanes(job, &piece, cut);

        gpu_span *spans = rest.operands.spans;
        spans[RANDOM_SPAN_LANES_IN] = spans[RANDOM_SPAN_LANES_OUT];
        spans[RANDOM_SPAN_ELEMENTS] = span_advanced(
            spans[RANDOM_SPAN_ELEMENTS], piece.count * bytes_of_word(rest.random->base.dtype));
        rest.operands.scalars[RANDOM_START].bits = rest.operands.scalars[RANDOM_LANES_AT].bits =
            cut;
        rest.count -= piece.count;
    }
    dispatch_lanes(job, &rest, saved_at);
}

static void record_through_scratch(gpu_job *job, const draw *whole, uint64_t saved_at) {
    const uint64_t first_word = lanes_position_after(whole->random, start_of(whole));
    random_problem raw = *whole->random;
    raw.dist = DIST_BITS;
    raw.base.dtype = VKERN_U32;
    draw words = *whole;
    words.random = &raw;
    words.count = round_up((int64_t)(start_of(whole) - first_word) + whole->count,
                           joint_words(whole->random->dist, whole->random->base.dtype));
    words.operands.scalars[RANDOM_START].bits = first_word;
    const gpu_span stored = job_scratch(job, 4 * (words.count + 2));
    words.operands.spans[RANDOM_SPAN_ELEMENTS] =
        span_advanced(stored, 4 * (int64_t)(first_word % 4));
    record_lanes(job, words, saved_at);

    const config plain = {{[RANDOM_WORKGROUP] = whole->config->of[RANDOM_WORKGROUP],
                           [RANDOM_VECTOR] = 4,
                           [RANDOM_STEPS] = 1}};
    draw values = *whole;
    values.config = &plain;
    values.operands.spans[RANDOM_SPAN_LANES_IN] = stored;
    values.operands.spans[RANDOM_SPAN_LANES_OUT] = (gpu_span){0};
    dispatch_blocks(job, BUILD_OF(shader_random_stored, &values), &values, (uint64_t[4]){0});
}

void random_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands) {
    (void)gpu;
    const random_problem *random = (const random_problem *)problem;
    const draw whole = {random, config, *operands,
                        problem->shape[0] * words_of_value(problem->dtype)};
    const uint64_t seed = operands->scalars[RANDOM_SEED].bits;
    const uint64_t stream = operands->scalars[RANDOM_STREAM].bits;
    const uint64_t saved_at =
        lanes_position_after(random, start_of(&whole) + (uint64_t)whole.count);
    if (random->gen == VKERN_PHILOX) {
        dispatch_blocks(job, BUILD_OF(shader_random_philox, &whole), &whole,
                        (uint64_t[4]){seed, stream});
    } else if (random->gen == VKERN_PCG32) {
        const pcg_step over_group = pcg_jump(stream, (uint64_t)group_words(config));
        const uint64_t own[4] = {pcg_state_at(seed, stream, start_of(&whole) / 4 * 4),
                                 2 * stream + 1, over_group.multiplier, over_group.increment};
        dispatch_blocks(job, BUILD_OF(shader_random_pcg32, &whole), &whole, own);
    } else if (random_straddles_lanes(random)) {
        record_through_scratch(job, &whole, saved_at);
    } else {
        record_lanes(job, whole, saved_at);
    }
}
