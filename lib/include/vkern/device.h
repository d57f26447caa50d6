/* Finding, opening and waiting for devices. */
#ifndef VKERN_DEVICE_H
#define VKERN_DEVICE_H

#include <vkern/base.h>

typedef struct vkern_device vkern_device;

typedef enum vkern_device_kind {
    VKERN_DEVICE_OTHER = 0,
    VKERN_DEVICE_INTEGRATED = 1,
    VKERN_DEVICE_DISCRETE = 2,
    VKERN_DEVICE_VIRTUAL = 3,
    VKERN_DEVICE_SOFTWARE = 4 /* runs on the host's CPU: right, and slow */
} vkern_device_kind;

typedef struct vkern_device_info {
    size_t size;
    int32_t index;
    vkern_device_kind kind;
    uint32_t vendor_id;
    uint32_t model_id;
    char name[256];
    char driver[256];
    char uuid[40];            /* 8-4-4-4-12 hexadecimal digits */
    char unusable_reason[88]; /* "" if vkern can open the device */
    uint64_t memory_bytes;
    uint64_t max_array_bytes;
} vkern_device_info;

/* Devices are numbered from 0, in Vulkan's order. CUDA_VISIBLE_DEVICES changes no index. */
VKERN_API vkern_status vkern_device_count(int *count);
VKERN_API vkern_status vkern_device_describe(int index, vkern_device_info *info);

#define VKERN_DEFAULT_GPU (-1)

/* With neither index nor name, $VKERN_GPU chooses. Without that, the choice is the best real GPU
 * that $CUDA_VISIBLE_DEVICES allows, and a software device only if there is none. */
typedef struct vkern_device_options {
    size_t size;
    int64_t index;         /* default VKERN_DEFAULT_GPU */
    const char *name;      /* part of a name in either case, a UUID, or an index in digits */
    const char *database;  /* default $VKERN_DB, else profiles.db in the user's data folder */
    const char *cache;     /* folder of the pipeline cache, or "off"; default $VKERN_CACHE */
    uint64_t memory_limit; /* the most bytes to take from the device; default UINT64_MAX */
    /* Nonzero makes results independent of any profile, and adds in the same order on every device,
     * at a cost in speed: see docs/reproducibility.md. Default 0; $VKERN_REPRODUCIBLE=1 sets it. */
    int64_t reproducible;
} vkern_device_options;

/* Sets *device. A database that cannot be used is no failure: see vkern_device_get_profile. */
VKERN_API vkern_status vkern_device_open(const vkern_device_options *options,
                                         vkern_device **device);

/* Gives up the handle. What was made on the device, such as arrays and plans, keeps it alive until
 * it is released. */
VKERN_API void vkern_device_close(vkern_device *device);

VKERN_API vkern_status vkern_device_get_info(const vkern_device *device, vkern_device_info *info);

/* Small calls are gathered before they are sent. This sends them now, and does not wait. */
VKERN_API vkern_status vkern_device_flush(vkern_device *device);

/* Returns once every earlier call has run. Other threads can go on calling meanwhile. It reports
 * the bad indices of this thread's calls: see index.h. */
VKERN_API vkern_status vkern_device_wait(vkern_device *device);

/* The same for at most `seconds`, so that a program can heed signals. Sets *is_done. */
VKERN_API vkern_status vkern_device_wait_for(vkern_device *device, double seconds, bool *is_done);

/* As vkern_device_wait_for, but reports neither a bad index nor a lazy that cannot be computed: for
 * a program that waits in order to read. */
VKERN_API vkern_status vkern_device_poll(vkern_device *device, double seconds, bool *is_done);

typedef struct vkern_memory_info {
    size_t size;
    uint64_t used_bytes;     /* in live arrays */
    uint64_t reserved_bytes; /* taken from the driver, used or pooled */
    uint64_t limit_bytes;    /* the most that can be, within the driver's budget as it is now */
    uint64_t peak_bytes;     /* the most that has been, since the device was opened or trimmed */
} vkern_memory_info;

VKERN_API vkern_status vkern_device_get_memory(vkern_device *device, vkern_memory_info *info);

/* Waits, and hands back to the driver the pooled memory that no array uses, and the pipelines that
 * no plan or recording holds. */
VKERN_API vkern_status vkern_device_trim(vkern_device *device);

/* What came of reading the profile database. */
typedef struct vkern_profile_info {
    size_t size;
    vkern_status status;      /* VKERN_ERROR_FILE if missing, VKERN_ERROR_DATABASE if unusable */
    uint64_t winners;         /* tuned problems that the database holds for this model */
    uint64_t shipped_winners; /* those built into the library, for this model or a related one */
    char message[1024];       /* the path, and what was found or why nothing was */
} vkern_profile_info;

VKERN_API vkern_status vkern_device_get_profile(vkern_device *device, vkern_profile_info *info);

/* Reads the database again. On failure the winners that were loaded before stay in use. */
VKERN_API vkern_status vkern_device_reload_profile(vkern_device *device);

/* clang-format off */
#define VKERN_DEVICE_INFO_INIT \
    {sizeof(vkern_device_info), 0, VKERN_DEVICE_OTHER, 0, 0, "", "", "", "", 0, 0}
#define VKERN_DEVICE_OPTIONS_INIT \
    {sizeof(vkern_device_options), VKERN_DEFAULT_GPU, NULL, NULL, NULL, UINT64_MAX, 0}
#define VKERN_MEMORY_INFO_INIT {sizeof(vkern_memory_info), 0, 0, 0, 0}
#define VKERN_PROFILE_INFO_INIT {sizeof(vkern_profile_info), VKERN_OK, 0, 0, ""}
/* clang-format on */

#endif
