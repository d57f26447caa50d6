#include "spirv/inspect.h"

#include "base/error.h"
#include "base/numbers.h"
#include "spirv/spirv.h"

enum { MAIN = 0x6e69616d }; /* that name, as a word */

/* Several may share an id. Each takes a pass over the module. */
enum { MOST_CONSTANTS = 128 };

/* The capabilities that a device gets, at least if it has the feature. */
static const struct {
    uint32_t capability, need;
} enabled[] = {{CAN_USE_MATRIX_TYPES, 0},
               {CAN_BE_A_SHADER, 0},
               {CAN_USE_ADDRESSES, 0},
               {CAN_COMPUTE_IN_F64, SHADER_NEEDS_F64},
               {CAN_STORE_16_BITS, SHADER_NEEDS_STORAGE_16},
               {CAN_COMPUTE_IN_F16, SHADER_NEEDS_MATRIX_F16},
               {CAN_COMPUTE_IN_I16, SHADER_NEEDS_MATRIX_F16},
               {CAN_USE_MEMORY_MODEL, SHADER_NEEDS_MATRIX_F16},
               {CAN_USE_DEVICE_SCOPE, SHADER_NEEDS_MATRIX_F16},
               {CAN_USE_MATRICES, SHADER_NEEDS_MATRIX_F16},
               {CAN_USE_BF16, SHADER_NEEDS_MATRIX_BF16},
               {CAN_USE_BF16_MATRICES, SHADER_NEEDS_MATRIX_BF16}};

static vkern_status add_capability(uint32_t capability, shader_interface *interface) {
    if (capability >= CAN_USE_SUBGROUPS && capability <= CAN_USE_QUADS) {
        interface->subgroup_operations |= 1U << (capability - CAN_USE_SUBGROUPS);
        return VKERN_OK;
    }
    for (size_t i = 0; i < COUNT_OF(enabled); i++)
        if (enabled[i].capability == capability) {
            interface->features |= enabled[i].need;
            return VKERN_OK;
        }
    if (capability == CAN_COMPUTE_IN_I64)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the shader uses 64-bit integers, which vkern does not enable; declare an "
                    "address as a buffer_reference or a uvec2");
    return FAIL(VKERN_ERROR_ARGUMENT,
                "the shader needs SPIR-V capability %u, which vkern does not enable", capability);
}

/* The built-in constant, where there is one, overrides the execution mode. */
static vkern_status find_workgroup(const word_list *module, shader_interface *interface) {
    const uint32_t *mode = spirv_find(module, OP_EXECUTION_MODE, 2, LOCAL_SIZE);
    const uint32_t id =
        word_of(spirv_find_both(module, OP_DECORATE, 2, BUILT_IN, 3, WORKGROUP_SIZE), 1);
    const uint32_t *sides = spirv_find(module, OP_SPEC_CONSTANT_COMPOSITE, 2, id);
    for (uint32_t axis = 0; axis < 3; axis++) {
        const uint32_t side = word_of(sides, 3 + axis);
        const uint32_t *tunable = spirv_find_both(module, OP_DECORATE, 1, side, 2, SPEC_ID);
        const uint32_t *value =
            spirv_find(module, tunable ? OP_SPEC_CONSTANT : OP_CONSTANT, 2, side);
        interface->workgroup[axis] =
            (workgroup_side){tunable ? (int64_t)word_of(tunable, 3) : -1,
                             sides ? word_of(value, 3) : word_of(mode, 3 + axis)};
        if (interface->workgroup[axis].length == 0 && !tunable)
            return FAIL(VKERN_ERROR_ARGUMENT, "the shader does not say how large its workgroup is");
    }
    return VKERN_OK;
}

static bool is_float_type(const word_list *module, uint32_t type) {
    return spirv_find(module, OP_TYPE_FLOAT, 1, type) != NULL;
}

static void find_push_constants(const word_list *module, shader_interface *interface) {
    const uint32_t pointer = word_of(spirv_find(module, OP_VARIABLE, 3, STORAGE_PUSH_CONSTANT), 1);
    const uint32_t block = word_of(spirv_find(module, OP_TYPE_POINTER, 1, pointer), 3);
    const uint32_t *members = spirv_find(module, OP_TYPE_STRUCT, 1, block);
    interface->member_count = members ? (int)length_of(members) - 2 : 0;
    for (int i = 0; i < MIN(interface->member_count, SHADER_PUSH_WORDS); i++)
        interface->is_float[i] = is_float_type(module, word_of(members, 2 + (uint32_t)i));
    FOR_INSTRUCTIONS(each, module, HEADER_WORDS) {
        if (opcode_of(each) == OP_MEMBER_DECORATE && word_of(each, 1) == block &&
            word_of(each, 3) == OFFSET && word_of(each, 2) < SHADER_PUSH_WORDS)
            interface->offsets[word_of(each, 2)] = word_of(each, 4);
    }
}

static vkern_status add_constant(const word_list *module, const uint32_t *decoration,
                                 shader_interface *interface) {
    const uint32_t *constant = spirv_find(module, OP_SPEC_CONSTANT, 2, word_of(decoration, 1));
    interface->last_constant = MAX(interface->last_constant, (int64_t)word_of(decoration, 3));
    if (is_float_type(module, word_of(constant, 1)))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the shader's constant_id %u is a float, and parameters are integers",
                    word_of(decoration, 3));
    return VKERN_OK;
}

vkern_status spirv_inspect(const uint32_t *words, size_t bytes, shader_interface *interface) {
    const word_list module = {.items = (uint32_t *)words, .count = bytes / 4};
    *interface = (shader_interface){.last_constant = -1};
    if (bytes % 4 != 0 || !spirv_is_whole(&module))
        return FAIL(VKERN_ERROR_ARGUMENT, "the shader is not SPIR-V, or is cut short");
    if (words[VERSION_AT] > SPIRV_1_5)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the shader's SPIR-V is too new: compile it with --target-env=vulkan1.2");
    if (!spirv_find_both(&module, OP_ENTRY_POINT, 1, MODEL_COMPUTE, 3, MAIN))
        return FAIL(VKERN_ERROR_ARGUMENT, "the shader is no compute shader with a main");
    if (spirv_find(&module, OP_DECORATE, 2, BINDING))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the shader has descriptor bindings, and vkern passes buffers as addresses: "
                    "declare each as a buffer_reference among the push constants");
    int constants = 0;
    FOR_INSTRUCTIONS(each, &module, HEADER_WORDS) {
        interface->has_loops |= opcode_of(each) == OP_LOOP_MERGE;
        if (opcode_of(each) == OP_CAPABILITY)
            TRY(add_capability(word_of(each, 1), interface));
        if (opcode_of(each) != OP_DECORATE || word_of(each, 2) != SPEC_ID)
            continue;
        if (++constants > MOST_CONSTANTS)
            return FAIL(VKERN_ERROR_LIMIT, "a shader has at most %d specialization constants",
                        MOST_CONSTANTS);
        TRY(add_constant(&module, each, interface));
    }
    find_push_constants(&module, interface);
    return find_workgroup(&module, interface);
}
