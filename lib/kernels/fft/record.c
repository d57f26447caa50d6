/* From a schedule to dispatches. */
#include "kernels/fft/schedule.h"

#include "os/thread.h"

static gpu_span span_at(const gpu_span *memories, fft_address address) {
    return span_advanced(memories[address.memory], address.offset);
}

static void record_launch(gpu_job *job, vkern_dtype real, const fft_launch *launch,
                          const gpu_span *memories, const scalar *scalars) {
    const uint64_t asked = scalars[1].bits;
    const double scale = launch->scales ? scalars[0].real : 1;
    const uint64_t bits = real == VKERN_F64 ? double_bits(scale) : float_bits((float)scale);
    fft_arguments arguments = launch->arguments;
    arguments.scale[0] = (uint32_t)bits;
    arguments.scale[1] = (uint32_t)(bits >> 32);
    arguments.flags &= RUNS_BACKWARDS |
                       (asked & FFT_INVERSE ? CONJUGATES_INPUT | CONJUGATES_OUTPUT : 0) |
                       (asked & FFT_ORTHOGONALIZES ? ORTHOGONALIZES : 0);
    const gpu_lookup twiddles = fft_twiddle_table(&launch->constants, real);
    const gpu_lookup wrap = fft_wrap_table(&launch->constants, real);
    const gpu_span spans[] = {span_at(memories, launch->from), job_lookup(job, &twiddles),
                              job_lookup(job, &wrap), span_at(memories, launch->to)};
    job_dispatch(job, &(gpu_dispatch){
                          .shader = real == VKERN_F64 ? &shader_fft_64 : &shader_fft_32,
                          .groups = ceil_div(arguments.lines, launch_lines_per_group(launch)),
                          .constants = &launch->constants,
                          .constant_bytes = sizeof launch->constants,
                          .spans = spans,
                          .input_count = 3,
                          .output_count = 1,
                          .arguments = &arguments,
                          .argument_bytes = sizeof arguments,
                      });
}

void schedule_record(gpu_job *job, const fft_schedule *schedule, const operands *operands) {
    const gpu_span memories[] = {[MEMORY_INPUT] = operands->spans[0],
                                 [MEMORY_OUTPUT] = operands->spans[1],
                                 [MEMORY_SCRATCH] = job_scratch(job, schedule->scratch_bytes)};
    for (size_t i = 0; i < schedule->launches.count; i++)
        record_launch(job, schedule->real, &schedule->launches.items[i], memories,
                      operands->scalars);
}

void fft_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                const operands *operands) {
    fft_schedule schedule;
    const vkern_status status = schedule_make(gpu, (const fft_problem *)problem, config,
                                              fft_sharing_of(operands), &schedule);
    if (status == VKERN_OK)
        schedule_record(job, &schedule, operands);
    else
        job->status = status;
    schedule_release(&schedule);
}
