/* How the graph tells the open recordings what happens. */
#ifndef GRAPH_RECORDING_H
#define GRAPH_RECORDING_H

#include "graph/definition.h"
#include "graph/device.h"
#include <vkern/recording.h>

/* Around calls that set up lasting state, which a replay must not repeat. They nest. */
void recording_pause(void);
void recording_resume(void);

/* Whether this thread's calls on the device are being recorded. */
bool recording_is_open(vkern_device *device);

/* Refuses what no replay could repeat. `why` is the whole message. */
vkern_status recording_refuse(vkern_device *device, const char *why);

/* An array of the host's data that the step uploads. It was made during a pause. */
void recording_keep_constant(const vkern_array *constant);

/* Whether a weight is frozen is the program's choice in each replay, unless the step itself has
 * said so before it uses the weight. */
void recording_note_trainable(const vkern_array *weight);
bool recording_has_set_trainable(const vkern_array *weight);

/* Whether the step has made the array or written to it; and that it reads a packed copy in its
 * place. */
bool recording_changes(const vkern_array *array);
void recording_note_packed(const vkern_array *weight);

/* The rest needs the graph's lock, and cannot fail: the recording does, when it ends. The first two
 * are for any thread's calls, and the second gives the recording that the node belongs to. */
void recordings_note(graph *graph, storage *value, vkern_recording_use use);
vkern_recording *recordings_note_node(graph *graph, const node *added);

void recording_keep(node *root, const gpu_job *job, const memory_slot *slots);

#endif
