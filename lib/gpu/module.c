#include "gpu/module.h"

#include "base/numbers.h"
#include "gpu/reports.h"
#include "spirv/fold/fold.h"
#include "spirv/link.h"
#include "spirv/rewrite/rewrite.h"
#include <inttypes.h>

/* The constants that describe the device. As in device.glsl, shuffles.glsl and integer_quads.glsl.
 */
enum {
    UNPACKS_HALVES_EXACTLY = 100,
    PACKS_HALVES_TO_NEAREST,
    HAS_ACCURATE_FUNCTIONS,
    HAS_DOT_PRODUCTS,
    SHUFFLING_LANES,
    FUSES_PRODUCTS,
    KEEPS_SUBNORMALS,
    SCALES_DIVISORS,
    WIDENS_SUBGROUP_BARRIERS,
    HAS_DOTS_OF_BYTES
};

/* As in hooks.glsl. */
enum { FIRST_HOOK_SHAPE = 110 };

typedef struct specialization {
    const gpu_info *info;
    const gpu_step *step;
    const uint32_t *constants;
    uint32_t constant_count;
    const gpu_hooks *hooks;
} specialization;

static uint32_t shuffling_lanes(const gpu_info *info, const gpu_step *step) {
    return gpu_can_shuffle(info) ? (uint32_t)MAX(step->variant.subgroup_size, 1) : 1;
}

static bool converts_halves(const gpu_info *info) {
    const gpu_float_controls *controls = &info->float_controls;
    return !info->packs_halves_to_nearest && (info->features & GPU_FLOAT_16) &&
           (controls->rounds_to_nearest & controls->keeps_subnormals &
            controls->keeps_special_values & 16);
}

static uint32_t shape_of(const gpu_hook *hook) {
    return hook->vector | (uint32_t)hook->slots << 8 | (uint32_t)hook->flags << 16;
}

static bool value_of(const void *context, uint32_t number, uint32_t *value) {
    const specialization *of = context;
    if (number < of->constant_count)
        *value = of->constants[number];
    else if (of->hooks && number - FIRST_HOOK_SHAPE < GPU_MAX_HOOKS)
        *value = shape_of(&of->hooks->of[number - FIRST_HOOK_SHAPE]);
    else if (number == UNPACKS_HALVES_EXACTLY)
        *value = of->info->float_controls.keeps_subnormals & 16;
    else if (number == PACKS_HALVES_TO_NEAREST)
        *value = of->info->packs_halves_to_nearest || converts_halves(of->info);
    else if (number == HAS_ACCURATE_FUNCTIONS)
        *value = of->info->has_accurate_functions;
    else if (number == HAS_DOT_PRODUCTS)
        *value = (of->info->features & GPU_DOT_F16) != 0;
    else if (number == HAS_DOTS_OF_BYTES)
        *value = (of->info->features & GPU_DOT_BYTES) != 0;
    else if (number == FUSES_PRODUCTS)
        *value = of->info->fuses_products;
    else if (number == KEEPS_SUBNORMALS)
        *value = of->info->keeps_subnormals;
    else if (number == SCALES_DIVISORS)
        *value = of->info->scales_divisors;
    else if (number == WIDENS_SUBGROUP_BARRIERS)
        *value = of->info->widens_subgroup_barriers;
    else if (number == SHUFFLING_LANES)
        *value = shuffling_lanes(of->info, of->step);
    else
        return false;
    return true;
}

/* A driver need not refuse these, and may compute anything. */
static vkern_status check_workgroup(const gpu_info *info, editor *editor, prepared_module *found) {
    const int64_t shared_bytes = workgroup_shared_bytes(editor);
    TRY(editor->status);
    if (shared_bytes > info->max_shared_bytes)
        return FAIL(VKERN_ERROR_LIMIT,
                    "the shader takes %" PRId64 " bytes of shared memory, and the device has %d",
                    shared_bytes, info->max_shared_bytes);
    const uint64_t invocations = workgroup_invocations(editor);
    found->invocations = (int32_t)invocations;
    found->shared_bytes = (int32_t)shared_bytes;
    if (gpu_barriers_work(info, (int64_t)invocations) ||
        !editor_code_has(editor, OP_CONTROL_BARRIER))
        return VKERN_OK;
    return FAIL(VKERN_ERROR_LIMIT,
                "on this driver, barrier() works only in workgroups of more than %d invocations, "
                "and the shader has %d",
                GPU_SMALL_WORKGROUP, (int)invocations);
}

static void use_what_the_device_has(editor *editor, const gpu_info *info, const gpu_step *step) {
    if (converts_halves(info))
        pack_halves_by_conversion(editor);
    if ((info->features & GPU_DOT_F16) && editor_code_has(editor, OP_DOT))
        fuse_dot_products(editor);
    if ((info->features & GPU_DOT_BYTES) && editor_code_has(editor, OP_DOT))
        fuse_dots_of_bytes(editor);
    if (shuffling_lanes(info, step) == 1)
        remove_shuffles(editor);
}

static editor specialized(const gpu_shader *shader, const specialization *how,
                          const uint32_t *program, size_t program_words) {
    editor made = editor_open(shader->words, shader->bytes);
    freeze_constants(&made, value_of, how);
    if (shader->is_folded)
        fold_shader(&made, program, program_words);
    return made;
}

static editor with_hooks(specialization how) {
    const uint32_t *words = how.step->code->words;
    gpu_hooks hooks;
    memcpy(&hooks, words, sizeof hooks);
    how.hooks = &hooks;
    editor kernel = specialized(how.step->variant.shader, &how, NULL, 0);
    editor linked[LINK_MAX_HOOKS] = {{0}};
    for (int i = 0; i < GPU_MAX_HOOKS; i++) {
        const gpu_hook *each = &hooks.of[i];
        how.constants = each->constants;
        how.constant_count = GPU_HOOK_CONSTANTS;
        if (each->shader)
            linked[i] = specialized(each->shader, &how, words + each->first_word, each->word_count);
    }
    link_hooks(&kernel, linked, hooks.first_pushed, hooks.pushed_count);
    for (int i = 0; i < GPU_MAX_HOOKS; i++)
        editor_discard(&linked[i]);
    return kernel;
}

vkern_status module_prepare(const gpu_info *info, const gpu_step *step, prepared_module *prepared) {
    const specialization how = {info, step, step->variant.constants, (uint32_t)step->constant_count,
                                NULL};
    const gpu_code *code = step->code;
    editor editor = step->hooked.has_hooks
                        ? with_hooks(how)
                        : specialized(step->variant.shader, &how, code ? code->words : NULL,
                                      code ? code->count : 0);
    if (editor.status == VKERN_OK)
        editor.status = check_workgroup(info, &editor, prepared);
    if (!step_is_users(step))
        use_what_the_device_has(&editor, info, step);
    if (step->guards_loops)
        guard_loops(&editor, 4 * (uint32_t)step_guard_place(step), FAULT_KIND_LOOP_CAP,
                    (uint32_t)info->loop_limit);
    const gpu_float_controls *controls = &info->float_controls;
    declare_float_controls(&editor, controls->keeps_special_values, controls->rounds_to_nearest,
                           controls->keeps_subnormals);
    if (info->translates_to_metal)
        restore_signs_of_products(&editor);
    return editor_close(&editor, &prepared->words, &prepared->bytes);
}
