/* Applies a shader's frozen constants before the driver sees it: inlines all calls, unrolls
 * loops, takes the branches that constants decide, turns variables into values, and drops what is
 * then unused.
 *
 * Left to NVIDIA's driver, the same takes five times as long as the rest of compiling, and arrays
 * that loops index often stay in memory. The result computes what the template does, by the same
 * floating operations.
 *
 * A template must be compiled without optimization, and keep to these rules. Constants select its
 * switches and the elements of its arrays. They also bound its loops, but for those that are marked
 * dont_unroll, which stay. Such a loop tests its condition first, and has no return. Under a
 * condition that is known only at run time, there is no break or continue.
 *
 * A template may interpret a program, and the result is then that program compiled. It declares two
 * functions, whose calls are answered here:
 *
 *   uint program_word(const uint at)
 *   uvec4 call_named(const uint at, ...)  calls the function whose name starts at that word */
#ifndef SPIRV_FOLD_FOLD_H
#define SPIRV_FOLD_FOLD_H

#include "spirv/rewrite/editor.h"

/* `program` may be NULL. */
void fold_shader(editor *editor, const uint32_t *program, size_t program_words);

#endif
