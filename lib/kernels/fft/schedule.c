/* The order of a transform's axes, and where each finds its input and leaves its output. */
#include "kernels/fft/schedule.h"

#include "kernels/fft/host.h"
#include "kernels/nest/hook.h"

/* One array that a transform passes through. */
typedef struct stop {
    fft_memory memory;
    bool is_complex;
    layout layout;
} stop;

typedef struct planner {
    fft_scheduler scheduler;
    fft_transform transform;
    fft_sharing sharing;
    int split_axis;
    unsigned axes_left;
    bool turns_back;
} planner;

fft_sharing fft_sharing_of(const gpu_job *job, const operands *operands) {
    const gpu_span *in = &operands->spans[0], out = hook_destination(job, &operands->spans[1]);
    if (out.end && in->address == out.address && in->in_scratch == out.in_scratch)
        return SHARING_IN_PLACE;
    return operands->scalars[1].bits & FFT_INPUT_IS_SPARE ? SHARING_SPARE_INPUT : SHARING_NONE;
}

static bool is_across(const layout *lines, int64_t step) {
    const int fastest = lines->ndim - 1;
    return lines->shape[fastest] > 1 && llabs(lines->strides[fastest]) < llabs(step);
}

/* The other axes in both stops, merged: in the input's order if its lines lie side by side. */
static void find_lines(const stop *const stops[2], unsigned along, int axis, layout lines[2]) {
    for (int side = 0; side < 2; side++) {
        lines[side] = stops[side]->layout;
        for (int other = 0; other < lines[side].ndim; other++)
            lines[side].shape[other] = along >> other & 1 ? 1 : lines[side].shape[other];
    }
    bool loads_across = false;
    for (int other = 0; other < lines[0].ndim; other++)
        loads_across |= lines[0].shape[other] > 1 && lines[0].strides[other] != 0 &&
                        llabs(lines[0].strides[other]) < llabs(lines[0].strides[axis]);
    int order[VKERN_MAX_DIMS];
    layout_memory_order(&lines[loads_across ? 0 : 1], order);
    for (int side = 0; side < 2; side++)
        lines[side] = layout_permuted(&lines[side], order);
    layouts_merge_axes(lines, 2);
    for (int side = 0; side < 2 && lines[0].shape[0] == 1; side++)
        lines[side].strides[0] = 0;
}

static fft_place place_in(const stop *of, const layout *lines, int axis) {
    fft_place place = {.first = {.memory = of->memory},
                       .is_complex = of->is_complex,
                       .step = of->layout.shape[axis] > 1 ? of->layout.strides[axis] : 1};
    for (int i = 0; i < lines->ndim; i++)
        place.strides[i] = lines->strides[lines->ndim - 1 - i];
    return place;
}

/* Two neighbouring reals move as one complex number, where they are aligned as one. */
static bool take_in_pairs(const planner *planner, const fft_sweep *sweep, fft_place *place) {
    bool can = sweep->line.size % 2 == 0 && place->step == 1 && planner->transform.align == 16;
    for (int i = 0; i < sweep->axis_count; i++)
        can &= place->strides[i] % 2 == 0;
    for (int i = 0; i < sweep->axis_count && can; i++)
        place->strides[i] /= 2;
    place->is_complex = can;
    return can;
}

/* `along` has the bit of `axis`, and for a plane that of the one before it. */
static fft_sweep sweep_along(const planner *planner, unsigned along, int axis, const stop *from,
                             const stop *to) {
    const fft_transform *transform = &planner->transform;
    const int64_t *shape = fft_whole_side(transform)->shape;
    const int64_t rows = along != 1U << axis ? shape[axis - 1] : 0;
    layout lines[2];
    find_lines((const stop *[]){from, to}, along, axis, lines);
    fft_sweep sweep = {.line = {.kind = fft_kind_along(transform, axis),
                                .size = shape[axis] * MAX(rows, 1),
                                .plane_rows = (int)rows,
                                .complex_bytes = 2 * (int)dtype_bytes(transform->real),
                                .from_across = is_across(&lines[0], from->layout.strides[axis]),
                                .to_across = is_across(&lines[1], to->layout.strides[axis]),
                                .neighbours = lines[0].shape[lines[0].ndim - 1],
                                .may_split = axis == planner->split_axis},
                       .axis_count = lines[0].ndim,
                       .from = place_in(from, &lines[0], axis),
                       .to = place_in(to, &lines[1], axis),
                       .is_in_place =
                           from->memory == to->memory || planner->sharing == SHARING_IN_PLACE,
                       .is_last = planner->axes_left == along};
    sweep.line.turns_back =
        planner->turns_back && sweep.is_last && !rows && sweep.line.kind == FFT_C2C;
    for (int i = 0; i < sweep.axis_count; i++)
        sweep.extents[i] = lines[0].shape[sweep.axis_count - 1 - i];
    sweep.reads_pairs = sweep.line.kind == FFT_R2C && take_in_pairs(planner, &sweep, &sweep.from);
    sweep.writes_pairs = sweep.line.kind == FFT_C2R && take_in_pairs(planner, &sweep, &sweep.to);
    return sweep;
}

static bool may_form_plane(const planner *planner, int axis, const stop *from, const stop *to) {
    if (!planner->scheduler.config->of[FFT_PLANES] || axis == 0 ||
        !(planner->axes_left >> (axis - 1) & 1) ||
        fft_kind_along(&planner->transform, axis) != FFT_C2C ||
        fft_kind_along(&planner->transform, axis - 1) != FFT_C2C)
        return false;
    const int64_t columns = from->layout.shape[axis];
    return from->layout.strides[axis - 1] == columns * from->layout.strides[axis] &&
           to->layout.strides[axis - 1] == columns * to->layout.strides[axis];
}

static vkern_status add_axis(planner *planner, int axis, const stop *from, const stop *to) {
    fft_scheduler *scheduler = &planner->scheduler;
    fft_method method;
    const unsigned alone = 1U << axis;
    unsigned along = may_form_plane(planner, axis, from, to) ? alone | alone >> 1 : alone;
    fft_sweep sweep = sweep_along(planner, along, axis, from, to);
    if (!method_choose(scheduler->gpu, scheduler->config, &sweep.line, &method)) {
        along = alone;
        sweep = sweep_along(planner, along, axis, from, to);
        method_choose(scheduler->gpu, scheduler->config, &sweep.line, &method);
    }
    planner->axes_left &= ~along;
    return scheduler_add(scheduler, &sweep, &method);
}

/* Takes `first` from one stop to the other, and the others in place there, the fastest first. */
static vkern_status add_axes(planner *planner, unsigned axes, int first, const stop *from,
                             const stop *to) {
    TRY(add_axis(planner, first, from, to));
    for (int axis = VKERN_MAX_DIMS - 1; axis >= 0; axis--)
        if ((axes & planner->axes_left) >> axis & 1)
            TRY(add_axis(planner, axis, to, to));
    return VKERN_OK;
}

/* The last of the longest, or -1 if there is none. */
static int longest_of(const layout *whole, unsigned axes) {
    int longest = -1;
    for (int axis = 0; axis < whole->ndim; axis++)
        if (axes >> axis & 1 && (longest < 0 || whole->shape[axis] >= whole->shape[longest]))
            longest = axis;
    return longest;
}

/* The real axis comes last, so the others need a place that is neither operand. Out of place, the
 * longest of them needs no further one. */
static vkern_status add_to_real(planner *planner, const stop *in, const stop *out) {
    fft_scheduler *scheduler = &planner->scheduler;
    const int half = planner->transform.half;
    const unsigned others = planner->axes_left & ~(1U << half);
    stop between = *in;
    if (others && planner->sharing == SHARING_NONE) {
        between = (stop){MEMORY_SCRATCH, true, layout_dense(in->layout.ndim, in->layout.shape)};
        scheduler->work_offset = scheduler->schedule->scratch_bytes =
            layout_count(&in->layout) * 2 * dtype_bytes(planner->transform.real);
        scheduler->work_bytes /= 8;
    }
    if (others)
        TRY(add_axes(planner, others, longest_of(&in->layout, others), in, &between));
    return add_axis(planner, half, &between, out);
}

vkern_status schedule_make(const gpu_info *gpu, const fft_problem *problem, const config *config,
                           fft_sharing sharing, bool turns_back, fft_schedule *made) {
    planner planner = {.scheduler = {.gpu = gpu, .config = config, .schedule = made},
                       .transform = fft_transform_of(problem),
                       .sharing = sharing,
                       .turns_back = turns_back};
    const fft_transform *transform = &planner.transform;
    const layout *whole = fft_whole_side(transform);
    *made = (fft_schedule){.real = transform->real};
    planner.axes_left = transform->axes;
    const unsigned strided = transform->axes & ~(1U << (whole->ndim - 1));
    planner.split_axis = longest_of(whole, strided ? strided : transform->axes);
    stop stops[2];
    for (int side = 0; side < 2; side++) {
        const vkern_dtype dtype = fft_side_dtype(transform, side);
        stops[side] = (stop){side ? MEMORY_OUTPUT : MEMORY_INPUT, dtype_is_complex(dtype),
                             transform->sides[side]};
        const int64_t bytes = layout_count(&stops[side].layout) * dtype_bytes(dtype);
        planner.scheduler.work_bytes = MAX(planner.scheduler.work_bytes, bytes);
    }
    if (transform->kind == FFT_C2R)
        return add_to_real(&planner, &stops[0], &stops[1]);
    const int first = transform->half >= 0 ? transform->half : fft_last_of(transform->axes);
    return add_axes(&planner, transform->axes, first, &stops[0], &stops[1]);
}

int fft_final_axis(const fft_transform *of) {
    for (int axis = 0; axis < of->sides[1].ndim && of->kind <= FFT_R2C; axis++)
        if (of->axes >> axis & 1 && axis != of->half && of->sides[1].shape[axis] > 1)
            return axis;
    return -1;
}

void schedule_release(fft_schedule *schedule) {
    free(schedule->launches.items);
    *schedule = (fft_schedule){0};
}
