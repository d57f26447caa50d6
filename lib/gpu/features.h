/* What a device may have beyond the baseline, and a shader may need. */
#ifndef GPU_FEATURES_H
#define GPU_FEATURES_H

#include "base/text.h"

enum {
    GPU_STORAGE_16 = 1,
    GPU_FLOAT_64 = 2,
    GPU_MATRIX_F16 = 4, /* cooperative matrices of a subgroup, summed in f32 */
    GPU_MATRIX_BF16 = 8,
    GPU_MATRICES = GPU_MATRIX_F16 | GPU_MATRIX_BF16,

    /* Those above are part of a device's identity in profiles, and these are not. */
    GPU_FULL_SUBGROUPS = 16,
    GPU_SUBGROUP_CONTROL = 32, /* a pipeline may require a size, or leave it to the compiler */
    GPU_STATISTICS = 64,       /* the driver reports a pipeline's registers and spills */
    GPU_FLOAT_16 = 128,
    GPU_DOT_F16 = 256,  /* dot products of pairs of f16, summed in f32 */
    GPU_DOT_BYTES = 512 /* the same of four 8-bit integers, where the driver says they are fast */
};

/* Those that the toolchain let this build use. */
extern const uint32_t gpu_features_built;

/* Such as "storage16,float64". These names are stored in profiles. */
short_text gpu_feature_names(uint32_t wanted);

/* The reverse. Unknown names are passed over. */
uint32_t gpu_features_named(const char *names);

typedef struct gpu_matrix_shape {
    uint32_t feature; /* GPU_MATRIX_F16 or GPU_MATRIX_BF16 */
    int32_t m, n, k;
} gpu_matrix_shape;

/* Such as "f16 16x8x16", which profiles store too. */
short_text gpu_shape_text(const gpu_matrix_shape *shape);
bool gpu_shape_read(const char *text, gpu_matrix_shape *shape);

/* Such as "16-bit storage (storageBuffer16BitAccess)", for one feature. */
const char *gpu_feature_meaning(uint32_t feature);

#endif
