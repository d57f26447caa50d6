/* The kinds of value that the keys of a problem take. */
#include "select/problem.h"

#include "base/error.h"
#include "base/numbers.h"
#include "core/dtype.h"
#include <inttypes.h>

#define APPEND(to, ...) text_append((to)->text, sizeof(to)->text, __VA_ARGS__)

static vkern_status parse_number(const problem_key *key, const char *text, void *field) {
    (void)key;
    int64_t *number = field;
    if (!text_to_integer(text, number) || *number < 1 || *number > INT32_MAX)
        return FAIL(VKERN_ERROR_ARGUMENT, "expected a whole number from 1 to %d", INT32_MAX);
    return VKERN_OK;
}

static void print_number(const problem_key *key, const void *field, problem_text *text) {
    const int64_t number = *(const int64_t *)field;
    if (number != key->initial)
        APPEND(text, "%" PRId64, number);
}

static vkern_status parse_numbers(const problem_key *key, const char *text, void *field) {
    int64_t *numbers = field;
    const size_t all = 1 + (size_t)key->extra_values;
    const size_t count = text_to_integers(text, ",", -INT32_MAX, INT32_MAX, numbers, all);
    if (count != 1 && count != all)
        return FAIL(VKERN_ERROR_ARGUMENT, "expected a 32-bit whole number, or %zu joined by commas",
                    all);
    for (size_t i = count; i < all; i++)
        numbers[i] = numbers[0];
    return VKERN_OK;
}

static void print_numbers(const problem_key *key, const void *field, problem_text *text) {
    const int64_t *numbers = field;
    bool differ = false;
    for (int i = 1; i <= key->extra_values; i++)
        differ |= numbers[i] != numbers[0];
    for (int i = 0; i <= (differ ? key->extra_values : 0); i++)
        if (differ || numbers[0] != key->initial)
            APPEND(text, "%s%" PRId64, i ? "," : "", numbers[i]);
}

static vkern_status parse_align(const problem_key *key, const char *text, void *field) {
    (void)key;
    int64_t *bytes = field;
    if (!text_to_integer(text, bytes) || *bytes < 1 || 16 % *bytes != 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "expected 1, 2, 4, 8 or 16");
    return VKERN_OK;
}

static vkern_status parse_dtype(const problem_key *key, const char *text, void *field) {
    (void)key;
    vkern_dtype dtype = VKERN_F32;
    TRY(dtype_from_name(text, &dtype));
    *(int64_t *)field = dtype;
    return VKERN_OK;
}

static void print_dtype(const problem_key *key, const void *field, problem_text *text) {
    (void)key;
    const int64_t dtype = *(const int64_t *)field;
    if (dtype != 0)
        APPEND(text, "%s", vkern_dtype_name((vkern_dtype)dtype));
}

static vkern_status parse_choice(const problem_key *key, const char *text, void *field) {
    problem_text known = {""};
    for (int64_t i = 0; key->choices[i]; i++) {
        if (strcmp(text, key->choices[i]) == 0) {
            *(int64_t *)field = i;
            return VKERN_OK;
        }
        APPEND(&known, "%s%s", i ? ", " : "", key->choices[i]);
    }
    return FAIL(VKERN_ERROR_ARGUMENT, "expected one of %s", known.text);
}

static void print_choice(const problem_key *key, const void *field, problem_text *text) {
    const int64_t choice = *(const int64_t *)field;
    if (choice != key->initial || key->always_printed)
        APPEND(text, "%s", key->choices[choice]);
}

static vkern_status parse_axes(const problem_key *key, const char *text, void *field) {
    (void)key;
    int64_t *axes = field;
    do {
        int64_t axis = 0;
        if (!text_read_integer(&text, &axis) || axis < 0 || axis >= VKERN_MAX_DIMS ||
            (*axes >> axis & 1) || (*text != ',' && *text != '\0'))
            return FAIL(VKERN_ERROR_SHAPE, "expected different axes from 0 to %d, joined by commas",
                        VKERN_MAX_DIMS - 1);
        *axes |= INT64_C(1) << axis;
    } while (*text++ == ',');
    return VKERN_OK;
}

static void print_axes(const problem_key *key, const void *field, problem_text *text) {
    (void)key;
    for (int axis = 0; axis < VKERN_MAX_DIMS; axis++)
        if (*(const int64_t *)field >> axis & 1)
            APPEND(text, "%s%d", text->text[0] ? "," : "", axis);
}

/* Returns how many strides it read, or 0 if they are malformed. */
static int read_stride_list(const char **cursor, int32_t *strides) {
    for (int count = 1; count <= VKERN_MAX_DIMS; count++, ++*cursor) {
        int64_t stride = 0;
        if (!text_read_integer(cursor, &stride) || imaxabs(stride) > INT32_MAX)
            return 0;
        strides[count - 1] = (int32_t)stride;
        if (**cursor != ',')
            return count;
    }
    return 0;
}

static vkern_status parse_strides(const problem_key *key, const char *text, void *field) {
    (void)key;
    problem_strides *strides = field;
    while (strides->operand_count < PROBLEM_MAX_OPERANDS) {
        const int count = read_stride_list(&text, strides->of[strides->operand_count]);
        if (count == 0 || (strides->operand_count++ > 0 && count != strides->axis_count))
            break;
        strides->axis_count = count;
        if (*text == '\0')
            return VKERN_OK;
        if (*text++ != '/')
            break;
    }
    return FAIL(VKERN_ERROR_ARGUMENT,
                "expected a list of 32-bit strides for each operand, such as 64,1/0,1/64,1");
}

static void print_strides(const problem_key *key, const void *field, problem_text *text) {
    (void)key;
    const problem_strides *strides = field;
    for (int operand = 0; operand < strides->operand_count; operand++) {
        APPEND(text, "%s", operand ? "/" : "");
        for (int axis = 0; axis < strides->axis_count; axis++)
            APPEND(text, "%s%" PRId32, axis ? "," : "", strides->of[operand][axis]);
    }
}

const key_kind key_number = {parse_number, print_number};
const key_kind key_numbers = {parse_numbers, print_numbers};
const key_kind key_align = {parse_align, print_number};
const key_kind key_dtype = {parse_dtype, print_dtype};
const key_kind key_choice = {parse_choice, print_choice};
const key_kind key_axes = {parse_axes, print_axes};
const key_kind key_strides = {parse_strides, print_strides};
