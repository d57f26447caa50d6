#include "gpu/reports.h"

#include <inttypes.h>

/* Threads end unseen. One that has been forgotten for later ones is told again. */
enum { MOST_TOLD_THREADS = 1024 };

vkern_status fault_record_check(const fault_record *record) {
    switch ((fault_record_kind)record->kind) {
    case FAULT_KIND_NONE:
        break;
    case FAULT_KIND_INDEX:
        return FAIL(VKERN_ERROR_INDEX,
                    "an earlier call was given the index %" PRId64
                    ", which is out of range for an axis of length %" PRIu32,
                    record->index, record->length);
    case FAULT_KIND_LOOP_CAP:
        return FAIL(VKERN_ERROR_LIMIT,
                    "an earlier kernel went round its loops more than %" PRIu32
                    " times in one invocation, after which this driver ends them; share the work "
                    "among more invocations, or take Mesa 25 or later",
                    record->length);
    }
    return VKERN_OK;
}

static void set_due(fault_reports *reports, found_fault *fault, bool is_due) {
    reports->due_count += is_due - fault->is_due;
    fault->is_due = is_due;
}

/* What it costs to give a fault's place to a new one, from least to most. */
typedef enum loss {
    LOSS_NONE,      /* no value depends on it, and no wait needs it */
    LOSS_OF_REPEAT, /* its caller has been told, and other threads no longer will be */
    LOSS_OF_DETAIL, /* it is the same caller's, and the two become one */
    LOSS_OF_WAIT,   /* its caller's wait misses it */
    LOSS_OF_BOTH
} loss;

/* Whether the caller's wait fails even without this fault, whatever is read before. */
static bool has_stand_in(const fault_reports *reports, const found_fault *fault,
                         const fault_set *in_memory) {
    for (size_t place = 0; place < MOST_FAULTS; place++) {
        const found_fault *other = &reports->found[place];
        if (other->is_due && other->caller == fault->caller && other->number < fault->number &&
            !fault_set_has(in_memory, place))
            return true;
    }
    return false;
}

static loss loss_of(const fault_reports *reports, size_t place, const fault_set *in_memory,
                    uint64_t caller) {
    const found_fault *fault = &reports->found[place];
    const bool is_in_memory = fault_set_has(in_memory, place);
    if (!fault->is_due)
        return is_in_memory ? LOSS_OF_REPEAT : LOSS_NONE;
    if (!is_in_memory)
        return has_stand_in(reports, fault, in_memory) ? LOSS_NONE : LOSS_OF_WAIT;
    return fault->caller == caller ? LOSS_OF_DETAIL : LOSS_OF_BOTH;
}

static size_t free_a_place(fault_reports *reports, uint64_t caller) {
    fault_set in_memory = {{0}};
    taints_gather(&reports->taints, ALL_ADDRESSES, &in_memory);
    size_t best = 0;
    loss least = LOSS_OF_BOTH;
    for (size_t i = 0; i < MOST_FAULTS && least != LOSS_NONE; i++) {
        const size_t place = (reports->found_count + i) % MOST_FAULTS; /* roughly, oldest first */
        const loss own = loss_of(reports, place, &in_memory, caller);
        /* The latest join each other, so that all earlier ones stay apart. */
        const bool is_later = reports->found[place].number > reports->found[best].number;
        if (own < least || (own == least && own >= LOSS_OF_DETAIL && is_later)) {
            least = own;
            best = place;
        }
    }
    /* Values that nobody has been told of stay tainted, now by the new fault. */
    if (least == LOSS_OF_REPEAT)
        taints_forget(&reports->taints, best);
    for (size_t i = 0; i < reports->told.count; i++)
        fault_set_remove(&reports->told.items[i].faults, best);
    return best;
}

size_t reports_add(fault_reports *reports, const fault_record *record, uint64_t caller) {
    const size_t place = free_a_place(reports, caller);
    found_fault *fault = &reports->found[place];
    fault->record = *record;
    fault->number = ++reports->found_count;
    fault->caller = caller;
    set_due(reports, fault, true);
    return place;
}

static told_thread *find_told(fault_reports *reports, uint64_t thread) {
    for (size_t i = 0; i < reports->told.count; i++)
        if (reports->told.items[i].thread == thread)
            return &reports->told.items[i];
    return NULL;
}

/* NULL without memory. */
static told_thread *add_told(fault_reports *reports, uint64_t thread) {
    if (reports->told.count == MOST_TOLD_THREADS)
        memmove(reports->told.items, reports->told.items + 1,
                --reports->told.count * sizeof(told_thread));
    return LIST_APPEND(&reports->told, (told_thread){.thread = thread}) == VKERN_OK
               ? &reports->told.items[reports->told.count - 1]
               : NULL;
}

static fault_record tell(fault_reports *reports, uint64_t thread, const fault_set *faults) {
    told_thread *told = find_told(reports, thread);
    const found_fault *first = NULL;
    for (size_t place = 0; place < MOST_FAULTS; place++)
        if (fault_set_has(faults, place) && !(told && fault_set_has(&told->faults, place)) &&
            (!first || reports->found[place].number < first->number))
            first = &reports->found[place];
    if (!first)
        return (fault_record){0};

    told = told ? told : add_told(reports, thread);
    for (size_t place = 0; place < MOST_FAULTS; place++) {
        found_fault *fault = &reports->found[place];
        const bool is_told = fault_set_has(faults, place);
        if (is_told && told)
            fault_set_add(&told->faults, place);
        /* One bad label fails a loss and its gradient, and a wait need not say the same again. */
        if (fault->caller == thread &&
            (is_told || memcmp(&fault->record, &first->record, sizeof fault->record) == 0))
            set_due(reports, fault, false);
    }
    return first->record;
}

fault_record reports_tell_reader(fault_reports *reports, uint64_t thread, gpu_range range) {
    fault_set faults = {{0}};
    taints_gather(&reports->taints, range, &faults);
    return fault_set_is_empty(&faults) ? (fault_record){0} : tell(reports, thread, &faults);
}

fault_record reports_tell_caller(fault_reports *reports, uint64_t thread) {
    fault_set faults = {{0}};
    for (size_t place = 0; place < MOST_FAULTS; place++)
        if (reports->found[place].is_due && reports->found[place].caller == thread)
            fault_set_add(&faults, place);
    return tell(reports, thread, &faults);
}

void reports_release(fault_reports *reports) {
    free(reports->taints.parts.items);
    free(reports->told.items);
}
