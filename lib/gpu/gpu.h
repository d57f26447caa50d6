/* An open device, as the rest of vkern sees it. No Vulkan type leaves this folder but through
 * imported.h. Every function here may be called from several threads. */
#ifndef GPU_GPU_H
#define GPU_GPU_H

#include "gpu/info.h"
#include "gpu/job.h"

typedef struct gpu gpu;

typedef struct gpu_options {
    const char *wanted;       /* as for gpu_choose */
    const char *cache_folder; /* NULL keeps no pipeline cache */
    uint64_t memory_limit;
    /* Each of these takes the place of `wanted`. */
    const struct vkern_vulkan_context *imported; /* a program's own device */
    const gpu *twin; /* the same GPU as this one, with memory and a stream of its own */
} gpu_options;

vkern_status gpu_open(const gpu_options *options, gpu **opened);
void gpu_close(gpu *gpu);
const gpu_info *gpu_get_info(const gpu *gpu);

/* Memory. A shader may load a whole aligned vector of which it needs only a part. The pool hands
 * out multiples of GPU_BUFFER_ALIGNMENT. All zeros is the empty buffer. */

enum { GPU_VECTOR_BYTES = 16, GPU_BUFFER_ALIGNMENT = 256 };

typedef struct gpu_buffer {
    struct gpu_block *block;
    uint64_t address;
    int64_t bytes;
    uint64_t logged_jobs; /* by then: see faults.c */
} gpu_buffer;

vkern_status gpu_allocate(gpu *gpu, int64_t bytes, gpu_buffer *buffer);

/* Freed memory comes again at once, and an upload into it would have to wait for the kernels that
 * still use it. This takes another place where memory is plentiful, so that two take turns. */
vkern_status gpu_allocate_for_upload(gpu *gpu, int64_t bytes, gpu_buffer *buffer);

/* Work that is already in the stream may still use the memory. */
void gpu_free(gpu *gpu, gpu_buffer *buffer);

/* The most that the device was ever allowed to take. */
int64_t gpu_memory_limit(const gpu *gpu);

vkern_status gpu_trim(gpu *gpu);
void gpu_forget_peak(gpu *gpu);
vkern_memory_info gpu_get_memory(gpu *gpu);

vkern_status gpu_upload(gpu *gpu, const gpu_buffer *to, int64_t offset, const void *data,
                        int64_t bytes);

/* Waits at least for the work that writes the bytes. Reports a fault that the bytes depend on, once
 * to each thread. A read of no bytes does so for the byte at `offset`, if the buffer has one. */
vkern_status gpu_download(gpu *gpu, const gpu_buffer *from, int64_t offset, void *data,
                          int64_t bytes);

/* Waits for no longer than `seconds` for the work that a download of the span would wait for. */
vkern_status gpu_settle_for_reading(gpu *gpu, const gpu_buffer *buffer, const gpu_span *span,
                                    double seconds, bool *is_done);

/* Mappings. The buffer must outlive one. If unmapping fails, it stays until that is repeated, or
 * until it is abandoned with what the host wrote. */

typedef struct gpu_mapping gpu_mapping;

vkern_status gpu_map(gpu *gpu, const gpu_buffer *buffer, int64_t offset, int64_t bytes, bool reads,
                     bool writes, gpu_mapping **mapping);
void *gpu_mapped_data(const gpu_mapping *mapping);
bool gpu_mapping_is_a_copy(const gpu_mapping *mapping);
vkern_status gpu_unmap(gpu_mapping *mapping);
void gpu_abandon_mapping(gpu_mapping *mapping);

/* Lookup tables. Those that no job holds stay until new ones need their share of a limit, or memory
 * is trimmed. They are no part of the memory in use. */

/* Makes the job's tables, and keeps them until it lets go. gpu_run does both. */
vkern_status gpu_hold_lookups(gpu *gpu, gpu_job *job);
void gpu_let_go_of_lookups(gpu *gpu, gpu_job *job);

void gpu_drop_idle_lookups(gpu *gpu);
void gpu_limit_lookups(gpu *gpu, int64_t bytes);

typedef struct gpu_lookup_use {
    int64_t bytes, limit_bytes;
} gpu_lookup_use;

gpu_lookup_use gpu_get_lookup_use(gpu *gpu);

/* The stream. */

/* Calls that were accepted are lost with a batch, so after a failure no result could be trusted. */
vkern_status gpu_check_health(const gpu *gpu);

/* Refuses what needs features that the device lacks. */
vkern_status gpu_check_features(const gpu_info *info, uint32_t needs);

/* Makes the pipelines that the job needs, which it then holds. gpu_run does it too. */
vkern_status gpu_compile(gpu *gpu, gpu_job *job);

/* The same on all processors, and gives the most spills of any of them. One that the cache
 * remembers to spill is not made. */
vkern_status gpu_count_spills(gpu *gpu, gpu_job *job, int32_t *spills);

/* Likewise makes the pipelines of several jobs, as far as it can. */
vkern_status gpu_compile_ahead(gpu *gpu, gpu_job *jobs, size_t count);

/* Since the device was opened. */
uint64_t gpu_pipelines_made(const gpu *gpu);

/* Of a dispatch in a job that has been compiled. */
const gpu_statistics *gpu_statistics_of(const gpu_step *step);

/* For a shader that is about to be freed, since another may get its address. Jobs that hold its
 * pipelines can still run. */
void gpu_forget_shader(gpu *gpu, const gpu_shader *shader);

/* Destroys those that no job holds and no unfinished work uses. */
vkern_status gpu_drop_idle_pipelines(gpu *gpu);

/* Puts the whole job in the stream, or nothing of it. */
vkern_status gpu_run(gpu *gpu, gpu_job *job);

vkern_status gpu_flush(gpu *gpu);

/* Waits for all work, and leaves its faults to be reported later. */
vkern_status gpu_settle(gpu *gpu);

/* The same for no longer than `seconds`. */
vkern_status gpu_settle_for(gpu *gpu, double seconds, bool *is_done);

/* Reports, once, the faults that kernels have found in this thread's finished calls. */
vkern_status gpu_report_faults(gpu *gpu);

/* The calling thread's, from 1, which no other will ever have. */
uint64_t gpu_thread_number(void);

/* Settles and reports. */
vkern_status gpu_wait(gpu *gpu);

/* Whether the stream has stopped for lack of memory, and not by a lost device. */
bool gpu_has_starved(const gpu *gpu);

typedef struct gpu_counters {
    uint64_t dispatches, barriers, submissions;
    uint64_t copies, copies_aside; /* to or from staging: in the stream, and on the copy queue */
} gpu_counters;

gpu_counters gpu_get_counters(gpu *gpu);

/* Programs: jobs whose command buffers are recorded once, and submitted many times. Each belongs to
 * one thread at a time. The jobs and their operands' memory must outlive it. */

typedef struct gpu_program gpu_program;

vkern_status gpu_program_create(gpu *gpu, gpu_job *jobs, size_t count, gpu_program **program);

/* The jobs that have state take what their tables hold now. */
vkern_status gpu_program_run(gpu_program *program);

/* Waits for its last run. */
void gpu_program_destroy(gpu_program *program);

/* Timers. Each belongs to one thread at a time. */

typedef struct gpu_timer gpu_timer;

vkern_status gpu_timer_create(gpu *gpu, gpu_timer **timer);
void gpu_timer_destroy(gpu_timer *timer);
vkern_status gpu_timer_start(gpu_timer *timer);
vkern_status gpu_timer_stop(gpu_timer *timer);

/* Start, the job and stop in one command buffer, so that the host's pace is not timed. */
vkern_status gpu_timer_run(gpu_timer *timer, gpu_job *job);

vkern_status gpu_timer_read(gpu_timer *timer, double *seconds);

#endif
