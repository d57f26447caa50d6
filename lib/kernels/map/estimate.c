/* Evaluating an expression on the host, with a bound on how far the device may differ. */
#include "kernels/map/reference.h"

#include <complex.h>
#include <math.h>

/* The bound of docs/accuracy.md, in units of a type's epsilon. */
enum { FUNCTION_ULPS = 4 };

double gelu_reference(double x) {
    return x * erfc(-x / sqrt(2)) / 2;
}

static double (*const functions[OP_LAST_PUBLIC + 1])(double) = {
    [VKERN_OP_ABS] = fabs,    [VKERN_OP_FLOOR] = floor, [VKERN_OP_CEIL] = ceil,
    [VKERN_OP_TRUNC] = trunc, [VKERN_OP_ROUND] = rint,  [VKERN_OP_SIN] = sin,
    [VKERN_OP_COS] = cos,     [VKERN_OP_TAN] = tan,     [VKERN_OP_ASIN] = asin,
    [VKERN_OP_ACOS] = acos,   [VKERN_OP_ATAN] = atan,   [VKERN_OP_SINH] = sinh,
    [VKERN_OP_COSH] = cosh,   [VKERN_OP_TANH] = tanh,   [VKERN_OP_ASINH] = asinh,
    [VKERN_OP_ACOSH] = acosh, [VKERN_OP_ATANH] = atanh, [VKERN_OP_EXP] = exp,
    [VKERN_OP_EXP2] = exp2,   [VKERN_OP_EXPM1] = expm1, [VKERN_OP_LOG] = log,
    [VKERN_OP_LOG2] = log2,   [VKERN_OP_LOG10] = log10, [VKERN_OP_LOG1P] = log1p,
    [VKERN_OP_SQRT] = sqrt,   [VKERN_OP_ERF] = erf,     [VKERN_OP_GELU] = gelu_reference};

static estimate of_integer(vkern_dtype dtype, uint64_t bits) {
    return (estimate){.integer = (int64_t)dtype_wrap(dtype, bits),
                      .real = dtype_integer_value(dtype, bits)};
}

static double floored_remainder(double x, double y) {
    const double rest = fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

static double real_value(int op, double x, double y, double z) {
    if (functions[op])
        return functions[op](x);
    const bool has_nan = isnan(x) || isnan(y) || (op == VKERN_OP_CLAMP && isnan(z));
    /* clang-format off */
    switch (op) {
    case VKERN_OP_ADD: return x + y;
    case VKERN_OP_SUB: return x - y;
    case VKERN_OP_MUL: return x * y;
    case VKERN_OP_DIV: return x / y;
    case VKERN_OP_POW: return pow(x, y);
    case VKERN_OP_FLOORDIV: return rint((x - floored_remainder(x, y)) / y);
    case VKERN_OP_MOD: return floored_remainder(x, y);
    case VKERN_OP_NEG: return -x;
    case VKERN_OP_SQUARE: return x * x;
    case VKERN_OP_RECIPROCAL: return 1 / x;
    case VKERN_OP_SIGN: return isnan(x) ? x : (x > 0) - (x < 0);
    case VKERN_OP_COPYSIGN: return copysign(x, y);
    case VKERN_OP_NEXTAFTER: return has_nan ? NAN : x; /* within its error */
    case VKERN_OP_MINIMUM: return has_nan ? NAN : fmin(x, y);
    case VKERN_OP_MAXIMUM: return has_nan ? NAN : fmax(x, y);
    case VKERN_OP_CLAMP: return has_nan ? NAN : fmin(fmax(x, y), z);
    case VKERN_OP_EQ: return x == y;
    case VKERN_OP_NE: return x != y;
    case VKERN_OP_LT: return x < y;
    case VKERN_OP_LE: return x <= y;
    case VKERN_OP_GT: return x > y;
    case VKERN_OP_GE: return x >= y;
    case VKERN_OP_ISNAN: return isnan(x) != 0;
    case VKERN_OP_ISINF: return isinf(x) != 0;
    case VKERN_OP_ISFINITE: return isfinite(x) != 0;
    case VKERN_OP_SIGNBIT: return isnan(x) ? x : signbit(x) != 0;
    case VKERN_OP_ATAN2: return atan2(x, y);
    case VKERN_OP_LOGADDEXP: return has_nan ? NAN : fmax(x, y) + log1p(exp(-fabs(x - y)));
    case VKERN_OP_RSQRT: return 1 / sqrt(x);
    case VKERN_OP_HYPOT: return hypot(x, y);
    case VKERN_OP_ANGLE: return atan2(0, x);
    default: return 0; /* the imaginary part */
    }
    /* clang-format on */
}

static double complex complex_value(int op, double complex x, double complex y) {
    /* clang-format off */
    switch (op) {
    case VKERN_OP_ADD: return x + y;
    case VKERN_OP_SUB: return x - y;
    case VKERN_OP_MUL: return x * y;
    case VKERN_OP_DIV: return x / y;
    case VKERN_OP_POW: return cpow(x, y);
    case VKERN_OP_NEG: return -x;
    case VKERN_OP_SQUARE: return x * x;
    case VKERN_OP_RECIPROCAL: return 1 / x;
    case VKERN_OP_ABS: return cabs(x);
    case VKERN_OP_SIGN: return x == 0 ? x : x / cabs(x);
    case VKERN_OP_ROUND: return rint(creal(x)) + I * rint(cimag(x));
    case VKERN_OP_EQ: return x == y;
    case VKERN_OP_NE: return x != y;
    case VKERN_OP_ISNAN: return isnan(creal(x)) || isnan(cimag(x));
    case VKERN_OP_ISINF: return isinf(creal(x)) || isinf(cimag(x));
    case VKERN_OP_ISFINITE: return isfinite(creal(x)) && isfinite(cimag(x));
    case VKERN_OP_EXP: return cexp(x);
    case VKERN_OP_LOG: return clog(x);
    case VKERN_OP_SQRT: return csqrt(x);
    case VKERN_OP_REAL: return creal(x);
    case VKERN_OP_IMAG: return cimag(x);
    case VKERN_OP_CONJ: return conj(x);
    default: return carg(x);
    }
    /* clang-format on */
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

/* All types wrap at 64 bits, and are cut to their own width afterwards. */
static uint64_t integer_value(int op, const estimate *x, const estimate *y, const estimate *z) {
    const uint64_t a = (uint64_t)x->integer, b = (uint64_t)y->integer;
    const int order = estimate_order(x, y);
    const estimate *larger = order < 0 ? y : x;
    /* clang-format off */
    switch (op) {
    case VKERN_OP_ADD: return a + b;
    case VKERN_OP_SUB: return a - b;
    case VKERN_OP_MUL: return a * b;
    case VKERN_OP_POW: return integer_power(x, y);
    case VKERN_OP_FLOORDIV: return floored_quotient(x, y);
    case VKERN_OP_MOD: return b == 0 ? 0 : a - b * floored_quotient(x, y);
    case VKERN_OP_NEG: return 0 - a;
    case VKERN_OP_SQUARE: return a * a;
    case VKERN_OP_RECIPROCAL: return magnitude(x) == 1 ? a : 0;
    case VKERN_OP_ABS: return magnitude(x);
    case VKERN_OP_SIGN: return (uint64_t)(x->real > 0) - (x->real < 0);
    case VKERN_OP_MINIMUM: return order < 0 ? a : b;
    case VKERN_OP_MAXIMUM: return order < 0 ? b : a;
    case VKERN_OP_CLAMP: return (uint64_t)(estimate_order(larger, z) < 0 ? larger : z)->integer;
    case VKERN_OP_AND: case VKERN_OP_BITAND: return a & b;
    case VKERN_OP_OR: case VKERN_OP_BITOR: return a | b;
    case VKERN_OP_XOR: case VKERN_OP_BITXOR: return a ^ b;
    case VKERN_OP_NOT: return !a;
    case VKERN_OP_BITNOT: return ~a;
    case VKERN_OP_SHL: return b < 64 ? a << b : 0;
    case VKERN_OP_SHR: return x->real < 0 ? ~(~a >> MIN(b, 63)) : b < 64 ? a >> b : 0;
    default: return (uint64_t)real_value(op, order, 0, 0);
    }
    /* clang-format on */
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
        value = of_integer(takes, integer_value(op, &x[0], &x[1], &x[2]));
    } else if (op != OP_CAST && dtype_is_complex(takes)) {
        const double complex result = complex_value(op, as_complex(&x[0]), as_complex(&x[1]));
        value = (estimate){.real = creal(result), .imag = cimag(result)};
    } else if (op != OP_CAST) {
        value.real = real_value(op, x[0].real, x[1].real, x[2].real);
    }
    return in_type(value, is_integer, gives);
}

/* Whether the device may differ from the rounded result on the same operands. */
static bool is_inexact(int op, vkern_dtype takes) {
    if (op == VKERN_OP_MUL || op == VKERN_OP_SQUARE || op == VKERN_OP_ABS || op == VKERN_OP_SIGN)
        return dtype_is_complex(takes);
    return (op >= VKERN_OP_DIV && op <= VKERN_OP_FLOORDIV) || op == VKERN_OP_RECIPROCAL ||
           op == VKERN_OP_NEXTAFTER || (op >= VKERN_OP_SIN && op <= VKERN_OP_ERF) ||
           op == VKERN_OP_ANGLE || op == VKERN_OP_GELU || (op == OP_CAST && dtype_is_long(takes));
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
    if (dtype_kind_of(gives) >= KIND_REAL && (rounds_otherwise || is_inexact(step->op, takes))) {
        const bool is_function = dtype_widened(gives) == gives && is_inexact(step->op, takes);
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
