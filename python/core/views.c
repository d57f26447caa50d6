/* Views. These calls take no lock, and so keep the GIL. */
#include "core.h"

PyObject *permuted(PyObject *array, PyObject *order) {
    const vkern_array *base = NULL;
    axis_list axes = {0};
    if (!to_array(array, &base) ||
        (order != Py_None && !read_axes(order, array_ndim(array), &axes)))
        return NULL;
    if (order != Py_None && axes.count != array_ndim(array))
        return PyErr_Format(PyExc_ValueError, "axes is %R, and the array has %d axes", order,
                            array_ndim(array));
    vkern_array *view = NULL;
    return succeeded(vkern_array_transpose(base, order == Py_None ? NULL : axes.axes, &view))
               ? wrap_view(view, array)
               : NULL;
}

static PyObject *transpose(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *self = NULL, *order = NULL;
    return PyArg_ParseTuple(arguments, "OO", &self, &order) ? permuted(self, order) : NULL;
}

/* A shape of `count` elements, in which a length of -1 stands for what the others leave. */
static bool read_new_shape(PyObject *lengths, size_t count, array_shape *shape) {
    const Py_ssize_t ndim = PyTuple_Size(lengths);
    if (ndim < 0 || !check_ndim(ndim))
        return false;
    shape->ndim = (int)ndim;
    size_t *open = NULL;
    double product = 1; /* It cannot wrap, and is exact wherever it matters. */
    for (int axis = 0; axis < ndim; axis++) {
        const Py_ssize_t length =
            PyNumber_AsSsize_t(PyTuple_GetItem(lengths, axis), PyExc_ValueError);
        if (length == -1 && PyErr_Occurred())
            return false;
        shape->lengths[axis] = (size_t)length;
        if (length == -1 && !open)
            open = &shape->lengths[axis];
        else
            product *= length < 0 ? NAN : (double)length;
    }
    if (open) {
        *open = product > 0 ? (size_t)((double)count / product) : 0;
        product *= product > 0 ? (double)*open : NAN;
    }
    if (product != (double)count)
        PyErr_Format(PyExc_ValueError, "cannot reshape an array of size %zu into shape %R", count,
                     lengths);
    return product == (double)count;
}

PyObject *reshaped(PyObject *array, PyObject *lengths) {
    array_shape shape;
    const vkern_array *base = NULL;
    if (!to_array(array, &base) || !read_new_shape(lengths, array_count(array), &shape))
        return NULL;
    vkern_array *view = NULL;
    const vkern_status status = vkern_array_reshape(base, shape.ndim, shape.lengths, &view);
    if (status == VKERN_ERROR_SHAPE)
        return Py_NewRef(Py_None);
    return succeeded(status) ? wrap_view(view, array) : NULL;
}

static PyObject *reshape(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *self = NULL, *lengths = NULL;
    return PyArg_ParseTuple(arguments, "OO", &self, &lengths) ? reshaped(self, lengths) : NULL;
}

static PyObject *broadcast(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *base = NULL;
    array_shape shape;
    vkern_array *view = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O&", to_array, &base, to_shape, &shape) ||
        !succeeded(vkern_array_broadcast(base, shape.ndim, shape.lengths, &view)))
        return NULL;
    PyObject *wrapped = wrap_array(view);
    if (wrapped)
        ((array_object *)wrapped)->is_read_only = true;
    return wrapped;
}

static PyObject *part(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *self = NULL;
    int is_imaginary = 0;
    const vkern_array *base = NULL;
    vkern_array *view = NULL;
    return PyArg_ParseTuple(arguments, "Op", &self, &is_imaginary) && to_array(self, &base) &&
                   succeeded((is_imaginary ? vkern_array_imag : vkern_array_real)(base, &view))
               ? wrap_view(view, self)
               : NULL;
}

static PyObject *reinterpret(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *self = NULL;
    vkern_dtype dtype = VKERN_F32;
    const vkern_array *base = NULL;
    vkern_array *view = NULL;
    return PyArg_ParseTuple(arguments, "OO&", &self, to_dtype, &dtype) && to_array(self, &base) &&
                   succeeded(vkern_array_reinterpret(base, dtype, &view))
               ? wrap_view(view, self)
               : NULL;
}

/* The last two axes, which have one length, become one. */
static PyObject *diagonal(PyObject *Py_UNUSED(module), PyObject *self) {
    const vkern_array *base = NULL;
    if (!to_array(self, &base))
        return NULL;
    const int ndim = array_ndim(self) - 1;
    const size_t *lengths = vkern_array_shape(base);
    if (ndim < 1 || lengths[ndim] != lengths[ndim - 1])
        return PyErr_Format(PyExc_ValueError, "the last two axes must have one length");
    ptrdiff_t strides[VKERN_MAX_DIMS];
    memcpy(strides, vkern_array_strides(base), (size_t)ndim * sizeof *strides);
    strides[ndim - 1] += vkern_array_strides(base)[ndim];
    vkern_array *view = NULL;
    return succeeded(vkern_array_view(base, 0, ndim, lengths, strides, &view))
               ? wrap_view(view, self)
               : NULL;
}

static PyObject *broadcast_shapes(PyObject *Py_UNUSED(module), PyObject *shapes) {
    array_shape common = {0}, each;
    for (Py_ssize_t i = 0; i < PyTuple_Size(shapes); i++)
        if (!to_shape(PyTuple_GetItem(shapes, i), &each) ||
            !succeeded(
                vkern_shape_broadcast(each.ndim, each.lengths, &common.ndim, common.lengths)))
            return NULL;
    return shape_object(common.ndim, common.lengths);
}

PyMethodDef view_functions[] = {
    {"diagonal", diagonal, METH_O, NULL},
    {"transpose", transpose, METH_VARARGS, NULL},
    {"reshape", reshape, METH_VARARGS, NULL},
    {"broadcast", broadcast, METH_VARARGS, NULL},
    {"broadcast_shapes", broadcast_shapes, METH_VARARGS, NULL},
    {"part", part, METH_VARARGS, NULL},
    {"reinterpret", reinterpret, METH_VARARGS, NULL},
    {0},
};
