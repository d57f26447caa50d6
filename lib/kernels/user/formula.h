/* The formulas in a kernel's description: C's arithmetic over named values, computed in float64.
 * As in C, the quotient of two integers is an integer. What has no value gives NaN. */
#ifndef KERNELS_USER_FORMULA_H
#define KERNELS_USER_FORMULA_H

#include "base/list.h"
#include <vkern/array.h>

enum { FORMULA_MAX_NAMES = 80, FORMULA_MAX_NAME = 24, FORMULA_MAX_TEXT = 4096 };

/* A shape, a constraint or a count of groups is computed for every call and every variant. */
enum { FORMULA_MAX_TURNS = 4096 };

typedef struct formula_name {
    char text[FORMULA_MAX_NAME + 1];
    bool is_integer, is_buffer;
    int buffer, ndim;
    bool is_hidden; /* it keeps its place, but this formula may not use it */
} formula_name;

/* A name's place here is its place among the values. */
typedef struct formula_scope {
    int count;
    formula_name names[FORMULA_MAX_NAMES];
} formula_scope;

/* How much of the text is a name, as in C. */
size_t formula_name_length(const char *text);

/* Refuses what is no name, or is taken. */
vkern_status scope_add(formula_scope *scope, const char *text, size_t length, formula_name kind);

typedef enum formula_op {
    OP_NUMBER,
    OP_VALUE,
    OP_ELEMENT,
    OP_CHOOSE,
    OP_OR,
    OP_AND,
    OP_NOT,
    OP_NEGATE,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_LESS,
    OP_AT_MOST,
    OP_GREATER,
    OP_AT_LEAST,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_CEIL_DIV,
    OP_MIN,
    OP_MAX,
    OP_CLAMP,
    OP_POWER,
    OP_FUNCTION,
    OP_SUM,
    OP_PRODUCT,
    OP_MIN_OF,
    OP_MAX_OF
} formula_op;

/* An index into the nodes, from 1. */
typedef int32_t formula;

typedef struct formula_node {
    formula_op op;
    bool is_integer;
    formula first, next; /* its first operand, and the operand after itself; 0 for none */
    int place;           /* of a value or a loop's counter; or a buffer's number */
    int height;          /* the most operations from it down to a number or a name */
    double number;
    double (*function)(double);
} formula_node;

typedef LIST_OF(formula_node) formula_nodes;

vkern_status formula_parse(formula_nodes *nodes, const formula_scope *scope, const char *text,
                           formula *parsed);

typedef struct formula_values {
    double of[FORMULA_MAX_NAMES];
    /* Takes an index for each axis, or a single one in row-major order. */
    double (*element)(const void *context, int buffer, const double *indices, int count);
    const void *context;
    double turns_left; /* for all loops together; below 0 once a loop has wanted more */
} formula_values;

/* NaN if its loops take more turns than are left. */
double formula_value(const formula_nodes *nodes, formula root, formula_values *values);

/* The same with FORMULA_MAX_TURNS, past which it fails. */
vkern_status formula_compute(const formula_nodes *nodes, formula root, formula_values *values,
                             double *value);

/* About how many steps that takes, without taking them. */
double formula_steps(const formula_nodes *nodes, formula root, formula_values *values);

#endif
