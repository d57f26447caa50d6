/* Opening a database and telling what it is. docs/profiles.md describes that of profiles. */
#ifndef DB_CONNECTION_H
#define DB_CONNECTION_H

#include "base/error.h"
#include <sqlite3.h>

#define DB_APPLICATION_ID 1986753134 /* "vkrn" */
#define DB_FORMAT_VERSION 1

#define QUOTED(token) #token
#define TEXT_OF(macro) QUOTED(macro)
#define DB_SET_VERSION "PRAGMA user_version = " TEXT_OF(DB_FORMAT_VERSION) ";"

/* The measurements in the index `faults`, which a program reads when it opens a device. */
#define DB_IS_FAULT "verdict NOT IN ('right', 'failed')"

typedef struct db_kind {
    const char *name;
    int32_t application_id, version;
} db_kind;

extern const db_kind db_profiles;

/* How long to wait for another's lock. It must outlive the connection. */
typedef struct db_patience {
    double seconds;    /* for one lock */
    double give_up_at; /* for any, on os_now's clock */
    double waiting_since;
} db_patience;

/* Sets a message that names the path and the cause. */
vkern_status db_fail(const db_kind *kind, sqlite3 *db, const char *path);

vkern_status db_execute(const db_kind *kind, sqlite3 *db, const char *path, const char *sql);

/* `flags` are those of sqlite3_open_v2. The caller closes *db, after a failure too. */
vkern_status db_connect(const db_kind *kind, const char *path, int flags, db_patience *patience,
                        sqlite3 **db);

/* Opens an existing file read-only, and refuses it unless it is ours or *is_blank. The caller
 * closes *db, after a failure too. */
vkern_status db_open_to_read(const db_kind *kind, const char *path, db_patience *patience,
                             sqlite3 **db, bool *is_blank);

vkern_status db_identify(const db_kind *kind, sqlite3 *db, const char *path, bool *is_blank);

/* NULL on failure. */
sqlite3_stmt *db_prepare(sqlite3 *db, const char *sql);

/* Sets each of the texts from one column, and to "" for NULL. They live until the next step.
 * False without memory. */
bool db_read_texts(sqlite3_stmt *row, int first_column, const char **const *texts);
#define DB_READ_TEXTS(row, first_column, ...)                                                      \
    db_read_texts(row, first_column, (const char **const[]){__VA_ARGS__, NULL})

/* The text must outlive the binding. Index 0, that of a parameter which the statement lacks, binds
 * nothing. After false the parameter is NULL, so the statement must not run. */
bool db_bind_text(sqlite3_stmt *statement, int index, const char *text);

#endif
