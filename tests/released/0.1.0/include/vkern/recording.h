/* Recording a sequence of calls once, and replaying it at little cost to the host.
 *
 * A replay runs the same kernels on the same memory. So it reads what the inputs hold by then, and
 * overwrites the results that the recorded calls gave. Random draws go on in their streams, and
 * optimizers take their present options. Shapes, other scalars and uploaded data stay as recorded.
 * Arrays that are inputs, or that carry state from one replay to the next, must exist beforehand.
 */
#ifndef VKERN_RECORDING_H
#define VKERN_RECORDING_H

#include <vkern/device.h>

typedef struct vkern_recording vkern_recording;

/* Sets *recording. This thread's calls on the device run as usual, and are recorded until it ends
 * the recording. Those that read from the device are refused meanwhile. A thread and a device each
 * have one open recording at most. */
VKERN_API vkern_status vkern_recording_begin(vkern_device *device, vkern_recording **recording);
VKERN_API vkern_status vkern_recording_end(vkern_recording *recording);

/* It does not wait. Other threads' calls may come between its own. It has no derivative, so an open
 * tape must be paused for it. */
VKERN_API vkern_status vkern_recording_replay(vkern_recording *recording);

/* Until then, it keeps all memory that its calls have touched. */
VKERN_API void vkern_recording_release(vkern_recording *recording);

#endif
