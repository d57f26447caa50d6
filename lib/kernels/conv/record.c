/* From a configuration to dispatches: packing the weights, the products, and the sum of their
 * parts. */
#include "kernels/conv/plan.h"

#include "kernels/product/epilogue.h"

#define BUILD_OF(shader, conv) ((conv)->base.dtype == VKERN_F64 ? &shader##_64 : &shader##_32)

enum { PLAIN_WORKGROUP = 128 };

/* The constants of shaders/include/conv.glsl and, from `own` on, those of each shader. */
typedef struct constants {
    int32_t workgroup, splits_k, has_add, wide_y;
    int32_t own[16];
    tiling_constants tiled;
} constants;

/* One dispatch. Its hooks have so many slots, or it has none. */
typedef struct pass {
    constants constants;
    gpu_span spans[CONV_OPERANDS];
    int32_t load_slots, store_slots;
    bool finishes;
} pass;

/* Of either kind of scratch memory. Shaders count its elements in 31 bits. */
static int64_t most_scratch_elements(const gpu_info *gpu, const conv_problem *conv) {
    return MIN((int64_t)gpu->facts.max_array_bytes, 4 * GIB) / 4 / dtype_bytes(conv->base.dtype);
}

bool conv_plan_make(const gpu_info *gpu, const conv_problem *conv, const config *config,
                    conv_plan *plan) {
    const int32_t *of = config->of;
    const conv_sizes sizes = conv_sizes_of(conv);
    *plan = (conv_plan){.sizes = sizes,
                        .tiled.sums = of[THREAD_M],
                        .subgroup = of[SUBGROUP],
                        .depth = sizes.channels * sizes.taps};
    const bool is_tiled = of[ALGORITHM] == TILED;
    if (is_tiled) {
        const tiling tiles = conv_tiling(config);
        if (!tiling_plan_make(gpu, conv->base.dtype, &tiles, &plan->tiled))
            return false;
        plan->depth = round_up(round_up(sizes.channels, 4) * sizes.taps, of[TILE_K]);
        plan->packed_weights = conv->groups * plan->depth * round_up(sizes.filters, of[TILE_M]);
    }
    if (!gpu_allows_workgroup(gpu, of[WORKGROUP]) ||
        !gpu_allows_subgroups(gpu, of[SUBGROUP], of[WORKGROUP]) ||
        plan->packed_weights > most_scratch_elements(gpu, conv))
        return false;

    const int64_t room = MIN(most_scratch_elements(gpu, conv), 8 * MIB);
    const int64_t splits = CLAMP(room / sizes.outputs, 1, of[SPLIT_K]);
    const int64_t deepest = depth_within_loop_limit(gpu, plan->tiled.sums);
    plan->split_depth = round_up(ceil_div(plan->depth, splits), is_tiled ? of[TILE_K] : 1);
    plan->split_depth = deepest ? MIN(plan->split_depth, deepest) : plan->split_depth;
    plan->splits = ceil_div(plan->depth, plan->split_depth);
    const int64_t matrices = plan->splits * conv->groups;
    plan->groups =
        is_tiled
            ? matrices * ceil_div(sizes.filters, of[TILE_M]) * ceil_div(sizes.columns, of[TILE_N])
            : ceil_div(matrices * ceil_div(sizes.filters, of[THREAD_M]) * sizes.columns,
                       of[WORKGROUP]);
    return true;
}

static void dispatch(gpu_job *job, const gpu_shader *shader, const conv_problem *conv,
                     const conv_plan *plan, int64_t groups, const pass *pass) {
    const int64_t *shape = conv->base.shape;
    const conv_sizes *sizes = &plan->sizes;
    const int64_t values[] = {
        shape[0],          shape[2],        shape[3],         sizes->out[0],   sizes->out[1],
        conv->window[0],   conv->window[1], conv->stride[0],  conv->stride[1], conv->dilation[0],
        conv->dilation[1], conv->pad[0],    conv->pad[1],     conv->groups,    sizes->channels,
        sizes->filters,    plan->depth,     plan->split_depth};
    uint32_t arguments[COUNT_OF(values)];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        arguments[i] = (uint32_t)values[i];
    const bool multiplies =
        shader == BUILD_OF(shader_conv_direct, conv) || shader == BUILD_OF(shader_conv_tiled, conv);
    const double flops = 2 * (double)sizes->outputs * (double)plan->depth;
    const gpu_span *of = pass->spans;
    const vkern_dtype dtype = conv->base.dtype;
    const int32_t vector = pass->constants.wide_y ? 4 : 1;
    const product_epilogue own = {of[CONV_BIAS], conv->bias ? dtype : 0, conv->filters, true,
                                  conv->activation};
    bound_nest epilogue;
    hook_site sites[GPU_MAX_HOOKS] = {
        [OUTPUT_HOOK] = {3, dtype, vector, .slots = pass->store_slots},
        [FIRST_HOOK] = {0, dtype, 1, .slots = pass->load_slots}};
    if (pass->finishes)
        sites[INNER_HOOK] = product_epilogue_site(&own, dtype, vector, &epilogue);
    hooks_dispatch(
        job, sites,
        &(gpu_dispatch){.shader = shader,
                        .groups = groups,
                        .flops = multiplies ? flops : 0,
                        .subgroup_size = multiplies ? plan->subgroup : 0,
                        .constants = &pass->constants,
                        .constant_bytes = sizeof pass->constants,
                        .spans = (gpu_span[]){of[CONV_X], of[CONV_W], of[CONV_ADD], of[CONV_Y]},
                        .input_count = 3,
                        .output_count = 1,
                        .arguments = arguments,
                        .argument_bytes = sizeof arguments});
}

static void record_products(gpu_job *job, const conv_problem *conv, const config *config,
                            const conv_plan *plan, pass products) {
    const int32_t *of = config->of;
    constants *constants = &products.constants;
    constants->workgroup = of[WORKGROUP];
    if (of[ALGORITHM] == DIRECT) {
        constants->wide_y = false;
        constants->own[0] = of[THREAD_M];
        products.store_slots = MIN(of[THREAD_M], 4);
        dispatch(job, BUILD_OF(shader_conv_direct, conv), conv, plan, plan->groups, &products);
        return;
    }
    const gpu_span packed = job_scratch(job, plan->packed_weights * dtype_bytes(conv->base.dtype));
    dispatch(job, BUILD_OF(shader_conv_pack, conv), conv, plan,
             ceil_div(plan->packed_weights / 4, PLAIN_WORKGROUP),
             &(pass){{.workgroup = PLAIN_WORKGROUP, .own = {of[TILE_M]}},
                     .spans = {[CONV_W] = products.spans[CONV_W], [CONV_Y] = packed}});
    products.spans[CONV_W] = packed;
    const int64_t channels = plan->sizes.channels;
    const int32_t own[] = {of[TILE_M],
                           of[TILE_N],
                           of[TILE_K],
                           (int32_t)round_up(channels, 4),
                           (int32_t)conv->window[1],
                           channels % 4 != 0};
    memcpy(constants->own, own, sizeof own);
    constants->tiled = plan->tiled.constants;
    const tiling tiles = conv_tiling(config);
    products.load_slots = 4 * tiling_loads(&tiles, true);
    products.store_slots = 4;
    dispatch(job, BUILD_OF(shader_conv_tiled, conv), conv, plan, plan->groups, &products);
}

void conv_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                 const operands *operands) {
    const conv_problem *conv = (const conv_problem *)problem;
    conv_plan plan;
    conv_plan_make(gpu, conv, config, &plan);
    const bool is_wide = plan.sizes.plane % 4 == 0 && conv->align == 16;
    pass last = {{.workgroup = PLAIN_WORKGROUP, .has_add = (int32_t)conv->add, .wide_y = is_wide},
                 .store_slots = 1,
                 .finishes = true};
    memcpy(last.spans, operands->spans, sizeof last.spans);
    if (plan.splits == 1) {
        record_products(job, conv, config, &plan, last);
        return;
    }
    const gpu_span parts =
        job_scratch(job, plan.splits * plan.sizes.outputs * dtype_bytes(problem->dtype));
    record_products(job, conv, config, &plan,
                    (pass){{.splits_k = true, .wide_y = is_wide},
                           .spans = {last.spans[CONV_X], last.spans[CONV_W], [CONV_Y] = parts}});
    last.spans[CONV_X] = parts;
    dispatch(job, BUILD_OF(shader_conv_finish, conv), conv, &plan,
             ceil_div(plan.sizes.outputs / (is_wide ? 4 : 1), PLAIN_WORKGROUP), &last);
}
