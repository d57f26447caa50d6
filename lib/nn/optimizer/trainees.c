/* Which weights an optimizer has, and their moments. */
#include "nn/optimizer/optimizer.h"

#include "graph/graph.h"
#include "graph/recording.h"

void trainee_release(trainee *of) {
    if (!of || atomic_fetch_sub(&of->holders, 1) > 1)
        return;
    vkern_array_release(of->weight);
    vkern_array_release(of->skips);
    for (int moment = 0; moment < MOMENTS; moment++)
        vkern_array_release(of->moments[moment]);
    free(of);
}

void trainees_release(trainee **all, size_t count) {
    for (size_t i = 0; all && i < count; i++)
        trainee_release(all[i]);
    free(all);
}

char *name_of_moment(const char *weight, int moment) {
    return text_format("%s.%s", weight, moment == FIRST_MOMENT ? "first" : "second");
}

static bool have_same_elements(const vkern_array *a, const vkern_array *b) {
    const gpu_span first = view_at((uint64_t)a->offset, a->dtype, &a->layout).span,
                   second = view_at((uint64_t)b->offset, b->dtype, &b->layout).span;
    return a->storage == b->storage && a->dtype == b->dtype && first.begin == second.begin &&
           first.end == second.end && array_bytes(a) == array_bytes(b);
}

trainee *trainee_of(const vkern_optimizer *optimizer, const vkern_array *weight) {
    for (size_t i = 0; i < vkern_weights_count(optimizer->weights); i++)
        if (optimizer->trainees[i] && have_same_elements(optimizer->trainees[i]->weight, weight))
            return optimizer->trainees[i];
    return NULL;
}

vkern_status make_lasting(vkern_device *device, vkern_dtype dtype, const layout *shape,
                          double value, vkern_array **array) {
    if (*array)
        return VKERN_OK;
    vkern_array *made = NULL;
    recording_pause();
    vkern_status status = make_filled(device, dtype, shape, value, &made);
    recording_resume();
    if (status == VKERN_OK)
        status = graph_materialize(made);
    if (status == VKERN_OK)
        *array = made;
    else
        vkern_array_release(made);
    return status;
}

static vkern_status admit(const vkern_optimizer *optimizer, trainee *of) {
    const vkern_array *weight = of->weight;
    for (size_t i = 0; i < vkern_weights_count(optimizer->weights); i++) {
        const trainee *other = optimizer->trainees[i];
        if (other && other->is_admitted && arrays_may_overlap(other->weight, weight))
            return FAIL(VKERN_ERROR_ARGUMENT, "it shares a part of its memory with another");
    }
    if (weight->dtype != VKERN_F32 && weight->dtype != VKERN_F64)
        return FAIL(VKERN_ERROR_DTYPE, "it has type %s, and optimizers train f32 and f64",
                    vkern_dtype_name(weight->dtype));
    TRY(array_check_output(weight, optimizer->device, weight->dtype, &weight->layout));
    of->is_admitted = true;
    return VKERN_OK;
}

vkern_status trainee_equip(vkern_optimizer *optimizer, trainee *of, bool keeps_first) {
    if (!of->is_admitted)
        TRY(admit(optimizer, of));
    const vkern_array *weight = of->weight;
    for (int moment = 0; moment < MOMENTS; moment++) {
        if (of->moments[moment] ||
            !(optimizer_needs(optimizer, of, moment) || (keeps_first && moment == FIRST_MOMENT)))
            continue;
        TRY(make_lasting(optimizer->device, weight->dtype, &weight->layout, 0,
                         &of->moments[moment]));
        optimizer->is_state_behind = true;
    }
    return optimizer->scales_loss
               ? make_lasting(optimizer->device, VKERN_U32, &(layout){0}, 0, &of->skips)
               : VKERN_OK;
}

void trainee_set_steps(trainee *of, uint64_t steps) {
    of->steps = steps;
    vkern_array_release(of->skips);
    of->skips = NULL;
}

static vkern_status list_moment(vkern_weights *state, const char *weight, const trainee *of,
                                int moment) {
    if (!of || !of->moments[moment])
        return VKERN_OK;
    char *name = name_of_moment(weight, moment);
    if (!name)
        return FAIL_HOST_MEMORY();
    const vkern_status status = vkern_weights_find(state, name)
                                    ? VKERN_OK
                                    : vkern_weights_add(state, name, of->moments[moment]);
    free(name);
    return status;
}

vkern_status optimizer_update_state(vkern_optimizer *optimizer) {
    const vkern_weights *weights = optimizer->weights;
    for (size_t i = 0; optimizer->is_state_behind && i < vkern_weights_count(weights); i++)
        for (int moment = 0; moment < MOMENTS; moment++)
            TRY(list_moment(optimizer->state, vkern_weights_name(weights, i),
                            optimizer->trainees[i], moment));
    optimizer->is_state_behind = false;
    return VKERN_OK;
}

static vkern_status find_trainee(const vkern_optimizer *old, const char *name,
                                 const vkern_array *weight, trainee **found) {
    for (size_t i = 0; i < vkern_weights_count(old->weights); i++)
        if (old->trainees[i] && arrays_are_same(old->trainees[i]->weight, weight)) {
            *found = old->trainees[i];
            atomic_fetch_add(&(*found)->holders, 1);
            return VKERN_OK;
        }
    trainee *made = *found = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    atomic_init(&made->holders, 1);
    made->was_trainable_at_first = !old->weights && vkern_array_is_trainable(weight);
    made->steps = made->was_trainable_at_first ? old->options.steps : 0;
    const vkern_array *replaced = vkern_weights_find(old->weights, name);
    const trainee *before = replaced ? trainee_of(old, replaced) : NULL;
    made->group = before ? before->group : 0;
    return array_share(weight, &made->weight);
}

/* That of the first weight which is trainable, or else of the first which could be. */
static vkern_device *device_among(const vkern_weights *weights) {
    vkern_device *found = NULL;
    for (size_t i = 0; i < vkern_weights_count(weights); i++) {
        const vkern_array *weight = vkern_weights_array(weights, i);
        if (vkern_array_is_trainable(weight))
            return weight->storage->device;
        if (!found && dtype_is_floating(weight->dtype))
            found = weight->storage->device;
    }
    return found;
}

static vkern_status fill(vkern_optimizer *next, const vkern_optimizer *old,
                         const vkern_weights *weights) {
    const size_t count = vkern_weights_count(weights);
    next->device = device_among(weights);
    if (!next->device)
        return FAIL(VKERN_ERROR_ARGUMENT, "no weight is trainable, or could become so");
    next->trainees = calloc(count + 1, sizeof(trainee *));
    if (!next->trainees)
        return FAIL_HOST_MEMORY();
    TRY(vkern_weights_create(&next->state));
    TRY(vkern_weights_create(&next->weights));
    TRY(weights_add_all(next->weights, "", weights));
    for (size_t i = 0; i < count; i++) {
        const vkern_array *weight = vkern_weights_array(weights, i);
        /* The same weight under another name is left out, so that it moves once. */
        if (!trainee_of(next, weight))
            TRY(find_trainee(old, vkern_weights_name(weights, i), weight, &next->trainees[i]));
    }
    for (size_t i = 0; i < count; i++)
        if (next->trainees[i] && vkern_array_is_trainable(next->trainees[i]->weight))
            TRY(error_in_weight(vkern_weights_name(weights, i),
                                trainee_equip(next, next->trainees[i], false)));
    return optimizer_update_state(next);
}

vkern_status optimizer_take_weights(vkern_optimizer *optimizer, const vkern_weights *weights) {
    vkern_optimizer next = {.kind = optimizer->kind,
                            .options = optimizer->options,
                            .is_state_behind = true,
                            .groups = optimizer->groups};
    const vkern_status status = fill(&next, optimizer, weights);
    vkern_optimizer *unused = status == VKERN_OK ? optimizer : &next;
    trainees_release(unused->trainees, vkern_weights_count(unused->weights));
    vkern_weights_release(unused->weights);
    if (status == VKERN_OK) {
        optimizer->device = next.device;
        optimizer->weights = next.weights;
        optimizer->trainees = next.trainees;
        weights_swap(optimizer->state, next.state);
    }
    vkern_weights_release(next.state);
    /* After a failure, some trainees that stay may have new moments. */
    optimizer->is_state_behind = status != VKERN_OK;
    return status;
}
