/* What works along axes: reductions, running sums, sorting and products. */
#include "core.h"

static bool read_reduced_axes(PyObject *axis, PyObject *array, vkern_reduce_options *options) {
    if (axis == Py_None)
        return true;
    axis_list axes;
    if (!read_axes(axis, array_ndim(array), &axes))
        return false;
    options->axis_count = axes.count;
    memcpy(options->axes, axes.axes, (size_t)axes.count * sizeof *axes.axes);
    return true;
}

int to_reduction(PyObject *object, vkern_reduction *reduction) {
    static const char *const names[] = {
        [VKERN_SUM] = "sum",       [VKERN_PROD] = "prod", [VKERN_MAX] = "max",
        [VKERN_MIN] = "min",       [VKERN_MEAN] = "mean", [VKERN_ARGMAX] = "argmax",
        [VKERN_ARGMIN] = "argmin", [VKERN_VAR] = "var",   [VKERN_STD] = "std",
        [VKERN_ANY] = "any",       [VKERN_ALL] = "all",   NULL,
    };
    const int position = position_of(object, names);
    if (position < 0)
        PyErr_Format(PyExc_ValueError, "%R names no reduction", object);
    else
        *reduction = (vkern_reduction)position;
    return position >= 0;
}

PyObject *reduced(PyObject *array, vkern_reduction kind, PyObject *axis,
                  vkern_reduce_options options, PyObject *out) {
    output result;
    if (!check_array(array) || !read_reduced_axes(axis, array, &options) ||
        !to_output(out, &result))
        return NULL;
    return CALL(vkern_reduce(((array_object *)array)->array, kind, &options, &result.array))
               ? output_object(&result)
               : NULL;
}

static PyObject *reduce(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *source = NULL, *axis = NULL;
    vkern_reduction kind = VKERN_SUM;
    vkern_reduce_options options = VKERN_REDUCE_OPTIONS_INIT;
    return PyArg_ParseTuple(arguments, "O&OOppd", to_reduction, &kind, &source, &axis,
                            &options.keepdims, &options.rebroadcast, &options.correction)
               ? reduced(source, kind, axis, options, Py_None)
               : NULL;
}

static PyObject *quantile(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *source = NULL, *axis = NULL;
    bytes levels;
    vkern_reduce_options options = VKERN_REDUCE_OPTIONS_INIT;
    const vkern_array *array = NULL;
    vkern_array *made = NULL;
    return PyArg_ParseTuple(arguments, "OO&Op", &source, to_bytes, &levels, &axis,
                            &options.keepdims) &&
                   to_array(source, &array) && read_reduced_axes(axis, source, &options) &&
                   CALL(vkern_quantile(array, levels.data, levels.size / sizeof(double), &options,
                                       &made))
               ? wrap_array(made)
               : NULL;
}

static PyObject *scan(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *array = NULL;
    int axis = 0, is_product = 0;
    vkern_array *made = NULL;
    return PyArg_ParseTuple(arguments, "O&ip", to_array, &array, &axis, &is_product) &&
                   CALL((is_product ? vkern_cumprod : vkern_cumsum)(array, axis, &made))
               ? wrap_array(made)
               : NULL;
}

static PyObject *sort(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *array = NULL;
    vkern_sort_options options = VKERN_SORT_OPTIONS_INIT;
    int wants_order = 0;
    output out;
    return PyArg_ParseTuple(arguments, "O&ippO&", to_array, &array, &options.axis,
                            &options.descending, &wants_order, to_output, &out) &&
                   CALL((wants_order ? vkern_argsort : vkern_sort)(array, &options, &out.array))
               ? output_object(&out)
               : NULL;
}

static PyObject *searchsorted(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *sorted = NULL, *values = NULL;
    int goes_after = 0;
    vkern_array *made = NULL;
    return PyArg_ParseTuple(arguments, "O&O&p", to_array, &sorted, to_array, &values,
                            &goes_after) &&
                   CALL(vkern_searchsorted(sorted, values, goes_after, &made))
               ? wrap_array(made)
               : NULL;
}

/* Gives the values, the indices, the inverse and the counts, with None for what is not wanted. */
static PyObject *unique(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *array = NULL;
    int joins_nans = 0, wants[3] = {0};
    vkern_array *made[4] = {0};
    if (!PyArg_ParseTuple(arguments, "O&pppp", to_array, &array, &joins_nans, &wants[0], &wants[1],
                          &wants[2]) ||
        !wait_for_device(vkern_array_device(array)) ||
        !CALL(vkern_unique(array, joins_nans, made, wants[0] ? &made[1] : NULL,
                           wants[1] ? &made[2] : NULL, wants[2] ? &made[3] : NULL)))
        return NULL;
    PyObject *objects[4];
    for (int i = 0; i < 4; i++)
        objects[i] = made[i] ? wrap_array(made[i]) : Py_NewRef(Py_None);
    return Py_BuildValue("NNNN", objects[0], objects[1], objects[2], objects[3]);
}

PyObject *matrix_product(PyObject *a, PyObject *b, const vkern_matmul_options *options,
                         PyObject *out) {
    const vkern_array *left = NULL, *right = NULL;
    output result;
    return to_array(a, &left) && to_array(b, &right) && to_output(out, &result) &&
                   CALL(vkern_matmul(left, right, options, &result.array))
               ? output_object(&result)
               : NULL;
}

static PyObject *matmul(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *a = NULL, *b = NULL, *named = NULL, *out = NULL;
    int precision = 0;
    vkern_dtype dtype = VKERN_F32;
    if (!PyArg_ParseTuple(arguments, "OOiOO", &a, &b, &precision, &named, &out) ||
        (named != Py_None && !to_dtype(named, &dtype)))
        return NULL;
    vkern_matmul_options options = VKERN_MATMUL_OPTIONS_INIT;
    options.out_dtype = named != Py_None ? dtype : 0;
    options.precision = (vkern_precision)precision;
    return matrix_product(a, b, &options, out);
}

static PyObject *tensordot(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *a = NULL, *b = NULL;
    PyObject *of_a = NULL, *of_b = NULL;
    axis_list a_axes, b_axes;
    if (!PyArg_ParseTuple(arguments, "O&O&OO", to_array, &a, to_array, &b, &of_a, &of_b) ||
        !read_axes(of_a, vkern_array_ndim(a), &a_axes) ||
        !read_axes(of_b, vkern_array_ndim(b), &b_axes))
        return NULL;
    if (a_axes.count != b_axes.count)
        return PyErr_Format(PyExc_ValueError, "axes %R and %R differ in number", of_a, of_b);
    vkern_array *made = NULL;
    return CALL(vkern_tensordot(a, b, a_axes.count, a_axes.axes, b_axes.axes, &made))
               ? wrap_array(made)
               : NULL;
}

PyMethodDef reduction_functions[] = {
    {"reduce", reduce, METH_VARARGS, NULL},
    {"quantile", quantile, METH_VARARGS, NULL},
    {"scan", scan, METH_VARARGS, NULL},
    {"sort", sort, METH_VARARGS, NULL},
    {"searchsorted", searchsorted, METH_VARARGS, NULL},
    {"unique", unique, METH_VARARGS, NULL},
    {"matmul", matmul, METH_VARARGS, NULL},
    {"tensordot", tensordot, METH_VARARGS, NULL},
    {0},
};
