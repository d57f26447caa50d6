/* The way back along a tape, and how parts add up to gradients. */
#include "graph/tape.h"

#include "ops/lazy/lazy.h"

struct slot_state {
    vkern_array *gradient; /* a vector over the whole memory; NULL stands for zeros */
    bool is_source, leads_to_source;
};

bool pass_wants(const pass *pass, const place *input) {
    return place_is_followed(input) && pass->slots[input->slot].leads_to_source;
}

static layout whole_of(const pass *pass, const place *at) {
    return layout_dense(
        1, (int64_t[]){pass->tape->slots.items[at->slot].memory->bytes / dtype_bytes(at->dtype)});
}

/* For a place whose elements do not repeat. */
static bool covers_all(const pass *pass, const place *at) {
    return layout_count(&at->layout) == whole_of(pass, at).shape[0];
}

static vkern_status view_gradient(const pass *pass, const place *at, temporaries *held,
                                  const vkern_array **viewed) {
    *viewed = pass->slots[at->slot].gradient;
    if ((*viewed)->view.dtype != at->dtype)
        return FAIL(VKERN_ERROR_DTYPE, "memory that is read as two types has no gradient");
    return temporary_view(held, viewed, at->offset, &at->layout);
}

/* Leaves a gradient that nobody else sees, to be written to. */
static vkern_status own_gradient(pass *pass, const place *at, bool needs_zeros) {
    vkern_array **gradient = &pass->slots[at->slot].gradient, *shared = *gradient;
    if (!shared) {
        const layout whole = whole_of(pass, at);
        TRY(array_allocate(pass->gradient->storage->device, at->dtype, &whole, gradient));
        return needs_zeros ? vkern_fill(*gradient, 0) : VKERN_OK;
    }
    if (shared->storage->holders == 1)
        return VKERN_OK;
    vkern_array *copy = NULL;
    TRY(vkern_copy(shared, &copy));
    vkern_array_release(shared);
    *gradient = copy;
    return VKERN_OK;
}

/* Sums the part over the axes along which the place repeats, and drops those from it. */
static vkern_status sum_repeats(temporaries *held, place *at, vkern_operand *part) {
    const layout *shape = part->lazy ? &part->lazy->layout : &part->array->view.layout;
    const int leading = shape->ndim - at->layout.ndim;
    unsigned axes = (1U << leading) - 1;
    for (int axis = 0; axis < at->layout.ndim; axis++) {
        if (at->layout.strides[axis] == 0)
            at->layout.shape[axis] = 1;
        if (at->layout.shape[axis] != shape->shape[leading + axis])
            axes |= 1U << (leading + axis);
    }
    if (layout_may_repeat(&at->layout))
        return FAIL(VKERN_ERROR_ARGUMENT, "a view whose elements overlap has no gradient");
    if (axes == 0)
        return VKERN_OK;
    const vkern_reduce_options options = reducing(axes, true);
    vkern_array **sum = temporary(held);
    TRY(vkern_fuse_reduce("a", part, 1, VKERN_SUM, &options, sum));
    const vkern_array *shaped = *sum;
    TRY(temporary_reshape(held, &shaped, &at->layout));
    *part = OF(shaped);
    return VKERN_OK;
}

static bool can_stand_for_all(const pass *pass, const place *at, const vkern_array *part) {
    return part && part->view.dtype == at->dtype && covers_all(pass, at) &&
           layout_is_dense(&at->layout) && layout_is_dense(&part->view.layout) &&
           view_bytes(&part->view) == part->storage->bytes;
}

static vkern_status give(pass *pass, temporaries *held, place at, vkern_operand part) {
    TRY(sum_repeats(held, &at, &part));
    vkern_array **gradient = &pass->slots[at.slot].gradient;
    const bool is_first = !*gradient;
    if (is_first && can_stand_for_all(pass, &at, part.array)) {
        view whole = part.array->view;
        whole.layout = whole_of(pass, &at);
        return array_share(part.array->storage, &whole, gradient);
    }
    TRY(own_gradient(pass, &at, !covers_all(pass, &at)));
    const vkern_array *viewed = NULL;
    TRY(view_gradient(pass, &at, held, &viewed));
    vkern_array *target = (vkern_array *)viewed;
    if (is_first)
        return vkern_assign(part, target);
    char sum[32] = "";
    text_append(sum, sizeof sum, "%s(add(a,b))", vkern_dtype_name(at.dtype));
    return vkern_fuse(sum, OPERANDS(OF(target), part), &target);
}

vkern_status pass_give(pass *pass, const place *input, vkern_operand part) {
    if (!pass_wants(pass, input) || layout_count(&input->layout) == 0)
        return VKERN_OK;
    temporaries held = {0};
    return temporaries_release(&held, give(pass, &held, *input, part));
}

/* Takes the gradient of the entry's result. What stood in its place before then has none. */
static vkern_status take_gradient(pass *pass) {
    const place *result = &pass->entry->result;
    struct slot_state *slot = &pass->slots[result->slot];
    TRY(view_gradient(pass, result, &pass->held, &pass->gradient));
    if (slot->is_source) /* It has no other entry. */
        return VKERN_OK;
    if (pass->entry->is_birth || covers_all(pass, result)) {
        vkern_array_release(slot->gradient);
        slot->gradient = NULL;
        return VKERN_OK;
    }
    vkern_array **copy = temporary(&pass->held);
    TRY(vkern_copy(pass->gradient, copy));
    /* The view goes first, or the gradient would count as shared. */
    vkern_array_release(pass->held.of[0]);
    pass->held.of[0] = NULL;
    pass->gradient = *copy;
    const vkern_array *replaced = NULL;
    TRY(own_gradient(pass, result, false));
    TRY(view_gradient(pass, result, &pass->held, &replaced));
    TRY(vkern_fill((vkern_array *)replaced, 0));
    vkern_array_release(pass->held.of[--pass->held.count]);
    return VKERN_OK;
}

static bool is_spoilt(const pass *pass, const place *at) {
    return at->must_stay &&
           (at->kept ? at->kept->storage : pass->tape->slots.items[at->slot].memory)->writes !=
               at->writes;
}

static vkern_status go_through(pass *pass) {
    const entry *entry = pass->entry;
    bool is_wanted = false, has_spoilt = is_spoilt(pass, &entry->result);
    for (size_t i = 0; i < entry->input_count; i++) {
        is_wanted |= pass_wants(pass, &entry->inputs[i]);
        has_spoilt |= is_spoilt(pass, &entry->inputs[i]);
    }
    if (is_wanted && (entry->kind == OPERATION_UNKNOWN || dtype_is_complex(entry->result.dtype)))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the target depends on a source through %s, which has no "
                    "derivative%s",
                    entry->function,
                    entry->kind == OPERATION_UNKNOWN ? "" : " for complex numbers");
    if (is_wanted && has_spoilt)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the derivative of %s needs a value whose memory has been written to since; "
                    "give that write an array of its own",
                    entry->function);
    if (layout_count(&entry->result.layout) == 0)
        return VKERN_OK;
    TRY(take_gradient(pass));
    return is_wanted ? rule_apply(pass) : VKERN_OK;
}

static void find_ways_to_sources(pass *pass) {
    const vkern_tape *tape = pass->tape;
    for (const entry *each = tape->entries.items;
         each && each < tape->entries.items + tape->entries.count; each++)
        for (size_t i = 0; i < each->input_count; i++)
            pass->slots[each->result.slot].leads_to_source |= pass_wants(pass, &each->inputs[i]);
}

static vkern_status start(pass *pass, const vkern_array *target, const vkern_array *seed) {
    const place at = place_of(tape_find_slot(pass->tape, target->storage), target);
    if (at.slot == NO_SLOT)
        return FAIL(VKERN_ERROR_ARGUMENT, "the target was not computed on this tape from an array "
                                          "that is trainable or watched");
    if (slot_is_stale(&pass->tape->slots.items[at.slot], 0))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the target was written to while the tape was paused or closed");
    if (seed && !layout_same_shape(&seed->view.layout, &at.layout))
        return FAIL(VKERN_ERROR_SHAPE, "seed has shape %s, and the target has shape %s",
                    text_of_shape(&seed->view.layout).text, text_of_shape(&at.layout).text);
    if (seed && seed->storage->device != target->storage->device)
        return FAIL(VKERN_ERROR_ARGUMENT, "seed is on another device");
    if (!seed) {
        vkern_array **ones = temporary(&pass->held);
        TRY(make_filled(target->storage->device, at.dtype, &at.layout, 1, ones));
        seed = *ones;
    }
    pass->gradient = seed;
    return pass_give(pass, &at, OF(seed));
}

/* A result shares no memory with another, or with the seed. */
static vkern_status deliver(pass *pass, const vkern_array *source, vkern_array **gradient) {
    const place at = place_of(tape_find_slot(pass->tape, source->storage), source);
    const vkern_array *whole = at.slot == NO_SLOT ? NULL : pass->slots[at.slot].gradient;
    if (!whole && !pass->makes_zeros)
        return VKERN_OK;
    if (!whole)
        return make_filled(source->storage->device, at.dtype, &at.layout, 0, gradient);
    const bool is_shared = whole->storage->holders > 1;
    const vkern_array *viewed = NULL;
    TRY(view_gradient(pass, &at, &pass->held, &viewed));
    return is_shared || !layout_is_dense(&at.layout)
               ? vkern_copy(viewed, gradient)
               : array_share(viewed->storage, &viewed->view, gradient);
}

static vkern_status mark_sources(pass *pass, const vkern_array *const *sources, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!sources[i])
            return FAIL(VKERN_ERROR_ARGUMENT, "sources[%zu] is NULL", i);
        TRY(array_check_floating("a source", sources[i]));
        const long slot = tape_find_slot(pass->tape, sources[i]->storage);
        if (slot == NO_SLOT && !sources[i]->storage->is_trainable)
            return FAIL(VKERN_ERROR_ARGUMENT, "source %zu is neither trainable nor watched", i);
        if (layout_may_repeat(&sources[i]->view.layout))
            return FAIL(VKERN_ERROR_ARGUMENT, "source %zu is a view whose elements overlap", i);
        if (slot != NO_SLOT && pass->tape->slots.items[slot].is_rewritten)
            return FAIL(VKERN_ERROR_ARGUMENT,
                        "source %zu was changed in place on the tape, so it is not clear by which "
                        "of its values to differentiate",
                        i);
        if (slot != NO_SLOT)
            pass->slots[slot].is_source = pass->slots[slot].leads_to_source = true;
    }
    return VKERN_OK;
}

static vkern_status differentiate(pass *pass, const vkern_array *target, const vkern_array *seed,
                                  const vkern_array *const *sources, size_t count,
                                  vkern_array **gradients) {
    TRY(array_check_floating("target", target));
    TRY(mark_sources(pass, sources, count));
    find_ways_to_sources(pass);
    TRY(temporaries_release(&pass->held, start(pass, target, seed)));
    for (size_t i = pass->tape->entries.count; i-- > 0;) {
        pass->entry = &pass->tape->entries.items[i];
        if (pass->slots[pass->entry->result.slot].gradient)
            TRY(temporaries_release(&pass->held, go_through(pass)));
    }
    for (size_t i = 0; i < count; i++)
        TRY(temporaries_release(&pass->held, deliver(pass, sources[i], &gradients[i])));
    return VKERN_OK;
}

vkern_status tape_gradients(vkern_tape *tape, const vkern_array *target, const vkern_array *seed,
                            const vkern_array *const *sources, size_t count, bool makes_zeros,
                            vkern_array **gradients) {
    vkern_tape_end(tape);
    if (thread_observer)
        return FAIL(VKERN_ERROR_ARGUMENT, "another tape is open, and gradients have no derivative; "
                                          "pause it, if they are to be constants");
    pass pass = {.tape = tape,
                 .slots = calloc(tape->slots.count + 1, sizeof *pass.slots),
                 .makes_zeros = makes_zeros};
    vkern_array **made = calloc(count + 1, sizeof(vkern_array *));
    const vkern_status status = pass.slots && made && !tape->lacked_memory
                                    ? differentiate(&pass, target, seed, sources, count, made)
                                    : FAIL_HOST_MEMORY();
    for (size_t i = 0; pass.slots && i < tape->slots.count; i++)
        vkern_array_release(pass.slots[i].gradient);
    for (size_t i = 0; made && i < count; i++)
        if (status == VKERN_OK)
            gradients[i] = made[i];
        else
            vkern_array_release(made[i]);
    free(made);
    free(pass.slots);
    return status;
}

vkern_status vkern_tape_gradients(vkern_tape *tape, const vkern_array *target,
                                  const vkern_array *seed, const vkern_array *const *sources,
                                  size_t count, vkern_array **gradients) {
    REQUIRE_ARGUMENT(tape);
    REQUIRE_ARGUMENT(target);
    if (count > 0) {
        REQUIRE_ARGUMENT(sources);
        REQUIRE_ARGUMENT(gradients);
    }
    return error_in(__func__, tape_gradients(tape, target, seed, sources, count, true, gradients));
}
