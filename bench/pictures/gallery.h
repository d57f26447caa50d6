/* The pictures that some runs give. docs/comparing.md lists them. */
#ifndef BENCH_PICTURES_GALLERY_H
#define BENCH_PICTURES_GALLERY_H

#include "bench/pictures/picture.h"
#include "bench/runs/run.h"

typedef struct gallery {
    const run_set *runs;
    problem_text legends[MAX_RUNS]; /* what tells each run from the others */
    LIST_OF(picture) pictures;
    bool lacks_memory;
} gallery;

/* gallery.c. The caller destroys *made, after a failure too. */
vkern_status gallery_make(const run_set *runs, gallery **made);
void gallery_destroy(gallery *gallery);

/* How many have rows. */
size_t timed_count(const run_set *runs);

/* What ratios are to: the first run of another library than vkern, or else the first. NULL unless
 * two have rows. */
const run *base_of(const run_set *runs);

/* A file's name that is safe anywhere, and that no picture has yet. */
short_text gallery_name(const gallery *in, const char *stem, const char *subject);

/* For a picture of one run: with its legend, if another run could have the same picture. */
short_text gallery_name_for(const gallery *in, const char *stem, size_t which);

/* Takes the picture, and drops it if it has no points. */
void gallery_add(gallery *to, picture *picture);

enum { MOST_GROUPS = 48 };

/* Problems by their first words, in order of appearance. The last group takes all that are left. */
typedef struct groups {
    int words, count;
    short_text names[MOST_GROUPS];
} groups;

int group_of(groups *in, const char *problem);

/* sizes.c */
void draw_sweeps(gallery *into);
void draw_loose_rows(gallery *into);
void draw_accuracy(gallery *into);

/* rows.c */
void draw_ratios(gallery *into);
void draw_tuning(gallery *into, size_t which);
void draw_variants(gallery *into, size_t which);

/* roofline.c */
void draw_roofline(gallery *into, size_t which);

/* gnuplot.c. Writes each picture's data and script into the folder, and has gnuplot draw them. That
 * it is missing is no failure: it leaves *is_drawn false, and the reason as the latest error. */
vkern_status gallery_draw(const gallery *of, const char *folder, bool with_png, bool *is_drawn);

void say_what_is_undrawn(const command *command, const char *folder);

/* For the caller to free; NULL without memory. */
char *picture_path(const char *folder, const picture *of, const char *ending);

#endif
