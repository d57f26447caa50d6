/* Runs a kernel of its own between two of vkern's. With --tune, it first tunes itself. */
#include "blur_kernel.h"

#include <stdio.h>
#include <string.h>
#include <vkern/vkern.h>

enum { ROWS = 1080, COLUMNS = 1920, TAPS = 7 };

#define TRY(call)                                                                                  \
    if ((call) != VKERN_OK)                                                                        \
    return false

static bool show_progress(const vkern_tune_progress *progress, void *last_shown) {
    if (progress->trials != *(uint64_t *)last_shown)
        fprintf(stderr, "%s: trial %d of %d\n", progress->problem, (int)progress->trials,
                (int)progress->planned_trials);
    *(uint64_t *)last_shown = progress->trials;
    return true;
}

static bool tune(vkern_device *gpu) {
    uint64_t last_shown = 0;
    vkern_tune_options options = VKERN_TUNE_OPTIONS_INIT;
    options.budget_seconds = 5;
    options.kernels = (const vkern_kernel *[]){&blur_kernel};
    options.kernel_count = 1;
    options.progress = show_progress;
    options.context = &last_shown;
    TRY(vkern_tune(gpu, (const char *[]){"user.blur f32 1080x1920x7"}, 1, &options, NULL));
    return true;
}

typedef struct arrays {
    vkern_array *image, *weights, *blurred, *mean;
} arrays;

static bool blur(vkern_device *gpu, arrays *held) {
    static const float weights[TAPS] = {1, 6, 15, 20, 15, 6, 1};
    vkern_generator *generator = NULL;
    TRY(vkern_generator_create(gpu, NULL, &generator));
    const vkern_status drawn =
        vkern_random_uniform(generator, VKERN_F32, 2, (size_t[]){ROWS, COLUMNS}, &held->image);
    vkern_generator_release(generator);
    TRY(drawn);
    TRY(vkern_array_from_host(gpu, VKERN_F32, 1, (size_t[]){TAPS}, weights, &held->weights));

    TRY(vkern_kernel_run(gpu, &blur_kernel, (const vkern_array *[]){held->image, held->weights}, 2,
                         (double[]){1.0 / 64}, 1, &held->blurred, 1));

    float mean = 0;
    TRY(vkern_reduce(held->blurred, VKERN_MEAN, NULL, &held->mean));
    TRY(vkern_array_read(held->mean, &mean, sizeof mean));
    printf("the mean of the blurred noise is %.2f\n", (double)mean);
    return true;
}

int main(int argc, char **argv) {
    const bool tunes = argc > 1 && strcmp(argv[1], "--tune") == 0;
    vkern_device *gpu = NULL;
    arrays held = {0};
    const bool worked =
        vkern_device_open(NULL, &gpu) == VKERN_OK && (!tunes || tune(gpu)) && blur(gpu, &held);
    if (!worked)
        fprintf(stderr, "%s\n", vkern_last_error());
    vkern_array_release(held.image);
    vkern_array_release(held.weights);
    vkern_array_release(held.blurred);
    vkern_array_release(held.mean);
    vkern_device_close(gpu);
    return !worked;
}
