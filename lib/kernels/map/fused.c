#include "kernels/map/fused.h"

#include "base/error.h"
#include "base/numbers.h"

/* Stands in the spare last place while one parsed alignment is meant for all operands. */
enum { FOR_ALL = PROBLEM_MAX_OPERANDS };

static vkern_status parse_alignments(const problem_key *key, const char *text, void *field) {
    (void)key;
    uint8_t *aligns = field;
    int count = 0;
    do {
        int64_t bytes = 0;
        if (count == PROBLEM_MAX_OPERANDS || !text_read_integer(&text, &bytes) || bytes < 1 ||
            16 % bytes != 0 || (*text != '/' && *text != '\0'))
            return FAIL(VKERN_ERROR_ARGUMENT,
                        "expected 1, 2, 4, 8 or 16, for all operands or for each, as in 4/16/16");
        aligns[count++] = (uint8_t)bytes;
    } while (*text++ == '/');
    aligns[FOR_ALL] = count == 1 ? aligns[0] : 0;
    return VKERN_OK;
}

static void print_alignments(const problem_key *key, const void *field, problem_text *text) {
    const fused_problem *fused = (const fused_problem *)((const char *)field - key->offset);
    bool are_equal = true;
    for (int i = 1; i < fused_operand_count(fused); i++)
        are_equal &= fused->aligns[i] == fused->aligns[0];
    const int count = are_equal ? fused->aligns[0] != 0 : fused_operand_count(fused);
    for (int i = 0; i < count; i++)
        text_append(text->text, sizeof text->text, "%s%d", i ? "/" : "",
                    (int)fused_align_of(fused, i));
}

const key_kind key_alignments = {parse_alignments, print_alignments};

layout fused_layout_of(const fused_problem *fused, int operand) {
    layout result = layout_dense(fused->base.ndim, fused->base.shape);
    for (int axis = 0; axis < fused->strides.axis_count; axis++)
        result.strides[axis] = fused->strides.of[operand][axis];
    return result;
}

int64_t fused_element_count(const fused_problem *fused) {
    int64_t count = 1;
    for (int axis = 0; axis < fused->base.ndim; axis++)
        count *= fused->base.shape[axis];
    return count;
}

int64_t fused_widest_bytes(const fused_problem *fused) {
    int64_t widest = 1;
    for (int i = 0; i < fused_operand_count(fused); i++)
        widest = MAX(widest, dtype_bytes(fused_dtype_of(fused, i)));
    return widest;
}

bool expression_needs_f64(const expression *of) {
    bool found = false;
    for (int i = 0; i < of->step_count; i++)
        found |= of->steps[i].op != VKERN_OP_WHERE &&
                 (dtype_is_double((vkern_dtype)of->types[FIRST_STEP_REGISTER + i]) ||
                  dtype_is_double((vkern_dtype)of->types[of->steps[i].operands[0]]));
    return found;
}

vkern_status fused_check(fused_problem *fused, layout *layouts) {
    problem *problem = &fused->base;
    const int count = fused_operand_count(fused);
    problem->dtype = expression_dtype(&fused->op);
    if (fused->strides.operand_count > 0 &&
        (fused->strides.operand_count != count || fused->strides.axis_count != problem->ndim))
        return FAIL(VKERN_ERROR_SHAPE, "strides needs %d lists of %d", count, problem->ndim);
    if (fused->aligns[FOR_ALL])
        memset(fused->aligns, fused->aligns[FOR_ALL], (size_t)count);
    fused->aligns[FOR_ALL] = 0;
    if (fused->aligns[0] && (!fused->aligns[count - 1] || fused->aligns[count]))
        return FAIL(VKERN_ERROR_ARGUMENT, "align needs one number, or %d", count);
    /* Inputs that are broadcast may give a reduction as many elements as bool's largest array. */
    const bool are_dense = fused->strides.operand_count == 0;
    TRY(shape_check_size(fused->has_output ? expression_gives(&fused->op)
                         : are_dense       ? problem->dtype
                                           : VKERN_BOOL,
                         problem->ndim, problem->shape));
    for (int i = 0; i < count; i++) {
        layouts[i] = fused_layout_of(fused, i);
        TRY(problem_check_align(fused_dtype_of(fused, i), fused_align_of(fused, i)));
        TRY(problem_check_operand(fused_dtype_of(fused, i), &layouts[i],
                                  i == fused->op.input_count));
    }
    return VKERN_OK;
}

static bool has_narrow_columns(const fused_problem *fused, int operand, const layout *of) {
    return fused->has_output && operand < fused->op.input_count && of->ndim >= 2 &&
           of->strides[of->ndim - 2] == 1 && of->strides[of->ndim - 1] != 0 &&
           dtype_bytes(fused_dtype_of(fused, operand)) < 4;
}

bool fused_has_packed_columns(const fused_problem *fused, int operand) {
    const layout of = fused_layout_of(fused, operand);
    bool is_packed = has_narrow_columns(fused, operand, &of) && !fused->aligns[operand];
    for (int axis = 0; axis < of.ndim; axis++)
        is_packed &= (axis == of.ndim - 2 ? of.shape[axis] : of.strides[axis]) % 4 == 0;
    return is_packed;
}

/* A reduction may go along any axis. */
static bool may_load_runs(const fused_problem *fused, int operand, const layout *of) {
    bool found = has_narrow_columns(fused, operand, of);
    for (int axis = fused->has_output ? of->ndim - 1 : 0; axis < of->ndim; axis++)
        found |= of->strides[axis] == 1;
    return found;
}

void fused_set_layouts(fused_problem *fused, const layout *layouts) {
    const int count = fused_operand_count(fused), ndim = layouts[0].ndim;
    problem_set_shape(&fused->base, ndim, layouts[0].shape);
    bool all_dense = true;
    for (int i = 0; i < count; i++) {
        all_dense &= layout_is_dense(&layouts[i]);
        if (!may_load_runs(fused, i, &layouts[i]) ||
            fused->aligns[i] >= MIN(16, 4 * dtype_bytes(fused_dtype_of(fused, i))))
            fused->aligns[i] = 0;
    }
    fused->strides = (problem_strides){0};
    if (all_dense)
        return;
    fused->strides.operand_count = count;
    fused->strides.axis_count = ndim;
    for (int i = 0; i < count; i++)
        for (int axis = 0; axis < ndim; axis++)
            fused->strides.of[i][axis] = (int32_t)layouts[i].strides[axis];
}

/* Whether four neighbours in the output's order lie neither side by side and aligned, nor in one
 * place. */
static bool is_scattered(const fused_problem *fused, int operand) {
    const int64_t bytes = dtype_bytes(fused_dtype_of(fused, operand)), wanted = MIN(16, 4 * bytes);
    const layout of = fused_layout_of(fused, operand);
    const int last = of.ndim - 1;
    bool is_aligned = fused_align_of(fused, operand) >= wanted && bytes < 16, is_constant = true;
    if (is_aligned && layout_is_dense(&of))
        return false;
    for (int axis = 0; axis < of.ndim; axis++) {
        is_aligned &= axis == last || of.strides[axis] * bytes % wanted == 0;
        is_constant &= of.strides[axis] == 0;
    }
    const bool has_whole_rows = last == 0 || of.shape[last] % 4 == 0;
    return !is_constant &&
           !(has_whole_rows && (of.strides[last] == 0 || (of.strides[last] == 1 && is_aligned)));
}

static bool is_light(const expression *of) {
    const int op = of->steps[0].op;
    return of->step_count == 0 ||
           (of->step_count == 1 &&
            (op == VKERN_OP_ADD || op == VKERN_OP_SUB || op == VKERN_OP_MUL));
}

double fused_distance(const fused_problem *a, const fused_problem *b) {
    const int count_a = fused_operand_count(a), count_b = fused_operand_count(b);
    bool scattered_a = false, scattered_b = false;
    for (int i = 0; i < MAX(count_a, count_b); i++) {
        scattered_a |= i < count_a && is_scattered(a, i);
        scattered_b |= i < count_b && is_scattered(b, i);
    }
    /* Memory hides what a copy's winner spends on each element, and a function would pay for it. */
    const bool differ = memcmp(&a->op, &b->op, sizeof a->op) != 0;
    return (differ ? (is_light(&a->op) && is_light(&b->op) ? 0.5 : 10.0) : 0) +
           0.1 * (a->base.dtype != b->base.dtype) +
           1.0 * (memcmp(&a->strides, &b->strides, sizeof a->strides) != 0) +
           10.0 * (!a->strides.operand_count != !b->strides.operand_count) +
           10.0 * (scattered_a != scattered_b || fused_widest_bytes(a) != fused_widest_bytes(b));
}

affine fused_place_of(const fused_problem *fused, int operand) {
    const layout of = fused_layout_of(fused, operand);
    affine place = {0};
    for (int axis = 0; axis < of.ndim; axis++)
        place.strides[axis] = of.shape[axis] > 1 ? (int32_t)of.strides[axis] : 0;
    return place;
}

nest_value fused_begin_nest(const fused_problem *fused, unsigned reduced, vkern_dtype stores,
                            nest *made) {
    const expression *op = &fused->op;
    nest_begin(made, fused->base.ndim, fused->base.shape, reduced);
    nest_value leaves[FIRST_STEP_REGISTER] = {0};
    for (int i = 0; i <= op->input_count; i++) {
        const bool is_output = i == op->input_count;
        nest_add_operand(made,
                         (nest_operand){is_output ? (uint8_t)stores : op->types[i], is_output,
                                        (uint8_t)i, .align = (uint8_t)fused_align_of(fused, i)});
    }
    for (int i = 0; i < op->input_count; i++) {
        const affine place = fused_place_of(fused, i);
        leaves[i] = nest_load(made, i, &place);
    }
    for (int i = FIRST_SCALAR_REGISTER; i < FIRST_SCALAR_REGISTER + op->scalar_count; i++)
        leaves[i] = nest_scalar(made, nest_add_scalar(made), (vkern_dtype)op->types[i]);
    const affine index = affine_dense(made, ~0U);
    return nest_expression(made, op, leaves, &index);
}

nest_operands fused_nest_operands(const fused_problem *fused, const operands *operands) {
    nest_operands own;
    memcpy(own.spans, operands->spans, (fused->op.input_count + 1U) * sizeof(gpu_span));
    memcpy(own.scalars, operands->scalars, fused->op.scalar_count * sizeof(scalar));
    return own;
}
