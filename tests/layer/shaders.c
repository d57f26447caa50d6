/* Shaders that compute as badly as Vulkan allows, or as MoltenVK's do. */
#include "layer.h"

#include "base/table.h"
#include "spirv/rewrite/editor.h"
#include <inttypes.h>
#include <stdio.h>

enum { OP_F_DIV = 136, OP_F_ORD_LESS_THAN = 184 };
enum { ABS = 4, SIN = 13, COS = 14, LOG = 28, LOG2 = 30, SQRT = 31, INVERSE_SQRT = 32 };

/* A constant of a floating type, with this value in each component. */
static uint32_t constant_of(editor *editor, uint32_t type, double value) {
    const uint32_t *vector = spirv_find(&editor->head, OP_TYPE_VECTOR, 1, type);
    if (vector) {
        const int count = (int)vector[3];
        const uint32_t part = constant_of(editor, vector[2], value);
        return editor_constant(editor, OP_CONSTANT_COMPOSITE, type,
                               (uint32_t[]){part, part, part, part}, count);
    }
    const uint64_t bits = double_bits(value);
    return spirv_find(&editor->head, OP_TYPE_FLOAT, 1, type)[2] == 64
               ? editor_constant(editor, OP_CONSTANT, type,
                                 WORDS((uint32_t)bits, (uint32_t)(bits >> 32)))
               : editor_constant(editor, OP_CONSTANT, type, WORDS(float_bits((float)value)));
}

static uint32_t width_of(const editor *editor, uint32_t type) {
    const uint32_t *vector = spirv_find(&editor->head, OP_TYPE_VECTOR, 1, type);
    const uint32_t *scalar = spirv_find(&editor->head, OP_TYPE_FLOAT, 1, vector ? vector[2] : type);
    return scalar ? scalar[2] : 0;
}

/* Copies an instruction, and returns the new id that its result gets. */
static uint32_t copy_aside(editor *editor, word_list *to, const uint32_t *at) {
    const uint32_t id =
        editor_compute(editor, to, opcode_of(at), at[1], at + 3, (int)length_of(at) - 3);
    editor_insert(editor, OP_DECORATE, OP_DECORATE, WORDS(id, NO_CONTRACTION));
    return id;
}

static void follow_with(editor *editor, word_list *to, const uint32_t *at, uint32_t opcode,
                        double operand) {
    const uint32_t exact = copy_aside(editor, to, at);
    editor_append(editor, to, opcode,
                  WORDS(at[1], at[2], exact, constant_of(editor, at[1], operand)));
}

static void flush_halves(editor *editor, word_list *to, const uint32_t *at) {
    const uint32_t truths =
        editor_type(editor, OP_TYPE_VECTOR, WORDS(editor_type(editor, OP_TYPE_BOOL, NULL, 0), 2));
    const uint32_t exact = copy_aside(editor, to, at);
    const uint32_t size = editor_compute(editor, to, OP_EXT_INST, at[1], WORDS(at[3], ABS, exact));
    const uint32_t is_small = editor_compute(editor, to, OP_F_ORD_LESS_THAN, truths,
                                             WORDS(size, constant_of(editor, at[1], 0x1p-14)));
    editor_append(editor, to, OP_SELECT,
                  WORDS(at[1], at[2], is_small, constant_of(editor, at[1], 0), exact));
}

static void roughen(editor *editor, word_list *to, const uint32_t *at, void *unused) {
    (void)unused;
    const uint32_t function = opcode_of(at) == OP_EXT_INST ? at[4] : 0;
    const bool divides = opcode_of(at) == OP_F_DIV || function == SQRT || function == INVERSE_SQRT;
    if (divides && width_of(editor, at[1]) == 64)
        follow_with(editor, to, at, OP_F_MUL, 1 + 0x1p-23);
    else if (function == SIN || function == COS)
        follow_with(editor, to, at, OP_F_ADD, 0x1p-12);
    else if (function == LOG || function == LOG2)
        follow_with(editor, to, at, OP_F_ADD, 0x1p-22);
    else if (function == GLSL_UNPACK_HALVES)
        flush_halves(editor, to, at);
    else
        editor_copy(editor, to, at);
}

/* SPIRV-Cross writes a precise product as fma(a, b, 0). Metal has no f64. */
static void add_zero_to_products(editor *editor, word_list *to, const uint32_t *at, void *precise) {
    if (opcode_of(at) == OP_F_MUL && width_of(editor, at[1]) == 32 &&
        table_find(precise, &at[2], sizeof at[2]))
        follow_with(editor, to, at, OP_F_ADD, 0);
    else
        editor_copy(editor, to, at);
}

static void translate_as_moltenvk(editor *editor) {
    table precise = {0};
    FOR_INSTRUCTIONS(at, &editor->head, HEADER_WORDS) {
        if (opcode_of(at) == OP_DECORATE && at[2] == NO_CONTRACTION)
            table_find_or_insert(&precise, &at[1], sizeof at[1], at, sizeof *at);
        if (opcode_of(at) >= OP_SPEC_CONSTANT_TRUE && opcode_of(at) <= OP_SPEC_CONSTANT_OP)
            complain("a specialization constant");
    }
    const uint32_t *sides = spirv_find(&editor->head, OP_EXECUTION_MODE, 2, LOCAL_SIZE);
    const uint32_t invocations = sides[3] * sides[4] * sides[5];
    if (invocations > 1 && invocations <= 32 && editor_code_has(editor, OP_CONTROL_BARRIER))
        complain("a barrier among %u invocations", invocations);
    editor_rewrite_code(editor, add_zero_to_products, &precise);
    table_clear(&precise, NULL, NULL);
}

static void keep_a_copy(const char *folder, const VkShaderModuleCreateInfo *info) {
    char *path =
        text_format("%s/%016" PRIx64 ".spv", folder, hash_bytes(0, info->pCode, info->codeSize));
    FILE *file = path ? fopen(path, "wb") : NULL;
    if (!file || fwrite(info->pCode, info->codeSize, 1, file) != 1)
        complain("to go on without a copy of the module");
    if (file)
        fclose(file);
    free(path);
}

static VkResult CreateShaderModule(VkDevice handle, const VkShaderModuleCreateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkShaderModule *module) {
    const poor_device *device = device_of(handle);
    const VkResult allowed = capabilities_check(device->instance, info);
    if (allowed != VK_SUCCESS)
        return allowed;
    const char *folder = getenv("POOR_MODULES");
    if (folder)
        keep_a_copy(folder, info);
    editor editor = editor_open(info->pCode, info->codeSize);
    if ((device->instance->traits & TRAIT_MOLTENVK) && editor.status == VKERN_OK)
        translate_as_moltenvk(&editor);
    if (device->instance->traits & TRAIT_ARITHMETIC)
        editor_rewrite_code(&editor, roughen, NULL);
    VkShaderModuleCreateInfo changed = *info;
    uint32_t *words = NULL;
    if (editor_close(&editor, &words, &changed.codeSize) != VKERN_OK)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    changed.pCode = words;
    const VkResult result = device->CreateShaderModule(handle, &changed, allocator, module);
    free(words);
    return result;
}

const hook shader_hooks[] = {HOOK(CreateShaderModule, ~0U), {0}};
