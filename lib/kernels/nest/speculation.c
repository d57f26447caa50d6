/* Choosing the steps of a loop that speculate: see shaders/include/nest/speculation.glsl.
 *
 * A driver may flush subnormal f32 numbers, and a sum or a product that looks out for them takes
 * five instructions for one. But a product is safe if its factors are zero or at least 2^-63, and a
 * sum if its terms are zero or at least 2^-103. Such demands go back from step to step, and where
 * ordinary data would no longer meet one, a value is checked. */
#include "kernels/nest/code.h"

#include "kernels/expression/ops.h"

/* As exponents of 2. */
enum { LEAST_NORMAL = -126, LAST_PLACE = -23, ORDINARY = -42, NO_DEMAND = -1000 };

typedef struct range_facts {
    bool is_often_tiny;
    int least; /* that it is to have, unless it is zero */
} range_facts;

static int op_of(const instruction *of) {
    return of->kind == CODE_APPLY ? (int)of->details[0] : 0;
}

static int factors_of(int op) {
    return op == OP_CUBE ? 3 : op == VKERN_OP_MUL || op == VKERN_OP_SQUARE ? 2 : 0;
}

static bool is_arithmetic(int op) {
    return factors_of(op) || op == VKERN_OP_ADD || op == VKERN_OP_SUB || op == OP_SUM_OF_FEW;
}

static int demand_on_operands(int op, int least) {
    return factors_of(op) ? least / factors_of(op) : least - LAST_PLACE;
}

static bool has_rare_branches(const instruction *of) {
    const vkern_dtype takes = (vkern_dtype)of->details[1];
    return of->kind == CODE_APPLY && dtype_kind_of(takes) >= KIND_REAL &&
           !(of->flags & IS_IN_RANGE) && op_of(of) != OP_CAST &&
           (op_of(of) >= OP_QUOTIENT || is_arithmetic(op_of(of)) || op_of(of) == VKERN_OP_MOD ||
            op_is_inexact(op_of(of), takes));
}

static bool adds_plainly(const coder *coder, const instruction *of, vkern_dtype elements) {
    const coded_reduction *own = of->kind == CODE_REDUCE ? &coder->reductions[of->details[0]] : NULL;
    return own && (own->op == VKERN_SUM || own->op == VKERN_MEAN) && own->elements == elements;
}

static bool is_in_this_loop(const coder *coder, const instruction *of) {
    return of->phase == coder->phase && of->section >= STEPS;
}

static bool reads_tiny(const instruction *of, const range_facts *facts) {
    bool found = false;
    for (int i = 0; i < NEST_MAX_ARITY; i++)
        found |= facts[of->sources[i]].is_often_tiny;
    return found;
}

/* Exponentials underflow in many programs, so what follows from them keeps its branches. Returns
 * how many instructions would gain. */
static int survey(coder *coder, range_facts *facts) {
    int gaining = 0;
    for (size_t at = 0; at < coder->instructions.count; at++) {
        instruction *each = &coder->instructions.items[at];
        const int op = op_of(each);
        const bool reads = reads_tiny(each, facts);
        const bool is_half = op && each->details[1] == VKERN_F16;
        facts[at].least = NO_DEMAND;
        facts[at].is_often_tiny =
            !is_half && (op == VKERN_OP_EXP || op == VKERN_OP_EXP2 || (reads && factors_of(op)));
        if (!is_in_this_loop(coder, each))
            continue;
        /* In f32, halves neither underflow nor overflow. */
        if ((is_half && is_arithmetic(op)) || adds_plainly(coder, each, VKERN_F16))
            each->flags |= IS_IN_RANGE;
        const bool sums = adds_plainly(coder, each, VKERN_F32) && !(each->flags & IS_IN_RANGE);
        if (!reads && (sums || has_rare_branches(each))) {
            each->flags |= SPECULATES;
            gaining++;
        }
    }
    return gaining;
}

static void add_check(coder *coder, reg value, int least) {
    const instruction *of = &coder->instructions.items[value];
    const vkern_dtype from = (vkern_dtype)of->details[1];
    if (op_of(of) == OP_CAST && (from == VKERN_F16 || dtype_is_whole(from)))
        return;
    const instruction check = {CODE_CHECK, of->flags & (BY_ELEMENT | BY_SLOT), {value},
                               {(uint32_t)(least + 127) << 23}, coder->phase, STEPS};
    if (coder->status == VKERN_OK)
        coder->status = LIST_APPEND(&coder->instructions, check);
}

static void pass_demands_back(coder *coder, range_facts *facts) {
    for (reg at = (reg)coder->instructions.count; at-- > 1;) {
        instruction *each = &coder->instructions.items[at];
        const bool is_sum = each->kind == CODE_REDUCE;
        const bool is_plain = is_in_this_loop(coder, each) && each->flags & SPECULATES &&
                              (is_sum || (is_arithmetic(op_of(each)) && each->details[1] == VKERN_F32));
        int least = facts[at].least;
        const bool is_checked =
            least > NO_DEMAND && (!is_plain || demand_on_operands(op_of(each), least) > ORDINARY);
        if (is_plain) {
            const int demand =
                demand_on_operands(op_of(each), is_checked ? LEAST_NORMAL : MAX(least, LEAST_NORMAL));
            each->flags |= IS_IN_RANGE;
            for (int i = 0; i < (is_sum ? 1 : (int)each->details[3]); i++)
                facts[each->sources[i]].least = MAX(facts[each->sources[i]].least, demand);
        }
        if (is_checked)
            add_check(coder, at, least);
    }
}

void coder_speculate(coder *coder) {
    range_facts *facts = calloc(coder->instructions.count, sizeof *facts);
    if (!facts) {
        coder->status = FAIL_HOST_MEMORY();
        return;
    }
    /* A single step would gain nothing for the code that does it again. */
    if (survey(coder, facts) > 1)
        pass_demands_back(coder, facts);
    else
        for (size_t at = 0; at < coder->instructions.count; at++)
            if (is_in_this_loop(coder, &coder->instructions.items[at]))
                coder->instructions.items[at].flags &= ~(uint32_t)SPECULATES;
    free(facts);
}
