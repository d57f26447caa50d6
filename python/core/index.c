/* Moving elements by indices and by masks. */
#include "core.h"

static PyObject *concatenate(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple = NULL;
    int axis = 0;
    if (!PyArg_ParseTuple(arguments, "O!i", &PyTuple_Type, &tuple, &axis))
        return NULL;
    size_t count = 0;
    const vkern_array **arrays = read_arrays(tuple, to_array, &count);
    vkern_array *made = NULL;
    const bool is_joined = arrays && CALL(vkern_concatenate(arrays, count, axis, &made));
    PyMem_Free(arrays);
    return is_joined ? wrap_array(made) : NULL;
}

static PyObject *roll(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *x = NULL;
    array_shape given = {0};
    if (!PyArg_ParseTuple(arguments, "O&O&", to_array, &x, to_shape, &given))
        return NULL;
    ptrdiff_t shifts[VKERN_MAX_DIMS];
    for (int axis = 0; axis < VKERN_MAX_DIMS; axis++)
        shifts[axis] = (ptrdiff_t)given.lengths[axis];
    vkern_array *made = NULL;
    return CALL(vkern_roll(x, shifts, &made)) ? wrap_array(made) : NULL;
}

static PyObject *ravel_indices(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple = NULL;
    array_shape shape;
    if (!PyArg_ParseTuple(arguments, "O!O&", &PyTuple_Type, &tuple, to_shape, &shape))
        return NULL;
    if (PyTuple_Size(tuple) != shape.ndim)
        return PyErr_Format(PyExc_ValueError, "each axis needs one array of indices");
    size_t count = 0;
    const vkern_array **indices = read_arrays(tuple, to_array, &count);
    vkern_array *made = NULL;
    const bool is_made = indices && CALL(vkern_ravel_indices(indices, shape.lengths, count, &made));
    PyMem_Free(indices);
    return is_made ? wrap_array(made) : NULL;
}

static PyObject *gather(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *array = NULL, *indices = NULL;
    int axis = 0, is_along = 0;
    vkern_array *made = NULL;
    return PyArg_ParseTuple(arguments, "O&O&ip", to_array, &array, to_array, &indices, &axis,
                            &is_along) &&
                   CALL((is_along ? vkern_gather_along : vkern_gather)(array, indices, axis, &made))
               ? wrap_array(made)
               : NULL;
}

static PyObject *scatter(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_array *target = NULL;
    const vkern_array *indices = NULL, *values = NULL;
    int axis = 0, adds = 0;
    return NONE_IF(PyArg_ParseTuple(arguments, "O&O&O&ip", to_target, &target, to_array, &indices,
                                    to_array, &values, &axis, &adds) &&
                   CALL((adds ? vkern_scatter_add : vkern_scatter)(values, indices, axis, target)));
}

static PyObject *one_hot(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *indices = NULL;
    Py_ssize_t classes = 0;
    vkern_dtype dtype = VKERN_F32;
    vkern_array *made = NULL;
    return PyArg_ParseTuple(arguments, "O&nO&", to_array, &indices, &classes, to_dtype, &dtype) &&
                   CALL(vkern_one_hot(indices, (size_t)classes, dtype, &made))
               ? wrap_array(made)
               : NULL;
}

/* The three calls below wait inside the library. Waiting for earlier work first heeds Ctrl-C. */

static PyObject *nonzero(PyObject *Py_UNUSED(module), PyObject *object) {
    const vkern_array *array = NULL;
    vkern_array *made = NULL;
    return to_array(object, &array) && wait_for_device(vkern_array_device(array)) &&
                   CALL(vkern_nonzero(array, &made))
               ? wrap_array(made)
               : NULL;
}

static PyObject *mask_read(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *array = NULL, *mask = NULL;
    vkern_array *made = NULL;
    return PyArg_ParseTuple(arguments, "O&O&", to_array, &array, to_array, &mask) &&
                   wait_for_device(vkern_array_device(array)) &&
                   CALL(vkern_mask_read(array, mask, &made))
               ? wrap_array(made)
               : NULL;
}

static PyObject *mask_write(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_array *target = NULL;
    const vkern_array *mask = NULL, *values = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", to_target, &target, to_array, &mask, to_array,
                          &values))
        return NULL;
    const bool must_count =
        vkern_array_ndim(values) > vkern_array_ndim(target) - vkern_array_ndim(mask) &&
        vkern_array_ndim(values) > 0 && vkern_array_shape(values)[0] != 1;
    return NONE_IF((!must_count || wait_for_device(vkern_array_device(target))) &&
                   CALL(vkern_mask_write(values, mask, target)));
}

PyMethodDef index_functions[] = {
    {"concatenate", concatenate, METH_VARARGS, NULL},
    {"roll", roll, METH_VARARGS, NULL},
    {"ravel_indices", ravel_indices, METH_VARARGS, NULL},
    {"gather", gather, METH_VARARGS, NULL},
    {"scatter", scatter, METH_VARARGS, NULL},
    {"one_hot", one_hot, METH_VARARGS, NULL},
    {"nonzero", nonzero, METH_O, NULL},
    {"mask_read", mask_read, METH_VARARGS, NULL},
    {"mask_write", mask_write, METH_VARARGS, NULL},
    {0},
};
