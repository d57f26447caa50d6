/* The derivatives of elementwise chains and of their reductions.
 *
 * Only a chain's inputs are kept. Each one's part is built of lazies, with the values that it needs
 * computed again, and so it usually runs as one kernel. */
#include "ops/slopes.h"

#include "kernels/reduce/reduce.h"

/* A bit for each floating register that varies with these inputs. */
static uint64_t varying_with(const expression *of, uint64_t inputs) {
    for (int i = 0; i < of->step_count; i++)
        for (int j = 0; j < step_arity(&of->steps[i]); j++)
            if (inputs >> of->steps[i].operands[j] & 1 && slope_of(&of->steps[i], j) &&
                dtype_is_floating((vkern_dtype)of->types[FIRST_STEP_REGISTER + i]))
                inputs |= UINT64_C(1) << (FIRST_STEP_REGISTER + i);
    return inputs;
}

static bool is_linear(const entry *entry) {
    const vkern_reduction reduction = entry->details.chain.reduction;
    return entry->kind == OPERATION_CHAIN || reduction == VKERN_SUM || reduction == VKERN_MEAN;
}

unsigned chain_keeps(const entry *entry) {
    const expression *of = &entry->details.chain.steps;
    uint64_t followed = 0, read = is_linear(entry) ? 0 : UINT64_C(1) << of->result;
    for (int i = 0; i < of->input_count; i++)
        followed |= (uint64_t)place_is_followed(&entry->inputs[i]) << i;
    const uint64_t varying = varying_with(of, followed);
    for (int i = of->step_count - 1; i >= 0; i--) {
        const map_step *step = &of->steps[i];
        const bool is_computed = read >> (FIRST_STEP_REGISTER + i) & 1;
        for (int j = 0; j < step_arity(step); j++)
            for (int by = 0; by < step_arity(step); by++)
                if (is_computed ||
                    (varying >> step->operands[by] & 1 && slope_reads(slope_of(step, by), j)))
                    read |= UINT64_C(1) << step->operands[j];
    }
    return (unsigned)(read % KEEPS_RESULT);
}

/* Builds one input's part. An operand of no kind is a value that has not been asked for, or a
 * gradient of zero. Values have the types that the call gave them, and gradients at least f32. */
typedef struct deriver {
    lazy_part part;
    const chain_details *chain;
    vkern_operand values[MAP_REGISTERS], gradients[MAP_REGISTERS];
} deriver;

static vkern_operand scalar_at(const chain_details *chain, int at) {
    const vkern_dtype dtype = (vkern_dtype)chain->steps.types[at];
    const uint64_t bits = chain->scalars[at - FIRST_SCALAR_REGISTER].bits;
    vkern_operand value =
        dtype_is_floating(dtype)
            ? REAL(dtype_decode(dtype, (uint32_t[]){(uint32_t)bits, (uint32_t)(bits >> 32)}))
        : dtype_is_signed(dtype) ? vkern_of_integer((int64_t)bits)
                                 : vkern_of_unsigned(bits);
    value.dtype = dtype;
    return value;
}

static vkern_operand value_at(deriver *of, int at) {
    if (at < FIRST_SCALAR_REGISTER)
        return OF(of->part.pass->entry->inputs[at].kept);
    if (at < FIRST_STEP_REGISTER)
        return scalar_at(of->chain, at);
    if (!of->values[at].kind) {
        const map_step *step = &of->chain->steps.steps[at - FIRST_STEP_REGISTER];
        vkern_operand operands[MAP_MAX_ARITY] = {0};
        for (int i = 0; i < step_arity(step); i++)
            operands[i] = value_at(of, step->operands[i]);
        of->values[at] =
            part_apply(&of->part, step->op, (vkern_dtype)of->chain->steps.types[at], operands);
    }
    return of->values[at];
}

static vkern_operand part_of_operand(deriver *of, int at, int operand) {
    const expression *steps = &of->chain->steps;
    const map_step *step = &steps->steps[at - FIRST_STEP_REGISTER];
    if (step->op == OP_CAST)
        return part_apply(&of->part, OP_CAST,
                          dtype_widened((vkern_dtype)steps->types[step->operands[0]]),
                          &of->gradients[at]);
    const char *slope = slope_of(step, operand);
    vkern_operand operands[MAP_MAX_ARITY] = {0};
    for (int i = 0; i < step_arity(step); i++)
        if (slope_reads(slope, i))
            operands[i] = value_at(of, step->operands[i]);
    return part_along(&of->part, slope, of->gradients[at], operands);
}

static void go_back(deriver *of, int input) {
    const expression *steps = &of->chain->steps;
    const uint64_t varying = varying_with(steps, UINT64_C(1) << input);
    for (int at = FIRST_STEP_REGISTER + steps->step_count - 1; at >= FIRST_STEP_REGISTER; at--) {
        const map_step *step = &steps->steps[at - FIRST_STEP_REGISTER];
        for (int i = 0; of->gradients[at].kind && i < step_arity(step); i++) {
            const int operand = step->operands[i];
            if (!slope_of(step, i) || !(varying >> operand & 1))
                continue;
            vkern_operand part = part_of_operand(of, at, i), *sum = &of->gradients[operand];
            if (sum->kind)
                part = part_apply(&of->part, VKERN_OP_ADD, 0,
                                  (vkern_operand[]){part_widen(&of->part, *sum), part});
            *sum = part;
        }
    }
}

/* `scale` multiplies the gradient of the elements. */
static vkern_status derive_input(pass *pass, int input, const vkern_array *of_elements,
                                 double scale) {
    deriver of = {.part.pass = pass, .chain = &pass->entry->details.chain};
    vkern_operand scaled[] = {OF(of_elements), REAL(scale)};
    of.gradients[of.chain->steps.result] =
        scale == 1 ? scaled[0] : part_apply(&of.part, VKERN_OP_MUL, 0, scaled);
    go_back(&of, input);
    const vkern_operand part = of.gradients[input];
    /* Lazies that are still held would be stored when something near them is written. */
    if (part.lazy)
        part_end(&of.part, part.lazy);
    if (of.part.status == VKERN_OK && part.kind)
        of.part.status = pass_give(pass, &pass->entry->inputs[input], part);
    return part_end(&of.part, NULL);
}

static vkern_status compute_elements(pass *pass, vkern_array **elements) {
    deriver of = {.part.pass = pass, .chain = &pass->entry->details.chain};
    const vkern_operand value = value_at(&of, of.chain->steps.result);
    if (of.part.status == VKERN_OK)
        of.part.status = value.lazy
                             ? vkern_lazy_compute(value.lazy, elements)
                             : array_share(value.array->storage, &value.array->view, elements);
    return part_end(&of.part, NULL);
}

static vkern_status spread(pass *pass, const vkern_array **gradient) {
    vkern_array **elements = temporary(&pass->held), **result = temporary(&pass->held);
    TRY(compute_elements(pass, elements));
    TRY(spread_gradient(&pass->entry->details.chain, *elements, *gradient, result));
    *gradient = *result;
    return VKERN_OK;
}

/* Leaves the gradient in the shape of the elements, to be multiplied by *scale. */
static vkern_status undo_reduction(pass *pass, const vkern_array **gradient, double *scale) {
    const chain_details *chain = &pass->entry->details.chain;
    layout shape = {0};
    for (int i = 0; i < chain->steps.input_count; i++)
        TRY(layout_broadcast_into(&shape, &pass->entry->inputs[i].layout));
    layout reduced = reduce_result_shape(&shape, chain->axes, true);
    /* A share of one in many would have few digits in 16 bits. */
    TRY(temporary_cast(&pass->held, gradient, dtype_widened((*gradient)->view.dtype)));
    if (layout_count(&(*gradient)->view.layout) != layout_count(&reduced)) { /* rebroadcast */
        const vkern_reduce_options axes = reducing(chain->axes, true);
        vkern_array **sum = temporary(&pass->held);
        TRY(vkern_reduce(*gradient, VKERN_SUM, &axes, sum));
        *gradient = *sum;
    }
    TRY(temporary_reshape(&pass->held, gradient, &reduced));
    const double count = (double)layout_count(&shape) / (double)layout_count(&reduced);
    if (!is_linear(pass->entry) && count > 0)
        return spread(pass, gradient);
    *scale = chain->reduction == VKERN_MEAN ? 1 / count : 1;
    layout_broadcast(&(*gradient)->view.layout, &shape, &shape);
    return temporary_view(&pass->held, gradient, 0, &shape);
}

vkern_status derive_chain(pass *pass) {
    const expression *steps = &pass->entry->details.chain.steps;
    for (int at = 0; at < MAP_REGISTERS; at++)
        if (dtype_is_complex((vkern_dtype)steps->types[at]))
            return FAIL(VKERN_ERROR_ARGUMENT, "the target depends on a source through complex "
                                              "numbers, which have no derivative");
    const vkern_array *gradient = pass->gradient;
    double scale = 1;
    if (pass->entry->kind == OPERATION_REDUCE)
        TRY(undo_reduction(pass, &gradient, &scale));
    for (int input = 0; input < steps->input_count; input++)
        if (pass_wants(pass, &pass->entry->inputs[input]))
            TRY(derive_input(pass, input, gradient, scale));
    return VKERN_OK;
}
