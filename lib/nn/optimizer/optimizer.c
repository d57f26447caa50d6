/* An optimizer's options, and its steps. */
#include "nn/optimizer/optimizer.h"

#include "base/sized.h"
#include "graph/tape.h"
#include "kernels/optimizer/step.h"
#include <math.h>

#define FIRST_OPTIONS_SIZE SIZE_THROUGH(vkern_optimizer_options, steps)

static vkern_status read_options(const vkern_optimizer_options *given,
                                 vkern_optimizer_options *options) {
    *options = (vkern_optimizer_options)VKERN_OPTIMIZER_OPTIONS_INIT;
    TRY(sized_read("options", given, FIRST_OPTIONS_SIZE, options));
    TRY(check_real("the learning rate", options->learning_rate, 0, INFINITY));
    TRY(check_real("momentum", options->momentum, 0, 1));
    TRY(check_real("beta1", options->beta1, 0, 1));
    TRY(check_real("beta2", options->beta2, 0, 1));
    if (options->beta1 == 1 || options->beta2 == 1)
        return FAIL(VKERN_ERROR_ARGUMENT, "beta1 and beta2 must be below 1");
    TRY(check_real("alpha", options->alpha, 0, 1));
    TRY(check_real("epsilon", options->epsilon, 0, INFINITY));
    return check_real("weight_decay", options->weight_decay, 0, INFINITY);
}

static vkern_status fill(vkern_optimizer *optimizer, const vkern_weights *weights,
                         const vkern_optimizer_options *options) {
    if ((unsigned)optimizer->kind > VKERN_RMSPROP)
        return FAIL(VKERN_ERROR_ARGUMENT, "kind %d is not a vkern_optimizer_kind",
                    (int)optimizer->kind);
    TRY(read_options(options, &optimizer->options));
    TRY(vkern_weights_create(&optimizer->state));
    *weights_owner_of(optimizer->state) = optimizer;
    return optimizer_take_weights(optimizer, weights);
}

vkern_status vkern_optimizer_create(vkern_optimizer_kind kind, const vkern_weights *weights,
                                    const vkern_optimizer_options *options,
                                    vkern_optimizer **optimizer) {
    REQUIRE_ARGUMENT(weights);
    REQUIRE_ARGUMENT(optimizer);
    vkern_optimizer *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    atomic_init(&made->holders, 1);
    os_mutex_init(&made->lock);
    made->kind = kind;
    const vkern_status status = fill(made, weights, options);
    if (status == VKERN_OK)
        *optimizer = made;
    else
        vkern_optimizer_release(made);
    return error_in(__func__, status);
}

void vkern_optimizer_release(vkern_optimizer *optimizer) {
    if (!optimizer || atomic_fetch_sub(&optimizer->holders, 1) > 1)
        return;
    trainees_release(optimizer->trainees, vkern_weights_count(optimizer->weights));
    vkern_weights_release(optimizer->weights);
    vkern_weights_release(optimizer->state);
    os_mutex_destroy(&optimizer->lock);
    free(optimizer);
}

vkern_status vkern_optimizer_set_weights(vkern_optimizer *optimizer, const vkern_weights *weights) {
    REQUIRE_ARGUMENT(optimizer);
    REQUIRE_ARGUMENT(weights);
    const uint64_t capture = gpu_capture_swap(0); /* A replay must not zero the new moments. */
    os_lock(&optimizer->lock);
    const vkern_status status = optimizer_take_weights(optimizer, weights);
    os_unlock(&optimizer->lock);
    gpu_capture_swap(capture);
    return error_in(__func__, status);
}

vkern_status vkern_optimizer_get_options(vkern_optimizer *optimizer,
                                         vkern_optimizer_options *options) {
    REQUIRE_ARGUMENT(optimizer);
    REQUIRE_ARGUMENT(options);
    os_lock(&optimizer->lock);
    const vkern_optimizer_options now = optimizer->options;
    os_unlock(&optimizer->lock);
    return error_in(__func__, sized_write("options", &now, FIRST_OPTIONS_SIZE, options));
}

vkern_status vkern_optimizer_set_options(vkern_optimizer *optimizer,
                                         const vkern_optimizer_options *options) {
    REQUIRE_ARGUMENT(optimizer);
    vkern_optimizer_options wanted;
    TRY(error_in(__func__, read_options(options, &wanted)));
    os_lock(&optimizer->lock);
    const bool sets_counts = wanted.steps != optimizer->options.steps;
    for (size_t i = 0; sets_counts && i < vkern_weights_count(optimizer->weights); i++)
        if (optimizer->trainees[i] && optimizer->trainees[i]->is_admitted)
            optimizer->trainees[i]->steps = wanted.steps;
    optimizer->options = wanted;
    os_unlock(&optimizer->lock);
    return VKERN_OK;
}

vkern_weights *vkern_optimizer_state(const vkern_optimizer *optimizer) {
    return optimizer ? optimizer->state : NULL;
}

static descent_rule next_rule(const vkern_optimizer *optimizer, uint64_t steps_taken) {
    const vkern_optimizer_options *of = &optimizer->options;
    descent_rule rule = {.shrink = 1 - of->learning_rate * of->weight_decay,
                         .rate = of->learning_rate,
                         .first_decay = of->momentum,
                         .first_gain = 1,
                         .second_decay = optimizer->kind == VKERN_RMSPROP ? of->alpha : 1,
                         .second_gain = optimizer->kind == VKERN_RMSPROP ? 1 - of->alpha : 1,
                         .root_scale = 1,
                         .epsilon = of->epsilon};
    if (optimizer->kind != VKERN_ADAM)
        return rule;
    const double steps = (double)steps_taken + 1;
    rule.rate /= 1 - pow(of->beta1, steps);
    rule.first_decay = of->beta1;
    rule.first_gain = 1 - of->beta1;
    rule.second_decay = of->beta2;
    rule.second_gain = 1 - of->beta2;
    rule.root_scale = 1 / sqrt(1 - pow(of->beta2, steps));
    rule.divides_last = true;
    return rule;
}

/* The weights as they were when a step began, and their gradients. A replay takes it again, with
 * the options of then and from the same gradients' memory. */
typedef struct step {
    vkern_optimizer *optimizer;
    size_t count;
    trainee **trainees;
    vkern_array **gradients;
    descent *moves;
} step;

static void step_release(void *context) {
    step *of = context;
    for (size_t i = 0; of->gradients && i < of->count; i++)
        vkern_array_release(of->gradients[i]);
    trainees_release(of->trainees, of->count);
    free(of->gradients);
    free(of->moves);
    vkern_optimizer_release(of->optimizer);
    free(of);
}

/* NULL without memory. */
static step *step_of(vkern_optimizer *optimizer, trainee *const *trainees, size_t count) {
    step *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    atomic_fetch_add(&optimizer->holders, 1);
    *made = (step){optimizer, count, calloc(count + 1, sizeof(trainee *)),
                   calloc(count + 1, sizeof(vkern_array *)), calloc(count + 1, sizeof(descent))};
    if (!made->trainees || !made->gradients || !made->moves) {
        step_release(made);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        made->trainees[i] = trainees[i];
        if (trainees[i])
            atomic_fetch_add(&trainees[i]->holders, 1);
    }
    return made;
}

static step *step_begin(vkern_optimizer *optimizer) {
    os_lock(&optimizer->lock);
    step *made = step_of(optimizer, optimizer->trainees, vkern_weights_count(optimizer->weights));
    os_unlock(&optimizer->lock);
    return made;
}

static vkern_status share_gradients(const step *taken, const vkern_array *const *gradients) {
    for (size_t i = 0; i < taken->count; i++)
        if (gradients[i])
            TRY(array_share(gradients[i]->storage, &gradients[i]->view, &taken->gradients[i]));
    return VKERN_OK;
}

static const char *name_of(const vkern_optimizer *optimizer, const trainee *of) {
    for (size_t i = 0; i < vkern_weights_count(optimizer->weights); i++)
        if (optimizer->trainees[i] == of)
            return vkern_weights_name(optimizer->weights, i);
    return "";
}

static vkern_status move_weights(const char *function, const step *taken) {
    vkern_optimizer *optimizer = taken->optimizer;
    for (size_t i = 0; i < taken->count; i++) {
        trainee *each = taken->trainees[i];
        taken->moves[i].gradient = NULL;
        if (!each || !taken->gradients[i] || !vkern_array_is_trainable(each->weight))
            continue;
        const vkern_status status = trainee_equip(optimizer, each, false);
        if (status != VKERN_OK)
            return error_in(function, error_in_weight(name_of(optimizer, each), status));
        taken->moves[i] =
            (descent){taken->gradients[i], each->weight, each->moments[FIRST_MOMENT],
                      each->moments[SECOND_MOMENT], next_rule(optimizer, each->steps)};
    }
    TRY(error_in(function, optimizer_update_state(optimizer)));
    TRY(descend(function, optimizer->device, taken->moves, taken->count));
    for (size_t i = 0; i < taken->count; i++)
        if (taken->moves[i].gradient)
            taken->trainees[i]->steps++;
    optimizer->options.steps++;
    return VKERN_OK;
}

static vkern_status step_again(void *context);

/* It takes the step over. */
static vkern_status step_end(const char *function, step *taken, vkern_status status) {
    vkern_optimizer *optimizer = taken->optimizer;
    const uint64_t capture = gpu_capture_swap(0);
    os_lock(&optimizer->lock);
    if (status == VKERN_OK)
        status = move_weights(function, taken);
    gpu *gpu = optimizer->device->gpu;
    os_unlock(&optimizer->lock);
    gpu_capture_swap(capture);
    if (status == VKERN_OK && gpu_is_capturing(gpu))
        gpu_capture_action(gpu, (gpu_action){step_again, step_release, taken});
    else
        step_release(taken);
    return status;
}

static vkern_status step_again(void *context) {
    const step *recorded = context;
    step *taken = step_of(recorded->optimizer, recorded->trainees, recorded->count);
    return taken ? step_end("a recorded step", taken,
                            share_gradients(taken, (const vkern_array *const *)recorded->gradients))
                 : FAIL_HOST_MEMORY();
}

vkern_status vkern_optimizer_step(vkern_optimizer *optimizer, const vkern_array *const *gradients,
                                  size_t count) {
    REQUIRE_ARGUMENT(optimizer);
    REQUIRE_ARGUMENT(gradients);
    step *taken = step_begin(optimizer);
    if (!taken)
        return FAIL_HOST_MEMORY();
    return step_end(__func__, taken,
                    count == taken->count
                        ? share_gradients(taken, gradients)
                        : FAIL(VKERN_ERROR_ARGUMENT, "%s: there are %zu gradients for %zu weights",
                               __func__, count, taken->count));
}

static vkern_status differentiate(const step *taken, vkern_tape *tape, const vkern_array *loss) {
    const vkern_array **sources = calloc(taken->count + 1, sizeof(vkern_array *));
    size_t *places = calloc(taken->count + 1, sizeof *places), count = 0;
    for (size_t i = 0; sources && places && i < taken->count; i++)
        if (taken->trainees[i] && vkern_array_is_trainable(taken->trainees[i]->weight)) {
            sources[count] = taken->trainees[i]->weight;
            places[count++] = i;
        }
    const vkern_status status = sources && places ? tape_gradients(tape, loss, NULL, sources, count,
                                                                   false, taken->gradients)
                                                  : FAIL_HOST_MEMORY();
    /* From the last, since each moves toward the end. */
    while (count-- > 0) {
        vkern_array *gradient = taken->gradients[count];
        taken->gradients[count] = NULL;
        taken->gradients[places[count]] = gradient;
    }
    free(places);
    free(sources);
    return status;
}

vkern_status vkern_optimizer_minimize(vkern_optimizer *optimizer, vkern_tape *tape,
                                      const vkern_array *loss) {
    REQUIRE_ARGUMENT(optimizer);
    REQUIRE_ARGUMENT(tape);
    REQUIRE_ARGUMENT(loss);
    if (vkern_array_count(loss) != 1)
        return FAIL(VKERN_ERROR_SHAPE, "%s: the loss has shape %s, and must be one number",
                    __func__, text_of_shape(&loss->view.layout).text);
    step *taken = step_begin(optimizer);
    return taken ? step_end(__func__, taken, error_in(__func__, differentiate(taken, tape, loss)))
                 : FAIL_HOST_MEMORY();
}
