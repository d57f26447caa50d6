/* Losses and penalties. */
#include "nn/losses.h"

#include <math.h>

static vkern_status check_targets(const vkern_array *predictions, const vkern_array *targets,
                                  bool are_labels) {
    layout shape = predictions->layout;
    shape.ndim -= are_labels;
    if (!layout_same_shape(&targets->layout, &shape))
        return FAIL(VKERN_ERROR_SHAPE,
                    "predictions have shape %s, so %s must have shape %s, not %s",
                    text_of_shape(&predictions->layout).text, are_labels ? "labels" : "targets",
                    text_of_shape(&shape).text, text_of_shape(&targets->layout).text);
    if (dtype_is_complex(targets->dtype))
        return FAIL(VKERN_ERROR_DTYPE, "targets cannot be complex");
    return VKERN_OK;
}

vkern_status sum_rows(const char *text, const vkern_operand *operands, size_t count,
                      vkern_loss_reduction reduction, vkern_array **out) {
    const vkern_array *rows = operands[0].array;
    const vkern_reduce_options last = reducing(1U << (rows->layout.ndim - 1), false);
    const bool is_undefined = vkern_array_count(rows) == 0 && reduction == VKERN_LOSS_MEAN;
    return vkern_fuse_reduce(text, operands, count, is_undefined ? VKERN_MEAN : VKERN_SUM,
                             reduction == VKERN_LOSS_EACH ? &last : NULL, out);
}

/* A class without weight adds nothing, even if its logarithm is -inf. */
static vkern_status cross_entropy(temporaries *held, bool of_logits, const vkern_array *predictions,
                                  const vkern_array *targets, const vkern_loss_options *options,
                                  vkern_array **out) {
    const int ndim = predictions->layout.ndim;
    if (ndim == 0 || predictions->shape[ndim - 1] == 0)
        return FAIL(VKERN_ERROR_SHAPE, "predictions need a last axis that holds the classes");
    const bool are_labels = dtype_is_integer(targets->dtype);
    if (!are_labels && targets->layout.ndim == ndim - 1)
        return FAIL(VKERN_ERROR_SHAPE,
                    "targets have shape %s and type %s; labels must be integers, and probabilities "
                    "must have shape %s",
                    text_of_shape(&targets->layout).text, vkern_dtype_name(targets->dtype),
                    text_of_shape(&predictions->layout).text);
    TRY(check_targets(predictions, targets, are_labels));
    if (are_labels)
        return loss_of_labels(held, of_logits, predictions, targets, options, out);
    vkern_array **logarithms = temporary(held);
    TRY(temporary_cast(held, &targets, predictions->dtype));
    if (of_logits)
        TRY(vkern_log_softmax(predictions, NULL, logarithms));
    const double rows =
        (double)vkern_array_count(predictions) / (double)predictions->shape[ndim - 1];
    const vkern_operand operands[] = {
        OF(of_logits ? *logarithms : predictions), OF(targets), REAL(1),
        REAL(options->reduction == VKERN_LOSS_MEAN ? -1 / rows : -1), REAL(options->epsilon)};
    return sum_rows(of_logits ? "mul(mul(b,where(and(not(b),isinf(a)),s0,a)),s1)"
                              : "add(a,s2)/mul(mul(b,log(where(or(b,t0),t0,s0))),s1)",
                    operands, COUNT_OF(operands) - of_logits, options->reduction, out);
}

static vkern_status distance(temporaries *held, bool is_huber, const vkern_array *predictions,
                             const vkern_array *targets, const vkern_loss_options *options,
                             vkern_array **out) {
    TRY(check_targets(predictions, targets, false));
    TRY(temporary_cast(held, &targets, predictions->dtype));
    const char *text =
        is_huber ? "abs(sub(a,b))/minimum(t0,s0)/mul(t1,sub(t0,mul(t1,s1)))" : "square(sub(a,b))";
    const vkern_operand operands[] = {OF(predictions), OF(targets), REAL(options->delta),
                                      REAL(0.5)};
    const size_t count = is_huber ? 4 : 2;
    if (options->reduction == VKERN_LOSS_EACH)
        return vkern_fuse(text, operands, count, out);
    return vkern_fuse_reduce(text, operands, count,
                             options->reduction == VKERN_LOSS_MEAN ? VKERN_MEAN : VKERN_SUM, NULL,
                             out);
}

static vkern_status loss(temporaries *held, vkern_loss_kind kind, const vkern_array *predictions,
                         const vkern_array *targets, const vkern_loss_options *given,
                         vkern_array **out) {
    vkern_loss_options options = VKERN_LOSS_OPTIONS_INIT;
    TRY(sized_read("options", given, SIZE_THROUGH(vkern_loss_options, delta), &options));
    if ((unsigned)kind > VKERN_LOSS_HUBER || (unsigned)options.reduction > VKERN_LOSS_EACH)
        return FAIL(VKERN_ERROR_ARGUMENT, "kind %d or reduction %d is not one of a loss", (int)kind,
                    (int)options.reduction);
    TRY(check_real("epsilon", options.epsilon, 0, INFINITY));
    TRY(check_real("delta", options.delta, 0, INFINITY));
    TRY(array_check_floating("predictions", predictions));
    /* Logits with labels are read as they are, since a tape would keep a wider copy. */
    if (kind != VKERN_LOSS_SOFTMAX_CROSS_ENTROPY || !dtype_is_integer(targets->dtype))
        TRY(temporary_cast(held, &predictions, dtype_widened(predictions->dtype)));
    return kind >= VKERN_LOSS_MSE
               ? distance(held, kind == VKERN_LOSS_HUBER, predictions, targets, &options, out)
               : cross_entropy(held, kind == VKERN_LOSS_SOFTMAX_CROSS_ENTROPY, predictions, targets,
                               &options, out);
}

vkern_status vkern_loss(vkern_loss_kind kind, const vkern_array *predictions,
                        const vkern_array *targets, const vkern_loss_options *options,
                        vkern_array **out) {
    REQUIRE_ARGUMENT(predictions);
    REQUIRE_ARGUMENT(targets);
    REQUIRE_ARGUMENT(out);
    temporaries held = {0};
    return error_in(__func__, temporaries_release(
                                  &held, loss(&held, kind, predictions, targets, options, out)));
}

vkern_status vkern_penalty(const vkern_array *w, double l1, double l2, vkern_array **out) {
    REQUIRE_ARGUMENT(w);
    REQUIRE_ARGUMENT(out);
    TRY(error_in(__func__, array_check_floating("w", w)));
    TRY(error_in(__func__, check_real("l1", l1, 0, INFINITY)));
    TRY(error_in(__func__, check_real("l2", l2, 0, INFINITY)));
    /* A square alone may overflow or vanish where its term does not, and must not meet an l2 of 0.
     */
    const short_text term = widening(
        l2 == 0 ? "mul(abs(WIDE(a)),s0)" : "abs(WIDE(a))/mul(t0,add(mul(t0,s1),s0))", w->dtype);
    const vkern_operand operands[] = {OF(w), REAL(l1), REAL(l2)};
    return error_in(__func__, vkern_fuse_reduce(term.text, operands, COUNT_OF(operands) - (l2 == 0),
                                                VKERN_SUM, NULL, out));
}
