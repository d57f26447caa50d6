/* What the files of this folder share. Where two locks are held, the stream's is taken last. */
#ifndef GPU_INTERNAL_H
#define GPU_INTERNAL_H

#include "base/table.h"
#include "gpu/extents.h"
#include "gpu/gpu.h"
#include "gpu/hazards.h"
#include "gpu/imported.h"
#include "gpu/pace.h"
#include "gpu/pipeline.h"
#include "gpu/reports.h"
#include "gpu/usage.h"
#include "gpu/vk.h"
#include "os/thread.h"
#include <stdatomic.h>

typedef enum block_kind {
    BLOCK_DEVICE,  /* for shaders */
    BLOCK_STAGING, /* for the host */
    BLOCK_SHARED   /* for both */
} block_kind;

/* One Vulkan allocation, with one buffer over all of it. One without memory is a program's buffer,
 * which serves a single gpu_buffer and is in no list. */
typedef struct gpu_block {
    struct gpu_block *next;
    VkDeviceMemory memory;
    VkBuffer buffer;
    int64_t bytes;
    uint64_t address; /* for shaders */
    extents parts;    /* of a device block */
    void *mapped;     /* for the host */
    bool is_coherent; /* with the host's caches */
    bool is_cached;
    uint64_t last_use;        /* the serial of the last batch that may touch it */
    VkCommandBuffer commands; /* of a staging block, for the copy queue */
    uint64_t last_copy;       /* the same for that queue */
} gpu_block;

typedef struct gpu_pool {
    os_mutex lock;
    gpu_block *blocks;
    int block_count;
    int64_t used_bytes, reserved_bytes, limit_bytes, peak_bytes;
    int64_t peak_used_bytes;
    int64_t largest_released_bytes; /* of the idle blocks that went back to the driver */
    int64_t kept_bytes;             /* Up to this size, the pool keeps those. */
} gpu_pool;

#define INLINE_UPLOAD_BYTES (16 * KIB)
#define STAGING_BYTES (4 * MIB) /* in each block */

typedef struct gpu_staging {
    os_mutex lock;
    gpu_block *idle; /* not held by a thread, oldest first */
    atomic_int block_count;
} gpu_staging;

/* For the pipelines that no job holds. */
enum { PIPELINES_FIRST_ROOM = 512, PIPELINES_MOST_ROOM = 2048 };

typedef struct gpu_pipelines {
    os_mutex lock;
    gpu_pipeline *buckets[PIPELINES_MOST_ROOM / 2];
    size_t count, room;
    uint64_t searches;
    _Atomic uint64_t made;
    uint64_t dropped[PIPELINES_MOST_ROOM]; /* the hashes of the latest that made way, in rotation */
    size_t dropped_count;
    VkPipelineLayout layout;
    char *cache_folder;
    _Atomic int64_t written_bytes; /* to that folder */
} gpu_pipelines;

typedef struct gpu_kept_lookup {
    struct gpu_kept_lookup *older;
    gpu_lookup what;
    gpu_buffer buffer;
    long holders;
} gpu_kept_lookup;

/* Its lock is taken before the pool's. */
typedef struct gpu_lookups {
    os_mutex lock;
    gpu_kept_lookup *newest; /* by last use */
    _Atomic int64_t bytes;
    int64_t limit_bytes;
} gpu_lookups;

/* No job begins in a batch that has so many commands. */
enum { STREAM_BATCHES = 8, BATCH_MOST_COMMANDS = 256 };

/* The jobs that may find a fault, of those that a program puts in the stream at once. */
enum { SECTION_MOST_RECORDS = 128 };

typedef struct batch_slot {
    VkCommandPool pool;
    LIST_OF(VkCommandBuffer) buffers;
    usage usage;
} batch_slot;

typedef struct gpu_timeline {
    VkSemaphore semaphore;
    _Atomic uint64_t begun, completed;
} gpu_timeline;

/* Commands on their way into command buffers: a batch's, or a program's. */
typedef struct gpu_commands {
    VkCommandBuffer open; /* the one being filled, if any */
    VkPipeline bound;
    double work;     /* in that one */
    uint64_t serial; /* of the batch, or 0 */
    int count;
    uint64_t bytes, dispatches, barriers;
    hazards hazards;
    usage *usage;
    /* Ends the open command buffer and opens the next. After a failure, none is open. */
    vkern_status (*cut)(gpu *gpu, struct gpu_commands *commands);
} gpu_commands;

/* Batches take the slots in rotation, and are numbered from 1. The timeline semaphore reaches a
 * batch's serial when the batch has run. A batch is one command buffer, unless it is too long for
 * one submission and is cut. */
typedef struct gpu_stream {
    os_mutex lock;
    VkQueue queue;
    gpu_timeline timeline;
    batch_slot slots[STREAM_BATCHES];
    gpu_commands commands;
    size_t open_cuts;
    int doublings;
    uint64_t submitted;
    _Atomic int failure; /* the VkResult after which the stream is of no more use, or 0 */
    gpu_mapping *_Atomic mappings;
    gpu_counters counters;
} gpu_stream;

/* Under the stream's lock. On a device with one queue, it is the stream's. */
typedef struct gpu_copy_queue {
    bool is_used;
    uint32_t family, index;
    VkQueue queue;
    VkCommandPool pool;
    gpu_timeline timeline;
    uint64_t awaited; /* the last copy that the stream has been told to wait for */
} gpu_copy_queue;

/* Under the stream's lock. */
typedef struct gpu_faults {
    _Atomic bool is_logging; /* while a record is awaited, or any memory is tainted */
    _Atomic uint64_t logged_jobs;
    gpu_block *records; /* of fault_record, taken in rotation */
    size_t records_used;
    uint64_t last_serial; /* of the batch that has the latest */
    LIST_OF(struct fault_event) log;
    size_t played;
    fault_reports reports;
} gpu_faults;

/* A thread that is reading, and what it is to be told. */
typedef struct fault_reader {
    uint64_t thread;
    bool is_logged;
    uint64_t serial; /* of the last batch before it that may find a fault */
    fault_record fault;
} fault_reader;

struct gpu {
    gpu_info info;
    gpu_pace pace;
    const vk_instance *instance;
    VkDevice device;
    /* All zeros unless the device is the program's. */
    vkern_vulkan_context imported;
    vk_instance imported_instance;
    vk_functions vk;
    VkPhysicalDeviceMemoryProperties memory;
    bool shares_memory; /* Arrays lie in memory that the host maps. */
    uint32_t queue_family;
    uint32_t timestamp_bits;
    double timestamp_seconds;
    gpu_pool pool;
    gpu_staging staging;
    gpu_pipelines pipelines;
    gpu_lookups lookups;
    gpu_stream stream;
    gpu_copy_queue copies;
    gpu_faults faults;
};

/* block.c */
vkern_status block_create(gpu *gpu, int64_t bytes, block_kind kind, gpu_block **created);
void block_destroy_all(gpu *gpu, gpu_block *first);
uint32_t block_heap(const gpu *gpu, block_kind kind);

/* Whether the host reaches all of the device's memory, and not over a bus. */
bool block_memory_is_shared(const gpu *gpu);

/* For a staging block's first bytes: after the host has written them, and before it reads them. */
vkern_status block_flush(gpu *gpu, const gpu_block *block, int64_t bytes);
vkern_status block_invalidate(gpu *gpu, const gpu_block *block, int64_t bytes);

/* budget.c */

/* What arrays leave of a heap or a budget. Staging may share it, and arrays that had filled it
 * could never be read. */
int64_t budget_spared_of(int64_t bytes);

/* What blocks of this kind may take now, or INT64_MAX. It asks the driver, so it is slow. */
heap_budget budget_for(gpu *gpu, block_kind kind);

/* imported.c. Each takes the place of choosing and creating a device. */
vkern_status imported_adopt(gpu *gpu, const vkern_vulkan_context *context);
void imported_share(gpu *gpu, const struct gpu *twin);

/* pool.c. A large new block would take milliseconds to make, and such a buffer would pin it. */
vkern_status pool_allocate_lasting(gpu *gpu, int64_t bytes, gpu_buffer *buffer);

/* commands.c */

/* Where the memory lies that a job has of its own. */
typedef struct job_places {
    uint64_t scratch, table, fault_record;
} job_places;

void job_resolve(const gpu_job *job, const gpu_step *step, const job_places *places,
                 gpu_span spans[GPU_MAX_SPANS]);

/* Puts in the addresses of the operands that it lists. */
void job_fill_table(const gpu_job *job, const job_places *places);

/* Records a barrier if the next command needs one. Arguments as for hazards_enter. */
void commands_order(gpu *gpu, gpu_commands *commands, gpu_stage stage, const gpu_span *spans,
                    int read_count, int span_count);

/* Makes room for this much work, by a cut if need be. False if no command buffer is open. */
bool commands_make_room(gpu *gpu, gpu_commands *commands, double work);

/* Writes words to the buffer, from inside the command buffer. */
void commands_update(gpu *gpu, gpu_commands *commands, const gpu_buffer *buffer, uint64_t address,
                     const uint32_t *words, size_t count);

/* The job holds its pipelines and lookup tables. */
void commands_add_step(gpu *gpu, gpu_commands *commands, const gpu_job *job, const gpu_step *step,
                       const job_places *places);
void commands_add_job(gpu *gpu, gpu_commands *commands, const gpu_job *job,
                      const job_places *places);

/* waves.c. The same for several jobs, in an order that needs fewer barriers. */
vkern_status commands_add_in_waves(gpu *gpu, gpu_commands *commands, const gpu_job *jobs,
                                   const job_places *places, size_t count);

/* stream.c */

/* Marks a failure, after which gpu_check_health refuses all. */
vkern_status stream_check_fatal(gpu *gpu, VkResult result);

/* A wait that fails loses no batch, unless the device is lost. */
vkern_status stream_check_wait(gpu *gpu, VkResult result, const char *call);

/* Takes the stream's lock, with a batch open to record into. */
vkern_status stream_enter(gpu *gpu);

/* Submits the batch if it is full or `submit` is set, and lets go of the lock. It reports a cut
 * that has failed. */
vkern_status stream_leave(gpu *gpu, bool submit);

/* Lets go of the lock if the status is a failure, from before anything was recorded. */
vkern_status stream_leave_if_failed(gpu *gpu, vkern_status status);

bool stream_has_completed(gpu *gpu, uint64_t serial);
vkern_status stream_wait_for(gpu *gpu, uint64_t serial);

/* A wait that cannot fail, before something that the batch uses is destroyed. */
void stream_outlast(gpu *gpu, uint64_t serial);

/* The last unfinished batch that this access must follow, or 0. It needs the stream's lock. */
uint64_t stream_last_conflict(gpu *gpu, hazard_range access);
uint64_t stream_find_conflict(gpu *gpu, hazard_range access); /* the same, and takes the lock */

/* timeline.c. A wait gives up without a failure at the deadline, a time of os_now. */
vkern_status timeline_create(gpu *gpu, gpu_timeline *timeline);
bool timeline_has_reached(gpu *gpu, gpu_timeline *timeline, uint64_t serial);
vkern_status timeline_wait(gpu *gpu, gpu_timeline *timeline, uint64_t serial, double deadline);

/* batch.c */
vkern_status stream_create(gpu *gpu);
void stream_destroy(gpu *gpu);
vkern_status command_buffer_create(gpu *gpu, VkCommandPool pool, VkCommandBuffer *commands);
vkern_status command_buffer_begin(gpu *gpu, VkCommandBuffer commands);

/* Returns when nothing that was submitted is under way, on a stream that has failed too. */
void stream_drain(gpu *gpu);

/* These need the stream's lock. A cut submits what there is, and leaves the batch open. */
vkern_status batch_begin(gpu *gpu);
vkern_status batch_cut(gpu *gpu, gpu_commands *commands);
vkern_status batch_submit(gpu *gpu, const gpu_meeting *meeting);

/* copy_queue.c. The choice comes before the device is created. */
void copy_queue_choose(gpu *gpu, VkPhysicalDevice physical);
bool copy_queue_has_own_family(const gpu *gpu);
vkern_status copy_queue_create(gpu *gpu);
void copy_queue_destroy(gpu *gpu);

/* mapping.c. Refuses a job that would race with the host. It needs the stream's lock. */
vkern_status mappings_check_job(const gpu *gpu, const gpu_job *job);

/* faults.c. The first four take the stream's lock if they need it. */
vkern_status faults_create(gpu *gpu);
void faults_destroy(gpu *gpu);
void faults_log_free(gpu *gpu, const gpu_buffer *buffer);

/* `status` is that of the download. It waits for the earlier kernels that may find a fault. */
vkern_status faults_end_read(gpu *gpu, fault_reader *reader, vkern_status status);

/* After the first, logging so many jobs cannot fail. The second sets places->fault_record, if the
 * job may find a fault. */
vkern_status faults_reserve_for_jobs(gpu *gpu, const gpu_job *jobs, size_t count);
void faults_log_job(gpu *gpu, const gpu_job *job, job_places *places);

/* An upload has no reader. After the first, the second cannot fail. */
vkern_status faults_reserve_for_transfer(gpu *gpu);
vkern_status faults_log_transfer(gpu *gpu, gpu_range range, fault_reader *reader);

/* Plays the log up to the first record whose batch has not run. */
void faults_collect(gpu *gpu);

/* run.c. With `timestamps`, the job runs between that pool's two queries. */
vkern_status run_job(gpu *gpu, gpu_job *job, VkQueryPool timestamps);

/* timer.c. The caller has entered the stream. */
void record_timestamp(gpu *gpu, VkQueryPool timestamps, uint32_t query);

/* pipeline.c */
vkern_status pipelines_create(gpu *gpu);
void pipelines_destroy(gpu *gpu);

/* compile.c. With `unless_it_spills`, it leaves *pipeline alone if the cache remembers spills. */
vkern_status pipeline_compile(gpu *gpu, const gpu_step *step, bool unless_it_spills,
                              VkPipeline *pipeline, gpu_statistics *statistics);

/* probes.c. Completes the info, before any other pipeline is made. */
vkern_status probes_run(gpu *gpu);

/* statistics.c. Adds what the driver reports. */
vkern_status statistics_read(gpu *gpu, VkPipeline pipeline, gpu_statistics *to);

/* pipeline_cache.c. It serves one compilation. A file that cannot be read or written costs only
 * time. */
typedef struct pipeline_cache {
    VkPipelineCache handle; /* may be null */
    char *path;
    uint64_t key, stored_hash;
    gpu_statistics statistics; /* as stored, or zeros */
} pipeline_cache;

pipeline_cache pipeline_cache_open(gpu *gpu, uint64_t code_hash);

/* `compiled` is NULL if there is nothing to store. */
void pipeline_cache_close(gpu *gpu, pipeline_cache *cache, const gpu_statistics *compiled);

#endif
