/* How one workgroup computes transforms of a length that it can hold. */
#ifndef KERNELS_FFT_GROUP_H
#define KERNELS_FFT_GROUP_H

#include "gpu/info.h"

enum { FFT_MAX_STAGES = 5, FFT_MAX_POINTS = 32 };

typedef struct group_needs {
    int64_t length;
    int plane_rows; /* if not 0, the points are a plane of so many rows */
    int complex_bytes;
    bool loads_across, stores_across; /* neighbouring lines are neighbours in memory */
    bool convolves;                   /* a second transform follows */
    int staged_count; /* elements of a line that gather in shared memory for storing, or 0 */
    int reserved;     /* those of them that exchanges must leave alone */

    int points, lines; /* hints */
    bool ascends, by_parts;
} group_needs;

typedef struct fft_group {
    int stage_count, radices[FFT_MAX_STAGES];
    int threads, points; /* of a line, and of an invocation */
    int lines;
    bool by_parts;
    int pads[FFT_MAX_STAGES], back_pads[FFT_MAX_STAGES]; /* after each stage, each way */
    int pitch;                                           /* between lines in shared memory */
} fft_group;

typedef enum group_fitness {
    FIT_NONE,
    FIT_NARROW, /* too few lines side by side to fill the pieces in which memory moves */
    FIT_WIDE
} group_fitness;

/* The most points that an invocation can hold in the device's registers. */
int group_affordable_points(const gpu_info *gpu, int complex_bytes);

/* As near to the hints as the device allows. */
group_fitness group_fit(const gpu_info *gpu, const group_needs *needs, fft_group *group);

#endif
