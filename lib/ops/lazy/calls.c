/* The public calls on lazies, and those on a device that must compute them first. */
#include "ops/lazy/lazy.h"

static vkern_status defer(const recipe *recipe, vkern_lazy **lazy) {
    vkern_device *device = NULL;
    TRY(recipe_check(recipe, &device));
    if (!device)
        return FAIL(VKERN_ERROR_ARGUMENT, "some operand must be an array");
    if (!recipe_is_followed(recipe, NULL))
        return lazy_create(device, recipe, lazy);
    vkern_array *computed = NULL;
    TRY(recipe_run("an elementwise operation", recipe, recipe_store, NULL, &computed));
    return lazy_of_array(computed, lazy);
}

vkern_status vkern_lazy_map(vkern_op op, const vkern_operand *operands, size_t count,
                            vkern_lazy **lazy) {
    REQUIRE_ARGUMENT(lazy);
    TRY(error_in(__func__, op_check(op)));
    return error_in(__func__,
                    defer(&(recipe){.op = op, .operands = operands, .count = count}, lazy));
}

vkern_status vkern_lazy_cast(vkern_operand source, vkern_dtype dtype, vkern_lazy **lazy) {
    REQUIRE_ARGUMENT(lazy);
    TRY(error_in(__func__, dtype_check(dtype)));
    return error_in(__func__,
                    defer(&(recipe){.cast = dtype, .operands = &source, .count = 1}, lazy));
}

void vkern_lazy_release(vkern_lazy *lazy) {
    if (lazy)
        lazy_let_go(lazy);
}

vkern_device *vkern_lazy_device(const vkern_lazy *lazy) {
    return lazy ? lazy->device : NULL;
}

vkern_dtype vkern_lazy_dtype(const vkern_lazy *lazy) {
    return lazy ? lazy->dtype : (vkern_dtype)0;
}

int vkern_lazy_ndim(const vkern_lazy *lazy) {
    return lazy ? lazy->layout.ndim : 0;
}

const size_t *vkern_lazy_shape(const vkern_lazy *lazy) {
    return lazy ? lazy->shape : NULL;
}

vkern_status vkern_lazy_compute(vkern_lazy *lazy, vkern_array **array) {
    REQUIRE_ARGUMENT(lazy);
    REQUIRE_ARGUMENT(array);
    return lazy_share_array(lazy, array);
}

vkern_status vkern_device_flush(vkern_device *device) {
    REQUIRE_ARGUMENT(device);
    TRY(lazies_flush(device, true));
    return gpu_flush(device->gpu);
}

vkern_status vkern_device_wait(vkern_device *device) {
    REQUIRE_ARGUMENT(device);
    TRY(lazies_flush(device, true));
    return gpu_wait(device->gpu);
}

static vkern_status finish_within(const char *function, vkern_device *device, bool reports,
                                  double seconds, bool *is_done) {
    if (!(seconds >= 0))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: seconds is %g, and must be 0 or more", function,
                    seconds);
    TRY(lazies_flush(device, reports));
    TRY(gpu_settle_for(device->gpu, seconds, is_done));
    return *is_done && reports ? gpu_report_faults(device->gpu) : VKERN_OK;
}

vkern_status vkern_device_wait_for(vkern_device *device, double seconds, bool *is_done) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(is_done);
    return finish_within(__func__, device, true, seconds, is_done);
}

vkern_status vkern_device_poll(vkern_device *device, double seconds, bool *is_done) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(is_done);
    return finish_within(__func__, device, false, seconds, is_done);
}
