/* What the tuner writes to a profile database. Each call is a transaction of its own. */
#ifndef DB_WRITER_H
#define DB_WRITER_H

#include "gpu/info.h"

typedef struct db_writer db_writer;

/* Creates the file and its folders if need be. A file that is damaged, newer or another program's
 * is refused and left as it is. */
vkern_status db_writer_open(const char *path, db_writer **writer);
void db_writer_close(db_writer *writer);

typedef enum db_verdict { VERDICT_RIGHT, VERDICT_WRONG, VERDICT_FAILED } db_verdict;

typedef struct db_measurement {
    const gpu_info *device;
    uint64_t shader_hash;
    const char *problem;
    const char *config; /* JSON */
    db_verdict verdict;
    double seconds; /* NaN if it was not timed */
    double error;   /* NaN if unknown */
} db_measurement;

/* Replaces an earlier measurement of the same variant. A wrong variant ceases to be the winner
 * of any problem on this model of GPU. */
vkern_status db_store_measurement(db_writer *writer, const db_measurement *measurement);

/* Stores the measurement, and makes it the problem's winner. */
vkern_status db_store_winner(db_writer *writer, const db_measurement *measurement);

#endif
