/* Prints every configuration that is valid for a problem on the default device, as JSON. */
#include "device/device.h"
#include "ops/registry.h"
#include "unit.h"

int main(int argc, char **argv) {
    vkern_device *device = NULL;
    problem *parsed = NULL;
    EXPECT(argc == 2);
    EXPECT_OK(problem_parse(all_families, argv[1], &parsed));
    EXPECT_OK(vkern_device_open(NULL, &device));
    config each = config_first(parsed->family);
    do {
        if (!config_is_valid(gpu_get_info(device->gpu), parsed, &each))
            continue;
        cJSON *object = config_to_json(parsed->family, &each);
        char *text = cJSON_PrintUnformatted(object);
        puts(text);
        cJSON_free(text);
        cJSON_Delete(object);
    } while (config_next(parsed->family, &each));
    free(parsed);
    vkern_device_close(device);
    return 0;
}
