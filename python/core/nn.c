/* The functions of neural networks, and the layers that own weights. */
#include "core.h"

int to_activation(PyObject *object, vkern_activation *activation) {
    static const char *const names[] = {"relu", "gelu", NULL};
    *activation = (vkern_activation)(position_of(object, names) + 1);
    if (!*activation && object != Py_None)
        PyErr_Format(PyExc_ValueError, "activation is %R, and must be None, 'relu' or 'gelu'",
                     object);
    return *activation || object == Py_None;
}

static int to_geometry(PyObject *tuple, vkern_conv_options *of) {
    *of = (vkern_conv_options)VKERN_CONV_OPTIONS_INIT;
    return PyArg_ParseTuple(tuple, "(ii)(iiii)(ii)i", &of->stride[0], &of->stride[1],
                            &of->padding_before[0], &of->padding_before[1], &of->padding_after[0],
                            &of->padding_after[1], &of->dilation[0], &of->dilation[1], &of->groups);
}

static int to_triple(PyObject *tuple, int32_t *values) {
    return PyArg_ParseTuple(tuple, "i|ii", &values[0], &values[1], &values[2]);
}

static int to_conv_axes(PyObject *tuple, int32_t *of) {
    return PyArg_ParseTuple(tuple, "|iiiiii", &of[0], &of[1], &of[2], &of[3], &of[4], &of[5]);
}

static int to_nd_geometry(PyObject *tuple, vkern_conv_nd_options *of) {
    *of = (vkern_conv_nd_options)VKERN_CONV_ND_OPTIONS_INIT;
    return PyArg_ParseTuple(tuple, "O&O&O&O&iO&", to_conv_axes, of->stride, to_conv_axes,
                            of->padding_before, to_conv_axes, of->padding_after, to_conv_axes,
                            of->dilation, &of->groups, to_conv_axes, of->output_padding);
}

#define RESULT(parsed, call) ((parsed) && CALL(call) ? wrap_array(made) : NULL)

static PyObject *dense(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *x = NULL, *weight = NULL, *bias = NULL;
    vkern_activation activation = VKERN_ACTIVATION_NONE;
    vkern_array *made = NULL;
    return RESULT(PyArg_ParseTuple(arguments, "O&O&O&O&", to_array, &x, to_array, &weight,
                                   to_optional_array, &bias, to_activation, &activation),
                  vkern_dense(x, weight, bias, activation, &made));
}

static PyObject *conv2d(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *x = NULL, *weight = NULL;
    vkern_conv_options options;
    vkern_array *made = NULL;
    return RESULT(PyArg_ParseTuple(arguments, "O&O&O&O&O&O&", to_array, &x, to_array, &weight,
                                   to_geometry, &options, to_optional_array, &options.bias,
                                   to_optional_array, &options.add, to_activation,
                                   &options.activation),
                  vkern_conv2d(x, weight, &options, &made));
}

static PyObject *conv_nd(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *x = NULL, *weight = NULL;
    vkern_conv_nd_options of;
    int is_transposed = 0;
    vkern_array *made = NULL;
    return RESULT(PyArg_ParseTuple(arguments, "O&O&O&O&O&p", to_array, &x, to_array, &weight,
                                   to_nd_geometry, &of, to_optional_array, &of.bias, to_activation,
                                   &of.activation, &is_transposed),
                  (is_transposed ? vkern_conv_transpose : vkern_conv_nd)(x, weight, &of, &made));
}

static PyObject *same_padding(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int length = 0, window = 0, stride = 0, dilation = 0;
    return PyArg_ParseTuple(arguments, "iiii", &length, &window, &stride, &dilation)
               ? PyLong_FromLongLong(vkern_same_padding(length, window, stride, dilation))
               : NULL;
}

static PyObject *pool(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *x = NULL;
    int pooling = 0;
    vkern_pool_options of = VKERN_POOL_OPTIONS_INIT;
    vkern_array *made = NULL;
    return RESULT(PyArg_ParseTuple(arguments, "O&iO&O&O&O&O&pL", to_array, &x, &pooling, to_triple,
                                   of.window, to_triple, of.stride, to_triple, of.padding_before,
                                   to_triple, of.padding_after, to_triple, of.dilation,
                                   &of.ceil_mode, &of.count_padding),
                  vkern_pool(x, (vkern_pooling)pooling, &of, &made));
}

static PyObject *softmax(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *x = NULL;
    int is_log = 0;
    vkern_softmax_options options = VKERN_SOFTMAX_OPTIONS_INIT;
    vkern_array *made = NULL;
    return RESULT(PyArg_ParseTuple(arguments, "O&LdO&p", to_array, &x, &options.axis,
                                   &options.scale, to_optional_array, &options.add, &is_log),
                  (is_log ? vkern_log_softmax : vkern_softmax)(x, &options, &made));
}

static PyObject *layer_norm(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *x = NULL;
    vkern_layer_norm_options of = VKERN_LAYER_NORM_OPTIONS_INIT;
    int is_rms = 0;
    vkern_array *made = NULL;
    return RESULT(PyArg_ParseTuple(arguments, "O&O&O&LdO&|p", to_array, &x, to_optional_array,
                                   &of.weight, to_optional_array, &of.bias, &of.axis, &of.epsilon,
                                   to_optional_array, &of.add, &is_rms),
                  (is_rms ? vkern_rms_norm : vkern_layer_norm)(x, &of, &made));
}

static PyObject *group_norm(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *x = NULL;
    Py_ssize_t groups = 0;
    vkern_group_norm_options of = VKERN_GROUP_NORM_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments, "O&nO&O&d", to_array, &x, &groups, to_optional_array,
                          &of.weight, to_optional_array, &of.bias, &of.epsilon))
        return NULL;
    if (groups < 0)
        return PyErr_Format(PyExc_ValueError, "groups is %zd, and must be positive", groups);
    vkern_array *made = NULL;
    return RESULT(true, vkern_group_norm(x, (size_t)groups, &of, &made));
}

static PyObject *rotary(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *x = NULL;
    bytes frequencies = {0};
    vkern_rotary_options of = VKERN_ROTARY_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments, "O&O&LdO&LL", to_array, &x, to_optional_array, &of.positions,
                          &of.offset, &of.base, to_bytes, &frequencies, &of.rotated,
                          &of.interleaved))
        return NULL;
    of.frequencies = frequencies.data;
    if (of.frequencies &&
        (!of.rotated || frequencies.size / sizeof(double) != (size_t)of.rotated / 2))
        return PyErr_Format(PyExc_ValueError,
                            "there are %zu frequencies for %lld rotated elements, "
                            "and each pair needs one",
                            frequencies.size / sizeof(double), (long long)of.rotated);
    vkern_array *made = NULL;
    return RESULT(true, vkern_rotary(x, &of, &made));
}

static int to_lengths(PyObject *tuple, int64_t *of) {
    return PyArg_ParseTuple(tuple, "|LLL", &of[0], &of[1], &of[2]);
}

static int to_scales(PyObject *tuple, double *of) {
    return PyArg_ParseTuple(tuple, "|ddd", &of[0], &of[1], &of[2]);
}

static PyObject *resize(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *x = NULL;
    vkern_resize_options of = VKERN_RESIZE_OPTIONS_INIT;
    vkern_array *made = NULL;
    return RESULT(PyArg_ParseTuple(arguments, "O&O&O&ip", to_array, &x, to_lengths, of.lengths,
                                   to_scales, of.scale, &of.mode, &of.align_corners),
                  vkern_resize(x, &of, &made));
}

static PyObject *batch_norm(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *x = NULL;
    PyObject *mean = NULL, *variance = NULL;
    vkern_batch_norm_options of = VKERN_BATCH_NORM_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments, "O&OOO&O&Ldd", to_array, &x, &mean, &variance,
                          to_optional_array, &of.weight, to_optional_array, &of.bias, &of.training,
                          &of.momentum, &of.epsilon))
        return NULL;
    vkern_array *running[2] = {0}, *made = NULL;
    for (int i = 0; i < 2; i++)
        if (!(of.training ? to_target(i ? variance : mean, &running[i])
                          : to_array(i ? variance : mean, (const vkern_array **)&running[i])))
            return NULL;
    return RESULT(true, vkern_batch_norm(x, running[0], running[1], &of, &made));
}

#define DEFINE_UNARY(name)                                                                         \
    static PyObject *name(PyObject *Py_UNUSED(module), PyObject *object) {                         \
        const vkern_array *x = NULL;                                                               \
        vkern_array *made = NULL;                                                                  \
        return RESULT(to_array(object, &x), vkern_##name(x, &made));                               \
    }

DEFINE_UNARY(relu)
DEFINE_UNARY(sigmoid)
DEFINE_UNARY(gelu)
DEFINE_UNARY(silu)
DEFINE_UNARY(flatten)

static PyObject *pad(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *x = NULL;
    array_shape before = {0}, after = {0};
    int mode = 0;
    vkern_operand value;
    vkern_array *made = NULL;
    return RESULT(PyArg_ParseTuple(arguments, "O&O&O&iO&", to_array, &x, to_shape, &before,
                                   to_shape, &after, &mode, to_operand, &value),
                  vkern_pad(x, before.lengths, after.lengths, (vkern_pad_mode)mode, value, &made));
}

static PyObject *dropout(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *x = NULL;
    double rate = 0;
    vkern_generator *generator = NULL;
    vkern_array *made = NULL;
    return RESULT(
        PyArg_ParseTuple(arguments, "O&dO&", to_array, &x, &rate, to_generator, &generator),
        vkern_dropout(x, rate, generator, &made));
}

static PyObject *loss(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int kind = 0;
    const vkern_array *predictions = NULL, *targets = NULL;
    vkern_loss_options of = VKERN_LOSS_OPTIONS_INIT;
    vkern_array *made = NULL;
    return RESULT(PyArg_ParseTuple(arguments, "iO&O&iddL", &kind, to_array, &predictions, to_array,
                                   &targets, &of.reduction, &of.epsilon, &of.delta,
                                   &of.ignore_index),
                  vkern_loss((vkern_loss_kind)kind, predictions, targets, &of, &made));
}

static PyObject *penalty(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const vkern_array *w = NULL;
    double l1 = 0, l2 = 0;
    vkern_array *made = NULL;
    return RESULT(PyArg_ParseTuple(arguments, "O&dd", to_array, &w, &l1, &l2),
                  vkern_penalty(w, l1, l2, &made));
}

static PyObject *he_normal(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_generator *generator = NULL;
    array_shape fan_in = {0};
    vkern_array *array = NULL;
    return NONE_IF(PyArg_ParseTuple(arguments, "O&O&O&", to_generator, &generator, to_shape,
                                    &fan_in, to_target, &array) &&
                   CALL(vkern_he_normal(generator, fan_in.lengths[0], array)));
}

DEFINE_HANDLE(layer)

enum { DENSE, CONV, CONV_TRANSPOSE, EMBEDDING, BATCH_NORM, LAYER_NORM, RMS_NORM, GROUP_NORM };

static vkern_status create_layer(int kind, vkern_device *device, vkern_generator *generator,
                                 const array_shape *given, const vkern_conv_nd_options *geometry,
                                 const vkern_layer_options *options, vkern_layer **layer) {
    const size_t *sizes = given->lengths;
    switch (kind) {
    case DENSE:
        return vkern_layer_create_dense(generator, sizes[0], sizes[1], options, layer);
    case CONV:
    case CONV_TRANSPOSE:
        return (kind == CONV ? vkern_layer_create_conv_nd : vkern_layer_create_conv_transpose)(
            generator, sizes[0], sizes[1], given->ndim - 2, sizes + 2, geometry, options, layer);
    case EMBEDDING:
        return vkern_layer_create_embedding(generator, sizes[0], sizes[1], options, layer);
    case BATCH_NORM:
        return vkern_layer_create_batch_norm(device, sizes[0], options, layer);
    case RMS_NORM:
        return vkern_layer_create_rms_norm(device, sizes[0], options, layer);
    case GROUP_NORM:
        return vkern_layer_create_group_norm(device, sizes[0], sizes[1], options, layer);
    default:
        return vkern_layer_create_layer_norm(device, sizes[0], options, layer);
    }
}

/* Gives a handle and the layer's weights. The source is a generator, or for a norm a device. */
static PyObject *layer_create(PyObject *Py_UNUSED(module), PyObject *arguments) {
    static const char *const kinds[] = {"dense",     "conv",       "conv_transpose",
                                        "embedding", "batch_norm", "layer_norm",
                                        "rms_norm",  "group_norm", NULL};
    PyObject *name = NULL, *source = NULL;
    array_shape sizes = {0};
    vkern_layer_options of = VKERN_LAYER_OPTIONS_INIT;
    vkern_conv_nd_options geometry = VKERN_CONV_ND_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments, "OOO&O&LO&dd|O&", &name, &source, to_shape, &sizes, to_dtype,
                          &of.dtype, &of.has_bias, to_activation, &of.activation, &of.epsilon,
                          &of.momentum, to_nd_geometry, &geometry))
        return NULL;
    const int kind = position_of(name, kinds);
    vkern_device *device = NULL;
    vkern_generator *generator = NULL;
    vkern_layer *made = NULL;
    if (!(kind >= BATCH_NORM ? to_device(source, &device) : to_generator(source, &generator)) ||
        !CALL(create_layer(kind, device, generator, &sizes, &geometry, &of, &made)))
        return NULL;
    PyObject *handle = wrap_layer(made);
    return handle ? Py_BuildValue("NN", handle, weights_object(vkern_layer_weights(made))) : NULL;
}

static PyObject *layer_forward(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_layer *layer = NULL;
    const vkern_array *x = NULL;
    int training = 0;
    vkern_array *made = NULL;
    return RESULT(PyArg_ParseTuple(arguments, "O&O&p", to_layer, &layer, to_array, &x, &training),
                  vkern_layer_forward(layer, x, training, &made));
}

static PyObject *layer_tie(PyObject *Py_UNUSED(module), PyObject *arguments) {
    vkern_layer *layer = NULL;
    const char *name = NULL;
    const vkern_array *array = NULL;
    return NONE_IF(
        PyArg_ParseTuple(arguments, "O&sO&", to_layer, &layer, &name, to_array, &array) &&
        CALL(vkern_layer_tie(layer, name, array)));
}

static PyObject *autocast(PyObject *Py_UNUSED(module), PyObject *object) {
    vkern_dtype dtype = 0;
    return NONE_IF((object == Py_None || to_dtype(object, &dtype)) &&
                   succeeded(vkern_autocast(dtype)));
}

static PyObject *autocast_dtype(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    const vkern_dtype dtype = vkern_autocast_dtype();
    return dtype ? dtype_object(dtype) : Py_NewRef(Py_None);
}

PyMethodDef nn_functions[] = {
    {"dense", dense, METH_VARARGS, NULL},
    {"conv2d", conv2d, METH_VARARGS, NULL},
    {"conv_nd", conv_nd, METH_VARARGS, NULL},
    {"same_padding", same_padding, METH_VARARGS, NULL},
    {"pool", pool, METH_VARARGS, NULL},
    {"softmax", softmax, METH_VARARGS, NULL},
    {"layer_norm", layer_norm, METH_VARARGS, NULL},
    {"batch_norm", batch_norm, METH_VARARGS, NULL},
    {"group_norm", group_norm, METH_VARARGS, NULL},
    {"rotary", rotary, METH_VARARGS, NULL},
    {"resize", resize, METH_VARARGS, NULL},
    {"silu", silu, METH_O, NULL},
    {"relu", relu, METH_O, NULL},
    {"sigmoid", sigmoid, METH_O, NULL},
    {"gelu", gelu, METH_O, NULL},
    {"flatten", flatten, METH_O, NULL},
    {"pad", pad, METH_VARARGS, NULL},
    {"dropout", dropout, METH_VARARGS, NULL},
    {"loss", loss, METH_VARARGS, NULL},
    {"penalty", penalty, METH_VARARGS, NULL},
    {"he_normal", he_normal, METH_VARARGS, NULL},
    {"layer_create", layer_create, METH_VARARGS, NULL},
    {"layer_forward", layer_forward, METH_VARARGS, NULL},
    {"layer_tie", layer_tie, METH_VARARGS, NULL},
    {"autocast", autocast, METH_O, NULL},
    {"autocast_dtype", autocast_dtype, METH_NOARGS, NULL},
    {0},
};
