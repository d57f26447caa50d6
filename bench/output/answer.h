/* What a command has to say, as a table, as JSON, as CSV and as Markdown. */
#ifndef BENCH_OUTPUT_ANSWER_H
#define BENCH_OUTPUT_ANSWER_H

#include "bench/output/printer.h"
#include "bench/vkbench.h"

typedef struct answer {
    const cJSON *document;
    void (*describe)(printer *to, const void *subject);
    const void *subject;
    /* The CSV has a line for each item of this list, and these fields, up to a NULL. A field that
     * an item lacks comes from the document, and "a.b" is b within a. */
    const char *list;
    const char *const *fields;
} answer;

/* Unless some other form goes to standard output. */
bool answer_shows_table(const request *request);

/* Whether any form but the table is asked for. */
bool answer_has_files(const request *request);

/* Writes the forms that the options ask for, and goes on after one that fails. Returns the exit
 * status. */
int answer_write_files(const request *request, const answer *answer);

/* The same after the table. */
int answer_write(const request *request, const answer *answer);

#endif
