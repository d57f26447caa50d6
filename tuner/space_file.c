#include "tuner/space_file.h"

#include "base/encoding.h"
#include "base/numbers.h"
#include "base/table.h"
#include "os/file.h"
#include "tune/model.h"
#include <math.h>

#define MAX_FILE_BYTES (256 * MIB)

enum { MAX_COLUMNS = MODEL_MAX_AXES + 1 };

typedef struct reader {
    measured_space *space;
    char separator;
    int column_count, time_column;
    table words;
} reader;

/* Cuts the next field out of the line, without its quotes and the blanks around it. */
static char *next_field(char **cursor, char separator) {
    char *from = *cursor + strspn(*cursor, " "), *field = from, *to = from;
    for (bool is_quoted = false; *from && (is_quoted || *from != separator); from++) {
        if (*from == '"')
            is_quoted = !is_quoted;
        else
            *to++ = *from;
    }
    *cursor = *from ? from + 1 : NULL;
    while (to > field && (to[-1] == ' ' || to[-1] == '\t'))
        to--;
    *to = '\0';
    return field;
}

/* Returns how many fields there are, which may be more than were kept. */
static int split(char *line, char separator, char *fields[MAX_COLUMNS]) {
    int count = 0;
    for (; line; count++) {
        char *field = next_field(&line, separator);
        if (count < MAX_COLUMNS)
            fields[count] = field;
    }
    return count;
}

/* Spreadsheets that part fields otherwise may write a decimal comma. */
static bool to_number(const reader *reader, const char *field, double *number) {
    short_text copy = {""};
    text_append(copy.text, sizeof copy.text, "%s", field);
    char *comma = strchr(copy.text, ','), *end = NULL;
    if (comma && reader->separator != ',')
        *comma = '.';
    *number = strtod(copy.text, &end);
    return end != copy.text && *end == '\0';
}

static vkern_status read_header(reader *reader, char *line) {
    char *names[MAX_COLUMNS];
    reader->separator = (char)(strchr(line, ';') ? ';' : strchr(line, ',') ? ',' : '\t');
    const int count = split(line, reader->separator, names);
    if (count < 2 || count > MAX_COLUMNS)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the header must name from 1 to %d parameters, and a time", MODEL_MAX_AXES);
    reader->column_count = count;
    reader->space->axis_count = count - 1;
    reader->time_column = count - 1;
    for (int i = count - 1; i >= 0 && !text_starts_with_folded(names[count - 1], "time"); i--)
        if (text_starts_with_folded(names[i], "time"))
            reader->time_column = i;
    double number = 0;
    if (to_number(reader, names[reader->time_column], &number))
        return FAIL(VKERN_ERROR_ARGUMENT, "the first line must name the columns");
    return VKERN_OK;
}

static vkern_status read_time(const reader *reader, const char *field) {
    double time = NAN;
    if (field[0] &&
        (!to_number(reader, field, &time) || time < 1e-15 || (isfinite(time) && time > 1e15)))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the time \"%.40s\" must be a number above 0, or empty for a failure", field);
    return LIST_APPEND(&reader->space->times, isfinite(time) ? time : NAN);
}

static vkern_status read_value(reader *reader, const char *field) {
    double number = 0;
    if (!to_number(reader, field, &number) || !isfinite(number)) {
        number = -1e9 - (double)reader->words.count;
        const double *known = table_find(&reader->words, field, strlen(field));
        if (!known && !table_insert(&reader->words, field, strlen(field), &number, sizeof number))
            return FAIL_HOST_MEMORY();
        number = known ? *known : number;
    }
    return LIST_APPEND(&reader->space->values, number);
}

static vkern_status read_row(reader *reader, char *line) {
    char *fields[MAX_COLUMNS];
    const int count = split(line, reader->separator, fields);
    if (count != reader->column_count)
        return FAIL(VKERN_ERROR_ARGUMENT, "it has %d fields, and the header %d", count,
                    reader->column_count);
    if (reader->space->times.count == MODEL_MAX_POINTS)
        return FAIL(VKERN_ERROR_LIMIT, "the limit is %d configurations", MODEL_MAX_POINTS);
    for (int i = 0; i < count; i++)
        TRY(i == reader->time_column ? read_time(reader, fields[i])
                                     : read_value(reader, fields[i]));
    return VKERN_OK;
}

vkern_status space_file_read(const char *path, measured_space *space) {
    char *text = NULL;
    *space = (measured_space){0};
    TRY(os_read_text(path, MAX_FILE_BYTES, &text));
    reader reader = {.space = space};
    vkern_status status = VKERN_OK;
    size_t number = 0;
    for (char *rest = text, *line; status == VKERN_OK && (line = text_next_line(&rest)); number++)
        if (line[strspn(line, " \t,;")] != '\0' && !text_starts_with_folded(line, "sep="))
            status = reader.column_count ? read_row(&reader, line) : read_header(&reader, line);
    table_clear(&reader.words, NULL, NULL);
    free(text);
    return status == VKERN_OK ? status
                              : FAIL(status, "%s, line %zu: %s", path, number, vkern_last_error());
}

void measured_space_release(measured_space *space) {
    free(space->values.items);
    free(space->times.items);
}
