/* The public elementwise calls. */
#include "kernels/map/map.h"

#include "ops/recipe.h"

vkern_status vkern_map(vkern_op op, const vkern_operand *operands, size_t count,
                       vkern_array **out) {
    REQUIRE_ARGUMENT(out);
    TRY(error_in(__func__, op_check(op)));
    return recipe_run(__func__, &(recipe){.op = op, .operands = operands, .count = count},
                      recipe_store, NULL, out);
}

vkern_status vkern_add(const vkern_array *a, const vkern_array *b, vkern_array **out) {
    REQUIRE_ARGUMENT(a);
    REQUIRE_ARGUMENT(b);
    REQUIRE_ARGUMENT(out);
    const vkern_operand operands[] = {vkern_of_array(a), vkern_of_array(b)};
    return recipe_run(__func__, &(recipe){.op = VKERN_OP_ADD, .operands = operands, .count = 2},
                      recipe_store, NULL, out);
}

vkern_status vkern_fuse(const char *expression, const vkern_operand *operands, size_t count,
                        vkern_array **out) {
    REQUIRE_ARGUMENT(expression);
    REQUIRE_ARGUMENT(out);
    return recipe_run(__func__, &(recipe){.text = expression, .operands = operands, .count = count},
                      recipe_store, NULL, out);
}

static vkern_status convert(const char *function, vkern_operand source, vkern_dtype dtype,
                            recipe_use *use, vkern_array **out) {
    TRY(error_in(function, dtype_check(dtype)));
    return recipe_run(function, &(recipe){.cast = dtype, .operands = &source, .count = 1}, use,
                      NULL, out);
}

vkern_status vkern_copy(const vkern_array *source, vkern_array **out) {
    REQUIRE_ARGUMENT(source);
    REQUIRE_ARGUMENT(out);
    return convert(__func__, vkern_of_array(source), source->view.dtype, recipe_store, out);
}

vkern_status vkern_cast(const vkern_array *source, vkern_dtype dtype, vkern_array **out) {
    REQUIRE_ARGUMENT(source);
    REQUIRE_ARGUMENT(out);
    return convert(__func__, vkern_of_array(source), dtype, recipe_store, out);
}

static vkern_status store_broadcast(encoder *encoder, chain *chain, term result,
                                    const void *context, vkern_array **out) {
    (void)context;
    view to;
    TRY(call_output(encoder, (*out)->view.dtype, &(*out)->view.layout, out, &to));
    return chain_store(encoder, chain, result, &to);
}

vkern_status vkern_assign(vkern_operand source, vkern_array *target) {
    REQUIRE_ARGUMENT(target);
    return convert(__func__, source, target->view.dtype, store_broadcast, &target);
}

vkern_status vkern_fill(vkern_array *array, double value) {
    REQUIRE_ARGUMENT(array);
    encoder call;
    call_begin(&call, array->storage->device);
    view to;
    const vkern_status status =
        call_output(&call, array->view.dtype, &array->view.layout, &array, &to);
    return call_end(&call, __func__, status == VKERN_OK ? map_fill(&call, &to, value) : status);
}

static vkern_status arange(encoder *encoder, vkern_dtype dtype, size_t count, vkern_operand *ends,
                           vkern_array **out) {
    vkern_device *of_arrays = NULL;
    TRY(recipe_check(&(recipe){.operands = ends, .count = 2}, &of_arrays));
    if (of_arrays || ends[0].kind == VKERN_OPERAND_COMPLEX || ends[1].kind == VKERN_OPERAND_COMPLEX)
        return FAIL(VKERN_ERROR_ARGUMENT, "start and step must be scalars, and not complex");
    layout shape;
    view to;
    TRY(layout_from_caller(dtype, 1, &count, &shape));
    TRY(call_output(encoder, dtype, &shape, out, &to));

    vkern_dtype exact = VKERN_I64;
    if (ends[0].kind == VKERN_OPERAND_REAL || ends[1].kind == VKERN_OPERAND_REAL)
        exact = vkern_device_supports(encoder->device, VKERN_F64) ? VKERN_F64 : VKERN_F32;
    /* An unsigned end wraps into i64, and the cast undoes that. */
    for (int i = 0; i < 2 && exact == VKERN_I64 && dtype_is_integer(dtype); i++)
        if (ends[i].kind == VKERN_OPERAND_UNSIGNED)
            ends[i].kind = VKERN_OPERAND_INTEGER;
    chain chain;
    chain_begin(&chain);
    const term index = chain_cast(&chain, builder_index(&chain.builder), exact);
    const term step = chain_cast(&chain, chain_operand(&chain, &ends[1]), exact);
    const term start = chain_cast(&chain, chain_operand(&chain, &ends[0]), exact);
    const term offset = chain_binary(&chain, VKERN_OP_MUL, index, step);
    return chain_store(encoder, &chain, chain_binary(&chain, VKERN_OP_ADD, start, offset), &to);
}

vkern_status vkern_arange(vkern_device *device, vkern_dtype dtype, size_t count,
                          vkern_operand start, vkern_operand step, vkern_array **out) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(out);
    encoder call;
    call_begin(&call, device);
    return call_end(&call, __func__,
                    arange(&call, dtype, count, (vkern_operand[]){start, step}, out));
}
