#include "db/schema.h"

#include "db/connection.h"

/* clang-format off */
#define WINNER_COLUMNS \
    "  device INTEGER NOT NULL REFERENCES devices,\n" \
    "  problem TEXT NOT NULL,\n" \
    "  shader_hash TEXT NOT NULL,\n" \
    "  config TEXT NOT NULL,\n" \
    "  seconds REAL NOT NULL,\n" \
    "  tuned_at TEXT NOT NULL,\n"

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
    WINNER_COLUMNS
    "  PRIMARY KEY (device, problem)\n"
    ") WITHOUT ROWID;\n"
    "PRAGMA application_id = " TEXT_OF(DB_APPLICATION_ID) ";\n"
    DB_SET_VERSION;

const char db_contenders[] =
    "CREATE TABLE IF NOT EXISTS contenders (\n"
    WINNER_COLUMNS
    "  serves INTEGER NOT NULL,\n"
    "  PRIMARY KEY (device, problem, shader_hash, config, seconds, tuned_at)\n"
    ") WITHOUT ROWID";

#define THIS_DEVICE \
    "(SELECT id FROM devices WHERE vendor_id = :vendor_id AND model_id = :model_id" \
    " AND name = :name AND driver = :driver AND features = :features)"
#define THIS_PROBLEM "device = " THIS_DEVICE " AND problem = :problem"
#define THIS_BUILD THIS_PROBLEM " AND shader_hash = :shader_hash"
#define THIS_VARIANT THIS_BUILD " AND config = :config"
#define TIME "coalesce(:time, strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))"
#define FAMILY_OF(problem) "substr(" problem ", 1, instr(" problem ", ' '))"
#define HAS_ENDED(verdict) verdict " NOT IN ('stopped', 'suspect')"

#define PUT_DEVICE \
    "INSERT INTO devices (vendor_id, model_id, name, driver, features, limits)" \
    " VALUES (:vendor_id, :model_id, :name, :driver, :features, :limits)" \
    " ON CONFLICT (vendor_id, model_id, name, driver, features) DO UPDATE SET limits = :limits"
#define PUT_MEASUREMENT_UNLESS(stored) \
    "INSERT OR REPLACE INTO measurements" \
    " (device, problem, shader_hash, config, verdict, seconds, error, measured_at)" \
    " SELECT " THIS_DEVICE ", :problem, :shader_hash, :config, :verdict, :seconds, :error, " TIME \
    " WHERE NOT EXISTS (SELECT 1 FROM measurements WHERE " THIS_VARIANT " AND (" stored "))"

/* A variant that was ever wrong stays so. Otherwise the later trial counts, if it ended. The rest
 * breaks every tie, so that the order of merging breaks none. */
#define WEIGHT(verdict, time, seconds, error) \
    "(" verdict " = 'wrong', " HAS_ENDED(verdict) ", instant(" time "), " verdict " != 'right', " \
    verdict ", ifnull(" seconds ", -1), ifnull(" error ", -1), " time ")"

#define WINNER "device, problem, shader_hash, config, seconds, tuned_at"
#define THIS_WINNER THIS_DEVICE ", :problem, :shader_hash, :config, :seconds, " TIME

/* A fault says nothing of another driver or of other shaders. But winners serve nearby problems,
 * so a wrong one goes from all of the family's. */
#define IS_DEPOSED \
    "device = " THIS_DEVICE " AND shader_hash = :shader_hash AND config = :config" \
    " AND (problem = :problem" \
    "  OR (:verdict = 'wrong' AND " FAMILY_OF("problem") " = " FAMILY_OF(":problem") "))"

/* The same of the row `w`, by all stored measurements. */
#define IS_FAULTY \
    "(EXISTS (SELECT 1 FROM measurements WHERE (device, problem, shader_hash, config)" \
    "  = (w.device, w.problem, w.shader_hash, w.config)" \
    "  AND verdict != 'right' AND " HAS_ENDED("verdict") ")" \
    " OR ((w.device, w.shader_hash, w.config, " FAMILY_OF("w.problem") ")" \
    "  IN (SELECT device, shader_hash, config, " FAMILY_OF("problem") " FROM measurements" \
    "   WHERE " DB_IS_FAULT " AND verdict = 'wrong')) IS TRUE)"

#define CONTENDERS "(SELECT count(*) FROM contenders WHERE device = w.device AND problem = w.problem)"

/* Merit takes time to find, and most have no rival. */
#define BEST_OF(those, within, then_by) \
    "SELECT " WINNER " FROM (SELECT w.*, row_number() OVER (PARTITION BY " within " ORDER BY" \
    "  CASE WHEN " CONTENDERS " > 1" \
    "   THEN merit(vendor_id, features, limits, problem, shader_hash, config) END DESC, " then_by \
    " ) AS place FROM contenders AS w JOIN devices ON id = device WHERE " those ") WHERE place = 1"

/* Speeds compare only under the same shaders. */
#define IS_ITS_BUILDS_BEST \
    "((" WINNER ") IN (" BEST_OF("NOT " IS_FAULTY, "device, problem, shader_hash", \
                                 "seconds, instant(tuned_at) DESC, config, tuned_at") ")) IS TRUE"

const char *const db_statements[STATEMENT_COUNT] = {
    [ADD_DEVICE] = PUT_DEVICE " WHERE limits = '{}'",
    [MERGE_DEVICE] = PUT_DEVICE " WHERE (length(:limits), :limits) > (length(limits), limits)",

    /* Most wrong variants are right on most inputs, so passing once proves little. */
    [REPLACE_MEASUREMENT] = PUT_MEASUREMENT_UNLESS(
        "(verdict = 'wrong' AND :verdict != 'wrong')"
        " OR (verdict != 'stopped' AND :verdict = 'stopped')"),
    [REPLACE_WINNER] = "INSERT OR REPLACE INTO winners (" WINNER ") SELECT " THIS_WINNER,
    [MERGE_MEASUREMENT] = PUT_MEASUREMENT_UNLESS(
        WEIGHT("verdict", "measured_at", "seconds", "error") " >= "
        WEIGHT(":verdict", ":time", ":seconds", ":error")),

    [DEPOSE_WINNER] = "DELETE FROM winners WHERE " IS_DEPOSED,
    [DEPOSE_CONTENDERS] = "DELETE FROM contenders WHERE " IS_DEPOSED,
    [DELETE_MEASUREMENT] = "DELETE FROM measurements WHERE " THIS_VARIANT,
    [DELETE_WINNER] = "DELETE FROM winners WHERE " THIS_BUILD,
    [DELETE_CONTENDERS] = "DELETE FROM contenders WHERE " THIS_BUILD,

    [SET_WINNER_ASIDE] =
        "INSERT OR REPLACE INTO contenders SELECT " WINNER ", 1 FROM winners"
        " WHERE " THIS_PROBLEM " AND shader_hash != :shader_hash",
    [ADD_CONTENDER] = "INSERT OR IGNORE INTO contenders SELECT " THIS_WINNER ", 0",

    [ENTER_WINNERS] =
        "INSERT OR REPLACE INTO contenders SELECT " WINNER ", 1 FROM winners AS w"
        " WHERE " CONTENDERS " > 0 OR " IS_FAULTY,
    [RETIRE_BEATEN] = "UPDATE contenders SET serves = 0 WHERE serves AND NOT " IS_ITS_BUILDS_BEST,
    [APPOINT_BEST] = "UPDATE contenders SET serves = 1 WHERE NOT serves AND " IS_ITS_BUILDS_BEST,
    [DELETE_FAULTY_WINNERS] = "DELETE FROM winners AS w WHERE " IS_FAULTY,
    [CROWN_BEST] =
        "INSERT OR REPLACE INTO winners (" WINNER ") "
        BEST_OF("serves", "device, problem", "instant(tuned_at) DESC, shader_hash"),
    [DELETE_CROWNED] =
        "DELETE FROM contenders WHERE serves AND (" WINNER ") IN (SELECT " WINNER " FROM winners)",
};
/* clang-format on */
