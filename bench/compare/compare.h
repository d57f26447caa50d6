/* Runs beside a base. docs/comparing.md gives the rules and the fields. */
#ifndef BENCH_COMPARE_COMPARE_H
#define BENCH_COMPARE_COMPARE_H

#include "bench/runs/run.h"

/* Compares each other run that has rows. The caller deletes *document, after a failure too. */
vkern_status comparison_make(const run_set *runs, const run *base, double threshold,
                             cJSON **document);

void comparison_print(printer *to, const cJSON *document);

#endif
