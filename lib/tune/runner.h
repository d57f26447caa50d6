/* The side of tuning that touches the GPU. It takes requests and gives replies that hold no
 * pointers, so it can run in the caller's process or in a worker that may die. */
#ifndef TUNE_RUNNER_H
#define TUNE_RUNNER_H

#include "base/error.h"
#include "db/rows.h"
#include "tune/check.h"
#include "tune/timing.h"

enum { RUNNER_MAX_BATCH = 32 };

typedef enum runner_task {
    RUNNER_BEGIN,   /* sets the problem up for the tasks below, and first the device if need be */
    RUNNER_COMPILE, /* several configurations at once. A failure shows when each is measured */
    RUNNER_MEASURE, /* checks and times one. The others are compared with the first to pass */
    RUNNER_SAMPLE,  /* times one that it has measured, once more and for longer */
    RUNNER_RAGGED   /* checks one on the family's ragged problems */
} runner_task;

typedef struct runner_request {
    runner_task task;
    problem_text problem; /* for RUNNER_BEGIN */
    int count;
    config configs[RUNNER_MAX_BATCH];
    double seconds;      /* for RUNNER_SAMPLE: about how long a call takes */
    bool may_pass_over;  /* for RUNNER_MEASURE: it is not run if it spills badly */
    double busy_seconds; /* for RUNNER_MEASURE: work to leave running, while the result is stored */
} runner_request;

typedef struct runner_reply {
    db_verdict verdict;
    bool blames_witness; /* the verdict is on the first to pass, and this one is yet to be judged */
    vkern_status status; /* behind VERDICT_FAILED */
    double seconds, error; /* NaN if unknown */
    char cause[ERROR_MESSAGE_BYTES];
} runner_reply;

static inline bool runner_lacked_memory(const runner_reply *reply) {
    return reply->verdict == VERDICT_FAILED && reply->status == VKERN_ERROR_OUT_OF_MEMORY;
}

/* The way to a runner. One in another process asks `is_patient` now and then, and once that is
 * false it is killed and the verdict is VERDICT_HUNG. After that, VERDICT_CRASHED, VERDICT_LOST or
 * a lack of memory, the next task must be RUNNER_BEGIN. */
typedef struct runner_link runner_link;
struct runner_link {
    void (*ask)(runner_link *link, const runner_request *request, runner_reply *reply,
                bool (*is_patient)(void *context, double waited), void *context);
};

typedef struct runner {
    runner_link link;
    int device_index;
    const gpu *twin; /* if set, the GPU to open again, in place of the index */
    uint64_t memory_limit;
    const family *const *families;

    /* Its own, so that losing pipelines stay out of a program's cache, and its calls out of the
     * timed command buffers. */
    gpu *gpu;
    size_t variants_compiled;
    problem *problem;
    trial trial;
    checker checker;
    int32_t least_spills; /* of those found right */
    timed best; /* also the yardstick for the clock; 0 seconds until a variant is found right */
} runner;

/* The families must outlive the runner. */
void runner_init(runner *runner, int device_index, uint64_t memory_limit,
                 const family *const *families);
void runner_serve(runner *runner, const runner_request *request, runner_reply *reply);
void runner_release(runner *runner);

#endif
