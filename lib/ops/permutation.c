/* Random permutations and shuffles. shaders/sort/sort_permutation.comp has the method. */
#include "kernels/sort/sort.h"

#include "base/numbers.h"
#include "kernels/index/index.h"
#include "kernels/map/map.h"
#include "kernels/random/random.h"
#include <vkern/sort.h>

extern const gpu_shader shader_sort_permutation;

enum { DRAWN_WORDS = 4, WORKGROUP = 128 };

/* A call whose job reads words that are drawn only once nothing else can refuse it. */
typedef struct drawing {
    encoder call;
    vkern_generator *generator;
    vkern_array *words; /* NULL if there is nothing to permute */
    vkern_array *order; /* a shuffle's, which would not fit in scratch memory beside a long sort */
} drawing;

static void dispatch(drawing *drawing, const view *order, const view *result) {
    const uint32_t count = (uint32_t)layout_count(&result->layout);
    const int32_t constants[] = {WORKGROUP, order ? (int32_t)dtype_cells(result->dtype) : 0};
    job_dispatch(&drawing->call.job,
                 &(gpu_dispatch){
                     .shader = &shader_sort_permutation,
                     .groups = ceil_div(count, WORKGROUP),
                     .constants = constants,
                     .constant_bytes = sizeof constants,
                     .spans = (gpu_span[]){drawing->words->view.span,
                                           order ? order->span : (gpu_span){0}, result->span},
                     .input_count = 2,
                     .output_count = 1,
                     .arguments = &count,
                     .argument_bytes = sizeof count,
                 });
}

/* The result is a dense vector. Until the end, its memory holds the keys. Later steps may use the
 * same scratch memory, since barriers follow addresses. */
static vkern_status permute(drawing *drawing, const view *result) {
    encoder *encoder = &drawing->call;
    const layout words = layout_dense(1, (int64_t[]){DRAWN_WORDS});
    TRY(array_allocate(encoder->device, VKERN_U32, &words, &drawing->words));
    view keys = *result, order;
    keys.dtype = VKERN_U32;
    const int64_t scratch_used = encoder->job.scratch_used;
    TRY(encoder_scratch(encoder, VKERN_U32, &result->layout, &order));
    dispatch(drawing, NULL, &keys);
    TRY(sort_along(encoder, &keys, 0, false, &keys, &order));
    dispatch(drawing, &order, result);
    encoder->job.scratch_used = scratch_used;
    return VKERN_OK;
}

/* The job's pipelines and its memory are had first, so that a refused call draws nothing. */
static vkern_status draw_words(drawing *drawing) {
    gpu *gpu = drawing->call.device->gpu;
    gpu_buffer scratch;
    TRY(gpu_compile(gpu, &drawing->call.job));
    TRY(gpu_allocate(gpu, drawing->call.job.scratch_bytes, &scratch));
    const vkern_status status = vkern_random_bits(drawing->generator, VKERN_U32, 1,
                                                  (size_t[]){DRAWN_WORDS}, &drawing->words);
    gpu_free(gpu, &scratch);
    return status;
}

static vkern_status finish(drawing *drawing, const char *function, vkern_status status) {
    if (status == VKERN_OK && drawing->words)
        status = draw_words(drawing);
    status = call_end(&drawing->call, function, status);
    vkern_array_release(drawing->words);
    vkern_array_release(drawing->order);
    return status;
}

static vkern_status permutation(drawing *drawing, vkern_dtype dtype, size_t count,
                                vkern_array **out) {
    layout shape;
    view result;
    TRY(layout_from_caller(dtype, 1, &count, &shape));
    if (!dtype_is_integer(dtype))
        return FAIL(VKERN_ERROR_DTYPE, "dtype is %s, and must be an integer type",
                    vkern_dtype_name(dtype));
    if (count > 0 && count - 1 > dtype_most(dtype))
        return FAIL(VKERN_ERROR_OVERFLOW, "%s cannot hold the value %zu", vkern_dtype_name(dtype),
                    count - 1);
    TRY(call_output(&drawing->call, dtype, &shape, out, &result));
    if (count == 0)
        return VKERN_OK;
    if (layout_is_dense(&result.layout) && dtype_computed(dtype) == dtype)
        return permute(drawing, &result);
    /* encoder_redirect would add its copy after the draw, and that could still be refused. */
    view dense;
    TRY(encoder_scratch(&drawing->call, dtype_computed(dtype), &shape, &dense));
    TRY(permute(drawing, &dense));
    map_copy(&drawing->call, &dense, &result);
    return VKERN_OK;
}

vkern_status vkern_random_permutation(vkern_generator *generator, vkern_dtype dtype, size_t count,
                                      vkern_array **out) {
    REQUIRE_ARGUMENT(generator);
    REQUIRE_ARGUMENT(out);
    drawing drawing = {.generator = generator};
    call_begin(&drawing.call, generator->device);
    return finish(&drawing, __func__, permutation(&drawing, dtype, count, out));
}

static vkern_status shuffle(drawing *drawing, const vkern_array *array, int wanted,
                            vkern_array **out) {
    encoder *encoder = &drawing->call;
    const layout *shape = &array->view.layout;
    view views[INDEX_OPERANDS] = {[INDEX_TABLE] = array->view};
    int axis = 0;
    TRY(call_check_input(encoder, "array", array, array->view.dtype));
    TRY(layout_find_axis(shape, wanted, &axis));
    TRY(call_output(encoder, array->view.dtype, shape, out, &views[INDEX_ELEMENTS]));
    if (layout_count(shape) == 0)
        return VKERN_OK;
    const layout along = layout_dense(1, &shape->shape[axis]);
    TRY(array_allocate(encoder->device, VKERN_U32, &along, &drawing->order));
    TRY(permute(drawing, &drawing->order->view));
    if (views_may_overlap(&array->view, &views[INDEX_ELEMENTS]))
        TRY(encoder_pack(encoder, &views[INDEX_TABLE]));
    views[INDEX_INDICES] = indices_along(&drawing->order->view, shape, axis);
    index_gather(encoder, views, axis);
    return VKERN_OK;
}

vkern_status vkern_random_shuffle(vkern_generator *generator, const vkern_array *array, int axis,
                                  vkern_array **out) {
    REQUIRE_ARGUMENT(generator);
    REQUIRE_ARGUMENT(array);
    REQUIRE_ARGUMENT(out);
    drawing drawing = {.generator = generator};
    call_begin(&drawing.call, generator->device);
    return finish(&drawing, __func__, shuffle(&drawing, array, axis, out));
}
