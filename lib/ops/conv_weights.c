/* The copies of a convolution's constant weights, in the forms that its kernels take. */
#include "graph/packed.h"
#include "kernels/conv/conv.h"
#include "kernels/product/fragments.h"
#include "ops/precision.h"

/* Smaller weights are packed in the shadow of other work, and few pixels take no tiles. */
enum { LEAST_WEIGHTS = 2048, LEAST_PIXELS = 16 };

static vkern_status pack_channels_last(const vkern_array *weight, vkern_array **out) {
    vkern_array turned = *weight;
    const layout at_end = layout_with_channels_at_end(&weight->layout);
    array_set_layout(&turned, &at_end);
    return vkern_copy(&turned, out);
}

/* Matrix units take weights with their channels last, in whole units. */
static vkern_status take_channels_last(temporaries *held, const vkern_array **weight) {
    const layout *w = &(*weight)->layout;
    const uint32_t features = (*weight)->storage->device->for_kernels.features;
    if (w->ndim != 4 || !(features & matrix_feature_of((*weight)->dtype)) ||
        w->shape[1] % UNIT_HALVES != 0 || layout_count(w) == 0 || layout_is_channels_last(w))
        return VKERN_OK;
    vkern_array **packed = temporary(held);
    TRY(packed_copy_of(*weight, pack_channels_last, packed));
    if (!*packed)
        return VKERN_OK;
    const layout as_given = layout_with_channels_at_1(&(*packed)->layout);
    *weight = *packed;
    return temporary_view(held, weight, 0, &as_given);
}

static conv_problem problem_of_weight(const layout *w, const vkern_conv_options *options) {
    conv_problem conv = conv_geometry(options);
    problem_set_shape(&conv.base, 4, (int64_t[]){1, w->shape[1], w->shape[2], w->shape[3]});
    conv.filters = w->shape[0];
    memcpy(conv.window, &w->shape[2], sizeof conv.window);
    return conv;
}

static conv_problem plain_problem_of(const layout *w) {
    return problem_of_weight(w, &(vkern_conv_options)VKERN_CONV_OPTIONS_INIT);
}

/* Its attribute says whether they are for Winograd's algorithm. */
static vkern_status infer_conv_weights(node *of) {
    const conv_problem conv = plain_problem_of(&node_input(of, 0)->layout);
    const int64_t words = conv_packed_bytes(&conv, *(const int64_t *)of->attributes) / 4;
    const layout shape = layout_dense(1, &words);
    return node_gives(of, 0, VKERN_F32, &shape);
}

static vkern_status lower_conv_weights(const lowering *to) {
    const conv_problem conv = plain_problem_of(&to->inputs->layout);
    TRY(conv_pack_as(to->encoder, VKERN_F32, false, to->inputs));
    conv_record_packing(&to->encoder->job, &conv, *(const int64_t *)to->attributes,
                        to->inputs->span, to->outputs->span);
    return VKERN_OK;
}

const definition conv_weights_definition = {
    .name = "conv_weights", .infer = infer_conv_weights, .lower = lower_conv_weights};

static vkern_status pack_for(int64_t winograd, const vkern_array *weight, vkern_array **out) {
    return graph_call(&(call){"packing a weight", &conv_weights_definition, ATTRIBUTES(winograd),
                              INPUTS(weight), .outputs = out});
}

static vkern_status pack_for_tiles(const vkern_array *weight, vkern_array **out) {
    return pack_for(false, weight, out);
}

static vkern_status pack_for_winograd(const vkern_array *weight, vkern_array **out) {
    return pack_for(true, weight, out);
}

static vkern_status pack_f32(const vkern_array *weight, const vkern_conv_options *options,
                             vkern_array **packed) {
    const gpu_info *gpu = &weight->storage->device->for_kernels;
    if (options->groups != 1 || layout_count(&weight->layout) < LEAST_WEIGHTS)
        return VKERN_OK;
    const conv_problem conv = problem_of_weight(&weight->layout, options),
                       plain = plain_problem_of(&weight->layout);
    const bool for_winograd = conv_packs_for_winograd(gpu, &conv);
    const int64_t room =
        MIN(MIN((int64_t)gpu->facts.max_array_bytes, GIB), 3 * array_bytes(weight));
    return conv_packed_bytes(&plain, for_winograd) <= room
               ? packed_copy_of(weight, for_winograd ? pack_for_winograd : pack_for_tiles, packed)
               : VKERN_OK;
}

vkern_status conv_take_packed(temporaries *held, const vkern_array **inputs,
                              const vkern_conv_options *options) {
    const vkern_array *x = inputs[CONV_X], *weight = inputs[CONV_W];
    if (weight->dtype != VKERN_F32)
        return take_channels_last(held, &inputs[CONV_W]);
    if (x->layout.ndim != 4 || weight->layout.ndim != 4 ||
        x->layout.shape[1] <= MAX(options->groups, 0))
        return VKERN_OK;
    const int64_t pixels = layout_count(&x->layout) / x->layout.shape[1];
    vkern_array **packed = temporary(held);
    TRY(options->precision       ? precision_split_weight(weight, pixels, packed)
        : pixels >= LEAST_PIXELS ? pack_f32(weight, options, packed)
                                 : VKERN_OK);
    inputs[CONV_PACKED_W] = *packed;
    return VKERN_OK;
}
