/* Fourier, cosine and sine transforms, as scipy.fft defines them. docs/fft.md is their manual. */
#ifndef VKERN_FFT_H
#define VKERN_FFT_H

#include <vkern/reduce.h>

typedef enum vkern_fft_kind {
    VKERN_FFT_COMPLEX = 0,   /* fftn */
    VKERN_FFT_REAL = 1,      /* rfftn: real to half a spectrum; the inverse goes back */
    VKERN_FFT_HERMITIAN = 2, /* hfftn: half a signal to a real spectrum; the inverse goes back */
    VKERN_FFT_DCT1 = 3,
    VKERN_FFT_DCT2 = 4,
    VKERN_FFT_DCT3 = 5,
    VKERN_FFT_DCT4 = 6,
    VKERN_FFT_DST1 = 7,
    VKERN_FFT_DST2 = 8,
    VKERN_FFT_DST3 = 9,
    VKERN_FFT_DST4 = 10
} vkern_fft_kind;

/* Which direction divides by the size. */
typedef enum vkern_fft_norm {
    VKERN_FFT_NORM_BACKWARD = 0, /* the inverse */
    VKERN_FFT_NORM_ORTHO = 1,    /* both, by its square root */
    VKERN_FFT_NORM_FORWARD = 2,
    VKERN_FFT_NORM_NONE = 3
} vkern_fft_norm;

#define VKERN_FFT_DEFAULT (-1)

typedef struct vkern_fft_options {
    size_t size;
    vkern_fft_kind kind; /* default COMPLEX */
    int32_t inverse;     /* default 0 */
    vkern_fft_norm norm; /* default BACKWARD */
    /* Nonzero weights the ends of a DCT or DST so that its matrix is orthogonal. The default,
     * VKERN_FFT_DEFAULT, does so with NORM_ORTHO. */
    int32_t orthogonalize;
    /* Nonzero lets a transform spoil its input to save memory. The default is 0. */
    int32_t overwrite_input;
    int32_t axis_count; /* default VKERN_ALL_AXES */
    /* Negative ones count from the last. REAL and HERMITIAN halve the one that is named last. */
    int32_t axes[VKERN_MAX_DIMS];
    /* For each of those axes the transform's length, to which the input is cut or padded with
     * zeros. VKERN_FFT_DEFAULT takes the input's. From a half of m points, it takes the length of
     * an existing output, or else 2(m - 1); from one point, 1. */
    int64_t lengths[VKERN_MAX_DIMS];
} vkern_fft_options;

/* An axis has at most 2^28 points. The result is in double precision for f64 and c128, and for
 * integers where the device has it; otherwise in single. A DCT or DST transforms the parts of a
 * complex input apart.
 *
 * Any view will do. To work in place, pass the input as the output too, or see vkern_fft_real_view.
 * Out of place, the input is never altered. Each call finds its plan in the device's cache. */
VKERN_API vkern_status vkern_fft(const vkern_array *input, const vkern_fft_options *options,
                                 vkern_array **out);

/* The real array of `length` points along `axis` that lies in the memory of its own half spectrum,
 * for transforms in place. The spectrum has length / 2 + 1 contiguous points there. */
VKERN_API vkern_status vkern_fft_real_view(const vkern_array *spectrum, int axis, size_t length,
                                           vkern_array **view);

/* The nearest length with no prime factor above 7; 0 for a target of 0 or above 2^48. */
VKERN_API size_t vkern_fft_next_fast_length(size_t target);
VKERN_API size_t vkern_fft_previous_fast_length(size_t target);

/* A plan has its pipelines and tables ready, and keeps them and its variant until it is released,
 * whatever the cache drops and the tuner finds. It keeps its device alive. */
typedef struct vkern_fft_plan vkern_fft_plan;

/* The arrays stand for those to come, and are neither touched nor kept. `output` may be NULL, for
 * a result that is allocated. */
VKERN_API vkern_status vkern_fft_plan_create(const vkern_array *input,
                                             const vkern_fft_options *options,
                                             const vkern_array *output, vkern_fft_plan **plan);
VKERN_API void vkern_fft_plan_release(vkern_fft_plan *plan);

/* The input has the type and shape that were planned for. Arrays that lie otherwise than planned
 * are transformed as by vkern_fft. */
VKERN_API vkern_status vkern_fft_plan_run(const vkern_fft_plan *plan, const vkern_array *input,
                                          vkern_array **out);

/* Its texts live as long as the plan. */
typedef struct vkern_fft_plan_info {
    size_t size;
    const char *problem;     /* for vkern_tune; "" if there is nothing to transform */
    const char *description; /* lines for people: the variant, and what each pass does */
    uint64_t dispatches;
    uint64_t scratch_bytes; /* taken from the pool for each run */
    uint64_t table_bytes;
} vkern_fft_plan_info;

VKERN_API vkern_status vkern_fft_plan_get_info(const vkern_fft_plan *plan,
                                               vkern_fft_plan_info *info);

/* The cache drops the plans and tables that were used longest ago. Tables pass their limit only
 * with those of the latest transform, and those of your own plans. */
typedef struct vkern_fft_cache_info {
    size_t size;
    uint64_t plans, plan_limit;              /* at first 128 */
    uint64_t table_bytes, table_limit_bytes; /* at first 256 MiB, or a 16th of the memory limit */
    uint64_t hits, misses;
} vkern_fft_cache_info;

VKERN_API vkern_status vkern_fft_cache_get_info(vkern_device *device, vkern_fft_cache_info *info);
VKERN_API vkern_status vkern_fft_cache_set_limits(vkern_device *device, uint64_t plans,
                                                  uint64_t table_bytes);
VKERN_API vkern_status vkern_fft_cache_clear(vkern_device *device);

/* Moves frequency 0 to the middle, and back, in any type. `axis_count` may be VKERN_ALL_AXES. */
VKERN_API vkern_status vkern_fftshift(const vkern_array *array, int axis_count, const int *axes,
                                      vkern_array **out);
VKERN_API vkern_status vkern_ifftshift(const vkern_array *array, int axis_count, const int *axes,
                                       vkern_array **out);

typedef enum vkern_convolve_mode {
    VKERN_CONVOLVE_FULL = 0,
    VKERN_CONVOLVE_SAME = 1,    /* the middle of it, in the lengths of a */
    VKERN_CONVOLVE_VALID = 2,   /* where one operand covers the other */
    VKERN_CONVOLVE_CIRCULAR = 3 /* over the lengths of a, to which b is padded */
} vkern_convolve_mode;

typedef struct vkern_convolve_options {
    size_t size;
    vkern_convolve_mode mode; /* default FULL */
    int32_t axis_count;       /* default VKERN_ALL_AXES; the other axes broadcast */
    int32_t axes[VKERN_MAX_DIMS];
} vkern_convolve_options;

/* scipy.signal.fftconvolve. The two have as many axes, and the result is real if both are. */
VKERN_API vkern_status vkern_fft_convolve(const vkern_array *a, const vkern_array *b,
                                          const vkern_convolve_options *options, vkern_array **out);

/* clang-format off */
#define VKERN_FFT_OPTIONS_INIT {sizeof(vkern_fft_options), VKERN_FFT_COMPLEX, 0, \
    VKERN_FFT_NORM_BACKWARD, VKERN_FFT_DEFAULT, 0, VKERN_ALL_AXES, {0}, \
    {-1, -1, -1, -1, -1, -1, -1, -1}}
#define VKERN_FFT_PLAN_INFO_INIT {sizeof(vkern_fft_plan_info), NULL, NULL, 0, 0, 0}
#define VKERN_FFT_CACHE_INFO_INIT {sizeof(vkern_fft_cache_info), 0, 0, 0, 0, 0, 0}
#define VKERN_CONVOLVE_OPTIONS_INIT {sizeof(vkern_convolve_options), VKERN_CONVOLVE_FULL, \
    VKERN_ALL_AXES, {0}}
/* clang-format on */

#endif
