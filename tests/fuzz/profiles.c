/* Profiles: exported ones, and rows of a database as selection uses them. */
#include "base/json.h"
#include "db/json.h"
#include "fuzz.h"
#include "kernels/registry.h"
#include "select/profile.h"
#include <math.h>

/* As vktune judges a row: by the limits that are stored with it. */
static vkern_status judge_and_add(void *document, const db_row *row) {
    problem *parsed = NULL;
    gpu_info gpu;
    config config;
    if (db_read_limits(&row->device, &gpu) == VKERN_OK &&
        problem_parse(all_families, row->problem, &parsed) == VKERN_OK &&
        config_read_json(parsed->family, row->config, &config) == VKERN_OK)
        config_is_valid(&gpu, parsed, &config);
    free(parsed);
    return db_json_add(document, row);
}

/* NULL if the text is refused. */
static char *imported_and_exported(const char *text) {
    cJSON *read = NULL, *written = db_json_create();
    const bool is_taken = json_parse(text, &read) == VKERN_OK &&
                          db_scan_json(read, judge_and_add, written) == VKERN_OK;
    char *printed = is_taken ? cJSON_PrintUnformatted(written) : NULL;
    cJSON_Delete(read);
    cJSON_Delete(written);
    return printed;
}

bool fuzz_export(input from) {
    char *first = imported_and_exported(from.text);
    if (!first)
        return false;
    char *second = imported_and_exported(first);
    EXPECT(second && strcmp(first, second) == 0);
    cJSON_free(first);
    cJSON_free(second);
    return true;
}

static db_writer *database;

static void close_database(void) {
    db_writer_close(database);
}

static void open_database(void) {
    char *path = scratch_path("profiles.db");
    EXPECT_OK(db_writer_open(path, INFINITY, &database));
    EXPECT(atexit(close_database) == 0);
    free(path);
}

static vkern_status find_all_alike(void *context, const db_row *winner, db_merit *merit) {
    (void)context;
    (void)winner;
    *merit = MERIT_CURRENT;
    return VKERN_OK;
}

static void store_rows(input *from, const gpu_info *gpu, const family *family) {
    db_identity identity;
    EXPECT_OK(db_identity_of(gpu, &identity));
    const short_text hash = db_hash_text(family_shader_hash(family));
    while (*from->text) {
        db_row row = {
            .device = identity.device, .shader_hash = hash.text, .seconds = 1, .time = ""};
        const char *kind = input_cut(from, '|');
        row.problem = input_cut(from, '|');
        row.config = input_cut(from, '|');
        row.is_winner = strcmp(kind, "winner") == 0 || strcmp(kind, "stranger") == 0;
        row.device.model_id += kind[0] == 's';
        row.verdict = row.is_winner ? "right" : kind;
        bool is_taken = false;
        EXPECT_OK(db_merge(database, &row, &is_taken));
    }
    size_t taken = 0;
    EXPECT_OK(db_elect(database, find_all_alike, NULL, &taken));
}

/* WANTED, and then any number of |KIND|PROBLEM|CONFIG. A kind is winner, stranger for the winner on
 * another model, or the verdict of a measurement. */
bool fuzz_rows(input from) {
    problem *wanted = NULL;
    if (problem_parse(all_families, input_cut(&from, '|'), &wanted) != VKERN_OK)
        return false;
    if (!database)
        open_database();
    profile profile = {.gpu = mock_device(0)};
    EXPECT_OK(db_begin(database));
    store_rows(&from, profile.gpu, wanted->family);
    EXPECT_OK(profile_add_all_models(&profile, database));
    db_end(database, VKERN_ERROR_CANCELLED);

    selection_reason reason;
    config configs[4] = {profile_select(&profile, wanted, &reason).config};
    const int count = 1 + profile_suggest(&profile, wanted, configs + 1, 3);
    for (int i = 0; i < count; i++) {
        EXPECT(config_is_valid(profile.gpu, wanted, &configs[i]));
        try_variant(profile.gpu, wanted, &configs[i]);
    }
    profile_release(&profile);
    free(wanted);
    return true;
}
