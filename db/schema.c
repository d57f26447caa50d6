#include "db/schema.h"

#include "db/connection.h"

/* clang-format off */
const char db_schema[] =
    "CREATE TABLE devices (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  vendor_id INTEGER NOT NULL,\n"
    "  model_id INTEGER NOT NULL,\n"
    "  name TEXT NOT NULL,\n"
    "  driver TEXT NOT NULL,\n"
    "  features TEXT NOT NULL,\n"
    "  limits TEXT NOT NULL,\n"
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
    "CREATE INDEX faults ON measurements (device, verdict) WHERE " DB_IS_FAULT ";\n"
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
    DB_SET_VERSION;

#define THIS_MODEL \
    "SELECT id FROM devices WHERE vendor_id = :vendor_id AND model_id = :model_id AND name = :name"
#define THIS_DEVICE "(" THIS_MODEL " AND driver = :driver AND features = :features)"
#define THIS_PROBLEM "device = " THIS_DEVICE " AND problem = :problem"
#define THIS_VARIANT THIS_PROBLEM " AND shader_hash = :shader_hash AND config = :config"
#define TIME "coalesce(:time, strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))"

#define PUT_MEASUREMENT \
    "INSERT OR REPLACE INTO measurements" \
    " (device, problem, shader_hash, config, verdict, seconds, error, measured_at)" \
    " SELECT " THIS_DEVICE ", :problem, :shader_hash, :config, :verdict, :seconds, :error, " TIME
#define PUT_WINNER \
    "INSERT OR REPLACE INTO winners (device, problem, shader_hash, config, seconds, tuned_at)" \
    " SELECT " THIS_DEVICE ", :problem, :shader_hash, :config, :seconds, " TIME

const char *const db_statements[STATEMENT_COUNT] = {
    [ADD_DEVICE] =
        "INSERT INTO devices (vendor_id, model_id, name, driver, features, limits)"
        " VALUES (:vendor_id, :model_id, :name, :driver, :features, :limits)"
        " ON CONFLICT (vendor_id, model_id, name, driver, features)"
        " DO UPDATE SET limits = :limits WHERE limits = '{}'",
    [REPLACE_MEASUREMENT] = PUT_MEASUREMENT,
    [REPLACE_WINNER] = PUT_WINNER,

    /* A variant that was ever wrong stays so. Otherwise the later trial counts, if it ended. */
    [MERGE_MEASUREMENT] = PUT_MEASUREMENT
        " WHERE NOT EXISTS (SELECT 1 FROM measurements WHERE " THIS_VARIANT
        "  AND (verdict = 'wrong', verdict != 'stopped', measured_at)"
        "   >= (:verdict = 'wrong', :verdict != 'stopped', :time))",

    /* Times compare only under the same shaders. */
    [MERGE_WINNER] = PUT_WINNER
        " WHERE NOT EXISTS (SELECT 1 FROM winners WHERE " THIS_PROBLEM " AND CASE"
        "  WHEN :is_invalid THEN 1"
        "  WHEN shader_hash = :shader_hash"
        "   THEN (seconds, :time, config) <= (:seconds, tuned_at, :config)"
        "  ELSE (shader_hash = :current_hash, tuned_at, shader_hash)"
        "   > (:shader_hash = :current_hash, :time, :shader_hash) END)"
        " AND NOT EXISTS (SELECT 1 FROM measurements WHERE " THIS_VARIANT
        "  AND verdict NOT IN ('right', 'stopped'))",

    [DEPOSE_HERE] = "DELETE FROM winners WHERE " THIS_VARIANT,
    [DEPOSE_STALE_TOO] =
        "DELETE FROM winners WHERE device IN (" THIS_MODEL ") AND problem = :problem"
        " AND config = :config",

    /* Winners serve nearby problems and other drivers, so a wrong one goes from all of the
     * family's. */
    [DEPOSE_EVERYWHERE] =
        "DELETE FROM winners WHERE device IN (" THIS_MODEL ") AND config = :config"
        " AND instr(problem, substr(:problem, 1, instr(:problem, ' '))) = 1",

    [DELETE_MEASUREMENT] = "DELETE FROM measurements WHERE " THIS_VARIANT,
    [DELETE_WINNER] = "DELETE FROM winners WHERE " THIS_PROBLEM,
};
/* clang-format on */
