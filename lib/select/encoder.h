/* Builds one job out of problems, each in the configuration that selection picks. It touches no
 * memory. kernels/map/map.h has the copies that views may need. */
#ifndef SELECT_ENCODER_H
#define SELECT_ENCODER_H

#include "select/selector.h"
#include "select/view.h"

typedef struct encoder {
    gpu *gpu;
    const gpu_info *info; /* what configurations are chosen and recorded for */
    selector *selector;
    bool spares_memory; /* whatever that costs in speed */
    bool only_guesses;  /* It takes first choices, and has nothing compiled. */
    gpu_job job;
    int redirected_count;
    struct {
        view stand_in, destination;
    } redirected[FAMILY_MAX_OUTPUTS];
} encoder;

/* A row-major view of new scratch memory. */
vkern_status encoder_scratch(encoder *encoder, vkern_dtype dtype, const layout *shape, view *made);

/* What selection picks for one way to run the problem: see `compiler`. */
selection encoder_select(const encoder *encoder, const problem *problem, const operands *operands,
                         unsigned way);

/* The configuration for the first way. One that is known to be wrong fails the job. */
config encoder_choose(encoder *encoder, const problem *problem, const operands *operands);

/* Adds the problem to the job, in that configuration. */
void encoder_launch(encoder *encoder, const problem *problem, const operands *operands);

#endif
