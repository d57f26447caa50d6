#include "tune/ragged.h"

#include "base/list.h"
#include "os/thread.h"

typedef struct ragged_trial {
    problem *problem;
    trial trial;
} ragged_trial;

typedef struct ragged_trials {
    const config *config;
    LIST_OF(ragged_trial) list;
} ragged_trials;

static vkern_status set_up(gpu *gpu, const problem *problem, ragged_trials *all) {
    problem_list texts = {0};
    problem->family->ragged(problem, &texts);
    for (int i = 0; i < texts.count; i++) {
        TRY(LIST_APPEND(&all->list, (ragged_trial){0}));
        ragged_trial *next = &all->list.items[all->list.count - 1];
        TRY(problem_parse((const family *[]){problem->family, NULL}, texts.items[i].text,
                          &next->problem));
        if (config_is_valid(gpu_get_info(gpu), next->problem, all->config))
            TRY(trial_create(gpu, next->problem, false, &next->trial));
    }
    return VKERN_OK;
}

/* A failure shows again, with its message, when the variant is judged. */
static void compile_one(void *context, size_t index) {
    const ragged_trials *all = context;
    const trial *trial = &all->list.items[index].trial;
    const compiler compiler = trial_compiler(trial);
    if (trial->gpu)
        compiler_run(&compiler, all->config, &(int32_t){0});
}

static vkern_status check_input(const trial *trial, int operand, verdict *result) {
    const example_operand *input = &trial->example.operands[operand];
    const guarded *memory = &trial->sets[0][operand];
    const int64_t bytes = dtype_cell_bytes(input->dtype);
    const int64_t count = layout_count(&input->layout) * dtype_cells(input->dtype);
    char *cells = malloc((size_t)(count * bytes));
    if (!cells)
        return FAIL_HOST_MEMORY();
    const vkern_status status =
        gpu_download(trial->gpu, &memory->buffer, memory->first_cell * bytes, cells, count * bytes);
    for (int64_t i = 0; i < count && status == VKERN_OK && !result->fault; i++)
        if (memcmp(cells + i * bytes, &(uint32_t){example_cell(&trial->example, operand, i)},
                   (size_t)bytes) != 0)
            result->fault = "it writes to an input";
    free(cells);
    return status;
}

static vkern_status judge_once(trial *trial, const config *config, verdict *result) {
    checker checker;
    vkern_status status = checker_create(trial, &checker);
    if (status == VKERN_OK)
        status = checker_judge(&checker, config, result);
    checker_release(&checker);
    /* A built-in kernel's inputs may have gaps, or be written by design, as xoshiro's states are.
     */
    const int inputs =
        family_is_users(trial->problem->family) ? example_first_output(&trial->example) : 0;
    for (int i = 0; i < inputs && status == VKERN_OK; i++)
        status = check_input(trial, i, result);
    return status;
}

vkern_status judge_on_ragged(gpu *gpu, const problem *problem, const config *config,
                             verdict *result, problem_text *where) {
    ragged_trials all = {.config = config};
    *result = (verdict){0};
    *where = (problem_text){""};
    vkern_status status = set_up(gpu, problem, &all);
    if (status == VKERN_OK)
        os_parallel_for(all.list.count, compile_one, NULL, &all);
    for (size_t i = 0; i < all.list.count; i++) {
        ragged_trial *each = &all.list.items[i];
        if (status == VKERN_OK && !result->fault && each->trial.gpu) {
            *where = problem_print(each->problem);
            status = error_in(where->text, judge_once(&each->trial, config, result));
        }
        trial_release(&each->trial);
        free(each->problem);
    }
    free(all.list.items);
    return status;
}
