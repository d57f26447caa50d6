/* An optimizer's step is one node, which moves all weights or none. Its inputs are the gradients,
 * and its outputs an empty array, the optimizer's figures if it clips or scales, and then each
 * weight that moves with its state. */
#include "nn/optimizer/optimizer.h"

#include "graph/recording.h"
#include "graph/tape.h"
#include "kernels/optimizer/step.h"
#include "ops/definitions.h"
#include <math.h>

/* A weight's moments and its count of skipped steps, as its kernel takes them. */
enum { STATES = STEP_OPERANDS - STEP_FIRST };

typedef struct move {
    trainee *trainee; /* held; may be NULL */
    bool was_frozen;  /* when the gradients were taken */
    bool is_pinned;   /* A recorded step has said so itself, and so it holds in each replay. */
    bool is_made, has_state[STATES];
    step_rule rule;
} move;

/* The weights as they were when it began. A replay takes it again, with the options of then. */
typedef struct step {
    vkern_optimizer *optimizer; /* held */
    size_t count;
    bool is_scaled; /* Its gradients are those of a scaled loss. */
    step_control control;
    move moves[];
} step;

static size_t step_bytes(size_t count) {
    return sizeof(step) + count * sizeof(move);
}

static void hold_step(const step *of) {
    atomic_fetch_add(&of->optimizer->holders, 1);
    for (size_t i = 0; i < of->count; i++)
        if (of->moves[i].trainee)
            atomic_fetch_add(&of->moves[i].trainee->holders, 1);
}

static void release_step(void *attributes) {
    const step *of = attributes;
    for (size_t i = 0; i < of->count; i++)
        trainee_release(of->moves[i].trainee);
    vkern_optimizer_release(of->optimizer);
}

static step_rule next_rule(const vkern_optimizer *optimizer, const trainee *weight) {
    const vkern_optimizer_options options = options_of(optimizer, weight), *of = &options;
    step_rule rule = {.shrink = 1 - of->learning_rate * of->weight_decay,
                      .rate = of->learning_rate,
                      .first_decay = of->momentum,
                      .first_gain = 1,
                      .second_decay = optimizer->kind == VKERN_RMSPROP ? of->alpha : 1,
                      .second_gain = optimizer->kind == VKERN_RMSPROP ? 1 - of->alpha : 1,
                      .root_scale = 1,
                      .epsilon = of->epsilon};
    if (optimizer->kind != VKERN_ADAM)
        return rule;
    const double steps = (double)weight->steps + 1;
    rule.first_decay = of->beta1;
    rule.first_gain = 1 - of->beta1;
    rule.second_decay = of->beta2;
    rule.second_gain = 1 - of->beta2;
    /* Where steps may have been skipped, the kernel corrects the bias. */
    rule.rate /= weight->skips ? 1 : 1 - pow(of->beta1, steps);
    rule.root_scale = weight->skips ? steps : 1 / sqrt(1 - pow(of->beta2, steps));
    rule.divides_last = true;
    return rule;
}

static const char *name_of(const vkern_optimizer *optimizer, const trainee *of) {
    for (size_t i = 0; i < vkern_weights_count(optimizer->weights); i++)
        if (optimizer->trainees[i] == of)
            return vkern_weights_name(optimizer->weights, i);
    return "";
}

static vkern_status check_gradient(const vkern_array *gradient, const vkern_array *weight) {
    if (gradient->storage->device != weight->storage->device)
        return FAIL(VKERN_ERROR_ARGUMENT, "it is on another device");
    TRY(array_check_dtype("it", gradient, weight->dtype));
    if (!layout_same_shape(&gradient->layout, &weight->layout))
        return FAIL(VKERN_ERROR_SHAPE, "it has shape %s, and its weight has shape %s",
                    text_of_shape(&gradient->layout).text, text_of_shape(&weight->layout).text);
    return VKERN_OK;
}

static bool is_frozen(const move *of) {
    return of->is_pinned ? of->was_frozen : !vkern_array_is_trainable(of->trainee->weight);
}

static bool is_controlled(const step *of) {
    return of->control.scales_loss || of->control.max_norm > 0;
}

static vkern_status plan_control(step *taken, call *call) {
    vkern_optimizer *optimizer = taken->optimizer;
    if (taken->is_scaled != optimizer->scales_loss)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "loss scaling began after the gradients were taken; record the step again");
    const vkern_loss_scaling_options *scaling = &optimizer->scaling;
    taken->control =
        (step_control){optimizer->options.max_norm, taken->is_scaled, scaling->growth,
                       scaling->backoff, .growth_interval = (uint32_t)scaling->growth_interval};
    if (!is_controlled(taken))
        return VKERN_OK;
    TRY(optimizer_equip(optimizer));
    for (int i = 0; i < FIGURES; i++)
        call->outputs[call->output_count++] = optimizer->figures[i];
    return VKERN_OK;
}

/* Decides the moves, and lists the outputs. The caller has the optimizer's lock. */
static vkern_status plan_moves(step *taken, call *call) {
    vkern_optimizer *optimizer = taken->optimizer;
    TRY(plan_control(taken, call));
    for (size_t i = 0; i < taken->count; i++) {
        move *own = &taken->moves[i];
        trainee *each = own->trainee;
        own->is_made = each && call->inputs[i] && !is_frozen(own);
        if (!own->is_made)
            continue;
        vkern_status status = trainee_equip(optimizer, each, false);
        if (status != VKERN_OK)
            return error_in_weight(name_of(optimizer, each), status);
        status = check_gradient(call->inputs[i], each->weight);
        if (status != VKERN_OK)
            return FAIL(status, "gradient %zu: %s", i, vkern_last_error());
        own->rule = next_rule(optimizer, each);
        call->outputs[call->output_count++] = each->weight;
        vkern_array *states[STATES] = {each->moments[FIRST_MOMENT], each->moments[SECOND_MOMENT],
                                       each->skips};
        for (int state = 0; state < STATES; state++)
            if ((own->has_state[state] = states[state]))
                call->outputs[call->output_count++] = states[state];
    }
    return optimizer_update_state(optimizer);
}

static void count_step(const step *taken, int by) {
    for (size_t i = 0; i < taken->count; i++)
        if (taken->moves[i].is_made)
            taken->moves[i].trainee->steps += by;
    taken->optimizer->options.steps += by;
}

/* Runs it, or with `renewed` only makes its node. */
static vkern_status take_step(const char *function, step *taken,
                              const vkern_array *const *gradients, node **renewed) {
    vkern_optimizer *optimizer = taken->optimizer;
    vkern_array **outputs =
        calloc(1 + FIGURES + (1 + STATES) * taken->count, sizeof(vkern_array *));
    if (!outputs)
        return FAIL_HOST_MEMORY();
    os_lock(&optimizer->lock);
    call call = {function,
                 &optimizer_step_definition,
                 optimizer->device,
                 taken,
                 step_bytes(taken->count),
                 gradients,
                 taken->count,
                 outputs,
                 .output_count = 1};
    vkern_status status = error_in(function, plan_moves(taken, &call));
    if (status == VKERN_OK) {
        hold_step(taken);
        status = renewed ? node_create(&call, renewed) : graph_call(&call);
    }
    if (status == VKERN_OK)
        count_step(taken, 1);
    os_unlock(&optimizer->lock);
    vkern_array_release(outputs[0]);
    free(outputs);
    return status;
}

static vkern_status infer_step(node *of) {
    for (size_t i = 0; i < of->output_count; i++)
        of->outputs[i].is_constant = true;
    return node_gives(of, 0, VKERN_U32, &(layout){.ndim = 1});
}

static vkern_status lower_control(const lowering *to, gpu_span *decision) {
    const step *taken = to->attributes;
    step_control control = taken->control;
    for (int i = 0; i < FIGURES; i++)
        control.figures[i] = to->outputs[1 + i].span;
    view *gradients = calloc(taken->count + 1, sizeof *gradients);
    if (!gradients)
        return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < taken->count; i++)
        if (taken->moves[i].is_made)
            gradients[i] = to->inputs[i];
    const vkern_status status =
        control_step(to->encoder, &control, gradients, taken->count, decision);
    free(gradients);
    return status;
}

static vkern_status lower_step(const lowering *to) {
    const step *taken = to->attributes;
    gpu_span decision = {0};
    TRY(is_controlled(taken) ? lower_control(to, &decision) : VKERN_OK);
    weight_step *steps = calloc(taken->count + 1, sizeof *steps), *each = steps;
    if (!steps)
        return FAIL_HOST_MEMORY();
    const view *next = to->outputs + 1 + (is_controlled(taken) ? FIGURES : 0);
    for (size_t i = 0; i < taken->count; i++) {
        const move *own = &taken->moves[i];
        if (!own->is_made)
            continue;
        each->rule = own->rule;
        each->of[STEP_GRADIENT] = to->inputs[i];
        each->of[STEP_WEIGHT] = *next++;
        for (int state = 0; state < STATES; state++)
            if (own->has_state[state])
                each->of[STEP_FIRST + state] = *next++;
        each++;
    }
    const vkern_status status =
        optimizer_steps(to->encoder, steps, (size_t)(each - steps), &decision);
    free(steps);
    return status;
}

static vkern_status renew_step(const node *recorded, node **renewed) {
    const step *earlier = recorded->attributes;
    step *taken = malloc(recorded->attribute_bytes);
    const vkern_array **gradients = calloc(earlier->count + 1, sizeof(vkern_array *));
    vkern_status status = taken && gradients ? VKERN_OK : FAIL_HOST_MEMORY();
    for (size_t i = 0; i < earlier->count && status == VKERN_OK; i++) {
        const move *own = &earlier->moves[i];
        gradients[i] = node_input(recorded, i);
        if (own->was_frozen && !gradients[i] && !is_frozen(own))
            status = FAIL(VKERN_ERROR_ARGUMENT,
                          "weight %zu was frozen when the step was recorded, so it has no "
                          "gradient; record the step again",
                          i);
    }
    if (status == VKERN_OK)
        status = take_step("a recorded step", memcpy(taken, earlier, recorded->attribute_bytes),
                           gradients, renewed);
    free(gradients);
    free(taken);
    return status;
}

static void retract_step(const node *renewed) {
    const step *taken = renewed->attributes;
    os_lock(&taken->optimizer->lock);
    count_step(taken, -1);
    os_unlock(&taken->optimizer->lock);
}

const definition optimizer_step_definition = {.name = "optimizer_step",
                                              .traits = TRAIT_CHANGES_OUTPUTS | TRAIT_LOWERED_ANEW |
                                                        TRAIT_AT_ONCE,
                                              .infer = infer_step,
                                              .lower = lower_step,
                                              .renew = renew_step,
                                              .retract = retract_step,
                                              .release = release_step};

/* NULL without memory. */
static step *step_begin(vkern_optimizer *optimizer) {
    os_lock(&optimizer->lock);
    const size_t count = vkern_weights_count(optimizer->weights);
    step *made = malloc(step_bytes(count));
    if (made) {
        *made = (step){optimizer, count, .is_scaled = optimizer->scales_loss};
        for (size_t i = 0; i < count; i++) {
            trainee *each = optimizer->trainees[i];
            made->moves[i] =
                (move){each, .was_frozen = each && !vkern_array_is_trainable(each->weight),
                       .is_pinned = each && recording_has_set_trainable(each->weight)};
        }
        hold_step(made);
    }
    os_unlock(&optimizer->lock);
    return made;
}

static vkern_status step_end(step *taken, vkern_status status) {
    release_step(taken);
    free(taken);
    return status;
}

vkern_status vkern_optimizer_step(vkern_optimizer *optimizer, const vkern_array *const *gradients,
                                  size_t count) {
    REQUIRE_ARGUMENT(optimizer);
    REQUIRE_ARGUMENT(gradients);
    step *taken = step_begin(optimizer);
    if (!taken)
        return FAIL_HOST_MEMORY();
    return step_end(taken,
                    count == taken->count
                        ? take_step(__func__, taken, gradients, NULL)
                        : FAIL(VKERN_ERROR_ARGUMENT, "%s: there are %zu gradients for %zu weights",
                               __func__, count, taken->count));
}

static vkern_status differentiate(const step *taken, vkern_tape *tape, const vkern_array *loss,
                                  const vkern_array **sources, size_t count, vkern_array **found) {
    vkern_array *seed = NULL;
    const layout one = layout_dense(loss->layout.ndim, loss->layout.shape);
    if (taken->is_scaled)
        TRY(array_share_as(taken->optimizer->figures[FIGURE_SCALE], 0, &one, &seed));
    const vkern_status status = tape_gradients(tape, loss, seed, sources, count, false, found);
    vkern_array_release(seed);
    return status;
}

/* Each list has room for all weights. */
static vkern_status minimize(const char *function, step *taken, vkern_tape *tape,
                             const vkern_array *loss, const vkern_array **listed,
                             vkern_array **found) {
    size_t count = 0;
    for (size_t i = 0; i < taken->count; i++)
        if (taken->moves[i].trainee && !taken->moves[i].was_frozen)
            listed[count++] = taken->moves[i].trainee->weight;
    TRY(error_in(function, differentiate(taken, tape, loss, listed, count, found)));
    for (size_t i = 0, next = 0; i < taken->count; i++)
        listed[i] = taken->moves[i].trainee && !taken->moves[i].was_frozen ? found[next++] : NULL;
    const vkern_status status = take_step(function, taken, listed, NULL);
    for (size_t i = 0; i < count; i++)
        vkern_array_release(found[i]);
    return status;
}

vkern_status vkern_optimizer_minimize(vkern_optimizer *optimizer, vkern_tape *tape,
                                      const vkern_array *loss) {
    REQUIRE_ARGUMENT(optimizer);
    REQUIRE_ARGUMENT(tape);
    REQUIRE_ARGUMENT(loss);
    if (vkern_array_count(loss) != 1)
        return FAIL(VKERN_ERROR_SHAPE, "%s: the loss has shape %s, and must be one number",
                    __func__, text_of_shape(&loss->layout).text);
    step *taken = step_begin(optimizer);
    if (!taken)
        return FAIL_HOST_MEMORY();
    const vkern_array **listed = calloc(taken->count + 1, sizeof(vkern_array *));
    vkern_array **found = calloc(taken->count + 1, sizeof(vkern_array *));
    const vkern_status status =
        listed && found ? minimize(__func__, taken, tape, loss, listed, found) : FAIL_HOST_MEMORY();
    free(listed);
    free(found);
    return step_end(taken, status);
}
