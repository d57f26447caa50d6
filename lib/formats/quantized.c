/* Quantized weights among named arrays. */
#include "ops/quantized.h"

#include "kernels/matmul/matmul.h"

static const char *const endings[] = {
    [QUANTIZED_CODES] = "codes", [QUANTIZED_SCALES] = "scales", [QUANTIZED_TEMPLATE] = "template"};

static vkern_status add_part(vkern_weights *weights, const char *name, const vkern_quantized *of,
                             int part) {
    char *whole = text_format("%s.%s", name, endings[part]);
    const vkern_status status =
        whole ? vkern_weights_add(weights, whole, of->of[part]) : FAIL_HOST_MEMORY();
    free(whole);
    return status;
}

vkern_status vkern_weights_add_quantized(vkern_weights *weights, const char *name,
                                         const vkern_quantized *quantized) {
    REQUIRE_ARGUMENT(weights);
    REQUIRE_ARGUMENT(name);
    REQUIRE_ARGUMENT(quantized);
    for (int i = 0; i < QUANTIZED_PARTS; i++)
        TRY(error_in(__func__, add_part(weights, name, quantized, i)));
    return VKERN_OK;
}

static vkern_status find_part(const vkern_weights *weights, const char *name, int part,
                              vkern_quantized *made) {
    char *whole = text_format("%s.%s", name, endings[part]);
    if (!whole)
        return FAIL_HOST_MEMORY();
    const vkern_array *found = vkern_weights_find(weights, whole);
    free(whole);
    return found ? array_share(found, &made->of[part])
                 : FAIL(VKERN_ERROR_ARGUMENT, "there is no array \"%s.%s\"", name, endings[part]);
}

/* Kernels trust these shapes. */
static vkern_status check_parts(const vkern_quantized *parts) {
    const vkern_array *codes = parts->of[QUANTIZED_CODES], *scales = parts->of[QUANTIZED_SCALES],
                      *template = parts->of[QUANTIZED_TEMPLATE];
    const layout *of = &codes->layout;
    if (codes->dtype != VKERN_U8 && codes->dtype != VKERN_I8)
        return FAIL(VKERN_ERROR_DTYPE, "its codes have type %s, and must have type u8 or i8",
                    vkern_dtype_name(codes->dtype));
    TRY(array_check_dtype("its array of scales", scales, VKERN_BF16));
    TRY(array_check_floating("its template", template));
    if (of->ndim == 3)
        TRY(matmul_check_block(of->shape[2] * codes_in_a_byte(codes)));
    if (of->ndim != 3 || template->layout.ndim != 2 || template->layout.shape[0] != 0 ||
        !layout_same_shape(&scales->layout, &(layout){2, {of->shape[0], of->shape[1]}, {0}}) ||
        ceil_div(template->layout.shape[1], of->shape[2] * codes_in_a_byte(codes)) != of->shape[1])
        return FAIL(VKERN_ERROR_SHAPE,
                    "its codes, scales and template have the shapes %s, %s and %s; they must be "
                    "(rows, blocks, bytes), "
                    "(rows, blocks) and (0, columns), where the blocks just cover the columns",
                    text_of_shape(of).text, text_of_shape(&scales->layout).text,
                    text_of_shape(&template->layout).text);
    return VKERN_OK;
}

vkern_status vkern_weights_find_quantized(const vkern_weights *weights, const char *name,
                                          vkern_quantized **quantized) {
    REQUIRE_ARGUMENT(weights);
    REQUIRE_ARGUMENT(name);
    REQUIRE_ARGUMENT(quantized);
    vkern_quantized *made = calloc(1, sizeof *made);
    vkern_status status = made ? VKERN_OK : FAIL_HOST_MEMORY();
    for (int i = 0; i < QUANTIZED_PARTS && status == VKERN_OK; i++)
        status = find_part(weights, name, i, made);
    if (status == VKERN_OK)
        status = error_in(name, check_parts(made));
    if (status == VKERN_OK)
        *quantized = made;
    else
        vkern_quantized_release(made);
    return error_in(__func__, status);
}
