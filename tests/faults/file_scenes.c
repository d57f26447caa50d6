/* Weights, vktune's commands on profiles, and saved runs. */
#include "scene.h"

#include "db/runs.h"
#include "stage.h"
#include "tuner/vktune.h"
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define OLD_CONTENT "what the file held before"

static uint64_t old_file;

static void set_up_old_file(const char *path) {
    stage_write(path, OLD_CONTENT, sizeof OLD_CONTENT);
    old_file = stage_file_digest(path);
}

/* A call that fails to replace a file leaves the old one. */
static vkern_status replacing(const char *path, vkern_status status) {
    EXPECT((stage_file_digest(path) == old_file) == (status != VKERN_OK));
    return status;
}

static void set_up_weights(void) {
    set_up_old_file("weights.safetensors");
}

static void play_weights(scene *s) {
    const char *path = "weights.safetensors";
    vkern_array *a = scene_reals(s, SHAPE(4, 6)), *b = scene_reals(s, SHAPE(2000));
    NEW(turned, vkern_array_transpose(a, NULL, OUT));
    CALL(vkern_weights_create(&s->held.weights));
    CALL(vkern_weights_add(s->held.weights, "turned", turned));
    CALL(vkern_weights_add(s->held.weights, "long", b));
    CALL(replacing(path, vkern_weights_save(s->held.weights, path)));
    CALL(vkern_weights_load(s->device, path, &s->held.loaded));
    scene_note_weights(s, s->held.loaded);
    CALL(vkern_fill(b, 0));
    CALL(vkern_weights_add(s->held.weights, "tied", b));
    CALL(vkern_weights_restore(path, s->held.weights));
    CALL(vkern_weights_restore_strictly(path, s->held.weights));

    CALL(vkern_array_set_trainable(a, true));
    CALL(vkern_optimizer_create(VKERN_ADAM, s->held.weights, NULL, &s->held.optimizer));
    vkern_weights *state = vkern_optimizer_state(s->held.optimizer);
    CALL(vkern_weights_save(state, path));
    CALL(vkern_weights_restore(path, state));
    scene_note_weights(s, state);
}

/* The groups and the scale change after the save, so only a whole restore brings them back. */
static void play_checkpoint(scene *s) {
    const char *path = "weights.safetensors";
    vkern_array *weight = scene_reals(s, SHAPE(6));
    EXPECT_OK(vkern_array_set_trainable(weight, true));
    CALL(vkern_weights_create(&s->held.weights));
    CALL(vkern_weights_add(s->held.weights, "weight", weight));
    CALL(vkern_optimizer_create(VKERN_SGD, s->held.weights, NULL, &s->held.optimizer));
    vkern_optimizer *optimizer = s->held.optimizer;
    vkern_group_options group = VKERN_GROUP_OPTIONS_INIT;
    group.momentum = 0.5;
    CALL(vkern_optimizer_add_group(optimizer, s->held.weights, &group));
    vkern_loss_scaling_options scaling = VKERN_LOSS_SCALING_OPTIONS_INIT;
    scaling.scale = 8;
    CALL(vkern_optimizer_scale_loss(optimizer, &scaling));
    const vkern_array *gradient = scene_reals(s, SHAPE(6));
    INTO(weight, vkern_optimizer_step(optimizer, ARRAYS(gradient)));
    CALL(replacing(path, vkern_weights_save(vkern_optimizer_state(optimizer), path)));

    group.momentum = 0.25;
    CALL(vkern_optimizer_set_group(optimizer, 0, &group));
    scaling.scale = 2;
    CALL(vkern_optimizer_scale_loss(optimizer, &scaling));
    CALL(vkern_weights_restore(path, vkern_optimizer_state(optimizer)));
    CALL(vkern_optimizer_get_group(optimizer, 0, &group));
    NEW(scale, vkern_optimizer_report(optimizer, VKERN_LOSS_SCALE, OUT));
    float restored = 0;
    CALL(vkern_array_read(scale, &restored, sizeof restored));
    EXPECT(group.momentum == 0.5 && restored == 8);
    scene_note_weights(s, vkern_optimizer_state(optimizer));
}

/* Runs one of vktune's commands here, with its standard output in a file. */
static vkern_status run_command(int (*action)(const request *), const char *database,
                                const char *file) {
    command_option options[OPTION_COUNT + 1] = {
        [OPTION_REPLAY].value = file, [OPTION_STALE].value = ""};
    command vktune = {
        .name = "vktune", .own_options = options, .work.families = family_set_built_in()};
    const request request = {
        .command = &vktune, .database = database, .files = &file, .file_count = file != NULL};
    const int saved = dup(STDOUT_FILENO), printed = creat("printed.txt", 0600);
    EXPECT(saved >= 0 && printed >= 0 && dup2(printed, STDOUT_FILENO) >= 0);
    const int exit_status = action(&request);
    EXPECT(fflush(stdout) == 0 && dup2(saved, STDOUT_FILENO) >= 0);
    close(saved);
    close(printed);
    return exit_status == EXIT_DONE ? VKERN_OK : scene_usual_failure();
}

static void note_file(scene *s, const char *path) {
    scene_note(s, &(uint64_t){stage_file_digest(path)}, sizeof(uint64_t));
}

static void note_rows(scene *s, const char *path) {
    scene_note(s, &(uint64_t){stage_query(path, ALL_ROWS)}, sizeof(uint64_t));
}

/* The other profile also has a faster winner that is invalid, and must replace none. */
static void set_up_profiles(void) {
    if (!stage_exists("seed.db")) {
        stage_seed("seed.db", "one GPU");
        stage_seed("other.db", "another GPU");
        stage_query("other.db", "UPDATE winners SET seconds = 1e-7, config = '{\"workgroup\":3}'"
                                " WHERE problem = '" TUNED_PROBLEM "'");
        EXPECT_OK(run_command(export_profile, "other.db", "other.json"));
    }
    stage_copy("seed.db", DATABASE);
    set_up_old_file("exported.json");
    remove("new/" DATABASE "-journal");
    remove("new/" DATABASE);
    remove("new");
}

static void play_export(scene *s) {
    CALL(replacing("exported.json", run_command(export_profile, DATABASE, "exported.json")));
    note_file(s, "exported.json");
}

static void play_show(scene *s) {
    CALL(run_command(show_profile, DATABASE, NULL));
    note_file(s, "printed.txt");
}

static vkern_status merge_all_or_nothing(const char *file) {
    const vkern_status status = run_command(merge_profiles, DATABASE, file);
    EXPECT((stage_query(DATABASE, ALL_ROWS) == stage_query("seed.db", ALL_ROWS)) ==
           (status != VKERN_OK));
    return status;
}

static void play_import(scene *s) {
    CALL(merge_all_or_nothing("other.json"));
    note_rows(s, DATABASE);
}

static void play_merge(scene *s) {
    CALL(merge_all_or_nothing("other.db"));
    note_rows(s, DATABASE);
}

static void play_creation(scene *s) {
    CALL(run_command(merge_profiles, "new/" DATABASE, "other.json"));
    note_rows(s, "new/" DATABASE);
}

static void play_prune(scene *s) {
    CALL(run_command(prune_profile, DATABASE, NULL));
    note_rows(s, DATABASE);
}

static void inspect_pruned(bool is_whole) {
    (void)is_whole;
    const char *current = "SELECT * FROM measurements WHERE shader_hash != '0123456789abcdef';"
                          "SELECT * FROM winners";
    EXPECT(stage_query(DATABASE, current) == stage_query("seed.db", current));
}

static void set_up_space(void) {
    char text[2048] = "size,kind,time\n";
    for (int i = 0; i < 64; i++)
        text_append(text, sizeof text, "%d,%s,%d\n", i / 2, i % 2 ? "odd" : "even",
                    i == 41 ? 1 : 2 + i * 37 % 64);
    uint16_t wide[sizeof text] = {0xfeff}; /* UTF-16, for which reading allocates too */
    for (size_t i = 0; text[i]; i++)
        wide[i + 1] = (uint16_t)text[i];
    stage_write("space.csv", wide, 2 * (strlen(text) + 1));
}

static void play_search(scene *s) {
    CALL(run_command(replay_search, NULL, "space.csv"));
    note_file(s, "printed.txt");
}

static db_run run_labelled(const char *label) {
    return (db_run){0, label, "2026-01-31T12:00:00Z", "vkern", "0.1.0", "GPU", "driver", label};
}

static void set_up_runs(void) {
    const db_run first = run_labelled("first");
    if (!stage_exists("seed.db"))
        EXPECT_OK(db_runs_add("seed.db", &first, &(int64_t){0}));
    stage_copy("seed.db", "runs.db");
}

static vkern_status keep_digest(void *digest, const db_run *run) {
    const char *const texts[] = {run->label,  run->date,   run->library, run->version,
                                 run->device, run->driver, run->document};
    *(uint64_t *)digest = (uint64_t)run->id;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *(uint64_t *)digest = hash_text(*(uint64_t *)digest, texts[i] ? texts[i] : "none");
    return VKERN_OK;
}

static void play_runs(scene *s) {
    const db_run second = run_labelled("second");
    uint64_t digests[2] = {0};
    int64_t id = 0;
    CALL(db_runs_add("runs.db", &second, &id));
    EXPECT(id == 2);
    CALL(db_runs_list("runs.db", keep_digest, &digests[0]));
    CALL(db_runs_find("runs.db", "first", keep_digest, &digests[1]));
    scene_note(s, digests, sizeof digests);
}

static void inspect_runs(bool is_whole) {
    (void)is_whole;
    const char *first = "SELECT * FROM runs WHERE id = 1";
    EXPECT(stage_query("runs.db", first) == stage_query("seed.db", first));
}

const script file_scripts[] = {
    {"weights", play_weights, false, set_up_weights, NULL},
    {"checkpoint", play_checkpoint, false, set_up_weights, NULL},
    {"export", play_export, true, set_up_profiles, NULL},
    {"show", play_show, true, set_up_profiles, NULL},
    {"import", play_import, true, set_up_profiles, NULL},
    {"merge", play_merge, true, set_up_profiles, NULL},
    {"creation", play_creation, true, set_up_profiles, NULL},
    {"prune", play_prune, true, set_up_profiles, inspect_pruned},
    {"search", play_search, true, set_up_space, NULL},
    {"runs", play_runs, true, set_up_runs, inspect_runs},
    {0},
};
