/* The most that a device can do, and which of those limits binds a problem. */
#ifndef MEASURE_CEILINGS_H
#define MEASURE_CEILINGS_H

#include "measure/problems.h"

enum { CEILING_COUNT = VKERN_CEILING_CALL_AND_WAIT + 1 };

/* Results store these. */
extern const char *const ceiling_names[CEILING_COUNT];

bool ceiling_exists(const gpu_info *gpu, vkern_ceiling ceiling);

vkern_status measure_ceiling(vkern_device *device, const method *method, vkern_ceiling ceiling,
                             figure *result);

/* A bit for each ceiling that could bind the problem. */
unsigned ceilings_over(const gpu_info *gpu, const problem *problem);

typedef struct bound {
    vkern_ceiling ceiling;
    double seconds; /* that one call would take at it; 0 if none was measured */
} bound;

/* The tightest of those. Ceilings of no samples are passed over. */
bound bound_of(const gpu_info *gpu, const problem *problem, const figure ceilings[CEILING_COUNT]);

/* host.c: by the host's clock. */
vkern_status measure_transfer(gpu *gpu, const method *method, bool to_host, figure *result);
vkern_status measure_tiny_calls(vkern_device *device, const method *method, bool waits,
                                figure *result);

#endif
