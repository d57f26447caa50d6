/* Going through the rows of a profile that the options select, and telling how each one stands.
 *
 * Staleness is not stored: one database may serve hosts with different drivers and builds. */
#ifndef TUNER_SURVEY_H
#define TUNER_SURVEY_H

#include "tuner/vktune.h"

typedef enum standing {
    STANDING_CURRENT,
    STANDING_OLD_DRIVER, /* this machine has its model of GPU, with another driver */
    STANDING_OLD_SHADERS,
    STANDING_INVALID, /* a winner that its own device could not run */
    STANDING_UNKNOWN, /* of a later version, or of a user's kernel without its --template */
    STANDING_COUNT
} standing;

extern const char *const standing_names[STANDING_COUNT];

static inline bool is_stale(standing standing) {
    return standing == STANDING_OLD_DRIVER || standing == STANDING_OLD_SHADERS;
}

typedef struct surveyed {
    const db_row *row;
    standing standing;
    db_kinship kinship;     /* with the nearest kin on this machine */
    const problem *problem; /* NULL if it is unknown */
    config config;          /* of a winner that is known */
    bool is_of_this_build;
} surveyed;

typedef vkern_status (*survey_visitor)(void *context, const surveyed *found);

/* Reads through `writer` if there is one; else what is shipped, with --shipped; else the database.
 * It needs no device unless --gpu is given. */
vkern_status survey_profile(const request *request, db_writer *writer, bool winners_only,
                            survey_visitor visit, void *context);

/* Fills in the rest, from the row, the kinship and the problem. Validity goes by the limits that
 * are stored with the device, and without those nothing is invalid. */
vkern_status find_standing(surveyed *found);

/* For a terminal: control characters become question marks, and a long text is cut. */
problem_text printable(const char *text);

#endif
