/* The launches of one axis.
 *
 * Of several passes, the first moves the lines to a work place, and the others go on there in
 * place, until the last stores the results. Bluestein's method takes that way twice, the second
 * time with the passes in reverse, so that one launch ends the first and begins the second. */
#include "kernels/fft/schedule.h"

/* A longer table of twiddles would leave the cache, and make a plan slow to make. */
#define LONGEST_TABLE (64 * KIB)

typedef struct route {
    fft_scheduler *scheduler;
    const fft_sweep *sweep;
    const fft_method *method;
    uint32_t residue;
} route;

static uint32_t packed(const int *fields, int count) {
    uint32_t all = 0;
    for (int stage = 0; stage < count; stage++)
        all |= (uint32_t)fields[stage] << FIELD_BITS * stage;
    return all;
}

static fft_constants constants_of(const fft_group *group, int64_t length) {
    return (fft_constants){.workgroup = (uint32_t)(group->threads * group->lines),
                           .length = (uint32_t)length,
                           .threads = (uint32_t)group->threads,
                           .stages = (uint32_t)group->stage_count,
                           .radices = packed(group->radices, group->stage_count),
                           .pads = packed(group->pads, group->stage_count),
                           .back_pads = packed(group->back_pads, group->stage_count),
                           .pitch = (uint32_t)group->pitch,
                           .by_parts = group->by_parts,
                           .points = (uint32_t)group->points,
                           .parts = 1,
                           .spacing = 1,
                           .earlier = 1,
                           .third = 1};
}

static fft_step step_of(const route *route, const fft_place *place) {
    const int64_t reach = place->step * MAX(route->method->length, route->method->core) *
                          route->sweep->line.complex_bytes;
    return reach < 0 || reach >= FFT_NEAR_BYTES ? STEP_FAR
           : place->step == 1                   ? STEP_ONE
                                                : STEP_NEAR;
}

/* A launch that reads the sweep's input begins it, and one that gives its results ends it. */
static vkern_status append(const route *route, fft_constants constants, const fft_place *from,
                           const fft_place *to, bool ends) {
    const fft_sweep *sweep = route->sweep;
    const fft_method *method = route->method;
    fft_schedule *schedule = route->scheduler->schedule;
    const int32_t *hints = route->scheduler->config->of;
    const bool begins = from == &sweep->from;
    const bool has_no_table = (int64_t)constants.length * constants.earlier > LONGEST_TABLE;
    constants.computes_twiddles = has_no_table || hints[FFT_TWIDDLES] == TWIDDLES_COMPUTED;
    constants.products = (uint32_t)MAX(hints[FFT_PRODUCTS], (int32_t)has_no_table);
    constants.axes = (uint32_t)sweep->axis_count;
    constants.part_axis = constants.parts > 1 && (sweep->line.from_across || sweep->line.to_across);
    constants.from_step = step_of(route, from);
    constants.to_step = step_of(route, to);
    constants.from_is_complex = from->is_complex;
    constants.to_is_complex = to->is_complex;
    constants.takes = begins && !sweep->reads_pairs ? method->takes : FORM_COMPLEX;
    constants.gives = ends && !sweep->writes_pairs ? method->gives : FORM_COMPLEX;
    constants.core = (uint32_t)method->core;
    constants.residues = (uint32_t)method->residues;
    if (constants.takes != FORM_COMPLEX || constants.gives != FORM_COMPLEX) {
        constants.size = (uint32_t)sweep->line.size;
        constants.period = (uint32_t)method->period;
        constants.type = (uint32_t)fft_type_of(sweep->line.kind);
        constants.is_sine = sweep->line.kind >= FFT_DST1;
    }
    fft_launch launch = {.constants = constants,
                         .arguments = {.lines = constants.parts,
                                       .flags = ORTHOGONALIZES | route->residue << RESIDUE_SHIFT,
                                       .from_step = (int32_t)from->step,
                                       .to_step = (int32_t)to->step},
                         .from = from->first,
                         .to = to->first,
                         .is_for_rows = method_is_for_rows(&sweep->line, method),
                         .scales = ends && sweep->is_last,
                         .reads_pairs = begins && sweep->reads_pairs,
                         .writes_pairs = ends && sweep->writes_pairs};
    fft_arguments *arguments = &launch.arguments;
    arguments->flags |= begins && !sweep->reads_pairs ? CONJUGATES_INPUT : 0;
    arguments->flags |= ends && !sweep->writes_pairs ? CONJUGATES_OUTPUT : 0;
    /* What the last launch wrote last may still be in the cache. */
    arguments->flags |= schedule->launches.count % 2 ? RUNS_BACKWARDS : 0;
    for (int i = 0; i < sweep->axis_count; i++) {
        arguments->axes[i] = (fft_axis){(uint32_t)sweep->extents[i], (int32_t)from->strides[i],
                                        (int32_t)to->strides[i]};
        arguments->lines *= arguments->axes[i].extent;
    }
    return LIST_APPEND(&schedule->launches, launch);
}

static vkern_status add_only_pass(const route *route, const fft_place *to) {
    const fft_method *method = route->method;
    const fft_line *line = &route->sweep->line;
    const bool pairs_up = method->gives == FORM_BIN_PAIRS && !method->pairs_apart;
    fft_constants constants = constants_of(&method->group, method->length);
    constants.plane_rows = (uint32_t)line->plane_rows;
    constants.loads_across = line->from_across;
    constants.stores_across = line->to_across;
    constants.wrap = method->wrap;
    constants.loads_wrapped = constants.stores_wrapped = method->wrap != WRAP_NONE;
    constants.convolves = method->wrap != WRAP_NONE || line->turns_back;
    constants.is_staged = pairs_up || method->wrap == WRAP_RADER || line->plane_rows;
    return append(route, constants, &route->sweep->from, to, !method->pairs_apart);
}

/* `following` has the lengths of the passes after it if it reorders, and is NULL otherwise. */
static fft_constants pass_constants(const route *route, int64_t length, int64_t earlier,
                                    const int64_t *following, bool convolves) {
    const group_needs needs = method_pass_needs(route->scheduler->config, &route->sweep->line,
                                                length, following != NULL, convolves);
    fft_group group;
    group_fit(route->scheduler->gpu, &needs, &group);
    fft_constants constants = constants_of(&group, length);
    constants.loads_across = needs.loads_across;
    constants.stores_across = needs.stores_across;
    constants.convolves = convolves;
    constants.parts = (uint32_t)(route->method->length / length);
    constants.earlier = (uint32_t)earlier;
    constants.spacing = earlier > 1 ? constants.earlier : constants.parts;
    if (following) {
        constants.second = (uint32_t)following[0];
        constants.third = route->method->pass_count > 2 ? (uint32_t)following[1] : 1;
    }
    return constants;
}

/* The passes from the second to before `end`, in place. */
static vkern_status add_middle_passes(const route *route, const int64_t *lengths, int end,
                                      const fft_place *work) {
    int64_t earlier = lengths[0];
    for (int i = 1; i < end; earlier *= lengths[i++])
        TRY(append(route, pass_constants(route, lengths[i], earlier, NULL, false), work, work,
                   false));
    return VKERN_OK;
}

/* Bluestein's method needs two work places, and ends in the second. */
static vkern_status add_passes(const route *route, const fft_place work[2], const fft_place *to) {
    const fft_method *method = route->method;
    const int last = method->pass_count - 1;
    const bool convolves = method->wrap != WRAP_NONE;
    int64_t lengths[FFT_MAX_PASSES] = {0};
    memcpy(lengths, method->lengths, sizeof lengths);
    fft_constants constants = pass_constants(route, lengths[0], 1, lengths + 1, false);
    constants.wrap = method->wrap;
    constants.loads_wrapped = convolves;
    TRY(append(route, constants, &route->sweep->from, &work[0], false));
    TRY(add_middle_passes(route, lengths, last, &work[0]));
    if (convolves) {
        for (int i = 0; i <= last; i++)
            lengths[i] = method->lengths[last - i];
        constants =
            pass_constants(route, lengths[0], method->length / lengths[0], lengths + 1, true);
        constants.wrap = method->wrap;
        TRY(append(route, constants, &work[0], &work[1], false));
        TRY(add_middle_passes(route, lengths, last, &work[1]));
    }
    constants = pass_constants(route, lengths[last], method->length / lengths[last], NULL, false);
    constants.wrap = method->wrap;
    constants.stores_wrapped = convolves;
    return append(route, constants, &work[1], to, !method->pairs_apart);
}

static vkern_status add_pairs(const route *route, const fft_place *work) {
    const fft_group group = {.stage_count = 1,
                             .radices = {1},
                             .threads = 1,
                             .points = 1,
                             .lines = workgroup_up_to(route->scheduler->gpu, 256),
                             .pitch = 1};
    fft_constants constants = constants_of(&group, 1);
    constants.makes_pairs_only = true;
    constants.parts = (uint32_t)(route->method->core / 2 + 1);
    return append(route, constants, work, &route->sweep->to, true);
}

static int64_t count_lines(const fft_sweep *sweep) {
    int64_t count = 1;
    for (int i = 0; i < sweep->axis_count; i++)
        count *= sweep->extents[i];
    return count;
}

/* How many complex numbers each line needs in scratch memory, in each of how many places. */
typedef struct work_needs {
    int64_t length;
    int places;
} work_needs;

static work_needs work_needs_of(const fft_sweep *sweep, const fft_method *method) {
    const bool holds_core = sweep->to.is_complex && method->gives != FORM_BINS;
    if (method->pass_count == 1)
        return (work_needs){method->core, method->pairs_apart && !holds_core};
    const int places = method->wrap != WRAP_NONE ? 2 : holds_core && !sweep->is_in_place ? 0 : 1;
    return (work_needs){method->length, places};
}

static fft_place work_place(const route *route, int64_t length, int index) {
    const fft_sweep *sweep = route->sweep;
    const int64_t bytes = count_lines(sweep) * length * sweep->line.complex_bytes;
    const int64_t offset = route->scheduler->work_offset + index * bytes;
    fft_schedule *schedule = route->scheduler->schedule;
    schedule->scratch_bytes = MAX(schedule->scratch_bytes, offset + bytes);
    const bool is_across = sweep->line.from_across || sweep->line.to_across;
    fft_place place = {{MEMORY_SCRATCH, offset}, true, is_across ? sweep->extents[0] : 1, {0}};
    int64_t stride = length;
    for (int i = 0; i < sweep->axis_count; stride *= sweep->extents[i++])
        place.strides[i] = i == 0 && is_across ? 1 : stride;
    return place;
}

static vkern_status add_whole(const route *route, work_needs needs) {
    const fft_sweep *sweep = route->sweep;
    const fft_method *method = route->method;
    fft_place work[2] = {sweep->to, sweep->to};
    for (int i = 0; i < needs.places; i++)
        work[i] = work[1] = work_place(route, needs.length, i);
    const fft_place *to = method->pairs_apart ? &work[1] : &sweep->to;
    TRY(method->pass_count == 1 ? add_only_pass(route, to) : add_passes(route, work, to));
    return method->pairs_apart ? add_pairs(route, to) : VKERN_OK;
}

static void advance(const fft_sweep *sweep, fft_place *place, int axis, int64_t count) {
    const int64_t bytes = sweep->line.complex_bytes / (place->is_complex ? 1 : 2);
    place->first.offset += count * place->strides[axis] * bytes;
}

/* In pieces of at most `most` along one axis. A piece of 1 no longer needs the axis. */
static vkern_status add_in_pieces(const route *route, int axis, int64_t most) {
    const fft_sweep *sweep = route->sweep;
    for (int64_t first = 0; first < sweep->extents[axis]; first += most) {
        fft_sweep piece = *sweep;
        piece.extents[axis] = MIN(most, sweep->extents[axis] - first);
        advance(sweep, &piece.from, axis, first);
        advance(sweep, &piece.to, axis, first);
        if (most == 1 && piece.axis_count > 1) {
            piece.axis_count--;
            for (int i = axis; i < piece.axis_count; i++) {
                piece.extents[i] = piece.extents[i + 1];
                piece.from.strides[i] = piece.from.strides[i + 1];
                piece.to.strides[i] = piece.to.strides[i + 1];
            }
        }
        TRY(scheduler_add(route->scheduler, &piece, route->method));
    }
    return VKERN_OK;
}

/* For one line whose work place would be too large. In place, there is no other way. */
static vkern_status add_in_residues(const route *whole, work_needs needs) {
    const fft_scheduler *scheduler = whole->scheduler;
    fft_method method;
    if (whole->sweep->is_in_place ||
        !method_in_residues(scheduler->gpu, scheduler->config, &whole->sweep->line, &method))
        return add_whole(whole, needs);
    route run = {whole->scheduler, whole->sweep, &method, 0};
    const int count = method.gives == FORM_BINS ? method.residues / 2 + 1 : method.residues;
    for (; (int)run.residue < count; run.residue++)
        TRY(add_whole(&run, work_needs_of(run.sweep, &method)));
    return VKERN_OK;
}

vkern_status scheduler_add(fft_scheduler *scheduler, const fft_sweep *sweep,
                           const fft_method *method) {
    const route route = {scheduler, sweep, method, 0};
    if (method->wrap != WRAP_NONE)
        TRY(error_in("the table of Bluestein's method",
                     shape_check_size(dtype_complex(scheduler->schedule->real), 1,
                                      &(int64_t){method->length + method->core})));
    if (sweep->axis_count > FFT_MAX_AXES) {
        int shortest = 0;
        for (int i = 0; i < sweep->axis_count; i++)
            shortest = sweep->extents[i] <= sweep->extents[shortest] ? i : shortest;
        return add_in_pieces(&route, shortest, 1);
    }
    const work_needs needs = work_needs_of(sweep, method);
    const int64_t lines = count_lines(sweep);
    const int64_t bytes = lines * needs.places * needs.length * sweep->line.complex_bytes;
    if (needs.places == 0 || bytes <= scheduler->work_bytes)
        return add_whole(&route, needs);
    if (lines == 1)
        return add_in_residues(&route, needs);
    const int slowest = sweep->axis_count - 1;
    const int64_t fitting = scheduler->work_bytes / (bytes / sweep->extents[slowest]);
    const int64_t pieces = ceil_div(sweep->extents[slowest], MAX(fitting, 1));
    return add_in_pieces(&route, slowest, ceil_div(sweep->extents[slowest], pieces));
}
