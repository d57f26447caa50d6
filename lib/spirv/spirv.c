#include "spirv/spirv.h"

#include "base/numbers.h"

bool spirv_is_whole(const word_list *module) {
    if (module->count <= HEADER_WORDS || module->items[0] != SPIRV_MAGIC)
        return false;
    size_t at = HEADER_WORDS, last = at;
    for (; at < module->count && length_of(module->items + at) > 0;
         at += length_of(module->items + at))
        last = at;
    return at == module->count && opcode_of(module->items + last) == OP_FUNCTION_END;
}

const uint32_t *spirv_find_both(const word_list *module, uint32_t opcode, uint32_t place,
                                uint32_t word, uint32_t other_place, uint32_t other_word) {
    FOR_INSTRUCTIONS(at, module, HEADER_WORDS) {
        if (opcode_of(at) == opcode && MAX(place, other_place) < length_of(at) &&
            at[place] == word && at[other_place] == other_word)
            return at;
    }
    return NULL;
}

vkern_status spirv_append(word_list *to, uint32_t opcode, const uint32_t *operands, int count) {
    TRY(LIST_RESERVE(to, to->count + 1 + (size_t)count));
    to->items[to->count++] = (uint32_t)(count + 1) << 16 | opcode;
    for (int i = 0; i < count; i++)
        to->items[to->count++] = operands[i];
    return VKERN_OK;
}

bool spirv_compute(uint32_t opcode, uint32_t a, uint32_t b, uint32_t *result) {
    const int64_t x = (int32_t)a, y = (int32_t)b;
#define CASE(opcode, value)                                                                        \
    case opcode:                                                                                   \
        *result = (value);                                                                         \
        return true
    switch (opcode) {
        CASE(OP_I_ADD, a + b);
        CASE(OP_I_MUL, a * b);
        CASE(OP_U_LESS_THAN, a < b);
        CASE(OP_I_SUB, a - b);
        CASE(OP_U_DIV, b ? a / b : 0);
        CASE(OP_U_MOD, b ? a % b : 0);
        CASE(OP_BITCAST, a);
        CASE(OP_I_EQUAL, a == b);
        CASE(OP_I_NOT_EQUAL, a != b);
        CASE(OP_U_LESS_THAN_EQUAL, a <= b);
        CASE(OP_U_GREATER_THAN, a > b);
        CASE(OP_U_GREATER_THAN_EQUAL, a >= b);
        CASE(OP_LOGICAL_EQUAL, a == b);
        CASE(OP_LOGICAL_NOT_EQUAL, a != b);
        CASE(OP_LOGICAL_OR, a | b);
        CASE(OP_LOGICAL_AND, a & b);
        CASE(OP_LOGICAL_NOT, !a);
        CASE(OP_BITWISE_OR, a | b);
        CASE(OP_BITWISE_XOR, a ^ b);
        CASE(OP_BITWISE_AND, a & b);
        CASE(OP_NOT, ~a);
        CASE(OP_SHIFT_LEFT_LOGICAL, a << b % 32);
        CASE(OP_SHIFT_RIGHT_LOGICAL, a >> b % 32);
        CASE(OP_SHIFT_RIGHT_ARITHMETIC, (uint32_t)((uint64_t)x >> b % 32));
        CASE(OP_S_NEGATE, -a);
        CASE(OP_S_DIV, y ? (uint32_t)(x / y) : 0);
        CASE(OP_S_REM, y ? (uint32_t)(x % y) : 0);
        CASE(OP_S_MOD, y ? (uint32_t)((x % y + y) % y) : 0);
        CASE(OP_S_LESS_THAN, x < y);
        CASE(OP_S_LESS_THAN_EQUAL, x <= y);
        CASE(OP_S_GREATER_THAN, x > y);
        CASE(OP_S_GREATER_THAN_EQUAL, x >= y);
    default:
        return false;
    }
#undef CASE
}
