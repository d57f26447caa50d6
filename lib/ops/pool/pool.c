#include "ops/pool/pool.h"

#include "base/numbers.h"
#include "base/sized.h"
#include "ops/map/map.h"
#include <inttypes.h>

extern const gpu_shader shader_pool_32, shader_pool_64;

enum { AXES = VKERN_POOL_MAX_AXES, WORKGROUP = 128 };

/* As in shaders/pool.comp, which always has three axes. Those that an array lacks come first. */
typedef struct windows {
    struct {
        int32_t count, size[AXES], pooled[AXES], stride[AXES], dilation[AXES], padding[AXES];
        int32_t counted_from[AXES], counted_to[AXES];
    } arguments;
    int32_t window[AXES];
    layout pooled;
} windows;

static vkern_status take_axis(const vkern_pool_options *options, int axis, windows *of) {
    const int at = axis + AXES - (of->pooled.ndim - 2);
    const bool is_absent = axis < 0;
    const int64_t size = is_absent ? 1 : of->pooled.shape[2 + axis];
    const int64_t window = is_absent ? 1 : options->window[axis];
    const int64_t stride = is_absent ? 1 : options->stride[axis];
    const int64_t dilation = is_absent ? 1 : options->dilation[axis];
    const int64_t before = is_absent ? 0 : options->padding_before[axis];
    const int64_t after = is_absent ? 0 : options->padding_after[axis];
    if (MIN(window, MIN(stride, dilation)) < 1 || MIN(before, after) < 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "the window, stride and dilation must be at least 1, and "
                                          "padding cannot be negative");
    if (size + before + after + stride > INT32_MAX)
        return FAIL(VKERN_ERROR_LIMIT,
                    "an axis with its padding and stride is past the limit of 2^31 - 1");
    const int64_t room = size + before + after - ((window - 1) * dilation + 1) +
                         (options->ceil_mode ? stride - 1 : 0);
    if (room < 0 || size == 0)
        return FAIL(VKERN_ERROR_SHAPE,
                    "a window of %" PRId64 " with dilation %" PRId64
                    " does not fit axis %d, of length %" PRId64 ", with its padding",
                    window, dilation, 2 + axis, size);
    const int64_t moves = room / stride;
    const int64_t pooled = moves + !(options->ceil_mode && moves * stride >= size + before);
    if (!is_absent)
        of->pooled.shape[2 + axis] = pooled;
    of->window[at] = (int32_t)window;
    of->arguments.size[at] = (int32_t)size;
    of->arguments.pooled[at] = (int32_t)pooled;
    of->arguments.stride[at] = (int32_t)stride;
    of->arguments.dilation[at] = (int32_t)dilation;
    of->arguments.padding[at] = (int32_t)before;
    of->arguments.counted_from[at] = (int32_t)(options->count_padding ? -before : 0);
    of->arguments.counted_to[at] = (int32_t)(options->count_padding ? size + after : size);
    return VKERN_OK;
}

static vkern_status find_windows(const call *call, const layout *x,
                                 const vkern_pool_options *options, windows *found) {
    if (x->ndim < 3 || x->ndim > 2 + AXES)
        return FAIL(VKERN_ERROR_SHAPE, "x has shape %s, and must have 1 to %d axes after N and C",
                    text_of_shape(x).text, AXES);
    *found = (windows){.pooled = *x};
    int64_t taps = 1;
    for (int i = 0; i < AXES; i++) {
        TRY(take_axis(options, x->ndim - 2 - AXES + i, found));
        taps = saturating_product(taps, found->window[i]);
    }
    /* Each tap may end three nested loops. */
    const int32_t loop_limit = call->device->for_kernels.loop_limit;
    const int32_t most = loop_limit ? loop_limit / 6 : INT32_MAX;
    if (taps > most)
        return FAIL(VKERN_ERROR_LIMIT, "on this device a window holds at most %d elements", most);
    return VKERN_OK;
}

static vkern_status launch(call *call, windows of, vkern_pooling pooling, bool is_gradient, view x,
                           gpu_span positions, const view *result) {
    const vkern_dtype dtype = dtype_widened(x.dtype);
    TRY(call_pack_as(call, dtype, &x));
    view y = *result;
    const vkern_dtype written = dtype_widened(y.dtype);
    const bool takes_detour =
        y.dtype != written || !layout_is_dense(&y.layout) || views_may_overlap(&x, &y);
    if (takes_detour)
        TRY(call_scratch(call, written, &result->layout, &y));
    of.arguments.count = (int32_t)layout_count(&y.layout);
    const int32_t constants[] = {WORKGROUP,    (int32_t)pooling, is_gradient,
                                 of.window[0], of.window[1],     of.window[2]};
    job_dispatch(&call->job,
                 &(gpu_dispatch){.shader = dtype == VKERN_F64 ? &shader_pool_64 : &shader_pool_32,
                                 .groups = ceil_div(of.arguments.count, WORKGROUP),
                                 .constants = constants,
                                 .constant_bytes = sizeof constants,
                                 .spans = (gpu_span[]){x.span, positions, y.span},
                                 .input_count = 2,
                                 .output_count = 1,
                                 .arguments = &of.arguments,
                                 .argument_bytes = sizeof of.arguments});
    if (takes_detour)
        map_copy(call, &y, result);
    return VKERN_OK;
}

static vkern_status pool(call *call, const vkern_array *x, vkern_pooling pooling,
                         const vkern_pool_options *given, vkern_array **out) {
    vkern_pool_options options = VKERN_POOL_OPTIONS_INIT;
    TRY(sized_read("options", given, SIZE_THROUGH(vkern_pool_options, count_padding), &options));
    if ((unsigned)pooling > VKERN_POOL_ARGMAX)
        return FAIL(VKERN_ERROR_ARGUMENT, "pooling %d is not a vkern_pooling", (int)pooling);
    TRY(array_check_floating("x", x));
    windows of;
    view result;
    TRY(find_windows(call, &x->view.layout, &options, &of));
    TRY(call_output(call, pooling == VKERN_POOL_ARGMAX ? VKERN_I64 : x->view.dtype, &of.pooled, out,
                    &result));
    call->what = (operation){.kind = pooling == VKERN_POOL_AVERAGE ? OPERATION_AVERAGE_POOL
                                                                   : OPERATION_MAX_POOL,
                             .inputs = {x},
                             .details.pool = options};
    return launch(call, of, pooling, false, x->view, (gpu_span){0}, &result);
}

vkern_status vkern_pool(const vkern_array *x, vkern_pooling pooling,
                        const vkern_pool_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(out);
    call call;
    call_begin(&call, x->storage->device);
    return call_end(&call, __func__, pool(&call, x, pooling, options, out));
}

static vkern_status gradient(call *call, const view *of_y, const vkern_array *x,
                             const layout *shape, const vkern_pool_options *options,
                             vkern_array **out) {
    windows of;
    view result, positions = {0};
    TRY(find_windows(call, shape, options, &of));
    TRY(call_output(call, of_y->dtype, shape, out, &result));
    if (x) {
        TRY(call_scratch(call, VKERN_I64, &of.pooled, &positions));
        TRY(launch(call, of, VKERN_POOL_ARGMAX, false, x->view, (gpu_span){0}, &positions));
    }
    return launch(call, of, x ? VKERN_POOL_MAX : VKERN_POOL_AVERAGE, true, *of_y, positions.span,
                  &result);
}

vkern_status pool_gradient(const vkern_array *of_y, const vkern_array *x, const layout *shape,
                           const vkern_pool_options *options, vkern_array **out) {
    call call;
    call_begin(&call, of_y->storage->device);
    return call_end(&call, "the gradient of pooling",
                    gradient(&call, &of_y->view, x, shape, options, out));
}
