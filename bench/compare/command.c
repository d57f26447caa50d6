/* vkbench compare: its tables, and its verdict. */
#include "bench/compare/compare.h"

#include <math.h>

static void add_time(sheet *to, double seconds) {
    sheet_add(to, "%s", isnan(seconds) ? "-" : text_of_seconds(seconds).text);
}

static double row_count(const cJSON *summary) {
    return json_number_at(summary, "common") + json_number_at(summary, "missing") +
           json_number_at(summary, "added");
}

/* Moves *row past those of this run. */
static void print_rows(printer *to, const cJSON *summary, const cJSON **row) {
    sheet sheet = {.columns = {{"problem", -1},
                               {"base", 1},
                               {"time", 1},
                               {"ratio", 1},
                               {"noise", 1},
                               {"verdict", -1},
                               {"notes", -1}}};
    for (int left = (int)row_count(summary); left > 0; left--, *row = (*row)->next) {
        sheet_add(&sheet, "%s", json_text_at(*row, "problem"));
        add_time(&sheet, json_number_at(*row, "base_seconds"));
        add_time(&sheet, json_number_at(*row, "seconds"));
        sheet_add_number(&sheet, "%.3f", json_number_at(*row, "ratio"));
        sheet_add_number(&sheet, "%.1f%%", 100 * json_number_at(*row, "noise"));
        sheet_add(&sheet, "%s", json_text_at(*row, "verdict"));
        sheet_add(&sheet, "%s", json_text_at(*row, "notes"));
    }
    print_sheet(to, &sheet);
}

static void add_value(sheet *to, const cJSON *value) {
    if (cJSON_IsNumber(value)) {
        sheet_add(to, "%g", value->valuedouble);
        return;
    }
    char *printed =
        cJSON_IsString(value) || cJSON_IsNull(value) ? NULL : cJSON_PrintUnformatted(value);
    sheet_add(to, "%s", printed ? printed : cJSON_IsString(value) ? value->valuestring : "-");
    cJSON_free(printed);
}

static void print_differences(printer *to, const cJSON *differences) {
    sheet sheet = {.columns = {{"differs", -1}, {"in the base", -1}, {"in this run", -1}}};
    const cJSON *each = NULL;
    cJSON_ArrayForEach(each, differences) {
        sheet_add(&sheet, "%s", json_text_at(each, "field"));
        add_value(&sheet, json_at(each, "base"));
        add_value(&sheet, json_at(each, "run"));
    }
    if (differences->child)
        print_sheet(to, &sheet);
}

static void print_summary(printer *to, const cJSON *summary) {
    const double common = json_number_at(summary, "common");
    const double faster = json_number_at(summary, "faster");
    const double slower = json_number_at(summary, "slower");
    if (common > 0)
        print_paragraph(to,
                        "The geometric mean of the ratios is %.3f. Rows in common: %.0f; faster: "
                        "%.0f; slower: %.0f; within the noise: %.0f.",
                        json_number_at(summary, "geometric_mean"), common, faster, slower,
                        common - faster - slower);
    else
        print_paragraph(to, "The two have no row in common.");
    static const char *const counts[][2] = {{"missing", "missing from this run"},
                                            {"added", "that the base lacks"},
                                            {"other_tuning", "with other tuning"},
                                            {"other_shaders", "with other shaders"}};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (json_number_at(summary, counts[i][0]) > 0)
            print_paragraph(to, "Rows %s: %.0f.", counts[i][1],
                            json_number_at(summary, counts[i][0]));
}

static void print_failures(printer *to, const char *where, const cJSON *failures) {
    const cJSON *each = NULL;
    cJSON_ArrayForEach(each, failures) {
        print_paragraph(to, "Failed in %s: %s", where, json_text_at(each, "reason"));
    }
}

void comparison_print(printer *to, const cJSON *document) {
    const cJSON *summary = NULL, *row = json_at(document, "rows")->child;
    cJSON_ArrayForEach(summary, json_at(document, "runs")) {
        print_heading(to, "Speed of %s as a ratio to %s", json_text_at(summary, "run"),
                      json_text_at(document, "base"));
        print_rows(to, summary, &row);
        print_summary(to, summary);
        print_failures(to, "the base", json_at(document, "base_failures"));
        print_failures(to, "this run", json_at(summary, "failures"));
        print_differences(to, json_at(summary, "differences"));
    }
}

static void describe(printer *to, const void *document) {
    comparison_print(to, document);
}

/* A row that is missing or wrong is worse than a slow one. */
static int enforce(const request *request, const cJSON *document) {
    int exit_status = EXIT_DONE;
    const cJSON *row = NULL;
    cJSON_ArrayForEach(row, json_at(document, "rows")) {
        const char *run = json_text_at(row, "run"), *problem = json_text_at(row, "problem");
        const double ratio = json_number_at(row, "ratio");
        if (ratio < request->fail_below)
            command_say(request->command, "%s: %s runs at %.3f of the base, which is below %g", run,
                        problem, ratio, request->fail_below);
        else if (!json_at(row, "seconds"))
            command_say(request->command, "%s: %s is missing", run, problem);
        else
            continue;
        exit_status = EXIT_FAILED;
    }
    const cJSON *summary = NULL, *failure = NULL;
    cJSON_ArrayForEach(summary, json_at(document, "runs")) {
        cJSON_ArrayForEach(failure, json_at(summary, "failures")) {
            command_say(request->command, "%s: failed: %s", json_text_at(summary, "run"),
                        json_text_at(failure, "reason"));
            exit_status = EXIT_FAILED;
        }
    }
    return exit_status;
}

static vkern_status require_timings(const run_set *runs) {
    for (size_t i = 0; i < runs->count; i++)
        if (!json_at(runs->of[i].document, "results") || (i == 0 && runs->of[i].rows.count == 0))
            return FAIL(VKERN_ERROR_ARGUMENT, "%s holds no timings to compare", runs->of[i].origin);
    return VKERN_OK;
}

static int compare(const request *request, const run_set *runs) {
    static const char *const fields[] = {"base",  "run",   "problem", "base_seconds", "seconds",
                                         "ratio", "noise", "verdict", "notes",        NULL};
    cJSON *document = NULL;
    int exit_status =
        require_timings(runs) == VKERN_OK &&
                comparison_make(runs, &runs->of[0], request->threshold, &document) == VKERN_OK
            ? answer_write(request, &(answer){document, describe, document, "rows", fields})
            : command_fail(request->command);
    if (option_of(request, OPTION_FAIL_BELOW) && enforce(request, document) != EXIT_DONE)
        exit_status = EXIT_FAILED;
    cJSON_Delete(document);
    return exit_status;
}

int compare_runs(const request *request) {
    return with_runs(request, compare);
}
