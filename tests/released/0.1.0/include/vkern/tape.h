/* Gradients. While a thread has a tape open, its calls on the arrays that the tape follows are
 * noted, whatever views they take. docs/gradients.md lists the calls that have a derivative.
 *
 * A tape follows the arrays that are trainable or watched, and the floating results made of them.
 * It belongs to one thread at a time. */
#ifndef VKERN_TAPE_H
#define VKERN_TAPE_H

#include <vkern/array.h>

typedef struct vkern_tape vkern_tape;

/* Every tape follows a trainable array, which has a real floating type. The mark is its memory's,
 * so its views share it. */
VKERN_API vkern_status vkern_array_set_trainable(vkern_array *array, bool is_trainable);
VKERN_API bool vkern_array_is_trainable(const vkern_array *array);

/* Sets *tape to a new one, open on this thread. A thread has one open tape at most. */
VKERN_API vkern_status vkern_tape_begin(vkern_tape **tape);

/* Closes the tape, if it is this thread's open one. Releasing it and asking it for gradients do so
 * too. NULL is harmless. */
VKERN_API void vkern_tape_end(vkern_tape *tape);
VKERN_API void vkern_tape_release(vkern_tape *tape);

/* The open tape follows the array's memory from now on. */
VKERN_API vkern_status vkern_tape_watch(vkern_tape *tape, const vkern_array *array);

/* Whether this thread has a tape open that follows the array, and is not paused. */
VKERN_API bool vkern_tape_follows(const vkern_array *array);

/* The new arrays that this thread computes between the two are constants to its open tape. They
 * nest. */
VKERN_API void vkern_tape_pause(void);
VKERN_API void vkern_tape_resume(void);

/* For each source, sets gradients[i] to a new array: the derivative of sum(target * seed). A NULL
 * seed is all ones. The tape must follow the target and each source, and may be asked again.
 *
 * It fails if the way from a source to the target has a call without a derivative, or needs a value
 * whose memory has been written to since; if a source was computed on in place; and while another
 * tape listens, since gradients have no derivative. */
VKERN_API vkern_status vkern_tape_gradients(vkern_tape *tape, const vkern_array *target,
                                            const vkern_array *seed,
                                            const vkern_array *const *sources, size_t count,
                                            vkern_array **gradients);

/* Given the result's gradient, it sets each of `of_inputs`, which start as NULL, to a handle that
 * the tape releases. That has the input's shape, or stays NULL for zeros. */
typedef vkern_status vkern_backward(void *context, const vkern_array *of_result,
                                    vkern_array **of_inputs);

/* Gives a derivative of your own to a result that was computed during a pause, into a new array.
 * The inputs must not change until then. `release` may be NULL. It gets the context once no tape
 * needs that, on failure too. */
VKERN_API vkern_status vkern_tape_custom(const vkern_array *const *inputs, size_t count,
                                         const vkern_array *result, vkern_backward *backward,
                                         void *context, void (*release)(void *context));

#endif
