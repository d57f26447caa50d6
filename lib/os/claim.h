/* Temporary files that tell whether their process lives: it keeps each one locked, and the system
 * lets go of that lock however the process ends. For lib/os alone. */
#ifndef OS_CLAIM_H
#define OS_CLAIM_H

#include "os/system.h"

typedef struct claim {
    char *path;
    FILE *holder;
} claim;

/* Creates an empty file whose path is `stem` and then a unique ending. It has the permissions of
 * `like`, if that exists. Release it after a failure too, whose cause is in errno. */
bool claim_create(const char *stem, const char *like, claim *made);

static inline vkern_status fail_to_claim(const char *path) {
    return errno == ENOMEM ? FAIL_HOST_MEMORY() : fail_on("write", path);
}

/* Writes the content. `path` is for messages. */
vkern_status claim_fill(const claim *claim, const char *path, supply source, bool syncs);

/* Removes the file, unless it has been renamed. */
void claim_release(claim *claim);

/* Removes the files of this stem whose process is gone. `visit` may be NULL; else it sees each one
 * first, and if it fails, that one and the rest stay. Where locks do not work, all stay. */
typedef vkern_status claim_visitor(const char *path, void *context);
vkern_status claims_sweep(const char *stem, claim_visitor *visit, void *context);

#endif
