#include "db/writer.h"

#include "base/instant.h"
#include "base/numbers.h"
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
    db_judge judge;         /* during an election */
    void *judges_context;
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

/* False without memory. */
static bool read_argument(sqlite3_value *argument, const char **text) {
    *text = sqlite3_value_type(argument) == SQLITE_NULL
                ? ""
                : (const char *)sqlite3_value_text(argument);
    return *text != NULL;
}

static void sql_instant(sqlite3_context *call, int count, sqlite3_value **arguments) {
    (void)count;
    const char *time = NULL;
    if (read_argument(arguments[0], &time))
        sqlite3_result_int64(call, instant_of(time));
    else
        sqlite3_result_error_nomem(call);
}

static void sql_merit(sqlite3_context *call, int count, sqlite3_value **arguments) {
    (void)count;
    const db_writer *writer = sqlite3_user_data(call);
    db_row row = {.is_winner = true, .device.vendor_id = sqlite3_value_int64(arguments[0])};
    const char **const texts[] = {&row.device.features, &row.device.limits, &row.problem,
                                  &row.shader_hash, &row.config};
    bool is_read = true;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        is_read &= read_argument(arguments[i + 1], texts[i]);
    db_merit merit = MERIT_INVALID;
    if (is_read && writer->judge(writer->judges_context, &row, &merit) == VKERN_OK)
        sqlite3_result_int(call, (int)merit);
    else
        sqlite3_result_error_nomem(call);
}

static vkern_status add_functions(db_writer *writer, sqlite3 *db) {
    const int flags = SQLITE_UTF8 | SQLITE_DIRECTONLY;
    if (sqlite3_create_function(db, "instant", 1, flags, NULL, sql_instant, NULL, NULL) ||
        sqlite3_create_function(db, "merit", 6, flags, writer, sql_merit, NULL, NULL))
        return db_fail(&db_profiles, db, writer->path);
    return VKERN_OK;
}

static vkern_status check_soundness(db_writer *writer, sqlite3 *db) {
    const char *path = writer->path;
    TRY(add_functions(writer, db));
    for (int i = 0; i < SET_WINNER_ASIDE; i++) {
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
        status = check_soundness(writer, db);
    sqlite3_close(db);
    return status;
}

static vkern_status create_or_probe(db_writer *writer) {
    bool is_blank = false;
    TRY(db_identify(&db_profiles, writer->db, writer->path, &is_blank));
    /* A write that is taken back finds a read-only file or folder before any time is spent. */
    TRY(execute(writer, is_blank ? db_schema : DB_SET_VERSION "ROLLBACK; BEGIN"));
    return execute(writer, db_contenders);
}

static vkern_status connect_writer(db_writer *writer) {
    const char *path = writer->path;
    TRY(os_path_kind_of(path) == OS_PATH_MISSING ? os_make_parent_folders(path)
                                                 : inspect_existing(writer));
    TRY(db_connect(&db_profiles, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
                   &writer->patience, &writer->db));
    TRY(add_functions(writer, writer->db));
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
static bool bind_row(sqlite3_stmt *statement, const db_row *row) {
#define INDEX(name) sqlite3_bind_parameter_index(statement, ":" #name)
#define BIND_TEXT(of, name) db_bind_text(statement, INDEX(name), (of).name)
    sqlite3_bind_int64(statement, INDEX(vendor_id), row->device.vendor_id);
    sqlite3_bind_int64(statement, INDEX(model_id), row->device.model_id);
    sqlite3_bind_double(statement, INDEX(seconds), row->seconds); /* NaN becomes NULL. */
    sqlite3_bind_double(statement, INDEX(error), row->error);
    return BIND_TEXT(row->device, name) && BIND_TEXT(row->device, driver) &&
           BIND_TEXT(row->device, features) && BIND_TEXT(row->device, limits) &&
           BIND_TEXT(*row, problem) && BIND_TEXT(*row, shader_hash) && BIND_TEXT(*row, config) &&
           BIND_TEXT(*row, verdict) && BIND_TEXT(*row, time);
}

static vkern_status execute_on(db_writer *writer, db_statement which, const db_row *row) {
    sqlite3_stmt **statement = &writer->prepared[which];
    if (!*statement)
        *statement = db_prepare(writer->db, db_statements[which]);
    if (!*statement)
        return db_fail(&db_profiles, writer->db, writer->path);
    const vkern_status status = bind_row(*statement, row) && sqlite3_step(*statement) == SQLITE_DONE
                                    ? VKERN_OK
                                    : db_fail(&db_profiles, writer->db, writer->path);
    sqlite3_reset(*statement);
    sqlite3_clear_bindings(*statement);
    return status;
}

static vkern_status store(db_writer *writer, const db_row *row) {
    TRY(execute_on(writer, ADD_DEVICE, row));
    if (row->is_winner) {
        TRY(execute_on(writer, DELETE_CONTENDERS, row));
        TRY(execute_on(writer, SET_WINNER_ASIDE, row));
        return execute_on(writer, REPLACE_WINNER, row);
    }
    TRY(execute_on(writer, REPLACE_MEASUREMENT, row));
    if (!db_verdict_deposes(db_verdict_named(row->verdict)))
        return VKERN_OK;
    TRY(execute_on(writer, DEPOSE_CONTENDERS, row));
    return execute_on(writer, DEPOSE_WINNER, row);
}

vkern_status db_store(db_writer *writer, const db_row *row) {
    TRY(db_begin(writer));
    return db_end(writer, store(writer, row));
}

vkern_status db_merge(db_writer *writer, const db_row *row, bool *is_taken) {
    TRY(execute_on(writer, MERGE_DEVICE, row));
    TRY(execute_on(writer, row->is_winner ? ADD_CONTENDER : MERGE_MEASUREMENT, row));
    *is_taken = !row->is_winner && sqlite3_changes(writer->db) > 0;
    return VKERN_OK;
}

vkern_status db_elect(db_writer *writer, db_judge judge, void *context, size_t *taken) {
    writer->judge = judge;
    writer->judges_context = context;
    for (int step = ENTER_WINNERS; step < STATEMENT_COUNT; step++) {
        TRY(execute(writer, db_statements[step]));
        if (step == APPOINT_BEST)
            *taken = (size_t)sqlite3_changes(writer->db);
    }
    return VKERN_OK;
}

vkern_status db_delete(db_writer *writer, const db_row *row) {
    if (row->is_winner)
        TRY(execute_on(writer, DELETE_CONTENDERS, row));
    return execute_on(writer, row->is_winner ? DELETE_WINNER : DELETE_MEASUREMENT, row);
}

vkern_status db_compact(db_writer *writer) {
    return execute(writer,
                   "DELETE FROM contenders WHERE NOT serves;"
                   " DELETE FROM devices WHERE id NOT IN (SELECT device FROM measurements"
                   "  UNION SELECT device FROM winners UNION SELECT device FROM contenders);"
                   " VACUUM");
}
