/* A trial holds a problem's example on the device, to check and to time configurations on it. */
#ifndef TUNE_TRIAL_H
#define TUNE_TRIAL_H

#include "gpu/gpu.h"
#include "select/example.h"
#include "select/selector.h"

/* One operand, between two guards. */
typedef struct guarded {
    gpu_buffer buffer;
    vkern_dtype dtype;
    int64_t cells;      /* with the guards */
    int64_t first_cell; /* of the first element */
} guarded;

/* A poison that reads as a NaN in every floating type. `mark` is from 0 to 7. */
static inline uint32_t trial_poison_cell(vkern_dtype dtype, uint32_t mark) {
    return (0x7ff8U + mark) * 0x10001U & UINT32_MAX >> (32 - 8 * dtype_cell_bytes(dtype));
}

/* Of a shader's builds for cells of 8, 16 and 32 bits, the one for this type. The first
 * also serves 16-bit integers, which must not need 16-bit storage. */
#define TRIAL_SHADER(name, dtype)                                                                  \
    (dtype_is_whole(dtype) && dtype_bytes(dtype) < 4 ? &shader_trial_##name##_8                    \
     : dtype_cell_bytes(dtype) == 2                  ? &shader_trial_##name##_16                   \
                                                     : &shader_trial_##name##_32)

/* Several times the largest last-level cache of today's GPUs. bench/peers uses the same rule. */
#define TRIAL_UNCACHED_BYTES (256 * MIB)

typedef struct trial {
    gpu *gpu;
    const gpu_info *for_kernels; /* what jobs are recorded for: at first the GPU as it is */
    const problem *problem;
    example example;

    /* Timing goes round several sets of operands, so that it does not measure the cache. */
    guarded (*sets)[FAMILY_MAX_OPERANDS];
    int set_count, next_set;
    gpu_timer *timer;
} trial;

/* The problem must outlive the trial. Release the trial after a failure too. */
vkern_status trial_create(gpu *gpu, const problem *problem, bool for_timing, trial *created);
void trial_release(trial *trial);

/* Adds sets until they hold TRIAL_UNCACHED_BYTES, or a quarter of the device's memory, or are so
 * many. */
vkern_status trial_add_sets(trial *trial, int most);

vkern_status trial_allocate(const trial *trial, int operand, guarded *memory);

/* Poisons the memory, and then gives the operand its content if it has one. */
void trial_reset(const trial *trial, gpu_job *job, int operand, const guarded *memory,
                 uint32_t mark);

/* Adds one call to the job. With `outputs`, it writes there and not to the set's own. */
void trial_record(const trial *trial, gpu_job *job, const config *config, int set,
                  const guarded *outputs);

/* It may be used from several threads at once. */
compiler trial_compiler(const trial *trial);

/* Runs and releases a job. */
vkern_status trial_run(const trial *trial, gpu_job *job);

#endif
