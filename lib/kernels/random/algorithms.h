/* The three generators on the host: to seed and jump them, and as the kernels' reference. */
#ifndef KERNELS_RANDOM_ALGORITHMS_H
#define KERNELS_RANDOM_ALGORITHMS_H

#include <vkern/base.h>

void philox_block(const uint32_t counter[4], uint64_t key, uint32_t block[4]);

/* state -> state * multiplier + increment */
typedef struct pcg_step {
    uint64_t multiplier, increment;
} pcg_step;

/* The step that does as much as `count` single ones. */
pcg_step pcg_jump(uint64_t stream, uint64_t count);

/* The state that gives the word at this position. */
uint64_t pcg_state_at(uint64_t seed, uint64_t stream, uint64_t position);
uint32_t pcg_word(uint64_t state);

typedef struct xoshiro_state {
    uint32_t words[4];
} xoshiro_state;

uint32_t xoshiro_next(xoshiro_state *state);

/* Lanes lie 2^64 steps apart, and streams 2^96. */
vkern_status xoshiro_seed_lanes(uint64_t seed, uint32_t stream, size_t count, xoshiro_state *lanes);

/* The key of the Philox blocks that stand in for the words that an integer rejects. */
uint64_t retry_key(uint64_t seed, uint64_t stream);

#endif
