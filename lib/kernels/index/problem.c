/* The index family's problems: their keys, and their simplest form. */
#include "kernels/index/index.h"

#include "base/numbers.h"

const problem_key index_keys[] = {
    {.name = "op",
     .kind = &key_choice,
     .offset = offsetof(index_problem, op),
     .choices = (const char *const[]){"gather", NULL},
     .always_printed = true},
    {.name = "axis", .kind = &key_axes, .offset = offsetof(index_problem, axes)},
    {.name = "length", .kind = &key_number, .offset = offsetof(index_problem, length)},
    {.name = "indices", .kind = &key_dtype, .offset = offsetof(index_problem, index_type)},
    {.name = "strides", .kind = &key_strides, .offset = offsetof(index_problem, strides)},
    ALIGN_KEY(index_problem),
    {0},
};

layout index_layout_of(const index_problem *of, int operand) {
    const int axis = index_axis(of);
    layout result = layout_dense(of->base.ndim, of->base.shape);
    if (operand == INDEX_TABLE) {
        result.shape[axis] = of->length;
        result = layout_dense(result.ndim, result.shape);
    }
    for (int i = 0; i < result.ndim; i++)
        if (of->strides.operand_count)
            result.strides[i] = of->strides.of[operand][i];
        else if (operand == INDEX_INDICES)
            result.strides[i] = i == axis;
    return result;
}

/* Appends the axes from `first` to before `end`, merged. */
static void append_merged(const layout *from, int first, int end, layout *to) {
    layout parts[INDEX_OPERANDS];
    for (int i = 0; i < INDEX_OPERANDS; i++) {
        parts[i] = (layout){.ndim = end - first};
        memcpy(parts[i].shape, from[i].shape + first, (size_t)(end - first) * sizeof(int64_t));
        memcpy(parts[i].strides, from[i].strides + first, (size_t)(end - first) * sizeof(int64_t));
    }
    if (layout_count(&parts[0]) == 1)
        return;
    layouts_merge_axes(parts, INDEX_OPERANDS);
    for (int i = 0; i < INDEX_OPERANDS; i++)
        for (int axis = 0; axis < parts[i].ndim; axis++) {
            to[i].shape[to[i].ndim] = parts[i].shape[axis];
            to[i].strides[to[i].ndim++] = parts[i].strides[axis];
        }
}

static void set_layouts(index_problem *of, const layout *layouts, int axis) {
    layout merged[INDEX_OPERANDS] = {0};
    append_merged(layouts, 0, axis, merged);
    const int kept = merged[0].ndim;
    for (int i = 0; i < INDEX_OPERANDS; i++) {
        merged[i].shape[kept] = layouts[i].shape[axis];
        merged[i].strides[merged[i].ndim++] = layouts[i].strides[axis];
    }
    append_merged(layouts, axis + 1, layouts[0].ndim, merged);
    problem_set_shape(&of->base, merged[INDEX_ELEMENTS].ndim, merged[INDEX_ELEMENTS].shape);
    of->axes = INT64_C(1) << kept;
    of->length = layouts[INDEX_TABLE].shape[axis];
    of->strides = (problem_strides){0};

    problem_strides given = {.operand_count = INDEX_OPERANDS, .axis_count = of->base.ndim};
    bool are_usual = true;
    for (int i = 0; i < INDEX_OPERANDS; i++) {
        const layout usual = index_layout_of(of, i);
        for (int at = 0; at < usual.ndim; at++) {
            given.of[i][at] = (int32_t)(usual.shape[at] == 1 ? &usual : &merged[i])->strides[at];
            are_usual &= given.of[i][at] == usual.strides[at];
        }
    }
    if (!are_usual)
        of->strides = given;
}

index_problem index_problem_of(const view views[INDEX_OPERANDS], int axis) {
    const view *table = &views[INDEX_TABLE], *indices = &views[INDEX_INDICES];
    const view *elements = &views[INDEX_ELEMENTS];
    index_problem made;
    problem_init(&made.base, &index_family, table->dtype);
    made.index_type = indices->dtype == VKERN_I64 ? 0 : indices->dtype;
    made.align = alignment_of(table->span.address | elements->span.address);
    set_layouts(&made, (layout[]){table->layout, indices->layout, elements->layout}, axis);
    return made;
}

static vkern_status check_keys(const index_problem *of) {
    const int ndim = of->base.ndim;
    if (of->axes >> ndim || (of->axes & (of->axes - 1)))
        return FAIL(VKERN_ERROR_SHAPE, "axis must be one of the %d axes", ndim);
    if (!dtype_is_integer(index_type(of)))
        return FAIL(VKERN_ERROR_DTYPE, "indices must have an integer type");
    if (of->strides.operand_count > 0 &&
        (of->strides.operand_count != INDEX_OPERANDS || of->strides.axis_count != ndim))
        return FAIL(VKERN_ERROR_SHAPE, "strides needs %d lists of %d", INDEX_OPERANDS, ndim);
    return problem_check_align(of->base.dtype, of->align);
}

vkern_status index_normalize(problem *problem) {
    index_problem *of = (index_problem *)problem;
    of->axes = MAX(of->axes, 1);
    TRY(check_keys(of));
    const int axis = index_axis(of);
    of->length = of->length ? of->length : problem->shape[axis];
    of->index_type = of->index_type == VKERN_I64 ? 0 : of->index_type;
    int64_t table_shape[VKERN_MAX_DIMS];
    memcpy(table_shape, problem->shape, sizeof table_shape);
    table_shape[axis] = of->length;
    TRY(shape_check_size(problem->dtype, problem->ndim, problem->shape));
    if (!of->strides.operand_count)
        TRY(shape_check_size(problem->dtype, problem->ndim, table_shape));
    layout layouts[INDEX_OPERANDS];
    for (int i = 0; i < INDEX_OPERANDS; i++) {
        layouts[i] = index_layout_of(of, i);
        TRY(problem_check_operand(i == INDEX_INDICES ? index_type(of) : problem->dtype, &layouts[i],
                                  i == INDEX_ELEMENTS));
    }
    set_layouts(of, layouts, axis);
    return VKERN_OK;
}

int32_t index_widest_unit(const index_problem *of) {
    const int64_t bytes = dtype_bytes(of->base.dtype);
    const int last = of->base.ndim - 1;
    const layout table = index_layout_of(of, INDEX_TABLE);
    const layout elements = index_layout_of(of, INDEX_ELEMENTS);
    if (index_axis(of) == last || index_layout_of(of, INDEX_INDICES).strides[last] != 0 ||
        table.strides[last] != 1 || elements.strides[last] != 1)
        return (int32_t)bytes;
    uint64_t multiples = (uint64_t)of->base.shape[last];
    for (int axis = 0; axis < last; axis++)
        multiples |= (uint64_t)table.strides[axis] | (uint64_t)elements.strides[axis];
    return (int32_t)alignment_of(multiples * (uint64_t)bytes | (uint64_t)of->align);
}
