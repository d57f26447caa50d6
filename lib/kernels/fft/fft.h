/* The fft family: Fourier, cosine and sine transforms over any axes. Its operands are the input and
 * the output, which lie apart or line for line in the same memory. Its scalars are the factor on
 * the result, and fft_flags. */
#ifndef KERNELS_FFT_FFT_H
#define KERNELS_FFT_FFT_H

#include "base/numbers.h"
#include "select/encoder.h"

/* Shaders count the turns of a phase in 32 bits, and type 4 has eight for each element. */
#define FFT_MAX_LENGTH (INT64_C(1) << 28)

/* The largest prime that has a butterfly. */
enum { FFT_LARGEST_PRIME = 13 };

typedef enum fft_kind {
    FFT_C2C,
    FFT_R2C,
    FFT_C2R,
    FFT_DCT1,
    FFT_DCT2,
    FFT_DCT3,
    FFT_DCT4,
    FFT_DST1,
    FFT_DST2,
    FFT_DST3,
    FFT_DST4
} fft_kind;

extern const char *const fft_kind_names[];

/* From 1 to 4, or 0 for a Fourier transform. */
static inline int fft_type_of(fft_kind kind) {
    return kind < FFT_DCT1 ? 0 : (int)(kind - FFT_DCT1) % 4 + 1;
}

/* The length of the Fourier transform that a line stands for, by which its inverse divides. */
static inline int64_t fft_logical_length(fft_kind kind, int64_t length) {
    return kind < FFT_DCT1 ? length : 2 * (length + (kind == FFT_DST1) - (kind == FFT_DCT1));
}

typedef enum fft_flags {
    FFT_INVERSE = 1,        /* of a Fourier transform: the exponent is positive */
    FFT_ORTHOGONALIZES = 2, /* as in scipy.fft.dct */
    FFT_INPUT_IS_SPARE = 4  /* it may be overwritten */
} fft_flags;

/* With a hook's span in this place, the last pass goes on through that hook and transforms the same
 * axis again, with a factor and flags of its own. Where it cannot, the hook is refused. */
enum { FFT_INNER_SPAN = 2, FFT_SECOND_FACTOR = 2, FFT_SECOND_FLAGS };

/* The shape is that of the real side, and so is the type of all kinds but c2c. */
typedef struct fft_problem {
    problem base;
    int64_t last_axes; /* how many are transformed, if they are the last; else 0 */
    int64_t axes;      /* a bit for each that is transformed, if they are not the last */
    int64_t kind;      /* an fft_kind */
    int64_t half;      /* the bit of the axis that r2c halves, unless it is the last of them */
    problem_strides strides;
    int64_t align; /* less than 16 if the real side cannot be taken in pairs */
} fft_problem;

extern const family fft_family;

/* problem.c */

extern const problem_key fft_keys[];
vkern_status fft_normalize(problem *problem);

/* A transform as a call has it: with any order of axes, and none merged. */
typedef struct fft_transform {
    fft_kind kind;
    vkern_dtype real;
    unsigned axes;
    int half;        /* -1 unless the kind is r2c or c2r */
    layout sides[2]; /* the input and the output */
    int64_t align;   /* of the real side */
} fft_transform;

static inline int fft_last_of(unsigned axes) {
    return 31 - __builtin_clz(axes);
}

fft_problem fft_problem_of(const fft_transform *transform);
fft_transform fft_transform_of(const fft_problem *problem);

/* The shape in which lengths are logical: that of the real side. */
static inline const layout *fft_whole_side(const fft_transform *of) {
    return &of->sides[of->kind == FFT_C2R];
}

vkern_dtype fft_side_dtype(const fft_transform *of, int side);

/* Only the halved axis of a real transform is one, and the others are c2c. */
static inline fft_kind fft_kind_along(const fft_transform *of, int axis) {
    return of->half >= 0 && axis != of->half ? FFT_C2C : of->kind;
}

/* The axis of the last pass to a row-major output, if that is a complex Fourier transform. Else -1.
 */
int fft_final_axis(const fft_transform *of);

/* Refuses a length that a transform of this kind cannot have. */
vkern_status fft_check_length(fft_kind kind, int64_t length);

/* The parameters. All are hints, which yield to a device's limits. docs/fft.md explains them. */
enum {
    FFT_ROW_POINTS,
    FFT_ROW_LINES,
    FFT_COLUMN_POINTS,
    FFT_COLUMN_LINES,
    FFT_SPLIT,
    FFT_SKEW,
    FFT_PRIMES,
    FFT_PLANES,
    FFT_ORDER,
    FFT_EXCHANGE,
    FFT_TWIDDLES,
    FFT_PRODUCTS,
    FFT_PARAMETER_COUNT
};

enum { PRIMES_POWER_OF_TWO, PRIMES_SMOOTH, PRIMES_RADER };
enum { TWIDDLES_TABLE, TWIDDLES_COMPUTED };

/* choices.c */
config fft_fallback(const gpu_info *gpu, const problem *problem);
bool fft_promising(const gpu_info *gpu, const problem *problem, const config *config);
bool fft_details_promising(const gpu_info *gpu, const problem *problem, const config *config);

/* trials.c */
void fft_spread(const gpu_info *gpu, problem_list *list);
void fft_wide_spread(const gpu_info *gpu, problem_list *list);
void fft_ragged(const problem *problem, problem_list *list);
int64_t fft_transformed_points(const fft_transform *of); /* in one transform of the batch */
problem_cost fft_cost(const problem *problem);
void fft_describe(const problem *problem, example *example);
double fft_reference(const problem *problem, const example *example, int64_t index);

/* The most that the error may be, as a share of the result's largest element or of its norm. */
double fft_tolerance(const fft_transform *transform);

#endif
