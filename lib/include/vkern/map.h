/* Elementwise operations, alone or fused into one kernel. docs/elementwise.md gives each one's
 * types, special values and accuracy.
 *
 * Operands broadcast and promote by NumPy's rules, and any view is read as it lies. */
#ifndef VKERN_MAP_H
#define VKERN_MAP_H

#include <vkern/array.h>

/* An operation's name in an expression is its name here in lower case, as in floordiv(a,b). */
typedef enum vkern_op {
    VKERN_OP_ADD = 1,
    VKERN_OP_SUB = 2,
    VKERN_OP_MUL = 3,
    VKERN_OP_DIV = 4,
    VKERN_OP_POW = 5,
    VKERN_OP_FLOORDIV = 6,
    VKERN_OP_MOD = 7, /* has the sign of the divisor */
    VKERN_OP_NEG = 8,
    VKERN_OP_SQUARE = 9,
    VKERN_OP_RECIPROCAL = 10,
    VKERN_OP_ABS = 11,
    VKERN_OP_SIGN = 12,
    VKERN_OP_COPYSIGN = 13,
    VKERN_OP_NEXTAFTER = 14,
    VKERN_OP_MINIMUM = 15,
    VKERN_OP_MAXIMUM = 16,
    VKERN_OP_CLAMP = 17, /* of x, low, high */
    VKERN_OP_WHERE = 18, /* of a condition, x, y */
    VKERN_OP_FLOOR = 19,
    VKERN_OP_CEIL = 20,
    VKERN_OP_TRUNC = 21,
    VKERN_OP_ROUND = 22, /* ties go to even */

    VKERN_OP_EQ = 23,
    VKERN_OP_NE = 24,
    VKERN_OP_LT = 25,
    VKERN_OP_LE = 26,
    VKERN_OP_GT = 27,
    VKERN_OP_GE = 28,
    VKERN_OP_ISNAN = 29,
    VKERN_OP_ISINF = 30,
    VKERN_OP_ISFINITE = 31,
    VKERN_OP_SIGNBIT = 32,
    VKERN_OP_AND = 33,
    VKERN_OP_OR = 34,
    VKERN_OP_XOR = 35,
    VKERN_OP_NOT = 36,

    VKERN_OP_BITAND = 37,
    VKERN_OP_BITOR = 38,
    VKERN_OP_BITXOR = 39,
    VKERN_OP_BITNOT = 40,
    VKERN_OP_SHL = 41,
    VKERN_OP_SHR = 42,

    VKERN_OP_SIN = 43,
    VKERN_OP_COS = 44,
    VKERN_OP_TAN = 45,
    VKERN_OP_ASIN = 46,
    VKERN_OP_ACOS = 47,
    VKERN_OP_ATAN = 48,
    VKERN_OP_ATAN2 = 49,
    VKERN_OP_SINH = 50,
    VKERN_OP_COSH = 51,
    VKERN_OP_TANH = 52,
    VKERN_OP_ASINH = 53,
    VKERN_OP_ACOSH = 54,
    VKERN_OP_ATANH = 55,
    VKERN_OP_EXP = 56,
    VKERN_OP_EXP2 = 57,
    VKERN_OP_EXPM1 = 58,
    VKERN_OP_LOG = 59,
    VKERN_OP_LOG2 = 60,
    VKERN_OP_LOG10 = 61,
    VKERN_OP_LOG1P = 62,
    VKERN_OP_LOGADDEXP = 63,
    VKERN_OP_SQRT = 64,
    VKERN_OP_RSQRT = 65,
    VKERN_OP_HYPOT = 66,
    VKERN_OP_ERF = 67,

    VKERN_OP_REAL = 68,
    VKERN_OP_IMAG = 69,
    VKERN_OP_CONJ = 70,
    VKERN_OP_ANGLE = 71,
    VKERN_OP_COMPLEX = 72, /* of the real part and the imaginary */

    VKERN_OP_GELU = 73, /* x times the normal distribution up to x */
    VKERN_OP_ERFC = 74  /* 1 - erf(x), without the cancellation */
} vkern_op;

/* Such as "floordiv", and how many operands it takes; NULL and 0 for a value that is no op. */
VKERN_API const char *vkern_op_name(vkern_op op);
VKERN_API int vkern_op_arity(vkern_op op);

typedef struct vkern_lazy vkern_lazy; /* see lazy.h */

typedef enum vkern_operand_kind {
    VKERN_OPERAND_ARRAY = 1,
    VKERN_OPERAND_LAZY = 2,
    VKERN_OPERAND_BOOL = 3,
    VKERN_OPERAND_INTEGER = 4,
    VKERN_OPERAND_REAL = 5,
    VKERN_OPERAND_COMPLEX = 6,
    VKERN_OPERAND_UNSIGNED = 7 /* an integer, which may be 2^63 or more */
} vkern_operand_kind;

/* An array or a scalar, as the functions below make it. It owns nothing, and will never grow.
 *
 * A scalar takes the type of the arrays beside it if that is of its kind or a higher one, as
 * Python's numbers do in NumPy; an integer that does not fit is VKERN_ERROR_OVERFLOW. With `dtype`
 * set, it promotes like an array of that type. If that is floating, it is rounded to it first. */
typedef struct vkern_operand {
    vkern_operand_kind kind;
    vkern_dtype dtype;
    const vkern_array *array;
    vkern_lazy *lazy;
    int64_t integer; /* or a bool, or the bits of an unsigned one */
    double real, imag;
} vkern_operand;

VKERN_API vkern_operand vkern_of_array(const vkern_array *array);
VKERN_API vkern_operand vkern_of_lazy(vkern_lazy *lazy);
VKERN_API vkern_operand vkern_of_bool(bool value);
VKERN_API vkern_operand vkern_of_integer(int64_t value);
VKERN_API vkern_operand vkern_of_unsigned(uint64_t value);
VKERN_API vkern_operand vkern_of_real(double value);
VKERN_API vkern_operand vkern_of_complex(double real, double imag);

/* One operation. To work in place, pass an operand as the output too. Some operand, or else the
 * output, must be an array. */
VKERN_API vkern_status vkern_map(vkern_op op, const vkern_operand *operands, size_t count,
                                 vkern_array **out);

/* vkern_map of VKERN_OP_ADD. */
VKERN_API vkern_status vkern_add(const vkern_array *a, const vkern_array *b, vkern_array **out);

#define VKERN_FUSE_MAX_ARRAYS 6
#define VKERN_FUSE_MAX_SCALARS 8 /* a c128 counts twice */
#define VKERN_FUSE_MAX_STEPS 32  /* operations and casts, those that promotion adds too */

/* Many operations as one kernel, with the bits that they would give one by one.
 *
 * The expression is nested calls, such as "maximum(add(mul(a,b),s0),f32(c))". The arrays among the
 * operands are a to f, in order, and the scalars s0 to s7. A type's name casts. Terms that end in
 * "/" are t0, t1 and so on in what follows them: "sub(a,b)/mul(t0,t0)". */
VKERN_API vkern_status vkern_fuse(const char *expression, const vkern_operand *operands,
                                  size_t count, vkern_array **out);

/* Copies bits exactly, in any type. An allocated result is row-major, so the copy of a transposed
 * view is the transposed array. */
VKERN_API vkern_status vkern_copy(const vkern_array *source, vkern_array **out);

/* To a floating type it rounds to the nearest. From one to an integer it rounds toward zero and
 * saturates, and NaN gives 0. Between integers it wraps. From complex it takes the real part. */
VKERN_API vkern_status vkern_cast(const vkern_array *source, vkern_dtype dtype, vkern_array **out);

/* target[...] = source, which is broadcast and cast as needed. */
VKERN_API vkern_status vkern_assign(vkern_operand source, vkern_array *target);

/* Sets every element. An integer array takes only a value that it can hold exactly. */
VKERN_API vkern_status vkern_fill(vkern_array *array, double value);

/* An array whose elements are all one scalar, which is cast as by vkern_assign. */
VKERN_API vkern_status vkern_full(vkern_device *device, vkern_dtype dtype, int ndim,
                                  const size_t *shape, vkern_operand value, vkern_array **out);

/* start + i * step for i below count, from two scalars. It is computed in i64 if both are integers,
 * else in f64 where the device has that, and then cast. */
VKERN_API vkern_status vkern_arange(vkern_device *device, vkern_dtype dtype, size_t count,
                                    vkern_operand start, vkern_operand step, vkern_array **out);

#endif
