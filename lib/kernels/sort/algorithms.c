#include "kernels/sort/algorithms.h"

#include "kernels/scan/scan.h"

/* Keys and their indices. Either may be absent, and then has 0 bytes for each. */
typedef struct pairs {
    gpu_span keys, order;
    int32_t key_bytes, index_bytes;
} pairs;

typedef struct sorting {
    gpu_job *job;
    const problem *problem;
    const config *config;
    uint32_t flip;
} sorting;

/* As shaders/include/elements.glsl counts it. */
static int32_t size_of(int32_t bytes) {
    return bytes ? __builtin_ctz((unsigned)bytes) : 0;
}

static void record_merge(const sorting *sort, const pairs *from, const pairs *to) {
    const config *config = sort->config;
    const int64_t lanes = lanes_of(sort->problem, config), rows = sort_rows(sort->problem);
    const int32_t constants[] = {
        config->of[WORKGROUP],    config->of[ITEMS], (int32_t)sort->problem->dtype,
        size_of(from->key_bytes), to->key_bytes > 0, to->index_bytes / 4};
    const uint32_t arguments[] = {(uint32_t)sort_length(sort->problem), (uint32_t)rows,
                                  (uint32_t)__builtin_ctz((unsigned)lanes), sort->flip};
    job_dispatch(sort->job, &(gpu_dispatch){
                                .shader = &shader_sort_merge,
                                .groups = ceil_div(rows, config->of[WORKGROUP] / lanes),
                                .constants = constants,
                                .constant_bytes = sizeof constants,
                                .spans = (gpu_span[]){from->keys, to->keys, to->order},
                                .input_count = 1,
                                .output_count = 2,
                                .arguments = arguments,
                                .argument_bytes = sizeof arguments,
                            });
}

static void record_radix_pass(const sorting *sort, const gpu_info *gpu, int pass, gpu_span counts,
                              const pairs *from, const pairs *to) {
    const config *config = sort->config;
    const int64_t rows = sort_rows(sort->problem), length = sort_length(sort->problem);
    const int64_t tiles = ceil_div(length, tile_of(config));
    const int32_t constants[] = {config->of[WORKGROUP],         config->of[ITEMS],
                                 (int32_t)sort->problem->dtype, size_of(from->key_bytes),
                                 size_of(to->key_bytes),        to->key_bytes > 0,
                                 to->index_bytes / 4,           from->index_bytes > 0};
    const uint32_t arguments[] = {(uint32_t)length, (uint32_t)tiles, sort->flip,
                                  8U * (uint32_t)pass};
    gpu_dispatch dispatch = {.shader = &shader_sort_count,
                             .groups = rows * tiles,
                             .constants = constants,
                             .constant_bytes = sizeof(int32_t[4]),
                             .spans = (gpu_span[]){from->keys, counts},
                             .input_count = 1,
                             .output_count = 1,
                             .arguments = arguments,
                             .argument_bytes = sizeof arguments};
    job_dispatch(sort->job, &dispatch);
    if (tiles > 1) {
        const scan_problem sums =
            scan_problem_of(SCAN_SUM, VKERN_U32, VKERN_U32, (line_shape){rows, tiles, DIGITS});
        const struct config plain = scan_inner_config(gpu, &sums);
        scan_family.record(sort->job, gpu, &sums.base, &plain,
                           &(operands){.spans = {counts, counts}});
    }
    dispatch.shader = &shader_sort_scatter;
    dispatch.constant_bytes = sizeof constants;
    dispatch.spans = (gpu_span[]){from->keys, from->order, counts, to->keys, to->order};
    dispatch.input_count = 3;
    dispatch.output_count = 2;
    job_dispatch(sort->job, &dispatch);
}

/* Between passes, keys fill at least a word, since less takes atomics to write. */
static pairs between_passes(const pairs *input, const pairs *results) {
    return (pairs){.key_bytes = MAX(input->key_bytes, 4),
                   .index_bytes = MIN(results->index_bytes, 4)};
}

/* Every other pass writes here. The last reads from the other place, so this one can lie in the
 * results' own memory as far as that goes. */
static pairs within_results(gpu_job *job, int64_t count, pairs place, const pairs *results) {
    place.keys = results->keys;
    place.order = results->order;
    if (results->key_bytes > 0)
        return place;
    if (place.key_bytes + place.index_bytes <= results->index_bytes)
        place.keys = span_advanced(results->order, count * place.index_bytes);
    else
        place.keys = job_scratch(job, count * place.key_bytes);
    return place;
}

static void record_radix(const sorting *sort, const gpu_info *gpu, const pairs *input,
                         const pairs *results) {
    gpu_job *job = sort->job;
    const int passes = input->key_bytes;
    const int64_t rows = sort_rows(sort->problem), length = sort_length(sort->problem);
    const gpu_span counts =
        job_scratch(job, rows * ceil_div(length, tile_of(sort->config)) * DIGITS * 4);
    pairs places[2] = {between_passes(input, results), between_passes(input, results)};
    if (passes > 1)
        places[0].keys = job_scratch(job, rows * length * places[0].key_bytes);
    if (passes > 1 && results->index_bytes > 0)
        places[0].order = job_scratch(job, rows * length * places[0].index_bytes);
    if (passes > 2)
        places[1] = within_results(job, rows * length, places[1], results);
    for (int pass = 0; pass < passes; pass++)
        record_radix_pass(sort, gpu, pass, counts, pass == 0 ? input : &places[(pass - 1) % 2],
                          pass == passes - 1 ? results : &places[pass % 2]);
}

void sort_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                 const operands *operands) {
    const sort_problem *wanted = (const sort_problem *)problem;
    const sorting sort = {job, problem, config,
                          operands->scalars[SORT_DESCENDING].bits ? UINT32_MAX : 0};
    const pairs input = {.keys = operands->spans[0],
                         .key_bytes = (int32_t)dtype_bytes(problem->dtype)};
    pairs results = {0};
    if (wanted->gives != GIVES_ORDER) {
        results.keys = operands->spans[1];
        results.key_bytes = input.key_bytes;
    }
    if (wanted->gives != GIVES_KEYS) {
        results.order = operands->spans[wanted->gives == GIVES_BOTH ? 2 : 1];
        results.index_bytes = (int32_t)dtype_bytes(sort_order_dtype(wanted));
    }
    if (config->of[ALGORITHM] == MERGE)
        record_merge(&sort, &input, &results);
    else
        record_radix(&sort, gpu, &input, &results);
}
