#include "tune/suspects.h"

#include "base/json.h"
#include "db/json.h"
#include "os/file.h"
#include "os/process.h"
#include <math.h>

/* Its text is an exported profile. */
os_marker *suspects_mark(const tuning *tuning, const db_row *variants, int count,
                         double hung_after_seconds) {
    const short_text now = os_date();
    cJSON *document = db_json_create();
    bool is_whole = document != NULL;
    for (int i = 0; is_whole && i < count; i++) {
        db_row row = variants[i];
        row.verdict = db_verdict_names[VERDICT_SUSPECT];
        row.seconds = row.error = NAN;
        row.time = now.text;
        is_whole = db_json_add(document, &row) == VKERN_OK;
    }
    char *text = is_whole ? cJSON_PrintUnformatted(document) : NULL;
    os_marker *marker = NULL;
    if (text)
        os_marker_place(tuning->marker_stem, text, hung_after_seconds, &marker);
    cJSON_free(text);
    cJSON_Delete(document);
    return marker;
}

static vkern_status store_suspect(void *context, const db_row *row) {
    db_row suspect = *row;
    suspect.time = NULL;
    return db_store(((tuning *)context)->database, &suspect);
}

/* A process that died while it wrote the marker had not begun the step. */
static vkern_status read_marker(const char *text, void *tuning) {
    cJSON *document = NULL;
    vkern_status status = json_parse(text, &document);
    if (status == VKERN_OK)
        status = db_scan_json(document, store_suspect, tuning);
    cJSON_Delete(document);
    return status == VKERN_ERROR_DATABASE ? status : db_forgive(status);
}

vkern_status suspects_collect(tuning *tuning, const char *database) {
    char *path = os_absolute_path(database); /* The program may change its folder. */
    tuning->marker_stem = path ? text_format("%s-trial-", path) : NULL;
    free(path);
    return tuning->marker_stem ? os_markers_collect(tuning->marker_stem, read_marker, tuning)
                               : FAIL_HOST_MEMORY();
}
