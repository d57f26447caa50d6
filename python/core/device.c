/* The base of the package's Device. Each GPU is opened once, and stays open until Python ends. */
#include "core.h"

typedef struct open_device {
    PyObject base;
    vkern_device *device;
    int index;
    struct open_device *next;
} open_device;

static open_device *open_devices;
static int threads_opening;
static bool has_ranked;
static bool is_in_a_hurry;

bool has_tried_a_device(void) {
    return open_devices || threads_opening || has_ranked;
}

void note_devices_tried(void) {
    has_ranked = true;
}

int to_device(PyObject *object, vkern_device **device) {
    for (const open_device *known = open_devices; known; known = known->next)
        if (&known->base == object) {
            *device = known->device;
            return true;
        }
    PyErr_Format(PyExc_TypeError, "expected a vkern.Device, and got %R", Py_TYPE(object));
    return false;
}

PyObject *device_object(const vkern_device *device) {
    open_device *known = open_devices;
    while (known->device != device)
        known = known->next;
    return Py_NewRef(&known->base);
}

static PyObject *adopt(PyTypeObject *type, vkern_device *device) {
    vkern_device_info info = VKERN_DEVICE_INFO_INIT;
    vkern_device_get_info(device, &info);
    open_device *self = open_devices;
    while (self && self->index != info.index)
        self = self->next;
    if (!self && (self = (open_device *)PyType_GenericAlloc(type, 0))) {
        *self = (open_device){self->base, device, info.index, open_devices};
        open_devices = self;
    } else if (enter_library()) {
        vkern_device_close(device);
        leave_library(VKERN_OK);
    }
    return Py_XNewRef((PyObject *)self);
}

static PyObject *device_open(PyObject *type, PyObject *arguments) {
    vkern_device_options options = VKERN_DEVICE_OPTIONS_INIT;
    long long index = 0;
    if (!PyArg_ParseTuple(arguments, "Lz", &index, &options.name))
        return NULL;
    options.index = index;
    vkern_device *device = NULL;
    threads_opening++;
    PyObject *self =
        CALL(vkern_device_open(&options, &device)) ? adopt((PyTypeObject *)type, device) : NULL;
    threads_opening--;
    return self;
}

/* Runs after the interpreter has ended, when most arrays are gone and nothing can make more. */
void close_devices(void) {
    if (is_forked())
        return;
    wait_for_threads_to_leave();
    for (; open_devices; open_devices = open_devices->next) {
        /* A driver that is still at work can crash while the process unloads it. After Ctrl-C that
         * does not happen, and an array that is never released keeps closing from waiting. */
        static vkern_array *anchor;
        if (is_in_a_hurry)
            vkern_array_create(open_devices->device, VKERN_F32, 1, (size_t[]){0}, &anchor);
        else
            vkern_device_wait(open_devices->device);
        vkern_device_close(open_devices->device);
    }
}

static PyObject *note_interruption(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    is_in_a_hurry = true;
    return Py_NewRef(Py_None);
}

static PyObject *device_wait(PyObject *self, PyObject *Py_UNUSED(unused)) {
    vkern_device *device = ((open_device *)self)->device;
    return NONE_IF(wait_for_device(device) && CALL(vkern_device_wait(device)));
}

static PyObject *device_flush(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return NONE_IF(CALL(vkern_device_flush(((open_device *)self)->device)));
}

static PyObject *device_trim(PyObject *self, PyObject *Py_UNUSED(unused)) {
    vkern_device *device = ((open_device *)self)->device;
    return NONE_IF(wait_for_device(device) && CALL(vkern_device_trim(device)));
}

static PyObject *device_reload_profile(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return NONE_IF(CALL(vkern_device_reload_profile(((open_device *)self)->device)));
}

static PyObject *device_get_precision(PyObject *self, PyObject *Py_UNUSED(unused)) {
    vkern_precision precision = VKERN_PRECISION_FULL;
    return CALL(vkern_device_get_precision(((open_device *)self)->device, &precision))
               ? PyLong_FromLong(precision)
               : NULL;
}

static PyObject *device_set_precision(PyObject *self, PyObject *arguments) {
    int precision = 0;
    return NONE_IF(PyArg_ParseTuple(arguments, "i", &precision) &&
                   CALL(vkern_device_set_precision(((open_device *)self)->device,
                                                   (vkern_precision)precision)));
}

static PyObject *device_memory(PyObject *self, PyObject *Py_UNUSED(unused)) {
    vkern_memory_info info = VKERN_MEMORY_INFO_INIT;
    if (!CALL(vkern_device_get_memory(((open_device *)self)->device, &info)))
        return NULL;
    return Py_BuildValue("KKKK", (unsigned long long)info.used_bytes,
                         (unsigned long long)info.reserved_bytes,
                         (unsigned long long)info.limit_bytes, (unsigned long long)info.peak_bytes);
}

static PyObject *device_supports(PyObject *self, PyObject *object) {
    vkern_dtype dtype = VKERN_F32;
    return to_dtype(object, &dtype)
               ? PyBool_FromLong(vkern_device_supports(((open_device *)self)->device, dtype))
               : NULL;
}

static PyObject *info_object(const vkern_device_info *info) {
    static const char *const kinds[] = {"other", "integrated", "discrete", "virtual", "software"};
    return Py_BuildValue("isssssKK", info->index, info->name, kinds[info->kind], info->driver,
                         info->uuid, info->unusable_reason, (unsigned long long)info->memory_bytes,
                         (unsigned long long)info->max_array_bytes);
}

static PyObject *device_info(PyObject *self, PyObject *Py_UNUSED(unused)) {
    vkern_device_info info = VKERN_DEVICE_INFO_INIT;
    return succeeded(vkern_device_get_info(((open_device *)self)->device, &info))
               ? info_object(&info)
               : NULL;
}

static PyObject *describe_devices(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    int count = 0;
    PyObject *list = CALL(vkern_device_count(&count)) ? PyList_New(0) : NULL;
    for (int index = 0; list && index < count; index++) {
        vkern_device_info info = VKERN_DEVICE_INFO_INIT;
        PyObject *item = CALL(vkern_device_describe(index, &info)) ? info_object(&info) : NULL;
        if (!item || PyList_Append(list, item) < 0)
            Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return list;
}

static PyObject *check_process(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return NONE_IF(may_use_library());
}

PyMethodDef device_functions[] = {
    {"describe_devices", describe_devices, METH_NOARGS, NULL},
    {"check_process", check_process, METH_NOARGS, NULL},
    {"note_fork", note_fork, METH_NOARGS, NULL},
    {"note_interruption", note_interruption, METH_NOARGS, NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"wait", device_wait, METH_NOARGS, "Returns once every earlier call has run."},
    {"flush", device_flush, METH_NOARGS, "Sends all earlier calls to the GPU, and does not wait."},
    {"trim", device_trim, METH_NOARGS, "Waits, and hands unused memory back to the driver."},
    {"reload_profile", device_reload_profile, METH_NOARGS, NULL},
    {"_open", device_open, METH_VARARGS | METH_CLASS, NULL},
    {"_get_precision", device_get_precision, METH_NOARGS, NULL},
    {"_set_precision", device_set_precision, METH_VARARGS, NULL},
    {"_memory", device_memory, METH_NOARGS, NULL},
    {"_supports", device_supports, METH_O, NULL},
    {"_info", device_info, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};

PyType_Spec device_spec = {
    "vkern._core.DeviceBase", sizeof(open_device), 0,
    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
