/* A run: one document of results, from vkbench or from the peers. docs/measuring.md gives the
 * fields. Its text is untrusted. */
#ifndef BENCH_RUNS_RUN_H
#define BENCH_RUNS_RUN_H

#include "base/json.h"
#include "bench/output/answer.h"

enum { RESULTS_FORMAT = 1, MAX_RUNS = 64 };

/* A number that the document lacks is NaN, and a text is "". */
typedef struct run_row {
    const cJSON *json;
    const char *problem, *source;
    double seconds, fallback_seconds, gbytes_per_s, gflops, error, spread, share_of_ceiling;
} run_row;

typedef struct run {
    const char *origin; /* as the user named it; NULL while it is measured */
    cJSON *document;
    const char *library, *version, *device, *driver, *date, *label;
    LIST_OF(run_row) rows;
    table places; /* from a problem to its row's number */
} run;

/* run.c. A run starts from zeros, and is released after a failure too. */

/* Takes the document, and refuses one that is no run. */
vkern_status run_adopt(run *to, cJSON *document);

/* For an item that was added to the document's results since. */
vkern_status run_add_row(run *to, const cJSON *item);

vkern_status run_parse(const char *text, run *read);
void run_release(run *run);

static inline bool run_is_a_peers(const run *of) {
    return *of->library && strcmp(of->library, "vkern") != 0;
}

/* NULL if it has none. */
const run_row *run_find(const run *run, const char *problem);

/* "no" if the figure was unsteady, "clock" if the clock was, else "yes", or "-" if unknown. */
const char *steadiness_of(const cJSON *figure);

/* The fields that each document of a device begins with. NULL without memory. */
cJSON *run_begin_document(const gpu_info *gpu);

/* store.c */

typedef struct run_set {
    size_t count;
    run of[MAX_RUNS];
} run_set;

typedef int (*runs_user)(const request *request, const run_set *runs);

/* Reads the runs that the request names, saves them if it says so, and passes them on. */
int with_runs(const request *request, runs_user use);

/* With NULL, it only finds out whether a run could be saved. */
vkern_status run_save(const request *request, const run *run);

/* show.c */

void run_print(printer *to, const run *run);
answer run_answer(const run *run);

/* Three cells: spread, samples and steadiness. */
void sheet_add_sampling(sheet *to, const cJSON *figure);

/* run_print in parts, for a terminal that shows each row as soon as it is known. */
void run_print_head(printer *to, const run *run);
sheet row_sheet(int problem_width);
void row_sheet_add(sheet *to, const run_row *row);
void run_print_foot(printer *to, const run *run);

#endif
