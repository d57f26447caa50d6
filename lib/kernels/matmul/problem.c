/* A matmul problem's keys, its simplest form, and how far it is from another. */
#include "kernels/matmul/matmul.h"

#include "base/numbers.h"
#include <inttypes.h>
#include <math.h>

const char *const matmul_trans_names[] = {"nn", "nt", "tn", "tt", NULL};
const char *const matmul_weights_names[] = {"same", "f16", "bf16", "q4", "q8", NULL};

/* Returns how many it read, or 0 unless the text is up to `most` positive numbers. */
static int read_numbers(const char *text, char separator, int64_t *numbers, int most) {
    for (int count = 1; count <= most; count++, text++) {
        int64_t *number = &numbers[count - 1];
        if (!text_read_integer(&text, number) || *number < 1 || *number > INT32_MAX)
            return 0;
        if (*text != separator)
            return *text == '\0' ? count : 0;
    }
    return 0;
}

static vkern_status parse_batch(const problem_key *key, const char *text, void *field) {
    (void)key;
    int64_t *batch = field;
    if (!read_numbers(text, 'x', batch, 2))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "expected a whole number from 1 to %d, or two joined by x", INT32_MAX);
    if (!strchr(text, 'x')) {
        batch[1] = batch[0];
        batch[0] = 1;
    }
    return VKERN_OK;
}

static void print_batch(const problem_key *key, const void *field, problem_text *text) {
    const int64_t *batch = field;
    if (batch[0] > 1)
        text_append(text->text, sizeof text->text, "%" PRId64 "x", batch[0]);
    key_number.print(key, &batch[1], text);
}

static vkern_status parse_aligns(const problem_key *key, const char *text, void *field) {
    (void)key;
    int64_t *align = field;
    const int count = read_numbers(text, ',', align, MATRIX_COUNT);
    bool sound = count == 1 || count == MATRIX_COUNT;
    for (int matrix = 0; sound && matrix < MATRIX_COUNT; matrix++) {
        align[matrix] = align[count == 1 ? 0 : matrix];
        sound = 16 % align[matrix] == 0;
    }
    if (!sound)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "expected 1, 2, 4, 8 or 16, or one for each of a, b and c");
    return VKERN_OK;
}

static void print_aligns(const problem_key *key, const void *field, problem_text *text) {
    const int64_t *align = field;
    if (align[0] == align[1] && align[1] == align[2])
        key_align.print(key, field, text);
    else
        text_append(text->text, sizeof text->text, "%" PRId64 ",%" PRId64 ",%" PRId64, align[0],
                    align[1], align[2]);
}

static const key_kind key_batch = {parse_batch, print_batch};
static const key_kind key_aligns = {parse_aligns, print_aligns};

#define KEY(field, of_kind) KEY_OF(matmul_problem, field, of_kind)

const problem_key matmul_keys[] = {
    {KEY(trans, key_choice), .choices = matmul_trans_names},
    {KEY(batch, key_batch), .initial = 1, .extra_values = 1},
    {KEY(precision, key_choice), CHOICES("full", "split")},
    {KEY(out, key_dtype)},
    {KEY(accumulate, key_choice), CHOICES("no", "yes")},
    {KEY(bias, key_choice), CHOICES("none", "n", "m")},
    {KEY(bias_type, key_dtype)},
    {KEY(activation, key_choice), CHOICES("none", "relu", "gelu")},
    {KEY(strides, key_strides)},
    {KEY(align, key_aligns), .initial = 16, .extra_values = MATRIX_COUNT - 1},
    {KEY(weights, key_choice), .choices = matmul_weights_names},
    {KEY(block, key_number), .initial = 32},
    {0},
};

static bool is_transposed(const matmul_problem *matmul, int matrix) {
    return matrix != MATRIX_C &&
           (matmul->trans & (matrix == MATRIX_A ? MATMUL_TRANS_A : MATMUL_TRANS_B));
}

static void stored_shape(const matmul_problem *matmul, int matrix, int64_t shape[STORED_AXES]) {
    const int64_t *mnk = matmul->base.shape;
    const bool flipped = is_transposed(matmul, matrix);
    shape[STORED_OUTER] = matmul->batch[0];
    shape[STORED_INNER] = matmul->batch[1];
    shape[flipped ? STORED_COLUMNS : STORED_ROWS] = mnk[matrix == MATRIX_B ? MATMUL_K : MATMUL_M];
    shape[flipped ? STORED_ROWS : STORED_COLUMNS] = mnk[matrix == MATRIX_A ? MATMUL_K : MATMUL_N];
}

/* The strides that are written end with the rows'. */
static int32_t written_stride(const matmul_problem *matmul, int matrix, int axis) {
    const int place = axis - (STORED_COLUMNS - matmul->strides.axis_count);
    return place < 0 ? 0 : matmul->strides.of[matrix][place];
}

layout matmul_stored_layout(const matmul_problem *matmul, int matrix) {
    layout stored = {.ndim = STORED_AXES, .strides[STORED_COLUMNS] = 1};
    stored_shape(matmul, matrix, stored.shape);
    for (int axis = STORED_ROWS; axis >= 0; axis--)
        stored.strides[axis] = matmul->strides.operand_count
                                   ? written_stride(matmul, matrix, axis)
                                   : stored.strides[axis + 1] * stored.shape[axis + 1];
    return stored;
}

int64_t matmul_bytes_of(const matmul_problem *matmul, int matrix) {
    layout stored = matmul_stored_layout(matmul, matrix);
    for (int axis = STORED_OUTER; axis <= STORED_INNER; axis++)
        if (stored.strides[axis] == 0)
            stored.shape[axis] = 1;
    const int64_t count = layout_count(&stored), bits = matmul_bits_of(matmul, matrix);
    return bits ? count * bits / 8 + count / matmul->block * 2
                : count * dtype_bytes(matmul_type_of(matmul, matrix));
}

static bool axis_continues(const layout *of, int outer, int inner) {
    return of->shape[outer] == 1 || of->shape[inner] == 1 ||
           of->strides[outer] == of->strides[inner] * of->shape[inner];
}

static void move_axis_into(layout *of, int outer, int inner) {
    if (of->shape[inner] == 1)
        of->strides[inner] = of->strides[outer];
    of->shape[inner] *= of->shape[outer];
    of->shape[outer] = 1;
}

static void merge_batch_axes(layout *stored) {
    for (int matrix = 0; matrix < MATRIX_COUNT; matrix++)
        if (!axis_continues(&stored[matrix], STORED_OUTER, STORED_INNER))
            return;
    for (int matrix = 0; matrix < MATRIX_COUNT; matrix++)
        move_axis_into(&stored[matrix], STORED_OUTER, STORED_INNER);
}

/* Batches that share b and lie one under the other are one tall product, which fills tiles. */
static void stack_batches(const matmul_problem *matmul, layout *stored) {
    if (stored[MATRIX_B].strides[STORED_INNER] != 0 || is_transposed(matmul, MATRIX_A) ||
        matmul->bias == BIAS_M || !axis_continues(&stored[MATRIX_A], STORED_INNER, STORED_ROWS) ||
        !axis_continues(&stored[MATRIX_C], STORED_INNER, STORED_ROWS))
        return;
    move_axis_into(&stored[MATRIX_A], STORED_INNER, STORED_ROWS);
    move_axis_into(&stored[MATRIX_C], STORED_INNER, STORED_ROWS);
    stored[MATRIX_B].shape[STORED_INNER] = 1;
    merge_batch_axes(stored);
}

void matmul_set_layouts(matmul_problem *matmul, layout stored[MATRIX_COUNT]) {
    merge_batch_axes(stored);
    for (int batch_axis = 0; batch_axis < 2; batch_axis++)
        stack_batches(matmul, stored);
    const int64_t *c = stored[MATRIX_C].shape;
    const int k_axis = is_transposed(matmul, MATRIX_A) ? STORED_ROWS : STORED_COLUMNS;
    problem_set_shape(
        &matmul->base, 3,
        (int64_t[]){c[STORED_ROWS], c[STORED_COLUMNS], stored[MATRIX_A].shape[k_axis]});
    matmul->batch[0] = c[STORED_OUTER];
    matmul->batch[1] = c[STORED_INNER];

    const int first = c[STORED_OUTER] > 1 ? STORED_OUTER : STORED_INNER;
    problem_strides strides = {.operand_count = MATRIX_COUNT, .axis_count = STORED_COLUMNS - first};
    bool all_dense = true;
    for (int matrix = 0; matrix < MATRIX_COUNT; matrix++) {
        const layout *of = &stored[matrix];
        all_dense &= layout_is_dense(of);
        for (int axis = first; axis <= STORED_ROWS; axis++) {
            /* A stride that is never taken gets one spelling. */
            const int64_t unused = axis == STORED_ROWS ? of->shape[STORED_COLUMNS] : 0;
            strides.of[matrix][axis - first] =
                (int32_t)(of->shape[axis] > 1 ? of->strides[axis] : unused);
        }
    }
    matmul->strides = all_dense ? (problem_strides){0} : strides;
}

vkern_status matmul_check_type(vkern_dtype dtype, int64_t precision) {
    if (dtype_is_complex(dtype) || dtype_is_long(dtype))
        return FAIL(VKERN_ERROR_DTYPE,
                    "the type is %s, and matmul takes f16, bf16, f32, f64, bool or an integer of "
                    "up to 32 bits",
                    vkern_dtype_name(dtype));
    if (precision == VKERN_PRECISION_SPLIT && dtype != VKERN_F32)
        return FAIL(VKERN_ERROR_DTYPE, "split precision is for f32, and the operands are %s",
                    vkern_dtype_name(dtype));
    return VKERN_OK;
}

vkern_status matmul_check_wider_type(const char *name, vkern_dtype operands, int64_t wider) {
    const vkern_dtype widened = dtype_widened(operands);
    const bool is_byte = operands == VKERN_I8 || operands == VKERN_U8;
    if (wider == operands || wider == widened ||
        (is_byte && (wider == VKERN_I32 || wider == matmul_sum_type(operands))))
        return VKERN_OK;
    const char *others = operands == VKERN_U8  ? ", i32 or u32"
                         : is_byte             ? " or i32"
                         : operands == widened ? ""
                                               : " or f32";
    return FAIL(VKERN_ERROR_DTYPE, "%s has type %s, and must have type %s%s", name,
                vkern_dtype_name((vkern_dtype)CLAMP(wider, 0, INT32_MAX)),
                vkern_dtype_name(operands), others);
}

vkern_status matmul_check_block(int64_t block) {
    if (block < LEAST_BLOCK || block > LARGEST_BLOCK || block != ceil_pow2(block))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "block is %" PRId64 ", and must be a power of two from %d to %d", block,
                    LEAST_BLOCK, LARGEST_BLOCK);
    return VKERN_OK;
}

static vkern_status check_weights(const matmul_problem *matmul) {
    const vkern_dtype dtype = matmul->base.dtype;
    if (!matmul_bits_of(matmul, MATRIX_B)) {
        if (matmul->block != 32)
            return FAIL(VKERN_ERROR_ARGUMENT, "block needs weights=q4 or weights=q8");
        if (matmul->weights && (dtype != VKERN_F32 || matmul->precision))
            return FAIL(VKERN_ERROR_DTYPE,
                        "weights of 16 bits are for a in f32, in full precision");
        return VKERN_OK;
    }
    TRY(matmul_check_block(matmul->block));
    if (dtype == VKERN_F64 || matmul->precision)
        return FAIL(VKERN_ERROR_DTYPE,
                    "quantized weights are for a in f16, bf16 or f32, in full precision");
    const layout b = matmul_stored_layout(matmul, MATRIX_B);
    if (!(matmul->trans & MATMUL_TRANS_B) || matmul_batches(matmul) > 1 || !layout_is_dense(&b) ||
        matmul->align[MATRIX_B] < 16 || matmul->base.shape[MATMUL_K] % matmul->block != 0)
        return FAIL(VKERN_ERROR_SHAPE, "quantized weights are one dense and aligned matrix, whose "
                                       "rows of whole blocks run along K, as with trans=nt");
    return VKERN_OK;
}

static vkern_status normalize_type(const char *name, vkern_dtype operands, int64_t *wider) {
    if (*wider != 0)
        TRY(matmul_check_wider_type(name, operands, *wider));
    *wider = *wider == operands ? 0 : *wider;
    return VKERN_OK;
}

vkern_status matmul_normalize(problem *problem) {
    matmul_problem *matmul = (matmul_problem *)problem;
    TRY(matmul_check_type(problem->dtype, matmul->precision));
    if (dtype_is_whole(problem->dtype) &&
        (matmul->accumulate || matmul->bias || matmul->activation || matmul->weights))
        return FAIL(VKERN_ERROR_DTYPE,
                    "a product in %s takes no accumulate, bias, activation or weights",
                    vkern_dtype_name(problem->dtype));
    TRY(normalize_type("out", problem->dtype, &matmul->out));
    /* Beside narrow weights, it may be narrow too. */
    const vkern_dtype bias = (vkern_dtype)matmul->bias_type;
    if (!matmul->weights || bias == problem->dtype || (bias != VKERN_F16 && bias != VKERN_BF16))
        TRY(normalize_type("the bias", problem->dtype, &matmul->bias_type));
    if (matmul->bias_type && !matmul->bias)
        return FAIL(VKERN_ERROR_ARGUMENT, "bias_type needs bias=n or bias=m");
    if (problem->ndim != 3)
        return FAIL(VKERN_ERROR_SHAPE, "the shape of a matmul is MxNxK");
    const problem_strides *strides = &matmul->strides;
    const bool has_two_axes = matmul->batch[0] > 1;
    if (strides->operand_count > 0 &&
        (strides->operand_count != MATRIX_COUNT || strides->axis_count > 3 ||
         strides->axis_count < 2 + has_two_axes))
        return FAIL(VKERN_ERROR_SHAPE, "strides needs %s,ROW for each of a, b and c",
                    has_two_axes ? "OUTER,INNER" : "BATCH");
    layout stored[MATRIX_COUNT];
    for (int matrix = 0; matrix < MATRIX_COUNT; matrix++) {
        const vkern_dtype dtype = matmul_type_of(matmul, matrix);
        int64_t shape[STORED_AXES];
        stored_shape(matmul, matrix, shape);
        for (int axis = STORED_OUTER; axis <= STORED_INNER; axis++)
            if (matrix != MATRIX_C && strides->operand_count > 0 &&
                written_stride(matmul, matrix, axis) == 0)
                shape[axis] = 1;
        const int unnamed = has_two_axes ? 0 : 1;
        TRY(shape_check_size(dtype, STORED_AXES - unnamed, shape + unnamed));
        TRY(problem_check_align(dtype, matmul->align[matrix]));
        stored[matrix] = matmul_stored_layout(matmul, matrix);
        TRY(problem_check_operand(dtype, &stored[matrix], matrix == MATRIX_C));
    }
    matmul_set_layouts(matmul, stored);
    return check_weights(matmul);
}

static bool rows_are_aligned(const matmul_problem *matmul, int matrix) {
    const layout stored = matmul_stored_layout(matmul, matrix);
    const int64_t steps = stored.strides[STORED_ROWS] | stored.shape[STORED_COLUMNS];
    return matmul->align[matrix] == 16 && steps * dtype_bytes(matmul->base.dtype) % 16 == 0;
}

double matmul_distance(const problem *first, const problem *second) {
    const matmul_problem *a = (const matmul_problem *)first, *b = (const matmul_problem *)second;
    if (dtype_bytes(first->dtype) != dtype_bytes(second->dtype) ||
        dtype_is_whole(first->dtype) != dtype_is_whole(second->dtype) ||
        a->precision != b->precision || a->weights != b->weights)
        return INFINITY;
    const int64_t *p = first->shape, *q = second->shape;
    /* The sides decide what fits in a tile, and all the outputs how full the GPU gets. Where they
     * are few, k decides how far to split. */
    const double sides = hypot(size_distance(p[MATMUL_M], q[MATMUL_M], 512),
                               size_distance(p[MATMUL_N], q[MATMUL_N], 512));
    const int64_t p_outputs = matmul_batches(a) * p[MATMUL_M] * p[MATMUL_N];
    const int64_t q_outputs = matmul_batches(b) * q[MATMUL_M] * q[MATMUL_N];
    const int64_t k_plateau = MIN(p_outputs, q_outputs) < MIB ? 64 * KIB : KIB;
    const int misaligned = (rows_are_aligned(a, MATRIX_A) != rows_are_aligned(b, MATRIX_A)) +
                           (rows_are_aligned(a, MATRIX_B) != rows_are_aligned(b, MATRIX_B));
    /* A vector's product is a matter of how the matrix lies. */
    const double trans_weight = MIN(p[MATMUL_M], p[MATMUL_N]) <= 16 ? 3 : 0.3;
    const int64_t large = p[MATMUL_M] <= p[MATMUL_N] ? MATMUL_TRANS_B : MATMUL_TRANS_A;
    const int64_t flipped = a->trans ^ b->trans;
    return sides + size_distance(p_outputs, q_outputs, 16 * MIB) +
           size_distance(p[MATMUL_K], q[MATMUL_K], k_plateau) / 2 + 0.4 * misaligned +
           (flipped & large ? trans_weight : 0) + (flipped & ~large ? 0.2 : 0) +
           0.1 * ((first->dtype != second->dtype) + (a->out != b->out) +
                  (a->accumulate != b->accumulate) + (a->activation != b->activation));
}
