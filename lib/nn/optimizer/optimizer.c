/* An optimizer and its options. */
#include "nn/optimizer/optimizer.h"

#include "base/sized.h"
#include "graph/recording.h"
#include <math.h>

#define FIRST_OPTIONS_SIZE SIZE_THROUGH(vkern_optimizer_options, steps)

vkern_status options_check(const vkern_optimizer_options *options) {
    TRY(check_real("the learning rate", options->learning_rate, 0, INFINITY));
    TRY(check_real("momentum", options->momentum, 0, 1));
    TRY(check_real("beta1", options->beta1, 0, 1));
    TRY(check_real("beta2", options->beta2, 0, 1));
    if (options->beta1 == 1 || options->beta2 == 1)
        return FAIL(VKERN_ERROR_ARGUMENT, "beta1 and beta2 must be below 1");
    TRY(check_real("alpha", options->alpha, 0, 1));
    TRY(check_real("epsilon", options->epsilon, 0, INFINITY));
    TRY(check_real("max_norm", options->max_norm, 0, INFINITY));
    return check_real("weight_decay", options->weight_decay, 0, INFINITY);
}

static vkern_status read_options(const vkern_optimizer_options *given,
                                 vkern_optimizer_options *options) {
    *options = (vkern_optimizer_options)VKERN_OPTIMIZER_OPTIONS_INIT;
    TRY(sized_read("options", given, FIRST_OPTIONS_SIZE, options));
    return options_check(options);
}

vkern_status optimizer_refuse_change(const vkern_optimizer *optimizer) {
    return recording_refuse(optimizer->device,
                            "a replay would not repeat a change of an optimizer's options; "
                            "set them between replays, and not in the step");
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
    vkern_status status = fill(made, weights, options);
    if (status == VKERN_OK)
        status = recording_refuse(made->device, "a replay would go on with this optimizer, and not "
                                                "make a new one; make it before the step");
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
    for (int i = 0; i < FIGURES; i++)
        vkern_array_release(optimizer->figures[i]);
    free(optimizer->groups.items);
    os_mutex_destroy(&optimizer->lock);
    free(optimizer);
}

vkern_status vkern_optimizer_set_weights(vkern_optimizer *optimizer, const vkern_weights *weights) {
    REQUIRE_ARGUMENT(optimizer);
    REQUIRE_ARGUMENT(weights);
    os_lock(&optimizer->lock);
    const vkern_status status = optimizer_take_weights(optimizer, weights);
    os_unlock(&optimizer->lock);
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
    const bool changes =
        memcmp((const char *)&wanted, (const char *)&optimizer->options, sizeof wanted) != 0;
    os_unlock(&optimizer->lock);
    if (changes)
        TRY(error_in(__func__, optimizer_refuse_change(optimizer)));
    os_lock(&optimizer->lock);
    const bool sets_counts = wanted.steps != optimizer->options.steps;
    for (size_t i = 0; sets_counts && i < vkern_weights_count(optimizer->weights); i++)
        if (optimizer->trainees[i] && optimizer->trainees[i]->is_admitted)
            trainee_set_steps(optimizer->trainees[i], wanted.steps);
    optimizer->options = wanted;
    os_unlock(&optimizer->lock);
    return VKERN_OK;
}

vkern_weights *vkern_optimizer_state(const vkern_optimizer *optimizer) {
    return optimizer ? optimizer->state : NULL;
}
