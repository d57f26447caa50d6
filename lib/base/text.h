/* Building and reading text in fixed buffers. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* To MinGW's gcc, "printf" is Microsoft's old one, which knows no %zu. */
#if defined(__MINGW32__) && !defined(__clang__)
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(gnu_printf, format_at, first_at)))
#else
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#endif

/* Appends to the string in `buffer`, and cuts what does not fit. */
void text_append(char *buffer, size_t capacity, const char *format, ...) PRINTF_LIKE(3, 4);

/* A new string for the caller to free, or NULL without memory. */
char *text_format(const char *format, ...) PRINTF_LIKE(1, 2);

/* Reads an optional minus and decimal digits, and moves the cursor past them. False if there are
 * none or they overflow. */
bool text_read_integer(const char **cursor, int64_t *value);

/* The same, for text that must hold nothing else. */
bool text_to_integer(const char *text, int64_t *value);

/* A list of them from `least` to `most`, with one of the separators after each but perhaps the
 * last. Returns how many there are, or 0 if the text is no such list or they are over `capacity`.
 */
size_t text_to_integers(const char *text, const char *separators, int64_t least, int64_t most,
                        int64_t *values, size_t capacity);

static inline bool text_is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

static inline bool text_is_alphanumeric(char letter) {
    return text_is_digit(letter) || (letter >= 'a' && letter <= 'z') ||
           (letter >= 'A' && letter <= 'Z');
}

/* These fold ASCII letters only, whatever the locale. */
char text_lower(char letter);
bool text_starts_with_folded(const char *text, const char *prefix);
bool text_contains_folded(const char *text, const char *part);

typedef struct short_text {
    char text[192];
} short_text;

/* Such as "1.50 GiB". */
short_text text_of_bytes(int64_t bytes);

/* Such as "12.3 us". */
short_text text_of_seconds(double seconds);

#endif
