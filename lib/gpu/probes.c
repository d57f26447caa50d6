/* What NVIDIA's driver does better than it promises. That may depend on the release, so each device
 * is asked when it opens.
 *
 * Sums, products and comparisons keep subnormal f32 numbers, though fma flushes. Looking out for
 * those takes more instructions than the arithmetic itself. And a fragment of sums lies in
 * registers as a left operand does, so attention's weights need not pass through shared memory. */
#include "gpu/internal.h"

extern const gpu_shader shader_keeps_subnormals, shader_fragments_lie_alike_f16,
    shader_fragments_lie_alike_bf16;

enum {
    INVOCATIONS = 64,
    LEAST_NORMAL = 0x00800000,
    HALF = 0x3f000000,
    TINY = 0x1000,
    QUIET_NAN = 0x7fc00000
};

static uint32_t halved_to_even(uint32_t bits) {
    return (bits + (bits >> 1 & 1)) >> 1;
}

/* Up to twice the least normal number, bits count in steps of the least subnormal one. */
static bool are_exact(uint32_t results[INVOCATIONS][4]) {
    bool found = true;
    for (uint32_t i = 0; i < INVOCATIONS; i++) {
        const uint32_t tiny = TINY + i, normal = LEAST_NORMAL + i;
        const uint32_t exact[] = {tiny + normal, normal - tiny, halved_to_even(normal),
                                  halved_to_even(tiny)};
        found &= memcmp(results[i], exact, sizeof exact) == 0;
    }
    return found;
}

/* A device with no memory to spare still opens. Its results then stay zeros, which deny all. */
static vkern_status run_probe(gpu *gpu, gpu_dispatch probe, void *results, int64_t bytes) {
    gpu_buffer buffer = {0};
    vkern_status status = gpu_allocate(gpu, bytes, &buffer);
    gpu_job job = {.status = status};
    const gpu_span span = span_of(buffer.address, bytes);
    probe.groups = probe.output_count = 1;
    probe.spans = &span;
    probe.constant_bytes = 4;
    job_dispatch(&job, &probe);
    if (status == VKERN_OK)
        status = gpu_run(gpu, &job);
    if (status == VKERN_OK)
        status = gpu_download(gpu, &buffer, 0, results, bytes);
    job_release(&job);
    gpu_free(gpu, &buffer);
    return status == VKERN_ERROR_OUT_OF_MEMORY ? VKERN_OK : status;
}

static vkern_status ask_of_subnormals(gpu *gpu) {
    uint32_t results[INVOCATIONS][4] = {{0}};
    TRY(run_probe(gpu,
                  (gpu_dispatch){.shader = &shader_keeps_subnormals,
                                 .constants = &(uint32_t){INVOCATIONS},
                                 .arguments = (uint32_t[]){TINY, LEAST_NORMAL, QUIET_NAN, HALF},
                                 .argument_bytes = sizeof(uint32_t[4])},
                  results, sizeof results));
    gpu->info.keeps_subnormals = are_exact(results);
    return VKERN_OK;
}

static bool lists_square_fragments(const gpu_info *info, uint32_t feature) {
    bool found = false;
    for (const gpu_matrix_shape *each = info->matrix_shapes;
         each < info->matrix_shapes + info->matrix_shape_count; each++)
        found |= each->feature == feature && each->m == 16 && each->n == 16 && each->k == 16;
    return found && info->features & feature;
}

static vkern_status ask_of_fragments(gpu *gpu) {
    gpu_info *info = &gpu->info;
    uint32_t results[INVOCATIONS] = {0};
    if (!lists_square_fragments(info, GPU_MATRIX_F16) || info->subgroup_size > INVOCATIONS)
        return VKERN_OK;
    TRY(run_probe(gpu,
                  (gpu_dispatch){.shader = lists_square_fragments(info, GPU_MATRIX_BF16)
                                               ? &shader_fragments_lie_alike_bf16
                                               : &shader_fragments_lie_alike_f16,
                                 .constants = &info->subgroup_size,
                                 .subgroup_size = info->subgroup_size,
                                 .arguments = ""},
                  results, sizeof results));
    info->fragments_lie_alike = true;
    for (int lane = 0; lane < info->subgroup_size; lane++)
        info->fragments_lie_alike &= results[lane] == 1;
    return VKERN_OK;
}

vkern_status probes_run(gpu *gpu) {
    gpu->info.fragments_lie_alike = false;
    /* A program's own queue may hold work that waits for the program. */
    if (gpu->imported.device ||
        !(gpu->info.may_keep_subnormals || gpu->info.keeps_fragment_layouts))
        return VKERN_OK;
    TRY(gpu->info.may_keep_subnormals ? ask_of_subnormals(gpu) : VKERN_OK);
    TRY(gpu->info.keeps_fragment_layouts ? ask_of_fragments(gpu) : VKERN_OK);
    TRY(gpu_trim(gpu));
    gpu_forget_peak(gpu);
    return VKERN_OK;
}
