#include "kernel/selector.h"

#include "base/table.h"
#include "kernel/recorder.h"
#include "os/process.h"
#include "os/thread.h"
#include <stdio.h>

/* A program that runs ever new shapes must not grow without end. */
enum { MAX_REMEMBERED = 8192 };

typedef struct choice {
    selection selected;
    uint32_t compiled_ways;
} choice;

typedef struct variant {
    const family *family;
    config config;
} variant;

struct selector {
    const gpu_info *gpu;
    bool logs, is_reproducible;
    os_mutex lock;
    profile profile;
    vkern_profile_info info;
    table remembered;
    table refused; /* the variants that the driver could not compile */
    recorder recorder;
};

vkern_status selector_create(const gpu_info *gpu, bool is_reproducible, selector **created) {
    selector *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    const char *topics = os_setting("VKERN_LOG");
    made->gpu = made->profile.gpu = gpu;
    made->logs = topics && text_contains_folded(topics, "select");
    made->is_reproducible = is_reproducible;
    made->info.size = sizeof made->info;
    recorder_start(&made->recorder, os_setting("VKERN_RECORD"));
    os_mutex_init(&made->lock);
    *created = made;
    return VKERN_OK;
}

void selector_destroy(selector *selector) {
    if (!selector)
        return;
    profile_release(&selector->profile);
    table_clear(&selector->remembered, NULL, NULL);
    table_clear(&selector->refused, NULL, NULL);
    recorder_release(&selector->recorder);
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
                 database, count, count == 1 ? "" : "s", selector->gpu->facts.name);
}

/* What a failed load has read is of use only where there was nothing better. */
static bool loses_nothing(const profile *old, const profile *partial) {
    return old->user_problems == 0 && old->faults.by_variant.count == 0 &&
           old->shipped_problems <= partial->shipped_problems;
}

vkern_status selector_load(selector *selector, const char *database) {
    profile loaded = {.gpu = selector->gpu};
    vkern_status status = selector->is_reproducible ? VKERN_OK : profile_add_shipped(&loaded);
    if (status == VKERN_OK && !selector->is_reproducible)
        status = profile_add_database(&loaded, database);

    os_lock(&selector->lock);
    if (status == VKERN_OK || loses_nothing(&selector->profile, &loaded)) {
        const profile replaced = selector->profile;
        selector->profile = loaded;
        loaded = replaced;
        table_clear(&selector->remembered, NULL, NULL);
        table_clear(&selector->refused, NULL, NULL);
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
    table_clear(&selector->refused, NULL, NULL);
    table_clear(&selector->remembered, NULL, NULL);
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

static selection choose_afresh(selector *selector, const problem *wanted) {
    selection_reason reason = {{""}, NULL};
    selection chosen = profile_select(&selector->profile, wanted, selector->logs ? &reason : NULL);
    const variant key = {wanted->family, chosen.config};
    if (chosen.source != SOURCE_FALLBACK && table_find(&selector->refused, &key, sizeof key)) {
        chosen = profile_fallback(&selector->profile, wanted);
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
    if (selector->remembered.count == MAX_REMEMBERED)
        table_clear(&selector->remembered, NULL, NULL);
    /* Without memory to make it well or to remember it, the choice is made again next time. */
    if (!selector->profile.lacked_memory)
        table_insert(&selector->remembered, wanted, wanted->family->problem_bytes,
                     &(choice){chosen, 0}, sizeof(choice));
    return chosen;
}

static choice *choice_for(const selector *selector, const problem *wanted) {
    return table_find(&selector->remembered, wanted, wanted->family->problem_bytes);
}

/* Compiling takes up to seconds, so it holds no lock. If the fallback fails too, the winner is not
 * to blame, and the call will meet that failure itself. */
static selection compile_winner(selector *selector, const problem *wanted, selection winner,
                                const compiler *compiler) {
    const vkern_status status = compiler->compile(compiler->context, &winner.config);
    if (status == VKERN_ERROR_OUT_OF_MEMORY)
        return winner;
    selection chosen = winner;
    if (status != VKERN_OK) {
        error_set("the winner does not compile: %s", vkern_last_error());
        const saved_error why = error_save();
        os_lock(&selector->lock);
        chosen = profile_fallback(&selector->profile, wanted);
        os_unlock(&selector->lock);
        if (!config_is_valid(selector->gpu, wanted, &chosen.config))
            return winner;
        const vkern_status fallen_back = compiler->compile(compiler->context, &chosen.config);
        if (fallen_back != VKERN_OK)
            return fallen_back == VKERN_ERROR_OUT_OF_MEMORY ? chosen : winner;
        if (selector->logs)
            log_choice(wanted, &chosen, why.message);
    }
    const variant key = {wanted->family, winner.config};
    os_lock(&selector->lock);
    /* A limit that it is past belongs to this one problem. */
    if (status == VKERN_ERROR_DEVICE)
        table_find_or_insert(&selector->refused, &key, sizeof key, "", 1);
    choice *known = choice_for(selector, wanted);
    if (known && config_distance(&known->selected.config, &winner.config) == 0)
        *known = (choice){chosen, known->compiled_ways | 1U << compiler->way};
    os_unlock(&selector->lock);
    return chosen;
}

selection selector_choose(selector *selector, const problem *wanted, const compiler *compiler) {
    os_lock(&selector->lock);
    const choice *known = choice_for(selector, wanted);
    const choice made = known ? *known : (choice){choose_afresh(selector, wanted), 0};
    os_unlock(&selector->lock);
    if (made.selected.source == SOURCE_FALLBACK || made.compiled_ways >> compiler->way & 1)
        return made.selected;
    const saved_error before = error_save();
    const selection chosen = compile_winner(selector, wanted, made.selected, compiler);
    error_restore(&before);
    return chosen;
}

vkern_status selection_check(const problem *wanted, const selection *chosen) {
    if (!chosen->is_wrong)
        return VKERN_OK;
    return FAIL(VKERN_ERROR_DEVICE,
                "a tuner found that %s gives wrong results for %s on this device, and no winner "
                "stands in for it; vktune --fresh tries the problem again",
                config_print(wanted->family, &chosen->config).text, problem_print(wanted).text);
}
