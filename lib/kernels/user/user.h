/* A kernel of the user's own, as a family that is made at run time from its description and its
 * SPIR-V. Its problems are "user.NAME TYPE SIZES", with the type of the last buffer. */
#ifndef KERNELS_USER_USER_H
#define KERNELS_USER_USER_H

#include "kernels/user/formula.h"
#include "select/example.h"
#include "spirv/inspect.h"
#include <vkern/kernel.h>

_Static_assert((int)SHADER_PUSH_WORDS == GPU_PUSH_WORDS &&
                   (int)SHADER_NEEDS_STORAGE_16 == GPU_STORAGE_16 &&
                   (int)SHADER_NEEDS_F64 == GPU_FLOAT_64 &&
                   (int)SHADER_NEEDS_MATRIX_F16 == GPU_MATRIX_F16 &&
                   (int)SHADER_NEEDS_MATRIX_BF16 == GPU_MATRIX_BF16,
               "a shader's interface is read in the device's terms");

enum {
    USER_MAX_CONSTRAINTS = 32,
    USER_MAX_COMBINATIONS = 1000000,
    USER_MAX_DESCRIPTION = 256 * KIB,
    USER_MAX_SPIRV = 64 * MIB
};

/* For one element. */
#define USER_MAX_REFERENCE_STEPS 0x1p31

/* Where values lie in a formula's scope. The parameters follow the sizes, and the scalars those. */
enum { PROCESSORS, SUBGROUP_SIZE, MAX_INVOCATIONS, MAX_SHARED_BYTES, FIRST_SIZE };

typedef struct user_buffer {
    const char *name;
    vkern_dtype dtype;
    bool is_read, is_written;
    int ndim;
    formula shape[VKERN_MAX_DIMS];
    example_content content; /* in trials */
    formula bound;           /* of integers in trials, or 0 */
    formula reference;       /* of an output. Its indices follow all the kernel's names */
} user_buffer;

typedef struct user_scalar {
    const char *name;
    vkern_dtype dtype;
    scalar example; /* as it is pushed */
} user_scalar;

/* Its texts lie in `document`. */
typedef struct user_kernel {
    family family;
    struct user_kernel *next;
    char *description;
    cJSON *document;
    char name[sizeof USER_PREFIX + FORMULA_MAX_NAME];

    gpu_shader shader;
    const gpu_shader *shaders[2];
    _Atomic uint64_t shader_hash;
    shader_interface interface;

    formula_scope scope;
    formula_nodes nodes;
    int size_count, parameter_count, scalar_count, buffer_count, input_count, constraint_count;
    parameter parameters[CONFIG_MAX_PARAMETERS + 1]; /* each one's default is its first value */
    user_scalar scalars[FAMILY_MAX_SCALARS];
    user_buffer buffers[FAMILY_MAX_OPERANDS];
    formula constraints[USER_MAX_CONSTRAINTS];
    const char *constraint_texts[USER_MAX_CONSTRAINTS];
    formula groups[3]; /* 0 for an axis that is not given */
    double absolute_tolerance, relative_tolerance;
    problem_list problems;
    atomic_long holders; /* of a device's copy */
} user_kernel;

static inline const user_kernel *user_kernel_of(const problem *problem) {
    return (const user_kernel *)problem->family;
}

static inline int first_parameter_of(const user_kernel *kernel) {
    return FIRST_SIZE + kernel->size_count;
}

static inline int first_scalar_of(const user_kernel *kernel) {
    return first_parameter_of(kernel) + kernel->parameter_count;
}

/* kernel.c */

/* Copies both. */
vkern_status user_kernel_create(const char *description, const uint32_t *spirv, size_t spirv_bytes,
                                user_kernel **created);

/* Destroys those that follow it too. */
void user_kernels_destroy(user_kernel *first);

/* description.c: fills the kernel in from its document. */
vkern_status user_read_description(user_kernel *kernel);

/* family.c */
extern const family user_family; /* all but its name, parameters and shaders */

/* With the sizes in place. */
formula_values user_values(const user_kernel *kernel, const int64_t *sizes);

/* The size that stands alone for this axis of a buffer, or -1. */
int user_size_along(const user_kernel *kernel, int buffer, int axis);

/* A buffer's row-major layout. Sizes of 0 may give it empty axes. */
vkern_status user_layout(const user_kernel *kernel, int buffer, const int64_t *sizes, layout *of);

/* VKERN_OK if the configuration is valid, or else why not. */
vkern_status user_judge(const gpu_info *gpu, const problem *problem, const config *config);

/* trials.c */

/* What a buffer's integers stay below in trials. */
vkern_status user_bound(const user_kernel *kernel, int buffer, const int64_t *sizes,
                        uint32_t *bound);

void user_ragged(const problem *problem, problem_list *list);
problem_cost user_cost(const problem *problem);
void user_describe(const problem *problem, example *example);
double user_reference(const problem *problem, const example *example, int64_t index);

#endif
