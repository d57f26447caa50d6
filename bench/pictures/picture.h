/* A picture as gnuplot takes it: a file of data, and a script that draws them. */
#ifndef BENCH_PICTURES_PICTURE_H
#define BENCH_PICTURES_PICTURE_H

#include "bench/output/text.h"

typedef enum scale {
    SCALE_FROM_ZERO,
    SCALE_DECADES,
    SCALE_DOUBLINGS,
    SCALE_ROWS /* y only: 0, 1, 2 and so on, from the top, as picture_name_row calls them */
} scale;

typedef struct axis {
    const char *title;
    scale scale;
    double least, most; /* of the points so far */
} axis;

/* Start from the first five fields and zeros. */
typedef struct picture {
    short_text name; /* of its files, without an ending */
    short_text title;
    const char *caption; /* how to read it */
    axis x, y;

    size_t point_count;
    int series_count;
    bool series_is_new;
    long_text data, additions, plots, next_plot;
} picture;

typedef enum stroke { STROKE_NONE, STROKE_SOLID, STROKE_DASHED, STROKE_DOTTED } stroke;

/* Marks from OPEN_MARKS on are the first ones again, unfilled. */
enum { OPEN_MARKS = 5, BLACK = 6, GREY = -1, NO_MARK = -1, SMALL_DOT = -2, LARGE_DIAMOND = -3 };

/* Colours and marks are numbered from 0, and come round again. */
typedef struct look {
    int colour, mark;
    stroke stroke;
} look;

/* Starts a series. One that gets no point leaves no trace. A title of "" keeps it out of the key.
 */
void picture_series(picture *to, look look, const char *format, ...) PRINTF_LIKE(3, 4);

/* Passes over a point that the scales have no place for. The remark goes beside it in the data. */
void picture_point(picture *to, double x, double y, const char *remark);

void picture_name_row(picture *to, int row, const char *name);

/* A grey line from top to bottom. */
void picture_rule(picture *to, double x);

void picture_put_script(const picture *of, bool with_png, long_text *out);
void picture_release(picture *picture);

/* ticks.c: the commands for an axis, whose letter is 'x' or 'y'. */
void axis_put_script(const axis *of, char letter, long_text *out);

#endif
