#include "db/runs.h"

#include "db/connection.h"
#include "os/file.h"
#include <math.h>

#define RUNS_APPLICATION_ID 1986749042 /* "vkbr" */
#define RUNS_FORMAT_VERSION 1
#define SET_VERSION "PRAGMA user_version = " TEXT_OF(RUNS_FORMAT_VERSION) ";"

#define PATIENCE ((db_patience){.seconds = 30, .give_up_at = INFINITY})

static const db_kind runs = {"database of runs", RUNS_APPLICATION_ID, RUNS_FORMAT_VERSION};

/* clang-format off */
/* With AUTOINCREMENT, the id of a deleted run never comes to mean another. */
static const char schema[] =
    "CREATE TABLE runs (\n"
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,\n"
    "  label TEXT NOT NULL,\n"
    "  date TEXT NOT NULL,\n"
    "  library TEXT NOT NULL,\n"
    "  version TEXT NOT NULL,\n"
    "  device TEXT NOT NULL,\n"
    "  driver TEXT NOT NULL,\n"
    "  document TEXT NOT NULL\n"
    ");\n"
    "PRAGMA application_id = " TEXT_OF(RUNS_APPLICATION_ID) ";\n"
    SET_VERSION;

#define SUMMARY "label, date, library, version, device, driver"
#define INSERT \
    "INSERT INTO runs (" SUMMARY ", document) SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7" \
    " WHERE NOT EXISTS (SELECT 1 FROM runs WHERE date = ?2 AND document = ?7)"
#define FIND_ID "SELECT id FROM runs WHERE date = ?2 AND document = ?7"
#define LIST "SELECT id, " SUMMARY " FROM runs ORDER BY id"
#define FIND \
    "SELECT id, " SUMMARY ", document FROM runs" \
    " WHERE CAST(id AS TEXT) = ?1 OR ?1 = 'last' OR (label = ?1 AND label != '')" \
    " ORDER BY CAST(id AS TEXT) = ?1 DESC, id DESC LIMIT 1"
/* clang-format on */

static vkern_status execute(sqlite3 *db, const char *path, const char *sql) {
    return db_execute(&runs, db, path, sql);
}

/* Sets *id if the statement gives a row. */
static vkern_status execute_with(sqlite3 *db, const char *path, const char *sql, const db_run *run,
                                 int64_t *id) {
    sqlite3_stmt *statement = db_prepare(db, sql);
    if (!statement)
        return db_fail(&runs, db, path);
    const char *const values[] = {run->label,  run->date,   run->library, run->version,
                                  run->device, run->driver, run->document};
    bool is_bound = true;
    for (int i = 0; is_bound && i < sqlite3_bind_parameter_count(statement); i++)
        is_bound = db_bind_text(statement, i + 1, values[i]);
    const int step = is_bound ? sqlite3_step(statement) : SQLITE_ERROR;
    if (step == SQLITE_ROW)
        *id = sqlite3_column_int64(statement, 0);
    const vkern_status status =
        step == SQLITE_ROW || step == SQLITE_DONE ? VKERN_OK : db_fail(&runs, db, path);
    sqlite3_finalize(statement);
    return status;
}

/* Closing the connection takes back what is not committed. */
static vkern_status add(sqlite3 *db, const char *path, const db_run *run, int64_t *id) {
    bool is_blank = false;
    TRY(execute(db, path, "BEGIN IMMEDIATE"));
    TRY(db_identify(&runs, db, path, &is_blank));
    TRY(execute(db, path, is_blank ? schema : SET_VERSION));
    if (!run)
        return execute(db, path, "SELECT id, " SUMMARY ", document FROM runs LIMIT 0");
    TRY(execute_with(db, path, INSERT, run, id));
    TRY(execute_with(db, path, FIND_ID, run, id));
    return execute(db, path, "COMMIT");
}

vkern_status db_runs_add(const char *path, const db_run *run, int64_t *id) {
    db_patience patience = PATIENCE;
    sqlite3 *db = NULL;
    bool is_blank = false;
    /* Read-only at first, because even opening another program's file for writing can change it. */
    vkern_status status = os_path_kind_of(path) == OS_PATH_MISSING
                              ? os_make_parent_folders(path)
                              : db_open_to_read(&runs, path, &patience, &db, &is_blank);
    sqlite3_close(db);
    TRY(status);
    db = NULL;
    status = db_connect(&runs, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, &patience, &db);
    if (status == VKERN_OK)
        status = add(db, path, run, id);
    sqlite3_close(db);
    return status;
}

typedef struct query {
    const char *sql, *name;
    db_run_visitor visit;
    void *context;
    size_t found;
} query;

static bool read_run(sqlite3_stmt *row, bool with_document, db_run *run) {
    *run = (db_run){.id = sqlite3_column_int64(row, 0)};
    return DB_READ_TEXTS(row, 1, &run->label, &run->date, &run->library, &run->version,
                         &run->device, &run->driver, with_document ? &run->document : NULL);
}

static vkern_status visit_rows(sqlite3 *db, const char *path, query *query) {
    sqlite3_stmt *row = db_prepare(db, query->sql);
    vkern_status status = row && (!query->name || db_bind_text(row, 1, query->name))
                              ? VKERN_OK
                              : db_fail(&runs, db, path);
    db_run run;
    for (int step; status == VKERN_OK && (step = sqlite3_step(row)) != SQLITE_DONE; query->found++)
        status = step == SQLITE_ROW && read_run(row, query->name, &run)
                     ? query->visit(query->context, &run)
                     : db_fail(&runs, db, path);
    sqlite3_finalize(row);
    return status;
}

static vkern_status read_runs(const char *path, query *query) {
    if (os_path_kind_of(path) == OS_PATH_MISSING)
        return VKERN_OK;
    db_patience patience = PATIENCE;
    sqlite3 *db = NULL;
    bool is_blank = false;
    vkern_status status = db_open_to_read(&runs, path, &patience, &db, &is_blank);
    if (status == VKERN_OK && !is_blank)
        status = visit_rows(db, path, query);
    sqlite3_close(db);
    return status;
}

vkern_status db_runs_list(const char *path, db_run_visitor visit, void *context) {
    return read_runs(path, &(query){LIST, NULL, visit, context, 0});
}

vkern_status db_runs_find(const char *path, const char *name, db_run_visitor visit, void *context) {
    query query = {FIND, name, visit, context, 0};
    TRY(read_runs(path, &query));
    return query.found
               ? VKERN_OK
               : FAIL(VKERN_ERROR_FILE,
                      "%s holds no run \"%.100s\"; 'vkbench runs' lists what it holds", path, name);
}
