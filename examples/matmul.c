/* Multiplies two random matrices and averages the product. It names no kernel variant: after vktune
 * has run, the same program gets the tuned ones. Run it with VKERN_LOG=select to see which. */
#include <stdio.h>
#include <vkern/vkern.h>

int main(void) {
    const size_t shape[] = {256, 256};
    vkern_device *gpu = NULL;
    vkern_generator *random = NULL;
    vkern_array *a = NULL, *b = NULL, *product = NULL, *mean = NULL;
    float result = 0;

    const bool failed =
        vkern_device_open(NULL, &gpu) || vkern_generator_create(gpu, NULL, &random) ||
        vkern_random_uniform(random, VKERN_F32, 2, shape, &a) ||
        vkern_random_uniform(random, VKERN_F32, 2, shape, &b) ||
        vkern_matmul(a, b, NULL, &product) || vkern_reduce(product, VKERN_MEAN, NULL, &mean) ||
        vkern_array_read(mean, &result, sizeof result);
    if (failed)
        fprintf(stderr, "%s\n", vkern_last_error());
    else
        printf("the mean of a @ b is %.3f\n", result);

    vkern_array_release(a);
    vkern_array_release(b);
    vkern_array_release(product);
    vkern_array_release(mean);
    vkern_generator_release(random);
    vkern_device_close(gpu);
    return failed;
}
