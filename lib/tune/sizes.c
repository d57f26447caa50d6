#include "tune/sizes.h"

#include "base/error.h"
#include "base/numbers.h"
#include <inttypes.h>

/* The same on every device, so that their runs have the same rows. */
#define BATCHED_ELEMENTS (INT64_C(1) << 25)

#define LARGEST_SIZE (INT64_C(1) << 40)

static vkern_status refuse_sizes(void) {
    return FAIL(VKERN_ERROR_ARGUMENT,
                "N takes sizes from 1 up, such as 100,200,500, or ranges with the smaller end "
                "first: 64..4096 doubles, 64..4096x4 multiplies, and 100..500+50 adds");
}

static bool read_size(const char **cursor, int64_t least, int64_t *size) {
    return text_read_integer(cursor, size) && *size >= least && *size <= LARGEST_SIZE;
}

static vkern_status read_range(const char **cursor, size_sweep *read) {
    int64_t first = 0, factor = 2, addend = 0;
    bool is_sound = read_size(cursor, 1, &first);
    int64_t last = first;
    if (is_sound && strncmp(*cursor, "..", 2) == 0) {
        *cursor += 2;
        is_sound = read_size(cursor, first, &last);
        const char step = **cursor;
        *cursor += step == 'x' || step == '+';
        if (is_sound && step == 'x')
            is_sound = read_size(cursor, 2, &factor);
        if (is_sound && step == '+')
            is_sound = read_size(cursor, 1, &addend);
    }
    if (!is_sound)
        return refuse_sizes();
    for (int64_t size = first; size <= last;
         size = addend ? size + addend : saturating_product(size, factor)) {
        if (read->count == SWEEP_MAX_SIZES)
            return FAIL(VKERN_ERROR_LIMIT, "the limit is %d sizes in a sweep", SWEEP_MAX_SIZES);
        read->of[read->count++] = size;
    }
    return VKERN_OK;
}

/* The third word. */
static size_t shape_start(const char *text) {
    size_t at = 0;
    for (int word = 0; word < 2; word++) {
        at += strcspn(text + at, " ");
        at += text[at] == ' ';
    }
    return at;
}

static vkern_status mark_variables(char *pattern) {
    int sizes = 0, batches = 0;
    char *shape = pattern + shape_start(pattern);
    for (char *at = shape; *at && *at != ' '; at++) {
        const bool stands_alone = (at == shape || at[-1] == 'x') && strchr("x ", at[1]);
        sizes += stands_alone && *at == 'n';
        batches += stands_alone && *at == 'b';
        if (stands_alone && (*at == 'n' || *at == 'b'))
            *at = *at == 'n' ? 'N' : 'B';
    }
    char *batch = strstr(pattern, " batch=n");
    if (batch && strchr(" ", batch[strlen(" batch=n")]))
        batch[strlen(" batch=")] = 'N';
    else if (sizes == 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "a sweep needs an N in its shape, or batch=N");
    return batches > 1 ? FAIL(VKERN_ERROR_ARGUMENT, "a sweep's shape may have only one B")
                       : VKERN_OK;
}

vkern_status size_sweep_read(const char *text, size_sweep *read) {
    read->count = 0;
    TRY(problem_respell(text, &read->pattern));
    char *word = strstr(read->pattern.text, " n=");
    if (!word) {
        const char *shape = read->pattern.text + shape_start(read->pattern.text);
        const size_t length = strcspn(shape, " ");
        return memchr(shape, 'n', length) && strspn(shape, "0123456789xnb") == length
                   ? FAIL(VKERN_ERROR_ARGUMENT,
                          "a shape with N needs its sizes, such as N=64..4096")
                   : VKERN_OK;
    }
    const char *cursor = word + strlen(" n");
    do {
        cursor++;
        TRY(read_range(&cursor, read));
    } while (*cursor == ',');
    if (*cursor && *cursor != ' ')
        return refuse_sizes();
    memmove(word, cursor, strlen(cursor) + 1);
    return mark_variables(read->pattern.text);
}

static int64_t batch_for(const char *shape, int64_t size) {
    int64_t others = 1, extent = 0;
    while (*shape && *shape != ' ') {
        if (text_read_integer(&shape, &extent))
            others = saturating_product(others, MAX(extent, 1));
        else if (*shape++ == 'N')
            others = saturating_product(others, size);
    }
    return MAX(1, BATCHED_ELEMENTS / others);
}

problem_text size_sweep_problem(const size_sweep *sweep, int64_t size) {
    const char *pattern = sweep->pattern.text;
    problem_text result = {""};
    for (const char *at = pattern; *at; at++) {
        if (*at == 'N' || *at == 'B')
            text_append(result.text, sizeof result.text, "%" PRId64,
                        *at == 'N' ? size : batch_for(pattern + shape_start(pattern), size));
        else
            text_append(result.text, sizeof result.text, "%c", *at);
    }
    return result;
}
