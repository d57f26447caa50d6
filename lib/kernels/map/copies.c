/* The copies through scratch memory that bring views into the form that a kernel takes. */
#include "kernels/map/map.h"

static vkern_status move_to_scratch(encoder *encoder, vkern_dtype dtype, view *elements,
                                    bool keep_content) {
    view moved;
    TRY(encoder_scratch(encoder, dtype, &elements->layout, &moved));
    if (keep_content)
        map_copy(encoder, elements, &moved);
    *elements = moved;
    return VKERN_OK;
}

vkern_status encoder_pack(encoder *encoder, view *input) {
    return move_to_scratch(encoder, input->dtype, input, true);
}

vkern_status encoder_pack_as(encoder *encoder, vkern_dtype dtype, view *input) {
    const bool is_fit = !input->dtype || (input->dtype == dtype && layout_is_dense(&input->layout));
    return is_fit ? VKERN_OK : move_to_scratch(encoder, dtype, input, true);
}

vkern_status encoder_pack_padded(encoder *encoder, int64_t length, view *input) {
    const view given = *input;
    const int last = given.layout.ndim - 1;
    input->layout.shape[last] = length;
    TRY(move_to_scratch(encoder, given.dtype, input, false));
    if (given.layout.shape[last] < length)
        TRY(map_fill(encoder, input, 0));
    const view part = view_stretch(*input, last, 0, given.layout.shape[last]);
    map_copy(encoder, &given, &part);
    return VKERN_OK;
}

vkern_status encoder_redirect(encoder *encoder, view *result, bool keep_content) {
    encoder->redirected[encoder->redirected_count].destination = *result;
    TRY(move_to_scratch(encoder, result->dtype, result, keep_content));
    encoder->redirected[encoder->redirected_count++].stand_in = *result;
    return VKERN_OK;
}

vkern_status encoder_finish(encoder *encoder) {
    /* The last goes first, since its destination may be an earlier one's stand-in. */
    for (int i = encoder->redirected_count - 1; i >= 0; i--)
        map_copy(encoder, &encoder->redirected[i].stand_in, &encoder->redirected[i].destination);
    return encoder->job.status;
}
