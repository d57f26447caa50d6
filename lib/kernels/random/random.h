/* The random family: consecutive words of a stream, as values in a row-major output. */
#ifndef KERNELS_RANDOM_RANDOM_H
#define KERNELS_RANDOM_RANDOM_H

#include "select/encoder.h"
#include <vkern/random.h>

/* As in shaders/include/distribution.glsl. */
typedef enum distribution { DIST_BITS, DIST_UNIFORM, DIST_NORMAL, DIST_INTEGERS } distribution;

typedef struct random_problem {
    problem base;
    int64_t gen;   /* a vkern_random_algorithm */
    int64_t dist;  /* a distribution */
    int64_t lanes; /* of xoshiro */
    int64_t
        align; /* of where word 0 of the stream would lie in the output; 16 for 64-bit integers */
} random_problem;

/* Only xoshiro has lanes. In a user's call the two are the same memory. */
enum { RANDOM_SPAN_LANES_IN, RANDOM_SPAN_LANES_OUT, RANDOM_SPAN_ELEMENTS };

enum {
    RANDOM_SEED,
    RANDOM_STREAM,
    RANDOM_START,    /* the position of the first element's word */
    RANDOM_LANES_AT, /* the position at which the lanes stand: at most 4 before that */
    RANDOM_LOW,      /* of integers; or the mean, as a real */
    RANDOM_LARGEST,  /* high - low - 1; or the standard deviation */
    RANDOM_MEAN = RANDOM_LOW,
    RANDOM_STDDEV = RANDOM_LARGEST
};

static inline int64_t words_of_value(vkern_dtype dtype) {
    return dtype == VKERN_F64 ? 2 : 1;
}

/* The bytes of the output that each word fills. */
static inline int64_t bytes_of_word(vkern_dtype dtype) {
    return dtype_bytes(dtype) / words_of_value(dtype);
}

/* The words that make a value or a pair of normals. They start at a multiple of their count. */
static inline int64_t joint_words(int64_t dist, vkern_dtype dtype) {
    return words_of_value(dtype) * (dist == DIST_NORMAL ? 2 : 1);
}

/* Where the lanes stand after a draw. They wait before a pair of normals until both are drawn. */
static inline uint64_t lanes_position_after(const random_problem *random, uint64_t end) {
    return end - end % (uint64_t)joint_words(random->dist, random->base.dtype);
}

enum { RANDOM_WORKGROUP, RANDOM_VECTOR, RANDOM_STEPS, RANDOM_STAGED };

extern const gpu_shader shader_random_philox_32, shader_random_philox_64, shader_random_pcg32_32,
    shader_random_pcg32_64, shader_random_xoshiro_32, shader_random_xoshiro_64,
    shader_random_stored_32, shader_random_stored_64;

extern const family random_family;
extern const char *const algorithm_names[];
extern const char *const distribution_names[];

vkern_status random_check_dtype(int64_t dist, vkern_dtype dtype);

/* Whether joint words may lie in two rows of xoshiro's lanes, so that no invocation makes all. */
bool random_straddles_lanes(const random_problem *random);
bool random_stores_vectors(const random_problem *random, int64_t vector);

/* record.c */
void random_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands);

/* trials.c */
void random_spread(const gpu_info *gpu, problem_list *list);
void random_ragged(const problem *problem, problem_list *list);
problem_cost random_cost(const problem *problem);
void random_describe(const problem *problem, example *example);
double random_reference(const problem *problem, const example *example, int64_t index);

#endif
