/* Finding and storing the fastest right variant of one problem. */
#ifndef TUNE_SEARCH_H
#define TUNE_SEARCH_H

#include "db/writer.h"
#include "device/device.h"

typedef struct search_result {
    size_t variant_count, tried_count, rejected_count;
    double before_seconds; /* of the incumbent; NaN if that was rejected */
    double seconds;        /* of the fastest so far, and in the end of the winner */
    config winner;
} search_result;

typedef struct search_options {
    db_writer *database;
    config incumbent; /* what programs got before tuning began */
    double deadline;  /* on os_now's clock, or INFINITY */
    void *context;
    /* After each variant. Returning false ends the search with the best so far. */
    bool (*on_progress)(void *context, const search_result *so_far);
    void (*on_rejection)(void *context, const problem *problem, const config *config,
                         const char *cause);
} search_options;

/* Whatever the deadline, the fallback, the incumbent and what the device's profile now selects are
 * tried, and the winner is checked. */
vkern_status search_problem(vkern_device *device, const problem *problem,
                            const search_options *options, search_result *result);

#endif
