#include "kernels/index/compaction.h"

#include "base/numbers.h"
#include "kernels/map/map.h"
#include "kernels/scan/scan.h"

extern const gpu_shader shader_index_mask_pack, shader_index_mask_list;

/* The workgroup is a multiple of a word's bits, which the second shader needs. */
enum { WORD_BITS = COMPACTION_WORD_BITS, WORKGROUP = 128, LIST_UNROLL = 8 };

vkern_status compaction_count(encoder *encoder, const view *array, const view *bits,
                              const view *totals) {
    view mask = *array;
    if (mask.dtype != VKERN_BOOL || !layout_is_dense(&mask.layout) ||
        alignment_of(mask.span.address) < 16) {
        TRY(encoder_scratch(encoder, VKERN_BOOL, &array->layout, &mask));
        map_copy(encoder, array, &mask);
    }
    const uint32_t count = (uint32_t)layout_count(&mask.layout);
    job_dispatch(&encoder->job,
                 &(gpu_dispatch){.shader = &shader_index_mask_pack,
                                 .groups = ceil_div(bits->layout.shape[0], WORKGROUP),
                                 .constants = &(int32_t){WORKGROUP},
                                 .constant_bytes = sizeof(int32_t),
                                 .spans = (gpu_span[]){mask.span, bits->span, totals->span},
                                 .input_count = 1,
                                 .output_count = 2,
                                 .arguments = &count,
                                 .argument_bytes = sizeof count});
    return scan_along(encoder, SCAN_SUM, totals, 0, totals);
}

void compaction_list(encoder *encoder, const layout *shape, int64_t chosen, const view *bits,
                     const view *totals, const view *list) {
    const int64_t words = bits->layout.shape[0];
    const int32_t constants[] = {WORKGROUP, LIST_UNROLL, list->dtype == VKERN_I64};
    uint32_t arguments[3 + VKERN_MAX_DIMS] = {(uint32_t)words, (uint32_t)chosen,
                                              (uint32_t)shape->ndim};
    for (int axis = 0; axis < shape->ndim; axis++)
        arguments[3 + axis] = (uint32_t)shape->shape[axis];
    const gpu_span spans[] = {bits->span, totals->span, list->span};
    job_dispatch(&encoder->job,
                 &(gpu_dispatch){.shader = &shader_index_mask_list,
                                 .groups = ceil_div(words, WORKGROUP * LIST_UNROLL / WORD_BITS),
                                 .constants = constants,
                                 .constant_bytes = sizeof constants,
                                 .spans = spans,
                                 .input_count = 2,
                                 .output_count = 1,
                                 .arguments = arguments,
                                 .argument_bytes = sizeof arguments});
}
