/* The tables that shaders/fft/fft.comp reads, computed in double and rounded once. */
#include "kernels/fft/launch.h"

#include "kernels/fft/host.h"

enum { KEY_REAL, KEY_LENGTH };
enum {
    KEY_RADICES = KEY_LENGTH + 1,
    KEY_STAGES,
    KEY_PLANE_ROWS,
    KEY_EARLIER,
    KEY_CONVOLVES,
    KEY_MULTIPLIES
};
enum { KEY_CORE = KEY_LENGTH + 1 };

static void put(const uint32_t *key, void *table, int64_t index, phasor value) {
    if (key[KEY_REAL] == VKERN_F64) {
        ((phasor *)table)[index] = value;
        return;
    }
    ((float *)table)[2 * index] = (float)value.re;
    ((float *)table)[2 * index + 1] = (float)value.im;
}

/* A stage's twiddles end where the next one's begin. A shader that multiplies them reads none but
 * those of powers of 2. */
static void put_stage(const uint32_t *key, void *table, int64_t first, int64_t order,
                      int64_t radix) {
    for (int64_t r = 1; r < radix; r += key[KEY_MULTIPLIES] ? r : 1)
        for (int64_t k = 0; k < order; k++)
            put(key, table, first + r * order + k, phasor_root(r * k, order * radix));
}

static vkern_status fill_twiddles(const uint32_t *key, void *table) {
    const int64_t rows = key[KEY_PLANE_ROWS], length = key[KEY_LENGTH], earlier = key[KEY_EARLIER];
    int64_t span = 1, rest = length;
    for (uint32_t stage = 0; stage < key[KEY_STAGES]; stage++) {
        const int64_t radix = fft_field(key[KEY_RADICES], stage);
        if (rows && span >= rows)
            put_stage(key, table, rows, span / rows, radix);
        else
            put_stage(key, table, 0, span * earlier, radix);
        span *= radix;
        rest /= radix;
        if (key[KEY_CONVOLVES])
            put_stage(key, table, length * earlier, rest, radix);
    }
    return VKERN_OK;
}

gpu_lookup fft_twiddle_table(const fft_constants *of, vkern_dtype real) {
    if (of->computes_twiddles || (of->stages == 1 && of->earlier == 1))
        return (gpu_lookup){0};
    const int64_t count = (int64_t)of->length * (of->earlier + of->convolves);
    return (gpu_lookup){fill_twiddles,
                        count * 2 * dtype_bytes(real),
                        {real, of->length, of->radices, of->stages, of->plane_rows, of->earlier,
                         of->convolves, of->products != 0}};
}

/* Takes over the kernel. Its spectrum also divides by the length, as an inverse would. */
static vkern_status put_spectrum(const uint32_t *key, void *table, phasor *kernel) {
    const int64_t length = key[KEY_LENGTH];
    const vkern_status status = host_fft(kernel, length);
    for (int64_t k = 0; k < length; k++)
        put(key, table, k, (phasor){kernel[k].re / (double)length, kernel[k].im / (double)length});
    free(kernel);
    return status;
}

static vkern_status fill_bluestein(const uint32_t *key, void *table) {
    const int64_t length = key[KEY_LENGTH], core = key[KEY_CORE];
    phasor *kernel = calloc((size_t)length, sizeof *kernel);
    if (!kernel)
        return FAIL_HOST_MEMORY();
    for (int64_t j = 0; j < core; j++) {
        const phasor chirp = phasor_root(j * j, 2 * core);
        put(key, table, length + j, chirp);
        kernel[j] = kernel[(length - j) % length] = phasor_conjugate(chirp);
    }
    return put_spectrum(key, table, kernel);
}

static vkern_status fill_rader(const uint32_t *key, void *table) {
    const int64_t length = key[KEY_LENGTH], prime = key[KEY_CORE];
    const int64_t generator = smooth_generator_of(prime);
    phasor *kernel = calloc((size_t)length, sizeof *kernel);
    if (!kernel)
        return FAIL_HOST_MEMORY();
    uint32_t *powers = (uint32_t *)table + 2 * length * dtype_cells((vkern_dtype)key[KEY_REAL]);
    for (int64_t j = 0, power = 1; j < length; j++, power = power * generator % prime) {
        powers[j] = (uint32_t)power;
        kernel[(length - j) % length] = phasor_root(power, prime);
    }
    return put_spectrum(key, table, kernel);
}

gpu_lookup fft_wrap_table(const fft_constants *of, vkern_dtype real) {
    if (of->wrap == WRAP_NONE)
        return (gpu_lookup){0};
    const bool is_rader = of->wrap == WRAP_RADER;
    const int64_t length = (int64_t)of->length * of->parts, bytes = 2 * dtype_bytes(real);
    return (gpu_lookup){is_rader ? fill_rader : fill_bluestein,
                        length * bytes + (is_rader ? 4 * length : of->core * bytes),
                        {real, (uint32_t)length, of->core}};
}
