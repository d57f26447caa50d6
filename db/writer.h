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
 * of the same variant, unless that was wrong, or this one was stopped. Under this driver and these
 * shaders, a variant with a fault ceases to be its problem's winner, and a wrong one that of any
 * problem. A winner sets another build's aside. */
vkern_status db_store(db_writer *writer, const db_row *row);

/* The rest works within one transaction, which db_end commits if `status` is VKERN_OK. */
vkern_status db_begin(db_writer *writer);
vkern_status db_end(db_writer *writer, vkern_status status);

/* Adds a row from another profile. A measurement is taken unless a weightier one is there, and a
 * winner waits for db_elect. */
vkern_status db_merge(db_writer *writer, const db_row *row, bool *is_taken);

/* The greater, the better. */
typedef enum db_merit { MERIT_INVALID, MERIT_UNKNOWN, MERIT_STALE, MERIT_CURRENT } db_merit;

/* It may fail only for lack of memory. The row has no verdict, seconds or time, and of its device
 * only what decides validity. */
typedef vkern_status (*db_judge)(void *context, const db_row *winner, db_merit *merit);

/* Ends a merge: chooses among all winners that were ever merged, and counts those that are new in
 * service. The losers are kept, since a later merge may bring a fault of the one that beat them. */
vkern_status db_elect(db_writer *writer, db_judge judge, void *context, size_t *taken);

/* May be called during a scan. */
vkern_status db_delete(db_writer *writer, const db_row *row);

/* Outside a transaction: drops the losers of merges and devices without rows, and shrinks the file.
 */
vkern_status db_compact(db_writer *writer);

#endif
