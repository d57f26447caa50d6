/* Python's operators. What is not a plain case goes to the package, through Array._operate. */
#include "core.h"

static PyObject *operate_in_package(const char *name, PyObject *left, PyObject *right,
                                    PyObject *out) {
    return ask_package("_operate", Py_BuildValue("sOOO", name, left, right, out));
}

static PyObject *binary(vkern_op op, PyObject *left, PyObject *right, PyObject *out) {
    PyObject *result = try_elementwise(op, (PyObject *[]){left, right}, 2, out);
    return needs_package(result) ? operate_in_package(vkern_op_name(op), left, right, out) : result;
}

static PyObject *unary(vkern_op op, PyObject *self) {
    return check_array(self) ? try_elementwise(op, &self, 1, Py_None) : NULL;
}

#define DEFINE_BINARY(name, op)                                                                    \
    static PyObject *name(PyObject *left, PyObject *right) {                                       \
        return binary(op, left, right, Py_None);                                                   \
    }                                                                                              \
    static PyObject *name##_in_place(PyObject *left, PyObject *right) {                            \
        return binary(op, left, right, left);                                                      \
    }

DEFINE_BINARY(add, VKERN_OP_ADD)
DEFINE_BINARY(subtract, VKERN_OP_SUB)
DEFINE_BINARY(multiply, VKERN_OP_MUL)
DEFINE_BINARY(divide, VKERN_OP_DIV)
DEFINE_BINARY(floor_divide, VKERN_OP_FLOORDIV)
DEFINE_BINARY(modulo, VKERN_OP_MOD)
DEFINE_BINARY(bit_and, VKERN_OP_BITAND)
DEFINE_BINARY(bit_or, VKERN_OP_BITOR)
DEFINE_BINARY(bit_xor, VKERN_OP_BITXOR)
DEFINE_BINARY(shift_left, VKERN_OP_SHL)
DEFINE_BINARY(shift_right, VKERN_OP_SHR)

static PyObject *negate(PyObject *self) {
    return unary(VKERN_OP_NEG, self);
}

static PyObject *absolute(PyObject *self) {
    return unary(VKERN_OP_ABS, self);
}

static PyObject *invert(PyObject *self) {
    return unary(VKERN_OP_BITNOT, self);
}

static bool is_floating(vkern_dtype dtype) {
    return dtype != VKERN_BOOL && !strchr("iu", vkern_dtype_name(dtype)[0]);
}

/* As in NumPy, three common exponents take a cheaper operation. Any other gives VKERN_OP_POW. */
static vkern_op operation_for_power(PyObject *base, PyObject *exponent) {
    if (!is_array(base) || array_dtype(base) == VKERN_BOOL)
        return VKERN_OP_POW;
    const bool is_real = PyFloat_CheckExact(exponent);
    int overflow = 0;
    const double value = is_real ? PyFloat_AsDouble(exponent)
                         : PyLong_CheckExact(exponent)
                             ? (double)PyLong_AsLongAndOverflow(exponent, &overflow)
                             : 0;
    if (!is_floating(array_dtype(base)))
        return value == 2 && !is_real ? VKERN_OP_SQUARE : VKERN_OP_POW;
    return value == 2                 ? VKERN_OP_SQUARE
           : value == 0.5             ? VKERN_OP_SQRT
           : value == -1 && !overflow ? VKERN_OP_RECIPROCAL
                                      : VKERN_OP_POW;
}

static PyObject *raise_to(PyObject *base, PyObject *exponent, PyObject *modulus, PyObject *out) {
    if (modulus != Py_None)
        return Py_NewRef(Py_NotImplemented);
    const vkern_op op = operation_for_power(base, exponent);
    PyObject *result = op == VKERN_OP_POW ? NULL : try_elementwise(op, &base, 1, out);
    return needs_package(result) ? binary(VKERN_OP_POW, base, exponent, out) : result;
}

static PyObject *power(PyObject *base, PyObject *exponent, PyObject *modulus) {
    return raise_to(base, exponent, modulus, Py_None);
}

static PyObject *power_in_place(PyObject *base, PyObject *exponent, PyObject *modulus) {
    return raise_to(base, exponent, modulus, base);
}

static PyObject *matmul(PyObject *left, PyObject *right) {
    PyObject *result =
        is_array(left) && is_array(right) ? matrix_product(left, right, NULL, Py_None) : NULL;
    return needs_package(result) ? operate_in_package("matmul", left, right, Py_None) : result;
}

static PyObject *matmul_in_place(PyObject *left, PyObject *right) {
    return operate_in_package("matmul", left, right, left);
}

static PyObject *compare(PyObject *left, PyObject *right, int relation) {
    static const vkern_op ops[] = {
        [Py_LT] = VKERN_OP_LT, [Py_LE] = VKERN_OP_LE, [Py_EQ] = VKERN_OP_EQ,
        [Py_NE] = VKERN_OP_NE, [Py_GT] = VKERN_OP_GT, [Py_GE] = VKERN_OP_GE,
    };
    return binary(ops[relation], left, right, Py_None);
}

#define BOTH_SLOTS(id, name) SLOT(Py_nb_##id, name), SLOT(Py_nb_inplace_##id, name##_in_place)

static PyType_Slot slots[] = {
    BOTH_SLOTS(add, add),
    BOTH_SLOTS(subtract, subtract),
    BOTH_SLOTS(multiply, multiply),
    BOTH_SLOTS(true_divide, divide),
    BOTH_SLOTS(floor_divide, floor_divide),
    BOTH_SLOTS(remainder, modulo),
    BOTH_SLOTS(power, power),
    BOTH_SLOTS(and, bit_and),
    BOTH_SLOTS(or, bit_or),
    BOTH_SLOTS(xor, bit_xor),
    BOTH_SLOTS(lshift, shift_left),
    BOTH_SLOTS(rshift, shift_right),
    BOTH_SLOTS(matrix_multiply, matmul),
    SLOT(Py_nb_negative, negate),
    SLOT(Py_nb_absolute, absolute),
    SLOT(Py_nb_invert, invert),
    SLOT(Py_tp_richcompare, compare),
    {0},
};

PyType_Spec operators_spec = {
    "vkern._core.Operators", sizeof(PyObject), 0,
    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
