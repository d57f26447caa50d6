/* Reading a kernel's JSON file. docs/kernels.md describes the format. */
#include "kernels/user/user.h"

#include "base/json.h"
#include <math.h>

enum { DESCRIPTION_FORMAT = 1 };

#define DEFAULT_TOLERANCE 1e-5

#define ITEM(object, name) cJSON_GetObjectItemCaseSensitive(object, name)

/* `known` is the fields with a blank after each. A misspelt one must not pass for an absent one. */
static vkern_status check_fields(const cJSON *object, const char *known) {
    if (!cJSON_IsObject(object))
        return FAIL(VKERN_ERROR_ARGUMENT, "it must be an object, whose fields are: %.*s",
                    (int)strlen(known) - 1, known);
    for (const cJSON *field = object->child; field; field = field->next) {
        bool is_known = false;
        for (const char *at = known; *at; at += strcspn(at, " ") + 1)
            is_known |= strlen(field->string) == strcspn(at, " ") &&
                        strncmp(at, field->string, strlen(field->string)) == 0;
        if (!is_known)
            return FAIL(VKERN_ERROR_ARGUMENT, "unknown field \"%.40s\"; the fields are: %.*s",
                        field->string, (int)strlen(known) - 1, known);
        if (ITEM(object, field->string) != field)
            return FAIL(VKERN_ERROR_ARGUMENT, "\"%s\" is given twice", field->string);
    }
    return VKERN_OK;
}

typedef vkern_status (*item_reader)(user_kernel *kernel, const cJSON *item, int index);

/* A list of one may be written as that one. */
static vkern_status read_list(user_kernel *kernel, const cJSON *object, const char *name, int least,
                              int most, item_reader read) {
    const cJSON *list = ITEM(object, name);
    const int count = cJSON_IsArray(list) ? cJSON_GetArraySize(list) : list != NULL;
    if (!list && least > 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "\"%s\" is missing", name);
    if (count < least || count > most)
        return FAIL(VKERN_ERROR_LIMIT, "\"%s\" must list from %d to %d", name, least, most);
    const cJSON *item = cJSON_IsArray(list) ? list->child : list;
    for (int i = 0; i < count && item; i++, item = item->next)
        TRY(json_error_at(name, (size_t)i, read(kernel, item, i)));
    return VKERN_OK;
}

static vkern_status require_text(const cJSON *item) {
    return cJSON_IsString(item) ? VKERN_OK : FAIL(VKERN_ERROR_ARGUMENT, "it must be text");
}

/* The scope, with only the names from `first` to before `end` in sight. */
static formula_scope narrowed(const user_kernel *kernel, int first, int end) {
    formula_scope scope = kernel->scope;
    for (int i = 0; i < scope.count; i++)
        scope.names[i].is_hidden |= i < first || i >= end;
    return scope;
}

static vkern_status read_integer_formula(user_kernel *kernel, const cJSON *item, int first, int end,
                                         formula *parsed) {
    short_text number = {""};
    if (cJSON_IsNumber(item) && item->valuedouble == item->valueint)
        text_append(number.text, sizeof number.text, "%d", item->valueint);
    else if (!cJSON_IsString(item))
        return FAIL(VKERN_ERROR_ARGUMENT, "it must be a whole number or a formula");
    const formula_scope scope = narrowed(kernel, first, end);
    TRY(formula_parse(&kernel->nodes, &scope, number.text[0] ? number.text : item->valuestring,
                      parsed));
    if (!kernel->nodes.items[*parsed - 1].is_integer)
        return FAIL(VKERN_ERROR_ARGUMENT, "it must give an integer; int() and ceil() make one");
    return VKERN_OK;
}

static vkern_status declare(user_kernel *kernel, const char *name, formula_name kind) {
    return scope_add(&kernel->scope, name, strlen(name), kind);
}

static vkern_status read_type(const cJSON *object, vkern_dtype *dtype) {
    const char *name = NULL;
    TRY(json_text(object, "type", &name));
    TRY(dtype_from_name(name, dtype));
    if (*dtype == VKERN_BOOL || dtype_is_complex(*dtype))
        return FAIL(VKERN_ERROR_DTYPE, "the type is %s, and must be an integer or a real one",
                    name);
    return VKERN_OK;
}

static vkern_status read_size(user_kernel *kernel, const cJSON *item, int index) {
    kernel->size_count = index + 1;
    TRY(require_text(item));
    return declare(kernel, item->valuestring, (formula_name){.is_integer = true});
}

static vkern_status read_value(user_kernel *kernel, const cJSON *item, int index) {
    parameter *of = &kernel->parameters[kernel->parameter_count - 1];
    if (!cJSON_IsBool(item) && !(cJSON_IsNumber(item) && item->valuedouble == item->valueint))
        return FAIL(VKERN_ERROR_ARGUMENT, "it must be a whole number of 32 bits, true or false");
    of->values[index] = cJSON_IsBool(item) ? cJSON_IsTrue(item) : item->valueint;
    of->count = index + 1;
    for (int i = 0; i < index; i++)
        if (of->values[i] == of->values[index])
            return FAIL(VKERN_ERROR_ARGUMENT, "%d is listed twice", of->values[i]);
    return VKERN_OK;
}

static vkern_status read_parameter(user_kernel *kernel, const cJSON *item, int index) {
    parameter *of = &kernel->parameters[index];
    kernel->parameter_count = index + 1;
    TRY(check_fields(item, "name values default "));
    TRY(json_text(item, "name", &of->name));
    TRY(declare(kernel, of->name, (formula_name){.is_integer = true}));
    TRY(read_list(kernel, item, "values", 1, PARAMETER_MAX_VALUES, read_value));
    const cJSON *given = ITEM(item, "default");
    const double wanted = cJSON_IsBool(given) ? cJSON_IsTrue(given) : cJSON_GetNumberValue(given);
    for (int i = 0; i < of->count; i++)
        if (of->values[i] == wanted) {
            of->values[i] = of->values[0];
            of->values[0] = (int32_t)wanted;
            return VKERN_OK;
        }
    return FAIL(VKERN_ERROR_ARGUMENT, "\"default\" must be one of the values");
}

static vkern_status read_scalar(user_kernel *kernel, const cJSON *item, int index) {
    user_scalar *of = &kernel->scalars[index];
    kernel->scalar_count = index + 1;
    TRY(check_fields(item, "name type example "));
    TRY(json_text(item, "name", &of->name));
    TRY(read_type(item, &of->dtype));
    if (dtype_bytes(of->dtype) != 4)
        return FAIL(VKERN_ERROR_DTYPE, "a scalar has type f32, i32 or u32");
    const double example = cJSON_GetNumberValue(ITEM(item, "example"));
    if (!(fabs(example) < 1e38))
        return FAIL(VKERN_ERROR_ARGUMENT, "\"example\" must be the number with which to tune");
    TRY(dtype_encode(of->dtype, example, &of->example.bits));
    return declare(kernel, of->name, (formula_name){.is_integer = of->dtype != VKERN_F32});
}

static vkern_status read_length(user_kernel *kernel, const cJSON *item, int axis) {
    user_buffer *of = &kernel->buffers[kernel->buffer_count - 1];
    of->ndim = axis + 1;
    return read_integer_formula(kernel, item, FIRST_SIZE, first_parameter_of(kernel),
                                &of->shape[axis]);
}

static vkern_status read_access(const cJSON *item, user_buffer *of) {
    const char *access = NULL;
    TRY(json_text(item, "access", &access));
    const bool is_both = strcmp(access, "read_write") == 0;
    of->is_read = is_both || strcmp(access, "read") == 0;
    of->is_written = is_both || strcmp(access, "write") == 0;
    if (!of->is_read && !of->is_written)
        return FAIL(VKERN_ERROR_ARGUMENT, "\"access\" must be read, write or read_write");
    return VKERN_OK;
}

static vkern_status read_content(user_kernel *kernel, const cJSON *item, user_buffer *of) {
    const cJSON *positive = ITEM(item, "positive"), *below = ITEM(item, "below");
    const bool is_real = dtype_is_floating(of->dtype);
    if ((positive && (!is_real || !cJSON_IsBool(positive))) || (below && is_real))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "\"positive\" is true or false, for floating types; \"below\" is for integers");
    of->content = !of->is_read             ? EXAMPLE_POISON
                  : !is_real               ? EXAMPLE_SMALL_INTEGERS
                  : cJSON_IsTrue(positive) ? EXAMPLE_POSITIVE_REALS
                                           : EXAMPLE_REALS;
    return below ? error_in("below", read_integer_formula(kernel, below, FIRST_SIZE,
                                                          first_parameter_of(kernel), &of->bound))
                 : VKERN_OK;
}

static vkern_status read_buffer(user_kernel *kernel, const cJSON *item, int index) {
    user_buffer *of = &kernel->buffers[index];
    kernel->buffer_count = index + 1;
    TRY(check_fields(item, "name type shape access positive below "));
    TRY(json_text(item, "name", &of->name));
    TRY(read_type(item, &of->dtype));
    if (dtype_is_long(of->dtype))
        return FAIL(VKERN_ERROR_DTYPE, "a buffer cannot have type %s", vkern_dtype_name(of->dtype));
    TRY(read_access(item, of));
    if (!of->is_written && kernel->input_count++ < index)
        return FAIL(VKERN_ERROR_ARGUMENT, "buffers that are only read must come first");
    if (!ITEM(item, "shape"))
        return FAIL(VKERN_ERROR_ARGUMENT, "\"shape\" is missing");
    TRY(read_list(kernel, item, "shape", 0, VKERN_MAX_DIMS, read_length));
    TRY(read_content(kernel, item, of));
    return declare(kernel, of->name,
                   (formula_name){.is_integer = !dtype_is_floating(of->dtype),
                                  .is_buffer = true,
                                  .buffer = index,
                                  .ndim = of->ndim,
                                  .is_hidden = !of->is_read});
}

static vkern_status read_constraint(user_kernel *kernel, const cJSON *item, int index) {
    kernel->constraint_count = index + 1;
    TRY(require_text(item));
    kernel->constraint_texts[index] = item->valuestring;
    return read_integer_formula(kernel, item, 0, first_scalar_of(kernel),
                                &kernel->constraints[index]);
}

static vkern_status read_groups(user_kernel *kernel, const cJSON *item, int axis) {
    return read_integer_formula(kernel, item, 0, first_scalar_of(kernel), &kernel->groups[axis]);
}

/* Reads "[i, j] =", and adds the indices to the scope. */
static vkern_status read_indices(const user_buffer *output, const char **cursor,
                                 formula_scope *scope) {
    const char *at = *cursor + strspn(*cursor, " ");
    int count = 0;
    while (*at == '[' || (*at == ',' && count > 0)) {
        at += 1 + strspn(at + 1, " ");
        const size_t length = formula_name_length(at);
        TRY(scope_add(scope, at, length, (formula_name){.is_integer = true}));
        at += length + strspn(at + length, " ]");
        count++;
    }
    *cursor = at + 1;
    if (*at != '=' || count != output->ndim)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "it must begin as \"%s[i, j] =\" does, with a name for each of its %d indices",
                    output->name, output->ndim);
    return VKERN_OK;
}

static vkern_status read_reference(user_kernel *kernel, const cJSON *item, int index) {
    (void)index;
    TRY(require_text(item));
    const char *at = item->valuestring + strspn(item->valuestring, " ");
    const size_t length = formula_name_length(at);
    user_buffer *output = NULL;
    for (user_buffer *each = kernel->buffers; each < kernel->buffers + kernel->buffer_count; each++)
        if (each->is_written && !each->reference && strlen(each->name) == length &&
            strncmp(each->name, at, length) == 0)
            output = each;
    if (!output)
        return FAIL(
            VKERN_ERROR_ARGUMENT,
            "it must begin with an output that has no reference yet, as \"y[i] = 2 * x[i]\"");
    formula_scope scope = narrowed(kernel, FIRST_SIZE, kernel->scope.count);
    for (int i = first_parameter_of(kernel); i < first_scalar_of(kernel); i++)
        scope.names[i].is_hidden = true;
    at += length;
    TRY(read_indices(output, &at, &scope));
    return formula_parse(&kernel->nodes, &scope, at, &output->reference);
}

static vkern_status read_tolerance(const cJSON *object, const char *name, double usual,
                                   double *tolerance) {
    *tolerance = ITEM(object, name) ? cJSON_GetNumberValue(ITEM(object, name)) : usual;
    if (!(*tolerance >= 0 && *tolerance < 1e30))
        return FAIL(VKERN_ERROR_ARGUMENT, "\"%s\" must be a number that is not negative", name);
    return VKERN_OK;
}

static vkern_status read_tolerances(user_kernel *kernel, const cJSON *object) {
    if (object)
        TRY(check_fields(object, "absolute relative "));
    /* A 16-bit result is no closer than its rounding. */
    double relative = DEFAULT_TOLERANCE;
    for (int i = kernel->input_count; i < kernel->buffer_count; i++)
        if (dtype_is_floating(kernel->buffers[i].dtype))
            relative = MAX(relative, dtype_epsilon(kernel->buffers[i].dtype));
    TRY(read_tolerance(object, "absolute", DEFAULT_TOLERANCE, &kernel->absolute_tolerance));
    return read_tolerance(object, "relative", relative, &kernel->relative_tolerance);
}

static vkern_status read_problem(user_kernel *kernel, const cJSON *item, int index) {
    const char *dtype = vkern_dtype_name(kernel->buffers[kernel->buffer_count - 1].dtype);
    if (cJSON_IsNumber(item) && item->valuedouble == item->valueint)
        problem_list_add(&kernel->problems, "%s %s %d", kernel->name, dtype, item->valueint);
    else if (cJSON_IsString(item))
        problem_list_add(&kernel->problems, "%s %s %s", kernel->name, dtype, item->valuestring);
    else
        return FAIL(VKERN_ERROR_ARGUMENT, "it must be the sizes joined by x, such as \"512x256\"");
    problem *parsed = NULL;
    TRY(problem_parse((const family *[]){&kernel->family, NULL}, kernel->problems.items[index].text,
                      &parsed));
    free(parsed);
    return VKERN_OK;
}

static vkern_status read_name(user_kernel *kernel) {
    const char *name = NULL;
    TRY(json_text(kernel->document, "name", &name));
    const size_t length = strlen(name);
    if (name[0] < 'a' || length > FORMULA_MAX_NAME ||
        strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != length)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "\"name\" must be up to %d lower-case letters, digits and underscores, and "
                    "begin with a letter",
                    FORMULA_MAX_NAME);
    text_append(kernel->name, sizeof kernel->name, USER_PREFIX "%s", name);
    return VKERN_OK;
}

static vkern_status check_whole(const user_kernel *kernel) {
    double combinations = 1;
    for (int i = 0; i < kernel->parameter_count; i++)
        combinations *= kernel->parameters[i].count;
    if (combinations > USER_MAX_COMBINATIONS)
        return FAIL(VKERN_ERROR_LIMIT, "the parameters have %.0f combinations, and the limit is %d",
                    combinations, USER_MAX_COMBINATIONS);
    const int outputs = kernel->buffer_count - kernel->input_count;
    if (outputs < 1 || outputs > FAMILY_MAX_OUTPUTS)
        return FAIL(VKERN_ERROR_LIMIT, "from 1 to %d buffers must be written", FAMILY_MAX_OUTPUTS);
    for (int size = 0; size < kernel->size_count; size++) {
        bool is_a_length = false;
        for (int i = 0; i < kernel->buffer_count; i++)
            for (int axis = 0; axis < kernel->buffers[i].ndim; axis++)
                is_a_length |= user_size_along(kernel, i, axis) == size;
        if (!is_a_length)
            return FAIL(VKERN_ERROR_ARGUMENT,
                        "the size %s must stand alone in some buffer's shape, or no call could "
                        "tell it",
                        kernel->scope.names[FIRST_SIZE + size].text);
    }
    return VKERN_OK;
}

vkern_status user_read_description(user_kernel *kernel) {
    static const char *const device_names[FIRST_SIZE] = {[PROCESSORS] = "processors",
                                                         [SUBGROUP_SIZE] = "subgroup_size",
                                                         [MAX_INVOCATIONS] = "max_invocations",
                                                         [MAX_SHARED_BYTES] = "max_shared_bytes"};
    const cJSON *document = kernel->document;
    TRY(json_check_format(document, DESCRIPTION_FORMAT));
    TRY(check_fields(document, "format name source sizes parameters constraints groups buffers "
                               "scalars reference tolerance problems "));
    TRY(read_name(kernel));
    for (int i = 0; i < FIRST_SIZE; i++)
        TRY(declare(kernel, device_names[i], (formula_name){.is_integer = true}));
    TRY(read_list(kernel, document, "sizes", 1, VKERN_MAX_DIMS, read_size));
    TRY(read_list(kernel, document, "parameters", 1, CONFIG_MAX_PARAMETERS, read_parameter));
    TRY(read_list(kernel, document, "scalars", 0, FAMILY_MAX_SCALARS, read_scalar));
    TRY(read_list(kernel, document, "buffers", 1, FAMILY_MAX_OPERANDS, read_buffer));
    TRY(check_whole(kernel));
    TRY(read_list(kernel, document, "constraints", 0, USER_MAX_CONSTRAINTS, read_constraint));
    TRY(read_list(kernel, document, "groups", 1, 3, read_groups));
    const int outputs = kernel->buffer_count - kernel->input_count;
    TRY(read_list(kernel, document, "reference", outputs, outputs, read_reference));
    TRY(error_in("tolerance", read_tolerances(kernel, ITEM(document, "tolerance"))));
    return read_list(kernel, document, "problems", 0, FAMILY_MAX_LISTED, read_problem);
}
