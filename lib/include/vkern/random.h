/* Random numbers. docs/random.md defines each stream word by word. Not for cryptography. */
#ifndef VKERN_RANDOM_H
#define VKERN_RANDOM_H

#include <vkern/array.h>

typedef struct vkern_generator vkern_generator;

typedef enum vkern_random_algorithm {
    VKERN_PHILOX = 0, /* Philox4x32-10 */
    VKERN_XOSHIRO128PP = 1,
    VKERN_PCG32 = 2
} vkern_random_algorithm;

#define VKERN_DEFAULT_LANES 262144
#define VKERN_MAX_LANES 16777216

typedef struct vkern_generator_options {
    size_t size;
    vkern_random_algorithm algorithm; /* default VKERN_PHILOX */
    uint32_t lanes;                   /* xoshiro only; default VKERN_DEFAULT_LANES */
    const uint32_t *lane_states;      /* xoshiro only: 4 words a lane, or NULL to use the seed */
    uint64_t seed;                    /* default 0 */
    uint64_t stream;                  /* default 0; below 2^63 for pcg32 and 2^32 for xoshiro */
} vkern_generator_options;

VKERN_API vkern_status vkern_generator_create(vkern_device *device,
                                              const vkern_generator_options *options,
                                              vkern_generator **generator);
VKERN_API void vkern_generator_release(vkern_generator *generator);

/* Each call fills its output in row-major order and continues the stream: 3 values and then 3
 * are the same as 6. A refused call draws nothing. */

/* Raw words, as u32 or i32. */
VKERN_API vkern_status vkern_random_bits(vkern_generator *generator, vkern_dtype dtype, int ndim,
                                         const size_t *shape, vkern_array **out);

/* f16, bf16, f32 or f64 in [0, 1), with 11, 8, 24 or 53 random bits. */
VKERN_API vkern_status vkern_random_uniform(vkern_generator *generator, vkern_dtype dtype, int ndim,
                                            const size_t *shape, vkern_array **out);

typedef struct vkern_normal_options {
    size_t size;
    double mean;   /* default 0 */
    double stddev; /* default 1 */
} vkern_normal_options;

/* f16, bf16, f32 or f64, by Box and Muller's method. The 16-bit ones are those of f32, rounded. */
VKERN_API vkern_status vkern_random_normal(vkern_generator *generator, vkern_dtype dtype, int ndim,
                                           const size_t *shape, const vkern_normal_options *options,
                                           vkern_array **out);

/* Any integer type in [low, high), without bias. high - low is at most 2^32. */
VKERN_API vkern_status vkern_random_integers(vkern_generator *generator, vkern_dtype dtype,
                                             int ndim, const size_t *shape, int64_t low,
                                             int64_t high, vkern_array **out);

/* With the lane states of a xoshiro generator, this is all that decides what comes next. */
typedef struct vkern_generator_state {
    size_t size;
    vkern_random_algorithm algorithm;
    uint32_t lanes; /* 0 unless the algorithm is xoshiro */
    uint64_t seed;
    uint64_t stream;
    uint64_t position;    /* the index of the next word */
    uint64_t inside_pair; /* after the first normal of a pair, the words it took: 1, or 2 in f64 */
} vkern_generator_state;

/* `lane_states` has room for `word_count` words, which must be 4 * lanes. Reading them waits.
 * Pass NULL and 0 to get the struct alone. */
VKERN_API vkern_status vkern_generator_get_state(vkern_generator *generator,
                                                 vkern_generator_state *state,
                                                 uint32_t *lane_states, size_t word_count);

/* The state's algorithm and lanes must be the generator's, and xoshiro needs its lane states.
 * For Philox and pcg32, setting `position` seeks, at no cost. */
VKERN_API vkern_status vkern_generator_set_state(vkern_generator *generator,
                                                 const vkern_generator_state *state,
                                                 const uint32_t *lane_states, size_t word_count);

/* clang-format off */
#define VKERN_GENERATOR_OPTIONS_INIT \
    {sizeof(vkern_generator_options), VKERN_PHILOX, VKERN_DEFAULT_LANES, NULL, 0, 0}
#define VKERN_NORMAL_OPTIONS_INIT {sizeof(vkern_normal_options), 0.0, 1.0}
#define VKERN_GENERATOR_STATE_INIT {sizeof(vkern_generator_state), VKERN_PHILOX, 0, 0, 0, 0, 0}
/* clang-format on */

#endif
