/* Calls one layer of a network on random f16 arrays, and prints the seconds that a call takes:
 *
 *   example_layers attention 2x4x50x32 2x4x50x32 2x4x50x32 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vkern/vkern.h>

enum { MOST_INPUTS = 3 };

typedef struct inputs {
    vkern_array *of[MOST_INPUTS];
    vkern_quantized *quantized; /* of the second, once it is needed */
} inputs;

static vkern_conv_nd_options padded_by_one(int32_t stride) {
    vkern_conv_nd_options options = VKERN_CONV_ND_OPTIONS_INIT;
    for (int axis = 0; axis < VKERN_MAX_CONV_AXES; axis++) {
        options.padding_before[axis] = options.padding_after[axis] = 1;
        options.stride[axis] = stride;
    }
    return options;
}

static vkern_status conv(inputs *in, vkern_array **out) {
    const vkern_conv_nd_options options = padded_by_one(1);
    return vkern_conv_nd(in->of[0], in->of[1], &options, out);
}

static vkern_status conv_transpose(inputs *in, vkern_array **out) {
    const vkern_conv_nd_options options = padded_by_one(2);
    return vkern_conv_transpose(in->of[0], in->of[1], &options, out);
}

static vkern_status attention(inputs *in, vkern_array **out) {
    return vkern_attention(in->of[0], in->of[1], in->of[2], NULL, out);
}

static vkern_status dense_in_4_bits(inputs *in, vkern_array **out) {
    const vkern_status status =
        in->quantized ? VKERN_OK : vkern_quantize(in->of[1], 4, 32, &in->quantized);
    return status
               ? status
               : vkern_quantized_dense(in->of[0], in->quantized, NULL, VKERN_ACTIVATION_NONE, out);
}

static vkern_status rms_norm(inputs *in, vkern_array **out) {
    vkern_layer_norm_options options = VKERN_LAYER_NORM_OPTIONS_INIT;
    options.weight = in->of[1];
    return vkern_rms_norm(in->of[0], &options, out);
}

static vkern_status rotary(inputs *in, vkern_array **out) {
    return vkern_rotary(in->of[0], NULL, out);
}

static const struct layer {
    const char *name;
    vkern_status (*call)(inputs *in, vkern_array **out);
} LAYERS[] = {{"conv", conv},           {"conv_transpose", conv_transpose},
              {"attention", attention}, {"dense_in_4_bits", dense_in_4_bits},
              {"rms_norm", rms_norm},   {"rotary", rotary}};

static vkern_status draw(vkern_generator *random, char *text, vkern_array **out) {
    size_t shape[VKERN_MAX_DIMS];
    int ndim = 0;
    do
        shape[ndim++] = strtoul(text, &text, 10);
    while (ndim < VKERN_MAX_DIMS && *text++ == 'x');
    return vkern_random_normal(random, VKERN_F16, ndim, shape, NULL, out);
}

/* A result must keep its handle until the flush, or it might never be computed. */
static vkern_status time_rounds(vkern_timer *timer, const struct layer *layer, inputs *in,
                                int rounds, double *seconds) {
    vkern_status status = vkern_timer_start(timer);
    for (int round = 0; round < rounds && !status; round++) {
        vkern_array *result = NULL;
        status = layer->call(in, &result);
        status = status ? status : vkern_device_flush(vkern_array_device(result));
        vkern_array_release(result);
    }
    status = status ? status : vkern_timer_stop(timer);
    return status ? status : vkern_timer_read(timer, seconds);
}

/* The shorter runs before the last compile the kernels, and raise the GPU's clock. */
static vkern_status time_layer(vkern_device *gpu, const struct layer *layer, inputs *in) {
    vkern_timer *timer = NULL;
    double seconds = 0;
    int rounds = 1;
    vkern_status status = vkern_timer_create(gpu, &timer);
    status = status ? status : time_rounds(timer, layer, in, rounds, &(double){0});
    while (!status && seconds < 0.2)
        status = time_rounds(timer, layer, in, rounds *= 2, &seconds);
    if (!status)
        printf("%.4g\n", seconds / rounds);
    vkern_timer_release(timer);
    return status;
}

int main(int argc, char **argv) {
    const struct layer *layer = NULL;
    for (size_t i = 0; argc > 2 && i < sizeof LAYERS / sizeof *LAYERS; i++)
        layer = strcmp(argv[1], LAYERS[i].name) ? layer : &LAYERS[i];
    if (!layer || argc > 2 + MOST_INPUTS) {
        fputs("usage: example_layers conv|conv_transpose|attention|dense_in_4_bits|rms_norm|rotary "
              "SHAPE...\n",
              stderr);
        return 2;
    }
    vkern_device *gpu = NULL;
    vkern_generator *random = NULL;
    inputs in = {0};
    vkern_status status = vkern_device_open(NULL, &gpu);
    status = status ? status : vkern_generator_create(gpu, NULL, &random);
    for (int i = 2; i < argc && !status; i++)
        status = draw(random, argv[i], &in.of[i - 2]);
    status = status ? status : time_layer(gpu, layer, &in);
    if (status)
        fprintf(stderr, "%s\n", vkern_last_error());
    for (int i = 0; i < MOST_INPUTS; i++)
        vkern_array_release(in.of[i]);
    vkern_quantized_release(in.quantized);
    vkern_generator_release(random);
    vkern_device_close(gpu);
    return status != VKERN_OK;
}
