/* Text files as editors save them. */
#ifndef BASE_ENCODING_H
#define BASE_ENCODING_H

#include <vkern/base.h>

/* Drops a byte-order mark, and after one of UTF-16 converts to UTF-8. *text is on the heap, and may
 * be replaced. Zero bytes are refused. */
vkern_status text_decode(char **text, size_t bytes);

/* Cuts the next line out of the text, whichever way it ends. NULL at the end. */
char *text_next_line(char **cursor);

#endif
