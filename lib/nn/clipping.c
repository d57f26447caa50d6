/* Clipping by norm as a function. An optimizer's own clipping is a part of its step. */
#include "kernels/optimizer/control.h"
#include "ops/definitions.h"

static vkern_status infer_global_norm(node *of) {
    vkern_dtype dtype = VKERN_F32;
    for (size_t i = 0; i < of->input_count; i++) {
        TRY(array_check_floating("a gradient", node_input(of, i)));
        dtype = node_input(of, i)->dtype == VKERN_F64 ? VKERN_F64 : dtype;
    }
    return node_gives(of, 0, dtype, &(layout){0});
}

static vkern_status lower_global_norm(const lowering *to) {
    return global_norm(to->encoder, to->inputs, to->node->input_count, to->outputs);
}

const definition global_norm_definition = {.name = "global_norm",
                                           .input_names = {"gradients"},
                                           .lists_inputs = true,
                                           .infer = infer_global_norm,
                                           .lower = lower_global_norm};

static uint64_t writes_since_tie(const vkern_array *of) {
    return of->storage->writes - of->storage->writes_before_tie;
}

/* A loop that changes each gradient in place leaves them tied, and a change to only one does not.
 */
static bool are_of_one_weight(const vkern_array *a, const vkern_array *b) {
    if (a->storage == b->storage)
        return arrays_are_same(a, b);
    return a->storage->tie && a->storage->tie == b->storage->tie && a->offset == b->offset &&
           writes_since_tie(a) == writes_since_tie(b) && layouts_lie_alike(&a->layout, &b->layout);
}

static vkern_status find_norm(const vkern_array *const *gradients, size_t count,
                              vkern_array **norm) {
    for (size_t i = 0; i < count; i++)
        if (!gradients[i])
            return FAIL(VKERN_ERROR_ARGUMENT, "gradients[%zu] is NULL", i);
    const vkern_array **distinct = calloc(count, sizeof(vkern_array *));
    if (!distinct)
        return FAIL_HOST_MEMORY();
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_new = true;
        for (size_t earlier = 0; is_new && earlier < found; earlier++)
            is_new = !are_of_one_weight(distinct[earlier], gradients[i]);
        if (is_new)
            distinct[found++] = gradients[i];
    }
    const vkern_status status =
        graph_call(&(call){"global norm", &global_norm_definition, .inputs = distinct,
                           .input_count = found, .outputs = norm});
    free(distinct);
    return status;
}

/* The norm is the last that it makes. */
static vkern_status clip(const vkern_array *const *gradients, size_t count, double max_norm,
                         vkern_array **made) {
    TRY(find_norm(gradients, count, &made[count]));
    vkern_array *factor = NULL;
    vkern_status status = vkern_fuse(
        "minimum(div(s0,add(a,s1)),s2)",
        OPERANDS(OF(made[count]), REAL(max_norm), REAL(CLIPPING_EPSILON), REAL(1)), &factor);
    for (size_t i = 0; i < count && status == VKERN_OK; i++)
        status = vkern_fuse(widening("OWN(mul(a,b))", gradients[i]->dtype).text,
                            OPERANDS(OF(gradients[i]), OF(factor)), &made[i]);
    vkern_array_release(factor);
    return status;
}

vkern_status vkern_clip_by_norm(const vkern_array *const *gradients, size_t count, double max_norm,
                                vkern_array **clipped, vkern_array **norm) {
    REQUIRE_ARGUMENT(gradients);
    REQUIRE_ARGUMENT(clipped);
    if (count == 0 || !(max_norm > 0))
        return count ? FAIL(VKERN_ERROR_ARGUMENT, "%s: max_norm is %g, and must be positive",
                            __func__, max_norm)
                     : FAIL(VKERN_ERROR_ARGUMENT, "%s: there are no gradients", __func__);
    vkern_array **made = calloc(count + 1, sizeof(vkern_array *));
    if (!made)
        return FAIL_HOST_MEMORY();
    const vkern_status status = clip(gradients, count, max_norm, made);
    for (size_t i = 0; i <= count; i++)
        if (status == VKERN_OK && (i < count || norm))
            *(i < count ? &clipped[i] : norm) = made[i];
        else
            vkern_array_release(made[i]);
    free(made);
    return error_in(__func__, status);
}
