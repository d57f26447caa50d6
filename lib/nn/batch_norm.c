/* Batch norm, as fused chains and reductions. */
#include "graph/temporaries.h"

#include "base/sized.h"
#include "kernels/reduce/reduce.h"
#include "ops/recipe.h"
#include <math.h>

enum { MEAN, VARIANCE, WEIGHT, BIAS, PER_CHANNEL };

/* Leaves views that broadcast along the channels of x. */
static vkern_status take_per_channel(temporaries *held, const vkern_array *x,
                                     const vkern_array *given[PER_CHANNEL]) {
    static const char *const names[] = {"mean", "variance", "weight", "bias"};
    const layout *of = &x->view.layout;
    if (of->ndim < 2)
        return FAIL(VKERN_ERROR_SHAPE, "x has shape %s, and must be (N, C, ...)",
                    text_of_shape(of).text);
    for (int i = 0; i < PER_CHANNEL; i++) {
        if (!given[i])
            continue;
        layout along = given[i]->view.layout;
        TRY(array_check_floating(names[i], given[i]));
        if (along.ndim != 1 || along.shape[0] != of->shape[1] ||
            given[i]->storage->device != x->storage->device)
            return FAIL(VKERN_ERROR_SHAPE,
                        "%s has shape %s, and must be on the device of x with an element for each "
                        "channel of its shape %s",
                        names[i], text_of_shape(&along).text, text_of_shape(of).text);
        while (along.ndim < of->ndim)
            along = layout_with_unit_axis(along, along.ndim == 1 ? 1 : 0);
        TRY(temporary_view(held, &given[i], 0, &along));
    }
    return VKERN_OK;
}

/* a is x, b the mean, and `factor` gives 1 / spread in terms of c. */
static short_text formula_of(const char *factor, const vkern_array *x,
                             const vkern_array *const with[PER_CHANNEL], vkern_operand *operands,
                             size_t *count) {
    operands[(*count)++] = OF(x);
    for (int i = 0; i < PER_CHANNEL; i++)
        if (with[i])
            operands[(*count)++] = OF(with[i]);
    char text[128] = "";
    text_append(text, sizeof text, "%s/mul(sub(WIDE(a),b),%s)/OWN(%s)", factor,
                with[WEIGHT] ? "mul(t0,d)" : "t0",
                !with[BIAS]    ? "t1"
                : with[WEIGHT] ? "add(t1,e)"
                               : "add(t1,d)");
    return widening(text, x->view.dtype);
}

static vkern_status infer(const vkern_array *x, const vkern_array *const given[PER_CHANNEL],
                          double epsilon, vkern_array **out) {
    vkern_operand operands[2 + PER_CHANNEL] = {REAL(epsilon)};
    size_t count = 1;
    const short_text factor = widening(
        "rsqrt(add(WIDE(c),s0))", vkern_dtype_promote(x->view.dtype, given[VARIANCE]->view.dtype));
    const short_text formula = formula_of(factor.text, x, given, operands, &count);
    return vkern_fuse(formula.text, operands, count, out);
}

typedef struct statistics {
    vkern_array **mean, **spread, **factor;
} statistics;

/* The spread is in range wherever x is, and its square may not be. */
static vkern_status measure(const vkern_array *x, double epsilon, const statistics *batch) {
    const vkern_reduce_options others = reducing_to_channels(x->view.layout.ndim);
    TRY(vkern_fuse_reduce(widening("WIDE(a)", x->view.dtype).text, OPERANDS(OF(x)), VKERN_MEAN,
                          &others, batch->mean));
    TRY(reduce_spread_around(x, *batch->mean, &others, batch->spread));
    return vkern_fuse("reciprocal(hypot(a,s0))", OPERANDS(OF(*batch->spread), REAL(sqrt(epsilon))),
                      batch->factor);
}

static vkern_status add_store(encoder *encoder, const char *text, const vkern_operand *operands,
                              size_t count, vkern_array **out) {
    chain chain;
    chain_begin(&chain);
    term terms[RECIPE_MAX_OPERANDS];
    for (size_t i = 0; i < count; i++)
        terms[i] = chain_operand(&chain, &operands[i]);
    const term result =
        recipe_apply(&(recipe){.text = text, .operands = operands, .count = count}, &chain, terms);
    TRY(chain.builder.status);
    return recipe_store(encoder, &chain, result, NULL, out);
}

/* `share` gives the batch's share of the new value, from b. */
static vkern_status move_toward(encoder *encoder, const char *share, const vkern_operand *operands,
                                size_t count) {
    vkern_array *running = (vkern_array *)operands[0].array;
    char text[128] = "";
    text_append(text, sizeof text, "OWN(add(mul(WIDE(a),s0),%s))", share);
    return add_store(encoder, widening(text, running->view.dtype).text, operands, count, &running);
}

static vkern_status add_writes(encoder *encoder, const vkern_array *x,
                               const vkern_array *const given[PER_CHANNEL], const statistics *batch,
                               double momentum, double count, vkern_array **out) {
    const vkern_operand kept = REAL(1 - momentum);
    TRY(move_toward(encoder, "mul(b,s1)",
                    OPERANDS(OF(given[MEAN]), OF(*batch->mean), kept, REAL(momentum))));
    TRY(move_toward(encoder, "mul(mul(b,s1),b)",
                    OPERANDS(OF(given[VARIANCE]), OF(*batch->spread), kept,
                             REAL(momentum * count / (count - 1)))));
    const vkern_array *with[] = {*batch->mean, *batch->factor, given[WEIGHT], given[BIAS]};
    vkern_operand operands[1 + PER_CHANNEL];
    size_t operand_count = 0;
    const short_text formula = formula_of("c", x, with, operands, &operand_count);
    return add_store(encoder, formula.text, operands, operand_count, out);
}

static vkern_status train(const vkern_array *x, const vkern_array *const given[PER_CHANNEL],
                          const vkern_batch_norm_options *options, double count,
                          const statistics *batch, vkern_array **out) {
    TRY(measure(x, options->epsilon, batch));
    /* One job, so that a failure leaves the running values and the output alone. */
    encoder call;
    call_begin(&call, x->storage->device);
    return call_end(&call, "normalizing",
                    add_writes(&call, x, given, batch, options->momentum, count, out));
}

static vkern_status batch_norm(temporaries *held, const vkern_array *x,
                               const vkern_array *given[PER_CHANNEL],
                               const vkern_batch_norm_options *options, vkern_array **out) {
    TRY(array_check_floating("x", x));
    TRY(check_real("epsilon", options->epsilon, 0, INFINITY));
    TRY(check_real("momentum", options->momentum, 0, 1));
    TRY(take_per_channel(held, x, given));
    if (!options->training)
        return infer(x, given, options->epsilon, out);
    const layout *of = &x->view.layout;
    const double count = (double)layout_count(of) / (double)of->shape[1];
    if (!(count > 1))
        return FAIL(VKERN_ERROR_SHAPE,
                    "training needs several values for each channel, and x has shape %s",
                    text_of_shape(of).text);
    if (*out)
        TRY(array_check_output(*out, x->storage->device, x->view.dtype, of));
    /* The tape hears of it as one call, whose derivative takes far fewer passes than its parts'. */
    statistics batch;
    batch.mean = temporary(held);
    batch.spread = temporary(held);
    batch.factor = temporary(held);
    vkern_tape_pause();
    const vkern_status status = train(x, given, options, count, &batch, out);
    vkern_tape_resume();
    TRY(status);
    observe_whole(
        *out, &(operation){.kind = OPERATION_BATCH_NORM,
                           .function = "vkern_batch_norm",
                           .inputs = {x, *batch.mean, *batch.factor, given[WEIGHT], given[BIAS]}});
    return VKERN_OK;
}

vkern_status vkern_batch_norm(const vkern_array *x, vkern_array *mean, vkern_array *variance,
                              const vkern_batch_norm_options *options, vkern_array **out) {
    REQUIRE_ARGUMENT(x);
    REQUIRE_ARGUMENT(mean);
    REQUIRE_ARGUMENT(variance);
    REQUIRE_ARGUMENT(out);
    vkern_batch_norm_options chosen = VKERN_BATCH_NORM_OPTIONS_INIT;
    TRY(error_in(__func__, sized_read("options", options,
                                      SIZE_THROUGH(vkern_batch_norm_options, training), &chosen)));
    const vkern_array *given[] = {mean, variance, chosen.weight, chosen.bias};
    temporaries held = {0};
    return error_in(__func__,
                    temporaries_release(&held, batch_norm(&held, x, given, &chosen, out)));
}
