/* A device as users hold it: an open GPU, the profile that chooses its kernels, and its graph. */
#ifndef GRAPH_DEVICE_H
#define GRAPH_DEVICE_H

#include "base/table.h"
#include "kernels/fft/cache.h"
#include "kernels/user/kept.h"
#include "select/encoder.h"

/* Memory that the jobs of a batch count addresses from: see gpu/job.h. */
typedef struct memory_slot {
    struct storage *storage;
    int64_t offset;
    uint32_t previous; /* of the same storage, or 0 */
    uint32_t first;    /* of the same storage */
    bool is_shared;    /* by all views of the storage */
} memory_slot;

/* See graph.h. Its lock is held while a batch is planned and goes into the stream. */
typedef struct graph {
    os_mutex state_lock; /* over the state of generators and over a replay, and taken first */
    os_mutex lock;
    bool is_off; /* Each call runs when it is made. */
    bool logs;
    bool has_stand_ins;   /* Some nodes may be left that only look like readers. */
    char *inspected_path; /* of VKERN_INSPECT; may be NULL */
    table inspected;      /* the hashes of what it has */
    struct node *oldest, *newest;
    size_t count, left_behind;               /* The second is the count after the last flush. */
    uint64_t recent_calls, calls_before_cut; /* hashes; the second is 0 until there is a cut */
    size_t work_count; /* These two are of the nodes that are not elementwise. */
    int64_t work_bytes;
    struct vkern_recording *_Atomic recordings; /* the open ones */

    /* See postponed.c. The last two are the work that the postponed cuts have. */
    bool is_compiling;
    uint64_t cuts_made, cuts_run;
    size_t cut_count;
    int64_t cut_bytes;

    table schedules;
    size_t scheduled_nodes;
    uint64_t selector_generation;
    uint64_t pipelines_seen; /* from 1: how many had been made when it last compiled ahead */

    /* The batch that is running. The lists keep their room. */
    uint64_t batch_number;
    LIST_OF(struct node *) batch;
    LIST_OF(uint64_t) key, shifts;
    LIST_OF(uint32_t) edge_slots;
    LIST_OF(memory_slot) slots;
    LIST_OF(struct storage *) arenas;
    LIST_OF(view) views;
} graph;

struct vkern_device {
    atomic_long holders;
    gpu *gpu;
    bool is_reproducible;
    atomic_bool splits;   /* Its precision is SPLIT. */
    gpu_info for_kernels; /* what configurations are chosen and recorded for */
    selector *selector;
    char *database; /* NULL if there is no place for one */
    fft_cache fft_cache;
    kept_kernels kernels;
    graph graph;
};

/* `imported` is the program's own device, or NULL to choose one. */
vkern_status device_open(const vkern_device_options *options,
                         const struct vkern_vulkan_context *imported, vkern_device **device);

vkern_device *device_retain(vkern_device *device);
void device_release(vkern_device *device);

/* Starts an empty job. */
void device_begin_job(vkern_device *device, encoder *encoder);

/* Where the profile database lies: `given`, or the default. The caller frees it. NULL if the
 * user has no home. */
char *device_database_path(const char *given);

#endif
