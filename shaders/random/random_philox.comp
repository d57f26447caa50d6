// Philox4x32-10. Each invocation computes STEPS blocks, a workgroup apart; VECTOR is 4.
// Its own arguments are the seed and the stream.
//
// Builds: 32 64
#version 450
#include "common.glsl"
#include "distribution.glsl"

uvec4 own_block(uint first, uint step) {
    const uvec2 block_0 = uvec2(draw.origin.x >> 2 | draw.origin.y << 30, draw.origin.y >> 2);
    const uint number = first / 4 + gl_LocalInvocationID.x + step * WORKGROUP;
    return philox(uvec4(add64(block_0, uvec2(number, 0)), draw.own[1]), draw.own[0]);
}

void main() {
    const uint first = group_index() * (STEPS * GROUP_WORDS);
    if (is_wanted_whole(first)) {
        for (uint step = 0; step < STEPS; step++) emit_whole(first, step, own_block(first, step));
        return;
    }
    for (uint step = 0; step < STEPS && first + step * GROUP_WORDS < draw.lead + draw.count; step++)
        emit(first + step * GROUP_WORDS, GROUP_WORDS, own_block(first, step));
}
