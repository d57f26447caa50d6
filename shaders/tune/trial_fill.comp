// Fills the operands of a trial: with poison, or with the values that example_cell gives on the
// host (lib/select/example.c), so that inputs need neither host memory nor an upload.
//
// Builds: 8 16 32
#version 450
#include "dtypes.glsl"
layout(constant_id = 2) const uint TYPE = F32;
#include "cells.glsl"

layout(constant_id = 1) const uint CONTENT = 0;
const uint POISON = 0, BITS = 1, REALS = 2, FACTORS = 3, SMALL_INTEGERS = 5, LARGER_REALS = 6;

layout(push_constant) uniform Push {
    uvec2 cells;
    uint first_group;
    uint count;
    uint seed;  // or the poison
    uint bound;
} push;

float real_of(uint hashed) {
    if (CONTENT == FACTORS)
        return ((hashed & 1) != 0 ? -1.0 : 1.0) *
               (hashed >= push.bound ? 1.0 : (hashed & 2) != 0 ? 2.0 : 0.5);
    const uint whole = CONTENT == REALS ? hashed : hashed >> 2 | 0x40000000u;
    return float(int(whole) >> 8) * ((CONTENT == LARGER_REALS ? 2.0 : 1.0) / 8388608.0);
}

uint real_cell(float value) {
    const uint bits = floatBitsToUint(value);
    const uint sign = bits & 0x80000000u, magnitude = bits - sign;
    if (TYPE == BF16) return bits >> 16;
    if (TYPE == F16) return sign >> 16 | (max(magnitude >> 13, 113u << 10) - (112u << 10));
    if (TYPE == F64) return sign | ((magnitude >> 3) + (896u << 20));
    return bits;
}

void main() {
    const uint index = group_index() * WORKGROUP + gl_LocalInvocationID.x;
    if (index >= push.count) return;
    uint cell = index + push.seed;
    cell = (cell ^ cell >> 16) * 0x7feb352du;
    cell = (cell ^ cell >> 15) * 0x846ca68bu;
    cell ^= cell >> 16;
    if (CONTENT == POISON) cell = push.seed;
    else if (CONTENT == SMALL_INTEGERS) cell = TYPE_IS_LONG(TYPE) && index % 2 != 0 ? 0 : cell % push.bound;
    else if (CONTENT == BITS || (TYPE == F64 && index % 2 == 0)) cell = CONTENT == FACTORS ? 0 : cell;
    else cell = real_cell(real_of(cell));
    store_cell(push.cells, int(index), cell);
}
