/* Finding out whether sums, products and comparisons keep subnormal f32 numbers. Looking out for
 * those takes more instructions than the arithmetic itself.
 *
 * NVIDIA's driver cannot promise to keep them, since its fma flushes. What the others do
 * may depend on the release, so each device is asked when it opens. */
#include "gpu/internal.h"

extern const gpu_shader shader_keeps_subnormals;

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

static vkern_status run_probe(gpu *gpu, uint32_t results[INVOCATIONS][4]) {
    const int64_t bytes = sizeof(uint32_t[INVOCATIONS][4]);
    gpu_buffer buffer = {0};
    TRY(gpu_allocate(gpu, bytes, &buffer));
    gpu_job job = {0};
    job_dispatch(&job,
                 &(gpu_dispatch){.shader = &shader_keeps_subnormals,
                                 .groups = 1,
                                 .constants = &(uint32_t){INVOCATIONS},
                                 .constant_bytes = 4,
                                 .spans = (gpu_span[]){span_of(buffer.address, bytes)},
                                 .output_count = 1,
                                 .arguments = (uint32_t[]){TINY, LEAST_NORMAL, QUIET_NAN, HALF},
                                 .argument_bytes = sizeof(uint32_t[4])});
    vkern_status status = gpu_run(gpu, &job);
    if (status == VKERN_OK)
        status = gpu_download(gpu, &buffer, 0, results, bytes);
    job_release(&job);
    gpu_free(gpu, &buffer);
    return status;
}

/* A device with no memory to spare still opens, and takes care as any other does. */
vkern_status subnormals_find_out(gpu *gpu) {
    uint32_t results[INVOCATIONS][4];
    const vkern_status status = run_probe(gpu, results);
    TRY(status == VKERN_ERROR_OUT_OF_MEMORY ? VKERN_OK : status);
    gpu->info.keeps_subnormals = status == VKERN_OK && are_exact(results);
    TRY(gpu_trim(gpu));
    gpu_forget_peak(gpu);
    return VKERN_OK;
}
