/* Elementwise operations. They run on any view as it is. */
#ifndef VKERN_MAP_H
#define VKERN_MAP_H

#include <vkern/array.h>

/* Copies bits exactly, in any type. An allocated result is row-major. */
VKERN_API vkern_status vkern_copy(const vkern_array *source, vkern_array **out);

/* Sets every element. An integer array takes only a value that it can hold exactly. */
VKERN_API vkern_status vkern_fill(vkern_array *array, double value);

/* a + b in f32, broadcast by NumPy's rules. */
VKERN_API vkern_status vkern_add(const vkern_array *a, const vkern_array *b, vkern_array **out);

#endif
