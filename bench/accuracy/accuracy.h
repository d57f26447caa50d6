/* vkbench accuracy: whether this device's results are right. docs/checking.md gives the method. */
#ifndef BENCH_ACCURACY_ACCURACY_H
#define BENCH_ACCURACY_ACCURACY_H

#include "bench/vkbench.h"
#include "kernels/fft/fft.h"
#include "kernels/fft/host.h"

/* The host holds each transform several times, in double. */
#define SWEEP_MAX_POINTS (INT64_C(1) << 26)

enum { SWEEP_MAX_PRIMES = 16 };

/* Which transforms to check. Each set has a bit for each of its members. */
typedef struct sweep {
    int64_t first, last; /* lengths; with 0, a few that take every algorithm */
    int prime_count;     /* if not 0, only lengths that have no other factors */
    int64_t primes[SWEEP_MAX_PRIMES];
    bool only_large_primes;
    int ndim;
    unsigned kinds;      /* fft_kind */
    unsigned precisions; /* VKERN_F32 and VKERN_F64 */
    unsigned placements; /* 0 for out of place, and 1 for in place */
    double fraction;
    uint64_t seed;
    bool is_asked_for; /* some option has set one of these */
} sweep;

/* options.c. The options are vkbench's from `first` on, in the order of ACCURACY_OPTIONS. */

/* clang-format off */
#define ACCURACY_OPTIONS \
    OPTION("--range", NUMBERS, "A B", "accuracy: FFTs of each length from A to B"), \
    OPTION("--radix", NUMBERS_OR_NONE, "[PRIME...]", "accuracy: only lengths of these factors; bare, 2 to 13"), \
    FLAG("--bluestein", "accuracy: only lengths with a prime factor above 13"), \
    OPTION("--ndim", ONE_VALUE, "COUNT", "accuracy: so many axes, all of that length; default 1"), \
    OPTION("--kind", ONE_VALUE, "NAME,...", "accuracy: c2c, r2c, dct1 to dst4, dct, dst or all"), \
    OPTION("--precision", ONE_VALUE, "NAME", "accuracy: single, double or both"), \
    FLAG("--inplace", "accuracy: only in place"), \
    FLAG("--out-of-place", "accuracy: only out of place"), \
    OPTION("--fraction", ONE_VALUE, "SHARE", "accuracy: a random share of the cases, above 0 and up to 1"), \
    OPTION("--seed", ONE_VALUE, "NUMBER", "accuracy: of that choice and of the data; default 0")
/* clang-format on */

vkern_status sweep_read(const command_option *first, sweep *read);

/* One line of the report. */
typedef struct finding {
    problem_text problem;
    bool is_transform, is_inverse, is_in_place;
    double error, l2_error, tolerance; /* only a transform has the second */
    char fault[ERROR_MESSAGE_BYTES];   /* "" if it passed */
} finding;

/* transforms.c */

typedef struct transform_case {
    fft_kind kind;
    vkern_dtype real;
    bool is_inverse;
    int ndim;
    int64_t length;
    unsigned placements;
    uint64_t seed;
    int finding_count;
    finding findings[2];
} transform_case;

/* Sets its findings, one for each placement. Safe from several threads. */
void transform_check(vkern_device *device, transform_case *of);

/* About the most that this takes of the host's memory, or of the device's. */
int64_t transform_check_bytes(const transform_case *of);

/* reference.c. Replaces *values, row-major in the shape of the input, by the forward transform. */
vkern_status reference_transform(const fft_transform *transform, phasor **values);

/* record.c: the findings as a table and as JSON. */

typedef struct accuracy_record {
    bool prints;
    cJSON *document, *rows; /* NULL unless JSON is wanted */
    bool lacks_memory;
    size_t passed, failed;
    finding worst; /* against its tolerance, among those that passed */
} accuracy_record;

void accuracy_begin(accuracy_record *record, const gpu_info *gpu, const char *json);
void accuracy_add(accuracy_record *record, const finding *found);
vkern_status accuracy_end(accuracy_record *record, const char *json);

#endif
