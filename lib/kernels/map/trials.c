/* What tuning and benchmarks need of the map family. */
#include "kernels/map/map.h"

#include "kernels/map/reference.h"
#include <inttypes.h>
#include <math.h>

void map_spread(const gpu_info *gpu, problem_list *list) {
    const int64_t large = large_array_elements(gpu);
    const int64_t side = floor_pow2((int64_t)sqrt((double)large));
    problem_list_add(list, "map f32 %" PRId64 " op=copy", large);
    problem_list_add(list, "map f32 %" PRId64 " op=add", large);
    problem_list_add(list, "map f32 %" PRId64 " op=fill", large);
    problem_list_add(list, "map f32 %" PRId64 " op=add", large / 256);
    problem_list_add(list,
                     "map f32 %" PRId64 "x%" PRId64 " op=copy strides=1,%" PRId64 "/%" PRId64 ",1",
                     side, side, side, side);
}

void map_ragged(const problem *problem, problem_list *list) {
    const map_problem *map = (const map_problem *)problem;
    problem_text op = {""};
    key_expression.print(&map_family.keys[0], &map->op, &op);
    const char *dtype = vkern_dtype_name(problem->dtype);
    problem_list_add(list, "map %s 3 op=%s", dtype, op.text);
    problem_list_add(list, "map %s 70001 op=%s", dtype, op.text);

    char padded[64] = "", transposed[64] = "";
    int rows = 67;
    for (int i = 0; i < map->op.input_count; i++)
        rows = fused_has_packed_columns(map, i) ? 68 : rows;
    for (int i = 0; i < map->op.input_count; i++) {
        text_append(padded, sizeof padded, "%s/", i == 1 ? "1,0" : "136,1");
        const layout input = fused_layout_of(map, i);
        if (imaxabs(input.strides[input.ndim - 1]) > 1)
            text_append(transposed, sizeof transposed, "1,%d/", rows);
        else
            text_append(transposed, sizeof transposed, "136,1/");
    }
    problem_list_add(list, "map %s 67x131 op=%s strides=%s131,1", dtype, op.text, padded);
    problem_list_add(list, "map %s %dx132 op=%s strides=%s136,1", dtype, rows, op.text, transposed);
}

problem_cost map_cost(const problem *problem) {
    return fused_cost((const map_problem *)problem);
}

void map_describe(const problem *problem, example *example) {
    const map_problem *map = (const map_problem *)problem;
    const int output = map->op.input_count;
    const vkern_dtype gives = expression_gives(&map->op);
    const typical_values typical = fused_describe(map, example);
    example->operands[output] =
        example_output(gives, fused_layout_of(map, output), fused_align_of(map, output));
    example->scale = typical.size;
    example->reference_cost = 1 + map->op.step_count;
    if (typical.error > 0 && dtype_kind_of(gives) >= KIND_REAL) {
        example->tolerance = typical.error / typical.size;
        example->rounding = (dtype_widened(gives) == gives ? 8 : 1) * dtype_epsilon(gives);
    }
}

double map_reference(const problem *problem, const example *example, int64_t index) {
    const map_problem *map = (const map_problem *)problem;
    const int64_t parts = dtype_parts(expression_gives(&map->op));
    const estimate value = fused_estimate(map, example, index / parts);
    const double part = index % parts ? value.imag : value.real;
    const double allowed = example->tolerance * example->scale + example->rounding * fabs(part);
    return value.error <= allowed ? part : NAN;
}
