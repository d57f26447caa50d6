/* Tuning: dealing the problems out to ranks and devices, and running all devices at once. */
#include "os/process.h"
#include "os/thread.h"
#include "tuner/report.h"
#include "tuner/worker.h"
#include <inttypes.h>

typedef struct device_job {
    const request *request;
    const gpu_info *gpu;
    workload defaults;
    LIST_OF(outcome) outcomes;
    progress progress;
    bool has_begun;
    int exit_status;
} device_job;

static bool are_twins(const gpu_info *a, const gpu_info *b) {
    const short_text features = gpu_feature_names(a->features);
    const db_device first = {a->facts.vendor_id, a->facts.model_id, a->facts.name,
                             a->facts.driver,    features.text,     ""};
    return db_kinship_of(&first, b) == KIN_SAME_DRIVER;
}

/* Unless told which, the ranks of a host spread over its cards of the best model. */
static vkern_status choose_devices(const request *request, chosen_devices *chosen) {
    const command *command = request->command;
    const bool is_told = (command->gpu && command->gpu[0]) || os_setting("VKERN_GPU");
    if (is_told || request->share.count == 1)
        return command_choose_devices(command->gpu, chosen);
    TRY(command_choose_devices("all", chosen));
    int twins = 1;
    for (int i = 1; i < chosen->count; i++)
        if (are_twins(chosen->of[0], chosen->of[i]))
            chosen->of[twins++] = chosen->of[i];
    chosen->of[0] = chosen->of[request->share.local_rank % twins];
    chosen->count = 1;
    return VKERN_OK;
}

/* Of the built-in problems the families take turns, so that a budget that runs out has reached
 * them all. */
static void interleave_families(outcome *outcomes, size_t count) {
    for (size_t next = 0; next < count;) {
        const size_t round_start = next;
        for (size_t i = next; i < count; i++) {
            bool has_had_its_turn = false;
            for (size_t j = round_start; j < next; j++)
                has_had_its_turn |= outcomes[j].problem->family == outcomes[i].problem->family;
            if (has_had_its_turn)
                continue;
            const outcome moved = outcomes[i];
            memmove(&outcomes[next + 1], &outcomes[next], (i - next) * sizeof moved);
            outcomes[next++] = moved;
        }
    }
}

/* Cards of one model share their winners, so they share the work too. */
static vkern_status deal_problems(device_job *job, const chosen_devices *chosen, int own) {
    const command *command = job->request->command;
    const rank_share *share = &job->request->share;
    const workload *work = NULL;
    TRY(command_problems_for(command, job->gpu, &job->defaults, &work));
    size_t twins = 1, twins_before = 0;
    for (int i = 0; i < chosen->count; i++)
        if (i != own && are_twins(job->gpu, chosen->of[i])) {
            twins++;
            twins_before += i < own;
        }
    for (size_t i = 0; i < work->list.count; i++)
        if (i % (size_t)share->count == (size_t)share->rank &&
            i / (size_t)share->count % twins == twins_before)
            TRY(LIST_APPEND(&job->outcomes,
                            ((outcome){.problem = work->list.items[i].problem, .place = i})));
    if (!command->names_problems)
        interleave_families(job->outcomes.items, job->outcomes.count);
    return VKERN_OK;
}

static void tune_device(void *jobs, size_t index) {
    device_job *job = (device_job *)jobs + index;
    const request *request = job->request;
    worker worker;
    worker_init(&worker, job->gpu->facts.index, request->command->templates);
    tuning tuning = {.gpu = job->gpu,
                     .runner = &worker.link,
                     .settings = request->settings,
                     .observer = progress_observer(&job->progress)};
    job->has_begun = tuning_open(&tuning, true, request->database) == VKERN_OK;
    if (job->has_begun) {
        command_say(request->command, "%stuning %s into %s", job->progress.label.text,
                    job->gpu->facts.name, request->database);
        if (tuning_run(&tuning, job->outcomes.items, job->outcomes.count) != VKERN_OK)
            job->exit_status = EXIT_FAILED;
        progress_pause(&job->progress);
    } else {
        job->exit_status = command_fail(request->command);
    }
    worker_stop(&worker);
    tuning_close(&tuning);
}

static int by_place(const void *a, const void *b) {
    const size_t first = ((const outcome *)a)->place, second = ((const outcome *)b)->place;
    return (first > second) - (first < second);
}

static void sum_up(device_job *job) {
    const command *command = job->request->command;
    const char *label = job->progress.label.text;
    const size_t count = job->outcomes.count;
    if (count == 0) {
        command_say(command, "%sthe others have all the problems", label);
        return;
    }
    qsort(job->outcomes.items, count, sizeof(outcome), by_place);
    print_outcomes(job->gpu, job->outcomes.items, count);
    size_t kinds[TUNING_FAILED + 1] = {0}, trials = 0;
    for (size_t i = 0; i < count; i++) {
        kinds[job->outcomes.items[i].kind]++;
        trials += job->outcomes.items[i].new_count;
    }
    const size_t left =
        kinds[NOT_REACHED] + kinds[NOT_REACHED_AGAIN] + kinds[NOT_REACHED_SLOW] + kinds[UNFINISHED];
    command_say(command, "%s%zu new trial%s in %.0f s", label, trials, trials == 1 ? "" : "s",
                os_now() - job->request->settings.start);
    if (kinds[TUNED_BEFORE] > 0)
        command_say(command,
                    "%s%zu of %zu problems were tuned before; --trials goes further, and --fresh "
                    "starts again",
                    label, kinds[TUNED_BEFORE], count);
    if (left > 0 && !os_interrupted() && job->exit_status == EXIT_DONE)
        command_say(command,
                    "%sthe budget ran out with %zu of %zu problems unfinished; another run "
                    "%s",
                    label, left, count,
                    trials > 0 ? "goes on from here" : "needs a larger --budget");
}

static vkern_status plan_job(device_job *job, const request *request, const chosen_devices *chosen,
                             int own) {
    *job = (device_job){.request = request, .gpu = chosen->of[own]};
    short_text *label = &job->progress.label;
    if (request->share.count > 1)
        text_append(label->text, sizeof label->text, "rank %" PRId64 ": ", request->share.rank);
    if (chosen->count > 1)
        text_append(label->text, sizeof label->text, "GPU %d: ", job->gpu->facts.index);
    command_remark_on(request->command, job->gpu);
    TRY(deal_problems(job, chosen, own));
    job->progress.command = request->command;
    job->progress.problem_count = job->outcomes.count;
    return VKERN_OK;
}

int tune_devices(const request *request) {
    chosen_devices chosen = {0};
    device_job jobs[GPU_MAX_DEVICES] = {0};
    vkern_status status = choose_devices(request, &chosen);
    for (int i = 0; i < chosen.count && status == VKERN_OK; i++)
        status = plan_job(&jobs[i], request, &chosen, i);
    int worst = status == VKERN_OK ? EXIT_DONE : command_fail(request->command);
    if (status == VKERN_OK)
        os_all_at_once((size_t)chosen.count, tune_device, jobs);
    for (int i = 0; i < chosen.count; i++) {
        if (jobs[i].has_begun)
            sum_up(&jobs[i]);
        worst = MAX(worst, jobs[i].exit_status);
        free(jobs[i].outcomes.items);
        workload_release(&jobs[i].defaults);
    }
    free(chosen.list);
    return worst;
}
