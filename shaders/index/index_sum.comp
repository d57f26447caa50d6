// One level of scatter-add: sums the runs of equal keys, which are sorted indices. The operands are
// the table, the carries that this level makes, and the values.
//
// An invocation takes one unit of CHUNK neighbouring values in the keys' order. A run that lies
// within them is added to the table. The runs that cross their two ends become two carries, which
// are the values of the next level. So the table gets one sum for each index, and that comes from a
// tree whose shape depends on the indices alone. A key of table_length stands for no value.
//
// Builds: 32 64
#version 450
#include "index_grid.glsl"
#include "math/all.glsl"
#include "narrow.glsl"

layout(constant_id = 4) const uint TYPE = F32;  // not complex
// Then the values are elements, and `order` holds their positions. Otherwise they are carries.
layout(constant_id = 5) const bool IS_FIRST_LEVEL = true;

const uint CHUNK = 32;  // as in lib/kernels/index/sums.c
const bool IS_WHOLE = TYPE_IS_WHOLE(TYPE);

// The sums of a unit's elements. Floating ones are taken twice: see math/accumulation.glsl.
struct Sums {
    uvec4 fine, coarse;
};

#if ELEMENT_BITS == 64
#define reals dvec2
#define EACH(function, a) reals(function(a.x), function(a.y))
#define EACH_PAIR(function, a, b) reals(function(a.x, b.x), function(a.y, b.y))
reals reals_of(uvec4 bits) { return reals(packDouble2x32(bits.xy), packDouble2x32(bits.zw)); }
uvec4 bits_of(reals x) { return uvec4(unpackDouble2x32(x.x), unpackDouble2x32(x.y)); }
#else
#define reals vec4
#define EACH(function, a) reals(function(a.x), function(a.y), function(a.z), function(a.w))
#define EACH_PAIR(function, a, b) \
    reals(function(a.x, b.x), function(a.y, b.y), function(a.z, b.z), function(a.w, b.w))
#define reals_of uintBitsToFloat
#define bits_of floatBitsToUint
#endif

// Sums travel as the bits of their type, or of f32 for the 16-bit floats.
uvec4 widened(uvec4 unit) {
    if (TYPE != F16 && TYPE != BF16) return unit;
    return floatBitsToUint(vec4(widen_pair(unit.x, TYPE), widen_pair(unit.y, TYPE)));
}

uvec4 narrowed(uvec4 sums) {
    if (TYPE != F16 && TYPE != BF16) return sums;
    const vec4 values = uintBitsToFloat(sums);
    return uvec4(narrow_pair(values.xy, TYPE), narrow_pair(values.zw, TYPE), 0, 0);
}

Sums sums_of(uvec4 unit) {
    if (IS_WHOLE) return Sums(unit, uvec4(0));
    const reals x = reals_of(widened(unit));
    return Sums(bits_of(EACH(sum_fine, x)), bits_of(EACH(sum_coarse, x)));
}

uvec4 unit_of(Sums sums) {
    if (IS_WHOLE) return sums.fine;
    const reals fine = reals_of(sums.fine), coarse = reals_of(sums.coarse);
    return narrowed(bits_of(EACH_PAIR(sum_value, fine, coarse)));
}

uvec4 added(uvec4 a, uvec4 b) {
    if (TYPE == BOOL) return a | b;
    if (TYPE_IS_LONG(TYPE)) return uvec4(add64(a.xy, b.xy), add64(a.zw, b.zw));
    // Narrow integers stay packed. Their top bits are added apart, so that none carries into the next.
    const uint tops = TYPE_SIZE(TYPE) == 0 ? 0x80808080u : TYPE_SIZE(TYPE) == 1 ? 0x80008000u : 0;
    if (IS_WHOLE) return (a & ~tops) + (b & ~tops) ^ (a ^ b) & tops;
    precise reals sum = reals_of(a) + reals_of(b);
    return bits_of(sum);
}

Sums added(Sums a, Sums b) {
    return Sums(added(a.fine, b.fine), added(a.coarse, b.coarse));
}

// For reals it is -0, which leaves either zero as it is.
Sums empty_sum() {
    const uint high = IS_WHOLE ? 0 : FP_SIGN, low = TYPE == F64 ? 0 : high;
    return Sums(uvec4(low, high, low, high), uvec4(low, high, low, high));
}

// The place before the first has wrapped around, so one comparison rejects both ends.
uint key_at(uint at) {
    return at < push.cut_length ? load_word(push.indices, int(at)) : push.table_length;
}

// A carry takes two elements of 16 bytes.
void store_carry(Place place, int side, uint key, Sums sum) {
    const int carry = 2 * place.along + side;
    if (place.offsets.y == 0) store_word(push.side_outputs[0], carry, key);
    if (key >= push.table_length) return;
    const uvec2 address =
        address_of(push.side_outputs[1], place.offsets.y + carry * axis_facts(AXIS).y, 5);
    store_element(address, 0, 4, sum.fine);
    if (!IS_WHOLE) store_element(address, 1, 4, sum.coarse);
}

// At the first level, the unit itself stands in `fine`.
Sums load_value(int offset) {
    if (IS_FIRST_LEVEL) return Sums(load_element(push.from, offset, SIZE), uvec4(0));
    const uvec2 address = address_of(push.from, offset, 5);
    return Sums(load_element(address, 0, 4), IS_WHOLE ? uvec4(0) : load_element(address, 1, 4));
}

void main() {
    const uint invocation = group_index() * WORKGROUP + gl_LocalInvocationID.x;
    if (invocation >= push.invocations) return;
    const Place place = locate(invocation);
    const ivec4 steps = axis_facts(AXIS);
    const uint none = push.table_length;
    const uint first = place.along * CHUNK, end = min(first + CHUNK, push.cut_length);
    const uint key_before = key_at(first - 1);

    Sums sum = empty_sum(), head_sum = empty_sum();
    // Four at a time, so that their loads overlap. The keys' memory is padded.
    for (uint at = first; at < end; at += 4) {
        uvec4 positions = at + uvec4(0, 1, 2, 3);
        const uvec4 keys =
            mix(uvec4(none), load_words(push.indices, int(at), 4), lessThan(positions, uvec4(end)));
        const uvec4 next_keys = uvec4(keys.yzw, key_at(at + 4));
        if (IS_FIRST_LEVEL) positions = load_words(push.order, int(at), 4);

        Sums values[4];
        uvec4 old[4];
        [[unroll]] for (uint i = 0; i < 4; i++) {
            values[i] = empty_sum(), old[i] = uvec4(0);
            if (keys[i] == none) continue;
            values[i] = load_value(place.offsets.z + int(positions[i]) * steps.z);
            if (keys[i] != next_keys[i])
                old[i] = load_element(push.to, place.offsets.x + int(keys[i]) * steps.x, SIZE);
        }
        [[unroll]] for (uint i = 0; i < 4; i++) {
            if (keys[i] == none) continue;
            if (IS_FIRST_LEVEL) values[i] = sums_of(values[i].fine);
            sum = added(sum, values[i]);
            if (keys[i] == next_keys[i]) continue;
            if (keys[i] == key_before) head_sum = sum;
            else
                store_element(push.to, place.offsets.x + int(keys[i]) * steps.x, SIZE,
                              unit_of(added(sums_of(old[i]), sum)));
            sum = empty_sum();
        }
    }
    if (push.cut_length <= CHUNK) return;
    const uint key_after = key_at(end);
    store_carry(place, 0, key_at(first) == key_before ? key_before : none, head_sum);
    store_carry(place, 1, key_at(end - 1) == key_after ? key_after : none, sum);
}
