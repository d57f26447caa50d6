/* Applies a shader's frozen constants before the driver sees it: inlines all calls, unrolls
 * all loops, takes the branches that constants decide, and turns variables into values.
 *
 * Left to NVIDIA's driver, the same takes five times as long as the rest of compiling, and arrays
 * that loops index often stay in memory. The result computes what the template does, by the same
 * floating operations.
 *
 * A template must be compiled without optimization, and keep to these rules. Constants bound its
 * loops, and select its switches and the elements of its arrays, which have one axis. Under a
 * condition that is known only at run time, it has no return, break or continue. */
#ifndef SPIRV_FOLD_FOLD_H
#define SPIRV_FOLD_FOLD_H

#include "spirv/rewrite/editor.h"

void fold_shader(editor *editor);

#endif
