/* Ranking devices by a measure. */
#include "measure/ceilings.h"

#include "base/numbers.h"
#include "base/sized.h"
#include "os/process.h"

#define FIRST_RANK_SIZE SIZE_THROUGH(vkern_device_rank, reason)

typedef struct ranking {
    vkern_rank_options options;
    vkern_measure_options measuring;
    problem_text transform;
    const char *visible;
    gpu_list *list;
    vkern_device_rank ranks[GPU_MAX_DEVICES];
} ranking;

static vkern_status read_options(const vkern_rank_options *callers, ranking *of) {
    vkern_rank_options *options = &of->options;
    *options = (vkern_rank_options)VKERN_RANK_OPTIONS_INIT;
    TRY(sized_read("options", callers, SIZE_THROUGH(vkern_rank_options, database), options));
    if ((unsigned)options->ranking > VKERN_RANKING_NONE)
        return FAIL(VKERN_ERROR_ARGUMENT, "ranking is %d, which is no vkern_ranking",
                    (int)options->ranking);
    for (size_t i = 0; i < options->name_count; i++)
        if (!options->names || !options->names[i])
            return FAIL(VKERN_ERROR_ARGUMENT, "names[%zu] is NULL", i);
    of->measuring = (vkern_measure_options)VKERN_MEASURE_OPTIONS_INIT;
    of->measuring.quick = !options->measuring;
    TRY(measure_options_read(options->measuring, &of->measuring));
    return transform_problem(options->fft_ndim, options->fft_shape, options->fft_axis_count,
                             options->fft_axes, &of->transform);
}

static vkern_status admit(const ranking *of, const gpu_info *gpu) {
    const vkern_rank_options *options = &of->options;
    bool is_named = options->name_count == 0;
    short_text names = {""};
    for (size_t i = 0; i < options->name_count; i++) {
        is_named |= gpu_answers_to(gpu, options->names[i]);
        text_append(names.text, sizeof names.text, "%s\"%s\"", i ? " or " : "", options->names[i]);
    }
    if (!is_named)
        return FAIL(VKERN_ERROR_NO_DEVICE, "it is not known as %s", names.text);
    if (options->only_gpu && gpu_is_software(gpu))
        return FAIL(VKERN_ERROR_NO_DEVICE, "it is a software device, and no GPU");
    if (gpu->facts.memory_bytes < options->min_memory_bytes)
        return FAIL(VKERN_ERROR_NO_DEVICE, "its %s of memory are less than %s",
                    text_of_bytes((int64_t)gpu->facts.memory_bytes).text,
                    text_of_bytes((int64_t)MIN(options->min_memory_bytes, INT64_MAX)).text);
    if (!gpu_is_allowed(of->list, gpu->facts.index, of->visible))
        return FAIL(VKERN_ERROR_NO_DEVICE, "CUDA_VISIBLE_DEVICES does not allow it");
    return VKERN_OK;
}

static vkern_status measure_open(const ranking *of, vkern_device *device, figure *found) {
    const gpu_info *gpu = gpu_get_info(device->gpu);
    const method method = method_for(gpu, &of->measuring);
    if (of->options.ranking == VKERN_RANKING_BANDWIDTH)
        return measure_ceiling(device, &method, VKERN_CEILING_COPY, found);
    return measure_text(device, &method,
                        ranking_problem(of->options.ranking, gpu, &of->transform).text, found);
}

static vkern_status try_out(const ranking *of, const gpu_info *gpu, vkern_measurement *measured) {
    if (gpu->facts.unusable_reason[0])
        return FAIL(VKERN_ERROR_NO_DEVICE, "it is unusable: %s", gpu->facts.unusable_reason);
    if (of->options.ranking == VKERN_RANKING_NONE)
        return VKERN_OK;
    vkern_device_options options = VKERN_DEVICE_OPTIONS_INIT;
    options.index = gpu->facts.index;
    options.database = of->options.database;
    vkern_device *device = NULL;
    TRY(vkern_device_open(&options, &device));
    figure found = {0};
    const vkern_status status = measure_open(of, device, &found);
    if (status == VKERN_OK)
        *measured = measurement_of(&found);
    vkern_device_close(device);
    return status;
}

static vkern_device_rank judge(const ranking *of, const gpu_info *gpu) {
    vkern_device_rank rank = VKERN_DEVICE_RANK_INIT;
    vkern_measurement found = VKERN_MEASUREMENT_INIT;
    rank.index = gpu->facts.index;
    rank.standing = admit(of, gpu) != VKERN_OK             ? VKERN_STANDING_LEFT_OUT
                    : try_out(of, gpu, &found) != VKERN_OK ? VKERN_STANDING_FAILED
                                                           : VKERN_STANDING_RANKED;
    if (rank.standing != VKERN_STANDING_RANKED)
        text_append(rank.reason, sizeof rank.reason, "%s", vkern_last_error());
    rank.seconds = found.seconds;
    rank.spread = found.spread;
    rank.gbytes_per_s = found.gbytes_per_s;
    rank.gflops = found.gflops;
    rank.samples = found.samples;
    rank.is_steady = found.is_steady;
    rank.has_steady_clock = found.has_steady_clock;
    return rank;
}

static bool comes_before(vkern_ranking ranking, const vkern_device_rank *a,
                         const vkern_device_rank *b) {
    if (a->standing != b->standing)
        return a->standing < b->standing;
    return ranking == VKERN_RANKING_MATMUL ? a->gflops > b->gflops
                                           : a->gbytes_per_s > b->gbytes_per_s;
}

static void hold(ranking *of) {
    int order[GPU_MAX_DEVICES];
    gpu_sort(of->list, of->visible, order);
    for (int i = 0; i < of->list->count; i++) {
        const vkern_device_rank next = judge(of, &of->list->devices[order[i]]);
        int at = i;
        for (; at > 0 && comes_before(of->options.ranking, &next, &of->ranks[at - 1]); at--)
            of->ranks[at] = of->ranks[at - 1];
        of->ranks[at] = next;
    }
}

static vkern_status require_a_winner(const ranking *of) {
    if (of->list->count > 0 && of->ranks[0].standing == VKERN_STANDING_RANKED)
        return VKERN_OK;
    error_set("no device could be ranked");
    for (const vkern_device_rank *each = of->ranks; each < of->ranks + of->list->count; each++)
        error_set("%s; %d, %s: %s", vkern_last_error(), each->index,
                  of->list->devices[each->index].facts.name, each->reason);
    return VKERN_ERROR_NO_DEVICE;
}

static vkern_status rank(ranking *of, const vkern_rank_options *options, size_t capacity,
                         vkern_device_rank *ranks, size_t *count) {
    if (capacity == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "capacity is 0");
    TRY(sized_check("ranks", ranks, FIRST_RANK_SIZE));
    TRY(read_options(options, of));
    TRY(gpu_enumerate(&of->list));
    of->visible = os_environment("CUDA_VISIBLE_DEVICES");
    hold(of);
    *count = MIN(capacity, (size_t)of->list->count);
    const size_t stride = ranks->size;
    for (size_t i = 0; i < *count; i++) {
        void *callers = (char *)ranks + i * stride;
        memcpy(callers, &stride, sizeof stride);
        TRY(sized_write("ranks", &of->ranks[i], FIRST_RANK_SIZE, callers));
    }
    return require_a_winner(of);
}

vkern_status vkern_rank_devices(const vkern_rank_options *options, vkern_device_rank *ranks,
                                size_t capacity, size_t *count) {
    REQUIRE_ARGUMENT(ranks);
    REQUIRE_ARGUMENT(count);
    *count = 0;
    ranking *of = calloc(1, sizeof *of);
    if (!of)
        return FAIL_HOST_MEMORY();
    const vkern_status status = rank(of, options, capacity, ranks, count);
    free(of->list);
    free(of);
    return error_in(__func__, status);
}
