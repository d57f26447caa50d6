/* The side of tuning that touches the GPU. It takes requests and gives replies that hold no
 * pointers, so it can run in the caller's process or in a worker that may die. */
#ifndef TUNE_LAB_H
#define TUNE_LAB_H

#include "base/error.h"
#include "db/rows.h"
#include "tune/check.h"
#include "tune/timing.h"

enum { LAB_MAX_BATCH = 32 };

typedef enum lab_task {
    LAB_BEGIN,   /* sets the problem up for the tasks below, and first the device if need be */
    LAB_COMPILE, /* several configurations at once. A failure shows when each is measured */
    LAB_MEASURE, /* checks and times one. The first to pass is what the others are compared with */
    LAB_SAMPLE,  /* times one that it has measured, once more and for longer */
    LAB_RAGGED   /* checks one on the family's ragged problems */
} lab_task;

typedef struct lab_request {
    lab_task task;
    problem_text problem; /* for LAB_BEGIN */
    int count;
    config configs[LAB_MAX_BATCH];
    double seconds;      /* for LAB_SAMPLE: about how long a call takes */
    bool may_pass_over;  /* for LAB_MEASURE: it is not run if it spills badly */
    double busy_seconds; /* for LAB_MEASURE: work to leave running, while the result is stored */
} lab_request;

typedef struct lab_reply {
    db_verdict verdict;
    bool blames_witness; /* the verdict is on the first to pass, and this one is yet to be judged */
    vkern_status status; /* behind VERDICT_FAILED */
    double seconds, error; /* NaN if unknown */
    char cause[ERROR_MESSAGE_BYTES];
} lab_reply;

static inline bool lab_lacked_memory(const lab_reply *reply) {
    return reply->verdict == VERDICT_FAILED && reply->status == VKERN_ERROR_OUT_OF_MEMORY;
}

/* The way to a lab. One in another process asks `is_patient` now and then, and once that is false
 * it is killed and the verdict is VERDICT_HUNG. After that, VERDICT_CRASHED, VERDICT_LOST or a
 * lack of memory, the next task must be LAB_BEGIN. */
typedef struct lab_link lab_link;
struct lab_link {
    void (*ask)(lab_link *link, const lab_request *request, lab_reply *reply,
                bool (*is_patient)(void *context, double waited), void *context);
};

typedef struct lab {
    lab_link link;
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
} lab;

/* The families must outlive the lab. */
void lab_init(lab *lab, int device_index, uint64_t memory_limit, const family *const *families);
void lab_serve(lab *lab, const lab_request *request, lab_reply *reply);
void lab_release(lab *lab);

#endif
