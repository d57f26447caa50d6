/* Random permutations and shuffles. shaders/sort/sort_permutation.comp has the method. */
#include "kernels/sort/sort.h"
#include "ops/generator.h"

extern const gpu_shader shader_sort_permutation;

enum { DRAWN_WORDS = 4, WORKGROUP = 128 };

/* The input is the words that decide the order. */
typedef struct permutation_attributes {
    int64_t dtype, count;
} permutation_attributes;

static vkern_status infer_permutation(node *of) {
    const permutation_attributes *own = of->attributes;
    return node_gives(of, 0, (vkern_dtype)own->dtype, &(layout){1, {own->count}, {0}});
}

static void dispatch(const lowering *to, const view *order, const view *result) {
    const uint32_t count = (uint32_t)layout_count(&result->layout);
    const int32_t constants[] = {WORKGROUP, order ? (int32_t)dtype_cells(result->dtype) : 0};
    const gpu_span spans[] = {to->inputs[0].span, order ? order->span : (gpu_span){0},
                              result->span};
    job_dispatch(&to->encoder->job, &(gpu_dispatch){.shader = &shader_sort_permutation,
                                                    .groups = ceil_div(count, WORKGROUP),
                                                    .constants = constants,
                                                    .constant_bytes = sizeof constants,
                                                    .spans = spans,
                                                    .input_count = 2,
                                                    .output_count = 1,
                                                    .arguments = &count,
                                                    .argument_bytes = sizeof count});
}

/* The result is a dense vector of at least 32 bits. Until the end, its memory holds the keys. */
static vkern_status permute(const lowering *to, const view *result) {
    view keys = *result, order;
    keys.dtype = VKERN_U32;
    const int64_t scratch_used = to->encoder->job.scratch_used;
    TRY(encoder_scratch(to->encoder, VKERN_U32, &result->layout, &order));
    dispatch(to, NULL, &keys);
    TRY(sort_along(to->encoder, &keys, 0, false, &keys, &order));
    dispatch(to, &order, result);
    to->encoder->job.scratch_used = scratch_used;
    return VKERN_OK;
}

static vkern_status lower_permutation(const lowering *to) {
    view result = to->outputs[0];
    const bool is_fit = layout_is_dense(&result.layout) && dtype_bytes(result.dtype) >= 4;
    if (!is_fit)
        TRY(encoder_scratch(to->encoder, VKERN_U32, &result.layout, &result));
    TRY(permute(to, &result));
    if (!is_fit)
        map_copy(to->encoder, &result, to->outputs);
    return VKERN_OK;
}

const definition permutation_definition = {
    .name = "permutation", .infer = infer_permutation, .lower = lower_permutation};

/* The caller has checked all, so that a refused call draws nothing. */
static vkern_status permutation(const char *function, vkern_generator *generator, vkern_dtype dtype,
                                int64_t count, vkern_array **out) {
    const permutation_attributes own = {dtype, count};
    vkern_array *words = NULL;
    TRY(vkern_random_bits(generator, VKERN_U32, 1, (size_t[]){count > 0 ? DRAWN_WORDS : 0},
                          &words));
    const vkern_status status = graph_call(
        &(call){function, &permutation_definition, ATTRIBUTES(own), INPUTS(words), .outputs = out});
    vkern_array_release(words);
    return status;
}

static vkern_status check_permutation(const vkern_generator *generator, vkern_dtype dtype,
                                      size_t count, const vkern_array *out) {
    layout shape;
    TRY(layout_from_caller(dtype, 1, &count, &shape));
    if (!dtype_is_integer(dtype))
        return FAIL(VKERN_ERROR_DTYPE, "dtype is %s, and must be an integer type",
                    vkern_dtype_name(dtype));
    if (count > 0 && count - 1 > dtype_most(dtype))
        return FAIL(VKERN_ERROR_OVERFLOW, "%s cannot hold the value %zu", vkern_dtype_name(dtype),
                    count - 1);
    return out ? array_check_output(out, generator->device, dtype, &shape) : VKERN_OK;
}

vkern_status vkern_random_permutation(vkern_generator *generator, vkern_dtype dtype, size_t count,
                                      vkern_array **out) {
    REQUIRE_ARGUMENT(generator);
    REQUIRE_ARGUMENT(out);
    TRY(error_in(__func__, check_permutation(generator, dtype, count, *out)));
    return permutation(__func__, generator, dtype, (int64_t)count, out);
}

static vkern_status shuffle(temporaries *held, vkern_generator *generator, const vkern_array *array,
                            int axis, vkern_array **out) {
    if (array->storage->device != generator->device)
        return FAIL(VKERN_ERROR_ARGUMENT, "array is on another device");
    TRY(layout_find_axis(&array->layout, axis, &axis));
    if (*out)
        TRY(array_check_output(*out, generator->device, array->dtype, &array->layout));
    if (layout_count(&array->layout) == 0)
        return vkern_copy(array, out);
    vkern_array **order = temporary(held);
    TRY(permutation("the order", generator, VKERN_U32, array->layout.shape[axis], order));
    return vkern_gather(array, *order, axis, out);
}

vkern_status vkern_random_shuffle(vkern_generator *generator, const vkern_array *array, int axis,
                                  vkern_array **out) {
    REQUIRE_ARGUMENT(generator);
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    temporaries held = {0};
    return error_in(__func__,
                    temporaries_release(&held, shuffle(&held, generator, array, axis, out)));
}
