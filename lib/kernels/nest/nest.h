/* A loop nest: many elementwise steps, reductions and stores as one kernel.
 *
 * It has axes, of which some may be reduced. The others number its rows. A step has a value at each
 * point, and is computed once for each row if it does not vary along a reduced axis. Loads and
 * stores say where by an affine function of the point, so views, joins and broadcasts of computed
 * values are only other functions. An index that is not affine, such as one that wraps around, is
 * computed by steps and then counts as a further axis.
 *
 * After a failure, building goes on to no effect, and nest_finish reports it. */
#ifndef KERNELS_NEST_NEST_H
#define KERNELS_NEST_NEST_H

#include "base/numbers.h"
#include "kernels/expression/expression.h"
#include "kernels/nest/reduction.h"
#include "select/encoder.h"

enum {
    NEST_MAX_STEPS = 320,
    NEST_MAX_PLACES = 96,
    NEST_MAX_SCALARS = 48,
    NEST_MAX_REDUCTIONS = 12,
    NEST_MAX_COMPUTED_AXES = 16,
    NEST_AXES = VKERN_MAX_DIMS + NEST_MAX_COMPUTED_AXES,
    NEST_MAX_OPERANDS = GPU_MAX_SPANS - 2, /* beside partial results and a table */
    NEST_MAX_ARITY = 4
};

/* Steps that only a nest has. */
enum {
    OP_QUOTIENT = 112, /* of u32 */
    OP_CUBE,
    OP_SUM_OF_FEW, /* of two to four reals, in their order */
    OP_MEAN_OF_FEW,
    OP_ROUGH_EXP, /* of f32, within what an f16 result needs */
    OP_RESOLVE,   /* an index, the length and the fault record; a bad one gives the length */
    OP_RECTIFY,
    OP_ROUGH_GELU /* of f32, as exact as a product's sums */
};

/* offset + the sum of stride * coordinate. The computed axes follow the nest's own. */
typedef struct affine {
    int64_t offset;
    int32_t strides[NEST_AXES];
} affine;

/* The number of a step, from 1. */
typedef uint16_t nest_value;

typedef enum step_kind {
    STEP_SCALAR,
    STEP_INDEX,        /* a place as a number */
    STEP_FAULT_RECORD, /* its address, which is an operand's */
    STEP_LOAD,
    STEP_APPLY,
    STEP_REDUCE, /* its operands are the element, and the count or the index if it needs one */
    STEP_STORE
} step_kind;

typedef struct nest_step {
    uint8_t kind, op, dtype;
    uint8_t at; /* the operand or the scalar */
    uint8_t place;
    uint8_t may_flush; /* It need not care for subnormals, nor a sum for overflow. */
    nest_value operands[NEST_MAX_ARITY];

    /* Set by nest_finish. */
    uint8_t axes;  /* a bit for each that it varies along */
    uint8_t phase; /* the number of loops that must have ended before it is known */
} nest_step;

typedef struct nest_operand {
    uint8_t dtype, is_output;
    uint8_t source;  /* Views of one array have the same. */
    uint8_t align;   /* of its address, in bytes */
    uint8_t is_port; /* A hook's kernel brings its elements, or takes them: see hook.h. */
} nest_operand;

typedef struct nest {
    problem base; /* After nest_finish, the rows' axes come first. */
    unsigned reduced;
    int row_axes, loop_count;
    bool is_past_limits;
    /* Set if it could be built with this axis split, so that the inner part has that length. */
    int axis_to_split;
    int64_t inner_length;

    int step_count, place_count, scalar_count, operand_count, reduction_count, computed_count;
    struct {
        nest_value index;
        int64_t length;
        bool is_scattered; /* Neighbours along it may lie anywhere. */
    } computed[NEST_MAX_COMPUTED_AXES];
    nest_operand operands[NEST_MAX_OPERANDS];
    nest_step steps[1 + NEST_MAX_STEPS];
    affine places[NEST_MAX_PLACES];
} nest;

/* What a call adds to a nest. */
typedef struct nest_operands {
    gpu_span spans[NEST_MAX_OPERANDS];
    scalar scalars[NEST_MAX_SCALARS];
} nest_operands;

typedef struct bound_nest {
    nest nest;
    nest_operands operands;
} bound_nest;

/* affine.c */

affine affine_sum(affine a, const affine *b, int64_t factor);

/* The row-major index over the axes whose bits are set. */
affine affine_dense(const nest *of, unsigned axes);

void affine_range(const nest *of, const affine *index, int64_t *least, int64_t *most);

/* Whether the index takes every value below `count`, along the nest's own axes. */
bool affine_covers(const nest *of, const affine *index, int64_t count);

/* Leaves index / length in *index, and gives the rest. It fails the nest unless both are affine. */
affine affine_divide(nest *of, affine *index, int64_t length);

/* The offset of the element of a layout that has this row-major index. */
affine affine_through(nest *of, affine index, const layout *elements);

/* steps.c */

/* No axis has the length 0. */
void nest_begin(nest *made, int ndim, const int64_t *shape, unsigned reduced);
nest_value nest_fail(nest *of);

static inline vkern_dtype nest_dtype(const nest *of, nest_value value) {
    return (vkern_dtype)of->steps[value].dtype;
}

/* These two return its number. */
int nest_add_operand(nest *to, nest_operand added);
int nest_add_scalar(nest *to);

nest_value nest_scalar(nest *to, int number, vkern_dtype dtype);
nest_value nest_index(nest *to, const affine *index, vkern_dtype dtype);
nest_value nest_load(nest *to, int operand, const affine *offset);
void nest_store(nest *to, int operand, const affine *offset, nest_value value);

/* The operands have one type, as in an expression. Those past the arity are 0. */
nest_value nest_apply(nest *to, int op, vkern_dtype gives, nest_value x, nest_value y,
                      nest_value z);
nest_value nest_cast(nest *to, nest_value x, vkern_dtype dtype);

/* `leaves` has the values of its inputs and scalars, and `index` that of the element. */
nest_value nest_expression(nest *to, const expression *of, const nest_value *leaves,
                           const affine *index);

/* A step that is equal to an earlier one is that one. */
nest_value nest_add_step(nest *to, nest_step step);

/* `count` divides a mean, and is a real of the type that is added up. Otherwise it is 0. */
nest_value nest_reduce(nest *to, int op, nest_value element, nest_value count);

/* Makes an axis of an index that lies in [0, length), and gives its coordinate. */
affine nest_computed_axis(nest *to, nest_value index, int64_t length);

/* The same of one that may lie outside, and then stands for any. *is_inside tells which. */
affine nest_bounded(nest *to, const affine *index, int64_t length, nest_value *is_inside);

/* The same of an integer that counts from the end if it is negative. One that is out of range is
 * reported as a fault of all that depends on it. */
affine nest_gathered(bound_nest *to, nest_value index, int64_t length, nest_value *is_inside);

/* axes.c */

/* Orders and merges the axes, and finds each step's. False after a failure. */
bool nest_finish(nest *of);

bool nest_may_fault(const nest *of);

/* The load of a hook's port, or else the store. NULL for a nest that is no hook. */
const nest_step *nest_port(const nest *of);

/* A bit for each of the nest's own axes that a place varies along. */
unsigned nest_axes_of(const nest *of, const affine *place);

static inline unsigned nest_position_axes(const nest *of) {
    return (1U << MAX(of->base.ndim, 0)) - (1U << of->row_axes);
}

/* The points in the axes whose bits are set. */
int64_t nest_count(const nest *of, unsigned axes);

static inline bool step_has_place(const nest_step *of) {
    return of->kind == STEP_INDEX || of->kind == STEP_LOAD || of->kind == STEP_STORE;
}

/* cost.c */

/* Of a finished nest, in the time that a byte takes to or from memory. It is infinite for one that
 * cannot run. */
double nest_cost(const gpu_info *gpu, const nest *of);

/* What a finished hook adds to a kernel that has so many elements in a unit, and in an invocation.
 */
double nest_cost_as_hook(const gpu_info *gpu, const nest *of, int64_t vector, int64_t held);

/* What any dispatch costs. */
double nest_dispatch_cost(const gpu_info *gpu);

/* record.c. Adds a finished nest to the job. Its outputs may overlap inputs only where a point
 * loads the very element that it stores. */
void nest_launch(encoder *encoder, const nest *of, const nest_operands *operands);

#endif
