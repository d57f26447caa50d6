/* Appending to files, and replacing them whole. */
#include "os/claim.h"
#include <stdatomic.h>

vkern_status os_write(const os_file *file, const void *data, size_t bytes) {
    return fwrite(data, 1, bytes, file->stream) == bytes ? VKERN_OK : fail_on("write", file->path);
}

vkern_status write_block(const os_file *file, const void *context) {
    const block *whole = context;
    return os_write(file, whole->data, whole->bytes);
}

vkern_status write_stream(FILE *stream, const char *path, supply source, bool syncs) {
    if (!stream)
        return fail_on("write", path);
    vkern_status status = source.fill(&(os_file){stream, path}, source.context);
    if (status == VKERN_OK && syncs && (fflush(stream) != 0 || !system_sync(stream)))
        status = fail_on("write", path);
    if (fclose(stream) != 0 && status == VKERN_OK)
        status = fail_on("write", path);
    return status;
}

static int64_t size_of(const char *path) {
    file_facts facts;
    return system_examine(path, &facts) ? facts.bytes : 0;
}

vkern_status os_append_to_file(const char *path, const char *text) {
    const int64_t bytes = (int64_t)strlen(text), before = size_of(path);
    const supply source = {write_block, &(block){text, (size_t)bytes}};
    const vkern_status status =
        write_stream(system_open(path, OPEN_TO_APPEND), path, source, false);
    /* A file that has grown by more holds what another process added. */
    const int64_t added = status == VKERN_OK ? 0 : size_of(path) - before;
    if (added > 0 && added < bytes)
        system_truncate(path, before);
    return status;
}

/* A name such as /dev/stdout may lead to a log file, which must be added to and not replaced. */
static FILE *own_stream_at(const char *path) {
    FILE *const streams[] = {stdout, stderr};
    file_facts named, open;
    for (size_t i = 0; i < 2 && system_examine(path, &named); i++)
        if (system_examine_stream(streams[i], &open) && are_one_file(&named, &open))
            return streams[i];
    return NULL;
}

short_text unique_name(void) {
    static atomic_uint serial;
    short_text name = {""};
    /* The clock tells apart processes of equal id on hosts that share the folder. */
    text_append(name.text, sizeof name.text, "%u-%u-%.0f", system_process_id(),
                atomic_fetch_add(&serial, 1), os_now() * 1e6);
    return name;
}

/* One stem serves the whole folder, since the next save may well have another name. */
static vkern_status replace_by_renaming(const char *path, const char *target, supply source,
                                        bool syncs) {
    char *stem = text_format("%.*s.vkern-", (int)(os_path_name(target) - target), target);
    claim temporary = {0};
    vkern_status status = stem ? claims_sweep(stem, NULL, NULL) : FAIL_HOST_MEMORY();
    if (status == VKERN_OK)
        status = claim_create(stem, target, &temporary)
                     ? claim_fill(&temporary, path, source, syncs)
                     : fail_to_claim(path);
    if (status == VKERN_OK && !system_rename(temporary.path, target, syncs))
        status = fail_on("write", path);
    claim_release(&temporary);
    free(stem);
    return status;
}

static vkern_status replace_file(const char *path, supply source, bool syncs) {
    FILE *stream = own_stream_at(path);
    if (stream)
        return source.fill(&(os_file){stream, path}, source.context);
    if (os_path_kind_of(path) == OS_PATH_OTHER)
        return write_stream(system_open(path, OPEN_TO_WRITE), path, source, false);

    char *resolved = system_resolve(path); /* A symbolic link stays one. */
    if (!resolved && errno == ENOMEM)
        return FAIL_HOST_MEMORY();
    const vkern_status status =
        replace_by_renaming(path, resolved ? resolved : path, source, syncs);
    free(resolved);
    return status;
}

vkern_status os_replace_file(const char *path, const void *data, size_t bytes) {
    return replace_file(path, (supply){write_block, &(block){data, bytes}}, false);
}

vkern_status os_replace_file_durably(const char *path, os_filler *fill, const void *context) {
    return replace_file(path, (supply){fill, context}, true);
}

vkern_status os_check_replaceable(const char *path) {
    const os_path_kind kind = os_path_kind_of(path);
    if (kind == OS_PATH_FOLDER)
        return FAIL(VKERN_ERROR_FILE, "cannot write %s: it is a folder", path);
    if (kind != OS_PATH_MISSING && !system_may_write(path))
        return fail_on("write", path);
    if (kind == OS_PATH_OTHER)
        return VKERN_OK;
    char *folder = folder_of(path);
    if (!folder)
        return FAIL_HOST_MEMORY();
    const vkern_status status = system_may_write(folder) ? VKERN_OK : fail_on("write", path);
    free(folder);
    return status;
}

vkern_status os_write_file(const char *path, const void *data, size_t bytes) {
    os_remove_file(path);
    const supply source = {write_block, &(block){data, bytes}};
    const vkern_status status = write_stream(system_open(path, OPEN_TO_WRITE), path, source, false);
    if (status != VKERN_OK)
        os_remove_file(path);
    return status;
}
