/* Resizing, axis by axis. Each is a product with a banded matrix, as a gather and a weighted sum.
 * The gradient takes the transposed matrix in the same way, so it scatters nothing. */
#include "ops/definitions.h"

#include <math.h>

enum { MOST_AXES = 3, FEW_DIAGONALS = 4 };

typedef struct resizing {
    int64_t is_linear, aligns_corners;
    double scale[MOST_AXES]; /* 0 where a size was given */
} resizing;

/* One axis. */
typedef struct sampling {
    const resizing *how;
    int64_t inputs, outputs;
    double step; /* between two outputs, in inputs */
} sampling;

/* An output takes `share` of the input after `first`, and the rest of that one. */
typedef struct sample {
    int64_t first;
    double share;
} sample;

static sampling sampling_of(const resizing *how, int axis, int64_t inputs, int64_t outputs) {
    const double scale = how->scale[axis - 2];
    return (sampling){how, inputs, outputs,
                      how->aligns_corners ? (double)(inputs - 1) / (double)MAX(outputs - 1, 1)
                      : scale > 0         ? 1 / scale
                                          : (double)inputs / (double)outputs};
}

/* PyTorch finds the nearest in f32, which decides where an output lies on the edge of an input. */
static sample sample_at(const sampling *of, int64_t output) {
    const double at = (double)output;
    const bool fits_f32 = MAX(of->inputs, of->outputs) <= 1 << 24;
    const double place = !of->how->is_linear
                             ? (fits_f32 ? (float)at * (float)of->step : at * of->step)
                         : of->how->aligns_corners ? at * of->step
                                                   : fmax((at + 0.5) * of->step - 0.5, 0);
    const int64_t first = MIN((int64_t)place, of->inputs - 1);
    return (sample){first,
                    of->how->is_linear && first < of->inputs - 1 ? place - (double)first : 0};
}

/* Its tables are (width, rows). The places that a row does not need have the weight 0. */
typedef struct band {
    int64_t rows, width;
    int32_t *used, *columns;
    void *weights;
    vkern_dtype dtype;
} band;

/* Without the tables, it only finds the width. */
static void fill_band(const sampling *of, bool is_transposed, band *made) {
    memset(made->used, 0, (size_t)made->rows * sizeof *made->used);
    for (int64_t output = 0; output < of->outputs; output++) {
        const sample own = sample_at(of, output);
        for (int64_t input = own.first; input <= own.first + (own.share > 0); input++) {
            const int64_t row = is_transposed ? input : output;
            const int64_t at = made->used[row]++ * made->rows + row;
            const double weight = input == own.first ? 1 - own.share : own.share;
            made->width = MAX(made->width, made->used[row]);
            if (!made->columns)
                continue;
            made->columns[at] = (int32_t)(is_transposed ? output : input);
            if (made->dtype == VKERN_F64)
                ((double *)made->weights)[at] = weight;
            else
                ((float *)made->weights)[at] = (float)weight;
        }
    }
}

/* The caller frees the band's tables, on failure too. */
static vkern_status upload_band(const sampling *of, bool is_transposed, band *made,
                                vkern_device *device, vkern_array **columns,
                                vkern_array **weights) {
    made->used = malloc((size_t)made->rows * sizeof *made->used);
    if (!made->used)
        return FAIL_HOST_MEMORY();
    fill_band(of, is_transposed, made);
    const size_t shape[] = {(size_t)made->width, (size_t)made->rows};
    made->columns = calloc(shape[0] * shape[1], sizeof *made->columns);
    made->weights = calloc(shape[0] * shape[1], (size_t)dtype_bytes(made->dtype));
    if (!made->columns || !made->weights)
        return FAIL_HOST_MEMORY();
    fill_band(of, is_transposed, made);
    TRY(vkern_array_from_host(device, VKERN_I32, 2, shape, made->columns, columns));
    return vkern_array_from_host(device, made->dtype, 2, shape, made->weights, weights);
}

/* Gives a layout whose last axis is to lie along `axis` of x the axes after that. */
static layout along_axis(layout of, const vkern_array *x, int axis) {
    for (int later = axis + 1; later < x->layout.ndim; later++)
        of = layout_with_unit_axis(of, 0);
    return of;
}

/* A gather for each diagonal fuses with the sum, and one for all does not. */
static vkern_status add_diagonals(temporaries *held, const vkern_array *x, int axis,
                                  const vkern_array *columns, const vkern_array *weights,
                                  vkern_array **out) {
    const layout diagonal = layout_without_axis(columns->layout, 0);
    const layout along = along_axis(diagonal, x, axis);
    const int64_t width = columns->layout.shape[0];
    const vkern_array *sum = NULL;
    for (int64_t i = 0; i < width; i++) {
        const vkern_array *at = columns, *weight = weights;
        vkern_array **taken = temporary(held), **next = i + 1 < width ? temporary(held) : out;
        TRY(temporary_view(held, &at, i * diagonal.shape[0], &diagonal));
        TRY(vkern_gather(x, at, axis, taken));
        TRY(temporary_view(held, &weight, i * diagonal.shape[0], &along));
        const vkern_operand operands[] = {OF(*taken), OF(weight), OF(sum)};
        TRY(vkern_fuse(sum ? "add(c,where(b,mul(a,b),b))" : "where(b,mul(a,b),b)", operands,
                       sum ? 3 : 2, next));
        sum = *next;
    }
    return VKERN_OK;
}

/* Its sums are in f32 for the 16-bit types, and stay so. */
static vkern_status resize_axis(temporaries *held, const sampling *of, bool is_transposed, int axis,
                                const vkern_array *x, vkern_array **out) {
    band made = {.rows = is_transposed ? of->inputs : of->outputs,
                 .width = 1,
                 .dtype = x->dtype == VKERN_F64 ? VKERN_F64 : VKERN_F32};
    vkern_array **columns = temporary(held), **weights = temporary(held);
    const vkern_status status =
        upload_band(of, is_transposed, &made, x->storage->device, columns, weights);
    free(made.used);
    free(made.columns);
    free(made.weights);
    TRY(status);
    const vkern_array *nearest = *columns, *spread = *weights;
    if (!of->how->is_linear && !is_transposed) {
        TRY(temporary_reshape(held, &nearest, &(layout){1, {made.rows}, {0}}));
        return vkern_gather(x, nearest, axis, out);
    }
    if (made.width <= FEW_DIAGONALS)
        return add_diagonals(held, x, axis, *columns, spread, out);
    vkern_array **taken = temporary(held);
    const vkern_reduce_options across = reducing(1U << axis, false);
    const layout along = along_axis(spread->layout, x, axis);
    TRY(temporary_view(held, &spread, 0, &along));
    TRY(vkern_gather(x, *columns, axis, taken));
    return vkern_fuse_reduce("where(b,mul(a,b),b)", OPERANDS(OF(*taken), OF(spread)), VKERN_SUM,
                             &across, out);
}

static bool only_repeats(const sampling *of) {
    const int64_t times = of->outputs / of->inputs;
    bool found = !of->how->is_linear && of->outputs % of->inputs == 0;
    for (int64_t output = 0; found && times > 1 && output < of->outputs; output++)
        found = sample_at(of, output).first == output / times;
    return found;
}

/* A view with an axis of repeats after each of x's, if that is all that resizing does. Its copy is
 * elementwise, and so one pass that fuses with what follows. */
static bool find_repeats(const resizing *how, const layout *input, const layout *output,
                         layout *repeated) {
    *repeated = *input;
    for (int axis = input->ndim - 1; axis >= 2; axis--) {
        const sampling of = sampling_of(how, axis, input->shape[axis], output->shape[axis]);
        if (!only_repeats(&of))
            return false;
        *repeated = layout_with_unit_axis(*repeated, repeated->ndim - 1 - axis);
        repeated->shape[axis + 1] = of.outputs / of.inputs;
        repeated->strides[axis + 1] = 0;
    }
    return true;
}

/* Takes *x from one of the shapes to the other. The last axis has scattered loads, so it goes while
 * the array is small, if the result is the larger. */
static vkern_status resize_axes(temporaries *held, const resizing *how, const layout *input,
                                const layout *output, bool is_transposed, const vkern_array **x) {
    const vkern_dtype dtype = (*x)->dtype;
    layout repeated;
    if (!is_transposed && find_repeats(how, input, output, &repeated)) {
        vkern_array **made = temporary(held);
        TRY(temporary_view(held, x, 0, &repeated));
        TRY(vkern_copy(*x, made));
        *x = *made;
        return temporary_reshape(held, x, output);
    }
    for (int i = 2; i < input->ndim; i++) {
        const int axis = is_transposed ? i : input->ndim + 1 - i;
        const sampling of = sampling_of(how, axis, input->shape[axis], output->shape[axis]);
        if (of.inputs == of.outputs)
            continue;
        temporaries own = {0};
        vkern_array **next = temporary(held);
        TRY(temporaries_release(&own, resize_axis(&own, &of, is_transposed, axis, *x, next)));
        *x = *next;
    }
    return temporary_cast(held, x, dtype);
}

static vkern_status derive_resize(pass *pass) {
    const vkern_array *part = pass->gradient;
    TRY(resize_axes(&pass->held, pass->attributes, &pass->inputs->array.layout,
                    &pass->result->array.layout, true, &part));
    return pass_give(pass, pass->inputs, part);
}

const definition resize_definition = {.name = "resize", .gradient = derive_resize};

static vkern_status find_shape(const vkern_array *x, const vkern_resize_options *options,
                               resizing *how, layout *shape) {
    *shape = x->layout;
    if (shape->ndim < 3 || shape->ndim > 2 + MOST_AXES)
        return FAIL(VKERN_ERROR_SHAPE, "x has shape %s, and must have 1 to 3 axes after N and C",
                    text_of_shape(shape).text);
    for (int i = 0; i < shape->ndim - 2; i++) {
        const double scale = how->scale[i] = options->scale[i];
        TRY(check_real("scale", scale, 0, INFINITY));
        if ((options->lengths[i] > 0) == (scale > 0) || options->lengths[i] < 0)
            return FAIL(VKERN_ERROR_ARGUMENT, "axis %d needs either a positive size or a scale",
                        2 + i);
        const int64_t old = shape->shape[2 + i];
        shape->shape[2 + i] =
            scale > 0 ? (int64_t)fmin((double)old * scale, 0x1p62) : options->lengths[i];
        if (old == 0 || shape->shape[2 + i] == 0)
            return FAIL(VKERN_ERROR_SHAPE, "axis %d %s empty", 2 + i, old ? "would be" : "is");
        if (MAX(old, shape->shape[2 + i]) > INT32_MAX)
            return FAIL(VKERN_ERROR_LIMIT, "axis %d can have at most 2^31 - 1 elements", 2 + i);
    }
    return shape_check_size(x->dtype, shape->ndim, shape->shape);
}

static vkern_status resize(temporaries *held, const vkern_array *x,
                           const vkern_resize_options *given, vkern_array **out) {
    vkern_resize_options options = VKERN_RESIZE_OPTIONS_INIT;
    TRY(sized_read("options", given, SIZE_THROUGH(vkern_resize_options, align_corners), &options));
    if ((unsigned)options.mode > VKERN_RESIZE_LINEAR)
        return FAIL(VKERN_ERROR_ARGUMENT, "mode %d is not a vkern_resize_mode", (int)options.mode);
    resizing how = {options.mode == VKERN_RESIZE_LINEAR, options.align_corners != 0, {0}};
    if (how.aligns_corners && !how.is_linear)
        return FAIL(VKERN_ERROR_ARGUMENT, "align_corners is for the linear mode alone");
    TRY(how.is_linear ? array_check_floating("x", x) : VKERN_OK);
    layout shape;
    TRY(find_shape(x, &options, &how, &shape));
    if (layout_same_shape(&shape, &x->layout))
        return vkern_copy(x, out);
    const vkern_array *result = x;
    vkern_tape_pause();
    const vkern_status status = resize_axes(held, &how, &x->layout, &shape, false, &result);
    vkern_tape_resume();
    TRY(status);
    TRY(graph_note(&(call){"vkern_resize", &resize_definition, ATTRIBUTES(how), INPUTS(x),
                           .outputs = (vkern_array **)&result}));
    return pass_on(result, out);
}

vkern_status vkern_resize(const vkern_array *x, const vkern_resize_options *options,
                          vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(options);
    REQUIRE_ARGUMENT(out);
    temporaries held = {0};
    return error_in(__func__, temporaries_release(&held, resize(&held, x, options, out)));
}
