/* The variants of one problem, and what is known of each. */
#ifndef TUNE_CANDIDATES_H
#define TUNE_CANDIDATES_H

#include "base/list.h"
#include "base/table.h"
#include "select/family.h"

enum { MAX_STARTERS = 15 };

typedef enum candidate_state { UNTRIED, FOUND_RIGHT, REJECTED } candidate_state;

typedef struct candidate {
    config config;
    candidate_state state;
    bool is_put_off;    /* rejected in this run only, which has too little time for it */
    bool is_incumbent;  /* what programs run now */
    bool was_wrong;     /* in an earlier run, and this one is fresh */
    double seconds;     /* NaN unless it was found right */
    unsigned passed_in; /* the setting-up of the runner in which it was last measured, or 0 */
} candidate;

/* All zeros is an empty set. Adding moves the candidates in memory, but not in order. */
typedef struct candidates {
    LIST_OF(candidate) list;
    table places;
    /* Those to try before any other, the most trusted first. */
    size_t starters[MAX_STARTERS];
    int starter_count;
    size_t tried_count, rejected_count;
    size_t spilling_count; /* of the rejected: they took no trial */
} candidates;

void candidates_release(candidates *all);

/* Adds a configuration unless it is there, and gives its place. */
vkern_status candidates_include(candidates *all, const config *config, size_t *place);

/* The same, and makes it a starter if there is room. */
vkern_status candidates_start_with(candidates *all, const config *config, size_t *place);

/* NaN seconds reject it. */
void candidates_settle(candidates *all, candidate *tried, double seconds);

/* The fastest of those found right, fastest first. Returns how many there are, up to `most`. */
int candidates_fastest(candidates *all, candidate **fastest, int most);

#endif
