#include "kernels/index/census.h"

#include "base/numbers.h"
#include "kernels/map/map.h"
#include "kernels/scan/scan.h"

extern const gpu_shader shader_index_mask_pack, shader_index_mask_list;

/* The workgroup is a multiple of a word's bits, which the second shader needs. */
enum { WORD_BITS = 32, WORKGROUP = 128, LIST_UNROLL = 8 };

static vkern_status record_count(encoder *encoder, const view *array, census *taken) {
    view mask = *array, bits, totals;
    if (mask.dtype != VKERN_BOOL || !layout_is_dense(&mask.layout) ||
        alignment_of(mask.span.address) < 16) {
        TRY(encoder_scratch(encoder, VKERN_BOOL, &array->layout, &mask));
        map_copy(encoder, array, &mask);
    }
    const uint32_t count = (uint32_t)layout_count(&mask.layout);
    const layout words = layout_dense(1, (int64_t[]){ceil_div(count, WORD_BITS)});
    TRY(call_output(encoder, VKERN_U32, &words, &taken->bits, &bits));
    TRY(call_output(encoder, VKERN_U32, &words, &taken->totals, &totals));
    job_dispatch(&encoder->job,
                 &(gpu_dispatch){.shader = &shader_index_mask_pack,
                                 .groups = ceil_div(words.shape[0], WORKGROUP),
                                 .constants = &(int32_t){WORKGROUP},
                                 .constant_bytes = sizeof(int32_t),
                                 .spans = (gpu_span[]){mask.span, bits.span, totals.span},
                                 .input_count = 1,
                                 .output_count = 2,
                                 .arguments = &count,
                                 .argument_bytes = sizeof count});
    return scan_along(encoder, SCAN_SUM, &totals, 0, &totals);
}

vkern_status census_take(const vkern_array *array, census *taken) {
    *taken = (census){.shape = array->view.layout};
    if (layout_count(&taken->shape) == 0)
        return VKERN_OK;
    encoder call;
    call_begin(&call, array->storage->device);
    TRY(call_end(&call, "counting", record_count(&call, &array->view, taken)));
    const storage *totals = taken->totals->storage;
    uint32_t chosen = 0;
    TRY(gpu_download(totals->device->gpu, &totals->buffer, totals->bytes - 4, &chosen, 4));
    taken->chosen = chosen;
    return VKERN_OK;
}

void census_release(census *taken) {
    vkern_array_release(taken->bits);
    vkern_array_release(taken->totals);
    *taken = (census){0};
}

void census_list(encoder *encoder, const census *taken, const view *list) {
    if (taken->chosen == 0)
        return;
    const int64_t words = taken->bits->view.layout.shape[0];
    const int32_t constants[] = {WORKGROUP, LIST_UNROLL, list->dtype == VKERN_I64};
    uint32_t arguments[3 + VKERN_MAX_DIMS] = {(uint32_t)words, (uint32_t)taken->chosen,
                                              (uint32_t)taken->shape.ndim};
    for (int axis = 0; axis < taken->shape.ndim; axis++)
        arguments[3 + axis] = (uint32_t)taken->shape.shape[axis];
    const gpu_span spans[] = {taken->bits->view.span, taken->totals->view.span, list->span};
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
