/* Arrays in device memory, views of them, and transfers. */
#ifndef VKERN_ARRAY_H
#define VKERN_ARRAY_H

#include <vkern/device.h>

#define VKERN_MAX_DIMS 8 /* Structs hold arrays of this length, so it stays. */

typedef enum vkern_dtype {
    VKERN_F32 = 1,
    VKERN_I32 = 2,
    VKERN_U32 = 3,
    VKERN_I64 = 4,
    VKERN_F16 = 5,  /* IEEE 754 binary16 */
    VKERN_BF16 = 6, /* the upper half of an f32 */
    VKERN_F64 = 7,
    VKERN_BOOL = 8,  /* one byte: 0 is false, and all else true */
    VKERN_C64 = 9,   /* two f32: the real part, and then the imaginary */
    VKERN_C128 = 10, /* two f64 */
    VKERN_I8 = 11,
    VKERN_U8 = 12,
    VKERN_I16 = 13,
    VKERN_U16 = 14,
    VKERN_U64 = 15
} vkern_dtype;

/* Bytes per element and a name such as "f32"; 0 and "unknown" for a value that is no type. */
VKERN_API size_t vkern_dtype_size(vkern_dtype dtype);
VKERN_API const char *vkern_dtype_name(vkern_dtype dtype);

/* The type in which NumPy combines the two, where f16 and bf16 give f32. 0 if one is no type. */
VKERN_API vkern_dtype vkern_dtype_promote(vkern_dtype a, vkern_dtype b);

/* Whether the device computes in this type. Any device stores and copies any type. For f16 and
 * bf16, some operations also need 16-bit storage: see docs/devices.md. */
VKERN_API bool vkern_device_supports(const vkern_device *device, vkern_dtype dtype);

/* A type, a shape and strides over device memory. These never change; the elements can.
 * An array has 0 to VKERN_MAX_DIMS axes, may be empty, and holds less than 8 GiB and fewer
 * than 2^31 elements. */
typedef struct vkern_array vkern_array;

/* Sets *array to a new row-major array whose elements are undefined. */
VKERN_API vkern_status vkern_array_create(vkern_device *device, vkern_dtype dtype, int ndim,
                                          const size_t *shape, vkern_array **array);

/* Copies row-major host data to *out, which follows the rule for outputs. The data may be
 * changed or freed as soon as the call returns. */
VKERN_API vkern_status vkern_array_from_host(vkern_device *device, vkern_dtype dtype, int ndim,
                                             const size_t *shape, const void *data,
                                             vkern_array **out);

/* Views and pending work keep the memory alive. */
VKERN_API void vkern_array_release(vkern_array *array);

/* Copy all elements, in row-major order of the array or view. `bytes` must be their exact size.
 * Reading waits for the earlier calls that write those elements; writing has copied the data when
 * it returns. Either overlaps with other calls that are still running. Large transfers go in
 * pieces, so other threads must leave those elements alone until the call returns. */
VKERN_API vkern_status vkern_array_read(const vkern_array *array, void *data, size_t bytes);
VKERN_API vkern_status vkern_array_write(vkern_array *array, const void *data, size_t bytes);

/* As vkern_device_poll, but only for what vkern_array_read would wait for. */
VKERN_API vkern_status vkern_array_poll(const vkern_array *array, double seconds, bool *is_done);

typedef enum vkern_access {
    VKERN_ACCESS_READ = 1,
    VKERN_ACCESS_OVERWRITE = 2, /* The elements are undefined until the program writes them. */
    VKERN_ACCESS_READ_WRITE = 3
} vkern_access;

/* An array's elements, where the host can use them. */
typedef struct vkern_mapping vkern_mapping;

/* Waits for the earlier calls that use the elements, and sets *mapping. The array must be row-major
 * without gaps. Where the device shares the host's memory, nothing is copied. Elsewhere the mapping
 * is a copy, which unmapping writes back. Until then, a call that would write those elements is
 * refused, and so is one that would read them unless the access is VKERN_ACCESS_READ. */
VKERN_API vkern_status vkern_array_map(vkern_array *array, vkern_access access,
                                       vkern_mapping **mapping);
VKERN_API void *vkern_mapping_data(const vkern_mapping *mapping);
VKERN_API bool vkern_mapping_is_a_copy(const vkern_mapping *mapping);

/* Releases the mapping, which has kept the memory alive. Only after VKERN_ERROR_OUT_OF_MEMORY does
 * it stay, with what was written, so that the call can be repeated. */
VKERN_API vkern_status vkern_array_unmap(vkern_mapping *mapping);

/* Each gives 0 or NULL for a NULL array. The pointers live as long as the array, and the device
 * is borrowed: do not close it. Strides are signed and count elements. */
VKERN_API vkern_device *vkern_array_device(const vkern_array *array);
VKERN_API vkern_dtype vkern_array_dtype(const vkern_array *array);
VKERN_API int vkern_array_ndim(const vkern_array *array);
VKERN_API const size_t *vkern_array_shape(const vkern_array *array);
VKERN_API const ptrdiff_t *vkern_array_strides(const vkern_array *array);
VKERN_API size_t vkern_array_count(const vkern_array *array);

/* Views share memory with their base and copy nothing. Each call below sets *view to a new
 * handle, which the caller releases. Negative axes count from the last. */

/* Any layout that stays inside the base's memory. `offset` counts elements from the base's first
 * one. NULL strides mean row-major. */
VKERN_API vkern_status vkern_array_view(const vkern_array *base, ptrdiff_t offset, int ndim,
                                        const size_t *shape, const ptrdiff_t *strides,
                                        vkern_array **view);

/* `count` elements along one axis: those at start, start + step, and so on. */
VKERN_API vkern_status vkern_array_slice(const vkern_array *base, int axis, size_t start,
                                         size_t count, ptrdiff_t step, vkern_array **view);

/* Axis i of the view is axis axes[i] of the base. NULL reverses the axes. */
VKERN_API vkern_status vkern_array_transpose(const vkern_array *base, const int *axes,
                                             vkern_array **view);

/* The same elements in the same order. Refused if no strides can express that. */
VKERN_API vkern_status vkern_array_reshape(const vkern_array *base, int ndim, const size_t *shape,
                                           vkern_array **view);

/* Repeats the base by NumPy's rules. A view that repeats elements cannot be an output. */
VKERN_API vkern_status vkern_array_broadcast(const vkern_array *base, int ndim, const size_t *shape,
                                             vkern_array **view);

/* Makes `common`, which has *common_ndim axes and room for VKERN_MAX_DIMS, the shape that it and
 * `shape` broadcast to. */
VKERN_API vkern_status vkern_shape_broadcast(int ndim, const size_t *shape, int *common_ndim,
                                             size_t *common);

/* The real or the imaginary parts of a complex array. */
VKERN_API vkern_status vkern_array_real(const vkern_array *base, vkern_array **view);
VKERN_API vkern_status vkern_array_imag(const vkern_array *base, vkern_array **view);

/* The same bits as another type of the same size. */
VKERN_API vkern_status vkern_array_reinterpret(const vkern_array *base, vkern_dtype dtype,
                                               vkern_array **view);

#endif
