// A reduction's partial results: making them of elements, combining them, and finishing them.
// The shader declares OPERATION, TYPE and FIRST_PASS.
//
// A partial sum or product is a value of TYPE. Extremes are found among integer keys, because
// drivers may assume that there are no NaNs and flush denormals. The wanted end has the largest key,
// and NaN beats all. A key is a signed word, followed by a low word if TYPE has two, and then by the
// index. Where indices matter, the two zeros tie.

// As vkern_reduction.
const uint SUM = 0, PROD = 1, MAX = 2, MIN = 3, MEAN = 4, ARGMAX = 5, ARGMIN = 6, ANY = 9, ALL = 10;

const bool INDEXED = OPERATION == ARGMAX || OPERATION == ARGMIN;
const bool SEEKS_LEAST = OPERATION == MIN || OPERATION == ARGMIN || OPERATION == ALL;
const bool COMPARES = OPERATION != SUM && OPERATION != MEAN && OPERATION != PROD;
const bool TWO_WORDS = TYPE == F64 || TYPE == I64, FLOATING = TYPE == F32 || TYPE == F64;
const uint INDEX_AT = TWO_WORDS ? 2 : 1, SIGN = 0x80000000u, LOW_BITS = TWO_WORDS ? ~0u : 0;

// The host links these to routines.
uvec4 widen_element(const uvec4 x) { return x; }
uvec4 cast_element(const uvec4 x, const uvec4 y, const uvec4 z) { return x; }
uvec4 accumulate(const uvec4 x, const uvec4 y, const uvec4 z) { return x; }
uvec4 divide_total(const uvec4 x, const uvec4 y, const uvec4 z) { return x; }
uvec4 narrow_total(const uvec4 x) { return x; }

uvec4 identity() {
    uvec4 partial = uvec4(0);
    if (COMPARES) partial.x = SIGN, partial[INDEX_AT] = ~0u;
    if (OPERATION == PROD && (TYPE == F64 || TYPE == C128)) partial.y = 0x3ff00000u;
    else if (OPERATION == PROD) partial.x = TYPE == I64 ? 1 : 0x3f800000u;
    return partial;
}

// Between the bits of a number and its key, high word first. It is its own inverse.
uvec2 in_order(uvec2 words) {
    if (TYPE == U32) words.x ^= SIGN;
    if (FLOATING) words ^= uint(int(words.x) >> 31) & uvec2(~SIGN, LOW_BITS);
    return words;
}

uvec2 turned(const uvec2 key) {
    return SEEKS_LEAST ? key ^ uvec2(~0u, LOW_BITS) : key;
}

uvec2 key_of(const uvec4 value) {
    uvec2 words = TWO_WORDS ? value.yx : uvec2(value.x, 0);
    const uint size = words.x & ~SIGN | min(words.y, 1);
    if (FLOATING && INDEXED && size == 0) words.x = 0;
    const bool is_nan = FLOATING && size > (TWO_WORDS ? 0x7ff00000u : 0x7f800000u);
    return is_nan ? uvec2(~SIGN, 0) : turned(in_order(words));
}

// After the first pass, an element is a partial result already.
uvec4 partial_of(const uvec4 element, const uint index) {
    uvec4 partial = element;
    if (FIRST_PASS) partial = cast_element(widen_element(element), element, element);
    if (FIRST_PASS && COMPARES) partial = uvec4(key_of(partial), 0, 0);
    if (INDEXED) partial[INDEX_AT] += index;
    return partial;
}

// `a_is_earlier` says that all of a's indices come before b's.
uvec4 combined(const uvec4 a, const uvec4 b, const bool a_is_earlier) {
    if (!COMPARES) return accumulate(a, b, b);
    if (!TWO_WORDS && !INDEXED) return uvec4(max(int(a.x), int(b.x)), 0, 0, 0);
    bool takes_b = INDEXED && !a_is_earlier && b[INDEX_AT] < a[INDEX_AT];
    if (TWO_WORDS) takes_b = a.y == b.y ? takes_b : b.y > a.y;
    takes_b = a.x == b.x ? takes_b : int(b.x) > int(a.x);
    return takes_b ? b : a;
}

uvec4 result_of(const uvec4 total, const uvec4 divisor) {
    if (INDEXED) return uvec4(total[INDEX_AT], 0, 0, 0);
    if (!COMPARES) return narrow_total(divide_total(total, divisor, divisor));
    const uvec2 words = in_order(turned(total.xy));
    return narrow_total(TWO_WORDS ? uvec4(words.yx, 0, 0) : uvec4(words.x, 0, 0, 0));
}
