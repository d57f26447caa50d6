/* Drawing random numbers. */
#include "ops/generator.h"

#include <inttypes.h>
#include <math.h>

typedef struct request {
    generator_move move;
    distribution dist;
    vkern_dtype dtype;
    scalar low, largest;
    layout shape;
    uint64_t start; /* the position of the first element's word */
    bool has_started, has_any_alignment;
} request;

/* A normal shares the words of its pair with nothing but another that takes as many. */
static uint64_t words_to_skip(const vkern_generator_state *state, const request *wanted) {
    if (wanted->dist == DIST_NORMAL &&
        state->inside_pair == (uint64_t)words_of_value(wanted->dtype))
        return 0;
    const uint64_t joint = (uint64_t)joint_words(wanted->dist, wanted->dtype);
    return state->inside_pair + (0 - state->position - state->inside_pair) % joint;
}

static random_problem problem_of(const request *wanted) {
    random_problem random;
    problem_init(&random.base, &random_family, wanted->dtype);
    problem_set_shape(&random.base, 1, (int64_t[]){layout_count(&wanted->shape)});
    random.gen = wanted->move.before.algorithm;
    random.dist = wanted->dist;
    if (wanted->move.before.lanes)
        random.lanes = wanted->move.before.lanes;
    return random;
}

static vkern_status advance(generator_move *move) {
    request *wanted = (request *)move;
    const vkern_generator_state *state = &move->before;
    const uint64_t skipped = words_to_skip(state, wanted);
    const uint64_t words = (uint64_t)(layout_count(&wanted->shape) * words_of_value(wanted->dtype));
    move->after = *state;
    if (words == 0)
        return VKERN_OK;
    if (state->position >= UINT64_MAX - skipped - words)
        return FAIL(VKERN_ERROR_LIMIT, "the draw would reach the stream's limit of 2^64 - 1 words");
    /* Replays that start at different places in a block of words share one kernel. */
    const uint64_t start = state->position + skipped;
    wanted->has_any_alignment |= wanted->has_started && (start - wanted->start) % 8 != 0;
    wanted->has_started = true;
    wanted->start = start;
    const random_problem random = problem_of(wanted);
    move->after.position = start + words;
    move->after.inside_pair = start + words - lanes_position_after(&random, start + words);
    return VKERN_OK;
}

static vkern_status infer_draw(node *of) {
    const request *wanted = of->attributes;
    return node_gives(of, 0, wanted->dtype, &wanted->shape);
}

static vkern_status lower_draw(const lowering *to) {
    const request *wanted = to->attributes;
    const vkern_generator_state *state = &wanted->move.before;
    view *result = to->outputs;
    if (layout_count(&result->layout) == 0)
        return VKERN_OK;
    if (!layout_is_dense(&result->layout))
        TRY(encoder_redirect(to->encoder, result, false));
    random_problem random = problem_of(wanted);
    const uint64_t word_bytes = (uint64_t)bytes_of_word(wanted->dtype);
    if (!dtype_is_long(wanted->dtype))
        random.align = alignment_of(wanted->has_any_alignment
                                        ? (uint64_t)dtype_bytes(wanted->dtype)
                                        : result->span.address - word_bytes * wanted->start);
    const gpu_span lanes = state->lanes ? to->outputs[1].span : (gpu_span){0};
    encoder_launch(
        to->encoder, &random.base,
        &(operands){.spans = {[RANDOM_SPAN_LANES_IN] = lanes,
                              [RANDOM_SPAN_LANES_OUT] = lanes,
                              [RANDOM_SPAN_ELEMENTS] = result->span},
                    .scalars = {[RANDOM_SEED] = {.bits = state->seed},
                                [RANDOM_STREAM] = {.bits = state->stream},
                                [RANDOM_START] = {.bits = wanted->start},
                                [RANDOM_LANES_AT] = {.bits = state->position - state->inside_pair},
                                [RANDOM_LOW] = wanted->low,
                                [RANDOM_LARGEST] = wanted->largest}});
    return VKERN_OK;
}

const definition draw_definition = {
    .name = "draw", GENERATOR_DEFINITION, .infer = infer_draw, .lower = lower_draw};

static vkern_status draw(const char *function, vkern_generator *generator, request wanted, int ndim,
                         const size_t *shape, vkern_array **out) {
    if (!generator || !out)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: %s is NULL", function, out ? "generator" : "out");
    TRY(error_in(function, layout_from_caller(wanted.dtype, ndim, shape, &wanted.shape)));
    TRY(error_in(function, random_check_dtype(wanted.dist, wanted.dtype)));
    wanted.move = (generator_move){generator, .advance = advance};
    return generator_call((call){function, &draw_definition, ATTRIBUTES(wanted)}, &wanted.move,
                          out);
}

vkern_status vkern_random_bits(vkern_generator *generator, vkern_dtype dtype, int ndim,
                               const size_t *shape, vkern_array **out) {
    return draw(__func__, generator, (request){.dist = DIST_BITS, dtype}, ndim, shape, out);
}

vkern_status vkern_random_uniform(vkern_generator *generator, vkern_dtype dtype, int ndim,
                                  const size_t *shape, vkern_array **out) {
    return draw(__func__, generator, (request){.dist = DIST_UNIFORM, dtype}, ndim, shape, out);
}

vkern_status vkern_random_normal(vkern_generator *generator, vkern_dtype dtype, int ndim,
                                 const size_t *shape, const vkern_normal_options *options,
                                 vkern_array **out) {
    REQUIRE_ARGUMENT(generator);
    vkern_normal_options chosen = VKERN_NORMAL_OPTIONS_INIT;
    TRY(error_in(__func__, sized_read("options", options,
                                      SIZE_THROUGH(vkern_normal_options, stddev), &chosen)));
    TRY(error_in(__func__, random_check_dtype(DIST_NORMAL, dtype)));
    if (!isfinite(dtype_round(dtype, chosen.mean)) ||
        !isfinite(dtype_round(dtype, chosen.stddev)) || chosen.stddev < 0)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "%s: mean is %g and stddev is %g; both must be finite in %s, and stddev not "
                    "negative",
                    __func__, chosen.mean, chosen.stddev, vkern_dtype_name(dtype));
    const request wanted = {
        .dist = DIST_NORMAL, dtype, {.real = chosen.mean}, {.real = chosen.stddev}};
    return draw(__func__, generator, wanted, ndim, shape, out);
}

static vkern_status check_range(vkern_dtype dtype, int64_t low, int64_t high) {
    TRY(random_check_dtype(DIST_INTEGERS, dtype));
    if (low >= high)
        return FAIL(VKERN_ERROR_ARGUMENT, "low is %" PRId64 ", and must be below high, %" PRId64,
                    low, high);
    if (!dtype_holds_integer(dtype, low) || !dtype_holds_integer(dtype, high - 1))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s cannot hold all of [%" PRId64 ", %" PRId64 ")",
                    vkern_dtype_name(dtype), low, high);
    if ((uint64_t)high - (uint64_t)low > UINT64_C(1) << 32)
        return FAIL(VKERN_ERROR_LIMIT, "high - low is past the limit of 2^32");
    return VKERN_OK;
}

vkern_status vkern_random_integers(vkern_generator *generator, vkern_dtype dtype, int ndim,
                                   const size_t *shape, int64_t low, int64_t high,
                                   vkern_array **out) {
    REQUIRE_ARGUMENT(generator);
    TRY(error_in(__func__, check_range(dtype, low, high)));
    const request wanted = {.dist = DIST_INTEGERS,
                            dtype,
                            {.bits = (uint64_t)low},
                            {.bits = (uint64_t)high - (uint64_t)low - 1}};
    return draw(__func__, generator, wanted, ndim, shape, out);
}
