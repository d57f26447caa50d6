/* The geometry of a variant. */
#include "kernels/nest/variant.h"

static nest_side counted(nest_side side) {
    side.elements = 1;
    for (int i = 0; i < side.axis_count; i++)
        side.elements *= side.lengths[i];
    side.units = ceil_div(side.elements, side.vector);
    return side;
}

nest_side nest_side_of(const nest *of, bool is_rows, int64_t vector) {
    nest_side side = {.first_axis = is_rows ? 0 : of->row_axes,
                      .axis_count = is_rows ? of->row_axes : of->base.ndim - of->row_axes,
                      .vector = vector};
    for (int i = 0; i < side.axis_count; i++)
        side.lengths[i] = of->base.shape[side.first_axis + i];
    return counted(side);
}

static nest_pass pass_with(const nest *of, const config *config, nest_side positions) {
    const int32_t *own = config->of;
    nest_pass pass = {*config, nest_side_of(of, true, own[NEST_ACROSS] ? own[NEST_VECTOR] : 1),
                      .positions = positions};
    pass.row_groups = ceil_div(pass.rows.units, own[NEST_WORKGROUP] / own[NEST_LANES]);
    pass.splits =
        ceil_div(positions.units, (int64_t)own[NEST_LANES] * own[NEST_UNROLL] * own[NEST_ROUNDS]);
    return pass;
}

nest_pass nest_pass_of(const nest *of, const config *config) {
    const int64_t vector = config->of[NEST_ACROSS] ? 1 : config->of[NEST_VECTOR];
    nest_pass pass = pass_with(of, config, nest_side_of(of, false, vector));
    pass.is_first = true;
    if (config->of[NEST_TILE]) {
        const int64_t *matrix = of->base.shape + of->base.ndim - 2;
        pass.splits = pass.positions.elements / (matrix[0] * matrix[1]) *
                      ceil_div(matrix[0], config->of[NEST_TILE]) *
                      ceil_div(matrix[1], nest_tile_columns(config));
    }
    return pass;
}

nest_pass nest_pass_over(const nest *of, const config *config, int64_t partials) {
    return pass_with(of, config, counted((nest_side){of->row_axes, 1, {partials}, .vector = 1}));
}

/* Where units straddle lines, the whole side must be row-major. */
bool nest_is_shifted_run(const nest *of, const nest_step *step, int axis, int64_t vector) {
    const affine *place = &of->places[step->place];
    const int64_t bytes = dtype_bytes(step->dtype);
    const bool straddles = of->base.shape[axis] % vector != 0;
    const unsigned positions = nest_position_axes(of);
    const unsigned along = !straddles ? 1U << axis : axis < of->row_axes ? ~positions : positions;
    const affine dense = affine_dense(of, along);
    bool is_run =
        bytes < 16 && of->operands[step->at].align >= MIN(vector * bytes, GPU_VECTOR_BYTES);
    for (int each = 0; each < NEST_AXES; each++)
        is_run &= each < of->base.ndim && along >> each & 1
                      ? place->strides[each] == dense.strides[each]
                      : place->strides[each] % vector == 0;
    for (int i = 0; i < of->computed_count; i++)
        is_run &=
            !place->strides[VKERN_MAX_DIMS + i] || !(of->steps[of->computed[i].index].axes & along);
    return is_run;
}

bool nest_is_run(const nest *of, const nest_step *step, int axis, int64_t vector) {
    return of->places[step->place].offset % vector == 0 &&
           nest_is_shifted_run(of, step, axis, vector);
}

int32_t nest_partial_words(const nest *of) {
    int32_t most = 0;
    for (const nest_step *step = of->steps + 1; step <= of->steps + of->step_count; step++) {
        const vkern_dtype elements = nest_dtype(of, step->operands[0]);
        if (step->kind == STEP_REDUCE)
            most = MAX(most, reduction_first_words(step->op, elements) +
                                 reduction_second_words(step->op, elements));
    }
    return most;
}

int32_t nest_shared_words(const nest *of, const config *config) {
    const int32_t *own = config->of;
    if (own[NEST_TILE]) {
        const int32_t words = nest_staging(of, config, NULL).column_words;
        return words ? (int32_t)nest_tile_columns(config) * (words + 1) : 0;
    }
    const int32_t span = own[NEST_ACROSS] ? own[NEST_WORKGROUP] : own[NEST_LANES];
    if (of->reduction_count == 0 || own[NEST_LANES] == 1 || span <= own[NEST_SUBGROUP])
        return 0;
    return own[NEST_WORKGROUP] * (own[NEST_ACROSS] ? own[NEST_VECTOR] : 1) * nest_partial_words(of);
}
