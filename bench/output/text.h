/* Text of any length, and users' text made harmless in each language that vkbench writes. */
#ifndef BENCH_OUTPUT_TEXT_H
#define BENCH_OUTPUT_TEXT_H

#include "base/list.h"
#include <stdarg.h>
#include <stdio.h>

/* All zeros is empty. After a lack of memory, adding does nothing and long_text_write says so. */
typedef struct long_text {
    LIST_OF(char) bytes; /* with a zero after them, if there are any */
    bool lacks_memory;
} long_text;

/* In a function whose last named parameter is `format`. */
#define FORMAT_INTO(buffer, format)                                                                \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(buffer, sizeof(buffer), format, arguments);                                      \
        va_end(arguments);                                                                         \
    } while (0)

void put(long_text *out, const char *format, ...) PRINTF_LIKE(2, 3);
void put_bytes(long_text *out, const char *bytes, size_t count);
void put_long_text(long_text *out, const long_text *other);

static inline const char *text_in(const long_text *text) {
    return text->bytes.count ? text->bytes.items : "";
}

typedef enum language {
    IN_PLAIN_TEXT,
    IN_MARKDOWN,
    IN_HTML,
    IN_CSV,         /* a whole field */
    IN_GNUPLOT,     /* a whole string */
    IN_GNUPLOT_TICK /* the same for a tick's label, which is a format */
} language;

/* In every language, a control character or a byte that is not UTF-8 becomes a question mark. */
void put_escaped(long_text *out, language language, const char *text);

void put_base64(long_text *out, const char *bytes, size_t count);

/* Replaces the file, where "-" is standard output, and empties the text. */
vkern_status long_text_write(long_text *text, const char *path);

void long_text_release(long_text *text);

#endif
