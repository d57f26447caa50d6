/* Reading SPIR-V, and the specification's numbers that vkern knows. */
#ifndef SPIRV_SPIRV_H
#define SPIRV_SPIRV_H

#include "base/list.h"

enum { SPIRV_MAGIC = 0x07230203, SPIRV_1_5 = 0x10500 };
enum { VERSION_AT = 1, ID_BOUND_AT = 3, HEADER_WORDS = 5 };
enum { SCOPE_QUEUE_FAMILY = 5, PACKED_AS_4_BYTES = 0 };
enum {
    SPEC_ID = 1,
    ARRAY_STRIDE = 6,
    BUILT_IN = 11,
    BINDING = 33,
    OFFSET = 35,
    NO_CONTRACTION = 42
};
enum { MODEL_COMPUTE = 5, WORKGROUP_SIZE = 25, ALIGNED = 2, DONT_FLATTEN = 2, DONT_UNROLL = 2 };
enum {
    STORAGE_INPUT = 1,
    STORAGE_WORKGROUP = 4,
    STORAGE_PRIVATE = 6,
    STORAGE_PUSH_CONSTANT = 9,
    STORAGE_PHYSICAL_BUFFER = 5349
};
enum {
    CAN_USE_MATRIX_TYPES = 0,
    CAN_BE_A_SHADER = 1,
    CAN_COMPUTE_IN_F16 = 9,
    CAN_COMPUTE_IN_F64 = 10,
    CAN_COMPUTE_IN_I64 = 11,
    CAN_COMPUTE_IN_I16 = 22,
    CAN_USE_SUBGROUPS = 61,
    CAN_SHUFFLE = 65,
    CAN_USE_QUADS = 68,
    CAN_STORE_16_BITS = 4433,
    CAN_PRESERVE_DENORMALS = 4464,
    CAN_PRESERVE_SPECIAL_VALUES = 4466,
    CAN_ROUND_TO_NEAREST = 4467,
    CAN_USE_BF16 = 5116,
    CAN_USE_BF16_MATRICES = 5118,
    CAN_USE_MEMORY_MODEL = 5345,
    CAN_USE_DEVICE_SCOPE = 5346,
    CAN_USE_ADDRESSES = 5347,
    CAN_DOT_PACKED_BYTES = 6018,
    CAN_DOT_INTEGERS = 6019,
    CAN_USE_MATRICES = 6022,
    CAN_DOT_PAIRS = 6912
};
enum {
    LOCAL_SIZE = 17,
    PRESERVES_DENORMALS = 4459,
    PRESERVES_SPECIAL_VALUES = 4461,
    ROUNDS_TO_NEAREST = 4462
};
enum { GLSL_U_MIN = 38, GLSL_U_MAX = 41, GLSL_PACK_HALVES = 58, GLSL_UNPACK_HALVES = 62 };

enum {
    OP_UNDEF = 1,
    OP_NAME = 5,
    OP_MEMBER_NAME = 6,
    OP_EXTENSION = 10,
    OP_EXT_INST_IMPORT = 11,
    OP_EXT_INST = 12,
    OP_ENTRY_POINT = 15,
    OP_EXECUTION_MODE = 16,
    OP_CAPABILITY = 17,
    OP_TYPE_VOID = 19,
    OP_TYPE_BOOL = 20,
    OP_TYPE_INT = 21,
    OP_TYPE_FLOAT = 22,
    OP_TYPE_VECTOR = 23,
    OP_TYPE_MATRIX = 24,
    OP_TYPE_ARRAY = 28,
    OP_TYPE_RUNTIME_ARRAY = 29,
    OP_TYPE_STRUCT = 30,
    OP_TYPE_POINTER = 32,
    OP_TYPE_FUNCTION = 33,
    OP_TYPE_FORWARD_POINTER = 39,
    OP_CONSTANT_TRUE = 41,
    OP_CONSTANT_FALSE = 42,
    OP_CONSTANT = 43,
    OP_CONSTANT_COMPOSITE = 44,
    OP_SPEC_CONSTANT_TRUE = 48,
    OP_SPEC_CONSTANT = 50,
    OP_SPEC_CONSTANT_COMPOSITE = 51,
    OP_SPEC_CONSTANT_OP = 52,
    OP_FUNCTION = 54,
    OP_FUNCTION_PARAMETER = 55,
    OP_FUNCTION_END = 56,
    OP_FUNCTION_CALL = 57,
    OP_VARIABLE = 59,
    OP_LOAD = 61,
    OP_STORE = 62,
    OP_ACCESS_CHAIN = 65,
    OP_DECORATE = 71,
    OP_MEMBER_DECORATE = 72,
    OP_VECTOR_EXTRACT = 77,
    OP_VECTOR_SHUFFLE = 79,
    OP_COMPOSITE_CONSTRUCT = 80,
    OP_COMPOSITE_EXTRACT = 81,
    OP_COMPOSITE_INSERT = 82,
    OP_COPY_OBJECT = 83,
    OP_CONVERT_F_TO_U = 109,
    OP_CONVERT_F_TO_S = 110,
    OP_CONVERT_S_TO_F = 111,
    OP_CONVERT_U_TO_F = 112,
    OP_F_CONVERT = 115,
    OP_BITCAST = 124,
    OP_S_NEGATE = 126,
    OP_I_ADD = 128,
    OP_F_ADD = 129,
    OP_I_SUB = 130,
    OP_I_MUL = 132,
    OP_F_MUL = 133,
    OP_U_DIV = 134,
    OP_S_DIV = 135,
    OP_U_MOD = 137,
    OP_S_REM = 138,
    OP_S_MOD = 139,
    OP_DOT = 148,
    OP_LOGICAL_EQUAL = 164,
    OP_LOGICAL_NOT_EQUAL = 165,
    OP_LOGICAL_OR = 166,
    OP_LOGICAL_AND = 167,
    OP_LOGICAL_NOT = 168,
    OP_SELECT = 169,
    OP_I_EQUAL = 170,
    OP_I_NOT_EQUAL = 171,
    OP_U_GREATER_THAN = 172,
    OP_S_GREATER_THAN = 173,
    OP_U_GREATER_THAN_EQUAL = 174,
    OP_S_GREATER_THAN_EQUAL = 175,
    OP_U_LESS_THAN = 176,
    OP_S_LESS_THAN = 177,
    OP_U_LESS_THAN_EQUAL = 178,
    OP_S_LESS_THAN_EQUAL = 179,
    OP_SHIFT_RIGHT_LOGICAL = 194,
    OP_SHIFT_RIGHT_ARITHMETIC = 195,
    OP_SHIFT_LEFT_LOGICAL = 196,
    OP_BITWISE_OR = 197,
    OP_BITWISE_XOR = 198,
    OP_BITWISE_AND = 199,
    OP_NOT = 200,
    OP_BIT_COUNT = 205,
    OP_CONTROL_BARRIER = 224,
    OP_MEMORY_BARRIER = 225,
    OP_ATOMIC_EXCHANGE = 229,
    OP_ATOMIC_ADD = 234,
    OP_ATOMIC_AND = 240,
    OP_ATOMIC_OR = 241,
    OP_PHI = 245,
    OP_LOOP_MERGE = 246,
    OP_SELECTION_MERGE = 247,
    OP_LABEL = 248,
    OP_BRANCH = 249,
    OP_BRANCH_CONDITIONAL = 250,
    OP_SWITCH = 251,
    OP_RETURN = 253,
    OP_RETURN_VALUE = 254,
    OP_UNREACHABLE = 255,
    OP_SHUFFLE_XOR = 346,
    OP_SIGNED_DOT = 4450,
    OP_UNSIGNED_DOT = 4451,
    OP_DOT_OF_PAIRS = 6916
};

static inline uint32_t opcode_of(const uint32_t *instruction) {
    return *instruction & 0xffff;
}

static inline uint32_t length_of(const uint32_t *instruction) {
    return *instruction >> 16;
}

/* 0 if there is no such instruction or word. An id is never 0, so that leads to nothing further. */
static inline uint32_t word_of(const uint32_t *instruction, uint32_t place) {
    return instruction && place < length_of(instruction) ? instruction[place] : 0;
}

typedef LIST_OF(uint32_t) word_list;

#define FOR_INSTRUCTIONS(at, list, first)                                                          \
    for (const uint32_t *(at) = (list)->count > (first) ? (list)->items + (first) : NULL;          \
         (at) && (at) < (list)->items + (list)->count; (at) += length_of(at))

/* Whether its instructions can be walked, and end with a function. All else here relies on that. */
bool spirv_is_whole(const word_list *module);

/* The first instruction with this opcode and these words at these places, or NULL. */
const uint32_t *spirv_find_both(const word_list *module, uint32_t opcode, uint32_t place,
                                uint32_t word, uint32_t other_place, uint32_t other_word);

static inline const uint32_t *spirv_find(const word_list *module, uint32_t opcode, uint32_t place,
                                         uint32_t word) {
    return spirv_find_both(module, opcode, place, word, place, word);
}

vkern_status spirv_append(word_list *to, uint32_t opcode, const uint32_t *operands, int count);

/* An operation on bools or 32-bit integers; false for any other. Dividing by 0 gives 0. */
bool spirv_compute(uint32_t opcode, uint32_t a, uint32_t b, uint32_t *result);

#endif
