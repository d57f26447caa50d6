/* Bringing a problem, as someone typed or pasted it, to the one spelling that the parser reads. */
#include "select/problem.h"

#include "base/error.h"
#include "base/numbers.h"

/* In UTF-8, and then as Windows-1252 has them. Files that were joined hold byte-order marks. */
static const struct {
    const char *typed;
    char meant;
} stand_ins[] = {{"\xc3\x97", 'x'},     {"\xe2\x9c\x95", 'x'}, {"\xc2\xa0", ' '},
                 {"\xe2\x80\xaf", ' '}, {"\xe2\x80\x89", ' '}, {"\xe2\x80\x8b", ' '},
                 {"\xef\xbb\xbf", ' '}, {"\xe2\x88\x92", '-'}, {"\xd7", 'x'},
                 {"\xa0", ' '}};

static char next_letter(const char **cursor) {
    for (size_t i = 0; (unsigned char)**cursor > 127 && i < COUNT_OF(stand_ins); i++)
        if (strncmp(*cursor, stand_ins[i].typed, strlen(stand_ins[i].typed)) == 0) {
            *cursor += strlen(stand_ins[i].typed);
            return stand_ins[i].meant;
        }
    const char letter = *(*cursor)++;
    return (char)(strchr("\t\r\n\f\v", letter) ? ' ' : text_lower(letter));
}

static bool begins_side(char letter) {
    return text_is_digit(letter) || letter == 'n' || letter == 'b';
}

/* Whether the text ends in a side of a shape: a number, or the N or B of a sweep. */
static bool ends_in_side(const char *written, size_t length) {
    return length > 1 && begins_side(written[length - 1]) &&
           (text_is_digit(written[length - 1]) || strchr(" x", written[length - 2]));
}

/* Whether a blank between what is written and the next letter parts two words. */
static bool parts_words(const char *written, size_t length, char next) {
    const char last = written[length - 1];
    const bool follows_times = last == 'x' && ends_in_side(written, length - 1);
    return !strchr("=,/(", last) && !strchr("=,/()", next) &&
           !(ends_in_side(written, length) && next == 'x') && !(follows_times && begins_side(next));
}

vkern_status problem_respell(const char *typed, problem_text *plain) {
    *plain = (problem_text){""};
    size_t length = 0;
    bool follows_blank = false, is_in_character = false;
    while (*typed) {
        /* The tail of a character that is not ours may look like a letter of Windows-1252. */
        is_in_character = is_in_character && ((unsigned char)*typed & 0xc0) == 0x80;
        char letter = *typed;
        if (is_in_character)
            typed++;
        else
            letter = next_letter(&typed);
        is_in_character = (unsigned char)letter > 127;
        if (letter == '*' && ends_in_side(plain->text, length))
            letter = 'x';
        if (letter != ' ') {
            const bool needs_blank =
                follows_blank && length > 0 && parts_words(plain->text, length, letter);
            if (length + needs_blank + 1 >= sizeof plain->text)
                return FAIL(VKERN_ERROR_LIMIT, "a problem has at most %zu characters",
                            sizeof plain->text - 1);
            if (needs_blank)
                plain->text[length++] = ' ';
            plain->text[length++] = letter;
        }
        follows_blank = letter == ' ';
    }
    return VKERN_OK;
}
