// Philox4x32-10. Each invocation computes STEPS blocks, a workgroup apart; VECTOR is 4.
// Its own arguments are the seed and the stream.
#version 450
#include "common.glsl"
#include "distribution.glsl"

void main() {
    const uvec2 first_block = uvec2(push.origin.x >> 2 | push.origin.y << 30, push.origin.y >> 2);
    uint first = group_index() * (STEPS * GROUP_WORDS);
    for (uint step = 0; step < STEPS && first < push.lead + push.count; step++) {
        const uvec2 block = add64(first_block, uvec2(first / 4 + gl_LocalInvocationID.x, 0));
        emit(first, GROUP_WORDS, philox(uvec4(block, push.own[1]), push.own[0]));
        first += GROUP_WORDS;
    }
}
