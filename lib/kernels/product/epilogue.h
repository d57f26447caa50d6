/* The bias and the activation of a product or a convolution, as a hook of
 * shaders/include/product/epilogue.glsl. */
#ifndef KERNELS_PRODUCT_EPILOGUE_H
#define KERNELS_PRODUCT_EPILOGUE_H

#include "kernels/nest/hook.h"
#include <vkern/matmul.h>

typedef struct product_epilogue {
    gpu_span bias;         /* dense */
    vkern_dtype bias_type; /* 0 if there is none */
    int64_t bias_length;
    bool is_bias_of_rows;
    int64_t activation;
} product_epilogue;

/* For sums that come in units of `vector`. The site names *made, unless there is nothing to do. */
hook_site product_epilogue_site(const product_epilogue *of, vkern_dtype sums, int32_t vector,
                                bound_nest *made);

#endif
