/* Tunes the tests' axpy kernel through vkern_tune, and then runs it. For a faulty loader, which a
 * test's own process cannot load. With an argument, it tunes afresh, and with $PROBLEM, that. */
#include "axpy_kernel.h"
#include "unit.h"
#include <stdlib.h>

int main(int argc, char **argv) {
    (void)argv;
    vkern_device *device = NULL;
    vkern_array *x = NULL, *y = NULL;
    float values[4096] = {1, 2, 3};
    EXPECT_OK(vkern_device_open(NULL, &device));
    EXPECT_OK(vkern_array_from_host(device, VKERN_F32, 1, (size_t[]){4096}, values, &x));
    EXPECT_OK(vkern_copy(x, &y));
    EXPECT_OK(vkern_device_wait(device));

    vkern_tune_options options = VKERN_TUNE_OPTIONS_INIT;
    options.kernels = (const vkern_kernel *[]){&axpy_kernel};
    options.kernel_count = 1;
    options.fresh = argc > 1;
    options.trials = 6;
    const char *problem = getenv("PROBLEM");
    EXPECT_OK(vkern_tune(device, problem ? &problem : (const char *[]){"user.axpy f32 4096"}, 1,
                         &options, NULL));

    EXPECT_OK(vkern_kernel_run(device, &axpy_kernel, (const vkern_array *[]){x}, 1, (double[]){2},
                               1, &y, 1));
    EXPECT_OK(vkern_array_read(y, values, sizeof values));
    EXPECT(values[2] == 9);
    vkern_array_release(x);
    vkern_array_release(y);
    vkern_device_close(device);
    return 0;
}
