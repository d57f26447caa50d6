#include "bench/output/printer.h"

#include "base/numbers.h"
#include <math.h>
#include <stdio.h>

/* A longer cell pushes the rest of its own line aside, and no other. */
enum { WIDEST_COLUMN = 120, LONGEST_TEXT = 4096 };

static void begin_part(printer *to) {
    put(&to->out, "%s", to->has_begun && to->language != IN_HTML ? "\n" : "");
    to->has_begun = true;
}

static void print_part(printer *to, const char *tag, const char *mark, const char *text) {
    begin_part(to);
    if (to->language == IN_HTML)
        put(&to->out, "<%s>", tag);
    put(&to->out, "%s", to->language == IN_MARKDOWN ? mark : "");
    put_escaped(&to->out, to->language, text);
    if (to->language == IN_HTML)
        put(&to->out, "</%s>", tag);
    put(&to->out, "\n");
}

void print_heading(printer *to, const char *format, ...) {
    char text[LONGEST_TEXT];
    FORMAT_INTO(text, format);
    print_part(to, "h2", "## ", text);
}

void print_paragraph(printer *to, const char *format, ...) {
    char text[LONGEST_TEXT];
    FORMAT_INTO(text, format);
    print_part(to, "p", "", text);
}

void sheet_add(sheet *to, const char *format, ...) {
    char text[LONGEST_TEXT];
    FORMAT_INTO(text, format);
    put_bytes(&to->cells, text, strlen(text) + 1);
}

void sheet_add_number(sheet *to, const char *format, double number) {
    if (isnan(number))
        sheet_add(to, "-");
    else
        sheet_add(to, format, number);
}

short_text text_of_rate(double rate) {
    short_text result = {"-"};
    if (rate > 0)
        snprintf(result.text, sizeof result.text, "%.*f", (rate < 100) + (rate < 10) + (rate < 1),
                 rate);
    return result;
}

static int characters_in(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += ((unsigned char)*text & 0xc0) != 0x80;
    return count;
}

typedef struct layout_of_sheet {
    const column *columns;
    int count;
    int widths[SHEET_MAX_COLUMNS];
} sheet_layout;

static sheet_layout lay_out(const sheet *sheet) {
    sheet_layout result = {.columns = sheet->columns};
    for (; result.count < SHEET_MAX_COLUMNS && sheet->columns[result.count].title; result.count++) {
        const column *each = &sheet->columns[result.count];
        result.widths[result.count] = MAX(abs(each->width), characters_in(each->title));
    }
    const char *cells = text_in(&sheet->cells);
    int at = 0;
    for (const char *cell = cells; cell < cells + sheet->cells.bytes.count;
         cell += strlen(cell) + 1) {
        const int width = characters_in(cell);
        result.widths[at] = MAX(result.widths[at], MIN(width, WIDEST_COLUMN));
        at = at + 1 < result.count ? at + 1 : 0;
    }
    return result;
}

static void print_plain_cell(long_text *out, const sheet_layout *layout, int at, const char *text) {
    const int width = characters_in(text), blanks = MAX(0, layout->widths[at] - width);
    const bool is_left = layout->columns[at].width < 0;
    put(out, "%*s", (at ? 2 : 0) + (is_left ? 0 : blanks), "");
    put_escaped(out, IN_PLAIN_TEXT, text);
    put(out, "%*s", is_left ? blanks : 0, "");
    if (at + 1 < layout->count)
        return;
    while (out->bytes.count > 0 && out->bytes.items[out->bytes.count - 1] == ' ')
        out->bytes.count--;
    put(out, "\n");
}

static void print_cell(printer *to, const sheet_layout *layout, int at, const char *tag,
                       const char *text) {
    const bool is_last = at + 1 == layout->count;
    if (to->language == IN_HTML) {
        put(&to->out, "%s<%s%s>", at ? "" : "<tr>", tag,
            layout->columns[at].width < 0 ? " class=\"words\"" : "");
        put_escaped(&to->out, IN_HTML, text);
        put(&to->out, "</%s>%s", tag, is_last ? "</tr>\n" : "");
    } else if (to->language == IN_MARKDOWN) {
        put(&to->out, "| ");
        put_escaped(&to->out, IN_MARKDOWN, text);
        put(&to->out, "%s", is_last ? " |\n" : " ");
    } else {
        print_plain_cell(&to->out, layout, at, text);
    }
}

static void print_head(printer *to, const sheet_layout *layout) {
    begin_part(to);
    put(&to->out, "%s", to->language == IN_HTML ? "<div class=\"sheet\"><table>\n" : "");
    for (int i = 0; i < layout->count; i++)
        print_cell(to, layout, i, "th", layout->columns[i].title);
    for (int i = 0; i < layout->count && to->language == IN_MARKDOWN; i++)
        put(&to->out, "|%s%s",
            layout->columns[i].width < 0 ? "---" : "--:", i + 1 == layout->count ? "|\n" : "");
}

void print_sheet(printer *to, sheet *sheet) {
    const sheet_layout layout = lay_out(sheet);
    if (!sheet->goes_on)
        print_head(to, &layout);
    const char *cells = text_in(&sheet->cells);
    int at = 0;
    for (const char *cell = cells; cell < cells + sheet->cells.bytes.count;
         cell += strlen(cell) + 1) {
        print_cell(to, &layout, at, "td", cell);
        at = at + 1 < layout.count ? at + 1 : 0;
    }
    put(&to->out, "%s", to->language == IN_HTML ? "</table></div>\n" : "");
    to->out.lacks_memory |= sheet->cells.lacks_memory;
    long_text_release(&sheet->cells);
}
