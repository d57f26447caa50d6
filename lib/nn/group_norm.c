/* Group norm: a layer norm of each group, with each channel's weight and bias as its epilogue. */
#include "nn/channels.h"

#include "base/sized.h"
#include <math.h>

static vkern_status group_norm(temporaries *held, const vkern_array *x, size_t groups,
                               const vkern_group_norm_options *given, vkern_array **out) {
    vkern_group_norm_options options = VKERN_GROUP_NORM_OPTIONS_INIT;
    TRY(sized_read("options", given, SIZE_THROUGH(vkern_group_norm_options, bias), &options));
    TRY(array_check_floating("x", x));
    TRY(check_real("epsilon", options.epsilon, 0, INFINITY));
    TRY(take_per_channel(held, x, "weight", &options.weight));
    TRY(take_per_channel(held, x, "bias", &options.bias));
    TRY(check_groups(groups, x->shape[1]));

    const layout *shape = &x->layout;
    const layout sample = layout_dense(shape->ndim - 1, shape->shape + 1);
    const int64_t count = MIN((int64_t)groups, shape->shape[1]);
    const layout rows = {2, {shape->shape[0] * count, layout_count(&sample) / MAX(count, 1)}, {0}};
    vkern_layer_norm_options plain = VKERN_LAYER_NORM_OPTIONS_INIT;
    plain.epsilon = options.epsilon;
    const vkern_array *z = x;
    vkern_array **normalized = temporary(held);
    if (options.weight || options.bias)
        TRY(temporary_cast(held, &z, dtype_widened(x->dtype)));
    TRY(temporary_reshape(held, &z, &rows));
    TRY(vkern_layer_norm(z, &plain, normalized));
    z = *normalized;
    TRY(temporary_reshape(held, &z, shape));
    if (!options.weight && !options.bias)
        return pass_on(z, out);
    const vkern_operand operands[] = {OF(z), OF(options.weight ? options.weight : options.bias),
                                      OF(options.bias)};
    const char *text = !options.bias    ? "OWN(mul(a,b))"
                       : options.weight ? "OWN(add(mul(a,b),c))"
                                        : "OWN(add(a,b))";
    return vkern_fuse(widening(text, x->dtype).text, operands,
                      options.weight && options.bias ? 3 : 2, out);
}

vkern_status vkern_group_norm(const vkern_array *x, size_t groups,
                              const vkern_group_norm_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(out);
    temporaries held = {0};
    return error_in(__func__,
                    temporaries_release(&held, group_norm(&held, x, groups, options, out)));
}
