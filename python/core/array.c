/* The base of the package's Array: its handles, and what is known without computing. */
#include "core.h"

bool is_array(PyObject *object) {
    return Py_TYPE(object) == array_class;
}

bool check_array(PyObject *object) {
    if (!is_array(object))
        PyErr_Format(PyExc_TypeError, "expected a vkern.Array, and got %R", Py_TYPE(object));
    return is_array(object);
}

static void release_handles(vkern_array *array, vkern_lazy *lazy) {
    if (is_forked() || !enter_library())
        return;
    vkern_array_release(array);
    vkern_lazy_release(lazy);
    leave_library(VKERN_OK);
}

static PyObject *wrap(vkern_array *array, vkern_lazy *lazy) {
    array_object *self = (array_object *)PyType_GenericAlloc(array_class, 0);
    if (!self) {
        release_handles(array, lazy);
        return NULL;
    }
    self->array = array;
    self->lazy = lazy;
    return &self->base;
}

PyObject *wrap_array(vkern_array *array) {
    return wrap(array, NULL);
}

PyObject *wrap_lazy(vkern_lazy *lazy) {
    return wrap(NULL, lazy);
}

/* A view of a read-only array is read-only. */
PyObject *wrap_view(vkern_array *view, PyObject *base) {
    PyObject *wrapped = wrap_array(view);
    if (wrapped)
        ((array_object *)wrapped)->is_read_only = ((array_object *)base)->is_read_only;
    return wrapped;
}

PyObject *wrap_borrowed(const vkern_array *array) {
    vkern_array *own = NULL;
    return CALL(vkern_array_reinterpret(array, vkern_array_dtype(array), &own)) ? wrap_array(own)
                                                                                : NULL;
}

static PyObject *refuse_new(PyTypeObject *Py_UNUSED(type), PyObject *Py_UNUSED(arguments),
                            PyObject *Py_UNUSED(keywords)) {
    return PyErr_Format(PyExc_TypeError, "arrays are made by vkern.asarray, vkern.zeros and so on");
}

static void array_dealloc(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    release_handles(((array_object *)object)->array, ((array_object *)object)->lazy);
    (__extension__(freefunc) PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

vkern_dtype array_dtype(PyObject *array) {
    const array_object *self = (array_object *)array;
    return self->array ? vkern_array_dtype(self->array) : vkern_lazy_dtype(self->lazy);
}

int array_ndim(PyObject *array) {
    const array_object *self = (array_object *)array;
    return self->array ? vkern_array_ndim(self->array) : vkern_lazy_ndim(self->lazy);
}

static const size_t *array_lengths(PyObject *array) {
    const array_object *self = (array_object *)array;
    return self->array ? vkern_array_shape(self->array) : vkern_lazy_shape(self->lazy);
}

size_t array_count(PyObject *array) {
    size_t count = 1;
    for (int axis = 0; axis < array_ndim(array); axis++)
        count *= array_lengths(array)[axis];
    return count;
}

static PyObject *get_dtype(PyObject *self, void *Py_UNUSED(unused)) {
    return dtype_object(array_dtype(self));
}

static PyObject *get_ndim(PyObject *self, void *Py_UNUSED(unused)) {
    return PyLong_FromLong(array_ndim(self));
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(unused)) {
    return shape_object(array_ndim(self), array_lengths(self));
}

static PyObject *get_size(PyObject *self, void *Py_UNUSED(unused)) {
    return PyLong_FromSize_t(array_count(self));
}

static PyObject *get_strides(PyObject *self, void *Py_UNUSED(unused)) {
    const vkern_array *array = NULL;
    PyObject *strides = to_array(self, &array) ? PyTuple_New(array_ndim(self)) : NULL;
    for (int axis = 0; strides && axis < array_ndim(self); axis++) {
        PyObject *bytes = PyLong_FromSsize_t(vkern_array_strides(array)[axis] *
                                             (ptrdiff_t)vkern_dtype_size(array_dtype(self)));
        if (!bytes || PyTuple_SetItem(strides, axis, bytes) < 0)
            Py_CLEAR(strides);
    }
    return strides;
}

static PyObject *get_transposed(PyObject *self, void *Py_UNUSED(unused)) {
    return permuted(self, Py_None);
}

static PyObject *get_device(PyObject *object, void *Py_UNUSED(unused)) {
    const array_object *self = (array_object *)object;
    return device_object(self->array ? vkern_array_device(self->array)
                                     : vkern_lazy_device(self->lazy));
}

static PyGetSetDef attributes[] = {
    {"dtype", get_dtype, NULL, "The type of the elements.", NULL},
    {"ndim", get_ndim, NULL, "The number of axes.", NULL},
    {"shape", get_shape, NULL, "The length of each axis.", NULL},
    {"size", get_size, NULL, "The number of elements.", NULL},
    {"device", get_device, NULL, "The GPU that holds the elements.", NULL},
    {"strides", get_strides, NULL, "The bytes from one element to the next along each axis.", NULL},
    {"T", get_transposed, NULL, "A view with the axes reversed.", NULL},
    {0},
};

static PyType_Slot slots[] = {
    SLOT(Py_tp_new, refuse_new),
    SLOT(Py_tp_dealloc, array_dealloc),
    SLOT(Py_mp_subscript, array_subscript),
    SLOT(Py_mp_ass_subscript, array_assign_subscript),
    {Py_tp_getset, attributes},
    {0},
};

PyType_Spec array_spec = {"vkern._core.ArrayBase", sizeof(array_object), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
