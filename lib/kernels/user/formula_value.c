#include "kernels/user/formula.h"

#include "base/numbers.h"
#include <math.h>

static const formula_node *node_at(const formula_nodes *nodes, formula index) {
    return &nodes->items[index - 1];
}

static double combine(formula_op op, bool is_integer, double a, double b) {
    if (isnan(a) || isnan(b))
        return NAN;
    switch (op) {
    case OP_EQUAL:
        return a == b;
    case OP_UNEQUAL:
        return a != b;
    case OP_LESS:
        return a < b;
    case OP_AT_MOST:
        return a <= b;
    case OP_GREATER:
        return a > b;
    case OP_AT_LEAST:
        return a >= b;
    case OP_ADD:
    case OP_SUM:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
    case OP_PRODUCT:
        return a * b;
    case OP_DIVIDE:
        return is_integer ? (a - fmod(a, b)) / b : a / b;
    case OP_REMAINDER:
        return fmod(a, b);
    case OP_CEIL_DIV:
        return b == 0 ? NAN : ceil(a / b);
    case OP_MIN:
    case OP_MIN_OF:
        return MIN(a, b);
    case OP_MAX:
    case OP_MAX_OF:
        return MAX(a, b);
    default:
        return pow(a, b);
    }
}

typedef struct loop {
    double first, turns; /* NaN turns if a bound has no value */
    formula term;
} loop;

static loop loop_of(const formula_nodes *nodes, const formula_node *node, formula_values *values) {
    const formula end = node_at(nodes, node->first)->next;
    const double first = formula_value(nodes, node->first, values);
    const double turns = formula_value(nodes, end, values) - first;
    return (loop){first, turns < 0 ? 0 : turns, node_at(nodes, end)->next};
}

static double run_loop(const formula_nodes *nodes, const formula_node *node,
                       formula_values *values) {
    const loop loop = loop_of(nodes, node, values);
    if (isnan(loop.turns))
        return NAN;
    values->turns_left -= loop.turns;
    if (values->turns_left < 0)
        return NAN;
    double total = node->op == OP_SUM       ? 0
                   : node->op == OP_PRODUCT ? 1
                   : node->op == OP_MIN_OF  ? INFINITY
                                            : -INFINITY;
    for (int64_t turn = 0; turn < (int64_t)loop.turns && !isnan(total); turn++) {
        values->of[node->place] = loop.first + (double)turn;
        total = combine(node->op, false, total, formula_value(nodes, loop.term, values));
    }
    return total;
}

/* Only the operand that counts is computed, so a condition can guard an index. */
static double branch(const formula_nodes *nodes, const formula_node *node, formula_values *values) {
    const double condition = formula_value(nodes, node->first, values);
    const formula second = node_at(nodes, node->first)->next;
    if (isnan(condition))
        return NAN;
    if (node->op == OP_CHOOSE)
        return formula_value(nodes, condition != 0 ? second : node_at(nodes, second)->next, values);
    if ((condition != 0) == (node->op == OP_OR))
        return condition != 0;
    return combine(OP_UNEQUAL, true, formula_value(nodes, second, values), 0);
}

static double read_element(const formula_nodes *nodes, const formula_node *node,
                           formula_values *values) {
    double indices[VKERN_MAX_DIMS] = {0};
    int count = 0;
    for (formula each = node->first; each; each = node_at(nodes, each)->next)
        indices[count++] = formula_value(nodes, each, values);
    return values->element(values->context, node->place, indices, count);
}

double formula_value(const formula_nodes *nodes, formula root, formula_values *values) {
    const formula_node *node = node_at(nodes, root);
    if (node->op == OP_NUMBER || node->op == OP_VALUE)
        return node->op == OP_NUMBER ? node->number : values->of[node->place];
    if (node->op == OP_ELEMENT)
        return read_element(nodes, node, values);
    if (node->op >= OP_SUM)
        return run_loop(nodes, node, values);
    if (node->op == OP_CHOOSE || node->op == OP_OR || node->op == OP_AND)
        return branch(nodes, node, values);

    const double a = formula_value(nodes, node->first, values);
    const formula second = node_at(nodes, node->first)->next;
    if (node->op == OP_FUNCTION)
        return node->function(a);
    if (!second)
        return node->op == OP_NEGATE ? -a : combine(OP_EQUAL, true, a, 0);
    const double b = formula_value(nodes, second, values);
    if (node->op != OP_CLAMP)
        return combine(node->op, node->is_integer, a, b);
    return combine(OP_MIN, false, combine(OP_MAX, false, a, b),
                   formula_value(nodes, node_at(nodes, second)->next, values));
}

vkern_status formula_compute(const formula_nodes *nodes, formula root, formula_values *values,
                             double *value) {
    values->turns_left = FORMULA_MAX_TURNS;
    *value = formula_value(nodes, root, values);
    if (values->turns_left < 0)
        return FAIL(VKERN_ERROR_LIMIT,
                    "outside a reference, a formula's loops take at most %d turns",
                    FORMULA_MAX_TURNS);
    return VKERN_OK;
}

static double count_steps(const formula_nodes *nodes, formula root, formula_values *values) {
    const formula_node *node = node_at(nodes, root);
    double steps = 1;
    for (formula each = node->first; each; each = node_at(nodes, each)->next) {
        double turns = 1;
        if (node->op >= OP_SUM && !node_at(nodes, each)->next) {
            const loop loop = loop_of(nodes, node, values);
            turns = loop.turns >= 1 ? loop.turns : 1;
            values->of[node->place] = loop.first + floor(turns / 2);
        }
        steps += turns * count_steps(nodes, each, values);
    }
    return steps;
}

double formula_steps(const formula_nodes *nodes, formula root, formula_values *values) {
    values->turns_left = FORMULA_MAX_TURNS; /* for loops within the bounds of loops */
    return count_steps(nodes, root, values);
}
