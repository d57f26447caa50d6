#include "kernels/fft/schedule.h"

#include <math.h>

static const parameter parameters[] = {
    [FFT_ROW_POINTS] = PARAMETER("row_points", 4, 6, 8, 10, 12, 16, 20, 25, FFT_MAX_POINTS),
    [FFT_ROW_LINES] = PARAMETER("rows", 1, 2, 4, 8, 16, 32, 64, 128),
    [FFT_COLUMN_POINTS] = PARAMETER("column_points", 4, 6, 8, 10, 12, 16, 20, 25, FFT_MAX_POINTS),
    [FFT_COLUMN_LINES] = PARAMETER("columns", 1, 2, 4, 8, 16, 32, 64),
    [FFT_SPLIT] = PARAMETER("split", 0, 1),
    [FFT_SKEW] = PARAMETER("skew", 0, -1, 1),
    [FFT_PRIMES] = PARAMETER("primes", PRIMES_POWER_OF_TWO, PRIMES_SMOOTH, PRIMES_RADER),
    [FFT_PLANES] = PARAMETER("planes", 0, 1),
    [FFT_ORDER] = PARAMETER("order", 0, 1),
    [FFT_EXCHANGE] = PARAMETER("exchange", 0, 1),
    [FFT_TWIDDLES] = PARAMETER("twiddles", TWIDDLES_TABLE, TWIDDLES_COMPUTED),
    [FFT_PRODUCTS] = PARAMETER("products", 0, 1, 2),
    {0},
};

/* Every hint yields as far as it must. */
static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    (void)gpu;
    (void)problem;
    (void)config;
    return true;
}

/* The transformed lengths in the order of memory, how each lies, and how many there are of each. */
typedef struct outline {
    int count;
    int64_t lengths[VKERN_MAX_DIMS];
    bool is_row[VKERN_MAX_DIMS][2];
    int64_t elements;
} outline;

static outline outline_of(const fft_problem *problem) {
    const fft_transform transform = fft_transform_of(problem);
    const layout *whole = fft_whole_side(&transform);
    outline result = {.elements = layout_count(whole)};
    for (int axis = 0; axis < whole->ndim; axis++) {
        if (!(transform.axes >> axis & 1))
            continue;
        for (int side = 0; side < 2; side++)
            result.is_row[result.count][side] = llabs(transform.sides[side].strides[axis]) <= 1;
        result.lengths[result.count++] = whole->shape[axis];
    }
    return result;
}

/* A winner serves the same lengths in other batches, and says nothing of other lengths. */
static double distance(const problem *first, const problem *second) {
    const fft_problem *p = (const fft_problem *)first, *q = (const fft_problem *)second;
    if (first->dtype != second->dtype || p->kind != q->kind)
        return INFINITY;
    const outline a = outline_of(p), b = outline_of(q);
    if (memcmp(a.lengths, b.lengths, sizeof a.lengths) != 0 ||
        memcmp(a.is_row, b.is_row, sizeof a.is_row) != 0)
        return INFINITY;
    return size_distance(a.elements, b.elements, 8 * MIB) +
           0.25 * (memcmp(&p->strides, &q->strides, sizeof p->strides) != 0) +
           0.25 * (p->align != q->align) + 0.25 * (p->axes != q->axes) + 0.5 * (p->half != q->half);
}

static _Atomic uint64_t shader_hash;

const family fft_family = {
    .name = "fft",
    .problem_bytes = sizeof(fft_problem),
    .keys = fft_keys,
    .parameters = parameters,
    .shaders = (const gpu_shader *const[]){&shader_fft_32, &shader_fft_64, NULL},
    .shader_hash = &shader_hash,
    .normalize = fft_normalize,
    .valid = valid,
    .fallback = fft_fallback,
    .record = fft_record,
    .distance = distance,
    .max_distance = 3,
    .promising = fft_promising,
    .free_parameters = FFT_PARAMETER_COUNT - FFT_ORDER,
    .free_values_promising = fft_details_promising,
    .spread = fft_spread,
    .wide_spread = fft_wide_spread,
    .ragged = fft_ragged,
    .cost = fft_cost,
    .describe = fft_describe,
    .reference = fft_reference,
};
