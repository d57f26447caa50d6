/* The variants of one problem, and the order in which to try them. */
#ifndef TUNE_CANDIDATES_H
#define TUNE_CANDIDATES_H

#include "base/list.h"
#include "tune/timing.h"

typedef enum candidate_state { UNTRIED, FOUND_RIGHT, REJECTED } candidate_state;

typedef struct candidate {
    timed variant;
    candidate_state state;
    double error;
} candidate;

typedef LIST_OF(candidate) candidates;

/* Appends a configuration unless it is listed, and gives its place. The caller frees list->items.
 */
vkern_status candidates_include(candidates *list, const config *config, size_t *place);

/* Appends every other variant that is valid and promising, in a fixed shuffled order. */
vkern_status candidates_add_rest(candidates *list, const gpu_info *gpu, const problem *problem);

/* Moves the next `count` to try to the places from `first` on, where the untried ones lie. Most
 * are the nearest to `best`, so that a run that is cut short has still climbed. */
void candidates_choose_next(candidates *list, size_t first, size_t count, const config *best);

/* The fastest of those found right, fastest first. Returns how many there are, up to `most`. */
int candidates_fastest(candidates *list, candidate **fastest, int most);

#endif
