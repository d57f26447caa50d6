#include "bench/report.h"

#include "ops/fft/fft.h"
#include <stdio.h>

/* Three significant digits at least, and never an exponent. */
static short_text text_of_rate(double per_second) {
    const double giga = per_second / 1e9;
    short_text result = {"-"};
    if (giga > 0)
        snprintf(result.text, sizeof result.text, "%.*f", (giga < 100) + (giga < 10) + (giga < 1),
                 giga);
    return result;
}

void table_print_head(const report *report, int problem_width) {
    printf("%s, driver %s\ncopy bandwidth: %s Gbytes/s\n\n", report->gpu->facts.name,
           report->gpu->facts.driver, text_of_rate(report->copy_bytes_per_second).text);
    printf("%-*s  %9s  %8s  %8s  %7s  %8s  %7s  %s\n", problem_width, "problem", "time", "Gbytes/s",
           "Gflop/s", "of copy", "speed-up", "error", "source");
    fflush(stdout);
}

void table_print_row(const report *report, const row *row, int problem_width) {
    const double bytes_per_second = row->cost.bytes / row->seconds;
    printf("%-*s  %9s  %8s  %8s  %6.0f%%  %7.2fx  %7.1e  %s\n", problem_width,
           problem_print(row->problem).text, text_of_seconds(row->seconds).text,
           text_of_rate(bytes_per_second).text, text_of_rate(row->cost.flops / row->seconds).text,
           100 * bytes_per_second / report->copy_bytes_per_second,
           row->fallback_seconds / row->seconds, row->error,
           selection_source_name(row->chosen.source));
    fflush(stdout);
}

void table_print_notes(const report *report) {
    bool has_transforms = false;
    for (size_t i = 0; i < report->rows.count; i++)
        has_transforms |= report->rows.items[i].problem->family == &fft_family;
    if (has_transforms)
        puts(
            "\nAn FFT counts one read and one write for each transformed axis, as pyvkfft does.\n"
            "Its figures are GiB/s and these are 10^9 bytes a second: divide by 1.074 to compare.");
}

void table_print_foot(const report *report) {
    const host_comparison *add = &report->host_add;
    if (report->has_latency)
        printf("\na tiny call in a chain: %s; a call and a wait: %s\n",
               text_of_seconds(report->latency.chained_call_seconds).text,
               text_of_seconds(report->latency.call_and_wait_seconds).text);
    if (report->has_host_add)
        printf("a + b on 10^8 floats: %s on this device, %s on the host's CPU with %d threads "
               "(%.2fx)\n",
               text_of_seconds(add->device_seconds).text, text_of_seconds(add->host_seconds).text,
               add->host_threads, add->host_seconds / add->device_seconds);
}
