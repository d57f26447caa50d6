/* A generator's handle, which vkern.random.Generator holds. */
#include "core.h"

typedef struct generator_object {
    PyObject base;
    vkern_generator *generator;
    vkern_device *device;
} generator_object;

enum { LANE_BYTES = 4 * sizeof(uint32_t) };

static void generator_dealloc(PyObject *self);

static vkern_generator *handle_of(PyObject *self) {
    return ((generator_object *)self)->generator;
}

int to_word(PyObject *object, uint64_t *word) {
    *word = PyLong_AsUnsignedLongLong(object);
    return !PyErr_Occurred();
}

int to_generator(PyObject *object, vkern_generator **generator) {
    if (PyType_GetSlot(Py_TYPE(object), Py_tp_dealloc) != __extension__(void *) generator_dealloc) {
        PyErr_Format(PyExc_TypeError, "expected a generator's stream, and got %R", Py_TYPE(object));
        return false;
    }
    *generator = handle_of(object);
    return true;
}

static PyObject *generator_new(PyTypeObject *type, PyObject *arguments,
                               PyObject *Py_UNUSED(keywords)) {
    vkern_generator_options options = VKERN_GENERATOR_OPTIONS_INIT;
    vkern_device *device = NULL;
    int algorithm = 0, lanes = 0;
    bytes states;
    if (!PyArg_ParseTuple(arguments, "O&iO&O&iO&", to_device, &device, &algorithm, to_word,
                          &options.seed, to_word, &options.stream, &lanes, to_bytes, &states))
        return NULL;
    if (states.data && states.size != (size_t)lanes * LANE_BYTES)
        return PyErr_Format(PyExc_ValueError, "lane_states must have 4 words for each of %d lanes",
                            lanes);
    options.algorithm = (vkern_random_algorithm)algorithm;
    options.lanes = (uint32_t)lanes;
    options.lane_states = states.data;
    generator_object *self = (generator_object *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->device = device;
    if (!CALL(vkern_generator_create(device, &options, &self->generator)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void generator_dealloc(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    if (!is_forked() && enter_library()) {
        vkern_generator_release(handle_of(self));
        leave_library(VKERN_OK);
    }
    PyObject_Free(self);
    Py_DECREF(type);
}

/* What every draw begins with. */
typedef struct draw {
    vkern_dtype dtype;
    array_shape shape;
    output out;
} draw;

static int to_draw(PyObject *tuple, draw *wanted) {
    return PyArg_ParseTuple(tuple, "O&O&O&", to_dtype, &wanted->dtype, to_shape, &wanted->shape,
                            to_output, &wanted->out);
}

static PyObject *bits(PyObject *self, PyObject *tuple) {
    draw d;
    return to_draw(tuple, &d) && CALL(vkern_random_bits(handle_of(self), d.dtype, d.shape.ndim,
                                                        d.shape.lengths, &d.out.array))
               ? output_object(&d.out)
               : NULL;
}

static PyObject *uniform(PyObject *self, PyObject *tuple) {
    draw d;
    return to_draw(tuple, &d) && CALL(vkern_random_uniform(handle_of(self), d.dtype, d.shape.ndim,
                                                           d.shape.lengths, &d.out.array))
               ? output_object(&d.out)
               : NULL;
}

static PyObject *normal(PyObject *self, PyObject *arguments) {
    draw d;
    vkern_normal_options options = VKERN_NORMAL_OPTIONS_INIT;
    return PyArg_ParseTuple(arguments, "O&dd", to_draw, &d, &options.mean, &options.stddev) &&
                   CALL(vkern_random_normal(handle_of(self), d.dtype, d.shape.ndim, d.shape.lengths,
                                            &options, &d.out.array))
               ? output_object(&d.out)
               : NULL;
}

static PyObject *integers(PyObject *self, PyObject *arguments) {
    draw d;
    long long low = 0, high = 0;
    return PyArg_ParseTuple(arguments, "O&LL", to_draw, &d, &low, &high) &&
                   CALL(vkern_random_integers(handle_of(self), d.dtype, d.shape.ndim,
                                              d.shape.lengths, low, high, &d.out.array))
               ? output_object(&d.out)
               : NULL;
}

static PyObject *permutation(PyObject *self, PyObject *tuple) {
    draw d = {0};
    return to_draw(tuple, &d) && CALL(vkern_random_permutation(handle_of(self), d.dtype,
                                                               d.shape.lengths[0], &d.out.array))
               ? output_object(&d.out)
               : NULL;
}

static PyObject *shuffle(PyObject *self, PyObject *arguments) {
    const vkern_array *array = NULL;
    int axis = 0;
    output out;
    return PyArg_ParseTuple(arguments, "O&iO&", to_array, &array, &axis, to_output, &out) &&
                   CALL(vkern_random_shuffle(handle_of(self), array, axis, &out.array))
               ? output_object(&out)
               : NULL;
}

/* (position, inside_pair, the lanes' states as bytes) */
static PyObject *get_progress(PyObject *self, PyObject *Py_UNUSED(unused)) {
    vkern_generator_state state = VKERN_GENERATOR_STATE_INIT;
    if (!CALL(vkern_generator_get_state(handle_of(self), &state, NULL, 0)))
        return NULL;
    PyObject *lanes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)state.lanes * LANE_BYTES);
    uint32_t *words = lanes ? (uint32_t *)PyBytes_AsString(lanes) : NULL;
    if (lanes && state.lanes &&
        !(wait_for_device(((generator_object *)self)->device) &&
          CALL(vkern_generator_get_state(handle_of(self), &state, words, 4 * (size_t)state.lanes))))
        Py_CLEAR(lanes);
    return Py_BuildValue("KKN", (unsigned long long)state.position,
                         (unsigned long long)state.inside_pair, lanes);
}

static PyObject *set_progress(PyObject *self, PyObject *arguments) {
    vkern_generator_state state = VKERN_GENERATOR_STATE_INIT;
    bytes lanes;
    return NONE_IF(
        CALL(vkern_generator_get_state(handle_of(self), &state, NULL, 0)) &&
        PyArg_ParseTuple(arguments, "O&O&O&", to_word, &state.position, to_word, &state.inside_pair,
                         to_bytes, &lanes) &&
        CALL(vkern_generator_set_state(handle_of(self), &state, lanes.size ? lanes.data : NULL,
                                       lanes.size / sizeof(uint32_t))));
}

static PyMethodDef methods[] = {
    {"bits", bits, METH_O, NULL},
    {"uniform", uniform, METH_O, NULL},
    {"normal", normal, METH_VARARGS, NULL},
    {"integers", integers, METH_VARARGS, NULL},
    {"permutation", permutation, METH_O, NULL},
    {"shuffle", shuffle, METH_VARARGS, NULL},
    {"get_progress", get_progress, METH_NOARGS, NULL},
    {"set_progress", set_progress, METH_VARARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    SLOT(Py_tp_new, generator_new),
    SLOT(Py_tp_dealloc, generator_dealloc),
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec generator_spec = {"vkern._core.Stream", sizeof(generator_object), 0, Py_TPFLAGS_DEFAULT,
                              slots};
