/* The gradient of a transform is its adjoint: the opposite transform with the same factor, and with
 * weights where a line stands for its mirror image too. */
#include "ops/fft_request.h"

static fft_kind adjoint_kind(fft_kind kind) {
    const int type = fft_type_of(kind);
    if (type)
        return (fft_kind)((int)kind + (type == 2) - (type == 3));
    return kind == FFT_R2C ? FFT_C2R : kind == FFT_C2R ? FFT_R2C : kind;
}

/* Multiplies two places along the axis by one factor, and the others by another. -1 is no place. */
static vkern_status weigh(temporaries *held, const vkern_array **array, int axis,
                          const int64_t places[2], double at_places, double elsewhere) {
    const layout *shape = &(*array)->layout;
    vkern_array **counted = temporary(held), **weighed = temporary(held);
    TRY(vkern_arange((*array)->storage->device, VKERN_I32, (size_t)shape->shape[axis],
                     vkern_of_integer(0), vkern_of_integer(1), counted));
    layout along = (*counted)->layout;
    while (along.ndim < shape->ndim - axis)
        along = layout_with_unit_axis(along, 0);
    const vkern_array *index = *counted;
    TRY(temporary_view(held, &index, 0, &along));
    TRY(vkern_fuse("where(or(eq(b,s0),eq(b,s1)),mul(a,s2),mul(a,s3))",
                   OPERANDS(OF(*array), OF(index), vkern_of_integer(places[0]),
                            vkern_of_integer(places[1]), REAL(at_places), REAL(elsewhere)),
                   weighed));
    *array = *weighed;
    return VKERN_OK;
}

/* This kind counts the other places of its input twice. False if it has no such ends. */
static bool find_single_ends(const fft_request *of, fft_kind kind, int axis, int64_t places[2]) {
    const int64_t length = fft_whole_side(&of->transform)->shape[axis];
    places[0] = kind == FFT_DST3 ? -1 : 0;
    places[1] = kind == FFT_C2R    ? (length % 2 ? -1 : length / 2)
                : kind == FFT_DCT3 ? -1
                                   : length - 1;
    if (kind == FFT_C2R)
        return axis == of->transform.half;
    return of->transform.axes >> axis & 1 && !(of->flags & FFT_ORTHOGONALIZES) &&
           (kind == FFT_DCT1 || kind == FFT_DCT3 || kind == FFT_DST3);
}

/* Undoes those weights before the adjoint, or applies them after it. The factor of a cosine or sine
 * transform has the doubling in it. */
static vkern_status weigh_ends(pass *pass, const fft_request *of, bool is_before) {
    const fft_kind kind = is_before ? adjoint_kind(of->transform.kind) : of->transform.kind;
    const double doubled = kind == FFT_C2R ? 2 : 1, single = doubled / 2;
    for (int axis = 0; axis < pass->gradient->layout.ndim; axis++) {
        int64_t places[2];
        if (!find_single_ends(of, kind, axis, places))
            continue;
        temporaries held = {0};
        const vkern_array *weighed = pass->gradient;
        vkern_status status = weigh(&held, &weighed, axis, places, is_before ? 1 / single : single,
                                    is_before ? 1 / doubled : doubled);
        vkern_array **kept = temporary(&pass->held);
        if (status == VKERN_OK)
            status = array_share(weighed, kept);
        temporaries_release(&held, status);
        TRY(status);
        pass->gradient = *kept;
    }
    return VKERN_OK;
}

vkern_status derive_transform(pass *pass, const fft_request *of) {
    /* What is left in an input that may be spoilt means nothing. */
    if (pass->result != pass->node->outputs)
        return FAIL(VKERN_ERROR_ARGUMENT, "the target depends on an input that %s has overwritten",
                    pass->node->function);
    fft_request adjoint = *of;
    adjoint.transform.kind = adjoint_kind(of->transform.kind);
    adjoint.flags &= ~(unsigned)FFT_INPUT_IS_SPARE;
    adjoint.flags ^= FFT_INVERSE;
    for (int side = 0; side < 2; side++) {
        adjoint.transform.sides[side] = of->transform.sides[!side];
        adjoint.dtypes[side] = of->dtypes[!side];
    }
    TRY(weigh_ends(pass, of, true));
    vkern_array **back = temporary(&pass->held);
    TRY(fft_run(__func__, &adjoint, NULL, pass->gradient, back));
    pass->gradient = *back;
    TRY(weigh_ends(pass, of, false));

    /* What was cut off gets nothing, and what was padding goes nowhere. */
    edge used = pass->inputs[0];
    layout given = pass->gradient->layout;
    for (int axis = 0; axis < given.ndim; axis++)
        given.shape[axis] = used.array.layout.shape[axis] =
            MIN(given.shape[axis], used.array.layout.shape[axis]);
    TRY(temporary_view(&pass->held, &pass->gradient, 0, &given));
    return pass_give(pass, &used, pass->gradient);
}
