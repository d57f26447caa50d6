/* Making, pruning and removing folders. */
#include "base/list.h"
#include "base/numbers.h"
#include "os/system.h"

vkern_status os_make_parent_folders(const char *path) {
    char *partial = strdup(path);
    if (!partial)
        return FAIL_HOST_MEMORY();
    vkern_status status = VKERN_OK;
    for (char *at = partial; *at; at++) {
        const char letter = *at;
        if (at == partial || !strchr(system_separators, letter))
            continue;
        *at = '\0';
        /* A later folder forgives a failure: the server in \\server\share is none. */
        if (os_path_kind_of(partial) == OS_PATH_FOLDER)
            status = VKERN_OK;
        else if (status == VKERN_OK && !system_make_folder(partial) && errno != EEXIST)
            status = fail_on("create the folder", partial);
        *at = letter;
    }
    free(partial);
    return status;
}

typedef struct old_file {
    char *path;
    int64_t bytes, written;
} old_file;

typedef struct survey {
    const char *folder;
    LIST_OF(old_file) files;
    int64_t bytes;
} survey;

/* Without memory, the file is left for another time. */
static void note_file(const listed_file *file, void *context) {
    survey *found = context;
    /* Even a tiny file takes a block of the disk. */
    const old_file noted = {text_format("%s/%s", found->folder, file->name),
                            round_up(file->bytes, 4 * KIB), file->written};
    if (noted.path && LIST_APPEND(&found->files, noted) == VKERN_OK)
        found->bytes += noted.bytes;
    else
        free(noted.path);
}

static int oldest_first(const void *first, const void *second) {
    const old_file *a = first, *b = second;
    return (a->written > b->written) - (a->written < b->written);
}

void os_prune_folder(const char *folder, const char *name_prefix, int64_t limit) {
    survey found = {.folder = folder};
    system_list_files(folder, name_prefix, note_file, &found);
    if (found.files.count > 0)
        qsort(found.files.items, found.files.count, sizeof(old_file), oldest_first);
    for (size_t i = 0; i < found.files.count; i++) {
        if (found.bytes > limit)
            os_remove_file(found.files.items[i].path);
        found.bytes -= found.files.items[i].bytes;
        free(found.files.items[i].path);
    }
    free(found.files.items);
}

void os_remove_folder(const char *path) {
    os_prune_folder(path, "", -1);
    system_remove_empty_folder(path);
}
