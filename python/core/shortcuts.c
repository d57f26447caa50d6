/* A function or method of the package whose plain cases run here, without a Python frame. All other
 * cases, and those that the library refuses, go to the Python function that it wraps. */
#include "core.h"

#include <structmember.h>

typedef struct shortcut shortcut;

/* Returns NULL with no exception if the case is not plain. The first argument is there. */
typedef PyObject *attempt(const shortcut *self, PyObject *arguments, PyObject *keywords);

struct shortcut {
    PyObject base;
    PyObject *general, *dict;
    attempt *try_plain;
    vkern_op op;
    vkern_reduction reduction;
    bool is_method;
};

bool needs_package(const PyObject *result) {
    if (!result &&
        (PyErr_ExceptionMatches(PyExc_TypeError) || PyErr_ExceptionMatches(PyExc_ValueError) ||
         PyErr_ExceptionMatches(PyExc_OverflowError)))
        PyErr_Clear();
    return !result && !PyErr_Occurred();
}

PyObject *ask_package(const char *name, PyObject *arguments) {
    /* A new string each time would crowd Python's cache of methods. */
    PyObject *interned = arguments ? PyUnicode_InternFromString(name) : NULL;
    PyObject *function = interned ? PyObject_GetAttr((PyObject *)array_class, interned) : NULL;
    PyObject *result = function ? PyObject_CallObject(function, arguments) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(interned);
    Py_XDECREF(arguments);
    return result;
}

/* Fills in the values of these keywords. False if there is any other. */
static bool read_keywords(PyObject *keywords, const char *const *names, PyObject **values) {
    PyObject *name = NULL, *value = NULL;
    for (Py_ssize_t next = 0; keywords && PyDict_Next(keywords, &next, &name, &value);) {
        const int position = position_of(name, names);
        if (position < 0)
            return false;
        values[position] = value;
    }
    return true;
}

static const char *const only_out[] = {"out", NULL};

static PyObject *try_map(const shortcut *self, PyObject *arguments, PyObject *keywords) {
    const Py_ssize_t count = PyTuple_Size(arguments);
    PyObject *out = Py_None, *objects[MAX_OPERANDS] = {0};
    if (count != vkern_op_arity(self->op) || !read_keywords(keywords, only_out, &out))
        return NULL;
    for (Py_ssize_t i = 0; i < count; i++)
        objects[i] = PyTuple_GetItem(arguments, i);
    return try_elementwise(self->op, objects, (size_t)count, out);
}

static PyObject *try_reduce(const shortcut *self, PyObject *arguments, PyObject *keywords) {
    static const char *const names[] = {"axis", "keepdims", "out", NULL};
    const Py_ssize_t count = PyTuple_Size(arguments);
    PyObject *values[] = {count == 2 ? PyTuple_GetItem(arguments, 1) : Py_None, Py_False, Py_None};
    const int positional = count == 2;
    if (count > 2 || !read_keywords(keywords, names + positional, values + positional) ||
        !PyBool_Check(values[1]))
        return NULL;
    vkern_reduce_options options = VKERN_REDUCE_OPTIONS_INIT;
    options.keepdims = values[1] == Py_True;
    return reduced(PyTuple_GetItem(arguments, 0), self->reduction, values[0], options, values[2]);
}

static PyObject *try_matmul(const shortcut *Py_UNUSED(self), PyObject *arguments,
                            PyObject *keywords) {
    PyObject *out = Py_None;
    return PyTuple_Size(arguments) == 2 && read_keywords(keywords, only_out, &out)
               ? matrix_product(PyTuple_GetItem(arguments, 0), PyTuple_GetItem(arguments, 1), NULL,
                                out)
               : NULL;
}

static PyObject *try_astype(const shortcut *Py_UNUSED(self), PyObject *arguments,
                            PyObject *keywords) {
    PyObject *array = PyTuple_GetItem(arguments, 0);
    vkern_dtype dtype = VKERN_F32;
    return !keywords && PyTuple_Size(arguments) == 2 && is_array(array) &&
                   find_dtype(PyTuple_GetItem(arguments, 1), &dtype)
               ? converted(array, dtype)
               : NULL;
}

/* Calls `view` with an array and its integers, which may come as one tuple or one by one. */
static PyObject *try_view(PyObject *(*view)(PyObject *, PyObject *), PyObject *arguments,
                          PyObject *keywords) {
    const Py_ssize_t count = PyTuple_Size(arguments);
    if (keywords || count < 2)
        return NULL;
    PyObject *second = PyTuple_GetItem(arguments, 1);
    PyObject *integers = count == 2 && PyTuple_Check(second)
                             ? Py_NewRef(second)
                             : PyTuple_GetSlice(arguments, 1, count);
    PyObject *result = integers ? view(PyTuple_GetItem(arguments, 0), integers) : NULL;
    Py_XDECREF(integers);
    if (result == Py_None)
        Py_CLEAR(result);
    return result;
}

/* Only the methods take integers one by one. */
static PyObject *try_reshape(const shortcut *self, PyObject *arguments, PyObject *keywords) {
    return self->is_method || PyTuple_Size(arguments) == 2 ? try_view(reshaped, arguments, keywords)
                                                           : NULL;
}

static PyObject *try_transpose(const shortcut *self, PyObject *arguments, PyObject *keywords) {
    return self->is_method || PyTuple_Size(arguments) == 2 ? try_view(permuted, arguments, keywords)
                                                           : NULL;
}

/* Shortcut(general, kind, detail), where the detail is the name of an op or of a reduction, or for
 * a view whether it is the method. */
static PyObject *shortcut_new(PyTypeObject *type, PyObject *arguments,
                              PyObject *Py_UNUSED(keywords)) {
    static const char *const kinds[] = {"map",     "reduce",    "matmul", "astype",
                                        "reshape", "transpose", NULL};
    static attempt *const attempts[] = {try_map,    try_reduce,  try_matmul,
                                        try_astype, try_reshape, try_transpose};
    PyObject *general = NULL, *kind = NULL, *detail = NULL;
    if (!PyArg_ParseTuple(arguments, "OOO", &general, &kind, &detail))
        return NULL;
    const int position = position_of(kind, kinds);
    if (position < 0)
        return PyErr_Format(PyExc_ValueError, "%R names no shortcut", kind);
    shortcut *self = (shortcut *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->general = Py_NewRef(general);
    self->try_plain = attempts[position];
    self->is_method = detail == Py_True;
    if ((self->try_plain == try_map && !to_op(detail, &self->op)) ||
        (self->try_plain == try_reduce && !to_reduction(detail, &self->reduction)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void shortcut_dealloc(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    Py_XDECREF(((shortcut *)self)->general);
    Py_XDECREF(((shortcut *)self)->dict);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *shortcut_call(PyObject *object, PyObject *arguments, PyObject *keywords) {
    const shortcut *self = (shortcut *)object;
    PyObject *result = PyTuple_Size(arguments) ? self->try_plain(self, arguments, keywords) : NULL;
    return needs_package(result) ? PyObject_Call(self->general, arguments, keywords) : result;
}

/* Python skips this where a method is called at once. */
static PyObject *shortcut_bind(PyObject *self, PyObject *instance, PyObject *Py_UNUSED(owner)) {
    if (!instance || instance == Py_None)
        return Py_NewRef(self);
    PyObject *types = PyImport_ImportModule("types");
    PyObject *bound = types ? PyObject_CallMethod(types, "MethodType", "OO", self, instance) : NULL;
    Py_XDECREF(types);
    return bound;
}

static PyObject *shortcut_repr(PyObject *self) {
    return PyObject_Repr(((shortcut *)self)->general);
}

/* Like any function, it is pickled by its name. */
static PyObject *shortcut_reduce(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return PyObject_GetAttrString(self, "__qualname__");
}

static PyMethodDef methods[] = {{"__reduce__", shortcut_reduce, METH_NOARGS, NULL}, {0}};

static PyMemberDef members[] = {
    {"__dictoffset__", T_PYSSIZET, offsetof(shortcut, dict), READONLY, NULL},
    {0},
};

static PyGetSetDef attributes[] = {{"__dict__", PyObject_GenericGetDict, NULL, NULL, NULL}, {0}};

static PyType_Slot slots[] = {
    SLOT(Py_tp_new, shortcut_new),
    SLOT(Py_tp_dealloc, shortcut_dealloc),
    SLOT(Py_tp_call, shortcut_call),
    SLOT(Py_tp_descr_get, shortcut_bind),
    SLOT(Py_tp_repr, shortcut_repr),
    {Py_tp_methods, methods},
    {Py_tp_members, members},
    {Py_tp_getset, attributes},
    {0},
};

PyType_Spec shortcut_spec = {
    "vkern._core.Shortcut", sizeof(shortcut), 0,
    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_METHOD_DESCRIPTOR, slots};
