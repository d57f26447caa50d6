/* From a configuration to dispatches: copies of x and w, the products, and the sum of their parts.
 */
#include "kernels/conv/plan.h"

#include "kernels/product/counters.h"
#include "kernels/product/epilogue.h"

enum { PLAIN_WORKGROUP = 128 };

/* The spans of a dispatch. */
enum { SPAN_X, SPAN_W, SPAN_ADD, SPAN_PARTS, SPAN_COUNTERS, SPAN_Y, SPAN_COUNT };

/* The constants of shaders/include/conv.glsl, among which are those of each shader. */
typedef struct constants {
    int32_t workgroup, splitting, has_add, wide_y;
    int32_t own[6];
    int32_t type, out_type, channels_last, stride[2], dilation[2];
    int32_t own_switch, indexes_x, unused;
    union {
        tiling_constants tiled;
        fragment_constants staged;
    };
} constants;

/* One dispatch. Its hooks have so many slots, or it has none. */
typedef struct pass {
    const gpu_shader *shader;
    int64_t groups;
    constants constants;
    gpu_span spans[SPAN_COUNT], bias, packed_w;
    int32_t load_slots, store_slots;
    bool multiplies, finishes;
} pass;

static void dispatch(gpu_job *job, const conv_problem *conv, const conv_plan *plan, pass *pass) {
    const int64_t *shape = conv->base.shape;
    const conv_sizes *sizes = &plan->sizes;
    const int64_t values[] = {shape[0],      shape[2],         shape[3],        sizes->out[0],
                              sizes->out[1], conv->window[0],  conv->window[1], conv->pad[0],
                              conv->pad[1],  conv->groups,     sizes->channels, sizes->filters,
                              plan->depth,   plan->split_depth};
    uint32_t arguments[COUNT_OF(values)];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        arguments[i] = (uint32_t)values[i];
    constants *constants = &pass->constants;
    const vkern_dtype dtype = conv->base.dtype, sum_type = dtype_widened(dtype);
    constants->type = (int32_t)dtype;
    constants->out_type = (int32_t)(pass->finishes ? dtype : sum_type);
    for (int axis = 0; pass->multiplies && axis < 2; axis++) {
        constants->stride[axis] = (int32_t)conv->stride[axis];
        constants->dilation[axis] = (int32_t)conv->dilation[axis];
    }
    const int32_t vector = constants->wide_y ? 4 : 1;
    const product_epilogue own = {pass->bias, conv->bias ? dtype : 0, conv->filters,
                                  !(conv->channels_last & Y_IS_LAST), conv->activation};
    bound_nest epilogue;
    hook_site sites[GPU_MAX_HOOKS] = {
        [OUTPUT_HOOK] = {SPAN_Y, dtype, vector, .slots = pass->store_slots},
        [FIRST_HOOK] = {SPAN_X, dtype, 1, .slots = pass->load_slots}};
    if (pass->finishes)
        sites[INNER_HOOK] = product_epilogue_site(&own, sum_type, vector, &epilogue);
    const int inputs = pass->spans[SPAN_PARTS].end ? SPAN_PARTS : SPAN_Y;
    hooks_dispatch(job, sites,
                   &(gpu_dispatch){.shader = pass->shader,
                                   .groups = pass->groups,
                                   .flops = pass->multiplies
                                                ? 2 * (double)sizes->outputs * (double)plan->depth
                                                : 0,
                                   .subgroup_size = pass->multiplies ? plan->subgroup : 0,
                                   .constants = constants,
                                   .constant_bytes = sizeof *constants,
                                   .spans = pass->spans,
                                   .input_count = inputs,
                                   .output_count = SPAN_COUNT - inputs,
                                   .arguments = arguments,
                                   .argument_bytes = sizeof arguments});
}

/* For Winograd's tiles of so many filters, or with 0 for the tiled algorithm. */
static void pack(gpu_job *job, const conv_problem *conv, const conv_plan *plan, int32_t filters,
                 gpu_span w, gpu_span to) {
    const int64_t elements =
        plan->copied_bytes[CONV_W] / dtype_bytes(dtype_widened(conv->base.dtype));
    dispatch(job, conv, plan,
             &(pass){filters ? &shader_conv_winograd_pack
                             : BUILD_FOR(conv->base.dtype, shader_conv_pack),
                     ceil_div(elements / (filters ? POINTS : 4), PLAIN_WORKGROUP),
                     {.workgroup = PLAIN_WORKGROUP,
                      .own = {filters},
                      .channels_last = (int32_t)conv->channels_last & W_IS_LAST},
                     .spans = {[SPAN_W] = w, [SPAN_Y] = to}});
}

bool conv_packs_for_winograd(const gpu_info *gpu, const conv_problem *conv) {
    return conv_takes_winograd(conv) && !gpu->is_common &&
           MIN(conv->base.shape[1], conv->filters) >= LEAST_FOR_WINOGRAD;
}

static conv_plan plan_packing(const conv_problem *conv, bool for_winograd) {
    conv_plan plan = {.sizes = conv_sizes_of(conv)};
    plan.depth = for_winograd
                     ? round_up(plan.sizes.channels, PACKED_CHANNELS)
                     : round_up(round_up(plan.sizes.channels, 4) * plan.sizes.taps, PACKED_DEPTH);
    plan.copied_bytes[CONV_W] =
        4 * plan.depth * round_up(conv->filters, PACKED_FILTERS) * (for_winograd ? POINTS : 1);
    return plan;
}

int64_t conv_packed_bytes(const conv_problem *conv, bool for_winograd) {
    return plan_packing(conv, for_winograd).copied_bytes[CONV_W];
}

void conv_record_packing(gpu_job *job, const conv_problem *conv, bool for_winograd, gpu_span w,
                         gpu_span to) {
    const conv_plan plan = plan_packing(conv, for_winograd);
    pack(job, conv, &plan, for_winograd ? PACKED_FILTERS : 0, w, to);
}

static bool takes_packed_copy(const gpu_info *gpu, const conv_problem *conv, const int32_t *of) {
    if (conv->precision)
        return of[ALGORITHM] == STAGED;
    return conv_packs_for_winograd(gpu, conv)
               ? of[ALGORITHM] == WINOGRAD && winograd_tile_filters(of) == PACKED_FILTERS
               : of[ALGORITHM] == TILED;
}

/* The lasting copy takes the place of w, or else one that is packed now. */
static void take_packed_w(gpu_job *job, const conv_problem *conv, const conv_plan *plan,
                          int32_t filters, pass *products) {
    if (!products->packed_w.end) {
        products->packed_w = job_scratch(job, plan->copied_bytes[CONV_W]);
        pack(job, conv, plan, filters, products->spans[SPAN_W], products->packed_w);
    }
    products->spans[SPAN_W] = products->packed_w;
}

static void prepare_tiled(gpu_job *job, const conv_problem *conv, const config *config,
                          const conv_plan *plan, pass *products) {
    const tiling tiles = conv_tiling(config);
    take_packed_w(job, conv, plan, 0, products);
    const bool is_padded = plan->padded_channels != plan->sizes.channels;
    const int32_t own[] = {tiles.tile_m,
                           tiles.tile_n,
                           tiles.tile_k,
                           (int32_t)plan->padded_channels,
                           (int32_t)conv->window[1],
                           is_padded};
    memcpy(products->constants.own, own, sizeof own);
    products->constants.own_switch = conv->channels_last & X_IS_LAST && !is_padded;
    products->constants.tiled = plan->tiled.constants;
    products->shader = BUILD_FOR(conv->base.dtype, shader_conv_tiled);
    products->load_slots = products->constants.own_switch ? 0 : 4 * tiling_loads(&tiles, true);
}

/* The weights are images of one group. */
static gpu_span turned(gpu_job *job, const conv_problem *conv, const conv_plan *plan, int operand,
                       gpu_span from) {
    if (plan->copied_bytes[operand] == 0)
        return from;
    conv_problem images = {.base = conv->base, .groups = operand == CONV_X ? conv->groups : 1};
    const layout own = conv_layout(conv, operand);
    problem_set_shape(&images.base, 4, own.shape);
    const bool is_last = conv_lies_last(conv, operand);
    const int32_t run = !is_last && own.shape[2] * own.shape[3] % 4 == 0 ? 4 : 1;
    const int64_t runs =
        round_up(own.shape[0] * own.shape[2] * own.shape[3] / run, run == 1 ? 16 : 8);
    const gpu_span to = job_scratch(job, plan->copied_bytes[operand]);
    dispatch(job, &images, plan,
             &(pass){&shader_conv_turn_16,
                     ceil_div(runs * images.groups * plan->padded_channels / UNIT_HALVES,
                              PLAIN_WORKGROUP),
                     {.workgroup = PLAIN_WORKGROUP, .own = {run}, .channels_last = is_last},
                     .spans = {[SPAN_X] = from, [SPAN_Y] = to}});
    return to;
}

static void prepare_staged(gpu_job *job, const conv_problem *conv, const config *config,
                           const conv_plan *plan, pass *products) {
    const int32_t tile_k = config->of[TILE_K];
    products->spans[SPAN_X] = turned(job, conv, plan, CONV_X, products->spans[SPAN_X]);
    products->spans[SPAN_W] = turned(job, conv, plan, CONV_W, products->spans[SPAN_W]);
    constants *constants = &products->constants;
    const int32_t own[] = {
        plan->staged.tile_m,      plan->staged.tile_n,      tile_k, (int32_t)plan->padded_channels,
        (int32_t)conv->window[1], plan->depth % tile_k == 0};
    memcpy(constants->own, own, sizeof own);
    constants->own_switch = plan->is_pointwise;
    constants->channels_last |=
        plan->copied_bytes[CONV_X] || conv_lies_last(conv, CONV_X) ? X_IS_LAST : 0;
    constants->staged = plan->staged.constants;
    products->store_slots = constants->staged.slots;
    products->shader = MATRIX_BUILD_FOR(conv->base.dtype, shader_conv_staged);
    if (plan->finishing_bytes) {
        constants->splitting = 2;
        products->spans[SPAN_PARTS] = job_scratch(job, plan->finishing_bytes);
        products->spans[SPAN_COUNTERS] = job_counters(job);
    }
}

static void prepare_split(gpu_job *job, const conv_problem *conv, const config *config,
                          const conv_plan *plan, pass *products) {
    const weight_lines lines = conv_weight_lines(conv, products->spans[SPAN_W]);
    products->spans[SPAN_W] = split_weights_for(job, &lines, products->packed_w);
    const int32_t own[] = {plan->staged.tile_m,      plan->staged.tile_n,
                           config->of[TILE_K],       (int32_t)plan->padded_channels,
                           (int32_t)conv->window[1], plan->padded_channels != plan->sizes.channels};
    memcpy(products->constants.own, own, sizeof own);
    products->constants.staged = plan->staged.constants;
    products->store_slots = plan->staged.constants.slots;
    products->shader = &shader_conv_split_f16;
}

static void prepare_winograd(gpu_job *job, const conv_problem *conv, const int32_t *of,
                             const conv_plan *plan, pass *products) {
    products->spans[SPAN_COUNTERS] = products->spans[SPAN_W];
    take_packed_w(job, conv, plan, winograd_tile_filters(of), products);
    const int32_t row_bytes = of[WORKGROUP] * PATCHES;
    const int32_t rows = (int32_t)MIN(floor_pow2(plan->footprint.shared_bytes / row_bytes), 4);
    const int32_t own[] = {of[THREAD_M], rows, of[TILE_K], of[STAGES], of[ROLLED]};
    memcpy(products->constants.own, own, sizeof own);
    products->constants.wide_y = false;
    products->store_slots = 2 * rows;
    products->shader = &shader_conv_winograd;
}

static void prepare_depthwise(const conv_problem *conv, const int32_t *of, const conv_plan *plan,
                              pass *products) {
    constants *constants = &products->constants;
    const bool is_last = conv->channels_last & Y_IS_LAST;
    constants->wide_y &= is_last ? plan->sums > of[THREAD_M] * of[THREAD_N]
                                 : (plan->sizes.out[1] | of[THREAD_N]) % 4 == 0;
    const bool is_wide = is_last ? constants->wide_y
                                 : (conv->base.shape[3] | of[THREAD_N] * conv->stride[1]) % 4 == 0;
    const int32_t own[] = {of[THREAD_M],
                           of[THREAD_N],
                           is_wide && !is_last ? (int32_t)(-conv->pad[1] & 3) : 0,
                           (int32_t)conv->window[0],
                           (int32_t)conv->window[1],
                           is_last && is_wide};
    memcpy(constants->own, own, sizeof own);
    constants->own_switch = is_wide;
    products->shader = BUILD_FOR(conv->base.dtype, shader_conv_depthwise);
    products->store_slots = MIN(plan->sums / (constants->wide_y ? 4 : 1), 4);
}

static void record_products(gpu_job *job, const conv_problem *conv, const config *config,
                            const conv_plan *plan, pass products) {
    const int32_t *of = config->of;
    products.constants.workgroup = plan->footprint.workgroup;
    products.groups = plan->groups;
    products.multiplies = true;
    const layout x = conv_layout(conv, CONV_X);
    products.constants.indexes_x = conv->base.dtype == VKERN_F32 && layout_count(&x) < GIB;
    products.store_slots = 4;
    if (of[ALGORITHM] == TILED) {
        prepare_tiled(job, conv, config, plan, &products);
    } else if (of[ALGORITHM] == STAGED) {
        (conv->precision ? prepare_split : prepare_staged)(job, conv, config, plan, &products);
    } else if (of[ALGORITHM] == WINOGRAD) {
        prepare_winograd(job, conv, of, plan, &products);
    } else if (of[ALGORITHM] == DEPTHWISE) {
        prepare_depthwise(conv, of, plan, &products);
    } else {
        products.shader = BUILD_FOR(conv->base.dtype, shader_conv_direct);
        products.constants.wide_y = false;
        products.constants.own[0] = of[THREAD_M];
        products.store_slots = MIN(of[THREAD_M], 4);
    }
    dispatch(job, conv, plan, &products);
}

void conv_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                 const operands *operands) {
    const conv_problem *conv = (const conv_problem *)problem;
    const gpu_span *spans = operands->spans;
    conv_plan plan;
    conv_plan_make(gpu, conv, config, &plan);
    const bool is_wide = conv_has_wide_y(conv) &&
                         (plan.sizes.filters % 4 == 0 || !(conv->channels_last & Y_IS_LAST) ||
                          config->of[ALGORITHM] == DEPTHWISE);
    pass last = {BUILD_FOR(problem->dtype, shader_conv_finish),
                 ceil_div(plan.sizes.outputs / (is_wide ? 4 : 1), PLAIN_WORKGROUP),
                 {.workgroup = PLAIN_WORKGROUP,
                  .has_add = (int32_t)conv->add,
                  .wide_y = is_wide,
                  .channels_last = (int32_t)conv->channels_last},
                 .spans = {spans[CONV_X], spans[CONV_W], spans[CONV_ADD], [SPAN_Y] = spans[CONV_Y]},
                 .bias = spans[CONV_BIAS],
                 .packed_w = takes_packed_copy(gpu, conv, config->of) ? spans[CONV_PACKED_W]
                                                                      : (gpu_span){0},
                 .store_slots = 1,
                 .finishes = true};
    if (plan.splits == 1 || plan.finishing_bytes) {
        record_products(job, conv, config, &plan, last);
        return;
    }
    const gpu_span parts = job_scratch(job, plan.splits * plan.sizes.outputs *
                                                dtype_bytes(dtype_widened(problem->dtype)));
    record_products(job, conv, config, &plan,
                    (pass){.constants = {.splitting = 1,
                                         .wide_y = is_wide,
                                         .channels_last = (int32_t)conv->channels_last},
                           .spans = {spans[CONV_X], spans[CONV_W], [SPAN_Y] = parts},
                           .packed_w = last.packed_w});
    last.spans[SPAN_X] = parts;
    dispatch(job, conv, &plan, &last);
}
