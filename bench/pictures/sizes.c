/* Throughput and error against size. */
#include "bench/pictures/gallery.h"

#include "kernels/fft/fft.h"
#include "tune/sizes.h"
#include <math.h>

typedef enum quantity { THROUGHPUT, INACCURACY } quantity;

static bool is_product(const char *problem) {
    return text_starts_with_folded(problem, "matmul");
}

static double quantity_of(quantity which, const run_row *row) {
    return which == INACCURACY        ? row->error
           : is_product(row->problem) ? row->gflops
                                      : row->gbytes_per_s;
}

/* The peers check every element, and vkern a sample. Side by side, that would flatter vkern. */
static bool is_shown(quantity which, const run *of) {
    return which == THROUGHPUT || !run_is_a_peers(of);
}

static picture begin(const gallery *in, quantity which, const char *subject, const char *size) {
    picture result = {.name = gallery_name(in, which == INACCURACY ? "error" : "size", subject),
                      .x = {.title = size, .scale = SCALE_DOUBLINGS}};
    if (which == INACCURACY) {
        result.y = (axis){.title = "largest error, as a share of a typical result",
                          .scale = SCALE_DECADES};
        result.caption = "Lower is better. The error is against float64, over a sample of the "
                         "elements. Exact results are left out.";
    } else {
        result.y =
            (axis){.title = is_product(subject) ? "Gflop/s" : "Gbytes/s", .scale = SCALE_FROM_ZERO};
        result.caption = "Higher is better.";
    }
    text_append(result.title.text, sizeof result.title.text, "%s against size: %.100s",
                which == INACCURACY ? "Error" : "Throughput", subject);
    return result;
}

static const cJSON *sweep_in(const run *run, const char *pattern) {
    const cJSON *sweep = NULL;
    int place = 0;
    cJSON_ArrayForEach(sweep, json_at(run->document, "sweeps")) {
        if (place++ == MAX_SWEEPS)
            break;
        if (strcmp(json_text_at(sweep, "pattern"), pattern) == 0)
            return sweep;
    }
    return NULL;
}

/* The peers record no sweeps, and borrow those of the first run that has one. */
static const cJSON *first_sweep(const run_set *runs, const char *pattern) {
    const cJSON *found = NULL;
    for (size_t i = 0; i < runs->count && !found; i++)
        found = sweep_in(&runs->of[i], pattern);
    return found;
}

typedef struct sized_row {
    double size; /* first, for compare_doubles */
    const run_row *row;
} sized_row;

static void draw_line(gallery *in, picture *into, quantity which, size_t number,
                      const cJSON *sweep) {
    const run *run = &in->runs->of[number];
    LIST_OF(sized_row) line = {0};
    bool is_tuned = false;
    const cJSON *point = NULL;
    cJSON_ArrayForEach(point, json_at(sweep, "points")) {
        const sized_row next = {json_number_at(point, "n"),
                                run_find(run, json_text_at(point, "problem"))};
        if (!next.row || !(next.size > 0))
            continue;
        in->lacks_memory |= LIST_APPEND(&line, next) != VKERN_OK;
        is_tuned |= fabs(next.row->fallback_seconds - next.row->seconds) > 0;
    }
    if (line.count == 0)
        return;
    qsort(line.items, line.count, sizeof *line.items, compare_doubles);
    const int colour = (int)number;
    for (int untuned = 0; untuned <= (which == THROUGHPUT && is_tuned); untuned++) {
        picture_series(into,
                       untuned ? (look){colour, NO_MARK, STROKE_DASHED}
                               : (look){colour, colour, STROKE_SOLID},
                       "%s%s", in->legends[number].text, untuned ? ", untuned" : "");
        for (const sized_row *each = line.items; each < line.items + line.count; each++) {
            const double share = untuned ? each->row->seconds / each->row->fallback_seconds : 1;
            picture_point(into, each->size, share * quantity_of(which, each->row),
                          each->row->problem);
        }
    }
    free(line.items);
}

static void draw_sweep(gallery *into, quantity which, const cJSON *sweep) {
    const char *pattern = json_text_at(sweep, "pattern");
    picture picture = begin(into, which, pattern, "N");
    for (size_t i = 0; i < into->runs->count; i++) {
        const cJSON *own = sweep_in(&into->runs->of[i], pattern);
        if (is_shown(which, &into->runs->of[i]))
            draw_line(into, &picture, which, i, own ? own : sweep);
    }
    gallery_add(into, &picture);
}

void draw_sweeps(gallery *into) {
    for (quantity which = THROUGHPUT; which <= INACCURACY; which++)
        for (size_t i = 0; i < into->runs->count; i++) {
            const cJSON *sweep = json_at(into->runs->of[i].document, "sweeps");
            sweep = sweep ? sweep->child : NULL;
            for (int place = 0; sweep && place < MAX_SWEEPS; sweep = sweep->next, place++)
                if (first_sweep(into->runs, json_text_at(sweep, "pattern")) == sweep)
                    draw_sweep(into, which, sweep);
        }
}

static const char *size_title(quantity which, const char *family) {
    if (strcmp(family, "matmul") == 0)
        return which == INACCURACY ? "K" : "cube root of M N K";
    return strcmp(family, "fft") == 0 ? "points in one transform" : "bytes moved";
}

/* NaN if the problem is a later version's. */
static double size_of(quantity which, const char *text, double bytes) {
    const bool is_transform = text_starts_with_folded(text, "fft ");
    if (!is_transform && !is_product(text))
        return bytes;
    problem *parsed = NULL;
    if (problem_parse(all_families, text, &parsed) != VKERN_OK)
        return NAN;
    const int64_t *sides = parsed->shape;
    double size = which == INACCURACY
                      ? (double)sides[2]
                      : cbrt((double)sides[0] * (double)sides[1] * (double)sides[2]);
    if (is_transform) {
        const fft_transform transform = fft_transform_of((const fft_problem *)parsed);
        size = (double)fft_transformed_points(&transform);
    }
    free(parsed);
    return size;
}

static void find_swept(gallery *in, table *swept) {
    const cJSON *sweep = NULL, *point = NULL;
    for (size_t i = 0; i < in->runs->count; i++)
        cJSON_ArrayForEach(sweep, json_at(in->runs->of[i].document, "sweeps")) {
            cJSON_ArrayForEach(point, json_at(sweep, "points")) {
                const char *problem = json_text_at(point, "problem");
                in->lacks_memory |= !table_find_or_insert(swept, problem, strlen(problem), "", 1);
            }
        }
}

/* The rows outside any sweep. Sizes alone do not order those, so no line joins them. */
typedef struct loose_rows {
    table swept;
    groups families, kinds;
} loose_rows;

static bool is_loose(const loose_rows *among, const run_row *row) {
    return !table_find(&among->swept, row->problem, strlen(row->problem));
}

static void draw_family(gallery *into, quantity which, loose_rows *loose, int family) {
    const char *name = loose->families.names[family].text;
    picture picture = begin(into, which, name, size_title(which, name));
    for (int kind = 0, mark = 0; kind < loose->kinds.count; kind++) {
        if (group_of(&loose->families, loose->kinds.names[kind].text) != family)
            continue;
        for (size_t i = 0; i < into->runs->count; i++) {
            const run *run = &into->runs->of[i];
            picture_series(&picture, (look){(int)i, mark + (i > 0 ? OPEN_MARKS : 0), STROKE_NONE},
                           "%s: %s", into->legends[i].text, loose->kinds.names[kind].text);
            for (const run_row *row = run->rows.items; row < run->rows.items + run->rows.count;
                 row++)
                if (is_shown(which, run) && is_loose(loose, row) &&
                    group_of(&loose->kinds, row->problem) == kind)
                    picture_point(
                        &picture,
                        size_of(which, row->problem, row->gbytes_per_s * 1e9 * row->seconds),
                        quantity_of(which, row), row->problem);
        }
        mark++;
    }
    /* Beside a sweep, a few rows of one size say nothing of sizes. */
    if (loose->swept.count > 0 && picture.x.most < 4 * picture.x.least)
        picture_release(&picture);
    else
        gallery_add(into, &picture);
}

void draw_loose_rows(gallery *into) {
    loose_rows loose = {.families.words = 1, .kinds.words = 2};
    find_swept(into, &loose.swept);
    for (const run *run = into->runs->of; run < into->runs->of + into->runs->count; run++)
        for (size_t i = 0; i < run->rows.count; i++)
            if (is_loose(&loose, &run->rows.items[i])) {
                group_of(&loose.families, run->rows.items[i].problem);
                group_of(&loose.kinds, run->rows.items[i].problem);
            }
    for (quantity which = THROUGHPUT; which <= INACCURACY; which++)
        for (int family = 0; family < loose.families.count; family++)
            draw_family(into, which, &loose, family);
    table_clear(&loose.swept, NULL, NULL);
}

static bool is_double(const char *transform) {
    return text_starts_with_folded(transform, "fft f64") ||
           text_starts_with_folded(transform, "fft c128");
}

static void draw_checks(picture *into, const run *of, bool in_double, const char *field) {
    const cJSON *check = NULL;
    cJSON_ArrayForEach(check, json_at(of->document, "accuracy")) {
        const char *problem = json_text_at(check, "problem");
        if (json_at(check, "l2_error") && is_double(problem) == in_double)
            picture_point(into, size_of(INACCURACY, problem, NAN), json_number_at(check, field),
                          problem);
    }
}

void draw_accuracy(gallery *into) {
    for (int in_double = 0; in_double < 2; in_double++) {
        const char *subject = in_double ? "FFTs in double precision" : "FFTs in single precision";
        picture picture = begin(into, INACCURACY, subject, size_title(INACCURACY, "fft"));
        picture.y.title = "error";
        picture.caption = "Each check passes if its largest error lies below its tolerance.";
        for (size_t i = 0, colour = 0; i < into->runs->count; i++) {
            const run *run = &into->runs->of[i];
            if (!json_at(run->document, "accuracy"))
                continue;
            picture_series(&picture, (look){GREY, SMALL_DOT, STROKE_NONE}, "%s",
                           colour ? "" : "tolerance");
            draw_checks(&picture, run, in_double, "tolerance");
            picture_series(&picture, (look){(int)colour++, SMALL_DOT, STROKE_NONE}, "%s: largest",
                           into->legends[i].text);
            draw_checks(&picture, run, in_double, "error");
            picture_series(&picture, (look){(int)colour++, SMALL_DOT, STROKE_NONE}, "%s: L2",
                           into->legends[i].text);
            draw_checks(&picture, run, in_double, "l2_error");
        }
        gallery_add(into, &picture);
    }
}
