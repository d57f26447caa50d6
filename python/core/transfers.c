/* Making arrays, and moving elements between them and contiguous buffers of the host. */
#include "core.h"

static PyObject *create(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_device *device = NULL;
    vkern_dtype dtype = VKERN_F32;
    array_shape shape;
    vkern_array *made = NULL;
    return PyArg_ParseTuple(arguments, "O&O&O&", to_device, &device, to_dtype, &dtype, to_shape,
                            &shape) &&
                   CALL(vkern_array_create(device, dtype, shape.ndim, shape.lengths, &made))
               ? wrap_array(made)
               : NULL;
}

static PyObject *from_host(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_device *device = NULL;
    vkern_dtype dtype = VKERN_F32;
    array_shape shape;
    Py_buffer host;
    if (!PyArg_ParseTuple(arguments, "O&O&O&y*", to_device, &device, to_dtype, &dtype, to_shape,
                          &shape, &host))
        return NULL;
    vkern_array *made = NULL;
    size_t bytes = vkern_dtype_size(dtype);
    for (int i = 0; i < shape.ndim; i++)
        bytes *= shape.lengths[i];
    if (bytes != (size_t)host.len)
        PyErr_SetString(PyExc_ValueError, "the buffer is not as large as the array");
    const bool is_made =
        bytes == (size_t)host.len &&
        CALL(vkern_array_from_host(device, dtype, shape.ndim, shape.lengths, host.buf, &made));
    PyBuffer_Release(&host);
    return is_made ? wrap_array(made) : NULL;
}

static PyObject *upload(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_array *target = NULL;
    Py_buffer host;
    if (!PyArg_ParseTuple(arguments, "O&y*", to_target, &target, &host))
        return NULL;
    const bool is_written = CALL(vkern_array_write(target, host.buf, (size_t)host.len));
    PyBuffer_Release(&host);
    return NONE_IF(is_written);
}

static PyObject *download(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *source = NULL;
    Py_buffer host;
    if (!PyArg_ParseTuple(arguments, "O&w*", to_array, &source, &host))
        return NULL;
    const bool is_read =
        wait_for_array(source) && CALL(vkern_array_read(source, host.buf, (size_t)host.len));
    PyBuffer_Release(&host);
    return NONE_IF(is_read);
}

enum { MAX_NESTING = 64 }; /* as in NumPy */

static bool collect_leaves(PyObject *object, int depth, PyObject *leaves) {
    if (PyFloat_Check(object) || PyLong_Check(object) || PyComplex_CheckExact(object))
        return true;
    const bool is_list = PyList_Check(object);
    if (!is_list && !PyTuple_Check(object))
        return PyList_Append(leaves, object) == 0;
    if (depth == MAX_NESTING) {
        PyErr_SetString(PyExc_ValueError,
                        "sequences are nested past the maximum number of dimensions");
        return false;
    }
    for (Py_ssize_t i = 0; i < (is_list ? PyList_Size : PyTuple_Size)(object); i++)
        if (!collect_leaves((is_list ? PyList_GetItem : PyTuple_GetItem)(object, i), depth + 1,
                            leaves))
            return false;
    return true;
}

/* What nested lists and tuples hold besides Python's numbers. A loop in Python would take longer
 * than their conversion. */
static PyObject *leaves_but_numbers(PyObject *Py_UNUSED(module), PyObject *data) {
    PyObject *leaves = PyList_New(0);
    if (leaves && !collect_leaves(data, 0, leaves))
        Py_CLEAR(leaves);
    return leaves;
}

/* The leading fields of DLPack's DLTensor and DLManagedTensorVersioned. */
typedef struct dlpack_tensor {
    void *data;
    int32_t device_kind, device_index, ndim;
    uint8_t type_code, type_bits;
} dlpack_tensor;

typedef struct dlpack_versioned {
    uint32_t major, minor;
    void *context, *deleter;
    uint64_t flags;
    dlpack_tensor tensor;
} dlpack_versioned;

enum { DLPACK_UNSIGNED = 1, DLPACK_BFLOAT = 4 };
enum { DLPACK_IS_COPIED = 2 };

/* NULL if the capsule is of an earlier version, or of a later one. */
static dlpack_versioned *versioned_in(PyObject *capsule) {
    if (!PyCapsule_IsValid(capsule, "dltensor_versioned"))
        return NULL;
    dlpack_versioned *versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    return versioned->major == 1 ? versioned : NULL;
}

/* NumPy sets this flag only if it copies the data itself, which would be a second time. */
static PyObject *mark_copied(PyObject *Py_UNUSED(module), PyObject *capsule) {
    dlpack_versioned *versioned = versioned_in(capsule);
    if (versioned)
        versioned->flags |= DLPACK_IS_COPIED;
    return Py_NewRef(Py_None);
}

/* NumPy makes and opens DLPack's capsules for us, and lacks bfloat16. So that passes through it as
 * uint16. Returns whether the capsule held the one type, and now says that it holds the other. */
static PyObject *relabel(PyObject *capsule, uint8_t old_code, uint8_t new_code) {
    dlpack_versioned *versioned = versioned_in(capsule);
    dlpack_tensor *tensor = versioned ? &versioned->tensor : NULL;
    if (PyCapsule_IsValid(capsule, "dltensor"))
        tensor = PyCapsule_GetPointer(capsule, "dltensor");
    const bool has_old_type = tensor && tensor->type_code == old_code && tensor->type_bits == 16;
    if (has_old_type)
        tensor->type_code = new_code;
    return PyBool_FromLong(has_old_type);
}

static PyObject *disguise_bfloat16(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return relabel(capsule, DLPACK_BFLOAT, DLPACK_UNSIGNED);
}

static PyObject *reveal_bfloat16(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return relabel(capsule, DLPACK_UNSIGNED, DLPACK_BFLOAT);
}

PyMethodDef transfer_functions[] = {
    {"create", create, METH_VARARGS, NULL},
    {"from_host", from_host, METH_VARARGS, NULL},
    {"upload", upload, METH_VARARGS, NULL},
    {"download", download, METH_VARARGS, NULL},
    {"leaves_but_numbers", leaves_but_numbers, METH_O, NULL},
    {"mark_copied", mark_copied, METH_O, NULL},
    {"disguise_bfloat16", disguise_bfloat16, METH_O, NULL},
    {"reveal_bfloat16", reveal_bfloat16, METH_O, NULL},
    {0},
};
