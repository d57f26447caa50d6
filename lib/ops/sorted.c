/* Searching and distinct elements, as calls of other operations. */
#include "graph/temporaries.h"

#define INTEGER(value) vkern_of_integer((int64_t)(value))

/* One round of a binary search: *passed goes on by `step` where that many more come first. */
static vkern_status search_further(temporaries *held, const vkern_array *sorted,
                                   const vkern_array *values, bool goes_after, int64_t step,
                                   const vkern_array *passed, vkern_array **further) {
    vkern_array **last = temporary(held), **entries = temporary(held);
    TRY(vkern_fuse("minimum(add(a,s0),s1)",
                   OPERANDS(OF(passed), INTEGER(step - 1), INTEGER(sorted->shape[0] - 1)), last));
    TRY(vkern_gather(sorted, *last, 0, entries));
    return vkern_fuse(goes_after ? "where(or(le(a,b),isnan(b)),add(c,s0),d)"
                                 : "where(or(lt(a,b),and(isnan(b),eq(a,a))),add(c,s0),d)",
                      OPERANDS(OF(*entries), OF(values), OF(*last), OF(passed), INTEGER(1)),
                      further);
}

static vkern_status search(const vkern_array *sorted, const vkern_array *values, bool goes_after,
                           vkern_array **passed) {
    if (sorted->layout.ndim != 1)
        return FAIL(VKERN_ERROR_SHAPE, "the sorted array must have one axis, and has %d",
                    sorted->layout.ndim);
    TRY(make_filled(values->storage->device, VKERN_I64, &values->layout, 0, passed));
    for (int64_t step = INT64_C(1) << 32; step > 0; step /= 2) {
        if (step > sorted->layout.shape[0])
            continue;
        temporaries held = {0};
        vkern_array *further = NULL;
        TRY(temporaries_release(
            &held, search_further(&held, sorted, values, goes_after, step, *passed, &further)));
        vkern_array_release(*passed);
        *passed = further;
    }
    return VKERN_OK;
}

vkern_status vkern_searchsorted(const vkern_array *sorted, const vkern_array *values,
                                bool goes_after, vkern_array **out) {
    REQUIRE_ARGUMENT(sorted);
    REQUIRE_ARGUMENT(values);
    REQUIRE_ARGUMENT(out);
    vkern_array *passed = NULL;
    vkern_status status = search(sorted, values, goes_after, &passed);
    if (status == VKERN_OK)
        status = pass_on(passed, out);
    vkern_array_release(passed);
    return error_in(__func__, status);
}

static vkern_status slice_from(temporaries *held, const vkern_array *vector, size_t first,
                               vkern_array **part) {
    const size_t length = vector->shape[0];
    vkern_array **made = temporary(held);
    TRY(vkern_array_slice(vector, 0, MIN(first, length), length - (length > 0), 1, made));
    *part = *made;
    return VKERN_OK;
}

/* True where a run of equal elements starts. */
static vkern_status find_starts(temporaries *held, const vkern_array *in_order, bool joins_nans,
                                vkern_array **starts) {
    vkern_array *earlier = NULL, *later = NULL, *rest = NULL;
    TRY(make_filled(in_order->storage->device, VKERN_BOOL, &in_order->layout, 1, starts));
    TRY(slice_from(held, in_order, 0, &earlier));
    TRY(slice_from(held, in_order, 1, &later));
    TRY(slice_from(held, *starts, 1, &rest));
    return vkern_fuse(joins_nans ? "and(ne(a,b),eq(a,a))" : "ne(a,b)",
                      OPERANDS(OF(earlier), OF(later)), &rest);
}

static vkern_status find_inverse(temporaries *held, const vkern_array *starts,
                                 const vkern_array *order, const vkern_array *array,
                                 vkern_array **inverse) {
    vkern_array **runs = temporary(held), **numbers = temporary(held), **flat = temporary(held);
    TRY(vkern_cumsum(starts, 0, runs));
    TRY(vkern_map(VKERN_OP_SUB, OPERANDS(OF(*runs), INTEGER(1)), numbers));
    TRY(vkern_array_create(array->storage->device, VKERN_I64, 1, order->shape, flat));
    TRY(vkern_scatter(*numbers, order, 0, *flat));
    return vkern_array_reshape(*flat, array->layout.ndim, array->shape, inverse);
}

static vkern_status find_counts(temporaries *held, const vkern_array *positions, size_t total,
                                vkern_array **counts) {
    vkern_array *later = NULL, **end = temporary(held), **ends = temporary(held);
    TRY(slice_from(held, positions, 1, &later));
    TRY(vkern_full(positions->storage->device, VKERN_I64, 1, (size_t[]){1}, INTEGER(total), end));
    TRY(vkern_concatenate((const vkern_array *[]){later, *end}, 2, 0, ends));
    return vkern_map(VKERN_OP_SUB, OPERANDS(OF(*ends), OF(positions)), counts);
}

enum { VALUES, INDICES, INVERSE, COUNTS, RESULTS };

static vkern_status unique(temporaries *held, const vkern_array *array, bool joins_nans,
                           vkern_array **const wanted[RESULTS], vkern_array *made[RESULTS]) {
    const vkern_array *flat = array;
    TRY(temporary_reshape(held, &flat, &(layout){1, {layout_count(&array->layout)}, {0}}));
    vkern_array **order = temporary(held), **in_order = temporary(held), **starts = temporary(held);
    if (wanted[INDICES] || wanted[INVERSE])
        TRY(vkern_argsort(flat, NULL, order));
    TRY(*order ? vkern_gather(flat, *order, 0, in_order) : vkern_sort(flat, NULL, in_order));
    TRY(find_starts(held, *in_order, joins_nans, starts));
    TRY(vkern_mask_read(*in_order, *starts, &made[VALUES]));
    if (wanted[INDICES])
        TRY(vkern_mask_read(*order, *starts, &made[INDICES]));
    if (wanted[INVERSE])
        TRY(find_inverse(held, *starts, *order, array, &made[INVERSE]));
    if (!wanted[COUNTS])
        return VKERN_OK;
    vkern_array **coordinates = temporary(held);
    TRY(vkern_nonzero(*starts, coordinates));
    const vkern_array *positions = *coordinates;
    TRY(temporary_reshape(held, &positions, &made[VALUES]->layout));
    return find_counts(held, positions, flat->shape[0], &made[COUNTS]);
}

vkern_status vkern_unique(const vkern_array *array, bool joins_nans, vkern_array **values,
                          vkern_array **indices, vkern_array **inverse, vkern_array **counts) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(values);
    vkern_array **const wanted[RESULTS] = {values, indices, inverse, counts}, *made[RESULTS] = {0};
    temporaries held = {0};
    const vkern_status status =
        temporaries_release(&held, unique(&held, array, joins_nans, wanted, made));
    for (int i = 0; i < RESULTS; i++)
        if (status == VKERN_OK && wanted[i])
            *wanted[i] = made[i];
        else
            vkern_array_release(made[i]);
    return error_in(__func__, status);
}
