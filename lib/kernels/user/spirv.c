#include "kernels/user/spirv.h"

#include "base/error.h"
#include "base/numbers.h"
#include <stdlib.h>

/* These numbers are those of the SPIR-V specification. */
enum { MAGIC = 0x07230203, VERSION_1_5 = 0x10500, HEADER_WORDS = 5 };
enum {
    ENTRY_POINT = 15,
    EXECUTION_MODE = 16,
    CAPABILITY = 17,
    TYPE_FLOAT = 22,
    TYPE_STRUCT = 30,
    TYPE_POINTER = 32,
    CONSTANT = 43,
    SPEC_CONSTANT = 50,
    SPEC_CONSTANT_COMPOSITE = 51,
    FUNCTION_END = 56,
    VARIABLE = 59,
    DECORATE = 71,
    MEMBER_DECORATE = 72,
    LOOP_MERGE = 246
};
enum { SPEC_ID = 1, BUILT_IN = 11, BINDING = 33, OFFSET = 35 };
enum { COMPUTE = 5, PUSH_CONSTANT = 9, LOCAL_SIZE = 17, WORKGROUP_SIZE = 25, MAIN = 0x6e69616d };
enum { INT_64 = 11, FIRST_OF_SUBGROUPS = 61, LAST_OF_SUBGROUPS = 68 };

/* Several may share an id. Each takes a pass over the module. */
enum { MOST_CONSTANTS = 128 };

/* The capabilities that a device gets, at least if it has the feature. */
static const struct {
    uint32_t capability, feature;
} enabled[] = {{0, 0},
               {1, 0},
               {5347, 0},
               {10, GPU_FLOAT_64},
               {4433, GPU_STORAGE_16},
               {9, GPU_MATRIX_F16},
               {22, GPU_MATRIX_F16},
               {5345, GPU_MATRIX_F16},
               {5346, GPU_MATRIX_F16},
               {6022, GPU_MATRIX_F16},
               {5116, GPU_MATRIX_BF16},
               {5118, GPU_MATRIX_BF16}};

typedef struct module {
    const uint32_t *words;
    size_t count;
} module;

typedef struct instruction {
    const uint32_t *words; /* NULL if there is none */
    uint32_t length;
} instruction;

static instruction instruction_at(const module *module, size_t at) {
    return (instruction){module->words + at, module->words[at] >> 16};
}

static uint32_t opcode_of(instruction of) {
    return of.words ? of.words[0] & 0xffff : 0;
}

/* An id is never 0, so what is missing leads to nothing further. */
static uint32_t operand(instruction of, uint32_t index) {
    return index < of.length ? of.words[index] : 0;
}

#define FOR_EACH(each, module)                                                                     \
    for (instruction each = instruction_at(module, HEADER_WORDS); (each).words;                    \
         (each) = next_instruction(module, each))

static instruction next_instruction(const module *module, instruction of) {
    const size_t at = (size_t)(of.words - module->words) + of.length;
    return at < module->count ? instruction_at(module, at) : (instruction){0};
}

/* The first of that kind whose operands `first` and `second` have these values. */
static instruction find(const module *module, uint32_t opcode, uint32_t first, uint32_t first_value,
                        uint32_t second, uint32_t second_value) {
    FOR_EACH(each, module) {
        if (opcode_of(each) == opcode && operand(each, first) == first_value &&
            operand(each, second) == second_value)
            return each;
    }
    return (instruction){0};
}

/* By one operand. */
static instruction find_by(const module *module, uint32_t opcode, uint32_t index, uint32_t value) {
    return find(module, opcode, index, value, index, value);
}

static bool is_well_formed(const module *module) {
    if (module->count <= HEADER_WORDS || module->words[0] != MAGIC)
        return false;
    size_t at = HEADER_WORDS, last = at;
    for (; at < module->count && instruction_at(module, at).length > 0;
         at += instruction_at(module, at).length)
        last = at;
    return at == module->count && opcode_of(instruction_at(module, last)) == FUNCTION_END;
}

static vkern_status add_capability(uint32_t capability, shader_interface *interface) {
    if (capability >= FIRST_OF_SUBGROUPS && capability <= LAST_OF_SUBGROUPS) {
        interface->subgroup_operations |= 1U << (capability - FIRST_OF_SUBGROUPS);
        return VKERN_OK;
    }
    for (size_t i = 0; i < COUNT_OF(enabled); i++)
        if (enabled[i].capability == capability) {
            interface->features |= enabled[i].feature;
            return VKERN_OK;
        }
    if (capability == INT_64)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the shader uses 64-bit integers, which vkern does not enable; declare an "
                    "address as a buffer_reference or a uvec2");
    return FAIL(VKERN_ERROR_ARGUMENT,
                "the shader needs SPIR-V capability %u, which vkern does not enable", capability);
}

/* The built-in constant, where there is one, overrides the execution mode. */
static vkern_status find_workgroup(const module *module, shader_interface *interface) {
    const instruction mode = find_by(module, EXECUTION_MODE, 2, LOCAL_SIZE);
    const uint32_t id = operand(find(module, DECORATE, 2, BUILT_IN, 3, WORKGROUP_SIZE), 1);
    const instruction sides = find_by(module, SPEC_CONSTANT_COMPOSITE, 2, id);
    for (uint32_t axis = 0; axis < 3; axis++) {
        const uint32_t side = operand(sides, 3 + axis);
        const instruction tunable = find(module, DECORATE, 1, side, 2, SPEC_ID);
        const instruction value =
            find_by(module, tunable.words ? SPEC_CONSTANT : CONSTANT, 2, side);
        interface->workgroup[axis] =
            (workgroup_side){tunable.words ? (int64_t)operand(tunable, 3) : -1,
                             sides.words ? operand(value, 3) : operand(mode, 3 + axis)};
        if (interface->workgroup[axis].length == 0 && !tunable.words)
            return FAIL(VKERN_ERROR_ARGUMENT, "the shader does not say how large its workgroup is");
    }
    return VKERN_OK;
}

static bool is_float_type(const module *module, uint32_t type) {
    return find_by(module, TYPE_FLOAT, 1, type).words != NULL;
}

static void find_push_constants(const module *module, shader_interface *interface) {
    const uint32_t pointer = operand(find_by(module, VARIABLE, 3, PUSH_CONSTANT), 1);
    const uint32_t block = operand(find_by(module, TYPE_POINTER, 1, pointer), 3);
    const instruction members = find_by(module, TYPE_STRUCT, 1, block);
    interface->member_count = MAX((int)members.length - 2, 0);
    for (int i = 0; i < MIN(interface->member_count, GPU_PUSH_WORDS); i++)
        interface->is_float[i] = is_float_type(module, operand(members, 2 + (uint32_t)i));
    FOR_EACH(each, module) {
        if (opcode_of(each) == MEMBER_DECORATE && operand(each, 1) == block &&
            operand(each, 3) == OFFSET && operand(each, 2) < GPU_PUSH_WORDS)
            interface->offsets[operand(each, 2)] = operand(each, 4);
    }
}

static vkern_status add_constant(const module *module, instruction decoration,
                                 shader_interface *interface) {
    const instruction constant = find_by(module, SPEC_CONSTANT, 2, operand(decoration, 1));
    interface->last_constant = MAX(interface->last_constant, (int64_t)operand(decoration, 3));
    if (is_float_type(module, operand(constant, 1)))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the shader's constant_id %u is a float, and parameters are integers",
                    operand(decoration, 3));
    return VKERN_OK;
}

vkern_status spirv_inspect(const uint32_t *words, size_t bytes, shader_interface *interface) {
    const module module = {words, bytes / 4};
    *interface = (shader_interface){.last_constant = -1};
    if (bytes % 4 != 0 || !is_well_formed(&module))
        return FAIL(VKERN_ERROR_ARGUMENT, "the shader is not SPIR-V, or is cut short");
    if (words[1] > VERSION_1_5)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the shader's SPIR-V is too new: compile it with --target-env=vulkan1.2");
    if (!find(&module, ENTRY_POINT, 1, COMPUTE, 3, MAIN).words)
        return FAIL(VKERN_ERROR_ARGUMENT, "the shader is no compute shader with a main");
    if (find_by(&module, DECORATE, 2, BINDING).words)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the shader has descriptor bindings, and vkern passes buffers as addresses: "
                    "declare each as a buffer_reference among the push constants");
    int constants = 0;
    FOR_EACH(each, &module) {
        interface->has_loops |= opcode_of(each) == LOOP_MERGE;
        if (opcode_of(each) == CAPABILITY)
            TRY(add_capability(operand(each, 1), interface));
        if (opcode_of(each) != DECORATE || operand(each, 2) != SPEC_ID)
            continue;
        if (++constants > MOST_CONSTANTS)
            return FAIL(VKERN_ERROR_LIMIT, "a shader has at most %d specialization constants",
                        MOST_CONSTANTS);
        TRY(add_constant(&module, each, interface));
    }
    find_push_constants(&module, interface);
    return find_workgroup(&module, interface);
}
