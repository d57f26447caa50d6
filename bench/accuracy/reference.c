/* Whole transforms on the host, in double.
 *
 * Every kind is computed from its defining sum, as a convolution with a chirp. So the reference
 * shares none of the reductions that the shaders make, and is off by a few times 1e-16. */
#include "bench/accuracy/accuracy.h"

#include "kernels/fft/definition.h"

typedef struct chirps {
    fft_definition terms;
    int64_t length;   /* of the convolution */
    phasor *spectrum; /* of its kernel; NULL if a line is transformed as it is */
    phasor *before, *after, *line;
} chirps;

static phasor chirp(const chirps *of, int64_t position) {
    return phasor_root(position * position, 2 * of->terms.order);
}

static vkern_status prepare(fft_kind kind, int64_t length, chirps *made) {
    const fft_definition terms = fft_define(kind, length);
    const bool is_direct = kind == FFT_C2C && is_smooth(length);
    const int64_t count = is_direct ? length : fast_length_from(terms.inputs + terms.outputs - 1);
    *made = (chirps){.terms = terms, .length = count};
    const int64_t total = is_direct ? count : 2 * count + terms.inputs + terms.outputs;
    made->line = calloc((size_t)total, sizeof(phasor));
    if (!made->line || is_direct)
        return made->line ? VKERN_OK : FAIL_HOST_MEMORY();
    made->spectrum = made->line + count;
    made->before = made->spectrum + count;
    made->after = made->before + terms.inputs;
    for (int64_t j = 0; j < terms.inputs; j++)
        made->before[j] = phasor_times(chirp(made, 2 * j + terms.a),
                                       (phasor){fft_weight_of(&terms, j) / (double)count, 0});
    for (int64_t k = 0; k < terms.outputs; k++)
        made->after[k] = chirp(made, 2 * k + terms.b);
    for (int64_t gap = 1 - terms.inputs; gap < terms.outputs; gap++)
        made->spectrum[(gap + count) % count] =
            phasor_conjugate(chirp(made, 2 * gap + terms.b - terms.a));
    return host_fft(made->spectrum, count);
}

static vkern_status transform_line(const chirps *by, const phasor *from, phasor *to, int64_t step) {
    const fft_definition *terms = &by->terms;
    phasor *line = by->line;
    memset(line, 0, (size_t)by->length * sizeof *line);
    for (int64_t j = 0; j < terms->inputs; j++)
        line[j] = by->spectrum ? phasor_times(from[j * step], by->before[j]) : from[j * step];
    TRY(host_fft(line, by->length));
    if (by->spectrum) {
        for (int64_t i = 0; i < by->length; i++)
            line[i] = phasor_conjugate(phasor_times(line[i], by->spectrum[i]));
        TRY(host_fft(line, by->length));
    }
    for (int64_t k = 0; k < terms->outputs; k++) {
        const phasor sum =
            by->spectrum ? phasor_times(phasor_conjugate(line[k]), by->after[k]) : line[k];
        to[k * step] = terms->is_real ? (phasor){terms->is_sine ? -sum.im : sum.re, 0} : sum;
    }
    return VKERN_OK;
}

static vkern_status transform_axis(const fft_transform *transform, int axis, layout *shape,
                                   phasor **values) {
    chirps by;
    vkern_status status =
        prepare(fft_kind_along(transform, axis), fft_whole_side(transform)->shape[axis], &by);
    const int64_t inner = shape->strides[axis], lines = layout_count(shape) / shape->shape[axis];
    phasor *results = calloc((size_t)(lines * by.terms.outputs), sizeof *results);
    if (status == VKERN_OK && !results)
        status = FAIL_HOST_MEMORY();
    for (int64_t line = 0; line < lines && status == VKERN_OK; line++) {
        const int64_t before = line / inner * inner, within = line % inner;
        status = transform_line(&by, *values + before * by.terms.inputs + within,
                                results + before * by.terms.outputs + within, inner);
    }
    free(by.line);
    free(*values);
    *values = results;
    shape->shape[axis] = by.terms.outputs;
    *shape = layout_dense(shape->ndim, shape->shape);
    return status;
}

/* The halved axis is the last one, and must come first from real data and last on the way back. */
vkern_status reference_transform(const fft_transform *transform, phasor **values) {
    layout shape = transform->sides[0];
    for (int i = 0; i < shape.ndim; i++) {
        const int axis = transform->kind == FFT_C2R ? i : shape.ndim - 1 - i;
        if (transform->axes >> axis & 1)
            TRY(transform_axis(transform, axis, &shape, values));
    }
    return VKERN_OK;
}
