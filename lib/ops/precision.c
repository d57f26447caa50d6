#include "ops/precision.h"

#include "graph/packed.h"
#include "kernels/product/split.h"
#include <inttypes.h>

/* With less of any of the three, true f32 is as fast. */
enum { LEAST_USES = 32, LEAST_LINES = 16, LEAST_DEPTH = 16 };

vkern_status vkern_device_set_precision(vkern_device *device, vkern_precision precision) {
    REQUIRE_ARGUMENT(device);
    TRY(error_in(__func__, precision_check(precision)));
    device->splits = precision == VKERN_PRECISION_SPLIT;
    return VKERN_OK;
}

vkern_status vkern_device_get_precision(const vkern_device *device, vkern_precision *precision) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(precision);
    *precision = device->splits ? VKERN_PRECISION_SPLIT : VKERN_PRECISION_FULL;
    return VKERN_OK;
}

/* Without matrix units the setting changes nothing, so problems keep their tuned variants. */
static bool device_splits(const vkern_device *device, vkern_dtype dtype) {
    return device->splits && dtype_real(dtype) == VKERN_F32 &&
           largest_fragment(&device->for_kernels, VKERN_F16);
}

vkern_status precision_check(int64_t asked) {
    if ((uint64_t)asked > VKERN_PRECISION_SPLIT)
        return FAIL(VKERN_ERROR_ARGUMENT, "precision %" PRId64 " is not a vkern_precision", asked);
    return VKERN_OK;
}

vkern_precision precision_for(const vkern_array *first, int64_t asked) {
    return asked || device_splits(first->storage->device, first->dtype) ? VKERN_PRECISION_SPLIT
                                                                        : VKERN_PRECISION_FULL;
}

/* Any axes after the first two are the taps, and have one step. */
static weight_lines lines_of(const layout *weight, gpu_span span) {
    const int64_t *shape = weight->shape, *strides = weight->strides;
    return (weight_lines){
        span,       shape[0],   shape[1], layout_count(weight) / shape[0] / shape[1],
        strides[0], strides[1], 1};
}

static vkern_status infer_split_weight(node *of) {
    const layout weight = node_input(of, 0)->layout;
    const weight_lines lines = lines_of(&weight, (gpu_span){0});
    const layout words = layout_dense(1, (int64_t[]){split_words_of(&lines)});
    return node_gives(of, 0, VKERN_U32, &words);
}

static vkern_status lower_split_weight(const lowering *to) {
    view *weight = to->inputs;
    if (weight->layout.ndim > 2)
        TRY(encoder_pack_as(to->encoder, VKERN_F32, weight));
    const weight_lines lines = lines_of(&weight->layout, weight->span);
    record_splitting(&to->encoder->job, &lines, to->outputs->span);
    return VKERN_OK;
}

const definition split_weight_definition = {
    .name = "split_weight", .infer = infer_split_weight, .lower = lower_split_weight};

static vkern_status split_weight(const vkern_array *weight, vkern_array **out) {
    return graph_call(
        &(call){"splitting a weight", &split_weight_definition, INPUTS(weight), .outputs = out});
}

vkern_status precision_split_weight(const vkern_array *weight, int64_t uses, vkern_array **split) {
    const vkern_device *device = weight->storage->device;
    const int64_t count = layout_count(&weight->layout);
    if (weight->dtype != VKERN_F32 || !device_splits(device, VKERN_F32) || uses < LEAST_USES ||
        weight->layout.ndim < 2 || weight->layout.shape[0] < LEAST_LINES ||
        count < LEAST_DEPTH * weight->layout.shape[0])
        return VKERN_OK;
    const weight_lines lines = lines_of(&weight->layout, (gpu_span){0});
    return 4 * split_words_of(&lines) <=
                   MIN((int64_t)device->for_kernels.facts.max_array_bytes, GIB)
               ? packed_copy_of(weight, split_weight, split)
               : VKERN_OK;
}
