/* Quantized weights. */
#include "core.h"

DEFINE_HANDLE(quantized)

#define RESULT(parsed, call) ((parsed) && CALL(call) ? wrap_array(made) : NULL)

static PyObject *quantize(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *weight = NULL;
    int bits = 0, block = 0;
    vkern_quantized *made = NULL;
    return PyArg_ParseTuple(arguments, "O&ii", to_array, &weight, &bits, &block) &&
                   CALL(vkern_quantize(weight, bits, block, &made))
               ? wrap_quantized(made)
               : NULL;
}

static PyObject *quantized_info(PyObject *Py_UNUSED(module), PyObject *handle) {
    vkern_quantized *quantized = NULL;
    vkern_quantized_info of = VKERN_QUANTIZED_INFO_INIT;
    if (!to_quantized(handle, &quantized) || !CALL(vkern_quantized_get_info(quantized, &of)))
        return NULL;
    return Py_BuildValue("NiiN", dtype_object(of.dtype), (int)of.bits, (int)of.block,
                         shape_object(2, (size_t[]){of.rows, of.columns}));
}

static PyObject *dequantize(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_quantized *quantized = NULL;
    const vkern_array *indices = NULL;
    vkern_array *made = NULL;
    return RESULT(
        PyArg_ParseTuple(arguments, "O&O&", to_quantized, &quantized, to_optional_array, &indices),
        vkern_dequantize(quantized, indices, &made));
}

static PyObject *quantized_dense(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_quantized *weight = NULL;
    const vkern_array *x = NULL, *bias = NULL;
    vkern_activation activation = VKERN_ACTIVATION_NONE;
    vkern_array *made = NULL;
    return RESULT(PyArg_ParseTuple(arguments, "O&O&O&O&", to_array, &x, to_quantized, &weight,
                                   to_optional_array, &bias, to_activation, &activation),
                  vkern_quantized_dense(x, weight, bias, activation, &made));
}

static PyObject *quantized_arrays(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_quantized *quantized = NULL;
    const char *name = NULL;
    vkern_weights *weights = NULL;
    PyObject *arrays = PyArg_ParseTuple(arguments, "O&s", to_quantized, &quantized, &name) &&
                               CALL(vkern_weights_create(&weights)) &&
                               CALL(vkern_weights_add_quantized(weights, name, quantized))
                           ? weights_object(weights)
                           : NULL;
    vkern_weights_release(weights);
    return arrays;
}

static PyObject *find_quantized(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *arrays = NULL;
    const char *name = NULL;
    vkern_quantized *made = NULL;
    vkern_weights *weights = PyArg_ParseTuple(arguments, "O!s", &PyDict_Type, &arrays, &name)
                                 ? read_weights(arrays, false)
                                 : NULL;
    PyObject *handle = weights && CALL(vkern_weights_find_quantized(weights, name, &made))
                           ? wrap_quantized(made)
                           : NULL;
    vkern_weights_release(weights);
    return handle;
}

PyMethodDef quantized_functions[] = {
    {"quantize", quantize, METH_VARARGS, NULL},
    {"quantized_info", quantized_info, METH_O, NULL},
    {"dequantize", dequantize, METH_VARARGS, NULL},
    {"quantized_dense", quantized_dense, METH_VARARGS, NULL},
    {"quantized_arrays", quantized_arrays, METH_VARARGS, NULL},
    {"find_quantized", find_quantized, METH_VARARGS, NULL},
    {0},
};
