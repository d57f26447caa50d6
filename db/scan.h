/* Reading the rows of a profile database. */
#ifndef DB_SCAN_H
#define DB_SCAN_H

#include "db/rows.h"
#include <sqlite3.h>

/* Faults have an index, so they are quick to read however many measurements there are. */
typedef enum db_extent { DB_ALL, DB_FAULTS, DB_NONE } db_extent;

typedef struct db_scope {
    db_extent measurements;
    const gpu_info *model; /* NULL for every device */
    const char *problem;   /* NULL for every problem, as it must be with DB_FAULTS */
} db_scope;

/* Opens the file read-only, and waits that long for a writer. `path` may be NULL: like a file that
 * does not exist, that gives VKERN_ERROR_FILE. */
vkern_status db_scan_file(const char *path, double patience_seconds, db_scope scope,
                          db_visitor visit, void *context);

/* For this folder: the same through an open connection. */
vkern_status db_scan(sqlite3 *db, const char *path, db_scope scope, db_visitor visit,
                     void *context);

#endif
