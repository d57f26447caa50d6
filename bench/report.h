/* What vkbench writes: a table, and JSON. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "base/list.h"
#include "bench/measure.h"

typedef struct report {
    const gpu_info *gpu;
    double copy_bytes_per_second;
    LIST_OF(row) rows;
    bool has_latency, has_host_add;
    latency latency;
    host_comparison host_add;
} report;

/* table.c: on standard output, a line as soon as it is known. */
void table_print_head(const report *report, int problem_width);
void table_print_row(const report *report, const row *row, int problem_width);
void table_print_notes(const report *report);
void table_print_foot(const report *report);

/* json.c: `path` is "-" for standard output. */
vkern_status json_write(const report *report, const char *path);

/* The fields that each of its documents begins with. False without memory. */
bool json_add_head(cJSON *root, const gpu_info *gpu);

#endif
