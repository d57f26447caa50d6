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
#include "narrow.glsl"

layout(constant_id = 4) const uint TYPE = F32;  // not complex
// Then the values are elements, and `order` holds their positions. Otherwise they are carries.
layout(constant_id = 5) const bool IS_FIRST_LEVEL = true;

const uint CHUNK = 32;  // as in lib/ops/index/sums.c
const uint CARRY_SIZE = 4;

// Sums travel as the bits of their type, or of f32 for the 16-bit ones.
uvec4 widened(uvec4 unit) {
    if (TYPE == F16) return floatBitsToUint(vec4(unpackHalf2x16(unit.x), unpackHalf2x16(unit.y)));
    if (TYPE == BF16) return unit.xxyy << uvec4(16, 0, 16, 0) & 0xffff0000u;
    return unit;
}

uint narrowed_pair(uvec2 sums) {
    const vec2 pair = uintBitsToFloat(sums);
    return round_to_narrow(pair.x, TYPE) | round_to_narrow(pair.y, TYPE) << 16;
}

uvec4 narrowed(uvec4 sums) {
    if (TYPE != F16 && TYPE != BF16) return sums;
    return uvec4(narrowed_pair(sums.xy), narrowed_pair(sums.zw), 0, 0);
}

uvec4 added(uvec4 a, uvec4 b) {
#if ELEMENT_BITS == 64
    precise dvec2 sum = dvec2(packDouble2x32(a.xy), packDouble2x32(a.zw)) +
                        dvec2(packDouble2x32(b.xy), packDouble2x32(b.zw));
    return uvec4(unpackDouble2x32(sum.x), unpackDouble2x32(sum.y));
#else
    if (TYPE == BOOL) return a | b;
    if (TYPE == I32 || TYPE == U32) return a + b;
    if (TYPE == I64) return uvec4(add64(a.xy, b.xy), add64(a.zw, b.zw));
    precise vec4 sum = uintBitsToFloat(a) + uintBitsToFloat(b);
    return floatBitsToUint(sum);
#endif
}

// For reals it is -0, which leaves either zero as it is.
uvec4 empty_sum() {
    const uint high = TYPE == BOOL || TYPE == I32 || TYPE == U32 || TYPE == I64 ? 0 : 0x80000000u;
    const uint low = TYPE == F64 ? 0 : high;
    return uvec4(low, high, low, high);
}

// The place before the first has wrapped around, so one comparison rejects both ends.
uint key_at(uint at) {
    return at < push.cut_length ? load_word(push.indices, int(at)) : push.table_length;
}

void store_carry(Place place, int side, uint key, uvec4 sum) {
    const int carry = 2 * place.along + side;
    if (place.offsets.y == 0) store_word(push.side_outputs[0], carry, key);
    if (key < push.table_length)
        store_element(push.side_outputs[1], place.offsets.y + carry * axis_facts(AXIS).y, CARRY_SIZE,
                      sum);
}

void main() {
    const uint invocation = group_index() * WORKGROUP + gl_LocalInvocationID.x;
    if (invocation >= push.invocations) return;
    const Place place = locate(invocation);
    const ivec4 steps = axis_facts(AXIS);
    const uint none = push.table_length;
    const uint first = place.along * CHUNK, end = min(first + CHUNK, push.cut_length);
    const uint key_before = key_at(first - 1);

    uvec4 sum = empty_sum(), head_sum = empty_sum();
    // Four at a time, so that their loads overlap. The keys' memory is padded.
    for (uint at = first; at < end; at += 4) {
        uvec4 positions = at + uvec4(0, 1, 2, 3);
        const uvec4 keys =
            mix(uvec4(none), load_words(push.indices, int(at), 4), lessThan(positions, uvec4(end)));
        const uvec4 next_keys = uvec4(keys.yzw, key_at(at + 4));
        if (IS_FIRST_LEVEL) positions = load_words(push.order, int(at), 4);

        uvec4 values[4], old[4];
        [[unroll]] for (uint i = 0; i < 4; i++) {
            values[i] = old[i] = uvec4(0);
            if (keys[i] == none) continue;
            values[i] = load_element(push.from, place.offsets.z + int(positions[i]) * steps.z,
                                     IS_FIRST_LEVEL ? SIZE : CARRY_SIZE);
            if (keys[i] != next_keys[i])
                old[i] = load_element(push.to, place.offsets.x + int(keys[i]) * steps.x, SIZE);
        }
        [[unroll]] for (uint i = 0; i < 4; i++) {
            if (keys[i] == none) continue;
            if (IS_FIRST_LEVEL) values[i] = widened(values[i]);
            sum = added(sum, values[i]);
            if (keys[i] == next_keys[i]) continue;
            if (keys[i] == key_before) head_sum = sum;
            else
                store_element(push.to, place.offsets.x + int(keys[i]) * steps.x, SIZE,
                              narrowed(added(widened(old[i]), sum)));
            sum = empty_sum();
        }
    }
    if (push.cut_length <= CHUNK) return;
    const uint key_after = key_at(end);
    store_carry(place, 0, key_at(first) == key_before ? key_before : none, head_sum);
    store_carry(place, 1, key_at(end - 1) == key_after ? key_after : none, sum);
}
