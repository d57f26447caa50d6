/* Building hooks, and the slots that stand for them. */
#include "kernels/nest/hook.h"

static int add_port(bound_nest *to, vkern_dtype dtype, bool is_output) {
    const nest_operand port = {(uint8_t)dtype, is_output, (uint8_t)to->nest.operand_count,
                               GPU_VECTOR_BYTES, true};
    const int at = nest_add_operand(&to->nest, port);
    to->operands.spans[at] = (gpu_span){0};
    return at;
}

static int find_port(const nest *of, bool is_output) {
    int at = 0;
    while (at < of->operand_count &&
           !(of->operands[at].is_port && of->operands[at].is_output == is_output))
        at++;
    return at < of->operand_count ? at : -1;
}

bool hook_gives_back(const nest *of) {
    return find_port(of, true) >= 0;
}

nest_value hook_take(bound_nest *to, vkern_dtype dtype, const affine *index) {
    const int known = find_port(&to->nest, false);
    const nest_value taken =
        nest_load(&to->nest, known < 0 ? add_port(to, dtype, false) : known, index);
    return to->nest.steps + taken == nest_port(&to->nest) ? taken : nest_fail(&to->nest);
}

void hook_give(bound_nest *to, const affine *index, nest_value value) {
    nest_store(&to->nest, add_port(to, nest_dtype(&to->nest, value), true), index, value);
}

bool hook_finish(nest *of) {
    if (!nest_port(of) || nest_may_fault(of) || !nest_finish(of) || of->loop_count > 1)
        return false;
    const affine dense = affine_dense(of, ~0U), *own = &of->places[nest_port(of)->place];
    return own->offset == 0 && memcmp(own->strides, dense.strides, sizeof dense.strides) == 0;
}

view hook_view(int slot, int64_t offset, vkern_dtype dtype, const layout *elements) {
    return view_at(slot_origin(SLOT_COUNT + (size_t)slot) + (uint64_t)offset, dtype, elements);
}

static bool stands_for_hook(const gpu_span *span) {
    return span_slot(span) - SLOT_COUNT < HOOK_SLOTS;
}

const bound_nest *hook_at(const gpu_job *job, const gpu_span *span) {
    return job->hooks && stands_for_hook(span) ? job->hooks->of[span_slot(span) - SLOT_COUNT]
                                               : NULL;
}

gpu_span hook_destination(const gpu_job *job, const gpu_span *span) {
    const bound_nest *epilogue = hook_at(job, span);
    if (!epilogue)
        return *span;
    const int port = find_port(&epilogue->nest, true);
    if (port < 0)
        return (gpu_span){0};
    return span_advanced(epilogue->operands.spans[port], hook_offset(span));
}

unsigned hooks_refused(const gpu_job *job, size_t first) {
    unsigned found = 0;
    for (size_t at = first; at < job->step_count; at++)
        for (int i = 0; i < job->steps[at].span_count; i++)
            if (stands_for_hook(&job->steps[at].spans[i]))
                found |= 1U << (span_slot(&job->steps[at].spans[i]) - SLOT_COUNT);
    return found;
}

void hook_launch_apart(encoder *encoder, const bound_nest *of, gpu_span value) {
    nest_operands operands = of->operands;
    operands.spans[nest_port(&of->nest)->at] = value;
    nest_launch(encoder, &of->nest, &operands);
}

/* `coordinates` has those of the prologue's axes. */
static affine moved(const affine *place, const affine coordinates[NEST_AXES]) {
    affine found = {.offset = place->offset};
    for (int axis = 0; axis < NEST_AXES; axis++)
        found = affine_sum(found, &coordinates[axis], place->strides[axis]);
    return found;
}

static nest_value splice_step(bound_nest *to, const bound_nest *from, nest_step step,
                              const affine coordinates[NEST_AXES], const nest_value *values,
                              const int firsts[2]) {
    const affine place = moved(&from->nest.places[step.place], coordinates);
    if (step.kind == STEP_LOAD)
        return nest_load(&to->nest, firsts[0] + step.at, &place);
    if (step.kind == STEP_INDEX)
        return nest_index(&to->nest, &place, step.dtype);
    if (step.kind == STEP_SCALAR)
        return nest_scalar(&to->nest, firsts[1] + step.at, step.dtype);
    if (step.kind == STEP_STORE)
        return values[step.operands[0]];
    for (int i = 0; i < NEST_MAX_ARITY; i++)
        step.operands[i] = values[step.operands[i]];
    step.axes = 0;
    return nest_add_step(&to->nest, step);
}

/* A prologue's port is its last operand, and its last step. */
static nest_value splice(bound_nest *to, const bound_nest *prologue, affine offset) {
    const nest *from = &prologue->nest;
    const int firsts[] = {to->nest.operand_count, to->nest.scalar_count};
    for (int i = 0; i + 1 < from->operand_count; i++)
        to->operands.spans[nest_add_operand(&to->nest, from->operands[i])] =
            prologue->operands.spans[i];
    for (int i = 0; i < from->scalar_count; i++)
        to->operands.scalars[nest_add_scalar(&to->nest)] = prologue->operands.scalars[i];
    affine coordinates[NEST_AXES] = {{0}};
    for (int axis = from->base.ndim - 1; axis > 0; axis--)
        coordinates[axis] = affine_divide(&to->nest, &offset, from->base.shape[axis]);
    coordinates[0] = offset;
    nest_value values[1 + NEST_MAX_STEPS] = {0};
    for (int at = 1; at <= from->step_count && !to->nest.is_past_limits; at++) {
        values[at] = splice_step(to, prologue, from->steps[at], coordinates, values, firsts);
        for (int i = 0; i < from->computed_count; i++)
            if (from->computed[i].index == at)
                coordinates[VKERN_MAX_DIMS + i] =
                    nest_computed_axis(&to->nest, values[at], from->computed[i].length);
    }
    return values[from->step_count];
}

nest_value hook_load(bound_nest *to, const gpu_job *job, const view *from, affine offset) {
    const bound_nest *prologue = hook_at(job, &from->span);
    if (prologue) {
        offset.offset += hook_offset(&from->span) / dtype_bytes(from->dtype);
        return splice(to, prologue, offset);
    }
    const int at = nest_add_operand(
        &to->nest, (nest_operand){(uint8_t)from->dtype, .source = (uint8_t)to->nest.operand_count,
                                  .align = (uint8_t)alignment_of(from->span.address)});
    to->operands.spans[at] = from->span;
    return nest_load(&to->nest, at, &offset);
}
