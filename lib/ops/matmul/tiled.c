/* The host's side of shaders/matmul_tiled.comp, which explains the parameters. */
#include "ops/matmul/matmul.h"

#include "base/numbers.h"

enum { WORKGROUP, TILE_M, TILE_N, TILE_K, THREAD_M, LANES_N, STAGES, BAND, VECTOR };

const parameter matmul_parameters[] = {
    [WORKGROUP] = PARAMETER("workgroup", 32, 64, 128, 256, 512),
    [TILE_M] = PARAMETER("tile_m", 16, 32, 64, 128, 256),
    [TILE_N] = PARAMETER("tile_n", 16, 32, 64, 128, 256),
    [TILE_K] = PARAMETER("tile_k", 4, 8, 16, 32),
    [THREAD_M] = PARAMETER("thread_m", 4, 8, 16),
    [LANES_N] = PARAMETER("lanes_n", 4, 8),
    [STAGES] = PARAMETER("stages", 1, 2),
    [BAND] = PARAMETER("band", 1, 8),
    [VECTOR] = PARAMETER("vector", 1, 4), /* the widest access; each matrix gets what it allows */
    {0},
};

static int32_t sums_per_invocation(const config *config) {
    return config->of[TILE_M] * config->of[TILE_N] / config->of[WORKGROUP];
}

static int32_t thread_n(const config *config) {
    return sums_per_invocation(config) / config->of[THREAD_M];
}

static int64_t tile_count(const matmul_problem *matmul, int64_t tile_m, int64_t tile_n) {
    return matmul->batch * ceil_div(matmul->base.shape[MATMUL_M], tile_m) *
           ceil_div(matmul->base.shape[MATMUL_N], tile_n);
}

static bool allows_wide_access(const matmul_problem *matmul, int matrix) {
    const layout stored = matmul_stored_layout(matmul, matrix);
    return matmul->align == 16 &&
           (stored.shape[2] | stored.strides[0] | stored.strides[1]) % 4 == 0;
}

bool matmul_valid(const gpu_info *gpu, const problem *problem, const config *config) {
    (void)problem;
    const int32_t *of = config->of;
    const int32_t columns = thread_n(config);
    const int32_t shared_bytes = 4 * of[STAGES] * of[TILE_K] * (of[TILE_M] + of[TILE_N] + 8);
    return of[WORKGROUP] <= gpu->max_invocations && shared_bytes <= gpu->max_shared_bytes &&
           columns >= 4 && columns <= 16 && sums_per_invocation(config) <= 128 &&
           of[TILE_M] % (32 / of[LANES_N] * of[THREAD_M]) == 0 &&
           of[TILE_N] % (of[LANES_N] * columns) == 0;
}

bool matmul_promising(const gpu_info *gpu, const problem *problem, const config *config) {
    const matmul_problem *matmul = (const matmul_problem *)problem;
    const int32_t *of = config->of;
    const int32_t sums = sums_per_invocation(config);
    const int32_t fetched = (of[TILE_M] + of[TILE_N]) * of[TILE_K] / of[WORKGROUP];
    const int64_t tiles = tile_count(matmul, of[TILE_M], of[TILE_N]);
    const bool any_wide = allows_wide_access(matmul, MATRIX_A) ||
                          allows_wide_access(matmul, MATRIX_B) ||
                          allows_wide_access(matmul, MATRIX_C);
    /* Where no matrix allows wide accesses, 4 is the same as 1, and serves other problems better.
     */
    if ((of[VECTOR] == 1 && !(any_wide && gpu_is_software(gpu))) || fetched < 4 || fetched > 32 ||
        of[TILE_M] > MAX(32, ceil_pow2(problem->shape[MATMUL_M])) ||
        of[TILE_N] > MAX(32, ceil_pow2(problem->shape[MATMUL_N])) ||
        of[TILE_K] > MAX(8, ceil_pow2(problem->shape[MATMUL_K])))
        return false;
    /* A CPU takes seconds to compile a long body, and has no latency to hide. */
    if (gpu_is_software(gpu))
        return sums * of[TILE_K] <= 512 && of[WORKGROUP] <= 128 && of[STAGES] == 1 && of[BAND] == 1;
    /* With outputs enough to fill any GPU, small tiles only read more. With few, large ones
     * leave it empty. */
    const bool is_large = tile_count(matmul, 128, 128) >= 512 &&
                          MIN(problem->shape[MATMUL_M], problem->shape[MATMUL_N]) >= 256;
    if (is_large ? sums < 64 || MIN(of[TILE_M], of[TILE_N]) < 64 : sums > 32 && tiles < 32)
        return false;
    return of[TILE_K] >= 8 && sums * of[TILE_K] <= 2048 && (of[BAND] == 1 || is_large);
}

config matmul_fallback(const gpu_info *gpu, const problem *problem) {
    /* From large tiles to small. The last needs only what Vulkan guarantees. */
    static const config choices[] = {
        {{256, 128, 128, 8, 8, 8, 2, 8, 4}},
        {{128, 64, 64, 8, 4, 8, 1, 1, 4}},
        {{64, 32, 32, 8, 4, 8, 1, 1, 4}},
    };
    const matmul_problem *matmul = (const matmul_problem *)problem;
    const int64_t narrowest = MIN(problem->shape[MATMUL_M], problem->shape[MATMUL_N]);
    for (size_t i = 0; i + 1 < COUNT_OF(choices) && !gpu_is_software(gpu); i++) {
        const int32_t side = choices[i].of[TILE_M];
        if (narrowest > side / 2 && tile_count(matmul, side, side) >= 128 &&
            matmul_valid(gpu, problem, &choices[i]))
            return choices[i];
    }
    return choices[COUNT_OF(choices) - 1];
}

typedef struct tiled_arguments {
    uint32_t m, n, k;
    int32_t leading[MATRIX_COUNT], batch_stride[MATRIX_COUNT];
    float alpha, beta;
} tiled_arguments;

static void dispatch_tiles(gpu_job *job, const matmul_problem *matmul, const config *config,
                           const gpu_span *spans, const tiled_arguments *arguments) {
    const int32_t *of = config->of;
    const bool wide = of[VECTOR] == 4;
    const int32_t constants[] = {
        of[WORKGROUP],
        of[TILE_M],
        of[TILE_N],
        of[TILE_K],
        of[THREAD_M],
        thread_n(config),
        of[LANES_N],
        of[STAGES],
        of[BAND],
        wide && allows_wide_access(matmul, MATRIX_A),
        wide && allows_wide_access(matmul, MATRIX_B),
        wide && allows_wide_access(matmul, MATRIX_C),
        !(matmul->trans & MATMUL_TRANS_A),
        !!(matmul->trans & MATMUL_TRANS_B),
        arguments->k > 0 && arguments->k % (uint32_t)of[TILE_K] == 0,
    };
    job_dispatch(job, &(gpu_dispatch){
                          .shader = &shader_matmul_tiled,
                          .groups = tile_count(matmul, of[TILE_M], of[TILE_N]),
                          .constants = constants,
                          .constant_bytes = sizeof constants,
                          .spans = spans,
                          .input_count = 3,
                          .output_count = 1,
                          .arguments = arguments,
                          .argument_bytes = sizeof *arguments,
                      });
}

void matmul_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands) {
    const matmul_problem *matmul = (const matmul_problem *)problem;
    tiled_arguments arguments = {.m = (uint32_t)problem->shape[MATMUL_M],
                                 .n = (uint32_t)problem->shape[MATMUL_N],
                                 .alpha = (float)operands->scalars[MATMUL_ALPHA].real,
                                 .beta = (float)operands->scalars[MATMUL_BETA].real};
    for (int matrix = 0; matrix < MATRIX_COUNT; matrix++) {
        const layout stored = matmul_stored_layout(matmul, matrix);
        arguments.batch_stride[matrix] = (int32_t)stored.strides[0];
        arguments.leading[matrix] = (int32_t)stored.strides[1];
    }
    const int64_t a_step = matmul->trans & MATMUL_TRANS_A ? arguments.leading[MATRIX_A] : 1;
    const int64_t b_step = matmul->trans & MATMUL_TRANS_B ? 1 : arguments.leading[MATRIX_B];

    /* Where loops are capped, a long k goes in pieces that add to c. A piece stays under the cap
     * even if the driver unrolls nothing. */
    int64_t left = arguments.alpha == 0 ? 0 : problem->shape[MATMUL_K];
    const int64_t piece =
        gpu->loop_limit ? floor_pow2(gpu->loop_limit / (2 * sums_per_invocation(config))) : left;
    gpu_span spans[4];
    memcpy(spans, operands->spans, sizeof spans);
    do {
        arguments.k = (uint32_t)MIN(left, piece);
        dispatch_tiles(job, matmul, config, spans, &arguments);
        spans[MATMUL_SPAN_A] = span_advanced(spans[MATMUL_SPAN_A], 4 * a_step * arguments.k);
        spans[MATMUL_SPAN_B] = span_advanced(spans[MATMUL_SPAN_B], 4 * b_step * arguments.k);
        spans[MATMUL_SPAN_C_IN] = spans[MATMUL_SPAN_C];
        arguments.beta = 1;
        left -= arguments.k;
    } while (left > 0);
}
