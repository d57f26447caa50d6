#include "kernels/optimizer/control.h"

#include "base/numbers.h"
#include "kernels/map/map.h"

extern const gpu_shader shader_global_norm_32, shader_global_norm_64;

/* As in the shader. */
enum { WORKGROUP = 128, STRETCH = 16384, ENTRY_WORDS = 6 };

/* Without `joins`, the source is the table. */
static void dispatch(gpu_job *job, vkern_dtype dtype, bool joins, const gpu_span spans[2],
                     int64_t count, int64_t groups) {
    enum { FLOPS_OF_AN_ELEMENT = 128 }; /* which stand for the bytes that a list hides */
    const int32_t constants[] = {WORKGROUP, joins, STRETCH};
    const uint32_t argument = (uint32_t)count;
    job_dispatch(job, &(gpu_dispatch){.shader = dtype == VKERN_F64 ? &shader_global_norm_64
                                                                   : &shader_global_norm_32,
                                      .groups = groups,
                                      .flops = (double)groups * STRETCH * FLOPS_OF_AN_ELEMENT,
                                      .constants = constants,
                                      .constant_bytes = sizeof constants,
                                      .spans = spans,
                                      .input_count = 1,
                                      .output_count = 1,
                                      .arguments = &argument,
                                      .argument_bytes = sizeof argument});
}

vkern_status global_norm(encoder *encoder, view *arrays, size_t count, const view *norm) {
    gpu_job *job = &encoder->job;
    size_t listed = 0;
    for (size_t i = 0; i < count; i++)
        if (arrays[i].dtype && layout_count(&arrays[i].layout) > 0) {
            TRY(encoder_pack_as(encoder, norm->dtype, &arrays[i]));
            arrays[listed++] = arrays[i];
        }
    uint32_t *words = malloc((ENTRY_WORDS * listed + 1) * sizeof *words), *entry = words;
    if (!words)
        return FAIL_HOST_MEMORY();
    int64_t groups = 0;
    for (size_t i = 0; i < listed; i++) {
        /* Until they are filled in, the addresses tell the table from any other. */
        for (int word = 0; word < ENTRY_WORDS - 2; word++)
            *entry++ = ~(uint32_t)job->step_count;
        *entry++ = (uint32_t)groups;
        *entry++ = (uint32_t)layout_count(&arrays[i].layout);
        groups += ceil_div(layout_count(&arrays[i].layout), STRETCH);
    }
    const gpu_span sums = job_scratch(job, 4 * MAX(groups, 1) * dtype_bytes(norm->dtype));
    if (listed > 0) {
        const gpu_span table = job_table(job, words, (int)(entry - words));
        job_barrier(job);
        for (size_t i = 0; i < listed; i++) {
            const gpu_span place = span_advanced(table, (int64_t)i * 4 * ENTRY_WORDS);
            job_list_operands(job, &place, (gpu_span[]){arrays[i].span, sums}, 1, 1);
        }
        dispatch(job, norm->dtype, false, (gpu_span[]){table, sums}, (int64_t)listed, groups);
        job_barrier(job);
    }
    free(words);
    dispatch(job, norm->dtype, true, (gpu_span[]){sums, norm->span}, groups, 1);
    return VKERN_OK;
}
