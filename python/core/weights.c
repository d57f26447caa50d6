/* Dictionaries of arrays in safetensors files. */
#include "core.h"

static bool add_item(vkern_weights *weights, PyObject *item, bool is_target) {
    const char *name = NULL;
    PyObject *object = NULL;
    vkern_array *array = NULL;
    return PyArg_ParseTuple(item, "sO;the names of arrays must be strings", &name, &object) &&
           (is_target ? to_target(object, &array)
                      : to_array(object, (const vkern_array **)&array)) &&
           CALL(vkern_weights_add(weights, name, array));
}

vkern_weights *read_weights(PyObject *arrays, bool are_targets) {
    PyObject *items = PyDict_Items(arrays); /* Other threads may change the dictionary meanwhile. */
    vkern_weights *weights = NULL;
    bool is_well = items && CALL(vkern_weights_create(&weights));
    for (Py_ssize_t i = 0; is_well && i < PyList_Size(items); i++)
        is_well = add_item(weights, PyList_GetItem(items, i), are_targets);
    Py_XDECREF(items);
    if (!is_well)
        vkern_weights_release(weights);
    return is_well ? weights : NULL;
}

PyObject *weights_object(const vkern_weights *weights) {
    PyObject *arrays = PyDict_New();
    for (size_t i = 0; arrays && i < vkern_weights_count(weights); i++) {
        PyObject *name = PyUnicode_FromString(vkern_weights_name(weights, i));
        PyObject *array = name ? wrap_borrowed(vkern_weights_array(weights, i)) : NULL;
        if (!array || PyDict_SetItem(arrays, name, array) < 0)
            Py_CLEAR(arrays);
        Py_XDECREF(array);
        Py_XDECREF(name);
    }
    return arrays;
}

static vkern_status save_to(const char *path, vkern_weights *weights) {
    return vkern_weights_save(weights, path);
}

static PyObject *save_or_restore(PyObject *arguments,
                                 vkern_status (*act)(const char *path, vkern_weights *weights)) {
    PyObject *path = NULL, *arrays = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O!", PyUnicode_FSConverter, &path, &PyDict_Type, &arrays))
        return NULL;
    const char *file = PyBytes_AsString(path);
    vkern_weights *weights = read_weights(arrays, act != save_to);
    const bool is_well = weights && CALL(act(file, weights));
    vkern_weights_release(weights);
    Py_DECREF(path);
    return NONE_IF(is_well);
}

static PyObject *save_weights(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return save_or_restore(arguments, save_to);
}

static PyObject *restore_weights(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return save_or_restore(arguments, vkern_weights_restore);
}

static PyObject *restore_strictly(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return save_or_restore(arguments, vkern_weights_restore_strictly);
}

static PyObject *load_weights(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_device *device = NULL;
    PyObject *path = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O&", to_device, &device, PyUnicode_FSConverter, &path))
        return NULL;
    const char *file = PyBytes_AsString(path);
    vkern_weights *weights = NULL;
    PyObject *arrays =
        CALL(vkern_weights_load(device, file, &weights)) ? weights_object(weights) : NULL;
    vkern_weights_release(weights);
    Py_DECREF(path);
    return arrays;
}

PyMethodDef weight_functions[] = {
    {"save_weights", save_weights, METH_VARARGS, NULL},
    {"load_weights", load_weights, METH_VARARGS, NULL},
    {"restore_weights", restore_weights, METH_VARARGS, NULL},
    {"restore_strictly", restore_strictly, METH_VARARGS, NULL},
    {0},
};
