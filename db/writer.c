#include "db/writer.h"

#include "db/connection.h"
#include "os/file.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WRITE_BUSY_MILLISECONDS = 10000 };

struct db_writer {
    sqlite3 *db;
    char *path;
};

#define QUOTED(token) #token
#define TEXT_OF(macro) QUOTED(macro)

/* clang-format off */
static const char schema[] =
    "CREATE TABLE devices (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  vendor_id INTEGER NOT NULL,\n"
    "  model_id INTEGER NOT NULL,\n"
    "  name TEXT NOT NULL,\n"
    "  driver TEXT NOT NULL,\n"
    "  features TEXT NOT NULL,\n"
    "  UNIQUE (vendor_id, model_id, name, driver, features)\n"
    ");\n"
    "CREATE TABLE measurements (\n"
    "  device INTEGER NOT NULL REFERENCES devices,\n"
    "  problem TEXT NOT NULL,\n"
    "  shader_hash TEXT NOT NULL,\n"
    "  config TEXT NOT NULL,\n"
    "  verdict TEXT NOT NULL,\n"
    "  seconds REAL,\n"
    "  error REAL,\n"
    "  measured_at TEXT NOT NULL,\n"
    "  PRIMARY KEY (device, problem, shader_hash, config)\n"
    ") WITHOUT ROWID;\n"
    "CREATE TABLE winners (\n"
    "  device INTEGER NOT NULL REFERENCES devices,\n"
    "  problem TEXT NOT NULL,\n"
    "  shader_hash TEXT NOT NULL,\n"
    "  config TEXT NOT NULL,\n"
    "  seconds REAL NOT NULL,\n"
    "  tuned_at TEXT NOT NULL,\n"
    "  PRIMARY KEY (device, problem)\n"
    ") WITHOUT ROWID;\n"
    "PRAGMA application_id = " TEXT_OF(DB_APPLICATION_ID) ";\n"
    "PRAGMA user_version = " TEXT_OF(DB_FORMAT_VERSION) ";\n";

#define THIS_DEVICE \
    "(SELECT id FROM devices WHERE " THIS_MODEL " AND driver = :driver AND features = :features)"
#define NOW "strftime('%Y-%m-%dT%H:%M:%SZ', 'now')"

static const char insert_device[] =
    "INSERT OR IGNORE INTO devices (vendor_id, model_id, name, driver, features)"
    " VALUES (:vendor_id, :model_id, :name, :driver, :features)";
static const char insert_measurement[] =
    "INSERT OR REPLACE INTO measurements"
    " (device, problem, shader_hash, config, verdict, seconds, error, measured_at)"
    " VALUES (" THIS_DEVICE ", :problem, :shader_hash, :config, :verdict, :seconds, :error, " NOW ")";
static const char insert_winner[] =
    "INSERT OR REPLACE INTO winners (device, problem, shader_hash, config, seconds, tuned_at)"
    " VALUES (" THIS_DEVICE ", :problem, :shader_hash, :config, :seconds, " NOW ")";
/* Winners serve nearby problems and other drivers, so a wrong one goes from all of the family's. */
static const char depose_winners[] =
    "DELETE FROM winners WHERE device IN (SELECT id FROM devices WHERE " THIS_MODEL ")"
    " AND config = :config AND instr(problem, substr(:problem, 1, instr(:problem, ' '))) = 1";
/* clang-format on */

static vkern_status execute(db_writer *writer, const char *sql) {
    if (sqlite3_exec(writer->db, sql, NULL, NULL, NULL) != SQLITE_OK)
        return db_fail(writer->db, writer->path);
    return VKERN_OK;
}

static vkern_status end_transaction(db_writer *writer, vkern_status status) {
    if (status == VKERN_OK)
        status = execute(writer, "COMMIT");
    if (status != VKERN_OK)
        sqlite3_exec(writer->db, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

static vkern_status check_soundness(sqlite3 *db, const char *path) {
    const char *const statements[] = {insert_device, insert_measurement, insert_winner};
    for (size_t i = 0; i < sizeof statements / sizeof *statements; i++) {
        sqlite3_stmt *fits_the_tables = db_prepare(db, statements[i], NULL);
        if (!fits_the_tables)
            return db_fail(db, path);
        sqlite3_finalize(fits_the_tables);
    }
    sqlite3_stmt *check = db_prepare(db, "PRAGMA quick_check(1)", NULL);
    const char *finding = check && sqlite3_step(check) == SQLITE_ROW
                              ? (const char *)sqlite3_column_text(check, 0)
                              : NULL;
    vkern_status status = finding ? VKERN_OK : db_fail(db, path);
    if (finding && strcmp(finding, "ok") != 0) {
        const char *last_line = strrchr(finding, '\n');
        status = FAIL(VKERN_ERROR_DATABASE, "the profile database %s is damaged (%s)", path,
                      last_line ? last_line + 1 : finding);
    }
    sqlite3_finalize(check);
    return status;
}

/* Read-only, because even opening another program's file for writing can change it. */
static vkern_status inspect_existing(const char *path) {
    sqlite3 *db = NULL;
    bool is_blank = false;
    vkern_status status = db_open_to_read(path, WRITE_BUSY_MILLISECONDS, &db, &is_blank);
    if (status == VKERN_OK && !is_blank)
        status = check_soundness(db, path);
    sqlite3_close(db);
    return status;
}

static vkern_status create_or_probe(db_writer *writer) {
    bool is_blank = false;
    TRY(db_identify(writer->db, writer->path, &is_blank));
    if (is_blank)
        return execute(writer, schema);
    /* A write that is taken back finds a read-only file or folder before any time is spent. */
    return execute(writer, "PRAGMA user_version = " TEXT_OF(DB_FORMAT_VERSION) "; ROLLBACK; BEGIN");
}

static vkern_status connect_writer(db_writer *writer) {
    const char *path = writer->path;
    TRY(os_path_kind_of(path) == OS_PATH_MISSING ? os_make_parent_folders(path)
                                                 : inspect_existing(path));
    TRY(db_connect(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, WRITE_BUSY_MILLISECONDS,
                   &writer->db));
    TRY(execute(writer, "BEGIN IMMEDIATE"));
    return end_transaction(writer, create_or_probe(writer));
}

vkern_status db_writer_open(const char *path, db_writer **writer) {
    db_writer *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    made->path = text_format("%s", path);
    const vkern_status status = made->path ? connect_writer(made) : FAIL_HOST_MEMORY();
    if (status == VKERN_OK)
        *writer = made;
    else
        db_writer_close(made);
    return status;
}

void db_writer_close(db_writer *writer) {
    if (!writer)
        return;
    sqlite3_close(writer->db);
    free(writer->path);
    free(writer);
}

static vkern_status execute_on(db_writer *writer, const char *sql, const db_measurement *row) {
    static const char *const verdicts[] = {
        [VERDICT_RIGHT] = "right", [VERDICT_WRONG] = "wrong", [VERDICT_FAILED] = "failed"};
    sqlite3_stmt *statement = db_prepare(writer->db, sql, row->device);
    if (!statement)
        return db_fail(writer->db, writer->path);
    char hash[17];
    snprintf(hash, sizeof hash, "%016" PRIx64, row->shader_hash);
    db_bind_text(statement, ":shader_hash", hash);
    db_bind_text(statement, ":problem", row->problem);
    db_bind_text(statement, ":config", row->config);
    db_bind_text(statement, ":verdict", verdicts[row->verdict]);
    db_bind_number(statement, ":seconds", row->seconds); /* SQLite stores NaN as NULL. */
    db_bind_number(statement, ":error", row->error);
    const vkern_status status =
        sqlite3_step(statement) == SQLITE_DONE ? VKERN_OK : db_fail(writer->db, writer->path);
    sqlite3_finalize(statement);
    return status;
}

static vkern_status store(db_writer *writer, const db_measurement *row, const char *consequence) {
    TRY(execute(writer, "BEGIN IMMEDIATE"));
    vkern_status status = execute_on(writer, insert_device, row);
    if (status == VKERN_OK)
        status = execute_on(writer, insert_measurement, row);
    if (status == VKERN_OK && consequence)
        status = execute_on(writer, consequence, row);
    return end_transaction(writer, status);
}

vkern_status db_store_measurement(db_writer *writer, const db_measurement *measurement) {
    return store(writer, measurement,
                 measurement->verdict == VERDICT_WRONG ? depose_winners : NULL);
}

vkern_status db_store_winner(db_writer *writer, const db_measurement *measurement) {
    return store(writer, measurement, insert_winner);
}
