/* An elementwise expression, as typed steps over registers, and building one by NumPy's rules. */
#ifndef KERNELS_MAP_EXPRESSION_H
#define KERNELS_MAP_EXPRESSION_H

#include "kernels/expression/ops.h"
#include "select/family.h"

/* Registers hold the inputs, the scalars, and each step's result. */
enum {
    MAP_MAX_INPUTS = VKERN_FUSE_MAX_ARRAYS,
    MAP_MAX_SCALARS = VKERN_FUSE_MAX_SCALARS,
    MAP_MAX_STEPS = VKERN_FUSE_MAX_STEPS,
    FIRST_SCALAR_REGISTER = MAP_MAX_INPUTS,
    FIRST_STEP_REGISTER = FIRST_SCALAR_REGISTER + MAP_MAX_SCALARS,
    MAP_REGISTERS = FIRST_STEP_REGISTER + MAP_MAX_STEPS
};

/* All its operands have one type, but for where's condition. Those past its arity are 0. */
typedef struct map_step {
    uint8_t op, operands[MAP_MAX_ARITY];
} map_step;

/* Steps and scalars are numbered as a walk from the result leaves them, and no step repeats
 * another. So equal expressions have equal bytes. */
typedef struct expression {
    uint8_t input_count, scalar_count, step_count;
    uint8_t result;               /* a register */
    uint8_t types[MAP_REGISTERS]; /* 0 where unused */
    map_step steps[MAP_MAX_STEPS];
} expression;

int step_arity(const map_step *step);

/* Where the operands that share a type begin. */
static inline int first_promoted(int op) {
    return op == VKERN_OP_WHERE;
}

static inline vkern_dtype expression_gives(const expression *of) {
    return (vkern_dtype)of->types[of->result];
}

/* The type that its problem names: the first input's that is not bool, or with no inputs the
 * result's. */
vkern_dtype expression_dtype(const expression *of);

bool expression_uses_index(const expression *op);

expression expression_copy(vkern_dtype dtype);

/* A register, or a scalar that has none yet. */
typedef struct term {
    vkern_dtype dtype; /* 0 for a scalar that takes the type of what stands beside it */
    dtype_kind kind;   /* of a scalar's value; 0 for a register */
    uint8_t at;        /* the register; or for a scalar, its number from 1 if it has one */
    int64_t integer;   /* modulo 2^64: `real` has the true sign */
    double real, imag;
} term;

static inline term term_of_integer(int64_t value) {
    return (term){.kind = KIND_INTEGER, .integer = value, .real = (double)value};
}

static inline term term_of_unsigned(uint64_t value) {
    return (term){.kind = KIND_INTEGER, .integer = (int64_t)value, .real = (double)value};
}

static inline term term_of_real(double value) {
    return (term){.kind = KIND_REAL, .real = value};
}

/* After a failure, building goes on to no effect, and builder_finish reports it. */
typedef struct builder {
    vkern_status status;
    vkern_dtype context; /* what scalars with no array beside them promote against */
    expression draft;
    scalar scalars[MAP_MAX_SCALARS];
    uint8_t scalar_numbers[MAP_MAX_SCALARS];
} builder;

void builder_begin(builder *builder);
term builder_fail(builder *builder, vkern_status status);

term builder_input(builder *builder, int input, vkern_dtype dtype);
term builder_index(builder *builder);
term builder_cast(builder *builder, term x, vkern_dtype dtype);
term builder_apply(builder *builder, vkern_op op, const term *operands);

/* Adds a finished expression, whose inputs are these registers. There must be room for its
 * scalars. */
term builder_splice(builder *builder, const expression *steps, const scalar *scalars,
                    const term *inputs);

/* Gives a scalar a register, in its own type. */
term builder_settle(builder *builder, term x);

/* `scalars` may be NULL. */
vkern_status builder_finish(builder *builder, term result, expression *finished, scalar *scalars);

/* text.c. vkern_fuse describes the text. In a problem, an input whose type is not the
 * problem's says so where it first stands, as in mul(a,b:f32); one call on its inputs in order goes
 * by its bare name, a is copy, and s0 is fill. */

/* The terms that the text's leaves stand for. */
typedef struct leaves {
    int input_count, scalar_count;
    term inputs[MAP_MAX_INPUTS], scalars[MAP_MAX_SCALARS];
} leaves;

/* Fails unless it uses every leaf. */
term expression_parse(builder *builder, const char *text, const leaves *given);

extern const key_kind key_expression;

#endif
