/* The database of vkbench's runs. docs/comparing.md describes the format. */
#ifndef DB_RUNS_H
#define DB_RUNS_H

#include <vkern/base.h>

typedef struct db_run {
    int64_t id; /* ignored when it is stored */
    const char *label, *date, *library, *version, *device, *driver;
    const char *document; /* JSON; NULL in a listing */
} db_run;

/* Creates the database if it is missing. A document that is there already keeps its id. With NULL
 * for the run, it stores nothing, and only finds out whether it could. */
vkern_status db_runs_add(const char *path, const db_run *run, int64_t *id);

/* A run's text lives until the visit returns. */
typedef vkern_status (*db_run_visitor)(void *context, const db_run *run);

/* Visits all, oldest first. A missing database holds none. */
vkern_status db_runs_list(const char *path, db_run_visitor visit, void *context);

/* Visits the run with this id, or the latest with this label, or for "last" the latest of all. */
vkern_status db_runs_find(const char *path, const char *name, db_run_visitor visit, void *context);

#endif
