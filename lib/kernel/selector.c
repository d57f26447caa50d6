#include "kernel/selector.h"

#include "base/table.h"
#include "kernel/recorder.h"
#include "os/process.h"
#include "os/thread.h"
#include <stdio.h>

/* A program that runs ever new shapes must not grow without end. */
enum { MAX_REMEMBERED = 8192 };

struct selector {
    const gpu_info *gpu;
    bool logs, is_reproducible;
    os_mutex lock;
    profile profile;
    vkern_profile_info info;
    table remembered;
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
    }
    describe(selector, database, status);
    if (selector->logs)
        fprintf(stderr, "vkern: %s\n", selector->info.message);
    os_unlock(&selector->lock);
    profile_release(&loaded);
    return status;
}

vkern_profile_info selector_get_profile(selector *selector) {
    os_lock(&selector->lock);
    const vkern_profile_info info = selector->info;
    os_unlock(&selector->lock);
    return info;
}

static selection choose_afresh(selector *selector, const problem *wanted) {
    selection_reason reason = {{""}, NULL};
    const selection chosen =
        profile_select(&selector->profile, wanted, selector->logs ? &reason : NULL);
    if (reason.changed)
        fprintf(stderr, "vkern: the winner below is stale: %s changed\n", reason.changed);
    if (selector->logs)
        fprintf(stderr, "vkern: %s -> %s (%s: %s)\n", problem_print(wanted).text,
                config_print(wanted->family, &chosen.config).text,
                selection_source_name(chosen.source),
                reason.why.text[0]       ? reason.why.text
                : selector->info.winners ? "no valid winner is near enough"
                                         : selector->info.message);
    recorder_note(&selector->recorder, wanted);
    if (selector->remembered.count == MAX_REMEMBERED)
        table_clear(&selector->remembered, NULL, NULL);
    /* Without memory to make it well or to remember it, the choice is made again next time. */
    if (!selector->profile.lacked_memory)
        table_insert(&selector->remembered, wanted, wanted->family->problem_bytes, &chosen,
                     sizeof chosen);
    return chosen;
}

selection selector_choose(selector *selector, const problem *wanted) {
    os_lock(&selector->lock);
    const selection *known =
        table_find(&selector->remembered, wanted, wanted->family->problem_bytes);
    const selection chosen = known ? *known : choose_afresh(selector, wanted);
    os_unlock(&selector->lock);
    return chosen;
}
