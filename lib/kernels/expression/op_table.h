/* The elementwise operations, one in each row. Whoever includes this defines OP first.
 *
 *   OP(enumerator, name, arity, gives, kinds, exactness, integer, real, complex, slopes...)
 *   FUNCTION(enumerator, name, arity, real, slopes...)
 *
 * A FUNCTION takes reals, and integers as reals. cmake/Functions.cmake reads these rows too: it
 * gives each a routine that calls the shaders' real_NAME, and a function in Python.
 *
 * `kinds` says what becomes of bool, integer, real and complex operands, as in NumPy:
 *
 *   k  kept          =  they are the result     -  refused
 *   b  to bool       i  to i32                  s  to f32      d  to f64
 *   f  to the least floating type that holds them              w  likewise, and at least f32
 *   a, o, n  kept, and the operation is and, or, not
 *
 * `integer`, `real` and `complex` are the host's reference for operands x, y and z of that kind, or
 * 0 for a kind that never reaches a step. estimate.c defines the other names in them.
 *
 * There is a slope for each operand, or NULL where the operation is flat. In its formula G is the
 * result's gradient, and X, Y and Z are the operands. Terms that end in "/" are A to E in what
 * follows them. Digits are numbers, and so are H (a half), L (ln 2), T (ln 10), N (the least normal
 * number), P (2 / sqrt(pi)) and Q (sqrt(1/2)).
 *
 * A formula is right wherever the slope can be represented. So it does not use the operation's
 * result, which may have overflowed or lost the digits that matter, and G meets the factors one by
 * one, in an order in which no partial result leaves the range that the whole is in. */

#define FUNCTION(op, name, arity, real, ...)                                                       \
    OP(op, name, arity, SAME, "ffk-", INEXACT, 0, real, 0, __VA_ARGS__)

/* A is the larger size, and B and C are X and Y in that unit, be it zero or infinite. */
#define IN_UNITS                                                                                   \
    "maximum(abs(X),abs(Y))/where(eq(abs(X),A),sign(X),div(X,A))/"                                 \
    "where(eq(abs(Y),A),sign(Y),div(Y,A))/"
#define SHARE_OF_LENGTH(side) IN_UNITS "mul(G,div(" side ",maximum(hypot(B,C),1)))"
#define TURN(side, in_units)                                                                       \
    IN_UNITS "where(and(" side ",lt(abs(" in_units "),N)),mul(div(div(G,A),A)," side "),"          \
             "div(mul(G,div(" in_units ",add(square(B),square(C)))),A))"

/* Equal infinities share it, as any tie does. */
#define SHARE_OF_SUM(own, other)                                                                   \
    "where(eq(X,Y),0,sub(" own "," other "))/exp(neg(abs(A)))/"                                    \
    "div(where(signbit(A),mul(G,B),G),add(B,1))"

/* clang-format off */
/* NOLINTBEGIN(bugprone-branch-clone): a column becomes a switch, and neighbours often agree. */
OP(ADD, add, 2, SAME, "okkk", EXACT, a + b, x + y, x + y, "G", "G")
OP(SUB, sub, 2, SAME, "-kkk", EXACT, a - b, x - y, x - y, "G", "neg(G)")
OP(MUL, mul, 2, SAME, "akkk", EXACT_IF_REAL, a * b, x * y, x * y, "mul(G,Y)", "mul(G,X)")
/* Where one order of the factors leaves the normal numbers, the other does not. */
OP(DIV, div, 2, SAME, "ddkk", INEXACT, 0, x / y, x / y,
   "div(G,Y)",
   "div(X,Y)/mul(G,A)/and(isfinite(B),ge(minimum(abs(A),abs(B)),N))/"
   "or(C,and(eq(A,X),not(A)))/neg(where(D,div(B,Y),mul(div(div(G,Y),Y),X)))")
/* Where Y - 1 is rounded, or its power might overflow, X^Y / X stands in. */
OP(POW, pow, 2, SAME, "ikkk", INEXACT, integer_power(x, y), pow(x, y), cpow(x, y),
   "sub(Y,1)/and(or(signbit(add(A,H)),ne(sub(Y,A),1)),and(X,isfinite(X)))/"
   "pow(X,where(B,Y,A))/mul(mul(G,Y),C)/where(and(C,Y),where(B,div(D,X),D),0)",
   "pow(X,mul(Y,H))/where(and(A,X),mul(mul(G,mul(A,log(X))),A),0)")
OP(FLOORDIV, floordiv, 2, SAME, "ikk-", INEXACT, floored_quotient(x, y),
   rint((x - floored_remainder(x, y)) / y), 0, NULL)
OP(MOD, mod, 2, SAME, "ikk-", EXACT, b == 0 ? 0 : a - b * floored_quotient(x, y),
   floored_remainder(x, y), 0, "G", "neg(mul(G,floordiv(X,Y)))")
OP(NEG, neg, 1, SAME, "-kkk", EXACT, 0 - a, -x, -x, "neg(G)")
OP(SQUARE, square, 1, SAME, "ikkk", EXACT_IF_REAL, a * a, x * x, x * x, "mul(mul(G,X),2)")
OP(RECIPROCAL, reciprocal, 1, SAME, "ikkk", INEXACT, magnitude(x) == 1 ? a : 0, 1 / x, 1 / x,
   "neg(div(div(G,X),X))")
OP(ABS, abs, 1, PART, "=kkk", EXACT_IF_REAL, magnitude(x), fabs(x), cabs(x), "mul(G,sign(X))")
OP(SIGN, sign, 1, SAME, "-kkk", EXACT_IF_REAL, (uint64_t)(x->real > 0) - (x->real < 0),
   isnan(x) ? x : (x > 0) - (x < 0), x == 0 ? x : x / cabs(x), NULL)
OP(COPYSIGN, copysign, 2, SAME, "ffk-", EXACT, 0, copysign(x, y), 0,
   "mul(G,mul(sign(X),sign(copysign(X,Y))))")
/* x itself lies within the error. */
FUNCTION(NEXTAFTER, nextafter, 2, has_nan ? NAN : x, "G")
OP(MINIMUM, minimum, 2, SAME, "kkk-", EXACT, order < 0 ? a : b, has_nan ? NAN : fmin(x, y), 0,
   "where(gt(X,Y),0,where(eq(X,Y),mul(G,H),G))",
   "where(lt(X,Y),0,where(eq(X,Y),mul(G,H),G))")
OP(MAXIMUM, maximum, 2, SAME, "kkk-", EXACT, order < 0 ? b : a, has_nan ? NAN : fmax(x, y), 0,
   "where(lt(X,Y),0,where(eq(X,Y),mul(G,H),G))",
   "where(gt(X,Y),0,where(eq(X,Y),mul(G,H),G))")
OP(CLAMP, clamp, 3, SAME, "kkk-", EXACT, integer_clamp(x, y, z),
   has_nan || isnan(z) ? NAN : fmin(fmax(x, y), z), 0,
   "where(or(lt(X,Y),gt(X,Z)),0,G)", "where(and(lt(X,Y),le(Y,Z)),G,0)",
   "where(gt(maximum(X,Y),Z),G,0)")
/* The host evaluates where and complex apart, since each involves two types. */
OP(WHERE, where, 3, SAME, "kkkk", EXACT, 0, 0, 0, NULL, "where(X,G,0)", "where(X,0,G)")
OP(FLOOR, floor, 1, SAME, "==k-", EXACT, 0, floor(x), 0, NULL)
OP(CEIL, ceil, 1, SAME, "==k-", EXACT, 0, ceil(x), 0, NULL)
OP(TRUNC, trunc, 1, SAME, "==k-", EXACT, 0, trunc(x), 0, NULL)
OP(ROUND, round, 1, SAME, "==kk", EXACT, 0, rint(x), rint(creal(x)) + I * rint(cimag(x)), NULL)

OP(EQ, eq, 2, BOOL, "kkkk", EXACT, order == 0, x == y, x == y, NULL)
OP(NE, ne, 2, BOOL, "kkkk", EXACT, order != 0, x != y, x != y, NULL)
OP(LT, lt, 2, BOOL, "kkk-", EXACT, order < 0, x < y, 0, NULL)
OP(LE, le, 2, BOOL, "kkk-", EXACT, order <= 0, x <= y, 0, NULL)
OP(GT, gt, 2, BOOL, "kkk-", EXACT, order > 0, x > y, 0, NULL)
OP(GE, ge, 2, BOOL, "kkk-", EXACT, order >= 0, x >= y, 0, NULL)
OP(ISNAN, isnan, 1, BOOL, "sskk", EXACT, 0, isnan(x) != 0, isnan(creal(x)) || isnan(cimag(x)), NULL)
OP(ISINF, isinf, 1, BOOL, "sskk", EXACT, 0, isinf(x) != 0, isinf(creal(x)) || isinf(cimag(x)), NULL)
OP(ISFINITE, isfinite, 1, BOOL, "sskk", EXACT, 0, isfinite(x) != 0,
   isfinite(creal(x)) && isfinite(cimag(x)), NULL)
OP(SIGNBIT, signbit, 1, BOOL, "ssk-", EXACT, 0, isnan(x) ? x : signbit(x) != 0, 0, NULL)
OP(AND, and, 2, BOOL, "bbbb", EXACT, a & b, 0, 0, NULL)
OP(OR, or, 2, BOOL, "bbbb", EXACT, a | b, 0, 0, NULL)
OP(XOR, xor, 2, BOOL, "bbbb", EXACT, a ^ b, 0, 0, NULL)
OP(NOT, not, 1, BOOL, "bbbb", EXACT, !a, 0, 0, NULL)

OP(BITAND, bitand, 2, SAME, "kk--", EXACT, a & b, 0, 0, NULL)
OP(BITOR, bitor, 2, SAME, "kk--", EXACT, a | b, 0, 0, NULL)
OP(BITXOR, bitxor, 2, SAME, "kk--", EXACT, a ^ b, 0, 0, NULL)
OP(BITNOT, bitnot, 1, SAME, "nk--", EXACT, ~a, 0, 0, NULL)
OP(SHL, shl, 2, SAME, "ik--", EXACT, b < 64 ? a << b : 0, 0, 0, NULL)
OP(SHR, shr, 2, SAME, "ik--", EXACT, x->real < 0 ? ~(~a >> MIN(b, 63)) : b < 64 ? a >> b : 0, 0, 0,
   NULL)

FUNCTION(SIN, sin, 1, sin(x), "mul(G,cos(X))")
FUNCTION(COS, cos, 1, cos(x), "neg(mul(G,sin(X)))")
FUNCTION(TAN, tan, 1, tan(x), "mul(G,add(square(tan(X)),1))")
FUNCTION(ASIN, asin, 1, asin(x), "mul(G,rsqrt(mul(sub(1,X),add(1,X))))")
FUNCTION(ACOS, acos, 1, acos(x), "neg(mul(G,rsqrt(mul(sub(1,X),add(1,X)))))")
FUNCTION(ATAN, atan, 1, atan(x), "add(square(X),1)/where(isinf(A),div(div(G,X),X),div(G,A))")
FUNCTION(ATAN2, atan2, 2, atan2(x, y),
         TURN("Y", "C") "/where(A,D,A)", TURN("X", "B") "/where(A,neg(D),A)")
FUNCTION(SINH, sinh, 1, sinh(x), "mul(G,cosh(X))")
FUNCTION(COSH, cosh, 1, cosh(x), "mul(G,sinh(X))")
FUNCTION(TANH, tanh, 1, tanh(x), "cosh(X)/div(div(G,A),A)")
FUNCTION(ASINH, asinh, 1, asinh(x), "div(G,hypot(X,1))")
FUNCTION(ACOSH, acosh, 1, acosh(x), "mul(G,mul(rsqrt(sub(X,1)),rsqrt(add(X,1))))")
FUNCTION(ATANH, atanh, 1, atanh(x), "div(G,mul(sub(1,X),add(1,X)))")
OP(EXP, exp, 1, SAME, "ffkk", INEXACT, 0, exp(x), cexp(x), "mul(G,exp(X))")
FUNCTION(EXP2, exp2, 1, exp2(x), "exp2(mul(X,H))/mul(mul(G,mul(A,L)),A)")
FUNCTION(EXPM1, expm1, 1, expm1(x), "mul(G,exp(X))")
OP(LOG, log, 1, SAME, "ffkk", INEXACT, 0, log(x), clog(x), "div(G,X)")
FUNCTION(LOG2, log2, 1, log2(x), "div(div(G,X),L)")
FUNCTION(LOG10, log10, 1, log10(x), "div(div(G,T),X)")
FUNCTION(LOG1P, log1p, 1, log1p(x), "div(G,add(X,1))")
FUNCTION(LOGADDEXP, logaddexp, 2, has_nan ? NAN : fmax(x, y) + log1p(exp(-fabs(x - y))),
         SHARE_OF_SUM("X", "Y"), SHARE_OF_SUM("Y", "X"))
OP(SQRT, sqrt, 1, SAME, "ffkk", INEXACT, 0, sqrt(x), csqrt(x), "div(mul(G,H),sqrt(X))")
FUNCTION(RSQRT, rsqrt, 1, 1 / sqrt(x), "neg(div(mul(mul(G,H),rsqrt(X)),X))")
FUNCTION(HYPOT, hypot, 2, hypot(x, y), SHARE_OF_LENGTH("B"), SHARE_OF_LENGTH("C"))
FUNCTION(ERF, erf, 1, erf(x), "mul(G,mul(exp(neg(square(X))),P))")

OP(REAL, real, 1, PART, "===k", EXACT, 0, 0, creal(x), NULL)
OP(IMAG, imag, 1, PART, "kkkk", EXACT, 0, 0, cimag(x), NULL)
OP(CONJ, conj, 1, SAME, "===k", EXACT, 0, 0, conj(x), NULL)
OP(ANGLE, angle, 1, PART, "dfkk", INEXACT, 0, atan2(0, x), carg(x), NULL)
OP(COMPLEX, complex, 2, COMPLEX, "www-", EXACT, 0, 0, 0, NULL)

/* B is the normal distribution up to X, which 1 + erf would lose in the lower tail. */
FUNCTION(GELU, gelu, 1, x * erfc(-x / sqrt(2)) / 2,
         "exp(neg(mul(square(X),H)))/where(lt(square(X),N),H,div(gelu(X),X))/"
         "mul(G,where(A,add(B,mul(mul(mul(mul(X,A),P),Q),H)),gt(X,0)))")
FUNCTION(ERFC, erfc, 1, erfc(x), "neg(mul(G,mul(exp(neg(square(X))),P)))")
/* NOLINTEND(bugprone-branch-clone) */
/* clang-format on */

#undef OP
