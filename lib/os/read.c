/* Reading files, whole or in pieces. */
#include "base/list.h"
#include "base/numbers.h"
#include "os/system.h"

vkern_status os_read_file(const char *path, size_t limit, char **data, size_t *bytes) {
    return os_read_stream(system_open(path, OPEN_TO_READ), path, limit, data, bytes);
}

vkern_status os_read_stream(FILE *file, const char *path, size_t limit, char **data,
                            size_t *bytes) {
    if (!file)
        return fail_on("read", path);
    const size_t piece = 64 * KIB;
    LIST_OF(char) content = {0};
    vkern_status status = VKERN_OK;
    do {
        status = LIST_RESERVE(&content, content.count + piece + 1);
        if (status != VKERN_OK)
            break;
        content.count += fread(content.items + content.count, 1, piece, file);
        content.items[content.count] = '\0';
        if (ferror(file))
            status = fail_on("read", path);
        else if (content.count > limit)
            status = FAIL(VKERN_ERROR_LIMIT, "%s is larger than the limit of %s", path,
                          text_of_bytes((int64_t)limit).text);
    } while (status == VKERN_OK && !feof(file));
    fclose(file);
    if (status != VKERN_OK) {
        free(content.items);
        return status;
    }
    *data = content.items;
    *bytes = content.count;
    return VKERN_OK;
}

vkern_status os_decode_text(char **text, size_t bytes) {
    if (strncmp(*text, "\xff\xfe", 2) == 0 || strncmp(*text, "\xfe\xff", 2) == 0) {
        char *wide = *text, *narrow = calloc(bytes / 2 * 3 + 1, 1);
        if (!narrow)
            return FAIL_HOST_MEMORY();
        *text = narrow;
        const vkern_status status =
            system_from_utf16(wide, &bytes, narrow)
                ? VKERN_OK
                : FAIL(VKERN_ERROR_ARGUMENT, "cannot convert its UTF-16 (%s); save it as UTF-8",
                       strerror(errno));
        free(wide);
        TRY(status);
    }
    if (strlen(*text) != bytes)
        return FAIL(VKERN_ERROR_ARGUMENT, "it holds zero bytes, and should be text in UTF-8");
    if (strncmp(*text, "\xef\xbb\xbf", 3) == 0)
        memmove(*text, *text + 3, bytes - 2);
    return VKERN_OK;
}

vkern_status os_read_text(const char *path, size_t limit, char **text) {
    size_t bytes = 0;
    TRY(os_read_file(path, limit, text, &bytes));
    const vkern_status status = error_in(path, os_decode_text(text, bytes));
    if (status != VKERN_OK) {
        free(*text);
        *text = NULL;
    }
    return status;
}

vkern_status os_open_file(const char *path, os_file *file, int64_t *bytes) {
    file_facts facts;
    /* This comes first, since opening a pipe waits for its writer. */
    if (system_examine(path, &facts) && facts.kind != OS_PATH_FILE)
        return FAIL(VKERN_ERROR_FILE, "cannot read %s: it is not a regular file", path);
    const os_file opened = {system_open(path, OPEN_TO_READ), path};
    if (!opened.stream || !system_examine_stream(opened.stream, &facts)) {
        const vkern_status status = fail_on("read", path);
        os_close_file(&opened);
        return status;
    }
    *file = opened;
    *bytes = facts.bytes;
    return VKERN_OK;
}

vkern_status os_read_at(const os_file *file, int64_t offset, void *data, size_t bytes) {
    if (system_seek(file->stream, offset) && fread(data, 1, bytes, file->stream) == bytes)
        return VKERN_OK;
    if (feof(file->stream))
        return FAIL(VKERN_ERROR_FILE, "cannot read %s: it has become shorter", file->path);
    return fail_on("read", file->path);
}

void os_close_file(const os_file *file) {
    if (file->stream)
        fclose(file->stream);
}

bool os_file_starts_with(const char *path, const char *prefix) {
    FILE *file = os_path_kind_of(path) == OS_PATH_FILE ? system_open(path, OPEN_TO_READ) : NULL;
    if (!file)
        return false;
    while (*prefix && fgetc(file) == *prefix)
        prefix++;
    fclose(file);
    return !*prefix;
}
