/* Setting the per-thread message and passing statuses up. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/text.h"
#include <vkern/base.h>

enum { ERROR_MESSAGE_BYTES = 1024 };

/* The arguments may include vkern_last_error(), to put context around it. */
void error_set(const char *format, ...) PRINTF_LIKE(1, 2);

/* Closing and releasing return no status, so they must leave the message as it was. */
typedef struct saved_error {
    char message[ERROR_MESSAGE_BYTES];
} saved_error;

saved_error error_save(void);
void error_restore(const saved_error *saved);

/* A macro, so that compilers and analysers see which status comes back. */
#define FAIL(status, ...) (error_set(__VA_ARGS__), (status))

#define FAIL_HOST_MEMORY() FAIL(VKERN_ERROR_OUT_OF_MEMORY, "the host is out of memory")

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const vkern_status tried = (call);                                                         \
        if (tried != VKERN_OK)                                                                     \
            return tried;                                                                          \
    } while (0)

#define REQUIRE_ARGUMENT(pointer)                                                                  \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return FAIL(VKERN_ERROR_ARGUMENT, "%s: %s is NULL", __func__, #pointer);               \
    } while (0)

/* Refuses NaN, infinity, and what is below `least` or above `most`. */
vkern_status check_real(const char *name, double value, double least, double most);

/* Puts a public function's or a file's name before the message, if the status is a failure. */
static inline vkern_status error_in(const char *function, vkern_status status) {
    if (status != VKERN_OK)
        error_set("%s: %s", function, vkern_last_error());
    return status;
}

#endif
