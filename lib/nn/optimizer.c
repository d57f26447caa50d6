/* Optimizers: their state, and the numbers of a step. ops/descend/ has the kernel. */
#include "nn/temporaries.h"

#include "base/sized.h"
#include "nn/tape/tape.h"
#include "ops/descend/descend.h"
#include <math.h>

#define FIRST_OPTIONS_SIZE SIZE_THROUGH(vkern_optimizer_options, steps)

struct vkern_optimizer {
    atomic_long holders;
    vkern_optimizer_kind kind;
    os_mutex lock; /* over the options, and over putting a step in the stream */
    vkern_optimizer_options options;
    bool has_first;
    vkern_device *device;
    vkern_weights *state;
    size_t count;
    descent weights[]; /* as in the set; all zeros for those that are not trained */
};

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

static vkern_status add_moment(vkern_optimizer *optimizer, const char *weight_name,
                               const char *which, const vkern_array *weight, vkern_array **moment) {
    vkern_array *made = NULL;
    char *name = text_format("%s.%s", weight_name, which);
    vkern_status status =
        name ? make_filled(optimizer->device, weight->view.dtype, &weight->view.layout, 0, &made)
             : FAIL_HOST_MEMORY();
    if (status == VKERN_OK)
        status = vkern_weights_add(optimizer->state, name, made);
    *moment = vkern_weights_find(optimizer->state, name);
    free(name);
    vkern_array_release(made);
    return status;
}

static vkern_status take_weight(vkern_optimizer *optimizer, size_t index, const char *name,
                                const vkern_array *weight) {
    for (size_t i = 0; i < index; i++) {
        const vkern_array *earlier = optimizer->weights[i].weight;
        if (!earlier || earlier->storage != weight->storage)
            continue;
        /* The same weight under another name is left out, so that it moves once. */
        if (earlier->view.span.begin == weight->view.span.begin &&
            earlier->view.span.end == weight->view.span.end &&
            view_bytes(&earlier->view) == view_bytes(&weight->view))
            return VKERN_OK;
        if (views_may_overlap(&earlier->view, &weight->view))
            return FAIL(VKERN_ERROR_ARGUMENT, "it shares a part of its memory with another");
    }
    if (weight->view.dtype != VKERN_F32 && weight->view.dtype != VKERN_F64)
        return FAIL(VKERN_ERROR_DTYPE, "it has type %s, and optimizers train f32 and f64",
                    vkern_dtype_name(weight->view.dtype));
    if (!optimizer->device)
        optimizer->device = weight->storage->device;
    TRY(array_check_output(weight, optimizer->device, weight->view.dtype, &weight->view.layout));
    descent *own = &optimizer->weights[index];
    TRY(array_share(weight->storage, &weight->view, &own->weight));
    if (optimizer->has_first)
        TRY(add_moment(optimizer, name, "first", weight, &own->first));
    return optimizer->kind == VKERN_SGD
               ? VKERN_OK
               : add_moment(optimizer, name, "second", weight, &own->second);
}

static vkern_status fill(vkern_optimizer *optimizer, const vkern_weights *weights,
                         const vkern_optimizer_options *options) {
    if ((unsigned)optimizer->kind > VKERN_RMSPROP)
        return FAIL(VKERN_ERROR_ARGUMENT, "kind %d is not a vkern_optimizer_kind",
                    (int)optimizer->kind);
    TRY(read_options(options, &optimizer->options));
    optimizer->has_first = optimizer->kind == VKERN_ADAM || optimizer->options.momentum != 0;
    TRY(vkern_weights_create(&optimizer->state));
    for (size_t i = 0; i < optimizer->count; i++) {
        const char *name = vkern_weights_name(weights, i);
        const vkern_array *weight = vkern_weights_array(weights, i);
        const vkern_status status =
            weight->storage->is_trainable ? take_weight(optimizer, i, name, weight) : VKERN_OK;
        if (status != VKERN_OK)
            return FAIL(status, "weight \"%s\": %s", name, vkern_last_error());
    }
    return optimizer->device ? VKERN_OK : FAIL(VKERN_ERROR_ARGUMENT, "no weight is trainable");
}

vkern_status vkern_optimizer_create(vkern_optimizer_kind kind, const vkern_weights *weights,
                                    const vkern_optimizer_options *options,
                                    vkern_optimizer **optimizer) {
    REQUIRE_ARGUMENT(weights);
    REQUIRE_ARGUMENT(optimizer);
    const size_t count = vkern_weights_count(weights);
    vkern_optimizer *made = calloc(1, sizeof *made + count * sizeof *made->weights);
    if (!made)
        return FAIL_HOST_MEMORY();
    atomic_init(&made->holders, 1);
    os_mutex_init(&made->lock);
    made->kind = kind;
    made->count = count;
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
    for (size_t i = 0; i < optimizer->count; i++)
        vkern_array_release(optimizer->weights[i].weight);
    vkern_weights_release(optimizer->state);
    os_mutex_destroy(&optimizer->lock);
    free(optimizer);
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
    if (wanted.momentum != 0 && !optimizer->has_first)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: the optimizer was made without momentum", __func__);
    os_lock(&optimizer->lock);
    optimizer->options = wanted;
    os_unlock(&optimizer->lock);
    return VKERN_OK;
}

vkern_weights *vkern_optimizer_state(const vkern_optimizer *optimizer) {
    return optimizer ? optimizer->state : NULL;
}

static descent_rule next_rule(const vkern_optimizer *optimizer) {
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
    const double steps = (double)of->steps + 1;
    rule.rate /= 1 - pow(of->beta1, steps);
    rule.first_decay = of->beta1;
    rule.first_gain = 1 - of->beta1;
    rule.second_decay = of->beta2;
    rule.second_gain = 1 - of->beta2;
    rule.root_scale = 1 / sqrt(1 - pow(of->beta2, steps));
    rule.divides_last = true;
    return rule;
}

/* A replay takes another step, with the options of then and from the same gradients' memory. */
typedef struct recorded_step {
    vkern_optimizer *optimizer;
    vkern_array *gradients[];
} recorded_step;

static vkern_status step_again(void *context) {
    const recorded_step *recorded = context;
    return vkern_optimizer_step(recorded->optimizer,
                                (const vkern_array *const *)recorded->gradients,
                                recorded->optimizer->count);
}

static void forget_step(void *context) {
    recorded_step *recorded = context;
    for (size_t i = 0; i < recorded->optimizer->count; i++)
        vkern_array_release(recorded->gradients[i]);
    vkern_optimizer_release(recorded->optimizer);
    free(recorded);
}

static recorded_step *record_step(vkern_optimizer *optimizer, const vkern_array *const *gradients) {
    recorded_step *recorded =
        calloc(1, sizeof *recorded + optimizer->count * sizeof(vkern_array *));
    if (!recorded)
        return NULL;
    atomic_fetch_add(&optimizer->holders, 1);
    recorded->optimizer = optimizer;
    for (size_t i = 0; i < optimizer->count; i++)
        if (gradients[i] && array_share(gradients[i]->storage, &gradients[i]->view,
                                        &recorded->gradients[i]) != VKERN_OK) {
            forget_step(recorded);
            return NULL;
        }
    return recorded;
}

vkern_status vkern_optimizer_step(vkern_optimizer *optimizer, const vkern_array *const *gradients,
                                  size_t count) {
    REQUIRE_ARGUMENT(optimizer);
    REQUIRE_ARGUMENT(gradients);
    if (count != optimizer->count)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s: there are %zu gradients for %zu weights", __func__,
                    count, optimizer->count);
    const uint64_t capture = gpu_capture_swap(0);
    os_lock(&optimizer->lock);
    const descent_rule rule = next_rule(optimizer);
    const vkern_status status =
        descend(__func__, optimizer->device, &rule, optimizer->weights, gradients, count);
    optimizer->options.steps += status == VKERN_OK;
    os_unlock(&optimizer->lock);
    gpu_capture_swap(capture);
    gpu *gpu = optimizer->device->gpu;
    if (status == VKERN_OK && gpu_is_capturing(gpu))
        gpu_capture_action(
            gpu, (gpu_action){step_again, forget_step, record_step(optimizer, gradients)});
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
    const size_t count = optimizer->count;
    const vkern_array **listed = calloc(3 * count, sizeof(vkern_array *));
    if (!listed)
        return FAIL_HOST_MEMORY();
    const vkern_array **by_weight = listed + count;
    vkern_array **gradients = (vkern_array **)by_weight + count;
    size_t trained = 0;
    for (size_t i = 0; i < count; i++)
        if (vkern_array_is_trainable(optimizer->weights[i].weight))
            listed[trained++] = by_weight[i] = optimizer->weights[i].weight;
    vkern_status status = tape_gradients(tape, loss, NULL, listed, trained, false, gradients);
    for (size_t i = 0, next = 0; i < count; i++)
        by_weight[i] = by_weight[i] ? gradients[next++] : NULL;
    if (status == VKERN_OK)
        status = vkern_optimizer_step(optimizer, by_weight, count);
    for (size_t i = 0; i < trained; i++)
        vkern_array_release(gradients[i]);
    free(listed);
    return error_in(__func__, status);
}
