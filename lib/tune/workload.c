#include "tune/workload.h"

#include "base/encoding.h"
#include "os/file.h"
#include "select/recorder.h"
#include "tune/sizes.h"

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
    const workload_item item = {parsed};
    TRY(LIST_RESERVE(&work->list, work->list.count + 1));
    if (!table_insert(&work->seen, parsed, parsed->family->problem_bytes, &item, sizeof item))
        return FAIL_HOST_MEMORY();
    return LIST_APPEND(&work->list, item);
}

/* Sets *kept to the list's own problem, or to NULL if its family is left out. */
static vkern_status add_one(workload *work, const char *text, const problem **kept) {
    problem *parsed = NULL;
    TRY(problem_parse(work->families.of, text, &parsed));
    const workload_item *known = table_find(&work->seen, parsed, parsed->family->problem_bytes);
    const bool is_new = !known && workload_takes(work, parsed->family);
    const vkern_status status = is_new ? keep(work, parsed) : VKERN_OK;
    *kept = known ? known->problem : is_new && status == VKERN_OK ? parsed : NULL;
    if (*kept != parsed)
        free(parsed);
    return status;
}

static vkern_status add_points(workload *work, const size_sweep *sizes, workload_sweep *sweep) {
    for (int i = 0; i < sizes->count; i++) {
        sweep_point point = {.size = sizes->of[i]};
        if (table_find(&sweep->sizes, &point.size, sizeof point.size))
            continue;
        const problem_text text = size_sweep_problem(sizes, point.size);
        TRY(error_in(text.text, add_one(work, text.text, &point.problem)));
        if (!point.problem)
            continue;
        TRY(LIST_APPEND(&sweep->points, point));
        if (!table_insert(&sweep->sizes, &point.size, sizeof point.size, "", 1))
            return FAIL_HOST_MEMORY();
    }
    return VKERN_OK;
}

/* Lines with one pattern make one sweep. */
static vkern_status add_sweep(workload *work, const size_sweep *sizes) {
    for (size_t i = 0; i < work->sweeps.count; i++)
        if (strcmp(work->sweeps.items[i].pattern, sizes->pattern.text) == 0)
            return add_points(work, sizes, &work->sweeps.items[i]);
    if (work->sweeps.count == MAX_SWEEPS)
        return FAIL(VKERN_ERROR_LIMIT, "the limit is %d sweeps", MAX_SWEEPS);
    TRY(LIST_APPEND(&work->sweeps, (workload_sweep){0}));
    workload_sweep *sweep = &work->sweeps.items[work->sweeps.count - 1];
    sweep->pattern = text_format("%s", sizes->pattern.text);
    work->sweeps.count -= !sweep->pattern;
    return sweep->pattern ? add_points(work, sizes, sweep) : FAIL_HOST_MEMORY();
}

vkern_status workload_add_problem(workload *work, const char *text) {
    size_sweep sizes;
    TRY(size_sweep_read(text, &sizes));
    const problem *kept = NULL;
    return sizes.count > 0 ? add_sweep(work, &sizes) : add_one(work, text, &kept);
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
        if (is_wide || (*each)->spread)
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
    for (size_t i = 0; i < work->sweeps.count; i++) {
        free(work->sweeps.items[i].pattern);
        free(work->sweeps.items[i].points.items);
        table_clear(&work->sweeps.items[i].sizes, NULL, NULL);
    }
    free(work->sweeps.items);
    table_clear(&work->seen, NULL, NULL);
    *work = (workload){.families = work->families};
}
