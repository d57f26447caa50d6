#include "kernels/user/user.h"

#include "base/json.h"
#include <inttypes.h>
#include <math.h>

/* What every device allows along y and z. */
enum { MOST_GROUPS_ACROSS = 65535, DEEPEST_WORKGROUP = 64 };

formula_values user_values(const user_kernel *kernel, const int64_t *sizes) {
    formula_values values = {0};
    for (int i = 0; i < kernel->size_count; i++)
        values.of[FIRST_SIZE + i] = (double)sizes[i];
    return values;
}

int user_size_along(const user_kernel *kernel, int buffer, int axis) {
    const formula_node *node = &kernel->nodes.items[kernel->buffers[buffer].shape[axis] - 1];
    return node->op == OP_VALUE ? node->place - FIRST_SIZE : -1;
}

vkern_status user_layout(const user_kernel *kernel, int buffer, const int64_t *sizes, layout *of) {
    const user_buffer *declared = &kernel->buffers[buffer];
    formula_values values = user_values(kernel, sizes);
    int64_t shape[VKERN_MAX_DIMS] = {0};
    for (int axis = 0; axis < declared->ndim; axis++) {
        double length = 0;
        TRY(error_in(declared->name,
                     formula_compute(&kernel->nodes, declared->shape[axis], &values, &length)));
        if (!(length >= 0 && length < 0x1p62))
            return FAIL(VKERN_ERROR_SHAPE, "these sizes give axis %d of %s the length %.0f", axis,
                        declared->name, length);
        shape[axis] = (int64_t)length;
    }
    TRY(error_in(declared->name, shape_check_size(declared->dtype, declared->ndim, shape)));
    *of = layout_dense(declared->ndim, shape);
    return VKERN_OK;
}

static vkern_status normalize(problem *problem) {
    const user_kernel *kernel = user_kernel_of(problem);
    const vkern_dtype dtype = kernel->buffers[kernel->buffer_count - 1].dtype;
    if (problem->dtype != dtype)
        return FAIL(VKERN_ERROR_DTYPE, "%s has type %s", kernel->name, vkern_dtype_name(dtype));
    if (problem->ndim != kernel->size_count)
        return FAIL(VKERN_ERROR_SHAPE, "%s takes %d size%s", kernel->name, kernel->size_count,
                    kernel->size_count == 1 ? "" : "s, joined by x");
    for (int i = 0; i < kernel->buffer_count; i++) {
        layout of;
        TRY(user_layout(kernel, i, problem->shape, &of));
        if (layout_count(&of) == 0)
            return FAIL(VKERN_ERROR_SHAPE, "these sizes leave %s empty", kernel->buffers[i].name);
        uint32_t bound = 0;
        TRY(error_in("below", user_bound(kernel, i, problem->shape, &bound)));
    }
    example example = {0};
    user_describe(problem, &example);
    if (!(example.reference_cost <= USER_MAX_REFERENCE_STEPS))
        return FAIL(VKERN_ERROR_LIMIT,
                    "the reference would take %.3g steps for one element, and the limit is %.3g",
                    example.reference_cost, USER_MAX_REFERENCE_STEPS);
    return VKERN_OK;
}

static formula_values values_for(const gpu_info *gpu, const problem *problem,
                                 const config *config) {
    const user_kernel *kernel = user_kernel_of(problem);
    formula_values values = user_values(kernel, problem->shape);
    values.of[PROCESSORS] = gpu->processors;
    values.of[SUBGROUP_SIZE] = gpu->subgroup_size;
    values.of[MAX_INVOCATIONS] = gpu->max_invocations;
    values.of[MAX_SHARED_BYTES] = gpu->max_shared_bytes;
    for (int i = 0; i < kernel->parameter_count; i++)
        values.of[first_parameter_of(kernel) + i] = config->of[i];
    return values;
}

static vkern_status groups_along(const user_kernel *kernel, int axis, formula_values *values,
                                 double *groups) {
    *groups = 1;
    return kernel->groups[axis]
               ? error_in("groups",
                          formula_compute(&kernel->nodes, kernel->groups[axis], values, groups))
               : VKERN_OK;
}

static vkern_status judge_workgroup(const gpu_info *gpu, const user_kernel *kernel,
                                    const config *config) {
    int64_t sides[3], invocations = 1;
    for (int axis = 0; axis < 3; axis++) {
        const workgroup_side *side = &kernel->interface.workgroup[axis];
        const bool is_tuned = side->constant >= 0 && side->constant < kernel->parameter_count;
        sides[axis] = is_tuned ? config->of[side->constant] : side->length;
        invocations = saturating_product(invocations, MAX(sides[axis], 0));
    }
    if (invocations < 1 || invocations > gpu->max_invocations || sides[2] > DEEPEST_WORKGROUP)
        return FAIL(VKERN_ERROR_LIMIT,
                    "its workgroup is %" PRId64 "x%" PRId64 "x%" PRId64
                    ", and the device takes 1 to %d invocations, at most %d deep",
                    sides[0], sides[1], sides[2], gpu->max_invocations, DEEPEST_WORKGROUP);
    if ((kernel->shader.needs & GPU_MATRIX_F16) && sides[0] % MAX(gpu->subgroup_size, 1) != 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "its workgroup must be whole subgroups wide");
    return VKERN_OK;
}

vkern_status user_judge(const gpu_info *gpu, const problem *problem, const config *config) {
    const user_kernel *kernel = user_kernel_of(problem);
    formula_values values = values_for(gpu, problem, config);
    for (int i = 0; i < kernel->constraint_count; i++) {
        double truth = 0;
        TRY(json_error_at(
            "constraints", (size_t)i,
            formula_compute(&kernel->nodes, kernel->constraints[i], &values, &truth)));
        if (!(fabs(truth) > 0))
            return FAIL(VKERN_ERROR_ARGUMENT, "it breaks the constraint \"%.200s\"",
                        kernel->constraint_texts[i]);
    }
    if (kernel->shader.needs & ~gpu->features)
        return FAIL(VKERN_ERROR_DTYPE, "the shader needs %s, which the device lacks",
                    gpu_feature_meaning(kernel->shader.needs & ~gpu->features));
    if (kernel->interface.subgroup_operations & ~gpu->subgroup_operations)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the shader uses subgroup operations that the device lacks");
    TRY(judge_workgroup(gpu, kernel, config));
    for (int axis = 0; axis < 3; axis++) {
        double groups = 0;
        TRY(groups_along(kernel, axis, &values, &groups));
        const int32_t most = axis == 0 ? gpu->max_groups_per_axis : MOST_GROUPS_ACROSS;
        if (!(groups >= 0 && groups <= most))
            return FAIL(VKERN_ERROR_LIMIT, "it takes %.0f workgroups along %c, and the limit is %d",
                        groups, "xyz"[axis], most);
    }
    return VKERN_OK;
}

static bool valid(const gpu_info *gpu, const problem *problem, const config *config) {
    return user_judge(gpu, problem, config) == VKERN_OK;
}

/* Nothing is known of a stranger's kernel that would rule a variant out. */
static bool promising(const gpu_info *gpu, const problem *problem, const config *config) {
    (void)gpu;
    (void)problem;
    (void)config;
    return true;
}

static config fallback(const gpu_info *gpu, const problem *problem) {
    (void)gpu;
    const user_kernel *kernel = user_kernel_of(problem);
    config declared = {0};
    for (int i = 0; i < kernel->parameter_count; i++)
        declared.of[i] = kernel->parameters[i].values[0];
    return declared;
}

static void record(gpu_job *job, const gpu_info *gpu, const problem *problem, const config *config,
                   const operands *operands) {
    const user_kernel *kernel = user_kernel_of(problem);
    formula_values values = values_for(gpu, problem, config);
    uint32_t arguments[VKERN_MAX_DIMS + FAMILY_MAX_SCALARS], grid[3];
    size_t count = 0;
    for (int i = 0; i < kernel->size_count; i++)
        arguments[count++] = (uint32_t)problem->shape[i];
    for (int i = 0; i < kernel->scalar_count; i++)
        arguments[count++] = (uint32_t)operands->scalars[i].bits;
    for (int axis = 0; axis < 3; axis++) {
        double groups = 0;
        if (groups_along(kernel, axis, &values, &groups) != VKERN_OK ||
            !(groups >= 1 && groups <= INT32_MAX))
            return;
        grid[axis] = (uint32_t)groups;
    }
    job_dispatch(job,
                 &(gpu_dispatch){.shader = &kernel->shader,
                                 .groups = grid[0],
                                 .grid_y = grid[1],
                                 .grid_z = grid[2],
                                 .guards_loops = gpu->loop_limit && kernel->interface.has_loops,
                                 .subgroup_size =
                                     kernel->shader.needs & GPU_MATRICES ? gpu->subgroup_size : 0,
                                 .constants = config->of,
                                 .constant_bytes = 4 * (size_t)kernel->parameter_count,
                                 .spans = operands->spans,
                                 .input_count = kernel->input_count,
                                 .output_count = kernel->buffer_count - kernel->input_count,
                                 .arguments = arguments,
                                 .argument_bytes = 4 * count});
}

static double distance(const problem *wanted, const problem *tuned) {
    double sum = 0;
    for (int i = 0; i < wanted->ndim; i++)
        sum += size_distance(MAX(wanted->shape[i], 1), tuned->shape[i], 16 * MIB);
    return sum;
}

const family user_family = {
    .problem_bytes = sizeof(problem),
    .keys = (const problem_key[]){{0}},
    .normalize = normalize,
    .valid = valid,
    .fallback = fallback,
    .record = record,
    .distance = distance,
    .max_distance = 4,
    .promising = promising,
    .ragged = user_ragged,
    .cost = user_cost,
    .describe = user_describe,
    .reference = user_reference,
};
