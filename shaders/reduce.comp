// One pass of a reduction: (outer, extent, inner) to (outer, splits, inner).
//
// LANES invocations share an output. Each loads UNROLL vectors, combines them pairwise, and does
// that `steps` times; then the lanes combine pairwise through shared memory. What is longer than that
// is split among workgroups, and left to the next pass. So no chain of additions is longer than
// `steps`, and the order depends on nothing but the shape and the constants.
//
//   VECTOR  words in a load: along the reduced axis if that is the last, else across outputs
//   LANES   invocations for each output; the rest of the workgroup takes other outputs
//   UNROLL  loads in flight: a power of two
#version 450
#include "common.glsl"

layout(constant_id = 1) const uint VECTOR = 1;
layout(constant_id = 2) const uint LANES = 1;
layout(constant_id = 3) const uint UNROLL = 1;
layout(constant_id = 4) const uint OPERATION = 0;
layout(constant_id = 5) const bool ROWS = false;           // inner is 1
layout(constant_id = 6) const bool READS_INDICES = false;  // an earlier pass left them
layout(constant_id = 7) const bool LAST_PASS = false;

// As vkern_reduction.
const uint SUM = 0, PROD = 1, MAX = 2, MIN = 3, MEAN = 4, ARGMAX = 5, ARGMIN = 6;

layout(push_constant) uniform Push {
    uvec2 values_in, indices_in, values_out, indices_out;
    uint groups;
    uint extent, inner, splits, steps;
    uint columns;       // output vectors: outer * inner / ACROSS
    uint index_weight;  // what a step along the reduced axis adds to an index
    float divisor;      // of a mean
} push;

const bool ADDS = OPERATION == SUM || OPERATION == MEAN;
const bool INDEXED = OPERATION == ARGMAX || OPERATION == ARGMIN;
const bool SEEKS_LEAST = OPERATION == MIN || OPERATION == ARGMIN;
const bool COMPARES = !ADDS && OPERATION != PROD;
const uint ALONG = ROWS ? VECTOR : 1, ACROSS = ROWS ? 1 : VECTOR;
const uint SLOTS = WORKGROUP / LANES;
const uint LOAD_STRIDE = LANES * ALONG;
const uint SIGN = 0x80000000u, INFINITY = 0x7f800000u, NO_INDEX = 0xffffffffu;
const uint IDENTITY =
    ADDS ? 0 : OPERATION == PROD ? 0x3f800000u : SEEKS_LEAST ? INFINITY : SIGN | INFINITY;

// Extremes are found among integer keys, because drivers may assume that there are no NaNs and
// flush denormals. The wanted end has the largest key, and NaN beats all. Where indices matter,
// the two zeros tie.
uvec4 key_of(uvec4 bits) {
    if (!COMPARES) return bits;
    const uvec4 magnitude = bits & ~SIGN;
    const uvec4 flip = uvec4(ivec4(SEEKS_LEAST ? ~bits : bits) >> 31);
    const uvec4 key = INDEXED ? (magnitude ^ flip) - flip : magnitude ^ flip;
    return mix(key, uvec4(~SIGN), greaterThan(magnitude, uvec4(INFINITY)));
}

uvec4 bits_of(uvec4 key) {
    if (!COMPARES) return key;
    const uvec4 flip = uvec4(ivec4(key) >> 31);
    const uvec4 magnitude = INDEXED ? (key ^ flip) - flip : key ^ flip;
    return magnitude | ((SEEKS_LEAST ? ~flip : flip) & SIGN);
}

struct Partial {
    uvec4 key, index;
};

// `in_order` says that all of a's indices come before b's.
Partial combine(Partial a, Partial b, bool in_order) {
    if (INDEXED) {
        bvec4 take = greaterThan(ivec4(b.key), ivec4(a.key));
        if (!in_order) take = mix(take, lessThan(b.index, a.index), equal(a.key, b.key));
        return Partial(mix(a.key, b.key, take), mix(a.index, b.index, take));
    }
    if (COMPARES) return Partial(uvec4(max(ivec4(a.key), ivec4(b.key))), a.index);
    const vec4 x = uintBitsToFloat(a.key), y = uintBitsToFloat(b.key);
    precise vec4 result = ADDS ? x + y : x * y;
    return Partial(floatBitsToUint(result), a.index);
}

// A vector that hangs over the end is loaded whole, which its alignment makes safe. One that lies
// past the end is replaced by the first, so that no branch parts the loads.
Partial load_partial(uint origin, uint position, bool near_end) {
    const uint safe = near_end && position >= push.extent ? 0 : position;
    const int word = int(origin + safe * (ROWS ? 1 : push.inner));
    uvec4 positions = uvec4(position);
    if (ROWS) positions += uvec4(0, 1, 2, 3);
    uvec4 bits = load_words(push.values_in, word, VECTOR);
    uvec4 index = positions * push.index_weight;
    if (READS_INDICES) index += load_words(push.indices_in, word, VECTOR);
    if (near_end) {
        const bvec4 inside = lessThan(positions, uvec4(push.extent));
        bits = mix(uvec4(IDENTITY), bits, inside);
        index = mix(uvec4(NO_INDEX), index, inside);
    }
    return Partial(key_of(bits), index);
}

Partial load_round(uint origin, uint position, bool near_end) {
    Partial loaded[UNROLL];
    [[unroll]] for (uint i = 0; i < UNROLL; i++)
        loaded[i] = load_partial(origin, position + i * LOAD_STRIDE, near_end);
    [[unroll]] for (uint level = 0; level < 4; level++)
        [[unroll]] for (uint i = 0; i < UNROLL; i++)
            if (i % (2u << level) == 0 && i + (1u << level) < UNROLL)
                loaded[i] = combine(loaded[i], loaded[(i + (1u << level)) % UNROLL], !READS_INDICES);
    return loaded[0];
}

Partial reduce_own_share(uint origin, uint position) {
    Partial total = Partial(key_of(uvec4(IDENTITY)), uvec4(NO_INDEX));
    for (uint step = 0; step < push.steps && position < push.extent; step++) {
        Partial next;
        if (position + (UNROLL - 1) * LOAD_STRIDE + ALONG <= push.extent)
            next = load_round(origin, position, false);
        else
            next = load_round(origin, position, true);
        total = combine(total, next, false);
        position += UNROLL * LOAD_STRIDE;
    }
    if (ALONG >= 2) total = combine(total, Partial(total.key.yyww, total.index.yyww), false);
    if (ALONG == 4) total = combine(total, Partial(total.key.zzzz, total.index.zzzz), false);
    return total;
}

shared uint shared_keys[LANES > 1 ? WORKGROUP * ACROSS : 1];
shared uint shared_indices[LANES > 1 && INDEXED ? WORKGROUP * ACROSS : 1];

// Leaves the result in lane 0. Each level writes other places than the last, so one barrier does.
Partial reduce_lanes(Partial own, uint lane) {
    [[unroll]] for (uint half_width = LANES / 2; half_width > 0; half_width /= 2) {
        if (lane >= half_width && lane < 2 * half_width)
            [[unroll]] for (uint i = 0; i < ACROSS; i++) {
                shared_keys[i * WORKGROUP + gl_LocalInvocationID.x] = own.key[i];
                if (INDEXED) shared_indices[i * WORKGROUP + gl_LocalInvocationID.x] = own.index[i];
            }
        barrier();
        if (lane < half_width) {
            const uint partner = gl_LocalInvocationID.x + half_width * (ROWS ? 1 : SLOTS);
            Partial other = own;
            [[unroll]] for (uint i = 0; i < ACROSS; i++) {
                other.key[i] = shared_keys[i * WORKGROUP + partner];
                if (INDEXED) other.index[i] = shared_indices[i * WORKGROUP + partner];
            }
            own = combine(own, other, false);
        }
    }
    return own;
}

// GLSL's division may be 2.5 ULP off, which would keep the mean of equal values from being that
// value. One Newton step mends it.
uvec4 divided(uvec4 sum_bits) {
    const vec4 sum = uintBitsToFloat(sum_bits);
    precise vec4 rough = sum / push.divisor;
    precise vec4 fine = rough + fma(-rough, vec4(push.divisor), sum) / push.divisor;
    const bvec4 far_from_overflow = lessThan(sum_bits & ~SIGN, uvec4(0x7f000000u));
    return mix(floatBitsToUint(rough), floatBitsToUint(fine), far_from_overflow);
}

void store_result(int word, Partial result) {
    if (INDEXED && LAST_PASS) {
        [[unroll]] for (int i = 0; i < int(ACROSS); i++)
            store_words(push.indices_out, 2 * (word + i), 2, uvec4(result.index[i], 0, 0, 0));
        return;
    }
    const uvec4 bits = bits_of(result.key);
    store_words(push.values_out, word, ACROSS, OPERATION == MEAN && LAST_PASS ? divided(bits) : bits);
    if (INDEXED) store_words(push.indices_out, word, ACROSS, result.index);
}

void main() {
    const uint group = group_index();
    if (group >= push.groups) return;
    // Neighbouring workgroups, and neighbouring invocations, read neighbouring memory.
    const uint column_groups = (push.columns + SLOTS - 1) / SLOTS;
    const uint split = ROWS ? group % push.splits : group / column_groups;
    const uint column_group = ROWS ? group / push.splits : group % column_groups;
    const uint lane = ROWS ? gl_LocalInvocationID.x % LANES : gl_LocalInvocationID.x / SLOTS;
    const uint slot = ROWS ? gl_LocalInvocationID.x / LANES : gl_LocalInvocationID.x % SLOTS;
    const uint column = column_group * SLOTS + slot;
    const bool has_column = column < push.columns;

    const uint outer = ROWS ? column : column * ACROSS / push.inner;
    const uint in_row = ROWS ? 0 : column * ACROSS - outer * push.inner;
    const uint first = split * (push.steps * UNROLL * LOAD_STRIDE) + lane * ALONG;
    const Partial own = reduce_own_share(outer * push.extent * push.inner + in_row,
                                         has_column ? first : push.extent);
    const Partial result = reduce_lanes(own, lane);
    if (has_column && lane == 0)
        store_result(int((outer * push.splits + split) * push.inner + in_row), result);
}
