/* Between a transform and its problem. */
#include "kernels/fft/fft.h"

#include <inttypes.h>

const char *const fft_kind_names[] = {"c2c",  "r2c",  "c2r",  "dct1", "dct2", "dct3",
                                      "dct4", "dst1", "dst2", "dst3", "dst4", NULL};

const problem_key fft_keys[] = {
    {.name = "ndim", .kind = &key_number, .offset = offsetof(fft_problem, last_axes)},
    {.name = "axis", .kind = &key_axes, .offset = offsetof(fft_problem, axes)},
    {.name = "kind",
     .kind = &key_choice,
     .offset = offsetof(fft_problem, kind),
     .choices = fft_kind_names},
    {.name = "half", .kind = &key_axes, .offset = offsetof(fft_problem, half)},
    {.name = "strides", .kind = &key_strides, .offset = offsetof(fft_problem, strides)},
    ALIGN_KEY(fft_problem),
    {0},
};

static unsigned last_axes(int count, int ndim) {
    return (1U << ndim) - (1U << (ndim - count));
}

vkern_dtype fft_side_dtype(const fft_transform *of, int side) {
    const bool is_complex = of->kind == FFT_C2C || of->kind == (side == 0 ? FFT_C2R : FFT_R2C);
    return is_complex ? dtype_complex(of->real) : of->real;
}

vkern_status fft_check_length(fft_kind kind, int64_t length) {
    if (length > FFT_MAX_LENGTH)
        return FAIL(VKERN_ERROR_LIMIT,
                    "a transform of %" PRId64 " points is past the limit of 2^28 for one axis",
                    length);
    const int least = kind == FFT_DCT1 ? 2 : 1;
    if (length < least)
        return FAIL(VKERN_ERROR_SHAPE, "%s needs a length of at least %d, and not %" PRId64,
                    kind == FFT_DCT1 ? "a DCT of type 1" : "a transform", least, length);
    return VKERN_OK;
}

static bool continues_batch(const fft_transform *merged, const fft_transform *of, int axis) {
    const int last = merged->sides[0].ndim - 1;
    bool joins = last >= 0 && !(merged->axes >> last & 1);
    for (int side = 0; side < 2 && joins; side++)
        joins = merged->sides[side].strides[last] ==
                of->sides[side].strides[axis] * of->sides[side].shape[axis];
    return joins;
}

/* In the order of the output's memory, with neighbouring batch axes joined, and without the axes
 * along which nothing happens. */
static fft_transform merged(const fft_transform *of) {
    fft_transform result = {.kind = of->kind, .real = of->real, .half = -1};
    const layout *whole = fft_whole_side(of);
    unsigned axes = of->axes;
    for (int axis = 0; axis < whole->ndim; axis++)
        if (whole->shape[axis] == 1 && fft_kind_along(of, axis) == FFT_C2C && axes != 1U << axis)
            axes &= ~(1U << axis);
    int order[VKERN_MAX_DIMS];
    layout output = of->sides[1];
    for (int axis = 0; axis < output.ndim; axis++)
        output.strides[axis] *= output.shape[axis] > 1; /* as the problem will have them */
    layout_memory_order(&output, order);
    for (int i = 0; i < whole->ndim; i++) {
        const int axis = order[i];
        const bool is_batch = !(axes >> axis & 1);
        if (is_batch && whole->shape[axis] == 1)
            continue;
        const bool joins = is_batch && continues_batch(&result, of, axis);
        const int at = result.sides[0].ndim - joins;
        for (int side = 0; side < 2; side++) {
            layout *to = &result.sides[side];
            to->ndim = at + 1;
            to->shape[at] = (joins ? to->shape[at] : 1) * of->sides[side].shape[axis];
            to->strides[at] = to->shape[at] > 1 ? of->sides[side].strides[axis] : 0;
        }
        result.axes |= (unsigned)!is_batch << at;
        result.half = axis == of->half ? at : result.half;
    }
    return result;
}

fft_problem fft_problem_of(const fft_transform *transform) {
    const fft_transform plain = merged(transform);
    const int ndim = plain.sides[0].ndim, count = __builtin_popcount(plain.axes);
    fft_problem fft;
    problem_init(&fft.base, &fft_family,
                 plain.kind == FFT_C2C ? dtype_complex(plain.real) : plain.real);
    problem_set_shape(&fft.base, ndim, fft_whole_side(&plain)->shape);
    fft.kind = plain.kind;
    if (plain.axes == last_axes(count, ndim))
        fft.last_axes = count;
    else
        fft.axes = plain.axes;
    if (plain.half >= 0 && plain.half != fft_last_of(plain.axes))
        fft.half = 1 << plain.half;
    if (plain.half >= 0 && transform->align < 2 * dtype_bytes(plain.real))
        fft.align = dtype_bytes(plain.real);
    if (layout_is_dense(&plain.sides[0]) && layout_is_dense(&plain.sides[1]))
        return fft;
    fft.strides.operand_count = 2;
    fft.strides.axis_count = ndim;
    for (int side = 0; side < 2; side++)
        for (int axis = 0; axis < ndim; axis++)
            fft.strides.of[side][axis] = (int32_t)plain.sides[side].strides[axis];
    return fft;
}

fft_transform fft_transform_of(const fft_problem *problem) {
    const int ndim = problem->base.ndim;
    fft_transform of = {.kind = (fft_kind)problem->kind,
                        .real = dtype_real(problem->base.dtype),
                        .axes = problem->axes ? (unsigned)problem->axes
                                              : last_axes((int)problem->last_axes, ndim),
                        .half = -1,
                        .align = problem->align};
    if (of.kind == FFT_R2C || of.kind == FFT_C2R)
        of.half = fft_last_of(problem->half ? (unsigned)problem->half : of.axes);
    for (int side = 0; side < 2; side++) {
        int64_t shape[VKERN_MAX_DIMS];
        memcpy(shape, problem->base.shape, sizeof shape);
        if (of.half >= 0 && dtype_is_complex(fft_side_dtype(&of, side)))
            shape[of.half] = shape[of.half] / 2 + 1;
        of.sides[side] = layout_dense(ndim, shape);
        for (int axis = 0; axis < problem->strides.axis_count; axis++)
            of.sides[side].strides[axis] = problem->strides.of[side][axis];
    }
    return of;
}

static vkern_status check_type(const fft_problem *fft) {
    const vkern_dtype dtype = fft->base.dtype, real = dtype_real(dtype);
    if (real != VKERN_F32 && real != VKERN_F64)
        return FAIL(VKERN_ERROR_DTYPE, "fft takes c64, c128, f32 and f64, and not %s",
                    vkern_dtype_name(dtype));
    if (fft->kind == FFT_C2C && dtype == real)
        return FAIL(VKERN_ERROR_DTYPE, "an fft of %s needs a kind, such as kind=r2c or kind=dct2",
                    vkern_dtype_name(dtype));
    if (fft->kind != FFT_C2C && dtype != real)
        return FAIL(VKERN_ERROR_DTYPE, "kind=%s goes with the real side's shape and type, %s",
                    fft_kind_names[fft->kind], vkern_dtype_name(real));
    return problem_check_align(dtype, fft->align);
}

static vkern_status check_axes(const fft_problem *fft) {
    const int ndim = fft->base.ndim;
    if (fft->last_axes && fft->axes)
        return FAIL(VKERN_ERROR_ARGUMENT, "give ndim or axis, and not both");
    if (fft->last_axes > ndim || fft->axes >> ndim)
        return FAIL(VKERN_ERROR_SHAPE, "%s is out of range: the shape has %d ax%cs",
                    fft->axes ? "the axis" : "ndim", ndim, ndim == 1 ? 'i' : 'e');
    const int64_t axes = fft->axes ? fft->axes : last_axes((int)fft->last_axes, ndim);
    if (fft->half && (fft->half != floor_pow2(fft->half) || !(fft->half & axes) ||
                      (fft->kind != FFT_R2C && fft->kind != FFT_C2R)))
        return FAIL(VKERN_ERROR_SHAPE, "half names one transformed axis of an r2c or a c2r");
    const problem_strides *strides = &fft->strides;
    if (strides->operand_count && (strides->operand_count != 2 || strides->axis_count != ndim))
        return FAIL(VKERN_ERROR_SHAPE, "strides needs %d for the input, and %d for the output",
                    ndim, ndim);
    return VKERN_OK;
}

vkern_status fft_normalize(problem *problem) {
    fft_problem *fft = (fft_problem *)problem;
    if (!fft->last_axes && !fft->axes)
        fft->last_axes = problem->ndim;
    TRY(check_type(fft));
    TRY(check_axes(fft));
    TRY(shape_check_size(problem->dtype, problem->ndim, problem->shape));
    const fft_transform transform = fft_transform_of(fft);
    for (int axis = 0; axis < problem->ndim; axis++)
        if (transform.axes >> axis & 1)
            TRY(fft_check_length(transform.kind, problem->shape[axis]));
    for (int side = 0; side < 2; side++)
        TRY(problem_check_operand(fft_side_dtype(&transform, side), &transform.sides[side],
                                  side == 1));
    *fft = fft_problem_of(&transform);
    return VKERN_OK;
}
