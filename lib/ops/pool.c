/* Pooling, and its gradient. */
#include "kernels/pool/pool.h"
#include "ops/definitions.h"

typedef struct pool_attributes {
    vkern_pool_options options;
    int64_t pooling;
    int64_t shape[VKERN_MAX_DIMS]; /* of x, in a gradient */
} pool_attributes;

/* Leaves the type to `launch`. */
static vkern_status find_problem(const gpu_info *gpu, const layout *x, vkern_pooling pooling,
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
    return pool_check_window(gpu, pool);
}

static vkern_status launch(encoder *encoder, pool_problem *pool, view x, gpu_span positions,
                           const view *result) {
    pool->base.dtype = encoder->info->features & GPU_STORAGE_16 ? x.dtype : dtype_widened(x.dtype);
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

static vkern_status infer_pool(node *of) {
    const pool_attributes *own = of->attributes;
    const vkern_array *x = node_input(of, 0);
    TRY(array_check_floating("x", x));
    pool_problem pool;
    TRY(find_problem(&of->device->for_kernels, &x->layout, (vkern_pooling)own->pooling,
                     &own->options, &pool));
    const layout pooled = pool_shape(&pool, POOL_Y);
    return node_gives(of, 0, own->pooling == VKERN_POOL_ARGMAX ? VKERN_I64 : x->dtype, &pooled);
}

/* Channels that lie last are one more axis to pool over, with a window of 1. */
static bool pool_turns(const node *of, bool x_is_last) {
    return x_is_last && node_input(of, 0)->layout.ndim < 2 + POOL_AXES &&
           ((const pool_attributes *)of->attributes)->pooling != VKERN_POOL_ARGMAX;
}

static layout as_one_channel(const layout *of) {
    return layout_with_unit_axis(layout_with_channels_at_end(of), of->ndim - 1);
}

static vkern_status lower_pool(const lowering *to) {
    const pool_attributes *own = to->attributes;
    vkern_pool_options options = own->options;
    view x = to->inputs[0], y = lowered_result(to);
    if (pool_turns(to->node, layout_is_channels_last(&x.layout) && !layout_is_dense(&x.layout))) {
        const int axis = x.layout.ndim - 2;
        options.window[axis] = options.stride[axis] = options.dilation[axis] = 1;
        options.padding_before[axis] = options.padding_after[axis] = 0;
        x.layout = as_one_channel(&x.layout);
        y.layout = as_one_channel(&y.layout);
    }
    pool_problem pool;
    TRY(find_problem(to->encoder->info, &x.layout, (vkern_pooling)own->pooling, &options, &pool));
    return launch(to->encoder, &pool, x, (gpu_span){0}, &y);
}

static vkern_status derive_pool(pass *pass) {
    pool_attributes own = *(const pool_attributes *)pass->attributes;
    const layout *x = &pass->inputs[0].array.layout;
    memcpy(own.shape, x->shape, (size_t)x->ndim * sizeof *own.shape);
    vkern_array **positions = temporary(&pass->held), **part = temporary(&pass->held);
    if (own.pooling == VKERN_POOL_MAX)
        TRY(vkern_pool(kept(pass->inputs), VKERN_POOL_ARGMAX, &own.options, positions));
    TRY(graph_call(&(call){"the gradient of pooling", &pool_gradient_definition, ATTRIBUTES(own),
                           INPUTS(pass->gradient, *positions), .outputs = part}));
    return pass_give(pass, pass->inputs, *part);
}

static unsigned pool_keeps(const node *of) {
    return ((const pool_attributes *)of->attributes)->pooling == VKERN_POOL_MAX ? KEEPS_FIRST : 0;
}

const definition pool_definition = {.name = "pool",
                                    .infer = infer_pool,
                                    .lower = lower_pool,
                                    .turns = pool_turns,
                                    .gradient = derive_pool,
                                    .also_keeps = pool_keeps};

static vkern_status infer_pool_gradient(node *of) {
    const vkern_array *of_y = node_input(of, POOL_X);
    const layout shape =
        layout_dense(of_y->layout.ndim, ((const pool_attributes *)of->attributes)->shape);
    return node_gives(of, 0, of_y->dtype, &shape);
}

static vkern_status lower_pool_gradient(const lowering *to) {
    const pool_attributes *own = to->attributes;
    pool_problem pool;
    TRY(find_problem(to->encoder->info, &to->outputs[0].layout, (vkern_pooling)own->pooling,
                     &own->options, &pool));
    pool.gradient = true;
    return launch(to->encoder, &pool, to->inputs[POOL_X], to->inputs[POOL_POSITIONS].span,
                  to->outputs);
}

const definition pool_gradient_definition = {
    .name = "pool_gradient", .infer = infer_pool_gradient, .lower = lower_pool_gradient};

vkern_status vkern_pool(const vkern_array *x, vkern_pooling pooling,
                        const vkern_pool_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(out);
    pool_attributes own = {VKERN_POOL_OPTIONS_INIT, pooling, {0}};
    TRY(error_in(__func__,
                 sized_read("options", options, SIZE_THROUGH(vkern_pool_options, count_padding),
                            &own.options)));
    if ((unsigned)pooling > VKERN_POOL_ARGMAX)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: pooling %d is not a vkern_pooling", __func__,
                    (int)pooling);
    return graph_call(
        &(call){__func__, &pool_definition, ATTRIBUTES(own), INPUTS(x), .outputs = out});
}
