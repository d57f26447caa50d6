/* The winners that bear on one GPU, the user's and the shipped, and which of them a problem gets.
 * A profile does no locking. */
#ifndef SELECT_PROFILE_H
#define SELECT_PROFILE_H

#include "base/list.h"
#include "db/writer.h"
#include "select/faults.h"

typedef enum selection_source { SOURCE_FALLBACK, SOURCE_USER, SOURCE_SHIPPED } selection_source;

typedef struct selection {
    config config;
    selection_source source;
    bool is_wrong;          /* see selection_check */
    bool is_another_models; /* winner */
} selection;

const char *selection_source_name(selection_source source);

typedef struct selection_reason {
    problem_text why;
    const char *changed; /* if the winner is stale: "the driver has" or "the shaders have" */
} selection_reason;

typedef struct profile_winner profile_winner;

/* Start from zeros and the GPU, which must outlive it. So must each family that it is asked of. */
typedef struct profile {
    const gpu_info *gpu;
    LIST_OF(profile_winner) winners;
    faults faults;
    size_t user_problems, shipped_problems;
    bool lacked_memory; /* so the last selection may have overlooked a winner */
} profile;

/* Adds the shipped winners of this model and of related ones, unless $VKERN_SHIPPED is off. */
vkern_status profile_add_shipped(profile *profile);

/* Adds this model's winners and this driver's faults. A failure adds no winner. */
vkern_status profile_add_database(profile *profile, const char *path);

/* The same through a tuner's connection, with the winners of other models as suggestions. */
vkern_status profile_add_all_models(profile *profile, db_writer *database);

/* A suggestion starts a search, and is never selected. */
vkern_status profile_add_suggestion(profile *profile, const problem *problem, const config *config);

/* For a family that is about to be freed. */
void profile_forget(profile *profile, const family *family);

void profile_release(profile *profile);

/* A configuration that is no winner, with what is known against it. */
selection profile_default(const profile *profile, const problem *wanted, const config *config);

/* The winner of the nearest tuned problem that is valid for this one and has no fault, or
 * else the fallback.
 * `reason` may be NULL, and is left alone if no winner is near. */
selection profile_select(profile *profile, const problem *wanted, selection_reason *reason);

/* Good places to start a search: different valid configurations, from the nearest problems first,
 * however far those are. Returns how many, up to `most`. */
int profile_suggest(profile *profile, const problem *wanted, config *suggested, int most);

#endif
