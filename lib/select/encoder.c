#include "select/encoder.h"

vkern_status encoder_scratch(encoder *encoder, vkern_dtype dtype, const layout *shape, view *made) {
    TRY(shape_check_size(dtype, shape->ndim, shape->shape));
    *made = (view){.dtype = dtype,
                   .layout = layout_dense(shape->ndim, shape->shape),
                   .span = job_scratch(&encoder->job, layout_count(shape) * dtype_bytes(dtype))};
    return VKERN_OK;
}

typedef struct launch {
    const gpu_info *info;
    const problem *problem;
    const operands *operands;
    const struct hook_set *hooks;
} launch;

static void record_launch(const void *context, const config *config, gpu_job *job) {
    const launch *of = context;
    job->hooks = of->hooks;
    of->problem->family->record(job, of->info, of->problem, config, of->operands);
}

selection encoder_select(const encoder *encoder, const problem *problem, const operands *operands,
                         unsigned way) {
    const compiler compiler = {encoder->gpu, record_launch,
                               &(launch){encoder->info, problem, operands, encoder->job.hooks},
                               encoder->job.hooks ? WAY_WITH_HOOKS : way, encoder->only_guesses};
    return selector_choose(encoder->selector, problem, &compiler);
}

config encoder_choose(encoder *encoder, const problem *problem, const operands *operands) {
    const selection chosen = encoder_select(encoder, problem, operands, 0);
    if (encoder->job.status == VKERN_OK)
        encoder->job.status = selection_check(problem, &chosen);
    return chosen.config;
}

void encoder_launch(encoder *encoder, const problem *problem, const operands *operands) {
    const config chosen = encoder_choose(encoder, problem, operands);
    problem->family->record(&encoder->job, encoder->info, problem, &chosen, operands);
}
