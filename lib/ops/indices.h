/* What the operations by indices and by masks share. Their inputs are the values, what chooses
 * among them, and a target if there is one. */
#ifndef OPS_INDICES_H
#define OPS_INDICES_H

#include "kernels/index/index.h"
#include "ops/definitions.h"

enum { VALUES, CHOICE, TARGET };

/* Checks the type of indices, and that there is something to index if `is_used`. */
vkern_status index_check(const vkern_array *indices, int64_t length, bool is_used);

/* For a call that moves no element: only reports those that are out of range. */
vkern_status index_only_check(const lowering *to, view indices, int64_t length);

/* Checks the values that are to be written to the target, which choosing gives this shape. */
vkern_status index_check_values(const vkern_array *values, const vkern_array *target,
                                const layout *shape);

/* Broadcasts them, after a copy if they overlap the target. */
vkern_status index_take_values(encoder *encoder, const view *target, const layout *shape,
                               view *values);

/* These derive a move by making the same one with the values' positions, to see where each element
 * came from. An origin of -1 is none of the values. */
vkern_status number_values(pass *pass, const vkern_array **positions);
vkern_status give_by_origin(pass *pass, const vkern_array *origins);

/* The same for a write, which `write` repeats on the positions. */
typedef vkern_status position_writer(const pass *pass, const vkern_array *positions,
                                     vkern_array *origins);
vkern_status derive_overwrite(pass *pass, position_writer *write);

#endif
