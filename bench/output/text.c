#include "bench/output/text.h"

#include "base/encoding.h"
#include "os/file.h"

static char *room_for(long_text *out, size_t count) {
    out->lacks_memory =
        out->lacks_memory || LIST_RESERVE(&out->bytes, out->bytes.count + count + 1) != VKERN_OK;
    if (out->lacks_memory)
        return NULL;
    out->bytes.count += count;
    out->bytes.items[out->bytes.count] = '\0';
    return out->bytes.items + out->bytes.count - count;
}

void put_bytes(long_text *out, const char *bytes, size_t count) {
    char *room = room_for(out, count);
    if (room)
        memcpy(room, bytes, count);
}

void put_long_text(long_text *out, const long_text *other) {
    out->lacks_memory |= other->lacks_memory;
    put_bytes(out, text_in(other), other->bytes.count);
}

void put(long_text *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *room = length > 0 ? room_for(out, (size_t)length) : NULL;
    if (!room)
        return;
    va_start(arguments, format);
    vsnprintf(room, (size_t)length + 1, format, arguments);
    va_end(arguments);
}

/* Between two letters or digits, an underscore is plain. */
static bool is_markdown(const char *start, const char *at) {
    if (*at == '_')
        return at == start || !text_is_alphanumeric(at[-1]) || !text_is_alphanumeric(at[1]);
    return strchr("\\`*[]<>|&~$#!", *at);
}

static const char *html_for(char letter) {
    switch (letter) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '"':
        return "&quot;";
    case '\'':
        return "&#39;";
    default:
        return NULL;
    }
}

/* gnuplot runs what stands between backquotes, even in a string. Its SVG takes "&#x" for markup, so
 * an invisible word joiner parts those. */
static const char *gnuplot_for(const char *at, bool is_format) {
    switch (*at) {
    case '"':
        return "\\\"";
    case '\\':
        return "\\\\";
    case '`':
        return "\\140";
    case '@':
        return "\\100";
    case '%':
        return is_format ? "%%" : NULL;
    case '&':
        return at[1] == '#' ? "&\xe2\x81\xa0" : NULL;
    default:
        return NULL;
    }
}

static const char *stand_in(language language, const char *at) {
    switch (language) {
    case IN_HTML:
        return html_for(*at);
    case IN_CSV:
        return *at == '"' ? "\"\"" : NULL;
    case IN_GNUPLOT:
    case IN_GNUPLOT_TICK:
        return gnuplot_for(at, language == IN_GNUPLOT_TICK);
    default:
        return NULL;
    }
}

void put_escaped(long_text *out, language language, const char *text) {
    const char *first = text + strspn(text, " ");
    const bool is_formula = language == IN_CSV && *first && strchr("=+-@", *first);
    const bool is_quoted = language == IN_GNUPLOT || language == IN_GNUPLOT_TICK ||
                           (language == IN_CSV && strpbrk(text, "\",;"));
    put(out, "%s%s", is_quoted ? "\"" : "", is_formula ? "'" : "");
    for (const char *at = text; *at;) {
        const size_t length = text_printable_bytes(at);
        const char *other = length ? stand_in(language, at) : "?";
        if (language == IN_MARKDOWN && is_markdown(text, at))
            put_bytes(out, "\\", 1);
        put_bytes(out, other ? other : at, other ? strlen(other) : length);
        at += length ? length : 1;
    }
    put(out, "%s", is_quoted ? "\"" : "");
}

void put_base64(long_text *out, const char *bytes, size_t count) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < count; at += 3) {
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (at + i < count ? (unsigned char)bytes[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            put_bytes(out, at + i <= count ? &digits[bits >> (18 - 6 * i) & 63] : "=", 1);
    }
}

vkern_status long_text_write(long_text *text, const char *path) {
    vkern_status status = text->lacks_memory ? FAIL_HOST_MEMORY() : VKERN_OK;
    if (status == VKERN_OK && strcmp(path, "-") == 0) {
        fputs(text_in(text), stdout);
        fflush(stdout);
    } else if (status == VKERN_OK) {
        status = os_replace_file(path, text_in(text), text->bytes.count);
    }
    long_text_release(text);
    return status;
}

void long_text_release(long_text *text) {
    free(text->bytes.items);
    *text = (long_text){0};
}
