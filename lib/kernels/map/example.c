/* The example of a fused problem, in either family. */
#include "kernels/map/reference.h"

#include <math.h>
#include <stdlib.h>

enum { SAMPLES = 256 };

static estimate of_cells(vkern_dtype dtype, const uint32_t *cells) {
    estimate value = {.real = dtype_decode(dtype, cells)};
    if (dtype_is_complex(dtype))
        value.imag = dtype_decode(dtype, cells + dtype_cells(dtype) / 2);
    else if (dtype_is_whole(dtype))
        value.integer = (int64_t)dtype_wrap(dtype, dtype_bits(dtype, cells));
    return value;
}

estimate fused_estimate(const fused_problem *fused, const example *example, int64_t index) {
    const expression *op = &fused->op;
    estimate registers[MAP_REGISTERS];
    registers[0] = (estimate){0};
    for (int i = 0; i < op->input_count; i++) {
        const example_operand *input = &example->operands[i];
        const int64_t offset =
            fused->strides.operand_count ? layout_offset_of(&input->layout, index) : index;
        const int64_t count = dtype_cells(input->dtype);
        uint32_t cells[4] = {0};
        for (int64_t cell = 0; cell < count; cell++)
            cells[cell] = example_cell(example, i, offset * count + cell);
        registers[i] = of_cells(input->dtype, cells);
    }
    for (int i = 0; i < op->scalar_count; i++) {
        const uint64_t bits = example->scalars[i].bits;
        registers[FIRST_SCALAR_REGISTER + i] =
            of_cells((vkern_dtype)op->types[FIRST_SCALAR_REGISTER + i],
                     (uint32_t[4]){(uint32_t)bits, (uint32_t)(bits >> 32)});
    }
    for (int i = 0; i < op->step_count; i++)
        if (op->steps[i].op == OP_INDEX)
            registers[FIRST_STEP_REGISTER + i] =
                (estimate){.integer = index, .real = (double)index};
    return expression_estimate(op, registers);
}

/* Sets *usable to how many samples are finite, with a finite error. */
static typical_values sample_values(const fused_problem *fused, const example *example,
                                    int *usable) {
    const int64_t count = fused_element_count(fused);
    double errors[SAMPLES], sum = 0, squares = 0;
    *usable = 0;
    for (int64_t i = 0; i < SAMPLES; i++) {
        const estimate value = fused_estimate(fused, example, i * count / SAMPLES);
        const double square = value.real * value.real + value.imag * value.imag;
        if (!isfinite(square) || !isfinite(value.error))
            continue;
        errors[(*usable)++] = value.error;
        sum += value.real;
        squares += square;
    }
    if (squares == 0)
        return (typical_values){.size = 1};
    qsort(errors, (size_t)*usable, sizeof errors[0], compare_doubles);
    return (typical_values){sum / *usable, sqrt(squares / *usable), errors[*usable * 15 / 16]};
}

static void set_reals(example *example, int inputs, example_content content) {
    for (int i = 0; i < inputs; i++)
        if (dtype_kind_of(example->operands[i].dtype) >= KIND_REAL)
            example->operands[i].content = content;
}

typical_values fused_describe(const fused_problem *fused, example *example) {
    const expression *op = &fused->op;
    example->operand_count = op->input_count + 1;
    example->may_abstain = op->step_count > 0;
    for (int i = 0; i < op->input_count; i++)
        example->operands[i] = example_input(fused_dtype_of(fused, i), fused_layout_of(fused, i),
                                             fused_align_of(fused, i));
    for (int i = 0; i < op->scalar_count; i++) {
        const vkern_dtype dtype = (vkern_dtype)op->types[FIRST_SCALAR_REGISTER + i];
        dtype_encode(dtype, dtype == VKERN_BOOL ? 1 : 3 + i, &example->scalars[i].bits);
    }

    static const example_content ranges[] = {EXAMPLE_REALS, EXAMPLE_POSITIVE_REALS,
                                             EXAMPLE_LARGER_REALS};
    typical_values best = {0};
    size_t best_range = 0;
    int most = -1;
    for (size_t range = 0; range < COUNT_OF(ranges) && most < SAMPLES * 15 / 16; range++) {
        set_reals(example, op->input_count, ranges[range]);
        int usable = 0;
        const typical_values values = sample_values(fused, example, &usable);
        if (usable > most)
            best = values, best_range = range, most = usable;
    }
    set_reals(example, op->input_count, ranges[best_range]);
    return best;
}

problem_cost fused_cost(const fused_problem *fused) {
    problem_cost cost = {.flops = (double)(fused_element_count(fused) * fused->op.step_count)};
    for (int i = 0; i < fused_operand_count(fused); i++) {
        layout distinct = fused_layout_of(fused, i);
        for (int axis = 0; axis < distinct.ndim; axis++)
            if (distinct.strides[axis] == 0)
                distinct.shape[axis] = 1;
        cost.bytes += (double)(layout_count(&distinct) * dtype_bytes(fused_dtype_of(fused, i)));
    }
    return cost;
}
