#include "base/error.h"

#include "base/numbers.h"
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[ERROR_MESSAGE_BYTES];

void error_set(const char *format, ...) {
    char message[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_error, message, strlen(message) + 1);
}

saved_error error_save(void) {
    saved_error saved;
    memcpy(saved.message, last_error, sizeof last_error);
    return saved;
}

void error_restore(const saved_error *saved) {
    memcpy(last_error, saved->message, sizeof last_error);
}

const char *vkern_last_error(void) {
    return last_error;
}

const char *vkern_status_name(vkern_status status) {
#define NAMED(enumerator) [enumerator] = #enumerator
    static const char *const names[] = {
        NAMED(VKERN_OK),
        NAMED(VKERN_ERROR_ARGUMENT),
        NAMED(VKERN_ERROR_SHAPE),
        NAMED(VKERN_ERROR_DTYPE),
        NAMED(VKERN_ERROR_LIMIT),
        NAMED(VKERN_ERROR_OUT_OF_MEMORY),
        NAMED(VKERN_ERROR_NO_VULKAN),
        NAMED(VKERN_ERROR_NO_DEVICE),
        NAMED(VKERN_ERROR_DEVICE),
        NAMED(VKERN_ERROR_DATABASE),
        NAMED(VKERN_ERROR_FILE),
        NAMED(VKERN_ERROR_CANCELLED),
        NAMED(VKERN_ERROR_INDEX),
        NAMED(VKERN_ERROR_OVERFLOW),
    };
    return (unsigned)status < COUNT_OF(names) ? names[status] : "unknown";
}

const char *vkern_version(void) {
    return VKERN_VERSION_TEXT;
}

vkern_status check_real(const char *name, double value, double least, double most) {
    if (isfinite(value) && value >= least && value <= most)
        return VKERN_OK;
    return isfinite(most)
               ? FAIL(VKERN_ERROR_ARGUMENT, "%s is %g, and must be from %g to %g", name, value,
                      least, most)
               : FAIL(VKERN_ERROR_ARGUMENT, "%s is %g, and must be finite and at least %g", name,
                      value, least);
}
