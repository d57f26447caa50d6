#include "db/writer.h"

#include "db/connection.h"
#include "db/schema.h"
#include "os/file.h"
#include <stdlib.h>
#include <string.h>

/* A lock that holds at the start is reported soon. Later, hours of work may hang on the wait. */
#define PATIENCE_AT_FIRST_SECONDS 10.0
#define PATIENCE_SECONDS 120.0

struct db_writer {
    sqlite3 *db;
    char *path;
    db_patience patience;
    sqlite3_stmt *prepared[STATEMENT_COUNT];
    sqlite3_stmt *rollback; /* prepared beforehand, since it may be memory that has run out */
};

static vkern_status execute(db_writer *writer, const char *sql) {
    return db_execute(&db_profiles, writer->db, writer->path, sql);
}

vkern_status db_begin(db_writer *writer) {
    return execute(writer, "BEGIN IMMEDIATE");
}

/* Some errors end the transaction, and some leave it open. */
vkern_status db_end(db_writer *writer, vkern_status status) {
    if (status == VKERN_OK)
        status = execute(writer, "COMMIT");
    if (!sqlite3_get_autocommit(writer->db)) {
        sqlite3_step(writer->rollback);
        sqlite3_reset(writer->rollback);
    }
    return status;
}

static vkern_status check_soundness(sqlite3 *db, const char *path) {
    for (int i = 0; i < STATEMENT_COUNT; i++) {
        sqlite3_stmt *fits_the_tables = db_prepare(db, db_statements[i]);
        if (!fits_the_tables)
            return db_fail(&db_profiles, db, path);
        sqlite3_finalize(fits_the_tables);
    }
    sqlite3_stmt *check = db_prepare(db, "PRAGMA quick_check(1)");
    const char *finding = check && sqlite3_step(check) == SQLITE_ROW
                              ? (const char *)sqlite3_column_text(check, 0)
                              : NULL;
    vkern_status status = finding ? VKERN_OK : db_fail(&db_profiles, db, path);
    if (finding && strcmp(finding, "ok") != 0) {
        const char *last_line = strrchr(finding, '\n');
        status = FAIL(VKERN_ERROR_DATABASE, "the profile database %s is damaged (%s)", path,
                      last_line ? last_line + 1 : finding);
    }
    sqlite3_finalize(check);
    return status;
}

/* Read-only, because even opening another program's file for writing can change it. */
static vkern_status inspect_existing(db_writer *writer) {
    sqlite3 *db = NULL;
    bool is_blank = false;
    vkern_status status =
        db_open_to_read(&db_profiles, writer->path, &writer->patience, &db, &is_blank);
    if (status == VKERN_OK && !is_blank)
        status = check_soundness(db, writer->path);
    sqlite3_close(db);
    return status;
}

static vkern_status create_or_probe(db_writer *writer) {
    bool is_blank = false;
    TRY(db_identify(&db_profiles, writer->db, writer->path, &is_blank));
    /* A write that is taken back finds a read-only file or folder before any time is spent. */
    return execute(writer, is_blank ? db_schema : DB_SET_VERSION "ROLLBACK; BEGIN");
}

static vkern_status connect_writer(db_writer *writer) {
    const char *path = writer->path;
    TRY(os_path_kind_of(path) == OS_PATH_MISSING ? os_make_parent_folders(path)
                                                 : inspect_existing(writer));
    TRY(db_connect(&db_profiles, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
                   &writer->patience, &writer->db));
    /* A large transaction would spill its cache, which locks readers out until the commit. And a
     * spill that meets a reader fails no statement: each row would wait for the lock anew. */
    TRY(execute(writer, "PRAGMA cache_spill = OFF"));
    writer->rollback = db_prepare(writer->db, "ROLLBACK");
    if (!writer->rollback)
        return db_fail(&db_profiles, writer->db, path);
    TRY(db_begin(writer));
    return db_end(writer, create_or_probe(writer));
}

vkern_status db_writer_open(const char *path, double give_up_at, db_writer **writer) {
    if (!path)
        return FAIL(VKERN_ERROR_FILE, "there is no place for the profile database: name one, or "
                                      "set VKERN_DB or HOME");
    db_writer *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    made->path = text_format("%s", path);
    made->patience = (db_patience){.seconds = PATIENCE_AT_FIRST_SECONDS, .give_up_at = give_up_at};
    const vkern_status status = made->path ? connect_writer(made) : FAIL_HOST_MEMORY();
    made->patience.seconds = PATIENCE_SECONDS;
    if (status == VKERN_OK)
        *writer = made;
    else
        db_writer_close(made);
    return status;
}

void db_writer_close(db_writer *writer) {
    if (!writer)
        return;
    for (int i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(writer->prepared[i]);
    sqlite3_finalize(writer->rollback);
    sqlite3_close(writer->db);
    free(writer->path);
    free(writer);
}

vkern_status db_writer_scan(db_writer *writer, db_scope scope, db_visitor visit, void *context) {
    return db_scan(writer->db, writer->path, scope, visit, context);
}

/* A parameter that the statement lacks has the index 0, to which SQLite binds nothing. */
static bool bind_row(sqlite3_stmt *statement, const db_row *row, db_merit merit) {
#define INDEX(name) sqlite3_bind_parameter_index(statement, ":" #name)
#define BIND_TEXT(of, name) db_bind_text(statement, INDEX(name), (of).name)
    sqlite3_bind_int64(statement, INDEX(vendor_id), row->device.vendor_id);
    sqlite3_bind_int64(statement, INDEX(model_id), row->device.model_id);
    sqlite3_bind_int(statement, INDEX(is_invalid), merit.is_invalid);
    sqlite3_bind_double(statement, INDEX(seconds), row->seconds); /* NaN becomes NULL. */
    sqlite3_bind_double(statement, INDEX(error), row->error);
    return BIND_TEXT(row->device, name) && BIND_TEXT(row->device, driver) &&
           BIND_TEXT(row->device, features) && BIND_TEXT(row->device, limits) &&
           BIND_TEXT(*row, problem) && BIND_TEXT(*row, shader_hash) && BIND_TEXT(*row, config) &&
           BIND_TEXT(*row, verdict) && BIND_TEXT(*row, time) && BIND_TEXT(merit, current_hash);
}

static vkern_status execute_with(db_writer *writer, db_statement which, const db_row *row,
                                 db_merit merit) {
    sqlite3_stmt **statement = &writer->prepared[which];
    if (!*statement)
        *statement = db_prepare(writer->db, db_statements[which]);
    if (!*statement)
        return db_fail(&db_profiles, writer->db, writer->path);
    const vkern_status status =
        bind_row(*statement, row, merit) && sqlite3_step(*statement) == SQLITE_DONE
            ? VKERN_OK
            : db_fail(&db_profiles, writer->db, writer->path);
    sqlite3_reset(*statement);
    sqlite3_clear_bindings(*statement);
    return status;
}

static vkern_status execute_on(db_writer *writer, db_statement which, const db_row *row) {
    return execute_with(writer, which, row, (db_merit){0});
}

static vkern_status store(db_writer *writer, const db_row *row) {
    TRY(execute_on(writer, ADD_DEVICE, row));
    TRY(execute_on(writer, row->is_winner ? REPLACE_WINNER : REPLACE_MEASUREMENT, row));
    const db_verdict verdict = db_verdict_named(row->verdict);
    if (verdict == VERDICT_RIGHT || verdict == VERDICT_STOPPED)
        return VKERN_OK;
    return execute_on(writer, verdict == VERDICT_WRONG ? DEPOSE_EVERYWHERE : DEPOSE_STALE_TOO, row);
}

vkern_status db_store(db_writer *writer, const db_row *row) {
    TRY(db_begin(writer));
    return db_end(writer, store(writer, row));
}

vkern_status db_merge(db_writer *writer, const db_row *row, db_merit merit, bool *is_taken) {
    TRY(execute_on(writer, ADD_DEVICE, row));
    TRY(execute_with(writer, row->is_winner ? MERGE_WINNER : MERGE_MEASUREMENT, row, merit));
    *is_taken = sqlite3_changes(writer->db) > 0;
    const db_verdict verdict = db_verdict_named(row->verdict);
    if (*is_taken && verdict != VERDICT_RIGHT && verdict != VERDICT_STOPPED)
        return execute_on(writer, DEPOSE_HERE, row);
    return VKERN_OK;
}

vkern_status db_delete(db_writer *writer, const db_row *row) {
    return execute_on(writer, row->is_winner ? DELETE_WINNER : DELETE_MEASUREMENT, row);
}

vkern_status db_compact(db_writer *writer) {
    return execute(writer, "DELETE FROM devices WHERE id NOT IN"
                           " (SELECT device FROM measurements UNION SELECT device FROM winners);"
                           " VACUUM");
}
