/* Cross entropies whose targets are integer labels. */
#include "nn/losses.h"

#include "ops/indices.h"
#include "ops/norm.h"

extern const gpu_shader shader_labels;

/* Gives each row's class as i32, with a last axis of length 1, and -1 for a row to ignore. */
typedef struct labels_attributes {
    int64_t classes, ignored;
} labels_attributes;

static vkern_status infer_labels(node *of) {
    const layout shape = layout_with_unit_axis(node_input(of, 0)->layout, 0);
    return node_gives(of, 0, VKERN_I32, &shape);
}

static vkern_status lower_labels(const lowering *to) {
    const labels_attributes *own = to->attributes;
    encoder *encoder = to->encoder;
    view given = to->inputs[0];
    const int64_t count = layout_count(&given.layout);
    TRY(encoder_pack_as(encoder, given.dtype, &given));
    const int32_t constants[] = {workgroup_up_to(encoder->info, 256), (int32_t)given.dtype};
    const uint32_t arguments[] = {(uint32_t)count, (uint32_t)own->classes, (uint32_t)own->ignored,
                                  (uint32_t)((uint64_t)own->ignored >> 32)};
    const gpu_span spans[] = {given.span, to->outputs[0].span, SPAN_OF_FAULT_RECORD};
    job_dispatch(&encoder->job, &(gpu_dispatch){.shader = &shader_labels,
                                                .spans = spans,
                                                .input_count = 1,
                                                .output_count = 2,
                                                .groups = ceil_div(count, constants[0]),
                                                .constants = constants,
                                                .constant_bytes = sizeof constants,
                                                .arguments = arguments,
                                                .argument_bytes = sizeof arguments});
    return VKERN_OK;
}

const definition labels_definition = {
    .name = "labels", .traits = TRAIT_MAY_FAULT, .infer = infer_labels, .lower = lower_labels};

/* A tape takes the loss as one node, so that nothing of an ignored row reaches the gradient. Of
 * logits it keeps two numbers for each row, from which the gradient finds the probabilities again.
 * CHOSEN is what the row gives its label: a probability, or for logits its logarithm. */
enum { PREDICTIONS, CHOSEN, CLASSES, COUNT, LOG_SUMS, LOSS_INPUTS };

typedef struct label_loss {
    double epsilon;
} label_loss;

/* A logit's logarithm, with the two columns of the sums. They are taken off in turn, since their
 * own sum would lose the digits of a loss near 0. */
#define LOGARITHM "sub(sub(a,b),c)"

static vkern_status split_log_sums(temporaries *held, const vkern_array *sums,
                                   const vkern_array *columns[2]) {
    layout column = sums->layout;
    column.shape[column.ndim - 1] = 1;
    for (int i = 0; i < 2; i++) {
        columns[i] = sums;
        TRY(temporary_view(held, &columns[i], vkern_array_count(sums) > 0 ? i : 0, &column));
    }
    return VKERN_OK;
}

/* It is one call, so that no cut of the graph can store the probabilities. */
static vkern_status slope_of_logits(pass *pass, const vkern_array *g, const vkern_array *is_label,
                                    vkern_array **part) {
    const vkern_array *logits = kept(&pass->inputs[PREDICTIONS]), *sums[2];
    vkern_array **of_label = temporary(&pass->held);
    TRY(split_log_sums(&pass->held, kept(&pass->inputs[LOG_SUMS]), sums));
    TRY(vkern_map(VKERN_OP_EXPM1, OPERANDS(OF(kept(&pass->inputs[CHOSEN]))), of_label));
    const short_text formula =
        widening("OWN(where(d,mul(where(e,f,exp(" LOGARITHM ")),d),s0))", logits->dtype);
    return vkern_fuse(
        formula.text,
        OPERANDS(OF(logits), OF(sums[0]), OF(sums[1]), OF(g), OF(is_label), OF(*of_label), REAL(0)),
        part);
}

static vkern_status derive_label_loss(pass *pass) {
    const label_loss *own = pass->attributes;
    const edge *inputs = pass->inputs;
    const layout *shape = &inputs[PREDICTIONS].array.layout;
    const vkern_array *g = pass->gradient, *classes = kept(&inputs[CLASSES]);
    const vkern_array *count = kept(&inputs[COUNT]);
    temporaries *held = &pass->held;
    if (g->layout.ndim > 0)
        TRY(temporary_reshape(held, &g, &classes->layout));
    vkern_array **of_row = temporary(held), **numbers = temporary(held);
    vkern_array **is_label = temporary(held), **part = temporary(held);
    const vkern_operand operands[] = {OF(classes), OF(g), vkern_of_integer(0), REAL(0), OF(count)};
    TRY(vkern_fuse(count ? "where(lt(a,s0),s1,div(b,c))" : "where(lt(a,s0),s1,b)", operands,
                   COUNT_OF(operands) - !count, of_row));
    TRY(vkern_arange(g->storage->device, VKERN_I32, (size_t)shape->shape[shape->ndim - 1],
                     vkern_of_integer(0), vkern_of_integer(1), numbers));
    TRY(vkern_map(VKERN_OP_EQ, OPERANDS(OF(classes), OF(*numbers)), is_label));
    if (kept(&inputs[LOG_SUMS]))
        TRY(slope_of_logits(pass, *of_row, *is_label, part));
    else
        TRY(vkern_fuse("where(and(a,b),neg(div(a,add(c,s0))),s1)",
                       OPERANDS(OF(*of_row), OF(*is_label), OF(kept(&inputs[CHOSEN])),
                                REAL(own->epsilon), REAL(0)),
                       part));
    return pass_give(pass, &inputs[PREDICTIONS], *part);
}

static unsigned label_loss_keeps(const node *of) {
    return node_input(of, LOG_SUMS) ? KEEPS_FIRST | 1U << LOG_SUMS : 0;
}

const definition label_loss_definition = {.name = "label_loss",
                                          .gradient = derive_label_loss,
                                          .keeps = KEEPS_SECOND | KEEPS_THIRD | KEEPS_FOURTH,
                                          .also_keeps = label_loss_keeps};

/* Fills in the node's inputs, of which the first is given. */
static vkern_status pick_labels(temporaries *held, bool is_of_logits, const vkern_array **inputs,
                                const vkern_array *labels, const vkern_loss_options *options,
                                vkern_array **out) {
    const vkern_array *scores = inputs[PREDICTIONS];
    vkern_array **classes = temporary(held), **sums = temporary(held);
    vkern_array **picked = temporary(held), **logarithms = temporary(held);
    vkern_array **count = temporary(held);
    const labels_attributes own = {scores->layout.shape[scores->layout.ndim - 1],
                                   options->ignore_index};
    TRY(index_check(labels, own.classes, true));
    TRY(graph_call(&(call){"labels", &labels_definition, scores->storage->device, ATTRIBUTES(own),
                           INPUTS(labels), .outputs = classes}));
    if (is_of_logits)
        TRY(norm_log_sum(scores, sums));
    TRY(vkern_gather_along(scores, *classes, -1, picked));
    if (is_of_logits) {
        const vkern_array *columns[2];
        TRY(split_log_sums(held, *sums, columns));
        TRY(vkern_fuse(LOGARITHM, OPERANDS(OF(*picked), OF(columns[0]), OF(columns[1])),
                       logarithms));
    }
    const vkern_operand zero = vkern_of_integer(0);
    if (options->reduction == VKERN_LOSS_MEAN)
        TRY(vkern_fuse_reduce(widening("WIDE(ge(a,s0))", scores->dtype).text,
                              OPERANDS(OF(*classes), zero), VKERN_SUM, NULL, count));
    inputs[CHOSEN] = is_of_logits ? *logarithms : *picked;
    inputs[CLASSES] = *classes;
    inputs[COUNT] = *count;
    inputs[LOG_SUMS] = *sums;

    vkern_operand operands[5] = {OF(inputs[CHOSEN]), OF(*classes), zero};
    size_t given = 3;
    if (!is_of_logits)
        operands[given++] = REAL(options->epsilon);
    if (*count)
        operands[given++] = OF(*count);
    char text[96] = "";
    text_append(text, sizeof text, "where(lt(b,s0),s0,sub(s0,%s))%s",
                is_of_logits ? "a" : "log(add(a,s1))", *count ? "/div(t0,c)" : "");
    return sum_rows(text, operands, given, options->reduction, out);
}

vkern_status loss_of_labels(temporaries *held, bool of_logits, const vkern_array *predictions,
                            const vkern_array *labels, const vkern_loss_options *options,
                            vkern_array **out) {
    const label_loss own = {options->epsilon};
    const vkern_array *inputs[LOSS_INPUTS] = {predictions};
    vkern_tape_pause();
    const vkern_status status = pick_labels(held, of_logits, inputs, labels, options, out);
    vkern_tape_resume();
    TRY(status);
    return graph_note(&(call){"vkern_loss", &label_loss_definition, NULL, ATTRIBUTES(own), inputs,
                              LOSS_INPUTS, out});
}
