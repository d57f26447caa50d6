/* Attention. */
#include "core.h"

static PyObject *attention(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *q = NULL, *k = NULL, *v = NULL;
    vkern_attention_options of = VKERN_ATTENTION_OPTIONS_INIT;
    vkern_array *made = NULL;
    return PyArg_ParseTuple(arguments, "O&O&O&O&O&Ld", to_array, &q, to_array, &k, to_array, &v,
                            to_optional_array, &of.mask, to_optional_array, &of.length, &of.causal,
                            &of.scale) &&
                   CALL(vkern_attention(q, k, v, &of, &made))
               ? wrap_array(made)
               : NULL;
}

PyMethodDef attention_functions[] = {
    {"attention", attention, METH_VARARGS, NULL},
    {0},
};
