/* Choosing the steps of a loop that speculate: see shaders/include/nest/speculation.glsl.
 *
 * A driver may flush subnormal f32 numbers, and a sum or a product that looks out for them takes
 * five instructions for one. But a product is safe if its factors are zero or at least 2^-63, and a
 * sum if its terms are zero or at least 2^-103. Such demands go back from step to step, and where
 * ordinary data would no longer meet one, a value is checked. A device that keeps subnormal numbers
 * needs none of that. */
#include "kernels/nest/code.h"

#include "kernels/expression/ops.h"

/* As exponents of 2. */
enum {
    LEAST_NORMAL = -126,
    LAST_PLACE = -23,
    ORDINARY = -42,
    SMALL_SCALAR = -12,
    NO_DEMAND = -1000
};

typedef struct range_facts {
    bool is_often_tiny;
    int least;      /* that it is to have, unless it is zero */
    int last_place; /* of which it is to be a multiple, as a sum of multiples is */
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

static uint32_t bits_of_power(int exponent) {
    return (uint32_t)(exponent + 127) << 23;
}

static bool has_rare_branches(const coder *coder, const instruction *of) {
    const vkern_dtype takes = (vkern_dtype)of->details[1];
    const bool may_overflow_on_the_way =
        op_of(of) == OP_SUM_OF_FEW || (dtype_is_complex(takes) && factors_of(op_of(of)));
    if (coder->keeps_subnormals && is_arithmetic(op_of(of)) && !may_overflow_on_the_way)
        return false;
    return of->kind == CODE_APPLY && dtype_kind_of(takes) >= KIND_REAL &&
           !(of->flags & IS_IN_RANGE) && op_of(of) != OP_CAST &&
           (op_of(of) >= OP_QUOTIENT || is_arithmetic(op_of(of)) || op_of(of) == VKERN_OP_MOD ||
            op_is_inexact(op_of(of), takes));
}

/* NULL for any other instruction. */
static const coded_reduction *reduction_of(const coder *coder, const instruction *of) {
    return of->kind == CODE_REDUCE ? &coder->reductions[of->details[0]] : NULL;
}

static bool adds_plainly(const coder *coder, const instruction *of, vkern_dtype elements) {
    const coded_reduction *own = reduction_of(coder, of);
    return own && (own->op == VKERN_SUM || own->op == VKERN_MEAN) && own->elements == elements;
}

/* Where elements come straight from memory, their keys cost no time. */
static bool compares_plainly(const coder *coder, const instruction *of) {
    const coded_reduction *own = reduction_of(coder, of);
    return own && reduction_seeks_extreme(own->op) && own->elements == VKERN_F32 &&
           (coder->pass->is_hook || op_of(&coder->instructions.items[of->sources[0]]));
}

static int terms_of_a_round(const coder *coder) {
    const int32_t *own = coder->pass->config.of;
    return own[NEST_UNROLL] * (own[NEST_ACROSS] ? 1 : own[NEST_VECTOR]);
}

/* Where comparisons keep subnormals, a compiler may make one of a test of bits. */
static bool is_blind(const coder *coder, const instruction *of) {
    const int op = op_of(of);
    const bool is_guess = of->flags & SPECULATES;
    if (!coder->keeps_subnormals || !op || dtype_real((vkern_dtype)of->details[1]) != VKERN_F32)
        return false;
    if (dtype_is_complex((vkern_dtype)of->details[1]))
        return op == VKERN_OP_ADD || op == VKERN_OP_SUB ||
               (is_guess && (op == VKERN_OP_MUL || op == VKERN_OP_ABS));
    return is_arithmetic(op) || op == VKERN_OP_EXP || op == VKERN_OP_ERF ||
           (is_guess && (op == VKERN_OP_DIV || op == VKERN_OP_SQRT || op == VKERN_OP_RSQRT ||
                         op == VKERN_OP_LOG));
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

/* Exponentials underflow in many sums, so there what follows from them keeps its branches. Returns
 * how many steps would gain. */
static int survey(coder *coder, range_facts *facts) {
    int gaining = 0;
    for (size_t at = 0; at < coder->instructions.count; at++) {
        instruction *each = &coder->instructions.items[at];
        const int op = op_of(each);
        const bool reads = reads_tiny(each, facts);
        const bool is_half = op && each->details[1] == VKERN_F16;
        facts[at].least = facts[at].last_place = NO_DEMAND;
        facts[at].is_often_tiny =
            !is_half && coder->nest->reduction_count > 0 &&
            (op == VKERN_OP_EXP || op == VKERN_OP_EXP2 || (reads && factors_of(op)));
        if (!is_in_this_loop(coder, each))
            continue;
        /* In f32, halves neither underflow nor overflow. */
        if ((is_half && is_arithmetic(op)) || adds_plainly(coder, each, VKERN_F16))
            each->flags |= IS_IN_RANGE;
        if (adds_plainly(coder, each, VKERN_F32) && !(each->flags & IS_IN_RANGE) &&
            (terms_of_a_round(coder) > 1 || coder->pass->config.of[NEST_ROUNDS] > 1))
            each->flags |= SPECULATES;
        if (compares_plainly(coder, each) && terms_of_a_round(coder) >= 4)
            each->flags |= SPECULATES;
        if (!reads && has_rare_branches(coder, each)) {
            each->flags |= SPECULATES;
            gaining++;
        }
    }
    return gaining;
}

/* That a value has without a check. A scalar shapes the pipeline only by being very small. */
static int known_least(const coder *coder, reg value) {
    const instruction *of = &coder->instructions.items[value];
    const vkern_dtype takes = (vkern_dtype)of->details[1];
    if (of->kind == CODE_ARGUMENT) {
        const uint32_t size = coder->arguments.items[of->details[0]] & INT32_MAX;
        return size == 0 || size >= bits_of_power(SMALL_SCALAR) ? SMALL_SCALAR : NO_DEMAND;
    }
    if (op_of(of) == OP_CAST && (takes == VKERN_F16 || dtype_is_whole(takes)))
        return -24;
    if (op_of(of) == VKERN_OP_LOG && takes == VKERN_F32)
        return -25;
    return op_of(of) == VKERN_OP_SQRT || op_of(of) == VKERN_OP_RSQRT ? -75 : NO_DEMAND;
}

/* Of two factors, one that is known to be large leaves the other more room. */
static int demand_on(const coder *coder, const instruction *of, uint32_t operand, int least) {
    const int op = op_of(of), even = factors_of(op) ? least / factors_of(op) : least - LAST_PLACE;
    if (op != VKERN_OP_MUL)
        return even;
    const int own = known_least(coder, of->sources[operand]);
    const int other = known_least(coder, of->sources[!operand]);
    return own > even ? own : other > even ? least - other : even;
}

static bool demands_too_much(const coder *coder, const instruction *of, int least) {
    bool found = false;
    for (uint32_t i = 0; i < of->details[3]; i++)
        found |= demand_on(coder, of, i, least) > MAX(ORDINARY, known_least(coder, of->sources[i]));
    return found;
}

static void add_check(coder *coder, reg value, int least) {
    const instruction *of = &coder->instructions.items[value];
    const bool is_scalar = of->kind == CODE_ARGUMENT;
    if (known_least(coder, value) >= least ||
        (is_scalar && (coder->arguments.items[of->details[0]] & INT32_MAX) >= bits_of_power(least)))
        return;
    const instruction check = {CODE_CHECK,   of->flags & (BY_ELEMENT | BY_SLOT),
                               {value},      {bits_of_power(least)},
                               coder->phase, STEPS};
    if (coder->status == VKERN_OK)
        coder->status = LIST_APPEND(&coder->instructions, check);
}

static void pass_demands_back(coder *coder, range_facts *facts) {
    for (reg at = (reg)coder->instructions.count; at-- > 1;) {
        instruction *each = &coder->instructions.items[at];
        const bool is_plain = is_in_this_loop(coder, each) && each->flags & SPECULATES &&
                              is_arithmetic(op_of(each)) && each->details[1] == VKERN_F32;
        const int least = MAX(facts[at].least, facts[at].last_place - LAST_PLACE);
        const bool adds = !factors_of(op_of(each));
        const int passed =
            MAX(adds ? MAX(facts[at].least, facts[at].last_place) : least, LEAST_NORMAL);
        const bool is_checked =
            least >= LEAST_NORMAL && (!is_plain || demands_too_much(coder, each, passed));
        each->flags |= is_plain ? IS_IN_RANGE : 0;
        for (uint32_t i = 0; is_plain && i < each->details[3]; i++) {
            range_facts *of = &facts[each->sources[i]];
            const int own = is_checked ? LEAST_NORMAL : passed;
            if (adds)
                of->last_place = MAX(of->last_place, own);
            else
                of->least = MAX(of->least, demand_on(coder, each, i, own));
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
    /* A single step would gain nothing for the code that does it again, unless it is a long one
     * that a reduction waits for. */
    const int fewest = coder->keeps_subnormals && coder->nest->reduction_count > 0 ? 1 : 2;
    const bool gains = survey(coder, facts) >= fewest;
    if (gains && !coder->keeps_subnormals)
        pass_demands_back(coder, facts);
    for (size_t at = 0; at < coder->instructions.count; at++) {
        instruction *each = &coder->instructions.items[at];
        if (!gains && op_of(each) && is_in_this_loop(coder, each))
            each->flags &= ~(uint32_t)SPECULATES;
        each->flags |= is_blind(coder, each) ? IS_BLIND : 0;
    }
    free(facts);
}

bool coder_is_short(const coder *coder) {
    enum { MOST_STEPS = 4 };
    int steps = 0;
    for (size_t at = 0; at < coder->instructions.count; at++) {
        const instruction *each = &coder->instructions.items[at];
        if (each->section != STEPS)
            continue;
        if (each->flags & SPECULATES || has_rare_branches(coder, each))
            return false;
        steps++;
    }
    return steps <= MOST_STEPS;
}
