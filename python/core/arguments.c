/* Python's objects as types, shapes, axes, arrays and outputs. */
#include "core.h"

PyTypeObject *array_class;

static PyObject **dtypes; /* by their numbers, which start at 1, and then NULL */
static PyObject *axis_error;

PyObject *configure(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *arrays = NULL, *types = NULL, *error = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!O", &PyType_Type, &arrays, &PyDict_Type, &types, &error))
        return NULL;
    dtypes = PyMem_Calloc((size_t)PyDict_Size(types) + 2, sizeof(PyObject *));
    if (!dtypes)
        return PyErr_NoMemory();
    for (int dtype = 1; vkern_dtype_size((vkern_dtype)dtype) > 0; dtype++) {
        dtypes[dtype] = PyMapping_GetItemString(types, vkern_dtype_name((vkern_dtype)dtype));
        if (!dtypes[dtype])
            return NULL;
    }
    array_class = (PyTypeObject *)Py_NewRef(arrays);
    axis_error = Py_NewRef(error);
    return Py_NewRef(Py_None);
}

int position_of(PyObject *string, const char *const *names) {
    for (int i = 0; names[i] && PyUnicode_Check(string); i++)
        if (PyUnicode_CompareWithASCIIString(string, names[i]) == 0)
            return i;
    return -1;
}

PyObject *dtype_object(vkern_dtype dtype) {
    return Py_NewRef(dtypes[dtype]);
}

bool find_dtype(PyObject *object, vkern_dtype *dtype) {
    for (int i = 1; dtypes[i]; i++)
        if (dtypes[i] == object) {
            *dtype = (vkern_dtype)i;
            return true;
        }
    return false;
}

int to_dtype(PyObject *object, vkern_dtype *dtype) {
    if (find_dtype(object, dtype))
        return true;
    PyErr_Format(PyExc_TypeError, "%R is not one of vkern's types", object);
    return false;
}

int to_bytes(PyObject *object, bytes *borrowed) {
    char *data = NULL;
    Py_ssize_t size = 0;
    if (object != Py_None && PyBytes_AsStringAndSize(object, &data, &size) < 0)
        return false;
    *borrowed = (bytes){data, (size_t)size};
    return true;
}

bool check_ndim(Py_ssize_t ndim) {
    if (ndim > VKERN_MAX_DIMS)
        PyErr_Format(PyExc_ValueError, "an array has at most %d axes, and this would have %zd",
                     VKERN_MAX_DIMS, ndim);
    return ndim <= VKERN_MAX_DIMS;
}

int to_shape(PyObject *object, array_shape *shape) {
    const Py_ssize_t ndim = PyTuple_Size(object);
    if (ndim < 0 || !check_ndim(ndim))
        return false;
    shape->ndim = (int)ndim;
    for (int axis = 0; axis < ndim; axis++) {
        const Py_ssize_t length =
            PyNumber_AsSsize_t(PyTuple_GetItem(object, axis), PyExc_ValueError);
        if (length < 0) {
            if (!PyErr_Occurred())
                PyErr_Format(PyExc_ValueError, "shape %R has a negative length", object);
            return false;
        }
        shape->lengths[axis] = (size_t)length;
    }
    return true;
}

PyObject *shape_object(int ndim, const size_t *lengths) {
    PyObject *shape = PyTuple_New(ndim);
    for (int axis = 0; shape && axis < ndim; axis++) {
        PyObject *length = PyLong_FromSize_t(lengths[axis]);
        if (!length || PyTuple_SetItem(shape, axis, length) < 0)
            Py_CLEAR(shape);
    }
    return shape;
}

bool read_axis(PyObject *object, int ndim, int *axis) {
    const Py_ssize_t given = PyNumber_AsSsize_t(object, NULL);
    if (given == -1 && PyErr_Occurred())
        return false;
    if (given >= -ndim && given < ndim) {
        *axis = (int)(given < 0 ? given + ndim : given);
        return true;
    }
    PyObject *error = PyObject_CallFunction(axis_error, "ni", given, ndim);
    if (error)
        PyErr_SetObject(axis_error, error);
    Py_XDECREF(error);
    return false;
}

static bool read_tuple_of_axes(PyObject *tuple, int ndim, axis_list *axes) {
    unsigned taken = 0;
    axes->count = 0;
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
        int axis = 0;
        if (!read_axis(PyTuple_GetItem(tuple, i), ndim, &axis))
            return false;
        if (taken >> axis & 1) {
            PyErr_Format(PyExc_ValueError, "axis %d is named twice in %R", axis, tuple);
            return false;
        }
        taken |= 1U << axis;
        axes->axes[axes->count++] = axis;
    }
    return true;
}

bool read_axes(PyObject *object, int ndim, axis_list *axes) {
    if (!PyTuple_Check(object) && !PyList_Check(object)) {
        axes->count = 1;
        return read_axis(object, ndim, &axes->axes[0]);
    }
    PyObject *tuple = PySequence_Tuple(object);
    const bool is_read = tuple && read_tuple_of_axes(tuple, ndim, axes);
    Py_XDECREF(tuple);
    return is_read;
}

int to_array(PyObject *object, const vkern_array **array) {
    if (!check_array(object) || !may_use_library())
        return false;
    *array = ((array_object *)object)->array;
    return true;
}

int to_target(PyObject *object, vkern_array **array) {
    if (!to_array(object, (const vkern_array **)array))
        return false;
    if (((array_object *)object)->is_read_only) {
        PyErr_SetString(PyExc_ValueError, "the destination is read-only; copy it first");
        return false;
    }
    return true;
}

int to_output(PyObject *object, output *out) {
    *out = (output){object == Py_None ? NULL : object, NULL};
    return !out->object || to_target(object, &out->array);
}

PyObject *output_object(const output *out) {
    return out->object ? Py_NewRef(out->object) : wrap_array(out->array);
}

int to_optional_array(PyObject *object, const vkern_array **array) {
    *array = NULL;
    return object == Py_None || to_array(object, array);
}

const vkern_array **read_arrays(PyObject *tuple, array_reader *read, size_t *count) {
    *count = (size_t)PyTuple_Size(tuple);
    const vkern_array **arrays = PyMem_Calloc(*count + 1, sizeof(const vkern_array *));
    if (!arrays)
        PyErr_NoMemory();
    for (size_t i = 0; arrays && i < *count; i++)
        if (!read(PyTuple_GetItem(tuple, (Py_ssize_t)i), &arrays[i])) {
            PyMem_Free(arrays);
            return NULL;
        }
    return arrays;
}
