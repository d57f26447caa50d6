/* What only C reaches of networks: existing outputs, a product's options, and callbacks. */
#include "base/numbers.h"
#include "unit.h"
#include <math.h>

static vkern_device *gpu;
static vkern_array *made[32];
static size_t made_count;

/* An output, which close_device releases. */
static vkern_array **fresh(void) {
    made[made_count] = NULL;
    return &made[made_count++];
}

static vkern_array *array_of(int ndim, const size_t *shape, const float *values) {
    if (!gpu)
        EXPECT_OK(vkern_device_open(NULL, &gpu));
    vkern_array **array = fresh();
    EXPECT_OK(vkern_array_from_host(gpu, VKERN_F32, ndim, shape, values, array));
    return *array;
}

static vkern_array *square_of(float a, float b, float c, float d) {
    return array_of(2, (size_t[]){2, 2}, (float[]){a, b, c, d});
}

static void expect_four(const vkern_array *array, float a, float b, float c, float d) {
    const float expected[] = {a, b, c, d};
    float found[4];
    EXPECT_OK(vkern_array_read(array, found, sizeof found));
    for (int i = 0; i < 4; i++)
        EXPECT(fabsf(found[i] - expected[i]) < 1e-5F);
}

static void close_device(void) {
    while (made_count > 0)
        vkern_array_release(made[--made_count]);
    vkern_memory_info memory = VKERN_MEMORY_INFO_INIT;
    EXPECT_OK(vkern_device_get_memory(gpu, &memory));
    EXPECT(memory.used_bytes == 0);
    vkern_device_close(gpu);
    gpu = NULL;
}

static void outputs_may_be_views_of_the_inputs(void) {
    vkern_array *x = array_of(4, (size_t[]){1, 1, 2, 2}, (float[]){1, 2, 3, 4}), **turned = fresh();
    const vkern_array *w = array_of(4, (size_t[]){1, 1, 1, 2}, (float[]){1, 10});
    EXPECT_OK(vkern_array_transpose(x, (int[]){0, 1, 3, 2}, turned));
    vkern_conv_options padded = VKERN_CONV_OPTIONS_INIT;
    padded.padding_after[1] = 1;
    EXPECT_OK(vkern_conv2d(x, w, &padded, turned));
    expect_four(x, 21, 43, 2, 4);
    EXPECT(vkern_conv2d(x, w, NULL, &x) == VKERN_ERROR_SHAPE);

    vkern_pool_options pairs = VKERN_POOL_OPTIONS_INIT;
    pairs.window[1] = pairs.stride[0] = pairs.stride[1] = pairs.padding_before[0] = 1;
    EXPECT_OK(vkern_pool(x, VKERN_POOL_AVERAGE, &pairs, &x));
    expect_four(x, 21, 43, 11.5F, 23.5F);
    EXPECT_OK(vkern_layer_norm(x, NULL, turned));
    expect_four(x, -1, -1, 1, 1);
    EXPECT_OK(vkern_softmax(x, NULL, &x));
    expect_four(x, 0.5F, 0.5F, 0.5F, 0.5F);
    close_device();
}

/* c = 2 a' b + 3 c + bias, where the bias has one value for each row. */
static void a_products_options_have_derivatives(void) {
    vkern_array *a = square_of(1, 2, 3, 4), *b = square_of(5, 6, 7, 8),
                *start = square_of(1, 1, 1, 1);
    vkern_array *rows = square_of(0, 0, 0, 0), **bias = fresh(), **c = fresh();
    const vkern_array *sources[] = {a, b, start, rows};
    vkern_tape *tape = NULL;
    EXPECT_OK(vkern_tape_begin(&tape));
    for (int i = 0; i < 4; i++)
        EXPECT_OK(vkern_tape_watch(tape, sources[i]));
    EXPECT_OK(vkern_array_slice(rows, 1, 1, 1, 1, bias));
    EXPECT_OK(vkern_copy(start, c));
    vkern_matmul_options options = VKERN_MATMUL_OPTIONS_INIT;
    options.alpha = 2;
    options.beta = 3;
    options.transpose_a = 1;
    options.bias = *bias;
    EXPECT_OK(vkern_matmul(a, b, &options, c));
    const vkern_array *seed = square_of(1, 2, 0, -1);
    vkern_array **gradients = fresh();
    made_count += 3;
    EXPECT_OK(vkern_tape_gradients(tape, *c, seed, sources, 4, gradients));
    expect_four(gradients[0], 34, -12, 46, -16);
    expect_four(gradients[1], 2, 0, 6, 4);
    expect_four(gradients[2], 3, 6, 0, -3);
    expect_four(gradients[3], 0, 3, 0, -1);
    vkern_tape_release(tape);
    close_device();
}

static int releases;

static void count_release(void *context) {
    (void)context;
    releases++;
}

static vkern_status pass_straight_through(void *context, const vkern_array *of_result,
                                          vkern_array **of_inputs) {
    (void)context;
    return vkern_copy(of_result, &of_inputs[0]);
}

/* x times the rounded weight, whose gradient goes to the weight as it is. */
static vkern_status scale_by_rounded(void *weight, const vkern_array *x, bool training,
                                     vkern_array **out) {
    (void)training;
    vkern_array **rounded = fresh();
    vkern_tape_pause();
    EXPECT_OK(vkern_map(VKERN_OP_ROUND, (vkern_operand[]){vkern_of_array(weight)}, 1, rounded));
    vkern_tape_resume();
    EXPECT_OK(vkern_tape_custom((const vkern_array *[]){weight}, 1, *rounded, pass_straight_through,
                                NULL, count_release));
    return vkern_map(VKERN_OP_MUL, (vkern_operand[]){vkern_of_array(x), vkern_of_array(*rounded)},
                     2, out);
}

static vkern_layer *make_network(vkern_array *weight) {
    vkern_weights *own = NULL;
    vkern_layer *layers[4] = {0}, *network = NULL;
    EXPECT_OK(vkern_array_set_trainable(weight, true));
    EXPECT_OK(vkern_weights_create(&own));
    EXPECT_OK(vkern_weights_add(own, "scale", weight));
    EXPECT_OK(vkern_layer_create_custom(scale_by_rounded, weight, count_release, own, &layers[0]));
    EXPECT_OK(vkern_layer_create_function(VKERN_LAYER_RELU, &layers[1]));
    EXPECT_OK(vkern_layer_create_pool(VKERN_POOL_AVERAGE, NULL, &layers[2]));
    EXPECT_OK(vkern_layer_create_function(VKERN_LAYER_FLATTEN, &layers[3]));
    EXPECT_OK(vkern_layer_create_sequence(layers, 4, &network));
    for (int i = 0; i < 4; i++)
        vkern_layer_release(layers[i]);
    vkern_weights_release(own);
    return network;
}

static void a_users_layer_trains_and_replays(void) {
    vkern_array *weight = square_of(1.25F, 1.25F, -2, 3), **loss = fresh();
    vkern_array *x = array_of(4, (size_t[]){1, 1, 2, 2}, (float[]){4, 8, 12, 16});
    vkern_layer *network = make_network(weight);
    EXPECT(vkern_weights_find(vkern_layer_weights(network), "0.scale"));
    vkern_optimizer_options options = VKERN_OPTIMIZER_OPTIONS_INIT;
    options.learning_rate = 0.5;
    vkern_optimizer *optimizer = NULL;
    vkern_recording *step = NULL;
    vkern_tape *tape = NULL;
    releases = 0;
    EXPECT_OK(
        vkern_optimizer_create(VKERN_SGD, vkern_layer_weights(network), &options, &optimizer));
    EXPECT_OK(vkern_recording_begin(gpu, &step));
    EXPECT_OK(vkern_tape_begin(&tape));
    EXPECT_OK(vkern_layer_forward(network, x, true, loss));
    EXPECT_OK(vkern_optimizer_minimize(optimizer, tape, *loss));
    EXPECT(vkern_recording_replay(step) == VKERN_ERROR_ARGUMENT);
    EXPECT_OK(vkern_recording_end(step));
    expect_four(weight, 0.75F, 0.25F, -2, 1);

    /* The recording needs none of the handles. */
    vkern_tape_release(tape);
    vkern_optimizer_release(optimizer);
    vkern_layer_release(network);
    EXPECT(releases == 2);
    EXPECT_OK(vkern_recording_replay(step));
    expect_four(weight, 0.25F, 0.25F, -2, -1);
    vkern_recording_release(step);
    close_device();
}

static vkern_optimizer *optimizer_of(vkern_optimizer_kind kind, const vkern_weights *weights,
                                     uint64_t steps) {
    vkern_optimizer_options options = VKERN_OPTIMIZER_OPTIONS_INIT;
    options.learning_rate = 1;
    options.steps = steps;
    vkern_optimizer *optimizer = NULL;
    EXPECT_OK(vkern_optimizer_create(kind, weights, &options, &optimizer));
    return optimizer;
}

/* Under a constant gradient, Adam moves by its rate only if the counts fit the moments. */
static void an_optimizers_state_resumes_it(void) {
    vkern_array *early = square_of(0, 0, 0, 0), *late = square_of(0, 0, 0, 0);
    const vkern_array *ones = square_of(1, 1, 1, 1), *gradients[] = {ones, ones};
    vkern_weights *weights = NULL, *bare = NULL;
    EXPECT_OK(vkern_weights_create(&weights));
    EXPECT_OK(vkern_weights_add(weights, "early", early));
    EXPECT_OK(vkern_weights_add(weights, "late", late));
    EXPECT_OK(vkern_array_set_trainable(early, true));
    vkern_optimizer *first = optimizer_of(VKERN_ADAM, weights, 0);
    vkern_optimizer *second = optimizer_of(VKERN_ADAM, weights, 1);
    vkern_optimizer *third = optimizer_of(VKERN_ADAM, weights, 0);
    vkern_optimizer *other = optimizer_of(VKERN_SGD, weights, 0);
    const vkern_weights *state = vkern_optimizer_state(first);
    EXPECT_OK(vkern_optimizer_step(first, gradients, 2));

    /* The moments alone, of which the program knows the count. */
    EXPECT_OK(vkern_weights_create(&bare));
    for (size_t i = 0; i < vkern_weights_count(state); i++)
        EXPECT_OK(
            vkern_weights_add(bare, vkern_weights_name(state, i), vkern_weights_array(state, i)));
    EXPECT_OK(vkern_weights_save(bare, "bare"));
    EXPECT(vkern_weights_restore("bare", vkern_optimizer_state(other)) == VKERN_ERROR_ARGUMENT);
    EXPECT_OK(vkern_weights_restore("bare", vkern_optimizer_state(second)));
    EXPECT_OK(vkern_array_set_trainable(late, true));
    EXPECT_OK(vkern_optimizer_step(second, gradients, 2));

    EXPECT_OK(vkern_weights_save(vkern_optimizer_state(second), "whole"));
    EXPECT_OK(vkern_weights_restore("whole", vkern_optimizer_state(third)));
    vkern_optimizer_options options = VKERN_OPTIMIZER_OPTIONS_INIT;
    options.learning_rate = 1;
    options.steps = 2;
    EXPECT_OK(vkern_optimizer_set_options(third, &options));
    EXPECT_OK(vkern_optimizer_step(third, gradients, 2));
    expect_four(early, -3, -3, -3, -3);
    expect_four(late, -2, -2, -2, -2);
    vkern_optimizer *all[] = {first, second, third, other};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        vkern_optimizer_release(all[i]);
    vkern_weights_release(bare);
    vkern_weights_release(weights);
    close_device();
}

static void autocast_takes_the_result_of_the_call_before(void) {
    const vkern_array *x = square_of(1, 2, 3, 4), *swap = square_of(0, 1, 1, 0);
    vkern_array **narrow = fresh(), **wide = fresh(), *plain = square_of(0, 0, 0, 0);
    EXPECT_OK(vkern_autocast(VKERN_F16));
    const vkern_status first = vkern_dense(x, x, NULL, VKERN_ACTIVATION_NONE, narrow);
    EXPECT(first == VKERN_OK || strstr(vkern_last_error(), "16-bit storage"));
    if (first == VKERN_OK) {
        EXPECT_OK(vkern_dense(x, swap, NULL, VKERN_ACTIVATION_NONE, narrow));
        EXPECT_OK(vkern_cast(*narrow, VKERN_F32, wide));
        expect_four(*wide, 2, 1, 4, 3);
    }
    EXPECT_OK(vkern_matmul(square_of(2049, 0, 0, 1), swap, NULL, &plain));
    expect_four(plain, 0, 2049, 1, 0);
    EXPECT_OK(vkern_autocast(0));
    close_device();
}

UNIT_MAIN(CASE(autocast_takes_the_result_of_the_call_before),
          CASE(outputs_may_be_views_of_the_inputs), CASE(a_products_options_have_derivatives),
          CASE(a_users_layer_trains_and_replays), CASE(an_optimizers_state_resumes_it))
