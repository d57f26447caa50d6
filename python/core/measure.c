/* Measuring one device, and ranking all. */
#include "core.h"

enum { MOST_DEVICES = 64, MOST_NAMES = 128 };

static int to_options(PyObject *object, vkern_measure_options *options) {
    *options = (vkern_measure_options)VKERN_MEASURE_OPTIONS_INIT;
    int cache = 0;
    if (!PyArg_ParseTuple(object, "ipdd", &cache, &options->quick, &options->max_noise,
                          &options->max_seconds))
        return false;
    options->cache = (vkern_cache_state)cache;
    return true;
}

typedef struct transform {
    array_shape shape;
    axis_list axes;
} transform;

static int to_transform(PyObject *object, transform *read) {
    PyObject *axes = NULL;
    return PyArg_ParseTuple(object, "O&O", to_shape, &read->shape, &axes) &&
           read_axes(axes, read->shape.ndim, &read->axes);
}

/* What is measured: a problem's text, a ceiling's number, a transform, or for None a product. */
static bool measure_subject(vkern_device *device, PyObject *subject,
                            const vkern_measure_options *options, vkern_measurement *found) {
    const char *problem = NULL;
    int ceiling = 0;
    transform fft;
    if (subject == Py_None)
        return CALL(vkern_measure_matmul(device, options, found));
    if (PyUnicode_Check(subject))
        return PyArg_Parse(subject, "s", &problem) &&
               CALL(vkern_measure(device, problem, options, found));
    if (PyLong_Check(subject))
        return PyArg_Parse(subject, "i", &ceiling) &&
               CALL(vkern_measure_ceiling(device, (vkern_ceiling)ceiling, options, found));
    return to_transform(subject, &fft) &&
           CALL(vkern_measure_fft(device, fft.shape.ndim, fft.shape.lengths, fft.axes.count,
                                  fft.axes.axes, options, found));
}

static PyObject *measure(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_device *device = NULL;
    PyObject *subject = NULL;
    vkern_measure_options options;
    vkern_measurement found = VKERN_MEASUREMENT_INIT;
    if (!PyArg_ParseTuple(arguments, "O&OO&", to_device, &device, &subject, to_options, &options) ||
        !measure_subject(device, subject, &options, &found))
        return NULL;
    return Py_BuildValue("ddKddNN", found.seconds, found.spread, (unsigned long long)found.samples,
                         found.gbytes_per_s, found.gflops, PyBool_FromLong(found.is_steady),
                         PyBool_FromLong(found.has_steady_clock));
}

/* The names are borrowed from the tuple. */
static bool read_names(PyObject *tuple, const char **names, size_t *count) {
    *count = (size_t)PyTuple_Size(tuple);
    if (*count > MOST_NAMES) {
        PyErr_Format(limit_error, "the limit is %d names", MOST_NAMES);
        return false;
    }
    for (size_t i = 0; i < *count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(tuple, (Py_ssize_t)i), "s", &names[i]))
            return false;
    return true;
}

static PyObject *rank_list(const vkern_device_rank *ranks, size_t count) {
    PyObject *list = PyList_New(0);
    for (const vkern_device_rank *each = ranks; list && each < ranks + count; each++) {
        PyObject *reason =
            PyUnicode_DecodeUTF8(each->reason, (Py_ssize_t)strlen(each->reason), "replace");
        PyObject *item = Py_BuildValue(
            "iiN(ddKddNN)", each->index, (int)each->standing, reason, each->seconds, each->spread,
            (unsigned long long)each->samples, each->gbytes_per_s, each->gflops,
            PyBool_FromLong(each->is_steady), PyBool_FromLong(each->has_steady_clock));
        if (!item || PyList_Append(list, item) < 0)
            Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return list;
}

/* That no device is ranked is an answer here, and no exception. */
static vkern_status rank_all(const vkern_rank_options *options, vkern_device_rank *ranks,
                             size_t *count) {
    const vkern_status status = vkern_rank_devices(options, ranks, MOST_DEVICES, count);
    return *count > 0 ? VKERN_OK : status;
}

static PyObject *rank_devices(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_rank_options options = VKERN_RANK_OPTIONS_INIT;
    const char *names[MOST_NAMES];
    PyObject *named = NULL;
    long long least_memory = 0;
    int ranking = 0;
    vkern_measure_options measuring;
    transform fft;
    if (!PyArg_ParseTuple(arguments, "iLO!pO&O&", &ranking, &least_memory, &PyTuple_Type, &named,
                          &options.only_gpu, to_transform, &fft, to_options, &measuring) ||
        !read_names(named, names, &options.name_count))
        return NULL;
    options.ranking = (vkern_ranking)ranking;
    options.min_memory_bytes = (uint64_t)least_memory;
    options.names = names;
    options.measuring = &measuring;
    options.fft_ndim = fft.shape.ndim;
    options.fft_shape = fft.shape.lengths;
    options.fft_axis_count = fft.axes.count;
    options.fft_axes = fft.axes.axes;
    if (options.ranking != VKERN_RANKING_NONE)
        note_devices_tried();
    vkern_device_rank ranks[MOST_DEVICES] = {VKERN_DEVICE_RANK_INIT};
    size_t count = 0;
    return CALL(rank_all(&options, ranks, &count)) ? rank_list(ranks, count) : NULL;
}

PyMethodDef measure_functions[] = {
    {"measure", measure, METH_VARARGS, NULL},
    {"rank_devices", rank_devices, METH_VARARGS, NULL},
    {0},
};
