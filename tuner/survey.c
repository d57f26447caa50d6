#include "tuner/survey.h"

#include "base/encoding.h"
#include "db/json.h"

const char *const standing_names[STANDING_COUNT] = {[STANDING_CURRENT] = "current",
                                                    [STANDING_OLD_DRIVER] = "stale: driver",
                                                    [STANDING_OLD_SHADERS] = "stale: shaders",
                                                    [STANDING_INVALID] = "invalid",
                                                    [STANDING_UNKNOWN] = "unknown"};

typedef struct survey {
    const command *command;
    chosen_devices devices;
    survey_visitor visit;
    void *context;
    bool winners_only;

    /* A problem's rows follow each other. */
    problem_text last_text;
    problem *last_problem;
} survey;

problem_text printable(const char *text) {
    problem_text result = {""};
    text_append(result.text, sizeof result.text, "%s", text);
    text_make_printable(result.text);
    return result;
}

/* Leaves *found NULL if the problem is unknown. */
static vkern_status find_problem(survey *survey, const char *text, const problem **found) {
    if (strlen(text) >= sizeof survey->last_text.text)
        return VKERN_OK;
    if (strcmp(text, survey->last_text.text) != 0) {
        free(survey->last_problem);
        survey->last_problem = NULL;
        TRY(db_forgive(
            problem_parse(survey->command->work.families.of, text, &survey->last_problem)));
        memcpy(survey->last_text.text, text, strlen(text) + 1);
    }
    *found = survey->last_problem;
    return VKERN_OK;
}

static bool is_selected(const command *command, const surveyed *found) {
    const workload *work = &command->work;
    const problem *problem = found->problem;
    if (command->gpu && found->kinship == KIN_STRANGER)
        return false;
    if (command->names_problems)
        return problem && table_find(&work->seen, problem, problem->family->problem_bytes);
    return !work->kernels || (problem && workload_takes(work, problem->family));
}

static vkern_status judge_validity(const db_device *device, const problem *problem,
                                   const config *config, bool *is_invalid) {
    gpu_info gpu;
    const vkern_status reading = db_read_limits(device, &gpu);
    *is_invalid = reading == VKERN_OK && !config_is_valid(&gpu, problem, config);
    return db_forgive(reading);
}

vkern_status find_standing(surveyed *found) {
    const db_row *row = found->row;
    found->standing = STANDING_UNKNOWN;
    if (!found->problem)
        return VKERN_OK;
    const family *family = found->problem->family;
    bool is_invalid = false;
    if (row->is_winner) {
        const vkern_status reading = config_read_json(family, row->config, &found->config);
        if (reading != VKERN_OK)
            return db_forgive(reading);
        TRY(judge_validity(&row->device, found->problem, &found->config, &is_invalid));
    }
    const short_text hash = db_hash_text(family_shader_hash(family));
    found->is_of_this_build = strcmp(row->shader_hash, hash.text) == 0;
    found->standing = is_invalid                         ? STANDING_INVALID
                      : found->kinship == KIN_SAME_MODEL ? STANDING_OLD_DRIVER
                      : !found->is_of_this_build         ? STANDING_OLD_SHADERS
                                                         : STANDING_CURRENT;
    return VKERN_OK;
}

static vkern_status survey_row(void *context, const db_row *row) {
    survey *survey = context;
    surveyed found = {.row = row};
    TRY(find_problem(survey, row->problem, &found.problem));
    for (int i = 0; i < survey->devices.count; i++)
        found.kinship = MAX(found.kinship, db_kinship_of(&row->device, survey->devices.of[i]));
    if (!is_selected(survey->command, &found) || (survey->winners_only && !row->is_winner))
        return VKERN_OK;
    TRY(find_standing(&found));
    return survey->visit(survey->context, &found);
}

static vkern_status find_devices(const command *command, chosen_devices *devices) {
    if (command->gpu)
        return command_choose_devices(command->gpu, devices);
    /* A machine without Vulkan has no devices, by which no row is stale. */
    const vkern_status status = gpu_enumerate(&devices->list);
    if (status != VKERN_OK)
        return status == VKERN_ERROR_OUT_OF_MEMORY ? status : VKERN_OK;
    for (; devices->count < devices->list->count; devices->count++)
        devices->of[devices->count] = &devices->list->devices[devices->count];
    return VKERN_OK;
}

vkern_status survey_profile(const request *request, db_writer *writer, bool winners_only,
                            survey_visitor visit, void *context) {
    survey survey = {.command = request->command,
                     .visit = visit,
                     .context = context,
                     .winners_only = winners_only};
    const db_scope scope = {.measurements = winners_only ? DB_NONE : DB_ALL};
    vkern_status status = find_devices(request->command, &survey.devices);
    if (status == VKERN_OK && writer)
        status = db_writer_scan(writer, scope, survey_row, &survey);
    else if (status == VKERN_OK && option_of(request, OPTION_SHIPPED))
        status = db_scan_shipped(survey_row, &survey);
    else if (status == VKERN_OK)
        status =
            db_scan_file(request->database, READING_PATIENCE_SECONDS, scope, survey_row, &survey);
    free(survey.last_problem);
    free(survey.devices.list);
    return status;
}
