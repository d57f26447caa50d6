#include "gpu/module.h"

#include "base/numbers.h"
#include "gpu/reports.h"
#include "spirv/fold/fold.h"
#include "spirv/rewrite/rewrite.h"
#include <inttypes.h>

/* The constants that describe the device. As in device.glsl and shuffles.glsl. */
enum {
    UNPACKS_HALVES_EXACTLY = 100,
    PACKS_HALVES_TO_NEAREST,
    HAS_ACCURATE_FUNCTIONS,
    HAS_DOT_PRODUCTS,
    SHUFFLING_LANES,
    FUSES_PRODUCTS
};

typedef struct specialization {
    const gpu_info *info;
    const gpu_step *step;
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

static bool value_of(const void *context, uint32_t number, uint32_t *value) {
    const specialization *of = context;
    if (number < (uint32_t)of->step->constant_count)
        *value = of->step->variant.constants[number];
    else if (number == UNPACKS_HALVES_EXACTLY)
        *value = of->info->float_controls.keeps_subnormals & 16;
    else if (number == PACKS_HALVES_TO_NEAREST)
        *value = of->info->packs_halves_to_nearest || converts_halves(of->info);
    else if (number == HAS_ACCURATE_FUNCTIONS)
        *value = of->info->has_accurate_functions;
    else if (number == HAS_DOT_PRODUCTS)
        *value = (of->info->features & GPU_DOT_F16) != 0;
    else if (number == FUSES_PRODUCTS)
        *value = of->info->fuses_products;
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
    if (shuffling_lanes(info, step) == 1)
        remove_shuffles(editor);
}

vkern_status module_prepare(const gpu_info *info, const gpu_step *step, prepared_module *prepared) {
    editor editor = editor_open(step->variant.shader->words, step->variant.shader->bytes);
    freeze_constants(&editor, value_of, &(specialization){info, step});
    if (step->variant.shader->is_folded)
        fold_shader(&editor, step->code ? step->code->words : NULL,
                    step->code ? step->code->count : 0);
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
