#include "gpu/module.h"

#include "base/error.h"
#include "gpu/fold/fold.h"
#include "gpu/link.h"
#include <stdlib.h>

vkern_status module_prepare(const gpu_info *info, const gpu_step *step, uint32_t **words,
                            size_t *bytes) {
    const gpu_shader *shader = step->variant.shader;
    (void)info;
    if (step->linker) {
        gpu_links links = {0};
        step->linker(step->variant.constants, &links);
        return link_shader(shader, &links, words, bytes);
    }
    if (shader->is_folded)
        return fold_shader(&step->variant, words, bytes);
    *words = malloc(shader->bytes);
    if (!*words)
        return FAIL_HOST_MEMORY();
    memcpy(*words, shader->words, *bytes = shader->bytes);
    return VKERN_OK;
}
