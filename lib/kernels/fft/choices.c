/* The fallback, and which configurations are worth a trial. */
#include "kernels/fft/schedule.h"

#include "kernels/fft/group.h"
#include "kernels/fft/host.h"

static bool is_allowed(int place, int32_t value) {
    const parameter *of = &fft_family.parameters[place];
    for (int i = 0; i < of->count; i++)
        if (of->values[i] == value)
            return true;
    return false;
}

/* What is quick to see of a problem. */
typedef struct traits {
    int64_t row, column; /* the core of the contiguous axis, and the longest of the others; or 0 */
    int64_t plane;       /* the smallest product of two neighbouring complex axes; or 0 */
    int64_t elements;
    int complex_bytes;
    bool has_large_primes;
} traits;

static traits traits_of(const problem *problem) {
    const fft_transform transform = fft_transform_of((const fft_problem *)problem);
    const layout *whole = fft_whole_side(&transform);
    traits seen = {.elements = layout_count(whole),
                   .complex_bytes = 2 * (int)dtype_bytes(transform.real)};
    for (int axis = 0; axis < whole->ndim; axis++) {
        if (!(transform.axes >> axis & 1))
            continue;
        const fft_kind kind = fft_kind_along(&transform, axis);
        const int64_t core = fft_core_of(kind, whole->shape[axis]);
        if (axis + 1 == whole->ndim)
            seen.row = core;
        else
            seen.column = MAX(seen.column, core);
        seen.has_large_primes |= !is_smooth(core);
        if (axis > 0 && transform.axes >> (axis - 1) & 1 && kind == FFT_C2C)
            seen.plane = core * whole->shape[axis - 1];
    }
    return seen;
}

/* The length that the stages will see, more or less. */
static int64_t staged_length(int64_t core) {
    return core == 0 || is_smooth(core) || smooth_generator_of(core) ? core : 2 * core;
}

config fft_fallback(const gpu_info *gpu, const problem *problem) {
    const traits seen = traits_of(problem);
    const bool is_double = seen.complex_bytes == 16;
    const int64_t most_in_a_group = gpu->max_shared_bytes / seen.complex_bytes;
    const int32_t affordable = group_affordable_points(gpu, seen.complex_bytes);
    const bool forms_planes = seen.plane > 0 && affordable >= 8 &&
                              seen.plane <= most_in_a_group * 2 / 3 && !seen.has_large_primes &&
                              !gpu_is_software(gpu);
    const int64_t row = forms_planes ? seen.plane : staged_length(seen.row);
    const int64_t column = staged_length(seen.column);
    const bool takes_passes = row > 2 * most_in_a_group || column > most_in_a_group / 2;
    /* Few points compile quickly. */
    const int32_t usual = gpu_is_software(gpu) ? 4 : (int32_t)CLAMP(floor_pow2(affordable), 4, 16);
    const int32_t most =
        gpu_has_many_registers(gpu) && !gpu_is_software(gpu) && !is_double ? 32 : usual;
    /* A short row needs invocations enough to read whole pieces of memory. */
    const int32_t row_points = row > 4096 ? most : MIN(usual, row <= 32 ? 4 : row < 128 ? 8 : 16);
    /* Two stages then do, and two workgroups still share a processor. */
    const bool takes_most =
        column >= 512 && column <= 1024 && !takes_passes && !seen.has_large_primes;
    return (config){{
        [FFT_ROW_POINTS] = row_points,
        [FFT_ROW_LINES] = (int32_t)MIN(
            64, floor_pow2((seen.has_large_primes ? 64 : 128) * (int64_t)row_points / MAX(row, 1))),
        [FFT_COLUMN_POINTS] = takes_most ? most : usual,
        [FFT_COLUMN_LINES] = (takes_most ? 64 : 128) / seen.complex_bytes,
        [FFT_SPLIT] = affordable < 2,
        /* Two passes of 1024 would both be narrow. */
        [FFT_SKEW] = row == MIB && !is_double,
        [FFT_PRIMES] = seen.has_large_primes && affordable >= 4 ? PRIMES_RADER : 0,
        [FFT_PLANES] = forms_planes,
        [FFT_PRODUCTS] = is_double || seen.has_large_primes || takes_passes ? 2 : 1,
    }};
}

static bool has_a_chance(const gpu_info *gpu, const traits *seen, const config *config) {
    const int32_t *of = config->of;
    const int64_t longest = MAX(seen->row, seen->column) * (seen->has_large_primes ? 2 : 1);
    const int64_t most_in_a_group = gpu->max_shared_bytes / seen->complex_bytes;
    const bool may_need_passes = longest * (seen->column ? 4 : 1) > most_in_a_group;
    return (of[FFT_PRIMES] == 0 || seen->has_large_primes) &&
           (of[FFT_PLANES] == 0 || (seen->plane > 0 && seen->plane <= most_in_a_group)) &&
           (of[FFT_SPLIT] == 0 || 2 * longest * (seen->column ? 4 : 1) > most_in_a_group) &&
           (of[FFT_SKEW] == 0 || of[FFT_SPLIT] || may_need_passes);
}

static bool suits_the_device(const gpu_info *gpu, const fft_launch *launch, int complex_bytes) {
    const fft_constants *of = &launch->constants;
    const uint32_t lines = launch_lines_per_group(launch);
    const int64_t point_bytes = (int64_t)of->points * complex_bytes;
    if (gpu_is_software(gpu))
        return of->points <= 16 && (of->workgroup <= 256 || lines == 1);
    /* Half of a processor's registers, and as many as one invocation may have. */
    return of->workgroup * point_bytes <= INT64_C(2) * gpu->processor_registers &&
           (of->points <= 8 || point_bytes <= 400 * gpu->registers / 255) &&
           (of->workgroup <= 512 || lines == 1 || of->loads_across) &&
           (of->stages <= 3 || of->points >= 8);
}

/* Whether some launch takes these hints as they are, and none would take smaller ones alike. */
static bool hints_hold(const fft_schedule *schedule, const config *config, bool for_rows) {
    const int points_at = for_rows ? FFT_ROW_POINTS : FFT_COLUMN_POINTS;
    const int32_t points = config->of[points_at];
    const int32_t lines = config->of[for_rows ? FFT_ROW_LINES : FFT_COLUMN_LINES];
    bool is_used = false, points_hold = false, lines_hold = false;
    for (size_t i = 0; i < schedule->launches.count; i++) {
        const fft_launch *launch = &schedule->launches.items[i];
        if (launch->is_for_rows != for_rows || launch->constants.makes_pairs_only)
            continue;
        int32_t least = (int32_t)launch->constants.points;
        while (!is_allowed(points_at, least))
            least++;
        is_used = true;
        points_hold |= least == points;
        lines_hold |= ceil_pow2(launch_lines_per_group(launch)) == lines;
    }
    return is_used ? points_hold && lines_hold
                   : points == fft_family.parameters[points_at].values[0] && lines == 1;
}

static bool make(const gpu_info *gpu, const problem *problem, const config *config,
                 fft_schedule *schedule) {
    return schedule_make(gpu, (const fft_problem *)problem, config, SHARING_NONE, false,
                         schedule) == VKERN_OK;
}

/* Whether the parameters from `first` to before `end` each make a difference. */
static bool each_matters(const gpu_info *gpu, const problem *problem, const config *chosen,
                         const fft_schedule *schedule, int first, int end) {
    bool matters = true;
    for (int place = first; place < end && matters; place++) {
        if (chosen->of[place] == 0)
            continue;
        config plainer = *chosen;
        plainer.of[place] += plainer.of[place] > 0 ? -1 : 1;
        fft_schedule other;
        const size_t count = schedule->launches.count;
        matters = !make(gpu, problem, &plainer, &other) || other.launches.count != count;
        for (size_t i = 0; i < count && !matters; i++)
            matters = memcmp(&other.launches.items[i].constants,
                             &schedule->launches.items[i].constants, sizeof(fft_constants)) != 0;
        schedule_release(&other);
    }
    return matters;
}

bool fft_promising(const gpu_info *gpu, const problem *problem, const config *config) {
    const traits seen = traits_of(problem);
    const int32_t columns = config->of[FFT_COLUMN_LINES];
    if (!has_a_chance(gpu, &seen, config) || (columns > 1 && columns * seen.complex_bytes < 32))
        return false;
    fft_schedule schedule;
    bool promises = make(gpu, problem, config, &schedule) && hints_hold(&schedule, config, true) &&
                    hints_hold(&schedule, config, false);
    for (size_t i = 0; i < schedule.launches.count && promises; i++) {
        const fft_launch *launch = &schedule.launches.items[i];
        promises = suits_the_device(gpu, launch, seen.complex_bytes) &&
                   (launch->is_for_rows || columns > 1);
    }
    promises = promises && each_matters(gpu, problem, config, &schedule, FFT_SPLIT, FFT_ORDER);
    schedule_release(&schedule);
    return promises;
}

bool fft_details_promising(const gpu_info *gpu, const problem *problem, const config *config) {
    if (config->of[FFT_TWIDDLES] == TWIDDLES_COMPUTED && config->of[FFT_PRODUCTS] == 0)
        return false;
    fft_schedule schedule;
    const bool promises =
        make(gpu, problem, config, &schedule) &&
        each_matters(gpu, problem, config, &schedule, FFT_ORDER, FFT_PARAMETER_COUNT);
    schedule_release(&schedule);
    return promises;
}
