#include "os/claim.h"

#include "os/process.h"

#define ENDING ".tmp"

enum { MOST_ATTEMPTS = 8 };

/* Until it is locked, a sweep may take the new file for an abandoned one. */
static bool lock_before_a_sweep(const claim *claim) {
    return (system_try_lock(claim->holder, LOCK_TO_OWN) || errno != EAGAIN) &&
           os_path_kind_of(claim->path) == OS_PATH_FILE;
}

bool claim_create(const char *stem, const char *like, claim *made) {
    *made = (claim){0};
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        claim_release(made);
        made->path = text_format("%s%s" ENDING, stem, unique_name().text);
        errno = ENOMEM;
        made->holder = made->path ? system_create_successor(made->path, like) : NULL;
        if (!made->holder || lock_before_a_sweep(made))
            return made->holder != NULL;
    }
    return false;
}

/* Some file systems report a failure only on closing, and the lock must outlast that. */
vkern_status claim_fill(const claim *claim, const char *path, supply source, bool syncs) {
    return write_stream(system_duplicate(claim->holder), path, source, syncs);
}

void claim_release(claim *claim) {
    if (claim->holder) {
        os_remove_file(claim->path);
        fclose(claim->holder);
    }
    free(claim->path);
    *claim = (struct claim){0};
}

typedef struct sweep {
    const char *stem;
    claim_visitor *visit;
    void *context;
    vkern_status status;
} sweep;

/* As unique_name gives it. */
static bool is_unique_ending(const char *text) {
    for (int part = 0; part < 3; part++) {
        const size_t digits = strspn(text, "0123456789");
        if (digits == 0 || (part < 2 && text[digits] != '-'))
            return false;
        text += digits + (part < 2);
    }
    return strcmp(text, ENDING) == 0;
}

/* Without memory, the file is left for another time. */
static void remove_if_abandoned(const listed_file *file, void *context) {
    sweep *sweep = context;
    const char *ending = file->name + strlen(os_path_name(sweep->stem));
    if (sweep->status != VKERN_OK || !is_unique_ending(ending))
        return;
    char *path = text_format("%s%s", sweep->stem, ending);
    FILE *stream = path ? system_open(path, OPEN_TO_READ) : NULL;
    if (stream && system_try_lock(stream, LOCK_TO_LOOK)) {
        sweep->status = sweep->visit ? sweep->visit(path, sweep->context) : VKERN_OK;
        if (sweep->status == VKERN_OK)
            os_remove_file(path);
    }
    if (stream)
        fclose(stream);
    free(path);
}

vkern_status claims_sweep(const char *stem, claim_visitor *visit, void *context) {
    sweep sweep = {stem, visit, context, VKERN_OK};
    char *folder = folder_of(stem);
    if (!folder)
        return FAIL_HOST_MEMORY();
    system_list_files(folder, os_path_name(stem), remove_if_abandoned, &sweep);
    free(folder);
    return sweep.status;
}

os_file os_lock_file(const char *path, double patience_seconds) {
    FILE *stream =
        os_make_parent_folders(path) == VKERN_OK ? system_open(path, OPEN_TO_APPEND) : NULL;
    const double end = os_now() + patience_seconds;
    while (stream && !system_try_lock(stream, LOCK_TO_OWN)) {
        if (errno != EAGAIN || os_now() > end) {
            fclose(stream);
            return (os_file){0};
        }
        os_sleep(0.01);
    }
    return (os_file){stream, path};
}
