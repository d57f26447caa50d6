/* What the runtime reads from a profile database. Rows are untrusted text. */
#ifndef DB_WINNERS_H
#define DB_WINNERS_H

#include "base/list.h"
#include "gpu/info.h"

typedef struct db_winner {
    char *problem;
    char *config; /* JSON */
} db_winner;

typedef LIST_OF(db_winner) db_winners;

/* One winner for each problem that was tuned on this model of GPU: the one from this very driver,
 * or else the latest. `path` may be NULL. The caller releases *winners, after a failure too. */
vkern_status db_read_winners(const char *path, const gpu_info *device, db_winners *winners);

void db_winners_release(db_winners *winners);

#endif
