#include "tune/workload.h"

#include "base/numbers.h"
#include "ops/registry.h"
#include "os/file.h"
#include <stdio.h>

#define MAX_FILE_BYTES (16 * MIB)

static unsigned bit_of(const family *of) {
    unsigned place = 0;
    while (all_families[place] != of)
        place++;
    return 1U << place;
}

vkern_status workload_limit_to(workload *work, const char *names) {
    do {
        const size_t length = strcspn(names, ",");
        const size_t blanks = strspn(names, " ");
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)MIN(length - blanks, sizeof name - 1),
                 names + blanks);
        const family *named = NULL;
        TRY(family_find(all_families, name, &named));
        work->kernels |= bit_of(named);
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
    TRY(problem_parse(all_families, text, &parsed));
    const bool skipped = (work->kernels && !(work->kernels & bit_of(parsed->family))) ||
                         table_find(&work->seen, parsed, parsed->family->problem_bytes);
    const vkern_status status = skipped ? VKERN_OK : keep(work, parsed);
    if (skipped || status != VKERN_OK)
        free(parsed);
    return status;
}

static vkern_status add_lines(workload *work, const char *path, char *text) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    for (size_t number = 1; *text; number++) {
        char *line = text;
        text += strcspn(text, "\r\n");
        text += text[0] == '\r' && text[1] == '\n' ? 2 : text[0] != '\0';
        line[strcspn(line, "#\r\n")] = '\0';
        if (line[strspn(line, " \t")] == '\0')
            continue;
        const vkern_status status = workload_add_problem(work, line);
        if (status != VKERN_OK)
            return FAIL(status, "%s, line %zu: %s", path, number, vkern_last_error());
    }
    return VKERN_OK;
}

vkern_status workload_add_file(workload *work, const char *path) {
    char *text = NULL;
    size_t bytes = 0;
    TRY(os_read_file(path, MAX_FILE_BYTES, &text, &bytes));
    const vkern_status status =
        strlen(text) == bytes
            ? add_lines(work, path, text)
            : FAIL(VKERN_ERROR_ARGUMENT, "%s holds zero bytes; a workload is text in UTF-8", path);
    free(text);
    return status;
}

vkern_status workload_add_spread(workload *work, const gpu_info *gpu) {
    for (const family *const *each = all_families; *each; each++) {
        problem_list spread = {0};
        (*each)->spread(gpu, &spread);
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
    *work = (workload){0};
}
