/* A job lists the GPU work of one call. Building it touches no device, so the same code serves
 * to run a call, to time it and to compile its pipelines ahead. */
#ifndef GPU_JOB_H
#define GPU_JOB_H

#include "base/list.h"
#include "gpu/code.h"
#include "gpu/info.h"
#include "gpu/range.h"
#include <string.h>
#include <vkern/base.h>

enum { GPU_MAX_CONSTANTS = 52, GPU_MAX_SPANS = 24, GPU_MAX_RESULTS = 8 };

typedef struct gpu_shader {
    const char *name;
    const uint32_t *words;
    size_t bytes;
    uint32_t needs; /* optional features */
    bool is_folded; /* see spirv/fold/fold.h */
} gpu_shader;

/* The memory of one operand: the address that the shader gets, and the range that it may touch.
 * All zeros is an operand that is not used. */
typedef struct gpu_span {
    uint64_t address;
    uint64_t begin, end;
    bool in_scratch; /* the three above count from the start of the job's scratch memory */
    bool in_table;   /* or from that of its table */
    bool is_fault_record;
    uint16_t lookup; /* if not 0, they count from the start of the job's lookup of this number */
} gpu_span;

/* Where a shader notes a fault, such as a bad index: a fault_record of reports.h. The fault then
 * belongs to the outputs of each of the job's dispatches that have this. It orders none of them. */
#define SPAN_OF_FAULT_RECORD ((gpu_span){.is_fault_record = true})

static inline gpu_span span_of(uint64_t address, int64_t bytes) {
    return (gpu_span){.address = address, .begin = address, .end = address + (uint64_t)bytes};
}

/* The same memory, with the shader's address moved. */
static inline gpu_span span_advanced(gpu_span span, int64_t bytes) {
    span.address += (uint64_t)bytes;
    return span;
}

/* The last inputs and the last outputs of a dispatch may be its hooks'. Their addresses take the
 * place of the arguments from `first_word` on. */
typedef struct gpu_hooked {
    bool has_hooks;
    uint8_t inputs, outputs, first_word;
} gpu_hooked;

/* The shader's push constants are the inputs' addresses, the outputs' addresses, the number of the
 * first workgroup of the piece that is running, and then the arguments. Specialization constants
 * are 32 bits each, numbered from 0. */
typedef struct gpu_dispatch {
    const gpu_shader *shader;
    int64_t groups;
    /* If set, the workgroups are `groups` by these two, within the device's limits, and no first
     * one is pushed. Users' shaders are launched so. */
    uint32_t grid_y, grid_z;
    bool guards_loops; /* of a user's shader: see spirv/rewrite/rewrite.h */
    /* Needed where the arithmetic far outweighs the bytes in the spans: see pace.h. */
    double flops;
    const void *constants;
    size_t constant_bytes;
    int32_t subgroup_size; /* of full subgroups; 0 leaves them to the compiler */
    gpu_code *code;        /* may be NULL; the job takes a hold of its own */
    gpu_hooked hooked;
    const gpu_span *spans; /* the inputs, then the outputs */
    int input_count, output_count;
    /* May be NULL. For each output, a bit for each input whose faults it takes on. */
    const uint32_t *sources;
    const void *arguments;
    size_t argument_bytes;
} gpu_dispatch;

typedef enum gpu_step_kind {
    GPU_STEP_DISPATCH,
    GPU_STEP_FENCE,
    GPU_STEP_OPERANDS /* see job_list_operands; its first word is their place in the table */
} gpu_step_kind;

typedef struct gpu_variant {
    const gpu_shader *shader;
    uint32_t constants[GPU_MAX_CONSTANTS];
    uint64_t code_hash;
    int64_t subgroup_size; /* so wide that no padding is left: variants are compared as bytes */
} gpu_variant;

/* What is known of a pipeline. Each figure is 0 if the driver does not report it. */
typedef struct gpu_statistics {
    int32_t registers, spills; /* of an invocation, as the driver counts them */
    int32_t waves;             /* subgroups that can run together on a part of a processor */
    int32_t workgroup, subgroup_size, shared_bytes;
    int32_t compile_microseconds;
} gpu_statistics;

typedef struct gpu_step {
    gpu_step_kind kind;
    gpu_variant variant;
    int constant_count;
    gpu_code *code;
    gpu_hooked hooked;
    struct gpu_pipeline *pipeline; /* held from gpu_compile until job_release */
    uint32_t groups, grid_y, grid_z;
    bool guards_loops;
    double work; /* see pace.h */
    gpu_span spans[GPU_MAX_SPANS];
    int input_count, span_count;
    bool has_sources;
    uint32_t sources[GPU_MAX_RESULTS + 1];
    uint32_t words[GPU_MOST_PUSH_WORDS]; /* the arguments */
    int word_count;
} gpu_step;

static inline bool step_is_users(const gpu_step *step) {
    return step->grid_y != 0;
}

/* The pushed word at which a step that guards its loops gets its fault record. */
static inline int step_guard_place(const gpu_step *step) {
    return 2 * step->span_count + step->word_count + step->word_count % 2;
}

enum { GPU_LOOKUP_KEY_WORDS = 8 };

/* A table that the host computes from its key. A device keeps it for later jobs: see gpu.h. */
typedef struct gpu_lookup {
    vkern_status (*fill)(const uint32_t *key, void *data);
    int64_t bytes;
    uint32_t key[GPU_LOOKUP_KEY_WORDS];
} gpu_lookup;

static inline bool lookups_are_equal(const gpu_lookup *a, const gpu_lookup *b) {
    return a->fill == b->fill && memcmp(a->key, b->key, sizeof a->key) == 0;
}

typedef struct gpu_job_lookup {
    gpu_lookup wanted;
    struct gpu_kept_lookup *kept; /* while the job holds it */
} gpu_job_lookup;

/* A job can be built before its operands have memory, and run many times on different memory. Each
 * operand then has a slot, numbered from 1, and an address that stands in for the slot's. */
enum { SLOT_SHIFT = 40, SLOT_COUNT = 1 << 23 };

static inline uint64_t slot_origin(size_t slot) {
    return (2 * (uint64_t)slot + 1) << (SLOT_SHIFT - 1);
}

/* All zeros is an empty job. After a failure, adding does nothing and gpu_run reports it. */
typedef struct gpu_job {
    vkern_status status;
    bool may_fault;
    /* Set before it is built. Arguments that follow the host's state then go in the table. */
    bool has_state;
    uint8_t overwritten_count;
    uint64_t caller; /* the thread that is to hear of its faults; 0 for the one that runs it */
    size_t step_count, capacity;
    gpu_step *steps;
    int64_t scratch_bytes, scratch_used;
    LIST_OF(uint32_t) table;
    LIST_OF(gpu_job_lookup) lookups;
    gpu_span overwritten[GPU_MAX_RESULTS];
    const uint64_t *shifts;       /* from each slot's origin to its memory, or NULL without slots */
    const struct hook_set *hooks; /* while it is built; see kernels/nest/hook.h */
} gpu_job;

/* The slot of a span of such a job, or 0 if it is no operand's. */
static inline size_t span_slot(const gpu_span *span) {
    return span->in_scratch || span->in_table || span->lookup ? 0 : span->begin >> SLOT_SHIFT;
}

static inline gpu_span span_moved(const gpu_span *span, uint64_t by) {
    return (gpu_span){
        .address = span->address + by, .begin = span->begin + by, .end = span->end + by};
}

/* Where a span lies now. All zeros for the job's own memory. */
static inline gpu_span job_operand(const gpu_job *job, const gpu_span *span) {
    if (span->in_scratch || span->in_table || span->lookup)
        return (gpu_span){0};
    return span_moved(span, job->shifts ? job->shifts[span_slot(span)] : 0);
}

void job_dispatch(gpu_job *job, const gpu_dispatch *dispatch);

/* Says that the job writes every byte of a result, which so loses the faults of its old value. A
 * span alone cannot tell, since a dispatch may skip parts of it, or add to them. */
static inline void job_overwrites(gpu_job *job, const gpu_span *result) {
    job->overwritten[job->overwritten_count++] = *result;
}

/* Memory that lives until the job's end or next fence. */
gpu_span job_scratch(gpu_job *job, int64_t bytes);

/* Memory to read these words from: for arguments too many to push, or that a replay changes. */
gpu_span job_table(gpu_job *job, const uint32_t *words, int count);

/* The memory of a lookup table, to read. One of no bytes is an operand that is not used. */
gpu_span job_lookup(gpu_job *job, const gpu_lookup *wanted);

/* What follows starts only when all that came before has ended. */
void job_fence(gpu_job *job);

/* The same, but scratch memory lives on. */
void job_barrier(gpu_job *job);

/* For a dispatch with more operands than it can push. The addresses of these are put at this place
 * of the job's table, and faults pass from them to their outputs alone. They order nothing, so such
 * lists and their dispatches must stand between two barriers. */
void job_list_operands(gpu_job *job, const gpu_span *place, const gpu_span *spans, int input_count,
                       int output_count);

/* Takes back the steps after so many. */
void job_rewind(gpu_job *job, size_t step_count);

/* The caller releases the copy, on failure too. */
vkern_status job_copy(const gpu_job *job, gpu_job *copy);

/* Whether the two differ in nothing but the words of their tables. */
bool jobs_have_same_commands(const gpu_job *a, const gpu_job *b);

uint64_t job_hash_of_pipelines(const gpu_job *job);

/* For a job that is kept, so that it does not keep its pipelines too. */
void job_let_go_of_pipelines(gpu_job *job);

/* A job that has been compiled must be released before its device closes. */
void job_release(gpu_job *job);

#endif
