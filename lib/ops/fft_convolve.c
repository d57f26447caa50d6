/* Convolution as a product of spectra. */
#include "ops/fft_request.h"
#include "ops/recipe.h"

#include "base/sized.h"
#include "kernels/fft/host.h"
#include <vkern/map.h>

typedef struct convolution {
    vkern_fft_options forward;
    vkern_dtype real, dtype;
    layout result;
    int64_t firsts[VKERN_MAX_DIMS]; /* where the result starts in the cyclic convolution */
} convolution;

enum { WIDENED_A, WIDENED_B, SPECTRUM_A, SPECTRUM_B, PRODUCT, CYCLIC, MIDDLE, TEMPORARY_COUNT };

static vkern_status check_lengths(const layout *a, const layout *b, const fft_axes *axes,
                                  vkern_convolve_mode mode) {
    bool a_covers = true, b_covers = true;
    for (int i = 0; i < axes->count; i++) {
        const int64_t of_a = a->shape[axes->of[i]], of_b = b->shape[axes->of[i]];
        if (of_a == 0 || of_b == 0)
            return FAIL(VKERN_ERROR_SHAPE, "axis %d is empty", axes->of[i]);
        /* As in SciPy, a single point is a factor, whichever operand has it. */
        const bool is_factor = mode == VKERN_CONVOLVE_VALID && MIN(of_a, of_b) == 1;
        a_covers &= of_a >= of_b || is_factor;
        b_covers &= of_b >= of_a || is_factor;
    }
    const bool is_circular = mode == VKERN_CONVOLVE_CIRCULAR;
    if (is_circular ? !a_covers : mode == VKERN_CONVOLVE_VALID && !a_covers && !b_covers)
        return FAIL(VKERN_ERROR_SHAPE, "in this mode %s along each axis, and they are %s and %s",
                    is_circular ? "a must be as long as b" : "one must be as long as the other",
                    text_of_shape(a).text, text_of_shape(b).text);
    return VKERN_OK;
}

static void plan_axis(int64_t a, int64_t b, vkern_convolve_mode mode, int i, convolution *plan) {
    const int axis = plan->forward.axes[i];
    const int64_t full = a + b - 1;
    const int64_t kept = mode == VKERN_CONVOLVE_FULL    ? full
                         : mode == VKERN_CONVOLVE_VALID ? llabs(a - b) + 1
                                                        : a;
    plan->result.shape[axis] = kept;
    plan->forward.lengths[i] = a;
    if (mode == VKERN_CONVOLVE_CIRCULAR)
        return;
    /* What wraps around may spoil all that comes before the part that is kept. */
    plan->firsts[axis] = (full - kept) / 2;
    const int64_t least = MAX(full - plan->firsts[axis], MAX(a, b));
    const bool is_halved =
        plan->forward.kind == VKERN_FFT_REAL && i + 1 == plan->forward.axis_count;
    plan->forward.lengths[i] =
        is_halved ? 2 * fast_length_from(ceil_div(least, 2)) : fast_length_from(least);
}

static vkern_status plan_shapes(const layout *a, const layout *b,
                                const vkern_convolve_options *options, convolution *plan) {
    if (a->ndim != b->ndim)
        return FAIL(VKERN_ERROR_SHAPE, "a has %d axes and b has %d, and they must have as many",
                    a->ndim, b->ndim);
    fft_axes axes;
    TRY(fft_read_axes(a, options->axis_count, options->axes, &axes));
    if (axes.count == 0)
        return FAIL(VKERN_ERROR_SHAPE, "a convolution needs at least one axis");
    TRY(check_lengths(a, b, &axes, options->mode));
    layout batches[] = {*a, *b};
    for (int i = 0; i < axes.count; i++)
        batches[0].shape[axes.of[i]] = batches[1].shape[axes.of[i]] = 1;
    if (!layouts_common_shape(&batches[0], &batches[1], &plan->result))
        return FAIL(VKERN_ERROR_SHAPE, "shapes %s and %s do not broadcast along the other axes",
                    text_of_shape(a).text, text_of_shape(b).text);
    plan->forward.axis_count = axes.count;
    for (int i = 0; i < axes.count; i++) {
        plan->forward.axes[i] = axes.of[i];
        plan_axis(a->shape[axes.of[i]], b->shape[axes.of[i]], options->mode, i, plan);
    }
    return VKERN_OK;
}

static vkern_status plan_convolution(const vkern_array *a, const vkern_array *b,
                                     const vkern_convolve_options *options, convolution *plan) {
    vkern_convolve_options chosen = VKERN_CONVOLVE_OPTIONS_INIT;
    TRY(sized_read("options", options, SIZE_THROUGH(vkern_convolve_options, axes), &chosen));
    if ((unsigned)chosen.mode > VKERN_CONVOLVE_CIRCULAR)
        return FAIL(VKERN_ERROR_ARGUMENT, "mode %d is not a vkern_convolve_mode", (int)chosen.mode);
    if (b->storage->device != a->storage->device)
        return FAIL(VKERN_ERROR_ARGUMENT, "b is on another device");
    const vkern_dtype common = vkern_dtype_promote(a->dtype, b->dtype);
    *plan = (convolution){.forward = VKERN_FFT_OPTIONS_INIT,
                          .real = fft_precision_for(a->storage->device, common)};
    plan->dtype = dtype_is_complex(common) ? common : plan->real;
    plan->forward.kind = dtype_is_complex(common) ? VKERN_FFT_COMPLEX : VKERN_FFT_REAL;
    return plan_shapes(&a->layout, &b->layout, &chosen, plan);
}

static vkern_status spectrum_of(const convolution *plan, const vkern_array *operand,
                                vkern_array **widened, vkern_array **spectrum) {
    if (fft_precision_for(operand->storage->device, operand->dtype) != plan->real)
        TRY(vkern_cast(operand, plan->dtype, widened));
    return vkern_fft(*widened ? *widened : operand, &plan->forward, spectrum);
}

static vkern_status convolve(const convolution *plan, const vkern_array *a, const vkern_array *b,
                             vkern_array **temporaries, vkern_array **out) {
    /* The later transform joins the inverse, and a is mostly the larger. */
    TRY(spectrum_of(plan, b, &temporaries[WIDENED_B], &temporaries[SPECTRUM_B]));
    TRY(spectrum_of(plan, a, &temporaries[WIDENED_A], &temporaries[SPECTRUM_A]));
    TRY(vkern_map(VKERN_OP_MUL, OPERANDS(OF(temporaries[SPECTRUM_A]), OF(temporaries[SPECTRUM_B])),
                  &temporaries[PRODUCT]));
    vkern_fft_options back = plan->forward;
    back.inverse = true;
    vkern_array **cyclic = &temporaries[CYCLIC];
    TRY(vkern_fft(temporaries[PRODUCT], &back, cyclic));
    size_t shape[VKERN_MAX_DIMS];
    ptrdiff_t offset = 0;
    for (int axis = 0; axis < plan->result.ndim; axis++) {
        shape[axis] = (size_t)plan->result.shape[axis];
        offset += plan->firsts[axis] * (*cyclic)->strides[axis];
    }
    TRY(vkern_array_view(*cyclic, layout_count(&plan->result) > 0 ? offset : 0, plan->result.ndim,
                         shape, (*cyclic)->strides, &temporaries[MIDDLE]));
    /* What has no handle need not be stored, even if the copy runs at once. */
    for (int i = 0; i < CYCLIC; i++) {
        vkern_array_release(temporaries[i]);
        temporaries[i] = NULL;
    }
    return vkern_copy(temporaries[MIDDLE], out);
}

vkern_status vkern_fft_convolve(const vkern_array *a, const vkern_array *b,
                                const vkern_convolve_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(a);
    REQUIRE_ARGUMENT(b);
    REQUIRE_ARGUMENT(out);
    convolution plan;
    TRY(error_in(__func__, plan_convolution(a, b, options, &plan)));
    if (*out)
        TRY(error_in(__func__,
                     array_check_output(*out, a->storage->device, plan.dtype, &plan.result)));
    vkern_array *temporaries[TEMPORARY_COUNT] = {0};
    const vkern_status status = convolve(&plan, a, b, temporaries, out);
    for (int i = 0; i < TEMPORARY_COUNT; i++)
        vkern_array_release(temporaries[i]);
    return error_in(__func__, status);
}
