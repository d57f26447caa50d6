/* Generators: making them, and reading and setting their state. */
#include "kernels/random/random.h"

#include "base/sized.h"
#include "kernels/random/algorithms.h"
#include <inttypes.h>
#include <vkern/map.h>

#define FIRST_STATE_SIZE SIZE_THROUGH(vkern_generator_state, inside_pair)

static vkern_status check_stream(vkern_random_algorithm algorithm, uint64_t stream) {
    const int bits = algorithm == VKERN_PCG32 ? 63 : 32;
    if (algorithm != VKERN_PHILOX && stream >> bits)
        return FAIL(VKERN_ERROR_LIMIT, "stream is %" PRIu64 ", and for %s it must be below 2^%d",
                    stream, algorithm_names[algorithm], bits);
    return VKERN_OK;
}

/* The new states replace the old array, so a failure half way leaves the generator as it was. */
static vkern_status upload_lanes(vkern_device *device, const uint32_t *words, size_t lane_count,
                                 vkern_array **lanes) {
    for (size_t lane = 0; lane < lane_count; lane++) {
        const uint32_t *state = words + 4 * lane;
        if ((state[0] | state[1] | state[2] | state[3]) == 0)
            return FAIL(VKERN_ERROR_ARGUMENT,
                        "the state of lane %zu is all zeros, from which xoshiro gives only zeros",
                        lane);
    }
    return vkern_array_from_host(device, VKERN_U32, 2, (size_t[]){lane_count, 4}, words, lanes);
}

static vkern_status create_lanes(vkern_device *device, const vkern_generator_options *options,
                                 vkern_array **lanes) {
    if (options->lanes < 1 || options->lanes > VKERN_MAX_LANES)
        return FAIL(options->lanes ? VKERN_ERROR_LIMIT : VKERN_ERROR_ARGUMENT,
                    "lanes is %" PRIu32 ", and must be 1 to %d", options->lanes, VKERN_MAX_LANES);
    if (options->lane_states)
        return upload_lanes(device, options->lane_states, options->lanes, lanes);
    xoshiro_state *states = calloc(options->lanes, sizeof *states);
    vkern_status status = states ? xoshiro_seed_lanes(options->seed, (uint32_t)options->stream,
                                                      options->lanes, states)
                                 : FAIL_HOST_MEMORY();
    if (status == VKERN_OK)
        status = upload_lanes(device, (const uint32_t *)states, options->lanes, lanes);
    free(states);
    return status;
}

static vkern_status create(vkern_device *device, const vkern_generator_options *given,
                           vkern_generator **generator) {
    vkern_generator_options options = VKERN_GENERATOR_OPTIONS_INIT;
    TRY(sized_read("options", given, SIZE_THROUGH(vkern_generator_options, stream), &options));
    if ((unsigned)options.algorithm > VKERN_PCG32)
        return FAIL(VKERN_ERROR_ARGUMENT, "algorithm %d is not a vkern_random_algorithm",
                    (int)options.algorithm);
    TRY(check_stream(options.algorithm, options.stream));
    vkern_array *lanes = NULL;
    if (options.algorithm == VKERN_XOSHIRO128PP)
        TRY(create_lanes(device, &options, &lanes));
    else if (options.lane_states)
        return FAIL(VKERN_ERROR_ARGUMENT, "lane_states is given, and only xoshiro128pp has lanes");

    vkern_generator *made = calloc(1, sizeof *made);
    if (!made) {
        vkern_array_release(lanes);
        return FAIL_HOST_MEMORY();
    }
    atomic_init(&made->holders, 1);
    made->device = device_retain(device);
    os_mutex_init(&made->lock);
    made->state = (vkern_generator_state){.size = sizeof made->state,
                                          .algorithm = options.algorithm,
                                          .lanes = lanes ? options.lanes : 0,
                                          .seed = options.seed,
                                          .stream = options.stream};
    made->lanes = lanes;
    *generator = made;
    return VKERN_OK;
}

vkern_status vkern_generator_create(vkern_device *device, const vkern_generator_options *options,
                                    vkern_generator **generator) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(generator);
    return error_in(__func__, create(device, options, generator));
}

void vkern_generator_release(vkern_generator *generator) {
    if (!generator || atomic_fetch_sub(&generator->holders, 1) > 1)
        return;
    vkern_array_release(generator->lanes);
    device_release(generator->device);
    os_mutex_destroy(&generator->lock);
    free(generator);
}

static vkern_generator_state current_state(vkern_generator *generator) {
    os_lock(&generator->lock);
    const vkern_generator_state state = generator->state;
    os_unlock(&generator->lock);
    return state;
}

static vkern_status check_lane_words(uint32_t lanes, const uint32_t *words, size_t word_count) {
    if (word_count != 4 * (size_t)lanes)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "word_count is %zu, and the states of %" PRIu32 " lanes take %zu words",
                    word_count, lanes, 4 * (size_t)lanes);
    return words || word_count == 0 ? VKERN_OK : FAIL(VKERN_ERROR_ARGUMENT, "lane_states is NULL");
}

static vkern_status get_state(vkern_generator *generator, vkern_generator_state *state,
                              uint32_t *lane_states, size_t word_count) {
    if (word_count > 0)
        TRY(check_lane_words(current_state(generator).lanes, lane_states, word_count));
    /* A copy on the device fixes the moment, so that the wait needs no lock. */
    vkern_array *snapshot = NULL;
    os_lock(&generator->lock);
    const vkern_generator_state now = generator->state;
    vkern_status status = word_count > 0 ? vkern_copy(generator->lanes, &snapshot) : VKERN_OK;
    os_unlock(&generator->lock);
    if (status == VKERN_OK)
        status = sized_write("state", &now, FIRST_STATE_SIZE, state);
    if (status == VKERN_OK && snapshot)
        status = vkern_array_read(snapshot, lane_states, 4 * word_count);
    vkern_array_release(snapshot);
    return status;
}

vkern_status vkern_generator_get_state(vkern_generator *generator, vkern_generator_state *state,
                                       uint32_t *lane_states, size_t word_count) {
    REQUIRE_ARGUMENT(generator);
    REQUIRE_ARGUMENT(state);
    return error_in(__func__, get_state(generator, state, lane_states, word_count));
}

static vkern_status set_state(vkern_generator *generator, const vkern_generator_state *given,
                              const uint32_t *lane_states, size_t word_count) {
    vkern_generator_state wanted = VKERN_GENERATOR_STATE_INIT;
    TRY(sized_read("state", given, FIRST_STATE_SIZE, &wanted));
    const vkern_generator_state now = current_state(generator);
    if (wanted.algorithm != now.algorithm || wanted.lanes != now.lanes)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the state's algorithm and lanes must be the generator's: %s and %" PRIu32,
                    algorithm_names[now.algorithm], now.lanes);
    const uint64_t inside = wanted.inside_pair;
    if (inside > 2 || (inside > 0 && wanted.position % (2 * inside) != inside))
        return FAIL(VKERN_ERROR_ARGUMENT, "inside_pair must be 0, or 1 at an odd position, or 2 at "
                                          "one that is 2 past a multiple of 4");
    TRY(check_stream(wanted.algorithm, wanted.stream));
    TRY(check_lane_words(wanted.lanes, lane_states, word_count));
    vkern_array *lanes = NULL;
    if (wanted.lanes > 0)
        TRY(upload_lanes(generator->device, lane_states, wanted.lanes, &lanes));

    os_lock(&generator->lock);
    vkern_array *old_lanes = generator->lanes;
    generator->lanes = lanes;
    generator->state = wanted;
    os_unlock(&generator->lock);
    vkern_array_release(old_lanes);
    return VKERN_OK;
}

vkern_status vkern_generator_set_state(vkern_generator *generator,
                                       const vkern_generator_state *state,
                                       const uint32_t *lane_states, size_t word_count) {
    REQUIRE_ARGUMENT(generator);
    REQUIRE_ARGUMENT(state);
    return error_in(__func__, set_state(generator, state, lane_states, word_count));
}
