/* The base of the package's Array: its handle, and its attributes. */
#include "core.h"

bool is_array(PyObject *object) {
    return Py_TYPE(object) == array_class;
}

bool check_array(PyObject *object) {
    if (!is_array(object))
        PyErr_Format(PyExc_TypeError, "expected a vkern.Array, and got %R", Py_TYPE(object));
    return is_array(object);
}

/* Releasing an array waits for nothing, and the package's devices stay open, so the GIL is kept. */
static void release_handle(vkern_array *array) {
    if (!is_forked())
        vkern_array_release(array);
}

PyObject *wrap_array(vkern_array *array) {
    array_object *self = (array_object *)PyType_GenericAlloc(array_class, 0);
    if (self)
        self->array = array;
    else
        release_handle(array);
    return (PyObject *)self;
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
    release_handle(((array_object *)object)->array);
    (__extension__(freefunc) PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

static const vkern_array *handle_of(PyObject *array) {
    return ((array_object *)array)->array;
}

vkern_dtype array_dtype(PyObject *array) {
    return vkern_array_dtype(handle_of(array));
}

int array_ndim(PyObject *array) {
    return vkern_array_ndim(handle_of(array));
}

size_t array_count(PyObject *array) {
    return vkern_array_count(handle_of(array));
}

static PyObject *get_dtype(PyObject *self, void *Py_UNUSED(unused)) {
    return dtype_object(array_dtype(self));
}

static PyObject *get_ndim(PyObject *self, void *Py_UNUSED(unused)) {
    return PyLong_FromLong(array_ndim(self));
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(unused)) {
    return shape_object(array_ndim(self), vkern_array_shape(handle_of(self)));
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
    return device_object(vkern_array_device(handle_of(object)));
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
