/* A lazy is a deferred array under a name of its own. */
#include "ops/recipe.h"

static vkern_status defer(const char *function, const recipe *recipe, vkern_lazy **lazy) {
    vkern_array *made = NULL;
    TRY(recipe_call(recipe, (call){function, &map_definition, .outputs = &made, .is_lazy = true}));
    *lazy = (vkern_lazy *)made;
    return VKERN_OK;
}

vkern_status vkern_lazy_map(vkern_op op, const vkern_operand *operands, size_t count,
                            vkern_lazy **lazy) {
    REQUIRE_ARGUMENT(lazy);
    TRY(error_in(__func__, op_check(op)));
    return defer(__func__, &(recipe){.op = op, .operands = operands, .count = count}, lazy);
}

vkern_status vkern_lazy_cast(vkern_operand source, vkern_dtype dtype, vkern_lazy **lazy) {
    REQUIRE_ARGUMENT(lazy);
    TRY(error_in(__func__, dtype_check(dtype)));
    return defer(__func__, &(recipe){.cast = dtype, .operands = &source, .count = 1}, lazy);
}

void vkern_lazy_release(vkern_lazy *lazy) {
    vkern_array_release((vkern_array *)lazy);
}

vkern_device *vkern_lazy_device(const vkern_lazy *lazy) {
    return vkern_array_device((const vkern_array *)lazy);
}

vkern_dtype vkern_lazy_dtype(const vkern_lazy *lazy) {
    return vkern_array_dtype((const vkern_array *)lazy);
}

int vkern_lazy_ndim(const vkern_lazy *lazy) {
    return vkern_array_ndim((const vkern_array *)lazy);
}

const size_t *vkern_lazy_shape(const vkern_lazy *lazy) {
    return vkern_array_shape((const vkern_array *)lazy);
}

vkern_status vkern_lazy_compute(vkern_lazy *lazy, vkern_array **array) {
    REQUIRE_ARGUMENT(lazy);
    REQUIRE_ARGUMENT(array);
    TRY(graph_materialize((vkern_array *)lazy));
    return array_share((vkern_array *)lazy, array);
}

vkern_status vkern_lazy_reduce(vkern_lazy *lazy, vkern_reduction reduction,
                               const vkern_reduce_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(lazy);
    REQUIRE_ARGUMENT(out);
    return error_in(__func__, vkern_reduce((vkern_array *)lazy, reduction, options, out));
}
