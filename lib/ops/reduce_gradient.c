/* The derivatives of reductions. */
#include "ops/reduce.h"

#include <math.h>

/* x is fraction * 2^exponent, and the fraction's size is from sqrt(1/2) to sqrt(2). A zero, an
 * infinity or a NaN is its own fraction. */
typedef struct split {
    vkern_operand fraction, exponent;
} split;

/* a * 2^t0. That power may be out of range where the result is not, so it goes in two halves. */
#define SCALED(a, half) "trunc(mul(t0," half "))/mul(mul(" a ",exp2(t1)),exp2(sub(t0,t1)))"

static vkern_status take_apart(temporaries *held, const vkern_array *x, split *parts) {
    vkern_array **exponent = temporary(held), **fraction = temporary(held);
    TRY(vkern_fuse("round(log2(abs(a)))/where(isfinite(t0),t0,s0)", OPERANDS(OF(x), REAL(0)),
                   exponent));
    TRY(vkern_fuse("neg(b)/" SCALED("a", "s0"), OPERANDS(OF(x), OF(*exponent), REAL(0.5)),
                   fraction));
    *parts = (split){OF(*fraction), OF(*exponent)};
    return VKERN_OK;
}

/* The product of factors that are finite and not zero, however far it is out of range.
 *
 * Their fractions are multiplied where no choice of them can leave the range, which keeps whole
 * numbers exact. That takes at least 200 of them, and then their logarithms are added instead,
 * which errs no more than so many products do. */
static vkern_status multiply_apart(temporaries *held, split factors,
                                   const vkern_reduce_options *axes, split *product) {
    vkern_array **direct = temporary(held), **sign = temporary(held), **logs = temporary(held);
    vkern_array **exponents = temporary(held), **rest = temporary(held), **total = temporary(held);
    const vkern_operand reach = REAL(100);
    TRY(vkern_reduce(factors.fraction.array, VKERN_PROD, axes, direct));
    TRY(vkern_fuse_reduce("sign(a)", &factors.fraction, 1, VKERN_PROD, axes, sign));
    TRY(vkern_fuse_reduce("log2(abs(a))/complex(t0,abs(t0))", &factors.fraction, 1, VKERN_SUM, axes,
                          logs));
    TRY(vkern_fuse_reduce("i32(a)", &factors.exponent, 1, VKERN_SUM, axes, exponents));
    TRY(vkern_fuse("real(a)/where(lt(imag(a),s0),b,mul(c,exp2(sub(t0,round(t0)))))",
                   OPERANDS(OF(*logs), OF(*direct), OF(*sign), reach), rest));
    TRY(take_apart(held, *rest, product));
    TRY(vkern_fuse("add(c,f32(add(b,i32(where(lt(imag(a),s0),s1,round(real(a)))))))",
                   OPERANDS(OF(*logs), OF(*exponents), product->exponent, reach, REAL(0)), total));
    product->exponent = OF(*total);
    return VKERN_OK;
}

/* Whether a factor vanishes, and whether it is endless, as one complex number. A NaN is both, as a
 * zero times an infinity is a NaN. */
#define ODDITIES "isnan(a)/complex(f32(or(not(a),t0)),f32(or(isinf(a),t0)))"

/* Each slope is the product of the other factors. */
static vkern_status undo_product(temporaries *held, const vkern_array *x, const vkern_array *g,
                                 const vkern_reduce_options *axes, vkern_array **result) {
    vkern_array **regular = temporary(held), **odd = temporary(held), **finite = temporary(held);
    split factors, product, given;
    TRY(vkern_fuse("where(and(a,isfinite(a)),a,copysign(s0,a))", OPERANDS(OF(x), REAL(1)),
                   regular));
    TRY(take_apart(held, *regular, &factors));
    TRY(multiply_apart(held, factors, axes, &product));
    TRY(take_apart(held, g, &given));
    TRY(vkern_fuse("clamp(add(sub(d,e),f),neg(s0),s0)/" SCALED("mul(div(a,b),c)", "s1"),
                   OPERANDS(product.fraction, factors.fraction, given.fraction, product.exponent,
                            factors.exponent, given.exponent,
                            REAL(x->dtype == VKERN_F64 ? 2000 : 250), REAL(0.5)),
                   finite));
    TRY(vkern_fuse_reduce(ODDITIES, OPERANDS(OF(x)), VKERN_SUM, axes, odd));
    return vkern_fuse(ODDITIES "/sub(b,t1)/mul(where(real(t2),s0,d),where(imag(t2),s1,d))/"
                               "where(d,where(t2,copysign(t3,c),c),d)",
                      OPERANDS(OF(x), OF(*odd), OF(*finite), OF(g), REAL(0), REAL(INFINITY)),
                      result);
}

/* Ties share it. */
static vkern_status undo_extreme(temporaries *held, vkern_reduction reduction, const vkern_array *x,
                                 const vkern_array *g, const vkern_reduce_options *axes,
                                 vkern_array **result) {
    vkern_array **extreme = temporary(held), **ties = temporary(held);
    TRY(vkern_reduce(x, reduction, axes, extreme));
    TRY(vkern_fuse_reduce("f32(or(eq(a,b),isnan(a)))", OPERANDS(OF(x), OF(*extreme)), VKERN_SUM,
                          axes, ties));
    return vkern_fuse("where(or(eq(a,b),isnan(a)),div(d,c),s0)",
                      OPERANDS(OF(x), OF(*extreme), OF(*ties), OF(g), REAL(0)), result);
}

/* With b the largest size in a line, t0 is a power of two near it. In that unit t1 is an element
 * and t2 its deviation, and neither their sums nor their squares overflow or vanish. The mean is c,
 * and d is what its rounding left, which matters where elements are close. */
#define IN_UNITS "exp2(clamp(round(log2(b)),neg(s0),s0))/div(a,t0)"
#define DEVIATIONS IN_UNITS "/sub(sub(t1,c),d)"

static vkern_status undo_variance(temporaries *held, bool is_root, double divisor,
                                  const vkern_array *elements, const vkern_array *g,
                                  const vkern_reduce_options *axes, vkern_array **result) {
    vkern_array **top = temporary(held), **mean = temporary(held), **rest = temporary(held);
    vkern_array **squares = temporary(held);
    const vkern_operand x = OF(elements), reach = REAL(elements->dtype == VKERN_F64 ? 1022 : 126);
    TRY(vkern_fuse_reduce("abs(a)", &x, 1, VKERN_MAX, axes, top));
    TRY(vkern_fuse_reduce(IN_UNITS, OPERANDS(x, OF(*top), reach), VKERN_MEAN, axes, mean));
    TRY(vkern_fuse_reduce(IN_UNITS "/sub(t1,c)", OPERANDS(x, OF(*top), OF(*mean), reach),
                          VKERN_MEAN, axes, rest));
    if (!is_root)
        return vkern_fuse(
            DEVIATIONS "/where(e,mul(mul(mul(t2,s1),t0),e),e)",
            OPERANDS(x, OF(*top), OF(*mean), OF(*rest), OF(g), reach, REAL(2 / divisor)), result);
    TRY(vkern_fuse_reduce(DEVIATIONS "/square(t2)",
                          OPERANDS(x, OF(*top), OF(*mean), OF(*rest), reach), VKERN_SUM, axes,
                          squares));
    return vkern_fuse(DEVIATIONS "/where(and(e,f),mul(div(t2,sqrt(mul(f,s1))),e),s2)",
                      OPERANDS(x, OF(*top), OF(*mean), OF(*rest), OF(g), OF(*squares), reach,
                               REAL(divisor), REAL(0)),
                      result);
}

static vkern_status spread(temporaries *held, const reduce_attributes *own, const vkern_array *x,
                           const vkern_array *g, vkern_array **result) {
    const vkern_reduce_options axes = reducing(own->axes, true);
    if (reduction_seeks_extreme(own->reduction))
        return undo_extreme(held, (vkern_reduction)own->reduction, x, g, &axes, result);
    TRY(temporary_cast(held, &x, dtype_widened(x->dtype)));
    if (own->reduction == VKERN_PROD)
        return undo_product(held, x, g, &axes, result);
    const double count = (double)vkern_array_count(x) / (double)vkern_array_count(g);
    return undo_variance(held, own->reduction == VKERN_STD, fmax(count - own->correction, 0), x, g,
                         &axes, result);
}

static bool is_linear(const reduce_attributes *of) {
    return of->reduction == VKERN_SUM || of->reduction == VKERN_MEAN;
}

unsigned reduce_keeps(const node *of) {
    return expression_keeps(of, !is_linear(of->attributes));
}

static vkern_status undo_nonlinear(pass *pass, const vkern_array *gradient) {
    const reduce_attributes *own = pass->attributes;
    if (dtype_is_complex(expression_gives(&own->of.steps)))
        return FAIL(VKERN_ERROR_ARGUMENT,
                    "the target depends on a source through the %s of complex numbers, which has "
                    "no derivative",
                    reduction_names[own->reduction]);
    vkern_array **elements = temporary(&pass->held), **of_elements = temporary(&pass->held);
    TRY(recompute_expression(pass, elements));
    temporaries held = {0};
    TRY(temporaries_release(&held,
                            spread(&held, pass->attributes, *elements, gradient, of_elements)));
    return derive_expression(pass, *of_elements, 1);
}

vkern_status derive_reduce(pass *pass) {
    const reduce_attributes *own = pass->attributes;
    const vkern_array *gradient = pass->gradient;
    layout shape;
    TRY(node_broadcast_inputs(pass->node, &shape));
    const layout reduced = reduce_result_shape(&shape, own->axes, true);
    /* A share of one in many would have few digits in 16 bits. */
    TRY(temporary_cast(&pass->held, &gradient, dtype_widened(gradient->dtype)));
    if (layout_count(&gradient->layout) != layout_count(&reduced)) { /* rebroadcast */
        const vkern_reduce_options axes = reducing(own->axes, true);
        vkern_array **sum = temporary(&pass->held);
        TRY(vkern_reduce(gradient, VKERN_SUM, &axes, sum));
        gradient = *sum;
    }
    TRY(temporary_reshape(&pass->held, &gradient, &reduced));
    const double count = (double)layout_count(&shape) / (double)layout_count(&reduced);
    if (!is_linear(own) && count > 0)
        return undo_nonlinear(pass, gradient);
    layout_broadcast(&gradient->layout, &shape, &shape);
    TRY(temporary_view(&pass->held, &gradient, 0, &shape));
    return derive_expression(pass, gradient, own->reduction == VKERN_MEAN ? 1 / count : 1);
}
