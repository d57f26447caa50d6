/* Single instructions: what is known is computed, and the rest is passed on. */
#include "spirv/fold/folder.h"

#include "base/numbers.h"

bool gives_result(uint32_t opcode) {
    return opcode != OP_STORE && opcode != OP_CONTROL_BARRIER && opcode != OP_MEMORY_BARRIER &&
           (opcode < OP_LOOP_MERGE || opcode > OP_RETURN_VALUE) && opcode != OP_FUNCTION_END;
}

uint32_t ids_among_operands(uint32_t opcode) {
    switch (opcode) {
    case OP_LOAD:
    case OP_COMPOSITE_EXTRACT:
    case OP_BRANCH_CONDITIONAL:
        return 1;
    case OP_STORE:
    case OP_VECTOR_SHUFFLE:
        return 3;
    case OP_EXT_INST:
        return ~UINT32_C(3);
    case OP_ACCESS_CHAIN:
    case OP_COMPOSITE_CONSTRUCT:
    case OP_CONTROL_BARRIER:
    case OP_MEMORY_BARRIER:
    case OP_ATOMIC_EXCHANGE:
    case OP_ATOMIC_ADD:
    case OP_ATOMIC_AND:
    case OP_ATOMIC_OR:
    case OP_PHI:
    case OP_SHUFFLE_XOR:
        return UINT32_MAX;
    default:
        return opcode >= OP_CONVERT_F_TO_U && opcode <= OP_BIT_COUNT ? UINT32_MAX : 0;
    }
}

static bool is_known_as(value of, uint32_t bits) {
    return of.form == FORM_KNOWN && of.bits == bits;
}

/* Of a scalar of 32 bits. */
static value retyped(value of, uint32_t type) {
    of.type = type;
    return of;
}

/* Where one known operand decides the result, or leaves the other as it is. */
static bool simplify(uint32_t opcode, uint32_t type, value a, value b, value *result) {
    const bool is_product = opcode == OP_I_MUL || opcode == OP_LOGICAL_AND;
    const bool is_sum = opcode == OP_I_ADD || opcode == OP_LOGICAL_OR || opcode == OP_BITWISE_OR ||
                        opcode == OP_BITWISE_XOR;
    const bool takes_away =
        opcode == OP_I_SUB || (opcode >= OP_SHIFT_RIGHT_LOGICAL && opcode <= OP_SHIFT_LEFT_LOGICAL);
    if (a.form == FORM_KNOWN && (is_product || is_sum || opcode == OP_BITWISE_AND))
        return simplify(opcode, type, b, a, result);
    if (((is_product || opcode == OP_BITWISE_AND) && is_known_as(b, 0)) ||
        (opcode == OP_U_MOD && is_known_as(b, 1)))
        *result = value_known(type, 0);
    else if (opcode == OP_LOGICAL_OR && is_known_as(b, 1))
        *result = b;
    else if (is_sum || takes_away ? is_known_as(b, 0)
                                  : (is_product || opcode == OP_U_DIV) && is_known_as(b, 1))
        *result = retyped(a, type);
    else
        return false;
    return true;
}

/* An instruction, with values for the words that are ids. */
typedef struct operation {
    uint32_t opcode, type;
    const uint32_t *words;
    int count;
    bool is_precise;
    value operands[FOLD_MAX_OPERANDS];
} operation;

/* Push constants and built-in inputs never change. */
static bool is_repeatable(const folder *folder, const operation *op) {
    if (op->opcode != OP_LOAD)
        return only_computes(op->opcode) || op->opcode == OP_ACCESS_CHAIN;
    const uint32_t storage = folder_type(folder, op->operands[0].type)[2];
    return storage == STORAGE_PUSH_CONSTANT || storage == STORAGE_INPUT;
}

static value pass_on(folder *folder, const operation *op) {
    const uint32_t ids = ids_among_operands(op->opcode);
    uint32_t words[FOLD_MAX_OPERANDS];
    for (int i = 0; i < op->count; i++)
        words[i] = ids >> i & 1 ? folder_id_of(folder, op->operands[i]) : op->words[i];
    if (!op->type) {
        folder_write(folder, &folder->code, op->opcode, words, op->count);
        return (value){0};
    }
    return is_repeatable(folder, op)
               ? folder_compute_once(folder, op->opcode, op->type, words, op->count, op->is_precise)
               : folder_compute(folder, op->opcode, op->type, words, op->count);
}

static value evaluate_scalar(folder *folder, const operation *op) {
    const int first = op->opcode == OP_EXT_INST ? 2 : 0;
    const value a = op->operands[first], b = op->operands[MIN(first + 1, op->count - 1)];
    if (!folder_may_know(folder, op->type) || !folder_may_know(folder, a.type))
        return pass_on(folder, op);
    if (op->opcode == OP_BITCAST)
        return retyped(a, op->type);
    value result = value_known(op->type, 0);
    if (a.form != FORM_KNOWN || b.form != FORM_KNOWN)
        return simplify(op->opcode, op->type, a, b, &result) ? result : pass_on(folder, op);
    if (op->opcode != OP_EXT_INST)
        return spirv_compute(op->opcode, a.bits, b.bits, &result.bits) ? result
                                                                       : pass_on(folder, op);
    result.bits = op->words[1] == GLSL_U_MIN ? MIN(a.bits, b.bits) : MAX(a.bits, b.bits);
    return op->words[1] == GLSL_U_MIN || op->words[1] == GLSL_U_MAX ? result : pass_on(folder, op);
}

/* Vectors of integers go part by part, so that those which are known stay so. */
static bool goes_by_parts(const folder *folder, const operation *op) {
    const uint32_t opcode = op->opcode, count = folder_part_count(folder, op->type);
    const value a = op->operands[0], b = op->operands[op->count - 1];
    if (opcode == OP_SELECT)
        return op->operands[1].form == FORM_PARTS || b.form == FORM_PARTS;
    const bool is_exact = opcode == OP_BITCAST || opcode == OP_I_ADD || opcode == OP_I_SUB ||
                          (opcode >= OP_SHIFT_RIGHT_LOGICAL && opcode <= OP_NOT);
    return is_exact && (a.form == FORM_PARTS || b.form == FORM_PARTS) &&
           count == folder_part_count(folder, a.type);
}

static value evaluate(folder *folder, const operation *op) {
    const value *of = op->operands;
    if (op->opcode == OP_SELECT &&
        (of[0].form == FORM_KNOWN || folder_are_same(folder, of[1], of[2])))
        return of[is_known_as(of[0], 0) ? 2 : 1];
    if (!goes_by_parts(folder, op))
        return op->opcode == OP_SELECT ? pass_on(folder, op) : evaluate_scalar(folder, op);
    const value whole = folder_composite(folder, op->type);
    operation each = *op;
    for (uint32_t part = 0; part < folder_part_count(folder, op->type); part++) {
        each.type = folder_part_type(folder, op->type, part);
        for (int i = 0; i < op->count; i++)
            if (folder_part_count(folder, of[i].type))
                each.operands[i] = folder_part(folder, of[i], part);
        folder_set_part(folder, whole, part, evaluate(folder, &each));
    }
    return whole;
}

/* A vector may be made of shorter ones. */
static value construct(folder *folder, const uint32_t *at) {
    const value whole = folder_composite(folder, at[1]);
    const bool is_vector = opcode_of(folder_type(folder, at[1])) == OP_TYPE_VECTOR;
    for (uint32_t i = 3, next = 0; i < length_of(at); i++) {
        const value given = folder->ids[at[i]].value;
        const uint32_t count = is_vector ? folder_part_count(folder, given.type) : 0;
        for (uint32_t j = 0; j < MAX(count, 1); j++)
            folder_set_part(folder, whole, next++, count ? folder_part(folder, given, j) : given);
    }
    return whole;
}

static value shuffle(folder *folder, const uint32_t *at) {
    const value whole = folder_composite(folder, at[1]);
    const value a = folder->ids[at[3]].value, b = folder->ids[at[4]].value;
    const uint32_t of_first = folder_part_count(folder, a.type);
    for (uint32_t i = 5; i < length_of(at); i++)
        folder_set_part(folder, whole, i - 5,
                        at[i] < of_first ? folder_part(folder, a, at[i])
                                         : folder_part(folder, b, at[i] - of_first));
    return whole;
}

static value extract(folder *folder, const uint32_t *at) {
    value part = folder->ids[at[3]].value;
    for (uint32_t i = 4; i < length_of(at); i++)
        part = folder_part(folder, part, at[i]);
    return part;
}

static value component(folder *folder, value vector, value index) {
    const bool is_known =
        index.form == FORM_KNOWN && index.bits < folder_part_count(folder, vector.type);
    if (!is_known)
        folder_refuse(folder, "an index that is not constant, or out of range");
    return folder_part(folder, vector, is_known ? index.bits : 0);
}

static value run(folder *folder, const uint32_t *at) {
    const uint32_t opcode = opcode_of(at), ids = ids_among_operands(opcode);
    const bool has_result = gives_result(opcode);
    operation op;
    op.opcode = opcode;
    op.type = has_result ? at[1] : 0;
    op.words = at + (has_result ? 3 : 1);
    op.count = (int)(at + length_of(at) - op.words);
    op.is_precise = has_result && folder->ids[at[2]].is_precise;
    if (!ids || op.count < 1 || op.count > FOLD_MAX_OPERANDS) {
        folder_refuse(folder, "an instruction that is not known");
        return (value){0};
    }
    for (int i = 0; i < op.count; i++)
        op.operands[i] = ids >> i & 1 ? folder->ids[op.words[i]].value : (value){0};
    return only_computes(opcode) ? evaluate(folder, &op) : pass_on(folder, &op);
}

static value result_of(folder *folder, const uint32_t *at) {
    const value first = folder->ids[at[3]].value;
    switch (opcode_of(at)) {
    case OP_LOAD:
        return first.form == FORM_POINTER ? folder_load(folder, first) : run(folder, at);
    case OP_ACCESS_CHAIN:
        return first.form == FORM_POINTER ? folder_follow(folder, at) : run(folder, at);
    case OP_COMPOSITE_CONSTRUCT:
        return construct(folder, at);
    case OP_VECTOR_SHUFFLE:
        return shuffle(folder, at);
    case OP_COMPOSITE_EXTRACT:
        return extract(folder, at);
    case OP_VECTOR_EXTRACT:
        return component(folder, first, folder->ids[at[4]].value);
    case OP_COMPOSITE_INSERT:
        return folder_with_part(folder, folder->ids[at[4]].value, at[5], first);
    default:
        return run(folder, at);
    }
}

void folder_execute(folder *folder, const uint32_t *instruction) {
    const uint32_t *at = instruction, opcode = opcode_of(at);
    if (opcode == OP_UNDEF)
        folder->ids[at[2]].value = (value){.type = at[1]};
    else if (opcode == OP_STORE && folder->ids[at[1]].value.form == FORM_POINTER)
        folder_store(folder, folder->ids[at[1]].value, folder->ids[at[2]].value);
    else if (!gives_result(opcode) || length_of(at) < 4)
        run(folder, at);
    else
        folder->ids[at[2]].value = result_of(folder, at);
}
