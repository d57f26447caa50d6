#include "db/winners.h"

#include "db/connection.h"
#include "os/file.h"

/* Long enough for a tuner's commit, and short enough that a stuck lock stalls no program. */
enum { READ_BUSY_MILLISECONDS = 250 };

static const char select_winners[] =
    "SELECT problem, config FROM devices JOIN winners ON winners.device = devices.id"
    " WHERE " THIS_MODEL " AND length(problem) < 1024 AND length(config) < 1024"
    " ORDER BY problem, driver = :driver AND features = :features DESC, tuned_at DESC";

static vkern_status keep_row(sqlite3_stmt *query, db_winners *winners) {
    const char *problem = (const char *)sqlite3_column_text(query, 0);
    const char *config = (const char *)sqlite3_column_text(query, 1);
    if (!problem || !config ||
        (winners->count > 0 && strcmp(winners->items[winners->count - 1].problem, problem) == 0))
        return VKERN_OK;
    TRY(LIST_RESERVE(winners, winners->count + 1));
    db_winner *row = &winners->items[winners->count++];
    *row = (db_winner){text_format("%s", problem), text_format("%s", config)};
    return row->problem && row->config ? VKERN_OK : FAIL_HOST_MEMORY();
}

static vkern_status read_rows(sqlite3 *db, const char *path, const gpu_info *device,
                              db_winners *winners) {
    sqlite3_stmt *query = db_prepare(db, select_winners, device);
    vkern_status status = query ? VKERN_OK : db_fail(db, path);
    for (int step; status == VKERN_OK && (step = sqlite3_step(query)) != SQLITE_DONE;)
        status = step == SQLITE_ROW ? keep_row(query, winners) : db_fail(db, path);
    sqlite3_finalize(query);
    return status;
}

vkern_status db_read_winners(const char *path, const gpu_info *device, db_winners *winners) {
    if (!path)
        return FAIL(VKERN_ERROR_FILE, "the profile database is missing: none of VKERN_DB, "
                                      "XDG_DATA_HOME and HOME is set");
    if (os_path_kind_of(path) == OS_PATH_MISSING)
        return FAIL(VKERN_ERROR_FILE, "the profile database %s is missing; vktune creates it",
                    path);
    sqlite3 *db = NULL;
    bool is_blank = false;
    vkern_status status = db_open_to_read(path, READ_BUSY_MILLISECONDS, &db, &is_blank);
    if (status == VKERN_OK && !is_blank)
        status = read_rows(db, path, device, winners);
    sqlite3_close(db);
    return status;
}

void db_winners_release(db_winners *winners) {
    for (size_t i = 0; i < winners->count; i++) {
        free(winners->items[i].problem);
        free(winners->items[i].config);
    }
    free(winners->items);
    *winners = (db_winners){0};
}
