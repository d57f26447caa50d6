/* Indexing by integers, slices, None and an ellipsis. Any other key goes to the package. */
#include "core.h"

/* A key is one index or a tuple of them. */
static Py_ssize_t key_length(PyObject *key) {
    return PyTuple_Check(key) ? PyTuple_Size(key) : 1;
}

static PyObject *key_item(PyObject *key, Py_ssize_t i) {
    return PyTuple_Check(key) ? PyTuple_GetItem(key, i) : key;
}

typedef struct key_census {
    Py_ssize_t integers, slices, new_axes, ellipses, others;
} key_census;

static key_census count_indices(PyObject *key) {
    key_census census = {0};
    for (Py_ssize_t i = 0; i < key_length(key); i++) {
        PyObject *item = key_item(key, i);
        ++*(PyLong_CheckExact(item) ? &census.integers
            : PySlice_Check(item)   ? &census.slices
            : item == Py_None       ? &census.new_axes
            : item == Py_Ellipsis   ? &census.ellipses
                                    : &census.others);
    }
    return census;
}

static bool check_census(const key_census *census, int ndim) {
    if (census->ellipses > 1)
        PyErr_SetString(PyExc_IndexError, "an index can have only one ellipsis (...)");
    else if (census->integers + census->slices > ndim)
        PyErr_Format(PyExc_IndexError, "too many indices: the array has %d axes, and %zd are named",
                     ndim, census->integers + census->slices);
    else if (ndim - census->integers + census->new_axes > VKERN_MAX_DIMS)
        PyErr_Format(PyExc_IndexError, "an array has at most %d axes, and this index gives more",
                     VKERN_MAX_DIMS);
    else
        return true;
    return false;
}

/* A view in the making, which has passed the axes of its base before `axis`. */
typedef struct selection {
    const vkern_array *base;
    int axis;
    ptrdiff_t offset, strides[VKERN_MAX_DIMS];
    array_shape shape;
} selection;

static void append_axis(selection *view, size_t length, ptrdiff_t stride) {
    view->strides[view->shape.ndim] = stride;
    view->shape.lengths[view->shape.ndim++] = length;
}

static void keep_axes(selection *view, Py_ssize_t count) {
    for (; count > 0; count--, view->axis++)
        append_axis(view, vkern_array_shape(view->base)[view->axis],
                    vkern_array_strides(view->base)[view->axis]);
}

static bool select_along_axis(selection *view, PyObject *index) {
    const Py_ssize_t length = (Py_ssize_t)vkern_array_shape(view->base)[view->axis];
    const ptrdiff_t stride = vkern_array_strides(view->base)[view->axis];
    Py_ssize_t start = 0, stop = 0, step = 0;
    if (PySlice_Check(index)) {
        if (PySlice_Unpack(index, &start, &stop, &step) < 0)
            return false;
        const Py_ssize_t count = PySlice_AdjustIndices(length, &start, &stop, step);
        append_axis(view, (size_t)count, count > 1 ? stride * step : stride);
    } else {
        start = PyNumber_AsSsize_t(index, NULL);
        if (start < -length || start >= length) {
            PyErr_Format(PyExc_IndexError, "index %R is out of bounds for axis %d with size %zd",
                         index, view->axis, length);
            return false;
        }
        start += start < 0 ? length : 0;
    }
    view->offset += start * stride;
    view->axis++;
    return true;
}

static PyObject *select_view(PyObject *self, PyObject *key, const key_census *census) {
    selection view = {0};
    if (!to_array(self, &view.base) || !check_census(census, array_ndim(self)))
        return NULL;
    for (Py_ssize_t i = 0; i < key_length(key); i++) {
        PyObject *item = key_item(key, i);
        if (item == Py_None)
            append_axis(&view, 1, 0);
        else if (item == Py_Ellipsis)
            keep_axes(&view, array_ndim(self) - census->integers - census->slices);
        else if (!select_along_axis(&view, item))
            return NULL;
    }
    keep_axes(&view, array_ndim(self) - view.axis);
    vkern_array *made = NULL;
    return succeeded(vkern_array_view(view.base, view.offset, view.shape.ndim, view.shape.lengths,
                                      view.strides, &made))
               ? wrap_view(made, self)
               : NULL;
}

PyObject *array_subscript(PyObject *self, PyObject *key) {
    const key_census census = count_indices(key);
    if (census.others)
        return ask_package("_select", Py_BuildValue("OO", self, key));
    PyObject *view = select_view(self, key, &census);
    if (!view || array_ndim(view) > 0 || census.ellipses)
        return view;
    /* NumPy gives a scalar here, which later writes do not change. */
    PyObject *element = converted(view, array_dtype(view));
    Py_DECREF(view);
    return element;
}

static PyObject *try_assigning(PyObject *self, PyObject *key, PyObject *value) {
    const key_census census = count_indices(key);
    vkern_operand source;
    if (census.others || !read_plain_operand(value, &source))
        return NULL;
    PyObject *view = select_view(self, key, &census);
    vkern_array *target = NULL;
    if (view && !(to_target(view, &target) && CALL(vkern_assign(source, target))))
        Py_CLEAR(view);
    return view;
}

int array_assign_subscript(PyObject *self, PyObject *key, PyObject *value) {
    if (!value) {
        PyErr_SetString(PyExc_ValueError, "cannot delete the elements of an array");
        return -1;
    }
    PyObject *done = try_assigning(self, key, value);
    if (needs_package(done))
        done = ask_package("_assign", Py_BuildValue("OOO", self, key, value));
    Py_XDECREF(done);
    return done ? 0 : -1;
}

static PyObject *view_by_key(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *self = NULL, *key = NULL;
    if (!PyArg_ParseTuple(arguments, "OO", &self, &key))
        return NULL;
    const key_census census = count_indices(key);
    return census.others ? PyErr_Format(PyExc_IndexError, "%R selects no view", key)
                         : select_view(self, key, &census);
}

PyMethodDef subscript_functions[] = {
    {"view", view_by_key, METH_VARARGS, NULL},
    {0},
};
