/* Tapes, optimizers and recordings. */
#include "core.h"

DEFINE_HANDLE(tape)
DEFINE_HANDLE(optimizer)
DEFINE_HANDLE(recording)

static PyObject *set_trainable(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *array = NULL;
    int is_trainable = 0;
    return NONE_IF(PyArg_ParseTuple(arguments, "O&p", to_array, &array, &is_trainable) &&
                   CALL(vkern_array_set_trainable((vkern_array *)array, is_trainable)));
}

static PyObject *is_trainable(PyObject *Py_UNUSED(module), PyObject *object) {
    const vkern_array *array = NULL;
    return to_array(object, &array) ? PyBool_FromLong(vkern_array_is_trainable(array)) : NULL;
}

static PyObject *tape_follows(PyObject *Py_UNUSED(module), PyObject *object) {
    const vkern_array *array = NULL;
    return to_array(object, &array) ? PyBool_FromLong(vkern_tape_follows(array)) : NULL;
}

static PyObject *tape_begin(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    vkern_tape *made = NULL;
    return CALL(vkern_tape_begin(&made)) ? wrap_tape(made) : NULL;
}

static PyObject *tape_end(PyObject *Py_UNUSED(module), PyObject *handle) {
    vkern_tape *tape = NULL;
    if (to_tape(handle, &tape))
        vkern_tape_end(tape);
    return NONE_IF(tape);
}

static PyObject *tape_pause(PyObject *Py_UNUSED(module), PyObject *pauses) {
    (pauses == Py_True ? vkern_tape_pause : vkern_tape_resume)();
    return Py_NewRef(Py_None);
}

static PyObject *tape_watch(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_tape *tape = NULL;
    const vkern_array *array = NULL;
    return NONE_IF(PyArg_ParseTuple(arguments, "O&O&", to_tape, &tape, to_array, &array) &&
                   CALL(vkern_tape_watch(tape, array)));
}

/* It takes over the handles, even if it fails. */
static PyObject *list_of(vkern_array **arrays, size_t count) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; i < count; i++) {
        PyObject *array = wrap_array(arrays[i]);
        if (list && array)
            PyList_SetItem(list, (Py_ssize_t)i, array);
        else
            Py_XDECREF(array);
        if (!array)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *tape_gradients(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_tape *tape = NULL;
    const vkern_array *target = NULL, *seed = NULL;
    PyObject *tuple = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O!", to_tape, &tape, to_array, &target,
                          to_optional_array, &seed, &PyTuple_Type, &tuple))
        return NULL;
    size_t count = 0;
    const vkern_array **sources = read_arrays(tuple, to_array, &count);
    vkern_array **made = sources ? PyMem_Calloc(count + 1, sizeof(vkern_array *)) : NULL;
    PyObject *list = sources && !made ? PyErr_NoMemory() : NULL;
    if (made && CALL(vkern_tape_gradients(tape, target, seed, sources, count, made)))
        list = list_of(made, count);
    PyMem_Free(made);
    PyMem_Free(sources);
    return list;
}

/* The context is a function that gives a tuple with an array or None for each input. If it raises,
 * the exception is still set when the library returns. */
static vkern_status run_backward(void *context, const vkern_array *of_result,
                                 vkern_array **of_inputs) {
    const PyGILState_STATE state = enter_python();
    PyObject *given = wrap_borrowed(of_result);
    if (given) /* Other gradients may be this very memory. */
        ((array_object *)given)->is_read_only = true;
    PyObject *tuple = given ? PyObject_CallFunctionObjArgs(context, given, NULL) : NULL;
    size_t count = 0;
    const vkern_array **parts = tuple ? read_arrays(tuple, to_optional_array, &count) : NULL;
    vkern_status status = parts ? VKERN_OK : VKERN_ERROR_CANCELLED;
    for (size_t i = 0; i < count && status == VKERN_OK; i++)
        if (parts[i])
            status = vkern_array_reinterpret(parts[i], vkern_array_dtype(parts[i]), &of_inputs[i]);
    PyMem_Free(parts);
    Py_XDECREF(tuple);
    Py_XDECREF(given);
    leave_python(state);
    return status;
}

static void forget_backward(void *context) {
    const PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF((PyObject *)context);
    PyGILState_Release(state);
}

static PyObject *tape_custom(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple = NULL, *backward = NULL;
    const vkern_array *result = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O&O", &PyTuple_Type, &tuple, to_array, &result, &backward))
        return NULL;
    size_t count = 0;
    const vkern_array **inputs = read_arrays(tuple, to_array, &count);
    const bool is_noted =
        inputs && succeeded(vkern_tape_custom(inputs, count, result, run_backward,
                                              Py_NewRef(backward), forget_backward));
    PyMem_Free(inputs);
    return NONE_IF(is_noted);
}

static int to_settings(PyObject *tuple, vkern_optimizer_options *of) {
    *of = (vkern_optimizer_options)VKERN_OPTIMIZER_OPTIONS_INIT;
    return PyArg_ParseTuple(tuple, "dddddddO&d", &of->learning_rate, &of->momentum, &of->beta1,
                            &of->beta2, &of->alpha, &of->epsilon, &of->weight_decay, to_word,
                            &of->steps, &of->max_norm);
}

static PyObject *optimizer_create(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int kind = 0;
    PyObject *arrays = NULL;
    vkern_optimizer_options options;
    if (!PyArg_ParseTuple(arguments, "iO!O&", &kind, &PyDict_Type, &arrays, to_settings, &options))
        return NULL;
    vkern_weights *weights = read_weights(arrays, false);
    vkern_optimizer *made = NULL;
    const bool is_made = weights && CALL(vkern_optimizer_create((vkern_optimizer_kind)kind, weights,
                                                                &options, &made));
    vkern_weights_release(weights);
    return is_made ? wrap_optimizer(made) : NULL;
}

static PyObject *optimizer_set_weights(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_optimizer *optimizer = NULL;
    PyObject *arrays = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O!", to_optimizer, &optimizer, &PyDict_Type, &arrays))
        return NULL;
    vkern_weights *weights = read_weights(arrays, false);
    const bool is_set = weights && CALL(vkern_optimizer_set_weights(optimizer, weights));
    vkern_weights_release(weights);
    return NONE_IF(is_set);
}

static PyObject *optimizer_state(PyObject *Py_UNUSED(module), PyObject *handle) {
    vkern_optimizer *optimizer = NULL;
    return to_optimizer(handle, &optimizer) ? weights_object(vkern_optimizer_state(optimizer))
                                            : NULL;
}

static PyObject *optimizer_file(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_optimizer *optimizer = NULL;
    PyObject *path = NULL;
    int restores = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&p", to_optimizer, &optimizer, PyUnicode_FSConverter,
                          &path, &restores))
        return NULL;
    const char *file = PyBytes_AsString(path);
    vkern_weights *state = vkern_optimizer_state(optimizer);
    const bool is_well =
        CALL(restores ? vkern_weights_restore(file, state) : vkern_weights_save(state, file));
    Py_DECREF(path);
    return NONE_IF(is_well);
}

static PyObject *optimizer_get(PyObject *Py_UNUSED(module), PyObject *handle) {
    vkern_optimizer *optimizer = NULL;
    vkern_optimizer_options of = VKERN_OPTIMIZER_OPTIONS_INIT;
    return to_optimizer(handle, &optimizer) && CALL(vkern_optimizer_get_options(optimizer, &of))
               ? Py_BuildValue("dddddddKd", of.learning_rate, of.momentum, of.beta1, of.beta2,
                               of.alpha, of.epsilon, of.weight_decay, (unsigned long long)of.steps,
                               of.max_norm)
               : NULL;
}

static PyObject *optimizer_set(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_optimizer *optimizer = NULL;
    vkern_optimizer_options options;
    return NONE_IF(
        PyArg_ParseTuple(arguments, "O&O&", to_optimizer, &optimizer, to_settings, &options) &&
        CALL(vkern_optimizer_set_options(optimizer, &options)));
}

static int to_group(PyObject *tuple, vkern_group_options *of) {
    *of = (vkern_group_options)VKERN_GROUP_OPTIONS_INIT;
    return PyArg_ParseTuple(tuple, "ddddddd", &of->learning_rate, &of->momentum, &of->beta1,
                            &of->beta2, &of->alpha, &of->epsilon, &of->weight_decay);
}

static PyObject *group_add(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_optimizer *optimizer = NULL;
    PyObject *arrays = NULL;
    vkern_group_options options;
    if (!PyArg_ParseTuple(arguments, "O&O!O&", to_optimizer, &optimizer, &PyDict_Type, &arrays,
                          to_group, &options))
        return NULL;
    vkern_weights *members = read_weights(arrays, false);
    const bool is_added = members && CALL(vkern_optimizer_add_group(optimizer, members, &options));
    vkern_weights_release(members);
    return NONE_IF(is_added);
}

static PyObject *group_count(PyObject *Py_UNUSED(module), PyObject *handle) {
    vkern_optimizer *optimizer = NULL;
    size_t count = 0;
    return to_optimizer(handle, &optimizer) &&
                   CALL((count = vkern_optimizer_group_count(optimizer), VKERN_OK))
               ? PyLong_FromSize_t(count)
               : NULL;
}

static PyObject *group_get(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_optimizer *optimizer = NULL;
    Py_ssize_t group = 0;
    vkern_group_options of = VKERN_GROUP_OPTIONS_INIT;
    return PyArg_ParseTuple(arguments, "O&n", to_optimizer, &optimizer, &group) &&
                   CALL(vkern_optimizer_get_group(optimizer, (size_t)group, &of))
               ? Py_BuildValue("ddddddd", of.learning_rate, of.momentum, of.beta1, of.beta2,
                               of.alpha, of.epsilon, of.weight_decay)
               : NULL;
}

static PyObject *group_set(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_optimizer *optimizer = NULL;
    Py_ssize_t group = 0;
    vkern_group_options options;
    return NONE_IF(PyArg_ParseTuple(arguments, "O&nO&", to_optimizer, &optimizer, &group, to_group,
                                    &options) &&
                   CALL(vkern_optimizer_set_group(optimizer, (size_t)group, &options)));
}

static PyObject *optimizer_scale_loss(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_optimizer *optimizer = NULL;
    vkern_loss_scaling_options of = VKERN_LOSS_SCALING_OPTIONS_INIT;
    return NONE_IF(PyArg_ParseTuple(arguments, "O&dddL", to_optimizer, &optimizer, &of.scale,
                                    &of.growth, &of.backoff, &of.growth_interval) &&
                   CALL(vkern_optimizer_scale_loss(optimizer, &of)));
}

static PyObject *optimizer_report(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_optimizer *optimizer = NULL;
    int figure = 0;
    vkern_array *made = NULL;
    return PyArg_ParseTuple(arguments, "O&i", to_optimizer, &optimizer, &figure) &&
                   CALL(vkern_optimizer_report(optimizer, (vkern_optimizer_figure)figure, &made))
               ? wrap_array(made)
               : NULL;
}

/* The norm ends the list. */
static PyObject *clip_by_norm(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple = NULL;
    double max_norm = 0;
    if (!PyArg_ParseTuple(arguments, "O!d", &PyTuple_Type, &tuple, &max_norm))
        return NULL;
    size_t count = 0;
    const vkern_array **gradients = read_arrays(tuple, to_array, &count);
    vkern_array **made = gradients ? PyMem_Calloc(count + 1, sizeof(vkern_array *)) : NULL;
    PyObject *list = gradients && !made ? PyErr_NoMemory() : NULL;
    if (made && CALL(vkern_clip_by_norm(gradients, count, max_norm, made, &made[count])))
        list = list_of(made, count + 1);
    PyMem_Free(made);
    PyMem_Free(gradients);
    return list;
}

static PyObject *optimizer_step(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_optimizer *optimizer = NULL;
    PyObject *tuple = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O!", to_optimizer, &optimizer, &PyTuple_Type, &tuple))
        return NULL;
    size_t count = 0;
    const vkern_array **gradients = read_arrays(tuple, to_optional_array, &count);
    const bool has_stepped = gradients && CALL(vkern_optimizer_step(optimizer, gradients, count));
    PyMem_Free(gradients);
    return NONE_IF(has_stepped);
}

static PyObject *optimizer_minimize(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_optimizer *optimizer = NULL;
    vkern_tape *tape = NULL;
    const vkern_array *loss = NULL;
    return NONE_IF(PyArg_ParseTuple(arguments, "O&O&O&", to_optimizer, &optimizer, to_tape, &tape,
                                    to_array, &loss) &&
                   CALL(vkern_optimizer_minimize(optimizer, tape, loss)));
}

static PyObject *recording_begin(PyObject *Py_UNUSED(module), PyObject *object) {
    vkern_device *device = NULL;
    vkern_recording *made = NULL;
    return to_device(object, &device) && CALL(vkern_recording_begin(device, &made))
               ? wrap_recording(made)
               : NULL;
}

static PyObject *recording_end(PyObject *Py_UNUSED(module), PyObject *handle) {
    vkern_recording *recording = NULL;
    return NONE_IF(to_recording(handle, &recording) && CALL(vkern_recording_end(recording)));
}

static PyObject *recording_replay(PyObject *Py_UNUSED(module), PyObject *handle) {
    vkern_recording *recording = NULL;
    return NONE_IF(to_recording(handle, &recording) && CALL(vkern_recording_replay(recording)));
}

static PyObject *recording_uses(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_recording *recording = NULL;
    const vkern_array *array = NULL;
    unsigned uses = 0;
    return PyArg_ParseTuple(arguments, "O&O&", to_recording, &recording, to_array, &array) &&
                   CALL((uses = vkern_recording_uses(recording, array), VKERN_OK))
               ? PyLong_FromUnsignedLong(uses)
               : NULL;
}

PyMethodDef training_functions[] = {
    {"set_trainable", set_trainable, METH_VARARGS, NULL},
    {"is_trainable", is_trainable, METH_O, NULL},
    {"tape_follows", tape_follows, METH_O, NULL},
    {"tape_begin", tape_begin, METH_NOARGS, NULL},
    {"tape_end", tape_end, METH_O, NULL},
    {"tape_pause", tape_pause, METH_O, NULL},
    {"tape_watch", tape_watch, METH_VARARGS, NULL},
    {"tape_gradients", tape_gradients, METH_VARARGS, NULL},
    {"tape_custom", tape_custom, METH_VARARGS, NULL},
    {"optimizer_create", optimizer_create, METH_VARARGS, NULL},
    {"optimizer_set_weights", optimizer_set_weights, METH_VARARGS, NULL},
    {"optimizer_state", optimizer_state, METH_O, NULL},
    {"optimizer_file", optimizer_file, METH_VARARGS, NULL},
    {"optimizer_get", optimizer_get, METH_O, NULL},
    {"optimizer_set", optimizer_set, METH_VARARGS, NULL},
    {"optimizer_step", optimizer_step, METH_VARARGS, NULL},
    {"optimizer_minimize", optimizer_minimize, METH_VARARGS, NULL},
    {"optimizer_scale_loss", optimizer_scale_loss, METH_VARARGS, NULL},
    {"optimizer_report", optimizer_report, METH_VARARGS, NULL},
    {"group_add", group_add, METH_VARARGS, NULL},
    {"group_count", group_count, METH_O, NULL},
    {"group_get", group_get, METH_VARARGS, NULL},
    {"group_set", group_set, METH_VARARGS, NULL},
    {"clip_by_norm", clip_by_norm, METH_VARARGS, NULL},
    {"recording_begin", recording_begin, METH_O, NULL},
    {"recording_end", recording_end, METH_O, NULL},
    {"recording_replay", recording_replay, METH_O, NULL},
    {"recording_uses", recording_uses, METH_VARARGS, NULL},
    {0},
};
