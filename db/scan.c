#include "db/scan.h"

#include "db/connection.h"
#include "os/file.h"
#include <math.h>

static const char select_devices[] =
    "SELECT id, vendor_id, model_id, name, driver, features, limits,"
    " EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'contenders') FROM devices"
    " ORDER BY vendor_id, model_id, name, driver, features";

/* clang-format off */
#define OF_ALL " WHERE device = ?1"
#define OF_ONE OF_ALL " AND problem = ?2"
#define MEASUREMENTS \
    "SELECT problem, shader_hash, config, verdict, measured_at, seconds, error, 0 FROM measurements"
#define WINNER "SELECT problem, shader_hash, config, 'right', tuned_at, seconds, NULL"
#define WINNERS WINNER ", 0 FROM winners"
#define AND_SET_ASIDE(scope) " UNION ALL " WINNER ", 1 FROM contenders" scope " AND serves"

/* Measurements, winners, and winners where there are contenders; of all problems and of one. */
static const char *const select_rows[3][2] = {
    {MEASUREMENTS OF_ALL " ORDER BY problem, shader_hash, config", MEASUREMENTS OF_ONE},
    {WINNERS OF_ALL " ORDER BY problem", WINNERS OF_ONE},
    {WINNERS OF_ALL AND_SET_ASIDE(OF_ALL) " ORDER BY problem, shader_hash",
     WINNERS OF_ONE AND_SET_ASIDE(OF_ONE)}};
/* clang-format on */

static const char select_faults[] =
    "SELECT problem, shader_hash, config, verdict, '', NULL, NULL, 0 FROM measurements"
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

static vkern_status fail(const scan *scan) {
    return db_fail(&db_profiles, scan->db, scan->path);
}

static vkern_status visit_row(const scan *scan, sqlite3_stmt *query, db_row *row) {
    if (!DB_READ_TEXTS(query, 0, &row->problem, &row->shader_hash, &row->config, &row->verdict,
                       &row->time))
        return fail(scan);
    row->seconds = number_at(query, 5);
    row->error = number_at(query, 6);
    row->is_set_aside = sqlite3_column_int(query, 7);
    return scan->visit(scan->context, row);
}

static vkern_status scan_table(const scan *scan, int64_t id, bool with_contenders, db_row *row) {
    const char *problem = scan->scope.problem;
    const bool takes_faults = !row->is_winner && scan->scope.measurements == DB_FAULTS;
    sqlite3_stmt *query = db_prepare(
        scan->db, takes_faults ? select_faults
                               : select_rows[row->is_winner + with_contenders][problem != NULL]);
    const bool is_ready = query && sqlite3_bind_int64(query, 1, id) == SQLITE_OK &&
                          (!problem || db_bind_text(query, 2, problem));
    vkern_status status = is_ready ? VKERN_OK : fail(scan);
    for (int step; status == VKERN_OK && (step = sqlite3_step(query)) != SQLITE_DONE;)
        status = step == SQLITE_ROW ? visit_row(scan, query, row) : fail(scan);
    sqlite3_finalize(query);
    return status;
}

static vkern_status scan_device(const scan *scan, sqlite3_stmt *devices) {
    db_row row = {.device = {.vendor_id = sqlite3_column_int64(devices, 1),
                             .model_id = sqlite3_column_int64(devices, 2)}};
    if (!DB_READ_TEXTS(devices, 3, &row.device.name, &row.device.driver, &row.device.features,
                       &row.device.limits))
        return fail(scan);
    if (scan->scope.model && db_kinship_of(&row.device, scan->scope.model) == KIN_STRANGER)
        return VKERN_OK;
    const int64_t id = sqlite3_column_int64(devices, 0);
    if (scan->scope.measurements != DB_NONE)
        TRY(scan_table(scan, id, false, &row));
    row.is_winner = true;
    return scan_table(scan, id, sqlite3_column_int(devices, 7), &row);
}

/* The open query on devices holds the read lock, so the whole scan sees one state. */
vkern_status db_scan(sqlite3 *db, const char *path, db_scope scope, db_visitor visit,
                     void *context) {
    const scan scan = {db, path, scope, visit, context};
    sqlite3_stmt *devices = db_prepare(db, select_devices);
    vkern_status status = devices ? VKERN_OK : fail(&scan);
    for (int step; status == VKERN_OK && (step = sqlite3_step(devices)) != SQLITE_DONE;)
        status = step == SQLITE_ROW ? scan_device(&scan, devices) : fail(&scan);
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
