/* Version, statuses and error messages. */
#ifndef VKERN_BASE_H
#define VKERN_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VKERN_VERSION_MAJOR 0
#define VKERN_VERSION_MINOR 1
#define VKERN_VERSION_PATCH 0

#ifdef __cplusplus
#define VKERN_LINKAGE extern "C"
#else
#define VKERN_LINKAGE extern
#endif

/* Windows needs dllimport only for data, and vkern exports none. So the same declarations serve the
 * DLL and the static library. */
#if defined(_WIN32) && defined(VKERN_BUILDING)
#define VKERN_API VKERN_LINKAGE __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define VKERN_API VKERN_LINKAGE __attribute__((visibility("default")))
#else
#define VKERN_API VKERN_LINKAGE
#endif

typedef enum vkern_status {
    VKERN_OK = 0,
    VKERN_ERROR_ARGUMENT = 1,      /* NULL, out of range or malformed */
    VKERN_ERROR_SHAPE = 2,         /* shapes or axes that do not fit together */
    VKERN_ERROR_DTYPE = 3,         /* a type that the operation does not take */
    VKERN_ERROR_LIMIT = 4,         /* past a limit of vkern, which the message names */
    VKERN_ERROR_OUT_OF_MEMORY = 5, /* on the device or on the host */
    VKERN_ERROR_NO_VULKAN = 6,     /* no loader or no driver */
    VKERN_ERROR_NO_DEVICE = 7,     /* no such GPU, or one that lacks what vkern needs */
    VKERN_ERROR_DEVICE = 8,        /* the driver failed, or the device was lost */
    VKERN_ERROR_DATABASE = 9,      /* a profile database that cannot be used */
    VKERN_ERROR_FILE = 10,         /* a file that is missing or cannot be read or written */
    VKERN_ERROR_CANCELLED = 11,    /* the caller's callback asked to stop */
    VKERN_ERROR_INDEX = 12,        /* an index out of range; see index.h for when it surfaces */
    VKERN_ERROR_OVERFLOW = 13      /* a scalar that its integer type cannot hold */
} vkern_status;

/* The version of the library that is running, as "MAJOR.MINOR.PATCH". */
VKERN_API const char *vkern_version(void);

/* After a call has failed, the cause. Each thread has its own, which holds until the thread's next
 * call into vkern that returns a status. */
VKERN_API const char *vkern_last_error(void);

/* The enumerator's name, such as "VKERN_ERROR_SHAPE". */
VKERN_API const char *vkern_status_name(vkern_status status);

#endif
