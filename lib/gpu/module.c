#include "gpu/module.h"

#include "gpu/fold/fold.h"
#include "gpu/link.h"
#include "gpu/rewrite/rewrite.h"
#include <inttypes.h>

/* The constants that describe the device. As in shaders/include/device.glsl. */
enum { UNPACKS_HALVES_EXACTLY = 100, PACKS_HALVES_TO_NEAREST, HAS_ACCURATE_FUNCTIONS };

typedef struct specialization {
    const gpu_info *info;
    const gpu_step *step;
} specialization;

static bool value_of(const void *context, uint32_t number, uint32_t *value) {
    const specialization *of = context;
    if (number < (uint32_t)of->step->constant_count)
        *value = of->step->variant.constants[number];
    else if (number == UNPACKS_HALVES_EXACTLY)
        *value = of->info->float_controls.keeps_subnormals & 16;
    else if (number == PACKS_HALVES_TO_NEAREST)
        *value = of->info->packs_halves_to_nearest;
    else if (number == HAS_ACCURATE_FUNCTIONS)
        *value = of->info->has_accurate_functions;
    else
        return false;
    return true;
}

static editor open_linked(const gpu_step *step) {
    const gpu_shader *shader = step->variant.shader;
    if (!step->linker)
        return editor_open(shader->words, shader->bytes);
    gpu_links links = {0};
    step->linker(step->variant.constants, &links);
    uint32_t *words = NULL;
    size_t bytes = 0;
    const vkern_status status = link_shader(shader, &links, &words, &bytes);
    const editor linked =
        status == VKERN_OK ? editor_open(words, bytes) : (editor){.status = status};
    free(words);
    return linked;
}

/* A driver need not refuse these, and may compute anything. */
static vkern_status check_workgroup(const gpu_info *info, editor *editor) {
    const int64_t shared_bytes = workgroup_shared_bytes(editor);
    TRY(editor->status);
    if (shared_bytes > info->max_shared_bytes)
        return FAIL(VKERN_ERROR_LIMIT,
                    "the shader takes %" PRId64 " bytes of shared memory, and the device has %d",
                    shared_bytes, info->max_shared_bytes);
    const uint64_t invocations = workgroup_invocations(editor);
    if (gpu_barriers_work(info, (int64_t)invocations) ||
        !editor_code_has(editor, OP_CONTROL_BARRIER))
        return VKERN_OK;
    return FAIL(VKERN_ERROR_LIMIT,
                "on this driver, barrier() works only in workgroups of more than %d invocations, "
                "and the shader has %d",
                GPU_SMALL_WORKGROUP, (int)invocations);
}

vkern_status module_prepare(const gpu_info *info, const gpu_step *step, uint32_t **words,
                            size_t *bytes) {
    editor editor = open_linked(step);
    freeze_constants(&editor, value_of, &(specialization){info, step});
    if (step->variant.shader->is_folded)
        fold_shader(&editor);
    if (editor.status == VKERN_OK)
        editor.status = check_workgroup(info, &editor);
    if (step->guards_loops)
        guard_loops(&editor, 4 * (uint32_t)step_guard_place(step), (uint32_t)info->loop_limit);
    declare_float_controls(&editor, &info->float_controls);
    if (info->translates_to_metal)
        restore_signs_of_products(&editor);
    return editor_close(&editor, words, bytes);
}
