#include "os/marker.h"

#include "base/numbers.h"
#include "os/claim.h"
#include <stdatomic.h>

#define LARGEST_TEXT_BYTES MIB

struct os_marker {
    claim file;
    double grace_ends;
    unsigned process; /* A forked child inherits the list, and must leave it alone. */
    os_marker *_Atomic next;
};

/* A signal handler can take no lock, so nothing in the list is freed while one is counted. */
static os_mutex lock = OS_MUTEX_INIT;
static os_marker *_Atomic newest;
static atomic_int handlers_at_work;

void markers_withdraw(void) {
    handlers_at_work++;
    for (const os_marker *each = newest; each; each = each->next)
        if (each->process == system_process_id() && os_now() < each->grace_ends)
            os_remove_file(each->file.path);
    handlers_at_work--;
}

vkern_status os_marker_place(const char *stem, const char *text, double grace_seconds,
                             os_marker **placed) {
    os_marker *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    made->grace_ends = os_now() + grace_seconds;
    made->process = system_process_id();
    if (!claim_create(stem, "", &made->file)) {
        const vkern_status status = fail_to_claim(stem);
        claim_release(&made->file);
        free(made);
        return status;
    }
    os_lock(&lock);
    made->next = newest;
    newest = made;
    if (!made->next)
        system_watch_for_ending(true);
    os_unlock(&lock);
    const supply source = {write_block, &(block){text, strlen(text)}};
    const vkern_status status = claim_fill(&made->file, made->file.path, source, false);
    if (status == VKERN_OK)
        *placed = made;
    else
        os_marker_remove(made);
    return status;
}

void os_marker_remove(os_marker *marker) {
    if (!marker)
        return;
    os_remove_file(marker->file.path); /* From here on, no handler would. */
    os_lock(&lock);
    os_marker *_Atomic *link = &newest;
    while (*link != marker)
        link = &(*link)->next;
    *link = marker->next;
    if (!newest)
        system_watch_for_ending(false);
    os_unlock(&lock);
    while (handlers_at_work > 0)
        os_sleep(1e-4);
    claim_release(&marker->file);
    free(marker);
}

typedef struct collector {
    os_marker_visitor *visit;
    void *context;
} collector;

/* One that cannot be read has just been removed, by its owner or by another collector. */
static vkern_status hand_over(const char *path, void *context) {
    const collector *to = context;
    char *text = NULL;
    size_t bytes = 0;
    const vkern_status reading = os_read_file(path, LARGEST_TEXT_BYTES, &text, &bytes);
    if (reading != VKERN_OK)
        return reading == VKERN_ERROR_OUT_OF_MEMORY ? reading : VKERN_OK;
    const vkern_status status = to->visit(text, to->context);
    free(text);
    return status;
}

vkern_status os_markers_collect(const char *stem, os_marker_visitor *visit, void *context) {
    return claims_sweep(stem, hand_over, &(collector){visit, context});
}
