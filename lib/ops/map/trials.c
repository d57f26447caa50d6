/* What tuning and benchmarks need of the map family. */
#include "ops/map/map.h"

#include "kernel/example.h"
#include <float.h>
#include <inttypes.h>

void map_spread(const gpu_info *gpu, problem_list *list) {
    const int64_t large = large_array_elements(gpu);
    problem_list_add(list, "map f32 %" PRId64 " op=copy", large);
    problem_list_add(list, "map f32 %" PRId64 " op=add", large);
    problem_list_add(list, "map f32 %" PRId64 " op=fill", large);
    problem_list_add(list, "map f32 %" PRId64 " op=add", large / 256);
}

void map_ragged(const problem *problem, problem_list *list) {
    const map_problem *map = (const map_problem *)problem;
    problem_text op = {""};
    key_expression.print(NULL, &map->op, &op);
    const char *dtype = vkern_dtype_name(problem->dtype);
    problem_list_add(list, "map %s 3 op=%s", dtype, op.text);
    problem_list_add(list, "map %s 70001 op=%s", dtype, op.text);

    char padded_rows[64] = "";
    for (int i = 0; i < map->op.input_count; i++)
        text_append(padded_rows, sizeof padded_rows, "%s/", i == 1 ? "1,0" : "136,1");
    problem_list_add(list, "map %s 67x131 op=%s strides=%s132,1", dtype, op.text, padded_rows);
}

problem_cost map_cost(const problem *problem) {
    const map_problem *map = (const map_problem *)problem;
    problem_cost cost = {0};
    for (int i = 0; i <= map->op.input_count; i++) {
        layout distinct = map_layout_of(map, i);
        for (int axis = 0; axis < distinct.ndim; axis++)
            if (distinct.strides[axis] == 0)
                distinct.shape[axis] = 1;
        cost.bytes += (double)(layout_count(&distinct) * dtype_bytes(problem->dtype));
        cost.flops = (double)(layout_count(&distinct) * map->op.step_count);
    }
    return cost;
}

static double example_scalar(int index) {
    return 3 + index;
}

void map_describe(const problem *problem, example *example) {
    const map_problem *map = (const map_problem *)problem;
    const int inputs = map->op.input_count;
    example->operand_count = inputs + 1;
    for (int i = 0; i < inputs; i++)
        example->operands[i] = example_input(problem->dtype, map_layout_of(map, i), map->align);
    example->operands[inputs] =
        example_output(problem->dtype, map_layout_of(map, inputs), map->align);
    for (int i = 0; i < map->op.scalar_count; i++)
        dtype_encode(problem->dtype, example_scalar(i), &example->scalars[i].bits);
    example->scale = (map->op.step_count + 1) * (map->op.scalar_count ? example_scalar(3) : 1);
    example->tolerance = map->op.step_count * (double)FLT_EPSILON;
    example->reference_cost = 1;
}

double map_reference(const problem *problem, const example *example, int64_t index) {
    const map_problem *map = (const map_problem *)problem;
    double registers[FIRST_STEP_REGISTER + MAP_MAX_STEPS] = {0};
    for (int i = 0; i < map->op.input_count; i++)
        registers[i] =
            example_value(example, i, layout_offset_of(&example->operands[i].layout, index));
    for (int i = 0; i < map->op.scalar_count; i++)
        registers[FIRST_SCALAR_REGISTER + i] = example_scalar(i);
    return expression_evaluate(&map->op, registers);
}
