#include "tune/history.h"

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

static vkern_status read_row(void *context, const db_row *row) {
    reading *reading = context;
    examiner *examiner = reading->examiner;
    history *history = reading->history;
    const bool is_right = db_verdict_named(row->verdict) == VERDICT_RIGHT;
    timed variant = {.seconds = is_right ? row->seconds : NAN};
    if (!config_from_json(examiner->problem->family, row->config, &variant.config) ||
        !config_is_valid(examiner->tuning->gpu, examiner->problem, &variant.config) ||
        (is_right && !(variant.seconds > 1e-12 && variant.seconds < 1e12)))
        return VKERN_OK;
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
    if (strcmp(row->time, reading->last_trial) > 0)
        snprintf(reading->last_trial, sizeof reading->last_trial, "%s", row->time);
    size_t place = 0;
    TRY(candidates_include(&examiner->candidates, &variant.config, &place));
    candidates_settle(&examiner->candidates, &examiner->candidates.list.items[place],
                      variant.seconds);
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

typedef struct stored_winners {
    const gpu_info *gpu;
    table hashes; /* by problem */
} stored_winners;

static vkern_status note_winner(void *context, const db_row *row) {
    stored_winners *stored = context;
    if (db_kinship_of(&row->device, stored->gpu) == KIN_SAME_DRIVER &&
        !table_insert(&stored->hashes, row->problem, strlen(row->problem), row->shader_hash,
                      strlen(row->shader_hash) + 1))
        return FAIL_HOST_MEMORY();
    return VKERN_OK;
}

vkern_status history_mark_tuned(tuning *tuning, outcome *outcomes, size_t count) {
    stored_winners stored = {.gpu = tuning->gpu};
    const vkern_status status =
        db_writer_scan(tuning->database, (db_scope){.winners_only = true, .model = tuning->gpu},
                       note_winner, &stored);
    for (size_t i = 0; i < count && stored.hashes.count > 0; i++) {
        const problem *problem = outcomes[i].problem;
        const problem_text text = problem_print(problem);
        const char *hash = table_find(&stored.hashes, text.text, strlen(text.text));
        if (hash && strcmp(hash, db_hash_text(family_shader_hash(problem->family)).text) == 0)
            outcomes[i].kind = NOT_REACHED_AGAIN;
    }
    table_clear(&stored.hashes, NULL, NULL);
    return status;
}
