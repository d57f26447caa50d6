/* Trains a small network on scikit-learn's digits, and tests it on unseen ones.
 *
 *   python -c 'import numpy, sklearn.datasets as s
 *   numpy.savetxt("digits.csv", numpy.column_stack(s.load_digits(return_X_y=True)), "%d", ",")'
 *   example_digits digits.csv [WEIGHTS.safetensors]
 */
#include <stdio.h>
#include <stdlib.h>
#include <vkern/vkern.h>

enum { PIXELS = 64, HIDDEN = 128, CLASSES = 10, MOST_IMAGES = 2000, BATCH = 32, STEPS = 600 };

typedef struct digits {
    size_t count;
    float pixels[MOST_IMAGES][PIXELS];
    int32_t labels[MOST_IMAGES];
} digits;

static void check(vkern_status status) {
    if (status == VKERN_OK)
        return;
    fprintf(stderr, "%s\n", vkern_last_error());
    exit(1);
}

/* Each line has 64 pixels from 0 to 16, and then the label. Every fifth is held out. */
static bool read_digits(const char *path, digits *training, digits *held_out) {
    FILE *file = fopen(path, "r");
    char line[1024];
    for (size_t i = 0; file && i < MOST_IMAGES && fgets(line, sizeof line, file); i++) {
        digits *set = i % 5 ? training : held_out;
        char *at = line;
        for (int pixel = 0; pixel < PIXELS; pixel++, at += *at == ',')
            set->pixels[set->count][pixel] = strtof(at, &at) / 16;
        set->labels[set->count++] = (int32_t)strtol(at, NULL, 10);
    }
    return file && fclose(file) == 0 && training->count > 0;
}

static vkern_layer *make_network(vkern_generator *generator) {
    vkern_layer_options with_relu = VKERN_LAYER_OPTIONS_INIT;
    with_relu.activation = VKERN_ACTIVATION_RELU;
    vkern_layer *layers[3] = {0}, *network = NULL;
    check(vkern_layer_create_dense(generator, PIXELS, HIDDEN, &with_relu, &layers[0]));
    check(vkern_layer_create_dropout(generator, 0.1, &layers[1]));
    check(vkern_layer_create_dense(generator, HIDDEN, CLASSES, NULL, &layers[2]));
    check(vkern_layer_create_sequence(layers, 3, &network));
    for (int i = 0; i < 3; i++)
        vkern_layer_release(layers[i]);
    return network;
}

/* Draws a batch, and takes a step on it. */
static void learn(vkern_layer *network, vkern_optimizer *optimizer, vkern_generator *generator,
                  const vkern_array *images, const vkern_array *labels) {
    enum { CHOSEN, X, Y, LOGITS, LOSS, COUNT };
    vkern_array *of[COUNT] = {0};
    vkern_tape *tape = NULL;
    check(vkern_random_integers(generator, VKERN_I32, 1, (size_t[]){BATCH}, 0,
                                (int64_t)vkern_array_count(labels), &of[CHOSEN]));
    check(vkern_gather(images, of[CHOSEN], 0, &of[X]));
    check(vkern_gather(labels, of[CHOSEN], 0, &of[Y]));
    check(vkern_tape_begin(&tape));
    check(vkern_layer_forward(network, of[X], true, &of[LOGITS]));
    check(vkern_loss(VKERN_LOSS_SOFTMAX_CROSS_ENTROPY, of[LOGITS], of[Y], NULL, &of[LOSS]));
    check(vkern_optimizer_minimize(optimizer, tape, of[LOSS]));
    vkern_tape_release(tape);
    for (int i = 0; i < COUNT; i++)
        vkern_array_release(of[i]);
}

static void train(vkern_device *gpu, vkern_layer *network, vkern_generator *generator,
                  const digits *set) {
    vkern_array *images = NULL, *labels = NULL;
    check(vkern_array_from_host(gpu, VKERN_F32, 2, (size_t[]){set->count, PIXELS}, set->pixels,
                                &images));
    check(vkern_array_from_host(gpu, VKERN_I32, 1, &set->count, set->labels, &labels));
    vkern_optimizer *optimizer = NULL;
    check(vkern_optimizer_create(VKERN_ADAM, vkern_layer_weights(network), NULL, &optimizer));

    /* Each replay draws a new batch and a new dropout mask, and takes the new learning rate. */
    vkern_recording *step = NULL;
    check(vkern_recording_begin(gpu, &step));
    learn(network, optimizer, generator, images, labels);
    check(vkern_recording_end(step));
    for (int i = 0; i < STEPS; i++) {
        vkern_optimizer_options options = VKERN_OPTIMIZER_OPTIONS_INIT;
        check(vkern_optimizer_get_options(optimizer, &options));
        options.learning_rate = 0.02 * (STEPS - i) / STEPS;
        check(vkern_optimizer_set_options(optimizer, &options));
        check(vkern_recording_replay(step));
    }
    vkern_recording_release(step);
    vkern_optimizer_release(optimizer);
    vkern_array_release(images);
    vkern_array_release(labels);
}

static size_t count_right(vkern_device *gpu, vkern_layer *network, const digits *set) {
    static int64_t guesses[MOST_IMAGES];
    vkern_array *images = NULL, *logits = NULL, *best = NULL;
    vkern_reduce_options over_classes = VKERN_REDUCE_OPTIONS_INIT;
    over_classes.axis_count = over_classes.axes[0] = 1;
    check(vkern_array_from_host(gpu, VKERN_F32, 2, (size_t[]){set->count, PIXELS}, set->pixels,
                                &images));
    check(vkern_layer_forward(network, images, false, &logits));
    check(vkern_reduce(logits, VKERN_ARGMAX, &over_classes, &best));
    check(vkern_array_read(best, guesses, set->count * sizeof *guesses));
    vkern_array_release(images);
    vkern_array_release(logits);
    vkern_array_release(best);
    size_t right = 0;
    for (size_t i = 0; i < set->count; i++)
        right += guesses[i] == set->labels[i];
    return right;
}

int main(int argc, char **argv) {
    static digits training, held_out;
    if (argc < 2 || !read_digits(argv[1], &training, &held_out)) {
        fprintf(stderr, "usage: example_digits DIGITS.csv [WEIGHTS.safetensors]\n");
        return 2;
    }
    vkern_device *gpu = NULL;
    vkern_generator *generator = NULL;
    check(vkern_device_open(NULL, &gpu));
    check(vkern_generator_create(gpu, NULL, &generator));
    vkern_layer *network = make_network(generator);
    train(gpu, network, generator, &training);
    if (argc > 2)
        check(vkern_weights_save(vkern_layer_weights(network), argv[2]));
    printf("right on held-out images: %.1f%%\n",
           100.0 * (double)count_right(gpu, network, &held_out) / (double)held_out.count);
    vkern_layer_release(network);
    vkern_generator_release(generator);
    vkern_device_close(gpu);
    return 0;
}
