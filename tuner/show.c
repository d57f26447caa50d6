/* vktune show: the winners of each device, and how they stand. */
#include "tuner/report.h"
#include "tuner/survey.h"
#include <stdio.h>

typedef struct trial_counts {
    size_t all, rejected;
} trial_counts;

typedef struct line {
    char *problem; /* NULL in a device's heading */
    char *rest;
} line;

/* Lines are kept until the end, since a pager must not hold the database's lock. */
typedef struct listing {
    LIST_OF(line) lines;
    size_t width;
    problem_text device;
    table counts; /* of the device under way, by shader hash and problem */
    size_t winners, stale_winners, measurements, stale_measurements;
} listing;

static vkern_status add_line(listing *listing, const char *problem, char *rest) {
    const line added = {problem ? text_format("%s", problem) : NULL, rest};
    listing->width = MAX(listing->width, problem ? strlen(problem) : 0);
    if (rest && (added.problem || !problem) && LIST_APPEND(&listing->lines, added) == VKERN_OK)
        return VKERN_OK;
    free(added.problem);
    free(rest);
    return FAIL_HOST_MEMORY();
}

#define COLUMNS "%9s  %6s  %8s  %-10.10s  %-14s  %s"

static vkern_status enter_device(listing *listing, const surveyed *found) {
    const db_device *device = &found->row->device;
    problem_text heading = {""};
    text_append(heading.text, sizeof heading.text,
                "%.200s [%04x:%04x], driver %.200s, with %.200s%s", device->name,
                (unsigned)device->vendor_id, (unsigned)device->model_id, device->driver,
                device->features[0] ? device->features : "no optional features",
                found->kinship == KIN_STRANGER ? " (not on this machine)" : "");
    if (strcmp(heading.text, listing->device.text) == 0)
        return VKERN_OK;
    listing->device = heading;
    table_clear(&listing->counts, NULL, NULL);
    TRY(add_line(
        listing, NULL,
        text_format("%s%s\n", listing->lines.count ? "\n" : "", printable(heading.text).text)));
    return add_line(listing, "problem",
                    text_format(COLUMNS, "time", "trials", "rejected", "tuned", "state", "winner"));
}

static trial_counts *counts_of(listing *listing, const db_row *row) {
    const uint64_t key = hash_text(hash_text(0, row->shader_hash), row->problem);
    return table_find_or_insert(&listing->counts, &key, sizeof key, &(trial_counts){0},
                                sizeof(trial_counts));
}

static vkern_status list_row(void *context, const surveyed *found) {
    listing *listing = context;
    const db_row *row = found->row;
    TRY(enter_device(listing, found));
    trial_counts *counts = counts_of(listing, row);
    if (!counts)
        return FAIL_HOST_MEMORY();
    if (!row->is_winner) {
        const db_verdict verdict = db_verdict_named(row->verdict);
        counts->all++;
        counts->rejected +=
            verdict != VERDICT_RIGHT && verdict != VERDICT_STOPPED && verdict != VERDICT_SPILLS;
        listing->measurements++;
        listing->stale_measurements += is_stale(found->standing);
        return VKERN_OK;
    }
    listing->winners++;
    listing->stale_winners += is_stale(found->standing);
    char all[24], rejected[24];
    snprintf(all, sizeof all, "%zu", counts->all);
    snprintf(rejected, sizeof rejected, "%zu", counts->rejected);
    const problem_text winner =
        printable(found->standing == STANDING_UNKNOWN
                      ? row->config
                      : config_print(found->problem->family, &found->config).text);
    return add_line(listing, printable(row->problem).text,
                    text_format(COLUMNS, time_or_dash(row->seconds).text, all, rejected,
                                printable(row->time).text, standing_names[found->standing],
                                winner.text));
}

int show_profile(const request *request) {
    listing listing = {0};
    const vkern_status status = survey_profile(request, NULL, false, list_row, &listing);
    for (size_t i = 0; i < listing.lines.count; i++) {
        const line *each = &listing.lines.items[i];
        if (status == VKERN_OK && each->problem)
            printf("%-*s  ", (int)listing.width, each->problem);
        if (status == VKERN_OK)
            puts(each->rest);
        free(each->problem);
        free(each->rest);
    }
    free(listing.lines.items);
    table_clear(&listing.counts, NULL, NULL);
    if (status != VKERN_OK)
        return command_fail(request->command);
    printf("%swinners: %zu, measurements: %zu\n", listing.lines.count ? "\n" : "", listing.winners,
           listing.measurements);
    if (listing.stale_winners > 0)
        printf("stale winners: %zu; vktune check renews them\n", listing.stale_winners);
    if (listing.stale_measurements > 0)
        printf("stale measurements: %zu; vktune prune --stale deletes them\n",
               listing.stale_measurements);
    return EXIT_DONE;
}
