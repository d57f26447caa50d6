#include "ops/recipe.h"

#include "base/numbers.h"
#include "ops/lazy/lazy.h"

vkern_operand vkern_of_array(const vkern_array *array) {
    return (vkern_operand){.kind = VKERN_OPERAND_ARRAY, .array = array};
}

vkern_operand vkern_of_lazy(vkern_lazy *lazy) {
    return (vkern_operand){.kind = VKERN_OPERAND_LAZY, .lazy = lazy};
}

vkern_operand vkern_of_bool(bool value) {
    return (vkern_operand){.kind = VKERN_OPERAND_BOOL, .integer = value};
}

vkern_operand vkern_of_integer(int64_t value) {
    return (vkern_operand){.kind = VKERN_OPERAND_INTEGER, .integer = value};
}

vkern_operand vkern_of_unsigned(uint64_t value) {
    return (vkern_operand){.kind = VKERN_OPERAND_UNSIGNED, .integer = (int64_t)value};
}

vkern_operand vkern_of_real(double value) {
    return (vkern_operand){.kind = VKERN_OPERAND_REAL, .real = value};
}

vkern_operand vkern_of_complex(double real, double imag) {
    return (vkern_operand){.kind = VKERN_OPERAND_COMPLEX, .real = real, .imag = imag};
}

static vkern_status check_count(const recipe *recipe) {
    if (!recipe->operands && recipe->count > 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "operands is NULL");
    if (recipe->op && recipe->count != (size_t)vkern_op_arity(recipe->op))
        return FAIL(VKERN_ERROR_ARGUMENT, "count is %zu, and %s takes %d", recipe->count,
                    vkern_op_name(recipe->op), vkern_op_arity(recipe->op));
    size_t scalars = 0;
    for (size_t i = 0; i < MIN(recipe->count, RECIPE_MAX_OPERANDS); i++)
        scalars += operand_is_scalar(&recipe->operands[i]);
    if (scalars > MAP_MAX_SCALARS || recipe->count - scalars > MAP_MAX_INPUTS)
        return FAIL(VKERN_ERROR_LIMIT, "one kernel takes at most %d arrays and %d scalars",
                    MAP_MAX_INPUTS, MAP_MAX_SCALARS);
    return VKERN_OK;
}

vkern_status recipe_check(const recipe *recipe, vkern_device **device) {
    TRY(check_count(recipe));
    layout shape;
    shape.ndim = 0;
    for (size_t i = 0; i < recipe->count; i++) {
        const vkern_operand *operand = &recipe->operands[i];
        if (operand->kind < VKERN_OPERAND_ARRAY || operand->kind > VKERN_OPERAND_UNSIGNED)
            return FAIL(VKERN_ERROR_ARGUMENT, "operand %zu has kind %d, which is none", i,
                        (int)operand->kind);
        if (operand_is_scalar(operand)) {
            TRY(operand->dtype ? dtype_check(operand->dtype) : VKERN_OK);
            continue;
        }
        const bool is_array = operand->kind == VKERN_OPERAND_ARRAY;
        if (is_array ? !operand->array : !operand->lazy)
            return FAIL(VKERN_ERROR_ARGUMENT, "operand %zu is NULL", i);
        vkern_device *own = is_array ? operand->array->storage->device : operand->lazy->device;
        if (*device && own != *device)
            return FAIL(VKERN_ERROR_ARGUMENT, "operand %zu is on another device", i);
        *device = own;
        TRY(layout_broadcast_into(&shape, is_array ? &operand->array->view.layout
                                                   : &operand->lazy->layout));
    }
    return VKERN_OK;
}

term chain_operand(chain *chain, const vkern_operand *operand) {
    if (operand->kind == VKERN_OPERAND_ARRAY)
        return chain_input(chain, &operand->array->view);
    term scalar = term_of_real(operand->real);
    if (operand->kind == VKERN_OPERAND_COMPLEX) {
        scalar.kind = KIND_COMPLEX;
        scalar.imag = operand->imag;
    } else if (operand->kind == VKERN_OPERAND_BOOL) {
        scalar = term_of_integer(operand->integer != 0);
        scalar.kind = KIND_BOOL;
    } else if (operand->kind == VKERN_OPERAND_INTEGER) {
        scalar = term_of_integer(operand->integer);
    } else if (operand->kind == VKERN_OPERAND_UNSIGNED) {
        scalar = term_of_unsigned((uint64_t)operand->integer);
    }
    scalar.dtype = operand->dtype;
    if (scalar.dtype && dtype_kind_of(scalar.dtype) >= KIND_REAL) {
        scalar.real = dtype_round(scalar.dtype, scalar.real);
        scalar.imag = dtype_round(scalar.dtype, scalar.imag);
    }
    return scalar;
}

static term apply_text(const recipe *recipe, chain *chain, const term *operands) {
    leaves given = {0};
    for (size_t i = 0; i < recipe->count; i++)
        if (operand_is_scalar(&recipe->operands[i]))
            given.scalars[given.scalar_count++] = operands[i];
        else
            given.inputs[given.input_count++] = operands[i];
    return expression_parse(&chain->builder, recipe->text, &given);
}

term recipe_apply(const recipe *recipe, chain *chain, const term *operands) {
    builder *builder = &chain->builder;
    if (builder->status != VKERN_OK)
        return builder_fail(builder, builder->status);
    const term result = recipe->op     ? builder_apply(builder, recipe->op, operands)
                        : recipe->text ? apply_text(recipe, chain, operands)
                                       : operands[0];
    return recipe->cast ? builder_cast(builder, result, recipe->cast)
                        : builder_settle(builder, result);
}

vkern_status recipe_store(encoder *encoder, chain *chain, term result, const void *context,
                          vkern_array **out) {
    (void)context;
    const bool is_all_scalars = chain->builder.draft.input_count == 0 && *out;
    view to;
    TRY(call_output(encoder, result.dtype, is_all_scalars ? &(*out)->view.layout : &chain->shape,
                    out, &to));
    return chain_store(encoder, chain, result, &to);
}

bool recipe_is_followed(const recipe *recipe, const vkern_array *out) {
    observer *observer = thread_observer;
    bool found = observer && out && observer->follows(observer, out);
    for (size_t i = 0; observer && i < recipe->count && !found; i++) {
        const vkern_operand *operand = &recipe->operands[i];
        const vkern_array *array = operand->kind == VKERN_OPERAND_LAZY ? lazy_peek(operand->lazy)
                                   : operand_is_scalar(operand)        ? NULL
                                                                       : operand->array;
        found = array && observer->follows(observer, array);
    }
    return found;
}

/* Its lazies must have been computed. */
static vkern_status run_on_arrays(encoder *encoder, const recipe *recipe, bool is_followed,
                                  recipe_use *use, const void *context, vkern_array **out) {
    chain chain;
    chain_begin(&chain);
    if (is_followed)
        encoder->what = (operation){.kind = OPERATION_CHAIN};
    term operands[RECIPE_MAX_OPERANDS];
    operands[0] = (term){0}; /* for an expression without any */
    for (size_t i = 0; i < recipe->count; i++) {
        vkern_operand operand = recipe->operands[i];
        if (operand.kind == VKERN_OPERAND_LAZY)
            operand = vkern_of_array(lazy_peek(operand.lazy));
        operands[i] = chain_operand(&chain, &operand);
        if (operand.kind == VKERN_OPERAND_ARRAY)
            encoder->what.inputs[operands[i].at] = operand.array;
    }
    const term result = recipe_apply(recipe, &chain, operands);
    TRY(chain.builder.status);
    if (is_followed) {
        chain_details *details = &encoder->what.details.chain;
        builder copy = chain.builder;
        TRY(builder_finish(&copy, result, &details->steps, details->scalars));
    }
    return use(encoder, &chain, result, context, out);
}

vkern_status recipe_run(const char *function, const recipe *recipe, recipe_use *use,
                        const void *context, vkern_array **out) {
    vkern_device *device = NULL;
    TRY(error_in(function, recipe_check(recipe, &device)));
    if (!device && !*out)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: some operand must be an array", function);
    const bool is_followed = recipe_is_followed(recipe, *out);
    encoder call;
    call_begin(&call, device ? device : (*out)->storage->device);
    for (size_t i = 0; i < recipe->count; i++) {
        if (recipe->operands[i].kind != VKERN_OPERAND_LAZY)
            continue;
        if (!is_followed)
            return lazies_run(&call, function, recipe, use, context, out);
        TRY(error_in(function, lazy_share_array(recipe->operands[i].lazy, NULL)));
    }
    return call_end(&call, function, run_on_arrays(&call, recipe, is_followed, use, context, out));
}
