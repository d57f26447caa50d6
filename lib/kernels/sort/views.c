/* From views to problems. */
#include "kernels/sort/sort.h"

#include "base/numbers.h"
#include "kernels/map/map.h"

enum { KEYS, SORTED, ORDER, VIEW_COUNT };

/* Copies of this many elements, and what sorting them needs, fit in any job's scratch memory. */
enum { PIECE_ELEMENTS = 1 << 25 };

/* Views of one shape whose last axis is to be sorted. A result that is not wanted has no type. */
typedef struct request {
    view of[VIEW_COUNT];
    bool descending;
} request;

static bool is_same(const view *a, const view *b) {
    return a->span.address == b->span.address && a->span.in_scratch == b->span.in_scratch &&
           memcmp(a->layout.strides, b->layout.strides, sizeof(int64_t) * (size_t)a->layout.ndim) ==
               0;
}

static bool spoils_keys(const request *wanted) {
    const view *keys = &wanted->of[KEYS], *sorted = &wanted->of[SORTED];
    const bool works_in_place = is_same(keys, sorted) && dtype_bytes(keys->dtype) > 1;
    return (sorted->dtype && views_may_overlap(keys, sorted) && !works_in_place) ||
           (wanted->of[ORDER].dtype && views_may_overlap(keys, &wanted->of[ORDER]));
}

static bool needs_copy(const view *of) {
    return of->dtype && !layout_is_dense(&of->layout);
}

static void launch(encoder *encoder, const request *dense) {
    const view *sorted = &dense->of[SORTED], *order = &dense->of[ORDER];
    sort_problem sort;
    problem_init(&sort.base, &sort_family, dense->of[KEYS].dtype);
    sort_set_shape(&sort, &dense->of[KEYS].layout);
    sort.gives = !order->dtype ? GIVES_KEYS : sorted->dtype ? GIVES_BOTH : GIVES_ORDER;
    sort.index = order->dtype == VKERN_U32 ? VKERN_U32 : 0;
    encoder_launch(encoder, &sort.base,
                   &(operands){.spans = {dense->of[KEYS].span,
                                         (sorted->dtype ? sorted : order)->span, order->span},
                               .scalars[SORT_DESCENDING].bits = dense->descending});
}

static vkern_status sort_through_copies(encoder *encoder, const request *wanted) {
    request dense = *wanted;
    const bool packs = needs_copy(&wanted->of[KEYS]);
    if (packs)
        TRY(encoder_pack(encoder, &dense.of[KEYS]));
    for (view *result = &dense.of[SORTED]; result <= &dense.of[ORDER]; result++) {
        if (!needs_copy(result))
            continue;
        if (packs && result == &dense.of[SORTED] && dtype_bytes(result->dtype) > 1)
            *result = dense.of[KEYS];
        else
            TRY(encoder_scratch(encoder, result->dtype, &result->layout, result));
    }
    launch(encoder, &dense);
    for (int i = SORTED; i <= ORDER; i++)
        if (needs_copy(&wanted->of[i]))
            map_copy(encoder, &dense.of[i], &wanted->of[i]);
    return VKERN_OK;
}

/* Cuts the longest of the other axes. The pieces use the same scratch memory one after the other,
 * which is safe because barriers follow addresses. */
static vkern_status sort_in_pieces(encoder *encoder, const request *whole) {
    const layout *shape = &whole->of[KEYS].layout;
    int cut = 0;
    for (int axis = 1; axis < shape->ndim - 1; axis++)
        cut = shape->shape[axis] > shape->shape[cut] ? axis : cut;
    const int64_t length = shape->shape[cut];
    const int64_t step = floor_pow2(PIECE_ELEMENTS / (layout_count(shape) / length));
    const int64_t scratch_used = encoder->job.scratch_used;
    for (int64_t first = 0; first < length; first += step) {
        request piece = *whole;
        for (view *each = piece.of; each < piece.of + VIEW_COUNT; each++)
            if (each->dtype)
                *each = view_stretch(*each, cut, first, MIN(step, length - first));
        encoder->job.scratch_used = scratch_used;
        TRY(sort_through_copies(encoder, &piece));
    }
    return VKERN_OK;
}

/* The other axes go in the order of the keys' memory, so that a transposed view needs no copy. */
static void put_axis_last(request *wanted, int axis) {
    int in_memory[VKERN_MAX_DIMS], order[VKERN_MAX_DIMS], placed = 0;
    layout_memory_order(&wanted->of[KEYS].layout, in_memory);
    for (int i = 0; i < wanted->of[KEYS].layout.ndim; i++)
        if (in_memory[i] != axis)
            order[placed++] = in_memory[i];
    order[placed] = axis;
    for (view *each = wanted->of; each < wanted->of + VIEW_COUNT; each++)
        each->layout = layout_permuted(&each->layout, order);
}

vkern_status sort_along(encoder *encoder, const view *keys, int axis, bool descending,
                        const view *sorted, const view *order) {
    const int64_t count = layout_count(&keys->layout);
    if (count == 0)
        return VKERN_OK;
    request wanted = {{*keys, sorted ? *sorted : (view){0}, order ? *order : (view){0}},
                      descending};
    put_axis_last(&wanted, axis);
    if (spoils_keys(&wanted))
        TRY(encoder_pack(encoder, &wanted.of[KEYS]));
    const bool copies = needs_copy(&wanted.of[KEYS]) || needs_copy(&wanted.of[SORTED]) ||
                        needs_copy(&wanted.of[ORDER]);
    if (copies && keys->layout.ndim > 1 && count > PIECE_ELEMENTS)
        return sort_in_pieces(encoder, &wanted);
    return sort_through_copies(encoder, &wanted);
}
