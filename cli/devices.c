/* Listing devices, and running a command on those that were chosen. */
#include "cli/command.h"

#include "base/numbers.h"
#include "kernels/matmul/accelerators.h"
#include "os/process.h"
#include <stdio.h>

static const char *const kind_names[] = {
    [VKERN_DEVICE_OTHER] = "other device",       [VKERN_DEVICE_INTEGRATED] = "integrated GPU",
    [VKERN_DEVICE_DISCRETE] = "discrete GPU",    [VKERN_DEVICE_VIRTUAL] = "virtual GPU",
    [VKERN_DEVICE_SOFTWARE] = "software device",
};

static void print_matrix_units(const gpu_info *gpu) {
    printf("   matrix units:");
    for (int i = 0; i < gpu->matrix_shape_count; i++)
        printf("%s %s", i ? "," : "", gpu_shape_text(&gpu->matrix_shapes[i]).text);
    puts(gpu->matrix_shape_count  ? ""
         : gpu->features_left_out ? " listed, but this build cannot use them"
                                  : " none");
    gpu_info model = *gpu;
    if (gpu->features & (GPU_MATRICES | GPU_DOT_F16))
        printf("   %s\n", accelerators_recall(&model)
                              ? gpu_accelerators_text(&model.accelerators).text
                              : "the first 16-bit product will check which kernels to use");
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

vkern_status command_choose_devices(const char *wanted, chosen_devices *chosen) {
    *chosen = (chosen_devices){0};
    TRY(gpu_enumerate(&chosen->list));
    const char *visible = os_environment("CUDA_VISIBLE_DEVICES");
    int order[GPU_MAX_DEVICES], count = 1;
    if (wanted && strcmp(wanted, "all") == 0)
        TRY(gpu_rank(chosen->list, visible, order, &count));
    else
        TRY(gpu_choose(chosen->list, wanted && *wanted ? wanted : os_setting("VKERN_GPU"), visible,
                       order));
    for (; chosen->count < count; chosen->count++)
        chosen->of[chosen->count] = &chosen->list->devices[order[chosen->count]];
    return VKERN_OK;
}

void command_remark_on(const command *command, const gpu_info *gpu) {
    if (gpu_is_software(gpu))
        command_say(command,
                    "%s is a software device: it runs on the CPU, and its speed says nothing "
                    "about any GPU",
                    gpu->facts.name);
    else if (gpu->features_left_out & GPU_MATRIX_F16)
        command_say(command,
                    "%s has matrix units that this build cannot use; --list names the cure",
                    gpu->facts.name);
}

vkern_status command_problems_for(const command *command, const gpu_info *gpu, workload *defaults,
                                  const workload **work) {
    *defaults = (workload){.families = command->work.families, .kernels = command->work.kernels};
    *work = command->names_problems ? &command->work : defaults;
    if (command->names_problems)
        return VKERN_OK;
    if (!command->templates)
        return workload_add_spread(defaults, gpu);
    for (const user_kernel *each = command->templates; each; each = each->next)
        for (int i = 0; i < each->problems.count; i++)
            TRY(workload_add_problem(defaults, each->problems.items[i].text));
    if (defaults->list.count == 0)
        return FAIL(
            VKERN_ERROR_ARGUMENT,
            "the template lists no \"problems\"; add some, or give --problem \"%s TYPE SIZES\"",
            command->templates->name);
    return VKERN_OK;
}

static int run_on(const command *command, const vkern_device_options *options, int devices_left,
                  int (*run)(const device_run *run, void *context), void *context) {
    device_run request = {.devices_left = devices_left};
    if (vkern_device_open(options, &request.device) != VKERN_OK)
        return command_fail(command);
    const gpu_info *info = gpu_get_info(request.device->gpu);
    command_remark_on(command, info);
    workload defaults;
    const int exit_status =
        command_problems_for(command, info, &defaults, &request.work) == VKERN_OK
            ? run(&request, context)
            : command_fail(command);
    workload_release(&defaults);
    vkern_device_close(request.device);
    return exit_status;
}

int command_for_each_device(const command *command, const char *cache,
                            int (*run)(const device_run *run, void *context), void *context) {
    vkern_device_options options = VKERN_DEVICE_OPTIONS_INIT;
    options.database = command->database;
    options.cache = cache;
    if (gpu_hold_drivers() != VKERN_OK)
        return command_fail(command);
    chosen_devices chosen;
    int worst = command_choose_devices(command->gpu, &chosen) == VKERN_OK ? EXIT_DONE
                                                                          : command_fail(command);
    for (int i = 0; i < chosen.count && worst != EXIT_USAGE; i++) {
        options.index = chosen.of[i]->facts.index;
        const int exit_status = run_on(command, &options, chosen.count - i, run, context);
        worst = MAX(worst, exit_status);
    }
    free(chosen.list);
    gpu_let_go_of_drivers();
    return worst;
}
