/* The rows of a profile, as they pass between a database, JSON and the commands. Their text is
 * untrusted, and what this version does not understand passes through unchanged. */
#ifndef DB_ROWS_H
#define DB_ROWS_H

#include "gpu/info.h"

typedef struct db_device {
    int64_t vendor_id, model_id;
    const char *name, *driver, *features;
    const char *limits; /* JSON: what decides which configurations are valid */
} db_device;

typedef enum db_verdict {
    VERDICT_RIGHT,
    VERDICT_WRONG,
    VERDICT_FAILED,
    VERDICT_CRASHED,
    VERDICT_HUNG,
    VERDICT_LOST,
    VERDICT_STOPPED, /* by a budget, which says nothing against the variant */
    VERDICT_SUSPECT, /* a program that tuned itself ended meanwhile, perhaps for another cause */
    VERDICT_SPILLS,  /* so many registers that it was not run */
    VERDICT_COUNT
} db_verdict;

extern const char *const db_verdict_names[VERDICT_COUNT];

/* One that a later version added counts as VERDICT_FAILED. */
db_verdict db_verdict_named(const char *name);

/* Whether the trial came to an end, and not a good one. */
static inline bool db_verdict_deposes(db_verdict verdict) {
    return verdict != VERDICT_RIGHT && verdict != VERDICT_STOPPED && verdict != VERDICT_SUSPECT &&
           verdict != VERDICT_SPILLS;
}

/* Whether the variant is not to be run on this device. */
static inline bool db_verdict_bars(db_verdict verdict) {
    return db_verdict_deposes(verdict) && verdict != VERDICT_FAILED;
}

typedef struct db_row {
    bool is_winner;    /* or else a measurement */
    bool is_set_aside; /* a winner whose place another build's has taken: it serves only its own */
    db_device device;
    const char *problem, *shader_hash;
    const char *config;  /* JSON */
    const char *verdict; /* a winner's is "right" */
    double seconds;      /* NaN if it was not timed */
    double error;        /* NaN if unknown */
    const char *time;    /* for instant_of. A row to be stored may have NULL, for now */
} db_row;

/* Of reading a row's text: a row that makes no sense is passed over, but one that there was no
 * memory to read must not be. */
static inline vkern_status db_forgive(vkern_status reading) {
    return reading == VKERN_ERROR_OUT_OF_MEMORY ? reading : VKERN_OK;
}

/* A row's text lives until the visit returns. A visit that fails ends the scan. Rows come device
 * by device, the measurements before the winners. */
typedef vkern_status (*db_visitor)(void *context, const db_row *row);

typedef enum db_kinship { KIN_STRANGER, KIN_SAME_MODEL, KIN_SAME_DRIVER } db_kinship;

/* The same driver means the same enabled features too. */
db_kinship db_kinship_of(const db_device *stored, const gpu_info *gpu);
bool db_same_device(const db_device *a, const db_device *b);

/* Fills *gpu as far as validity goes. It fails if the limits are missing or absurd. */
vkern_status db_read_limits(const db_device *stored, gpu_info *gpu);

/* A GPU as it is stored. `device` points into the rest, and into the gpu_info. */
typedef struct db_identity {
    db_device device;
    short_text features;
    char limits[1024];
} db_identity;

vkern_status db_identity_of(const gpu_info *gpu, db_identity *identity);

short_text db_hash_text(uint64_t shader_hash);

#endif
