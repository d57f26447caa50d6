/* Evaluating an expression on the host, with a bound on how far the device may differ. */
#include "kernels/map/reference.h"

#include <complex.h>
#include <math.h>

/* The bound of docs/accuracy.md, in units of a type's epsilon. */
enum { FUNCTION_ULPS = 4 };

static estimate of_integer(vkern_dtype dtype, uint64_t bits) {
    return (estimate){.integer = (int64_t)dtype_wrap(dtype, bits),
                      .real = dtype_integer_value(dtype, bits)};
}

static double floored_remainder(double x, double y) {
    const double rest = fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

double op_real_value(vkern_op op, double x, double y, double z) {
    const bool has_nan = isnan(x) || isnan(y);
    switch (op) {
#define OP(op, name, arity, gives, kinds, exactness, integer, real, of_complex, ...)               \
    case VKERN_OP_##op:                                                                            \
        return (real);
#include "kernels/expression/op_table.h"
    }
    return 0;
}

static double complex complex_value(vkern_op op, double complex x, double complex y) {
    switch (op) {
#define OP(op, name, arity, gives, kinds, exactness, integer, real, of_complex, ...)               \
    case VKERN_OP_##op:                                                                            \
        return (of_complex);
#include "kernels/expression/op_table.h"
    }
    return 0;
}

static uint64_t magnitude(const estimate *x) {
    return x->real < 0 ? 0 - (uint64_t)x->integer : (uint64_t)x->integer;
}

static uint64_t integer_power(const estimate *base, const estimate *exponent) {
    if (exponent->real < 0 && magnitude(base) != 1)
        return 0;
    uint64_t power = 1, square = (uint64_t)base->integer;
    for (uint64_t rest = magnitude(exponent); rest > 0; rest /= 2, square *= square)
        power *= rest % 2 ? square : 1;
    return power;
}

static uint64_t floored_quotient(const estimate *x, const estimate *y) {
    const uint64_t size = magnitude(x), divisor = magnitude(y);
    if (divisor == 0)
        return 0;
    return (x->real < 0) == (y->real < 0) ? size / divisor
                                          : 0 - size / divisor - (size % divisor != 0);
}

static uint64_t integer_clamp(const estimate *x, const estimate *low, const estimate *high) {
    const estimate *raised = estimate_order(x, low) < 0 ? low : x;
    return (uint64_t)(estimate_order(raised, high) < 0 ? raised : high)->integer;
}

/* All types wrap at 64 bits, and are cut to their own width afterwards. */
static uint64_t integer_value(vkern_op op, const estimate *x, const estimate *y,
                              const estimate *z) {
    const uint64_t a = (uint64_t)x->integer, b = (uint64_t)y->integer;
    const int order = estimate_order(x, y);
    switch (op) {
#define OP(op, name, arity, gives, kinds, exactness, integer, real, of_complex, ...)               \
    case VKERN_OP_##op:                                                                            \
        return (integer);
#include "kernels/expression/op_table.h"
    }
    return 0;
}

static estimate in_type(estimate value, bool is_integer, vkern_dtype dtype) {
    if (dtype == VKERN_BOOL)
        return of_integer(dtype, value.real != 0 || value.imag != 0);
    if (!dtype_is_integer(dtype))
        return (estimate){.real = dtype_round(dtype, value.real),
                          .imag = dtype_round(dtype, value.imag)};
    return of_integer(dtype,
                      is_integer ? (uint64_t)value.integer : dtype_saturate(dtype, value.real));
}

static double complex as_complex(const estimate *x) {
    double complex joined = 0;
    memcpy(&joined, (double[]){x->real, x->imag}, sizeof joined);
    return joined;
}

static estimate step_value(int op, vkern_dtype takes, vkern_dtype gives, const estimate *x) {
    const bool is_integer = dtype_is_whole(takes);
    estimate value = x[0];
    if (op == VKERN_OP_COMPLEX) {
        value.imag = x[1].real;
    } else if (op != OP_CAST && is_integer) {
        value = of_integer(takes, integer_value((vkern_op)op, &x[0], &x[1], &x[2]));
    } else if (op != OP_CAST && dtype_is_complex(takes)) {
        const double complex result =
            complex_value((vkern_op)op, as_complex(&x[0]), as_complex(&x[1]));
        value = (estimate){.real = creal(result), .imag = cimag(result)};
    } else if (op != OP_CAST) {
        value.real = op_real_value((vkern_op)op, x[0].real, x[1].real, x[2].real);
    }
    return in_type(value, is_integer, gives);
}

/* How far the result moves when an operand moves by its error, in each part and both ways. */
static double error_from(int operand, int op, vkern_dtype takes, vkern_dtype gives,
                         const estimate *x, const estimate *value) {
    if (dtype_is_whole(takes) || op == VKERN_OP_EQ || op == VKERN_OP_NE) {
        const double gap = cabs(as_complex(&x[0]) - as_complex(&x[1]));
        return op_compares(op) && gap > x[0].error + x[1].error ? 0 : INFINITY;
    }
    double worst = 0;
    for (int way = 0; way < 2 * dtype_parts(takes); way++) {
        estimate moved[MAP_MAX_ARITY] = {x[0], x[1], x[2]};
        *(way < 2 ? &moved[operand].real : &moved[operand].imag) +=
            way % 2 ? -x[operand].error : x[operand].error;
        const estimate other = step_value(op, takes, gives, moved);
        const double change = fabs(other.real - value->real) + fabs(other.imag - value->imag);
        worst = isnan(change) ? INFINITY : MAX(worst, change);
    }
    return worst * (double)dtype_parts(takes);
}

static estimate run_step(const expression *of, int number, const estimate *registers) {
    const map_step *step = &of->steps[number];
    const estimate x[] = {registers[step->operands[0]], registers[step->operands[1]],
                          registers[step->operands[2]]};
    if (step->op == VKERN_OP_WHERE)
        return x[0].error > 0 ? (estimate){.error = INFINITY} : x[x[0].integer ? 1 : 2];
    const vkern_dtype takes = (vkern_dtype)of->types[step->operands[0]];
    const vkern_dtype gives = (vkern_dtype)of->types[FIRST_STEP_REGISTER + number];
    estimate value = step_value(step->op, takes, gives, x);
    bool rounds_otherwise = false;
    for (int i = 0; i < step_arity(step); i++)
        if (x[i].error > 0) {
            value.error += error_from(i, step->op, takes, gives, x, &value);
            rounds_otherwise = true;
        }
    const double size = fabs(value.real) + fabs(value.imag);
    if (dtype_kind_of(gives) >= KIND_REAL && (rounds_otherwise || op_is_inexact(step->op, takes))) {
        const bool is_function = dtype_widened(gives) == gives && op_is_inexact(step->op, takes);
        const double ulps = is_function ? FUNCTION_ULPS * (double)dtype_parts(takes) + 1 : 1;
        value.error += ulps * dtype_epsilon(gives) * MAX(size, gives == VKERN_F16 ? 0x1p-14 : 0);
    }
    if (isnan(value.error))
        value.error = INFINITY;
    return value;
}

estimate expression_estimate(const expression *of, estimate registers[MAP_REGISTERS]) {
    for (int i = 0; i < of->step_count; i++)
        if (of->steps[i].op != OP_INDEX)
            registers[FIRST_STEP_REGISTER + i] = run_step(of, i, registers);
    return registers[of->result];
}
