/* One run as tables. */
#include "bench/runs/run.h"

#include <math.h>

void sheet_add_sampling(sheet *to, const cJSON *figure) {
    sheet_add_number(to, "%.1f%%", 100 * json_number_at(figure, "spread"));
    sheet_add_number(to, "%.0f", json_number_at(figure, "samples"));
    sheet_add(to, "%s", steadiness_of(figure));
}

static void print_ceilings(printer *to, const cJSON *ceilings) {
    sheet sheet = {
        .columns = {{"ceiling", -1}, {"figure", 1}, {"spread", 1}, {"samples", 1}, {"steady", -1}}};
    const cJSON *each = NULL;
    cJSON_ArrayForEach(each, ceilings) {
        const double gbytes = json_number_at(each, "gbytes_per_s");
        const double gflops = json_number_at(each, "gflops");
        sheet_add(&sheet, "%s", each->string);
        if (gbytes > 0 || gflops > 0)
            sheet_add(&sheet, "%s %s", text_of_rate(gbytes > 0 ? gbytes : gflops).text,
                      gbytes > 0 ? "Gbytes/s" : "Gflop/s");
        else
            sheet_add(&sheet, "%s", text_of_seconds(json_number_at(each, "seconds")).text);
        sheet_add_sampling(&sheet, each);
    }
    print_sheet(to, &sheet);
}

void run_print_head(printer *to, const run *run) {
    const cJSON *document = run->document, *ceilings = json_at(document, "ceilings");
    const char *cache = json_text_at(document, "settings.cache");
    print_heading(to, "%s%s%s%s%s", run->label, *run->label ? ": " : "", run->device,
                  *run->driver ? ", driver " : "", run->driver);
    if (*run->library)
        print_paragraph(to, "Measured with %s %s%s%s%s%s%s%s.", run->library, run->version,
                        *run->date ? " at " : "", run->date, *cache ? ", on a " : "", cache,
                        *cache ? " cache" : "",
                        cJSON_IsTrue(json_at(document, "settings.quick")) ? ", quickly" : "");
    if (cJSON_IsObject(ceilings) && ceilings->child)
        print_ceilings(to, ceilings);
}

sheet row_sheet(int problem_width) {
    return (sheet){.columns = {{"problem", -problem_width},
                               {"time", 8},
                               {"spread", 1},
                               {"samples", 1},
                               {"steady", -1},
                               {"Gbytes/s", 1},
                               {"Gflop/s", 1},
                               {"share", 1},
                               {"of ceiling", -11},
                               {"speed-up", 1},
                               {"error", 7},
                               {"source", -1}}};
}

void row_sheet_add(sheet *to, const run_row *row) {
    sheet_add(to, "%s", row->problem);
    sheet_add(to, "%s", text_of_seconds(row->seconds).text);
    sheet_add_sampling(to, row->json);
    sheet_add(to, "%s", text_of_rate(row->gbytes_per_s).text);
    sheet_add(to, "%s", text_of_rate(row->gflops).text);
    sheet_add_number(to, "%.0f%%", 100 * row->share_of_ceiling);
    sheet_add(to, "%s", json_text_at(row->json, "ceiling"));
    sheet_add_number(to, "%.2fx", row->fallback_seconds / row->seconds);
    sheet_add_number(to, "%.1e", row->error);
    sheet_add(to, "%s", row->source);
}

void run_print_foot(printer *to, const run *run) {
    bool has_transforms = false;
    for (size_t i = 0; i < run->rows.count; i++)
        has_transforms |= text_starts_with_folded(run->rows.items[i].problem, "fft ");
    if (has_transforms)
        print_paragraph(to,
                        "An FFT counts one read and one write for each transformed axis, as "
                        "pyvkfft does. Its figures are GiB/s and these are 10^9 bytes a second: "
                        "divide by 1.074 to compare.");
    const cJSON *add = json_at(run->document, "host_add");
    const double device = json_number_at(add, "device_seconds");
    const double host = json_number_at(add, "host_seconds");
    if (device > 0 && host > 0)
        print_paragraph(to,
                        "a + b on 10^8 floats: %s on this device, %s on the host's CPU with %.0f "
                        "threads (%.2fx)",
                        text_of_seconds(device).text, text_of_seconds(host).text,
                        json_number_at(add, "host_threads"), host / device);
}

static void print_accuracy(printer *to, const cJSON *checks) {
    int failed = 0;
    const cJSON *each = NULL;
    cJSON_ArrayForEach(each, checks) {
        if (cJSON_IsTrue(json_at(each, "passed")))
            continue;
        failed++;
        print_paragraph(to, "Failed: %s: %s", json_text_at(each, "problem"),
                        json_text_at(each, "fault"));
    }
    print_paragraph(to, "Of the checks of accuracy, %d passed and %d failed.",
                    cJSON_GetArraySize(checks) - failed, failed);
}

void run_print(printer *to, const run *run) {
    run_print_head(to, run);
    sheet sheet = row_sheet(1);
    for (size_t i = 0; i < run->rows.count; i++)
        row_sheet_add(&sheet, &run->rows.items[i]);
    if (run->rows.count > 0)
        print_sheet(to, &sheet);
    const cJSON *failure = NULL;
    cJSON_ArrayForEach(failure, json_at(run->document, "failures")) {
        print_paragraph(to, "Failed: %s", json_text_at(failure, "reason"));
    }
    if (json_at(run->document, "accuracy"))
        print_accuracy(to, json_at(run->document, "accuracy"));
    run_print_foot(to, run);
}

static void describe(printer *to, const void *run) {
    run_print(to, run);
}

answer run_answer(const run *run) {
    static const char *const fields[] = {
        "problem",          "seconds",      "spread",  "samples",        "steady",
        "steady_clock",     "gbytes_per_s", "gflops",  "ceiling",        "share_of_ceiling",
        "fallback_seconds", "error",        "source",  "config",         "device.name",
        "device.driver",    "library",      "version", "settings.cache", NULL};
    return (answer){run->document, describe, run, "results", fields};
}

static int show(const request *request, const run_set *runs) {
    const answer answer = run_answer(&runs->of[0]);
    return answer_write(request, &answer);
}

int show_run(const request *request) {
    return with_runs(request, show);
}
