#include "kernels/fft/group.h"

#include "base/numbers.h"

/* On most GPUs: what shared memory serves in one cycle, the least that other memory moves, and the
 * invocations that run in step. */
enum { BANK_ROW_BYTES = 128, SECTOR_BYTES = 32, FEWEST_INVOCATIONS = 32 };

enum { OTHER_REGISTERS = 32 };

/* Each point takes as much again, for its twiddle or its butterfly's temporaries. */
static int group_registers(int points, int complex_bytes) {
    return points * complex_bytes / 2 + OTHER_REGISTERS;
}

int group_affordable_points(const gpu_info *gpu, int complex_bytes) {
    return gpu_has_many_registers(gpu) ? FFT_MAX_POINTS
                                       : (gpu->registers - OTHER_REGISTERS) * 2 / complex_bytes;
}

/* With few registers, another pass costs less than what a longer line would spill. */
static int most_invocations(const gpu_info *gpu, const group_needs *needs) {
    const int affordable =
        gpu->processor_registers / group_registers(needs->points, needs->complex_bytes);
    return gpu_has_many_registers(gpu) ? gpu->max_invocations
                                       : CLAMP(affordable, 128, gpu->max_invocations);
}

typedef struct radix_search {
    int length, most_points;
    fft_group trial, best;
    int first_count, best_first_count; /* stages of a plane's first axis */
    int best_cost;
} radix_search;

static void judge(radix_search *search) {
    fft_group *trial = &search->trial;
    int largest = 0;
    trial->threads = 1;
    for (int i = 0; i < trial->stage_count; i++) {
        const int radix = trial->radices[i];
        const int needed = (int)ceil_div(search->length / radix, search->most_points / radix);
        trial->threads = MAX(trial->threads, needed);
        largest = MAX(largest, radix);
    }
    /* Each invocation spends about as long on each stage, busy or not. */
    const int cost = trial->stage_count * trial->threads * 2 * FFT_MAX_POINTS + largest;
    if (cost < search->best_cost) {
        search->best = *trial;
        search->best_cost = cost;
        search->best_first_count = search->first_count;
    }
}

/* Tries each falling sequence of radices for `rest`, and then for `second`. */
static void try_radices(radix_search *search, int rest, int second, int largest) {
    fft_group *trial = &search->trial;
    if (rest == 1 && second > 1) {
        search->first_count = trial->stage_count;
        try_radices(search, second, 1, search->most_points);
        return;
    }
    if (rest == 1)
        judge(search);
    const int fewest_threads = search->length / search->most_points;
    if (trial->stage_count == FFT_MAX_STAGES ||
        (trial->stage_count + 1) * fewest_threads * 2 * FFT_MAX_POINTS > search->best_cost)
        return;
    for (int radix = MIN(largest, rest); radix > 1; radix--) {
        if (rest % radix != 0)
            continue;
        trial->radices[trial->stage_count++] = radix;
        try_radices(search, rest / radix, second, radix);
        trial->stage_count--;
    }
}

static void reverse(int *radices, int count) {
    for (int i = 0; 2 * i + 1 < count; i++) {
        const int first = radices[i];
        radices[i] = radices[count - 1 - i];
        radices[count - 1 - i] = first;
    }
}

static bool choose_radices(const gpu_info *gpu, const group_needs *needs, int most_threads,
                           fft_group *group) {
    const int length = (int)needs->length, first = needs->plane_rows ? needs->plane_rows : length;
    const int fewest_points = (int)ceil_div(length, most_threads);
    if (fewest_points > needs->points && !gpu_has_many_registers(gpu))
        return false;
    for (int points = MAX(needs->points, fewest_points); points <= FFT_MAX_POINTS; points++) {
        radix_search search = {.length = length, .most_points = points, .best_cost = INT32_MAX};
        try_radices(&search, first, length / first, points);
        if (search.best_cost == INT32_MAX || search.best.threads > most_threads)
            continue;
        *group = search.best;
        if (length == 1)
            group->radices[group->stage_count++] = 1;
        if (needs->ascends) {
            const int count = search.best_first_count;
            reverse(group->radices, count);
            reverse(group->radices + count, group->stage_count - count);
        }
        for (int i = 0; i < group->stage_count; i++) {
            const int radix = group->radices[i];
            const int held = radix * (int)ceil_div(length / radix, group->threads);
            group->points = MAX(group->points, held);
        }
        return true;
    }
    return false;
}

/* Neighbouring butterflies write `span` neighbours, and then skip to the next transform. */
static int pad_after(int radix, int span, int banks) {
    if (span == 1)
        return radix % 2 == 0;
    const int pad = (banks - span * (radix - 1) % banks) % banks;
    return 8 * pad <= span * radix ? pad : 0;
}

/* Lines that take turns within one row of banks must start in different ones. */
static int spread_pitch(const group_needs *needs, const fft_group *group, int pitch, int banks) {
    const bool is_across = needs->loads_across || needs->stores_across;
    if (group->lines == 1 || (!is_across && group->threads % banks == 0))
        return pitch;
    const int apart = is_across ? MAX(1, banks / group->lines) : group->threads % banks;
    const int period = apart == floor_pow2(apart) ? 2 * apart : banks;
    return pitch + (period + apart - pitch % period) % period;
}

static bool lay_out(const gpu_info *gpu, const group_needs *needs, bool is_padded,
                    fft_group *group) {
    const int bytes = needs->complex_bytes / (group->by_parts ? 2 : 1);
    const int banks = BANK_ROW_BYTES / bytes, length = (int)needs->length;
    int reach = 0;
    for (int i = 0, span = 1; i < group->stage_count; i++) {
        const int radix = group->radices[i], back_span = length / span / radix;
        const bool goes_on = i + 1 < group->stage_count, goes_back = needs->convolves && i > 0;
        group->pads[i] = is_padded && goes_on ? pad_after(radix, span, banks) : 0;
        group->back_pads[i] = is_padded && goes_back ? pad_after(radix, back_span, banks) : 0;
        const int padding = MAX(group->pads[i] * (back_span - 1), group->back_pads[i] * (span - 1));
        if (goes_on || goes_back)
            reach = MAX(reach, length + padding);
        span *= radix;
    }
    const int least = MAX(MAX(needs->reserved + reach, needs->staged_count), 1);
    group->pitch = is_padded ? spread_pitch(needs, group, least, banks) : least;
    /* The array of the other type has one element, and either may be padded to the other's. */
    return (int64_t)group->lines * group->pitch * bytes + 2 * (int64_t)needs->complex_bytes <=
           gpu->max_shared_bytes;
}

static bool fits_memory(const gpu_info *gpu, const group_needs *needs, bool is_padded,
                        fft_group *group) {
    const bool may_part = needs->staged_count == 0 && group->stage_count > 1;
    /* Across lines, fewer of them would mean shorter pieces of memory. */
    const bool parts_pay = needs->loads_across || group->lines == 1;
    group->by_parts = may_part && needs->by_parts;
    if (lay_out(gpu, needs, is_padded, group))
        return true;
    group->by_parts = true;
    return may_part && parts_pay && lay_out(gpu, needs, is_padded, group);
}

group_fitness group_fit(const gpu_info *gpu, const group_needs *needs, fft_group *group) {
    const bool is_across = needs->loads_across || needs->stores_across;
    const int wide = is_across ? MIN(needs->lines, SECTOR_BYTES / needs->complex_bytes) : 1;
    const int invocations = most_invocations(gpu, needs);
    if (needs->length * needs->complex_bytes / 2 > gpu->max_shared_bytes ||
        !(choose_radices(gpu, needs, invocations / wide, group) ||
          choose_radices(gpu, needs, invocations, group)))
        return FIT_NONE;
    group->lines = needs->lines;
    while (2 * group->lines * group->threads <= FEWEST_INVOCATIONS ||
           !gpu_barriers_work(gpu, (int64_t)group->lines * group->threads))
        group->lines *= 2;
    for (; group->lines > 0; group->lines /= 2)
        if (group->lines * group->threads <= invocations && fits_memory(gpu, needs, true, group))
            return group->lines >= wide ? FIT_WIDE : FIT_NARROW;
    group->lines = 1;
    return !fits_memory(gpu, needs, false, group) ? FIT_NONE : wide == 1 ? FIT_WIDE : FIT_NARROW;
}
