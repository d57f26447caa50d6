/* The functions of networks, the tape, layers and optimizers.
 *
 * A tape that has lacked memory says so when it is asked for gradients, and goes on saying so. */
#include "scene.h"

static void play_functions(scene *s) {
    vkern_array *x = scene_reals(s, SHAPE(2, 3, 4)), *weight = scene_reals(s, SHAPE(4, 4)),
                *mean = scene_reals(s, SHAPE(3)), *variance = scene_reals(s, SHAPE(3)),
                *labels = scene_indices(s, 4, SHAPE(2, 3));
    /* A failed dropout must put back this generator's lanes too. */
    vkern_generator_options with_lanes = VKERN_GENERATOR_OPTIONS_INIT;
    with_lanes.algorithm = VKERN_XOSHIRO128PP;
    with_lanes.lanes = 4;
    CALL(vkern_generator_create(s->device, &with_lanes, &s->held.generator));
    INTO(weight, vkern_he_normal(s->held.generator, 4, weight));
    OPERATION(vkern_dense(x, weight, NULL, VKERN_ACTIVATION_NONE, OUT));
    OPERATION(vkern_relu(x, OUT));
    OPERATION(vkern_sigmoid(x, OUT));
    OPERATION(vkern_gelu(x, OUT));
    OPERATION(vkern_silu(x, OUT));
    OPERATION(vkern_rms_norm(x, NULL, OUT));
    OPERATION(vkern_group_norm(x, 3, NULL, OUT));
    OPERATION(vkern_rotary(x, NULL, OUT));
    vkern_resize_options larger = VKERN_RESIZE_OPTIONS_INIT;
    larger.lengths[0] = 7;
    larger.mode = VKERN_RESIZE_LINEAR;
    OPERATION(vkern_resize(x, &larger, OUT));
    OPERATION(vkern_dropout(x, 0.5, s->held.generator, OUT));
    vkern_batch_norm_options options = VKERN_BATCH_NORM_OPTIONS_INIT;
    options.training = 1;
    OPERATION(vkern_batch_norm(x, mean, variance, &options, OUT));
    OPERATION(vkern_loss(VKERN_LOSS_SOFTMAX_CROSS_ENTROPY, x, labels, NULL, OUT));
    OPERATION(vkern_penalty(weight, 1, 1, OUT));
}

static void play_transformer(scene *s) {
    const vkern_array *x = scene_reals(s, SHAPE(2, 3, 6)), *weight = scene_reals(s, SHAPE(6, 6)),
                      *rows = scene_indices(s, 6, SHAPE(3));
    OPERATION(vkern_attention(x, x, x, NULL, OUT));
    vkern_quantized **quantized = s->held.quantized;
    vkern_quantized_info info = VKERN_QUANTIZED_INFO_INIT;
    CALL(vkern_quantize(weight, 4, 16, &quantized[0]));
    CALL(vkern_quantized_get_info(quantized[0], &info));
    CALL(vkern_weights_create(&s->held.weights));
    CALL(vkern_weights_add_quantized(s->held.weights, "weight", quantized[0]));
    CALL(vkern_weights_find_quantized(s->held.weights, "weight", &quantized[1]));
    OPERATION(vkern_dequantize(quantized[1], rows, OUT));
    OPERATION(vkern_quantized_dense(x, quantized[1], NULL, VKERN_ACTIVATION_RELU, OUT));
}

static vkern_status pass_back(void *context, const vkern_array *of_result,
                              vkern_array **of_inputs) {
    (void)context;
    return vkern_copy(of_result, of_inputs);
}

static void play_gradients(scene *s) {
    vkern_array *a = scene_reals(s, SHAPE(6, 6)), *b = scene_reals(s, SHAPE(6, 6)),
                *unused = scene_reals(s, SHAPE(6, 6)), *at = scene_indices(s, 6, SHAPE(6));
    CALL(vkern_array_set_trainable(a, true));
    CALL(vkern_array_set_trainable(unused, true));
    CALL(vkern_tape_begin(&s->held.tape));
    CALL(vkern_tape_watch(s->held.tape, b));
    NEW(product, vkern_matmul(a, b, NULL, OUT));
    CALL(vkern_lazy_map(VKERN_OP_MUL, OPERANDS(OF(product), OF(a)), s->held.lazies));
    NEW(chain, vkern_lazy_compute(s->held.lazies[0], OUT));
    NEW(rows, vkern_gather(chain, at, 0, OUT));
    vkern_tape_pause();
    NEW(copy, vkern_copy(rows, OUT));
    vkern_tape_resume();
    CALL(vkern_tape_custom(ARRAYS(rows), copy, pass_back, NULL, NULL));
    NEW(loss, vkern_reduce(copy, VKERN_SUM, NULL, OUT));

    /* The loss depends on neither a call without a derivative nor an unheard write. */
    NEW(aside, vkern_cumprod(a, 1, OUT));
    vkern_tape_pause();
    CALL(vkern_fill(aside, 1));
    vkern_tape_resume();
    STEP(STEP_NEW, NULL, vkern_copy(aside, OUT));

    vkern_array **gradients = scene_outputs(s, 3);
    UNREPEATABLE(
        CALL(vkern_tape_gradients(s->held.tape, loss, NULL, ARRAYS(a, b, unused), gradients)));
}

static vkern_status copy_forward(void *context, const vkern_array *x, bool training,
                                 vkern_array **out) {
    (void)context;
    (void)training;
    return vkern_copy(x, out);
}

static void play_layers(scene *s) {
    vkern_layer **layers = s->held.layers;
    CALL(vkern_generator_create(s->device, NULL, &s->held.generator));
    vkern_generator *generator = s->held.generator;
    CALL(vkern_layer_create_conv2d(generator, 2, 2, (size_t[]){3, 3}, NULL, NULL, &layers[0]));
    CALL(vkern_layer_create_pool(VKERN_POOL_MAX, NULL, &layers[1]));
    CALL(vkern_layer_create_function(VKERN_LAYER_FLATTEN, &layers[2]));
    CALL(vkern_layer_create_dense(generator, 2, 6, NULL, &layers[3]));
    CALL(vkern_layer_create_dropout(generator, 0.5, &layers[4]));
    CALL(vkern_layer_create_custom(copy_forward, NULL, NULL, vkern_layer_weights(layers[3]),
                                   &layers[5]));
    CALL(vkern_layer_create_layer_norm(s->device, 6, NULL, &layers[6]));
    CALL(vkern_layer_create_batch_norm(s->device, 6, NULL, &layers[7]));
    CALL(vkern_layer_tie(layers[7], "bias",
                         vkern_weights_find(vkern_layer_weights(layers[6]), "bias")));
    CALL(vkern_layer_create_sequence(layers, 8, &layers[8]));
    CALL(vkern_layer_create_embedding(generator, 5, 3, NULL, &layers[9]));
    CALL(vkern_layer_create_rms_norm(s->device, 6, NULL, &layers[10]));
    CALL(vkern_layer_create_group_norm(s->device, 2, 6, NULL, &layers[11]));
    CALL(vkern_layer_create_conv_nd(generator, 2, 2, 1, (size_t[]){9}, NULL, NULL, &layers[12]));
    CALL(vkern_layer_create_conv_transpose(generator, 2, 2, 2, (size_t[]){3, 3}, NULL, NULL,
                                           &layers[13]));
    const vkern_array *images = scene_reals(s, SHAPE(2, 2, 4, 4));
    OPERATION(vkern_layer_forward(layers[8], images, false, OUT));
    CALL(vkern_autocast(0));
    scene_note_weights(s, vkern_layer_weights(layers[8]));
    scene_note_weights(s, vkern_layer_weights(layers[9]));
}

static void play_training(scene *s) {
    vkern_array *x = scene_reals(s, SHAPE(6, 6)), *weight = scene_reals(s, SHAPE(6, 6)),
                *target = scene_reals(s, SHAPE(6, 6));
    vkern_optimizer **optimizer = &s->held.optimizer;
    CALL(vkern_array_set_trainable(weight, true));
    CALL(vkern_weights_create(&s->held.weights));
    CALL(vkern_weights_add(s->held.weights, "weight", weight));
    CALL(vkern_optimizer_create(VKERN_ADAM, s->held.weights, NULL, optimizer));
    INTO(weight, vkern_optimizer_step(*optimizer, ARRAYS(x)));
    vkern_optimizer_options options = VKERN_OPTIMIZER_OPTIONS_INIT;
    CALL(vkern_optimizer_get_options(*optimizer, &options));
    options.learning_rate = 0.5;
    CALL(vkern_optimizer_set_options(*optimizer, &options));
    vkern_array *thawed = scene_reals(s, SHAPE(6, 6));
    CALL(vkern_weights_add(s->held.weights, "thawed", thawed));
    CALL(vkern_optimizer_set_weights(*optimizer, s->held.weights));
    CALL(vkern_array_set_trainable(thawed, true));
    INTO(thawed, vkern_optimizer_step(*optimizer, ARRAYS(x, x)));

    CALL(vkern_recording_begin(s->device, &s->held.recording));
    CALL(vkern_tape_begin(&s->held.tape));
    NEW(y, vkern_dense(x, weight, NULL, VKERN_ACTIVATION_NONE, OUT));
    NEW(loss, vkern_loss(VKERN_LOSS_MSE, y, target, NULL, OUT));
    UNREPEATABLE(CALL(vkern_optimizer_minimize(*optimizer, s->held.tape, loss)));
    UNREPEATABLE(CALL(vkern_recording_end(s->held.recording)));
    UNREPEATABLE(CALL(vkern_recording_replay(s->held.recording)));
    scene_note_weights(s, vkern_optimizer_state(*optimizer));
}

static void play_many_weights(scene *s) {
    enum { WEIGHTS = 9 };
    const vkern_array *gradients[WEIGHTS], *gradient = scene_reals(s, SHAPE(6));
    vkern_array *weight = NULL;
    CALL(vkern_weights_create(&s->held.weights));
    for (int i = 0; i < WEIGHTS; i++) {
        weight = scene_reals(s, SHAPE(6));
        gradients[i] = gradient;
        EXPECT_OK(vkern_array_set_trainable(weight, true));
        CALL(vkern_weights_add(s->held.weights, (char[]){(char)('a' + i), 0}, weight));
    }
    CALL(vkern_optimizer_create(VKERN_SGD, s->held.weights, NULL, &s->held.optimizer));
    vkern_optimizer *optimizer = s->held.optimizer;
    INTO(weight, vkern_optimizer_step(optimizer, gradients, WEIGHTS));

    vkern_group_options group = VKERN_GROUP_OPTIONS_INIT;
    CALL(vkern_optimizer_add_group(optimizer, s->held.weights, NULL));
    CALL(vkern_optimizer_get_group(optimizer, 0, &group));
    group.momentum = 0.5;
    CALL(vkern_optimizer_set_group(optimizer, 0, &group));
    CALL(vkern_optimizer_scale_loss(optimizer, NULL));
    INTO(weight, vkern_optimizer_step(optimizer, gradients, WEIGHTS));
    OPERATION(vkern_optimizer_report(optimizer, VKERN_GRADIENT_NORM, OUT));
    vkern_array **clipped = scene_outputs(s, 3);
    CALL(vkern_clip_by_norm(gradients, 2, 0.5, clipped, &clipped[2]));
}

const script network_scripts[] = {
    {.name = "functions", .play = play_functions},
    {.name = "transformer", .play = play_transformer},
    {.name = "gradients", .play = play_gradients},
    {.name = "layers", .play = play_layers},
    {.name = "training", .play = play_training},
    {.name = "many_weights", .play = play_many_weights},
    {0},
};
