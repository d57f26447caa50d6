/* How fast a device is, and which of several is the fastest. docs/measuring.md gives the method.
 *
 * Each figure comes from a result that was checked first: a wrong one is VKERN_ERROR_DEVICE. Other
 * threads may go on using the device, though their work disturbs the timing. */
#ifndef VKERN_MEASURE_H
#define VKERN_MEASURE_H

#include <vkern/device.h>

typedef enum vkern_cache_state {
    VKERN_CACHE_DEFAULT = 0, /* cold on a GPU, and warm on a software device */
    VKERN_CACHE_COLD = 1,    /* no call finds its operands in a cache */
    VKERN_CACHE_WARM = 2     /* every call has the same operands */
} vkern_cache_state;

/* 1 on a GPU and 0.1 on a software device, or half that if quick. */
#define VKERN_DEFAULT_SECONDS (-1.0)

typedef struct vkern_measure_options {
    size_t size;
    vkern_cache_state cache; /* default DEFAULT */
    int32_t quick; /* nonzero warms up for less long, and takes fewer samples; default 0 */
    /* Sampling ends when the median is known to within this share of it. Default 0.005. */
    double max_noise;
    /* Or else after this long, up to 600, with at least 3 samples. Default VKERN_DEFAULT_SECONDS.
     */
    double max_seconds;
} vkern_measure_options;

typedef struct vkern_measurement {
    size_t size;
    double seconds; /* the median, of one call */
    double spread;  /* between the samples' quartiles, as a share of the median */
    uint64_t samples;
    double gbytes_per_s, gflops; /* 0 where nothing is moved, or nothing computed */
    int32_t is_steady;           /* 0 if the median is less sure than max_noise */
    int32_t has_steady_clock;    /* 0 if the GPU's own pace changed by over 5% meanwhile */
} vkern_measurement;

/* clang-format off */
#define VKERN_MEASURE_OPTIONS_INIT \
    {sizeof(vkern_measure_options), VKERN_CACHE_DEFAULT, 0, 0.005, VKERN_DEFAULT_SECONDS}
#define VKERN_MEASUREMENT_INIT {sizeof(vkern_measurement), 0, 0, 0, 0, 0, 0, 0}
/* clang-format on */

/* Times a problem such as "matmul f32 512x512x512", with the variant that a call would get. */
VKERN_API vkern_status vkern_measure(vkern_device *device, const char *problem,
                                     const vkern_measure_options *options,
                                     vkern_measurement *measurement);

/* A c64 transform, out of place, which counts 5 N log2 N flops. Negative axes count from the end.
 * NULL for the shape is 16 x 256 x 256, and for the axes the last two. */
VKERN_API vkern_status vkern_measure_fft(vkern_device *device, int ndim, const size_t *shape,
                                         int axis_count, const int *axes,
                                         const vkern_measure_options *options,
                                         vkern_measurement *measurement);

/* A copy of 1 GiB, or of less on a small device. */
VKERN_API vkern_status vkern_measure_bandwidth(vkern_device *device,
                                               const vkern_measure_options *options,
                                               vkern_measurement *measurement);

/* A product of f32 matrices whose sides are 2048, or 256 on a software device. */
VKERN_API vkern_status vkern_measure_matmul(vkern_device *device,
                                            const vkern_measure_options *options,
                                            vkern_measurement *measurement);

typedef enum vkern_ceiling {
    VKERN_CEILING_COPY = 0,     /* as vkern_measure_bandwidth, and never with a warm cache */
    VKERN_CEILING_UPLOAD = 1,   /* from pageable memory, by the host's clock */
    VKERN_CEILING_DOWNLOAD = 2, /* into it */
    VKERN_CEILING_F32 = 3,      /* multiply-adds in registers */
    VKERN_CEILING_F64 = 4,
    VKERN_CEILING_MATRIX_F16 = 5, /* the same on matrix units, summed in f32 */
    VKERN_CEILING_MATRIX_BF16 = 6,
    VKERN_CEILING_DISPATCH = 7,     /* an empty kernel that waits for the one before */
    VKERN_CEILING_CHAINED_CALL = 8, /* vkern_add on 256 floats in a chain, by the host's clock */
    VKERN_CEILING_CALL_AND_WAIT = 9 /* the same with a wait after each */
} vkern_ceiling;

/* VKERN_ERROR_DTYPE if the device, or this build, lacks the type or the matrix units. */
VKERN_API vkern_status vkern_measure_ceiling(vkern_device *device, vkern_ceiling ceiling,
                                             const vkern_measure_options *options,
                                             vkern_measurement *measurement);

typedef enum vkern_ranking {
    VKERN_RANKING_FFT = 0,
    VKERN_RANKING_BANDWIDTH = 1,
    VKERN_RANKING_MATMUL = 2,
    VKERN_RANKING_NONE = 3 /* opens no device, and orders them as the default choice does */
} vkern_ranking;

typedef struct vkern_rank_options {
    size_t size;
    vkern_ranking ranking;     /* default FFT */
    int32_t only_gpu;          /* nonzero leaves software devices out; default 0 */
    uint64_t min_memory_bytes; /* default 0 */
    /* A device must match one of these, as it would vkern_device_options.name. Default none. */
    size_t name_count;
    const char *const *names;
    /* As for vkern_measure_fft. Default NULL. */
    int32_t fft_ndim, fft_axis_count;
    const size_t *fft_shape;
    const int *fft_axes;
    const vkern_measure_options *measuring; /* default NULL, which here means quick */
    const char *database;                   /* as in vkern_device_options */
} vkern_rank_options;

typedef enum vkern_standing {
    VKERN_STANDING_RANKED = 0,
    VKERN_STANDING_FAILED = 1,  /* it could not be opened or measured, or its result was wrong */
    VKERN_STANDING_LEFT_OUT = 2 /* by the options, or by $CUDA_VISIBLE_DEVICES */
} vkern_standing;

typedef struct vkern_device_rank {
    size_t size;
    int32_t index; /* for vkern_device_options and vkern_device_describe */
    vkern_standing standing;
    /* As in a measurement, and 0 if none was taken. */
    double seconds, spread;
    uint64_t samples;
    double gbytes_per_s, gflops;
    int32_t is_steady, has_steady_clock;
    char reason[1024]; /* "" if it is ranked */
} vkern_device_rank;

/* clang-format off */
#define VKERN_RANK_OPTIONS_INIT \
    {sizeof(vkern_rank_options), VKERN_RANKING_FFT, 0, 0, 0, NULL, 0, 0, NULL, NULL, NULL, NULL}
#define VKERN_DEVICE_RANK_INIT \
    {sizeof(vkern_device_rank), 0, VKERN_STANDING_RANKED, 0, 0, 0, 0, 0, 0, 0, ""}
/* clang-format on */

/* Measures each device in turn, and lists up to `capacity` of them: the ranked ones, fastest first,
 * then those that failed, then those left out. Only ranks[0] must start from its _INIT macro.
 * $VKERN_GPU plays no part.
 *
 * If none is ranked, the list is still written, and the status is VKERN_ERROR_NO_DEVICE. So after
 * success, ranks[0].index is the device to take. */
VKERN_API vkern_status vkern_rank_devices(const vkern_rank_options *options,
                                          vkern_device_rank *ranks, size_t capacity, size_t *count);

#endif
