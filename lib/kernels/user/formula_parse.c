#include "kernels/user/formula.h"

#include "base/numbers.h"
#include <math.h>

/* A long sum is parsed in a loop and computed by recursion, perhaps on a thread's small stack. */
enum { MAX_DEPTH = 48, MAX_HEIGHT = 512, TIGHTEST = 6 };

typedef enum result_kind { AS_OPERANDS, INTEGER, REAL } result_kind;

static double as_it_is(double x) {
    return x;
}

typedef struct operation {
    const char *text;
    formula_op op;
    result_kind result;
    int level_or_count; /* how tightly an operator binds, or how many arguments a function takes */
    double (*function)(double);
} operation;

/* The longer of two that begin alike comes first. */
static const operation operators[] = {
    {"||", OP_OR, INTEGER, 1, NULL},          {"&&", OP_AND, INTEGER, 2, NULL},
    {"==", OP_EQUAL, INTEGER, 3, NULL},       {"!=", OP_UNEQUAL, INTEGER, 3, NULL},
    {"<=", OP_AT_MOST, INTEGER, 4, NULL},     {">=", OP_AT_LEAST, INTEGER, 4, NULL},
    {"<", OP_LESS, INTEGER, 4, NULL},         {">", OP_GREATER, INTEGER, 4, NULL},
    {"+", OP_ADD, AS_OPERANDS, 5, NULL},      {"-", OP_SUBTRACT, AS_OPERANDS, 5, NULL},
    {"*", OP_MULTIPLY, AS_OPERANDS, 6, NULL}, {"/", OP_DIVIDE, AS_OPERANDS, 6, NULL},
    {"%", OP_REMAINDER, AS_OPERANDS, 6, NULL}};

#define OF_A_REAL(name)                                                                            \
    { #name, OP_FUNCTION, REAL, 1, name }

static const operation functions[] = {{"min", OP_MIN, AS_OPERANDS, 2, NULL},
                                      {"max", OP_MAX, AS_OPERANDS, 2, NULL},
                                      {"clamp", OP_CLAMP, AS_OPERANDS, 3, NULL},
                                      {"ceil_div", OP_CEIL_DIV, INTEGER, 2, NULL},
                                      {"pow", OP_POWER, REAL, 2, NULL},
                                      {"abs", OP_FUNCTION, AS_OPERANDS, 1, fabs},
                                      {"int", OP_FUNCTION, INTEGER, 1, trunc},
                                      {"float", OP_FUNCTION, REAL, 1, as_it_is},
                                      {"floor", OP_FUNCTION, INTEGER, 1, floor},
                                      {"ceil", OP_FUNCTION, INTEGER, 1, ceil},
                                      OF_A_REAL(sqrt),
                                      OF_A_REAL(exp),
                                      OF_A_REAL(log),
                                      OF_A_REAL(sin),
                                      OF_A_REAL(cos),
                                      OF_A_REAL(tanh),
                                      OF_A_REAL(erf),
                                      {"sum", OP_SUM, AS_OPERANDS, 3, NULL},
                                      {"product", OP_PRODUCT, AS_OPERANDS, 3, NULL},
                                      {"min_of", OP_MIN_OF, AS_OPERANDS, 3, NULL},
                                      {"max_of", OP_MAX_OF, AS_OPERANDS, 3, NULL}};

typedef struct parser {
    formula_nodes *nodes;
    formula_scope scope;
    const char *at;
    int depth;
} parser;

size_t formula_name_length(const char *text) {
    size_t length = 0;
    while (text[length] == '_' || (length > 0 && text_is_digit(text[length])) ||
           (text_lower(text[length]) >= 'a' && text_lower(text[length]) <= 'z'))
        length++;
    return length;
}

static bool spells(const char *name, const char *text, size_t length) {
    return strlen(name) == length && strncmp(name, text, length) == 0;
}

static int place_in(const formula_scope *scope, const char *text, size_t length) {
    for (int i = 0; i < scope->count; i++)
        if (spells(scope->names[i].text, text, length))
            return i;
    return -1;
}

vkern_status scope_add(formula_scope *scope, const char *text, size_t length, formula_name kind) {
    if (length == 0 || length > FORMULA_MAX_NAME || formula_name_length(text) != length)
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "\"%.*s\" is no name: that takes 1 to %d letters, digits and underscores",
                    (int)MIN(length, 40), text, FORMULA_MAX_NAME);
    if (place_in(scope, text, length) >= 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "the name \"%.*s\" is taken", (int)length, text);
    if (scope->count == FORMULA_MAX_NAMES)
        return FAIL(VKERN_ERROR_LIMIT, "the limit is %d names", FORMULA_MAX_NAMES);
    memcpy(kind.text, text, length);
    kind.text[length] = '\0';
    scope->names[scope->count++] = kind;
    return VKERN_OK;
}

static bool takes(parser *parser, const char *token) {
    parser->at += strspn(parser->at, " \t\r\n");
    const bool is_there = strncmp(parser->at, token, strlen(token)) == 0;
    parser->at += is_there ? strlen(token) : 0;
    return is_there;
}

static vkern_status fail_expecting(const parser *parser, const char *what) {
    if (!*parser->at)
        return FAIL(VKERN_ERROR_ARGUMENT, "expected %s at the end", what);
    return FAIL(VKERN_ERROR_ARGUMENT, "expected %s at \"%.24s\"", what, parser->at);
}

static vkern_status expect(parser *parser, const char *token) {
    return takes(parser, token) ? VKERN_OK : fail_expecting(parser, token);
}

static vkern_status add_node(parser *parser, formula_node node, result_kind result,
                             const formula *operands, int count, formula *added) {
    node.is_integer = result != REAL;
    node.first = count > 0 ? operands[0] : 0;
    for (int i = 0; i < count; i++) {
        formula_node *operand = &parser->nodes->items[operands[i] - 1];
        operand->next = i + 1 < count ? operands[i + 1] : 0;
        const bool is_condition = node.op == OP_CHOOSE && i == 0;
        node.is_integer &= result == INTEGER || is_condition || operand->is_integer;
        node.height = MAX(node.height, operand->height + 1);
    }
    if (node.height > MAX_HEIGHT)
        return FAIL(VKERN_ERROR_LIMIT, "it chains more than %d operations", MAX_HEIGHT);
    TRY(LIST_APPEND(parser->nodes, node));
    *added = (formula)parser->nodes->count;
    return VKERN_OK;
}

static vkern_status parse_whole(parser *parser, formula *parsed);

/* By hand, since strtod follows the program's locale. */
static vkern_status parse_number(parser *parser, formula *parsed) {
    double digits = 0;
    int64_t exponent = 0, decimals = 0;
    bool has_point = false;
    for (; text_is_digit(*parser->at) || (*parser->at == '.' && !has_point); parser->at++) {
        decimals += has_point;
        has_point |= *parser->at == '.';
        digits = *parser->at == '.' ? digits : 10 * digits + (*parser->at - '0');
    }
    const bool has_exponent = text_lower(*parser->at) == 'e';
    parser->at += !has_exponent ? 0 : parser->at[1] == '+' ? 2 : 1;
    if (has_exponent && !text_read_integer(&parser->at, &exponent))
        return fail_expecting(parser, "an exponent");
    const double power = (double)exponent - (double)decimals;
    const double number = power < 0 ? digits / pow(10, -power) : digits * pow(10, power);
    return add_node(parser, (formula_node){.op = OP_NUMBER, .number = number},
                    has_point || has_exponent ? REAL : INTEGER, NULL, 0, parsed);
}

static vkern_status require_integer(const parser *parser, formula operand, const char *what) {
    if (!parser->nodes->items[operand - 1].is_integer)
        return FAIL(VKERN_ERROR_ARGUMENT, "%s must be an integer; int() makes one", what);
    return VKERN_OK;
}

/* a[i, j] and a[i][j] are the same. */
static vkern_status parse_element(parser *parser, const formula_name *buffer, formula *parsed) {
    formula indices[VKERN_MAX_DIMS];
    int count = 0;
    bool is_open = takes(parser, "[");
    while (is_open && count < VKERN_MAX_DIMS) {
        TRY(parse_whole(parser, &indices[count]));
        TRY(require_integer(parser, indices[count++], "an index"));
        if (takes(parser, ","))
            continue;
        TRY(expect(parser, "]"));
        is_open = takes(parser, "[");
    }
    if (is_open || (count != 1 && count != buffer->ndim))
        return FAIL(VKERN_ERROR_ARGUMENT, "%s takes an index for each of its %d axes, or just one",
                    buffer->text, buffer->ndim);
    return add_node(parser, (formula_node){.op = OP_ELEMENT, .place = buffer->buffer},
                    buffer->is_integer ? INTEGER : REAL, indices, count, parsed);
}

/* A loop is written sum(counter, first, end, term). */
static vkern_status parse_call(parser *parser, const operation *function, formula *parsed) {
    const bool is_loop = function->op >= OP_SUM;
    const int counter = parser->scope.count;
    if (is_loop) {
        takes(parser, "");
        const size_t length = formula_name_length(parser->at);
        TRY(scope_add(&parser->scope, parser->at, length,
                      (formula_name){.is_integer = true, .is_hidden = true}));
        parser->at += length;
    }
    formula operands[3];
    for (int i = 0; i < function->level_or_count; i++) {
        if (is_loop)
            parser->scope.names[counter].is_hidden = i < 2;
        if (i > 0 || is_loop)
            TRY(expect(parser, ","));
        TRY(parse_whole(parser, &operands[i]));
        if (is_loop && i < 2)
            TRY(require_integer(parser, operands[i], "a loop's bound"));
    }
    parser->scope.count = counter;
    TRY(expect(parser, ")"));
    return add_node(
        parser,
        (formula_node){.op = function->op, .place = counter, .function = function->function},
        function->result, operands, function->level_or_count, parsed);
}

static vkern_status parse_named(parser *parser, formula *parsed) {
    const char *text = parser->at;
    const size_t length = formula_name_length(text);
    const int shown = (int)MIN(length, 40);
    parser->at += length;
    if (takes(parser, "(")) {
        for (size_t i = 0; i < COUNT_OF(functions); i++)
            if (spells(functions[i].text, text, length))
                return parse_call(parser, &functions[i], parsed);
        return FAIL(VKERN_ERROR_ARGUMENT, "unknown function \"%.*s\"", shown, text);
    }
    const int place = place_in(&parser->scope, text, length);
    if (place < 0)
        return FAIL(VKERN_ERROR_ARGUMENT, "unknown name \"%.*s\"", shown, text);
    const formula_name name = parser->scope.names[place];
    if (name.is_hidden)
        return FAIL(VKERN_ERROR_ARGUMENT, "\"%s\" cannot be used here%s", name.text,
                    name.is_buffer
                        ? ": only a reference reads buffers, and only those whose access says so"
                        : "");
    if (name.is_buffer)
        return parse_element(parser, &name, parsed);
    return add_node(parser, (formula_node){.op = OP_VALUE, .place = place},
                    name.is_integer ? INTEGER : REAL, NULL, 0, parsed);
}

static vkern_status parse_operand(parser *parser, formula *parsed) {
    if (takes(parser, "(")) {
        TRY(parse_whole(parser, parsed));
        return expect(parser, ")");
    }
    if (text_is_digit(parser->at[0]) || (parser->at[0] == '.' && text_is_digit(parser->at[1])))
        return parse_number(parser, parsed);
    return formula_name_length(parser->at) ? parse_named(parser, parsed)
                                           : fail_expecting(parser, "a number or a name");
}

static vkern_status descend(parser *parser) {
    return ++parser->depth > MAX_DEPTH
               ? FAIL(VKERN_ERROR_LIMIT, "it nests deeper than %d", MAX_DEPTH)
               : VKERN_OK;
}

static vkern_status parse_signed(parser *parser, formula *parsed) {
    const bool negates = takes(parser, "-");
    if (!negates && !takes(parser, "!"))
        return parse_operand(parser, parsed);
    formula operand = 0;
    TRY(descend(parser));
    TRY(parse_signed(parser, &operand));
    parser->depth--;
    return add_node(parser, (formula_node){.op = negates ? OP_NEGATE : OP_NOT},
                    negates ? AS_OPERANDS : INTEGER, &operand, 1, parsed);
}

static const operation *take_operator(parser *parser, int level) {
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (operators[i].level_or_count == level && takes(parser, operators[i].text))
            return &operators[i];
    return NULL;
}

static vkern_status parse_level(parser *parser, int level, formula *parsed) {
    if (level > TIGHTEST)
        return parse_signed(parser, parsed);
    TRY(parse_level(parser, level + 1, parsed));
    for (const operation *found; (found = take_operator(parser, level));) {
        formula operands[2] = {*parsed};
        TRY(parse_level(parser, level + 1, &operands[1]));
        TRY(add_node(parser, (formula_node){.op = found->op}, found->result, operands, 2, parsed));
    }
    return VKERN_OK;
}

static vkern_status parse_whole(parser *parser, formula *parsed) {
    TRY(descend(parser));
    TRY(parse_level(parser, 1, parsed));
    if (takes(parser, "?")) {
        formula operands[3] = {*parsed};
        TRY(parse_whole(parser, &operands[1]));
        TRY(expect(parser, ":"));
        TRY(parse_whole(parser, &operands[2]));
        TRY(add_node(parser, (formula_node){.op = OP_CHOOSE}, AS_OPERANDS, operands, 3, parsed));
    }
    parser->depth--;
    return VKERN_OK;
}

vkern_status formula_parse(formula_nodes *nodes, const formula_scope *scope, const char *text,
                           formula *parsed) {
    if (strlen(text) > FORMULA_MAX_TEXT)
        return FAIL(VKERN_ERROR_LIMIT, "a formula has at most %d characters", FORMULA_MAX_TEXT);
    parser parser = {.nodes = nodes, .scope = *scope, .at = text};
    TRY(parse_whole(&parser, parsed));
    return *parser.at ? fail_expecting(&parser, "an operator") : VKERN_OK;
}
