/* Weights of 4 or 8 bits. docs/quantization.md has their format and their errors. */
#ifndef VKERN_QUANTIZED_H
#define VKERN_QUANTIZED_H

#include <vkern/matmul.h>
#include <vkern/weights.h>

/* A matrix whose rows are cut into blocks, each of small integers and a scale. */
typedef struct vkern_quantized vkern_quantized;

/* The weight is (rows, columns) in a real floating type. `bits` is 4 or 8, and `block` is a power
 * of two from 16 to 256. A block that holds NaN or an infinity becomes NaN. */
VKERN_API vkern_status vkern_quantize(const vkern_array *weight, int bits, int block,
                                      vkern_quantized **quantized);
VKERN_API void vkern_quantized_release(vkern_quantized *quantized);

typedef struct vkern_quantized_info {
    size_t size;
    vkern_dtype dtype; /* of the weight that it was made from */
    int32_t bits;
    uint64_t block, rows, columns;
} vkern_quantized_info;

VKERN_API vkern_status vkern_quantized_get_info(const vkern_quantized *quantized,
                                                vkern_quantized_info *info);

/* The rows at these indices, as vkern_gather gives them, or all rows for NULL. They have the type
 * of the weight. */
VKERN_API vkern_status vkern_dequantize(const vkern_quantized *quantized,
                                        const vkern_array *indices, vkern_array **out);

/* As vkern_dense, for x in f16, bf16 or f32. The weight is a constant to a tape. */
VKERN_API vkern_status vkern_quantized_dense(const vkern_array *x, const vkern_quantized *weight,
                                             const vkern_array *bias, vkern_activation activation,
                                             vkern_array **out);

/* In a set, and so in a file, it is the arrays NAME.codes, NAME.scales and NAME.template. Both
 * calls share their memory. The second checks that they fit together, and sets *quantized to a new
 * handle. */
VKERN_API vkern_status vkern_weights_add_quantized(vkern_weights *weights, const char *name,
                                                   const vkern_quantized *quantized);
VKERN_API vkern_status vkern_weights_find_quantized(const vkern_weights *weights, const char *name,
                                                    vkern_quantized **quantized);

/* clang-format off */
#define VKERN_QUANTIZED_INFO_INIT {sizeof(vkern_quantized_info), VKERN_F32, 0, 0, 0, 0}
/* clang-format on */

#endif
