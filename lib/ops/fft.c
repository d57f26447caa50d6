/* The public transform, and plans. */
#include "ops/fft_request.h"

#include "base/sized.h"
#include "kernels/fft/host.h"

struct vkern_fft_plan {
    vkern_device *device;
    fft_request request;
    view input; /* for its type and shape */
    cached_plan *cached;
    gpu_job job; /* It never runs, and holds the tables. */
    problem_text problem;
    char *description;
};

typedef struct fft_attributes {
    fft_request request;
    cached_plan *preferred; /* held; may be NULL */
} fft_attributes;

static const fft_request *request_of(const node *of) {
    return &((const fft_attributes *)of->attributes)->request;
}

static vkern_status infer_fft(node *of) {
    const fft_request *request = request_of(of);
    return node_gives(of, 0, request->dtypes[1], &request->transform.sides[1]);
}

static vkern_status lower_fft(const lowering *to) {
    const fft_attributes *own = to->attributes;
    /* A job with hooks is kept by its schedule. */
    if (to->encoder->job.hooks)
        return request_record(to->encoder, NULL, &own->request, to->inputs, to->outputs, NULL);
    cached_plan *plan = cached_plan_hold(own->preferred);
    const vkern_status status = request_record(to->encoder, &to->node->device->fft_cache,
                                               &own->request, to->inputs, to->outputs, &plan);
    cached_plan_let_go(plan);
    return status;
}

static bool fft_hosts(const node *of, hosting *how) {
    how->inputs = 1;
    return request_takes_hooks(request_of(of));
}

static bool fft_joins(const node *first, const node *second) {
    return !second->writes && requests_join(request_of(first), request_of(second));
}

static vkern_status lower_joined_ffts(const lowering *first, const view *inner,
                                      const lowering *second) {
    return requests_record(first->encoder, request_of(first->node), request_of(second->node),
                           (view[]){first->inputs[0], *inner, second->outputs[0]});
}

static vkern_status derive_fft(pass *pass) {
    return derive_transform(pass, &((const fft_attributes *)pass->attributes)->request);
}

static void release_fft(void *attributes) {
    cached_plan_let_go(((fft_attributes *)attributes)->preferred);
}

const definition fft_definition = {.name = "fft",
                                   .traits = TRAIT_LOWERED_ANEW,
                                   .plain_bytes = sizeof(fft_request),
                                   .infer = infer_fft,
                                   .lower = lower_fft,
                                   .hosts = fft_hosts,
                                   .joins = fft_joins,
                                   .lower_joined = lower_joined_ffts,
                                   .gradient = derive_fft,
                                   .release = release_fft};

vkern_status fft_run(const char *function, const fft_request *request, cached_plan *preferred,
                     const vkern_array *input, vkern_array **out) {
    fft_attributes own = {.preferred = cached_plan_hold(preferred)};
    request_copy_plainly(request, &own.request);
    /* An input that may be spoilt is an output too. One that repeats never is. */
    const bool spoils = request->flags & FFT_INPUT_IS_SPARE && !layout_may_repeat(&input->layout);
    vkern_array *outputs[] = {*out, (vkern_array *)input};
    TRY(graph_call(&(call){function, &fft_definition, ATTRIBUTES(own), INPUTS(input),
                           .outputs = outputs, .output_count = 1 + spoils}));
    *out = outputs[0];
    return VKERN_OK;
}

vkern_status vkern_fft(const vkern_array *input, const vkern_fft_options *options,
                       vkern_array **out) {
    REQUIRE_ARGUMENT(input);
    REQUIRE_ARGUMENT(out);
    fft_request request;
    TRY(error_in(__func__, request_read(input, options, *out, &request)));
    return fft_run(__func__, &request, NULL, input, out);
}

static vkern_status prepare(vkern_fft_plan *plan, const vkern_array *input,
                            const vkern_array *output) {
    const vkern_dtype dtype = plan->request.dtypes[1];
    const layout *shape = &plan->request.transform.sides[1];
    if (output)
        TRY(array_check_output(output, plan->device, dtype, shape));
    /* Either may be deferred, so it is only told how they lie to each other. */
    plan->input = view_at(slot_origin(1) + (uint64_t)input->offset, input->dtype, &input->layout);
    const view to = output ? view_at(slot_origin(output->storage == input->storage ? 1 : 2) +
                                         (uint64_t)output->offset,
                                     dtype, &output->layout)
                           : view_at(slot_origin(2), dtype, shape);
    encoder encoder;
    device_begin_job(plan->device, &encoder);
    const vkern_status status = request_record(&encoder, &plan->device->fft_cache, &plan->request,
                                               &plan->input, &to, &plan->cached);
    plan->job = encoder.job;
    TRY(status);
    if ((uint64_t)plan->job.scratch_bytes > gpu_get_info(plan->device->gpu)->facts.max_array_bytes)
        return FAIL(VKERN_ERROR_OUT_OF_MEMORY, "out of device memory: it needs %s in one piece",
                    text_of_bytes(plan->job.scratch_bytes).text);
    TRY(gpu_compile(plan->device->gpu, &plan->job));
    TRY(gpu_hold_lookups(plan->device->gpu, &plan->job));
    if (plan->cached)
        plan->problem = problem_print(&plan->cached->problem.base);
    plan->description = plan->cached ? cached_plan_describe(plan->cached)
                                     : text_format("There is nothing to transform.\n");
    return plan->description ? VKERN_OK : FAIL_HOST_MEMORY();
}

vkern_status vkern_fft_plan_create(const vkern_array *input, const vkern_fft_options *options,
                                   const vkern_array *output, vkern_fft_plan **plan) {
    REQUIRE_ARGUMENT(input);
    REQUIRE_ARGUMENT(plan);
    vkern_fft_plan *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    made->device = device_retain(input->storage->device);
    vkern_status status = request_read(input, options, output, &made->request);
    if (status == VKERN_OK)
        status = prepare(made, input, output);
    if (status == VKERN_OK)
        *plan = made;
    else
        vkern_fft_plan_release(made);
    return error_in(__func__, status);
}

void vkern_fft_plan_release(vkern_fft_plan *plan) {
    if (!plan)
        return;
    gpu_let_go_of_lookups(plan->device->gpu, &plan->job);
    job_release(&plan->job);
    cached_plan_let_go(plan->cached);
    device_release(plan->device);
    free(plan->description);
    free(plan);
}

static vkern_status check_planned(const vkern_fft_plan *plan, const vkern_array *input) {
    if (input->storage->device != plan->device)
        return FAIL(VKERN_ERROR_ARGUMENT, "input is on another device");
    TRY(array_check_dtype("input", input, plan->input.dtype));
    if (!layout_same_shape(&input->layout, &plan->input.layout))
        return FAIL(VKERN_ERROR_SHAPE, "input has shape %s, and the plan is for %s",
                    text_of_shape(&input->layout).text, text_of_shape(&plan->input.layout).text);
    return VKERN_OK;
}

vkern_status vkern_fft_plan_run(const vkern_fft_plan *plan, const vkern_array *input,
                                vkern_array **out) {
    REQUIRE_ARGUMENT(plan);
    REQUIRE_ARGUMENT(input);
    REQUIRE_ARGUMENT(out);
    TRY(error_in(__func__, check_planned(plan, input)));
    return fft_run(__func__, &plan->request, plan->cached, input, out);
}

vkern_status vkern_fft_plan_get_info(const vkern_fft_plan *plan, vkern_fft_plan_info *info) {
    REQUIRE_ARGUMENT(plan);
    REQUIRE_ARGUMENT(info);
    vkern_fft_plan_info facts = {.size = sizeof facts,
                                 .problem = plan->problem.text,
                                 .description = plan->description,
                                 .dispatches = plan->job.step_count,
                                 .scratch_bytes = (uint64_t)plan->job.scratch_bytes};
    for (size_t i = 0; i < plan->job.lookups.count; i++)
        facts.table_bytes += (uint64_t)plan->job.lookups.items[i].wanted.bytes;
    return error_in(__func__, sized_write("info", &facts,
                                          SIZE_THROUGH(vkern_fft_plan_info, table_bytes), info));
}

static vkern_status find_real_view(const vkern_array *spectrum, int wanted, size_t length,
                                   vkern_array *real) {
    if (!dtype_is_complex(spectrum->dtype))
        return FAIL(VKERN_ERROR_DTYPE, "the spectrum must be complex, and is %s",
                    vkern_dtype_name(spectrum->dtype));
    int axis = 0;
    TRY(layout_find_axis(&spectrum->layout, wanted, &axis));
    const size_t points = (size_t)spectrum->layout.shape[axis];
    if (length == 0 || length / 2 + 1 != points)
        return FAIL(VKERN_ERROR_SHAPE, "a length of %zu does not go with a half spectrum of %zu",
                    length, points);
    if (points > 1 && spectrum->layout.strides[axis] != 1)
        return FAIL(VKERN_ERROR_ARGUMENT, "the spectrum must be contiguous along axis %d", axis);
    layout parts = view_of_part(&(view){spectrum->dtype, spectrum->layout, {0}}, 0).layout;
    parts.shape[axis] = (int64_t)length;
    parts.strides[axis] = 1;
    *real = (vkern_array){spectrum->storage, dtype_real(spectrum->dtype), spectrum->offset,
                          .layout = parts};
    return VKERN_OK;
}

vkern_status vkern_fft_real_view(const vkern_array *spectrum, int axis, size_t length,
                                 vkern_array **view) {
    REQUIRE_ARGUMENT(spectrum);
    REQUIRE_ARGUMENT(view);
    vkern_array real;
    TRY(error_in(__func__, find_real_view(spectrum, axis, length, &real)));
    return error_in(__func__, array_share(&real, view));
}

static bool has_fast_lengths(size_t target) {
    return target > 0 && target <= UINT64_C(1) << 48;
}

size_t vkern_fft_next_fast_length(size_t target) {
    return has_fast_lengths(target) ? (size_t)fast_length_from((int64_t)target) : 0;
}

size_t vkern_fft_previous_fast_length(size_t target) {
    return has_fast_lengths(target) ? (size_t)fast_length_up_to((int64_t)target) : 0;
}
