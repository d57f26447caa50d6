/* Calling the library: the GIL, errors, signals and fork. */
#include "core.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define SECONDS_BETWEEN_SIGNALS 0.05

PyObject *limit_error;

static bool came_through_fork;
static size_t calls_made;
static atomic_int threads_inside;
static _Thread_local PyThreadState *own_state;

static PyObject *exception_for(vkern_status status) {
    switch (status) {
    case VKERN_ERROR_ARGUMENT:
    case VKERN_ERROR_SHAPE:
    case VKERN_ERROR_NO_DEVICE:
        return PyExc_ValueError;
    case VKERN_ERROR_DTYPE:
        return PyExc_TypeError;
    case VKERN_ERROR_LIMIT:
        return limit_error;
    case VKERN_ERROR_OUT_OF_MEMORY:
        return PyExc_MemoryError;
    case VKERN_ERROR_FILE:
        return PyExc_OSError;
    case VKERN_ERROR_INDEX:
        return PyExc_IndexError;
    case VKERN_ERROR_OVERFLOW:
        return PyExc_OverflowError;
    default:
        return PyExc_RuntimeError;
    }
}

bool succeeded(vkern_status status) {
    if (status == VKERN_OK)
        return true;
    if (PyErr_Occurred()) /* in a function of the caller's, which the library ran */
        return false;
    /* The name of a C function would mean nothing to the reader. */
    const char *message = vkern_last_error();
    const char *colon = message + strcspn(message, ": ");
    while (strncmp(message, "vkern_", strlen("vkern_")) == 0 && strncmp(colon, ": ", 2) == 0) {
        message = colon + 2;
        colon = message + strcspn(message, ": ");
    }
    PyErr_Format(exception_for(status), "%s", message);
    return false;
}

#ifdef __GLIBC__
/* A driver's exit handlers expect its threads, which a fork leaves behind. This runs before them,
 * and after Python has ended. */
static void exit_without_the_driver(int status, void *Py_UNUSED(unused)) {
    fflush(NULL);
    _exit(status);
}
#endif

PyObject *note_fork(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    came_through_fork = has_tried_a_device();
#ifdef __GLIBC__
    if (came_through_fork)
        on_exit(exit_without_the_driver, NULL);
#endif
    atomic_store(&threads_inside, 0);
    return Py_NewRef(Py_None);
}

bool is_forked(void) {
    return came_through_fork;
}

bool may_use_library(void) {
    if (came_through_fork)
        PyErr_SetString(PyExc_RuntimeError,
                        "vkern cannot be used in a process that was forked after a device was "
                        "opened; fork first, or use multiprocessing's \"spawn\" method");
    return !came_through_fork;
}

bool enter_library(void) {
    if (!may_use_library())
        return false;
    calls_made++;
    atomic_fetch_add(&threads_inside, 1);
    own_state = PyEval_SaveThread();
    return true;
}

bool leave_library(vkern_status status) {
    /* This comes first, since a daemon thread never gets the GIL back once Python is ending. */
    atomic_fetch_sub(&threads_inside, 1);
    PyEval_RestoreThread(own_state);
    return succeeded(status);
}

/* A thread that never gets the GIL back, or never leaves Python again, must not be waited for. */
PyGILState_STATE enter_python(void) {
    atomic_fetch_sub(&threads_inside, 1);
    return PyGILState_Ensure();
}

void leave_python(PyGILState_STATE state) {
    atomic_fetch_add(&threads_inside, 1);
    PyGILState_Release(state);
}

void wait_for_threads_to_leave(void) {
    while (atomic_load(&threads_inside) > 0)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

/* For all of the device's work, unless there is an array to be read. */
static bool wait_for(vkern_device *device, const vkern_array *array) {
    double seconds = SECONDS_BETWEEN_SIGNALS;
    for (;;) {
        const size_t calls_before = calls_made;
        bool is_done = false;
        if (!CALL(array ? vkern_array_poll(array, seconds, &is_done)
                        : vkern_device_poll(device, seconds, &is_done)))
            return false;
        if (is_done)
            return true;
        if (PyErr_CheckSignals() < 0)
            return false;
        /* Each turn also waits for what other threads have added, and must outlast it sometime. */
        seconds = calls_made - calls_before > 1 ? 2 * seconds : SECONDS_BETWEEN_SIGNALS;
    }
}

bool wait_for_device(vkern_device *device) {
    return wait_for(device, NULL);
}

bool wait_for_array(const vkern_array *array) {
    return wait_for(NULL, array);
}
