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

static const problem *problem_of(survey *survey, const char *text) {
    if (strlen(text) >= sizeof survey->last_text.text)
        return NULL;
    if (strcmp(text, survey->last_text.text) != 0) {
        free(survey->last_problem);
        survey->last_problem = NULL;
        problem_parse(survey->command->work.families.of, text, &survey->last_problem);
        memcpy(survey->last_text.text, text, strlen(text) + 1);
    }
    return survey->last_problem;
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

bool is_invalid_on(const db_device *device, const problem *problem, const config *config) {
    gpu_info gpu;
    return db_device_read_limits(device, &gpu) && !config_is_valid(&gpu, problem, config);
}

static standing standing_of(surveyed *found) {
    const db_row *row = found->row;
    if (!found->problem)
        return STANDING_UNKNOWN;
    const family *family = found->problem->family;
    if (row->is_winner) {
        if (!config_from_json(family, row->config, &found->config))
            return STANDING_UNKNOWN;
        if (is_invalid_on(&row->device, found->problem, &found->config))
            return STANDING_INVALID;
    }
    if (found->kinship == KIN_SAME_MODEL)
        return STANDING_OLD_DRIVER;
    return strcmp(row->shader_hash, db_hash_text(family_shader_hash(family)).text) != 0
               ? STANDING_OLD_SHADERS
               : STANDING_CURRENT;
}

static vkern_status survey_row(void *context, const db_row *row) {
    survey *survey = context;
    surveyed found = {.row = row, .problem = problem_of(survey, row->problem)};
    for (int i = 0; i < survey->devices.count; i++)
        found.kinship = MAX(found.kinship, db_kinship_of(&row->device, survey->devices.of[i]));
    if (!is_selected(survey->command, &found) || (survey->winners_only && !row->is_winner))
        return VKERN_OK;
    found.standing = standing_of(&found);
    return survey->visit(survey->context, &found);
}

static vkern_status find_devices(const command *command, chosen_devices *devices) {
    if (command->gpu)
        return command_choose_devices(command->gpu, devices);
    if (gpu_enumerate(&devices->list) == VKERN_OK)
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
