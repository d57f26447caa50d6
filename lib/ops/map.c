/* Elementwise operations. */
#include "ops/recipe.h"

/* With no input, the result has the shape of the output. */
vkern_status infer_elementwise(node *of) {
    const expression *steps = &((const elementwise *)of->attributes)->steps;
    layout shape = of->outputs[0].array.layout;
    if (of->input_count > 0)
        TRY(node_broadcast_inputs(of, &shape));
    TRY(node_gives(of, 0, expression_gives(steps), &shape));
    const gpu_info *info = &of->device->for_kernels;
    return !(info->features & GPU_FLOAT_64) && expression_needs_f64(steps)
               ? gpu_check_features(info, GPU_FLOAT_64)
               : VKERN_OK;
}

vkern_status lower_elementwise(const lowering *to) {
    return chain_store(to->encoder, to->chain, to->elements, to->outputs);
}

nest_value expand_elementwise(expansion *into, const node *of, const affine *index) {
    return expand_expression(into, of, of->attributes, &of->outputs[0].array.layout, index);
}

static vkern_status derive_map(pass *pass) {
    return derive_expression(pass, pass->gradient, 1);
}

static unsigned map_keeps(const node *of) {
    return expression_keeps(of, false);
}

const definition map_definition = {.name = "map",
                                   .fusion = FUSES_ELEMENTWISE,
                                   .infer = infer_elementwise,
                                   .lower = lower_elementwise,
                                   .expand = expand_elementwise,
                                   .rewrite = rewrite_elementwise,
                                   .gradient = derive_map,
                                   .also_keeps = map_keeps};

/* An expression that is broadcast to its result's shape, which a new result has from these. */
typedef struct assign_attributes {
    elementwise of;
    int64_t ndim, shape[VKERN_MAX_DIMS];
} assign_attributes;

static vkern_status infer_assign(node *of) {
    const assign_attributes *own = of->attributes;
    const layout shape =
        of->writes ? of->outputs[0].array.layout : layout_dense((int)own->ndim, own->shape);
    TRY(node_gives(of, 0, expression_gives(&own->of.steps), &shape));
    if (of->input_count > 0 && !layout_broadcast(&of->inputs[0].array.layout, &shape, &(layout){0}))
        return FAIL(VKERN_ERROR_SHAPE, "shape %s does not broadcast to %s",
                    text_of_shape(&of->inputs[0].array.layout).text, text_of_shape(&shape).text);
    return expression_needs_f64(&own->of.steps)
               ? gpu_check_features(&of->device->for_kernels, GPU_FLOAT_64)
               : VKERN_OK;
}

const definition assign_definition = {.name = "assign",
                                      .fusion = FUSES_ELEMENTWISE,
                                      .infer = infer_assign,
                                      .lower = lower_elementwise,
                                      .expand = expand_elementwise,
                                      .gradient = derive_map,
                                      .also_keeps = map_keeps};

/* It counts the elements of its own result, so it cannot be a part of another's expression. */
const definition arange_definition = {.name = "arange",
                                      .fusion = FUSES_INPUTS,
                                      .infer = infer_assign,
                                      .lower = lower_elementwise,
                                      .expand = expand_elementwise};

vkern_status vkern_map(vkern_op op, const vkern_operand *operands, size_t count,
                       vkern_array **out) {
    REQUIRE_ARGUMENT(out);
    TRY(error_in(__func__, op_check(op)));
    return recipe_call(&(recipe){.op = op, .operands = operands, .count = count},
                       (call){__func__, &map_definition, .outputs = out});
}

vkern_status vkern_add(const vkern_array *a, const vkern_array *b, vkern_array **out) {
    REQUIRE_ARGUMENT(a);
    REQUIRE_ARGUMENT(b);
    REQUIRE_ARGUMENT(out);
    return recipe_call(&(recipe){.op = VKERN_OP_ADD, .operands = OPERANDS(OF(a), OF(b))},
                       (call){__func__, &map_definition, .outputs = out});
}

vkern_status vkern_fuse(const char *expression, const vkern_operand *operands, size_t count,
                        vkern_array **out) {
    REQUIRE_ARGUMENT(expression);
    REQUIRE_ARGUMENT(out);
    return recipe_call(&(recipe){.text = expression, .operands = operands, .count = count},
                       (call){__func__, &map_definition, .outputs = out});
}

static vkern_status convert(const char *function, const vkern_array *source, vkern_dtype dtype,
                            vkern_array **out) {
    TRY(error_in(function, dtype_check(dtype)));
    return recipe_call(&(recipe){.cast = dtype, .operands = OPERANDS(OF(source))},
                       (call){function, &map_definition, .outputs = out});
}

vkern_status vkern_copy(const vkern_array *source, vkern_array **out) {
    REQUIRE_ARGUMENT(source);
    REQUIRE_ARGUMENT(out);
    return convert(__func__, source, source->dtype, out);
}

vkern_status vkern_cast(const vkern_array *source, vkern_dtype dtype, vkern_array **out) {
    REQUIRE_ARGUMENT(source);
    REQUIRE_ARGUMENT(out);
    return convert(__func__, source, dtype, out);
}

static vkern_status assign(const char *function, vkern_device *device, vkern_operand source,
                           vkern_dtype dtype, assign_attributes *own, vkern_array **out) {
    const vkern_array *inputs[MAP_MAX_INPUTS];
    TRY(error_in(function, recipe_build(&(recipe){.cast = dtype, .operands = &source, .count = 1},
                                        &own->of, inputs)));
    return graph_call(&(call){function, &assign_definition, device, ATTRIBUTES(*own), inputs,
                              own->of.steps.input_count, out});
}

vkern_status vkern_assign(vkern_operand source, vkern_array *target) {
    REQUIRE_ARGUMENT(target);
    return assign(__func__, NULL, source, target->dtype, &(assign_attributes){0}, &target);
}

vkern_status vkern_fill(vkern_array *array, double value) {
    REQUIRE_ARGUMENT(array);
    /* It refuses what a cast would truncate. */
    TRY(error_in(__func__, dtype_encode(array->dtype, value, &(uint64_t){0})));
    return assign(__func__, NULL, REAL(value), array->dtype, &(assign_attributes){0}, &array);
}

static vkern_status take_shape(vkern_device *device, vkern_dtype dtype, int ndim,
                               const size_t *shape, const vkern_array *out,
                               assign_attributes *own) {
    layout dense;
    TRY(layout_from_caller(dtype, ndim, shape, &dense));
    *own = (assign_attributes){.ndim = ndim};
    memcpy(own->shape, dense.shape, (size_t)ndim * sizeof *own->shape);
    return out ? array_check_output(out, device, dtype, &dense) : VKERN_OK;
}

vkern_status vkern_full(vkern_device *device, vkern_dtype dtype, int ndim, const size_t *shape,
                        vkern_operand value, vkern_array **out) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(out);
    if (!operand_is_scalar(&value))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: value must be a scalar", __func__);
    assign_attributes own;
    TRY(error_in(__func__, take_shape(device, dtype, ndim, shape, *out, &own)));
    return assign(__func__, device, value, dtype, &own, out);
}

static vkern_status build_range(const vkern_device *device, vkern_dtype dtype,
                                vkern_operand ends[2], elementwise *built) {
    TRY(operands_check(ends, 2));
    for (int i = 0; i < 2; i++)
        if (!operand_is_scalar(&ends[i]) || ends[i].kind == VKERN_OPERAND_COMPLEX)
            return FAIL(VKERN_ERROR_ARGUMENT, "start and step must be scalars, and not complex");
    vkern_dtype exact = VKERN_I64;
    if (ends[0].kind == VKERN_OPERAND_REAL || ends[1].kind == VKERN_OPERAND_REAL)
        exact = vkern_device_supports(device, VKERN_F64) ? VKERN_F64 : VKERN_F32;
    /* An unsigned end wraps into i64, and the cast undoes that. */
    for (int i = 0; i < 2 && exact == VKERN_I64 && dtype_is_integer(dtype); i++)
        if (ends[i].kind == VKERN_OPERAND_UNSIGNED)
            ends[i].kind = VKERN_OPERAND_INTEGER;
    chain chain;
    chain_begin(&chain);
    const term index = chain_cast(&chain, builder_index(&chain.builder), exact);
    const term step = chain_cast(&chain, term_of_scalar(&ends[1]), exact);
    const term start = chain_cast(&chain, term_of_scalar(&ends[0]), exact);
    const term offset = chain_binary(&chain, VKERN_OP_MUL, index, step);
    const term value = chain_cast(&chain, chain_binary(&chain, VKERN_OP_ADD, start, offset), dtype);
    return builder_finish(&chain.builder, value, &built->steps, built->scalars);
}

vkern_status vkern_arange(vkern_device *device, vkern_dtype dtype, size_t count,
                          vkern_operand start, vkern_operand step, vkern_array **out) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(out);
    assign_attributes own;
    TRY(error_in(__func__, take_shape(device, dtype, 1, &count, *out, &own)));
    TRY(error_in(__func__, build_range(device, dtype, (vkern_operand[]){start, step}, &own.of)));
    return graph_call(
        &(call){__func__, &arange_definition, device, ATTRIBUTES(own), .outputs = out});
}
