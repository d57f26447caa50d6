// A reduction's partial results: making them of elements, combining them, and finishing them.
// reductions.glsl defines OPERATION, TYPE and the routines.
//
// A floating sum or product has a second part, which extends its range: see math/accumulation.glsl.
// Extremes are found among integer keys, because drivers may assume that there are no NaNs and flush
// denormals. The wanted end has the largest key, and NaN beats all. A key is a signed word, followed
// by a low word if TYPE has two, and then by the index. Where indices matter, the two zeros tie.

// As vkern_reduction.
const uint SUM = 0, PROD = 1, MAX = 2, MIN = 3, ARGMAX = 5, ARGMIN = 6, ANY = 9, ALL = 10;

#define INDEXED (OPERATION == ARGMAX || OPERATION == ARGMIN)
#define SEEKS_LEAST (OPERATION == MIN || OPERATION == ARGMIN || OPERATION == ALL)
#define COMPARES (INDEXED || SEEKS_LEAST || OPERATION == MAX || OPERATION == ANY)
#define TWO_WORDS (TYPE_IS_LONG(TYPE) || TYPE == F64)
#define FLOATING (TYPE == F32 || TYPE == F64)
#define INDEX_AT (TWO_WORDS ? 2u : 1u)
#define LOW_BITS (TWO_WORDS ? ~0u : 0u)
const uint SIGN = 0x80000000u;

struct Partial {
    uvec4 first, second;
};

Partial identity() {
    uvec4 first = uvec4(0);
    if (COMPARES) first.x = SIGN, first[INDEX_AT] = ~0u;
    if (OPERATION == PROD && (TYPE == F64 || TYPE == C128)) first.y = 0x3ff00000u;
    else if (OPERATION == PROD) first.x = TYPE_IS_LONG(TYPE) ? 1 : 0x3f800000u;
    return Partial(first, uvec4(0));
}

// Between the bits of a number and its key, high word first. It is its own inverse.
uvec2 in_order(uvec2 words) {
    if (TYPE_IS_UNSIGNED(TYPE)) words.x ^= SIGN;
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

// An element in TYPE, or its key.
uvec4 term_of(const uvec4 element) {
    const uvec4 x = cast_element(widen_element(element), element, element);
    return COMPARES ? uvec4(key_of(x), 0, 0) : x;
}

Partial partial_of(const uvec4 term) {
    return Partial(make_first(term, term, term), make_second(term, term, term));
}

// `a_is_earlier` says that all of a's indices come before b's.
uvec4 extreme_of(const uvec4 a, const uvec4 b, const bool a_is_earlier) {
    if (!TWO_WORDS && !INDEXED) return uvec4(max(int(a.x), int(b.x)), 0, 0, 0);
    bool takes_b = INDEXED && !a_is_earlier && b[INDEX_AT] < a[INDEX_AT];
    if (TWO_WORDS) takes_b = a.y == b.y ? takes_b : b.y > a.y;
    takes_b = a.x == b.x ? takes_b : int(b.x) > int(a.x);
    return takes_b ? b : a;
}

Partial combined(const Partial a, const Partial b, const bool a_is_earlier) {
    if (COMPARES) return Partial(extreme_of(a.first, b.first, a_is_earlier), uvec4(0));
    return Partial(join_firsts(a.first, b.first, b.first),
                   join_seconds(a.second, b.second, b.second));
}

// As `combined`, and brings a product's digits near 1 again.
Partial accumulated(const Partial a, const Partial b) {
    const Partial both = combined(a, b, false);
    if (OPERATION != PROD) return both;
    const uvec4 x = both.first;
    return Partial(new_digits(x, x, x), join_seconds(both.second, new_exponent(x, x, x), x));
}

uvec4 result_of(const Partial total, const uvec4 count) {
    if (INDEXED) return uvec4(total.first[INDEX_AT], 0, 0, 0);
    if (!COMPARES) return narrow_total(finish_total(total.first, total.second, count));
    const uvec2 words = in_order(turned(total.first.xy));
    return narrow_total(TWO_WORDS ? uvec4(words.yx, 0, 0) : uvec4(words.x, 0, 0, 0));
}
