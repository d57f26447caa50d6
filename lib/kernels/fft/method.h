/* How the lines along one axis are transformed: as what complex transform, and in which passes. */
#ifndef KERNELS_FFT_METHOD_H
#define KERNELS_FFT_METHOD_H

#include "kernels/fft/fft.h"
#include "kernels/fft/group.h"

/* What the complex transform takes, or gives. See shaders/include/fft/kinds.glsl. */
typedef enum fft_form {
    FORM_COMPLEX,
    FORM_SAMPLES,
    FORM_SAMPLE_PAIRS,
    FORM_BINS,
    FORM_BIN_PAIRS,
    FORM_FOLDED
} fft_form;

typedef enum fft_wrap { WRAP_NONE, WRAP_BLUESTEIN, WRAP_RADER } fft_wrap;

enum { FFT_MAX_PASSES = 4 };

typedef struct fft_line {
    fft_kind kind;
    int64_t size;
    int plane_rows; /* if not 0, the line is a whole plane of so many rows */
    int complex_bytes;
    bool from_across, to_across; /* as in group_needs */
    int64_t neighbours;          /* lines side by side, if either is set */
    bool may_split;              /* the configuration's `split` is meant for it */
    bool turns_back;             /* if it takes one plain pass, a second transform follows there */
} fft_line;

typedef struct fft_method {
    fft_form takes, gives;
    int64_t period, core; /* as in the shader */
    fft_wrap wrap;
    int residues;   /* if above 1, each of several runs gives one result in so many */
    int64_t length; /* what the stages transform: the core, a run's share, or a convolution */
    int pass_count;
    int64_t lengths[FFT_MAX_PASSES];
    bool pairs_apart; /* one more pass makes the bins from their pairs */
    fft_group group;  /* of a single pass */
} fft_method;

/* The length of the complex transform that a line comes down to. */
int64_t fft_core_of(fft_kind kind, int64_t size);

/* False only for a plane that is too large, and then there is no method. */
bool method_choose(const gpu_info *gpu, const config *config, const fft_line *line,
                   fft_method *method);

/* An odd real line, or one of type 1, is as many complex points as it has real ones. This gives a
 * method whose runs each take less scratch memory than the line, and read all of it. False for
 * other lines. */
bool method_in_residues(const gpu_info *gpu, const config *config, const fft_line *line,
                        fft_method *method);

/* Whether the row's parameters shape it, and not the columns'. */
static inline bool method_is_for_rows(const fft_line *line, const fft_method *method) {
    return method->pass_count == 1 && !line->from_across && !line->to_across;
}

/* The needs of one among several passes. */
group_needs method_pass_needs(const config *config, const fft_line *line, int64_t length,
                              bool reorders, bool convolves);

#endif
