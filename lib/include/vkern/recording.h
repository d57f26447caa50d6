/* Recording a sequence of calls once, and replaying it at little cost to the host.
 *
 * A replay submits the same command buffers, on the same memory. So it reads what the inputs hold
 * by then, and overwrites the results that the recorded calls gave; a vkern_copy of one costs
 * nothing unless it is kept. Random draws go on in their streams, and optimizers take their present
 * options. Shapes, other scalars and uploaded data stay as recorded. Arrays that are inputs, or
 * that carry state from one replay to the next, must exist beforehand.
 */
#ifndef VKERN_RECORDING_H
#define VKERN_RECORDING_H

#include <vkern/array.h>

typedef struct vkern_recording vkern_recording;

/* Sets *recording. This thread's calls on the device run as usual, and are recorded until it ends
 * the recording. Those that read from the device are refused meanwhile. A thread has one open
 * recording on a device at most. */
VKERN_API vkern_status vkern_recording_begin(vkern_device *device, vkern_recording **recording);

/* It refuses a step that a replay would not repeat: one whose arrays another thread has worked on,
 * and one that has replaced an earlier array by a new one, as in total = total + x. */
VKERN_API vkern_status vkern_recording_end(vkern_recording *recording);

/* It does not wait. Other threads' calls may come between its own. It has no derivative, so an open
 * tape must be paused for it. */
VKERN_API vkern_status vkern_recording_replay(vkern_recording *recording);

typedef enum vkern_recording_use {
    VKERN_RECORDING_READS = 1,
    VKERN_RECORDING_WRITES = 2,
    VKERN_RECORDING_MAKES = 4, /* One of its calls allocated the array. */
    VKERN_RECORDING_MISSES = 8 /* Another thread made it or wrote to it meanwhile. */
} vkern_recording_use;

/* The sum of what the recorded calls do with the array's memory, or 0 for nothing. */
VKERN_API unsigned vkern_recording_uses(const vkern_recording *recording, const vkern_array *array);

/* Until then, it keeps all memory that its calls have touched. */
VKERN_API void vkern_recording_release(vkern_recording *recording);

#endif
