/* Checking one transform through the public calls, in every element. */
#include "bench/accuracy/accuracy.h"
#include "graph/array.h"

#include <math.h>
#include <vkern/vkern.h>

/* A small transform runs on several lines, which fill no workgroup. */
enum { BATCH = 3, LARGEST_BATCHED = 1 << 16 };

static int64_t points_of(const transform_case *of) {
    int64_t points = 1;
    for (int axis = 0; axis < of->ndim; axis++)
        points *= of->length;
    return points;
}

int64_t transform_check_bytes(const transform_case *of) {
    return 20 * (int64_t)sizeof(phasor) * MAX(points_of(of), (int64_t)BATCH * LARGEST_BATCHED);
}

static fft_problem problem_of(const transform_case *of) {
    const bool is_batched = points_of(of) <= LARGEST_BATCHED && of->ndim < VKERN_MAX_DIMS;
    fft_problem fft;
    problem_init(&fft.base, &fft_family, of->kind == FFT_C2C ? dtype_complex(of->real) : of->real);
    fft.base.ndim = of->ndim + is_batched;
    for (int axis = 0; axis < fft.base.ndim; axis++)
        fft.base.shape[axis] = axis == 0 && is_batched ? BATCH : of->length;
    fft.kind = of->kind;
    fft.last_axes = of->ndim;
    return fft;
}

typedef struct rig {
    vkern_device *device;
    const transform_case *of;
    fft_transform transform;
    vkern_fft_options options;
    void *input, *readback; /* on the host, in the arrays' types */
    phasor *expected;
} rig;

static size_t side_bytes(const fft_transform *of, int side) {
    return (size_t)(layout_count(&of->sides[side]) * dtype_bytes(fft_side_dtype(of, side)));
}

static double part_at(const rig *rig, const void *data, int64_t index) {
    return rig->of->real == VKERN_F64 ? ((const double *)data)[index]
                                      : ((const float *)data)[index];
}

static phasor element_at(const rig *rig, const void *data, int side, int64_t index) {
    if (!dtype_is_complex(fft_side_dtype(&rig->transform, side)))
        return (phasor){part_at(rig, data, index), 0};
    return (phasor){part_at(rig, data, 2 * index), part_at(rig, data, 2 * index + 1)};
}

/* An inverse is the forward transform between two conjugates, divided by the size. */
static vkern_status make_data(rig *rig) {
    const transform_case *of = rig->of;
    const int64_t count = layout_count(&rig->transform.sides[0]);
    const size_t bytes = side_bytes(&rig->transform, 0);
    rig->input = calloc(1, bytes);
    rig->readback = malloc(MAX(bytes, side_bytes(&rig->transform, 1)));
    rig->expected = calloc((size_t)count, sizeof(phasor));
    if (!rig->input || !rig->readback || !rig->expected)
        return FAIL_HOST_MEMORY();
    uint64_t state = of->seed;
    for (size_t i = 0; i < bytes / vkern_dtype_size(of->real); i++) {
        const double value = ldexp((double)(splitmix64(&state) >> 11), -53) - 0.5;
        if (of->real == VKERN_F64)
            ((double *)rig->input)[i] = value;
        else
            ((float *)rig->input)[i] = (float)value;
    }
    for (int64_t i = 0; i < count; i++) {
        const phasor value = element_at(rig, rig->input, 0, i);
        rig->expected[i] = of->is_inverse ? phasor_conjugate(value) : value;
    }
    TRY(reference_transform(&rig->transform, &rig->expected));
    const double size = (double)points_of(of);
    for (int64_t i = 0; i < layout_count(&rig->transform.sides[1]) && of->is_inverse; i++)
        rig->expected[i] = (phasor){rig->expected[i].re / size, -rig->expected[i].im / size};
    return VKERN_OK;
}

static void measure_errors(const rig *rig, finding *found) {
    double squares = 0, error_squares = 0, largest = 0, largest_error = 0;
    for (int64_t i = 0; i < layout_count(&rig->transform.sides[1]); i++) {
        const phasor exact = rig->expected[i], got = element_at(rig, rig->readback, 1, i);
        const phasor off = {got.re - exact.re, got.im - exact.im};
        const double square = exact.re * exact.re + exact.im * exact.im;
        const double error = off.re * off.re + off.im * off.im;
        squares += square;
        error_squares += error;
        largest = MAX(largest, square);
        largest_error = isnan(error) ? INFINITY : MAX(largest_error, error);
    }
    found->error = sqrt(largest_error / largest);
    found->l2_error = sqrt(error_squares / squares);
}

static vkern_status create_side(const rig *rig, int side, vkern_array **array) {
    const layout *of = &rig->transform.sides[side];
    size_t shape[VKERN_MAX_DIMS] = {0};
    for (int axis = 0; axis < of->ndim; axis++)
        shape[axis] = (size_t)of->shape[axis];
    TRY(vkern_array_create(rig->device, fft_side_dtype(&rig->transform, side), of->ndim, shape,
                           array));
    return vkern_fill(*array, NAN);
}

static vkern_status create_arrays(const rig *rig, bool is_in_place, vkern_array *sides[2]) {
    const int owner = rig->of->kind == FFT_R2C;
    TRY(create_side(rig, owner, &sides[owner]));
    if (!is_in_place)
        return create_side(rig, !owner, &sides[!owner]);
    if (rig->transform.half < 0)
        return array_share(sides[owner], &sides[!owner]);
    return vkern_fft_real_view(sides[owner], -1, (size_t)rig->of->length, &sides[!owner]);
}

static vkern_status run_and_judge(const rig *rig, vkern_array *sides[2], finding *found) {
    const size_t input_bytes = side_bytes(&rig->transform, 0);
    TRY(create_arrays(rig, found->is_in_place, sides));
    TRY(vkern_array_write(sides[0], rig->input, input_bytes));
    TRY(vkern_fft(sides[0], &rig->options, &sides[1]));
    TRY(vkern_array_read(sides[1], rig->readback, side_bytes(&rig->transform, 1)));
    measure_errors(rig, found);
    if (!(found->error < found->tolerance && found->l2_error < found->tolerance))
        return FAIL(VKERN_ERROR_DEVICE, "it differs from the float64 reference");
    if (found->is_in_place)
        return VKERN_OK;
    TRY(vkern_array_read(sides[0], rig->readback, input_bytes));
    return memcmp(rig->readback, rig->input, input_bytes) == 0
               ? VKERN_OK
               : FAIL(VKERN_ERROR_DEVICE, "it alters its input");
}

static vkern_fft_options options_of(const transform_case *of) {
    vkern_fft_options options = VKERN_FFT_OPTIONS_INIT;
    options.kind = of->kind >= FFT_DCT1  ? (vkern_fft_kind)(VKERN_FFT_DCT1 + (of->kind - FFT_DCT1))
                   : of->kind == FFT_C2C ? VKERN_FFT_COMPLEX
                                         : VKERN_FFT_REAL;
    options.inverse = of->is_inverse;
    options.axis_count = of->ndim;
    for (int i = 0; i < of->ndim; i++)
        options.axes[i] = i - of->ndim;
    return options;
}

void transform_check(vkern_device *device, transform_case *of) {
    const fft_problem problem = problem_of(of);
    rig rig = {device, of, fft_transform_of(&problem), options_of(of), NULL, NULL, NULL};
    const vkern_status prepared = make_data(&rig);
    for (int placement = 0; placement < 2; placement++) {
        if (!(of->placements >> placement & 1))
            continue;
        finding *found = &of->findings[of->finding_count++];
        *found = (finding){.problem = problem_print(&problem.base),
                           .is_transform = true,
                           .is_inverse = of->is_inverse,
                           .is_in_place = placement,
                           .error = NAN,
                           .l2_error = NAN,
                           .tolerance = fft_tolerance(&rig.transform)};
        vkern_array *sides[2] = {0};
        if (prepared != VKERN_OK || run_and_judge(&rig, sides, found) != VKERN_OK)
            text_append(found->fault, sizeof found->fault, "%s", vkern_last_error());
        vkern_array_release(sides[0]);
        vkern_array_release(sides[1]);
    }
    free(rig.input);
    free(rig.readback);
    free(rig.expected);
}
