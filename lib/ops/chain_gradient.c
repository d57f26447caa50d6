/* The derivatives of elementwise expressions.
 *
 * Only an expression's inputs are kept. Each one's part is built step by step, with the values that
 * it needs computed again, and usually fuses into one kernel. */
#include "ops/slopes.h"

/* A bit for each real or complex register that varies with these inputs. */
static uint64_t varying_with(const expression *of, uint64_t inputs) {
    for (int i = 0; i < of->step_count; i++)
        for (int j = 0; j < step_arity(&of->steps[i]); j++)
            if (inputs >> of->steps[i].operands[j] & 1 && slope_of(of, &of->steps[i], j) &&
                dtype_kind_of(of->types[FIRST_STEP_REGISTER + i]) >= KIND_REAL)
                inputs |= UINT64_C(1) << (FIRST_STEP_REGISTER + i);
    return inputs;
}

unsigned expression_keeps(const node *node, bool needs_elements) {
    const expression *of = &((const elementwise *)node->attributes)->steps;
    uint64_t followed = 0, read = (uint64_t)needs_elements << of->result;
    for (int i = 0; i < of->input_count; i++)
        followed |= (uint64_t)node->inputs[i].is_followed << i;
    const uint64_t varying = varying_with(of, followed);
    for (int i = of->step_count - 1; i >= 0; i--) {
        const map_step *step = &of->steps[i];
        const bool is_computed = read >> (FIRST_STEP_REGISTER + i) & 1;
        for (int j = 0; j < step_arity(step); j++)
            for (int by = 0; by < step_arity(step); by++)
                if (is_computed ||
                    (varying >> step->operands[by] & 1 && slope_reads(slope_of(of, step, by), j)))
                    read |= UINT64_C(1) << step->operands[j];
    }
    return (unsigned)(read % KEEPS_RESULT);
}

/* Builds one input's part. An operand of no kind is a value that has not been asked for, or a
 * gradient of zero. Values have the types that the call gave them, and gradients at least f32. */
typedef struct deriver {
    part_builder part;
    const elementwise *chain;
    vkern_operand values[MAP_REGISTERS], gradients[MAP_REGISTERS];
} deriver;

static vkern_operand value_at(deriver *of, int at) {
    if (at < FIRST_SCALAR_REGISTER)
        return OF(kept(&of->part.pass->inputs[at]));
    if (at < FIRST_STEP_REGISTER)
        return elementwise_scalar(of->chain, at);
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
    const char *slope = slope_of(steps, step, operand);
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
            if (!slope_of(steps, step, i) || !(varying >> operand & 1))
                continue;
            vkern_operand part = part_of_operand(of, at, i), *sum = &of->gradients[operand];
            if (sum->kind)
                part = part_apply(&of->part, VKERN_OP_ADD, 0,
                                  (vkern_operand[]){part_widen(&of->part, *sum), part});
            *sum = part;
        }
    }
}

static vkern_status derive_input(pass *pass, int input, const vkern_array *of_elements,
                                 double scale) {
    deriver of = {.part.pass = pass, .chain = pass->attributes};
    vkern_operand scaled[] = {OF(of_elements), REAL(scale)};
    of.gradients[of.chain->steps.result] =
        scale == 1 ? scaled[0] : part_apply(&of.part, VKERN_OP_MUL, 0, scaled);
    go_back(&of, input);
    vkern_array *part = NULL;
    TRY(part_end(&of.part, of.gradients[input], &part));
    const vkern_status status = part ? pass_give(pass, &pass->inputs[input], part) : VKERN_OK;
    vkern_array_release(part);
    return status;
}

vkern_status recompute_expression(pass *pass, vkern_array **elements) {
    deriver of = {.part.pass = pass, .chain = pass->attributes};
    return part_end(&of.part, value_at(&of, of.chain->steps.result), elements);
}

vkern_status derive_expression(pass *pass, const vkern_array *of_elements, double scale) {
    for (size_t input = 0; input < pass->node->input_count; input++)
        if (pass_wants(pass, &pass->inputs[input]))
            TRY(derive_input(pass, (int)input, of_elements, scale));
    return VKERN_OK;
}
