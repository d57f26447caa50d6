#include "kernel/selector.h"

#include "base/table.h"
#include "os/process.h"
#include "os/thread.h"
#include <stdio.h>

/* A program that runs ever new shapes must not grow without end. */
enum { MAX_REMEMBERED = 8192 };

/* A row is parsed when its family is first used, so opening a device stays quick. */
typedef struct winner {
    bool examined;
    problem *problem; /* NULL if the row cannot be used */
    config config;
} winner;

struct selector {
    const gpu_info *gpu;
    bool logs;
    os_mutex lock;
    db_winners rows;
    winner *winners; /* one for each row */
    table remembered;
    vkern_profile_info profile;
};

const char *selection_source_name(selection_source source) {
    return source == SOURCE_USER ? "user" : "fallback";
}

vkern_status selector_create(const gpu_info *gpu, selector **created) {
    selector *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    const char *topics = os_setting("VKERN_LOG");
    made->gpu = gpu;
    made->logs = topics && text_contains_folded(topics, "select");
    made->profile.size = sizeof made->profile;
    os_mutex_init(&made->lock);
    *created = made;
    return VKERN_OK;
}

static void forget_winners(selector *selector) {
    for (size_t i = 0; i < selector->rows.count; i++)
        free(selector->winners[i].problem);
    free(selector->winners);
    db_winners_release(&selector->rows);
    table_clear(&selector->remembered, NULL, NULL);
}

void selector_destroy(selector *selector) {
    if (!selector)
        return;
    forget_winners(selector);
    os_mutex_destroy(&selector->lock);
    free(selector);
}

vkern_status selector_load(selector *selector, const char *database) {
    db_winners rows = {0};
    vkern_status status = db_read_winners(database, selector->gpu, &rows);
    winner *winners = status == VKERN_OK ? calloc(rows.count + 1, sizeof *winners) : NULL;
    if (status == VKERN_OK && !winners)
        status = FAIL_HOST_MEMORY();

    os_lock(&selector->lock);
    vkern_profile_info *profile = &selector->profile;
    profile->status = status;
    if (status == VKERN_OK) {
        forget_winners(selector);
        selector->rows = rows;
        selector->winners = winners;
        profile->winners = (uint32_t)rows.count;
        snprintf(profile->message, sizeof profile->message, "%s holds %zu tuned problem%s for %s",
                 database, rows.count, rows.count == 1 ? "" : "s", selector->gpu->facts.name);
    } else {
        db_winners_release(&rows);
        snprintf(profile->message, sizeof profile->message, "%s", vkern_last_error());
    }
    if (selector->logs)
        fprintf(stderr, "vkern: %s\n", profile->message);
    os_unlock(&selector->lock);
    return status;
}

vkern_profile_info selector_get_profile(selector *selector) {
    os_lock(&selector->lock);
    const vkern_profile_info profile = selector->profile;
    os_unlock(&selector->lock);
    return profile;
}

static void examine(const db_winner *row, const family *of, winner *parsed) {
    const size_t length = strlen(of->name);
    if (strncmp(row->problem, of->name, length) != 0 || row->problem[length] != ' ')
        return;
    parsed->examined = true;
    const family *const only[] = {of, NULL};
    if (config_from_json(of, row->config, &parsed->config))
        problem_parse(only, row->problem, &parsed->problem);
}

static const winner *find_nearest(selector *selector, const problem *wanted) {
    const family *family = wanted->family;
    const winner *nearest = NULL;
    double least = family->max_distance;
    for (size_t i = 0; i < selector->rows.count; i++) {
        winner *each = &selector->winners[i];
        if (!each->examined)
            examine(&selector->rows.items[i], family, each);
        if (!each->problem || each->problem->family != family)
            continue;
        /* Where a family finds two problems alike, the very same one still comes first. */
        const bool same = memcmp(each->problem, wanted, family->problem_bytes) == 0;
        const double distance = same ? -1 : family->distance(wanted, each->problem);
        if (distance < least && config_is_valid(selector->gpu, wanted, &each->config)) {
            nearest = each;
            least = distance;
        }
    }
    return nearest;
}

static void log_choice(const selector *selector, const problem *wanted, const selection *chosen,
                       const winner *nearest) {
    const char *reason =
        selector->rows.count ? "no valid winner is near enough" : selector->profile.message;
    if (nearest)
        reason =
            chosen->source == SOURCE_USER ? "tuned at " : "it suits better than the winner of ";
    const problem_text origin = nearest ? problem_print(nearest->problem) : (problem_text){""};
    fprintf(stderr, "vkern: %s -> %s (%s: %s%s)\n", problem_print(wanted).text,
            config_print(wanted->family, &chosen->config).text,
            selection_source_name(chosen->source), reason, origin.text);
}

static bool serves(const selector *selector, const problem *wanted, const winner *nearest,
                   config *fitted) {
    const family *family = wanted->family;
    *fitted = nearest->config;
    return !family->borrow || memcmp(nearest->problem, wanted, family->problem_bytes) == 0 ||
           family->borrow(selector->gpu, wanted, nearest->problem, fitted);
}

static selection choose_afresh(selector *selector, const problem *wanted) {
    const winner *nearest = find_nearest(selector, wanted);
    selection chosen = {.source = SOURCE_USER};
    if (!nearest || !serves(selector, wanted, nearest, &chosen.config))
        chosen = (selection){wanted->family->fallback(selector->gpu, wanted), SOURCE_FALLBACK};
    if (selector->logs)
        log_choice(selector, wanted, &chosen, nearest);
    if (selector->remembered.count == MAX_REMEMBERED)
        table_clear(&selector->remembered, NULL, NULL);
    /* Without memory to remember it, the choice is made again next time. */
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
