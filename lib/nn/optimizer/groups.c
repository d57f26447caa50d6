/* Groups of weights with settings of their own. */
#include "nn/optimizer/optimizer.h"

#include "base/sized.h"

#define FIRST_GROUP_SIZE SIZE_THROUGH(vkern_group_options, weight_decay)

static double own_or(double own, double inherited) {
    return own == VKERN_INHERITED ? inherited : own;
}

static vkern_optimizer_options with_group(vkern_optimizer_options of,
                                          const vkern_group_options *group) {
    of.learning_rate = own_or(group->learning_rate, of.learning_rate);
    of.momentum = own_or(group->momentum, of.momentum);
    of.beta1 = own_or(group->beta1, of.beta1);
    of.beta2 = own_or(group->beta2, of.beta2);
    of.alpha = own_or(group->alpha, of.alpha);
    of.epsilon = own_or(group->epsilon, of.epsilon);
    of.weight_decay = own_or(group->weight_decay, of.weight_decay);
    return of;
}

vkern_optimizer_options options_of(const vkern_optimizer *optimizer, const trainee *of) {
    /* A recording may hold a trainee that has left, and whose group a checkpoint has removed. */
    return of && of->group && of->group <= optimizer->groups.count
               ? with_group(optimizer->options, &optimizer->groups.items[of->group - 1])
               : optimizer->options;
}

vkern_status group_check(const vkern_group_options *group) {
    const vkern_optimizer_options whole =
        with_group((vkern_optimizer_options)VKERN_OPTIMIZER_OPTIONS_INIT, group);
    return options_check(&whole);
}

static vkern_status read_group(const vkern_optimizer *optimizer, const vkern_group_options *given,
                               vkern_group_options *group) {
    *group = (vkern_group_options)VKERN_GROUP_OPTIONS_INIT;
    TRY(sized_read("options", given, FIRST_GROUP_SIZE, group));
    TRY(group_check(group));
    return optimizer_refuse_change(optimizer);
}

static vkern_status check_member(const trainee *of) {
    if (!of)
        return FAIL(VKERN_ERROR_ARGUMENT, "it is none of the optimizer's");
    return of->group ? FAIL(VKERN_ERROR_ARGUMENT, "it is in group %zu already", of->group - 1)
                     : VKERN_OK;
}

static vkern_status add_group(vkern_optimizer *optimizer, const vkern_weights *members,
                              const vkern_group_options *group) {
    const size_t count = vkern_weights_count(members);
    for (size_t i = 0; i < count; i++)
        TRY(error_in_weight(vkern_weights_name(members, i),
                            check_member(trainee_of(optimizer, vkern_weights_array(members, i)))));
    TRY(LIST_APPEND(&optimizer->groups, *group));
    for (size_t i = 0; i < count; i++)
        trainee_of(optimizer, vkern_weights_array(members, i))->group = optimizer->groups.count;
    return VKERN_OK;
}

vkern_status vkern_optimizer_add_group(vkern_optimizer *optimizer, const vkern_weights *weights,
                                       const vkern_group_options *options) {
    REQUIRE_ARGUMENT(optimizer);
    REQUIRE_ARGUMENT(weights);
    vkern_group_options group;
    TRY(error_in(__func__, read_group(optimizer, options, &group)));
    os_lock(&optimizer->lock);
    const vkern_status status = add_group(optimizer, weights, &group);
    os_unlock(&optimizer->lock);
    return error_in(__func__, status);
}

size_t vkern_optimizer_group_count(vkern_optimizer *optimizer) {
    if (!optimizer)
        return 0;
    os_lock(&optimizer->lock);
    const size_t count = optimizer->groups.count;
    os_unlock(&optimizer->lock);
    return count;
}

/* Copies a group's settings to or from *settings. */
static vkern_status exchange(vkern_optimizer *optimizer, size_t group, bool sets,
                             vkern_group_options *settings) {
    os_lock(&optimizer->lock);
    const size_t count = optimizer->groups.count;
    if (group < count && sets)
        optimizer->groups.items[group] = *settings;
    else if (group < count)
        *settings = optimizer->groups.items[group];
    os_unlock(&optimizer->lock);
    return group < count ? VKERN_OK
                         : FAIL(VKERN_ERROR_ARGUMENT, "there is no group %zu, since there are %zu",
                                group, count);
}

vkern_status vkern_optimizer_get_group(vkern_optimizer *optimizer, size_t group,
                                       vkern_group_options *options) {
    REQUIRE_ARGUMENT(optimizer);
    REQUIRE_ARGUMENT(options);
    vkern_group_options now;
    TRY(error_in(__func__, exchange(optimizer, group, false, &now)));
    return error_in(__func__, sized_write("options", &now, FIRST_GROUP_SIZE, options));
}

vkern_status vkern_optimizer_set_group(vkern_optimizer *optimizer, size_t group,
                                       const vkern_group_options *options) {
    REQUIRE_ARGUMENT(optimizer);
    vkern_group_options wanted;
    TRY(error_in(__func__, read_group(optimizer, options, &wanted)));
    return error_in(__func__, exchange(optimizer, group, true, &wanted));
}
