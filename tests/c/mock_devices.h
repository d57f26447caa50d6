/* The poorest device that Vulkan allows, and one like an H100. */
#ifndef TESTS_MOCK_DEVICES_H
#define TESTS_MOCK_DEVICES_H

#include "base/numbers.h"
#include "gpu/info.h"

static const gpu_info poorest = {
    .facts = {.kind = VKERN_DEVICE_INTEGRATED, .memory_bytes = GIB / 4, .max_array_bytes = GIB / 4},
    .max_invocations = 128,
    .max_shared_bytes = 16384,
    .accelerators.are_known = true,
    .registers = 32,
    .busy_invocations = 256,
    .processor_registers = 16 * KIB,
    .processor_shared_bytes = 16 * KIB,
    .multiplications_per_byte = 16,
    .processors = 1};

static const gpu_info rich = {
    .facts = {.vendor_id = GPU_VENDOR_NVIDIA,
              .kind = VKERN_DEVICE_DISCRETE,
              .memory_bytes = 80 * GIB,
              .max_array_bytes = 4 * GIB},
    .max_invocations = 1024,
    .max_shared_bytes = 49152,
    .features = GPU_STORAGE_16 | GPU_FLOAT_64 | GPU_MATRIX_F16 | GPU_FULL_SUBGROUPS,
    .accelerators = {.are_known = true, .matrix_f16 = GPU_FASTEST_MATRIX_UNITS},
    .keeps_fragment_layouts = true,
    .registers = 255,
    .busy_invocations = 256,
    .processor_registers = 64 * KIB,
    .processor_shared_bytes = 100 * KIB,
    .multiplications_per_byte = 7,
    .min_subgroup_size = 32,
    .max_subgroup_size = 32,
    .processors = 132,
    .subgroup_size = 32,
    .matrix_shape_count = 1,
    .matrix_shapes = {{GPU_MATRIX_F16, 16, 16, 16}}};

#endif
