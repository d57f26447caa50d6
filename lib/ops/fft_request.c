#include "ops/fft_request.h"

#include "base/sized.h"
#include <math.h>

vkern_status fft_read_axes(const layout *shape, int count, const int32_t *named, fft_axes *axes) {
    if (count < VKERN_ALL_AXES || count > shape->ndim)
        return FAIL(VKERN_ERROR_SHAPE, "axis_count is %d, and the array has %d axes", count,
                    shape->ndim);
    if (count > 0 && !named)
        return FAIL(VKERN_ERROR_ARGUMENT, "axes is NULL");
    *axes = (fft_axes){.count = count == VKERN_ALL_AXES ? shape->ndim : count};
    unsigned seen = 0;
    for (int i = 0; i < axes->count; i++) {
        TRY(layout_find_axis(shape, count == VKERN_ALL_AXES ? i : named[i], &axes->of[i]));
        if (seen >> axes->of[i] & 1)
            return FAIL(VKERN_ERROR_SHAPE, "axis %d is named twice", axes->of[i]);
        seen |= 1U << axes->of[i];
    }
    return VKERN_OK;
}

vkern_dtype fft_precision_for(const vkern_device *device, vkern_dtype input) {
    const bool is_exact = dtype_kind_of(input) <= KIND_INTEGER;
    return dtype_is_double(input) || (is_exact && vkern_device_supports(device, VKERN_F64))
               ? VKERN_F64
               : VKERN_F32;
}

static fft_kind kind_of(const vkern_fft_options *options) {
    const bool is_inverse = options->inverse != 0;
    if (options->kind == VKERN_FFT_COMPLEX)
        return FFT_C2C;
    if (options->kind < VKERN_FFT_DCT1)
        return (options->kind == VKERN_FFT_REAL) != is_inverse ? FFT_R2C : FFT_C2R;
    /* Types 2 and 3 are each other's inverse, and the others their own. */
    const fft_kind kind = (fft_kind)(FFT_DCT1 + (options->kind - VKERN_FFT_DCT1));
    const int type = fft_type_of(kind);
    return (fft_kind)((int)kind + (is_inverse ? (type == 2) - (type == 3) : 0));
}

static vkern_status choose_types(const vkern_array *input, fft_request *request) {
    fft_transform *transform = &request->transform;
    const vkern_dtype given = input->dtype;
    const vkern_device *device = input->storage->device;
    transform->real = fft_precision_for(device, given);
    if (transform->kind == FFT_R2C && dtype_is_complex(given))
        return FAIL(VKERN_ERROR_DTYPE, "the input of this transform must be real, and is %s",
                    vkern_dtype_name(given));
    for (int side = 0; side < 2; side++)
        request->dtypes[side] = dtype_is_complex(given) && transform->kind >= FFT_DCT1
                                    ? given
                                    : fft_side_dtype(transform, side);
    return gpu_check_features(&device->for_kernels,
                              transform->real == VKERN_F64 ? GPU_FLOAT_64 : 0);
}

static int64_t own_length(const fft_transform *of, const layout *input, const vkern_array *output,
                          int axis) {
    if (of->kind != FFT_C2R || axis != of->half)
        return input->shape[axis];
    const bool output_tells = output && output->layout.ndim == input->ndim &&
                              output->layout.shape[axis] / 2 + 1 == input->shape[axis];
    if (output_tells)
        return output->layout.shape[axis];
    return input->shape[axis] > 1 ? 2 * (input->shape[axis] - 1) : input->shape[axis];
}

static vkern_status choose_shapes(const layout *input, const vkern_fft_options *options,
                                  const vkern_array *output, fft_request *request) {
    fft_transform *transform = &request->transform;
    const bool halves = transform->kind == FFT_R2C || transform->kind == FFT_C2R;
    fft_axes axes;
    TRY(fft_read_axes(input, options->axis_count, options->axes, &axes));
    if (halves && axes.count == 0)
        return FAIL(VKERN_ERROR_SHAPE, "a real transform needs at least one axis");
    transform->half = halves ? axes.of[axes.count - 1] : -1;
    layout whole = *input;
    for (int i = 0; i < axes.count; i++) {
        const int axis = axes.of[i];
        const int64_t asked = options->lengths[i];
        transform->axes |= 1U << axis;
        whole.shape[axis] =
            asked == VKERN_FFT_DEFAULT ? own_length(transform, input, output, axis) : asked;
        const vkern_status status = fft_check_length(transform->kind, whole.shape[axis]);
        if (status != VKERN_OK)
            return FAIL(status, "along axis %d, %s", axis, vkern_last_error());
    }
    for (int side = 0; side < 2; side++) {
        layout shape = whole;
        if (halves && dtype_is_complex(request->dtypes[side]))
            shape.shape[transform->half] = shape.shape[transform->half] / 2 + 1;
        TRY(shape_check_size(request->dtypes[side], shape.ndim, shape.shape));
        transform->sides[side] = layout_dense(shape.ndim, shape.shape);
    }
    return VKERN_OK;
}

static double scale_of(const fft_transform *transform, const vkern_fft_options *options) {
    const layout *whole = fft_whole_side(transform);
    double size = 1;
    for (int axis = 0; axis < whole->ndim; axis++)
        if (transform->axes >> axis & 1)
            size *= (double)fft_logical_length(transform->kind, whole->shape[axis]);
    const vkern_fft_norm divides =
        options->inverse ? VKERN_FFT_NORM_BACKWARD : VKERN_FFT_NORM_FORWARD;
    return options->norm == VKERN_FFT_NORM_ORTHO ? 1 / sqrt(size)
           : options->norm == divides            ? 1 / size
                                                 : 1;
}

vkern_status request_read(const vkern_array *input, const vkern_fft_options *options,
                          const vkern_array *output, fft_request *request) {
    vkern_fft_options chosen = VKERN_FFT_OPTIONS_INIT;
    TRY(sized_read("options", options, SIZE_THROUGH(vkern_fft_options, lengths), &chosen));
    if ((unsigned)chosen.kind > VKERN_FFT_DST4)
        return FAIL(VKERN_ERROR_ARGUMENT, "kind %d is not a vkern_fft_kind", (int)chosen.kind);
    if ((unsigned)chosen.norm > VKERN_FFT_NORM_NONE)
        return FAIL(VKERN_ERROR_ARGUMENT, "norm %d is not a vkern_fft_norm", (int)chosen.norm);
    *request = (fft_request){.transform.kind = kind_of(&chosen)};
    TRY(choose_types(input, request));
    TRY(choose_shapes(&input->layout, &chosen, output, request));
    request->scale = scale_of(&request->transform, &chosen);
    const bool orthogonalizes = chosen.orthogonalize == VKERN_FFT_DEFAULT
                                    ? chosen.norm == VKERN_FFT_NORM_ORTHO
                                    : chosen.orthogonalize != 0;
    request->flags = (chosen.inverse ? FFT_INVERSE : 0) |
                     (orthogonalizes ? FFT_ORTHOGONALIZES : 0) |
                     (chosen.overwrite_input ? FFT_INPUT_IS_SPARE : 0);
    return VKERN_OK;
}

void request_copy_plainly(const fft_request *from, fft_request *to) {
    const fft_transform *transform = &from->transform;
    memset(to, 0, sizeof *to);
    to->transform.kind = transform->kind;
    to->transform.real = transform->real;
    to->transform.axes = transform->axes;
    to->transform.half = transform->half;
    to->scale = from->scale;
    to->flags = from->flags;
    for (int side = 0; side < 2; side++) {
        const layout *own = &transform->sides[side];
        layout *copy = &to->transform.sides[side];
        to->dtypes[side] = from->dtypes[side];
        copy->ndim = own->ndim;
        memcpy(copy->shape, own->shape, (size_t)own->ndim * sizeof *own->shape);
        memcpy(copy->strides, own->strides, (size_t)own->ndim * sizeof *own->strides);
    }
}
