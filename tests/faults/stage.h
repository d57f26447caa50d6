/* The files that scenes start from, and looks at what they leave. Nothing here meets a fault. */
#ifndef TESTS_STAGE_H
#define TESTS_STAGE_H

#include "select/family.h"

#define DATABASE "profiles.db"

/* The seed has a winner for both. The second one's variant was wrong on a third problem. */
#define TUNED_PROBLEM "map f32 4096 op=add"
#define BARRED_PROBLEM "reduce f32 4096 op=sum"

/* Makes that database, with stale rows, and as many again from a GPU of the given name. */
void stage_seed(const char *path, const char *other_gpu);

void stage_write(const char *path, const void *data, size_t bytes);

/* Replaces `to`, and drops any journal of that. */
void stage_copy(const char *from, const char *to);

bool stage_exists(const char *path);

/* 0 for a file that is missing. */
uint64_t stage_file_digest(const char *path);

/* Of the rows that the statements give, after the database has passed integrity_check. It is 0 if
 * there are none. */
uint64_t stage_query(const char *path, const char *sql);

#define ALL_ROWS                                                                                   \
    "SELECT name, driver, features, limits, problem, shader_hash, config, verdict, seconds"        \
    " FROM measurements JOIN devices ON device = id ORDER BY 1, 2, 5, 6, 7;"                       \
    "SELECT name, driver, features, limits, problem, shader_hash, config, seconds, tuned_at"       \
    " FROM winners JOIN devices ON device = id ORDER BY 1, 2, 5"

#endif
