#include "select/recorder.h"

#include "base/error.h"
#include "os/file.h"
#include <stdlib.h>

void recorder_release(recorder *recorder) {
    free(recorder->path);
    table_clear(&recorder->lines, NULL, NULL);
    *recorder = (struct recorder){0};
}

static void stop_unless_ok(recorder *recorder, vkern_status status) {
    if (status == VKERN_OK)
        return;
    fprintf(stderr, "vkern: VKERN_RECORD records no more: %s\n", vkern_last_error());
    recorder_release(recorder);
}

static vkern_status read_earlier_lines(recorder *recorder) {
    char *text = NULL;
    TRY(os_read_file(recorder->path, WORKLOAD_MAX_BYTES, &text, &recorder->bytes));
    recorder->line_is_open = recorder->bytes > 0 && text[recorder->bytes - 1] != '\n';
    vkern_status status = strlen(text) == recorder->bytes
                              ? VKERN_OK
                              : FAIL(VKERN_ERROR_FILE, "%s is not text in UTF-8", recorder->path);
    for (const char *line = text; *line && status == VKERN_OK; line += strspn(line, "\r\n")) {
        const size_t length = strcspn(line, "\r\n");
        if (!table_find_or_insert(&recorder->lines, line, length, "", 1))
            status = FAIL_HOST_MEMORY();
        line += length;
    }
    free(text);
    return status;
}

static vkern_status start(recorder *recorder, const char *path) {
    recorder->path = os_absolute_path(path); /* The program may change its folder. */
    if (!recorder->path)
        return FAIL_HOST_MEMORY();
    return os_path_kind_of(path) == OS_PATH_FILE ? read_earlier_lines(recorder) : VKERN_OK;
}

void recorder_start(recorder *recorder, const char *path) {
    *recorder = (struct recorder){0};
    if (path)
        stop_unless_ok(recorder, start(recorder, path));
}

static vkern_status append(recorder *recorder, const char *problem) {
    char line[sizeof(problem_text) + 2] = "";
    text_append(line, sizeof line, "%s%s\n", recorder->line_is_open ? "\n" : "", problem);
    recorder->line_is_open = false;
    recorder->bytes += strlen(line);
    if (recorder->lines.count >= WORKLOAD_MAX_PROBLEMS || recorder->bytes > WORKLOAD_MAX_BYTES)
        return FAIL(VKERN_ERROR_LIMIT, "%s is as long as a workload may be", recorder->path);
    if (!table_insert(&recorder->lines, problem, strlen(problem), "", 1))
        return FAIL_HOST_MEMORY();
    return os_append_to_file(recorder->path, line);
}

void recorder_note(recorder *recorder, const problem *problem) {
    if (!recorder->path)
        return;
    const problem_text text = problem_print(problem);
    if (!table_find(&recorder->lines, text.text, strlen(text.text)))
        stop_unless_ok(recorder, append(recorder, text.text));
}
