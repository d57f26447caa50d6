/* Counting and listing the elements of an array that are not zero.
 *
 * The host needs the count before it can allocate a result, so a call by mask runs as two jobs. The
 * second sees the mask as the first did, whatever another thread writes between them. */
#ifndef KERNELS_INDEX_CENSUS_H
#define KERNELS_INDEX_CENSUS_H

#include "select/encoder.h"

/* All zeros is one that holds nothing. */
typedef struct census {
    layout shape;
    int64_t chosen;
    vkern_array *bits;   /* u32: a bit for each element, in row-major order */
    vkern_array *totals; /* u32: the set bits up to and including each word */
} census;

/* Runs a job of its own, and waits for it. The caller releases the census even after a failure. */
vkern_status census_take(const vkern_array *array, census *taken);
void census_release(census *taken);

/* Fills dense memory: u32 with the row-major positions, or i64 with a row for each axis. */
void census_list(encoder *encoder, const census *taken, const view *list);

#endif
