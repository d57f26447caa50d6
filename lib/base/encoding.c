#include "base/encoding.h"

#include "base/error.h"
#include <stdlib.h>
#include <string.h>

enum { REPLACEMENT_CHARACTER = 0xfffd };

static bool is_surrogate(uint32_t code) {
    return code >= 0xd800 && code < 0xe000;
}

static size_t put_utf8(uint32_t code, char *to) {
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    const size_t tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = tail; i > 0; i--, code >>= 6)
        to[i] = (char)(0x80 | (code & 0x3f));
    to[0] = (char)(leads[tail] | code);
    return tail + 1;
}

static uint32_t unit_at(const unsigned char *text, size_t at) {
    const size_t high = text[0] == 0xff;
    return (uint32_t)text[at + high] << 8 | text[at + 1 - high];
}

static vkern_status from_utf16(char **text, size_t *bytes) {
    const unsigned char *wide = (const unsigned char *)*text;
    char *narrow = calloc(*bytes / 2 * 3 + 1, 1);
    if (!narrow)
        return FAIL_HOST_MEMORY();
    size_t length = 0;
    for (size_t at = 2; at + 2 <= *bytes; at += 2) {
        uint32_t code = unit_at(wide, at);
        const uint32_t next = at + 4 <= *bytes ? unit_at(wide, at + 2) : 0;
        if (code >> 10 == 0xd800 >> 10 && next >> 10 == 0xdc00 >> 10) {
            at += 2;
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
        }
        length += put_utf8(is_surrogate(code) ? REPLACEMENT_CHARACTER : code, narrow + length);
    }
    free(*text);
    *text = narrow;
    *bytes = length;
    return VKERN_OK;
}

vkern_status text_decode(char **text, size_t bytes) {
    if (strncmp(*text, "\xff\xfe", 2) == 0 || strncmp(*text, "\xfe\xff", 2) == 0)
        TRY(from_utf16(text, &bytes));
    if (strlen(*text) != bytes)
        return FAIL(VKERN_ERROR_ARGUMENT, "it holds zero bytes, and should be text in UTF-8");
    if (strncmp(*text, "\xef\xbb\xbf", 3) == 0)
        memmove(*text, *text + 3, bytes - 2);
    return VKERN_OK;
}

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
    return *code >= least[length] && *code <= 0x10ffff && !is_surrogate(*code) ? length : 0;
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
