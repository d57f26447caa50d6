/* The public calls that draw random numbers. */
#include "kernels/random/random.h"

#include "base/sized.h"
#include <inttypes.h>
#include <math.h>

typedef struct request {
    distribution dist;
    vkern_dtype dtype;
    int ndim;
    const size_t *shape;
    scalar low, largest;
} request;

/* A normal shares the words of its pair with nothing but another that takes as many. */
static uint64_t words_to_skip(const vkern_generator_state *state, const request *wanted) {
    if (wanted->dist == DIST_NORMAL &&
        state->inside_pair == (uint64_t)words_of_value(wanted->dtype))
        return 0;
    const uint64_t joint = (uint64_t)joint_words(wanted->dist, wanted->dtype);
    return state->inside_pair + (0 - state->position - state->inside_pair) % joint;
}

static vkern_status launch(encoder *encoder, const vkern_generator *generator,
                           const request *wanted, vkern_array **out, vkern_generator_state *after) {
    layout shape;
    view result;
    TRY(layout_from_caller(wanted->dtype, wanted->ndim, wanted->shape, &shape));
    TRY(random_check_dtype(wanted->dist, wanted->dtype));
    TRY(call_output(encoder, wanted->dtype, &shape, out, &result));
    const int64_t count = layout_count(&shape);
    if (count == 0)
        return VKERN_OK;
    const vkern_generator_state *state = &generator->state;
    const uint64_t skipped = words_to_skip(state, wanted);
    const uint64_t words = (uint64_t)(count * words_of_value(wanted->dtype));
    if (state->position >= UINT64_MAX - skipped - words)
        return FAIL(VKERN_ERROR_LIMIT, "the draw would reach the stream's limit of 2^64 - 1 words");
    if (!layout_is_dense(&result.layout))
        TRY(encoder_redirect(encoder, &result, false));

    const uint64_t start = state->position + skipped;
    random_problem random;
    problem_init(&random.base, &random_family, wanted->dtype);
    problem_set_shape(&random.base, 1, &count);
    random.gen = state->algorithm;
    random.dist = wanted->dist;
    if (!dtype_is_long(wanted->dtype))
        random.align =
            alignment_of(result.span.address - (uint64_t)bytes_of_word(wanted->dtype) * start);
    operands operands = {
        .spans = {[RANDOM_SPAN_ELEMENTS] = result.span},
        .scalars = {[RANDOM_SEED] = {.bits = state->seed},
                    [RANDOM_STREAM] = {.bits = state->stream},
                    [RANDOM_START] = {.bits = start},
                    [RANDOM_LANES_AT] = {.bits = state->position - state->inside_pair},
                    [RANDOM_LOW] = wanted->low,
                    [RANDOM_LARGEST] = wanted->largest}};
    if (generator->lanes) {
        random.lanes = state->lanes;
        operands.spans[RANDOM_SPAN_LANES_IN] = generator->lanes->view.span;
        operands.spans[RANDOM_SPAN_LANES_OUT] = generator->lanes->view.span;
    }
    encoder_launch(encoder, &random.base, &operands);
    after->position = start + words;
    after->inside_pair = after->position - lanes_position_after(&random, after->position);
    return VKERN_OK;
}

static vkern_status draw(const char *function, vkern_generator *generator, const request *wanted,
                         vkern_array **out);

/* A replay draws anew, into the same array. */
typedef struct recorded_draw {
    vkern_generator *generator;
    request wanted;
    vkern_array *out;
} recorded_draw;

static vkern_status draw_again(void *context) {
    recorded_draw *recorded = context;
    return draw("a recorded draw", recorded->generator, &recorded->wanted, &recorded->out);
}

static void forget_draw(void *context) {
    recorded_draw *recorded = context;
    vkern_generator_release(recorded->generator);
    vkern_array_release(recorded->out);
    free(recorded);
}

static recorded_draw *record_draw(vkern_generator *generator, const request *wanted,
                                  const vkern_array *out) {
    recorded_draw *recorded = malloc(sizeof *recorded);
    if (!recorded || array_share(out->storage, &out->view, &recorded->out) != VKERN_OK) {
        free(recorded);
        return NULL;
    }
    recorded->generator = generator_retain(generator);
    recorded->wanted = *wanted;
    recorded->wanted.shape = recorded->out->shape;
    return recorded;
}

static vkern_status draw(const char *function, vkern_generator *generator, const request *wanted,
                         vkern_array **out) {
    if (!generator || !out)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: %s is NULL", function, out ? "generator" : "out");
    encoder call;
    call_begin(&call, generator->device);
    const uint64_t capture = gpu_capture_swap(0);
    os_lock(&generator->lock);
    vkern_generator_state after = generator->state;
    const vkern_status status =
        call_end(&call, function, launch(&call, generator, wanted, out, &after));
    if (status == VKERN_OK)
        generator->state = after;
    os_unlock(&generator->lock);
    gpu_capture_swap(capture);
    if (status == VKERN_OK && gpu_is_capturing(call.device->gpu))
        gpu_capture_action(call.device->gpu, (gpu_action){draw_again, forget_draw,
                                                          record_draw(generator, wanted, *out)});
    return status;
}

vkern_status vkern_random_bits(vkern_generator *generator, vkern_dtype dtype, int ndim,
                               const size_t *shape, vkern_array **out) {
    return draw(__func__, generator, &(request){DIST_BITS, dtype, ndim, shape, {0}, {0}}, out);
}

vkern_status vkern_random_uniform(vkern_generator *generator, vkern_dtype dtype, int ndim,
                                  const size_t *shape, vkern_array **out) {
    return draw(__func__, generator, &(request){DIST_UNIFORM, dtype, ndim, shape, {0}, {0}}, out);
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
        DIST_NORMAL, dtype, ndim, shape, {.real = chosen.mean}, {.real = chosen.stddev}};
    return draw(__func__, generator, &wanted, out);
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
    const request wanted = {DIST_INTEGERS,
                            dtype,
                            ndim,
                            shape,
                            {.bits = (uint64_t)low},
                            {.bits = (uint64_t)high - (uint64_t)low - 1}};
    return draw(__func__, generator, &wanted, out);
}
