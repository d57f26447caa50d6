// Checks a row-major array of indices, one in each invocation, and does one TASK with them.
#version 450
#include "common.glsl"
#include "dtypes.glsl"
#include "elements.glsl"
#include "indices.glsl"

layout(constant_id = 1) const uint INDEX_TYPE = I64;
layout(constant_id = 2) const uint TASK = 0;

// lib/kernels/index/index.h explains them.
const uint CHECK = 0, KEYS = 1, CLEAR = 2, CLAIM = 3, RAVEL_FIRST = 4, RAVEL_NEXT = 5;

layout(push_constant) uniform Push {
    uvec2 indices, results, fault_record;
    uint first_group;
    uint count, axis_length;
    uint whole_length;  // of all the axes that are raveled
} push;

void claim(uint index, uint position) {
    Words1 last = Words1(word_address(push.results, int(index)));
    if (last.words < position) atomicMax(last.words, position);
}

void ravel(uint index, int at) {
    const uint earlier = TASK == RAVEL_FIRST ? 0 : load_element(push.results, at, 3).x;
    const bool is_good = index < push.axis_length && earlier < push.whole_length;
    const uint raveled = is_good ? earlier * push.axis_length + index : push.whole_length;
    store_element(push.results, at, 3, uvec4(raveled, 0, 0, 0));
}

void main() {
    const uint invocation = group_index() * WORKGROUP + gl_LocalInvocationID.x;
    if (invocation >= push.count) return;
    // Claims start with the last, so that most of those that lose need no atomic.
    const uint position = TASK == CLAIM ? push.count - 1 - invocation : invocation;
    const uvec2 given = load_index(push.indices, int(position), INDEX_TYPE);
    const uint index = resolve_index(given, push.axis_length);
    if (TASK == KEYS) store_word(push.results, int(position), index);
    if (TASK >= RAVEL_FIRST) ravel(index, int(position));
    if (index == push.axis_length) report_index(push.fault_record, given, push.axis_length);
    else if (TASK == CLEAR) store_word(push.results, int(index), 0);
    else if (TASK == CLAIM) claim(index, position);
}
