/* The module vkern._core, which python/vkern/_core.pyi describes. */
#include "core.h"

static PyMethodDef own_functions[] = {
    {"configure", configure, METH_VARARGS, NULL},
    {0},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "vkern._core",
                                        .m_size = -1, .m_methods = own_functions};

static bool add_functions(PyObject *module) {
    PyMethodDef *const tables[] = {
        device_functions,    measure_functions,   elementwise_functions,
        view_functions,      transfer_functions,  reduction_functions,
        index_functions,     subscript_functions, fft_functions,
        weight_functions,    nn_functions,        attention_functions,
        quantized_functions, training_functions,  NULL,
    };
    for (PyMethodDef *const *table = tables; *table; table++)
        if (PyModule_AddFunctions(module, *table) < 0)
            return false;
    return true;
}

/* The module owns the class that is returned. */
static PyObject *add_class(PyObject *module, PyType_Spec *spec, PyObject *base) {
    PyObject *type = PyType_FromSpecWithBases(spec, base);
    const bool is_added = type && PyModule_AddType(module, (PyTypeObject *)type) == 0;
    Py_XDECREF(type);
    return is_added ? type : NULL;
}

static bool add_classes(PyObject *module) {
    PyObject *operators = add_class(module, &operators_spec, NULL);
    return operators && add_class(module, &array_spec, operators) &&
           add_class(module, &device_spec, NULL) && add_class(module, &shortcut_spec, NULL) &&
           add_class(module, &generator_spec, NULL);
}

static bool add_limit_error(PyObject *module) {
    PyObject *bases = PyTuple_Pack(2, PyExc_ValueError, PyExc_MemoryError);
    if (!bases)
        return false;
    limit_error = PyErr_NewExceptionWithDoc(
        "vkern.LimitError", "Past a limit of vkern, such as the size of an array.", bases, NULL);
    Py_DECREF(bases);
    return PyModule_AddObjectRef(module, "LimitError", limit_error) == 0;
}

static bool add_constants(PyObject *module) {
    return PyModule_AddIntConstant(module, "MAX_DIMS", VKERN_MAX_DIMS) == 0 &&
           PyModule_AddIntConstant(module, "DEFAULT_LANES", VKERN_DEFAULT_LANES) == 0 &&
           PyModule_AddStringConstant(module, "VERSION", vkern_version()) == 0;
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && !(add_functions(module) && add_classes(module) && add_limit_error(module) &&
                    add_constants(module)))
        Py_CLEAR(module);
    if (module)
        Py_AtExit(close_devices);
    return module;
}
