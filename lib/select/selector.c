#include "select/selector.h"

#include "base/table.h"
#include "os/process.h"
#include "os/thread.h"
#include "select/recorder.h"
#include <stdio.h>

/* A program that runs ever new shapes must not grow without end. */
enum { MAX_REMEMBERED = 8192 };

typedef struct choice {
    selection selected;
    bool is_final; /* The driver has had its say. */
} choice;

typedef struct variant {
    const family *family;
    config config;
} variant;

struct selector {
    bool logs, is_reproducible;
    os_mutex checking_lock; /* held while the accelerators are found out, and taken first */
    os_mutex lock;
    gpu_info model; /* Only its accelerators change. */
    profile profile;
    vkern_profile_info info;
    table remembered[COMPILER_WAYS];
    table refused; /* the variants that the driver could not compile */
    table logged;  /* hashes of pipelines, for log_default */
    recorder recorder;
    _Atomic uint64_t generation;
};

vkern_status selector_create(const gpu_info *gpu, bool is_reproducible, selector **created) {
    selector *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    const char *topics = os_setting("VKERN_LOG");
    made->model = *gpu;
    made->profile.gpu = &made->model;
    made->logs = topics && text_contains_folded(topics, "select");
    made->is_reproducible = is_reproducible;
    made->info.size = sizeof made->info;
    recorder_start(&made->recorder, os_setting("VKERN_RECORD"));
    os_mutex_init(&made->checking_lock);
    os_mutex_init(&made->lock);
    *created = made;
    return VKERN_OK;
}

uint64_t selector_generation(const selector *selector) {
    return selector->generation;
}

static void forget_choices(selector *selector) {
    selector->generation++;
    for (int way = 0; way < COMPILER_WAYS; way++)
        table_clear(&selector->remembered[way], NULL, NULL);
    table_clear(&selector->refused, NULL, NULL);
    table_clear(&selector->logged, NULL, NULL);
}

void selector_destroy(selector *selector) {
    if (!selector)
        return;
    profile_release(&selector->profile);
    forget_choices(selector);
    recorder_release(&selector->recorder);
    os_mutex_destroy(&selector->checking_lock);
    os_mutex_destroy(&selector->lock);
    free(selector);
}

static void describe(selector *selector, const char *database, vkern_status status) {
    vkern_profile_info *info = &selector->info;
    const size_t count = selector->profile.user_problems;
    info->status = status;
    info->winners = count;
    info->shipped_winners = selector->profile.shipped_problems;
    if (status != VKERN_OK)
        snprintf(info->message, sizeof info->message, "%s", vkern_last_error());
    else if (selector->is_reproducible)
        snprintf(info->message, sizeof info->message, "reproducible results use no profile");
    else
        snprintf(info->message, sizeof info->message, "%s holds %zu tuned problem%s for %s",
                 database, count, count == 1 ? "" : "s", selector->model.facts.name);
}

/* What a failed load has read is of use only where there was nothing better. */
static bool loses_nothing(const profile *old, const profile *partial) {
    return old->user_problems == 0 && old->faults.by_variant.count == 0 &&
           old->shipped_problems <= partial->shipped_problems;
}

vkern_status selector_load(selector *selector, const char *database) {
    profile loaded = {.gpu = &selector->model};
    vkern_status status = selector->is_reproducible ? VKERN_OK : profile_add_shipped(&loaded);
    if (status == VKERN_OK && !selector->is_reproducible)
        status = profile_add_database(&loaded, database);

    os_lock(&selector->lock);
    if (status == VKERN_OK || loses_nothing(&selector->profile, &loaded)) {
        const profile replaced = selector->profile;
        selector->profile = loaded;
        loaded = replaced;
        forget_choices(selector);
    }
    describe(selector, database, status);
    if (selector->logs)
        fprintf(stderr, "vkern: %s\n", selector->info.message);
    os_unlock(&selector->lock);
    profile_release(&loaded);
    return status;
}

void selector_forget(selector *selector, const family *family) {
    os_lock(&selector->lock);
    profile_forget(&selector->profile, family);
    forget_choices(selector);
    os_unlock(&selector->lock);
}

vkern_profile_info selector_get_profile(selector *selector) {
    os_lock(&selector->lock);
    const vkern_profile_info info = selector->info;
    os_unlock(&selector->lock);
    return info;
}

static void log_choice(const problem *wanted, const selection *chosen, const char *why) {
    fprintf(stderr, "vkern: %s -> %s (%s: %s)\n", problem_print(wanted).text,
            config_print(wanted->family, &chosen->config).text,
            selection_source_name(chosen->source), why);
}

static selection choose_afresh(selector *selector, const problem *wanted, table *remembered) {
    selection_reason reason = {{""}, NULL};
    selection chosen = profile_select(&selector->profile, wanted, selector->logs ? &reason : NULL);
    const variant key = {wanted->family, chosen.config};
    if (chosen.source != SOURCE_FALLBACK && table_find(&selector->refused, &key, sizeof key)) {
        const config fallback = wanted->family->fallback(&selector->model, wanted);
        chosen = profile_default(&selector->profile, wanted, &fallback);
        reason = (selection_reason){{"the nearest winner does not compile"}, NULL};
    }
    if (reason.changed)
        fprintf(stderr, "vkern: the winner below is stale: %s changed\n", reason.changed);
    if (selector->logs)
        log_choice(wanted, &chosen,
                   reason.why.text[0]       ? reason.why.text
                   : selector->info.winners ? "no valid winner is near enough"
                                            : selector->info.message);
    recorder_note(&selector->recorder, wanted);
    if (remembered->count == MAX_REMEMBERED)
        table_clear(remembered, NULL, NULL);
    /* Without memory to make it well or to remember it, the choice is made again next time. */
    if (!selector->profile.lacked_memory)
        table_insert(remembered, wanted, wanted->family->problem_bytes, &(choice){chosen, false},
                     sizeof(choice));
    return chosen;
}

void selector_learn_accelerators(selector *selector, const family *family, gpu *gpu) {
    os_lock(&selector->checking_lock);
    if (!selector->model.accelerators.are_known) {
        const saved_error before = error_save();
        const gpu_accelerators found = family->find_accelerators(gpu);
        error_restore(&before);
        if (selector->logs)
            fprintf(stderr, "vkern: %s\n", gpu_accelerators_text(&found).text);
        os_lock(&selector->lock);
        selector->model.accelerators = found;
        os_unlock(&selector->lock);
    }
    os_unlock(&selector->checking_lock);
}

/* These take the lock only for moments, since compiling takes up to seconds. */

static void learn_what_it_needs(selector *selector, const problem *wanted, gpu *gpu) {
    const family *family = wanted->family;
    if (family->may_use_accelerators && family->may_use_accelerators(wanted))
        selector_learn_accelerators(selector, family, gpu);
}

/* A driver's opinion must not change the order of a reproducible sum. */
static bool asks_for_spills(const selector *selector, const problem *wanted) {
    return (selector->model.features & GPU_STATISTICS) && !selector->is_reproducible &&
           !family_is_users(wanted->family);
}

static vkern_status choose_default(selector *selector, const problem *wanted,
                                   const compiler *compiler, selection *chosen) {
    os_lock(&selector->lock);
    const gpu_info model = selector->model;
    os_unlock(&selector->lock);
    config fitting = wanted->family->fallback(&model, wanted);
    const vkern_status status = asks_for_spills(selector, wanted)
                                    ? default_that_fits(&model, wanted, compiler, &fitting)
                                    : VKERN_OK;
    os_lock(&selector->lock);
    *chosen = profile_default(&selector->profile, wanted, &fitting);
    os_unlock(&selector->lock);
    return status;
}

selection selector_default(selector *selector, const problem *wanted, const compiler *compiler) {
    learn_what_it_needs(selector, wanted, compiler->gpu);
    selection chosen;
    choose_default(selector, wanted, compiler, &chosen);
    return chosen;
}

/* If the default fails too, the winner is not to blame, and the call will meet that failure itself.
 */
static choice replace_failed_winner(selector *selector, const problem *wanted, selection winner,
                                    const compiler *compiler, vkern_status failure) {
    error_set("the winner does not compile: %s", vkern_last_error());
    const saved_error why = error_save();
    selection chosen;
    vkern_status status = choose_default(selector, wanted, compiler, &chosen);
    if (!config_is_valid(&selector->model, wanted, &chosen.config))
        return (choice){winner, false};
    if (status == VKERN_OK)
        status = compiler_run(compiler, &chosen.config, &(int32_t){0});
    if (status != VKERN_OK)
        return (choice){status == VKERN_ERROR_OUT_OF_MEMORY ? chosen : winner, false};
    if (selector->logs)
        log_choice(wanted, &chosen, why.message);
    const variant key = {wanted->family, winner.config};
    os_lock(&selector->lock);
    /* A limit that it is past belongs to this one problem. */
    if (failure == VKERN_ERROR_DEVICE)
        table_find_or_insert(&selector->refused, &key, sizeof key, "", 1);
    os_unlock(&selector->lock);
    return (choice){chosen, true};
}

static choice ask_the_driver(selector *selector, const problem *wanted, selection first,
                             const compiler *compiler) {
    if (first.source != SOURCE_FALLBACK) {
        int32_t spills = 0;
        const vkern_status status = compiler_run(compiler, &first.config, &spills);
        if (status != VKERN_OK && status != VKERN_ERROR_OUT_OF_MEMORY)
            return replace_failed_winner(selector, wanted, first, compiler, status);
        if (status != VKERN_OK || spills == 0 || !first.is_another_models)
            return (choice){first, status == VKERN_OK};
    } else if (!asks_for_spills(selector, wanted)) {
        return (choice){first, true};
    }
    selection chosen;
    const vkern_status status = choose_default(selector, wanted, compiler, &chosen);
    if (status == VKERN_ERROR_OUT_OF_MEMORY)
        return (choice){first, false};
    if (selector->logs && config_distance(&chosen.config, &first.config) > 0)
        log_choice(wanted, &chosen, "the choice before it spills registers, or does not compile");
    return (choice){chosen, true};
}

selection selector_choose(selector *selector, const problem *wanted, const compiler *compiler) {
    table *remembered = &selector->remembered[compiler->way];
    const size_t bytes = wanted->family->problem_bytes;
    os_lock(&selector->lock);
    choice *known = table_find(remembered, wanted, bytes);
    choice made = known ? *known : (choice){0};
    os_unlock(&selector->lock);
    if (made.is_final)
        return made.selected;

    learn_what_it_needs(selector, wanted, compiler->gpu);
    os_lock(&selector->lock);
    known = table_find(remembered, wanted, bytes);
    const selection first = known ? known->selected : choose_afresh(selector, wanted, remembered);
    os_unlock(&selector->lock);

    if (compiler->only_guesses)
        return first;

    const saved_error before = error_save();
    made = ask_the_driver(selector, wanted, first, compiler);
    error_restore(&before);

    os_lock(&selector->lock);
    known = table_find(remembered, wanted, bytes);
    if (made.is_final && known && config_distance(&known->selected.config, &first.config) == 0)
        *known = made;
    else
        selector->generation++;
    os_unlock(&selector->lock);
    return made.selected;
}

static bool is_new_to_log(selector *selector, const gpu_job *job) {
    const uint64_t hash = job_hash_of_pipelines(job);
    os_lock(&selector->lock);
    if (selector->logged.count >= MAX_REMEMBERED)
        table_clear(&selector->logged, NULL, NULL);
    const size_t before = selector->logged.count;
    table_find_or_insert(&selector->logged, &hash, sizeof hash, &hash, sizeof hash);
    const bool is_new = selector->logged.count > before;
    os_unlock(&selector->lock);
    return is_new;
}

/* Its pipelines tell whether it is new. */
static void log_default(selector *selector, const problem *wanted, const config *chosen,
                        const compiler *compiler) {
    gpu_job job = {0};
    int32_t spills = 0;
    compiler->record(compiler->context, chosen, &job);
    if (is_new_to_log(selector, &job) && gpu_count_spills(compiler->gpu, &job, &spills) == VKERN_OK)
        log_choice(wanted, &(selection){.config = *chosen, .source = SOURCE_FALLBACK},
                   spills ? "it is not tuned, and spills registers" : "it is not tuned");
    job_release(&job);
}

vkern_status selector_fit_default(selector *selector, const problem *wanted,
                                  const compiler *compiler, config *fallback) {
    if (compiler->only_guesses)
        return VKERN_OK;
    os_lock(&selector->lock);
    const gpu_info model = selector->model;
    os_unlock(&selector->lock);
    if (asks_for_spills(selector, wanted))
        TRY(default_that_fits(&model, wanted, compiler, fallback));
    if (selector->logs)
        log_default(selector, wanted, fallback, compiler);
    return VKERN_OK;
}

vkern_status selection_check(const problem *wanted, const selection *chosen) {
    if (!chosen->is_wrong)
        return VKERN_OK;
    return FAIL(VKERN_ERROR_DEVICE,
                "a tuner found that %s gives wrong results for %s on this device, and no winner "
                "stands in for it; vktune --fresh tries the problem again",
                config_print(wanted->family, &chosen->config).text, problem_print(wanted).text);
}
