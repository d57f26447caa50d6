/* Each device's cache of plans. Safe from several threads. */
#ifndef KERNELS_FFT_CACHE_H
#define KERNELS_FFT_CACHE_H

#include "kernels/fft/schedule.h"
#include "os/thread.h"
#include "select/encoder.h"
#include <vkern/fft.h>

/* All but the first two never change. */
typedef struct cached_plan {
    struct cached_plan *older;
    atomic_long holders;
    fft_problem problem;
    fft_sharing sharing;
    selection chosen;
    fft_schedule schedule;
} cached_plan;

/* It holds each plan that it lists. */
typedef struct fft_cache {
    os_mutex lock;
    cached_plan *newest;
    vkern_fft_cache_info counts;
} fft_cache;

void fft_cache_init(fft_cache *cache);
void fft_cache_release(fft_cache *cache);
void fft_cache_keep_newest(fft_cache *cache, uint64_t count); /* It needs the lock. */

/* Leaves *plan if it is for this problem. Otherwise it lets go of it, and sets it to a held one. */
vkern_status cache_find(fft_cache *cache, const encoder *encoder, const fft_problem *problem,
                        const operands *operands, cached_plan **plan);

/* Both take NULL. */
cached_plan *cached_plan_hold(cached_plan *plan);
void cached_plan_let_go(cached_plan *plan);

/* describe.c. A new text for the caller to free, or NULL without memory. */
char *cached_plan_describe(const cached_plan *plan);

#endif
