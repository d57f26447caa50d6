#include "select/defaults.h"

enum { FEWEST_REGISTERS = 16 };

vkern_status compiler_run(const compiler *compiler, const config *config, int32_t *spills) {
    gpu_job job = {0};
    compiler->record(compiler->context, config, &job);
    const vkern_status status = gpu_count_spills(compiler->gpu, &job, spills);
    job_release(&job);
    return status;
}

bool default_after(gpu_info *model, const problem *problem, config *current) {
    while (model->registers > FEWEST_REGISTERS) {
        model->registers -= model->registers / 6;
        const config next = problem->family->fallback(model, problem);
        if (config_distance(&next, current) > 0 && config_is_valid(model, problem, &next)) {
            *current = next;
            return true;
        }
    }
    return false;
}

vkern_status default_that_fits(const gpu_info *model, const problem *problem,
                               const compiler *compiler, config *fallback) {
    gpu_info poorer = *model;
    config each = *fallback;
    int32_t least = INT32_MAX;
    vkern_status status;
    do {
        int32_t spills = 0;
        status = compiler_run(compiler, &each, &spills);
        if (status != VKERN_OK && status != VKERN_ERROR_DEVICE)
            return status;
        /* A later default is slower by design, and a few spills less would not make up for that. */
        if (status == VKERN_OK && spills <= least / 2) {
            *fallback = each;
            least = spills;
        }
    } while (least > 0 && default_after(&poorer, problem, &each));
    return least == INT32_MAX ? status : VKERN_OK;
}
