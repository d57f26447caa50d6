/* Headings, lines and tables, for a terminal, in Markdown or in HTML. All text is escaped. */
#ifndef BENCH_OUTPUT_PRINTER_H
#define BENCH_OUTPUT_PRINTER_H

#include "bench/output/text.h"

typedef struct printer {
    language language;
    long_text out;
    bool has_begun; /* so the next part needs an empty line before it */
} printer;

void print_heading(printer *to, const char *format, ...) PRINTF_LIKE(2, 3);
void print_paragraph(printer *to, const char *format, ...) PRINTF_LIKE(2, 3);

typedef struct column {
    const char *title;
    int width; /* the least in a terminal; negative for one that is aligned to the left */
} column;

enum { SHEET_MAX_COLUMNS = 12 };

/* Start from the columns and zeros. */
typedef struct sheet {
    column columns[SHEET_MAX_COLUMNS]; /* up to the first without a title */
    bool goes_on;                      /* from a table that the terminal shows already */
    long_text cells;                   /* row by row, each with a zero after it */
} sheet;

void sheet_add(sheet *to, const char *format, ...) PRINTF_LIKE(2, 3);

/* A dash if the number is NaN. The format takes one double. */
void sheet_add_number(sheet *to, const char *format, double number);

/* Three significant digits at least, and never an exponent. A dash unless it is above 0. */
short_text text_of_rate(double rate);

/* Empties the sheet too. */
void print_sheet(printer *to, sheet *sheet);

#endif
