#include "ops/autocast.h"

static _Thread_local vkern_dtype narrow_dtype;

vkern_status vkern_autocast(vkern_dtype dtype) {
    if (dtype && dtype != VKERN_F16 && dtype != VKERN_BF16)
        return FAIL(VKERN_ERROR_DTYPE, "%s: the type must be f16 or bf16", __func__);
    narrow_dtype = dtype;
    return VKERN_OK;
}

vkern_dtype vkern_autocast_dtype(void) {
    return narrow_dtype;
}

static bool is_affected(const vkern_array *of) {
    return narrow_dtype && of && dtype_is_floating(of->dtype) && of->dtype != VKERN_F64;
}

vkern_status autocast_operand(temporaries *held, const vkern_array *out,
                              const vkern_array **operand) {
    return is_affected(*operand) && (!out || out->dtype == narrow_dtype)
               ? temporary_cast(held, operand, narrow_dtype)
               : VKERN_OK;
}

vkern_status autocast_to_f32(temporaries *held, const vkern_array **operands, size_t count) {
    bool differ = false;
    for (size_t i = 1; i < count; i++)
        differ |= is_affected(operands[i]) && operands[i]->dtype != operands[0]->dtype;
    for (size_t i = 0; differ && i < count; i++)
        if (is_affected(operands[i]))
            TRY(temporary_cast(held, &operands[i], VKERN_F32));
    return VKERN_OK;
}

vkern_status autocast_mask(temporaries *held, const vkern_array *scores, const vkern_array **mask) {
    if (!is_affected(scores) || !is_affected(*mask) || (*mask)->dtype == scores->dtype)
        return VKERN_OK;
    if (scores->dtype == VKERN_F32)
        return temporary_cast(held, mask, VKERN_F32);
    const double largest = scores->dtype == VKERN_F16 ? 0x1.ffcp15 : 0x1.fep127;
    vkern_array **narrow = temporary(held);
    TRY(vkern_fuse(widening("WIDE(a)/OWN(where(isinf(t0),t0,clamp(t0,s0,s1)))", scores->dtype).text,
                   OPERANDS(OF(*mask), REAL(-largest), REAL(largest)), narrow));
    *mask = *narrow;
    return VKERN_OK;
}
