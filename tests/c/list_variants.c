/* Prints configurations for the default device, as JSON.
 *
 *   list_variants valid PROBLEM         all that are valid, or a seeded sample where they are many
 *   list_variants fallback PROBLEM...   each one's fallback
 */
#include "base/numbers.h"
#include "graph/device.h"
#include "kernels/registry.h"
#include "unit.h"

enum { SAMPLE_SIZE = 2000 };

/* There is one for each value of the first parameter, so that no algorithm crowds out another. */
typedef struct sample {
    const family *family;
    uint64_t seed, seen;
    config kept[SAMPLE_SIZE];
} sample;

static void print_config(const family *family, const config *config) {
    cJSON *object = config_to_json(family, config);
    char *text = cJSON_PrintUnformatted(object);
    puts(text);
    cJSON_free(text);
    cJSON_Delete(object);
}

static void print_sample(sample *of) {
    for (uint64_t i = 0; i < MIN(of->seen, SAMPLE_SIZE); i++)
        print_config(of->family, &of->kept[i]);
    of->seen = 0;
}

static vkern_status offer(void *context, const config *config) {
    sample *into = context;
    if (config->of[0] != into->kept[0].of[0])
        print_sample(into);
    const uint64_t place =
        into->seen < SAMPLE_SIZE ? into->seen : splitmix64(&into->seed) % (into->seen + 1);
    into->seen++;
    if (place < SAMPLE_SIZE)
        into->kept[place] = *config;
    return VKERN_OK;
}

int main(int argc, char **argv) {
    static sample valid;
    vkern_device *device = NULL;
    EXPECT(argc >= 3);
    EXPECT_OK(vkern_device_open(NULL, &device));
    const gpu_info *gpu = gpu_get_info(device->gpu);
    for (int i = 2; i < argc; i++) {
        problem *parsed = NULL;
        EXPECT_OK(problem_parse(all_families, argv[i], &parsed));
        if (strcmp(argv[1], "fallback") == 0) {
            const config fallback = parsed->family->fallback(gpu, parsed);
            print_config(parsed->family, &fallback);
        } else {
            valid.family = parsed->family;
            EXPECT_OK(config_for_each(gpu, parsed, CONFIGS_VALID, offer, &valid));
            print_sample(&valid);
        }
        free(parsed);
    }
    vkern_device_close(device);
    return 0;
}
