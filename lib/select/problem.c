#include "select/problem.h"

#include "base/error.h"
#include "base/numbers.h"
#include "core/dtype.h"
#include "select/family.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

void problem_init(problem *of, const family *family, vkern_dtype dtype) {
    memset(of, 0, family->problem_bytes);
    of->family = family;
    of->dtype = dtype;
    for (const problem_key *key = family->keys; key->name; key++)
        for (int i = 0; key->initial != 0 && i <= key->extra_values; i++)
            memcpy((char *)of + key->offset + i * sizeof key->initial, &key->initial,
                   sizeof key->initial);
}

void problem_set_shape(problem *of, int ndim, const int64_t *shape) {
    of->ndim = ndim;
    for (int axis = 0; axis < VKERN_MAX_DIMS; axis++)
        of->shape[axis] = axis < ndim ? shape[axis] : 0;
}

vkern_status family_find(const family *const *families, const char *name, const family **found) {
    char known[256] = "";
    for (const family *const *each = families; *each; each++) {
        if (strlen(name) == strlen((*each)->name) && text_starts_with_folded(name, (*each)->name)) {
            *found = *each;
            return VKERN_OK;
        }
        text_append(known, sizeof known, "%s%s", known[0] ? ", " : "", (*each)->name);
    }
    return FAIL(VKERN_ERROR_ARGUMENT, "unknown kernel \"%.60s\"; the kernels are %s%s", name, known,
                text_starts_with_folded(name, USER_PREFIX)
                    ? "; your own needs its --template, or a place in vkern_tune's options.kernels"
                    : "");
}

/* Cuts the next word out of the text, or returns NULL at its end. */
static char *next_word(char **cursor) {
    char *word = *cursor, *end = word + strcspn(word, " ");
    *cursor = end + (*end != '\0');
    *end = '\0';
    return *word ? word : NULL;
}

static vkern_status parse_shape(const char *word, problem *of) {
    const char *at = word;
    do {
        if (of->ndim == VKERN_MAX_DIMS)
            return FAIL(VKERN_ERROR_LIMIT, "the shape has more than %d axes", VKERN_MAX_DIMS);
        int64_t *length = &of->shape[of->ndim++];
        if (!text_read_integer(&at, length) || *length < 1 || (*at != 'x' && *at != '\0'))
            return FAIL(VKERN_ERROR_SHAPE,
                        "the shape \"%s\" should be lengths joined by x, each at least 1 and "
                        "small enough not to overflow",
                        word);
    } while (*at++ == 'x');
    return VKERN_OK;
}

static vkern_status parse_key(char *word, problem *of, unsigned *seen) {
    char *value = strchr(word, '=');
    if (!value)
        return FAIL(VKERN_ERROR_ARGUMENT, "\"%s\" should be key=value", word);
    *value++ = '\0';
    char known[256] = "";
    for (unsigned i = 0; of->family->keys[i].name; i++) {
        const problem_key *key = &of->family->keys[i];
        text_append(known, sizeof known, "%s%s", i ? ", " : "", key->name);
        if (strcmp(word, key->name) != 0)
            continue;
        if (*seen >> i & 1)
            return FAIL(VKERN_ERROR_ARGUMENT, "the key %s is given twice", word);
        *seen |= 1U << i;
        const vkern_status status = key->kind->parse(key, value, (char *)of + key->offset);
        if (status != VKERN_OK)
            error_set("%s=%s: %s", word, value, vkern_last_error());
        return status;
    }
    return FAIL(VKERN_ERROR_ARGUMENT, "unknown key \"%s\"; %s takes %s", word, of->family->name,
                known[0] ? known : "none");
}

static vkern_status parse_details(const char *shape, char *keys, problem *of) {
    TRY(parse_shape(shape, of));
    unsigned seen = 0;
    for (char *word; (word = next_word(&keys));)
        TRY(parse_key(word, of, &seen));
    return of->family->normalize(of);
}

vkern_status problem_parse(const family *const *families, const char *text, problem **parsed) {
    problem_text plain;
    TRY(problem_respell(text, &plain));
    char *rest = plain.text;
    const char *family_name = next_word(&rest);
    const char *dtype_name = next_word(&rest);
    const char *shape = next_word(&rest);
    if (!family_name || !dtype_name || !shape)
        return FAIL(VKERN_ERROR_ARGUMENT, "a problem is KERNEL TYPE SHAPE [key=value ...], such as "
                                          "\"matmul f32 512x512x512\"");
    const family *family = NULL;
    vkern_dtype dtype = VKERN_F32;
    TRY(family_find(families, family_name, &family));
    TRY(dtype_from_name(dtype_name, &dtype));

    problem *made = malloc(family->problem_bytes);
    if (!made)
        return FAIL_HOST_MEMORY();
    problem_init(made, family, dtype);
    const vkern_status status = parse_details(shape, rest, made);
    if (status == VKERN_OK)
        *parsed = made;
    else
        free(made);
    return status;
}

problem_text problem_print(const problem *of) {
    problem_text line = {""};
    text_append(line.text, sizeof line.text, "%s %s", of->family->name,
                vkern_dtype_name(of->dtype));
    for (int axis = 0; axis < of->ndim; axis++)
        text_append(line.text, sizeof line.text, "%c%" PRId64, axis ? 'x' : ' ', of->shape[axis]);
    for (const problem_key *key = of->family->keys; key->name; key++) {
        problem_text value = {""};
        key->kind->print(key, (const char *)of + key->offset, &value);
        if (value.text[0])
            text_append(line.text, sizeof line.text, " %s=%s", key->name, value.text);
    }
    return line;
}

vkern_status problem_check_align(vkern_dtype dtype, int64_t align) {
    if (align < dtype_bytes(dtype))
        return FAIL(VKERN_ERROR_ARGUMENT, "align is less than the size of an element");
    return VKERN_OK;
}

vkern_status problem_check_operand(vkern_dtype dtype, const layout *operand, bool is_output) {
    int64_t lowest = 0, highest = 0;
    layout_reach(operand, &lowest, &highest);
    if (highest - lowest + 1 >= dtype_limit_gib(dtype) * GIB / dtype_bytes(dtype))
        return FAIL(VKERN_ERROR_LIMIT,
                    "an operand reaches past the limit: an array of %s holds less than %d GiB",
                    vkern_dtype_name(dtype), dtype_limit_gib(dtype));
    if (is_output && layout_may_repeat(operand))
        return FAIL(VKERN_ERROR_ARGUMENT, "the output's strides let its elements overlap");
    return VKERN_OK;
}

double size_distance(int64_t a, int64_t b, int64_t plateau) {
    const double below = fabs(log2((double)MIN(a, plateau) / (double)MIN(b, plateau)));
    return below + 0.05 * fabs(log2((double)a / (double)b));
}
