/* From a request and its views to a job. */
#include "ops/fft_request.h"

#include "kernels/map/map.h"
#include "kernels/nest/hook.h"

/* The slot of the prologue that pads and converts an input. */
enum { FITTING_SLOT = GPU_MAX_HOOKS };

typedef struct recording {
    encoder *encoder;
    fft_cache *cache; /* may be NULL */
    cached_plan **plan;
    const fft_request *request;
    operands operands; /* but for the two views and the flags */
} recording;

static bool goes_by_parts(const fft_request *of) {
    return of->dtypes[0] != fft_side_dtype(&of->transform, 0);
}

bool request_takes_hooks(const fft_request *request) {
    return request->transform.axes && !goes_by_parts(request);
}

static vkern_status record_part(const recording *of, const view *from, const view *to,
                                unsigned flags) {
    fft_transform transform = of->request->transform;
    transform.sides[0] = from->layout;
    transform.sides[1] = to->layout;
    transform.align = alignment_of((transform.kind == FFT_C2R ? to : from)->span.address);
    const fft_problem problem = fft_problem_of(&transform);
    operands operands = of->operands;
    operands.spans[0] = from->span;
    operands.spans[1] = to->span;
    operands.scalars[0].real = of->request->scale;
    operands.scalars[1].bits = flags;
    if (!of->cache) {
        encoder_launch(of->encoder, &problem.base, &operands);
        return VKERN_OK;
    }
    TRY(cache_find(of->cache, of->encoder, &problem, &operands, of->plan));
    schedule_record(&of->encoder->job, &(*of->plan)->schedule, &operands);
    return VKERN_OK;
}

/* Of an input that has the transform's shape and type. */
static vkern_status record_fitted(const recording *of, const view *whole, const view *output) {
    const bool by_parts = goes_by_parts(of->request);
    unsigned flags = of->request->flags | (whole->span.in_scratch ? FFT_INPUT_IS_SPARE : 0);
    /* A broadcast input has too few places to work in, and one that a hook computes has none. */
    if (layout_may_repeat(&whole->layout) || hook_at(&of->encoder->job, &whole->span))
        flags &= ~(unsigned)FFT_INPUT_IS_SPARE;
    for (int part = 0; part < (by_parts ? 2 : 1) && of->request->transform.axes; part++) {
        const view from = by_parts ? view_of_part(whole, part) : *whole;
        const view to = by_parts ? view_of_part(output, part) : *output;
        /* The second part takes the same scratch memory as the first. */
        const int64_t scratch_used = of->encoder->job.scratch_used;
        TRY(record_part(of, &from, &to, flags));
        of->encoder->job.scratch_used = scratch_used;
    }
    return VKERN_OK;
}

/* The input's elements, and zeros beyond them. */
static bool make_fitting(const gpu_job *job, const fft_request *request, const view *input,
                         bound_nest *made) {
    const layout *wanted = &request->transform.sides[0], *given = &input->layout;
    nest *to = &made->nest;
    nest_begin(to, wanted->ndim, wanted->shape, 0);
    affine offset = {0};
    nest_value is_inside = 0;
    for (int axis = 0; axis < wanted->ndim; axis++) {
        affine coordinate = affine_dense(to, 1U << axis);
        if (given->shape[axis] < wanted->shape[axis]) {
            nest_value own = 0;
            coordinate = nest_bounded(to, &coordinate, given->shape[axis], &own);
            is_inside =
                is_inside ? nest_apply(to, VKERN_OP_WHERE, VKERN_BOOL, own, is_inside, own) : own;
        }
        offset = affine_sum(offset, &coordinate, given->strides[axis]);
    }
    nest_value value = nest_cast(to, hook_load(made, job, input, offset), request->dtypes[0]);
    if (is_inside)
        value = nest_apply(to, VKERN_OP_WHERE, request->dtypes[0], is_inside, value,
                           nest_index(to, &(affine){0}, request->dtypes[0]));
    const affine each = affine_dense(to, ~0U);
    hook_give(made, &each, value);
    return hook_finish(to);
}

/* A prologue loads as the transform's rows lie. */
static bool lies_by_rows(const layout *of) {
    int64_t outer = INT64_MAX;
    bool found = true;
    for (int axis = 0; axis < of->ndim; axis++)
        if (of->shape[axis] > 1 && of->strides[axis] != 0) {
            found &= llabs(of->strides[axis]) <= outer;
            outer = llabs(of->strides[axis]);
        }
    return found;
}

/* Adds nothing if the transform refuses that prologue. */
static vkern_status record_with_fitting(const recording *of, const view *input, const view *output,
                                        bool *is_done) {
    gpu_job *job = &of->encoder->job;
    const hook_set *outer = job->hooks;
    hook_set set = outer ? *outer : (hook_set){.gpu = of->encoder->info};
    bound_nest fitting;
    if (!request_takes_hooks(of->request) || layout_count(&input->layout) == 0 ||
        !lies_by_rows(&input->layout) || !make_fitting(job, of->request, input, &fitting))
        return VKERN_OK;
    set.of[FITTING_SLOT] = &fitting;
    const size_t first = job->step_count;
    const view whole =
        hook_view(FITTING_SLOT, 0, of->request->dtypes[0], &of->request->transform.sides[0]);
    job->hooks = &set;
    const vkern_status status = record_fitted(of, &whole, output);
    job->hooks = outer;
    *is_done = !(hooks_refused(job, first) >> FITTING_SLOT & 1);
    if (!*is_done)
        job_rewind(job, first);
    return status;
}

/* Where possible the copy goes to the output, to be transformed there. */
static vkern_status record_from_copy(const recording *of, const view *input, const view *output,
                                     bool overlaps) {
    const fft_request *request = of->request;
    const layout *wanted = &request->transform.sides[0];
    view whole = *output;
    whole.span = hook_destination(&of->encoder->job, &output->span);
    if (request->transform.half >= 0 || (overlaps && request->transform.axes) || !whole.span.end)
        TRY(encoder_scratch(of->encoder, request->dtypes[0], wanted, &whole));
    if (!layout_same_shape(&input->layout, wanted))
        TRY(map_fill(of->encoder, &whole, 0));
    view corner = whole;
    memcpy(corner.layout.shape, input->layout.shape, sizeof corner.layout.shape);
    if (layout_count(&corner.layout) > 0)
        map_copy(of->encoder, input, &corner);
    return record_fitted(of, &whole, output);
}

/* Whether each line's result replaces just that line. */
static bool is_in_place(const fft_transform *transform, const view *in, const view *out) {
    bool same = in->span.address == out->span.address && !layout_may_repeat(&in->layout);
    for (int axis = 0; axis < in->layout.ndim; axis++) {
        const int64_t from = in->layout.strides[axis], to = out->layout.strides[axis];
        if (fft_whole_side(transform)->shape[axis] > 1)
            same &= axis == transform->half
                        ? from == 1 && to == 1
                        : from * dtype_bytes(in->dtype) == to * dtype_bytes(out->dtype);
    }
    return same;
}

/* The input is cut to the transform's lengths. It may also have to be padded, converted, or kept
 * from the output. */
static vkern_status record(const recording *of, view input, const view *output) {
    const fft_request *request = of->request;
    const layout *wanted = &request->transform.sides[0];
    for (int axis = 0; axis < wanted->ndim; axis++)
        input.layout.shape[axis] = MIN(input.layout.shape[axis], wanted->shape[axis]);
    const bool overlaps = views_may_overlap(&input, output);
    if (layout_same_shape(&input.layout, wanted) && input.dtype == request->dtypes[0] &&
        request->transform.axes && (!overlaps || is_in_place(&request->transform, &input, output)))
        return record_fitted(of, &input, output);
    bool is_done = false;
    TRY(overlaps ? VKERN_OK : record_with_fitting(of, &input, output, &is_done));
    return is_done ? VKERN_OK : record_from_copy(of, &input, output, overlaps);
}

vkern_status request_record(encoder *encoder, fft_cache *cache, const fft_request *request,
                            const view *input, const view *output, cached_plan **plan) {
    return layout_count(&output->layout) > 0
               ? record(&(recording){encoder, cache, plan, .request = request}, *input, output)
               : VKERN_OK;
}

bool requests_join(const fft_request *first, const fft_request *second) {
    const fft_transform *a = &first->transform, *b = &second->transform;
    const int axis = fft_final_axis(a);
    return axis >= 0 && (b->kind == FFT_C2C || b->kind == FFT_C2R) && axis != b->half &&
           b->axes >> axis & 1 && first->dtypes[1] == second->dtypes[0] &&
           layout_same_shape(&a->sides[1], &b->sides[0]);
}

vkern_status requests_record(encoder *encoder, const fft_request *first, const fft_request *second,
                             const view views[3]) {
    fft_request rest = *second;
    rest.transform.axes &= ~(1U << fft_final_axis(&first->transform));
    view between = views[2];
    if (rest.transform.axes)
        between.span = hook_destination(&encoder->job, &views[2].span);
    if (rest.transform.kind == FFT_C2R || !between.span.end)
        TRY(encoder_scratch(encoder, second->dtypes[0], &rest.transform.sides[0], &between));
    const recording both = {
        encoder, .request = first,
        .operands = {
            .spans[FFT_INNER_SPAN] = views[1].span,
            .scalars = {[FFT_SECOND_FACTOR] = {.real = rest.transform.axes ? 1 : rest.scale},
                        [FFT_SECOND_FLAGS] = {.bits = rest.flags}}}};
    TRY(record(&both, views[0], &between));
    if (hooks_refused(&encoder->job, 0))
        return VKERN_OK; /* The job is lost, so the rest need not be chosen and compiled. */
    return record_fitted(&(recording){encoder, .request = &rest}, &between, &views[2]);
}
