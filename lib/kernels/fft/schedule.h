/* A schedule lists the launches that compute a problem in a configuration. */
#ifndef KERNELS_FFT_SCHEDULE_H
#define KERNELS_FFT_SCHEDULE_H

#include "kernels/fft/launch.h"

extern const gpu_shader shader_fft_32, shader_fft_64;

typedef enum fft_sharing {
    SHARING_NONE,
    SHARING_SPARE_INPUT, /* the operands lie apart, and the input may be overwritten */
    SHARING_IN_PLACE
} fft_sharing;

fft_sharing fft_sharing_of(const gpu_job *job, const operands *operands);

typedef struct fft_schedule {
    vkern_dtype real;
    int64_t scratch_bytes;
    LIST_OF(fft_launch) launches;
} fft_schedule;

/* schedule.c. Release it after a failure too. */
vkern_status schedule_make(const gpu_info *gpu, const fft_problem *problem, const config *config,
                           fft_sharing sharing, bool turns_back, fft_schedule *made);
void schedule_release(fft_schedule *schedule);

/* record.c */
void schedule_record(gpu_job *job, const fft_schedule *schedule, const operands *operands);
void fft_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                const operands *operands);

/* What schedule.c asks of passes.c. */

/* Where the elements of some lines lie. */
typedef struct fft_place {
    fft_address first;
    bool is_complex;
    int64_t step, strides[VKERN_MAX_DIMS]; /* along a line, and between lines */
} fft_place;

/* The lines along one axis, or some of them. */
typedef struct fft_sweep {
    fft_line line;
    int axis_count; /* at least 1, and the fastest first */
    int64_t extents[VKERN_MAX_DIMS];
    fft_place from, to;
    bool reads_pairs, writes_pairs; /* real numbers, which that place counts as complex ones */
    bool is_in_place, is_last;
} fft_sweep;

typedef struct fft_scheduler {
    const gpu_info *gpu;
    const config *config;
    fft_schedule *schedule;
    int64_t work_offset, work_bytes; /* the scratch memory that a sweep should make do with */
} fft_scheduler;

vkern_status scheduler_add(fft_scheduler *scheduler, const fft_sweep *sweep,
                           const fft_method *method);

#endif
