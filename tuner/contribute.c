/* vktune contribute: all that it takes to make a device's profile fit to be shipped. */
#include "base/numbers.h"
#include "graph/device.h"
#include "kernels/matmul/accelerators.h"
#include "os/process.h"
#include "tuner/vktune.h"

static int check_accelerators(const device_run *on, void *command) {
    const gpu_accelerators found = accelerators_find(on->device->gpu);
    command_say(command, "on %s, %s", gpu_get_info(on->device->gpu)->facts.name,
                gpu_accelerators_text(&found).text);
    return EXIT_DONE;
}

/* What a run has found is written even if some problem failed, since a maintainer needs both. */
int contribute_profile(const request *asked) {
    command for_the_device = *asked->command;
    for_the_device.gpu = for_the_device.gpu ? for_the_device.gpu : "";
    request own = *asked;
    own.command = &for_the_device;
    if (!may_export_to(&own))
        return EXIT_FAILED;
    const int checking =
        command_for_each_device(own.command, NULL, check_accelerators, &for_the_device);
    if (checking != EXIT_DONE)
        return checking;
    const int tuning = tune_devices(&own);
    if (os_interrupted())
        return tuning;
    const int exporting = export_rows(&own, true);
    if (exporting == EXIT_DONE)
        command_say(own.command, "%s has the winners, and belongs in vkern's db/profiles",
                    own.files[0]);
    return MAX(tuning, exporting);
}
