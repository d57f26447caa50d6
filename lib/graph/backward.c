/* The way back along a tape, and how parts add up to gradients. */
#include "graph/gradient.h"

#include "graph/tape.h"

struct slot_state {
    vkern_array *gradient; /* a vector over the whole memory; NULL stands for zeros */
    bool is_source, leads_to_source;
};

/* The memory of `at`, which the tape follows, may be gone. Its storage is still there. */
static struct slot_state *state_of(const pass *pass, const vkern_array *at) {
    return &pass->slots[tape_find_slot(pass->tape, at->storage)];
}

bool pass_wants(const pass *pass, const edge *input) {
    return input->is_followed && state_of(pass, &input->array)->leads_to_source;
}

static layout whole_of(const vkern_array *at) {
    return layout_dense(1, (int64_t[]){at->storage->bytes / dtype_bytes(at->dtype)});
}

/* For a view whose elements do not repeat. */
static bool covers_all(const vkern_array *at) {
    return array_bytes(at) == at->storage->bytes;
}

/* The gradient of a complex number lies as its parts do. */
static vkern_status view_gradient(const pass *pass, const vkern_array *at, temporaries *held,
                                  const vkern_array **viewed) {
    vkern_array whole = *state_of(pass, at)->gradient, **made = temporary(held);
    if (dtype_real(whole.dtype) != dtype_real(at->dtype))
        return FAIL(VKERN_ERROR_DTYPE, "memory that is read as two types has no gradient");
    whole.dtype = at->dtype;
    TRY(array_share_as(&whole, at->offset / dtype_bytes(at->dtype), &at->layout, made));
    *viewed = *made;
    return VKERN_OK;
}

/* Leaves a gradient that nobody else sees, to be written to. */
static vkern_status own_gradient(pass *pass, const vkern_array *at, bool needs_zeros) {
    vkern_array **gradient = &state_of(pass, at)->gradient, *shared = *gradient;
    if (!shared) {
        const layout whole = whole_of(at);
        TRY(array_allocate(at->storage->device, at->dtype, &whole, false, gradient));
        return needs_zeros ? vkern_fill(*gradient, 0) : VKERN_OK;
    }
    if (shared->storage->handles == 1)
        return VKERN_OK;
    vkern_array *copy = NULL;
    TRY(vkern_copy(shared, &copy));
    vkern_array_release(shared);
    *gradient = copy;
    return VKERN_OK;
}

/* Sums the part over the axes along which the input repeats, and drops those from it. */
static vkern_status sum_repeats(temporaries *held, layout *at, const vkern_array **part) {
    const layout *shape = &(*part)->layout;
    const int leading = shape->ndim - at->ndim;
    unsigned axes = (1U << leading) - 1;
    for (int axis = 0; axis < at->ndim; axis++) {
        if (at->strides[axis] == 0)
            at->shape[axis] = 1;
        if (at->shape[axis] != shape->shape[leading + axis])
            axes |= 1U << (leading + axis);
    }
    if (layout_may_repeat(at))
        return FAIL(VKERN_ERROR_ARGUMENT, "a view whose elements overlap has no gradient");
    if (axes == 0)
        return VKERN_OK;
    const vkern_reduce_options options = reducing(axes, true);
    vkern_array **sum = temporary(held);
    TRY(vkern_reduce(*part, VKERN_SUM, &options, sum));
    *part = *sum;
    return temporary_reshape(held, part, at);
}

static vkern_status add_part(const vkern_array *so_far, const vkern_array *part,
                             vkern_array **sum) {
    return vkern_fuse(widening("OWN(add(a,b))", so_far->dtype).text, OPERANDS(OF(so_far), OF(part)),
                      sum);
}

/* The sum is a new value, which fuses with what makes the part and with what uses the gradient. */
static vkern_status give_whole(pass *pass, temporaries *held, const vkern_array *at,
                               const vkern_array *part) {
    vkern_array **gradient = &state_of(pass, at)->gradient, **sum = temporary(held), *whole = NULL;
    const vkern_array *so_far = NULL;
    if (*gradient) {
        TRY(view_gradient(pass, at, held, &so_far));
        TRY(add_part(so_far, part, sum));
    } else if (part->dtype != at->dtype || !layout_is_dense(&part->layout) || !covers_all(part)) {
        TRY(vkern_cast(part, at->dtype, sum));
    }
    const layout vector = whole_of(at);
    TRY(array_share_as(*sum ? *sum : part, 0, &vector, &whole));
    vkern_array_release(*gradient);
    *gradient = whole;
    return VKERN_OK;
}

static vkern_status give(pass *pass, temporaries *held, vkern_array at, const vkern_array *part) {
    TRY(sum_repeats(held, &at.layout, &part));
    int order[VKERN_MAX_DIMS];
    layout_memory_order(&at.layout, order);
    const layout in_order = layout_permuted(&at.layout, order);
    if (covers_all(&at) && layout_is_dense(&in_order)) {
        const layout turned = layout_permuted(&part->layout, order);
        TRY(temporary_view(held, &part, 0, layout_is_dense(&at.layout) ? &part->layout : &turned));
        at.layout = layout_is_dense(&at.layout) ? at.layout : in_order;
        return give_whole(pass, held, &at, part);
    }
    const bool is_first = !state_of(pass, &at)->gradient;
    TRY(own_gradient(pass, &at, !covers_all(&at)));
    const vkern_array *viewed = NULL;
    TRY(view_gradient(pass, &at, held, &viewed));
    vkern_array *target = (vkern_array *)viewed;
    return is_first ? vkern_assign(OF(part), target) : add_part(target, part, &target);
}

vkern_status pass_give(pass *pass, const edge *input, const vkern_array *part) {
    if (!pass_wants(pass, input) || layout_count(&input->array.layout) == 0)
        return VKERN_OK;
    temporaries held = {0};
    return temporaries_release(&held, give(pass, &held, input->array, part));
}

/* Takes the gradient of the entry's result. What stood in its place before then has none. */
static vkern_status take_gradient(pass *pass, const entry *entry) {
    const vkern_array *result = &entry->result->array;
    struct slot_state *slot = &pass->slots[entry->slot];
    TRY(view_gradient(pass, result, &pass->held, &pass->gradient));
    if (slot->is_source) /* It has no other entry. */
        return VKERN_OK;
    if (entry->is_birth || covers_all(result)) {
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

static bool is_spoilt(const edge *at) {
    return at->must_stay && at->array.storage->writes != at->writes;
}

static bool leads_to_source(const pass *pass, const entry *entry) {
    bool found = false;
    for (size_t i = 0; !found && !entry->result->is_constant && i < entry->node->input_count; i++)
        found = pass_wants(pass, &entry->node->inputs[i]);
    return found;
}

static vkern_status go_through(pass *pass, const entry *entry) {
    const node *node = pass->node = entry->node;
    pass->inputs = node->inputs;
    pass->result = entry->result;
    pass->attributes = node->attributes;
    const bool is_wanted = leads_to_source(pass, entry), has_rule = node->definition->gradient;
    bool has_spoilt = is_spoilt(entry->result);
    for (size_t i = 0; i < node->input_count; i++)
        has_spoilt |= is_spoilt(&node->inputs[i]);
    if (is_wanted && !has_rule)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the target depends on a source through %s, which has no derivative",
                    node->function);
    if (is_wanted && has_spoilt)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the derivative of %s needs a value whose memory has been written to since; "
                    "give that write an array of its own",
                    node->function);
    if (layout_count(&entry->result->array.layout) == 0)
        return VKERN_OK;
    TRY(take_gradient(pass, entry));
    return is_wanted ? node->definition->gradient(pass) : VKERN_OK;
}

static vkern_status start(pass *pass, const vkern_array *target, const vkern_array *seed) {
    const long slot = tape_find_slot(pass->tape, target->storage);
    if (slot == NO_SLOT)
        return FAIL(VKERN_ERROR_ARGUMENT, "the target was not computed on this tape from an array "
                                          "that is trainable or watched");
    if (slot_is_stale(&pass->tape->slots.items[slot]))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the target was written to while the tape was paused or closed");
    if (seed && !layout_same_shape(&seed->layout, &target->layout))
        return FAIL(VKERN_ERROR_SHAPE, "seed has shape %s, and the target has shape %s",
                    text_of_shape(&seed->layout).text, text_of_shape(&target->layout).text);
    if (seed && seed->storage->device != target->storage->device)
        return FAIL(VKERN_ERROR_ARGUMENT, "seed is on another device");
    if (!seed) {
        vkern_array **ones = temporary(&pass->held);
        TRY(make_filled(target->storage->device, target->dtype, &target->layout, 1, ones));
        seed = *ones;
    }
    return pass_give(pass, &(edge){*target, .is_followed = true}, seed);
}

/* A result shares no memory with another, or with the seed. */
static vkern_status deliver(pass *pass, const vkern_array *source, vkern_array **gradient) {
    const long slot = tape_find_slot(pass->tape, source->storage);
    const vkern_array *whole = slot == NO_SLOT ? NULL : pass->slots[slot].gradient;
    if (!whole && !pass->makes_zeros)
        return VKERN_OK;
    if (!whole)
        return make_filled(source->storage->device, source->dtype, &source->layout, 0, gradient);
    const bool is_shared = whole->storage->handles > 1;
    const vkern_array *viewed = NULL;
    TRY(view_gradient(pass, source, &pass->held, &viewed));
    return is_shared || !layout_is_dense(&source->layout) ? vkern_copy(viewed, gradient)
                                                          : array_share(viewed, gradient);
}

static vkern_status mark_sources(pass *pass, const vkern_array *const *sources, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!sources[i])
            return FAIL(VKERN_ERROR_ARGUMENT, "sources[%zu] is NULL", i);
        TRY(array_check_inexact("a source", sources[i]));
        const long slot = tape_find_slot(pass->tape, sources[i]->storage);
        if (slot == NO_SLOT && !sources[i]->storage->is_trainable)
            return FAIL(VKERN_ERROR_ARGUMENT, "source %zu is neither trainable nor watched", i);
        if (layout_may_repeat(&sources[i]->layout))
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
    const entry *entries = pass->tape->entries.items;
    for (size_t i = 0; i < pass->tape->entries.count; i++)
        pass->slots[entries[i].slot].leads_to_source |= leads_to_source(pass, &entries[i]);
    TRY(temporaries_release(&pass->held, start(pass, target, seed)));
    for (size_t i = pass->tape->entries.count; i-- > 0;)
        if (pass->slots[entries[i].slot].gradient)
            TRY(temporaries_release(&pass->held, go_through(pass, &entries[i])));
    for (size_t i = 0; i < count; i++)
        TRY(temporaries_release(&pass->held, deliver(pass, sources[i], &gradients[i])));
    return VKERN_OK;
}

vkern_status tape_gradients(vkern_tape *tape, const vkern_array *target, const vkern_array *seed,
                            const vkern_array *const *sources, size_t count, bool makes_zeros,
                            vkern_array **gradients) {
    vkern_tape_end(tape);
    if (tape_is_listening())
        return FAIL(VKERN_ERROR_ARGUMENT, "another tape is open, and gradients have no derivative; "
                                          "pause it, if they are to be constants");
    pass pass = {.tape = tape,
                 .slots = calloc(tape->slots.count + 1, sizeof *pass.slots),
                 .makes_zeros = makes_zeros};
    vkern_array **made = calloc(count + 1, sizeof(vkern_array *));
    const vkern_dtype narrow = vkern_autocast_dtype(); /* A gradient has its own types. */
    vkern_autocast(0);
    const vkern_status status = pass.slots && made && !tape->lacked_memory
                                    ? differentiate(&pass, target, seed, sources, count, made)
                                    : FAIL_HOST_MEMORY();
    vkern_autocast(narrow);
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

/* Notes which gradients are those of one source, so that a norm of them all can count it once. */
static void tie_gradients(const vkern_array *const *sources, size_t count,
                          vkern_array **gradients) {
    static _Atomic uint64_t ties;
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;
        while (sources[first]->storage != sources[i]->storage ||
               !arrays_are_same(sources[first], sources[i]))
            first++;
        if (first == i)
            continue;
        storage *earlier = gradients[first]->storage;
        gradients[i]->storage->tie = earlier->tie = earlier->tie ? earlier->tie : ++ties;
        gradients[i]->storage->writes_before_tie = gradients[i]->storage->writes;
        earlier->writes_before_tie = earlier->writes;
    }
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
    TRY(error_in(__func__, tape_gradients(tape, target, seed, sources, count, true, gradients)));
    tie_gradients(sources, count, gradients);
    return VKERN_OK;
}
