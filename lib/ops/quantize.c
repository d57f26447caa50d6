/* Making quantized weights, and getting their rows back. Other operations do all the work. */
#include "ops/quantized.h"

#include "kernels/matmul/matmul.h"
#include <math.h>

void vkern_quantized_release(vkern_quantized *quantized) {
    for (int i = 0; quantized && i < QUANTIZED_PARTS; i++)
        vkern_array_release(quantized->of[i]);
    free(quantized);
}

/* Codes run from -half to half - 1. The element that is largest in magnitude gets the first, unless
 * one of the other sign would then be more than half a step past the last, even once the scale is
 * rounded. No code times the scale overflows the weight's type. */
static vkern_status find_scales(temporaries *held, const vkern_array *blocks, double half,
                                vkern_array **scales) {
    const vkern_reduce_options along = reducing(1U << 2, false);
    const double largest = ldexp(2 - 0x1p-7, blocks->dtype == VKERN_F16 ? 15 : 127) / half;
    vkern_array **least = temporary(held), **most = temporary(held), **step = temporary(held);
    TRY(vkern_reduce(blocks, VKERN_MIN, &along, least));
    TRY(vkern_reduce(blocks, VKERN_MAX, &along, most));
    TRY(vkern_fuse("neg(f32(a))/f32(b)/"
                   "copysign(maximum(div(maximum(t0,t1),s0),div(minimum(t0,t1),s1)),sub(t0,t1))",
                   OPERANDS(OF(*least), OF(*most), REAL(half), REAL((half - 0.5) * (1 - 0x1p-8))),
                   step));
    return vkern_fuse("bf16(where(isfinite(a),clamp(a,s0,s1),s2))",
                      OPERANDS(OF(*step), REAL(-largest), REAL(largest), REAL(NAN)), scales);
}

static vkern_status find_codes(temporaries *held, const vkern_array *blocks,
                               const vkern_array *scales, int bits, vkern_array **codes) {
    const double half = 1 << (bits - 1);
    const layout of_blocks = layout_with_unit_axis(scales->layout, 0);
    TRY(temporary_view(held, &scales, 0, &of_blocks));
    vkern_array **whole = bits == 8 ? codes : temporary(held);
    TRY(vkern_fuse("i8(clamp(round(div(f32(a),f32(b))),s0,s1))",
                   OPERANDS(OF(blocks), OF(scales), REAL(-half), REAL(half - 1)), whole));
    if (bits == 8)
        return VKERN_OK;
    layout pairs = (*whole)->layout;
    pairs.shape[2] /= 2;
    pairs.strides[2] = 2;
    const vkern_array *even = *whole, *odd = *whole;
    TRY(temporary_view(held, &even, 0, &pairs));
    TRY(temporary_view(held, &odd, 1, &pairs));
    return vkern_fuse("bitor(u8(add(a,s0)),shl(u8(add(b,s0)),s1))",
                      OPERANDS(OF(even), OF(odd), vkern_of_integer(8), vkern_of_integer(4)), codes);
}

static vkern_status quantize(temporaries *held, const vkern_array *weight, int bits, int block,
                             vkern_quantized *made) {
    TRY(array_check_floating("weight", weight));
    if (weight->layout.ndim != 2)
        return FAIL(VKERN_ERROR_SHAPE, "weight has shape %s, and must have two axes",
                    text_of_shape(&weight->layout).text);
    if (bits != 4 && bits != 8)
        return FAIL(VKERN_ERROR_ARGUMENT, "bits is %d, and must be 4 or 8", bits);
    TRY(matmul_check_block(block));
    const int64_t rows = weight->layout.shape[0], columns = weight->layout.shape[1];
    TRY(array_allocate(weight->storage->device, weight->dtype, &(layout){2, {0, columns}, {0}},
                       false, &made->of[QUANTIZED_TEMPLATE]));
    if (columns % block != 0) {
        vkern_array **padded = temporary(held);
        TRY(vkern_pad(weight, (size_t[]){0, 0}, (size_t[]){0, (size_t)(block - columns % block)},
                      VKERN_PAD_CONSTANT, REAL(0), padded));
        weight = *padded;
    }
    TRY(temporary_reshape(held, &weight,
                          &(layout){3, {rows, ceil_div(columns, block), block}, {0}}));
    TRY(find_scales(held, weight, 1 << (bits - 1), &made->of[QUANTIZED_SCALES]));
    return find_codes(held, weight, made->of[QUANTIZED_SCALES], bits, &made->of[QUANTIZED_CODES]);
}

vkern_status vkern_quantize(const vkern_array *weight, int bits, int block,
                            vkern_quantized **quantized) {
    REQUIRE_ARGUMENT(weight);
    REQUIRE_ARGUMENT(quantized);
    vkern_quantized *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    temporaries held = {0};
    vkern_tape_pause();
    vkern_status status = temporaries_release(&held, quantize(&held, weight, bits, block, made));
    vkern_tape_resume();
    /* Deferred, they would keep the weight alive. */
    for (int i = 0; i < QUANTIZED_PARTS && status == VKERN_OK; i++)
        status = graph_materialize(made->of[i]);
    if (status == VKERN_OK)
        *quantized = made;
    else
        vkern_quantized_release(made);
    return error_in(__func__, status);
}

vkern_status vkern_quantized_get_info(const vkern_quantized *quantized,
                                      vkern_quantized_info *info) {
    REQUIRE_ARGUMENT(quantized);
    REQUIRE_ARGUMENT(info);
    const vkern_array *codes = quantized->of[QUANTIZED_CODES],
                      *template = quantized->of[QUANTIZED_TEMPLATE];
    const vkern_quantized_info own = {sizeof own,
                                      template->dtype,
                                      8 / codes_in_a_byte(codes),
                                      codes->shape[2] * codes_in_a_byte(codes),
                                      codes->shape[0],
                                      template->shape[1]};
    return error_in(__func__,
                    sized_write("info", &own, SIZE_THROUGH(vkern_quantized_info, columns), info));
}

vkern_status dequantize_rows(temporaries *held, const vkern_array *codes, const vkern_array *scales,
                             int64_t columns, vkern_dtype dtype, const vkern_array **rows) {
    const int64_t *shape = codes->layout.shape + codes->layout.ndim - 2,
                  in_a_byte = codes_in_a_byte(codes);
    layout result = codes->layout;
    result.ndim -= 2;
    const int64_t count = layout_count(&result);
    TRY(temporary_reshape(held, &codes, &(layout){3, {count * shape[0], shape[1], 1}, {0}}));
    TRY(temporary_reshape(held, &scales, &(layout){3, {count * shape[0], 1, 1}, {0}}));
    vkern_array **shifts = temporary(held), **weights = temporary(held);
    short_text formula = {""};
    text_append(formula.text, sizeof formula.text, "%s(mul(%s,f32(b)))", vkern_dtype_name(dtype),
                in_a_byte == 2 ? "sub(f32(bitand(shr(a,c),s0)),s1)" : "f32(a)");
    if (in_a_byte == 2)
        TRY(vkern_arange(codes->storage->device, VKERN_U8, 2, vkern_of_integer(0),
                         vkern_of_integer(4), shifts));
    TRY(vkern_fuse(
        formula.text,
        (vkern_operand[]){OF(codes), OF(scales), OF(*shifts), vkern_of_integer(15), REAL(8)},
        in_a_byte == 2 ? 5 : 2, weights));
    result.shape[result.ndim++] = shape[0] * shape[1] * in_a_byte;
    result = layout_dense(result.ndim, result.shape);
    result.shape[result.ndim - 1] = columns;
    *rows = *weights;
    return temporary_view(held, rows, 0, &result);
}

static vkern_status dequantize(temporaries *held, const vkern_quantized *of,
                               const vkern_array *indices, vkern_array **out) {
    const vkern_array *parts[] = {of->of[QUANTIZED_CODES], of->of[QUANTIZED_SCALES]}, *rows = NULL;
    for (size_t i = 0; indices && i < COUNT_OF(parts); i++) {
        vkern_array **taken = temporary(held);
        TRY(vkern_gather(parts[i], indices, 0, taken));
        parts[i] = *taken;
    }
    const vkern_array *template = of->of[QUANTIZED_TEMPLATE];
    TRY(dequantize_rows(held, parts[0], parts[1], template->layout.shape[1], template->dtype,
                        &rows));
    return layout_is_dense(&rows->layout) ? pass_on(rows, out) : vkern_copy(rows, out);
}

vkern_status vkern_dequantize(const vkern_quantized *quantized, const vkern_array *indices,
                              vkern_array **out) {
    REQUIRE_ARGUMENT(quantized);
    REQUIRE_ARGUMENT(out);
    temporaries held = {0};
    return error_in(__func__,
                    temporaries_release(&held, dequantize(&held, quantized, indices, out)));
}
