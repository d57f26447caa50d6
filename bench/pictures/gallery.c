#include "bench/pictures/gallery.h"

#include <stdio.h>

static bool has_name(const gallery *in, const char *name) {
    for (size_t i = 0; i < in->pictures.count; i++)
        if (strcmp(in->pictures.items[i].name.text, name) == 0)
            return true;
    return false;
}

short_text gallery_name(const gallery *in, const char *stem, const char *subject) {
    enum { LONGEST = 64 };
    short_text name = {""};
    text_append(name.text, sizeof name.text, "%s", stem);
    for (const char *at = subject; *at && strlen(name.text) < LONGEST; at++)
        if (text_is_alphanumeric(*at))
            text_append(name.text, sizeof name.text, "%s%c",
                        at == subject || !text_is_alphanumeric(at[-1]) ? "-" : "", text_lower(*at));
    const size_t length = strlen(name.text);
    for (int number = 2; has_name(in, name.text); number++)
        snprintf(name.text + length, sizeof name.text - length, "-%d", number);
    return name;
}

short_text gallery_name_for(const gallery *in, const char *stem, size_t which) {
    size_t alike = 0;
    for (const run *each = in->runs->of; each < in->runs->of + in->runs->count; each++)
        alike += each->rows.count > 0 && strcmp(each->library, in->runs->of[which].library) == 0;
    return gallery_name(in, stem, alike > 1 ? in->legends[which].text : "");
}

void gallery_add(gallery *to, picture *picture) {
    const bool has_points = picture->point_count > 0;
    const bool is_kept = has_points && LIST_APPEND(&to->pictures, *picture) == VKERN_OK;
    to->lacks_memory |= has_points && !is_kept;
    if (!is_kept)
        picture_release(picture);
}

int group_of(groups *in, const char *problem) {
    size_t length = 0;
    for (int word = 0; word < in->words; word++) {
        length += word > 0 && problem[length];
        length += strcspn(problem + length, " ");
    }
    short_text name = {""};
    text_append(name.text, sizeof name.text, "%.*s", (int)MIN(length, 64), problem);
    if (in->words > 1 && strstr(problem, " precision=split")) /* It runs on other units. */
        text_append(name.text, sizeof name.text, " split");
    for (int i = 0; i < in->count; i++)
        if (strcmp(in->names[i].text, name.text) == 0 || i == MOST_GROUPS - 1)
            return i;
    in->names[in->count] = in->count == MOST_GROUPS - 1 ? (short_text){"others"} : name;
    return in->count++;
}

size_t timed_count(const run_set *runs) {
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++)
        count += runs->of[i].rows.count > 0;
    return count;
}

const run *base_of(const run_set *runs) {
    if (timed_count(runs) < 2)
        return NULL;
    const run *first = NULL;
    for (const run *each = runs->of; each < runs->of + runs->count; each++) {
        if (each->rows.count == 0)
            continue;
        if (run_is_a_peers(each))
            return each;
        first = first ? first : each;
    }
    return first;
}

/* The label, or else the library, or with the device, or else the file: the first that differs. */
static problem_text legend_at(const run *of, int detail) {
    problem_text legend = {""};
    const char *name = *of->label ? of->label : of->library;
    text_append(legend.text, sizeof legend.text, "%s%s%s",
                detail == 2 || !*name ? of->origin : name, detail == 1 ? " on " : "",
                detail == 1 ? of->device : "");
    return legend;
}

static bool are_drawn_together(const run *a, const run *b) {
    return a != b && (a->rows.count > 0) == (b->rows.count > 0);
}

static problem_text legend_of(const run_set *runs, const run *of) {
    for (int detail = 0; detail < 2; detail++) {
        bool is_own = true;
        for (const run *other = runs->of; other < runs->of + runs->count; other++)
            is_own &= !are_drawn_together(of, other) ||
                      strcmp(legend_at(of, detail).text, legend_at(other, detail).text) != 0;
        if (is_own)
            return legend_at(of, detail);
    }
    return legend_at(of, 2);
}

vkern_status gallery_make(const run_set *runs, gallery **made) {
    gallery *into = *made = calloc(1, sizeof *into);
    if (!into)
        return FAIL_HOST_MEMORY();
    into->runs = runs;
    for (size_t i = 0; i < runs->count; i++)
        into->legends[i] = legend_of(runs, &runs->of[i]);
    draw_ratios(into);
    draw_sweeps(into);
    draw_loose_rows(into);
    for (size_t i = 0; i < runs->count; i++) {
        draw_roofline(into, i);
        draw_tuning(into, i);
        draw_variants(into, i);
    }
    draw_accuracy(into);
    return into->lacks_memory ? FAIL_HOST_MEMORY() : VKERN_OK;
}

void gallery_destroy(gallery *gallery) {
    if (!gallery)
        return;
    for (size_t i = 0; i < gallery->pictures.count; i++)
        picture_release(&gallery->pictures.items[i]);
    free(gallery->pictures.items);
    free(gallery);
}
