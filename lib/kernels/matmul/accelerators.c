#include "kernels/matmul/accelerators.h"

#include "base/json.h"
#include "base/numbers.h"
#include "base/table.h"
#include "os/file.h"
#include "os/process.h"
#include <inttypes.h>

enum { FORMAT = 1, MOST_BYTES = 4096 };

#define PATIENCE_SECONDS 10.0

#define SPEED(field)                                                                               \
    { #field, offsetof(gpu_accelerators, field) }

static const struct {
    const char *name;
    size_t offset;
} speeds[] = {SPEED(matrix_f16), SPEED(matrix_bf16), SPEED(dot_f16)};

static double *speed_at(gpu_accelerators *of, size_t place) {
    return (double *)((char *)of + speeds[place].offset);
}

/* Among the user's data, since a cache may be off or emptied. NULL if the user has no home. */
static char *path_of_verdict(const gpu_info *gpu) {
    char *folder = os_data_folder();
    char *path =
        folder ? text_format("%s/checks/%016" PRIx64 ".json", folder, gpu_hash_of_identity(gpu, 0))
               : NULL;
    free(folder);
    return path;
}

static bool read_verdict(const char *path, gpu_accelerators *found) {
    char *text = NULL;
    cJSON *document = NULL;
    gpu_accelerators read = {.are_known = true};
    bool is_sound = os_path_kind_of(path) == OS_PATH_FILE &&
                    os_read_text(path, MOST_BYTES, &text) == VKERN_OK &&
                    json_parse(text, &document) == VKERN_OK &&
                    json_check_format(document, FORMAT) == VKERN_OK;
    for (size_t i = 0; i < COUNT_OF(speeds) && is_sound; i++) {
        const double speed = *speed_at(&read, i) = json_number_at(document, speeds[i].name);
        is_sound = speed == 0 || (speed >= 1 && speed <= GPU_FASTEST_MATRIX_UNITS);
    }
    if (is_sound)
        *found = read;
    cJSON_Delete(document);
    free(text);
    return is_sound;
}

static void write_verdict(const char *path, const gpu_info *gpu, gpu_accelerators found) {
    cJSON *document = cJSON_CreateObject();
    bool is_complete = JSON_NUMBER(document, "format", FORMAT) &&
                       JSON_STRING(document, "device", gpu->facts.name) &&
                       JSON_STRING(document, "driver", gpu->facts.driver);
    for (size_t i = 0; i < COUNT_OF(speeds); i++)
        is_complete &= JSON_NUMBER(document, speeds[i].name, *speed_at(&found, i));
    char *text = is_complete ? cJSON_Print(document) : NULL;
    if (text)
        os_replace_file(path, text, strlen(text));
    cJSON_free(text);
    cJSON_Delete(document);
}

bool accelerators_recall(gpu_info *model) {
    model->accelerators.are_known |= !(model->features & (GPU_MATRICES | GPU_DOT_F16));
    char *path = model->accelerators.are_known ? NULL : path_of_verdict(model);
    if (path)
        read_verdict(path, &model->accelerators);
    free(path);
    return model->accelerators.are_known;
}

/* Processes that start together must not time each other's work, nor come to different verdicts. */
static gpu_accelerators check_in_turn(gpu *gpu, const char *path) {
    gpu_accelerators found = {.are_known = true};
    char *lock_path = path ? text_format("%s.lock", path) : NULL;
    const os_file lock = lock_path ? os_lock_file(lock_path, PATIENCE_SECONDS) : (os_file){0};
    if (!(path && read_verdict(path, &found)) && accelerators_check(gpu, &found) == VKERN_OK &&
        path)
        write_verdict(path, gpu_get_info(gpu), found);
    os_close_file(&lock);
    free(lock_path);
    return found;
}

gpu_accelerators accelerators_find(gpu *gpu) {
    gpu_info model = *gpu_get_info(gpu);
    if (accelerators_recall(&model))
        return model.accelerators;
    char *path = path_of_verdict(&model);
    const gpu_accelerators found = check_in_turn(gpu, path);
    free(path);
    return found;
}
