/* One dispatch of shaders/fft/fft.comp. */
#ifndef KERNELS_FFT_LAUNCH_H
#define KERNELS_FFT_LAUNCH_H

#include "kernels/fft/method.h"

/* Any driver can index this far from an address, forwards. */
#define FFT_NEAR_BYTES GIB

typedef enum fft_step { STEP_FAR, STEP_NEAR, STEP_ONE } fft_step;

typedef struct fft_constants {
    uint32_t workgroup;
    uint32_t length, threads; /* points and invocations of a line */
    uint32_t stages;
    uint32_t radices, pads, back_pads; /* FIELD_BITS for each stage */
    uint32_t pitch, by_parts;          /* as in group.h */
    uint32_t plane_rows;
    uint32_t computes_twiddles, products; /* the latter as the parameter */
    uint32_t loads_across, stores_across;
    uint32_t is_staged;          /* the results gather in shared memory before they are stored */
    uint32_t parts, spacing;     /* of a whole line, and between the points of one part */
    uint32_t earlier;            /* the product of the lengths of the passes before this one */
    uint32_t second, third;      /* if it is the first of several passes, the next ones' lengths */
    uint32_t part_axis, axes;    /* parts count up faster than that axis; and how many there are */
    uint32_t from_step, to_step; /* an fft_step */
    uint32_t from_is_complex, to_is_complex;
    uint32_t takes, gives;       /* an fft_form */
    uint32_t size, period, core; /* of the line, its samples, and its complex transform */
    uint32_t type, is_sine;
    uint32_t wrap; /* an fft_wrap, if it does any of the next three */
    uint32_t loads_wrapped, convolves, stores_wrapped;
    uint32_t makes_pairs_only;
    uint32_t residues; /* as in method.h */

    uint32_t points; /* of an invocation, which the shader works out for itself */
} fft_constants;

enum { FIELD_BITS = 6, FFT_MAX_AXES = 5 };

static inline uint32_t fft_field(uint32_t fields, uint32_t stage) {
    return fields >> FIELD_BITS * stage & ((1U << FIELD_BITS) - 1);
}

typedef struct fft_axis {
    uint32_t extent;
    int32_t from_stride, to_stride;
} fft_axis;

/* As in shaders/include/fft/lines.glsl. */
enum { CONJUGATES_INPUT = 1, CONJUGATES_OUTPUT = 2, ORTHOGONALIZES = 4, RUNS_BACKWARDS = 8 };
enum { RESIDUE_SHIFT = 8 };

typedef struct fft_arguments {
    uint32_t lines;
    uint32_t scale[2], inner_scale[2];
    uint32_t flags; /* in a launch, those that it may get; and from RESIDUE_SHIFT on, the residue */
    int32_t from_step, to_step;
    fft_axis axes[FFT_MAX_AXES];
} fft_arguments;

typedef enum fft_memory { MEMORY_INPUT, MEMORY_OUTPUT, MEMORY_SCRATCH } fft_memory;

typedef struct fft_address {
    int64_t memory; /* an fft_memory */
    int64_t offset; /* in bytes */
} fft_address;

typedef struct fft_launch {
    fft_constants constants;
    fft_arguments arguments;
    fft_address from, to;
    int32_t is_for_rows;               /* as method_is_for_rows */
    int32_t scales;                    /* it applies the transform's factor */
    int32_t reads_pairs, writes_pairs; /* real numbers, as complex ones */
} fft_launch;

static inline uint32_t launch_lines_per_group(const fft_launch *launch) {
    return launch->constants.workgroup / launch->constants.threads;
}

/* It goes on to a second transform, by way of a hook. */
static inline bool launch_turns_back(const fft_launch *launch) {
    return launch->constants.convolves && launch->constants.wrap == WRAP_NONE;
}

/* tables.c. Each has no bytes if the launch reads none. */
gpu_lookup fft_twiddle_table(const fft_constants *of, vkern_dtype real);
gpu_lookup fft_wrap_table(const fft_constants *of, vkern_dtype real);

#endif
