/* Sorting. The attributes are the public options. */
#include "kernels/sort/sort.h"
#include "ops/indices.h"

static vkern_status infer_sort(node *of) {
    vkern_sort_options *own = of->attributes;
    const vkern_array *keys = node_input(of, 0);
    TRY(sort_check_dtype(keys->dtype));
    TRY(layout_find_axis(&keys->layout, own->axis, &own->axis));
    return node_gives(of, 0, of->definition == &sort_definition ? keys->dtype : VKERN_I64,
                      &keys->layout);
}

static vkern_status lower_sort(const lowering *to) {
    const vkern_sort_options *own = to->attributes;
    const bool gives_keys = to->node->definition == &sort_definition;
    return sort_along(to->encoder, to->inputs, own->axis, own->descending,
                      gives_keys ? to->outputs : NULL, gives_keys ? NULL : to->outputs);
}

static vkern_status derive_sort(pass *pass) {
    const vkern_sort_options *own = pass->attributes;
    const vkern_array *positions = NULL;
    vkern_array **order = temporary(&pass->held), **origins = temporary(&pass->held);
    TRY(number_values(pass, &positions));
    TRY(vkern_argsort(kept(pass->inputs), own, order));
    TRY(vkern_gather_along(positions, *order, own->axis, origins));
    return give_by_origin(pass, *origins);
}

const definition sort_definition = {.name = "sort",
                                    .infer = infer_sort,
                                    .lower = lower_sort,
                                    .gradient = derive_sort,
                                    .keeps = KEEPS_FIRST};
const definition argsort_definition = {.name = "argsort", .infer = infer_sort, .lower = lower_sort};

static vkern_status sort(const char *function, const definition *kind, const vkern_array *array,
                         const vkern_sort_options *options, vkern_array **out) {
    vkern_sort_options own = VKERN_SORT_OPTIONS_INIT;
    TRY(error_in(function, sized_read("options", options,
                                      SIZE_THROUGH(vkern_sort_options, descending), &own)));
    return graph_call(&(call){function, kind, ATTRIBUTES(own), INPUTS(array), .outputs = out});
}

vkern_status vkern_sort(const vkern_array *array, const vkern_sort_options *options,
                        vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    return sort(__func__, &sort_definition, array, options, out);
}

vkern_status vkern_argsort(const vkern_array *array, const vkern_sort_options *options,
                           vkern_array **out) {
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    return sort(__func__, &argsort_definition, array, options, out);
}
