/* The one abstraction: a family of kernels. Selection, the tuner and the benchmark know a family
 * only through this struct, and they time the same `record` that a user's call runs. */
#ifndef SELECT_FAMILY_H
#define SELECT_FAMILY_H

#include "gpu/gpu.h"
#include "select/config.h"
#include <stdatomic.h>

enum {
    FAMILY_MAX_OPERANDS = 8,
    FAMILY_MAX_OUTPUTS = 4,
    FAMILY_MAX_SCALARS = 8,
    FAMILY_MAX_LISTED = 32
};

typedef union scalar {
    double real;
    uint64_t bits;
} scalar;

/* What a call adds to a problem: where the data lie, the outputs last, and the scalars. */
typedef struct operands {
    gpu_span spans[FAMILY_MAX_OPERANDS];
    scalar scalars[FAMILY_MAX_SCALARS];
} operands;

typedef struct problem_cost {
    double bytes; /* each input read once and each output written once */
    double flops;
    /* Where matrix units can take the flops: which, and how many of theirs each one needs. */
    uint32_t matrix_feature, matrix_passes;
} problem_cost;

typedef struct problem_list {
    int count;
    problem_text items[FAMILY_MAX_LISTED];
} problem_list;

void problem_list_add(problem_list *list, const char *format, ...) PRINTF_LIKE(2, 3);

/* Where a winner won. */
typedef struct lender {
    const gpu_info *gpu;
    const problem *problem;
    bool is_shipped;
} lender;

typedef struct example example;

struct family {
    const char *name;
    size_t problem_bytes;
    const problem_key *keys;          /* in printed order; ends with a NULL name */
    const parameter *parameters;      /* ends with a NULL name */
    const gpu_shader *const *shaders; /* ends with NULL */
    _Atomic uint64_t *shader_hash;    /* a place to keep it, which starts as 0 */

    /* Checks a parsed problem, and brings it to the form that a call would have. */
    vkern_status (*normalize)(problem *problem);

    /* Whether the configuration computes the problem correctly on this device. */
    bool (*valid)(const gpu_info *gpu, const problem *problem, const config *config);

    /* A valid and sensible choice for a device that nobody has tuned. It keeps within the model's
     * registers as far as it can, and so gives the next choices too: see defaults.h. */
    config (*fallback)(const gpu_info *gpu, const problem *problem);

    /* May be NULL. Whether the fallback depends on the model's accelerators, and how to find those
     * out where they are not known. */
    bool (*may_use_accelerators)(const problem *problem);
    gpu_accelerators (*find_accelerators)(gpu *gpu);

    void (*record)(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands);

    /* 0 for equal problems. A winner serves problems up to `max_distance` from its own. */
    double (*distance)(const problem *wanted, const problem *tuned);
    double max_distance;

    /* May be NULL. Fits a winner that is valid for `wanted` to it, or says that it should not
     * serve. It is valid afterwards either way. */
    bool (*borrow)(const gpu_info *gpu, const problem *wanted, const lender *from, config *winner);

    /* The rest serves tuning and benchmarks. */

    /* Whether a valid configuration has a chance to win, and is not another's duplicate. */
    bool (*promising)(const gpu_info *gpu, const problem *problem, const config *config);

    /* So that a large space is quick to list, this many of the last parameters may be free: `valid`
     * and `promising` ignore them, and their values are judged only for what passes both. */
    int free_parameters;
    bool (*free_values_promising)(const gpu_info *gpu, const problem *problem,
                                  const config *config);

    /* May be NULL. A rough cost of a valid configuration, in any unit. The search takes it as one
     * more parameter, and learns how far to trust it. */
    double (*estimate)(const gpu_info *gpu, const problem *problem, const config *config);

    /* The problems worth tuning when the user names none. NULL in a user's own family, and in those
     * whose shapes are each program's own. */
    void (*spread)(const gpu_info *gpu, problem_list *list);

    /* May be NULL. More of them, for a user who names the family. */
    void (*wide_spread)(const gpu_info *gpu, problem_list *list);

    /* Small, awkward problems on which a winner must be right as well. */
    void (*ragged)(const problem *problem, problem_list *list);

    problem_cost (*cost)(const problem *problem);

    /* Fills a zeroed example, and computes one element of its result in float64. Over several
     * outputs the index runs on, and in a complex one it counts parts. */
    void (*describe)(const problem *problem, example *example);
    double (*reference)(const problem *problem, const example *example, int64_t index);
};

/* Changes when any of the family's shaders does. */
uint64_t family_shader_hash(const family *family);

static inline bool family_is_users(const family *family) {
    return text_starts_with_folded(family->name, USER_PREFIX);
}

int family_parameter_count(const family *family);

/* Whether a problem in its printed form is one of this family's. */
bool family_owns_text(const family *family, const char *problem);

/* The elements in the largest arrays worth tuning on this device: a power of two. */
int64_t large_array_elements(const gpu_info *gpu);

/* How many things of so many words each invocation of such a workgroup can hold beside its
 * addresses and counters: at least one. With many registers, the fallbacks' other limits come
 * first. */
int64_t held_within_registers(const gpu_info *gpu, int64_t workgroup, int64_t words);

/* For a kernel that adds up so many lanes, by shuffles if it requires a size of subgroup. */
bool subgroup_promising(const gpu_info *gpu, int32_t size, int64_t lanes);

/* The device's limit on a workgroup, if that is below what is wanted. */
int32_t workgroup_up_to(const gpu_info *gpu, int32_t wanted);

#endif
