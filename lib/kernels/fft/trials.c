/* What tuning and benchmarks need of the fft family. */
#include "kernels/fft/definition.h"

#include "kernels/fft/host.h"
#include "kernels/fft/method.h"
#include "select/example.h"
#include <inttypes.h>
#include <math.h>

/* The most complex points in one problem. */
static int64_t room_on(const gpu_info *gpu) {
    return large_array_elements(gpu) / 4;
}

static void add_rows(const gpu_info *gpu, const char *type, int64_t length, problem_list *list) {
    const int64_t lines = room_on(gpu) / 4 / length;
    if (lines >= 16)
        problem_list_add(list, "fft %s %" PRId64 "x%" PRId64 " ndim=1", type, lines, length);
}

static void add_images(const gpu_info *gpu, int side, fft_kind kind, problem_list *list) {
    if (INT64_C(16) * side * side <= room_on(gpu))
        problem_list_add(list, "fft %s 16x%dx%d ndim=2 kind=%s", kind == FFT_C2C ? "c64" : "f32",
                         side, side, fft_kind_names[kind]);
}

/* A winner serves only its own lengths, and the search for an image takes long. So more would
 * not be worth their share of a plain run's budget. */
void fft_spread(const gpu_info *gpu, problem_list *list) {
    add_rows(gpu, "c64", 1024, list);
    add_images(gpu, 256, FFT_C2C, list);
}

void fft_wide_spread(const gpu_info *gpu, problem_list *list) {
    static const int lengths[] = {64, 256, 1000, 1009, 1024, 4096, 65536, 1048576};
    static const int sides[] = {32,  48,  64,  100,  128,  192,  256,
                                384, 512, 768, 1000, 1024, 1536, 2048};
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        add_rows(gpu, "c64", lengths[i], list);
    if (gpu->features & GPU_FLOAT_64)
        add_rows(gpu, "c128", 1024, list);
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        add_images(gpu, sides[i], FFT_C2C, list);
    add_images(gpu, 1024, FFT_R2C, list);
    add_images(gpu, 1024, FFT_DCT2, list);
}

/* A winner serves only its own lengths, so these keep them, in batches that fill no workgroup. */
void fft_ragged(const problem *problem, problem_list *list) {
    const fft_transform own = fft_transform_of((const fft_problem *)problem);
    fft_problem ragged = *(const fft_problem *)problem;
    ragged.strides = (problem_strides){0};
    for (int axis = 0; axis < problem->ndim; axis++)
        if (!(own.axes >> axis & 1))
            ragged.base.shape[axis] = MIN(problem->shape[axis], axis + 1 == problem->ndim ? 19 : 3);
    problem_list_add(list, "%s", problem_print(&ragged.base).text);
}

int64_t fft_transformed_points(const fft_transform *of) {
    const layout *whole = fft_whole_side(of);
    int64_t count = 1;
    for (int axis = 0; axis < whole->ndim; axis++)
        count *= of->axes >> axis & 1 ? whole->shape[axis] : 1;
    return count;
}

problem_cost fft_cost(const problem *problem) {
    const fft_transform of = fft_transform_of((const fft_problem *)problem);
    double bytes[2];
    for (int side = 0; side < 2; side++)
        bytes[side] =
            (double)(layout_count(&of.sides[side]) * dtype_bytes(fft_side_dtype(&of, side)));
    /* The further axes of a real transform read and write its complex side. */
    const double further = 2 * bytes[of.kind == FFT_R2C] * (__builtin_popcount(of.axes) - 1);
    const double points = (double)layout_count(fft_whole_side(&of));
    return (problem_cost){.bytes = bytes[0] + bytes[1] + further,
                          .flops = (of.kind == FFT_C2C ? 5 : 2.5) * points *
                                   log2((double)fft_transformed_points(&of))};
}

double fft_tolerance(const fft_transform *transform) {
    const int64_t count = fft_transformed_points(transform);
    const double digits = log10((double)count);
    return (transform->real == VKERN_F64 ? 5e-15 + 5e-16 * digits : 2e-6 + 5e-7 * digits) *
           (is_smooth(count) ? 1 : 2);
}

void fft_describe(const problem *problem, example *example) {
    const fft_transform of = fft_transform_of((const fft_problem *)problem);
    const int64_t count = fft_transformed_points(&of);
    const int real_side = of.kind == FFT_C2R;
    example->operand_count = 2;
    example->operands[0] = example_input(fft_side_dtype(&of, 0), of.sides[0], 16);
    example->operands[1] = example_output(fft_side_dtype(&of, 1), of.sides[1], 16);
    example->operands[real_side].misalignment = of.align % 16;
    example->scalars[0].real = 1;
    /* About the root mean square of a result. The largest is some times that, so a variant that
     * passes here passes by the largest too. */
    const int doublings = of.kind >= FFT_DCT1 ? __builtin_popcount(of.axes) : 1;
    example->scale = sqrt(ldexp((double)count, doublings) / 3);
    example->tolerance = fft_tolerance(&of);
    example->reference_cost = 4 * (double)count;
}

typedef struct wide {
    long double re, im;
} wide;

static wide wide_times(wide a, wide b) {
    return (wide){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static wide wide_root(int64_t turns, int64_t order) {
    const long double angle = 2 * acosl(-1) * (long double)(turns % order) / (long double)order;
    return (wide){cosl(angle), -sinl(angle)};
}

/* A phase advances by products, and starts afresh before their errors add up. */
enum { STEPS_FROM_ONE_ROOT = 64 };

typedef struct summation {
    const example *example;
    fft_transform transform;
    int64_t at[VKERN_MAX_DIMS]; /* the output element's coordinates */
} summation;

/* Over the transformed axes from `axis` on. The last part to take is that of a c2r. */
static wide sum_from(const summation *sum, int axis, int64_t offset) {
    const fft_transform *of = &sum->transform;
    const layout *input = &of->sides[0];
    for (; axis < input->ndim && !(of->axes >> axis & 1); axis++)
        offset += sum->at[axis] * input->strides[axis];
    if (axis == input->ndim)
        return dtype_is_complex(sum->example->operands[0].dtype)
                   ? (wide){example_value(sum->example, 0, 2 * offset),
                            example_value(sum->example, 0, 2 * offset + 1)}
                   : (wide){example_value(sum->example, 0, offset), 0};
    const fft_definition terms =
        fft_define(fft_kind_along(of, axis), fft_whole_side(of)->shape[axis]);
    const int64_t frequency = 2 * sum->at[axis] + terms.b;
    const wide step = wide_root(2 * frequency, terms.order);
    wide total = {0, 0}, phase = {1, 0};
    for (int64_t j = 0; j < terms.inputs; j++, phase = wide_times(phase, step)) {
        if (j % STEPS_FROM_ONE_ROOT == 0)
            phase = wide_root((2 * j + terms.a) * frequency, terms.order);
        const wide term =
            wide_times(phase, sum_from(sum, axis + 1, offset + j * input->strides[axis]));
        const double weight = fft_weight_of(&terms, j);
        total = (wide){total.re + weight * term.re, total.im + weight * term.im};
    }
    return of->kind < FFT_DCT1 ? total : (wide){terms.is_sine ? -total.im : total.re, 0};
}

double fft_reference(const problem *problem, const example *example, int64_t index) {
    summation sum = {example, fft_transform_of((const fft_problem *)problem), {0}};
    const layout *output = &sum.transform.sides[1];
    const int64_t parts = dtype_parts(example->operands[1].dtype);
    int64_t rest = index / parts;
    for (int axis = output->ndim - 1; axis >= 0; rest /= output->shape[axis--])
        sum.at[axis] = rest % output->shape[axis];
    const wide total = sum_from(&sum, 0, 0);
    return (double)(index % parts == 0 ? total.re : total.im);
}
