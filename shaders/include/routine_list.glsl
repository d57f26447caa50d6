// The table of routines.glsl, which reads it twice. X, Y and Z are the operands in the type at hand.

ADAPTER(hide, x ^ opaque_zero())
ADAPTER(widen_f16, widen_pair(x.x ^ opaque_zero(), F16).x)
ADAPTER(widen_loaded_f16, widen_pair(x.x, F16).x)
ADAPTER(widen_bf16, x.x << 16)
ADAPTER(widen_bool, min(x.x, 1))
ADAPTER(widen_i8, whole_of(x.xy, I8).x)
ADAPTER(widen_u8, x.x)
ADAPTER(widen_i16, whole_of(x.xy, I16).x)
ADAPTER(widen_u16, x.x)
ADAPTER(narrow_i8, x.x & 0xff)
ADAPTER(narrow_u8, x.x & 0xff)
ADAPTER(narrow_i16, x.x & 0xffff)
ADAPTER(narrow_u16, x.x & 0xffff)
// The last word keeps the f32, so that a store can round two at once.
ADAPTER(narrow_f16, uvec4(narrow_one(as_f32(x), F16), 0, 0, x.x))
ADAPTER(narrow_bf16, round_to_narrow(as_f32(x), BF16))

ROUTINE(zero, 0u)
ROUTINE(where, x.x != 0 ? y : z)
ROUTINE(resolve_i64, checked_index(x.xy, y.x, z.xy))
ROUTINE(resolve_u64, checked_index(signed_index(x.xy, U64), y.x, z.xy))
ROUTINE(nextafter_f16, next_narrow(x.x, y.x, 0x7c00))
ROUTINE(nextafter_bf16, next_narrow(x.x, y.x, 0x7f80))

#define FUNCTION_OF_1(name, type) ROUTINE(name##_##type, real_##name(X))
#define FUNCTION_OF_2(name, type) ROUTINE(name##_##type, real_##name(X, Y))
#define PRODUCT_ROUTINES(type, number) \
    ROUTINE(digits_##type, factor(number, false)) \
    ROUTINE(exponent_##type, factor(number, true)) \
    ROUTINE(new_digits_##type, normalized(number, false)) \
    ROUTINE(new_exponent_##type, normalized(number, true)) \
    ROUTINE(scaled_##type, product_value(number, y.xy))
#define SUMS_OF(count, type, quad) \
    ROUTINE_OF_4(sum##count##_##type, sum_of_few(quad(X, Y, Z, W), count, false)) \
    ROUTINE_OF_4(mean##count##_##type, sum_of_few(quad(X, Y, Z, W), count, true))
#define REAL_ROUTINES(type, pair, quad) \
    SUMS_OF(2, type, quad) SUMS_OF(3, type, quad) SUMS_OF(4, type, quad) FUNCTION_OF_1(cube, type) \
    TABLE_FUNCTIONS(type) ROUTINE(rectify_##type, rectified(X)) \
    FUNCTION_OF_2(add, type) FUNCTION_OF_2(sub, type) FUNCTION_OF_2(mul, type) \
    FUNCTION_OF_2(div, type) FUNCTION_OF_2(pow, type) FUNCTION_OF_2(floordiv, type) \
    FUNCTION_OF_2(mod, type) FUNCTION_OF_2(copysign, type) FUNCTION_OF_2(minimum, type) \
    FUNCTION_OF_2(maximum, type) FUNCTION_OF_2(eq, type) FUNCTION_OF_2(lt, type) \
    FUNCTION_OF_2(le, type) FUNCTION_OF_1(neg, type) FUNCTION_OF_1(square, type) \
    FUNCTION_OF_1(reciprocal, type) FUNCTION_OF_1(abs, type) FUNCTION_OF_1(sign, type) \
    FUNCTION_OF_1(floor, type) FUNCTION_OF_1(ceil, type) FUNCTION_OF_1(trunc, type) \
    FUNCTION_OF_1(round, type) FUNCTION_OF_1(exp, type) FUNCTION_OF_1(log, type) \
    FUNCTION_OF_1(sqrt, type) FUNCTION_OF_1(isnan, type) FUNCTION_OF_1(isinf, type) \
    FUNCTION_OF_1(isfinite, type) FUNCTION_OF_1(signbit, type) \
    ROUTINE(ne_##type, !real_eq(X, Y)) \
    ROUTINE(gt_##type, real_lt(Y, X)) \
    ROUTINE(ge_##type, real_le(Y, X)) \
    ROUTINE(clamp_##type, real_minimum(real_maximum(X, Y), Z)) \
    ROUTINE(angle_##type, real_atan2(as_(uvec4(0)), X)) \
    ROUTINE(i8_##type, short_of_##type(x, -128, 127)) \
    ROUTINE(u8_##type, short_of_##type(x, 0, 255)) \
    ROUTINE(i16_##type, short_of_##type(x, -32768, 32767)) \
    ROUTINE(u16_##type, short_of_##type(x, 0, 65535)) \
    ROUTINE(i32_##type, saturated_to_i32(long_of_##type(x, true))) \
    ROUTINE(u32_##type, saturated_to_u32(long_of_##type(x, false))) \
    ROUTINE(i64_##type, long_of_##type(x, true)) \
    ROUTINE(u64_##type, long_of_##type(x, false)) \
    PRODUCT_ROUTINES(type, pair(X, 0)) \
    ROUTINE(sum_##type, plain_sum(X, Y)) \
    ROUTINE(prod_##type, plain_product(X, Y)) \
    ROUTINE(fine_##type, sum_fine(X)) \
    ROUTINE(coarse_##type, sum_coarse(X)) \
    ROUTINE(total_##type, sum_value(X, Y)) \
    ROUTINE(mean_##type, sum_mean(X, Y, Z)) \
    ROUTINE(fine_square_##type, squares_fine(X)) \
    ROUTINE(coarse_square_##type, squares_coarse(X))

#define COMPLEX_OF_1(name, type) ROUTINE(name##_##type, complex_##name(X))
#define COMPLEX_OF_2(name, type) ROUTINE(name##_##type, complex_##name(X, Y))
#define COMPLEX_ROUTINES(type, pair) \
    COMPLEX_OF_2(add, type) COMPLEX_OF_2(sub, type) COMPLEX_OF_2(mul, type) \
    COMPLEX_OF_2(div, type) COMPLEX_OF_2(pow, type) \
    COMPLEX_OF_1(square, type) COMPLEX_OF_1(reciprocal, type) COMPLEX_OF_1(sign, type) \
    COMPLEX_OF_1(exp, type) COMPLEX_OF_1(log, type) COMPLEX_OF_1(sqrt, type) \
    COMPLEX_OF_1(abs, type) COMPLEX_OF_1(angle, type) \
    ROUTINE(neg_##type, pair(real_neg(X.x), real_neg(X.y))) \
    ROUTINE(conj_##type, pair(X.x, real_neg(X.y))) \
    ROUTINE(round_##type, pair(real_round(X.x), real_round(X.y))) \
    ROUTINE(eq_##type, real_eq(X.x, Y.x) && real_eq(X.y, Y.y)) \
    ROUTINE(ne_##type, !(real_eq(X.x, Y.x) && real_eq(X.y, Y.y))) \
    ROUTINE(isnan_##type, real_isnan(X.x) || real_isnan(X.y)) \
    ROUTINE(isinf_##type, real_isinf(X.x) || real_isinf(X.y)) \
    ROUTINE(isfinite_##type, real_isfinite(X.x) && real_isfinite(X.y)) \
    PRODUCT_ROUTINES(type, X) \
    ROUTINE(sum_##type, plain_sum(X, Y)) \
    ROUTINE(prod_##type, fp_plain_product(X, Y)) \
    ROUTINE(fine_##type, pair(sum_fine(X.x), sum_fine(X.y))) \
    ROUTINE(coarse_##type, pair(sum_coarse(X.x), sum_coarse(X.y))) \
    ROUTINE(total_##type, pair(sum_value(X.x, Y.x), sum_value(X.y, Y.y))) \
    ROUTINE(mean_##type, pair(sum_mean(X.x, Y.x, Z.x), sum_mean(X.y, Y.y, Z.x))) \
    ROUTINE(fine_square_##type, plain_sum(squares_fine(X.x), squares_fine(X.y))) \
    ROUTINE(coarse_square_##type, plain_sum(squares_coarse(X.x), squares_coarse(X.y))) \
    ROUTINE(mean_square_##type, squares_mean(X, Y.x, Z.x, false)) \
    ROUTINE(rms_##type, squares_mean(X, Y.x, Z.x, true))

#define BIT_ROUTINES(type) \
    ROUTINE(bitand_##type, X & Y) ROUTINE(bitor_##type, X | Y) ROUTINE(bitxor_##type, X ^ Y) \
    ROUTINE(bitnot_##type, ~X) ROUTINE(eq_##type, X == Y) ROUTINE(ne_##type, X != Y)

#define WORD_ROUTINES(type) \
    BIT_ROUTINES(type) \
    ROUTINE(add_##type, X + Y) ROUTINE(sub_##type, X - Y) ROUTINE(mul_##type, X * Y) \
    ROUTINE(neg_##type, -X) ROUTINE(square_##type, X * X) \
    ROUTINE(lt_##type, X < Y) ROUTINE(le_##type, X <= Y) \
    ROUTINE(gt_##type, X > Y) ROUTINE(ge_##type, X >= Y) \
    ROUTINE(minimum_##type, min(X, Y)) ROUTINE(maximum_##type, max(X, Y)) \
    ROUTINE(clamp_##type, min(max(X, Y), Z)) \
    ROUTINE(shl_##type, y.x < 32 ? x.x << (y.x & 31) : 0)

#define LONG_ROUTINES(type, is_less, divided) \
    BIT_ROUTINES(type) \
    ROUTINE(add_##type, add64(X, Y)) ROUTINE(sub_##type, add64(X, negated64(Y))) \
    ROUTINE(mul_##type, product64(X, Y)) \
    ROUTINE(sum_##type, add64(X, Y)) ROUTINE(prod_##type, product64(X, Y)) \
    ROUTINE(floordiv_##type, divided(X, Y).xy) ROUTINE(mod_##type, divided(X, Y).zw) \
    ROUTINE(neg_##type, negated64(X)) ROUTINE(square_##type, product64(X, X)) \
    ROUTINE(lt_##type, is_less(X, Y)) ROUTINE(le_##type, !is_less(Y, X)) \
    ROUTINE(gt_##type, is_less(Y, X)) ROUTINE(ge_##type, !is_less(X, Y)) \
    ROUTINE(minimum_##type, is_less(Y, X) ? Y : X) ROUTINE(maximum_##type, is_less(X, Y) ? Y : X) \
    ROUTINE(clamp_##type, minimum_##type(maximum_##type(x, y, y), z, z)) \
    ROUTINE(shl_##type, y.y == 0 && y.x < 64 ? shifted_left64(X, y.x) : uvec2(0)) \
    ROUTINE(bool_##type, X != uvec2(0)) ROUTINE(i32_##type, x.x) ROUTINE(u32_##type, x.x)

#define as_ as_f32
REAL_ROUTINES(f32, vec2, vec4)
ROUTINE(gelu_f16, gelu_of_half(X))
ROUTINE(rough_exp_f32, rough_exp(X))
ROUTINE(rough_gelu_f32, rough_gelu(X))
ROUTINE(lone_f32, x.x)
ROUTINE(complex_f32, uvec2(x.x, y.x))
ROUTINE(bool_f32, x.x << 1 != 0)
#undef as_

#define as_ as_c64
COMPLEX_ROUTINES(c64, vec2)
ROUTINE(real_c64, x.x)
ROUTINE(imag_c64, x.y)
ROUTINE(bool_c64, (x.x | x.y) << 1 != 0)
#undef as_

#define as_ as_u32
WORD_ROUTINES(u32)
ROUTINE(quotient_u32, quotient_by_length(X, Y))
ROUTINE(floordiv_u32, divided32(X, Y).x)
ROUTINE(mod_u32, divided32(X, Y).y)
ROUTINE(pow_u32, power64(uvec2(X, 0), uvec2(Y, 0)).x)
ROUTINE(reciprocal_u32, X == 1)
ROUTINE(abs_u32, X)
ROUTINE(sign_u32, X != 0)
ROUTINE(shr_u32, Y < 32 ? X >> (Y & 31) : 0)
ROUTINE(and_u32, X & Y)
ROUTINE(or_u32, X | Y)
ROUTINE(xor_u32, X ^ Y)
ROUTINE(not_u32, X ^ 1)
ROUTINE(bool_u32, X != 0)
ROUTINE(i32_u32, X)
ROUTINE(i64_u32, X)
ROUTINE(u64_u32, X)
ROUTINE(f32_u32, f32_of_halves(float(X >> 16), X))
ROUTINE(f64_u32, f64_bits_of_i64(uvec2(X, 0)))
#undef as_

#define as_ as_i32
WORD_ROUTINES(i32)
ROUTINE(floordiv_i32, divided_signed32(X, Y).x)
ROUTINE(mod_i32, divided_signed32(X, Y).y)
ROUTINE(pow_i32, power_signed64(extended64(x.x), extended64(y.x)).x)
ROUTINE(reciprocal_i32, X == 1 || X == -1 ? X : 0)
ROUTINE(abs_i32, X < 0 ? -x.x : x.x)
ROUTINE(sign_i32, sign(X))
ROUTINE(shr_i32, X >> min(y.x, 31))
ROUTINE(bool_i32, X != 0)
ROUTINE(u32_i32, X)
ROUTINE(i64_i32, extended64(x.x))
ROUTINE(u64_i32, extended64(x.x))
ROUTINE(f32_i32, f32_of_halves(float(X >> 16), x.x))
ROUTINE(f64_i32, f64_bits_of_i64(extended64(x.x)))
#undef as_

#define as_ as_long
LONG_ROUTINES(i64, is_less64, divided_signed64)
ROUTINE(pow_i64, power_signed64(X, Y))
ROUTINE(reciprocal_i64, magnitude64(X) == uvec2(1, 0) ? X : uvec2(0))
ROUTINE(abs_i64, magnitude64(X))
ROUTINE(sign_i64, extended64(is_negative64(X) ? ~0u : min(x.x | x.y, 1)))
ROUTINE(shr_i64, shifted_right64(X ^ uint(int(x.y) >> 31), y.y == 0 ? min(y.x, 63) : 63) ^
                     uint(int(x.y) >> 31))
ROUTINE(u64_i64, X)
ROUTINE(f32_i64, f32_bits_of_i64(X))
ROUTINE(f64_i64, f64_bits_of_i64(X))

LONG_ROUTINES(u64, is_below64, divided64)
ROUTINE(pow_u64, power64(X, Y))
ROUTINE(reciprocal_u64, X == uvec2(1, 0))
ROUTINE(abs_u64, X)
ROUTINE(sign_u64, X != uvec2(0))
ROUTINE(shr_u64, y.y == 0 && y.x < 64 ? shifted_right64(X, y.x) : uvec2(0))
ROUTINE(i64_u64, X)
ROUTINE(f32_u64, float_bits_of_integer(X, false, 24, 127).x)
ROUTINE(f64_u64, float_bits_of_integer(X, false, 53, 1023))
#undef as_

#if ELEMENT_BITS == 64
#define as_ as_f64
REAL_ROUTINES(f64, dvec2, dvec4)
ROUTINE(lone_f64, x.xy)
ROUTINE(complex_f64, uvec4(x.xy, y.xy))
ROUTINE(bool_f64, (x.x | x.y << 1) != 0)
ROUTINE(f32_f64, real_narrow(X))
ROUTINE(odd_f32_f64, odd_f32_bits_of_f64(X))
ROUTINE(f64_f32, real_widen(as_f32(x)))
#undef as_

#define as_ as_c128
COMPLEX_ROUTINES(c128, dvec2)
ROUTINE(real_c128, x.xy)
ROUTINE(imag_c128, x.zw)
ROUTINE(bool_c128, (x.x | x.z | (x.y | x.w) << 1) != 0)
ROUTINE(c64_c128, vec2(real_narrow(X.x), real_narrow(X.y)))
ROUTINE(c128_c64, dvec2(real_widen(as_c64(x).x), real_widen(as_c64(x).y)))
#undef as_
#endif
