/* Linking hooks into a kernel. shaders/include/ports.glsl has what the two pass each other. */
#ifndef SPIRV_LINK_H
#define SPIRV_LINK_H

#include "spirv/rewrite/editor.h"

enum { LINK_MAX_HOOKS = 4 };

/* The kernel is frozen, and each hook is folded, or has no code if there is none with its number.
 * Their push constants are one array of words, which follows the kernel's from `first_word` on. */
void link_hooks(editor *kernel, const editor hooks[LINK_MAX_HOOKS], uint32_t first_word,
                uint32_t word_count);

#endif
