#include "bench/pictures/picture.h"

#include "base/numbers.h"
#include <math.h>
#include <stdio.h>

enum { WIDTH = 1000, LONGEST_NAME = 64 };

/* Okabe and Ito's, which readers of any colour vision can tell apart. */
static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                      "#e69f00", "#56b4e9", "#000000"};

/* gnuplot's circle, square, triangles and diamond, filled and then open. */
static const int marks[] = {7, 5, 9, 11, 13, 6, 4, 8, 10, 12};

/* A name that is too long keeps both its ends, since files' names differ at the last. */
static void put_name(long_text *out, language language, const char *name, size_t longest) {
    char cut[sizeof(short_text)];
    const size_t length = strlen(name);
    size_t head = longest / 2, tail = length - MIN(length, longest / 2 - 3);
    while (length > longest && head > 0 && (name[head] & 0xc0) == 0x80)
        head--;
    while ((name[tail] & 0xc0) == 0x80)
        tail++;
    snprintf(cut, sizeof cut, "%.*s...%s", (int)head, name, name + tail);
    put_escaped(out, language, length > longest ? cut : name);
}

static void put_look(long_text *out, look look) {
    put(out, "with %s linecolor rgb '%s'",
        look.stroke == STROKE_NONE ? "points"
        : look.mark == NO_MARK     ? "lines"
                                   : "linespoints",
        look.colour == GREY ? "#707070" : colours[(size_t)look.colour % COUNT_OF(colours)]);
    if (look.stroke != STROKE_NONE)
        put(out, " linewidth %s dashtype %d", look.stroke == STROKE_SOLID ? "2" : "1.3",
            (int)look.stroke);
    if (look.mark == SMALL_DOT)
        put(out, " pointtype 7 pointsize 0.4 * dot");
    else if (look.mark == LARGE_DIAMOND)
        put(out, " pointtype 12 pointsize 2 * dot linewidth 2");
    else if (look.mark != NO_MARK)
        put(out, " pointtype %d pointsize dot", marks[(size_t)look.mark % COUNT_OF(marks)]);
}

void picture_series(picture *to, look look, const char *format, ...) {
    char title[4096];
    FORMAT_INTO(title, format);
    long_text_release(&to->next_plot);
    put_look(&to->next_plot, look);
    put(&to->next_plot, " title ");
    put_name(&to->next_plot, IN_GNUPLOT, title, LONGEST_NAME);
    to->series_is_new = true;
}

static bool has_place(const axis *on, double value) {
    return on->scale == SCALE_ROWS ||
           (value <= 1e40 && value >= (on->scale == SCALE_FROM_ZERO ? 0 : 1e-40));
}

static void widen(axis *axis, double value, bool is_first) {
    axis->least = is_first ? value : MIN(axis->least, value);
    axis->most = is_first ? value : MAX(axis->most, value);
}

void picture_point(picture *to, double x, double y, const char *remark) {
    if (!has_place(&to->x, x) || !has_place(&to->y, y))
        return;
    if (to->series_is_new) {
        put(&to->data, "%s# series %d\n", to->series_count ? "\n\n" : "", to->series_count);
        put(&to->plots, "%s'%s.dat' index %d using 1:2 ", to->series_count ? ", \\\n     " : "",
            to->name.text, to->series_count);
        put_long_text(&to->plots, &to->next_plot);
        to->series_count++;
        to->series_is_new = false;
    }
    put(&to->data, "%.9g %.9g # ", x, y);
    put_escaped(&to->data, IN_PLAIN_TEXT, remark);
    put(&to->data, "\n");
    widen(&to->x, x, to->point_count == 0);
    widen(&to->y, y, to->point_count++ == 0);
}

void picture_name_row(picture *to, int row, const char *name) {
    put(&to->additions, "set ytics add (");
    put_name(&to->additions, IN_GNUPLOT_TICK, name, LONGEST_NAME);
    put(&to->additions, " %d)\n", row);
}

void picture_rule(picture *to, double x) {
    if (to->point_count == 0)
        return;
    widen(&to->x, x, false);
    put(&to->additions,
        "set arrow from %.9g, graph 0 to %.9g, graph 1 nohead back linecolor rgb '#707070' "
        "linewidth 1.5\n",
        x, x);
}

static void put_terminals(const picture *of, bool with_png, long_text *out) {
    const int rows = (int)lround(of->y.most) + 1;
    const int height = (of->y.scale == SCALE_ROWS ? 170 + (rows > 20 ? 20 : 32) * rows : 520) +
                       12 * MIN(of->series_count, 40);
    put(out,
        "set terminal svg size %d,%d noenhanced font 'sans-serif,14' background rgb 'white'\n"
        "set output '%s.svg'\ndot = 0.65\nplot ",
        WIDTH, height, of->name.text);
    put_long_text(out, &of->plots);
    if (with_png)
        put(out,
            "\n\nterminal = strstrt(GPVAL_TERMINALS, 'pngcairo') ? 'pngcairo' : 'png'\n"
            "eval 'set terminal ' . terminal . \" size %d,%d noenhanced font 'sans,11'\"\n"
            "set output '%s.png'\ndot = 1\nreplot",
            WIDTH, height, of->name.text);
    /* Several scripts may run in one gnuplot. */
    put(out, "\nunset output\nreset\n");
}

void picture_put_script(const picture *of, bool with_png, long_text *out) {
    put(out, "# Run 'gnuplot %s.gp' in this folder.\nset encoding utf8\nset title ", of->name.text);
    put_name(out, IN_GNUPLOT, of->title.text, 110);
    put(out, "\nset key below Left reverse height 1\nset border 3 linecolor rgb '#707070'\n"
             "set tics nomirror out textcolor rgb 'black'\n"
             "set grid back linetype 1 linecolor rgb '#e4e4e4'\n");
    axis_put_script(&of->x, 'x', out);
    axis_put_script(&of->y, 'y', out);
    put_long_text(out, &of->additions);
    put(out, "\n");
    put_terminals(of, with_png, out);
}

void picture_release(picture *picture) {
    long_text_release(&picture->data);
    long_text_release(&picture->additions);
    long_text_release(&picture->plots);
    long_text_release(&picture->next_plot);
}
