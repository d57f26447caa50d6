#include "db/scan.h"

#include "db/connection.h"
#include "os/file.h"
#include <math.h>

static const char select_devices[] =
    "SELECT id, vendor_id, model_id, name, driver, features, limits FROM devices"
    " ORDER BY vendor_id, model_id, name, driver, features";

#define MEASUREMENTS                                                                               \
    "SELECT problem, shader_hash, config, verdict, seconds, error, measured_at FROM measurements"  \
    " WHERE device = ?1"
#define WINNERS                                                                                    \
    "SELECT problem, shader_hash, config, 'right', seconds, NULL, tuned_at FROM winners"           \
    " WHERE device = ?1"

/* Measurements and then winners; of all problems and then of one. */
static const char *const select_rows[2][2] = {
    {MEASUREMENTS " ORDER BY problem, shader_hash, config", MEASUREMENTS " AND problem = ?2"},
    {WINNERS " ORDER BY problem", WINNERS " AND problem = ?2"}};

static const char select_faults[] =
    "SELECT problem, shader_hash, config, verdict, NULL, NULL, '' FROM measurements"
    " INDEXED BY faults WHERE device = ?1 AND " DB_IS_FAULT;

typedef struct scan {
    sqlite3 *db;
    const char *path;
    db_scope scope;
    db_visitor visit;
    void *context;
} scan;

static double number_at(sqlite3_stmt *query, int column) {
    return sqlite3_column_type(query, column) == SQLITE_NULL ? NAN
                                                             : sqlite3_column_double(query, column);
}

static vkern_status scan_table(const scan *scan, int64_t id, db_row *row) {
    const char *problem = scan->scope.problem;
    const bool takes_faults = !row->is_winner && scan->scope.measurements == DB_FAULTS;
    sqlite3_stmt *query = db_prepare(
        scan->db, takes_faults ? select_faults : select_rows[row->is_winner][problem != NULL]);
    if (!query)
        return db_fail(&db_profiles, scan->db, scan->path);
    sqlite3_bind_int64(query, 1, id);
    if (problem)
        sqlite3_bind_text(query, 2, problem, -1, SQLITE_STATIC);
    vkern_status status = VKERN_OK;
    for (int step; status == VKERN_OK && (step = sqlite3_step(query)) != SQLITE_DONE;) {
        if (step != SQLITE_ROW) {
            status = db_fail(&db_profiles, scan->db, scan->path);
            break;
        }
        row->problem = db_text_at(query, 0);
        row->shader_hash = db_text_at(query, 1);
        row->config = db_text_at(query, 2);
        row->verdict = db_text_at(query, 3);
        row->seconds = number_at(query, 4);
        row->error = number_at(query, 5);
        row->time = db_text_at(query, 6);
        status = scan->visit(scan->context, row);
    }
    sqlite3_finalize(query);
    return status;
}

static vkern_status scan_device(const scan *scan, sqlite3_stmt *devices) {
    db_row row = {.device = {sqlite3_column_int64(devices, 1), sqlite3_column_int64(devices, 2),
                             db_text_at(devices, 3), db_text_at(devices, 4), db_text_at(devices, 5),
                             db_text_at(devices, 6)}};
    if (scan->scope.model && db_kinship_of(&row.device, scan->scope.model) == KIN_STRANGER)
        return VKERN_OK;
    const int64_t id = sqlite3_column_int64(devices, 0);
    if (scan->scope.measurements != DB_NONE)
        TRY(scan_table(scan, id, &row));
    row.is_winner = true;
    return scan_table(scan, id, &row);
}

/* The open query on devices holds the read lock, so the whole scan sees one state. */
vkern_status db_scan(sqlite3 *db, const char *path, db_scope scope, db_visitor visit,
                     void *context) {
    const scan scan = {db, path, scope, visit, context};
    sqlite3_stmt *devices = db_prepare(db, select_devices);
    vkern_status status = devices ? VKERN_OK : db_fail(&db_profiles, db, path);
    for (int step; status == VKERN_OK && (step = sqlite3_step(devices)) != SQLITE_DONE;)
        status = step == SQLITE_ROW ? scan_device(&scan, devices) : db_fail(&db_profiles, db, path);
    sqlite3_finalize(devices);
    return status;
}

vkern_status db_scan_file(const char *path, double patience_seconds, db_scope scope,
                          db_visitor visit, void *context) {
    if (!path)
        return FAIL(VKERN_ERROR_FILE, "the profile database is missing: none of VKERN_DB, "
                                      "XDG_DATA_HOME and HOME is set");
    if (os_path_kind_of(path) == OS_PATH_MISSING)
        return FAIL(VKERN_ERROR_FILE, "the profile database %s is missing; vktune creates it",
                    path);
    sqlite3 *db = NULL;
    bool is_blank = false;
    db_patience patience = {.seconds = patience_seconds, .give_up_at = INFINITY};
    vkern_status status = db_open_to_read(&db_profiles, path, &patience, &db, &is_blank);
    if (status == VKERN_OK && !is_blank)
        status = db_scan(db, path, scope, visit, context);
    sqlite3_close(db);
    return status;
}
