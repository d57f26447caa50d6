// The reductions of a loop nest. Each invocation combines the elements of a round pairwise, and adds
// that to its total. Every 16 rounds, the total goes into a second one. At the end, the lanes of a
// row join theirs. So no chain of additions is longer than 16.

layout(constant_id = 9) const uint REDUCTIONS = 1;

// The one at hand, by the place of its entry in the program.
uint entry;
#define OPERATION program_word(entry)
#define TYPE program_word(entry + 1)
#define FIRST_WORDS program_word(entry + 2)
#define SECOND_WORDS program_word(entry + 3)
#define TAKES_PARTIALS (program_word(entry + 4) != 0)
#define FITS_A_WORD (program_word(entry + 5) != 0)  // a round's sum of narrow integers

uvec4 hook(const uint number, const uvec4 x, const uvec4 y, const uvec4 z, const uvec4 otherwise) {
    if (program_word(entry + 6 + number) == 0) return otherwise;
    return call_named(program_word(entry + 6 + number), x, y, z, z);
}

uvec4 widen_element(const uvec4 x) { return hook(0, x, x, x, x); }
uvec4 cast_element(const uvec4 x, const uvec4 y, const uvec4 z) { return hook(1, x, y, z, x); }
uvec4 make_first(const uvec4 x, const uvec4 y, const uvec4 z) { return hook(2, x, y, z, x); }
uvec4 make_second(const uvec4 x, const uvec4 y, const uvec4 z) { return hook(3, x, y, z, uvec4(0)); }
uvec4 join_firsts(const uvec4 x, const uvec4 y, const uvec4 z) { return hook(4, x, y, z, x); }
uvec4 join_seconds(const uvec4 x, const uvec4 y, const uvec4 z) { return hook(5, x, y, z, x); }
uvec4 new_digits(const uvec4 x, const uvec4 y, const uvec4 z) { return hook(6, x, y, z, x); }
uvec4 new_exponent(const uvec4 x, const uvec4 y, const uvec4 z) { return hook(7, x, y, z, uvec4(0)); }
uvec4 finish_total(const uvec4 x, const uvec4 y, const uvec4 z) { return hook(8, x, y, z, x); }
uvec4 narrow_total(const uvec4 x) { return hook(9, x, x, x, x); }

#include "partials.glsl"

// A unit lies along a row, or else across so many rows.
const uint ACROSS = IS_ALONG ? 1 : VECTOR, ALONG = VECTOR / ACROSS;

Partial totals[REDUCTIONS * ACROSS], earlier[REDUCTIONS * ACROSS];

// Turns to the reduction of a REDUCE or a RESULT, and gives the place of its first total.
uint take_reduction(const uint at) {
    entry = DETAIL(at, 1);
    return DETAIL(at, 0) * ACROSS;
}

// Debian 12's glslc cannot choose between two structs by ?:.
Partial chosen(const bool takes_first, const Partial a, const Partial b) {
    return Partial(takes_first ? a.first : b.first, takes_first ? a.second : b.second);
}

// Plain terms are f32 numbers that add up as they are.
Partial joined(const Partial a, const Partial b, const bool are_plain) {
    if (are_plain) return Partial(packed(plain_sum(as_f32(a.first), as_f32(b.first))), uvec4(0));
    return combined(a, b, !TAKES_PARTIALS);
}

// Its operands are the element, how many of the unit exist, and the index or the second part.
Partial term_at(const uint at, const uint n, const bool is_plain) {
    if (TAKES_PARTIALS) return Partial(operand(at, 0, n), operand(at, 2, n));
    uvec4 term = term_of(operand(at, 0, n));
    if (INDEXED) term[INDEX_AT] = operand(at, 2, n).x;
    if (is_plain) return Partial(term, uvec4(0));
    return partial_of(term);
}

// A loop of several rounds leaves one that is not full to the careful sum.
uint left_of(const uint at, const uint first, const bool is_plain) {
    return is_plain && LEVELS > 0 && HAS(at, SPECULATES) ? VECTOR : operand(at, 1, first).x;
}

Partial of_unit(const uint at, const uint first, const bool is_plain) {
    const uint left = left_of(at, first, is_plain);
    Partial terms[4];
    for (uint i = 0; i < ALONG; i++) {
        terms[i] = term_at(at, first + i, is_plain);
        if (i > 0 && HAS(at, MAY_BE_PARTIAL)) terms[i] = chosen(i < left, terms[i], identity());
    }
    for (uint gap = 1; gap < ALONG; gap *= 2)
        for (uint i = 0; i < ALONG; i += 2 * gap) terms[i] = joined(terms[i], terms[i + gap], is_plain);
    return chosen(left > 0, terms[0], identity());
}

Partial of_slots(const uint at, const uint row, const bool is_plain) {
    Partial units[UNROLL];
    for (uint slot = 0; slot < UNROLL; slot++) units[slot] = of_unit(at, slot * VECTOR + row, is_plain);
    for (uint gap = 1; gap < UNROLL; gap *= 2)
        for (uint slot = 0; slot + gap < UNROLL; slot += 2 * gap)
            units[slot] = joined(units[slot], units[slot + gap], is_plain);
    return units[0];
}

// While a plain sum's fine part is finite, its coarse one follows from that, and is not kept.
#define IS_PLAIN_SUM(at) (!COMPARES && HAS(at, IS_IN_RANGE | SPECULATES))

Partial whole_total(const uint at, const uint i) {
    if (!IS_PLAIN_SUM(at) || LEVELS == 0) return totals[i];
    const float fine = as_f32(totals[i].first);
    const bool follows = !HAS(at, SPECULATES) || real_isfinite(fine);
    return Partial(totals[i].first, follows ? packed(sum_coarse_of_fine(fine)) : totals[i].second);
}

Partial with_round(const uint at, const uint i, const Partial of_round) {
    if (LEVELS == 0 && OPERATION != PROD) return of_round;
    return accumulated(whole_total(at, i), of_round);
}

Partial careful_total(const uint at, const uint first, const uint row) {
    Partial all = of_slots(at, row, false);
    // So the compiler drops the high words. With them, the additions are slower than memory.
    if (FITS_A_WORD) all.first.xy = extended64(all.first.x);
    if (OPERATION == PROD && SECOND_WORDS > 0 && !TAKES_PARTIALS) all.second.xy = extended64(all.second.x);
    return with_round(at, first + row, all);
}

// It serves if it is finite, and so large that flushed terms are far below its last place.
Partial plain_total(const uint at, const uint first, const uint row, out bool serves) {
    const uvec4 sum = of_slots(at, row, true).first;
    float fine = sum_fine_of_normal(as_f32(sum));
    if (LEVELS > 0) fine = plain_sum(as_f32(totals[first + row].first), fine);
    const float judged = LEVELS > 0 ? fine : as_f32(sum);
    const bool fits = KEEPS_SUBNORMALS ? real_isfinite(judged) : fp_is_within(judged, LEVELS > 0 ? -56 : -80, 128);
    const bool is_full = operand(at, 1, HELD - VECTOR).x >= ALONG, is_empty = operand(at, 1, 0).x == 0;
    serves = !HAS(at, SPECULATES) || (LEVELS > 0 ? fits && is_full : fits || is_empty);
    return Partial(packed(fine), LEVELS > 0 ? totals[first + row].second : make_second(sum, sum, sum));
}

// Comparing numbers takes fewer instructions than making keys of them. It serves if their sum shows
// no NaN, and if the extreme is none that a device could take for another zero.
Partial plain_extreme(const uint at, const uint first, const uint row, out bool serves) {
    float best = as_f32(operand(at, 0, row)), sum = best;
    uint index = operand(at, 2, row).x;
    for (uint i = 1; i < UNROLL * ALONG; i++) {
        const uint n = i / ALONG * VECTOR + i % ALONG + row;
        const float x = as_f32(operand(at, 0, n));
        const bool exists = operand(at, 1, n).x > (HAS(at, MAY_BE_PARTIAL) ? i % ALONG : 0);
        const bool is_beyond = SEEKS_LEAST ? x < best : x > best, takes = exists && is_beyond;
        const uint own = operand(at, 2, n).x;
        best = takes ? x : best, index = takes ? own : index;
        sum = plain_sum(sum, x);
    }
    const uint zero = opaque_zero();
    const uvec4 bits = packed(best) ^ uvec4(zero, 0, 0, 0);
    const bool is_nan = real_isnan(uintBitsToFloat(floatBitsToUint(sum) ^ zero));
    const bool is_tiny = fp_is_under(as_f32(bits), -126);
    serves = !is_nan && !is_tiny;
    const Partial found = Partial(uvec4(turned(in_order(bits.xy)).x, INDEXED ? index : 0, 0, 0), uvec4(0));
    return with_round(at, first + row, chosen(operand(at, 1, 0).x > 0, found, identity()));
}

void add_round(const uint at) {
    const uint first = take_reduction(at);
    const bool tries_plainly = HAS(at, IS_IN_RANGE | SPECULATES);
    bool is_in_doubt = !tries_plainly;
    Partial made[4];
    for (uint row = 0; row < ACROSS && tries_plainly; row++) {
        bool serves;
        if (COMPARES) made[row] = plain_extreme(at, first, row, serves);
        else made[row] = plain_total(at, first, row, serves);
        is_in_doubt = is_in_doubt || !serves;
    }
    [[dont_flatten]] if (is_in_doubt)
        for (uint row = 0; row < ACROSS; row++) made[row] = careful_total(at, first, row);
    for (uint row = 0; row < ACROSS; row++) totals[first + row] = made[row];
}

void begin_reduction(const uint at) {
    const uint first = take_reduction(at);
    for (uint i = first; i < first + ACROSS; i++) totals[i] = earlier[i] = identity();
}

// Only floating sums and products round.
void set_aside(const uint at) {
    const uint first = take_reduction(at);
    for (uint i = first; i < first + ACROSS && SECOND_WORDS > 0; i++) {
        earlier[i] = accumulated(earlier[i], whole_total(at, i));
        totals[i] = identity();
    }
}

void end_reduction(const uint at) {
    const uint first = take_reduction(at);
    for (uint i = first; i < first + ACROSS && SECOND_WORDS > 0; i++) {
        totals[i] = whole_total(at, i);
        if (LEVELS == 2) totals[i] = accumulated(earlier[i], totals[i]);
    }
}

const uint LANE_SPACING = IS_ALONG ? 1 : WORKGROUP / LANES;

bool has_shared = HOOK != 0;  // An earlier call may have.
#define SHARED(row, word, invocation) \
    shared_words[((row) * (FIRST_WORDS + SECOND_WORDS) + (word)) * WORKGROUP + (invocation)]

Partial shuffled(const Partial own, const uint apart) {
    Partial other = Partial(uvec4(0), uvec4(0));
    for (uint i = 0; i < FIRST_WORDS; i++) other.first[i] = subgroupShuffleXor(own.first[i], apart);
    for (uint i = 0; i < SECOND_WORDS; i++) other.second[i] = subgroupShuffleXor(own.second[i], apart);
    return other;
}

void share(const uint row, const Partial own) {
    for (uint i = 0; i < FIRST_WORDS; i++) SHARED(row, i, own_index()) = own.first[i];
    for (uint i = 0; i < SECOND_WORDS; i++) SHARED(row, FIRST_WORDS + i, own_index()) = own.second[i];
}

Partial shared_by(const uint row, const uint invocation) {
    Partial other = Partial(uvec4(0), uvec4(0));
    for (uint i = 0; i < FIRST_WORDS; i++) other.first[i] = SHARED(row, i, invocation);
    for (uint i = 0; i < SECOND_WORDS; i++) other.second[i] = SHARED(row, FIRST_WORDS + i, invocation);
    return other;
}

// Joins up to eight lanes that lie `span` apart.
void join_through_memory(const uint first, const uint span, const bool is_wanted) {
    const uint count = min(LANES / span, 8), apart = span * LANE_SPACING;
    if (has_shared) barrier();
    has_shared = true;
    for (uint row = 0; row < ACROSS; row++) share(row, totals[first + row]);
    barrier();
    const uint leader = own_index() & ~((count - 1) * apart);
    if (is_wanted)
        for (uint row = 0; row < ACROSS; row++) {
            Partial lanes[8];
            for (uint i = 0; i < count; i++) lanes[i] = shared_by(row, leader + i * apart);
            for (uint gap = 1; gap < count; gap *= 2)
                for (uint i = 0; i < count; i += 2 * gap) lanes[i] = accumulated(lanes[i], lanes[i + gap]);
            totals[first + row] = lanes[0];
        }
}

// Lane 0 gets the result, and with `for_all` the others get the same bits.
void join_lanes(const uint at, const uint lane, const bool for_all) {
    const uint first = take_reduction(at);
    uint span = 1;
    for (; span < LANES && span * LANE_SPACING < SHUFFLING_LANES; span *= 2)
        for (uint i = first; i < first + ACROSS; i++)
            totals[i] = accumulated(totals[i], shuffled(totals[i], span * LANE_SPACING));
    for (; span < LANES; span *= 8) join_through_memory(first, span, for_all || lane % (8 * span) == 0);
}

// The third detail asks for the finished result, for the first part, or for the second.
uvec4 result_at(const uint at, const uint n) {
    const Partial total = totals[take_reduction(at) + n];
    if (DETAIL(at, 2) == 0) return result_of(total, operand(at, 0, n));
    return DETAIL(at, 2) == 1 ? total.first : total.second;
}
