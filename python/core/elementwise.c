/* Elementwise functions, casts and assignment. */
#include "core.h"

static bool read_unsigned(PyObject *object, vkern_operand *operand) {
    *operand = vkern_of_unsigned(PyLong_AsUnsignedLongLong(object));
    const bool fits = !PyErr_Occurred();
    PyErr_Clear();
    return fits;
}

/* Subclasses of Python's numbers are left out, since NumPy's scalars are some. */
bool read_plain_operand(PyObject *object, vkern_operand *operand) {
    int overflow = 0;
    if (is_array(object)) {
        *operand = vkern_of_array(((array_object *)object)->array);
    } else if (PyFloat_CheckExact(object)) {
        *operand = vkern_of_real(PyFloat_AsDouble(object));
    } else if (PyLong_CheckExact(object)) {
        *operand = vkern_of_integer(PyLong_AsLongLongAndOverflow(object, &overflow));
    } else if (PyBool_Check(object)) {
        *operand = vkern_of_bool(object == Py_True);
    } else if (PyComplex_CheckExact(object)) {
        *operand = vkern_of_complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
    } else {
        return false;
    }
    return !overflow || read_unsigned(object, operand);
}

int to_operand(PyObject *object, vkern_operand *operand) {
    vkern_dtype dtype = (vkern_dtype)0;
    if (PyTuple_Check(object) && !PyArg_ParseTuple(object, "OO&", &object, to_dtype, &dtype))
        return false;
    if (read_plain_operand(object, operand)) {
        operand->dtype = dtype ? dtype : operand->dtype;
        return true;
    }
    if (PyLong_CheckExact(object))
        PyErr_SetString(PyExc_OverflowError,
                        "a Python integer is out of bounds for int64 and uint64");
    else
        PyErr_Format(PyExc_TypeError, "expected an array or a number, and got %R", Py_TYPE(object));
    return false;
}

static PyObject *apply(vkern_op op, const vkern_operand *operands, size_t count,
                       vkern_array *target, PyObject *out) {
    return CALL(vkern_map(op, operands, count, &target))
               ? output_object(&(output){out == Py_None ? NULL : out, target})
               : NULL;
}

PyObject *try_elementwise(vkern_op op, PyObject *const *objects, size_t count, PyObject *out) {
    output result;
    if (!to_output(out, &result))
        return NULL;
    vkern_operand operands[MAX_OPERANDS];
    for (size_t i = 0; i < count; i++)
        if (!read_plain_operand(objects[i], &operands[i]))
            return NULL;
    return apply(op, operands, count, result.array, out);
}

int to_op(PyObject *object, vkern_op *op) {
    for (*op = VKERN_OP_ADD; PyUnicode_Check(object) && vkern_op_name(*op); ++*op)
        if (PyUnicode_CompareWithASCIIString(object, vkern_op_name(*op)) == 0)
            return true;
    PyErr_Format(PyExc_ValueError, "%R names no operation", object);
    return false;
}

static PyObject *map(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_op op = VKERN_OP_ADD;
    output out;
    vkern_operand operands[MAX_OPERANDS];
    if (!PyArg_ParseTuple(arguments, "O&O&O&|O&O&", to_op, &op, to_output, &out, to_operand,
                          &operands[0], to_operand, &operands[1], to_operand, &operands[2]))
        return NULL;
    return apply(op, operands, (size_t)PyTuple_Size(arguments) - 2, out.array, out.object);
}

PyObject *converted(PyObject *array, vkern_dtype dtype) {
    const vkern_array *source = NULL;
    vkern_array *made = NULL;
    return to_array(array, &source) && CALL(vkern_cast(source, dtype, &made)) ? wrap_array(made)
                                                                              : NULL;
}

static PyObject *cast(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *array = NULL;
    vkern_dtype dtype = VKERN_F32;
    return PyArg_ParseTuple(arguments, "OO&", &array, to_dtype, &dtype) ? converted(array, dtype)
                                                                        : NULL;
}

static PyObject *copy(PyObject *Py_UNUSED(module), PyObject *object) {
    const vkern_array *source = NULL;
    vkern_array *made = NULL;
    return to_array(object, &source) && CALL(vkern_copy(source, &made)) ? wrap_array(made) : NULL;
}

static PyObject *assign(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_array *target = NULL;
    vkern_operand source;
    return NONE_IF(PyArg_ParseTuple(arguments, "O&O&", to_target, &target, to_operand, &source) &&
                   CALL(vkern_assign(source, target)));
}

static PyObject *arange(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_device *device = NULL;
    vkern_dtype dtype = VKERN_F32;
    array_shape shape = {0};
    vkern_operand start, step;
    vkern_array *made = NULL;
    return PyArg_ParseTuple(arguments, "O&O&O&O&O&", to_device, &device, to_dtype, &dtype, to_shape,
                            &shape, to_operand, &start, to_operand, &step) &&
                   CALL(vkern_arange(device, dtype, shape.lengths[0], start, step, &made))
               ? wrap_array(made)
               : NULL;
}

static PyObject *promote(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_dtype a = VKERN_F32, b = VKERN_F32;
    return PyArg_ParseTuple(arguments, "O&O&", to_dtype, &a, to_dtype, &b)
               ? dtype_object(vkern_dtype_promote(a, b))
               : NULL;
}

PyMethodDef elementwise_functions[] = {
    {"map", map, METH_VARARGS, NULL},
    {"cast", cast, METH_VARARGS, NULL},
    {"copy", copy, METH_O, NULL},
    {"assign", assign, METH_VARARGS, NULL},
    {"arange", arange, METH_VARARGS, NULL},
    {"promote", promote, METH_VARARGS, NULL},
    {0},
};
