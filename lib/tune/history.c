#include "tune/history.h"

#include "os/process.h"
#include <math.h>
#include <stdio.h>

typedef struct reading {
    examiner *examiner;
    history *history;
    char last_trial[32];
} reading;

static bool is_current(const examiner *examiner, const db_row *row) {
    return db_kinship_of(&row->device, examiner->tuning->gpu) == KIN_SAME_DRIVER &&
           strcmp(row->shader_hash, examiner->shader_hash.text) == 0;
}

static void note_stale(history *history, timed variant) {
    for (int i = 0; i < history->stale_count; i++)
        if (variant.seconds < history->stale[i].seconds) {
            const timed displaced = history->stale[i];
            history->stale[i] = variant;
            variant = displaced;
        }
    if (history->stale_count < STALE_LEADERS)
        history->stale[history->stale_count++] = variant;
}

/* Twice what was too little, or enough to tell that it hangs. */
static bool has_time_to_try_again(const examiner *examiner, double stopped_after) {
    const double timeout = examiner->tuning->settings.timeout_seconds;
    return examiner->deadline - os_now() >
           fmin(2 * stopped_after, timeout > 0 ? timeout : PATIENCE_SECONDS);
}

static vkern_status read_row(void *context, const db_row *row) {
    reading *reading = context;
    examiner *examiner = reading->examiner;
    history *history = reading->history;
    const db_verdict verdict = db_verdict_named(row->verdict);
    const bool is_right = verdict == VERDICT_RIGHT;
    timed variant = {.seconds = is_right ? row->seconds : NAN};
    const vkern_status parsed =
        config_read_json(examiner->problem->family, row->config, &variant.config);
    if (parsed != VKERN_OK ||
        !config_is_valid(examiner->tuning->gpu, examiner->problem, &variant.config) ||
        (is_right && !(variant.seconds > 1e-12 && variant.seconds < 1e12)))
        return db_forgive(parsed);
    if (!is_current(examiner, row)) {
        if (is_right && !row->is_winner)
            note_stale(history, variant);
        return VKERN_OK;
    }
    if (row->is_winner) {
        history->is_settled = strcmp(row->time, reading->last_trial) >= 0;
        history->winner = variant;
        return VKERN_OK;
    }
    if (verdict == VERDICT_STOPPED && has_time_to_try_again(examiner, row->seconds))
        return VKERN_OK;
    if (strcmp(row->time, reading->last_trial) > 0)
        snprintf(reading->last_trial, sizeof reading->last_trial, "%s", row->time);
    size_t place = 0;
    TRY(candidates_include(&examiner->candidates, &variant.config, &place));
    candidate *known = &examiner->candidates.list.items[place];
    known->is_put_off = verdict == VERDICT_STOPPED;
    candidates_settle(&examiner->candidates, known, variant.seconds);
    return VKERN_OK;
}

static vkern_status scan(examiner *examiner, db_visitor visit, void *context) {
    const db_scope scope = {.model = examiner->tuning->gpu, .problem = examiner->text.text};
    return db_writer_scan(examiner->tuning->database, scope, visit, context);
}

vkern_status history_read(examiner *examiner, history *history) {
    *history = (struct history){0};
    return scan(examiner, read_row, &(reading){.examiner = examiner, .history = history});
}

static vkern_status forget_row(void *context, const db_row *row) {
    examiner *examiner = context;
    return !row->is_winner && is_current(examiner, row) ? db_delete(examiner->tuning->database, row)
                                                        : VKERN_OK;
}

vkern_status history_forget(examiner *examiner) {
    TRY(db_begin(examiner->tuning->database));
    return db_end(examiner->tuning->database, scan(examiner, forget_row, examiner));
}

typedef struct standings {
    const gpu_info *gpu;
    table kinds; /* by shader hash and problem */
} standings;

static uint64_t key_of(const char *shader_hash, const char *problem) {
    return hash_text(hash_text(0, shader_hash), problem);
}

/* Winners come after measurements, and so prevail. */
static vkern_status note_standing(void *context, const db_row *row) {
    standings *all = context;
    if (db_kinship_of(&row->device, all->gpu) != KIN_SAME_DRIVER ||
        (!row->is_winner && db_verdict_named(row->verdict) != VERDICT_STOPPED))
        return VKERN_OK;
    const uint64_t key = key_of(row->shader_hash, row->problem);
    const outcome_kind kind = row->is_winner ? NOT_REACHED_AGAIN : NOT_REACHED_SLOW;
    outcome_kind *known = table_find(&all->kinds, &key, sizeof key);
    if (known)
        *known = kind;
    return known || table_insert(&all->kinds, &key, sizeof key, &kind, sizeof kind)
               ? VKERN_OK
               : FAIL_HOST_MEMORY();
}

vkern_status history_mark_outcomes(tuning *tuning, outcome *outcomes, size_t count) {
    standings all = {.gpu = tuning->gpu};
    const db_scope scope = {.measurements = DB_FAULTS, .model = tuning->gpu};
    const vkern_status status = db_writer_scan(tuning->database, scope, note_standing, &all);
    for (size_t i = 0; i < count && all.kinds.count > 0; i++) {
        const problem *problem = outcomes[i].problem;
        const uint64_t key = key_of(db_hash_text(family_shader_hash(problem->family)).text,
                                    problem_print(problem).text);
        const outcome_kind *kind = table_find(&all.kinds, &key, sizeof key);
        outcomes[i].kind = kind ? *kind : NOT_REACHED;
    }
    table_clear(&all.kinds, NULL, NULL);
    return status;
}
