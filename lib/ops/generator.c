/* Generators: making them, and reading and setting their state. */
#include "ops/generator.h"

#include "graph/recording.h"
#include "kernels/random/algorithms.h"
#include <inttypes.h>

#define FIRST_STATE_SIZE SIZE_THROUGH(vkern_generator_state, inside_pair)

static vkern_status check_stream(vkern_random_algorithm algorithm, uint64_t stream) {
    const int bits = algorithm == VKERN_PCG32 ? 63 : 32;
    if (algorithm != VKERN_PHILOX && stream >> bits)
        return FAIL(VKERN_ERROR_LIMIT, "stream is %" PRIu64 ", and for %s it must be below 2^%d",
                    stream, algorithm_names[algorithm], bits);
    return VKERN_OK;
}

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
    recording_pause();
    const vkern_status status = create(device, options, generator);
    recording_resume();
    return error_in(__func__, status);
}

void vkern_generator_release(vkern_generator *generator) {
    if (!generator || atomic_fetch_sub(&generator->holders, 1) > 1)
        return;
    vkern_array_release(generator->lanes);
    device_release(generator->device);
    free(generator);
}

void release_generator(void *attributes) {
    vkern_generator_release(((generator_move *)attributes)->generator);
}

static vkern_status plan_move(generator_move *move) {
    move->before = move->generator->state;
    return move->advance ? move->advance(move) : VKERN_OK;
}

vkern_status generator_call(call call, generator_move *move, vkern_array **out) {
    vkern_generator *generator = move->generator;
    vkern_array *outputs[] = {out ? *out : NULL, generator->lanes};
    call.device = generator->device;
    call.outputs = outputs;
    call.output_count = generator->lanes ? 2 : 1;
    os_lock(&call.device->graph.state_lock);
    vkern_status status = error_in(call.function, plan_move(move));
    if (status == VKERN_OK) {
        generator_retain(generator);
        status = graph_call(&call);
    }
    if (status == VKERN_OK)
        generator->state = move->after;
    os_unlock(&call.device->graph.state_lock);
    if (out)
        *out = outputs[0];
    else
        vkern_array_release(outputs[0]);
    return status;
}

vkern_status renew_generator_call(const node *recorded, node **renewed) {
    generator_retain(((generator_move *)recorded->attributes)->generator);
    vkern_array *outputs[] = {&recorded->outputs[0].array,
                              &recorded->outputs[recorded->output_count - 1].array};
    const vkern_array *input = recorded->input_count ? node_input(recorded, 0) : NULL;
    TRY(node_create(&(call){recorded->function, recorded->definition, recorded->device,
                            recorded->attributes, recorded->attribute_bytes, &input,
                            recorded->input_count, outputs, .output_count = recorded->output_count},
                    renewed));
    generator_move *move = (*renewed)->attributes;
    const vkern_status status = plan_move(move);
    if (status == VKERN_OK)
        move->generator->state = move->after;
    else
        node_release(*renewed);
    return status;
}

void retract_generator_call(const node *renewed) {
    const generator_move *move = renewed->attributes;
    move->generator->state = move->before;
}

/* Setting the state is a node, so that a replay sets it again. Its first output has no elements. */
static vkern_status infer_state(node *of) {
    return node_gives(of, 0, VKERN_U32, &(layout){.ndim = 1});
}

static vkern_status lower_state(const lowering *to) {
    map_copy(to->encoder, to->inputs, &to->outputs[1]);
    return VKERN_OK;
}

const definition generator_state_definition = {
    .name = "generator_state", GENERATOR_DEFINITION, .infer = infer_state, .lower = lower_state};

static vkern_generator_state current_state(vkern_generator *generator) {
    os_lock(&generator->device->graph.state_lock);
    const vkern_generator_state state = generator->state;
    os_unlock(&generator->device->graph.state_lock);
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
    os_lock(&generator->device->graph.state_lock);
    const vkern_generator_state now = generator->state;
    vkern_status status = word_count > 0 ? vkern_copy(generator->lanes, &snapshot) : VKERN_OK;
    os_unlock(&generator->device->graph.state_lock);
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

    generator_move move = {generator, .after = wanted};
    const vkern_status status = generator_call(
        (call){"setting it", &generator_state_definition, ATTRIBUTES(move), INPUTS(lanes)}, &move,
        NULL);
    vkern_array_release(lanes);
    return status;
}

vkern_status vkern_generator_set_state(vkern_generator *generator,
                                       const vkern_generator_state *state,
                                       const uint32_t *lane_states, size_t word_count) {
    REQUIRE_ARGUMENT(generator);
    REQUIRE_ARGUMENT(state);
    return error_in(__func__, set_state(generator, state, lane_states, word_count));
}
