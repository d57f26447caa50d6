/* Finishing a nest: the order of its axes, and when each step is known. */
#include "kernels/nest/variant.h"

#include <inttypes.h>

int64_t nest_count(const nest *of, unsigned axes) {
    int64_t count = 1;
    for (int axis = 0; axis < of->base.ndim; axis++)
        count *= axes >> axis & 1 ? of->base.shape[axis] : 1;
    return count;
}

unsigned nest_axes_of(const nest *of, const affine *place) {
    unsigned axes = 0;
    for (int axis = 0; axis < MIN(of->base.ndim, VKERN_MAX_DIMS); axis++)
        axes |= (unsigned)(place->strides[axis] != 0) << axis;
    for (int i = 0; i < of->computed_count; i++)
        axes |= place->strides[VKERN_MAX_DIMS + i] ? of->steps[of->computed[i].index].axes : 0;
    return axes;
}

const nest_step *nest_port(const nest *of) {
    const nest_step *found = NULL;
    for (const nest_step *step = of->steps + of->step_count; step > of->steps; step--)
        if ((step->kind == STEP_LOAD || step->kind == STEP_STORE) && of->operands[step->at].is_port)
            found = step;
    return found;
}

/* A port, the first store that reaches every point, or else the first such load. NULL if there is
 * none. */
static const affine *find_leader(const nest *of) {
    if (nest_port(of))
        return &of->places[nest_port(of)->place];
    const affine *found = NULL;
    for (int at = of->step_count; at > 0; at--) {
        const nest_step *step = &of->steps[at];
        bool is_whole = step->kind == STEP_STORE || step->kind == STEP_LOAD;
        for (int axis = 0; is_whole && axis < of->base.ndim; axis++)
            is_whole = of->places[step->place].strides[axis] != 0 || of->base.shape[axis] == 1;
        if (is_whole && step->kind == STEP_STORE)
            return &of->places[step->place];
        found = is_whole ? &of->places[step->place] : found;
    }
    return found;
}

static bool has_indices(const nest *of) {
    bool found = false;
    for (int at = 1; at <= of->step_count; at++)
        found |= of->steps[at].kind == STEP_REDUCE && reduction_gives_indices(of->steps[at].op);
    return found;
}

/* The rows' axes first, and each kind in the order of the leader's memory. Of equal extremes the
 * first counts, so there the reduced axes stay in theirs. */
static int order_axes(const nest *of, unsigned positions, int *order) {
    const affine *leader = find_leader(of);
    const bool positions_stay = has_indices(of);
    int64_t keys[VKERN_MAX_DIMS];
    int count = 0;
    for (int axis = 0; axis < of->base.ndim; axis++) {
        const bool is_position = positions >> axis & 1;
        const bool moves = leader && !(is_position && positions_stay);
        keys[axis] =
            (is_position ? 0 : INT64_C(1) << 32) + (moves ? imaxabs(leader->strides[axis]) : 0);
        if (of->base.shape[axis] == 1)
            continue;
        int at = count++;
        for (; at > 0 && keys[order[at - 1]] < keys[axis]; at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
    return count;
}

static bool is_contiguous(const nest *of, int outer, int inner) {
    bool found = true;
    for (int i = 0; found && i < of->place_count; i++)
        found =
            of->places[i].strides[outer] == of->places[i].strides[inner] * of->base.shape[inner];
    return found;
}

static void merge_axes(nest *of) {
    const unsigned positions = of->reduction_count ? of->reduced : ~0U;
    int order[VKERN_MAX_DIMS], innermost[VKERN_MAX_DIMS], kept = 0;
    int64_t shape[VKERN_MAX_DIMS] = {0};
    const int count = order_axes(of, positions, order);
    for (int i = 0; i < count; i++) {
        const bool is_position = positions >> order[i] & 1;
        const bool joins = i > 0 && is_position == (positions >> order[i - 1] & 1) &&
                           is_contiguous(of, order[i - 1], order[i]);
        kept += !joins;
        shape[kept - 1] = (joins ? shape[kept - 1] : 1) * of->base.shape[order[i]];
        innermost[kept - 1] = order[i];
        of->row_axes = is_position ? of->row_axes : kept;
    }
    for (int i = 0; i < of->place_count; i++) {
        const affine old = of->places[i];
        for (int axis = 0; axis < VKERN_MAX_DIMS; axis++)
            of->places[i].strides[axis] = axis < kept ? old.strides[innermost[axis]] : 0;
    }
    /* There is always a position, and one that is reduced has room. */
    if (kept == of->row_axes)
        shape[kept++] = 1;
    memcpy(of->base.shape, shape, sizeof shape);
    of->base.ndim = kept;
}

static void find_axes_and_phase(nest *of, nest_step *step) {
    unsigned axes = step_has_place(step) ? nest_axes_of(of, &of->places[step->place]) : 0;
    int phase = 0;
    for (int i = 0; i < NEST_MAX_ARITY; i++) {
        axes |= of->steps[step->operands[i]].axes;
        phase = MAX(phase, of->steps[step->operands[i]].phase);
    }
    /* Without rows, a store of a single element is one of a loop too. */
    if (step->kind == STEP_STORE && of->reduction_count == 0)
        axes |= nest_position_axes(of);
    step->axes = (uint8_t)(step->kind == STEP_REDUCE ? axes & ~nest_position_axes(of) : axes);
    step->phase = (uint8_t)(phase + (step->kind == STEP_REDUCE));
    if (step->kind == STEP_REDUCE || (step->kind == STEP_STORE && axes & nest_position_axes(of)))
        of->loop_count = MAX(of->loop_count, phase + 1);
}

/* Tiles span the last two axes, so one along which an input lies moves next to the last. */
static void prepare_for_tiles(nest *of) {
    const int second_last = of->base.ndim - 2;
    for (int at = 1; at <= of->step_count; at++)
        for (int axis = 0; axis <= second_last; axis++) {
            if (!nest_lies_along(of, &of->steps[at], axis))
                continue;
            const size_t between = (size_t)(second_last - axis);
            const int64_t length = of->base.shape[axis];
            memmove(of->base.shape + axis, of->base.shape + axis + 1, between * sizeof length);
            of->base.shape[second_last] = length;
            for (affine *place = of->places; place < of->places + of->place_count; place++) {
                const int32_t stride = place->strides[axis];
                memmove(place->strides + axis, place->strides + axis + 1, between * sizeof stride);
                place->strides[second_last] = stride;
            }
            return;
        }
}

bool nest_may_fault(const nest *of) {
    bool found = false;
    for (int at = 1; at <= of->step_count; at++)
        found |= of->steps[at].kind == STEP_FAULT_RECORD;
    return found;
}

/* A job has one fault record, so each result must depend on all the indices that are checked, or on
 * none. Nor may an index wait for a reduction, since loads do not. */
static bool has_sound_gathers(const nest *of) {
    enum { REDUCED = 1 };
    uint64_t facts[1 + NEST_MAX_STEPS] = {0}, all = 0;
    int count = 0;
    bool is_sound = true, is_used = false;
    for (int at = 1; at <= of->step_count; at++) {
        const nest_step *step = &of->steps[at];
        for (int i = 0; i < NEST_MAX_ARITY; i++)
            facts[at] |= facts[step->operands[i]];
        facts[at] |= step->kind == STEP_REDUCE ? REDUCED : 0;
        if (step->kind == STEP_APPLY && step->op == OP_RESOLVE) {
            is_sound &= !(facts[at] & REDUCED) && count < NEST_MAX_COMPUTED_AXES;
            facts[at] |= UINT64_C(2) << count++ % NEST_MAX_COMPUTED_AXES;
            all |= facts[at];
        }
    }
    for (int at = 1; at <= of->step_count; at++) {
        const uint64_t own = of->steps[at].kind == STEP_STORE ? facts[at] & all : 0;
        is_sound &= own == 0 || own == all;
        is_used |= own != 0;
    }
    return is_sound && is_used;
}

bool nest_finish(nest *of) {
    if (of->is_past_limits || (nest_may_fault(of) && !has_sound_gathers(of)))
        return false;
    of->base.dtype = (vkern_dtype)of->operands[0].dtype;
    merge_axes(of);
    if (!nest_port(of))
        prepare_for_tiles(of);
    for (int at = 1; at <= of->step_count; at++)
        find_axes_and_phase(of, &of->steps[at]);
    return true;
}
