/* Running sums and products. Their attribute is the axis. */
#include "kernels/scan/scan.h"
#include "ops/definitions.h"

static vkern_status infer_scan(node *of) {
    const vkern_array *array = node_input(of, 0);
    int *axis = of->attributes;
    TRY(layout_find_axis(&array->layout, *axis, axis));
    return node_gives(of, 0, dtype_sum(array->dtype), &array->layout);
}

static vkern_status lower_scan(const lowering *to) {
    const scan_op op = to->node->definition == &cumsum_definition ? SCAN_SUM : SCAN_PROD;
    return scan_along(to->encoder, op, to->inputs, *(const int *)to->attributes, to->outputs);
}

static vkern_status derive_cumsum(pass *pass) {
    const int axis = *(const int *)pass->attributes;
    const size_t length = pass->gradient->shape[axis];
    vkern_array **reversed = temporary(&pass->held), **sums = temporary(&pass->held);
    vkern_array **part = temporary(&pass->held);
    TRY(vkern_array_slice(pass->gradient, axis, length - 1, length, -1, reversed));
    TRY(vkern_cumsum(*reversed, axis, sums));
    TRY(vkern_array_slice(*sums, axis, length - 1, length, -1, part));
    return pass_give(pass, pass->inputs, *part);
}

const definition cumsum_definition = {
    .name = "cumsum", .infer = infer_scan, .lower = lower_scan, .gradient = derive_cumsum};
const definition cumprod_definition = {.name = "cumprod", .infer = infer_scan, .lower = lower_scan};

vkern_status vkern_cumsum(const vkern_array *array, int axis, vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    return graph_call(
        &(call){__func__, &cumsum_definition, ATTRIBUTES(axis), INPUTS(array), .outputs = out});
}

vkern_status vkern_cumprod(const vkern_array *array, int axis, vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    return graph_call(
        &(call){__func__, &cumprod_definition, ATTRIBUTES(axis), INPUTS(array), .outputs = out});
}
