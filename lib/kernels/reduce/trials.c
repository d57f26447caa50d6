/* What tuning and benchmarks need of the reduce family. */
#include "kernels/reduce/reduce.h"

#include "kernels/map/reference.h"
#include "os/thread.h"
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
    const line_shape stage = reduce_lines(problem);
    const bool rows = stage.inner == 1;
    const char *dtype = vkern_dtype_name(problem->dtype), *op = reduction_names[reduce->op];
    problem_text of = {""};
    key_expression.print(&(problem_key){.always_printed = true}, &reduce->of.op, &of);
    /* Variants for a short axis are not valid on a long one. */
    if (stage.extent < 64)
        problem_list_add(list, "reduce %s %dx%" PRId64 "x%d axis=1 op=%s of=%s", dtype,
                         rows ? 1031 : 3, stage.extent, rows ? 1 : 1044, op, of.text);
    for (const char *const *shape = rows ? along_rows : along_columns; *shape; shape++)
        problem_list_add(list, "reduce %s %s op=%s of=%s", dtype, *shape, op, of.text);
}

/* The axes of one kind, with the strides of their row-major indices. */
static layout axes_of_kind(const reduce_problem *reduce, bool reduced) {
    const layout input = layout_dense(reduce->of.base.ndim, reduce->of.base.shape);
    layout chosen = {0};
    for (int axis = 0; axis < input.ndim; axis++)
        if (reduces_axis(reduce, axis) == reduced) {
            chosen.shape[chosen.ndim] = input.shape[axis];
            chosen.strides[chosen.ndim++] = input.strides[axis];
        }
    return chosen;
}

static vkern_dtype result_dtype(const reduce_problem *reduce) {
    return reduction_result_dtype(reduce->op, expression_gives(&reduce->of.op));
}

problem_cost reduce_cost(const problem *problem) {
    const reduce_problem *reduce = (const reduce_problem *)problem;
    const layout kept = axes_of_kind(reduce, false);
    problem_cost cost = fused_cost(&reduce->of);
    cost.bytes += (double)(dtype_bytes(result_dtype(reduce)) * layout_count(&kept));
    cost.flops += (double)fused_element_count(&reduce->of);
    return cost;
}

void reduce_describe(const problem *problem, example *example) {
    const reduce_problem *reduce = (const reduce_problem *)problem;
    const expression *of = &reduce->of.op;
    const layout kept = axes_of_kind(reduce, false), reduced = axes_of_kind(reduce, true);
    const double length = (double)layout_count(&reduced);
    const vkern_dtype result = result_dtype(reduce);
    const typical_values typical = fused_describe(&reduce->of, example);
    example->operands[of->input_count] =
        example_output(result, layout_dense(kept.ndim, kept.shape), 16);
    example->reference_cost = length * (1 + 4 * of->step_count);
    example->scale = 1;
    if (dtype_kind_of(result) < KIND_REAL)
        return;
    const double epsilon = dtype_epsilon(dtype_widened(result));
    if (dtype_widened(result) != result)
        example->rounding = dtype_epsilon(result);
    if (reduce->op == VKERN_SUM || reduce->op == VKERN_MEAN) {
        /* The inputs as they are have a mean of 0, or else are never negative. */
        const double drift =
            of->step_count || !dtype_is_floating(problem->dtype) ? fabs(typical.mean) : 0;
        const double size = sqrt(length) * typical.size + length * drift;
        example->scale = size / (reduce->op == VKERN_MEAN ? length : 1);
        example->tolerance = (8 + log2(length)) * epsilon + length * typical.error / size;
    } else if (reduction_squares(reduce->op)) {
        example->scale = reduce->op == REDUCE_RMS ? typical.size : typical.size * typical.size;
        example->tolerance = (8 + log2(length)) * epsilon + 4 * typical.error / typical.size;
        example->rounding += example->tolerance;
    } else if (reduce->op == VKERN_PROD && of->step_count == 0 && dtype_is_floating(result)) {
        /* So few differ from 1 in size that no partial product leaves the range of f16. */
        example->operands[0].content = EXAMPLE_FACTORS;
        example->operands[0].bound = (uint32_t)(UINT32_MAX * MIN(0.5, 8 / length));
    } else if (reduce->op == VKERN_PROD) {
        example->may_abstain = true;
        example->tolerance = (8 + 2 * length) * epsilon;
        example->rounding += example->tolerance;
    } else {
        example->scale = typical.size;
        example->tolerance = 2 * typical.error / typical.size;
    }
}

/* A single output can take a billion elements, so a long one is shared among the processors. */
enum { LONG_REDUCTION = 1 << 20, STRETCHES = 64 };

/* Of a stretch of elements. */
typedef struct tally {
    estimate total; /* their sum or product, or the extreme one */
    int64_t extreme_at;
} tally;

typedef struct one_output {
    const reduce_problem *reduce;
    const example *example;
    layout reduced;
    int64_t origin, stretch_count;
    bool is_whole; /* it accumulates integers */
    tally stretches[STRETCHES];
} one_output;

/* The error of the other element counts too where it may be the extreme one. */
static void keep_extreme(const one_output *output, tally *best, const tally *later) {
    const int64_t op = output->reduce->op;
    const estimate *a = &best->total, *b = &later->total;
    const int order =
        output->is_whole ? estimate_order(b, a) : (b->real > a->real) - (b->real < a->real);
    const double errors = isnan(a->real + b->real) ? INFINITY : a->error + b->error;
    const bool is_close = errors > 0 && !(fabs(a->real - b->real) > errors);
    const double error =
        reduction_gives_indices(op) || isinf(errors) ? INFINITY : MAX(a->error, b->error);
    if (order == (op == VKERN_MAX || op == VKERN_ARGMAX || op == VKERN_ANY ? 1 : -1))
        *best = *later;
    if (is_close)
        best->total.error = error;
}

static void tally_add(const one_output *output, tally *sum, const tally *later) {
    const int64_t op = output->reduce->op;
    const estimate a = sum->total, b = later->total;
    if (op == VKERN_SUM || op == VKERN_MEAN || reduction_squares(op))
        sum->total = (estimate){(int64_t)((uint64_t)a.integer + (uint64_t)b.integer),
                                a.real + b.real, a.imag + b.imag, a.error + b.error};
    else if (op == VKERN_PROD)
        sum->total = (estimate){
            (int64_t)((uint64_t)a.integer * (uint64_t)b.integer), a.real * b.real - a.imag * b.imag,
            a.real * b.imag + a.imag * b.real,
            output->is_whole ? a.error + b.error
                             : a.error * hypot(b.real, b.imag) + b.error * hypot(a.real, a.imag)};
    else
        keep_extreme(output, sum, later);
}

static estimate element_at(const one_output *output, int64_t index) {
    const fused_problem *of = &output->reduce->of;
    /* A plain sum's reference comes here for each of a billion elements. */
    const bool is_plain =
        of->op.step_count + of->strides.operand_count == 0 && of->base.dtype == VKERN_F32;
    estimate value = is_plain ? (estimate){.real = example_value(output->example, 0, index)}
                              : fused_estimate(of, output->example, index);
    if (output->reduce->op == VKERN_ANY || output->reduce->op == VKERN_ALL) {
        const bool is_true = value.real != 0 || value.imag != 0;
        const bool is_sure = value.error == 0 || hypot(value.real, value.imag) > value.error;
        value = (estimate){.integer = is_true, .real = is_true, .error = is_sure ? 0 : INFINITY};
    } else if (reduction_squares(output->reduce->op)) {
        const double size = hypot(value.real, value.imag);
        value = (estimate){.real = size * size, .error = (2 * size + value.error) * value.error};
    }
    return value;
}

static void tally_stretch(void *context, size_t stretch) {
    one_output *output = context;
    const layout *reduced = &output->reduced;
    const int64_t row = MAX(reduced->shape[reduced->ndim - 1], 1);
    const int64_t stride = reduced->strides[reduced->ndim - 1];
    const int64_t begin = (int64_t)stretch * layout_count(reduced) / output->stretch_count;
    const int64_t end = ((int64_t)stretch + 1) * layout_count(reduced) / output->stretch_count;
    tally sum = {0};
    for (int64_t at = begin; at < end;) {
        const int64_t row_end = MIN(end, (at / row + 1) * row);
        for (int64_t index = output->origin + layout_offset_of(reduced, at); at < row_end;
             at++, index += stride) {
            const tally next = {element_at(output, index), at};
            if (at == begin)
                sum = next;
            else
                tally_add(output, &sum, &next);
        }
    }
    output->stretches[stretch] = sum;
}

double reduce_reference(const problem *problem, const example *example, int64_t index) {
    const reduce_problem *reduce = (const reduce_problem *)problem;
    const layout kept = axes_of_kind(reduce, false), reduced = axes_of_kind(reduce, true);
    const int64_t parts = dtype_parts(result_dtype(reduce)), length = layout_count(&reduced);
    one_output output = {.reduce = reduce,
                         .example = example,
                         .reduced = reduced,
                         .origin = layout_offset_of(&kept, index / parts),
                         .stretch_count = length < LONG_REDUCTION ? 1 : STRETCHES,
                         .is_whole = dtype_is_integer(
                             reduction_accumulator(reduce->op, expression_gives(&reduce->of.op)))};
    if (output.stretch_count == 1)
        tally_stretch(&output, 0);
    else
        os_parallel_for(STRETCHES, tally_stretch, NULL, &output);
    tally sum = output.stretches[0];
    for (int i = 1; i < output.stretch_count; i++)
        tally_add(&output, &sum, &output.stretches[i]);

    const estimate *total = &sum.total;
    if (reduction_gives_indices(reduce->op))
        return isinf(total->error) ? NAN : (double)sum.extreme_at;
    if (output.is_whole)
        return total->error > 0
                   ? NAN
                   : dtype_integer_value(result_dtype(reduce), (uint64_t)total->integer);
    const bool divides = reduce->op == VKERN_MEAN || reduction_squares(reduce->op);
    const double divisor = divides ? (double)length : 1;
    double value = (index % parts ? total->imag : total->real) / divisor;
    double error = total->error / divisor;
    if (reduce->op == REDUCE_RMS) {
        error = sqrt(value + error) - sqrt(value);
        value = sqrt(value);
    }
    const double allowed = example->tolerance * example->scale + example->rounding * fabs(value);
    const bool overflows =
        result_dtype(reduce) == VKERN_F16 ? fabs(value) > 6e4 : fabs(value) > 1e38;
    return error > allowed || overflows ? NAN : value;
}
