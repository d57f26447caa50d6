/* What trials need of an expression: its example, and its value on the host in float64. */
#ifndef KERNELS_MAP_REFERENCE_H
#define KERNELS_MAP_REFERENCE_H

#include "kernels/map/fused.h"
#include "select/example.h"

/* A value of any type. Integers and bools have `integer` and `real` both. */
typedef struct estimate {
    int64_t integer; /* modulo 2^64 */
    double real, imag;
    double error; /* how far a right device's value may lie from it */
} estimate;

/* -1, 0 or 1, for two integers. `real` is rounded, but never to the wrong side of another. */
static inline int estimate_order(const estimate *x, const estimate *y) {
    const int64_t gap = (int64_t)((uint64_t)x->integer - (uint64_t)y->integer);
    return x->real != y->real ? (x->real > y->real) - (x->real < y->real) : (gap > 0) - (gap < 0);
}

/* Rounds as each step's type does. `registers` starts with the inputs and the scalars. */
estimate expression_estimate(const expression *of, estimate registers[MAP_REGISTERS]);

/* The expression's value at a row-major index of its example. */
estimate fused_estimate(const fused_problem *fused, const example *example, int64_t index);

/* Of a sample of the values that are finite. */
typedef struct typical_values {
    double mean, size; /* the size is a root mean square */
    double error;      /* which few exceed; 0 if the expression is exact */
} typical_values;

/* Fills in the inputs and the scalars, with values for which the expression is mostly defined. */
typical_values fused_describe(const fused_problem *fused, example *example);

/* Each input's distinct elements, and the output's if there is one. */
problem_cost fused_cost(const fused_problem *fused);

/* An operation on reals, before any rounding. */
double op_real_value(vkern_op op, double x, double y, double z);

#endif
