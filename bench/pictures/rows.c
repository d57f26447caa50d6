/* Pictures with a line for each problem, or for each kind of them. */
#include "bench/pictures/gallery.h"

#include <math.h>

enum { MOST_LINES = 40 };

typedef struct tally {
    double sum_of_logs;
    int count;
} tally;

/* Spreads the dots of one line over its height, evenly however many there are. */
static double scatter(int number) {
    return 0.5 * (fmod(0.5 + number * 0.618034, 1) - 0.5);
}

static void draw_ratios_of(picture *into, const run *of, const run *base, groups *kinds,
                           tally tallies[MOST_GROUPS]) {
    for (const run_row *row = of->rows.items; row < of->rows.items + of->rows.count; row++) {
        const run_row *beside = run_find(base, row->problem);
        if (!beside)
            continue;
        const int kind = group_of(kinds, row->problem);
        const double ratio = beside->seconds / row->seconds;
        picture_point(into, ratio, kind + scatter(tallies[kind].count++), row->problem);
        tallies[kind].sum_of_logs += log(ratio);
    }
}

void draw_ratios(gallery *into) {
    const run_set *runs = into->runs;
    const run *base = base_of(runs);
    if (!base)
        return;
    picture picture = {.name = gallery_name(into, "ratios", ""),
                       .caption = "Each dot is one problem. Right of the line is a win, and left "
                                  "of it a loss.",
                       .x = {.title = "ratio of speeds: above 1 is faster", .scale = SCALE_DECADES},
                       .y = {.scale = SCALE_ROWS}};
    bool has_one_device = true;
    groups kinds = {.words = 2};
    for (size_t i = 0; i < runs->count; i++) {
        if (&runs->of[i] == base || runs->of[i].rows.count == 0)
            continue;
        has_one_device &= strcmp(runs->of[i].device, base->device) == 0;
        tally tallies[MOST_GROUPS] = {0};
        picture_series(&picture, (look){(int)i, 0, STROKE_NONE}, "%s: one problem",
                       into->legends[i].text);
        draw_ratios_of(&picture, &runs->of[i], base, &kinds, tallies);
        const int colour = timed_count(runs) == 2 ? BLACK : (int)i;
        picture_series(&picture, (look){colour, LARGE_DIAMOND, STROKE_NONE}, "%s: geometric mean",
                       into->legends[i].text);
        for (int kind = 0; kind < kinds.count; kind++)
            picture_point(&picture, exp(tallies[kind].sum_of_logs / tallies[kind].count), kind,
                          kinds.names[kind].text);
    }
    for (int kind = 0; kind < kinds.count; kind++)
        picture_name_row(&picture, kind, kinds.names[kind].text);
    picture_rule(&picture, 1);
    text_append(picture.title.text, sizeof picture.title.text, "Speed as a ratio to %.80s%s%.70s",
                into->legends[base - runs->of].text, has_one_device ? ", on " : "",
                has_one_device ? base->device : "");
    gallery_add(into, &picture);
}

typedef struct weighed_row {
    double weight; /* first, for compare_doubles */
    const run_row *row;
} weighed_row;

typedef struct choice {
    size_t count, candidates;
    weighed_row of[MOST_LINES + 1];
} choice;

/* The rows of the greatest weight above 0, heaviest first. */
static choice choose_rows(const run *from, double (*weigh)(const run_row *row)) {
    choice chosen = {0};
    for (const run_row *row = from->rows.items; row < from->rows.items + from->rows.count; row++) {
        const weighed_row next = {weigh(row), row};
        if (!(next.weight > 0))
            continue;
        size_t at = chosen.count;
        for (; at > 0 && next.weight > chosen.of[at - 1].weight; at--)
            chosen.of[at] = chosen.of[at - 1];
        chosen.of[at] = next;
        chosen.candidates++;
        chosen.count = MIN(chosen.candidates, MOST_LINES);
    }
    return chosen;
}

static void finish(gallery *into, picture *picture, const char *title, size_t which,
                   const choice *chosen) {
    for (size_t i = 0; i < chosen->count; i++)
        picture_name_row(picture, (int)i, chosen->of[i].row->problem);
    picture_rule(picture, 1);
    text_append(picture->title.text, sizeof picture->title.text, "%s: %.80s", title,
                into->legends[which].text);
    if (chosen->count < chosen->candidates)
        text_append(picture->title.text, sizeof picture->title.text, ", the widest %zu of %zu",
                    chosen->count, chosen->candidates);
    gallery_add(into, picture);
}

static double change_by_tuning(const run_row *row) {
    return fabs(log(row->fallback_seconds / row->seconds));
}

void draw_tuning(gallery *into, size_t which) {
    choice chosen = choose_rows(&into->runs->of[which], change_by_tuning);
    for (weighed_row *each = chosen.of; each < chosen.of + chosen.count; each++)
        each->weight = each->row->seconds / each->row->fallback_seconds;
    qsort(chosen.of, chosen.count, sizeof *chosen.of, compare_doubles);
    picture picture = {.name = gallery_name_for(into, "tuning", which),
                       .caption = "What tuning changes, on the problems whose winner is not the "
                                  "fallback. Left of the line, the fallback was faster.",
                       .x = {.title = "speed as a ratio to the fallback", .scale = SCALE_DECADES},
                       .y = {.scale = SCALE_ROWS}};
    picture_series(&picture, (look){GREY, OPEN_MARKS, STROKE_NONE}, "fallback");
    for (size_t i = 0; i < chosen.count; i++)
        picture_point(&picture, 1, (double)i, chosen.of[i].row->problem);
    picture_series(&picture, (look){0, 0, STROKE_NONE}, "tuned");
    for (size_t i = 0; i < chosen.count; i++) {
        const run_row *row = chosen.of[i].row;
        picture_point(&picture, row->fallback_seconds / row->seconds, (double)i, row->problem);
    }
    finish(into, &picture, "Fallback against tuned", which, &chosen);
}

/* NaN if it has none. */
static double extreme_variant(const run_row *row, double (*of_two)(double, double)) {
    double extreme = NAN;
    const cJSON *each = NULL;
    cJSON_ArrayForEach(each, json_at(row->json, "variant_seconds")) {
        if (cJSON_GetNumberValue(each) > 0)
            extreme = of_two(extreme, cJSON_GetNumberValue(each));
    }
    return extreme;
}

static double range_of_variants(const run_row *row) {
    return extreme_variant(row, fmax) / extreme_variant(row, fmin);
}

void draw_variants(gallery *into, size_t which) {
    const choice chosen = choose_rows(&into->runs->of[which], range_of_variants);
    picture picture = {
        .name = gallery_name_for(into, "variants", which),
        .caption = "Each dot is a variant that vktune timed. Its search favours "
                   "those that promise well, so the whole space is slower still.",
        .x = {.title = "speed as a share of the fastest variant", .scale = SCALE_FROM_ZERO},
        .y = {.scale = SCALE_ROWS}};
    picture_series(&picture, (look){0, SMALL_DOT, STROKE_NONE}, "one variant");
    for (size_t i = 0; i < chosen.count; i++) {
        const run_row *row = chosen.of[i].row;
        const double fastest = extreme_variant(row, fmin);
        const cJSON *each = NULL;
        int number = 0;
        cJSON_ArrayForEach(each, json_at(row->json, "variant_seconds")) {
            picture_point(&picture, fastest / cJSON_GetNumberValue(each),
                          (double)i + scatter(number++), row->problem);
        }
    }
    finish(into, &picture, "The spread of the variants", which, &chosen);
}
