// Lists the set bits of a packed mask. `totals` counts them up to and including each word.
//
// An invocation takes UNROLL bits, a workgroup apart, so that neighbours write side by side.
#version 450
#include "common.glsl"
#include "elements.glsl"

layout(constant_id = 1) const uint UNROLL = 1;
// Whether it lists a row of i64 coordinates for each axis, or else positions as u32.
layout(constant_id = 2) const bool AS_COORDINATES = false;

layout(push_constant) uniform Push {
    uvec2 bits, totals, list;
    uint first_group;
    uint words, chosen;
    uint ndim, shape[8];
} push;

void store_coordinates(uint rank, uint position) {
    for (uint axis = push.ndim - 1; axis > 0; axis--) {
        const uint outer = position / push.shape[axis];
        store_element(push.list, int(axis * push.chosen + rank), 3,
                      uvec4(position - outer * push.shape[axis], 0, 0, 0));
        position = outer;
    }
    store_element(push.list, int(rank), 3, uvec4(position, 0, 0, 0));
}

void main() {
    const uint first = group_index() * (WORKGROUP * UNROLL) + gl_LocalInvocationID.x;
    uint bits[UNROLL], totals[UNROLL];
    [[unroll]] for (uint i = 0; i < UNROLL; i++) {
        const uint word = (first + i * WORKGROUP) / 32;
        const int inside = int(min(word, push.words - 1));
        bits[i] = load_word(push.bits, inside) >> first % 32;
        totals[i] = load_word(push.totals, inside);
        if (word >= push.words) bits[i] = 0;
    }
    [[unroll]] for (uint i = 0; i < UNROLL; i++) {
        if ((bits[i] & 1) == 0) continue;
        const uint rank = totals[i] - bitCount(bits[i]), position = first + i * WORKGROUP;
        if (AS_COORDINATES) store_coordinates(rank, position);
        else store_word(push.list, int(rank), position);
    }
}
