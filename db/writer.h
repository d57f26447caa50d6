/* Writing to a profile database. Several writers may work on one file at once. */
#ifndef DB_WRITER_H
#define DB_WRITER_H

#include "db/scan.h"

typedef struct db_writer db_writer;

/* Creates the file and its folders if need be. A file that is damaged, newer or another program's
 * is refused and left as it is. No wait for another's lock goes past `give_up_at`, on os_now's
 * clock. */
vkern_status db_writer_open(const char *path, double give_up_at, db_writer **writer);
void db_writer_close(db_writer *writer);

vkern_status db_writer_scan(db_writer *writer, db_scope scope, db_visitor visit, void *context);

/* What a tuner has just found, in a transaction of its own. A measurement replaces an earlier one
 * of the same variant. A variant with a fault ceases to be its problem's winner on this model
 * of GPU, stale or not, and a wrong one that of any problem. */
vkern_status db_store(db_writer *writer, const db_row *row);

/* The rest works within one transaction, which db_end commits if `status` is VKERN_OK. */
vkern_status db_begin(db_writer *writer);
vkern_status db_end(db_writer *writer, vkern_status status);

/* What the caller knows of a winner that is to be merged. */
typedef struct db_merit {
    const char *current_hash; /* of its family's shaders in this build, or "" */
    bool is_invalid;
} db_merit;

/* Adds a row from another profile, unless the one that it would replace is better. Only one
 * winner is kept, so merge all measurements first: a fault deposes it. */
vkern_status db_merge(db_writer *writer, const db_row *row, db_merit merit, bool *is_taken);

/* May be called during a scan. */
vkern_status db_delete(db_writer *writer, const db_row *row);

/* Outside a transaction: drops devices without rows, and shrinks the file. */
vkern_status db_compact(db_writer *writer);

#endif
