/* vktune export, import and merge: moving rows between profiles. */
#include "base/json.h"
#include "db/json.h"
#include "os/file.h"
#include "tuner/survey.h"
#include <math.h>
#include <stdio.h>

#define MAX_JSON_BYTES (256 * MIB)

static bool is_database(const char *path) {
    return os_file_starts_with(path, "SQLite format 3");
}

static vkern_status export_row(void *document, const surveyed *found) {
    return db_json_add(document, found->row);
}

static const char *path_of_export(const request *request) {
    return request->file_count ? request->files[0] : "-";
}

bool may_export_to(const request *request) {
    const char *path = path_of_export(request);
    const bool is_refused = is_database(path);
    if (is_refused)
        command_say(request->command,
                    "%s is a database, and export would overwrite it; to read it, give it as --db",
                    path);
    return !is_refused;
}

int export_rows(const request *request, bool only_winners) {
    if (!may_export_to(request))
        return EXIT_FAILED;
    cJSON *document = db_json_create();
    vkern_status status = document ? VKERN_OK : FAIL_HOST_MEMORY();
    if (status == VKERN_OK)
        status = survey_profile(request, NULL, only_winners, export_row, document);
    if (status == VKERN_OK)
        status = command_write_json(document, path_of_export(request));
    cJSON_Delete(document);
    return status == VKERN_OK ? EXIT_DONE : command_fail(request->command);
}

int export_profile(const request *request) {
    return export_rows(request, option_of(request, OPTION_WINNERS));
}

typedef struct source {
    const char *path;
    cJSON *document; /* NULL for a database */
} source;

typedef struct merger {
    const family *const *families;
    db_writer *writer;        /* NULL while the sources are only tried out */
    size_t read[2], taken[2]; /* measurements, and winners */
} merger;

static vkern_status find_merit(void *context, const db_row *winner, db_merit *merit) {
    problem *parsed = NULL;
    TRY(db_forgive(problem_parse(((merger *)context)->families, winner->problem, &parsed)));
    surveyed found = {.row = winner, .problem = parsed};
    const vkern_status status = find_standing(&found);
    free(parsed);
    *merit = found.standing == STANDING_INVALID   ? MERIT_INVALID
             : found.standing == STANDING_UNKNOWN ? MERIT_UNKNOWN
             : is_stale(found.standing)           ? MERIT_STALE
                                                  : MERIT_CURRENT;
    return status;
}

static vkern_status merge_row(void *context, const db_row *read) {
    merger *merger = context;
    if (!merger->writer)
        return VKERN_OK;
    db_row row = *read;
    const family *const *family = merger->families;
    while (*family && !family_owns_text(*family, row.problem))
        family++;
    config config;
    config_json json;
    const vkern_status reading =
        *family ? config_read_json(*family, row.config, &config) : VKERN_ERROR_ARGUMENT;
    TRY(db_forgive(reading));
    if (reading == VKERN_OK) {
        /* Rows are keyed by their text, so keys that a JSON tool has sorted go back in order. */
        json = config_print_json(*family, &config);
        row.config = strlen(json.text) == strlen(row.config) ? json.text : row.config;
    }
    bool is_taken = false;
    TRY(db_merge(merger->writer, &row, &is_taken));
    merger->read[row.is_winner]++;
    merger->taken[row.is_winner] += is_taken;
    return VKERN_OK;
}

static vkern_status scan_source(const source *source, merger *merger) {
    if (!source->document)
        return db_scan_file(source->path, READING_PATIENCE_SECONDS, (db_scope){0}, merge_row,
                            merger);
    const vkern_status status = db_scan_json(source->document, merge_row, merger);
    return status == VKERN_ERROR_DATABASE ? status : error_in(source->path, status);
}

static vkern_status open_source(const char *path, source *opened) {
    *opened = (source){.path = path};
    if (!is_database(path)) {
        char *text = NULL;
        TRY(os_read_text(strcmp(path, "-") == 0 ? "/dev/stdin" : path, MAX_JSON_BYTES, &text));
        const vkern_status status = error_in(path, json_parse(text, &opened->document));
        free(text);
        TRY(status);
    }
    return scan_source(opened, &(merger){0});
}

static vkern_status merge_rows(const request *request, const source *sources, merger *merger) {
    /* A pattern such as *.db may well name the database itself. */
    for (int i = 0; i < request->file_count; i++)
        if (!os_same_file(sources[i].path, request->database))
            TRY(scan_source(&sources[i], merger));
    return db_elect(merger->writer, find_merit, merger, &merger->taken[1]);
}

/* All or nothing, and one commit: many in a row would starve the programs that read. */
static vkern_status merge_sources(const request *request, const source *sources, merger *merger) {
    TRY(db_writer_open(request->database, INFINITY, &merger->writer));
    TRY(db_begin(merger->writer));
    return db_end(merger->writer, merge_rows(request, sources, merger));
}

int merge_profiles(const request *request) {
    source *sources = calloc((size_t)request->file_count, sizeof *sources);
    merger merger = {.families = request->command->work.families.of};
    vkern_status status = sources ? VKERN_OK : FAIL_HOST_MEMORY();
    for (int i = 0; i < request->file_count && status == VKERN_OK; i++)
        status = open_source(request->files[i], &sources[i]);
    if (status == VKERN_OK)
        status = merge_sources(request, sources, &merger);
    db_writer_close(merger.writer);
    for (int i = 0; sources && i < request->file_count; i++)
        cJSON_Delete(sources[i].document);
    free(sources);
    if (status != VKERN_OK)
        return command_fail(request->command);
    printf("%s took %zu of %zu winners and %zu of %zu measurements\n", request->database,
           merger.taken[1], merger.read[1], merger.taken[0], merger.read[0]);
    return EXIT_DONE;
}
