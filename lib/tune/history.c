#include "tune/history.h"

#include "base/instant.h"
#include "os/process.h"
#include <math.h>

typedef struct reading {
    evaluator *evaluator;
    history *history;
    bool is_afresh;
    int64_t last_trial;
} reading;

static bool is_current(const evaluator *evaluator, const db_row *row) {
    return db_kinship_of(&row->device, evaluator->tuning->gpu) == KIN_SAME_DRIVER &&
           strcmp(row->shader_hash, evaluator->shader_hash.text) == 0;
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
static bool has_time_to_try_again(const evaluator *evaluator, double stopped_after) {
    const double timeout = evaluator->tuning->settings.timeout_seconds;
    return evaluator->deadline - os_now() >
           fmin(2 * stopped_after, timeout > 0 ? timeout : PATIENCE_SECONDS);
}

static vkern_status read_row(void *context, const db_row *row) {
    reading *reading = context;
    evaluator *evaluator = reading->evaluator;
    history *history = reading->history;
    const db_verdict verdict = db_verdict_named(row->verdict);
    const bool is_right = verdict == VERDICT_RIGHT;
    timed variant = {.seconds = is_right ? row->seconds : NAN};
    const vkern_status parsed =
        config_read_json(evaluator->problem->family, row->config, &variant.config);
    if (parsed != VKERN_OK ||
        !config_is_valid(evaluator->tuning->gpu, evaluator->problem, &variant.config) ||
        (is_right && !(variant.seconds > 1e-12 && variant.seconds < 1e12)))
        return db_forgive(parsed);
    if (!is_current(evaluator, row)) {
        if (is_right && !row->is_winner)
            note_stale(history, variant);
        return VKERN_OK;
    }
    if (row->is_winner) {
        history->is_settled = instant_of(row->time) >= reading->last_trial;
        history->winner = variant;
        return VKERN_OK;
    }
    if (verdict == VERDICT_STOPPED && has_time_to_try_again(evaluator, row->seconds))
        return VKERN_OK;
    size_t place = 0;
    if (verdict == VERDICT_SUSPECT && !evaluator->tuning->settings.has_no_worker)
        return candidates_start_with(&evaluator->candidates, &variant.config, &place);
    reading->last_trial = MAX(reading->last_trial, instant_of(row->time));
    TRY(candidates_include(&evaluator->candidates, &variant.config, &place));
    candidate *known = &evaluator->candidates.list.items[place];
    known->is_put_off = verdict == VERDICT_STOPPED;
    known->was_wrong = reading->is_afresh && verdict == VERDICT_WRONG;
    if (reading->is_afresh)
        return VKERN_OK;
    evaluator->candidates.spilling_count += verdict == VERDICT_SPILLS;
    candidates_settle(&evaluator->candidates, known, variant.seconds);
    return VKERN_OK;
}

static vkern_status scan(evaluator *evaluator, db_visitor visit, void *context) {
    const db_scope scope = {.model = evaluator->tuning->gpu, .problem = evaluator->text.text};
    return db_writer_scan(evaluator->tuning->database, scope, visit, context);
}

static vkern_status forget_row(void *context, const db_row *row) {
    evaluator *evaluator = context;
    const db_verdict verdict = db_verdict_named(row->verdict);
    const bool stays = row->is_winner || !is_current(evaluator, row) || db_verdict_bars(verdict) ||
                       verdict == VERDICT_SUSPECT;
    return stays ? VKERN_OK : db_delete(evaluator->tuning->database, row);
}

vkern_status history_read(evaluator *evaluator, bool afresh, history *history) {
    *history = (struct history){0};
    if (afresh) {
        TRY(db_begin(evaluator->tuning->database));
        TRY(db_end(evaluator->tuning->database, scan(evaluator, forget_row, evaluator)));
    }
    return scan(evaluator, read_row, &(reading){evaluator, history, afresh, NO_INSTANT});
}

typedef struct inquiry {
    const evaluator *evaluator;
    config_json variant;
    bool *has_fault;
} inquiry;

static vkern_status note_fault(void *context, const db_row *row) {
    const inquiry *of = context;
    *of->has_fault |= is_current(of->evaluator, row) &&
                      strcmp(row->config, of->variant.text) == 0 &&
                      db_verdict_deposes(db_verdict_named(row->verdict));
    return VKERN_OK;
}

vkern_status history_has_fault(evaluator *evaluator, const config *variant, bool *has_fault) {
    const family *family = evaluator->problem->family;
    const fault *fault = faults_find(&evaluator->tuning->profile.faults, family, variant);
    *has_fault = fault && fault->is_wrong;
    return scan(evaluator, note_fault,
                &(inquiry){evaluator, config_print_json(family, variant), has_fault});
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
