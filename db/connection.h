/* Opening a profile database and telling what it is. docs/profiles.md describes the format. */
#ifndef DB_CONNECTION_H
#define DB_CONNECTION_H

#include "base/error.h"
#include "gpu/info.h"
#include <sqlite3.h>

#define DB_APPLICATION_ID 1986753134 /* "vkrn" */
#define DB_FORMAT_VERSION 1

/* Sets a message that names the path and the cause. */
vkern_status db_fail(sqlite3 *db, const char *path);

/* `flags` are those of sqlite3_open_v2. The caller closes *db, after a failure too. */
vkern_status db_connect(const char *path, int flags, int busy_milliseconds, sqlite3 **db);

/* Opens an existing file read-only, and refuses it unless it is ours or *is_blank. The caller
 * closes *db, after a failure too. */
vkern_status db_open_to_read(const char *path, int busy_milliseconds, sqlite3 **db, bool *is_blank);

vkern_status db_identify(sqlite3 *db, const char *path, bool *is_blank);

/* Prepares a statement, with the device's identity bound to those of :vendor_id, :model_id, :name,
 * :driver and :features that it has. NULL on failure. */
sqlite3_stmt *db_prepare(sqlite3 *db, const char *sql, const gpu_info *device);

/* The rows of `devices` that share their winners, in a statement from db_prepare. */
#define THIS_MODEL "vendor_id = :vendor_id AND model_id = :model_id AND name = :name"

/* These do nothing if the statement has no such parameter. */
void db_bind_text(sqlite3_stmt *statement, const char *name, const char *text);
void db_bind_number(sqlite3_stmt *statement, const char *name, double number);

#endif
