/* The gradient of attention's mask, which is that of the scores. It is as large as they are, so
 * they are spelled out here, in the type that sums are taken in. */
#include "ops/attention.h"

#include <math.h>

/* The products of the rows of (..., heads, queries, columns) with those of (..., shared, keys,
 * columns). The queries of a group of heads are the rows of one matrix. */
static vkern_status multiply_rows(temporaries *held, const vkern_array *of_queries,
                                  const vkern_array *of_keys, double scale,
                                  const vkern_array **product) {
    const layout heads = with_heads(of_queries->layout);
    const layout shared = with_heads(of_keys->layout);
    layout grouped = heads;
    int64_t *rows = &grouped.shape[grouped.ndim - 3];
    rows[1] *= rows[0] / shared.shape[shared.ndim - 3];
    rows[0] = shared.shape[shared.ndim - 3];
    TRY(temporary_reshape(held, &of_queries, &grouped));
    vkern_matmul_options options = VKERN_MATMUL_OPTIONS_INIT;
    options.alpha = scale;
    options.transpose_b = 1;
    options.out_dtype = dtype_widened(of_keys->dtype);
    vkern_array **made = temporary(held);
    TRY(vkern_matmul(of_queries, of_keys, &options, made));
    layout parted = (*made)->layout;
    memcpy(&parted.shape[parted.ndim - 3], &heads.shape[heads.ndim - 3], sizeof(int64_t[2]));
    *product = *made;
    return temporary_reshape(held, product, &parted);
}

/* Makes -inf of the scores of the keys that `causal` and the lengths hide, whatever those hold. */
static vkern_status hide_keys(temporaries *held, bool is_causal, const vkern_array *lengths,
                              const vkern_array **scores) {
    if (!is_causal && !lengths)
        return VKERN_OK;
    const layout *shape = &(*scores)->layout;
    const int64_t queries = shape->shape[shape->ndim - 2], keys = shape->shape[shape->ndim - 1];
    vkern_device *device = (*scores)->storage->device;
    vkern_array **places = temporary(held), **later = temporary(held), **seen = temporary(held);
    TRY(vkern_arange(device, VKERN_I32, (size_t)keys, vkern_of_integer(0), vkern_of_integer(1),
                     places));
    /* Under `causal`, each later query hides one more key. */
    TRY(vkern_arange(device, VKERN_I32, (size_t)queries,
                     vkern_of_integer(is_causal * (queries - 1)), vkern_of_integer(-is_causal),
                     later));
    const vkern_array *hidden = *later;
    TRY(temporary_reshape(held, &hidden, &(layout){2, {queries, 1}, {0}}));
    if (lengths) {
        layout each = lengths->layout;
        for (int axis = 0; axis < 3; axis++)
            each = layout_with_unit_axis(each, 0);
        TRY(temporary_view(held, &lengths, 0, &each));
    }
    TRY(vkern_fuse(lengths ? "where(lt(add(b,c),d),a,s0)" : "where(lt(add(b,c),s1),a,s0)",
                   OPERANDS(OF(*scores), OF(*places), OF(hidden), REAL(-INFINITY),
                            lengths ? OF(lengths) : vkern_of_integer(keys)),
                   seen));
    *scores = *seen;
    return VKERN_OK;
}

static vkern_status derive_mask(temporaries *held, pass *pass, const vkern_array *deltas) {
    const attention_attributes *own = pass->attributes;
    const edge *inputs = pass->inputs;
    const vkern_array *scores = NULL, *of_weights = NULL;
    TRY(multiply_rows(held, kept(&inputs[ATTENTION_Q]), kept(&inputs[ATTENTION_K]), own->scale,
                      &scores));
    vkern_array **masked = temporary(held), **weights = temporary(held), **part = temporary(held);
    TRY(vkern_add(scores, kept(&inputs[ATTENTION_MASK]), masked));
    scores = *masked;
    TRY(hide_keys(held, own->is_causal, kept(&inputs[ATTENTION_LENGTHS]), &scores));
    TRY(vkern_softmax(scores, NULL, weights));
    TRY(multiply_rows(held, pass->gradient, kept(&inputs[ATTENTION_V]), 1, &of_weights));
    /* A hidden value may be NaN, and so are the weights of a query that sees no key. */
    TRY(vkern_fuse(
        "where(eq(a,s0),s1,mul(b,sub(c,d)))",
        OPERANDS(OF(scores), OF(*weights), OF(of_weights), OF(deltas), REAL(-INFINITY), REAL(0)),
        part));
    return pass_give(pass, &inputs[ATTENTION_MASK], *part);
}

vkern_status attention_derive_mask(pass *pass, const vkern_array *deltas) {
    if (!pass_wants(pass, &pass->inputs[ATTENTION_MASK]))
        return VKERN_OK;
    temporaries held = {0};
    return error_in("the gradient of attention's mask",
                    temporaries_release(&held, derive_mask(&held, pass, deltas)));
}
