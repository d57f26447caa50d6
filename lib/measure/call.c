/* The public calls that measure one device. */
#include "measure/ceilings.h"

#include "base/sized.h"

#define FIRST_MEASUREMENT_SIZE SIZE_THROUGH(vkern_measurement, has_steady_clock)

/* With no problem, it measures the ceiling. */
static vkern_status measure(vkern_device *device, const char *problem, vkern_ceiling ceiling,
                            const vkern_measure_options *options, vkern_measurement *measurement) {
    vkern_measure_options chosen = VKERN_MEASURE_OPTIONS_INIT;
    TRY(measure_options_read(options, &chosen));
    TRY(sized_check("measurement", measurement, FIRST_MEASUREMENT_SIZE));
    const method method = method_for(gpu_get_info(device->gpu), &chosen);
    figure found = {0};
    TRY(problem ? measure_text(device, &method, problem, &found)
                : measure_ceiling(device, &method, ceiling, &found));
    const vkern_measurement made = measurement_of(&found);
    return sized_write("measurement", &made, FIRST_MEASUREMENT_SIZE, measurement);
}

vkern_status vkern_measure(vkern_device *device, const char *problem,
                           const vkern_measure_options *options, vkern_measurement *measurement) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(problem);
    REQUIRE_ARGUMENT(measurement);
    return error_in(__func__, measure(device, problem, 0, options, measurement));
}

vkern_status vkern_measure_fft(vkern_device *device, int ndim, const size_t *shape, int axis_count,
                               const int *axes, const vkern_measure_options *options,
                               vkern_measurement *measurement) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(measurement);
    problem_text transform;
    TRY(error_in(__func__, transform_problem(ndim, shape, axis_count, axes, &transform)));
    return error_in(__func__, measure(device, transform.text, 0, options, measurement));
}

vkern_status vkern_measure_bandwidth(vkern_device *device, const vkern_measure_options *options,
                                     vkern_measurement *measurement) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(measurement);
    return error_in(__func__, measure(device, NULL, VKERN_CEILING_COPY, options, measurement));
}

vkern_status vkern_measure_matmul(vkern_device *device, const vkern_measure_options *options,
                                  vkern_measurement *measurement) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(measurement);
    const problem_text product = product_problem(gpu_get_info(device->gpu));
    return error_in(__func__, measure(device, product.text, 0, options, measurement));
}

vkern_status vkern_measure_ceiling(vkern_device *device, vkern_ceiling ceiling,
                                   const vkern_measure_options *options,
                                   vkern_measurement *measurement) {
    REQUIRE_ARGUMENT(device);
    REQUIRE_ARGUMENT(measurement);
    if ((unsigned)ceiling >= CEILING_COUNT)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: ceiling is %d, which is no vkern_ceiling", __func__,
                    (int)ceiling);
    return error_in(__func__, measure(device, NULL, ceiling, options, measurement));
}
