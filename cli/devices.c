/* Listing devices, and running a command on those that were chosen. */
#include "cli/command.h"

#include "base/numbers.h"
#include "os/process.h"
#include <stdio.h>

static const char *const kind_names[] = {
    [VKERN_DEVICE_OTHER] = "other device",       [VKERN_DEVICE_INTEGRATED] = "integrated GPU",
    [VKERN_DEVICE_DISCRETE] = "discrete GPU",    [VKERN_DEVICE_VIRTUAL] = "virtual GPU",
    [VKERN_DEVICE_SOFTWARE] = "software device",
};

static void print_matrix_units(const gpu_info *gpu) {
    printf("   matrix units:");
    for (int i = 0; i < gpu->matrix_shape_count; i++) {
        const gpu_matrix_shape *shape = &gpu->matrix_shapes[i];
        printf("%s %s %dx%dx%d", i ? "," : "", shape->feature == GPU_MATRIX_F16 ? "f16" : "bf16",
               shape->m, shape->n, shape->k);
    }
    puts(gpu->matrix_shape_count  ? ""
         : gpu->features_left_out ? " listed, but this build cannot use them"
                                  : " none");
}

static void print_what_the_build_lacks(void) {
    if (gpu_features_built & GPU_MATRIX_BF16)
        return;
    const bool has_f16 = gpu_features_built & GPU_MATRIX_F16;
    printf("\nThis build leaves out the kernels for %s,\n"
           "because its glslc or its Vulkan headers predate %s.\n"
           "To get them, build again with newer ones, such as conda-forge's shaderc and\n"
           "libvulkan-headers. scripts/quickstart does so if micromamba or conda is installed.\n",
           has_f16 ? "bf16 on matrix units" : "matrix units (cooperative matrices)",
           has_f16 ? "VK_KHR_shader_bfloat16" : "VK_KHR_cooperative_matrix");
}

int command_list_devices(const command *command) {
    gpu_list *list = NULL;
    if (gpu_enumerate(&list) != VKERN_OK)
        return command_fail(command);
    int chosen = -1;
    if (gpu_choose(list, os_setting("VKERN_GPU"), os_environment("CUDA_VISIBLE_DEVICES"),
                   &chosen) != VKERN_OK)
        command_say(command, "there is no default: %s", vkern_last_error());
    for (int i = 0; i < list->count; i++) {
        const vkern_device_info *facts = &list->devices[i].facts;
        printf("%d: %s%s\n   %s, %s, driver %s\n   UUID %s\n", i, facts->name,
               i == chosen ? " (default)" : "", kind_names[facts->kind],
               text_of_bytes((int64_t)facts->memory_bytes).text, facts->driver, facts->uuid);
        if (facts->unusable_reason[0])
            printf("   unusable: %s\n", facts->unusable_reason);
        else
            print_matrix_units(&list->devices[i]);
    }
    print_what_the_build_lacks();
    free(list);
    return EXIT_DONE;
}

static int run_on(const command *command, const vkern_device_options *options, int devices_left,
                  int (*run)(const device_run *run, void *context), void *context) {
    vkern_device *device = NULL;
    if (vkern_device_open(options, &device) != VKERN_OK)
        return command_fail(command);
    const gpu_info *info = gpu_get_info(device->gpu);
    if (gpu_is_software(info))
        command_say(command,
                    "%s is a software device: it runs on the CPU, and its speed says nothing "
                    "about any GPU",
                    info->facts.name);
    else if (info->features_left_out & GPU_MATRIX_F16)
        command_say(command,
                    "%s has matrix units that this build cannot use; --list names the cure",
                    info->facts.name);
    workload spread = {.kernels = command->work.kernels};
    const device_run request = {device, command->names_problems ? &command->work : &spread,
                                devices_left};
    const int exit_status =
        command->names_problems || workload_add_spread(&spread, info) == VKERN_OK
            ? run(&request, context)
            : command_fail(command);
    workload_release(&spread);
    vkern_device_close(device);
    return exit_status;
}

int command_for_each_device(const command *command, const char *cache,
                            int (*run)(const device_run *run, void *context), void *context) {
    vkern_device_options options = VKERN_DEVICE_OPTIONS_INIT;
    options.database = command->database;
    options.cache = cache;
    if (!command->gpu || strcmp(command->gpu, "all") != 0) {
        options.name = command->gpu;
        return run_on(command, &options, 1, run, context);
    }

    gpu_list *list = NULL;
    int order[GPU_MAX_DEVICES], count = 0;
    vkern_status status = gpu_enumerate(&list);
    if (status == VKERN_OK)
        status = gpu_rank(list, os_environment("CUDA_VISIBLE_DEVICES"), order, &count);
    free(list);
    int worst = status == VKERN_OK ? EXIT_DONE : command_fail(command);
    for (int i = 0; i < count && worst != EXIT_USAGE && !os_interrupted(); i++) {
        options.index = order[i];
        const int exit_status = run_on(command, &options, count - i, run, context);
        worst = MAX(worst, exit_status);
    }
    return worst;
}
