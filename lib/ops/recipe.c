#include "ops/recipe.h"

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

enum { MOST_OPERANDS = MAP_MAX_INPUTS + MAP_MAX_SCALARS };

static vkern_status check_count(const recipe *recipe) {
    if (!recipe->operands && recipe->count > 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "operands is NULL");
    if (recipe->op && recipe->count != (size_t)vkern_op_arity(recipe->op))
        return FAIL(VKERN_ERROR_ARGUMENT, "count is %zu, and %s takes %d", recipe->count,
                    vkern_op_name(recipe->op), vkern_op_arity(recipe->op));
    size_t scalars = 0;
    for (size_t i = 0; i < MIN(recipe->count, MOST_OPERANDS); i++)
        scalars += operand_is_scalar(&recipe->operands[i]);
    if (scalars > MAP_MAX_SCALARS || recipe->count - scalars > MAP_MAX_INPUTS)
        return FAIL(VKERN_ERROR_LIMIT, "one kernel takes at most %d arrays and %d scalars",
                    MAP_MAX_INPUTS, MAP_MAX_SCALARS);
    return VKERN_OK;
}

static const vkern_array *array_of(const vkern_operand *operand) {
    return operand->kind == VKERN_OPERAND_LAZY ? (const vkern_array *)operand->lazy
                                               : operand->array;
}

vkern_status operands_check(const vkern_operand *operands, size_t count) {
    const vkern_device *device = NULL;
    for (size_t i = 0; i < count; i++) {
        const vkern_operand *operand = &operands[i];
        if (operand->kind < VKERN_OPERAND_ARRAY || operand->kind > VKERN_OPERAND_UNSIGNED)
            return FAIL(VKERN_ERROR_ARGUMENT, "operand %zu has kind %d, which is none", i,
                        (int)operand->kind);
        if (operand_is_scalar(operand)) {
            TRY(operand->dtype ? dtype_check(operand->dtype) : VKERN_OK);
            continue;
        }
        if (!array_of(operand))
            return FAIL(VKERN_ERROR_ARGUMENT, "operand %zu is NULL", i);
        if (device && array_of(operand)->storage->device != device)
            return FAIL(VKERN_ERROR_ARGUMENT, "operand %zu is on another device", i);
        device = array_of(operand)->storage->device;
    }
    return VKERN_OK;
}

term term_of_scalar(const vkern_operand *operand) {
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

vkern_operand elementwise_scalar(const elementwise *chain, int at) {
    const vkern_dtype dtype = (vkern_dtype)chain->steps.types[at];
    const uint64_t bits = chain->scalars[at - FIRST_SCALAR_REGISTER].bits;
    vkern_operand value =
        dtype_is_floating(dtype)
            ? REAL(dtype_decode(dtype, (uint32_t[]){(uint32_t)bits, (uint32_t)(bits >> 32)}))
        : dtype_is_signed(dtype) ? vkern_of_integer((int64_t)bits)
                                 : vkern_of_unsigned(bits);
    value.dtype = dtype;
    return value;
}

static term apply_text(const recipe *recipe, builder *builder, const term *operands) {
    leaves given = {0};
    for (size_t i = 0; i < recipe->count; i++)
        if (operand_is_scalar(&recipe->operands[i]))
            given.scalars[given.scalar_count++] = operands[i];
        else
            given.inputs[given.input_count++] = operands[i];
    return expression_parse(builder, recipe->text, &given);
}

static term take_array(builder *builder, const vkern_array *array, const vkern_array **inputs) {
    int at = 0;
    while (inputs[at] && !arrays_are_same(inputs[at], array))
        at++;
    inputs[at] = array;
    return builder_input(builder, at, array->dtype);
}

vkern_status recipe_build(const recipe *recipe, elementwise *built,
                          const vkern_array *inputs[MAP_MAX_INPUTS]) {
    TRY(check_count(recipe));
    TRY(operands_check(recipe->operands, recipe->count));
    builder builder;
    builder_begin(&builder);
    for (int i = 0; i < MAP_MAX_INPUTS; i++)
        inputs[i] = NULL;
    term operands[MOST_OPERANDS];
    operands[0] = (term){0}; /* for an expression without any */
    for (size_t i = 0; i < recipe->count; i++)
        operands[i] = operand_is_scalar(&recipe->operands[i])
                          ? term_of_scalar(&recipe->operands[i])
                          : take_array(&builder, array_of(&recipe->operands[i]), inputs);
    const term result = recipe->op     ? builder_apply(&builder, recipe->op, operands)
                        : recipe->text ? apply_text(recipe, &builder, operands)
                                       : operands[0];
    TRY(builder.status);
    return builder_finish(&builder,
                          recipe->cast ? builder_cast(&builder, result, recipe->cast) : result,
                          &built->steps, built->scalars);
}

vkern_status recipe_call(const recipe *recipe, call call) {
    elementwise built;
    const vkern_array *inputs[MAP_MAX_INPUTS];
    TRY(error_in(call.function, recipe_build(recipe, &built, inputs)));
    call.attributes = &built;
    call.attribute_bytes = sizeof built;
    call.inputs = inputs;
    call.input_count = built.steps.input_count;
    return graph_call(&call);
}
