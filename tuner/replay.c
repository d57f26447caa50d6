/* vktune --replay: the search, over a space whose times are all known. */
#include "tune/guide.h"
#include "tuner/space_file.h"
#include "tuner/vktune.h"
#include <math.h>
#include <stdio.h>

/* Of the best speed. */
#define GOAL 0.95

static vkern_status follow(guide *guide, const double *times, double best) {
    printf("%6s  %12s  %s\n", "trial", "time", "of the best speed");
    for (double fastest = INFINITY; best / fastest < GOAL;) {
        size_t point = 0;
        TRY(guide_choose(guide, &point));
        TRY(guide_observe(guide, point, times[point]));
        if (times[point] < fastest) {
            fastest = times[point];
            printf("%6zu  %12g  %.1f%%\n", guide->tried_count, fastest, 100 * best / fastest);
        }
    }
    printf("\nTrials to reach %.0f%% of the best among %zu configurations:\n%zu\n", 100 * GOAL,
           guide->point_count, guide->tried_count);
    return VKERN_OK;
}

static vkern_status replay(const char *path, const tuning_settings *settings, measured_space *space,
                           guide *guide) {
    TRY(space_file_read(path, space));
    double best = INFINITY;
    for (size_t i = 0; i < space->times.count; i++)
        best = fmin(best, space->times.items[i]);
    if (isinf(best))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s holds no configuration with a time", path);
    TRY(guide_create(space->values.items, space->times.count, space->axis_count, settings->strategy,
                     settings->seed, guide));
    return follow(guide, space->times.items, best);
}

int replay_search(const request *request) {
    measured_space space = {0};
    guide guide = {0};
    const vkern_status status =
        replay(option_of(request, OPTION_REPLAY), &request->settings, &space, &guide);
    guide_release(&guide);
    measured_space_release(&space);
    if (status == VKERN_OK)
        return EXIT_DONE;
    return status == VKERN_ERROR_FILE || status == VKERN_ERROR_OUT_OF_MEMORY
               ? command_fail(request->command)
               : command_fail_usage(request->command, vkern_last_error());
}
