/* What a caller's options ask for, and the steps that do it on views. */
#ifndef OPS_FFT_REQUEST_H
#define OPS_FFT_REQUEST_H

#include "ops/definitions.h"

typedef struct fft_axes {
    int count;
    int of[VKERN_MAX_DIMS]; /* from 0, in the caller's order */
} fft_axes;

/* `count` may be VKERN_ALL_AXES. */
vkern_status fft_read_axes(const layout *shape, int count, const int32_t *named, fft_axes *axes);

/* f32 or f64: the precision in which an input of this type is transformed. */
vkern_dtype fft_precision_for(const vkern_device *device, vkern_dtype input);

typedef struct fft_request {
    fft_transform transform; /* with row-major sides, of which the input is cut or padded */
    vkern_dtype dtypes[2];
    double scale;
    unsigned flags; /* fft_flags */
} fft_request;

/* `output` may be NULL. */
vkern_status request_read(const vkern_array *input, const vkern_fft_options *options,
                          const vkern_array *output, fft_request *request);

/* With zeros in all that is unused, so that equal requests are equal bytes. */
void request_copy_plainly(const fft_request *from, fft_request *to);

/* fft_record.c */

/* The output has the request's shape and type. *plan is used if it suits, and else replaced by a
 * held one that does; it stays as it is if there is nothing to transform. Without a cache there is
 * no plan. */
vkern_status request_record(encoder *encoder, fft_cache *cache, const fft_request *request,
                            const view *input, const view *output, cached_plan **plan);

bool request_takes_hooks(const fft_request *request);

/* Whether the first's last pass can go on as the second's first. The views are the first's input,
 * the inner hook's, and the second's output. */
bool requests_join(const fft_request *first, const fft_request *second);
vkern_status requests_record(encoder *encoder, const fft_request *first, const fft_request *second,
                             const view views[3]);

/* fft.c. `preferred` may be NULL. */
vkern_status fft_run(const char *function, const fft_request *request, cached_plan *preferred,
                     const vkern_array *input, vkern_array **out);

/* fft_gradient.c */
vkern_status derive_transform(pass *pass, const fft_request *of);

#endif
