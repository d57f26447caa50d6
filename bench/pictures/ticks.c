/* Ranges and ticks. gnuplot's own leave a short logarithmic axis nearly bare. */
#include "bench/pictures/picture.h"

#include "base/numbers.h"
#include <math.h>

enum { MOST_TICKS = 12 };

typedef struct ticks {
    long_text *out;
    double least, most;
    int count;
} ticks;

static void put_tick(ticks *to, double value, const char *label) {
    if (value >= to->least && value <= to->most)
        put(to->out, "%s'%s' %.9g", to->count++ ? ", " : "", label, value);
}

static void put_decades(ticks *to) {
    /* Within a decade. The shorter the axis, the more of them it gets. */
    static const struct {
        double step, below_decades;
    } steps[] = {{1, INFINITY}, {1.1, 0.5}, {1.2, 0.5}, {1.35, 0.5}, {1.5, 1.6},
                 {1.75, 0.5},   {2, 3.5},   {2.5, 0.5}, {3, 1.6},    {4, 0.5},
                 {5, 3.5},      {6, 0.5},   {7, 1.6},   {8, 0.5},    {9, 0.5}};
    const double decades = log10(to->most / to->least);
    const int stride = 1 + (int)(decades / MOST_TICKS);
    for (int power = (int)floor(log10(to->least)); power <= log10(to->most); power += stride)
        for (size_t i = 0; i < COUNT_OF(steps); i++) {
            const double step = steps[i].step;
            if (decades >= steps[i].below_decades)
                continue;
            short_text label = {""};
            if (to->least < 1e-4 || to->most > 1e7)
                text_append(label.text, sizeof label.text, "%ge%d", step, power);
            else
                text_append(label.text, sizeof label.text, "%.8g", step * pow(10, power));
            put_tick(to, step * pow(10, power), label.text);
        }
}

static void put_doublings(ticks *to) {
    static const char *const prefixes[] = {"", "Ki", "Mi", "Gi", "Ti"};
    const int stride = 1 + (int)(log2(to->most / to->least) / MOST_TICKS);
    for (int power = (int)floor(log2(to->least) / stride) * stride; power <= log2(to->most);
         power += stride) {
        const int prefix = to->most < 20000 ? 0 : CLAMP(power / 10, 0, (int)COUNT_OF(prefixes) - 1);
        short_text label = {""};
        text_append(label.text, sizeof label.text, "%g%s", ldexp(1, power - 10 * prefix),
                    prefixes[prefix]);
        put_tick(to, ldexp(1, power), label.text);
    }
}

static void put_logarithmic(const axis *of, char letter, long_text *out) {
    const double span = of->most / of->least;
    const double margin = MAX(pow(span, 0.04), sqrt(1.4 / span));
    ticks ticks = {out, of->least / margin, of->most * margin, 0};
    put(out, "set logscale %c\nset %crange [%.9g:%.9g]\nset %ctics (", letter, letter, ticks.least,
        ticks.most, letter);
    if (of->scale == SCALE_DOUBLINGS && span >= 4)
        put_doublings(&ticks);
    else
        put_decades(&ticks);
    put(out, ")\n");
}

void axis_put_script(const axis *of, char letter, long_text *out) {
    if (of->title) {
        put(out, "set %clabel ", letter);
        put_escaped(out, IN_GNUPLOT, of->title);
        put(out, "\n");
    }
    if (of->scale == SCALE_ROWS)
        put(out, "set yrange [%.1f:-0.7]\nset ytics scale 0 ('' -1)\n", round(of->most) + 0.7);
    else if (of->scale == SCALE_FROM_ZERO)
        put(out, "set %crange [0:%.9g]\n", letter, of->most > 0 ? 1.05 * of->most : 1);
    else
        put_logarithmic(of, letter, out);
}
