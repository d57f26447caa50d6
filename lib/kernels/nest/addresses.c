/* From an invocation's seat to offsets, and to which of its elements exist. */
#include "kernels/nest/code.h"

#include "kernels/expression/ops.h"
#include <inttypes.h>

/* Equal strides share an argument, and so places share their arithmetic. */
reg coder_number(coder *coder, int64_t value) {
    if (imaxabs(value) <= 1)
        return coder_constant(coder, (uint32_t)value);
    for (size_t i = 0; i < coder->numbers.count; i++) {
        const reg each = coder->numbers.items[i];
        if (coder->arguments.items[coder->instructions.items[each].details[0]] == (uint32_t)value)
            return each;
    }
    const reg made = coder_argument(coder, (uint32_t)value, 1);
    if (coder->status == VKERN_OK)
        coder->status = LIST_APPEND(&coder->numbers, made);
    return made;
}

static reg sum(coder *coder, reg x, reg y) {
    return coder_integer(coder, VKERN_OP_ADD, x, y, 0);
}

static reg product(coder *coder, reg x, reg y) {
    return coder_integer(coder, VKERN_OP_MUL, x, y, 0);
}

static const nest_side *side_of(const coder *coder, bool of_rows) {
    return of_rows ? &coder->pass->rows : &coder->pass->positions;
}

/* The first argument is the count of the positions' units. */
static reg unit_count(coder *coder, bool of_rows) {
    if (of_rows)
        return coder_number(coder, coder->pass->rows.units);
    return coder_add(coder, (instruction){CODE_ARGUMENT, .details = {0, 1}}, ROW_STEPS);
}

static reg own_seat(coder *coder, int which) {
    return sum(coder, coder_seat(coder, which),
               coder_number(coder, which == SEAT_UNIT ? coder->pass->origin : 0));
}

reg coder_unit(coder *coder, bool of_rows) {
    if (side_of(coder, of_rows)->axis_count == 0)
        return 0;
    const reg own = own_seat(coder, of_rows ? SEAT_ROW : SEAT_UNIT);
    if (coder->pass->has_all_units)
        return own;
    const reg last = sum(coder, unit_count(coder, of_rows), coder_constant(coder, UINT32_MAX));
    return coder_integer(coder, VKERN_OP_MINIMUM, own, last, 0);
}

/* Whether the elements of a unit can lie in different lines. */
static bool straddles(const nest_side *side) {
    return side->axis_count > 0 && side->lengths[side->axis_count - 1] % side->vector != 0;
}

/* The offset of the point whose row-major index in these axes is `index` * `vector`. It takes the
 * index of each leading part of the axes, and no remainder. So an axis that continues the next
 * costs nothing. */
static reg offset_at(coder *coder, reg index, int64_t vector, const int64_t *lengths, int count,
                     const int32_t *strides) {
    reg offset = 0;
    int64_t covered = 0, inner = 1;
    for (int axis = count; axis-- > 0;) {
        if (strides[axis] != covered) {
            const bool is_last = axis + 1 == count;
            const reg leading = is_last
                                    ? product(coder, index, coder_constant(coder, (uint32_t)vector))
                                    : coder_integer(coder, OP_QUOTIENT, index,
                                                    coder_number(coder, inner / vector), 0);
            offset = sum(coder, offset,
                         product(coder, leading, coder_number(coder, strides[axis] - covered)));
        }
        covered = strides[axis] * lengths[axis];
        inner *= lengths[axis];
    }
    return offset;
}

reg coder_offset_of_matrix(coder *coder, const affine *place) {
    const problem *of = &coder->nest->base;
    const reg matrix = offset_at(coder, coder_seat(coder, SEAT_MATRIX), 1, of->shape, of->ndim - 2,
                                 place->strides);
    return sum(coder, matrix, coder_number(coder, place->offset));
}

static reg offset_in_tile(coder *coder, const affine *place) {
    const int32_t *strides = place->strides + coder->nest->base.ndim - 2;
    reg offset = coder_offset_of_matrix(coder, place);
    for (int i = 0; i < 2; i++)
        offset =
            sum(coder, offset,
                product(coder, coder_seat(coder, SEAT_LINE + i), coder_number(coder, strides[i])));
    return offset;
}

static bool is_across(const coder *coder) {
    return coder->pass->config.of[NEST_ACROSS];
}

static int vector_axis(const coder *coder) {
    const nest_side *side = side_of(coder, is_across(coder));
    return side->first_axis + side->axis_count - 1;
}

/* Along the only axis, no length is to cost a pipeline. */
static bool has_partial_units(const coder *coder) {
    const nest_side *side = side_of(coder, is_across(coder));
    return side->elements % side->vector != 0 ||
           (side->vector > 1 && coder->nest->base.ndim == 1 && coder->nest->reduction_count == 0 &&
            !coder->pass->is_hook);
}

static reg first_of_unit(coder *coder) {
    const uint32_t vector = (uint32_t)coder->pass->config.of[NEST_VECTOR];
    return product(coder, coder_unit(coder, is_across(coder)), coder_constant(coder, vector));
}

static reg element_count(coder *coder) {
    if (!coder->element_count)
        coder->element_count =
            coder_argument(coder, (uint64_t)side_of(coder, is_across(coder))->elements, 1);
    return coder->element_count;
}

/* Within its side. One past the end stands for the last. */
static reg index_of_element(coder *coder) {
    const reg index = sum(coder, first_of_unit(coder), coder_seat(coder, SEAT_ELEMENT));
    if (!has_partial_units(coder))
        return index;
    const reg last = sum(coder, element_count(coder), coder_constant(coder, UINT32_MAX));
    return coder_integer(coder, VKERN_OP_MINIMUM, index, last, 0);
}

bool coder_is_run(const coder *coder, const nest_step *step) {
    const int64_t vector = coder->pass->config.of[NEST_VECTOR];
    return vector > 1 && nest_is_run(coder->nest, step, vector_axis(coder), vector);
}

int64_t coder_shift_of(const coder *coder, const nest_step *step) {
    const int64_t vector = coder->pass->config.of[NEST_VECTOR];
    const bool is_shifted = vector * dtype_bytes(step->dtype) <= GPU_VECTOR_BYTES && vector > 1 &&
                            nest_is_shifted_run(coder->nest, step, vector_axis(coder), vector);
    return is_shifted ? coder->nest->places[step->place].offset & (vector - 1) : 0;
}

/* Where units are not known to lie in one line, each element finds its own place. */
static bool goes_by_elements(const coder *coder) {
    return straddles(side_of(coder, is_across(coder))) || has_partial_units(coder);
}

static reg offset_in_side(coder *coder, bool of_rows, const affine *place, bool is_run) {
    const nest_side *side = side_of(coder, of_rows);
    const int32_t *strides = place->strides + side->first_axis;
    if (of_rows != is_across(coder) || !goes_by_elements(coder))
        return offset_at(coder, coder_unit(coder, of_rows), side->vector, side->lengths,
                         side->axis_count, strides);
    return is_run ? first_of_unit(coder)
                  : offset_at(coder, index_of_element(coder), 1, side->lengths, side->axis_count,
                              strides);
}

/* The terms come in the order in which they vary ever more, so that the first sums are shared. */
reg coder_offset(coder *coder, const affine *place, bool is_run) {
    const nest *of = coder->nest;
    reg offset = 0;
    if (coder->pass->config.of[NEST_TILE]) {
        offset = offset_in_tile(coder, place);
    } else {
        offset = offset_in_side(coder, true, place, is_run);
        offset = sum(coder, offset, coder_number(coder, place->offset));
        offset = sum(coder, offset,
                     coder->pass->is_first ? offset_in_side(coder, false, place, is_run) : 0);
    }
    for (int i = 0; i < of->computed_count; i++) {
        const int64_t stride = place->strides[VKERN_MAX_DIMS + i];
        if (stride != 0) {
            const reg index = coder_value(coder, of->computed[i].index, FETCHES);
            offset = sum(coder, offset, product(coder, index, coder_number(coder, stride)));
        }
    }
    if (is_run || coder->pass->config.of[NEST_VECTOR] == 1 || goes_by_elements(coder))
        return offset;
    const reg stride = coder_number(coder, place->strides[vector_axis(coder)]);
    return sum(coder, offset, product(coder, coder_seat(coder, SEAT_ELEMENT), stride));
}

static reg zero_unless_below(coder *coder, reg value, int seat, reg end) {
    const reg is_below = coder_integer(coder, VKERN_OP_LT, own_seat(coder, seat), end, 0);
    return coder_integer(coder, VKERN_OP_WHERE, is_below, value, 0);
}

reg coder_elements_left(coder *coder, unsigned presence, uint32_t *flags) {
    const int32_t *own = coder->pass->config.of;
    const bool is_partial =
        has_partial_units(coder) && presence & (is_across(coder) ? IN_ROWS : IN_POSITIONS);
    *flags |= is_partial ? MAY_BE_PARTIAL : 0;
    reg left = is_partial ? coder_integer(coder, VKERN_OP_SUB, element_count(coder),
                                          first_of_unit(coder), 0)
                          : coder_constant(coder, (uint32_t)own[NEST_VECTOR]);
    if (presence & IN_ROWS &&
        (coder->pass->rows.axis_count > 0 || own[NEST_LANES] < own[NEST_WORKGROUP]))
        left = zero_unless_below(coder, left, SEAT_ROW, unit_count(coder, true));
    if (presence & IN_FIRST_LANE)
        left = zero_unless_below(coder, left, SEAT_LANE, coder_constant(coder, 1));
    if (presence & IN_POSITIONS && !coder->pass->has_all_units)
        left = zero_unless_below(coder, left, SEAT_UNIT, unit_count(coder, false));
    return left;
}
