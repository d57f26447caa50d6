/* Points a shader's calls at other functions of the same module, and drops all that is then unused.
 *
 * A template that could run any of hundreds of functions at each of its steps has a driver inline
 * them all before it folds them away. This hands it only the functions that one pipeline calls. It
 * generates no code. */
#ifndef SPIRV_LINK_H
#define SPIRV_LINK_H

enum { GPU_MAX_LINKS = 128, GPU_LINK_NAME_BYTES = 24 };

typedef struct gpu_links {
    int count;
    struct {
        char from[GPU_LINK_NAME_BYTES], to[GPU_LINK_NAME_BYTES];
    } of[GPU_MAX_LINKS];
} gpu_links;

/* Calls of the function `from` are to call `to`, which has the same parameters. If `to` is NULL
 * they are left out, and must return nothing. */
void links_add(gpu_links *links, const char *from, const char *to);

/* The shader must have been compiled with its names, and without inlining. */
struct editor;
void link_shader(struct editor *editor, const gpu_links *links);

#endif
