/* What a recording holds. recording.c fills it, and replay.c runs it. */
#ifndef GRAPH_RECORDED_H
#define GRAPH_RECORDED_H

#include "graph/batch.h"
#include "graph/memory_plan.h"
#include "graph/recording.h"

/* Beside those of vkern_recording_use. */
enum { USE_CONSTANT = 16, USE_SETS_TRAINABLE = 32, USE_PACKED = 64 };
enum { USE_CHANGES = VKERN_RECORDING_WRITES | VKERN_RECORDING_MAKES };

typedef struct recorded_value {
    storage *storage; /* watched */
    unsigned uses;
    bool is_held;       /* as all are that a finished recording needs */
    int64_t bytes;      /* of its buffer, if a job uses it */
    size_t first, last; /* of those jobs */
} recorded_value;

/* A call on the host's state. Each replay makes its node and its job anew, and nearly always finds
 * that only the job's table has changed. */
typedef struct stateful_call {
    size_t job;
    node *recorded, *renewed;
} stateful_call;

/* The graph's lock guards it until it ends, and then the state lock does. */
struct vkern_recording {
    vkern_device *device;
    enum { RECORDING_OPEN, RECORDING_WHOLE, RECORDING_FAILED } state;
    uint64_t thread;
    vkern_recording *next_open;
    vkern_status status; /* with the cause, for its end to report */
    const char *cause;
    LIST_OF(recorded_value) values;
    table value_by_storage;
    LIST_OF(gpu_job) jobs; /* Until it ends, slot n is value n - 1. */
    dependences dependences;
    LIST_OF(stateful_call) stateful;
    gpu_program *program;
};

/* recording.c. These need the graph's lock. The second gives NULL if the recording has failed. */
vkern_recording *recording_of_thread(const graph *graph);
recorded_value *recording_use(vkern_recording *recording, storage *value, unsigned uses);
void recording_add_job(vkern_recording *recording, const gpu_job *job, const memory_slot *slots,
                       node *stateful);

/* replay.c. Records the command buffers of a recording whose values have their places. */
vkern_status replay_prepare(vkern_recording *recording);

#endif
