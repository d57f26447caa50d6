/* What tuning and benchmarks need of the reduce family. */
#include "ops/reduce/reduce.h"

#include "kernel/example.h"
#include "os/thread.h"
#include <float.h>
#include <inttypes.h>
#include <math.h>

void reduce_spread(const gpu_info *gpu, problem_list *list) {
    const int64_t large = large_array_elements(gpu);
    const int64_t side = floor_pow2((int64_t)sqrt((double)large));
    problem_list_add(list, "reduce f32 %" PRId64 " op=sum", large);
    problem_list_add(list, "reduce f32 %" PRId64 " op=argmax", large);
    problem_list_add(list, "reduce f32 %" PRId64 " op=sum", large / 256);
    const int64_t rows[] = {side, 256, 8};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        for (int axis = 0; axis < 2; axis++)
            problem_list_add(list, "reduce f32 %" PRId64 "x%" PRId64 " op=sum axis=%d",
                             large / rows[i], rows[i], axis);
}

void reduce_ragged(const problem *problem, problem_list *list) {
    static const char *const along_rows[] = {"70001", "131x1028 axis=1", "1031x7 axis=1",
                                             "3x5x1028 axis=0,2", NULL};
    static const char *const along_columns[] = {"70001x4 axis=0", "3x517x1044 axis=1",
                                                "5x333x7 axis=1", "1031x3x5x4 axis=0,2", NULL};
    const reduce_problem *reduce = (const reduce_problem *)problem;
    const reduce_stage stage = reduce_next_stage(reduce, problem->shape);
    const bool rows = stage.inner == 1;
    /* Variants for a short axis are not valid on a long one. */
    if (stage.extent < 64)
        problem_list_add(list, "reduce f32 %dx%" PRId64 "x%d axis=1 op=%s", rows ? 1031 : 3,
                         stage.extent, rows ? 1 : 1044, reduction_names[reduce->op]);
    for (const char *const *shape = rows ? along_rows : along_columns; *shape; shape++)
        problem_list_add(list, "reduce f32 %s op=%s", *shape, reduction_names[reduce->op]);
}

/* The input's axes of one kind, with their strides in the input. */
static layout axes_of_kind(const reduce_problem *reduce, bool reduced) {
    const layout input = layout_dense(reduce->base.ndim, reduce->base.shape);
    layout chosen = {0};
    for (int axis = 0; axis < input.ndim; axis++)
        if (reduces_axis(reduce, axis) == reduced) {
            chosen.shape[chosen.ndim] = input.shape[axis];
            chosen.strides[chosen.ndim++] = input.strides[axis];
        }
    return chosen;
}

static vkern_dtype result_dtype(const reduce_problem *reduce) {
    return reduction_gives_indices(reduce->op) ? VKERN_I64 : VKERN_F32;
}

problem_cost reduce_cost(const problem *problem) {
    const reduce_problem *reduce = (const reduce_problem *)problem;
    const layout kept = axes_of_kind(reduce, false), reduced = axes_of_kind(reduce, true);
    const double outputs = (double)layout_count(&kept);
    const double inputs = outputs * (double)layout_count(&reduced);
    return (problem_cost){.bytes = 4 * inputs + (double)dtype_bytes(result_dtype(reduce)) * outputs,
                          .flops = inputs};
}

void reduce_describe(const problem *problem, example *example) {
    const reduce_problem *reduce = (const reduce_problem *)problem;
    const layout kept = axes_of_kind(reduce, false), reduced = axes_of_kind(reduce, true);
    const double length = (double)layout_count(&reduced);
    example->operand_count = 2;
    example->operands[0] =
        example_input(VKERN_F32, layout_dense(problem->ndim, problem->shape), reduce->align);
    example->operands[1] =
        example_output(result_dtype(reduce), layout_dense(kept.ndim, kept.shape), 16);
    example->reference_cost = length;
    example->scale = 1;
    if (reduce->op == VKERN_SUM || reduce->op == VKERN_MEAN) {
        example->scale = sqrt(length / 3) / (reduce->op == VKERN_MEAN ? length : 1);
        example->tolerance = (8 + log2(length)) * FLT_EPSILON;
    } else if (reduce->op == VKERN_PROD) {
        /* So few differ from 1 in size that no partial product leaves the range of f32. */
        example->operands[0].content = EXAMPLE_FACTORS;
        example->operands[0].bound = (uint32_t)(UINT32_MAX * MIN(0.5, 16 / length));
    }
}

/* A single output can take a billion elements, so a long one is shared among the processors. */
enum { LONG_REDUCTION = 1 << 22, STRETCHES = 64 };

typedef struct tally {
    double sum, product;
    double extreme; /* the largest of the values times `sign` */
    int64_t extreme_at;
} tally;

typedef struct one_output {
    const example *example;
    layout reduced;
    int64_t origin, stretch_count;
    double sign;
    bool multiplies;
    tally stretches[STRETCHES];
} one_output;

static void tally_add(tally *total, tally later) {
    total->sum += later.sum;
    total->product *= later.product;
    if (later.extreme > total->extreme) {
        total->extreme = later.extreme;
        total->extreme_at = later.extreme_at;
    }
}

static void tally_stretch(void *context, size_t stretch) {
    one_output *output = context;
    const layout *reduced = &output->reduced;
    const int64_t row = MAX(reduced->shape[reduced->ndim - 1], 1);
    const int64_t stride = reduced->strides[reduced->ndim - 1];
    const int64_t end = ((int64_t)stretch + 1) * layout_count(reduced) / output->stretch_count;
    tally total = {.product = 1, .extreme = -INFINITY};
    for (int64_t at = (int64_t)stretch * layout_count(reduced) / output->stretch_count; at < end;) {
        const int64_t row_end = MIN(end, (at / row + 1) * row);
        for (int64_t word = output->origin + layout_offset_of(reduced, at); at < row_end;
             at++, word += stride) {
            const double value = example_value(output->example, 0, word);
            tally_add(&total,
                      (tally){value, output->multiplies ? value : 1, output->sign * value, at});
        }
    }
    output->stretches[stretch] = total;
}

double reduce_reference(const problem *problem, const example *example, int64_t index) {
    const reduce_problem *reduce = (const reduce_problem *)problem;
    const layout kept = axes_of_kind(reduce, false), reduced = axes_of_kind(reduce, true);
    one_output output = {.example = example,
                         .reduced = reduced,
                         .origin = layout_offset_of(&kept, index),
                         .stretch_count = layout_count(&reduced) < LONG_REDUCTION ? 1 : STRETCHES,
                         .sign = reduce->op == VKERN_MIN || reduce->op == VKERN_ARGMIN ? -1 : 1,
                         .multiplies = reduce->op == VKERN_PROD};
    if (output.stretch_count == 1)
        tally_stretch(&output, 0);
    else
        os_parallel_for(STRETCHES, tally_stretch, NULL, &output);
    tally total = output.stretches[0];
    for (int i = 1; i < output.stretch_count; i++)
        tally_add(&total, output.stretches[i]);
    switch (reduce->op) {
    case VKERN_SUM:
        return total.sum;
    case VKERN_MEAN:
        return total.sum / (double)layout_count(&reduced);
    case VKERN_PROD:
        return total.product;
    default:
        return reduction_gives_indices(reduce->op) ? (double)total.extreme_at
                                                   : output.sign * total.extreme;
    }
}
