/* Transforms, their plans and their tuning. */
#include "core.h"

/* A tuple of the options' kind, inverse, norm, orthogonalize, overwrite_input, axes and lengths. */
static bool read_options(PyObject *request, PyObject *input, vkern_fft_options *options) {
    *options = (vkern_fft_options)VKERN_FFT_OPTIONS_INIT;
    int kind = 0, norm = 0;
    PyObject *named = NULL, *lengths = NULL;
    axis_list axes;
    if (!PyArg_ParseTuple(request, "ipiipOO!", &kind, &options->inverse, &norm,
                          &options->orthogonalize, &options->overwrite_input, &named, &PyTuple_Type,
                          &lengths) ||
        !read_axes(named, array_ndim(input), &axes))
        return false;
    options->kind = (vkern_fft_kind)kind;
    options->norm = (vkern_fft_norm)norm;
    options->overwrite_input &= !((array_object *)input)->is_read_only;
    options->axis_count = axes.count;
    for (int i = 0; i < axes.count; i++) {
        options->axes[i] = axes.axes[i];
        if (i < PyTuple_Size(lengths))
            options->lengths[i] = PyNumber_AsSsize_t(PyTuple_GetItem(lengths, i), NULL);
    }
    return !PyErr_Occurred();
}

typedef struct transform {
    const vkern_array *input;
    vkern_fft_options options;
    output out;
} transform;

static bool read_transform(PyObject *arguments, transform *of) {
    PyObject *request = NULL;
    return PyArg_ParseTuple(arguments, "O&O!O&", to_array, &of->input, &PyTuple_Type, &request,
                            to_output, &of->out) &&
           read_options(request, PyTuple_GetItem(arguments, 0), &of->options);
}

static PyObject *fft(PyObject *Py_UNUSED(module), PyObject *arguments) {
    transform of;
    return read_transform(arguments, &of) && CALL(vkern_fft(of.input, &of.options, &of.out.array))
               ? output_object(&of.out)
               : NULL;
}

static PyObject *fft_plan(PyObject *Py_UNUSED(module), PyObject *arguments) {
    transform of;
    vkern_fft_plan *plan = NULL;
    if (!read_transform(arguments, &of) ||
        !CALL(vkern_fft_plan_create(of.input, &of.options, of.out.array, &plan)))
        return NULL;
    vkern_fft_plan_info info = VKERN_FFT_PLAN_INFO_INIT;
    PyObject *facts = succeeded(vkern_fft_plan_get_info(plan, &info))
                          ? Py_BuildValue("ssKKK", info.problem, info.description,
                                          (unsigned long long)info.dispatches,
                                          (unsigned long long)info.scratch_bytes,
                                          (unsigned long long)info.table_bytes)
                          : NULL;
    vkern_fft_plan_release(plan);
    return facts;
}

static PyObject *fft_cache_info(PyObject *Py_UNUSED(module), PyObject *object) {
    vkern_device *device = NULL;
    vkern_fft_cache_info info = VKERN_FFT_CACHE_INFO_INIT;
    if (!to_device(object, &device) || !CALL(vkern_fft_cache_get_info(device, &info)))
        return NULL;
    return Py_BuildValue("KKKKKK", (unsigned long long)info.plans,
                         (unsigned long long)info.plan_limit, (unsigned long long)info.table_bytes,
                         (unsigned long long)info.table_limit_bytes, (unsigned long long)info.hits,
                         (unsigned long long)info.misses);
}

static PyObject *fft_limit_cache(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_device *device = NULL;
    long long plans = 0, bytes = 0;
    return NONE_IF(PyArg_ParseTuple(arguments, "O&LL", to_device, &device, &plans, &bytes) &&
                   CALL(vkern_fft_cache_set_limits(device, (uint64_t)plans, (uint64_t)bytes)));
}

static PyObject *fft_clear_cache(PyObject *Py_UNUSED(module), PyObject *object) {
    vkern_device *device = NULL;
    return NONE_IF(to_device(object, &device) && CALL(vkern_fft_cache_clear(device)));
}

static PyObject *fft_shift(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *array = NULL;
    PyObject *named = NULL;
    int undoes = 0;
    axis_list axes;
    output out;
    return PyArg_ParseTuple(arguments, "O&OpO&", to_array, &array, &named, &undoes, to_output,
                            &out) &&
                   read_axes(named, vkern_array_ndim(array), &axes) &&
                   CALL((undoes ? vkern_ifftshift : vkern_fftshift)(array, axes.count, axes.axes,
                                                                    &out.array))
               ? output_object(&out)
               : NULL;
}

static PyObject *fft_convolve(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *a = NULL, *b = NULL;
    PyObject *named = NULL;
    int mode = 0;
    axis_list axes;
    if (!PyArg_ParseTuple(arguments, "O&O&iO", to_array, &a, to_array, &b, &mode, &named) ||
        !read_axes(named, vkern_array_ndim(a), &axes))
        return NULL;
    vkern_convolve_options options = VKERN_CONVOLVE_OPTIONS_INIT;
    options.mode = (vkern_convolve_mode)mode;
    options.axis_count = axes.count;
    memcpy(options.axes, axes.axes, (size_t)axes.count * sizeof *axes.axes);
    vkern_array *made = NULL;
    return CALL(vkern_fft_convolve(a, b, &options, &made)) ? wrap_array(made) : NULL;
}

static PyObject *fft_real_view(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *spectrum = NULL;
    int axis = 0;
    Py_ssize_t length = 0;
    vkern_array *view = NULL;
    return PyArg_ParseTuple(arguments, "O&in", to_array, &spectrum, &axis, &length) &&
                   CALL(vkern_fft_real_view(spectrum, axis, (size_t)length, &view))
               ? wrap_view(view, PyTuple_GetItem(arguments, 0))
               : NULL;
}

static PyObject *fft_fast_length(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_ssize_t target = 0;
    int goes_up = 0;
    if (!PyArg_ParseTuple(arguments, "np", &target, &goes_up))
        return NULL;
    const size_t length =
        (goes_up ? vkern_fft_next_fast_length : vkern_fft_previous_fast_length)((size_t)target);
    return length > 0 || target == 0
               ? PyLong_FromSize_t(length)
               : PyErr_Format(PyExc_ValueError, "target is %zd, and must be from 0 to 2^48",
                              target);
}

static bool goes_on_without_a_signal(const vkern_tune_progress *Py_UNUSED(progress),
                                     void *is_interrupted) {
    if (!*(bool *)is_interrupted) {
        const PyGILState_STATE state = enter_python();
        *(bool *)is_interrupted = PyErr_CheckSignals() < 0;
        leave_python(state);
    }
    return !*(bool *)is_interrupted;
}

/* What a signal's handler has raised stands for the cancellation. */
static vkern_status tune_one(vkern_device *device, const char *problem, uint64_t trials) {
    bool is_interrupted = false;
    vkern_tune_options options = VKERN_TUNE_OPTIONS_INIT;
    options.trials = trials;
    options.progress = goes_on_without_a_signal;
    options.context = &is_interrupted;
    const vkern_status status = vkern_tune(device, &problem, 1, &options, NULL);
    return is_interrupted ? VKERN_OK : status;
}

static PyObject *tune(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_device *device = NULL;
    const char *problem = NULL;
    unsigned long long trials = 0;
    return NONE_IF(PyArg_ParseTuple(arguments, "O&sK", to_device, &device, &problem, &trials) &&
                   CALL(tune_one(device, problem, trials)) && !PyErr_Occurred());
}

PyMethodDef fft_functions[] = {
    {"fft", fft, METH_VARARGS, NULL},
    {"fft_plan", fft_plan, METH_VARARGS, NULL},
    {"fft_cache_info", fft_cache_info, METH_O, NULL},
    {"fft_limit_cache", fft_limit_cache, METH_VARARGS, NULL},
    {"fft_clear_cache", fft_clear_cache, METH_O, NULL},
    {"fft_shift", fft_shift, METH_VARARGS, NULL},
    {"fft_convolve", fft_convolve, METH_VARARGS, NULL},
    {"fft_real_view", fft_real_view, METH_VARARGS, NULL},
    {"fft_fast_length", fft_fast_length, METH_VARARGS, NULL},
    {"tune", tune, METH_VARARGS, NULL},
    {0},
};
