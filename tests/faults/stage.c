#include "stage.h"

#include "base/table.h"
#include "db/writer.h"
#include "graph/device.h"
#include "kernels/registry.h"
#include "os/file.h"
#include "scene.h"
#include <math.h>

typedef struct rival {
    config fallback, found;
} rival;

static vkern_status keep_unless_fallback(void *context, const config *each) {
    rival *of = context;
    of->found = *each;
    return config_distance(each, &of->fallback) > 0 ? VKERN_ERROR_CANCELLED : VKERN_OK;
}

/* The row gets this build's shaders unless it names others, and a variant that is no fallback. */
static void store(db_writer *writer, const gpu_info *gpu, db_row row) {
    problem *parsed = NULL;
    EXPECT_OK(problem_parse(all_families, row.problem, &parsed));
    rival other = {.fallback = parsed->family->fallback(gpu, parsed)};
    EXPECT(config_for_each(gpu, parsed, CONFIGS_PROMISING, keep_unless_fallback, &other));
    const config_json json = config_print_json(parsed->family, &other.found);
    const short_text hash = db_hash_text(family_shader_hash(parsed->family));
    row.config = row.config ? row.config : json.text;
    row.shader_hash = row.shader_hash ? row.shader_hash : hash.text;
    row.verdict = row.verdict ? row.verdict : "right";
    row.seconds = row.seconds > 0 ? row.seconds : 1e-6;
    row.time = "2026-01-31T12:00:00.000Z";
    EXPECT_OK(db_store(writer, &row));
    free(parsed);
}

void stage_seed(const char *path, const char *other_gpu) {
    vkern_device *device = NULL;
    EXPECT_OK(vkern_device_open(NULL, &device));
    const gpu_info *gpu = gpu_get_info(device->gpu);
    db_identity identity;
    db_writer *writer = NULL;
    EXPECT_OK(db_identity_of(gpu, &identity));
    EXPECT_OK(db_writer_open(path, INFINITY, &writer));
    const db_row rows[] = {
        {.problem = TUNED_PROBLEM},
        {.problem = TUNED_PROBLEM, .shader_hash = "0123456789abcdef"},
        {.problem = TUNED_PROBLEM, .is_winner = true},
        {.problem = "reduce f32 4100 op=sum", .verdict = "wrong"},
        {.problem = BARRED_PROBLEM, .is_winner = true},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
        db_row row = rows[i % COUNT_OF(rows)];
        row.device = identity.device;
        row.device.name = i < COUNT_OF(rows) ? row.device.name : other_gpu;
        store(writer, gpu, row);
    }
    db_writer_close(writer);
    vkern_device_close(device);
}

void stage_write(const char *path, const void *data, size_t bytes) {
    FILE *file = fopen(path, "wb");
    EXPECT(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0);
}

void stage_copy(const char *from, const char *to) {
    char *data = NULL, journal[64] = "";
    size_t bytes = 0;
    EXPECT_OK(os_read_file(from, MIB, &data, &bytes));
    text_append(journal, sizeof journal, "%s-journal", to);
    remove(journal);
    remove(to);
    stage_write(to, data, bytes);
    free(data);
}

bool stage_exists(const char *path) {
    return os_path_kind_of(path) != OS_PATH_MISSING;
}

uint64_t stage_file_digest(const char *path) {
    if (!stage_exists(path))
        return 0;
    fault_pause();
    char *data = NULL;
    size_t bytes = 0;
    EXPECT_OK(os_read_file(path, MIB, &data, &bytes));
    const uint64_t digest = hash_bytes(1, data, bytes);
    free(data);
    fault_resume();
    return digest;
}

static int add_to_digest(void *digest, int count, char **values, char **names) {
    (void)names;
    for (int i = 0; i < count; i++)
        *(uint64_t *)digest = hash_text(*(uint64_t *)digest, values[i] ? values[i] : "NULL");
    return 0;
}

uint64_t stage_query(const char *path, const char *sql) {
    fault_pause();
    sqlite3 *db = NULL;
    uint64_t finding = 0, digest = 0;
    EXPECT(sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK);
    EXPECT(sqlite3_exec(db, "PRAGMA integrity_check", add_to_digest, &finding, NULL) == SQLITE_OK);
    EXPECT(finding == hash_text(0, "ok"));
    EXPECT(sqlite3_exec(db, sql, add_to_digest, &digest, NULL) == SQLITE_OK);
    sqlite3_close(db);
    fault_resume();
    return digest;
}
