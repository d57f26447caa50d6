#include "kernels/map/map.h"

#include "base/numbers.h"

void chain_begin(chain *chain) {
    builder_begin(&chain->builder);
    chain->shape.ndim = 0;
}

static vkern_status add_input(chain *chain, const view *input, int *at) {
    const int count = chain->builder.draft.input_count;
    for (*at = 0; *at < count; ++*at)
        if (views_are_same(&chain->inputs[*at], input))
            return VKERN_OK;
    if (count == MAP_MAX_INPUTS)
        return FAIL(VKERN_ERROR_LIMIT, "one kernel reads at most %d arrays", MAP_MAX_INPUTS);
    chain->inputs[count] = *input;
    return layout_broadcast_into(&chain->shape, &input->layout);
}

term chain_input(chain *chain, const view *input) {
    builder *builder = &chain->builder;
    int at = 0;
    if (builder->status == VKERN_OK)
        builder->status = add_input(chain, input, &at);
    return builder->status == VKERN_OK ? builder_input(builder, at, input->dtype)
                                       : builder_fail(builder, builder->status);
}

static vkern_status broadcast(const layout *from, const layout *to, layout *result) {
    if (!layout_broadcast(from, to, result))
        return FAIL(VKERN_ERROR_SHAPE, "shape %s does not broadcast to %s",
                    text_of_shape(from).text, text_of_shape(to).text);
    return VKERN_OK;
}

vkern_status chain_describe(chain *chain, term result, const layout *shape, fused_problem *problem,
                            layout *layouts, operands *operands) {
    TRY(builder_finish(&chain->builder, result, &problem->op, operands->scalars));
    problem->base.dtype = expression_dtype(&problem->op);
    for (int i = 0; i < problem->op.input_count; i++) {
        TRY(broadcast(&chain->inputs[i].layout, shape, &layouts[i]));
        operands->spans[i] = chain->inputs[i].span;
        problem->aligns[i] = (uint8_t)alignment_of(chain->inputs[i].span.address);
    }
    return VKERN_OK;
}

/* Each invocation reads an element before it writes it, so working in place is safe. */
static bool is_in_the_way(const view *input, const view *to) {
    return views_may_overlap(input, to) &&
           !(views_lie_alike(input, to) && dtype_bytes(input->dtype) == dtype_bytes(to->dtype));
}

/* As in a stencil. One copy of the result then costs less than one of each. */
static bool has_many_in_the_way(const chain *chain, const view *to) {
    int64_t bytes = 0;
    for (int i = 0; i < chain->builder.draft.input_count; i++)
        bytes += is_in_the_way(&chain->inputs[i], to) ? view_bytes(&chain->inputs[i]) : 0;
    return bytes > view_bytes(to);
}

static vkern_status store_and_copy(encoder *encoder, chain *chain, term result, const view *to) {
    view apart;
    TRY(encoder_scratch(encoder, to->dtype, &to->layout, &apart));
    TRY(chain_store(encoder, chain, result, &apart));
    map_copy(encoder, &apart, to);
    return VKERN_OK;
}

vkern_status chain_store(encoder *encoder, chain *chain, term result, const view *to) {
    result = chain_cast(chain, result, to->dtype);
    TRY(chain->builder.status);
    if (chain->builder.draft.input_count > 1 && has_many_in_the_way(chain, to))
        return store_and_copy(encoder, chain, result, to);
    for (int i = 0; i < chain->builder.draft.input_count; i++)
        TRY(is_in_the_way(&chain->inputs[i], to) ? encoder_pack(encoder, &chain->inputs[i])
                                                 : VKERN_OK);
    map_problem map;
    layout layouts[PROBLEM_MAX_OPERANDS];
    operands operands;
    problem_init(&map.base, &map_family, to->dtype);
    TRY(chain_describe(chain, result, &to->layout, &map, layouts, &operands));
    const int output = map.op.input_count;
    const int64_t count = layout_count(&to->layout);
    /* Python's x[key] += y ends by assigning x[key] to itself. */
    const bool is_in_place_copy =
        map.op.input_count == 1 && map.op.result == 0 && views_lie_alike(&chain->inputs[0], to);
    if (count == 0 || is_in_place_copy)
        return VKERN_OK;
    map.has_output = true;
    map.aligns[output] = (uint8_t)alignment_of(to->span.address);
    operands.spans[output] = to->span;
    layouts[output] = to->layout;
    map_set_layouts(&map, layouts);
    encoder_launch(encoder, &map.base, &operands);
    return VKERN_OK;
}

void map_copy(encoder *encoder, const view *from, const view *to) {
    chain chain;
    chain_begin(&chain);
    const vkern_status status = chain_store(encoder, &chain, chain_input(&chain, from), to);
    if (status != VKERN_OK)
        encoder->job.status = status;
}

vkern_status map_fill(encoder *encoder, const view *result, double value) {
    uint64_t bits = 0;
    TRY(dtype_encode(result->dtype, value, &bits)); /* It refuses what a cast would truncate. */
    chain chain;
    chain_begin(&chain);
    return chain_store(encoder, &chain, term_of_real(value), result);
}
