/* The derivatives of the calls that move elements, or sum them along an axis. */
#include "graph/tape.h"

enum { VALUES, CHOICE, TARGET };

vkern_status derive_concatenate(pass *pass) {
    const int axis = pass->entry->details.axis;
    size_t start = 0;
    for (size_t i = 0; i < pass->entry->input_count; i++) {
        const place *input = &pass->entry->inputs[i];
        const size_t length = (size_t)input->layout.shape[axis];
        vkern_array *part = NULL;
        TRY(vkern_array_slice(pass->gradient, axis, start, length, 1, &part));
        const vkern_status status = pass_give(pass, input, OF(part));
        vkern_array_release(part);
        TRY(status);
        start += length;
    }
    return VKERN_OK;
}

vkern_status derive_cumsum(pass *pass) {
    const int axis = pass->entry->details.axis;
    const size_t length = pass->gradient->shape[axis];
    vkern_array **reversed = temporary(&pass->held), **sums = temporary(&pass->held);
    vkern_array **part = temporary(&pass->held);
    TRY(vkern_array_slice(pass->gradient, axis, length - 1, length, -1, reversed));
    TRY(vkern_cumsum(*reversed, axis, sums));
    TRY(vkern_array_slice(*sums, axis, length - 1, length, -1, part));
    return pass_give(pass, &pass->entry->inputs[VALUES], OF(*part));
}

vkern_status derive_gather(pass *pass) {
    const place *inputs = pass->entry->inputs;
    vkern_array **part = temporary(&pass->held);
    TRY(make_filled(pass->gradient->storage->device, inputs[VALUES].dtype, &inputs[VALUES].layout,
                    0, part));
    TRY(vkern_scatter_add(pass->gradient, inputs[CHOICE].kept, pass->entry->details.axis, *part));
    return pass_give(pass, &inputs[VALUES], OF(*part));
}

vkern_status derive_scatter_add(pass *pass) {
    const place *inputs = pass->entry->inputs;
    if (pass_wants(pass, &inputs[VALUES])) {
        vkern_array **part = temporary(&pass->held);
        TRY(vkern_gather(pass->gradient, inputs[CHOICE].kept, pass->entry->details.axis, part));
        TRY(pass_give(pass, &inputs[VALUES], OF(*part)));
    }
    return pass_give(pass, &inputs[TARGET], OF(pass->gradient));
}

/* The other rules make the same move with the values' positions, to see where each came from. */
static vkern_status number_values(pass *pass, const vkern_array **positions) {
    const layout *shape = &pass->entry->inputs[VALUES].layout;
    vkern_array **flat = temporary(&pass->held);
    TRY(vkern_arange(pass->gradient->storage->device, VKERN_I32, (size_t)layout_count(shape),
                     vkern_of_integer(0), vkern_of_integer(1), flat));
    *positions = *flat;
    return temporary_reshape(&pass->held, positions, shape);
}

/* An origin of -1 is none of the values. It falls into a last bin, which is dropped. */
static vkern_status give_by_origin(pass *pass, const vkern_array *origins) {
    const place *values = &pass->entry->inputs[VALUES];
    if (!pass_wants(pass, values))
        return VKERN_OK;
    const layout bins = {1, {layout_count(&values->layout) + 1}, {1}};
    const layout shape = layout_dense(values->layout.ndim, values->layout.shape);
    vkern_array **sums = temporary(&pass->held);
    TRY(make_filled(pass->gradient->storage->device, values->dtype, &bins, 0, sums));
    TRY(vkern_scatter_add(pass->gradient, origins, 0, *sums));
    const vkern_array *part = *sums;
    TRY(temporary_view(&pass->held, &part, 0, &shape));
    return pass_give(pass, values, OF(part));
}

vkern_status derive_selection(pass *pass) {
    const entry *entry = pass->entry;
    const vkern_array *positions = NULL, *choice = entry->inputs[CHOICE].kept;
    vkern_array **order = temporary(&pass->held), **origins = temporary(&pass->held);
    TRY(number_values(pass, &positions));
    if (entry->kind == OPERATION_SORT) {
        TRY(vkern_argsort(entry->inputs[VALUES].kept, &entry->details.sort, order));
        TRY(vkern_gather_along(positions, *order, entry->details.sort.axis, origins));
    } else {
        TRY(entry->kind == OPERATION_MASK_READ
                ? vkern_mask_read(positions, choice, origins)
                : vkern_gather_along(positions, choice, entry->details.axis, origins));
    }
    return give_by_origin(pass, *origins);
}

vkern_status derive_overwrite(pass *pass) {
    const entry *entry = pass->entry;
    const vkern_array *positions = NULL, *choice = entry->inputs[CHOICE].kept;
    vkern_array **origins = temporary(&pass->held), **spared = temporary(&pass->held);
    TRY(number_values(pass, &positions));
    TRY(make_filled(pass->gradient->storage->device, VKERN_I32, &entry->result.layout, -1,
                    origins));
    TRY(entry->kind == OPERATION_MASK_WRITE
            ? vkern_mask_write(positions, choice, *origins)
            : vkern_scatter(positions, choice, entry->details.axis, *origins));
    TRY(give_by_origin(pass, *origins));
    if (!pass_wants(pass, &entry->inputs[TARGET]))
        return VKERN_OK;
    TRY(vkern_fuse("where(lt(b,s0),a,s1)",
                   OPERANDS(OF(pass->gradient), OF(*origins), vkern_of_integer(0), REAL(0)),
                   spared));
    return pass_give(pass, &entry->inputs[TARGET], OF(*spared));
}
