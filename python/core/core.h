/* What the files of the extension vkern._core share.
 *
 * A function that returns bool, int or a pointer has raised an exception if that is false or NULL.
 * Those named to_* are converters for PyArg_ParseTuple's "O&". */
#ifndef PYTHON_CORE_H
#define PYTHON_CORE_H

#include <Python.h>

#include <math.h>
#include <string.h>
#include <vkern/vkern.h>

/* Python's tables of slots hold functions as void *, which ISO C frowns at and POSIX allows. */
#define SLOT(id, function)                                                                         \
    { id, __extension__(void *)(function) }

/* The result of a function that returns nothing. */
#define NONE_IF(has_succeeded) ((has_succeeded) ? Py_NewRef(Py_None) : NULL)

/* ---- calls.c ---- */

extern PyObject *limit_error;

/* Raises the exception that stands for the status. */
bool succeeded(vkern_status status);

/* False in a process that was forked after a device was opened. */
bool may_use_library(void);
bool is_forked(void);

/* Makes a call into the library without the GIL. Its arguments must not touch Python. */
#define CALL(call) (enter_library() && leave_library(call))
bool enter_library(void);
bool leave_library(vkern_status status);

/* Around the Python code of a function that the library calls back during a CALL. */
PyGILState_STATE enter_python(void);
void leave_python(PyGILState_STATE state);

/* A wait that a signal's handler can interrupt. It reports no bad index. */
bool wait_for_device(vkern_device *device);
bool wait_for_array(const vkern_array *array); /* as far as reading it needs */

void wait_for_threads_to_leave(void);
PyObject *note_fork(PyObject *module, PyObject *unused);

/* ---- arguments.c ---- */

typedef struct array_shape {
    int ndim;
    size_t lengths[VKERN_MAX_DIMS];
} array_shape;

typedef struct axis_list {
    int count;
    int axes[VKERN_MAX_DIMS];
} axis_list;

/* An operation's output: the caller's array, or with `object` NULL the one that it allocates. */
typedef struct output {
    PyObject *object;
    vkern_array *array;
} output;

/* Hands over the package's class of arrays, its types, and NumPy's AxisError. */
PyObject *configure(PyObject *module, PyObject *arguments);
extern PyTypeObject *array_class;

/* The position of a string in a list that ends with NULL, or -1. It raises nothing. */
int position_of(PyObject *string, const char *const *names);

PyObject *dtype_object(vkern_dtype dtype);
bool find_dtype(PyObject *object, vkern_dtype *dtype); /* raises nothing */
int to_dtype(PyObject *object, vkern_dtype *dtype);

/* Borrowed from a bytes object, and NULL for None. Formats with "#" would do the same, but fail in
 * Python 3.11 and 3.12 if the extension was built with the headers of a later one. */
typedef struct bytes {
    const void *data;
    size_t size;
} bytes;

int to_bytes(PyObject *object, bytes *borrowed);

bool check_ndim(Py_ssize_t ndim);
int to_shape(PyObject *object, array_shape *shape);
PyObject *shape_object(int ndim, const size_t *lengths);

/* These count axes from 0. `object` is one axis or a sequence of distinct ones. */
bool read_axis(PyObject *object, int ndim, int *axis);
bool read_axes(PyObject *object, int ndim, axis_list *axes);

/* The handles are borrowed from the objects. An output may be None. */
int to_array(PyObject *object, const vkern_array **array);
int to_target(PyObject *object, vkern_array **array);
int to_output(PyObject *object, output *out);
PyObject *output_object(const output *out);

/* None gives NULL. */
int to_optional_array(PyObject *object, const vkern_array **array);

/* The handles of a tuple's arrays. The caller frees the list with PyMem_Free. */
typedef int array_reader(PyObject *object, const vkern_array **array);
const vkern_array **read_arrays(PyObject *tuple, array_reader *read, size_t *count);

/* For a handle of the library that lives in a capsule: to_NAME, and wrap_NAME, which takes the
 * handle over even if it fails. */
#define DEFINE_HANDLE(name)                                                                        \
    static void release_##name(PyObject *capsule) {                                                \
        if (!is_forked())                                                                          \
            vkern_##name##_release(PyCapsule_GetPointer(capsule, #name));                          \
    }                                                                                              \
    static PyObject *wrap_##name(vkern_##name *handle) {                                           \
        PyObject *capsule = PyCapsule_New(handle, #name, release_##name);                          \
        if (!capsule)                                                                              \
            vkern_##name##_release(handle);                                                        \
        return capsule;                                                                            \
    }                                                                                              \
    static int to_##name(PyObject *capsule, vkern_##name **handle) {                               \
        return (*handle = PyCapsule_GetPointer(capsule, #name)) != NULL;                           \
    }

/* ---- array.c ---- */

typedef struct array_object {
    PyObject base;
    vkern_array *array;
    bool is_read_only;
} array_object;

extern PyType_Spec array_spec;

bool is_array(PyObject *object);
bool check_array(PyObject *object);

/* These take over the handle, even if they fail. */
PyObject *wrap_array(vkern_array *array);
PyObject *wrap_view(vkern_array *view, PyObject *base);

/* An object with a handle of its own. */
PyObject *wrap_borrowed(const vkern_array *array);

vkern_dtype array_dtype(PyObject *array);
int array_ndim(PyObject *array);
size_t array_count(PyObject *array);

/* ---- device.c ---- */

extern PyType_Spec device_spec;

int to_device(PyObject *object, vkern_device **device);
PyObject *device_object(const vkern_device *device);
bool has_tried_a_device(void);
void note_devices_tried(void); /* by a ranking, which opens and closes its own */
void close_devices(void);

/* ---- elementwise.c, reductions.c and views.c ---- */

enum { MAX_OPERANDS = 3 };

/* From their names in lower case. */
int to_op(PyObject *object, vkern_op *op);
int to_reduction(PyObject *object, vkern_reduction *reduction);

/* An array, a Python number, or a pair of a number and its type. */
int to_operand(PyObject *object, vkern_operand *operand);

/* The same without pairs, and it raises nothing. */
bool read_plain_operand(PyObject *object, vkern_operand *operand);

/* Applies `op` to arrays and Python's numbers. Returns NULL with no exception if there is some
 * other operand. `out` may be None. */
PyObject *try_elementwise(vkern_op op, PyObject *const *objects, size_t count, PyObject *out);

PyObject *converted(PyObject *array, vkern_dtype dtype);
PyObject *reduced(PyObject *array, vkern_reduction kind, PyObject *axis,
                  vkern_reduce_options options, PyObject *out);
PyObject *matrix_product(PyObject *a, PyObject *b, const vkern_matmul_options *options,
                         PyObject *out);

/* None if the elements do not lie so that a view could have the shape. */
PyObject *reshaped(PyObject *array, PyObject *lengths);

/* None reverses the axes. */
PyObject *permuted(PyObject *array, PyObject *order);

/* ---- subscripts.c ---- */

PyObject *array_subscript(PyObject *self, PyObject *key);
int array_assign_subscript(PyObject *self, PyObject *key, PyObject *value);

/* ---- operators.c and shortcuts.c ---- */

/* The base of array_spec's class. */
extern PyType_Spec operators_spec;
extern PyType_Spec shortcut_spec;

/* Whether a plain case that gave `result` should go to the package's general code, which may
 * convert what the library refused. If so, no exception is left. */
bool needs_package(const PyObject *result);

/* Calls a function of the class Array, and takes over the tuple, which may be NULL. */
PyObject *ask_package(const char *name, PyObject *arguments);

/* ---- the rest ---- */

extern PyType_Spec generator_spec;

int to_generator(PyObject *object, vkern_generator **generator);
int to_word(PyObject *object, uint64_t *word);

int to_activation(PyObject *object, vkern_activation *activation);

/* Between dictionaries of arrays and sets of weights. The caller releases the set. */
vkern_weights *read_weights(PyObject *arrays, bool are_targets);
PyObject *weights_object(const vkern_weights *weights);

extern PyMethodDef device_functions[], measure_functions[], elementwise_functions[],
    view_functions[], subscript_functions[], transfer_functions[], reduction_functions[],
    index_functions[], fft_functions[], weight_functions[], nn_functions[], attention_functions[],
    quantized_functions[], training_functions[];

#endif
