/* What a plan does, in words. */
#include "kernels/fft/cache.h"

#include <inttypes.h>

enum { DESCRIPTION_BYTES = 16384, MOST_DESCRIBED = 48 };

#define SAY(...) text_append(text, DESCRIPTION_BYTES, __VA_ARGS__)

static void describe_purpose(const fft_constants *of, char *text) {
    static const char *const forms[] = {[FORM_SAMPLES] = "real numbers",
                                        [FORM_SAMPLE_PAIRS] = "real numbers in pairs",
                                        [FORM_BINS] = "half a spectrum",
                                        [FORM_BIN_PAIRS] = "half a spectrum",
                                        [FORM_FOLDED] = "a folded line"};
    if (of->plane_rows)
        SAY("planes of %" PRIu32 "x%" PRIu32, of->plane_rows, of->length / of->plane_rows);
    else
        SAY("lines of %" PRIu32 " complex points", of->core);
    if (of->takes != FORM_COMPLEX)
        SAY(", from %s", forms[of->takes]);
    if (of->gives != FORM_COMPLEX)
        SAY(", to %s", forms[of->gives]);
    if (of->residues > 1)
        SAY(", one result in %" PRIu32 " at a time", of->residues);
    if (of->wrap != WRAP_NONE)
        SAY(", by %s convolution of %" PRIu32, of->wrap == WRAP_RADER ? "Rader's" : "Bluestein's",
            of->length * of->parts);
}

static void describe_means(const fft_launch *launch, char *text) {
    const fft_constants *of = &launch->constants;
    SAY("; %sradices ", of->parts > 1 ? "a pass with " : "");
    for (uint32_t stage = 0; stage < of->stages; stage++)
        SAY("%s%" PRIu32, stage ? "x" : "", fft_field(of->radices, stage));
    SAY("%s; %" PRIu32 " points an invocation, %" PRIu32 " %s a workgroup",
        of->convolves ? " and back" : "", of->points, launch_lines_per_group(launch),
        of->loads_across ? "columns" : "rows");
    if (of->stages > 1 || of->earlier > 1)
        SAY("; twiddles %s%s", of->computes_twiddles ? "computed" : "from a table",
            of->products ? " and multiplied" : "");
}

/* Lines that go in pieces repeat their launches, which are told once. */
static size_t count_alike(const fft_schedule *schedule, size_t index, size_t end) {
    const fft_launch *all = schedule->launches.items;
    size_t count = 0;
    for (size_t i = 0; i < end; i++)
        count += memcmp(&all[i].constants, &all[index].constants, sizeof(fft_constants)) == 0;
    return count;
}

char *cached_plan_describe(const cached_plan *plan) {
    char *text = calloc(1, DESCRIPTION_BYTES);
    if (!text)
        return NULL;
    const fft_schedule *schedule = &plan->schedule;
    SAY("%s, %s, with %s of scratch memory\n", problem_print(&plan->problem.base).text,
        plan->sharing == SHARING_IN_PLACE ? "in place" : "out of place",
        text_of_bytes(schedule->scratch_bytes).text);
    SAY("variant (%s): %s\n", selection_source_name(plan->chosen.source),
        config_print(&fft_family, &plan->chosen.config).text);
    int told = 0;
    for (size_t i = 0; i < schedule->launches.count && told < MOST_DESCRIBED; i++) {
        if (count_alike(schedule, i, i) > 0)
            continue;
        const fft_launch *launch = &schedule->launches.items[i];
        SAY("%d. ", ++told);
        describe_purpose(&launch->constants, text);
        if (!launch->constants.makes_pairs_only)
            describe_means(launch, text);
        const size_t times = count_alike(schedule, i, schedule->launches.count);
        if (times > 1)
            SAY("; %zu times", times);
        SAY("\n");
    }
    return text;
}
