#include "bench/accuracy/accuracy.h"

#include "bench/runs/run.h"
#include <stdio.h>

enum { PROBLEM_WIDTH = 64 };

void accuracy_begin(accuracy_record *record, const gpu_info *gpu, const char *json) {
    *record = (accuracy_record){.prints = !json || strcmp(json, "-") != 0};
    if (json) {
        record->document = run_begin_document(gpu);
        record->lacks_memory = !record->document;
        record->rows = cJSON_AddArrayToObject(record->document, "accuracy");
    }
    if (record->prints)
        printf("%s, driver %s\n\n%-*s  %8s  %8s  %9s\n", gpu->facts.name, gpu->facts.driver,
               PROBLEM_WIDTH, "problem", "L2 error", "largest", "tolerance");
}

static problem_text name_of(const finding *found) {
    problem_text name = found->problem;
    text_append(name.text, sizeof name.text, "%s%s", found->is_inverse ? ", inverse" : "",
                found->is_in_place ? ", in place" : "");
    return name;
}

static bool add_row(cJSON *rows, const finding *found) {
    cJSON *row = json_add_object(rows);
    return JSON_STRING(row, "problem", found->problem.text) &&
           (!found->is_transform || (JSON_BOOL(row, "inverse", found->is_inverse) &&
                                     JSON_BOOL(row, "in_place", found->is_in_place) &&
                                     JSON_NUMBER(row, "l2_error", found->l2_error))) &&
           JSON_NUMBER(row, "error", found->error) &&
           JSON_NUMBER(row, "tolerance", found->tolerance) &&
           JSON_BOOL(row, "passed", !found->fault[0]) &&
           (!found->fault[0] || JSON_STRING(row, "fault", found->fault));
}

static double share_of_tolerance(const finding *found) {
    return found->is_transform ? found->error / found->tolerance : 0;
}

void accuracy_add(accuracy_record *record, const finding *found) {
    ++*(found->fault[0] ? &record->failed : &record->passed);
    if (!found->fault[0] && share_of_tolerance(found) > share_of_tolerance(&record->worst))
        record->worst = *found;
    if (record->document && !add_row(record->rows, found))
        record->lacks_memory = true;
    if (!record->prints)
        return;
    char l2[16] = "";
    if (found->is_transform)
        snprintf(l2, sizeof l2, "%.1e", found->l2_error);
    printf("%-*s  %8s  %8.1e  %9.1e  %s%s\n", PROBLEM_WIDTH, name_of(found).text, l2, found->error,
           found->tolerance, found->fault[0] ? "FAILED: " : "ok", found->fault);
    fflush(stdout);
}

vkern_status accuracy_end(accuracy_record *record, const char *json) {
    if (record->prints)
        printf("\n%zu passed, %zu failed\n", record->passed, record->failed);
    if (record->prints && record->worst.is_transform)
        printf("the closest transform to pass took %.0f%% of its tolerance: %s\n",
               100 * share_of_tolerance(&record->worst), name_of(&record->worst).text);
    const vkern_status status = record->lacks_memory ? FAIL_HOST_MEMORY()
                                : json               ? command_write_json(record->document, json)
                                                     : VKERN_OK;
    cJSON_Delete(record->document);
    return status;
}
