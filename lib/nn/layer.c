/* Layers. */
#include "graph/temporaries.h"

#include "base/sized.h"
#include "nn/channels.h"
#include "nn/weights.h"
#include "ops/autocast.h"
#include "ops/conv_nd.h"
#include "ops/generator.h"

struct vkern_layer {
    atomic_long holders;
    vkern_forward *forward;
    void *context, (*release)(void *context); /* the context of a built-in layer is the layer */
    vkern_weights *weights;
    const vkern_array *weight, *bias; /* among those */
    vkern_layer_options options;
    vkern_conv_nd_options geometry;
    vkern_pool_options window;
    /* A vkern_pooling or a vkern_layer_function; in a norm of rows, whether it is RMS; and in a
     * convolution, whether it is transposed. */
    int choice;
    vkern_generator *generator;
    double rate;
    size_t groups;
    LIST_OF(vkern_layer *) parts;
};

void vkern_layer_release(vkern_layer *layer) {
    if (!layer || atomic_fetch_sub(&layer->holders, 1) > 1)
        return;
    for (size_t i = 0; i < layer->parts.count; i++)
        vkern_layer_release(layer->parts.items[i]);
    free(layer->parts.items);
    if (layer->release)
        layer->release(layer->context);
    vkern_generator_release(layer->generator);
    vkern_weights_release(layer->weights);
    free(layer);
}

/* Sets *made as soon as there is something to release. */
static vkern_status begin(vkern_forward *forward, const vkern_layer_options *options,
                          vkern_layer **made) {
    vkern_layer *layer = *made = malloc(sizeof *layer);
    if (!layer)
        return FAIL_HOST_MEMORY();
    *layer = (vkern_layer){.holders = 1,
                           .forward = forward,
                           .context = layer,
                           .options = VKERN_LAYER_OPTIONS_INIT,
                           .geometry = VKERN_CONV_ND_OPTIONS_INIT,
                           .window = VKERN_POOL_OPTIONS_INIT};
    TRY(vkern_weights_create(&layer->weights));
    return sized_read("options", options, SIZE_THROUGH(vkern_layer_options, momentum),
                      &layer->options);
}

static vkern_status finish(const char *function, vkern_status status, vkern_layer *made,
                           vkern_layer **layer) {
    if (status == VKERN_OK && !layer)
        status = FAIL(VKERN_ERROR_ARGUMENT, "layer is NULL");
    if (status == VKERN_OK)
        *layer = made;
    else
        vkern_layer_release(made);
    return error_in(function, status);
}

#define CREATE(layer, forward, options, rest)                                                      \
    vkern_layer *made = NULL;                                                                      \
    const vkern_status begun = begin(forward, options, &made);                                     \
    return finish(__func__, begun == VKERN_OK ? (rest) : begun, made, layer)

static void find_weights(vkern_layer *layer) {
    layer->weight = vkern_weights_find(layer->weights, "weight");
    layer->bias = vkern_weights_find(layer->weights, "bias");
}

/* Running values are not trained. */
static vkern_status add_weight(vkern_layer *layer, vkern_device *device, const char *name, int ndim,
                               const size_t *shape, double value) {
    vkern_array *array = NULL;
    TRY(vkern_array_create(device, layer->options.dtype, ndim, shape, &array));
    vkern_status status =
        vkern_array_set_trainable(array, !text_starts_with_folded(name, "running"));
    if (status == VKERN_OK)
        status = vkern_fill(array, value);
    if (status == VKERN_OK)
        status = vkern_weights_add(layer->weights, name, array);
    vkern_array_release(array);
    find_weights(layer);
    return status;
}

static vkern_status add_bias(vkern_layer *layer, vkern_device *device, size_t length) {
    return layer->options.has_bias ? add_weight(layer, device, "bias", 1, &length, 0) : VKERN_OK;
}

static vkern_status add_affine(vkern_layer *layer, vkern_device *device, size_t length) {
    TRY(add_weight(layer, device, "weight", 1, &length, 1));
    return add_bias(layer, device, length);
}

static vkern_status add_drawn_affine(vkern_layer *layer, vkern_generator *generator, int ndim,
                                     const size_t *shape, size_t outputs) {
    TRY(add_weight(layer, generator->device, "weight", ndim, shape, 1));
    TRY(add_bias(layer, generator->device, outputs));
    const size_t count = vkern_array_count(layer->weight);
    if (count == 0)
        return FAIL(VKERN_ERROR_SHAPE, "the weight would have shape %s, which is empty",
                    text_of_shape(&layer->weight->layout).text);
    return vkern_he_normal(generator, count / shape[0], (vkern_array *)layer->weight);
}

/* A product takes an f32 bias as it is. */
static vkern_status multiply(temporaries *held, const vkern_layer *layer, const vkern_array *x,
                             vkern_array **out) {
    const vkern_array *weight = layer->weight, *bias = layer->bias;
    TRY(autocast_operand(held, NULL, &x));
    TRY(autocast_operand(held, NULL, &weight));
    if (weight->layout.ndim != 2 || layer->options.dtype != VKERN_F32)
        TRY(autocast_operand(held, NULL, &bias));
    if (weight->layout.ndim == 2)
        return vkern_dense(x, weight, bias, layer->options.activation, out);
    vkern_conv_nd_options options = layer->geometry;
    options.bias = bias;
    options.activation = layer->options.activation;
    return (layer->choice ? vkern_conv_transpose : vkern_conv_nd)(x, weight, &options, out);
}

static vkern_status run_product(void *context, const vkern_array *x, bool training,
                                vkern_array **out) {
    (void)training;
    temporaries held = {0};
    return temporaries_release(&held, multiply(&held, context, x, out));
}

vkern_status vkern_layer_create_dense(vkern_generator *generator, size_t inputs, size_t outputs,
                                      const vkern_layer_options *options, vkern_layer **layer) {
    REQUIRE_ARGUMENT(generator);
    CREATE(layer, run_product, options,
           add_drawn_affine(made, generator, 2, (size_t[]){outputs, inputs}, outputs));
}

static vkern_status make_conv(vkern_layer *layer, vkern_generator *generator, size_t inputs,
                              size_t outputs, int axes, const size_t *window,
                              const vkern_conv_nd_options *given, bool is_transposed) {
    vkern_conv_nd_options *geometry = &layer->geometry;
    TRY(sized_read("geometry", given, SIZE_THROUGH(vkern_conv_nd_options, bias), geometry));
    if (geometry->bias || geometry->activation)
        return FAIL(VKERN_ERROR_ARGUMENT, "geometry cannot have a bias, an add or an activation");
    if (axes < 1 || axes > VKERN_MAX_CONV_AXES)
        return FAIL(VKERN_ERROR_ARGUMENT, "axes is %d, and must be from 1 to %d", axes,
                    VKERN_MAX_CONV_AXES);
    TRY(conv_check_options(geometry, axes, is_transposed));
    const size_t groups = (size_t)geometry->groups;
    if (geometry->groups < 1 || inputs % groups || outputs % groups)
        return FAIL(VKERN_ERROR_SHAPE, "%d groups do not divide %zu inputs and %zu outputs",
                    geometry->groups, inputs, outputs);
    layer->choice = is_transposed;
    size_t shape[VKERN_MAX_DIMS] = {is_transposed ? inputs : outputs,
                                    (is_transposed ? outputs : inputs) / groups};
    memcpy(shape + 2, window, (size_t)axes * sizeof *window);
    return add_drawn_affine(layer, generator, 2 + axes, shape, outputs);
}

static vkern_status make_conv2d(vkern_layer *layer, vkern_generator *generator, size_t inputs,
                                size_t outputs, const size_t *window,
                                const vkern_conv_options *given) {
    vkern_conv_options plane = VKERN_CONV_OPTIONS_INIT;
    TRY(sized_read("geometry", given, SIZE_THROUGH(vkern_conv_options, add), &plane));
    vkern_conv_nd_options geometry = VKERN_CONV_ND_OPTIONS_INIT;
    memcpy(geometry.stride, plane.stride, sizeof plane.stride);
    memcpy(geometry.dilation, plane.dilation, sizeof plane.dilation);
    memcpy(geometry.padding_before, plane.padding_before, sizeof plane.padding_before);
    memcpy(geometry.padding_after, plane.padding_after, sizeof plane.padding_after);
    geometry.groups = plane.groups;
    geometry.activation = plane.activation;
    geometry.bias = plane.add ? plane.add : plane.bias; /* Either is refused. */
    return make_conv(layer, generator, inputs, outputs, 2, window, &geometry, false);
}

vkern_status vkern_layer_create_conv2d(vkern_generator *generator, size_t inputs, size_t outputs,
                                       const size_t window[2], const vkern_conv_options *geometry,
                                       const vkern_layer_options *options, vkern_layer **layer) {
    REQUIRE_ARGUMENT(generator);
    REQUIRE_ARGUMENT(window);
    CREATE(layer, run_product, options,
           make_conv2d(made, generator, inputs, outputs, window, geometry));
}

vkern_status vkern_layer_create_conv_nd(vkern_generator *generator, size_t inputs, size_t outputs,
                                        int axes, const size_t *window,
                                        const vkern_conv_nd_options *geometry,
                                        const vkern_layer_options *options, vkern_layer **layer) {
    REQUIRE_ARGUMENT(generator);
    REQUIRE_ARGUMENT(window);
    CREATE(layer, run_product, options,
           make_conv(made, generator, inputs, outputs, axes, window, geometry, false));
}

vkern_status vkern_layer_create_conv_transpose(vkern_generator *generator, size_t inputs,
                                               size_t outputs, int axes, const size_t *window,
                                               const vkern_conv_nd_options *geometry,
                                               const vkern_layer_options *options,
                                               vkern_layer **layer) {
    REQUIRE_ARGUMENT(generator);
    REQUIRE_ARGUMENT(window);
    CREATE(layer, run_product, options,
           make_conv(made, generator, inputs, outputs, axes, window, geometry, true));
}

static vkern_status run_embedding(void *context, const vkern_array *x, bool training,
                                  vkern_array **out) {
    (void)training;
    return vkern_gather(((const vkern_layer *)context)->weight, x, 0, out);
}

static vkern_status make_embedding(vkern_layer *layer, vkern_generator *generator,
                                   const size_t *shape) {
    TRY(add_weight(layer, generator->device, "weight", 2, shape, 0));
    vkern_array *weight = (vkern_array *)layer->weight;
    return vkern_random_normal(generator, layer->options.dtype, 2, shape, NULL, &weight);
}

vkern_status vkern_layer_create_embedding(vkern_generator *generator, size_t count, size_t length,
                                          const vkern_layer_options *options, vkern_layer **layer) {
    REQUIRE_ARGUMENT(generator);
    CREATE(layer, run_embedding, options,
           make_embedding(made, generator, (size_t[]){count, length}));
}

static vkern_status run_batch_norm(void *context, const vkern_array *x, bool training,
                                   vkern_array **out) {
    const vkern_layer *layer = context;
    const vkern_batch_norm_options options = {
        sizeof options, layer->options.epsilon, layer->options.momentum, layer->weight, layer->bias,
        training};
    return vkern_batch_norm(x, vkern_weights_find(layer->weights, "running_mean"),
                            vkern_weights_find(layer->weights, "running_var"), &options, out);
}

static vkern_status make_batch_norm(vkern_layer *layer, vkern_device *device, size_t channels) {
    TRY(add_affine(layer, device, channels));
    TRY(add_weight(layer, device, "running_mean", 1, &channels, 0));
    return add_weight(layer, device, "running_var", 1, &channels, 1);
}

vkern_status vkern_layer_create_batch_norm(vkern_device *device, size_t channels,
                                           const vkern_layer_options *options,
                                           vkern_layer **layer) {
    REQUIRE_ARGUMENT(device);
    CREATE(layer, run_batch_norm, options, make_batch_norm(made, device, channels));
}

static vkern_status run_layer_norm(void *context, const vkern_array *x, bool training,
                                   vkern_array **out) {
    (void)training;
    const vkern_layer *layer = context;
    const vkern_layer_norm_options options = {sizeof options, -1,          layer->options.epsilon,
                                              layer->weight,  layer->bias, NULL};
    return (layer->choice ? vkern_rms_norm : vkern_layer_norm)(x, &options, out);
}

vkern_status vkern_layer_create_layer_norm(vkern_device *device, size_t length,
                                           const vkern_layer_options *options,
                                           vkern_layer **layer) {
    REQUIRE_ARGUMENT(device);
    CREATE(layer, run_layer_norm, options, add_affine(made, device, length));
}

static vkern_status make_rms_norm(vkern_layer *layer, vkern_device *device, size_t length) {
    layer->choice = true;
    return add_weight(layer, device, "weight", 1, &length, 1);
}

vkern_status vkern_layer_create_rms_norm(vkern_device *device, size_t length,
                                         const vkern_layer_options *options, vkern_layer **layer) {
    REQUIRE_ARGUMENT(device);
    CREATE(layer, run_layer_norm, options, make_rms_norm(made, device, length));
}

static vkern_status run_group_norm(void *context, const vkern_array *x, bool training,
                                   vkern_array **out) {
    (void)training;
    const vkern_layer *layer = context;
    const vkern_group_norm_options options = {sizeof options, layer->options.epsilon, layer->weight,
                                              layer->bias};
    return vkern_group_norm(x, layer->groups, &options, out);
}

static vkern_status make_group_norm(vkern_layer *layer, vkern_device *device, size_t groups,
                                    size_t channels) {
    TRY(check_groups(groups, channels));
    layer->groups = groups;
    return add_affine(layer, device, channels);
}

vkern_status vkern_layer_create_group_norm(vkern_device *device, size_t groups, size_t channels,
                                           const vkern_layer_options *options,
                                           vkern_layer **layer) {
    REQUIRE_ARGUMENT(device);
    CREATE(layer, run_group_norm, options, make_group_norm(made, device, groups, channels));
}

static vkern_status run_pool(void *context, const vkern_array *x, bool training,
                             vkern_array **out) {
    (void)training;
    const vkern_layer *layer = context;
    return vkern_pool(x, (vkern_pooling)layer->choice, &layer->window, out);
}

static vkern_status choose(vkern_layer *layer, const char *name, unsigned choice, unsigned last) {
    layer->choice = (int)choice;
    return choice <= last ? VKERN_OK : FAIL(VKERN_ERROR_ARGUMENT, "%s %u is none", name, choice);
}

static vkern_status make_pool(vkern_layer *layer, vkern_pooling pooling,
                              const vkern_pool_options *options) {
    TRY(sized_read("options", options, SIZE_THROUGH(vkern_pool_options, count_padding),
                   &layer->window));
    return choose(layer, "pooling", pooling, VKERN_POOL_ARGMAX);
}

vkern_status vkern_layer_create_pool(vkern_pooling pooling, const vkern_pool_options *options,
                                     vkern_layer **layer) {
    CREATE(layer, run_pool, NULL, make_pool(made, pooling, options));
}

static vkern_status run_dropout(void *context, const vkern_array *x, bool training,
                                vkern_array **out) {
    const vkern_layer *layer = context;
    return training ? vkern_dropout(x, layer->rate, layer->generator, out) : pass_on(x, out);
}

static vkern_status make_dropout(vkern_layer *layer, vkern_generator *generator, double rate) {
    layer->generator = generator_retain(generator);
    layer->rate = rate;
    return check_real("rate", rate, 0, 1);
}

vkern_status vkern_layer_create_dropout(vkern_generator *generator, double rate,
                                        vkern_layer **layer) {
    REQUIRE_ARGUMENT(generator);
    CREATE(layer, run_dropout, NULL, make_dropout(made, generator, rate));
}

static vkern_status run_function(void *context, const vkern_array *x, bool training,
                                 vkern_array **out) {
    (void)training;
    switch (((const vkern_layer *)context)->choice) {
    case VKERN_LAYER_RELU:
        return vkern_relu(x, out);
    case VKERN_LAYER_SIGMOID:
        return vkern_sigmoid(x, out);
    case VKERN_LAYER_GELU:
        return vkern_gelu(x, out);
    case VKERN_LAYER_SILU:
        return vkern_silu(x, out);
    case VKERN_LAYER_SOFTMAX:
        return vkern_softmax(x, NULL, out);
    default:
        return vkern_flatten(x, out);
    }
}

vkern_status vkern_layer_create_function(vkern_layer_function function, vkern_layer **layer) {
    CREATE(layer, run_function, NULL, choose(made, "function", function, VKERN_LAYER_SILU));
}

static vkern_status run_sequence(void *context, const vkern_array *x, bool training,
                                 vkern_array **out) {
    const vkern_layer *layer = context;
    vkern_array *between = NULL;
    vkern_status status = layer->parts.count ? VKERN_OK : pass_on(x, out);
    for (size_t i = 0; i < layer->parts.count && status == VKERN_OK; i++) {
        vkern_array *next = NULL;
        const vkern_layer *part = layer->parts.items[i];
        status = part->forward(part->context, i ? between : x, training,
                               i + 1 < layer->parts.count ? &next : out);
        if (status != VKERN_OK)
            error_set("layer %zu: %s", i, vkern_last_error());
        vkern_array_release(between);
        between = next;
    }
    vkern_array_release(between);
    return status;
}

static vkern_status make_sequence(vkern_layer *layer, vkern_layer *const *parts, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!parts || !parts[i])
            return FAIL(VKERN_ERROR_ARGUMENT, "layers[%zu] is NULL", i);
        TRY(LIST_APPEND(&layer->parts, parts[i]));
        atomic_fetch_add(&parts[i]->holders, 1);
        char prefix[32] = "";
        text_append(prefix, sizeof prefix, "%zu.", i);
        TRY(weights_add_all(layer->weights, prefix, parts[i]->weights));
    }
    return VKERN_OK;
}

vkern_status vkern_layer_create_sequence(vkern_layer *const *layers, size_t count,
                                         vkern_layer **layer) {
    CREATE(layer, run_sequence, NULL, make_sequence(made, layers, count));
}

vkern_status vkern_layer_create_custom(vkern_forward *forward, void *context,
                                       void (*release)(void *context), const vkern_weights *weights,
                                       vkern_layer **layer) {
    vkern_layer *made = NULL;
    vkern_status status =
        forward ? begin(forward, NULL, &made) : FAIL(VKERN_ERROR_ARGUMENT, "forward is NULL");
    if (made) {
        made->context = context;
        made->release = release;
    } else if (release) {
        release(context);
    }
    if (status == VKERN_OK)
        status = weights_add_all(made->weights, "", weights);
    return finish(__func__, status, made, layer);
}

vkern_status vkern_layer_forward(vkern_layer *layer, const vkern_array *x, bool training,
                                 vkern_array **out) {
    REQUIRE_ARGUMENT(layer);
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(out);
    return error_in(__func__, layer->forward(layer->context, x, training, out));
}

static vkern_status tie(vkern_layer *layer, const char *name, const vkern_array *array) {
    if (layer->context != layer || layer->parts.count > 0 || layer->holders > 1)
        return FAIL(VKERN_ERROR_ARGUMENT, "the layer is a sequence, a part of one, or a custom "
                                          "layer; tie the weights before those are made");
    const vkern_array *own = vkern_weights_find(layer->weights, name);
    if (!own)
        return FAIL(VKERN_ERROR_ARGUMENT, "the layer has no weight named \"%s\"", name);
    TRY(array_check_dtype("the array", array, own->dtype));
    if (array->storage->device != own->storage->device)
        return FAIL(VKERN_ERROR_ARGUMENT, "the array is on another device");
    if (!layout_same_shape(&array->layout, &own->layout))
        return FAIL(VKERN_ERROR_SHAPE, "the array has shape %s, and the layer's %s has shape %s",
                    text_of_shape(&array->layout).text, name, text_of_shape(&own->layout).text);
    TRY(weights_replace(layer->weights, name, array));
    find_weights(layer);
    return VKERN_OK;
}

vkern_status vkern_layer_tie(vkern_layer *layer, const char *name, const vkern_array *array) {
    REQUIRE_ARGUMENT(layer);
    REQUIRE_ARGUMENT(name);
    REQUIRE_ARGUMENT(array);
    return error_in(__func__, tie(layer, name, array));
}

vkern_weights *vkern_layer_weights(const vkern_layer *layer) {
    return layer ? layer->weights : NULL;
}
