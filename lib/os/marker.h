/* A marker is a small file that says what this process is about to do. If that ends the process,
 * the marker stays, and a later process learns of it. */
#ifndef OS_MARKER_H
#define OS_MARKER_H

#include <vkern/base.h>

typedef struct os_marker os_marker;

/* Its path begins with `stem`. If Ctrl-C, SIGTERM or SIGHUP ends the process within
 * `grace_seconds`, it is not left behind. For that, those signals have a handler while there are
 * markers, unless the program has its own; they still end the process. */
vkern_status os_marker_place(const char *stem, const char *text, double grace_seconds,
                             os_marker **placed);

/* Takes NULL. */
void os_marker_remove(os_marker *marker);

/* Hands over and removes the markers whose process is gone, until a visit fails. The text may be
 * cut short. */
typedef vkern_status os_marker_visitor(const char *text, void *context);
vkern_status os_markers_collect(const char *stem, os_marker_visitor *visit, void *context);

#endif
