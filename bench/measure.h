/* What vkbench measures. docs/benchmarks.md gives the method. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "device/device.h"

typedef struct row {
    const problem *problem;
    selection chosen;
    problem_cost cost;
    double seconds, fallback_seconds;
    double error;
} row;

/* Checks and times what selection picks, and the fallback. A wrong result is a failure. */
vkern_status measure_row(vkern_device *device, const problem *problem, row *result);

/* Bytes read and written per second by a large copy: the yardstick for the rows. */
vkern_status measure_copy_bandwidth(vkern_device *device, double *bytes_per_second);

/* By the host's clock, through the public calls. */
typedef struct latency {
    double chained_call_seconds, call_and_wait_seconds;
} latency;

vkern_status measure_latency(vkern_device *device, latency *result);

enum { HOST_ADD_ELEMENTS = 100000000 };

/* a + b, with the arrays already in the memory of each side. */
typedef struct host_comparison {
    double device_seconds, host_seconds;
    int host_threads;
} host_comparison;

vkern_status measure_host_add(vkern_device *device, host_comparison *result);

#endif
