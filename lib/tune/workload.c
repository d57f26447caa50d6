#include "tune/workload.h"

#include "base/encoding.h"
#include "kernel/recorder.h"
#include "os/file.h"

static uint64_t bit_of(const workload *work, const family *of) {
    int place = 0;
    while (work->families.of[place] != of)
        place++;
    return UINT64_C(1) << place;
}

bool workload_takes(const workload *work, const family *family) {
    return !work->kernels || (work->kernels & bit_of(work, family));
}

vkern_status workload_limit_to(workload *work, const char *names) {
    do {
        const size_t length = strcspn(names, ",");
        const size_t blanks = strspn(names, " ");
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)MIN(length - blanks, sizeof name - 1),
                 names + blanks);
        const family *named = NULL;
        TRY(family_find(work->families.of, name, &named));
        work->kernels |= bit_of(work, named);
        names += length;
    } while (*names++ == ',');
    return VKERN_OK;
}

static vkern_status keep(workload *work, problem *parsed) {
    if (work->list.count == WORKLOAD_MAX_PROBLEMS)
        return FAIL(VKERN_ERROR_LIMIT, "the limit is %d problems", WORKLOAD_MAX_PROBLEMS);
    if (!table_insert(&work->seen, parsed, parsed->family->problem_bytes, "", 1))
        return FAIL_HOST_MEMORY();
    return LIST_APPEND(&work->list, (workload_item){parsed});
}

vkern_status workload_add_problem(workload *work, const char *text) {
    problem *parsed = NULL;
    TRY(problem_parse(work->families.of, text, &parsed));
    const bool skipped = !workload_takes(work, parsed->family) ||
                         table_find(&work->seen, parsed, parsed->family->problem_bytes);
    const vkern_status status = skipped ? VKERN_OK : keep(work, parsed);
    if (skipped || status != VKERN_OK)
        free(parsed);
    return status;
}

/* A program's recording names its own kernels too, and the rest is of use without them. */
static bool needs_a_template(const workload *work, const char *line) {
    for (const family *const *each = work->families.of; *each; each++)
        if (family_owns_text(*each, line))
            return false;
    return text_starts_with_folded(line, USER_PREFIX);
}

static vkern_status add_line(workload *work, char *line) {
    line[strcspn(line, "#")] = '\0';
    problem_text plain;
    TRY(problem_respell(line, &plain));
    const bool is_skipped = needs_a_template(work, plain.text);
    work->lines_skipped += is_skipped;
    return is_skipped || !plain.text[0] ? VKERN_OK : workload_add_problem(work, plain.text);
}

vkern_status workload_add_file(workload *work, const char *path) {
    char *text = NULL;
    TRY(os_read_text(path, WORKLOAD_MAX_BYTES, &text));
    vkern_status status = VKERN_OK;
    size_t number = 0;
    for (char *rest = text, *line; status == VKERN_OK && (line = text_next_line(&rest)); number++)
        status = add_line(work, line);
    free(text);
    return status == VKERN_OK ? status
                              : FAIL(status, "%s, line %zu: %s", path, number, vkern_last_error());
}

vkern_status workload_add_spread(workload *work, const gpu_info *gpu) {
    for (const family *const *each = all_families; *each; each++) {
        problem_list spread = {0};
        const bool is_wide = work->kernels && (*each)->wide_spread;
        (is_wide ? (*each)->wide_spread : (*each)->spread)(gpu, &spread);
        for (int i = 0; i < spread.count; i++)
            TRY(workload_add_problem(work, spread.items[i].text));
    }
    return VKERN_OK;
}

void workload_release(workload *work) {
    for (size_t i = 0; i < work->list.count; i++)
        free(work->list.items[i].problem);
    free(work->list.items);
    table_clear(&work->seen, NULL, NULL);
    *work = (workload){.families = work->families};
}
