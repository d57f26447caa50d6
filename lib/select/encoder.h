/* One public call on its way to the stream. All its kernels and copies form one job, so that no
 * other thread's work comes between them, and a call that is refused has done nothing. */
#ifndef SELECT_ENCODER_H
#define SELECT_ENCODER_H

#include "graph/array.h"
#include "graph/device.h"
#include "ops/observer.h"

typedef struct encoder {
    vkern_device *device;
    gpu_job job;
    bool has_settled_lazies; /* and holds their lock */
    int allocated_count, redirected_count, written_count;
    written_array written[FAMILY_MAX_OUTPUTS];
    operation what; /* for a call whose derivative is known */
    struct {
        vkern_array *array; /* goes to *out if the call succeeds */
        vkern_array **out;
    } allocated[FAMILY_MAX_OUTPUTS];
    struct {
        view stand_in, destination;
    } redirected[FAMILY_MAX_OUTPUTS];
} encoder;

/* So many elements along an axis, from `first` on. Its span is as wide as the whole view's. */
static inline view view_stretch(view of, int axis, int64_t first, int64_t count) {
    of.span = span_advanced(of.span, first * of.layout.strides[axis] * dtype_bytes(of.dtype));
    of.layout.shape[axis] = count;
    return of;
}

void call_begin(encoder *encoder, vkern_device *device);

/* Runs the job if `status` is VKERN_OK, cleans up, and returns how it went. */
vkern_status call_end(encoder *encoder, const char *function, vkern_status status);

/* Checks an input's device and type. `name` is the argument's. */
vkern_status call_check_input(const encoder *encoder, const char *name, const vkern_array *input,
                              vkern_dtype dtype);

/* Allocates the result or checks the array that is to take it, by the rule for outputs. */
vkern_status call_output(encoder *encoder, vkern_dtype dtype, const layout *shape,
                         vkern_array **out, view *result);

/* Checks an array that is to be changed in place. */
vkern_status call_target(encoder *encoder, vkern_array *target, view *result);

/* A row-major view of new scratch memory. */
vkern_status encoder_scratch(encoder *encoder, vkern_dtype dtype, const layout *shape, view *made);

/* Replaces an input by a row-major copy in scratch memory. */
vkern_status encoder_pack(encoder *encoder, view *input);

/* Leaves an input row-major and in this type, by a copy if it is not. One of no type stays so. */
vkern_status encoder_pack_as(encoder *encoder, vkern_dtype dtype, view *input);

/* Replaces the result by row-major scratch memory, which call_end copies to where it belongs.
 * With `keep_content`, the scratch memory starts as a copy of the result. */
vkern_status encoder_redirect(encoder *encoder, view *result, bool keep_content);

/* The configuration that selection picks. */
config encoder_choose(encoder *encoder, const problem *problem, const operands *operands);

/* Adds the problem to the job, in that configuration. */
void encoder_launch(encoder *encoder, const problem *problem, const operands *operands);

#endif
