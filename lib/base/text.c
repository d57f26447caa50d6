#include "base/text.h"

#include "base/numbers.h"
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void text_append(char *buffer, size_t capacity, const char *format, ...) {
    const size_t used = strlen(buffer);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer + used, capacity - used, format, arguments);
    va_end(arguments);
}

char *text_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : malloc((size_t)length + 1);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

bool text_read_integer(const char **cursor, int64_t *value) {
    const bool negative = **cursor == '-';
    const char *first = *cursor + negative;
    const char *at = first;
    int64_t magnitude = 0;
    for (; *at >= '0' && *at <= '9'; at++) {
        if (magnitude > (INT64_MAX - (*at - '0')) / 10)
            return false;
        magnitude = magnitude * 10 + (*at - '0');
    }
    if (at == first)
        return false;
    *value = negative ? -magnitude : magnitude;
    *cursor = at;
    return true;
}

bool text_to_integer(const char *text, int64_t *value) {
    return text_read_integer(&text, value) && *text == '\0';
}

size_t text_to_integers(const char *text, const char *separators, int64_t least, int64_t most,
                        int64_t *values, size_t capacity) {
    size_t count = 0;
    do {
        if (count == capacity || !text_read_integer(&text, &values[count]) ||
            values[count] < least || values[count] > most)
            return 0;
        count++;
    } while (*text && strchr(separators, *text) && *++text);
    return *text ? 0 : count;
}

char text_lower(char letter) {
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

bool text_starts_with_folded(const char *text, const char *prefix) {
    for (; *prefix; text++, prefix++)
        if (text_lower(*text) != text_lower(*prefix))
            return false;
    return true;
}

bool text_contains_folded(const char *text, const char *part) {
    for (; *text; text++)
        if (text_starts_with_folded(text, part))
            return true;
    return false;
}

short_text text_of_bytes(int64_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1024;
    short_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit ? 2 : 0, amount, units[unit]);
    return result;
}

short_text text_of_seconds(double seconds) {
    static const char *const units[] = {"s", "ms", "us"};
    size_t unit = 0;
    for (; seconds < 1 && unit + 1 < COUNT_OF(units); unit++)
        seconds *= 1000;
    const int decimals = (seconds < 1000) + (seconds < 100) + (seconds < 10);
    short_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, seconds, units[unit]);
    return result;
}
