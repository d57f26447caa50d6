/* The characters and lines of text in UTF-8. */
#ifndef BASE_ENCODING_H
#define BASE_ENCODING_H

#include <vkern/base.h>

bool text_is_utf8(const char *text);

/* The bytes of the first character, or 0 if it is a control character or not UTF-8. */
size_t text_printable_bytes(const char *text);

/* Turns each byte that is no part of such a character into a question mark. */
void text_make_printable(char *text);

/* Cuts the next line out of the text, whichever way it ends. NULL at the end. */
char *text_next_line(char **cursor);

#endif
