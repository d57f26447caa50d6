/* Quantized weights, and the products of weights that are narrower than their x. */
#ifndef OPS_QUANTIZED_H
#define OPS_QUANTIZED_H

#include "ops/definitions.h"

enum { QUANTIZED_CODES, QUANTIZED_SCALES, QUANTIZED_TEMPLATE, QUANTIZED_PARTS };

/* The codes are (rows, blocks, bytes), and the scales (rows, blocks). The template has no rows, and
 * the weight's columns and type. */
struct vkern_quantized {
    vkern_array *of[QUANTIZED_PARTS];
};

static inline int codes_in_a_byte(const vkern_array *codes) {
    return codes->dtype == VKERN_U8 ? 2 : 1;
}

/* quantize.c. The first so many columns, for codes and scales with any axes before the blocks. */
vkern_status dequantize_rows(temporaries *held, const vkern_array *codes, const vkern_array *scales,
                             int64_t columns, vkern_dtype dtype, const vkern_array **rows);

/* narrow_dense.c. x is a matrix or a vector. Without scales, the weight has 16 bits. */
vkern_status narrow_dense(const char *function, const vkern_array *x, const vkern_array *weight,
                          const vkern_array *scales, const vkern_matmul_options *options,
                          vkern_array **out);

#endif
