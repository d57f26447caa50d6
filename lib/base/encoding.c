#include "base/encoding.h"

#include <string.h>

/* The bytes of the first character, or 0 if it is not UTF-8. */
static size_t get_utf8(const char *text, uint32_t *code) {
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return bytes[0] < 0x80;
    const size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const bool is_surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code >= least[length] && *code <= 0x10ffff && !is_surrogate ? length : 0;
}

bool text_is_utf8(const char *text) {
    uint32_t code = 0;
    size_t length = 1;
    for (; *text && length > 0; text += length)
        length = get_utf8(text, &code);
    return length > 0;
}

size_t text_printable_bytes(const char *text) {
    uint32_t code = 0;
    const size_t length = get_utf8(text, &code);
    const bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
    return is_control || code == 0xfffe || code == 0xffff ? 0 : length;
}

void text_make_printable(char *text) {
    while (*text) {
        if (text_printable_bytes(text) == 0)
            *text = '?';
        text += text_printable_bytes(text);
    }
}

char *text_next_line(char **cursor) {
    char *line = *cursor, *end = line + strcspn(line, "\r\n");
    if (!*line)
        return NULL;
    *cursor = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
    *end = '\0';
    return line;
}
