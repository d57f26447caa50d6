#include "ops/matmul/matmul.h"

#include "base/numbers.h"
#include <math.h>

const char *const matmul_trans_names[] = {"nn", "nt", "tn", "tt", NULL};

static const problem_key keys[] = {
    {.name = "trans",
     .kind = &key_choice,
     .offset = offsetof(matmul_problem, trans),
     .choices = matmul_trans_names},
    {.name = "batch", .kind = &key_number, .offset = offsetof(matmul_problem, batch), .initial = 1},
    {.name = "accumulate",
     .kind = &key_choice,
     .offset = offsetof(matmul_problem, accumulate),
     .choices = (const char *const[]){"no", "yes", NULL}},
    {.name = "strides", .kind = &key_strides, .offset = offsetof(matmul_problem, strides)},
    ALIGN_KEY(matmul_problem),
    {0},
};

static void stored_shape(const matmul_problem *matmul, int matrix, int64_t shape[3]) {
    const int64_t *mnk = matmul->base.shape;
    const bool transposed = (matrix == MATRIX_A && (matmul->trans & MATMUL_TRANS_A)) ||
                            (matrix == MATRIX_B && (matmul->trans & MATMUL_TRANS_B));
    shape[0] = matmul->batch;
    shape[transposed ? 2 : 1] = mnk[matrix == MATRIX_B ? MATMUL_K : MATMUL_M];
    shape[transposed ? 1 : 2] = mnk[matrix == MATRIX_A ? MATMUL_K : MATMUL_N];
}

layout matmul_stored_layout(const matmul_problem *matmul, int matrix) {
    int64_t shape[3];
    stored_shape(matmul, matrix, shape);
    layout stored = layout_dense(3, shape);
    for (int axis = 0; axis < matmul->strides.axis_count; axis++)
        stored.strides[axis] = matmul->strides.of[matrix][axis];
    return stored;
}

void matmul_set_strides(matmul_problem *matmul, const layout *stored) {
    problem_strides strides = {.operand_count = MATRIX_COUNT, .axis_count = 2};
    bool all_dense = true;
    for (int matrix = 0; matrix < MATRIX_COUNT; matrix++) {
        const layout *of = &stored[matrix];
        all_dense &= layout_is_dense(of);
        /* A stride that is never taken gets one spelling. */
        strides.of[matrix][0] = (int32_t)(of->shape[0] > 1 ? of->strides[0] : 0);
        strides.of[matrix][1] = (int32_t)(of->shape[1] > 1 ? of->strides[1] : of->shape[2]);
    }
    matmul->strides = all_dense ? (problem_strides){0} : strides;
}

static vkern_status normalize(problem *problem) {
    matmul_problem *matmul = (matmul_problem *)problem;
    if (problem->dtype != VKERN_F32)
        return FAIL(VKERN_ERROR_DTYPE, "matmul takes f32 only");
    if (problem->ndim != 3)
        return FAIL(VKERN_ERROR_SHAPE, "the shape of a matmul is MxNxK");
    if (matmul->strides.operand_count > 0 &&
        (matmul->strides.operand_count != MATRIX_COUNT || matmul->strides.axis_count != 2))
        return FAIL(VKERN_ERROR_SHAPE, "strides needs BATCH,ROW for each of a, b and c");
    layout stored[MATRIX_COUNT];
    for (int matrix = 0; matrix < MATRIX_COUNT; matrix++) {
        int64_t shape[3];
        stored_shape(matmul, matrix, shape);
        if (matmul->strides.operand_count > 0 && matmul->strides.of[matrix][0] == 0)
            shape[0] = 1;
        TRY(shape_check_size(problem->dtype, 3, shape));
        stored[matrix] = matmul_stored_layout(matmul, matrix);
        TRY(problem_check_operand(problem->dtype, &stored[matrix], matrix == MATRIX_C));
    }
    matmul_set_strides(matmul, stored);
    return VKERN_OK;
}

static double distance(const problem *first, const problem *second) {
    const matmul_problem *a = (const matmul_problem *)first, *b = (const matmul_problem *)second;
    const int64_t *p = first->shape, *q = second->shape;
    /* The sides decide what fits in a tile, and all the outputs how full the GPU gets. */
    const double sides = hypot(size_distance(p[MATMUL_M], q[MATMUL_M], 512),
                               size_distance(p[MATMUL_N], q[MATMUL_N], 512));
    const double outputs = size_distance(a->batch * p[MATMUL_M] * p[MATMUL_N],
                                         b->batch * q[MATMUL_M] * q[MATMUL_N], 16 * MIB);
    return sides + outputs / 2 + size_distance(p[MATMUL_K], q[MATMUL_K], 512) / 3 +
           0.3 * (a->trans != b->trans) + 0.1 * (a->accumulate != b->accumulate);
}

const family matmul_family = {
    .name = "matmul",
    .problem_bytes = sizeof(matmul_problem),
    .keys = keys,
    .parameters = matmul_parameters,
    .shaders = (const gpu_shader *const[]){&shader_matmul_tiled, NULL},
    .normalize = normalize,
    .valid = matmul_valid,
    .fallback = matmul_fallback,
    .record = matmul_record,
    .distance = distance,
    .max_distance = 2.5,
    .promising = matmul_promising,
    .spread = matmul_spread,
    .ragged = matmul_ragged,
    .cost = matmul_cost,
    .describe = matmul_describe,
    .reference = matmul_reference,
};
