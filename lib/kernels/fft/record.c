/* From a schedule to dispatches. */
#include "kernels/fft/schedule.h"

#include "kernels/nest/hook.h"

typedef struct recorder {
    gpu_job *job;
    vkern_dtype real;
    const operands *operands;
    /* For an output that has an epilogue, this is where the passes before the last work. */
    gpu_span memories[MEMORY_SCRATCH + 1];
} recorder;

static gpu_span span_at(recorder *of, fft_address address) {
    gpu_span *memory = &of->memories[address.memory];
    const gpu_span *result = &of->operands->spans[1];
    if (address.memory == MEMORY_OUTPUT && !memory->end && result->end)
        *memory = job_scratch(of->job, (int64_t)(result->end - result->begin));
    return span_advanced(*memory, address.offset);
}

static void put_scale(vkern_dtype real, double scale, uint32_t words[2]) {
    const uint64_t bits = real == VKERN_F64 ? double_bits(scale) : float_bits((float)scale);
    words[0] = (uint32_t)bits;
    words[1] = (uint32_t)(bits >> 32);
}

static fft_arguments arguments_of(const recorder *of, const fft_launch *launch) {
    const scalar *scalars = of->operands->scalars;
    const bool turns = launch_turns_back(launch);
    const uint64_t asked = scalars[1].bits, last = turns ? scalars[FFT_SECOND_FLAGS].bits : asked;
    fft_arguments arguments = launch->arguments;
    put_scale(of->real, launch->scales ? scalars[turns ? FFT_SECOND_FACTOR : 0].real : 1,
              arguments.scale);
    put_scale(of->real, scalars[0].real, arguments.inner_scale);
    arguments.flags &= ~((asked & FFT_INVERSE ? 0U : CONJUGATES_INPUT) |
                         (last & FFT_INVERSE ? 0U : CONJUGATES_OUTPUT) |
                         (asked & FFT_ORTHOGONALIZES ? 0U : ORTHOGONALIZES));
    return arguments;
}

/* Eight numbers of f32 in a call keep enough loads under way. With 32 points, a processor holds so
 * few invocations that each needs more. */
static hook_site site_at(const recorder *of, const fft_launch *launch, int span, bool is_complex,
                         bool is_pair) {
    const int32_t points = (int32_t)launch->constants.points;
    const int32_t slots = MIN(points, of->real == VKERN_F64 ? 4 : points == 32 ? 16 : 8);
    return (hook_site){span, is_complex && !is_pair ? dtype_complex(of->real) : of->real,
                       .vector = 1 + is_pair, launch->constants.residues > 1 ? 0 : slots};
}

static void record_launch(recorder *of, const fft_launch *launch) {
    const fft_constants *constants = &launch->constants;
    const fft_arguments arguments = arguments_of(of, launch);
    const gpu_lookup twiddles = fft_twiddle_table(constants, of->real);
    const gpu_lookup wrap = fft_wrap_table(constants, of->real);
    const gpu_span *given = of->operands->spans;
    const gpu_span spans[] = {span_at(of, launch->from), job_lookup(of->job, &twiddles),
                              launch->scales && given[FFT_INNER_SPAN].end
                                  ? span_advanced(given[FFT_INNER_SPAN], launch->to.offset)
                                  : job_lookup(of->job, &wrap),
                              launch->scales ? span_advanced(given[1], launch->to.offset)
                                             : span_at(of, launch->to)};
    hook_site sites[GPU_MAX_HOOKS] = {
        [OUTPUT_HOOK] = site_at(of, launch, 3, constants->to_is_complex, launch->writes_pairs),
        [FIRST_HOOK] = site_at(of, launch, 0, constants->from_is_complex, launch->reads_pairs)};
    if (launch_turns_back(launch))
        sites[INNER_HOOK] = site_at(of, launch, 2, true, false);
    hooks_dispatch(
        of->job, sites,
        &(gpu_dispatch){
            .shader = of->real == VKERN_F64 ? &shader_fft_64 : &shader_fft_32,
            .groups = ceil_div(arguments.lines, launch_lines_per_group(launch)),
            .constants = constants,
            .constant_bytes = sizeof *constants,
            .spans = spans,
            .input_count = 3,
            .output_count = 1,
            .arguments = &arguments,
            .argument_bytes = offsetof(fft_arguments, axes) + constants->axes * sizeof(fft_axis),
        });
}

void schedule_record(gpu_job *job, const fft_schedule *schedule, const operands *operands) {
    recorder own = {job,
                    schedule->real,
                    operands,
                    {[MEMORY_INPUT] = operands->spans[0],
                     [MEMORY_OUTPUT] = hook_destination(job, &operands->spans[1]),
                     [MEMORY_SCRATCH] = job_scratch(job, schedule->scratch_bytes)}};
    for (size_t i = 0; i < schedule->launches.count; i++)
        record_launch(&own, &schedule->launches.items[i]);
}

void fft_record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                const operands *operands) {
    fft_schedule schedule;
    const vkern_status status =
        schedule_make(gpu, (const fft_problem *)problem, config, fft_sharing_of(job, operands),
                      operands->spans[FFT_INNER_SPAN].end != 0, &schedule);
    if (status == VKERN_OK)
        schedule_record(job, &schedule, operands);
    else
        job->status = status;
    schedule_release(&schedule);
}
