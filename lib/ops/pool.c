/* The public call and its gradient: from options and views to problems. */
#include "kernels/pool/pool.h"

#include "base/sized.h"
#include "kernels/map/map.h"

/* Leaves the type to `launch`. */
static vkern_status find_problem(const encoder *encoder, const layout *x, vkern_pooling pooling,
                                 const vkern_pool_options *options, pool_problem *pool) {
    const int axes = x->ndim - 2;
    if (axes < 1 || axes > POOL_AXES)
        return FAIL(VKERN_ERROR_SHAPE, "x has shape %s, and must have 1 to %d axes after N and C",
                    text_of_shape(x).text, POOL_AXES);
    problem_init(&pool->base, &pool_family, VKERN_F32);
    problem_set_shape(&pool->base, x->ndim, x->shape);
    pool->op = pooling;
    for (int axis = 0; axis < axes; axis++) {
        pool->window[axis] = options->window[axis];
        pool->stride[axis] = options->stride[axis];
        pool->pad[axis] = options->padding_before[axis];
        pool->pad[axes + axis] = options->padding_after[axis];
        pool->dilation[axis] = options->dilation[axis];
    }
    pool->ceil_mode = options->ceil_mode != 0;
    pool->count_padding = options->count_padding && pooling == VKERN_POOL_AVERAGE;
    TRY(pool_check_axes(pool));
    return pool_check_window(&encoder->device->for_kernels, pool);
}

static vkern_status launch(encoder *encoder, pool_problem *pool, view x, gpu_span positions,
                           const view *result) {
    if (layout_count(&result->layout) == 0)
        return VKERN_OK;
    pool->base.dtype = dtype_widened(x.dtype);
    TRY(encoder_pack_as(encoder, pool->base.dtype, &x));
    view y = *result;
    const vkern_dtype written = pool_dtype(pool, POOL_Y);
    const bool takes_detour =
        y.dtype != written || !layout_is_dense(&y.layout) || views_may_overlap(&x, &y);
    if (takes_detour)
        TRY(encoder_scratch(encoder, written, &result->layout, &y));
    encoder_launch(encoder, &pool->base, &(operands){.spans = {x.span, positions, y.span}});
    if (takes_detour)
        map_copy(encoder, &y, result);
    return VKERN_OK;
}

static vkern_status forward(encoder *encoder, const vkern_array *x, vkern_pooling pooling,
                            const vkern_pool_options *given, vkern_array **out) {
    vkern_pool_options options = VKERN_POOL_OPTIONS_INIT;
    TRY(sized_read("options", given, SIZE_THROUGH(vkern_pool_options, count_padding), &options));
    if ((unsigned)pooling > VKERN_POOL_ARGMAX)
        return FAIL(VKERN_ERROR_ARGUMENT, "pooling %d is not a vkern_pooling", (int)pooling);
    TRY(array_check_floating("x", x));
    pool_problem pool;
    TRY(find_problem(encoder, &x->view.layout, pooling, &options, &pool));
    const layout pooled = pool_shape(&pool, POOL_Y);
    view result;
    TRY(call_output(encoder, pooling == VKERN_POOL_ARGMAX ? VKERN_I64 : x->view.dtype, &pooled, out,
                    &result));
    encoder->what = (operation){.kind = pooling == VKERN_POOL_AVERAGE ? OPERATION_AVERAGE_POOL
                                                                      : OPERATION_MAX_POOL,
                                .inputs = {x},
                                .details.pool = options};
    return launch(encoder, &pool, x->view, (gpu_span){0}, &result);
}

vkern_status vkern_pool(const vkern_array *x, vkern_pooling pooling,
                        const vkern_pool_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(out);
    encoder call;
    call_begin(&call, x->storage->device);
    return call_end(&call, __func__, forward(&call, x, pooling, options, out));
}

static vkern_status backward(encoder *encoder, const view *of_y, const vkern_array *x,
                             const layout *shape, const vkern_pool_options *options,
                             vkern_array **out) {
    pool_problem pool;
    view result, positions = {0};
    TRY(find_problem(encoder, shape, x ? VKERN_POOL_ARGMAX : VKERN_POOL_AVERAGE, options, &pool));
    TRY(call_output(encoder, of_y->dtype, shape, out, &result));
    if (x) {
        TRY(encoder_scratch(encoder, VKERN_I64, &of_y->layout, &positions));
        TRY(launch(encoder, &pool, x->view, (gpu_span){0}, &positions));
        pool.op = VKERN_POOL_MAX;
    }
    pool.gradient = true;
    return launch(encoder, &pool, *of_y, positions.span, &result);
}

vkern_status pool_gradient(const vkern_array *of_y, const vkern_array *x, const layout *shape,
                           const vkern_pool_options *options, vkern_array **out) {
    encoder call;
    call_begin(&call, of_y->storage->device);
    return call_end(&call, "the gradient of pooling",
                    backward(&call, &of_y->view, x, shape, options, out));
}
