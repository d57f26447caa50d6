#include "db/connection.h"

#include "base/numbers.h"
#include "os/file.h"
#include "os/process.h"
#include <stdlib.h>
#include <string.h>

const db_kind db_profiles = {"profile database", DB_APPLICATION_ID, DB_FORMAT_VERSION};

static const char *verdict_on(int code) {
    if (code == SQLITE_READONLY_ROLLBACK)
        return "was left half-written, and only who may write to it can roll that back";
    if (code == SQLITE_READONLY_DBMOVED)
        return "was moved or deleted while it was open";
    if (code == SQLITE_FULL || code == SQLITE_IOERR_WRITE || code == SQLITE_IOERR_FSYNC)
        return "cannot be written";
    switch (code & 0xff) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return "is locked by another program";
    case SQLITE_ERROR: /* Our statements are sound, so a table or a column is missing. */
    case SQLITE_CORRUPT:
        return "is damaged";
    case SQLITE_NOTADB:
        return "is damaged, or not a vkern database";
    case SQLITE_READONLY:
        return "is read-only";
    case SQLITE_CANTOPEN:
        return "cannot be opened";
    default:
        return "cannot be used";
    }
}

/* SQLite has one message for all that the system refuses, and sometimes keeps the cause. */
static short_text cause_of(sqlite3 *db) {
    const int primary = sqlite3_errcode(db), number = sqlite3_system_errno(db);
    short_text cause = {""};
    if (number == 0 || (primary != SQLITE_IOERR && primary != SQLITE_CANTOPEN))
        return cause;
    /* On Windows the number is GetLastError's, which strerror would take for another. */
    const sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    if (system && text_starts_with_folded(system->zName, "win32"))
        text_append(cause.text, sizeof cause.text, ": Windows error %d", number);
    else
        text_append(cause.text, sizeof cause.text, ": %s", strerror(number));
    return cause;
}

vkern_status db_fail(const db_kind *kind, sqlite3 *db, const char *path) {
    const int code = sqlite3_extended_errcode(db);
    if ((code & 0xff) == SQLITE_NOMEM || code == SQLITE_IOERR_NOMEM)
        return error_in(path, FAIL_HOST_MEMORY());
    return FAIL(VKERN_ERROR_DATABASE, "the %s %s %s (%s%s)", kind->name, path, verdict_on(code),
                sqlite3_errmsg(db), cause_of(db).text);
}

vkern_status db_execute(const db_kind *kind, sqlite3 *db, const char *path, const char *sql) {
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? VKERN_OK
                                                                : db_fail(kind, db, path);
}

/* SQLite's own handler sleeps ever longer, so among busy writers the unlucky would starve. */
static int wait_for_lock(void *context, int attempts) {
    db_patience *patience = context;
    const double now = os_now();
    if (attempts == 0)
        patience->waiting_since = now;
    const double waited = now - patience->waiting_since;
    if (waited > (os_interrupted() ? 1 : patience->seconds) || now > patience->give_up_at)
        return false;
    uint64_t seed = double_bits(now);
    os_sleep(1e-6 * (double)(500 + splitmix64(&seed) % 4000));
    return true;
}

vkern_status db_connect(const db_kind *kind, const char *path, int flags, db_patience *patience,
                        sqlite3 **db) {
    /* To SQLite, "", ":memory:" and "file:x" are not files. */
    const bool is_special = !path[0] || path[0] == ':' || strncmp(path, "file:", 5) == 0;
    char *plain = text_format("%s%s", is_special ? "./" : "", path);
    /* Some builds do not initialize themselves, and the program may have caches shared. */
    if (!plain || sqlite3_initialize() != SQLITE_OK) {
        free(plain);
        return FAIL_HOST_MEMORY();
    }
    const int result = sqlite3_open_v2(plain, db, flags | SQLITE_OPEN_PRIVATECACHE, NULL);
    free(plain);
    if (result != SQLITE_OK)
        return db_fail(kind, *db, path);
    sqlite3_busy_handler(*db, wait_for_lock, patience);
    /* The format has neither views nor triggers, and a stranger's could run for ever. */
    sqlite3_db_config(*db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(*db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(*db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(*db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    /* Neither reads the file. A mapped one turns an I/O error into a signal. */
    return db_execute(kind, *db, path, "PRAGMA cell_size_check = ON; PRAGMA mmap_size = 0");
}

static vkern_status check_identity(const db_kind *kind, const char *path, int32_t application,
                                   int32_t version) {
    if (application != kind->application_id)
        return FAIL(VKERN_ERROR_DATABASE, "%s is not a vkern %s: it belongs to another program",
                    path, kind->name);
    if (version != kind->version)
        return FAIL(VKERN_ERROR_DATABASE,
                    "the %s %s is %s: its format is version %d, and vkern %s reads "
                    "version %d",
                    kind->name, path, version > kind->version ? "newer than this vkern" : "damaged",
                    version, vkern_version(), kind->version);
    return VKERN_OK;
}

static int32_t big_endian(const unsigned char *bytes) {
    return (int32_t)((uint32_t)bytes[0] << 24 |
                     (uint32_t)(bytes[1] << 16 | bytes[2] << 8 | bytes[3]));
}

/* A query leaves two files beside a database with a write-ahead log, and rolling back a journal
 * rewrites the file. So such a database must first prove by its header that it is ours. Reading
 * that through SQLite keeps this process's locks intact. */
static vkern_status check_header(const db_kind *kind, sqlite3 *db, const char *path,
                                 bool only_with_a_log) {
    enum { READ_VERSION_AT = 19, WRITE_AHEAD_LOG = 2, VERSION_AT = 60, APPLICATION_AT = 68 };
    unsigned char header[APPLICATION_AT + 4];
    sqlite3_file *file = NULL;
    if (sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, &file) != SQLITE_OK ||
        !file->pMethods || file->pMethods->xRead(file, header, sizeof header, 0) != SQLITE_OK ||
        (only_with_a_log && header[READ_VERSION_AT] != WRITE_AHEAD_LOG))
        return VKERN_OK;
    return check_identity(kind, path, big_endian(header + APPLICATION_AT),
                          big_endian(header + VERSION_AT));
}

vkern_status db_identify(const db_kind *kind, sqlite3 *db, const char *path, bool *is_blank) {
    sqlite3_stmt *query =
        db_prepare(db, "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
                       " FROM pragma_application_id, pragma_user_version");
    if (!query || sqlite3_step(query) != SQLITE_ROW) {
        const vkern_status status = db_fail(kind, db, path);
        sqlite3_finalize(query);
        return status;
    }
    const int application = sqlite3_column_int(query, 0), version = sqlite3_column_int(query, 1);
    *is_blank = application == 0 && version == 0 && sqlite3_column_int(query, 2) == 0;
    sqlite3_finalize(query);
    return *is_blank ? VKERN_OK : check_identity(kind, path, application, version);
}

vkern_status db_open_to_read(const db_kind *kind, const char *path, db_patience *patience,
                             sqlite3 **db, bool *is_blank) {
    if (os_path_kind_of(path) != OS_PATH_FILE)
        return FAIL(VKERN_ERROR_DATABASE, "the %s %s is not a file that can be read", kind->name,
                    path);
    TRY(db_connect(kind, path, SQLITE_OPEN_READONLY, patience, db));
    TRY(check_header(kind, *db, path, true));
    const vkern_status status = db_identify(kind, *db, path, is_blank);
    if (status == VKERN_OK || sqlite3_extended_errcode(*db) != SQLITE_READONLY_ROLLBACK)
        return status;

    /* A writer was killed in a commit. The first read with leave to write rolls it back. */
    TRY(check_header(kind, *db, path, false));
    sqlite3_close(*db);
    *db = NULL;
    TRY(db_connect(kind, path, SQLITE_OPEN_READWRITE, patience, db));
    return db_identify(kind, *db, path, is_blank);
}

sqlite3_stmt *db_prepare(sqlite3 *db, const char *sql) {
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    return statement;
}

bool db_read_texts(sqlite3_stmt *row, int first_column, const char **const *texts) {
    for (int i = 0; texts[i]; i++) {
        const char *text = (const char *)sqlite3_column_text(row, first_column + i);
        if (!text && sqlite3_errcode(sqlite3_db_handle(row)) == SQLITE_NOMEM)
            return false;
        *texts[i] = text ? text : "";
    }
    return true;
}

bool db_bind_text(sqlite3_stmt *statement, int index, const char *text) {
    return index == 0 || sqlite3_bind_text(statement, index, text, -1, SQLITE_STATIC) == SQLITE_OK;
}
