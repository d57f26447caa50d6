/* Stream compaction: counting and listing the elements of an array that are not zero. */
#ifndef KERNELS_INDEX_COMPACTION_H
#define KERNELS_INDEX_COMPACTION_H

#include "select/encoder.h"

enum { COMPACTION_WORD_BITS = 32 };

/* Fills two vectors of u32: a bit for each element in row-major order, and the set bits up to and
 * including each word. */
vkern_status compaction_count(encoder *encoder, const view *array, const view *bits,
                              const view *totals);

/* Fills dense memory: u32 with the row-major positions, or i64 with a row for each axis. */
void compaction_list(encoder *encoder, const layout *shape, int64_t chosen, const view *bits,
                     const view *totals, const view *list);

#endif
