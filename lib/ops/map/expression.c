#include "ops/map/expression.h"

#include "base/error.h"
#include "base/numbers.h"

const expression expression_copy = {.input_count = 1, .result = 0};
const expression expression_fill = {.scalar_count = 1, .result = FIRST_SCALAR_REGISTER};
const expression expression_add = {.input_count = 2,
                                   .step_count = 1,
                                   .result = FIRST_STEP_REGISTER,
                                   .steps = {{OPCODE_ADD, 0, 1}}};

static const struct {
    const char *name;
    const expression *meaning;
} bare_names[] = {{"copy", &expression_copy}, {"fill", &expression_fill}, {"add", &expression_add}};

static double add(double x, double y) {
    return x + y;
}

static const struct {
    const char *name;
    double (*reference)(double x, double y);
} functions[] = {[OPCODE_ADD] = {"add", add}};

static const char *const register_names[FIRST_STEP_REGISTER] = {"a",  "b",  "c",  "d",
                                                                "s0", "s1", "s2", "s3"};

static bool skip_word(const char **cursor, const char *word) {
    const size_t length = strcspn(*cursor, "(),");
    if (length != strlen(word) || strncmp(*cursor, word, length) != 0)
        return false;
    *cursor += length;
    return true;
}

static bool skip_mark(const char **cursor, char mark) {
    const bool found = **cursor == mark;
    *cursor += found;
    return found;
}

/* Sets *value to the register that holds the term. `used` gets a bit for each leaf. */
static bool parse_term(const char **cursor, int depth, expression *into, unsigned *used,
                       uint8_t *value) {
    for (int leaf = 0; leaf < FIRST_STEP_REGISTER; leaf++)
        if (skip_word(cursor, register_names[leaf])) {
            *used |= 1U << leaf;
            *value = (uint8_t)leaf;
            return true;
        }
    map_step step = {.opcode = 1};
    while (step.opcode < COUNT_OF(functions) && !skip_word(cursor, functions[step.opcode].name))
        step.opcode++;
    if (step.opcode == COUNT_OF(functions) || depth == MAP_MAX_STEPS || !skip_mark(cursor, '(') ||
        !parse_term(cursor, depth + 1, into, used, &step.x) || !skip_mark(cursor, ',') ||
        !parse_term(cursor, depth + 1, into, used, &step.y) || !skip_mark(cursor, ')') ||
        into->step_count == MAP_MAX_STEPS)
        return false;
    *value = (uint8_t)(FIRST_STEP_REGISTER + into->step_count);
    into->steps[into->step_count++] = step;
    return true;
}

static vkern_status parse_expression(const problem_key *key, const char *text, void *field) {
    (void)key;
    expression *parsed = field;
    for (size_t i = 0; i < COUNT_OF(bare_names); i++)
        if (strcmp(text, bare_names[i].name) == 0) {
            *parsed = *bare_names[i].meaning;
            return VKERN_OK;
        }
    unsigned used = 0;
    if (!parse_term(&text, 0, parsed, &used, &parsed->result) || *text != '\0')
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "expected copy, fill, add, or up to %d calls such as add(add(a,b),s0)",
                    MAP_MAX_STEPS);
    const unsigned inputs = used % (1U << MAP_MAX_INPUTS), scalars = used >> FIRST_SCALAR_REGISTER;
    if ((inputs & (inputs + 1)) || (scalars & (scalars + 1)))
        return FAIL(VKERN_ERROR_ARGUMENT, "inputs must count from a and scalars from s0, with no "
                                          "gaps");
    parsed->input_count = (uint8_t)__builtin_popcount(inputs);
    parsed->scalar_count = (uint8_t)__builtin_popcount(scalars);
    return VKERN_OK;
}

static void print_term(const expression *of, int value, problem_text *line) {
    if (value < FIRST_STEP_REGISTER) {
        text_append(line->text, sizeof line->text, "%s", register_names[value]);
        return;
    }
    const map_step *step = &of->steps[value - FIRST_STEP_REGISTER];
    text_append(line->text, sizeof line->text, "%s(", functions[step->opcode].name);
    print_term(of, step->x, line);
    text_append(line->text, sizeof line->text, ",");
    print_term(of, step->y, line);
    text_append(line->text, sizeof line->text, ")");
}

static void print_expression(const problem_key *key, const void *field, problem_text *line) {
    (void)key;
    const expression *of = field;
    for (size_t i = 0; i < COUNT_OF(bare_names); i++)
        if (memcmp(of, bare_names[i].meaning, sizeof *of) == 0) {
            text_append(line->text, sizeof line->text, "%s", bare_names[i].name);
            return;
        }
    print_term(of, of->result, line);
}

const key_kind key_expression = {parse_expression, print_expression};

double expression_evaluate(const expression *of,
                           double registers[FIRST_STEP_REGISTER + MAP_MAX_STEPS]) {
    for (int i = 0; i < of->step_count; i++) {
        const map_step *step = &of->steps[i];
        registers[FIRST_STEP_REGISTER + i] =
            functions[step->opcode].reference(registers[step->x], registers[step->y]);
    }
    return registers[of->result];
}
