#include "kernels/fft/method.h"

#include "kernels/fft/host.h"
#include <math.h>

enum { SHORTEST_PASS = 4 };

static fft_method reduced(fft_kind kind, int64_t size) {
    const int type = fft_type_of(kind);
    const int64_t period = type == 1 ? fft_logical_length(kind, size) : size;
    const bool halves = kind != FFT_C2C && period % 2 == 0;
    fft_method method = {.period = period, .core = halves ? period / 2 : period, .residues = 1};
    const fft_form samples = halves ? FORM_SAMPLE_PAIRS : FORM_SAMPLES;
    const fft_form bins = halves ? FORM_BIN_PAIRS : FORM_BINS;
    if (type == 4 && halves) {
        method.takes = method.gives = FORM_FOLDED;
    } else if (kind != FFT_C2C) {
        const bool takes_bins = kind == FFT_C2R || type == 3;
        method.takes = takes_bins ? bins : samples;
        method.gives = takes_bins ? samples : bins;
    }
    return method;
}

int64_t fft_core_of(fft_kind kind, int64_t size) {
    return reduced(kind, size).core;
}

static group_needs hints(const config *config, const fft_line *line, bool is_for_rows) {
    return (group_needs){.complex_bytes = line->complex_bytes,
                         .points = config->of[is_for_rows ? FFT_ROW_POINTS : FFT_COLUMN_POINTS],
                         .lines = config->of[is_for_rows ? FFT_ROW_LINES : FFT_COLUMN_LINES],
                         .ascends = config->of[FFT_ORDER] != 0,
                         .by_parts = config->of[FFT_EXCHANGE] != 0};
}

static bool fits_one_pass(const gpu_info *gpu, const config *config, const fft_line *line,
                          fft_method *method) {
    method->pass_count = 1;
    method->lengths[0] = method->length;
    const bool is_for_rows = method_is_for_rows(line, method);
    group_needs needs = hints(config, line, is_for_rows);
    needs.length = method->length;
    needs.loads_across = line->from_across;
    needs.stores_across = line->to_across;
    needs.convolves = method->wrap != WRAP_NONE || line->turns_back;
    needs.reserved = method->wrap == WRAP_RADER;
    if (!is_for_rows)
        needs.lines = (int)MIN(needs.lines, line->neighbours);
    if (method->wrap == WRAP_RADER || (method->gives == FORM_BIN_PAIRS && !method->pairs_apart))
        needs.staged_count = (int)method->core;
    if (line->plane_rows) {
        needs.plane_rows = line->plane_rows;
        needs.staged_count = line->plane_rows * (int)(line->size / line->plane_rows | 1);
    }
    return group_fit(gpu, &needs, &method->group) == FIT_WIDE;
}

group_needs method_pass_needs(const config *config, const fft_line *line, int64_t length,
                              bool reorders, bool convolves) {
    group_needs needs = hints(config, line, false);
    needs.length = length;
    needs.loads_across = true;
    needs.stores_across = !reorders || line->from_across || line->to_across;
    needs.convolves = convolves;
    return needs;
}

static int64_t divisor_near(int64_t length, double wanted, int64_t most) {
    int64_t best = length;
    double least_gap = INFINITY;
    for (int64_t divisor = 2; divisor <= MIN(most, length / 2); divisor++) {
        const double ratio = (double)divisor / wanted;
        if (ratio > least_gap)
            break;
        if (length % divisor == 0 && MAX(ratio, 1 / ratio) < least_gap) {
            least_gap = MAX(ratio, 1 / ratio);
            best = divisor;
        }
    }
    return best;
}

/* With the most passes that there can be, narrow ones must do. */
static bool fits_skewed(const gpu_info *gpu, const config *config, const fft_line *line, int count,
                        int skew, fft_method *method) {
    int64_t rest = method->length;
    for (int i = 0; i < count; i++) {
        const bool is_last = i + 1 == count;
        const double even_share = pow((double)rest, 1.0 / (count - i));
        const double wanted = i == 0 ? ldexp(even_share, skew) : even_share;
        const int64_t length = is_last ? rest : divisor_near(rest, wanted, gpu->max_shared_bytes);
        const group_needs needs =
            method_pass_needs(config, line, length, i == 0, is_last && method->wrap != WRAP_NONE);
        fft_group group;
        if (length == 1 ||
            group_fit(gpu, &needs, &group) < (count == FFT_MAX_PASSES ? FIT_NARROW : FIT_WIDE))
            return false;
        method->lengths[i] = length;
        rest /= length;
    }
    method->pass_count = count;
    method->pairs_apart = method->gives == FORM_BIN_PAIRS;
    return true;
}

static bool fits_passes(const gpu_info *gpu, const config *config, const fft_line *line, int count,
                        fft_method *method) {
    const int skew = config->of[FFT_SKEW];
    return fits_skewed(gpu, config, line, count, skew, method) ||
           (skew != 0 && fits_skewed(gpu, config, line, count, 0, method));
}

static void choose_passes(const gpu_info *gpu, const config *config, const fft_line *line,
                          fft_method *method) {
    bool fits = fits_one_pass(gpu, config, line, method);
    if (!fits && method->gives == FORM_BIN_PAIRS) {
        method->pairs_apart = true;
        fits = fits_one_pass(gpu, config, line, method);
    }
    for (int count = 2; !fits && count <= FFT_MAX_PASSES; count++)
        fits = fits_passes(gpu, config, line, count, method);
    fft_method longer = *method;
    const int count = method->pass_count + 1;
    if (line->may_split && config->of[FFT_SPLIT] && count <= FFT_MAX_PASSES &&
        (double)method->length >= pow(SHORTEST_PASS, count) &&
        fits_passes(gpu, config, line, count, &longer))
        *method = longer;
}

bool method_choose(const gpu_info *gpu, const config *config, const fft_line *line,
                   fft_method *method) {
    *method = reduced(line->kind, line->size);
    method->length = method->core;
    const bool is_direct = is_smooth(method->core);
    if (line->plane_rows)
        return is_direct && fits_one_pass(gpu, config, line, method);
    if (!is_direct && config->of[FFT_PRIMES] == PRIMES_RADER && smooth_generator_of(method->core)) {
        method->wrap = WRAP_RADER;
        method->length = method->core - 1;
        if (fits_one_pass(gpu, config, line, method))
            return true;
    }
    if (!is_direct) {
        /* The chirp is even, so its two ends may share a place. */
        const int64_t least = 2 * method->core - 2;
        /* A large power of two times a small factor takes few stages. */
        const int64_t unit =
            floor_pow2(config->of[FFT_PRIMES] == PRIMES_POWER_OF_TWO ? least : least / 8);
        method->wrap = WRAP_BLUESTEIN;
        method->length = unit * fast_length_from(ceil_div(least, unit));
    }
    choose_passes(gpu, config, line, method);
    return true;
}

bool method_in_residues(const gpu_info *gpu, const config *config, const fft_line *line,
                        fft_method *method) {
    *method = reduced(line->kind, line->size);
    if (line->kind == FFT_C2C || 2 * method->core <= line->size || !is_smooth(method->core))
        return false;
    if (fft_type_of(line->kind) == 1) {
        method->takes = FORM_SAMPLES;
        method->gives = FORM_BINS;
        method->core = method->period;
    }
    while (method->residues < method->core && (method->core % method->residues != 0 ||
                                               2 * method->core > method->residues * line->size))
        method->residues++;
    method->length = method->core / method->residues;
    choose_passes(gpu, config, line, method);
    return true;
}
