/* Timing work with the GPU's own clock. */
#ifndef VKERN_TIMER_H
#define VKERN_TIMER_H

#include <vkern/device.h>

/* A timer belongs to one thread at a time. On a device without timestamps, starting and stopping
 * wait for the device and read the host's clock. */
typedef struct vkern_timer vkern_timer;

VKERN_API vkern_status vkern_timer_create(vkern_device *device, vkern_timer **timer);
VKERN_API void vkern_timer_release(vkern_timer *timer);

/* Each puts a mark in the stream, after all earlier calls. A timer can be started again. */
VKERN_API vkern_status vkern_timer_start(vkern_timer *timer);
VKERN_API vkern_status vkern_timer_stop(vkern_timer *timer);

/* Waits for the second mark. The time includes any that the GPU spent idle between the two. */
VKERN_API vkern_status vkern_timer_read(vkern_timer *timer, double *seconds);

#endif
