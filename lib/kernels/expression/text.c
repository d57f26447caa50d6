/* Reading and printing expressions. */
#include "kernels/expression/expression.h"

#include "base/error.h"
#include "base/numbers.h"

/* Casts to a type that a term has already add depth and no step. */
enum { MAX_DEPTH = 2 * MAP_MAX_STEPS, MAX_NAMED = MAP_MAX_STEPS };

typedef struct word {
    char text[16];
} word;

typedef struct parser {
    builder *builder;
    const char *at;
    leaves leaves;
    vkern_dtype input_type; /* in a problem, where the text declares the inputs; else 0 */
    unsigned used_inputs, used_scalars, unused_named;
    int named_count;
    term named[MAX_NAMED];
} parser;

static void skip_blanks(parser *from) {
    from->at += strspn(from->at, " \t\r\n");
}

static bool skip_mark(parser *from, char mark) {
    skip_blanks(from);
    const bool found = *from->at == mark;
    from->at += found;
    return found;
}

static word read_word(parser *from) {
    word read = {""};
    skip_blanks(from);
    for (size_t length = 0; length + 1 < sizeof read.text && !strchr("(),/: \t\r\n", *from->at);)
        read.text[length++] = text_lower(*from->at++);
    return read;
}

static term refuse(parser *from, const char *expected, const char *found) {
    if (from->builder->status != VKERN_OK)
        return builder_fail(from->builder, from->builder->status);
    return builder_fail(
        from->builder, *found
                           ? FAIL(VKERN_ERROR_ARGUMENT, "expected %s at \"%.24s\"", expected, found)
                           : FAIL(VKERN_ERROR_ARGUMENT, "expected %s at the end", expected));
}

/* The number in a name such as s3, if it is below `count`, or else -1. */
static int number_after(char letter, const word *name, int count) {
    int64_t number = -1;
    const bool fits = name->text[0] == letter && text_to_integer(name->text + 1, &number);
    return fits && number >= 0 && number < count ? (int)number : -1;
}

static term parse_input(parser *from, int input) {
    if (from->input_type && !(from->used_inputs >> input & 1)) {
        vkern_dtype dtype = from->input_type;
        if (skip_mark(from, ':') && dtype_from_name(read_word(from).text, &dtype) != VKERN_OK)
            return builder_fail(from->builder, VKERN_ERROR_DTYPE);
        from->leaves.inputs[input] = builder_input(from->builder, input, dtype);
    }
    from->used_inputs |= 1U << input;
    return from->leaves.inputs[input];
}

static term parse_leaf(parser *from, const word *name, const char *start) {
    const int input = name->text[0] && !name->text[1] ? name->text[0] - 'a' : -1;
    const int scalar = number_after('s', name, from->leaves.scalar_count);
    const int named = number_after('t', name, from->named_count);
    if (input >= 0 && input < from->leaves.input_count)
        return parse_input(from, input);
    if (scalar >= 0) {
        from->used_scalars |= 1U << scalar;
        from->leaves.scalars[scalar].at = (uint8_t)(scalar + 1);
        return from->leaves.scalars[scalar];
    }
    if (named < 0)
        return refuse(from, "a call, or one of the arrays a, b... or the scalars s0, s1...", start);
    from->unused_named &= ~(1U << named);
    return from->named[named];
}

static term parse_term(parser *from, int depth) {
    builder *builder = from->builder;
    skip_blanks(from);
    const char *start = from->at;
    const word name = read_word(from);
    if (!skip_mark(from, '('))
        return parse_leaf(from, &name, start);
    if (strcmp(name.text, "index") == 0 && from->input_type && skip_mark(from, ')'))
        return builder_index(builder);

    const int op = op_named(name.text);
    vkern_dtype cast = 0;
    if (!op && dtype_from_name(name.text, &cast) != VKERN_OK)
        return refuse(from, "the name of an operation or of a type", start);
    if (depth == MAX_DEPTH)
        return builder_fail(builder,
                            FAIL(VKERN_ERROR_LIMIT, "calls nest deeper than %d", MAX_DEPTH));
    const int arity = op ? vkern_op_arity((vkern_op)op) : 1;
    term operands[MAP_MAX_ARITY];
    for (int i = 0; i < arity; i++) {
        operands[i] = parse_term(from, depth + 1);
        if (builder->status != VKERN_OK || !skip_mark(from, i + 1 < arity ? ',' : ')'))
            return refuse(from, i + 1 < arity ? "a comma and another operand" : "\")\"", from->at);
    }
    return op ? builder_apply(builder, (vkern_op)op, operands)
              : builder_cast(builder, operands[0], cast);
}

static term parse_terms(parser *from) {
    term last = parse_term(from, 0);
    while (from->builder->status == VKERN_OK && from->named_count < MAX_NAMED &&
           skip_mark(from, '/')) {
        from->unused_named |= 1U << from->named_count;
        from->named[from->named_count++] = last;
        last = parse_term(from, 0);
    }
    skip_blanks(from);
    if (*from->at || from->builder->status != VKERN_OK)
        return refuse(from, "nothing more", from->at);
    if (from->unused_named)
        return builder_fail(from->builder,
                            FAIL(VKERN_ERROR_ARGUMENT,
                                 "t%d is never used: \"/\" ends a term, and div(x,y) divides",
                                 __builtin_ctz(from->unused_named)));
    return last;
}

static term require_used(parser *from, term result, int inputs, int scalars) {
    const int input = __builtin_ctz(~from->used_inputs),
              scalar = __builtin_ctz(~from->used_scalars);
    if (from->builder->status != VKERN_OK || (input >= inputs && scalar >= scalars))
        return result;
    return builder_fail(from->builder,
                        input < inputs
                            ? FAIL(VKERN_ERROR_ARGUMENT, "the array %c is never used", 'a' + input)
                            : FAIL(VKERN_ERROR_ARGUMENT, "the scalar s%d is never used", scalar));
}

term expression_parse(builder *builder, const char *text, const leaves *given) {
    parser from = {.builder = builder, .at = text, .leaves = *given};
    const vkern_dtype context = builder->context;
    for (int i = 0; i < given->input_count && builder->context == VKERN_BOOL; i++)
        builder->context = given->inputs[i].dtype;
    const term result = builder_settle(builder, parse_terms(&from));
    builder->context = context;
    return require_used(&from, result, given->input_count, given->scalar_count);
}

/* Whether the word can stand for a whole expression, as "sin" does. Operands have names such as
 * a and s0. */
static bool is_bare_name(const char *text) {
    const bool is_operand = strlen(text) < 2 || (strlen(text) == 2 && strchr("st", text[0]));
    return !is_operand && !text[strcspn(text, "(:/")];
}

static short_text spelled_out(const char *name) {
    static const char *const operands[] = {"(a)", "(a)", "(a,b)", "(a,b,c)"};
    short_text whole = {""};
    if (strcmp(name, "copy") == 0 || strcmp(name, "fill") == 0)
        return name[0] == 'c' ? (short_text){"a"} : (short_text){"s0"};
    text_append(whole.text, sizeof whole.text, "%s%s", name,
                operands[vkern_op_arity((vkern_op)op_named(name))]);
    return whole;
}

static int highest_used(unsigned used) {
    return used ? 32 - __builtin_clz(used) : 0;
}

static vkern_status parse_key(const problem_key *key, const char *text, void *field) {
    const problem *of = (const problem *)((const char *)field - key->offset);
    const short_text whole = spelled_out(text);
    builder builder;
    builder_begin(&builder);
    builder.context = of->dtype;
    parser from = {.builder = &builder,
                   .at = is_bare_name(text) ? whole.text : text,
                   .leaves = {.input_count = MAP_MAX_INPUTS, .scalar_count = MAP_MAX_SCALARS},
                   .input_type = of->dtype};
    for (int i = 0; i < MAP_MAX_SCALARS; i++)
        from.leaves.scalars[i].kind = KIND_BOOL;
    term result = parse_terms(&from);
    result = require_used(&from, result, highest_used(from.used_inputs),
                          highest_used(from.used_scalars));
    return builder_finish(&builder, result, field, NULL);
}

typedef struct printer {
    const expression *of;
    problem_text *line;
    vkern_dtype dtype;
    unsigned declared_inputs;
    int names[MAP_REGISTERS]; /* of steps that are printed already, from 1 */
} printer;

#define PRINT(to, ...) text_append((to)->line->text, sizeof(to)->line->text, __VA_ARGS__)

static bool is_scalar(int value) {
    return value >= FIRST_SCALAR_REGISTER && value < FIRST_STEP_REGISTER;
}

/* `implied` is the type that the parser would give a bare scalar there. */
static void print_term(printer *to, int value, vkern_dtype implied) {
    const vkern_dtype dtype = (vkern_dtype)to->of->types[value];
    if (value < FIRST_SCALAR_REGISTER) {
        const bool declares = dtype != to->dtype && !(to->declared_inputs >> value & 1);
        to->declared_inputs |= 1U << value;
        PRINT(to, "%c%s%s", 'a' + value, declares ? ":" : "",
              declares ? vkern_dtype_name(dtype) : "");
    } else if (is_scalar(value) && dtype == implied) {
        PRINT(to, "s%d", value - FIRST_SCALAR_REGISTER);
    } else if (is_scalar(value)) {
        PRINT(to, "%s(s%d)", vkern_dtype_name(dtype), value - FIRST_SCALAR_REGISTER);
    } else if (to->names[value]) {
        PRINT(to, "t%d", to->names[value] - 1);
    } else {
        const map_step *step = &to->of->steps[value - FIRST_STEP_REGISTER];
        vkern_dtype beside = to->dtype;
        for (int i = first_promoted(step->op); i < step_arity(step); i++)
            beside = is_scalar(step->operands[i]) ? beside : to->of->types[step->operands[i]];
        PRINT(to, "%s(",
              step->op == OP_CAST    ? vkern_dtype_name(dtype)
              : step->op == OP_INDEX ? "index"
                                     : vkern_op_name((vkern_op)step->op));
        for (int i = 0; i < step_arity(step); i++) {
            PRINT(to, "%s", i ? "," : "");
            print_term(to, step->operands[i], step->op == OP_CAST ? 0 : beside);
        }
        PRINT(to, ")");
    }
}

static void print_key(const problem_key *key, const void *field, problem_text *line) {
    const expression *of = field;
    printer to = {.of = of, .line = line, .dtype = expression_dtype(of)};
    int uses[MAP_REGISTERS] = {0}, named = 0;
    for (int i = 0; i < of->step_count; i++)
        for (int k = 0; k < step_arity(&of->steps[i]); k++)
            uses[of->steps[i].operands[k]]++;
    for (int value = FIRST_STEP_REGISTER; value < MAP_REGISTERS; value++)
        if (uses[value] > 1) {
            print_term(&to, value, to.dtype);
            PRINT(&to, "/");
            to.names[value] = ++named;
        }
    print_term(&to, of->result, to.dtype);

    word bare = read_word(&(parser){.at = line->text});
    if (of->step_count == 0)
        bare = of->input_count ? (word){"copy"} : (word){"fill"};
    if (is_bare_name(bare.text) && strcmp(spelled_out(bare.text).text, line->text) == 0)
        memcpy(line->text, bare.text, sizeof bare.text);
    if (of->step_count == 0 && !key->always_printed)
        line->text[0] = '\0';
}

const key_kind key_expression = {parse_key, print_key};
