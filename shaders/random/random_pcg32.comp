// O'Neill's pcg32 (XSH RR 64/32): one sequence, which each invocation enters by jumping ahead.
//
// The first jump takes a step for each bit of the distance, so it pays to make STEPS large. Its
// own arguments are the state at word 0, the increment, and the multiplier and increment that
// jump over one workgroup's words.
//
// Builds: 32 64
#version 450
#include "common.glsl"
#include "distribution.glsl"

const uvec2 MULTIPLIER = uvec2(0x4c957f2du, 0x5851f42du);

uvec2 multiply64(uvec2 a, uvec2 b) {
    uint high, low;
    umulExtended(a.x, b.x, high, low);
    return uvec2(low, high + a.x * b.y + a.y * b.x);
}

// Brown's method: square the step, and apply it where the distance has a bit set.
uvec2 jump(uvec2 state, uint distance) {
    uvec2 multiplier = MULTIPLIER, increment = draw.own[1];
    for (; distance != 0; distance >>= 1) {
        if ((distance & 1) != 0) state = add64(multiply64(state, multiplier), increment);
        increment = add64(multiply64(increment, multiplier), increment);
        multiplier = multiply64(multiplier, multiplier);
    }
    return state;
}

uint word_of(uvec2 state) {
    const uvec2 mixed = state ^ uvec2(state.x >> 18 | state.y << 14, state.y >> 18);
    const uint word = mixed.x >> 27 | mixed.y << 5, rotation = state.y >> 27;
    return word >> rotation | word << (-rotation & 31);
}

// Gives VECTOR words, and moves the state on to this invocation's next ones.
uvec4 next_words(inout uvec2 state) {
    uvec4 words = uvec4(0);
    uvec2 next = state;
    [[unroll]] for (uint i = 0; i < VECTOR; i++) {
        words[i] = word_of(next);
        next = add64(multiply64(next, MULTIPLIER), draw.own[1]);
    }
    state = add64(multiply64(state, draw.own[2]), draw.own[3]);
    return words;
}

void main() {
    const uint first = group_index() * (STEPS * GROUP_WORDS);
    uvec2 state = jump(draw.own[0], first + gl_LocalInvocationID.x * VECTOR);
    if (is_wanted_whole(first)) {
        for (uint step = 0; step < STEPS; step++) emit_whole(first, step, next_words(state));
        return;
    }
    for (uint step = 0; step < STEPS && first + step * GROUP_WORDS < draw.lead + draw.count; step++)
        emit(first + step * GROUP_WORDS, GROUP_WORDS, next_words(state));
}
