/* Named arrays in safetensors files. */
#ifndef VKERN_WEIGHTS_H
#define VKERN_WEIGHTS_H

#include <vkern/array.h>

/* An ordered set of arrays with distinct names. It belongs to one thread while it is added to. */
typedef struct vkern_weights vkern_weights;

VKERN_API vkern_status vkern_weights_create(vkern_weights **weights);
VKERN_API void vkern_weights_release(vkern_weights *weights);

/* Copies the name, which is UTF-8, and shares the array's memory. */
VKERN_API vkern_status vkern_weights_add(vkern_weights *weights, const char *name,
                                         const vkern_array *array);

/* What these return lives as long as the set. Past the end, or for an unknown name, it is NULL. */
VKERN_API size_t vkern_weights_count(const vkern_weights *weights);
VKERN_API const char *vkern_weights_name(const vkern_weights *weights, size_t index);
VKERN_API vkern_array *vkern_weights_array(const vkern_weights *weights, size_t index);
VKERN_API vkern_array *vkern_weights_find(const vkern_weights *weights, const char *name);

/* Waits, for the disk too. Readers see the old file or the new one, never a part, and a failure
 * leaves the old. The format has no c128, and reserves the name "__metadata__". */
VKERN_API vkern_status vkern_weights_save(const vkern_weights *weights, const char *path);

/* Sets *weights to a new set of new arrays, in the order of the file's header. A file that is
 * damaged gives VKERN_ERROR_ARGUMENT, and a type that vkern lacks VKERN_ERROR_DTYPE. */
VKERN_API vkern_status vkern_weights_load(vkern_device *device, const char *path,
                                          vkern_weights **weights);

/* Writes the file's arrays into those of the same names, from any floating type to any other. Each
 * must be there in its shape, or nothing is written. An array that has several names in the set
 * needs only one of them there. The file may hold more, of any type. */
VKERN_API vkern_status vkern_weights_restore(const char *path, vkern_weights *weights);

/* The same, but it refuses the file of a larger model. That has a further tensor whose name ends,
 * after its last dot, as one of the set's or as a built-in layer's weight does. */
VKERN_API vkern_status vkern_weights_restore_strictly(const char *path, vkern_weights *weights);

#endif
