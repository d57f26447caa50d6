#include "measure/problems.h"

#include "kernels/registry.h"
#include "tune/check.h"
#include "tune/timing.h"
#include <inttypes.h>

/* Reads so much that nothing else stays in a cache. Writing would leave lines to be written back
 * while the next calls are timed. */
typedef struct evictor {
    problem *sum;
    trial trial;
} evictor;

static vkern_status evictor_create(gpu *gpu, evictor *created) {
    const int64_t bytes = MIN(TRIAL_UNCACHED_BYTES, (int64_t)gpu_get_memory(gpu).limit_bytes / 8);
    short_text text = {""};
    text_append(text.text, sizeof text.text, "reduce f32 %" PRId64 " op=sum", MAX(bytes / 4, 1));
    TRY(problem_parse(all_families, text.text, &created->sum));
    return trial_create(gpu, created->sum, false, &created->trial);
}

static vkern_status evict(const evictor *evictor) {
    const config any = evictor->sum->family->fallback(evictor->trial.for_kernels, evictor->sum);
    gpu_job job = {0};
    trial_record(&evictor->trial, &job, &any, 0, NULL);
    return trial_run(&evictor->trial, &job);
}

typedef struct stand {
    trial trial;
    checker checker;
    evictor evictor; /* only where the sets are too small to push each other out */
    timed variant;
} stand;

static vkern_status sample(void *context, double duration, double *seconds) {
    stand *on = context;
    if (on->evictor.sum) {
        TRY(evict(&on->evictor));
        const double one_round = (on->trial.set_count - 0.5) * on->variant.seconds;
        duration = MIN(duration, one_round);
    }
    TRY(time_sample(&on->trial, &on->variant, duration));
    *seconds = on->variant.seconds;
    return VKERN_OK;
}

static vkern_status make_cold(stand *on) {
    const problem *problem = on->trial.problem;
    TRY(trial_add_sets(&on->trial, MAX_TIMED_CALLS));
    const double held = problem->family->cost(problem).bytes * on->trial.set_count;
    return held < (double)TRIAL_UNCACHED_BYTES ? evictor_create(on->trial.gpu, &on->evictor)
                                               : VKERN_OK;
}

static vkern_status require_right(checker *checker, const config *config, double *error) {
    const trial *trial = checker->trial;
    /* Only a user's kernel can fail here, and it leaves the reason. */
    if (family_is_users(trial->problem->family) &&
        !config_is_valid(gpu_get_info(trial->gpu), trial->problem, config))
        return VKERN_ERROR_ARGUMENT;
    verdict verdict;
    TRY(checker_judge(checker, config, &verdict));
    if (verdict.fault)
        return FAIL(VKERN_ERROR_DEVICE, "%s is wrong: %s%s (error %.3g)",
                    verdict.blames_witness ? "the fallback"
                                           : config_print(trial->problem->family, config).text,
                    verdict.fault, verdict.detail.text, verdict.error);
    *error = verdict.error;
    return VKERN_OK;
}

static vkern_status time_config(stand *on, const method *method, const config *config,
                                figure *result) {
    on->variant = (timed){.config = *config};
    TRY(sample_until_steady(on->trial.gpu, method, (subject){sample, on, false}, result));
    const problem_cost cost = on->trial.problem->family->cost(on->trial.problem);
    result->bytes = cost.bytes;
    result->flops = cost.flops;
    return VKERN_OK;
}

static vkern_status check_and_time(stand *on, selector *selector, const method *method,
                                   bool with_untuned, problem_figures *result) {
    trial *trial = &on->trial;
    const compiler compiler = trial_compiler(trial);
    result->chosen = selector_choose(selector, trial->problem, &compiler);
    const config *chosen = &result->chosen.config;
    config fallback =
        with_untuned ? selector_default(selector, trial->problem, &compiler).config : *chosen;
    /* A user's default need not suit every size that a winner does. */
    if (family_is_users(trial->problem->family) &&
        !config_is_valid(gpu_get_info(trial->gpu), trial->problem, &fallback))
        fallback = *chosen;
    const bool differ = config_distance(chosen, &fallback) > 0;
    TRY(checker_create(trial, &on->checker));
    TRY(require_right(&on->checker, &fallback, &result->error));
    if (differ)
        TRY(require_right(&on->checker, chosen, &result->error));

    TRY(gpu_timer_create(trial->gpu, &trial->timer));
    if (method->is_cold)
        TRY(make_cold(on));
    TRY(time_config(on, method, chosen, &result->as_chosen));
    result->untuned = result->as_chosen;
    return differ ? time_config(on, method, &fallback, &result->untuned) : VKERN_OK;
}

vkern_status measure_problem(vkern_device *device, const method *method, const problem *problem,
                             bool with_untuned, problem_figures *result) {
    *result = (problem_figures){0};
    stand on = {0};
    vkern_status status = trial_create(device->gpu, problem, false, &on.trial);
    on.trial.for_kernels = &device->for_kernels;
    if (status == VKERN_OK)
        status = check_and_time(&on, device->selector, method, with_untuned, result);
    checker_release(&on.checker);
    trial_release(&on.trial);
    trial_release(&on.evictor.trial);
    free(on.evictor.sum);
    return error_in(problem_print(problem).text, status);
}

vkern_status measure_text(vkern_device *device, const method *method, const char *text,
                          figure *result) {
    problem *parsed = NULL;
    TRY(problem_parse(all_families, text, &parsed));
    problem_figures figures;
    const vkern_status status = measure_problem(device, method, parsed, false, &figures);
    free(parsed);
    *result = figures.as_chosen;
    return status;
}

problem_text copy_problem(const gpu_info *gpu) {
    problem_text result = {""};
    text_append(result.text, sizeof result.text, "map f32 %" PRId64 " op=copy",
                large_array_elements(gpu));
    return result;
}

problem_text product_problem(const gpu_info *gpu) {
    return gpu_is_software(gpu) ? (problem_text){"matmul f32 256x256x256"}
                                : (problem_text){"matmul f32 2048x2048x2048"};
}

problem_text ranking_problem(vkern_ranking ranking, const gpu_info *gpu,
                             const problem_text *transform) {
    return ranking == VKERN_RANKING_BANDWIDTH ? copy_problem(gpu)
           : ranking == VKERN_RANKING_MATMUL  ? product_problem(gpu)
                                              : *transform;
}

static vkern_status append_axes(int ndim, int axis_count, const int *axes, problem_text *text) {
    if (axis_count < 1)
        return FAIL(VKERN_ERROR_SHAPE, "the FFT has no axes");
    unsigned named = 0;
    for (int i = 0; i < axis_count; i++) {
        if (axes[i] < -ndim || axes[i] >= ndim)
            return FAIL(VKERN_ERROR_SHAPE, "the FFT's axis %d is outside its shape of %d axes",
                        axes[i], ndim);
        const int axis = axes[i] < 0 ? axes[i] + ndim : axes[i];
        if (named >> axis & 1)
            return FAIL(VKERN_ERROR_SHAPE, "the FFT's axis %d is named twice", axis);
        named |= 1U << axis;
        text_append(text->text, sizeof text->text, "%s%d", i ? "," : " axis=", axis);
    }
    return VKERN_OK;
}

vkern_status transform_problem(int ndim, const size_t *shape, int axis_count, const int *axes,
                               problem_text *text) {
    static const size_t usual_shape[] = {16, 256, 256};
    static const int last_two[] = {-1, -2};
    ndim = shape ? ndim : (int)COUNT_OF(usual_shape);
    shape = shape ? shape : usual_shape;
    if (ndim < 1 || ndim > VKERN_MAX_DIMS)
        return FAIL(VKERN_ERROR_SHAPE, "the FFT's shape has %d axes, and needs from 1 to %d", ndim,
                    VKERN_MAX_DIMS);
    *text = (problem_text){"fft c64 "};
    for (int i = 0; i < ndim; i++)
        text_append(text->text, sizeof text->text, "%s%zu", i ? "x" : "", shape[i]);
    TRY(append_axes(ndim, axes ? axis_count : MIN(ndim, 2), axes ? axes : last_two, text));
    problem *parsed = NULL;
    TRY(error_in(text->text, problem_parse(all_families, text->text, &parsed)));
    *text = problem_print(parsed);
    free(parsed);
    return VKERN_OK;
}
