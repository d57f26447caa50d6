/* Batch norm, as fused chains and reductions. */
#include "ops/reduce.h"

#include "nn/channels.h"
#include <math.h>

enum { MEAN, VARIANCE, WEIGHT, BIAS, PER_CHANNEL };

/* a is x, b the mean, and `factor` gives 1 / spread in terms of c. The weight and the bias follow.
 */
static short_text formula_of(const char *factor, vkern_dtype dtype, bool has_weight,
                             bool has_bias) {
    char text[128] = "";
    text_append(text, sizeof text, "%s/mul(sub(WIDE(a),b),%s)/OWN(%s)", factor,
                has_weight ? "mul(t0,d)" : "t0",
                !has_bias    ? "t1"
                : has_weight ? "add(t1,e)"
                             : "add(t1,d)");
    return widening(text, dtype);
}

static vkern_status evaluate(const vkern_array *x, const vkern_array *const given[PER_CHANNEL],
                             double epsilon, vkern_array **out) {
    vkern_operand operands[2 + PER_CHANNEL] = {REAL(epsilon), OF(x)};
    size_t count = 2;
    for (int i = 0; i < PER_CHANNEL; i++)
        if (given[i])
            operands[count++] = OF(given[i]);
    const short_text factor =
        widening("rsqrt(add(WIDE(c),s0))", vkern_dtype_promote(x->dtype, given[VARIANCE]->dtype));
    const short_text formula = formula_of(factor.text, x->dtype, given[WEIGHT], given[BIAS]);
    return vkern_fuse(formula.text, operands, count, out);
}

typedef struct statistics {
    vkern_array **mean, **spread, **factor;
} statistics;

/* The spread is in range wherever x is, and its square may not be. */
static vkern_status measure(const vkern_array *x, double epsilon, const statistics *batch) {
    const vkern_reduce_options others = reducing_to_channels(x->layout.ndim);
    TRY(vkern_fuse_reduce(widening("WIDE(a)", x->dtype).text, OPERANDS(OF(x)), VKERN_MEAN, &others,
                          batch->mean));
    TRY(reduce_spread_around(x, *batch->mean, &others, batch->spread));
    return vkern_fuse("reciprocal(hypot(a,s0))", OPERANDS(OF(*batch->spread), REAL(sqrt(epsilon))),
                      batch->factor);
}

/* In training it is one node, whose derivative takes far fewer passes than its parts', and whose
 * failure leaves the running values alone. Those are its second and third outputs. */
enum { TRAINED_X, TRAINED_MEAN, TRAINED_FACTOR, TRAINED_WEIGHT, TRAINED_BIAS, TRAINED_SPREAD };

typedef struct training {
    double momentum, count;
} training;

static vkern_status infer_batch_norm(node *of) {
    for (size_t i = 0; i < of->output_count; i++) {
        const vkern_array *like = i == 0 ? node_input(of, TRAINED_X) : &of->outputs[i].array;
        TRY(node_gives(of, i, like->dtype, &like->layout));
        of->outputs[i].is_constant = i > 0;
    }
    return VKERN_OK;
}

/* Inputs that are not given are left out. */
static vkern_status store(encoder *encoder, const char *text, const view *inputs, int count,
                          const double *scalars, const view *result) {
    chain chain;
    chain_begin(&chain);
    leaves given = {0};
    for (int i = 0; i < count; i++)
        if (inputs[i].dtype)
            given.inputs[given.input_count++] = chain_input(&chain, &inputs[i]);
    for (; scalars && given.scalar_count < 2; given.scalar_count++)
        given.scalars[given.scalar_count] = term_of_real(scalars[given.scalar_count]);
    return chain_store(encoder, &chain, expression_parse(&chain.builder, text, &given), result);
}

static vkern_status lower_batch_norm(const lowering *to) {
    const training *own = to->attributes;
    const view *inputs = to->inputs, *mean = &to->outputs[1], *variance = &to->outputs[2];
    TRY(store(to->encoder, widening("add(mul(WIDE(a),s0),mul(b,s1))", mean->dtype).text,
              (view[]){*mean, inputs[TRAINED_MEAN]}, 2,
              (double[]){1 - own->momentum, own->momentum}, mean));
    TRY(store(to->encoder, widening("add(mul(WIDE(a),s0),mul(mul(b,s1),b))", variance->dtype).text,
              (view[]){*variance, inputs[TRAINED_SPREAD]}, 2,
              (double[]){1 - own->momentum, own->momentum * own->count / (own->count - 1)},
              variance));
    const short_text formula = formula_of("c", inputs[TRAINED_X].dtype,
                                          inputs[TRAINED_WEIGHT].dtype, inputs[TRAINED_BIAS].dtype);
    return store(to->encoder, formula.text, inputs, TRAINED_SPREAD, NULL, to->outputs);
}

/* As for a layer norm, in two reductions and one chain over the whole of x. */
static vkern_status derive_batch_norm(pass *pass) {
    const edge *inputs = pass->inputs;
    const layout *shape = &inputs[TRAINED_X].array.layout;
    const vkern_reduce_options others = reducing_to_channels(shape->ndim);
    const vkern_operand g = OF(pass->gradient), x = OF(kept(&inputs[TRAINED_X])),
                        mean = OF(kept(&inputs[TRAINED_MEAN]));
    temporaries *held = &pass->held;
    const vkern_array *factor = kept(&inputs[TRAINED_FACTOR]);
    vkern_array **of_bias = temporary(held), **along = temporary(held), **part = temporary(held);
    TRY(vkern_fuse_reduce(widening("WIDE(a)", inputs[TRAINED_X].array.dtype).text, &g, 1, VKERN_SUM,
                          &others, of_bias));
    TRY(vkern_fuse_reduce("mul(a,mul(sub(b,c),d))", OPERANDS(g, x, mean, OF(factor)), VKERN_SUM,
                          &others, along));
    TRY(pass_give(pass, &inputs[TRAINED_BIAS], *of_bias));
    TRY(pass_give(pass, &inputs[TRAINED_WEIGHT], *along));
    if (!pass_wants(pass, &inputs[TRAINED_X]))
        return VKERN_OK;
    vkern_array **slope = temporary(held);
    const vkern_array *scale = factor;
    TRY(vkern_map(VKERN_OP_MUL, OPERANDS(OF(*along), OF(factor)), slope));
    if (kept(&inputs[TRAINED_WEIGHT])) {
        vkern_array **weighted = temporary(held);
        TRY(vkern_map(VKERN_OP_MUL, OPERANDS(OF(factor), OF(kept(&inputs[TRAINED_WEIGHT]))),
                      weighted));
        scale = *weighted;
    }
    const double share = (double)shape->shape[1] / (double)layout_count(shape);
    TRY(vkern_fuse("mul(sub(a,mul(add(mul(sub(b,c),d),e),s0)),f)",
                   OPERANDS(g, x, mean, OF(*slope), OF(*of_bias), OF(scale), REAL(share)), part));
    return pass_give(pass, &inputs[TRAINED_X], *part);
}

const definition batch_norm_definition = {.name = "batch_norm",
                                          .infer = infer_batch_norm,
                                          .lower = lower_batch_norm,
                                          .gradient = derive_batch_norm,
                                          .keeps = KEEPS_FIRST | KEEPS_SECOND | KEEPS_THIRD |
                                                   KEEPS_FOURTH};

static vkern_status batch_norm(temporaries *held, const vkern_array *x,
                               const vkern_array *given[PER_CHANNEL],
                               const vkern_batch_norm_options *options, vkern_array **out) {
    TRY(array_check_floating("x", x));
    TRY(check_real("epsilon", options->epsilon, 0, INFINITY));
    TRY(check_real("momentum", options->momentum, 0, 1));
    static const char *const names[] = {"mean", "variance", "weight", "bias"};
    for (int i = 0; i < PER_CHANNEL; i++)
        TRY(take_per_channel(held, x, names[i], &given[i]));
    if (!options->training)
        return evaluate(x, given, options->epsilon, out);
    const layout *of = &x->layout;
    const double count = (double)layout_count(of) / (double)of->shape[1];
    if (!(count > 1))
        return FAIL(VKERN_ERROR_SHAPE,
                    "training needs several values for each channel, and x has shape %s",
                    text_of_shape(of).text);
    if (*out)
        TRY(array_check_output(*out, x->storage->device, x->dtype, of));
    statistics batch;
    batch.mean = temporary(held);
    batch.spread = temporary(held);
    batch.factor = temporary(held);
    vkern_tape_pause();
    const vkern_status status = measure(x, options->epsilon, &batch);
    vkern_tape_resume();
    TRY(status);
    const training own = {options->momentum, count};
    vkern_array *outputs[] = {*out, (vkern_array *)given[MEAN], (vkern_array *)given[VARIANCE]};
    TRY(graph_call(
        &(call){"batch norm", &batch_norm_definition, ATTRIBUTES(own),
                INPUTS(x, *batch.mean, *batch.factor, given[WEIGHT], given[BIAS], *batch.spread),
                .outputs = outputs, .output_count = 3}));
    *out = outputs[0];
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
