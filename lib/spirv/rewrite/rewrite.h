/* Changes to a module that keep drivers from computing anything else than it says. */
#ifndef SPIRV_REWRITE_REWRITE_H
#define SPIRV_REWRITE_REWRITE_H

#include "spirv/rewrite/editor.h"

/* freeze.c. Turns the specialization constants, and all that is computed from them, into plain
 * constants. MoltenVK before 1.3 sizes arrays by their defaults, and Mesa 22 chooses wrongly
 * between vectors. A constant that a variant does not use may also divide by 0, which is undefined.
 *
 * `value_of` says whether the constant with this number has another value than its default. */
typedef bool constant_source(const void *context, uint32_t number, uint32_t *value);
void freeze_constants(editor *editor, constant_source *value_of, const void *context);

/* needs.c. Of a frozen module; 0 if it does not say. The bytes leave out any padding. */
uint64_t workgroup_invocations(const editor *editor);
int64_t workgroup_shared_bytes(editor *editor);

/* floats.c */

/* Without these, Vulkan promises neither NaNs, infinities and signed zeros, nor rounding to the
 * nearest. Each is a sum of the widths 16, 32 and 64. */
void declare_float_controls(editor *editor, uint32_t keeps_special_values,
                            uint32_t rounds_to_nearest, uint32_t keeps_subnormals);

/* Gives each precise product the sign of its factors. SPIRV-Cross writes one for Metal as
 * fma(a, b, 0), which turns -0 into +0. */
void restore_signs_of_products(editor *editor);

/* halves.c */

/* Vulkan leaves the rounding of packHalf2x16 open, but a conversion follows the float controls. */
void pack_halves_by_conversion(editor *editor);

/* Makes one instruction of each dot(unpackHalf2x16(a), unpackHalf2x16(b)) + sum. GLSL has no
 * name for it. */
void fuse_dot_products(editor *editor);

/* bytes.c. Makes one instruction of each dot product of two words' bytes, as dot_of_bytes in
 * integer_quads.glsl spells it. An old glslc has no name for that. */
void fuse_dots_of_bytes(editor *editor);

/* shuffles.c. For a module whose shuffles are never reached, so that it loads without them. */
void remove_shuffles(editor *editor);

/* loops.c. For a user's shader on a driver that silently ends loops after `limit` turns. An
 * invocation to which that happened writes `kind` and `limit` to a fault record, whose address is
 * pushed at this offset after the shader's own constants. */
void guard_loops(editor *editor, uint32_t record_offset, uint32_t kind, uint32_t limit);

#endif
