/* The options that choose transforms. */
#include "bench/accuracy/accuracy.h"

#include <inttypes.h>

enum { RANGE, RADIX, BLUESTEIN, NDIM, KIND, PRECISION, IN_PLACE, OUT_OF_PLACE, FRACTION, SEED };

#define ALL_KINDS ((2U << FFT_DST4) - 1)
#define BOTH_PRECISIONS (1U << VKERN_F32 | 1U << VKERN_F64)

static int read_numbers(const char *text, int64_t *numbers, size_t capacity) {
    return (int)text_to_integers(text, ",", 1, INT64_MAX, numbers, capacity);
}

static vkern_status read_lengths(const command_option *options, sweep *read) {
    int64_t ends[2] = {0}, ndim = 1;
    if (options[RANGE].value &&
        (read_numbers(options[RANGE].value, ends, 2) != 2 || ends[0] > ends[1]))
        return FAIL(VKERN_ERROR_ARGUMENT, "--range needs two lengths from 1 on, the smaller first");
    if (options[NDIM].value &&
        (read_numbers(options[NDIM].value, &ndim, 1) != 1 || ndim > VKERN_MAX_DIMS))
        return FAIL(VKERN_ERROR_ARGUMENT, "--ndim must be from 1 to %d", VKERN_MAX_DIMS);
    int64_t points = 1;
    for (int axis = 0; axis < ndim; axis++)
        points = saturating_product(points, ends[1]);
    if (points > SWEEP_MAX_POINTS)
        return FAIL(VKERN_ERROR_LIMIT, "--range and --ndim pass the limit of 2^26 points");
    read->first = ends[0];
    read->last = ends[1];
    read->ndim = (int)ndim;
    return VKERN_OK;
}

static vkern_status read_primes(const command_option *options, sweep *read) {
    const char *text = options[RADIX].value;
    read->only_large_primes = options[BLUESTEIN].value != NULL;
    if (!text)
        return VKERN_OK;
    if (read->only_large_primes)
        return FAIL(VKERN_ERROR_ARGUMENT, "--radix and --bluestein exclude each other");
    read->prime_count =
        read_numbers(*text ? text : "2,3,5,7,11,13", read->primes, SWEEP_MAX_PRIMES);
    bool are_factors = read->prime_count > 0;
    for (int i = 0; i < read->prime_count; i++)
        are_factors &= read->primes[i] > 1;
    return are_factors ? VKERN_OK
                       : FAIL(VKERN_ERROR_ARGUMENT, "--radix takes up to %d factors from 2 on",
                              SWEEP_MAX_PRIMES);
}

/* A kind comes with its inverse. */
static vkern_status read_kinds(const char *text, unsigned *kinds) {
    *kinds = 0;
    do {
        const size_t length = strcspn(text, ",");
        unsigned named = length == 3 && strncmp(text, "all", length) == 0 ? ALL_KINDS : 0;
        for (int kind = 0; fft_kind_names[kind] && length >= 3; kind++)
            named |= (unsigned)(strncmp(fft_kind_names[kind], text, length) == 0) << kind;
        if (!named)
            return FAIL(VKERN_ERROR_ARGUMENT,
                        "--kind takes c2c, r2c, dct1 to dct4, dst1 to dst4, dct, dst and all, and "
                        "not \"%.*s\"",
                        (int)MIN(length, 40), text);
        *kinds |= named;
        text += length;
    } while (*text++ == ',');
    const unsigned firsts = 1U << FFT_R2C | 1U << FFT_DCT2 | 1U << FFT_DST2;
    *kinds |= (*kinds & firsts) << 1 | (*kinds >> 1 & firsts);
    return VKERN_OK;
}

static vkern_status read_choice(const command_option *options, sweep *read) {
    const char *fraction = options[FRACTION].value, *seed = options[SEED].value;
    char *end = NULL;
    read->fraction = fraction ? strtod(fraction, &end) : 1;
    if (fraction && (*end || !(read->fraction > 0 && read->fraction <= 1)))
        return FAIL(VKERN_ERROR_ARGUMENT, "--fraction must be above 0 and up to 1");
    int64_t number = 0;
    if (seed && (!text_to_integer(seed, &number) || number < 0))
        return FAIL(VKERN_ERROR_ARGUMENT, "--seed must be from 0 to %" PRId64, INT64_MAX);
    read->seed = (uint64_t)number;
    return VKERN_OK;
}

vkern_status sweep_read(const command_option *first, sweep *read) {
    const command_option *options = first;
    *read = (sweep){0};
    for (int i = RANGE; i <= SEED; i++)
        read->is_asked_for |= options[i].value != NULL;
    TRY(read_lengths(options, read));
    TRY(read_primes(options, read));
    TRY(read_choice(options, read));
    /* A range has many lengths, so it takes only the commonest transform unasked. */
    const char *kinds = options[KIND].value, *precision = options[PRECISION].value;
    TRY(read_kinds(kinds ? kinds : read->first ? "c2c" : "all", &read->kinds));
    precision = precision ? precision : read->first ? "single" : "both";
    read->precisions = strcmp(precision, "single") == 0   ? 1U << VKERN_F32
                       : strcmp(precision, "double") == 0 ? 1U << VKERN_F64
                       : strcmp(precision, "both") == 0   ? BOTH_PRECISIONS
                                                          : 0;
    if (!read->precisions)
        return FAIL(VKERN_ERROR_ARGUMENT, "--precision must be single, double or both");
    read->placements = (options[OUT_OF_PLACE].value ? 1 : 0) | (options[IN_PLACE].value ? 2 : 0);
    read->placements = read->placements ? read->placements : 3;
    return VKERN_OK;
}
