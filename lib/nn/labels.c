/* Cross entropies whose targets are integer labels. */
#include "nn/losses.h"

#include "ops/indices.h"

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

/* A tape takes the loss as one node, so that nothing of an ignored row reaches the gradient. */
enum { PREDICTIONS, SCORES, CLASSES, COUNT, LOSS_INPUTS };

typedef struct label_loss {
    int64_t is_of_logits;
    double epsilon;
} label_loss;

/* The scores a are probabilities or their logarithms, b has each row's class or -1, c numbers the
 * classes, and d / e is a row's gradient. */
static vkern_status derive_label_loss(pass *pass) {
    const label_loss *own = pass->attributes;
    const edge *inputs = pass->inputs;
    const layout *shape = &inputs[SCORES].array.layout;
    const vkern_array *g = pass->gradient;
    if (g->layout.ndim > 0)
        TRY(temporary_reshape(&pass->held, &g, &inputs[CLASSES].array.layout));
    vkern_array **numbers = temporary(&pass->held), **part = temporary(&pass->held);
    TRY(vkern_arange(g->storage->device, VKERN_I32, (size_t)shape->shape[shape->ndim - 1],
                     vkern_of_integer(0), vkern_of_integer(1), numbers));
    char text[160] = "";
    const bool is_of_logits = own->is_of_logits;
    text_append(text, sizeof text, "%s/%s", kept(&inputs[COUNT]) ? "div(d,e)" : "d",
                is_of_logits ? "where(and(t0,ge(b,s0)),mul(where(eq(b,c),expm1(a),exp(a)),t0),s1)"
                             : "where(and(t0,eq(b,c)),neg(div(t0,add(a,s1))),s0)");
    const vkern_operand operands[] = {vkern_of_integer(0),
                                      REAL(is_of_logits ? 0 : own->epsilon),
                                      OF(kept(&inputs[SCORES])),
                                      OF(kept(&inputs[CLASSES])),
                                      OF(*numbers),
                                      OF(g),
                                      OF(kept(&inputs[COUNT]))};
    TRY(vkern_fuse(text, operands, COUNT_OF(operands) - !kept(&inputs[COUNT]), part));
    return pass_give(pass, &inputs[PREDICTIONS], *part);
}

const definition label_loss_definition = {.name = "label_loss",
                                          .gradient = derive_label_loss,
                                          .keeps = KEEPS_SECOND | KEEPS_THIRD | KEEPS_FOURTH};

/* Fills in the node's inputs, of which the first is given. */
static vkern_status pick_labels(temporaries *held, bool is_of_logits, const vkern_array **inputs,
                                const vkern_array *labels, const vkern_loss_options *options,
                                vkern_array **out) {
    const vkern_array *scores = inputs[PREDICTIONS];
    vkern_array **classes = temporary(held), **logarithms = temporary(held);
    vkern_array **picked = temporary(held), **count = temporary(held);
    const labels_attributes own = {scores->layout.shape[scores->layout.ndim - 1],
                                   options->ignore_index};
    TRY(index_check(labels, own.classes, true));
    TRY(graph_call(&(call){"labels", &labels_definition, scores->storage->device, ATTRIBUTES(own),
                           INPUTS(labels), .outputs = classes}));
    if (is_of_logits) {
        TRY(vkern_log_softmax(scores, NULL, logarithms));
        scores = *logarithms;
    }
    TRY(vkern_gather_along(scores, *classes, -1, picked));
    const vkern_operand zero = vkern_of_integer(0);
    if (options->reduction == VKERN_LOSS_MEAN)
        TRY(vkern_fuse_reduce(widening("WIDE(ge(a,s0))", scores->dtype).text,
                              OPERANDS(OF(*classes), zero), VKERN_SUM, NULL, count));
    inputs[SCORES] = scores;
    inputs[CLASSES] = *classes;
    inputs[COUNT] = *count;

    vkern_operand operands[5] = {OF(*picked), OF(*classes), zero};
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
    const label_loss own = {of_logits, options->epsilon};
    const vkern_array *inputs[LOSS_INPUTS] = {predictions};
    vkern_tape_pause();
    const vkern_status status = pick_labels(held, of_logits, inputs, labels, options, out);
    vkern_tape_resume();
    TRY(status);
    return graph_note(&(call){"vkern_loss", &label_loss_definition, NULL, ATTRIBUTES(own), inputs,
                              LOSS_INPUTS, out});
}
