#include "bench/output/answer.h"

#include "base/json.h"
#include <math.h>

bool answer_shows_table(const request *request) {
    for (bench_option each = OPTION_JSON; each <= OPTION_MARKDOWN; each++)
        if (option_of(request, each) && strcmp(option_of(request, each), "-") == 0)
            return false;
    return true;
}

bool answer_has_files(const request *request) {
    return option_of(request, OPTION_JSON) || option_of(request, OPTION_CSV) ||
           option_of(request, OPTION_MARKDOWN);
}

static void put_value(long_text *out, const cJSON *value) {
    if (cJSON_IsString(value)) {
        put_escaped(out, IN_CSV, value->valuestring);
    } else if (cJSON_IsNumber(value) && isfinite(value->valuedouble)) {
        put(out, "%.15g", value->valuedouble);
    } else if (cJSON_IsBool(value) || cJSON_IsObject(value) || cJSON_IsArray(value)) {
        char *printed = cJSON_PrintUnformatted(value);
        out->lacks_memory |= !printed;
        put_escaped(out, IN_CSV, printed ? printed : "");
        cJSON_free(printed);
    }
}

static vkern_status write_csv(const answer *answer, const char *path) {
    long_text out = {0};
    for (const char *const *field = answer->fields; *field; field++) {
        for (const char *at = *field; *at; at++)
            put_bytes(&out, *at == '.' ? "_" : at, 1);
        put(&out, "%s", field[1] ? "," : "\n");
    }
    const cJSON *item = NULL;
    cJSON_ArrayForEach(item, json_at(answer->document, answer->list)) {
        for (const char *const *field = answer->fields; *field; field++) {
            const cJSON *own = json_at(item, *field);
            put_value(&out, own ? own : json_at(answer->document, *field));
            put(&out, "%s", field[1] ? "," : "\n");
        }
    }
    return long_text_write(&out, path);
}

static vkern_status write_description(const answer *answer, language language, const char *path) {
    printer to = {.language = language};
    answer->describe(&to, answer->subject);
    return long_text_write(&to.out, path);
}

int answer_write_files(const request *request, const answer *answer) {
    int exit_status = EXIT_DONE;
    for (bench_option form = OPTION_JSON; form <= OPTION_MARKDOWN; form++) {
        const char *path = option_of(request, form);
        if (!path)
            continue;
        if (option_of(request, OPTION_DRY_RUN) && strcmp(path, "-") != 0) {
            command_say(request->command, "a dry run does not write %s", path);
            continue;
        }
        const vkern_status status = form == OPTION_JSON ? command_write_json(answer->document, path)
                                    : form == OPTION_CSV
                                        ? write_csv(answer, path)
                                        : write_description(answer, IN_MARKDOWN, path);
        if (status != VKERN_OK)
            exit_status = command_fail(request->command);
    }
    return exit_status;
}

int answer_write(const request *request, const answer *answer) {
    if (answer_shows_table(request) && write_description(answer, IN_PLAIN_TEXT, "-") != VKERN_OK)
        return command_fail(request->command);
    return answer_write_files(request, answer);
}
