/* An optimizer's state as a file: its moments, and its count of steps as the tensor "steps". The
 * metadata has its kind as "optimizer", and each weight's own count, as in "steps.0.bias".
 * Loss scaling adds three tensors, and checkpoint_groups.c the groups.
 *
 * A bare file, which is what 0.1.0 wrote, has no metadata and perhaps no "steps". */
#include "formats/checkpoint_groups.h"

#include "base/json.h"
#include <inttypes.h>

#define STEPS "steps"
#define KIND "optimizer"

static const char *const kind_names[] = {[VKERN_SGD] = "SGD",
                                         [VKERN_ADAM] = "Adam",
                                         [VKERN_ADAGRAD] = "AdaGrad",
                                         [VKERN_RMSPROP] = "RMSprop"};

static const char *const figure_names[FIGURES] = {[FIGURE_SCALE] = "loss_scale",
                                                  [FIGURE_CLEAN_STEPS] = "clean_steps",
                                                  [FIGURE_SKIPPED_STEPS] = "skipped_steps"};

static vkern_status add_scaling(const vkern_optimizer *optimizer, vkern_weights *tensors) {
    for (int i = FIGURE_SCALE; optimizer->scales_loss && i < FIGURES; i++)
        TRY(vkern_weights_add(tensors, figure_names[i], optimizer->figures[i]));
    return VKERN_OK;
}

static int64_t storable(uint64_t steps) {
    return (int64_t)MIN(steps, (uint64_t)INT64_MAX);
}

static char *key_of_count(const vkern_optimizer *optimizer, size_t weight) {
    return text_format(STEPS ".%s", vkern_weights_name(optimizer->weights, weight));
}

static vkern_status describe(const vkern_optimizer *optimizer, cJSON *metadata) {
    bool is_whole = JSON_STRING(metadata, KIND, kind_names[optimizer->kind]);
    for (size_t i = 0; is_whole && i < vkern_weights_count(optimizer->weights); i++) {
        const trainee *own = optimizer->trainees[i];
        if (!own)
            continue;
        uint32_t skips = 0;
        TRY(own->skips ? vkern_array_read(own->skips, &skips, sizeof skips) : VKERN_OK);
        char *key = key_of_count(optimizer, i), digits[24] = "";
        text_append(digits, sizeof digits, "%" PRId64, storable(own->steps - skips));
        is_whole = key && JSON_STRING(metadata, key, digits);
        free(key);
    }
    return is_whole ? VKERN_OK : FAIL_HOST_MEMORY();
}

static vkern_status write_state(vkern_optimizer *optimizer, vkern_weights *tensors, cJSON *metadata,
                                vkern_array **steps, const char *path) {
    TRY(optimizer_update_state(optimizer));
    TRY(weights_add_all(tensors, "", optimizer->state));
    const int64_t count = storable(optimizer->options.steps);
    TRY(vkern_array_from_host(optimizer->device, VKERN_I64, 0, NULL, &count, steps));
    TRY(vkern_weights_add(tensors, STEPS, *steps));
    TRY(add_scaling(optimizer, tensors));
    TRY(describe(optimizer, metadata));
    TRY(groups_describe(optimizer, tensors, metadata));
    return weights_write(tensors, metadata, path);
}

vkern_status checkpoint_save(vkern_optimizer *optimizer, const char *path) {
    vkern_weights *tensors = NULL;
    TRY(vkern_weights_create(&tensors));
    cJSON *metadata = cJSON_CreateObject();
    vkern_array *steps = NULL;
    os_lock(&optimizer->lock);
    const vkern_status status = write_state(optimizer, tensors, metadata, &steps, path);
    os_unlock(&optimizer->lock);
    vkern_array_release(steps);
    cJSON_Delete(metadata);
    vkern_weights_release(tensors);
    return status;
}

/* What the file has of one weight. */
typedef struct stored_weight {
    char *names[MOMENTS];
    bool has[MOMENTS];
    uint64_t steps;
    size_t group;
} stored_weight;

typedef struct loading {
    vkern_optimizer *optimizer;
    const tensor_file *from;
    const cJSON *metadata; /* NULL in a bare file */
    uint64_t steps;
    stored_weight *weights;
    group_list groups;
    vkern_weights *targets;
} loading;

static const char *metadata_text(const cJSON *metadata, const char *key) {
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(metadata, key));
}

/* Only its moments tell who wrote a bare file. */
static vkern_status check_bare_kind(const loading *job) {
    const vkern_optimizer *optimizer = job->optimizer;
    bool has_first = false, has_second = false, has_other = false;
    for (size_t i = 0; i < job->from->tensors.count; i++) {
        const char *name = job->from->tensors.items[i].name, *end = strrchr(name, '.');
        const bool may_be_moment = end && !vkern_weights_find(optimizer->weights, name);
        has_first |= may_be_moment && strcmp(end, ".first") == 0;
        has_second |= may_be_moment && strcmp(end, ".second") == 0;
        has_other |= strcmp(name, STEPS) != 0;
    }
    if (has_other && !has_first && !has_second)
        return FAIL(VKERN_ERROR_ARGUMENT, "it is no optimizer's checkpoint");
    /* A first moment alone is SGD's, whatever its momentum is now. */
    if (has_second == optimizer_needs(optimizer, NULL, SECOND_MOMENT) &&
        (has_first == optimizer_needs(optimizer, NULL, FIRST_MOMENT) || (has_first && !has_second)))
        return VKERN_OK;
    return FAIL(VKERN_ERROR_ARGUMENT, "it is a checkpoint of %s, and this optimizer is %s%s",
                has_second ? (has_first ? "Adam, or of RMSprop with momentum"
                                        : "AdaGrad, or of RMSprop without momentum")
                           : (has_first ? "SGD with momentum" : "SGD without momentum"),
                kind_names[optimizer->kind],
                optimizer->kind == VKERN_ADAM      ? ""
                : optimizer->options.momentum != 0 ? " with momentum"
                                                   : " without momentum");
}

static vkern_status check_kind(loading *job) {
    const cJSON *metadata = cJSON_GetObjectItemCaseSensitive(job->from->header, METADATA);
    const char *kind = metadata_text(metadata, KIND), *own = kind_names[job->optimizer->kind];
    if (!kind)
        return check_bare_kind(job);
    job->metadata = metadata;
    return strcmp(kind, own) == 0
               ? VKERN_OK
               : FAIL(VKERN_ERROR_ARGUMENT, "it is a checkpoint of %.32s, and this optimizer is %s",
                      kind, own);
}

/* Without a count in the file, the optimizer's own stays. */
static vkern_status read_steps(loading *job) {
    int64_t count = storable(job->optimizer->options.steps);
    tensor *stored = tensor_file_find(job->from, STEPS);
    if (stored && tensor_describe(stored) == VKERN_OK && stored->dtype == VKERN_I64 &&
        layout_count(&stored->shape) == 1)
        TRY(tensor_read(job->from, stored, (char *)&count));
    job->steps = (uint64_t)count;
    return count < 0 ? FAIL(VKERN_ERROR_ARGUMENT, "its count of steps is negative") : VKERN_OK;
}

static vkern_status read_own_count(const loading *job, size_t index) {
    char *key = key_of_count(job->optimizer, index);
    if (!key)
        return FAIL_HOST_MEMORY();
    const char *digits = metadata_text(job->metadata, key);
    free(key);
    int64_t count = 0;
    if (!digits && vkern_array_is_trainable(job->optimizer->trainees[index]->weight))
        return FAIL(VKERN_ERROR_ARGUMENT, "the checkpoint does not know it");
    if (digits && !(text_to_integer(digits, &count) && count >= 0))
        return FAIL(VKERN_ERROR_ARGUMENT, "its count of steps is \"%.32s\"", digits);
    job->weights[index].steps = (uint64_t)count;
    return VKERN_OK;
}

/* A weight that has taken no step may have no moments. A bare file lacks those of the weights that
 * were frozen when its optimizer was made, and all others had its one count. */
static vkern_status check_weight(const loading *job, size_t index) {
    const vkern_optimizer *optimizer = job->optimizer;
    const trainee *own = optimizer->trainees[index];
    stored_weight *stored = &job->weights[index];
    for (int moment = 0; moment < MOMENTS; moment++) {
        char *name = name_of_moment(vkern_weights_name(optimizer->weights, index), moment);
        if (!name)
            return FAIL_HOST_MEMORY();
        stored->names[moment] = name;
        stored->has[moment] = tensor_file_find(job->from, name) != NULL;
    }
    bool is_started = stored->has[FIRST_MOMENT] || stored->has[SECOND_MOMENT];
    if (job->metadata) {
        TRY(read_own_count(job, index));
        TRY(groups_read_member(optimizer, index, job->metadata, &job->groups, &stored->group));
        is_started |= stored->steps > 0;
    } else {
        is_started |= own->was_trainable_at_first && vkern_array_is_trainable(own->weight);
        stored->steps = is_started ? job->steps : 0;
    }
    for (int moment = 0; moment < MOMENTS; moment++) {
        /* Momentum may have been 0 until the file was written. */
        const bool may_lack =
            job->metadata && moment == FIRST_MOMENT && optimizer->kind != VKERN_ADAM;
        if (stored->has[moment] ||
            (is_started && optimizer_needs(optimizer, NULL, moment) && !may_lack))
            TRY(weights_check_restorable(job->from, stored->names[moment], own->weight));
    }
    return VKERN_OK;
}

static vkern_status add_targets(const loading *job, size_t index) {
    trainee *own = job->optimizer->trainees[index];
    const stored_weight *stored = &job->weights[index];
    if (stored->has[FIRST_MOMENT] || stored->has[SECOND_MOMENT])
        TRY(trainee_equip(job->optimizer, own, stored->has[FIRST_MOMENT]));
    for (int moment = 0; moment < MOMENTS; moment++)
        if (stored->has[moment] && own->moments[moment])
            TRY(vkern_weights_add(job->targets, stored->names[moment], own->moments[moment]));
    return VKERN_OK;
}

static vkern_status take_rest(const loading *job, size_t index) {
    trainee *own = job->optimizer->trainees[index];
    for (int moment = 0; moment < MOMENTS; moment++)
        if (own->moments[moment] && !job->weights[index].has[moment])
            TRY(vkern_fill(own->moments[moment], 0));
    trainee_set_steps(own, job->weights[index].steps);
    return VKERN_OK;
}

static vkern_status for_each_weight(const loading *job,
                                    vkern_status (*act)(const loading *job, size_t index)) {
    const vkern_weights *weights = job->optimizer->weights;
    for (size_t i = 0; i < vkern_weights_count(weights); i++)
        if (job->optimizer->trainees[i])
            TRY(error_in_weight(vkern_weights_name(weights, i), act(job, i)));
    return VKERN_OK;
}

/* Without a scale in the file, the optimizer's own stays. */
static vkern_status add_scaling_targets(const loading *job) {
    const vkern_optimizer *optimizer = job->optimizer;
    const tensor *stored = tensor_file_find(job->from, figure_names[FIGURE_SCALE]);
    if (!stored || !optimizer->scales_loss)
        return VKERN_OK;
    TRY(weights_check_restorable(job->from, stored->name, optimizer->figures[FIGURE_SCALE]));
    float scale = 0;
    if (stored->dtype == VKERN_F32)
        TRY(tensor_read(job->from, stored, (char *)&scale));
    TRY(check_loss_scale(scale));
    return add_scaling(optimizer, job->targets);
}

/* So do its groups, if the file has none. Those that it had are left in the job. */
static void take_groups(loading *job) {
    vkern_optimizer *optimizer = job->optimizer;
    if (job->groups.count == 0)
        return;
    const group_list old = optimizer->groups;
    optimizer->groups = job->groups;
    job->groups = old;
    for (size_t i = 0; i < vkern_weights_count(optimizer->weights); i++)
        if (optimizer->trainees[i])
            optimizer->trainees[i]->group = job->weights[i].group;
}

static vkern_status read_state(loading *job) {
    TRY(check_kind(job));
    TRY(read_steps(job));
    TRY(job->metadata ? groups_read(job->from, &job->groups) : VKERN_OK);
    TRY(for_each_weight(job, check_weight));
    TRY(vkern_weights_create(&job->targets));
    TRY(add_scaling_targets(job));
    TRY(for_each_weight(job, add_targets));
    TRY(optimizer_update_state(job->optimizer));
    TRY(weights_read(job->from, job->targets));
    TRY(for_each_weight(job, take_rest));
    take_groups(job);
    job->optimizer->options.steps = job->steps;
    return VKERN_OK;
}

vkern_status checkpoint_restore(vkern_optimizer *optimizer, const tensor_file *from) {
    loading job = {.optimizer = optimizer, .from = from};
    os_lock(&job.optimizer->lock);
    const size_t count = vkern_weights_count(job.optimizer->weights);
    job.weights = calloc(count + 1, sizeof *job.weights);
    const vkern_status status = job.weights ? read_state(&job) : FAIL_HOST_MEMORY();
    os_unlock(&job.optimizer->lock);
    for (size_t i = 0; job.weights && i < count; i++)
        for (int moment = 0; moment < MOMENTS; moment++)
            free(job.weights[i].names[moment]);
    free(job.weights);
    free(job.groups.items);
    vkern_weights_release(job.targets);
    return status;
}
