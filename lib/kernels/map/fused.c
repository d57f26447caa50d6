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

/* Long divisions and whole powers go bit by bit. */
enum { MOST_TURNS_OF_A_STEP = 66 };

bool expression_fits_loop_limit(const expression *of, int64_t elements, int32_t limit) {
    int64_t turns = 0;
    for (int i = 0; i < of->step_count; i++) {
        const int op = of->steps[i].op;
        if (op == VKERN_OP_FLOORDIV || op == VKERN_OP_MOD || op == VKERN_OP_POW)
            turns += MOST_TURNS_OF_A_STEP;
    }
    /* A quarter is left for the loops around the steps. */
    return limit == 0 || elements * turns <= limit - limit / 4;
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

void fused_set_layouts(fused_problem *fused, const layout *layouts) {
    const int count = fused_operand_count(fused), ndim = layouts[0].ndim;
    problem_set_shape(&fused->base, ndim, layouts[0].shape);
    bool all_dense = true;
    for (int i = 0; i < count; i++) {
        all_dense &= layout_is_dense(&layouts[i]);
        if ((layouts[i].strides[ndim - 1] != 1 && !has_narrow_columns(fused, i, &layouts[i])) ||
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

static bool has_whole_rows(const fused_problem *fused, int64_t vector) {
    return fused->base.ndim == 1 || fused->base.shape[fused->base.ndim - 1] % vector == 0;
}

fused_access fused_access_of(const fused_problem *fused, int operand, int64_t vector) {
    const int64_t bytes = dtype_bytes(fused_dtype_of(fused, operand));
    const bool is_aligned =
        fused_align_of(fused, operand) >= MIN(16, vector * bytes) && (bytes < 16 || vector == 1);
    if (fused->strides.operand_count == 0)
        return is_aligned ? ACCESS_FLAT : ACCESS_EACH;
    const layout of = fused_layout_of(fused, operand);
    if (is_aligned && layout_is_dense(&of))
        return ACCESS_FLAT;
    bool rows_are_aligned = is_aligned, is_constant = true;
    for (int axis = 0; axis < of.ndim; axis++) {
        rows_are_aligned &=
            axis == of.ndim - 1 || of.strides[axis] * bytes % MIN(16, vector * bytes) == 0;
        is_constant &= of.strides[axis] == 0;
    }
    const int64_t in_row = has_whole_rows(fused, vector) ? of.strides[of.ndim - 1] : -1;
    if (in_row == 0 || is_constant)
        return ACCESS_REPEATED;
    return vector == 1 || (in_row == 1 && rows_are_aligned) ? ACCESS_RUN : ACCESS_EACH;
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
        scattered_a |= i < count_a && fused_access_of(a, i, 4) == ACCESS_EACH;
        scattered_b |= i < count_b && fused_access_of(b, i, 4) == ACCESS_EACH;
    }
    /* Memory hides what a copy's winner spends on each element, and a function would pay for it. */
    const bool differ = memcmp(&a->op, &b->op, sizeof a->op) != 0;
    return (differ ? (is_light(&a->op) && is_light(&b->op) ? 0.5 : 10.0) : 0) +
           0.1 * (a->base.dtype != b->base.dtype) +
           1.0 * (memcmp(&a->strides, &b->strides, sizeof a->strides) != 0) +
           10.0 * (!a->strides.operand_count != !b->strides.operand_count) +
           10.0 * (scattered_a != scattered_b || fused_widest_bytes(a) != fused_widest_bytes(b));
}

enum {
    MAX_ARGUMENTS =
        FUSED_OWN_ARGUMENTS + 2 * MAP_MAX_SCALARS + (1 + PROBLEM_MAX_OPERANDS) * VKERN_MAX_DIMS
};

/* A step may be a whole elementary function. */
enum { MOST_STEP_FLOPS = 32 };

/* As in fused.glsl. */
typedef struct fused_constants {
    uint32_t workgroup, vector, unroll, ndim, inputs, operands, scalars, flags, result, sizes,
        accesses;
    int32_t own[FUSED_OWN_CONSTANTS];
    uint32_t steps[MAP_MAX_STEPS];
} fused_constants;

_Static_assert(offsetof(fused_constants, own) == sizeof(uint32_t[FUSED_FIRST_OWN_CONSTANT]) &&
                   offsetof(fused_constants, steps) == sizeof(uint32_t[FUSED_FIRST_STEP_AT]),
               "the linkers find constants by these numbers");

static void describe_operands(const fused_problem *fused, const fused_pass *pass,
                              fused_constants *constants) {
    for (int i = 0; i <= fused->op.input_count; i++) {
        const vkern_dtype dtype =
            i < fused->op.input_count ? fused_dtype_of(fused, i) : pass->stores;
        fused_access access = ACCESS_FLAT;
        if (i < fused_operand_count(fused))
            access = pass->packed >> i & 1   ? ACCESS_PACKED
                     : pass->staged >> i & 1 ? ACCESS_STAGED
                                             : fused_access_of(fused, i, pass->vector);
        constants->sizes |= (uint32_t)__builtin_ctzll((uint64_t)dtype_bytes(dtype)) << 4 * i;
        constants->accesses |= (uint32_t)access << 4 * i;
    }
    if (constants->accesses != 0)
        constants->ndim = (uint32_t)fused->base.ndim;
    if (constants->accesses == 0 || has_whole_rows(fused, pass->vector))
        constants->flags |= FUSED_WHOLE_ROWS;
    for (int i = 0; i < fused->op.scalar_count; i++)
        if (dtype_bytes((vkern_dtype)fused->op.types[FIRST_SCALAR_REGISTER + i]) > 4)
            constants->flags |= FUSED_WIDE_SCALARS;
}

static int list_arguments(const fused_problem *fused, const fused_pass *pass,
                          const fused_constants *constants, const scalar *scalars,
                          uint32_t *words) {
    int count = pass->argument_count;
    memcpy(words, pass->arguments, sizeof pass->arguments);
    for (int i = 0; i < fused->op.scalar_count; i++) {
        /* In a shader, the bits above a narrow element are 0. */
        const int64_t bytes = dtype_cell_bytes(fused->op.types[FIRST_SCALAR_REGISTER + i]);
        words[count++] = (uint32_t)scalars[i].bits & UINT32_MAX >> (32 - 8 * bytes);
        if (constants->flags & FUSED_WIDE_SCALARS)
            words[count++] = (uint32_t)(scalars[i].bits >> 32);
    }
    for (uint32_t axis = 0; axis < constants->ndim; axis++)
        words[count++] = (uint32_t)fused->base.shape[axis];
    for (int i = 0; i < fused_operand_count(fused) && constants->ndim > 0; i++) {
        const layout of = fused_layout_of(fused, i);
        for (int axis = 0; axis < of.ndim; axis++)
            words[count++] = (uint32_t)of.strides[axis];
    }
    return count;
}

void fused_dispatch(gpu_job *job, const fused_problem *fused, const fused_pass *pass,
                    const operands *operands) {
    const expression *op = &fused->op;
    fused_constants constants = {.workgroup = (uint32_t)pass->workgroup,
                                 .vector = (uint32_t)pass->vector,
                                 .unroll = (uint32_t)pass->unroll,
                                 .inputs = op->input_count,
                                 .operands = (uint32_t)fused_operand_count(fused),
                                 .scalars = op->scalar_count,
                                 .result = op->result};
    memcpy(constants.own, pass->constants, sizeof constants.own);
    for (int i = 0; i < op->step_count; i++)
        constants.steps[i] = step_constant(op, i);
    describe_operands(fused, pass, &constants);

    uint32_t arguments[MAX_ARGUMENTS];
    const int argument_count =
        list_arguments(fused, pass, &constants, operands->scalars, arguments);
    const bool in_table = 2 * (op->input_count + 1) + 1 + argument_count > GPU_PUSH_WORDS;
    gpu_span spans[1 + PROBLEM_MAX_OPERANDS];
    if (in_table) {
        constants.flags |= FUSED_IN_TABLE;
        spans[0] = job_table(job, arguments, argument_count);
    }
    /* The spans say little of the work, since inputs may be broadcast. */
    const double steps = (double)fused_element_count(fused) * (1 + op->step_count);
    memcpy(spans + in_table, operands->spans, (op->input_count + 1U) * sizeof(gpu_span));
    job_dispatch(job, &(gpu_dispatch){
                          .shader = pass->shader,
                          .groups = pass->groups,
                          .flops = steps * MOST_STEP_FLOPS,
                          .constants = &constants,
                          .constant_bytes = sizeof constants,
                          .subgroup_size = pass->subgroup,
                          .linker = pass->linker,
                          .spans = spans,
                          .input_count = in_table + op->input_count,
                          .output_count = 1,
                          .arguments = arguments,
                          .argument_bytes = in_table ? 0 : 4 * (size_t)argument_count,
                      });
}
