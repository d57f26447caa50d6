#include "bench/compare/compare.h"

#include <math.h>

typedef struct pair {
    const run *base, *other;
    double threshold;
    cJSON *rows, *differences;
    size_t common, faster, slower, missing, added, retuned, rewritten;
    double sum_of_logs;
} pair;

/* Another library's settings, variants and shaders are its own affair. */
static bool is_one_library(const pair *of) {
    return strcmp(of->base->library, of->other->library) == 0 || !*of->base->library ||
           !*of->other->library;
}

/* Of an object, since looking each one up takes time in the square of their count. */
enum { MOST_FIELDS = 100 };

/* cJSON's own test takes a time that doubles with each level of nested objects. */
static bool are_equal(const cJSON *a, const cJSON *b) {
    if (!a || !b)
        return a == b;
    if (!cJSON_IsObject(a) && !cJSON_IsArray(a))
        return cJSON_Compare(a, b, true);
    const int count = cJSON_GetArraySize(a);
    if (a->type != b->type || count != cJSON_GetArraySize(b))
        return false;
    for (const cJSON *ours = a->child, *theirs = b->child; ours;
         ours = ours->next, theirs = theirs->next) {
        const bool is_in_step = !ours->string || strcmp(ours->string, theirs->string) == 0;
        if ((!is_in_step && count > MOST_FIELDS) ||
            !are_equal(ours,
                       is_in_step ? theirs : cJSON_GetObjectItemCaseSensitive(b, ours->string)))
            return false;
    }
    return true;
}

/* What one of them does not record is no difference. */
static bool differ_at(const run_row *base, const run_row *other, const char *field) {
    const cJSON *ours = json_at(base->json, field), *theirs = json_at(other->json, field);
    return ours && theirs && !are_equal(ours, theirs);
}

static bool add_copy(cJSON *object, const char *name, const cJSON *value) {
    return object && cJSON_AddItemToObjectCS(
                         object, name, value ? cJSON_Duplicate(value, true) : cJSON_CreateNull());
}

static bool compare_field(pair *of, const char *path) {
    const cJSON *base = json_at(of->base->document, path);
    const cJSON *other = json_at(of->other->document, path);
    if (are_equal(base, other) || (!is_one_library(of) && (!base || !other)))
        return true;
    cJSON *difference = json_add_object(of->differences);
    return JSON_STRING(difference, "field", path) && add_copy(difference, "base", base) &&
           add_copy(difference, "run", other);
}

/* Those of `from`, less any that `done` has. So a later version's settings are compared too. */
static bool compare_settings(pair *of, const run *from, const run *done) {
    const cJSON *settings = json_at(from->document, "settings");
    const cJSON *each = cJSON_IsObject(settings) ? settings->child : NULL;
    for (int i = 0; each && i < MOST_FIELDS; each = each->next, i++) {
        short_text path = {""};
        text_append(path.text, sizeof path.text, "settings.%s", each->string);
        if (!(done && json_at(done->document, path.text)) && !compare_field(of, path.text))
            return false;
    }
    return true;
}

/* fmax passes over a spread that a run lacks. */
static double noise_of(const pair *of, double base_spread, double other_spread) {
    return fmax(of->threshold, fmax(base_spread, 0) + fmax(other_spread, 0));
}

/* If these have moved too, it is likely the device that changed, and not a kernel. */
static bool compare_ceiling(pair *of, const char *ceiling, const char *rate) {
    const cJSON *base = json_at(of->base->document, ceiling);
    const cJSON *other = json_at(of->other->document, ceiling);
    const double noise =
        noise_of(of, json_number_at(base, "spread"), json_number_at(other, "spread"));
    if (!(fabs(log(json_number_at(other, rate) / json_number_at(base, rate))) > log1p(noise)))
        return true;
    short_text path = {""};
    text_append(path.text, sizeof path.text, "%s.%s", ceiling, rate);
    return compare_field(of, path.text);
}

static bool compare_heads(pair *of) {
    static const char *const fields[] = {"library", "version", "device.name", "device.driver",
                                         "device.features"};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!compare_field(of, fields[i]))
            return false;
    return compare_settings(of, of->base, NULL) && compare_settings(of, of->other, of->base) &&
           compare_ceiling(of, "ceilings.copy", "gbytes_per_s") &&
           compare_ceiling(of, "ceilings.f32", "gflops");
}

static void add_note(short_text *notes, bool applies, const char *note) {
    if (applies)
        text_append(notes->text, sizeof notes->text, "%s%s", notes->text[0] ? ", " : "", note);
}

static bool either_is(const run_row *base, const run_row *other, const char *steadiness) {
    return strcmp(steadiness_of(base->json), steadiness) == 0 ||
           strcmp(steadiness_of(other->json), steadiness) == 0;
}

static short_text notes_on(pair *of, const run_row *base, const run_row *other) {
    const bool is_resourced =
        *base->source && *other->source && strcmp(base->source, other->source) != 0;
    const bool is_retuned =
        is_one_library(of) && (is_resourced || differ_at(base, other, "config"));
    const bool is_rewritten = differ_at(base, other, "shader_hash");
    of->retuned += is_retuned;
    of->rewritten += is_rewritten;
    short_text notes = {""};
    add_note(&notes, is_retuned, "other tuning");
    if (is_retuned && is_resourced)
        text_append(notes.text, sizeof notes.text, " (%.20s to %.20s)", base->source,
                    other->source);
    add_note(&notes, is_rewritten, "other shaders");
    add_note(&notes, either_is(base, other, "clock"), "unsteady clock");
    add_note(&notes, either_is(base, other, "no"), "unsteady");
    return notes;
}

static bool add_ratio(pair *of, cJSON *item, const run_row *base, const run_row *other) {
    const double ratio = base->seconds / other->seconds;
    const double noise = noise_of(of, base->spread, other->spread);
    const bool is_faster = ratio > 1 + noise, is_slower = 1 / ratio > 1 + noise;
    of->common++;
    of->faster += is_faster;
    of->slower += is_slower;
    of->sum_of_logs += log(ratio);
    return JSON_NUMBER(item, "ratio", ratio) && JSON_NUMBER(item, "noise", noise) &&
           JSON_STRING(item, "verdict",
                       is_faster   ? "faster"
                       : is_slower ? "slower"
                                   : "same") &&
           JSON_STRING(item, "notes", notes_on(of, base, other).text);
}

/* One of the two may be NULL. */
static bool add_row(pair *of, const char *problem, const run_row *base, const run_row *other) {
    cJSON *item = json_add_object(of->rows);
    of->missing += !other;
    of->added += !base;
    return JSON_STRING(item, "run", of->other->origin) && JSON_STRING(item, "problem", problem) &&
           (!base || JSON_NUMBER(item, "base_seconds", base->seconds)) &&
           (!other || JSON_NUMBER(item, "seconds", other->seconds)) &&
           (base && other ? add_ratio(of, item, base, other)
                          : JSON_STRING(item, "verdict", base ? "missing" : "added"));
}

static bool compare_rows(pair *of) {
    for (size_t i = 0; i < of->base->rows.count; i++) {
        const run_row *row = &of->base->rows.items[i];
        if (!add_row(of, row->problem, row, run_find(of->other, row->problem)))
            return false;
    }
    for (size_t i = 0; i < of->other->rows.count; i++) {
        const run_row *row = &of->other->rows.items[i];
        if (!run_find(of->base, row->problem) && !add_row(of, row->problem, NULL, row))
            return false;
    }
    return true;
}

static bool add_failures(cJSON *to, const char *name, const run *of) {
    const cJSON *failures = json_at(of->document, "failures");
    return failures ? add_copy(to, name, failures) : cJSON_AddArrayToObject(to, name) != NULL;
}

static bool compare_pair(pair *of, cJSON *summary) {
    if (!JSON_STRING(summary, "run", of->other->origin) || !compare_rows(of))
        return false;
    const double mean = of->common ? exp(of->sum_of_logs / (double)of->common) : NAN;
    if (!JSON_NUMBER(summary, "geometric_mean", mean) ||
        !JSON_NUMBER(summary, "common", of->common) ||
        !JSON_NUMBER(summary, "faster", of->faster) ||
        !JSON_NUMBER(summary, "slower", of->slower) ||
        !JSON_NUMBER(summary, "missing", of->missing) ||
        !JSON_NUMBER(summary, "added", of->added) ||
        !JSON_NUMBER(summary, "other_tuning", of->retuned) ||
        !JSON_NUMBER(summary, "other_shaders", of->rewritten) ||
        !add_failures(summary, "failures", of->other))
        return false;
    of->differences = cJSON_AddArrayToObject(summary, "differences");
    return of->differences && compare_heads(of);
}

vkern_status comparison_make(const run_set *runs, const run *base, double threshold,
                             cJSON **document) {
    cJSON *root = *document = cJSON_CreateObject();
    bool is_complete =
        JSON_NUMBER(root, "format", RESULTS_FORMAT) && JSON_STRING(root, "base", base->origin) &&
        JSON_NUMBER(root, "threshold", threshold) && add_failures(root, "base_failures", base);
    cJSON *summaries = cJSON_AddArrayToObject(root, "runs");
    cJSON *rows = cJSON_AddArrayToObject(root, "rows");
    for (const run *each = runs->of; each < runs->of + runs->count && is_complete; each++)
        if (each != base && json_at(each->document, "results"))
            is_complete = compare_pair(
                &(pair){.base = base, .other = each, .threshold = threshold, .rows = rows},
                json_add_object(summaries));
    return is_complete ? VKERN_OK : FAIL_HOST_MEMORY();
}
