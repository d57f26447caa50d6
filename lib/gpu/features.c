#include "gpu/features.h"

#include "base/numbers.h"
#include <string.h>

const uint32_t gpu_features_built =
    ~(uint32_t)GPU_MATRICES | HAS_MATRIX_F16 * GPU_MATRIX_F16 | HAS_MATRIX_BF16 * GPU_MATRIX_BF16;

static const struct {
    const char *name, *meaning;
} features[] = {
    {"storage16", "16-bit storage (storageBuffer16BitAccess)"},
    {"float64", "f64 arithmetic (shaderFloat64)"},
    {"matrix-f16", "cooperative matrices of f16"},
    {"matrix-bf16", "cooperative matrices of bf16"},
};

short_text gpu_feature_names(uint32_t wanted) {
    short_text names = {""};
    for (size_t i = 0; i < COUNT_OF(features); i++)
        if (wanted >> i & 1)
            text_append(names.text, sizeof names.text, "%s%s", names.text[0] ? "," : "",
                        features[i].name);
    return names;
}

uint32_t gpu_features_named(const char *names) {
    uint32_t found = 0;
    do {
        const size_t length = strcspn(names, ",");
        for (size_t i = 0; i < COUNT_OF(features); i++)
            if (strlen(features[i].name) == length && strncmp(names, features[i].name, length) == 0)
                found |= 1U << i;
        names += length;
    } while (*names++ == ',');
    return found;
}

short_text gpu_shape_text(const gpu_matrix_shape *shape) {
    short_text result = {""};
    text_append(result.text, sizeof result.text, "%s %dx%dx%d",
                shape->feature == GPU_MATRIX_F16 ? "f16" : "bf16", shape->m, shape->n, shape->k);
    return result;
}

bool gpu_shape_read(const char *text, gpu_matrix_shape *shape) {
    const char *at = text + strcspn(text, " ");
    int64_t sides[3];
    for (int i = 0; i < 3; i++)
        if (!*at++ || !text_read_integer(&at, &sides[i]) || sides[i] < 1 || sides[i] > 256)
            return false;
    *shape = (gpu_matrix_shape){text[0] == 'b' ? GPU_MATRIX_BF16 : GPU_MATRIX_F16,
                                (int32_t)sides[0], (int32_t)sides[1], (int32_t)sides[2]};
    return strcmp(gpu_shape_text(shape).text, text) == 0;
}

const char *gpu_feature_meaning(uint32_t feature) {
    return features[__builtin_ctz(feature)].meaning;
}
